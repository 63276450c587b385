use std::f64::consts::FRAC_1_SQRT_2;

use dive_core::{
    Animated, Aura, Bounds, Frame, Interpolation, Keyframes, Location, Looping, Playback, Progress,
    WorldTime,
};
use dive_tests::sim::{Clock, Disk};

use super::*;

const ONCE: Playback = Playback { looping: Looping::Once, speed: 1.0, from: None, length: None };
const REPEAT: Playback = Playback { looping: Looping::Repeat, ..ONCE };

/// Along X at a metre a second, for ten seconds.
fn slide(target: EntityId) -> Keyframes<'static> {
    let (times, values) = (&[0.0, 10.0], &[0.0, 0.0, 0.0, 10.0, 0.0, 0.0]);
    Keyframes {
        target,
        key: Animated::Position,
        times,
        values,
        interpolation: Interpolation::Linear,
    }
}

/// Makes a ball that is written at X = -1, and an animation that slides it.
fn furnish(sim: &mut Sim, host: Host) -> [EntityId; 2] {
    let mut editor = sim.edit(host);
    let [ball, animation] = ["/ball", "/slide"].map(|path| editor.ensure_path(path).unwrap());
    editor.set_position(ball, -DVec3::X).unwrap();
    editor.define_animation(animation, [slide(ball)]).unwrap();
    [ball, animation]
}

fn clock(sim: &mut Sim, host: Host) -> WorldTime {
    let (peer, now) = sim.call(host);
    peer.world_time_at(now).unwrap()
}

fn seen(sim: &mut Sim, host: Host, id: EntityId) -> Location {
    let now = clock(sim, host);
    sim.world(host).entity(id).unwrap().locate(now, Frame::World).unwrap()
}

#[track_caller]
fn assert_x(sim: &mut Sim, id: EntityId, expected: f64) {
    for host in sim.hosts() {
        let x = seen(sim, host, id).transform.pose.position.x;
        assert!((x - expected).abs() < 0.002, "peer {host} has {x}, and not {expected}");
    }
}

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.map(|(key, value)| (key.into(), value)).into())
}

fn packed(width: i32, floats: &[f32]) -> Value {
    let data: Vec<_> = floats.iter().flat_map(|float| float.to_le_bytes()).collect();
    map([("type", "f32".into()), ("width", width.into()), ("data", data.into())])
}

fn with(channel: impl Into<Value>, key: &str, value: Value) -> Value {
    let Value::Map(mut channel) = channel.into() else { panic!("a channel is a map") };
    channel.insert(key.into(), value);
    Value::Map(channel)
}

#[test]
fn a_loop_adds_no_traffic_and_peers_agree_on_its_pose() {
    let traffic = [false, true].map(|plays| {
        let mut sim = Sim::with_peers(1, 3);
        let [ball, animation] = furnish(&mut sim, 0);
        sim.run_for(secs(1));
        // The same write is made in both, so that the same timers run.
        let playback = Playback { length: (!plays).then_some(0.0), ..REPEAT };
        sim.edit(1).start_playback(animation, playback, None).unwrap();
        sim.run_for(secs(20));
        let before = (sim.bytes_sent(), sim.sent(Class::Update).datagrams);
        for step in 1..=100 {
            sim.run_for(ms(1_070));
            assert_x(&mut sim, ball, if plays { (f64::from(step) * 1.07) % 10.0 } else { 0.0 });
        }
        assert_eq!(sim.sent(Class::Update).datagrams, before.1);
        let time = clock(&mut sim, 0);
        let at = |host| sim.world(host).entity(ball).unwrap().locate(time, Frame::World);
        assert_eq!([at(1), at(2)], [at(0); 2]);
        sim.bytes_sent() - before.0
    });
    assert!(traffic[1] <= traffic[0] + traffic[0] / 100, "{traffic:?}");
}

