use dive_core::FlushStatus::{Confirmed, Stranded, Unanswered};
use dive_tests::sim::Clock;

use super::*;

fn visit(sim: &mut Sim) -> Host {
    let mut config = sim.config.clone();
    config.visitor = true;
    let host = sim.start_with(config, Clock::default());
    sim.settle(host);
    host
}

#[test]
fn a_confirmed_write_outlives_its_author_under_heavy_loss() {
    let mut sim = Sim::with_peers(1, 3);
    for n in 0..100 {
        let visitor = visit(&mut sim);
        sim.network.loss = 0.5;
        set(&mut sim, visitor, "n", n);
        set(&mut sim, visitor, "large", vec![n as u8; 5_000]);
        assert_eq!(sim.flush(visitor, secs(10), true), Confirmed);
        sim.crash(visitor);
        let holds = |host| {
            get(&sim, host, "n") == Some(n.into())
                && get(&sim, host, "large") == Some(vec![n as u8; 5_000].into())
        };
        assert!((0..3).any(holds), "write {n}");
        sim.network.loss = 0.0;
    }
}

#[test]
fn with_nobody_there_a_flush_says_so_unless_nothing_was_written() {
    let mut sim = Sim::with_peers(2, 1);
    assert_eq!(sim.flush(0, secs(1), false), Confirmed);
    set(&mut sim, 0, "n", 1);
    assert_eq!(sim.flush(0, secs(1), false), Unanswered);
    sim.run_for(secs(60));
    let joiner = sim.start();
    sim.settle(joiner);
    assert_eq!(sim.flush(0, secs(1), false), Confirmed);
}

#[test]
fn visitors_do_not_confirm_each_other() {
    let mut sim = Sim::with_peers(3, 1);
    let (first, _second) = (visit(&mut sim), visit(&mut sim));
    sim.crash(0);
    set(&mut sim, first, "n", 1);
    assert_eq!(sim.flush(first, secs(2), true), Unanswered);
}

#[test]
fn a_leaver_hands_over_what_it_confirmed_for_others() {
    let mut sim = Sim::with_peers(4, 3);
    sim.network.partition(&[0], &[2]);
    set(&mut sim, 0, "n", 1);
    assert_eq!(sim.flush(0, secs(1), true), Confirmed);
    sim.crash(0);
    assert_eq!(sim.flush(1, secs(1), true), Confirmed);
    sim.crash(1);
    assert_eq!(get(&sim, 2, "n"), Some(1.into()));
}

#[test]
fn the_timeout_does_not_count_the_time_to_send() {
    let mut sim = Sim::new(5);
    sim.config.max_rate = 1_000_000;
    sim.populate(2);
    set(&mut sim, 0, "model", vec![1u8; 5 << 20]);
    assert_eq!(sim.flush(0, secs(1), true), Confirmed);
    assert!(get(&sim, 1, "model").is_some());
}

#[test]
fn an_empty_repair_is_no_ground_for_confirming() {
    let mut sim = Sim::with_peers(6, 2);
    sim.network.filter = Box::new(|packet| packet.header.class != Class::Update);
    set(&mut sim, 0, "n", 1);
    let (peer, now) = sim.call(0);
    peer.begin_flush(now, secs(1));
    sim.run_for(ms(0));
    set(&mut sim, 0, "n", 2);
    sim.run_until((ms(1), secs(1)), |sim| sim.peer(0).flush_status() == Confirmed).unwrap();
    assert!(get(&sim, 1, "n").is_some());
}

#[test]
fn a_flush_ends_in_time_however_busy_its_writer_stays() {
    for (peers, outcome) in [(1, Unanswered), (2, Confirmed)] {
        let mut sim = Sim::new(7);
        sim.config.max_rate = 100_000;
        sim.populate(peers);
        let ids = grow(&mut sim, 0, 300);
        let (peer, now) = sim.call(0);
        peer.begin_flush(now, secs(1));
        let ended = sim.run_until((ms(10), secs(2)), |sim| {
            ids.iter().for_each(|&id| sim.edit(0).set_pose(id, Pose::IDENTITY).unwrap());
            sim.peer(0).flush_status() == outcome
        });
        assert!(ended.is_some(), "{outcome:?}");
    }
}

#[test]
fn a_leaver_is_told_when_nobody_takes_over_what_it_holds_for_others() {
    for (heir, outcome) in [(&[][..], Stranded), (&["room"], Confirmed)] {
        let mut sim = Sim::with_peers(8, 2);
        let mut editor = sim.edit(0);
        let room = editor.ensure_path("/room").unwrap();
        editor.set_group(room, "room", None).unwrap();
        editor.create(room, "chair").unwrap();
        assert_eq!(sim.flush(0, secs(2), true), Confirmed);
        sim.crash(0);
        start_in(&mut sim, heir);
        assert_eq!(sim.flush(1, secs(2), false), Confirmed);
        assert_eq!(sim.flush(1, secs(2), true), outcome);
    }
}
