use dive_core::Duration;
use dive_tests::sim::Network;

use super::*;

/// Writes once, and loses that update for everyone.
fn lose_one_update(sim: &mut Sim, value: i64) {
    sim.network.loss = 1.0;
    set(sim, 0, "n", value);
    sim.run_for(Duration::ZERO);
    sim.network.loss = 0.0;
}

#[test]
fn a_lost_last_update_is_repaired_in_a_few_round_trips() {
    let mut sim = Sim::new(1);
    sim.network = Network::uniform(ms(10));
    sim.populate(2);
    for n in 0..20 {
        sim.run_for(secs(2));
        lose_one_update(&mut sim, n);
        let took = sim.run_until((ms(1), secs(1)), |sim| get(sim, 1, "n") == Some(n.into()));
        assert!(took.unwrap() <= ms(20 * 4), "{took:?}");
    }
}

#[test]
fn a_shared_loss_costs_two_requests_and_two_repairs_on_a_lan() {
    for receivers in [2, 3, 5, 10, 100, 1_000] {
        let mut sim = Sim::with_peers(2, receivers + 1);
        sim.run_for(secs(30));
        for n in 0..40 {
            lose_one_update(&mut sim, n);
            sim.run_for(ms(400));
            assert!((1..=receivers).all(|host| get(&sim, host, "n") == Some(n.into())));
        }
        let per_loss = |class| sim.sent(class).datagrams as f64 / 40.0;
        let (requests, repairs) = (per_loss(Class::Request), per_loss(Class::Repair));
        println!("{receivers} receivers: {requests} requests and {repairs} repairs a loss");
        assert!(requests <= 2.0 && repairs <= 2.0);
    }
}

#[test]
fn any_holder_repairs_when_the_origin_is_gone() {
    let mut sim = Sim::with_peers(3, 3);
    sim.network.partition(&[0], &[2]);
    set(&mut sim, 0, "lost", 1);
    sim.run_for(ms(1));
    sim.network.heal();
    set(&mut sim, 0, "heard", 2);
    sim.run_for(Duration::ZERO);
    sim.crash(0);
    sim.run_for(ms(20));
    assert_eq!(get(&sim, 2, "lost"), Some(1.into()));
    assert_eq!(sim.peer(1).counters().repairs_sent, 1);
}

#[test]
fn a_repair_leaves_out_what_has_been_overwritten() {
    let mut sim = Sim::with_peers(4, 2);
    let ids = grow(&mut sim, 0, 1_000);
    sim.run_for(secs(1));
    for loss in [1.0, 0.0] {
        sim.network.loss = loss;
        for &id in &ids {
            let pose = random_pose(&mut sim);
            sim.edit(0).set_pose(id, pose).unwrap();
        }
        sim.run_for(ms(if loss > 0.0 { 1 } else { 50 }));
    }
    assert!(sim.agree());
    assert!(sim.sent(Class::Repair).datagrams > 0 && sim.sent(Class::Repair).bytes < 200);
}

#[test]
fn a_steady_stream_sends_no_beacons() {
    let mut sim = Sim::with_peers(5, 2);
    let stream = |sim: &mut Sim, count| {
        for n in 0..count {
            set(sim, 0, "n", n);
            sim.run_for(ms(10));
        }
        sim.sent(Class::Beacon).datagrams
    };
    assert_eq!(stream(&mut sim, 5), stream(&mut sim, 1_000));
}

#[test]
fn overload_costs_intermediate_poses_and_nothing_else() {
    let mut sim = Sim::new(6);
    sim.config.max_rate = 100_000;
    sim.populate(2);
    let ids = grow(&mut sim, 0, 500);
    sim.run_for(secs(2));
    let before = sim.bytes_sent();
    for frame in 0..300 {
        for &id in &ids {
            sim.edit(0).set_position(id, DVec3::splat(frame.into())).unwrap();
        }
        let made = sim.edit(0).create(EntityId::ROOT, "new").unwrap();
        sim.run_for(ms(10));
        let stalest = ids.iter().map(|&id| sim.world(1).entity(id).unwrap().position().x);
        assert!(frame < 20 || stalest.fold(f64::MAX, f64::min) > f64::from(frame - 20));
        if frame % 50 == 0 {
            sim.run_for(ms(25));
            assert!(sim.world(1).entity(made).is_some());
        }
    }
    assert!(sim.bytes_sent() - before < 330_000);
    sim.run_for(ms(200));
    assert!(sim.agree());
}

/// Two peers 10 µs apart answer each other's writes at once. Returns the sorted round trips.
fn rally(sim: &mut Sim, count: i64) -> Vec<Duration> {
    let step = Duration::from_micros(5);
    let hop = |sim: &mut Sim, (from, key): (Host, &str), n: i64| {
        set(sim, from, key, n);
        sim.run_until((step, secs(1)), |sim| get(sim, 1 - from, key) == Some(n.into())).unwrap()
    };
    let mut trips: Vec<_> =
        (0..count).map(|n| hop(sim, (0, "ping"), n) + hop(sim, (1, "pong"), n)).collect();
    trips.sort();
    trips
}

#[test]
fn a_quick_exchange_repeats_its_last_update_only_where_there_is_loss() {
    let mut sim = Sim::new(7);
    sim.network = Network::uniform(Duration::from_micros(10));
    sim.populate(2);
    rally(&mut sim, 100);
    sim.run_for(secs(1));
    assert_eq!(sim.sent(Class::Repair).datagrams, 0);

    sim.network.loss = 0.05;
    let trips = rally(&mut sim, 10_000);
    let repairs = sim.sent(Class::Repair).datagrams;
    println!("99% of round trips within {:?}, with {repairs} repairs", trips[9_900]);
    assert!(trips[9_900] < Duration::from_micros(300));
    assert!(repairs < 20_000 / 8);
}

#[test]
fn a_steady_stream_under_loss_is_not_sent_twice() {
    for period in [100, 300, 1_000] {
        let mut sim = Sim::with_peers(8, 2);
        sim.network.loss = 0.05;
        for n in 0..5_000 {
            set(&mut sim, 0, "n", n);
            sim.run_for(Duration::from_micros(period));
        }
        assert!(sim.sent(Class::Repair).datagrams < 5_000 / 10, "every {period} µs");
    }
}

#[test]
fn the_losses_of_a_flood_share_requests_and_repairs() {
    let mut sim = Sim::with_peers(9, 5);
    let ids = grow(&mut sim, 0, 2_000);
    sim.run_for(secs(1));
    sim.network.loss = 0.05;
    for frame in 0..500 {
        let pose = Pose::new(DVec3::splat(frame.into()), Quat::IDENTITY);
        sim.edit(0).set_poses(ids.iter().map(|&id| (id, pose))).unwrap();
        assert!(sim.peer(0).has_unsent());
        sim.run_until((ms(1), secs(1)), |sim| !sim.peer(0).has_unsent()).unwrap();
    }
    sim.run_for(ms(100));
    assert!(sim.agree());
    let [updates, requests, repairs] =
        [Class::Update, Class::Request, Class::Repair].map(|class| sim.sent(class).datagrams);
    println!("{updates} updates, {requests} requests and {repairs} repairs");
    // Some receiver loses nearly one update in five.
    assert!(requests + repairs < updates / 8);
}
