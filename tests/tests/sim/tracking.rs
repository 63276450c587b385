use std::collections::BTreeSet;

use dive_core::wire::Header;
use dive_core::{
    Config, DropReason, Duration, EntityHandle, Error, Frame, NameError, Precision, PropertyHandle,
    Scalar, Seed, Ticket, Tracker, TrackerError, TrackerStatus, WorldKey,
};
use dive_tests::sim::{Clock, Network};

use super::*;

const HEAD: &str = "/trackers/head";
const FIRST: EntityHandle = EntityHandle(0);
const BATTERY: PropertyHandle = PropertyHandle(0);
const LED: PropertyHandle = PropertyHandle(1);

/// Boots a board whose counter wraps a few seconds into the simulation.
fn boot(sim: &mut Sim, path: &'static str) -> Host {
    let skew = Duration::from_micros(u32::MAX.into()) - secs(3);
    let board = sim.start_tracker(Clock { skew, drift: 100 });
    let (tracker, _) = sim.tracker(board);
    let entity = tracker.entity(path).unwrap();
    assert_eq!(tracker.property(entity, "battery"), Ok(BATTERY));
    assert_eq!(tracker.follow(entity, "led"), Ok(LED));
    board
}

fn place(sim: &mut Sim, board: Host, x: f64) {
    let (tracker, now) = sim.tracker(board);
    tracker.set_pose(now, FIRST, Pose::new(DVec3::X * x, Quat::IDENTITY)).unwrap();
}

fn publish(sim: &mut Sim, board: Host, property: PropertyHandle, value: Scalar<'_>) {
    let (tracker, now) = sim.tracker(board);
    tracker.set(now, property, value).unwrap();
}

fn x_at(sim: &Sim, host: Host, path: &str) -> Option<f64> {
    Some(sim.world(host).find(path)?.position().x)
}

fn property(sim: &Sim, host: Host, key: &str) -> Option<Value> {
    sim.world(host).find(HEAD)?.property(key)
}

fn overwrite(sim: &mut Sim, host: Host, key: &str, value: impl Into<Value>) {
    let id = sim.world(host).find(HEAD).unwrap().id();
    sim.edit(host).set_property(id, key, &value.into()).unwrap();
}

/// Streams at 1 kHz until `watcher` shows one of these poses, and returns how long that took.
fn time_to_flow(sim: &mut Sim, (board, path): (Host, &str), watcher: Host) -> Duration {
    let start = sim.now();
    let flowing = sim.run_until((ms(1), secs(5)), |sim| {
        let x = sim.now().as_micros() as f64;
        place(sim, board, x);
        x_at(sim, watcher, path).is_some_and(|x| x >= start.as_micros() as f64)
    });
    flowing.expect("poses flow")
}

fn live(seed: u64, peers: usize) -> (Sim, Host) {
    let mut sim = Sim::with_peers(seed, peers);
    let board = boot(&mut sim, HEAD);
    time_to_flow(&mut sim, (board, HEAD), 0);
    sim.run_for(secs(1));
    assert_eq!(sim.tracker(board).0.status(), TrackerStatus::Live);
    (sim, board)
}

#[test]
fn poses_flow_within_a_second_whatever_restarts() {
    let mut slowest = Duration::ZERO;
    for seed in 0..40 {
        let mut sim = Sim::new(seed);
        sim.network.loss = 0.1;
        let tape = record(&mut sim);
        let paths = [HEAD, "/trackers/hand"];
        let mut boards = paths.map(|path| boot(&mut sim, path));
        sim.populate(2);
        for _ in 0..12 {
            let peers = sim.hosts();
            match sim.random.below(5) {
                0 => {
                    sim.crash(boards[0]);
                    boards[0] = boot(&mut sim, HEAD);
                }
                1 => {
                    sim.swap_addresses(boards[0], boards[1]);
                    boards.swap(0, 1);
                }
                2 => {
                    peers.into_iter().for_each(|peer| sim.crash(peer));
                    sim.populate(2);
                }
                which => {
                    sim.crash(peers[which % 2]);
                    sim.populate(1);
                }
            }
            for (watcher, board) in sim.hosts().into_iter().zip(boards.into_iter().zip(paths)) {
                slowest = slowest.max(time_to_flow(&mut sim, board, watcher));
            }
            let pause = sim.random.up_to(secs(1));
            sim.run_for(pause);
        }
        converge(&mut sim);
        assert_eq!(sim.world(sim.hosts()[0]).len(), 3, "one entity for each board");

        let sent: BTreeSet<_> = tape.borrow().iter().map(|sent| sent.3.clone()).collect();
        let headers = sent.iter().map(|bytes| Header::read(bytes).unwrap());
        let nonces: BTreeSet<_> =
            headers.map(|h| (h.sender, h.class == Class::Update, h.sequence)).collect();
        assert_eq!(nonces.len(), sent.len());
    }
    println!("poses flow again within {slowest:?}");
    assert!(slowest < secs(1));
}

