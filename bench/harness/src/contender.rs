//! Builds and runs the contenders.
//!
//! Each is a package of its own, so a change to one library never links another again.

use std::num::NonZeroUsize;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use trials::Trial;

pub const LIBDIVE: Contender = Contender { name: "libdive", package: "bench-libdive" };

pub const LIBDIVE_C: Contender = Contender { name: "libdive from C", package: "bench-libdive-c" };

pub const REPLICON: Contender = Contender { name: "bevy_replicon", package: "bench-replicon" };

/// A program that puts one library through a trial.
#[derive(Clone, Copy)]
pub struct Contender {
    pub name: &'static str,
    package: &'static str,
}

impl Contender {
    /// Builds it, showing progress, since the first time takes minutes.
    pub fn build(self) -> Result<()> {
        let status = self.cargo("build").status().context("cannot run cargo")?;
        ensure!(status.success(), "{} did not build", self.package);
        Ok(())
    }

    /// Runs a trial in a new process.
    pub fn run<T: DeserializeOwned>(self, trial: Trial) -> Result<T> {
        let output = self
            .cargo("run")
            .args(["--quiet", "--", &serde_json::to_string(&trial)?])
            .stderr(Stdio::inherit())
            .output()
            .context("cannot run cargo")?;
        ensure!(output.status.success(), "{} failed {trial:?}", self.name);
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    fn cargo(self, verb: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
        cargo.args([verb, "--release", "--package", self.package]);
        cargo
    }
}

/// Builds the product's shared library, where [`LIBDIVE_C`] looks for it.
pub fn build_c_library() -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    cargo.args(["build", "--release", "--package", "libdive", "--target-dir", "target"]);
    ensure!(cargo.status().context("cannot run cargo")?.success(), "the C library did not build");
    Ok(())
}

/// Runs a trial on each contender in turn, so that a slow spell of the machine hits them alike.
/// Another goes first in each round.
pub fn interleave<T: DeserializeOwned, const N: usize>(
    contenders: [Contender; N],
    trial: Trial,
    rounds: NonZeroUsize,
) -> Result<[Vec<T>; N]> {
    eprintln!("measuring {trial:?}");
    let mut results = contenders.map(|_| Vec::new());
    for round in 0..rounds.get() {
        for turn in 0..N {
            let next = (round + turn) % N;
            results[next].push(contenders[next].run(trial)?);
        }
    }
    Ok(results)
}
