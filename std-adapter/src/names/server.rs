//! A name server on real sockets.

use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fmt, io};

use dive_core::names::{Entry, NameServer, read_entries};
use dive_core::proxy::Admission;

use super::station::Station;
use crate::bounded::read_at_most;
use crate::net::Wide;
use crate::reactor::Reactor;
use crate::{Error, Interface, Options, Polled, Waker};

/// Room for the most entries, each of the greatest length.
const MAX_ENTRY_FILE: u64 = 32 << 20;

/// A [`NameServer`] with sockets, a clock and entropy. It has no thread: it answers only during
/// [`poll`](Self::poll).
pub struct NameHost(Station<NameServer>);

impl NameHost {
    /// Starts a server as [`NameServer::new`] does. It answers at `listen`, a `HOST:PORT`, and by
    /// multicast on the `island` that those options describe. It needs at least one of them.
    pub fn start(
        entries: Vec<Entry>,
        admission: Admission,
        listen: Option<&str>,
        island: Option<&Options>,
    ) -> Result<Self, Error> {
        let reactor = Reactor::new().map_err(Error::io("make a poller"))?;
        let wide = match listen {
            Some(address) => Wide::listen(&reactor, address)?,
            None if island.is_some() => Wide::default(),
            None => return Err(Error::NamesUnreachable),
        };
        let options = island.cloned().unwrap_or_default();
        let make = |seed, now| NameServer::new(entries, admission, seed, now);
        Station::open((reactor, wide), (island.is_some(), &options), make).map(Self)
    }

    /// Answers until the interface changes, a [`Waker`] is used, or `timeout` passes. A zero
    /// timeout never blocks, and [`Duration::MAX`] never passes.
    pub fn poll(&mut self, timeout: Duration) -> Result<Polled, Error> {
        let start = Instant::now();
        loop {
            let moved = self.0.turn(timeout.saturating_sub(start.elapsed()))?;
            if self.0.reactor.take_wake() {
                return Ok(Polled::Woken);
            } else if moved || start.elapsed() >= timeout {
                return Ok(if moved { Polled::Changed } else { Polled::TimedOut });
            }
        }
    }

    /// Where it listens, with the port that the system chose if it was given 0.
    pub fn local_address(&self) -> Option<SocketAddr> {
        self.0.network.wide().local_address()
    }

    /// Its island's interface: `None` while that is away, or without multicast.
    pub fn interface(&self) -> Option<&Interface> {
        self.0.network.interface()
    }

    /// The server, for whatever else can be read from it.
    pub fn server(&self) -> &NameServer {
        &self.0.machine
    }

    /// A handle with which another thread can interrupt [`poll`](Self::poll).
    pub fn waker(&self) -> Waker {
        self.0.reactor.waker()
    }
}

impl fmt::Debug for NameHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NameHost").field("address", &self.local_address()).finish_non_exhaustive()
    }
}

/// Reads a file of entries: see [`read_entries`].
pub fn load_entries(path: &Path) -> Result<Vec<Entry>, Error> {
    let text = read_at_most(path, MAX_ENTRY_FILE).and_then(|bytes| {
        String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8; save it as that"))
    });
    let entries = read_entries(&text.map_err(Error::file("read the worlds in", path))?);
    entries.map_err(|cause| Error::EntryFile { path: path.to_owned(), cause })
}