#[test]
fn a_steady_stream_costs_one_small_datagram_a_pose() {
    let (mut sim, board) = live(1, 3);
    sim.network.loss = 0.1;
    sim.tracker(board).0.set_precision(Precision::TRACKER);
    let stream = |sim: &mut Sim, count| {
        for _ in 0..count {
            let pose = random_pose(sim);
            let (tracker, now) = sim.tracker(board);
            tracker.set_pose(now, FIRST, pose).unwrap();
            sim.run_for(ms(10));
        }
        (sim.sent(Class::Report), sim.sent(Class::Request))
    };
    let (before, after) = (stream(&mut sim, 5), stream(&mut sim, 500));
    assert_eq!((after.0.datagrams - before.0.datagrams, after.1), (500, before.1));
    assert!(after.0.bytes - before.0.bytes <= 72 * 500);
}

#[test]
fn the_last_pose_and_a_lone_press_survive_heavy_loss() {
    for seed in 0..50 {
        let (mut sim, board) = live(seed, 4);
        sim.network.loss = 0.2;
        publish(&mut sim, board, BATTERY, Scalar::Int(87));
        for x in 0..=100 {
            place(&mut sim, board, x.into());
            sim.run_for(ms(1));
        }
        sim.run_for(ms(130));
        for host in 0..4 {
            assert_eq!(x_at(&sim, host, HEAD), Some(100.0));
            assert_eq!(property(&sim, host, "battery"), Some(87.into()));
        }
    }
}

#[test]
fn writes_made_in_an_outage_arrive_after_it_with_their_true_age() {
    let (mut sim, board) = live(2, 2);
    sim.network.partition(&[board], &[0, 1]);
    place(&mut sim, board, 7.0);
    publish(&mut sim, board, BATTERY, Scalar::Text("low"));
    sim.run_for(secs(40));
    assert_eq!(sim.tracker(board).0.status(), TrackerStatus::Searching);
    sim.network.heal();
    sim.run_for(ms(200));
    assert_eq!(property(&sim, 1, "battery"), Some("low".into()));
    let (head, now) = (sim.world(1).find(HEAD).unwrap(), sim.peer(1).world_time().unwrap());
    assert_eq!(head.position().x, 7.0);
    assert!(head.locate(now, Frame::Parent).unwrap().age > Some(secs(39)));
}

#[test]
fn a_new_world_is_given_everything_again() {
    let (mut sim, board) = live(3, 1);
    sim.tracker(board).0.add_type(FIRST, "lab:marker").unwrap();
    publish(&mut sim, board, BATTERY, Scalar::Float(0.5));
    overwrite(&mut sim, 0, "led", true);
    place(&mut sim, board, 3.0);
    sim.run_for(secs(100));
    sim.crash(0);
    sim.populate(1);
    sim.run_for(ms(300));
    let peer = sim.hosts()[0];
    let head = sim.world(peer).find(HEAD).unwrap();
    assert_eq!((head.position().x, head.property("battery")), (3.0, Some(0.5.into())));
    assert!(head.has_type("lab:marker") && head.pose_time() < sim.peer(peer).world_time());
    assert_eq!(sim.tracker(board).0.get(LED), Ok(None));
}

