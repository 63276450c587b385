use dive_core::{Error, MAX_DATAGRAM};

use super::*;

fn bytes(len: usize) -> Value {
    Value::Bytes((0..len).map(|i| (i % 251) as u8).collect())
}

#[test]
fn the_largest_value_crosses_heavy_loss_while_poses_flow() {
    let mut sim = Sim::with_peers(1, 2);
    let ball = sim.edit(0).ensure_path("/ball").unwrap();
    set(&mut sim, 0, "model", "old");
    sim.run_for(secs(2));
    sim.network.loss = 0.2;
    sim.network.filter = Box::new(|packet| {
        assert!(packet.bytes.len() <= MAX_DATAGRAM);
        true
    });
    let value = bytes(64 << 20);
    set(&mut sim, 0, "model", value.clone());
    let (mut frames, mut live) = (0, 0);
    while get(&sim, 1, "model") == Some("old".into()) {
        frames += 1;
        sim.edit(0).set_position(ball, DVec3::splat(frames.into())).unwrap();
        sim.run_for(ms(10));
        live += i32::from(sim.world(1).entity(ball).unwrap().position().x == f64::from(frames));
        assert!(frames < 600);
    }
    assert!(get(&sim, 1, "model") == Some(value));
    assert!(live * 4 > frames * 3, "{live} of {frames}");
    sim.run_for(secs(10));
    // A fifth is lost, so 1.25 is the least, and headers add a twentieth.
    let overhead = sim.bytes_sent() as f64 / f64::from(64 << 20);
    assert!(overhead < 1.36, "{overhead}");
}

#[test]
fn a_large_value_reaches_late_joiners_and_outlives_its_author() {
    let mut sim = Sim::with_peers(2, 2);
    sim.network.loss = 0.2;
    set(&mut sim, 0, "model", bytes(3 << 20));
    sim.run_for(secs(3));
    sim.crash(0);
    let joiner = sim.start();
    sim.settle(joiner);
    assert!(get(&sim, joiner, "model") == Some(bytes(3 << 20)));
}

#[test]
fn values_of_every_size_around_a_datagram_arrive() {
    let mut sim = Sim::with_peers(3, 2);
    (900..2_400).for_each(|len| set(&mut sim, 0, &len.to_string(), bytes(len)));
    sim.run_for(ms(500));
    assert!(sim.agree());
}

#[test]
fn limits_are_refused_and_change_nothing() {
    let mut sim = Sim::with_peers(4, 1);
    let nested = |depth| (0..depth).fold(Value::Int(0), |inner, _| Value::List(vec![inner]));
    let mut editor = sim.edit(0);
    let mut set = |value: &Value| editor.set_property(EntityId::ROOT, "key", value);
    assert_eq!(set(&nested(32)), Ok(()));
    assert_eq!(set(&nested(33)), Err(Error::TooDeep));
    assert_eq!(set(&Value::Bytes(vec![0; (64 << 20) + 1])), Err(Error::ValueTooLarge));
    assert_eq!(set(&Value::List(vec![f64::NAN.into()])), Err(Error::NotFinite));
    let in_transaction =
        editor.transaction(|editor| editor.set_property(EntityId::ROOT, "key", &bytes(1 << 20)));
    assert_eq!(in_transaction, Err(Error::TransactionTooLarge));
    assert_eq!(get(&sim, 0, "key"), Some(nested(32)));
}

