//! What it costs to join a large world.

use std::num::NonZeroUsize;

use anyhow::Result;
use trials::{Meter, Precision, Trial};

use crate::contender::{LIBDIVE, REPLICON, interleave};
use crate::row::{HALF, Row, Target};
use crate::sample::Sample;

pub fn rows(rounds: NonZeroUsize) -> Result<Vec<Row>> {
    LIBDIVE.build()?;
    REPLICON.build()?;
    let trial = Trial::CatchUp(Precision::Exact);
    let [exact, theirs] = interleave([LIBDIVE, REPLICON], trial, rounds)?;
    let rounded = [LIBDIVE.run(Trial::CatchUp(Precision::Rounded))?];

    let row = |figure: &str, unit, ours: &[Meter], value: fn(&Meter) -> f64| {
        Row::new(format!("catch-up: {figure}"), unit, Sample::of(ours, value))
            .beside(REPLICON.name, Sample::of(&theirs, value))
    };
    let megabytes = |meter: &Meter| meter.wire_bytes() as f64 / 1e6;
    let joiner = |meter: &Meter| meter.receiver.seconds * 1e3;
    let donor = |meter: &Meter| meter.writer.seconds * 1e3;
    Ok(vec![
        row("wire bytes, exact", "MB", &exact, megabytes).target(Target::AtMost(3.5)),
        row("wire bytes, 0.1 mm", "MB", &rounded, megabytes).target(HALF),
        row("joiner loads and reads", "ms", &exact, joiner).target(HALF),
        row("donor sends", "ms", &exact, donor),
    ])
}