#[test]
fn a_followed_property_arrives_promptly_and_once() {
    let (mut sim, board) = live(4, 3);
    for (host, value) in [(0, 1), (1, 2), (2, 3)] {
        overwrite(&mut sim, host, "led", value);
        sim.run_for(ms(2));
        let tracker = sim.tracker(board).0;
        assert_eq!(tracker.get(LED), Ok(Some(Scalar::Int(value))));
        assert_eq!([tracker.next_change(), tracker.next_change()], [Some(LED), None]);
        sim.run_for(secs(1));
        assert_eq!(sim.tracker(board).0.next_change(), None);
    }
    sim.network.loss = 0.2;
    for value in 0..100 {
        overwrite(&mut sim, 1, "led", value);
        let told = |sim: &mut Sim| sim.tracker(board).0.get(LED) == Ok(Some(Scalar::Int(value)));
        sim.run_until((ms(1), ms(500)), told).unwrap();
    }
    sim.network.heal();
    overwrite(&mut sim, 0, "led", "far longer than any tracker has room for");
    sim.run_for(ms(500));
    assert_eq!(sim.tracker(board).0.get(LED), Err(TrackerError::NotScalar));
}

#[test]
fn a_tracker_holds_only_the_value_that_a_peer_wrote() {
    let (mut sim, board) = live(17, 1);
    let pairs = [
        (Value::from(true), Scalar::Bool(true)),
        (false.into(), Scalar::Bool(false)),
        (1.into(), Scalar::Int(1)),
        (1.0.into(), Scalar::Float(1.0)),
        ("on".into(), Scalar::Text("on")),
        (b"on"[..].into(), Scalar::Bytes(b"on")),
    ];
    assert!(!pairs.iter().any(|pair| sim.tracker(board).0.holds(LED, pair.1)));
    for (value, written) in &pairs {
        overwrite(&mut sim, 0, "led", value.clone());
        sim.run_for(ms(5));
        for (_, asked) in &pairs {
            assert_eq!(sim.tracker(board).0.holds(LED, *asked), asked == written);
        }
    }
}

#[test]
fn an_entity_has_the_room_that_the_manual_says() {
    let path = "p".repeat(199 - 7 * (3 + 1));
    let mut tracker = Tracker::<1, 8>::new();
    let entity = tracker.entity(&path).unwrap();
    assert!(["a", "b", "c", "d"].iter().all(|key| tracker.follow(entity, key).is_ok()));
    assert!(["e", "f"].iter().all(|key| tracker.property(entity, key).is_ok()));
    assert_eq!(tracker.property(entity, "gg"), Err(TrackerError::TooLong));
    assert!(tracker.property(entity, "g").is_ok());
}

#[test]
fn a_write_made_after_seeing_a_value_beats_it_in_both_directions() {
    let (mut sim, board) = live(5, 2);
    for round in 0..20 {
        publish(&mut sim, board, LED, Scalar::Int(round));
        let seen = |sim: &mut Sim| property(sim, 1, "led") == Some(round.into());
        sim.run_until((Duration::from_micros(20), ms(5)), seen).unwrap();
        // The tracker goes on repeating its own write meanwhile.
        overwrite(&mut sim, 1, "led", -1);
        sim.run_for(ms(round as u64 * 30 + 3));
        assert_eq!(property(&sim, 0, "led"), Some((-1).into()));
        assert_eq!(sim.tracker(board).0.get(LED), Ok(Some(Scalar::Int(-1))));
    }
}

#[test]
fn a_rebooted_tracker_writes_above_stamps_that_are_ahead_of_the_clock() {
    let (mut sim, board) = live(6, 1);
    // The clock of this board leaps ahead by twenty seconds, and takes its stamps with it.
    let (tracker, now) = sim.tracker(board);
    tracker.set(now.wrapping_add(20_000_000), BATTERY, Scalar::Int(1)).unwrap();
    let mut buffer = [0; dive_core::TRACKER_DATAGRAM];
    let later = now.wrapping_add(20_000_000);
    let sent: Vec<_> = std::iter::from_fn(|| {
        tracker.transmit(later, &mut buffer).map(|sent| buffer[..sent.len].to_vec())
    })
    .collect();
    sim.crash(board);
    sent.iter().for_each(|bytes| sim.inject(board, 0, bytes));
    sim.run_for(ms(1));
    assert_eq!(property(&sim, 0, "battery"), Some(1.into()));
    let board = boot(&mut sim, HEAD);
    publish(&mut sim, board, BATTERY, Scalar::Int(2));
    sim.run_for(ms(50));
    assert_eq!(property(&sim, 0, "battery"), Some(2.into()));
}

