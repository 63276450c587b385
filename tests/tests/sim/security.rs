use dive_core::{DropReason, Status, Ticket, WorldKey};
use dive_tests::sim::Clock;

use super::*;

/// A host number that no peer has.
const STRANGER: Host = 99;

#[test]
fn peers_that_are_left_with_a_retired_key_are_told_despite_loss() {
    let new = Ticket::sealed("sim", WorldKey::from_bytes([9; 16])).unwrap();
    let mut sim = Sim::with_peers(1, 5);
    sim.run_for(secs(3));
    sim.network.loss = 0.5;
    let (owner, now) = sim.call(0);
    owner.retire_key(now);
    owner.change_key(&new);
    sim.run_for(secs(5));
    assert_eq!(sim.sent(Class::Retired).datagrams, 20);
    sim.call(1).0.change_key(&new);
    let told = [0, 1, 2, 3, 4].map(|host| sim.peer(host).is_key_retired());
    assert_eq!(told, [false, false, true, true, true]);
}

#[test]
fn a_peer_with_another_key_reads_nothing_and_can_tell_why() {
    let tickets = [
        (Ticket::sealed("sim", WorldKey::from_bytes([8; 16])), DropReason::WrongKey),
        (Ticket::open("sim"), DropReason::Sealed),
        (Ticket::sealed("other", WorldKey::from_bytes([7; 16])), DropReason::OtherWorld),
    ];
    for (ticket, reason) in tickets {
        let mut sim = Sim::with_peers(1, 2);
        let tape = record(&mut sim);
        set(&mut sim, 0, "n", "a secret");
        let mut config = sim.config.clone();
        config.ticket = ticket.unwrap();
        let outsider = sim.start_with(config, Clock::default());
        set(&mut sim, outsider, "n", "forged");
        sim.run_for(secs(10));
        assert_eq!(sim.peer(outsider).status(), Status::First);
        assert!(sim.peer(outsider).counters().dropped(reason) > 0);
        assert_eq!(
            [1, outsider].map(|host| get(&sim, host, "n")),
            [Some("a secret".into()), Some("forged".into())]
        );
        assert!(
            !tape.borrow().iter().any(|packet| packet.3.windows(6).any(|bytes| bytes == b"secret"))
        );
    }
}

#[test]
fn a_recording_replayed_has_no_effect() {
    let mut sim = Sim::new(2);
    let tape = record(&mut sim);
    sim.populate(2);
    grow(&mut sim, 0, 50);
    sim.run_for(secs(5));
    let recording = tape.take();
    let replay = |sim: &mut Sim, to| {
        let before = (sim.world(to).revision(), sim.peer(to).memory(), sim.peer(to).world_time());
        recording.iter().for_each(|packet| sim.inject(STRANGER, to, &packet.3));
        sim.run_for(ms(1));
        assert_eq!((sim.world(to).revision(), sim.peer(to).memory()), (before.0, before.1));
        assert!(sim.peer(to).world_time().unwrap() - before.2.unwrap() < secs(1));
    };
    replay(&mut sim, 1);
    assert!(sim.peer(1).counters().dropped(DropReason::Duplicate) > 0);

    // A new founding passes through the very times of the recording.
    sim.hosts().into_iter().for_each(|host| sim.crash(host));
    let founder = sim.start();
    sim.run_for(secs(2));
    replay(&mut sim, founder);
    assert!(sim.world(founder).is_empty());
    assert!(sim.peer(founder).counters().dropped(DropReason::OutOfTime) > 0);
}

#[test]
fn an_unverified_address_gets_at_most_three_times_what_it_sent() {
    let mut sim = Sim::new(3);
    sim.config.ticket = Ticket::open("sim").unwrap();
    sim.populate(1);
    grow(&mut sim, 0, 20_000);
    sim.run_for(secs(5));
    // The joiner's datagrams reach the donor from its own address, and first from a victim's.
    let victim = sim.start();
    sim.crash(victim);
    let tape = record(&mut sim);
    let joiner = sim.start();
    let (mut copied, mut spoofed) = (0, 0);
    while !sim.peer(joiner).status().is_settled() && sim.now().as_micros() < 20_000_000 {
        sim.run_for(dive_core::Duration::from_micros(50));
        for (from, _, _, bytes) in tape.borrow()[copied..].iter().filter(|packet| packet.1 == 0) {
            if *from == joiner && sim.random.chance(0.5) {
                sim.inject(victim, 0, bytes);
                spoofed += bytes.len();
            }
        }
        copied = tape.borrow().len();
    }
    assert!(sim.agree());
    assert!(sim.peer(0).counters().dropped(DropReason::Unverified) > 0);
    let reflected: usize =
        tape.borrow().iter().filter(|packet| packet.1 == victim).map(|packet| packet.3.len()).sum();
    assert!(reflected <= 3 * spoofed, "{reflected} for {spoofed}");
}

