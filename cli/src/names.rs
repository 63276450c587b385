//! `dive names` and `dive worlds`, and the options with which a peer announces its world.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use dive_std::{
    Announcement, Entry, NameHost, NameStatus, UserKey, find_world, list_worlds, load_entries,
    resolve_admission,
};
use serde::Serialize;

use crate::arguments::{IslandArgs, WorldArgs};
use crate::output::{self, Safe, note};
use crate::signals;
use crate::troubles::report_interface;

#[derive(Args)]
pub(crate) struct Names {
    /// Worlds to know for good, one a line: NAME [open] [public] [via=HOST:PORT]... [url=URL]
    file: Option<PathBuf>,
    /// Also answer at this UDP address; [::]:PORT is every address, IPv4 too
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Answer only at --listen, and not on the local network
    #[arg(long, requires = "listen")]
    no_multicast: bool,
    /// Take announcements by the lines from `dive token` in this file [default: your own worlds]
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,
    #[command(flatten)]
    island: IslandArgs,
}

impl Names {
    pub(crate) fn run(self) -> Result<()> {
        let entries = self.file.as_deref().map_or(Ok(Vec::new()), load_entries)?;
        let (count, admission) = (entries.len(), resolve_admission(self.tokens.as_deref())?);
        let island = (!self.no_multicast).then(|| self.island.options(&[]));
        let mut host =
            NameHost::start(entries, admission, self.listen.as_deref(), island.as_ref())?;
        signals::catch(host.waker());
        let mut interface = host.interface().cloned();
        let address = host.local_address().map(|at| format!(" at {at}")).unwrap_or_default();
        let island =
            interface.as_ref().map_or("no multicast".into(), |on| format!("multicast on {on}"));
        note(format_args!("ready{address}; {island}; worlds: {count}"));
        while !signals::should_stop() {
            host.poll(Duration::MAX)?;
            report_interface(&mut interface, host.interface());
        }
        Ok(())
    }
}

#[derive(Args)]
pub(crate) struct Worlds {
    /// Find only the world of this name, which need not be listed
    name: Option<String>,
    /// The name server to ask; may be repeated [default: multicast, for any on the local network]
    #[arg(long, value_name = "HOST:PORT|multicast")]
    names: Vec<String>,
    #[command(flatten)]
    island: IslandArgs,
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    channel: SocketAddr,
    open: bool,
    public: bool,
    via: Vec<&'a str>,
    url: Option<&'a str>,
}

impl Worlds {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        let mut options = self.island.options(&[]);
        options.names = self.names;
        let entries = match &self.name {
            Some(name) => {
                let found = find_world(name, &options)?;
                vec![found.with_context(|| format!("no name server knows a world {name:?}"))?]
            }
            // Without a user key, one sees what anybody does.
            None => list_worlds(UserKey::load().ok().map(|key| key.master_token()), &options)?,
        };
        let mut out = output::stdout();
        for entry in &entries {
            let listed = Listed {
                name: entry.name(),
                channel: options.address_of(entry.channel()),
                open: entry.is_open,
                public: entry.is_public,
                via: entry.proxies().collect(),
                url: entry.url(),
            };
            match json {
                true => output::json_line(&mut out, &listed)?,
                false => writeln!(out, "{}  # {}", Safe(entry), listed.channel)?,
            }
        }
        Ok(out.flush()?)
    }
}

#[derive(Args)]
pub(crate) struct AnnounceArgs {
    /// Tell the name servers (--names, or those on the local network) of this world and its proxies
    #[arg(long)]
    announce: bool,
    /// Have them list it to everyone, even though it is sealed
    #[arg(long, requires = "announce")]
    public: bool,
    /// Have them report this as where the world's initial state is
    #[arg(long, requires = "announce")]
    url: Option<String>,
}

impl AnnounceArgs {
    /// The proxies that it names are the user's, and never those that a name server reported.
    pub(crate) fn start(&self, world: &WorldArgs) -> Result<Option<Herald>> {
        if !self.announce {
            return Ok(None);
        }
        let (ticket, options) = (world.ticket()?, world.options());
        ensure!(
            options.via.is_empty() || !options.names.is_empty(),
            "--via means no multicast, so say with --names where to announce"
        );
        let mut via = options.via.iter().map(String::as_str);
        let mut entry = via.try_fold(Entry::of(&ticket)?, Entry::with_proxy)?;
        entry.is_public = self.public;
        let entry = self.url.iter().map(String::as_str).try_fold(entry, Entry::with_url)?;
        Ok(Some(Herald(Announcement::start(entry, &ticket, &options)?, NameStatus::Asking)))
    }
}

/// An announcement, and what the user has been told of it.
pub(crate) struct Herald(Announcement, NameStatus);

impl Herald {
    /// Mentions each change once.
    pub(crate) fn report(&mut self) {
        let status = self.0.status();
        match status {
            _ if status == self.1 => return,
            NameStatus::Asking => return,
            NameStatus::Answered => note("dive: the world is announced"),
            NameStatus::Refused(why) => note(format_args!("dive: the name server refuses: {why}")),
            _ => note("dive: no name server is answering; still announcing"),
        }
        self.1 = status;
    }
}