#[test]
fn a_late_joiner_and_a_reopened_store_are_in_step() {
    let mut sim = Sim::with_peers(2, 1);
    let store = sim.start_store(sim.config.clone(), Clock::default(), Disk::default());
    sim.settle(store);
    let [ball, animation] = furnish(&mut sim, 0);
    sim.edit(0).start_playback(animation, REPEAT, None).unwrap();
    let started = sim.now();
    let assert_in_step = |sim: &mut Sim| {
        sim.network.loss = 0.2;
        sim.start_with(sim.config.clone(), Clock { skew: secs(1_000_000), drift: 0 });
        sim.run_for(secs(33));
        assert_x(sim, ball, (sim.now() - started).as_micros() as f64 / 1e6 % 10.0);
        sim.network.loss = 0.0;
    };
    assert_in_step(&mut sim);
    sim.flush_to_store(store, secs(10));
    let disk = sim.unplug(store);
    sim.hosts().into_iter().for_each(|host| sim.crash(host));
    sim.run_for(secs(86_404));
    let store = sim.start_store(sim.config.clone(), Clock::default(), disk);
    sim.settle(store);
    sim.populate(1);
    let x = seen(&mut sim, store, ball).transform.pose.position.x;
    assert_x(&mut sim, ball, x);
    assert!((x - (sim.now() - started).as_micros() as f64 / 1e6 % 10.0).abs() < 1.0, "{x}");
}

#[test]
fn it_plays_on_when_clocks_merge_and_starts_in_time_before_joining() {
    let mut sim = Sim::new(3);
    sim.network.partition(&[0], &[1]);
    sim.populate(1);
    sim.run_for(secs(1_003));
    sim.populate(1);
    let [ball, animation] = furnish(&mut sim, 1);
    sim.edit(1).start_playback(animation, REPEAT, None).unwrap();
    sim.network.heal();
    converge(&mut sim);
    let location = seen(&mut sim, 0, ball);
    assert!(location.animated && location.predicted);
    assert_x(&mut sim, ball, location.transform.pose.position.x);

    let joiner = sim.start();
    furnish(&mut sim, joiner);
    sim.edit(joiner).start_playback(animation, ONCE, None).unwrap();
    sim.run_for(secs(4));
    assert_x(&mut sim, ball, 4.0);
}

#[test]
fn it_waits_runs_holds_and_yields_to_a_later_write() {
    let mut sim = Sim::with_peers(4, 2);
    let [ball, animation] = furnish(&mut sim, 0);
    let start = clock(&mut sim, 0) + secs(2);
    sim.edit(0).start_playback(animation, ONCE, Some(start)).unwrap();
    sim.edit(0).stop_playback(animation, Some(start + secs(5))).unwrap();
    for (wait, x, progress) in
        [(1, -1.0, Progress::Waiting), (4, 3.0, Progress::Running), (9, 5.0, Progress::Ended)]
    {
        sim.run_for(secs(wait));
        assert_x(&mut sim, ball, x);
        let now = clock(&mut sim, 1);
        let playhead = sim.world(1).entity(animation).unwrap().playhead(now).unwrap();
        assert_eq!((playhead.progress, playhead.start), (progress, start));
        assert_eq!(seen(&mut sim, 1, ball).predicted, progress != Progress::Ended);
    }
    sim.edit(1).set_position(ball, DVec3::X * 20.0).unwrap();
    sim.run_for(secs(1));
    assert_x(&mut sim, ball, 20.0);

    let back = Playback { speed: -2.0, ..ONCE };
    let bounce = Playback { looping: Looping::Bounce, from: Some(9.0), ..ONCE };
    for (playback, wait, x) in
        [(back, 1, 8.0), (back, 60, 0.0), (bounce, 3, 8.0), (bounce, 13, 2.0)]
    {
        sim.edit(1).start_playback(animation, playback, None).unwrap();
        sim.run_for(secs(wait));
        assert_x(&mut sim, ball, x);
    }
    assert_eq!(sim.edit(0).rewind(animation), Ok(true));
    sim.run_for(secs(1));
    assert_x(&mut sim, ball, 20.0);
}

#[test]
fn the_latest_to_start_wins_while_it_runs() {
    let mut sim = Sim::with_peers(5, 2);
    let [ball, idle] = furnish(&mut sim, 0);
    let jump = sim.edit(0).ensure_path("/jump").unwrap();
    let high = Keyframes { times: &[2.0], values: &[50.0, 0.0, 0.0], ..slide(ball) };
    sim.edit(0).define_animation(jump, [high]).unwrap();
    sim.edit(0).start_playback(idle, REPEAT, None).unwrap();
    sim.run_for(secs(1));
    sim.edit(1).start_playback(jump, ONCE, None).unwrap();
    sim.run_for(secs(1));
    assert_x(&mut sim, ball, 50.0);
    sim.run_for(secs(2));
    assert_x(&mut sim, ball, 4.0);
    sim.edit(1).stop_playback(idle, None).unwrap();
    sim.run_for(secs(2));
    assert_x(&mut sim, ball, 4.0);
}

