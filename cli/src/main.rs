//! The `dive` command: arguments and printing. The protocol is in `dive-core`.

#![forbid(unsafe_code)]

mod bridge;
mod demo;
mod json;
mod one_shot;
mod output;
mod play;
mod session;
mod shell;
mod signals;
#[cfg(test)]
mod testing;
mod verbs;
mod watch;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand};

use session::{Groups, Session, ViewArgs, WorldArgs};

/// Shared 3D worlds with no server.
#[derive(Parser)]
#[command(name = "dive", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON value a line
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Watch several peers share a moving world under loss, on 127.0.0.1 only
    Demo(demo::Demo),
    /// Stay in a world and serve it, all groups included
    Peer(WorldArgs),
    /// Run verbs, typed or piped
    Shell(ViewArgs),
    /// Print what is in a world, and then each change
    Watch(watch::Watch),
    /// Feed a TUM, CSV or BVH recording into a world
    Play(play::Play),
    /// Bring devices that cannot use the network into a world
    #[command(subcommand)]
    Bridge(bridge::Bridge),
    /// Print the ticket that lets another machine into a world
    Invite(session::WorldName),
    #[command(flatten)]
    Verb(one_shot::OneShot),
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(code) => code,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(format_args!("dive: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { command, json }: Arguments) -> Result<ExitCode> {
    signals::listen()?;
    match command {
        Command::Demo(demo) => demo.run(json)?,
        Command::Peer(world) => serve(&world)?,
        Command::Shell(view) => return shell::run(&view, json),
        Command::Watch(watch) => watch.run(json)?,
        Command::Play(play) => play.run(json)?,
        Command::Bridge(bridge) => bridge.run()?,
        Command::Invite(world) => invite(&world, json)?,
        Command::Verb(verb) => verb.run(json)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn serve(world: &WorldArgs) -> Result<()> {
    let Some(mut session) = Session::stay(world, Groups::All)? else {
        return Ok(());
    };
    while session.poll(Duration::MAX)? {}
    session.leave()
}

fn invite(world: &session::WorldName, json: bool) -> Result<()> {
    let ticket = world.ticket()?.to_string();
    let mut out = output::stdout();
    match json {
        true => output::json_line(&mut out, &ticket)?,
        false => writeln!(out, "{ticket}")?,
    }
    Ok(out.flush()?)
}
