//! What a page of the viewer does in a frame while 10,000 entities move.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use dive_tests::lab::Machine;
use trials::viewer::{Frames, RATE, Trial};
use trials::{MOVING_ENTITIES, Pose};

use crate::contender::{build, run};
use crate::plan::{Plan, interleave};
use crate::row::{Row, Target};
use crate::sample::Sample;

const PROGRAM: &str = "bench-viewer";
const BUILD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../viewer/build.js");
/// In MB/s. Easing keeps entities moving between updates, so only this shows that those arrived.
const ALL_UPDATES: f64 = (MOVING_ENTITIES * size_of::<Pose>()) as f64 * RATE as f64 / 1e6;

pub fn rows(plan: &Plan) -> Result<Vec<Row>> {
    build(PROGRAM)?;
    let built = Command::new("node").arg(BUILD).stdout(Stdio::null()).status();
    ensure!(built.context("cannot run node")?.success(), "cannot build the viewer");
    eprintln!("measuring the viewer");
    let machine = Machine::isolated();
    let trial =
        |shapes, _| machine.run(|| run(PROGRAM, &Trial { entities: MOVING_ENTITIES, shapes }));
    let results: Vec<(_, Vec<Frames>)> = interleave(&[true, false], plan.rounds_or(3), trial)?;
    let rows = results.iter().flat_map(|(shapes, rounds)| {
        let kind = if *shapes { "spheres" } else { "bones" };
        let row = |what, unit, figure: fn(&Frames) -> f64| {
            Row::new(
                format!("viewer: 10,000 {kind} at 60 Hz, {what}"),
                unit,
                Sample::of(rounds, figure),
            )
        };
        [
            row("the page's work a frame", "ms", |it| it.script_milliseconds)
                .target(Target::AtMost(4.0)),
            row("with the browser's", "ms", |it| it.thread_milliseconds),
            row("moved in a frame", "", |it| it.moved_in_a_frame)
                .target(Target::AtLeast(0.9 * MOVING_ENTITIES as f64)),
            row("frames", "/s", |it| it.frames_a_second),
            row("received", "MB/s", |it| it.received_bytes_a_second / 1e6)
                .target(Target::AtLeast(0.9 * ALL_UPDATES)),
        ]
    });
    Ok(rows.collect())
}
