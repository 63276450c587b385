//! `dive invite` and `dive token`: what another machine needs to enter a world, or to carry it.

use std::io::Write;
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use clap::Args;
use dive_std::{Admission, Ticket, UserKey, invite, site_name};

use crate::arguments::WorldName;
use crate::{output, rekey};

#[derive(Args)]
pub(crate) struct Invite {
    #[command(flatten)]
    world: WorldName,
    /// Name this proxy in the ticket, to be used beside multicast; may be repeated
    #[arg(long, value_name = "HOST:PORT")]
    via: Vec<String>,
    /// Name this site in the ticket: its proxy is used, and its TLS where UDP is blocked
    #[arg(long, value_name = "HOST[:PORT]")]
    site: Option<String>,
}

impl Invite {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        // That is what `dive proxy --listen` takes, and on another machine it would mean that one.
        let is_every =
            |at: &String| at.parse().is_ok_and(|at: SocketAddr| at.ip().is_unspecified());
        let site = self.site.as_deref().map(site_name).transpose()?;
        ensure!(
            !self.via.iter().chain(&site).any(is_every),
            "--via or --site needs a name or address at which others reach it, and not every address"
        );
        let ticket = self
            .via
            .iter()
            .map(String::as_str)
            .try_fold(self.world.ticket()?, Ticket::with_proxy)?;
        rekey::note_shared(&ticket);
        print(site.iter().map(String::as_str).try_fold(ticket, Ticket::with_site)?, json)
    }
}

#[derive(Args)]
pub(crate) struct Token {
    /// A name, a ticket or @FILE [default: all your worlds, and links to your proxies]
    world: Option<String>,
}

impl Token {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        let Some(world) = self.world else {
            return UserKey::load()?.tokens().lines().try_for_each(|line| print(line, json));
        };
        let line = Admission::line_for(&invite(&world)?);
        print(line.context("the ticket has no token; get a new one from `dive invite`")?, json)
    }
}

fn print(line: impl ToString, json: bool) -> Result<()> {
    #[cfg(unix)]
    keep_private();
    let (line, mut out) = (line.to_string(), output::stdout());
    match json {
        true => output::json_line(&mut out, &line)?,
        false => writeln!(out, "{line}")?,
    }
    Ok(out.flush()?)
}

/// A shell makes the file that output is sent to readable by everyone.
#[cfg(unix)]
fn keep_private() {
    use rustix::fs::{FileType, Mode, fchmod, fstat};

    let out = std::io::stdout();
    if fstat(&out).is_ok_and(|file| FileType::from_raw_mode(file.st_mode).is_file()) {
        // A file system without modes refuses, and so does another user's file.
        let _ = fchmod(&out, Mode::RUSR | Mode::WUSR);
    }
}
