use dive_core::{Delivery, Duration, Grab, Message};
use dive_tests::sim::Network;

use super::messages::{methods, outcome, send};
use super::*;

/// Peer 0 only watches, and the others volunteer.
fn with_robot(seed: u64, peers: usize, latency: Duration) -> (Sim, EntityId) {
    let mut sim = Sim::new(seed);
    sim.network = Network::uniform(latency);
    sim.populate(peers);
    let robot = sim.edit(0).ensure_path("/robot").unwrap();
    sim.run_for(secs(3));
    (1..peers).for_each(|host| sim.edit(host).volunteer(robot).unwrap());
    (sim, robot)
}

fn on_duty(sim: &Sim, id: EntityId) -> Vec<Host> {
    let has = |&host: &Host| sim.world(host).duties().any(|entity| entity.id() == id);
    sim.hosts().into_iter().filter(has).collect()
}

/// Who gets the duty, and how soon. There are never two.
fn next_on_duty(sim: &mut Sim, id: EntityId) -> (Host, Duration) {
    let took = sim.run_until((ms(1), secs(10)), |sim| !on_duty(sim, id).is_empty());
    let [host] = on_duty(sim, id)[..] else { panic!("on duty: {:?}", on_duty(sim, id)) };
    (host, took.unwrap())
}

fn assert_keeps(sim: &mut Sim, host: Host, id: EntityId, span: Duration) {
    assert_eq!(sim.run_until((ms(10), span), |sim| on_duty(sim, id) != [host]), None);
}

#[test]
fn one_volunteer_acts_and_another_takes_over_from_each_that_crashes() {
    let networks = [(ms(1) / 10, 0.0, secs(2)), (ms(1), 0.2, secs(2)), (ms(40), 0.2, secs(3))];
    for (seed, (latency, loss, limit)) in (1..=15).zip(networks.into_iter().cycle()) {
        let (mut sim, robot) = with_robot(seed, 6, latency);
        sim.network.loss = loss;
        let (mut host, _) = next_on_duty(&mut sim, robot);
        for _ in 0..4 {
            assert_keeps(&mut sim, host, robot, secs(10) + ms(seed * 17));
            sim.crash(host);
            let (next, took) = next_on_duty(&mut sim, robot);
            assert!(next != 0 && took < limit, "seed {seed}: peer {next} after {took:?}");
            host = next;
        }
    }
}

#[test]
fn a_duty_passes_at_once_from_one_that_resigns_or_leaves_and_never_to_a_newcomer() {
    let (mut sim, robot) = with_robot(20, 3, ms(1));
    let (first, _) = next_on_duty(&mut sim, robot);
    let newcomer = sim.start();
    sim.settle(newcomer);
    sim.edit(newcomer).volunteer(robot).unwrap();
    assert_keeps(&mut sim, first, robot, secs(3));
    let theirs = Grab::Theirs(sim.peer(first).incarnation());
    assert_eq!(sim.world(0).entity(robot).unwrap().duty(), theirs);

    assert!(sim.edit(first).resign(robot) && !sim.edit(first).resign(robot));
    let (second, took) = next_on_duty(&mut sim, robot);
    assert!(second != first && took < ms(250), "{took:?}");
    sim.flush(second, secs(2), true);
    sim.crash(second);
    let (third, took) = next_on_duty(&mut sim, robot);
    assert!(third != first && took < ms(250), "{took:?}");

    sim.edit(0).destroy(robot).unwrap();
    sim.run_for(secs(2));
    let sent = sim.sent(Class::Grab);
    sim.run_for(secs(5));
    assert!(sim.sent(Class::Grab) == sent && !sim.edit(third).resign(robot));
}

#[test]
fn a_duty_bars_nobody_and_brings_messages_unless_the_entity_is_grabbed() {
    let (mut sim, robot) = with_robot(21, 2, ms(1));
    next_on_duty(&mut sim, robot);
    sim.edit(0).set_position(robot, DVec3::X).unwrap();
    let newcomer = sim.start();
    sim.settle(newcomer);
    for host in [newcomer, 0, 1] {
        let id = send(&mut sim, host, &Message::new(robot, "wave"));
        assert_eq!(outcome(&mut sim, host, id), Delivery::Delivered);
    }
    assert_eq!(methods(&mut sim, 1), ["wave"; 3]);

    sim.edit(0).own(robot).unwrap();
    assert_keeps(&mut sim, 1, robot, secs(3));
    let id = send(&mut sim, newcomer, &Message::new(robot, "drop"));
    assert_eq!(outcome(&mut sim, newcomer, id), Delivery::Delivered);
    assert_eq!((methods(&mut sim, 0), methods(&mut sim, 1)), (vec!["drop".into()], vec![]));
}

#[test]
fn each_side_of_a_partition_acts_and_one_stops_when_they_meet() {
    let (mut sim, robot) = with_robot(22, 3, ms(1));
    let (first, _) = next_on_duty(&mut sim, robot);
    sim.network.partition(&[first], &[0, 3 - first]);
    sim.run_for(secs(3));
    assert_eq!(on_duty(&sim, robot), [1, 2]);
    sim.network.heal();
    sim.run_for(ms(300));
    assert_keeps(&mut sim, 3 - first, robot, secs(3));
}

#[test]
fn volunteers_share_what_is_past_their_limits() {
    let mut sim = Sim::with_peers(23, 3);
    let ids = grow(&mut sim, 0, 25);
    sim.run_for(secs(1));
    for host in 0..3 {
        sim.edit(host).set_duty_limit(10);
        ids.iter().for_each(|&id| sim.edit(host).volunteer(id).unwrap());
    }
    sim.run_for(secs(1));
    assert!(ids.iter().all(|&id| on_duty(&sim, id).len() == 1));
    assert!((0..3).all(|host| sim.world(host).duties().count() <= 10));
    sim.crash(0);
    sim.run_for(secs(3));
    assert_eq!([1, 2].map(|host| sim.world(host).duties().count()), [10; 2]);
}
