//! The worlds that pages are in: the first, and those that gateways have led to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use dive_std::Error::{Gateway as Refused, NobodyAnswered};
use dive_std::{Following, Gateway, GatewayError, Host, Options, Ticket};
use serde::{Deserialize, Serialize};

use crate::berth::{Berth, Keeper, RETRY};
use crate::worker::Worker;
use crate::{Error, with_token};

/// Each has a replica. Past this, the oldest that no page is in makes room.
const MAX_WORLDS: usize = 16;
const FIRST: u32 = 0;

/// A gateway that a user has chosen, and what they bring to it and agree to.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Crossing {
    world: String,
    via: Vec<String>,
    open: bool,
    ticket: Option<String>,
    allow_open: bool,
    allow_empty: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Outcome {
    Arrived {
        berth: u32,
    },
    /// `unless` names what the user could agree to, as a field of [`Crossing`].
    Refused {
        error: String,
        unless: Option<&'static str>,
    },
}

struct Entry {
    berth: Arc<Berth>,
    /// What it was entered with, before any token or site's key was added.
    ticket: Ticket,
    /// Polls the host, unless the application does.
    _worker: Option<Worker>,
}

impl Entry {
    fn has_pages(&self) -> bool {
        // One is this entry's, and one its keeper's.
        Arc::strong_count(&self.berth) > 2 && !self.berth.is_closed()
    }
}

pub(crate) struct Atlas {
    worlds: Mutex<BTreeMap<u32, Entry>>,
    options: OnceLock<Options>,
    /// Whether pages may go to other worlds, and so get the user's keys to those.
    lends_keys: bool,
}

impl Atlas {
    pub(crate) fn new(lends_keys: bool) -> Self {
        Self { worlds: Mutex::default(), options: OnceLock::new(), lends_keys }
    }

    pub(crate) fn open(&self, berth: Arc<Berth>, options: &Options) {
        self.options.get_or_init(|| options.clone());
        self.worlds().insert(FIRST, Entry { ticket: berth.ticket.clone(), berth, _worker: None });
    }

    /// Leaves the worlds that gateways have led to.
    pub(crate) fn close(&self) {
        let worlds = std::mem::take(&mut *self.worlds());
        drop(worlds);
    }

    pub(crate) fn berth(&self, number: u32) -> Option<Arc<Berth>> {
        self.worlds().get(&number).map(|entry| entry.berth.clone())
    }

    /// Follows a gateway of the world with this number.
    pub(crate) fn cross(&self, from: (u32, &Berth), crossing: Crossing) -> Outcome {
        let error = match self.find_or_follow(from, crossing) {
            Ok(berth) => return Outcome::Arrived { berth },
            Err(error) => error,
        };
        let unless = match error {
            Error::Host(Refused(GatewayError::Open)) => Some("allowOpen"),
            Error::Host(NobodyAnswered(_)) => Some("allowEmpty"),
            _ => None,
        };
        Outcome::Refused { error: error.to_string(), unless }
    }

    fn find_or_follow(&self, from: (u32, &Berth), crossing: Crossing) -> Result<u32, Error> {
        let ((number, here), (gateway, mut following)) = (from, crossing.read()?);
        let is_supplied = following.ticket.is_some();
        if !is_supplied && gateway.fits(&here.ticket) {
            return Ok(number);
        } else if !self.lends_keys {
            return Err(Error::GatewaysClosed);
        }
        if !is_supplied && let Some(known) = self.find(|it| gateway.fits(&it.berth.ticket)) {
            return Ok(known);
        }
        // A supplied ticket also chooses the way there, so one with only the same key will not do.
        let ticket = following.ticket_for(&gateway, &here.ticket)?;
        if let Some(known) = self.find(|it| it.ticket == ticket) {
            return Ok(known);
        }
        following.ticket = Some(with_token(ticket.clone())?);
        self.add(here.follow(gateway, following)?, ticket)
    }

    fn find(&self, is_it: impl Fn(&Entry) -> bool) -> Option<u32> {
        let worlds = self.worlds();
        Some(*worlds.iter().rfind(|(_, entry)| !entry.berth.is_closed() && is_it(entry))?.0)
    }

    fn add(&self, mut host: Host, ticket: Ticket) -> Result<u32, Error> {
        let mut keeper = Keeper::new(&host, self.options.get().ok_or(Error::Busy)?)?;
        let (berth, waker) = (keeper.berth(), host.waker());
        let worker = Worker::start(
            "dive-view-world",
            move || waker.wake(),
            move |stop| {
                while !stop.is_asked() && !keeper.berth().is_closed() {
                    // Any trouble may pass. Meanwhile the page shows that it hears nobody.
                    if host.poll(Duration::from_secs(1)).is_err()
                        | keeper.attend(&mut host, || !stop.is_asked()).is_err()
                    {
                        thread::sleep(RETRY);
                    }
                }
            },
        )?;

        let mut worlds = self.worlds();
        let number = worlds.keys().next_back().ok_or(Error::Busy)? + 1;
        let mut evicted = None;
        if worlds.len() >= MAX_WORLDS {
            let unused = worlds.iter().find(|&(&other, e)| other != FIRST && !e.has_pages());
            let unused = *unused.ok_or(Error::Busy)?.0;
            evicted = worlds.remove(&unused);
        }
        worlds.insert(number, Entry { berth, ticket, _worker: Some(worker) });
        // Leaving a world takes time, which others need not wait for.
        drop(worlds);
        drop(evicted);
        Ok(number)
    }

    fn worlds(&self) -> MutexGuard<'_, BTreeMap<u32, Entry>> {
        self.worlds.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Crossing {
    fn read(self) -> Result<(Gateway, Following), dive_std::Error> {
        let mut gateway = Gateway::new(&self.world)?;
        gateway.is_open = self.open;
        let gateway = self.via.iter().try_fold(gateway, |gateway, via| gateway.with_proxy(via))?;
        let mut following = Following::default();
        following.ticket = self.ticket.map(|text| text.parse()).transpose()?;
        (following.allow_open, following.allow_empty) = (self.allow_open, self.allow_empty);
        Ok((gateway, following))
    }
}

#[cfg(test)]
mod tests {
    use dive_std::{Config, Relay};

    use super::*;

    #[test]
    fn a_server_that_others_can_reach_leads_only_within_its_world() {
        let relay = Relay::start(0.0, 1).unwrap();
        let options = Options::relay(relay.address());
        let ticket = with_token(Ticket::open("lobby").unwrap()).unwrap();
        let host = Host::start(Config::new(ticket), options.clone()).unwrap();
        let berth = Keeper::new(&host, &options).unwrap().berth();
        let follow = |world: &str| {
            let (world, via, ticket) = (world.into(), Vec::new(), None);
            let crossing =
                Crossing { world, via, open: true, ticket, allow_open: true, allow_empty: true };
            Atlas::new(false).find_or_follow((FIRST, &berth), crossing)
        };
        assert!(matches!(follow("lobby"), Ok(FIRST)));
        assert!(matches!(follow("attic"), Err(Error::GatewaysClosed)));
        host.abandon();
    }
}
