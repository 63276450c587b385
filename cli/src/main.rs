//! The `dive` command: arguments and printing. The protocol is in `dive-core`.

#![forbid(unsafe_code)]

mod arguments;
mod bridge;
mod certificates;
mod demo;
mod doctor;
mod export;
mod identity;
mod invite;
mod json;
mod manual;
mod names;
mod one_shot;
mod output;
mod peer;
mod play;
mod proxy;
mod record;
mod rekey;
mod scenes;
mod scripts;
mod session;
mod shell;
mod signals;
mod site;
mod stream;
#[cfg(test)]
mod testing;
mod top;
mod traffic;
mod troubles;
mod urls;
mod verbs;
mod view;
mod watch;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use arguments::{Assurance, ViewArgs};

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
    /// Stay in a world and serve it, and with --store keep it on disk
    Peer(peer::Peer),
    /// Run verbs, typed or piped
    Shell {
        #[command(flatten)]
        view: ViewArgs,
        #[command(flatten)]
        assurance: Assurance,
        #[command(flatten)]
        limits: scenes::LimitArgs,
    },
    /// Print what is in a world, and then each change and message
    Watch(watch::Watch),
    /// Serve the browser viewer for a world, and print its URL
    View(view::View),
    /// Feed a TUM, CSV or BVH recording into a world
    Play(play::Play),
    /// Write a subtree's motion to a file that `dive play` reads
    Record(record::Record),
    /// Write a world as glTF, or as a world file
    Export(export::Export),
    /// Join a serial tracker, OSC, VMC or opentrack to a world
    #[command(subcommand)]
    Bridge(bridge::Bridge),
    /// Carry audio and video in and out of a world, as RTP
    #[command(subcommand)]
    Stream(stream::Stream),
    /// Print the ticket that lets another machine into a world
    Invite(invite::Invite),
    /// Print this user's identity, which guards entities and signs messages
    Identity,
    /// Carry worlds where multicast does not go, for clients and between networks
    Proxy(proxy::Proxy),
    /// Print a line for a proxy's token file, which admits a world but cannot read it
    Token(invite::Token),
    /// Serve a world at a vop:// URL: a peer, a proxy, and TLS for admission and where UDP is blocked
    Site(site::Site),
    /// Make a small certificate authority, and certificates for a site and its clients
    Certify(certificates::Certify),
    /// Keep the certificates that you need for one site
    Trust(certificates::Trust),
    /// Change a world's key, to shut members out; its peers, sites and stores here follow
    Rekey(rekey::Rekey),
    /// Give a stopped store the key that its world has now
    Adopt(rekey::Adopt),
    /// Tell those who ask where worlds are: their channel, proxies and URL, and never a key
    Names(names::Names),
    /// List the worlds that name servers know, or find one
    Worlds(names::Worlds),
    /// Show a world's traffic as it happens, by class, group and peer
    Top(top::Top),
    /// Find out why this machine does not connect, and what to do about it
    Doctor(doctor::Doctor),
    /// Print the script that completes these commands in a shell
    Completions(manual::Completions),
    /// Write manual pages for these commands to a folder
    Manual(manual::Manual),
    #[command(flatten)]
    Verb(one_shot::OneShot),
}

fn main() -> ExitCode {
    let words = urls::spread(Arguments::command, std::env::args_os().collect());
    match run(Arguments::parse_from(words)) {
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
        Command::Peer(peer) => peer.run()?,
        Command::Shell { view, assurance, limits } => {
            return shell::run(&view, assurance, limits.limits(), json);
        }
        Command::Watch(watch) => watch.run(json)?,
        Command::View(view) => view.run(json)?,
        Command::Play(play) => play.run(json)?,
        Command::Record(record) => record.run(json)?,
        Command::Export(export) => export.run()?,
        Command::Bridge(bridge) => bridge.run()?,
        Command::Stream(stream) => stream.run()?,
        Command::Invite(invite) => invite.run(json)?,
        Command::Identity => identity::print(json)?,
        Command::Proxy(proxy) => proxy.run()?,
        Command::Token(token) => token.run(json)?,
        Command::Site(site) => site.run()?,
        Command::Certify(certify) => certify.run(json)?,
        Command::Trust(trust) => trust.run(json)?,
        Command::Rekey(rekey) => rekey.run()?,
        Command::Adopt(adopt) => adopt.run()?,
        Command::Names(names) => names.run()?,
        Command::Worlds(worlds) => worlds.run(json)?,
        Command::Top(top) => top.run(json)?,
        Command::Doctor(doctor) => return doctor.run(json),
        Command::Completions(completions) => completions.run(Arguments::command())?,
        Command::Manual(manual) => manual.run(Arguments::command())?,
        Command::Verb(verb) => verb.run(json)?,
    }
    Ok(ExitCode::SUCCESS)
}