#[test]
fn children_followers_events_and_auras_go_by_it() {
    let mut sim = Sim::with_peers(6, 2);
    let [ball, animation] = furnish(&mut sim, 0);
    let mut editor = sim.edit(0);
    let [rider, shadow] = ["/ball/rider", "/shadow"].map(|path| editor.ensure_path(path).unwrap());
    editor.link(shadow, "position", ball).unwrap();
    editor.set_group(ball, "cabin", Some(Bounds::new(DVec3::ZERO, DVec3::ZERO))).unwrap();
    sim.run_for(secs(1));
    let near = start_in(&mut sim, &[]);
    sim.call(near).0.set_aura(Some(Aura::new(DVec3::X * 8.0, 1.0).unwrap()));
    events(&mut sim, 1);
    let is_told = |sim: &mut Sim| {
        let told = events(sim, 1);
        [ball, shadow].iter().all(|&id| told.contains(&Event::Posed(id)))
    };
    sim.edit(0).start_playback(animation, ONCE, None).unwrap();
    sim.run_for(secs(4));
    assert!(is_told(&mut sim) && sim.world(near).entity(rider).is_none());
    sim.run_for(secs(4));
    [rider, shadow].into_iter().for_each(|id| assert_x(&mut sim, id, 8.0));
    sim.edit(0).destroy(animation).unwrap();
    sim.run_for(secs(1));
    assert!(is_told(&mut sim));
    assert_x(&mut sim, shadow, -1.0);
}

#[test]
fn only_its_maker_animates_an_avatar() {
    let mut sim = Sim::with_peers(7, 2);
    let avatar = sim.edit(0).create_ephemeral(EntityId::ROOT, "avatar").unwrap();
    for (host, parent, x) in [(1, EntityId::ROOT, 0.0), (0, avatar, 3.0)] {
        let mut editor = sim.edit(host);
        let animation = editor.create(parent, "slide").unwrap();
        editor.define_animation(animation, [slide(avatar)]).unwrap();
        editor.start_playback(animation, ONCE, None).unwrap();
        sim.run_for(secs(3));
        assert_x(&mut sim, avatar, x);
    }
}

/// The expected values are worked out from the formulas of glTF 2.0, Appendix C.
#[test]
fn interpolation_is_gltfs_and_eases() {
    use Interpolation::*;
    let mut sim = Sim::with_peers(8, 1);
    let [target, animation] = furnish(&mut sim, 0);
    let mut check = |key, interpolation, values: &[f64], seconds, expected: &[f64]| {
        let channel = Keyframes { target, key, times: &[1.0, 3.0], values, interpolation };
        sim.edit(0).define_animation(animation, [channel]).unwrap();
        let found = sim.world(0).entity(animation).unwrap().sample_channel(0, seconds).unwrap();
        let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6);
        assert!(is_near && found.len() == expected.len(), "{channel:?} at {seconds}: {found:?}");
    };
    for (how, expected) in
        [(Linear, 6.0), (Step, 2.0), (EaseIn, 3.0), (EaseOut, 9.0), (EaseInOut, 4.5)]
    {
        for (seconds, expected) in
            [(0.0, 2.0), (1.0, 2.0), (1.5, expected), (3.0, 18.0), (9.0, 18.0)]
        {
            check(Animated::Weights, how, &[2.0, 18.0], seconds, &[expected]);
        }
    }
    let spline = [99.0, 99.0, 2.0, 0.0, 4.0, 0.0, 8.0, 0.0, 18.0, 1.0, 99.0, 99.0];
    let first = 0.84375 * 2.0 + 2.0 * 0.140625 * 4.0 + 0.15625 * 18.0 - 2.0 * 0.046875 * 8.0;
    check(Animated::Weights, Cubic, &spline, 1.5, &[first, 0.15625]);
    check(Animated::Weights, Cubic, &spline, 3.0, &[18.0, 1.0]);

    // A quarter turn, written the long way round.
    let turn = [0.0, 0.0, 0.0, 1.0, 0.0, -FRAC_1_SQRT_2, 0.0, -FRAC_1_SQRT_2];
    let (sin, cos) = 11.25_f64.to_radians().sin_cos();
    check(Animated::Rotation, Linear, &turn, 1.5, &[0.0, sin, 0.0, cos]);
    let mut spline = [0.0; 24];
    (spline[7], spline[17]) = (1.0, 1.0);
    check(Animated::Rotation, Cubic, &spline, 2.0, &[0.0, FRAC_1_SQRT_2, 0.0, FRAC_1_SQRT_2]);
}

