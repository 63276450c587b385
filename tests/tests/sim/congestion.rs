use dive_core::Duration;
use dive_tests::sim::{Bottleneck, Network};

use super::*;

/// 1 Mbit/s.
const LINK: u64 = 125_000;

/// Lets each sender offer ten times the link, by moving all of its entities at 100 Hz.
fn offer(sim: &mut Sim, senders: &[(Host, Vec<EntityId>)], seconds: u64) {
    for _ in 0..seconds * 100 {
        for (host, ids) in senders {
            let pose = random_pose(sim);
            let mut editor = sim.edit(*host);
            ids.iter().for_each(|&id| editor.set_pose(id, pose).unwrap());
        }
        sim.run_for(ms(10));
    }
}

fn behind_a_link(
    seed: u64,
    latency: Duration,
    buffer: Duration,
    count: usize,
) -> (Sim, Vec<(Host, Vec<EntityId>)>) {
    let mut sim = Sim::new(seed);
    sim.network = Network::uniform(latency);
    sim.populate(count + 2);
    let senders = (0..count).map(|host| (host, grow(&mut sim, host, 420))).collect();
    sim.run_for(secs(5));
    // The senders are on one side, so that even their datagrams to each other cross the link.
    let link = Bottleneck {
        senders: (0..count).collect(),
        bytes_per_second: LINK,
        buffer,
        ..Default::default()
    };
    sim.network.bottlenecks.push(link);
    (sim, senders)
}

/// The share of the link that each sender used, and the longest wait in its queue.
fn usage(sim: &mut Sim, senders: &[(Host, Vec<EntityId>)], seconds: u64) -> (Vec<f64>, Duration) {
    sim.network.bottlenecks[0].passed.clear();
    offer(sim, senders, seconds);
    let passed = &sim.network.bottlenecks[0].passed;
    let bytes = |host| {
        passed.iter().filter(|packet| packet.0 == host).map(|packet| packet.2).sum::<usize>()
    };
    let shares = senders.iter().map(|(host, _)| bytes(*host) as f64 / (LINK * seconds) as f64);
    (shares.collect(), passed.iter().map(|packet| packet.1).max().unwrap())
}

#[test]
fn a_sender_fills_a_slow_link_and_keeps_its_queue_short() {
    for (latency, loss) in [(ms(1), 0.0), (ms(25), 0.0), (ms(1), 0.05)] {
        let (mut sim, senders) = behind_a_link(1, latency, secs(2), 1);
        sim.network.loss = loss;
        let (_, at_first) = usage(&mut sim, &senders, 10);
        let (shares, queue) = usage(&mut sim, &senders, 60);
        println!(
            "{latency:?}, loss {loss}: {:.3} used, queue {queue:?} ({at_first:?} at first)",
            shares[0]
        );
        assert!(shares[0] > 0.8 && queue < ms(100));
    }
}

#[test]
fn two_senders_share_a_link_even_if_one_comes_late() {
    (0..6).for_each(share_a_link);
}

fn share_a_link(seed: u64) {
    let (mut sim, senders) = behind_a_link(seed, ms(1 + seed * 3), secs(2), 2);
    offer(&mut sim, &senders[..1], 15 + seed);
    offer(&mut sim, &senders, 15);
    let (shares, queue) = usage(&mut sim, &senders, 60);
    println!("two senders: {shares:.3?} used, queue {queue:?}");
    assert!(
        shares[0] + shares[1] > 0.8
            && (0.5..2.0).contains(&(shares[0] / shares[1]))
            && queue < ms(100)
    );
}

#[test]
fn a_sender_backs_off_from_a_link_with_a_small_buffer() {
    let (mut sim, senders) = behind_a_link(1, ms(1), ms(25), 1);
    offer(&mut sim, &senders, 10);
    let before = sim.peer(0).counters().sent.bytes;
    let (shares, _) = usage(&mut sim, &senders, 30);
    let offered = (sim.peer(0).counters().sent.bytes - before) as f64 / (LINK * 30) as f64;
    println!("small buffer: {:.3} used, {offered:.2} sent", shares[0]);
    assert!(shares[0] > 0.8 && offered < 2.0);
}

