//! What it costs to join a large world.

use anyhow::Result;
use trials::{Meter, Precision, Trial};

use crate::contender::{ALTERNATIVES, Field, LIBDIVE};
use crate::plan::Plan;
use crate::row::{HALF, Row, Target};
use crate::sample::Sample;

pub fn rows(plan: &Plan) -> Result<Vec<Row>> {
    let results = Field::build(plan, &ALTERNATIVES)?.run(Trial::CatchUp(Precision::Exact))?;
    let (exact, rounded) = (results.ours(), [LIBDIVE.run(Trial::CatchUp(Precision::Rounded))?]);

    let row = |figure: &str, unit, ours: &[Meter], value: fn(&Meter) -> f64| {
        Row::new(format!("catch-up: {figure}"), unit, Sample::of(ours, value))
            .among(results.theirs(value))
    };
    let megabytes = |meter: &Meter| meter.wire_bytes() as f64 / 1e6;
    let joiner = |meter: &Meter| meter.receiver.seconds * 1e3;
    let donor = |meter: &Meter| meter.writer.seconds * 1e3;
    Ok(vec![
        row("wire bytes, exact", "MB", exact, megabytes).target(Target::AtMost(3.5)),
        row("wire bytes, 0.1 mm", "MB", &rounded, megabytes).target(HALF),
        row("joiner loads and reads", "ms", exact, joiner).target(HALF),
        row("donor sends", "ms", exact, donor),
    ])
}
