//! The figures of `bench/run` that repeat exactly, held to their targets.

use allocation_counter::measure;
use dive_core::{Duration, MAX_DATAGRAM, Precision};
use dive_tests::sim::address;

use super::*;

const IPV4_AND_UDP_HEADERS: u64 = 20 + 8;
const WARM_UP_FRAMES: usize = 20;
const MEASURED_FRAMES: usize = 30;

/// A writer that has sent a tree to nobody.
fn lone_writer(count: usize, precision: Precision) -> (Sim, Vec<EntityId>) {
    let mut sim = Sim::with_peers(1, 1);
    sim.edit(0).set_precision(precision);
    let ids = grow(&mut sim, 0, count);
    sim.run_for(secs(3));
    (sim, ids)
}

fn join(sim: &mut Sim) -> Host {
    let joiner = sim.start();
    sim.settle(joiner);
    joiner
}

/// What everyone has sent, from the IP header up.
fn wire_bytes(sim: &Sim) -> u64 {
    let sent = sim.hosts().into_iter().map(|host| sim.peer(host).counters().sent);
    sent.map(|sent| sent.bytes + sent.datagrams * IPV4_AND_UDP_HEADERS).sum()
}

/// Moves every entity in each frame, and waits until peer 1 has applied it.
fn play(sim: &mut Sim, ids: &[EntityId], frames: usize) {
    for _ in 0..frames {
        let poses: Vec<_> = ids.iter().map(|&id| (id, random_pose(sim))).collect();
        let goal = sim.peer(1).counters().writes_applied + ids.len() as u64;
        sim.edit(0).set_poses(poses.into_iter()).unwrap();
        let applied = |sim: &mut Sim| sim.peer(1).counters().writes_applied == goal;
        sim.run_until((ms(16), secs(5)), applied).expect("every update is applied");
    }
    assert!(sim.agree());
}

/// How much `total` grows for each update, in a steady stream.
fn an_update(sim: &mut Sim, ids: &[EntityId], frames: usize, total: fn(&Sim) -> u64) -> f64 {
    join(sim);
    play(sim, ids, WARM_UP_FRAMES);
    let before = total(sim);
    play(sim, ids, frames);
    (total(sim) - before) as f64 / (frames * ids.len()) as f64
}

#[test]
fn a_batched_update_takes_32_bytes_or_17_when_rounded() {
    for (precision, limit) in [(Precision::EXACT, 32.0), (Precision::TRACKER, 17.0)] {
        let (mut sim, ids) = lone_writer(10_000, precision);
        let bytes = an_update(&mut sim, &ids, MEASURED_FRAMES, wire_bytes);
        println!("{bytes} bytes an update");
        assert!(bytes <= limit);
    }
}

/// These are hashes, so each travels whole. They are beyond the targets, and must not grow.
#[test]
fn ensured_ids_add_under_10_bytes_to_that() {
    for (precision, limit) in [(Precision::EXACT, 40.0), (Precision::TRACKER, 26.0)] {
        let (mut sim, _) = lone_writer(0, precision);
        let ensure = |n: u32| sim.edit(0).ensure(EntityId::ROOT, &n.to_string()).unwrap();
        let ids: Vec<_> = (0..10_000).map(ensure).collect();
        let bytes = an_update(&mut sim, &ids, MEASURED_FRAMES, wire_bytes);
        println!("{bytes} bytes an update");
        assert!(bytes <= limit);
    }
}

#[test]
fn a_lone_rounded_pose_takes_72_bytes() {
    let (mut sim, _) = lone_writer(0, Precision::TRACKER);
    let id = sim.edit(0).ensure_path("/tracker").unwrap();
    let bytes = an_update(&mut sim, &[id], 1_000, Sim::bytes_sent);
    println!("{bytes} bytes");
    assert!(bytes <= 72.0);
}

/// The limits at 0.1 mm and on memory are half of what bevy_replicon takes.
#[test]
fn a_joiner_of_100_000_entities_fetches_and_keeps_little() {
    for (precision, limit) in [(Precision::EXACT, 3_500_000), (Precision::TRACKER, 2_700_000)] {
        let (mut sim, ids) = lone_writer(100_000, precision);
        let before = wire_bytes(&sim);
        let joiner = join(&mut sim);
        let fetched = wire_bytes(&sim) - before;
        assert!(sim.agree());
        while sim.next_event(joiner).is_some() {}
        let kept = -measure(|| sim.crash(joiner)).bytes_current / ids.len() as i64;
        println!("{fetched} bytes fetched, and {kept} kept for each entity");
        assert!(fetched <= limit);
        assert!((128..=173).contains(&kept));
    }
}

#[test]
fn nothing_on_the_path_of_an_update_allocates() {
    let (mut sim, ids) = lone_writer(10_000, Precision::EXACT);
    join(&mut sim);
    play(&mut sim, &ids, WARM_UP_FRAMES);
    let mut clocks = [0, 1].map(|host| sim.call(host).1);
    let (mut allocations, mut buffer) = (0, [0; MAX_DATAGRAM]);
    for _ in 0..MEASURED_FRAMES {
        events(&mut sim, 1);
        let poses: Vec<_> = ids.iter().map(|&id| (id, random_pose(&mut sim))).collect();
        let mut posed = 0;
        // The simulator's own network allocates, so these datagrams are carried by hand.
        let frame = measure(|| {
            sim.call(0).0.edit(clocks[0]).set_poses(poses.iter().copied()).unwrap();
            for (from, to) in [(0, 1), (1, 0)].into_iter().cycle().take(200) {
                clocks = clocks.map(|clock| clock + Duration::from_micros(250));
                while let Some(sent) = sim.call(from).0.transmit(clocks[from], &mut buffer) {
                    sim.call(to).0.receive(clocks[to], address(from), &mut buffer[..sent.len]);
                }
            }
            let events = std::iter::from_fn(|| sim.next_event(1));
            posed = events.filter(|event| matches!(event, Event::Posed(_))).count();
        });
        assert_eq!(posed, ids.len());
        allocations += frame.count_total;
    }
    let share = allocations as f64 / (MEASURED_FRAMES * ids.len()) as f64;
    println!("{share} allocations an update");
    assert!(share <= 0.01);
}
