//! Runs the contenders in turn, and prints the table of targets with today's figures.

mod contender;
mod plan;
mod row;
mod sample;
mod sections;

use std::io::{Write, stdout};

use anyhow::Result;
use clap::{Parser, ValueEnum};

use plan::Plan;
use sections::{Section, network};

/// Measures libdive beside its best alternatives.
#[derive(Parser)]
#[command(name = "bench/run", bin_name = "bench/run")]
struct Arguments {
    /// The rows to measure [default: all]
    sections: Vec<Section>,
    /// Print one JSON object a row
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    plan: Plan,
    #[command(flatten)]
    network: network::Options,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let mut rows = Vec::new();
    for section in Section::value_variants() {
        if arguments.sections.is_empty() || arguments.sections.contains(section) {
            rows.extend(section.measure(&arguments.plan, &arguments.network)?);
        }
    }
    if arguments.json {
        for row in &rows {
            writeln!(stdout(), "{}", row.to_json())?;
        }
    } else {
        writeln!(stdout(), "{}", row::table(&rows))?;
    }
    Ok(())
}
