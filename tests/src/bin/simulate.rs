//! Runs a range of the simulator's seeds: `simulate FIRST COUNT`.

use std::process::ExitCode;
use std::thread;

use dive_tests::sim::chaos;

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|word| word.parse()).collect();
    let Ok(&[first, count]) = numbers.as_deref() else {
        eprintln!("usage: simulate FIRST COUNT");
        return ExitCode::FAILURE;
    };
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let failures = |lane: usize| {
        let seeds = (first..first + count).skip(lane).step_by(threads);
        seeds
            .filter(|&seed| chaos::run(seed, None).inspect_err(|why| eprintln!("{why}")).is_err())
            .count()
    };
    let failed: usize = thread::scope(|scope| {
        let lanes: Vec<_> = (0..threads).map(|lane| scope.spawn(move || failures(lane))).collect();
        lanes.into_iter().map(|lane| lane.join().expect("seeds catch their own panics")).sum()
    });
    println!("{} passed, {failed} failed", count - failed as u64);
    ExitCode::from(u8::from(failed > 0))
}
