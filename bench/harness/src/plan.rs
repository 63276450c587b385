//! Who takes part, and in what order.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::{Args, ValueEnum};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Library {
    Libdive,
    /// libdive through the C ABI
    C,
    /// libdive through the `dive` command
    Command,
    Replicon,
    Yrs,
    Loro,
    Cyclone,
    Norm,
    Zenoh,
    /// Plain UDP, which is the floor
    Udp,
}

#[derive(Args)]
pub struct Plan {
    /// How many times each timing is taken [default: 7; 5 on the network; 3 in `store` and `viewer`; 1 in `wide`]
    #[arg(long)]
    rounds: Option<NonZeroUsize>,
    /// Run only these beside libdive; `--only libdive` runs it alone
    #[arg(long, value_name = "LIBRARY,...", value_delimiter = ',')]
    only: Vec<Library>,
}

impl Plan {
    pub fn includes(&self, library: Library) -> bool {
        library == Library::Libdive || self.only.is_empty() || self.only.contains(&library)
    }

    pub fn rounds_or(&self, default: usize) -> usize {
        self.rounds.map_or(default, NonZeroUsize::get)
    }
}

/// Runs each entrant in turn, so that a slow spell of the machine hits them alike. Another goes
/// first in each round. `run` is told the round, and may sit it out.
pub fn interleave<E: Copy, T>(
    entrants: &[E],
    rounds: usize,
    mut run: impl FnMut(E, usize) -> Result<Option<T>>,
) -> Result<Vec<(E, Vec<T>)>> {
    let mut results: Vec<_> = entrants.iter().map(|&entrant| (entrant, Vec::new())).collect();
    for round in 0..rounds {
        for turn in 0..entrants.len() {
            let (entrant, results) = &mut results[(round + turn) % entrants.len()];
            results.extend(run(*entrant, round)?);
        }
    }
    Ok(results)
}
