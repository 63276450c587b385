//! Puts one world through its workloads, by one interface, and prints what each cost.

mod c;
mod command;
mod memory;
mod model;
mod rust;
mod workloads;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use trials::wide::{Cost, Interface, Trial};

use model::{Op, Tally};
use workloads::{Script, Unit};

/// Writers and a receiver, through one interface.
trait Stage: Sized {
    /// Whether every step names its entities by their paths.
    const TAKES_PATHS: bool;

    /// Returns once they have met, in an empty world.
    fn open(writers: usize) -> Result<Self>;

    /// Gives each writer its steps. Returns once they are done, and the receiver has announced
    /// `events` since the start.
    fn play(&mut self, steps: &[Vec<Op>], events: usize) -> Result<()>;

    /// The processor time that all of them have used, once they have done what they were given.
    fn cpu_time(&mut self) -> Result<Duration>;

    /// What the receiver holds.
    fn close(self) -> Result<Tally>;
}

fn main() -> Result<()> {
    let request = std::env::args().nth(1).context("no trial was given")?;
    let trial: Trial = serde_json::from_str(&request).context("unknown trial")?;
    let script = Script::new(&trial.shape, trial.size)?;
    let costs = match trial.interface {
        Interface::Rust => run::<memory::Link<dive_core::Peer>>(&script),
        Interface::C => run::<memory::Link<bench_libdive_c::Peer>>(&script),
        Interface::Command => run::<command::Shells>(&script),
    };
    println!("{}", serde_json::to_string(&costs?)?);
    Ok(())
}

fn run<S: Stage>(script: &Script) -> Result<Vec<Cost>> {
    let (mut stage, mut costs, mut events) = (S::open(script.writers)?, Vec::new(), 0);
    for workload in &script.workloads {
        let start = stage.cpu_time()?;
        for frame in &workload.frames {
            events += frame.events;
            stage.play(&frame.steps, events).context(workload.name.unwrap_or("setting up"))?;
        }
        let nanoseconds = (stage.cpu_time()? - start).as_nanos() as f64;
        let (count, per_byte) = match workload.unit {
            Unit::Items { path_bytes: Some(bytes), .. } if S::TAKES_PATHS => (bytes, true),
            Unit::Items { count, .. } => (count, false),
            Unit::Bytes(bytes) => (bytes, true),
        };
        let nanoseconds = nanoseconds / count as f64;
        costs.extend(workload.name.map(|name| Cost {
            workload: name.into(),
            nanoseconds,
            per_byte,
        }));
    }
    let (held, written) = (stage.close()?, script.model.tally());
    ensure!(held == written, "the receiver holds {held:?}, and not {written:?}");
    Ok(costs)
}
