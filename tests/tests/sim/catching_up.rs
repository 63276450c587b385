use dive_core::Status;
use dive_tests::sim::{Clock, Network};

use super::*;

#[test]
fn a_lone_peer_knows_that_it_is_first_and_the_next_that_it_is_not() {
    let sim = Sim::with_peers(1, 2);
    assert_eq!([0, 1].map(|host| sim.peer(host).status()), [Status::First, Status::CaughtUp]);
}

#[test]
fn peers_that_start_together_make_one_world() {
    for seed in 0..20 {
        let mut sim = Sim::new(seed);
        let hosts = [(); 5].map(|()| sim.start());
        let ids = hosts.map(|host| sim.edit(host).ensure_path("/trackers").unwrap());
        hosts.into_iter().for_each(|host| set(&mut sim, host, &host.to_string(), true));
        sim.run_for(ms(1_800));
        assert!(sim.agree(), "seed {seed}");
        assert_eq!((sim.world(0).len(), ids), (1, [ids[0]; 5]));
        assert_eq!(sim.world(0).root().keys().count(), 5);
    }
}

#[test]
fn a_joiner_gets_a_large_world_under_loss_while_its_donor_is_killed() {
    let mut sim = Sim::with_peers(2, 3);
    grow(&mut sim, 0, 100_000);
    sim.run_for(secs(3));
    let tape = record(&mut sim);
    sim.network.loss = 0.1;
    let joiner = sim.start();
    sim.run_until((ms(1), secs(5)), |sim| sim.world(joiner).len() > 30_000).unwrap();
    let donor = tape.borrow().iter().find(|packet| packet.2 == Class::Fragment).unwrap().0;
    sim.crash(donor);
    assert_eq!(sim.peer(joiner).status(), Status::CatchingUp);

    set(&mut sim, (donor + 1) % 3, "live", true);
    sim.run_for(ms(50));
    assert_eq!(get(&sim, joiner, "live"), Some(true.into()));
    sim.settle(joiner);
    assert_eq!((sim.peer(joiner).status(), sim.world(joiner).len()), (Status::CaughtUp, 100_000));
    assert!(sim.agree());
    let fetched = sim.peer(joiner).counters().received.bytes;
    println!("{fetched} bytes fetched");
    assert!(fetched < 3_700_000);
}

#[test]
fn a_joiner_repairs_the_first_update_that_it_should_have_heard() {
    let mut sim = Sim::with_peers(2, 1);
    grow(&mut sim, 0, 20_000);
    sim.run_for(secs(3));
    let joiner = sim.start();
    sim.run_until((ms(1) / 10, secs(5)), |sim| sim.world(joiner).len() > 1_000).unwrap();
    sim.network.filter =
        Box::new(|packet| !matches!(packet.header.class, Class::Update | Class::Fragment));
    set(&mut sim, 0, "live", true);
    sim.run_for(ms(50));
    assert_eq!(sim.peer(joiner).status(), Status::CatchingUp);
    assert_eq!(get(&sim, joiner, "live"), Some(true.into()));
}

#[test]
fn ten_missed_changes_among_a_hundred_thousand_cost_under_20_kb() {
    for ensured in [false, true] {
        let mut sim = Sim::with_peers(3, 3);
        let ensure =
            |sim: &mut Sim, i| sim.edit(0).ensure_path(&format!("/{}/{i}", i % 100)).unwrap();
        let ids = match ensured {
            true => (0..100_000).map(|i| ensure(&mut sim, i)).collect(),
            false => grow(&mut sim, 0, 100_000),
        };
        sim.run_for(secs(3));
        sim.network.partition(&[0, 1], &[2]);
        for _ in 0..10 {
            let (id, pose) = (sim.random.pick(&ids), random_pose(&mut sim));
            sim.edit(0).set_pose(id, pose).unwrap();
        }
        sim.run_for(ms(10));
        sim.crash(0);
        sim.run_for(secs(15));
        let counters = sim.peer(2).counters().clone();
        sim.network.heal();
        let healed =
            |sim: &mut Sim| sim.peer(2).counters().writes_applied == counters.writes_applied + 10;
        sim.run_until((ms(100), secs(10)), healed).unwrap();
        sim.run_for(secs(1));
        assert!(sim.agree());
        let fetched = sim.peer(2).counters().received.bytes - counters.received.bytes;
        println!("{fetched} bytes fetched, with ensured ids: {ensured}");
        assert!(fetched < 20_000);
    }
}