#[test]
fn foreign_and_newer_traffic_is_counted_under_its_reason() {
    let mut sim = Sim::with_peers(4, 2);
    let tape = record(&mut sim);
    set(&mut sim, 0, "n", 1);
    sim.run_for(ms(1));
    let update = tape.take().remove(0).3;
    let changed = |at: usize, byte| [&update[..at], &[byte], &update[at + 1..]].concat();
    let cases = [
        ([&[0x80, 96][..], &[0x55; 170]].concat(), DropReason::Foreign),
        (Vec::new(), DropReason::Foreign),
        (changed(16, 2), DropReason::NewerVersion),
        (changed(1, 96 + 31), DropReason::UnknownClass),
        (changed(35, !update[35]), DropReason::Unauthentic),
        (update.clone(), DropReason::Duplicate),
    ];
    for (datagram, reason) in cases {
        let before = sim.peer(1).counters().dropped(reason);
        sim.inject(STRANGER, 1, &datagram);
        sim.run_for(ms(0));
        assert_eq!(sim.peer(1).counters().dropped(reason), before + 1, "{reason:?}");
    }
}

#[test]
fn damaged_datagrams_in_an_open_world_never_panic_a_peer() {
    for seed in 0..10 {
        let mut sim = Sim::new(seed);
        sim.config.ticket = Ticket::open("sim").unwrap();
        sim.config.memory_budget = 8 << 20;
        let tape = record(&mut sim);
        sim.network.loss = 0.2;
        sim.populate(2);
        grow(&mut sim, 0, 200);
        set(&mut sim, 0, "large", vec![1u8; 5_000]);
        sim.populate(1);
        sim.flush(0, secs(1), false);
        let recording = tape.take();
        for _ in 0..3_000 {
            let (from, to, _, mut bytes) = recording[sim.random.below(recording.len())].clone();
            // Another sender's number gets it past the record of what has been seen.
            bytes[8] = sim.random.bytes::<1>()[0];
            let at = sim.random.below(bytes.len());
            bytes[at] = sim.random.bytes::<1>()[0];
            sim.inject(from, to, &bytes);
            sim.run_for(ms(1));
            assert!(sim.peer(to).memory() <= 8 << 20);
        }
        assert!(
            sim.hosts().iter().any(|&host| sim
                .peer(host)
                .counters()
                .dropped(DropReason::Malformed)
                > 0)
        );
    }
}

/// Floods `to` with the last recorded datagram of a class, until `done`.
fn flood(
    sim: &mut Sim,
    (tape, class): (&Tape, Class),
    to: Host,
    done: impl Fn(&Sim) -> bool,
) -> bool {
    let datagram = tape.borrow().iter().rfind(|packet| packet.2 == class).unwrap().3.clone();
    let ended = sim.run_until((ms(1), ms(100)), |sim| {
        (0..40).for_each(|_| sim.inject(STRANGER, to, &datagram));
        done(sim)
    });
    ended.is_some()
}

#[test]
fn floods_of_replays_slow_neither_sending_nor_repair_nor_joining() {
    let mut sim = Sim::new(5);
    sim.config.max_rate = 100_000;
    let tape = record(&mut sim);
    sim.populate(2);
    set(&mut sim, 0, "n", 0);
    sim.run_for(secs(10));
    sim.network.filter = Box::new(|_| true);

    flood(&mut sim, (&tape, Class::Probe), 0, |_| false);
    flood(&mut sim, (&tape, Class::Update), 1, |_| false);
    sim.network.loss = 1.0;
    set(&mut sim, 0, "n", 1);
    sim.run_for(ms(0));
    sim.network.loss = 0.0;
    sim.run_for(ms(5));
    assert_eq!(get(&sim, 1, "n"), Some(1.into()));

    sim.network = dive_tests::sim::Network::uniform(ms(3));
    let joiner = sim.start();
    assert!(flood(&mut sim, (&tape, Class::Tick), joiner, |sim| sim.peer(joiner).status()
        == Status::CaughtUp));
}

#[test]
fn a_digest_from_a_forged_address_draws_at_most_three_times_its_size() {
    let mut sim = Sim::with_peers(6, 2);
    let victim = sim.start();
    sim.crash(victim);
    sim.network.partition(&[0], &[1]);
    set(&mut sim, 0, "n", 1);
    let tape = record(&mut sim);
    sim.run_for(secs(8));
    let digest = tape
        .take()
        .into_iter()
        .rfind(|packet| (packet.0, packet.2) == (0, Class::Digest))
        .unwrap()
        .3;
    sim.inject(victim, 1, &digest);
    sim.run_for(secs(5));
    let drawn: usize =
        tape.borrow().iter().filter(|packet| packet.1 == victim).map(|packet| packet.3.len()).sum();
    assert!((1..=3 * digest.len()).contains(&drawn), "{drawn}");
}
