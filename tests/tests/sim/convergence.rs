use dive_tests::sim::chaos::{Sabotage, run};

use super::*;

/// `simulate FIRST COUNT` runs any range of seeds.
#[test]
fn random_worlds_converge() {
    // In the last two, the top of a cycle is given a group, and a walker's old epoch comes back.
    for seed in (0..60).chain([2_353, 8_236]) {
        run(seed, None).unwrap();
    }
}

#[test]
fn the_checks_fail_without_repair() {
    let failure = (0..10).find_map(|seed| run(seed, Some(Sabotage::Repair)).err()).unwrap();
    assert!(failure.contains("soon after losing the last updates"), "{failure}");
}

#[test]
fn the_checks_fail_without_digests() {
    let failure = (0..10).find_map(|seed| run(seed, Some(Sabotage::Backstop)).err()).unwrap();
    assert!(failure.contains("after healing"), "{failure}");
}

#[test]
fn the_same_inputs_give_the_same_bytes() {
    let tape = || {
        let mut sim = Sim::new(5);
        let tape = record(&mut sim);
        sim.network.loss = 0.3;
        sim.populate(4);
        grow(&mut sim, 1, 500);
        sim.run_for(secs(10));
        tape.take()
    };
    assert!(tape().len() > 200);
    assert!(tape() == tape());
}

#[test]
fn a_write_whose_author_is_long_gone_reaches_a_peer_that_missed_it() {
    let mut sim = Sim::with_peers(1, 3);
    sim.network.partition(&[0, 1], &[2]);
    set(&mut sim, 0, "word", "kept");
    sim.run_for(ms(10));
    sim.crash(0);
    sim.run_for(secs(200));
    sim.network.heal();
    converge(&mut sim);
    assert_eq!(get(&sim, 2, "word"), Some("kept".into()));
}

#[test]
fn one_quiet_entity_heals_among_ten_thousand_that_never_stop() {
    let mut sim = Sim::with_peers(2, 3);
    let ids = grow(&mut sim, 0, 10_000);
    sim.run_for(secs(3));
    sim.network.partition(&[1], &[2]);
    set(&mut sim, 1, "quiet", true);
    sim.run_for(ms(5));
    sim.crash(1);
    let before = sim.bytes_sent() - sim.sent(Class::Update).bytes;
    for _ in 0..80 {
        for &id in &ids {
            let pose = random_pose(&mut sim);
            sim.edit(0).set_pose(id, pose).unwrap();
        }
        sim.run_for(ms(100));
    }
    assert_eq!(get(&sim, 2, "quiet"), Some(true.into()));
    let upkeep = sim.bytes_sent() - sim.sent(Class::Update).bytes - before;
    assert!(upkeep * 200 < sim.sent(Class::Update).bytes, "{upkeep} bytes");
}

#[test]
fn an_idle_world_costs_under_a_kilobyte_a_second_at_any_size() {
    for peers in [2, 30, 300] {
        let mut sim = Sim::with_peers(3, peers);
        grow(&mut sim, 0, 100);
        sim.run_for(secs(120));
        let before = sim.bytes_sent();
        sim.run_for(secs(60));
        let rate = (sim.bytes_sent() - before) / 60;
        assert!(rate < 500, "{peers} peers send {rate} bytes a second");
    }
}

#[test]
fn steady_creation_and_destruction_cause_no_pulls() {
    let mut sim = Sim::new(4);
    sim.network = dive_tests::sim::Network::uniform(ms(20));
    sim.populate(20);
    sim.run_for(secs(10));
    let (before, mut alive) = (sim.sent(Class::Query), std::collections::VecDeque::new());
    for n in 0..2_000 {
        alive.push_back(sim.edit(0).ensure(EntityId::ROOT, &n.to_string()).unwrap());
        if alive.len() > 200 {
            sim.edit(0).destroy(alive.pop_front().unwrap()).unwrap();
        }
        sim.run_for(ms(10));
    }
    assert_eq!(sim.sent(Class::Query), before);
}
