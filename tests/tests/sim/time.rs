use dive_core::Duration;
use dive_tests::sim::{Clock, Network};

use super::*;

const YEAR: u64 = 365 * 86_400;

fn world_times(sim: &mut Sim) -> Vec<u64> {
    let hosts = sim.hosts();
    let read = |host| {
        let (peer, now) = sim.call(host);
        peer.edit(now);
        peer.world_time().unwrap().as_micros()
    };
    hosts.into_iter().map(read).collect()
}

fn spread(sim: &mut Sim) -> u64 {
    let times = world_times(sim);
    times.iter().max().unwrap() - times.iter().min().unwrap()
}

fn with_wrong_clocks(seed: u64, count: usize) -> Sim {
    let mut sim = Sim::new(seed);
    for _ in 0..count {
        let clock = Clock {
            skew: sim.random.up_to(secs(129 * YEAR)),
            drift: sim.random.below(201) as i64 - 100,
        };
        let host = sim.start_with(sim.config.clone(), clock);
        sim.settle(host);
    }
    sim
}

#[test]
fn skewed_and_drifting_clocks_agree_within_a_millisecond() {
    for seed in 0..5 {
        let mut sim = with_wrong_clocks(seed, 12);
        (sim.network.jitter, sim.network.loss) = (Duration::from_micros(200), 0.05);
        for second in 0..300 {
            if second == 150 {
                sim.crash(0);
            }
            sim.run_for(secs(1));
            assert!(spread(&mut sim) < 1_000, "seed {seed}, second {second}: {}", spread(&mut sim));
        }
    }
}

#[test]
fn clocks_agree_again_soon_after_a_slow_path_clears() {
    let mut sim = Sim::new(3);
    sim.network = Network::uniform(ms(100));
    sim.populate(16);
    sim.run_for(secs(20));
    sim.network = Network::lan();
    sim.run_for(secs(3));
    assert!(spread(&mut sim) < 1_000, "{}", spread(&mut sim));
}

#[test]
fn a_clock_that_is_set_or_races_disturbs_nobody() {
    let clocks = [(secs(129 * YEAR), 0), (secs(300), 0), (secs(0), 200_000), (secs(0), -999_000)];
    for (culprit, (skew, drift)) in
        [0, 2].into_iter().flat_map(|host| clocks.map(|clock| (host, clock)))
    {
        // A keeper whose clock runs at the wrong rate is the world's clock, and cannot be told.
        if culprit == 0 && drift != 0 {
            continue;
        }
        let mut sim = Sim::with_peers(1, 3);
        sim.run_for(secs(5));
        let before = world_times(&mut sim)[1];
        sim.set_clock(culprit, Clock { skew, drift });
        sim.run_for(secs(30));
        let elapsed = world_times(&mut sim)[1] - before;
        assert!(elapsed.abs_diff(30_000_000) < 2_000, "{culprit} {skew:?} {drift}: {elapsed}");
        set(&mut sim, culprit, "n", 1);
        sim.run_for(ms(600));
        assert_eq!(get(&sim, 1, "n"), Some(1.into()), "{culprit} {skew:?} {drift}");
    }
}

#[test]
fn a_write_beats_what_its_writer_saw_whatever_the_clocks_say() {
    let mut sim = with_wrong_clocks(1, 4);
    for n in 0..200 {
        let host = sim.random.below(4);
        set(&mut sim, host, "n", -n);
        sim.run_for(Duration::from_micros(100));
        assert!((0..4).all(|host| get(&sim, host, "n") == Some((-n).into())));
    }
}

#[test]
fn a_write_made_before_joining_beats_the_old_value() {
    let mut sim = Sim::with_peers(2, 1);
    sim.run_for(secs(100));
    set(&mut sim, 0, "n", 2);
    sim.run_for(secs(1));
    let joiner = sim.start();
    set(&mut sim, joiner, "n", 1);
    sim.run_for(ms(100));
    assert_eq!([0, joiner].map(|host| get(&sim, host, "n")), [Some(1.into()), Some(1.into())]);
}

#[test]
fn when_partitions_meet_the_later_clock_wins() {
    let mut sim = Sim::new(3);
    sim.network.partition(&[0, 1], &[2, 3]);
    sim.populate(2);
    sim.run_for(secs(1_000));
    sim.populate(2);
    set(&mut sim, 1, "old", true);
    set(&mut sim, 3, "young", true);
    sim.run_for(secs(5));
    let before = world_times(&mut sim)[0];
    sim.network.heal();
    sim.run_for(secs(2));
    assert!(sim.agree() && spread(&mut sim) < 1_000);
    assert_eq!(world_times(&mut sim)[0] - before, 2_000_000);
}

#[test]
fn clocks_merge_through_a_peer_that_keeps_neither() {
    let mut sim = Sim::with_peers(4, 2);
    sim.run_for(secs(20));
    sim.network.partition(&[0, 1], &[2]);
    sim.populate(1);
    set(&mut sim, 2, "n", 1);
    sim.network.heal();
    sim.network.partition(&[0], &[2]);
    converge(&mut sim);
    assert_eq!(get(&sim, 0, "n"), Some(1.into()));
}

#[test]
fn a_reading_that_lags_a_little_is_not_counted_twice() {
    let mut sim = Sim::with_peers(5, 1);
    let before = world_times(&mut sim)[0];
    for _ in 0..100 {
        sim.run_for(ms(10));
        let (peer, now) = sim.call(0);
        peer.edit(now - ms(5));
    }
    assert_eq!(world_times(&mut sim)[0] - before, 1_000_000);
}

#[test]
fn an_entity_made_before_joining_comes_after_its_older_siblings() {
    let mut sim = Sim::with_peers(6, 1);
    sim.run_for(secs(9));
    sim.edit(0).create(EntityId::ROOT, "old").unwrap();
    let joiner = sim.start();
    sim.edit(joiner).create(EntityId::ROOT, "new").unwrap();
    converge(&mut sim);
    assert_eq!(
        sim.world(0).root().children().map(|child| child.name()).collect::<Vec<_>>(),
        ["old", "new"]
    );
}
