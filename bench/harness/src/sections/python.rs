//! Poses in bulk through the wheel, beside the same calls of the C library.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use dive_tests::lab::Machine;

use crate::plan::Plan;
use crate::row::{Row, Target};
use crate::sample::Sample;

pub fn rows(plan: &Plan) -> Result<Vec<Row>> {
    let row = |(job, [ours, c]): (String, [Sample; 2])| {
        let row = Row::new(format!("Python, {job}"), "ns", ours).beside("C", c);
        row.target(Target::TimesOther(2.0))
    };
    let report = run(include_str!("python.py"), &[&plan.rounds_or(7).to_string()])?;
    Ok(report.into_iter().map(row).collect())
}

/// Runs a script on the wheel, in a new network namespace. It prints two lists of times for each job.
pub(super) fn run(script: &str, arguments: &[&str]) -> Result<Vec<(String, [Sample; 2])>> {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let environment = checkout.join("target/python-bench");
    output(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    let mut pip = Command::new(environment.join("bin/pip"));
    output(pip.args(["install", "--quiet"]).arg(checkout.join("python")))?;
    let mut python = Command::new(environment.join("bin/python"));
    python.args(["-c", script]).args(arguments).env("XDG_CONFIG_HOME", &environment);
    let report = Machine::isolated().run(|| output(&mut python))?;
    let job = |(name, first, second): (String, Vec<f64>, Vec<f64>)| {
        (name, [first, second].map(|times| Sample::of(&times, |time| *time)))
    };
    Ok(serde_json::from_slice::<Vec<_>>(&report)?.into_iter().map(job).collect())
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{} failed", command.get_program().display());
    Ok(output.stdout)
}