/// Checks that a pose written now arrives, and bears the present time.
fn assert_poses_are_dated_truly(sim: &mut Sim, board: Host) {
    let host = sim.hosts()[0];
    place(sim, board, -5.0);
    sim.run_for(ms(1));
    assert_eq!(x_at(sim, host, HEAD), Some(-5.0));
    let (peer, now) = sim.call(host);
    let truth = peer.world_time_at(now).unwrap();
    let dated = sim.world(host).find(HEAD).unwrap().pose_time().unwrap();
    assert!(dated.max(truth) - dated.min(truth) < ms(5), "{dated:?} at {truth:?}");
}

fn place_late(sim: &mut Sim, board: Host, age: Duration) {
    let (tracker, now) = sim.tracker(board);
    tracker.set_pose(now.wrapping_sub(age.as_micros() as u32), FIRST, Pose::IDENTITY).unwrap();
}

#[test]
fn a_sample_that_was_held_up_leaves_the_clock_alone() {
    let (mut sim, board) = live(14, 1);
    sim.run_for(secs(100));
    for age in [ms(1_500), secs(60)] {
        place_late(&mut sim, board, age);
        sim.run_for(secs(1));
        assert_poses_are_dated_truly(&mut sim, board);
    }
}

#[test]
fn a_sample_may_be_older_than_the_world() {
    let (mut sim, board) = live(15, 1);
    sim.crash(0);
    sim.run_for(secs(10));
    sim.populate(1);
    let is_live = |sim: &mut Sim| sim.tracker(board).0.status() == TrackerStatus::Live;
    sim.run_until((ms(1), secs(1)), is_live).unwrap();
    let age = sim.tracker(board).0.world_time().unwrap().as_micros() + 10_000;
    place_late(&mut sim, board, Duration::from_micros(age));
    sim.run_for(secs(1));
    assert_poses_are_dated_truly(&mut sim, board);
}

#[test]
fn an_old_worlds_stamps_do_not_carry_into_a_new_one() {
    let (mut sim, board) = live(16, 1);
    sim.run_for(secs(100));
    let head = sim.world(0).find(HEAD).unwrap().id();
    sim.edit(0).set_position(head, DVec3::Y).unwrap();
    sim.run_for(secs(1));
    sim.crash(0);
    sim.run_for(secs(1));
    // A long link leaves time for a write between the answer and the grant.
    sim.network = Network::uniform(ms(1));
    sim.populate(1);
    let answered = |sim: &mut Sim| sim.tracker(board).0.status() == TrackerStatus::Enlisting;
    sim.run_until((Duration::from_micros(100), secs(1)), answered).unwrap();
    place(&mut sim, board, 1.0);
    sim.network = Network::uniform(Duration::from_micros(100));
    sim.run_for(secs(1));
    assert_poses_are_dated_truly(&mut sim, board);
}

#[test]
fn a_tracker_follows_its_path_through_groups_deaths_and_moves() {
    let (mut sim, board) = live(7, 1);
    let partial = start_in(&mut sim, &[]);
    let first = sim.world(0).find(HEAD).unwrap();
    let (first, trackers) = (first.id(), first.parent().unwrap().id());
    sim.edit(0).set_group(trackers, "lab", None).unwrap();
    sim.run_for(secs(5));
    let tape = record(&mut sim);
    time_to_flow(&mut sim, (board, HEAD), 0);
    assert!(tape.borrow().iter().all(|sent| (sent.1, sent.2) != (partial, Class::Report)));

    publish(&mut sim, board, BATTERY, Scalar::Int(5));
    sim.run_for(secs(1));
    sim.edit(0).destroy(first).unwrap();
    sim.run_for(ms(300));
    assert_eq!(property(&sim, 0, "battery"), Some(5.into()));
    let second = sim.world(0).find(HEAD).unwrap().id();
    sim.edit(0).move_to(second, EntityId::ROOT, "old").unwrap();
    assert!(time_to_flow(&mut sim, (board, HEAD), 0) < ms(300));

    // With no better sponsor, a peer that had not joined the group does.
    sim.crash(0);
    assert!(time_to_flow(&mut sim, (board, HEAD), partial) < secs(3));
}