#[test]
fn no_reader_sees_half_of_a_transaction_even_under_overload() {
    for count in [10, 5_000] {
        let mut sim = Sim::new(5);
        sim.config.max_rate = 1_000_000;
        sim.populate(2);
        let ids = grow(&mut sim, 0, count);
        sim.run_for(secs(2));
        let mut seen = std::collections::BTreeSet::new();
        for frame in 1..=200 {
            sim.edit(0).transaction(|editor| {
                ids.iter()
                    .for_each(|&id| editor.set_position(id, DVec3::splat(frame.into())).unwrap());
                editor.set_property(EntityId::ROOT, "frame", &Value::Float(frame.into())).unwrap();
            });
            for _ in 0..5 {
                sim.run_for(ms(1));
                if let Some(Value::Float(shown)) = get(&sim, 1, "frame") {
                    assert!(
                        ids.iter()
                            .all(|&id| sim.world(1).entity(id).unwrap().position().x == shown)
                    );
                    seen.insert(shown as i32);
                }
            }
        }
        assert!(seen.len() >= 10, "{seen:?}");
    }
}

#[test]
fn a_transaction_that_waits_its_turn_is_not_fetched_piecemeal() {
    let mut sim = Sim::new(6);
    sim.config.max_rate = 100_000;
    sim.populate(2);
    let ids = grow(&mut sim, 0, 10_000);
    sim.run_for(secs(15));
    sim.edit(0)
        .transaction(|editor| editor.set_property(EntityId::ROOT, "big", &bytes(600_000)))
        .unwrap();
    sim.run_for(ms(100));
    sim.edit(0).transaction(|editor| {
        ids.iter().for_each(|&id| editor.set_pose(id, Pose::IDENTITY).unwrap())
    });
    let moved = |sim: &Sim| {
        ids.iter().filter(|&&id| sim.world(1).entity(id).unwrap().pose() == Pose::IDENTITY).count()
    };
    for n in 0..150 {
        set(&mut sim, 1, "n", n);
        sim.run_for(ms(100));
        assert!([0, ids.len()].contains(&moved(&sim)));
    }
    assert_eq!(moved(&sim), ids.len());
}

#[test]
fn a_transaction_does_not_overtake_the_parents_that_it_needs() {
    let mut sim = Sim::with_peers(7, 2);
    let last = grow(&mut sim, 0, 20_000).pop().unwrap();
    let child = sim.edit(0).transaction(|editor| {
        editor.set_property(EntityId::ROOT, "ready", &true.into()).and(editor.create(last, "child"))
    });
    sim.run_until((ms(1), secs(1)), |sim| get(sim, 1, "ready").is_some()).unwrap();
    assert!(sim.world(1).entity(child.unwrap()).is_some());
}

#[test]
fn large_values_in_a_row_are_each_resent_only_where_lost() {
    let mut sim = Sim::with_peers(8, 2);
    sim.network.loss = 0.2;
    ["a", "b", "c"].into_iter().for_each(|key| set(&mut sim, 0, key, bytes(20 << 20)));
    sim.run_until((ms(100), secs(10)), |sim| sim.world(1).root().keys().count() == 3).unwrap();
    assert!((sim.bytes_sent() as f64) < 1.36 * f64::from(60 << 20));
}

#[test]
fn a_stream_of_small_parcels_under_loss_is_not_taken_for_a_full_memory() {
    let mut sim = Sim::new(9);
    sim.network = dive_tests::sim::Network::uniform(ms(50));
    sim.populate(2);
    sim.network.loss = 0.2;
    for n in 0..6_000 {
        set(&mut sim, 0, "frame", vec![n as u8; 4_000]);
        sim.run_for(ms(1));
    }
    assert_eq!(sim.peer(1).status(), dive_core::Status::CaughtUp);
    converge(&mut sim);
}

#[test]
fn a_value_is_refused_unless_the_budget_also_holds_the_copy_that_sending_takes() {
    let mut sim = Sim::new(10);
    sim.config.memory_budget = 16 << 20;
    sim.populate(1);
    assert_eq!(
        sim.edit(0).set_property(EntityId::ROOT, "v", &bytes(9 << 20)),
        Err(Error::OverBudget)
    );
    set(&mut sim, 0, "v", bytes(7 << 20));
    sim.run_for(secs(10));
    sim.config.memory_budget = 1 << 30;
    sim.populate(1);
    assert!(sim.agree() && sim.peer(0).memory() <= 16 << 20);
}
