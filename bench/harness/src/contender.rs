//! Builds and runs the contenders that pass their messages in memory.
//!
//! Each is a package of its own, so a change to one library never links another again.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use trials::Trial;

use crate::plan::{Library, Plan, interleave};
use crate::sample::Sample;

const ROUNDS: usize = 7;

pub const LIBDIVE: Contender = Contender::new(Library::Libdive, "libdive", "bench-libdive");

pub const LIBDIVE_C: Contender = Contender::new(Library::C, "libdive from C", "bench-libdive-c");

pub const ALTERNATIVES: [Contender; 3] = [
    Contender::new(Library::Replicon, "bevy_replicon", "bench-replicon"),
    Contender::new(Library::Yrs, "yrs", "bench-yrs"),
    Contender::new(Library::Loro, "loro", "bench-loro"),
];

/// A program that puts one library through a trial.
#[derive(Clone, Copy)]
pub struct Contender {
    library: Library,
    name: &'static str,
    package: &'static str,
}

impl Contender {
    const fn new(library: Library, name: &'static str, package: &'static str) -> Self {
        Self { library, name, package }
    }

    /// Runs a trial in a new process, once it has been built.
    pub fn run<T: DeserializeOwned>(self, trial: Trial) -> Result<T> {
        run(self.package, &trial)
    }

    /// A stream takes the CRDTs so long that more rounds would tell nothing new.
    fn needs_one_round(self, trial: Trial) -> bool {
        match trial {
            Trial::Stream(..) => matches!(self.library, Library::Yrs | Library::Loro),
            Trial::Memory | Trial::LonePose(_) => true,
            Trial::CatchUp(_) => false,
        }
    }
}

/// libdive, and the others that a plan includes, built.
pub struct Field {
    contenders: Vec<Contender>,
    rounds: usize,
}

impl Field {
    pub fn build(plan: &Plan, others: &[Contender]) -> Result<Self> {
        let mut contenders = [&[LIBDIVE], others].concat();
        contenders.retain(|contender| plan.includes(contender.library));
        for contender in &contenders {
            if contender.library == Library::C {
                build_product("libdive")?;
            }
            build(contender.package)?;
        }
        Ok(Self { contenders, rounds: plan.rounds_or(ROUNDS) })
    }

    pub fn run<T: DeserializeOwned>(&self, trial: Trial) -> Result<Results<T>> {
        eprintln!("measuring {trial:?}");
        let run = |contender: Contender, round| {
            let takes_part = round == 0 || !contender.needs_one_round(trial);
            takes_part.then(|| contender.run(trial)).transpose()
        };
        Ok(Results(interleave(&self.contenders, self.rounds, run)?))
    }
}

/// Each contender's rounds, libdive's first.
pub struct Results<T>(Vec<(Contender, Vec<T>)>);

impl<T> Results<T> {
    pub fn ours(&self) -> &[T] {
        &self.0[0].1
    }

    pub fn through_c(&self) -> Option<&[T]> {
        self.0.iter().find(|(contender, _)| contender.library == Library::C).map(|(_, c)| &c[..])
    }

    /// The same figure for each alternative.
    pub fn theirs(&self, figure: impl Fn(&T) -> f64) -> Vec<(&'static str, Sample)> {
        let theirs = self.0[1..].iter().filter(|(contender, _)| contender.library != Library::C);
        theirs.map(|(contender, rounds)| (contender.name, Sample::of(rounds, &figure))).collect()
    }
}

/// Runs a program that takes its trial and gives its result as JSON.
pub fn run<T: DeserializeOwned>(package: &str, trial: &impl Serialize) -> Result<T> {
    let trial = serde_json::to_string(trial)?;
    let output = Command::new(target_folder()?.join("release").join(package))
        .arg(&trial)
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {package}"))?;
    ensure!(output.status.success(), "{package} failed {trial}");
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// Where cargo puts what it builds for this workspace, this program included.
pub fn target_folder() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    Ok(program.ancestors().nth(2).context("this program is not in a target folder")?.to_owned())
}

/// Builds a program, showing progress since the first time takes minutes, and says where it is.
pub fn build(package: &str) -> Result<PathBuf> {
    cargo_build(env!("CARGO_MANIFEST_DIR"), &["--package", package])?;
    Ok(target_folder()?.join("release").join(package))
}

/// Builds a package of the product, where the programs here look for it.
pub fn build_product(package: &str) -> Result<()> {
    let product = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    cargo_build(product, &["--package", package, "--target-dir", "target"])
}

fn cargo_build(folder: &str, arguments: &[&str]) -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(folder).args(["build", "--release"]).args(arguments);
    ensure!(cargo.status().context("cannot run cargo")?.success(), "{cargo:?} failed");
    Ok(())
}