#[test]
fn a_suit_bundles_its_sensors_under_a_deadline() {
    let mut sim = Sim::with_peers(8, 2);
    let board = sim.start_tracker(Clock::default());
    let tracker = sim.tracker(board).0;
    tracker.set_precision(Precision::TRACKER);
    tracker.set_linger(ms(4));
    let paths: Vec<&str> = (0..21).map(|n| &*format!("/suit/{n}").leak()).collect();
    let joints: Vec<_> = paths.iter().map(|path| tracker.entity(path).unwrap()).collect();
    sim.run_for(ms(100));
    let mut before = 0;
    for frame in 0..60 {
        before = if frame == 10 { sim.sent(Class::Report).datagrams } else { before };
        let turned = Quat::from_rotation_y(frame as f32 / 50.0);
        for &joint in &joints {
            let (tracker, now) = sim.tracker(board);
            tracker.set_rotation(now, joint, turned).unwrap();
            sim.run_for(Duration::from_micros(100));
        }
        sim.run_for(Duration::from_micros(4_100));
        let shown = |path: &&str| sim.world(1).find(path).unwrap().rotation();
        assert!(paths.iter().all(|path| shown(path).abs_diff_eq(turned, 1e-4)));
        sim.run_for(Duration::from_micros(3_800));
    }
    assert_eq!(sim.sent(Class::Report).datagrams - before, 50 * 2);
}

#[test]
fn occlusion_lasts_until_the_next_pose() {
    let (mut sim, board) = live(9, 1);
    let (tracker, now) = sim.tracker(board);
    tracker.occlude(now, FIRST).unwrap();
    sim.run_for(secs(1));
    let quiet = sim.sent(Class::Report);
    sim.run_for(secs(5));
    assert!(sim.world(0).find(HEAD).unwrap().is_occluded() && sim.sent(Class::Report) == quiet);
    place(&mut sim, board, 1.0);
    sim.run_for(ms(1));
    assert!(!sim.world(0).find(HEAD).unwrap().is_occluded());
}

#[test]
fn a_poor_oscillator_keeps_world_time_and_a_long_link_still_works() {
    for (latency, drift, error) in
        [(100, 2_000, ms(1)), (100, -2_000, ms(1)), (400_000, 0, ms(401))]
    {
        let mut sim = Sim::with_peers(10, 1);
        sim.network = Network::uniform(Duration::from_micros(latency));
        let board = sim.start_tracker(Clock { drift, ..Clock::default() });
        sim.tracker(board).0.entity(HEAD).unwrap();
        sim.run_for(secs(100));
        place(&mut sim, board, 1.0);
        let (peer, now) = sim.call(0);
        let truth = peer.world_time_at(now).unwrap();
        sim.run_for(ms(401));
        let dated = sim.world(0).find(HEAD).unwrap().pose_time().unwrap();
        assert!(dated.max(truth) - dated.min(truth) <= error, "{dated:?} at {truth:?}");
    }
}

