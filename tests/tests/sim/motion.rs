use dive_core::{Duration, Frame, Location, Tolerance, Vec3};

use super::*;

fn reckoned(seed: u64) -> (Sim, EntityId) {
    let mut sim = Sim::with_peers(seed, 2);
    let ball = sim.edit(0).ensure_path("/ball").unwrap();
    sim.edit(0).set_tolerance(ball, Tolerance::new(0.01, 1.0)).unwrap();
    sim.run_for(secs(1));
    (sim, ball)
}

fn seen(sim: &mut Sim, id: EntityId, ago: Duration, frame: Frame) -> Location {
    let (peer, now) = sim.call(1);
    peer.world().entity(id).unwrap().locate(peer.world_time_at(now).unwrap() - ago, frame).unwrap()
}

#[test]
fn a_reader_stays_within_the_tolerance_on_a_fraction_of_the_datagrams() {
    let (mut sim, ball) = reckoned(1);
    let before = sim.peer(0).counters().sent.datagrams;
    let mut last = Pose::IDENTITY;
    for step in 0..2_000 {
        let angle = f64::from(step) / 100.0;
        last = Pose::new(
            DVec3::new(angle.cos(), angle.sin(), angle),
            Quat::from_rotation_y(angle as f32),
        );
        let scale = Vec3::splat(1.0 + angle as f32 / 10.0);
        sim.edit(0).set_pose(ball, last).unwrap();
        sim.edit(0).set_scale(ball, scale).unwrap();
        sim.run_for(ms(1));
        let read = seen(&mut sim, ball, ms(1), Frame::Parent).transform;
        assert!(read.pose.position.distance(last.position) < 0.010_1, "step {step}");
        assert!(
            read.pose.rotation.angle_between(last.rotation).to_degrees() < 1.05
                && read.scale.distance(scale) < 0.02
        );
        sim.run_for(ms(9));
    }
    assert!(sim.peer(0).counters().sent.datagrams - before < 2_000 / 8);
    sim.run_for(ms(200));
    let rest = seen(&mut sim, ball, ms(0), Frame::Parent).transform.pose;
    assert_eq!((rest, sim.world(1).entity(ball).unwrap().pose()), (last, last));
}

#[test]
fn a_flush_sends_the_rest_pose_and_a_crash_ends_extrapolation_in_time() {
    for crash in [false, true] {
        let (mut sim, ball) = reckoned(2);
        for step in 0..=100 {
            sim.run_for(ms(10));
            sim.edit(0).set_position(ball, DVec3::X * f64::from(step) / 100.0).unwrap();
        }
        assert!(seen(&mut sim, ball, ms(0), Frame::Parent).predicted);
        if !crash {
            sim.flush(0, secs(1), true);
        }
        sim.crash(0);
        sim.run_for(secs(60));
        let x = seen(&mut sim, ball, ms(0), Frame::Parent).transform.pose.position.x;
        assert!(if crash { (1.5..3.1).contains(&x) } else { x == 1.0 }, "{x}");
    }
}

#[test]
fn history_interpolates_and_frames_compose() {
    let mut sim = Sim::with_peers(3, 2);
    let [cart, ball, eye] =
        ["/cart", "/cart/ball", "/eye"].map(|path| sim.edit(0).ensure_path(path).unwrap());
    let quarter_turn = Quat::from_rotation_y(std::f32::consts::FRAC_PI_2);
    sim.edit(0).set_pose(cart, Pose::new(DVec3::Y, quarter_turn)).unwrap();
    sim.edit(0).set_position(eye, DVec3::Z * 5.0).unwrap();
    sim.run_for(ms(10));
    sim.call(1).0.keep_history(ball, secs(1)).unwrap();
    for x in [0.0, 4.0] {
        sim.edit(0).set_position(ball, DVec3::X * x).unwrap();
        sim.run_for(ms(100));
    }
    let expected = [
        (Frame::Parent, [2.0, 0.0, 0.0]),
        (Frame::World, [0.0, 1.0, -2.0]),
        (Frame::Of(eye), [0.0, 1.0, -7.0]),
    ];
    for (frame, position) in expected {
        let location = seen(&mut sim, ball, ms(150), frame);
        assert!(
            location.transform.pose.position.distance(position.into()) < 0.01
                && !location.predicted,
            "{location:?}"
        );
    }
}

#[test]
fn the_rest_pose_survives_leaving_its_group_and_yields_to_a_later_write() {
    for overwritten in [false, true] {
        let (mut sim, ball) = reckoned(4);
        let room = sim.edit(0).ensure_path("/room").unwrap();
        sim.edit(0).set_group(room, "room", None).unwrap();
        sim.edit(0).move_to(ball, room, "ball").unwrap();
        for step in 0..=10 {
            sim.run_for(ms(100));
            sim.edit(0).set_position(ball, DVec3::X * f64::from(step) / 10.0).unwrap();
        }
        sim.run_for(ms(10));
        match overwritten {
            true => sim.edit(1).set_position(ball, DVec3::X * 50.0).unwrap(),
            false => sim.call(0).0.leave_group(GroupId::named("room")),
        }
        sim.run_for(secs(5));
        let x = seen(&mut sim, ball, ms(0), Frame::Parent).transform.pose.position.x;
        assert_eq!(x, if overwritten { 50.0 } else { 1.0 });
    }
}

