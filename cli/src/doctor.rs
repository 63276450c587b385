//! `dive doctor`: why this machine does not connect.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use dive_std::Checkup;
use serde_json::json;

use crate::arguments::WorldArgs;
use crate::output::{self, Safe};
use crate::traffic::Time;

#[derive(Args)]
#[command(mut_arg("world", |world| {
    let help = "A name, a ticket, @FILE or a URL; without one, only this machine and --via are examined";
    world.required(false).default_value("").hide_default_value(true).help(help)
}))]
#[command(mut_arg("memory", |memory| memory.hide(true)))]
pub(crate) struct Doctor {
    #[command(flatten)]
    world: WorldArgs,
}

impl Doctor {
    pub(crate) fn run(self, json: bool) -> Result<ExitCode> {
        let options = self.world.options();
        let config = self.world.names_a_world().then(|| self.world.config()).transpose()?;
        let world = config.as_ref().map(|config| config.ticket.name().to_owned());
        let checkup = match config {
            Some(config) => Checkup::of_world(config, options)?,
            None => Checkup::of_machine(options)?,
        };
        let mut out = output::stdout();
        let printed = match json {
            true => output::json_line(&mut out, &as_json(world.as_deref(), &checkup)),
            false => print(&mut out, world.as_deref(), &checkup),
        };
        // The verdict stands even if nobody reads it.
        match printed.and_then(|()| out.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(if checkup.is_healthy() { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
        }
    }
}

fn print(out: &mut impl Write, world: Option<&str>, checkup: &Checkup) -> io::Result<()> {
    if let Some(interface) = &checkup.interface {
        writeln!(out, "interface: {}", Safe(interface))?;
    }
    match (world, checkup.round_trip) {
        (None, _) => writeln!(out, "no world was named, so no path to a peer was tested")?,
        (Some(world), round_trip) => {
            let farthest = round_trip.map(|took| format!("; longest round trip: {}", Time(took)));
            let farthest = farthest.unwrap_or_default();
            writeln!(out, "peers heard in world {world:?}: {}{farthest}", checkup.peers)?;
        }
    }
    for finding in &checkup.findings {
        writeln!(out)?;
        finding.to_string().lines().try_for_each(|line| writeln!(out, "{}", Safe(line)))?;
    }
    match (checkup.is_healthy(), checkup.findings.is_empty()) {
        (true, true) => writeln!(out, "no faults found"),
        (true, false) => writeln!(out, "\nno faults found"),
        (false, _) => Ok(()),
    }
}

fn as_json(world: Option<&str>, checkup: &Checkup) -> serde_json::Value {
    let findings = checkup.findings.iter().map(|finding| {
        json!({
            "cause": finding.cause.name(),
            "fault": finding.is_fault,
            "problem": finding.problem,
            "fix": finding.fix,
            "command": finding.command,
            "options": finding.options,
        })
    });
    json!({
        "healthy": checkup.is_healthy(),
        "world": world,
        "interface": checkup.interface.as_ref().map(|interface| &interface.name),
        "peers": checkup.peers,
        "round_trip": checkup.round_trip.map(|took| took.as_secs_f64()),
        "findings": Vec::from_iter(findings),
    })
}