#[test]
fn a_recording_or_a_stranger_has_no_effect() {
    let (mut sim, board) = live(11, 1);
    let other = boot(&mut sim, "/trackers/other");
    let tape = record(&mut sim);
    overwrite(&mut sim, 0, "led", 1);
    place(&mut sim, board, 1.0);
    sim.run_for(secs(1));
    let recording = tape.take();
    overwrite(&mut sim, 0, "led", 2);
    place(&mut sim, board, 2.0);
    sim.run_for(ms(10));
    for (from, _, _, bytes) in &recording {
        [0, board, other].into_iter().for_each(|to| sim.inject(*from, to, bytes));
    }
    sim.run_for(ms(1));
    assert_eq!(sim.tracker(board).0.get(LED), Ok(Some(Scalar::Int(2))));
    assert_eq!(sim.tracker(other).0.get(LED), Ok(None));
    assert_eq!(x_at(&sim, 0, HEAD), Some(2.0));
    assert!(sim.tracker(board).0.dropped(DropReason::Duplicate) > 0);

    sim.config = Config::new(Ticket::sealed("sim", WorldKey::from_bytes([8; 16])).unwrap());
    let stranger = boot(&mut sim, "/stranger");
    sim.run_for(secs(2));
    assert_eq!(sim.tracker(stranger).0.status(), TrackerStatus::Searching);
    assert!(sim.world(0).find("/stranger").is_none());
    assert!(sim.peer(0).counters().dropped(DropReason::WrongKey) > 0);
}

#[test]
fn one_of_a_hundred_peers_answers_a_hail() {
    let mut sim = Sim::with_peers(12, 100);
    sim.run_for(secs(30));
    let tape = record(&mut sim);
    for _ in 0..20 {
        let board = boot(&mut sim, HEAD);
        sim.run_for(ms(100));
        assert_eq!(sim.tracker(board).0.status(), TrackerStatus::Live);
    }
    let tape = tape.borrow();
    assert!(tape.iter().filter(|sent| sent.1 >= 100 && sent.2 == Class::Answer).count() <= 30);
}

#[test]
fn a_path_through_an_avatar_is_refused() {
    let mut sim = Sim::with_peers(13, 1);
    sim.edit(0).create_ephemeral(EntityId::ROOT, "me").unwrap();
    for path in ["/me/hand", "/lost+found/hand"] {
        let board = boot(&mut sim, path);
        sim.run_for(ms(50));
        assert_eq!(sim.tracker(board).0.status(), TrackerStatus::Refused);
    }
    assert_eq!(sim.world(0).len(), 1);
}

#[test]
fn bad_calls_name_their_fault() {
    let (long, wide) = ("k".repeat(33), "p".repeat(200));
    let mut tracker = Tracker::<1, 6>::new();
    let (ticket, seed) = (Ticket::open("lab").unwrap(), Seed::from_device(b"id", 0).unwrap());
    assert_eq!(tracker.join(&ticket, seed, 0), Err(TrackerError::TickRate));
    for path in ["", "/", "/a//b", "/a/"] {
        assert_eq!(tracker.entity(path), Err(NameError::Empty.into()));
    }
    assert_eq!(tracker.entity(&wide), Err(TrackerError::TooLong));
    assert_eq!([tracker.entity("a"), tracker.entity("a")], [Ok(FIRST); 2]);
    assert_eq!(tracker.entity("b"), Err(TrackerError::Full));
    assert_eq!(tracker.property(FIRST, "scale"), Err(NameError::ReservedKey.into()));
    assert_eq!(tracker.property(FIRST, &long), Err(TrackerError::TooLong));
    assert_eq!(tracker.property(EntityHandle(1), "k"), Err(TrackerError::NoSuchHandle));
    let followed = ["a", "b", "c", "d", "e"].map(|key| tracker.follow(FIRST, key).err());
    assert_eq!(followed, [None, None, None, None, Some(TrackerError::TooLong)]);
    let mut set = |value| tracker.set(0, BATTERY, value);
    assert_eq!(set(Scalar::Float(f64::NAN)), Err(Error::NotFinite.into()));
    assert_eq!(
        [set(Scalar::Text(&long[..22])), set(Scalar::Text(&long[..23]))],
        [Ok(()), Err(TrackerError::NotScalar)]
    );
    assert_eq!(
        tracker.set_rotation(0, FIRST, Quat::IDENTITY * 0.0),
        Err(Error::ZeroQuaternion.into())
    );
    assert_eq!(tracker.transmit(0, &mut [0; dive_core::TRACKER_DATAGRAM]), None);
}
