//! Asking name servers, and waiting for the answer.

use std::time::{Duration, Instant};

use dive_core::names::{Entry, Errand, NameStatus};
use dive_core::{MasterToken, Ticket};

use super::station::Station;
use crate::{Error, Options};

/// The client's own timers end an errand much sooner, unless nothing can be sent.
const STALL: Duration = Duration::from_secs(10);

/// Asks the servers in [`Options::names`], or without any those on the local network, where the
/// world called `name` is. `None` means that those which answered do not know it.
///
/// The name is not sent, and nothing in the entry is contacted.
pub fn find_world(name: &str, options: &Options) -> Result<Option<Entry>, Error> {
    Entry::new(name)?;
    Ok(run(Errand::Find(name.into()), options)?.pop())
}

/// Like [`find_world`], for a peer that will call the entry's proxies.
pub(crate) fn locate(ticket: &Ticket, options: &Options) -> Result<Option<Entry>, Error> {
    // Each user has a token of their own for an open world.
    let name = ticket.name();
    match (ticket.key(), ticket.token()) {
        (None, _) => find_world(name, options),
        (_, Some(token)) => Ok(run(Errand::Locate(Entry::new(name)?, token), options)?.pop()),
        // Nothing could tell a server that answers by multicast from a stranger.
        (_, None) => {
            let mut options = options.clone();
            options.names.retain(|server| server != Options::MULTICAST);
            match options.names.is_empty() {
                true => Err(Error::NamesUntrusted),
                false => find_world(name, &options),
            }
        }
    }
}

/// Asks the same servers for their open and public worlds, and gives them by name. Those that hold
/// `master`, which is not sent, add their sealed ones.
pub fn list_worlds(master: Option<MasterToken>, options: &Options) -> Result<Vec<Entry>, Error> {
    run(Errand::List(master), options)
}

fn run(errand: Errand, options: &Options) -> Result<Vec<Entry>, Error> {
    let mut station = Station::ask(errand, options)?;
    let mut stalls_at = Instant::now() + STALL;
    while station.machine.status() == NameStatus::Asking && Instant::now() < stalls_at {
        let sent = station.machine.counters().sent;
        station.turn(STALL)?;
        if station.machine.counters().sent != sent {
            stalls_at = Instant::now() + STALL;
        }
    }
    match station.machine.status() {
        NameStatus::Answered => Ok(station.machine.entries().cloned().collect()),
        NameStatus::Incomplete => Err(Error::ListIncomplete),
        NameStatus::Refused(_) => Err(Error::NamesUntrusted),
        _ => {
            let named = options.names.iter().filter(|&name| name != Options::MULTICAST);
            let named = named.map(|name| format!("at {name:?}"));
            let island = station.network.interface().map(|on| format!("by multicast on {on}"));
            let asked = Vec::from_iter(named.chain(island));
            Err(Error::NamesSilent { asked: asked.join(" or ") })
        }
    }
}
