//! What it costs to mix many voices.

use anyhow::Result;

use crate::contender::{build, run};
use crate::plan::Plan;
use crate::row::{Row, Target};
use crate::sample::Sample;

const PROGRAM: &str = "bench-soundscape";
const SOURCES: usize = 64;

pub fn rows(plan: &Plan) -> Result<Vec<Row>> {
    build(PROGRAM)?;
    let row = |kilobits: u32| {
        let figure = format!("mixing {SOURCES} Opus sources of {kilobits} kb/s");
        eprintln!("measuring {figure}");
        let shares = (0..plan.rounds_or(5)).map(|_| run(PROGRAM, &(SOURCES, kilobits * 1_000)));
        let shares: Vec<f64> = shares.collect::<Result<_>>()?;
        let percent = Sample::of(&shares, |share| share * 100.0);
        Ok(Row::new(figure, "% of a core", percent).target(Target::AtMost(50.0)))
    };
    [24, 96].into_iter().map(row).collect()
}