#[test]
fn backdated_samples_keep_their_time_while_others_write() {
    let (mut sim, ball) = reckoned(5);
    let before = sim.peer(0).counters().sent.datagrams;
    for step in 0..300 {
        set(&mut sim, 1, "n", step);
        sim.run_for(ms(10));
        let (peer, now) = sim.call(0);
        let sampled = peer.world_time_at(now).unwrap() - ms(30);
        let mut editor = peer.edit(now);
        editor.backdate(sampled);
        editor.set_position(ball, DVec3::X * f64::from(step) / 100.0).unwrap();
    }
    assert!(sim.peer(0).counters().sent.datagrams - before < 40);
    let x = seen(&mut sim, ball, ms(30), Frame::Parent).transform.pose.position.x;
    assert!((x - 2.99).abs() < 0.01, "{x}");
}

#[test]
fn a_history_follows_the_curve_of_a_sample_that_is_older_than_its_stamp() {
    let (mut sim, ball) = reckoned(6);
    sim.call(1).0.keep_history(ball, secs(5)).unwrap();
    let thrown = |step: i32| {
        let time = f64::from(step) / 100.0;
        DVec3::new(time, -4.9 * time * time, 0.0)
    };
    for step in 0..400 {
        sim.run_for(ms(10));
        // Any write in the same instant raises the sample's stamp.
        set(&mut sim, 0, "frame", step);
        sim.edit(0).set_position(ball, thrown(step)).unwrap();
    }
    for step in 0..400 {
        let read = seen(&mut sim, ball, ms(10) * (399 - step as u64), Frame::Parent);
        let error = read.transform.pose.position.distance(thrown(step));
        assert!(error < 0.02, "step {step}: {error}");
    }
}

#[test]
fn a_history_starts_again_in_another_frame_and_goes_on_in_the_same() {
    for (offset, pose_first) in [(100.0, false), (100.0, true), (0.0, false)] {
        let mut sim = Sim::with_peers(7, 2);
        let [ball, cart] = ["/ball", "/cart"].map(|path| sim.edit(0).ensure_path(path).unwrap());
        sim.edit(0).set_position(cart, DVec3::X * offset).unwrap();
        sim.edit(0).set_position(ball, DVec3::X * 98.0).unwrap();
        sim.run_for(ms(100));
        sim.call(1).0.keep_history(ball, secs(1)).unwrap();
        sim.edit(0).transaction(|editor| {
            let pose = DVec3::X * (102.0 - offset);
            if pose_first {
                editor.set_position(ball, pose).unwrap();
            }
            editor.move_to(ball, cart, "ball").unwrap();
            editor.set_position(ball, pose).unwrap();
        });
        sim.run_for(ms(100));
        sim.edit(0).set_position(ball, DVec3::X * (104.0 - offset)).unwrap();
        sim.run_for(ms(10));
        for (ago, expected) in [(160, if offset == 0.0 { 100.0 } else { 102.0 }), (60, 103.0)] {
            let x = seen(&mut sim, ball, ms(ago), Frame::World).transform.pose.position.x;
            assert!((x - expected).abs() < 0.05, "{offset} {pose_first} {ago}: {x}");
        }
    }
}

#[test]
fn a_writer_of_positions_keeps_the_scale_that_another_peer_sets() {
    for scaled_at in [50, 100] {
        let (mut sim, ball) = reckoned(8);
        for step in 0..=100 {
            sim.edit(0).set_position(ball, DVec3::X * f64::from(step) / 100.0).unwrap();
            if step == scaled_at {
                sim.edit(1).set_scale(ball, Vec3::splat(2.0)).unwrap();
            }
            sim.run_for(ms(10));
        }
        sim.run_for(secs(1));
        let read = seen(&mut sim, ball, ms(0), Frame::Parent).transform;
        assert_eq!((read.pose.position, read.scale), (DVec3::X, Vec3::splat(2.0)), "{scaled_at}");
    }
}

#[test]
fn the_last_sample_taken_while_joining_is_sent() {
    let mut sim = Sim::with_peers(8, 1);
    sim.run_for(secs(60));
    let joiner = sim.start();
    let ball = sim.edit(joiner).ensure_path("/ball").unwrap();
    sim.edit(joiner).set_tolerance(ball, Tolerance::new(0.01, 1.0)).unwrap();
    for x in [1.0, 1.005] {
        sim.edit(joiner).set_position(ball, DVec3::X * x).unwrap();
    }
    sim.run_for(secs(2));
    assert_eq!(sim.world(0).entity(ball).unwrap().pose().position.x, 1.005);
}