#[test]
fn a_missed_property_is_fetched_without_the_rest_of_its_entity() {
    let mut sim = Sim::with_peers(4, 2);
    set(&mut sim, 0, "model", vec![7u8; 4 << 20]);
    (0..20_000).for_each(|n| set(&mut sim, 0, &format!("key {n}"), n));
    sim.run_for(secs(3));
    sim.network.partition(&[0], &[1]);
    set(&mut sim, 0, "key 77", "changed");
    sim.run_for(secs(15));
    let before = sim.bytes_sent();
    sim.network.heal();
    converge(&mut sim);
    assert!(sim.bytes_sent() - before < 15_000, "{}", sim.bytes_sent() - before);
}

#[test]
fn a_joiner_whose_only_donor_dies_knows_that_it_is_incomplete() {
    let mut sim = Sim::with_peers(5, 1);
    grow(&mut sim, 0, 20_000);
    sim.run_for(secs(3));
    let joiner = sim.start();
    sim.run_until((ms(1), secs(5)), |sim| !sim.world(joiner).is_empty()).unwrap();
    sim.crash(0);
    sim.settle(joiner);
    assert_eq!(sim.peer(joiner).status(), Status::Incomplete);

    let heir = sim.start();
    sim.settle(heir);
    sim.run_for(secs(10));
    assert_eq!(sim.world(heir).len(), sim.world(joiner).len());
    assert_eq!([joiner, heir].map(|host| sim.peer(host).status()), [Status::Incomplete; 2]);

    // The rest is not coming back, and must not keep everyone out for ever.
    sim.run_for(secs(21));
    let late = sim.start();
    sim.settle(late);
    assert_eq!(sim.peer(late).status(), Status::CaughtUp);
}

#[test]
fn a_distant_joiner_catches_up_from_the_nearest_peer() {
    let mut sim = Sim::new(6);
    sim.network = Network::uniform(ms(400));
    sim.network.latency = Box::new(|a, b| if a + b == 3 { ms(5) } else { ms(400) });
    sim.populate(2);
    assert_eq!(sim.peer(1).status(), Status::CaughtUp);
    grow(&mut sim, 0, 1_000);
    sim.run_for(secs(10));
    let tape = record(&mut sim);
    let joiner = sim.start();
    sim.settle(joiner);
    assert!(sim.agree());
    assert!(
        tape.borrow()
            .iter()
            .filter(|packet| packet.2 == Class::Fragment)
            .all(|packet| packet.0 == 1)
    );
}

#[test]
fn a_peer_that_is_over_its_budget_says_so_and_stops_fetching() {
    let mut sim = Sim::with_peers(7, 2);
    grow(&mut sim, 0, 30_000);
    sim.run_for(secs(3));
    let mut small = sim.config.clone();
    small.memory_budget = 3 << 20;
    let joiner = sim.start_with(small, Clock::default());
    sim.settle(joiner);
    assert_eq!(sim.peer(joiner).status(), Status::OverBudget);
    let before = sim.bytes_sent();
    sim.run_for(secs(120));
    assert!(sim.peer(joiner).memory() <= 3 << 20);
    assert_eq!(sim.peer(joiner).status(), Status::OverBudget);
    assert!((sim.bytes_sent() - before) / 120 < 20_000);
}

#[test]
fn a_peer_that_is_first_called_late_still_looks_for_others() {
    let mut sim = Sim::with_peers(8, 1);
    let joiner = sim.start();
    sim.set_clock(joiner, Clock { skew: secs(5), drift: 0 });
    sim.settle(joiner);
    assert_eq!(sim.peer(joiner).status(), Status::CaughtUp);
}
