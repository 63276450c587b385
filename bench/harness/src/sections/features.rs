//! Messages, links, guarding, scenes, the OSC bridge and scripts, as a Python program meets them.

use anyhow::Result;

use super::python;
use crate::contender::build_product;
use crate::plan::Plan;
use crate::row::{Row, Target};
use crate::sample::Sample;

const DIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/release/dive");

pub fn rows(plan: &Plan) -> Result<Vec<Row>> {
    build_product("dive-cli")?;
    let row = |(job, [small, large]): (String, [Sample; 2])| {
        let row = Row::new(format!("Python, {job}"), "ns", large);
        row.beside("a tenth of it", small).target(Target::TimesOther(2.0))
    };
    let report = python::run(include_str!("features.py"), &[DIVE, &plan.rounds_or(3).to_string()])?;
    Ok(report.into_iter().map(row).collect())
}
