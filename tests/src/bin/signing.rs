//! Measures the CPU time of a guarded write and of checking it, beside a plain one's. It reads
//! Linux's account of this thread, so other work on the machine hardly counts.

use dive_core::{DVec3, EntityId, Pose, Quat};
use dive_tests::sim::{Sim, key_of, ms};

const ENTITIES: u32 = 1_000;
const ROUNDS: u32 = 20;

/// The account is brought up to date when the thread gives way.
fn cpu_nanos() -> f64 {
    std::thread::sleep(std::time::Duration::from_micros(1));
    let account = std::fs::read_to_string("/proc/thread-self/schedstat").expect("this needs Linux");
    account.split(' ').next().and_then(|nanos| nanos.parse().ok()).expect("it starts with a number")
}

fn main() {
    for kind in ["plain", "guarded"] {
        let mut sim = Sim::with_peers(0, 2);
        sim.call(0).0.set_identity(key_of(1));
        let create = |_| match kind {
            "plain" => sim.edit(0).create(EntityId::ROOT, "e"),
            _ => sim.edit(0).create_guarded(EntityId::ROOT, "e"),
        };
        let ids: Vec<_> = (0..ENTITIES).map(create).map(|id| id.expect("a valid edit")).collect();
        sim.run_for(ms(3_000));
        let (mut writing, mut taking, bytes) = (0.0, 0.0, sim.bytes_sent());
        for round in 1..=ROUNDS {
            let (pose, start) =
                (Pose::new(DVec3::X * f64::from(round), Quat::IDENTITY), cpu_nanos());
            sim.edit(0).set_poses(ids.iter().map(|&id| (id, pose))).expect("a valid edit");
            let written = cpu_nanos();
            sim.run_for(ms(500));
            (writing, taking) = (writing + written - start, taking + cpu_nanos() - written);
            assert!(sim.world(1).entities().all(|entity| entity.pose() == pose));
        }
        let count = f64::from(ENTITIES * ROUNDS);
        println!(
            "a {kind} pose: {:.2} µs to write, {:.2} µs to send and take in, {:.0} bytes",
            writing / count / 1e3,
            taking / count / 1e3,
            (sim.bytes_sent() - bytes) as f64 / count,
        );
    }
}