#[test]
fn structure_goes_before_motion_and_no_entity_starves() {
    let (mut sim, senders) = behind_a_link(1, ms(1), secs(2), 1);
    offer(&mut sim, &senders, 10);
    let made = sim.edit(0).create(EntityId::ROOT, "new").unwrap();
    sim.run_until((ms(1), ms(100)), |sim| sim.world(1).entity(made).is_some()).unwrap();
    offer(&mut sim, &senders, 1);
    let ages = senders[0].1.iter().map(|&id| {
        sim.peer(1).world_time().unwrap() - sim.world(1).entity(id).unwrap().pose_time().unwrap()
    });
    assert!(ages.max().unwrap() < ms(300));
}

#[test]
fn a_slow_lossy_or_deaf_peer_slows_nobody_else() {
    let received_with = |trouble: Option<fn(&dive_tests::sim::Packet<'_>, u64) -> bool>,
                         slow: bool| {
        let mut sim = Sim::with_peers(2, 3);
        let senders = [(0, grow(&mut sim, 0, 2_000))];
        offer(&mut sim, &senders, 2);
        let (start, mut count) = (sim.now(), 0);
        let delay = Rc::new(std::cell::Cell::new(Duration::ZERO));
        let queue = Rc::clone(&delay);
        sim.network.latency =
            Box::new(move |_, to| Duration::from_micros(100) + queue.get() * u64::from(to == 2));
        sim.network.filter = Box::new(move |packet| {
            count += 1;
            trouble.is_none_or(|passes| packet.to != 2 || passes(packet, count))
        });
        let before = sim.peer(1).counters().writes_applied;
        for _ in 0..5 {
            delay.set(if slow { (sim.now() - start) / 5 } else { Duration::ZERO });
            offer(&mut sim, &senders, 1);
        }
        sim.peer(1).counters().writes_applied - before
    };
    let healthy = received_with(None, false);
    assert!(healthy > 990_000);
    for troubled in [
        received_with(None, true),
        received_with(Some(|_, n| n % 7 == 0), false),
        received_with(Some(|_, _| false), false),
    ] {
        assert!(troubled * 100 >= healthy * 98, "{troubled} against {healthy}");
    }
}

#[test]
fn jitter_is_not_taken_for_a_queue_for_long() {
    for (jitter, loss) in [(ms(60), 0.0), (ms(30), 0.0), (ms(20), 0.2)] {
        let mut sim = Sim::with_peers(3, 2);
        let senders = [(0, grow(&mut sim, 0, 100))];
        (sim.network.jitter, sim.network.loss) = (jitter, loss);
        offer(&mut sim, &senders, 15);
        let before = sim.sent(Class::Update).bytes;
        offer(&mut sim, &senders, 30);
        let share = (sim.sent(Class::Update).bytes - before) as f64 / (30.0 * 100.0 * 100.0 * 28.0);
        assert!(share > 0.75, "{jitter:?} {loss}: {share}");
    }
}

#[test]
fn the_upkeep_of_many_groups_does_not_starve_updates() {
    let mut sim = Sim::new(4);
    sim.config.max_rate = 10_000;
    sim.populate(2);
    for n in 0..1_000 {
        let id = sim.edit(0).ensure_path(&format!("/{n}/thing")).unwrap();
        let room = sim.world(0).entity(id).unwrap().parent().unwrap().id();
        sim.edit(0).set_group(room, &n.to_string(), None).unwrap();
    }
    sim.run_for(secs(60));
    set(&mut sim, 0, "n", 1);
    sim.run_for(secs(1));
    assert_eq!(get(&sim, 1, "n"), Some(1.into()));
}