#[test]
fn arrays_may_be_packed_long_shared_and_late() {
    let mut sim = Sim::with_peers(9, 2);
    let [ball, animation] = furnish(&mut sim, 0);
    let shared = sim.edit(0).ensure_path("/times").unwrap();
    let rows = (0..100).map(|n| Value::List(vec![(n * n).into(), 0.5.into(), 0.into()]));
    let channel = with(slide(ball), "values", Value::List(rows.collect()));
    let channel = with(channel, "times", Value::reference(shared));
    sim.edit(0).set_property(animation, "channels", &vec![channel].into()).unwrap();
    sim.edit(0).set_property(animation, "duration", &99.into()).unwrap();
    sim.edit(0)
        .start_playback(animation, Playback { speed: 0.0, from: Some(70.5), ..ONCE }, None)
        .unwrap();
    sim.run_for(secs(1));
    assert_x(&mut sim, ball, -1.0);
    let times: Vec<_> = (0..100u8).map(f32::from).collect();
    sim.edit(0).set_property(shared, "array", &packed(1, &times)).unwrap();
    sim.run_for(secs(1));
    assert_x(&mut sim, ball, 4_970.5);
}

#[test]
fn malformed_and_extreme_data_is_harmless() {
    let mut sim = Sim::with_peers(10, 2);
    let [ball, animation] = furnish(&mut sim, 0);
    let list = |numbers: &[f64]| Value::List(numbers.iter().map(|&n| n.into()).collect());
    let odd = [
        true.into(),
        "rotation".into(),
        "weights".into(),
        "cubic".into(),
        "bounce".into(),
        0.into(),
        i64::MIN.into(),
        f64::MAX.into(),
        f64::MIN_POSITIVE.into(),
        list(&[]),
        list(&[1.0, 1.0]),
        list(&[f64::MIN, f64::MAX]),
        list(&[f64::MAX, f64::MIN, f64::MAX, f64::MIN, f64::MAX, f64::MIN]),
        list(&[0.0; 8]),
        vec![list(&[]), list(&[])].into(),
        vec![list(&[1.0; 5]), list(&[1.0])].into(),
        packed(1, &[0.0, f32::NAN]),
        packed(0, &[]),
        packed(3, &[f32::MAX; 6]),
        Value::reference(animation),
    ];
    let keys = ["target", "key", "times", "values", "interpolation"];
    for _ in 0..3_000 {
        let mut any = || odd[sim.random.below(odd.len())].clone();
        let (first, second, duration) = (any(), any(), any());
        let playback = map(["loop", "delay", "speed", "from", "length"].map(|key| (key, any())));
        let channel = with(slide(ball), keys[sim.random.below(5)], first);
        let channel = with(channel, keys[sim.random.below(5)], second);
        let mut editor = sim.edit(0);
        for (key, value) in
            [("channels", vec![channel].into()), ("playback", playback), ("duration", duration)]
        {
            editor.set_property(animation, key, &value).unwrap();
        }
        sim.run_for(ms(2));
        for time in [WorldTime::ZERO, clock(&mut sim, 1), WorldTime::NEVER] {
            let entity = sim.world(1).entity(ball).unwrap();
            let found = entity.locate(time, Frame::World).unwrap().transform;
            assert!(found.pose.position.is_finite() && found.pose.rotation.is_normalized());
            assert!(entity.animated_weights(time).into_iter().flatten().all(f64::is_finite));
        }
        sim.edit(1).stop_playback(animation, None).unwrap();
        sim.run_for(ms(2));
    }
}

#[test]
fn its_index_is_within_the_memory_budget_and_too_many_channels_are_ignored() {
    let mut sim = Sim::with_peers(11, 1);
    let [ball, animation] = furnish(&mut sim, 0);
    sim.edit(0).start_playback(animation, REPEAT, None).unwrap();
    for (count, is_played) in [(4_096, true), (4_097, false)] {
        let channels = vec![Value::from(slide(ball)); count].into();
        sim.edit(0).set_property(animation, "channels", &channels).unwrap();
        assert_eq!(seen(&mut sim, 0, ball).animated, is_played);
    }
    let mut config = sim.config.clone();
    config.memory_budget = 2 << 20;
    let mut sim = Sim::new(11);
    let small = sim.start_with(config, Clock::default());
    let refused = sim.edit(small).set_property(
        EntityId::ROOT,
        "channels",
        &vec![Value::Int(0); 4_096].into(),
    );
    assert_eq!(refused, Err(dive_core::Error::OverBudget));
}
