//! One peer on real sockets, as applications see it.

mod engine;
mod keys;
#[cfg(feature = "store")]
mod stored;
mod ways;

use std::fmt;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use dive_core::meter::Reading;
use dive_core::{
    Aura, Config, Counters, Editor, EntityId, Event, FlushStatus, GroupId, Messenger, Peer,
    ProxyStatus, Seed, Status, Streams, Ticket, World, WorldTime,
};

use self::engine::Engine;
use crate::clock::Clock;
use crate::net::{Network, from_core, is_conduit};
use crate::reactor::Reactor;
use crate::{Error, Interface, Options, Polled, Silence, SocketCounters, Waker, invite};

/// How long [`Host::join`] puts up with being unable to send.
pub(crate) const JOIN_STALL: Duration = Duration::from_secs(10);
/// How long leaving waits for an answer, unless the caller says.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

/// A [`Peer`] with sockets, a clock and entropy.
///
/// It has no thread, but for a store's and one that calls its site: datagrams move only during
/// [`poll`](Self::poll) and the other calls that wait.
///
/// Dropping it [leaves](Self::leave) the world, which may block and cannot report failure.
pub struct Host {
    engine: Engine,
    left: bool,
    /// As it was started, for following gateways.
    settings: Box<(Config, Options)>,
}

/// Enters `world`, which is whatever [`invite`] takes, with the default settings. It waits until
/// the peer holds all of the world or knows that it is the first.
pub fn join(world: &str) -> Result<Host, Error> {
    Host::join(invite(world)?, Options::default())
}

impl Host {
    /// Enters a world, and waits until this peer holds all of it or knows that it is the first.
    pub fn join(ticket: Ticket, options: Options) -> Result<Self, Error> {
        Self::join_with(Config::new(ticket), options)
    }

    /// Like [`join`](Self::join), with any settings.
    pub fn join_with(config: Config, options: Options) -> Result<Self, Error> {
        let mut host = Self::start(config, options)?;
        host.engine.persist(JOIN_STALL, |peer| peer.status().is_settled())?;
        host.joined().map(|_| host)
    }

    /// Begins to enter a world, with any settings, and returns at once. Follow it with
    /// [`catch_up`](Self::catch_up), or poll and watch [`status`](Self::status).
    ///
    /// [`Config::proxies`] is filled from [`Options::via`], or else from the ticket and from
    /// [`Options::names`]. Asking those or a site, and looking up hosts' names, may block.
    pub fn start(config: Config, options: Options) -> Result<Self, Error> {
        Self::start_by(config, options, |(config, seed), clock, _| {
            Ok(Peer::new(config, seed, clock.read())?)
        })
    }

    fn start_by(
        config: Config,
        options: Options,
        make_peer: impl FnOnce((Config, Seed), &mut Clock, &Reactor) -> Result<Peer, Error>,
    ) -> Result<Self, Error> {
        let settings = Box::new((config.clone(), options.clone()));
        Ok(Self { engine: Engine::start(config, &options, make_peer)?, left: false, settings })
    }

    /// Sends and receives until something changes, a [`Waker`] is used, or `timeout` passes.
    ///
    /// A zero timeout never blocks, and [`Duration::MAX`] never passes. This peer's own writes
    /// make events too, but do not cut the wait short; nor do events left unread.
    pub fn poll(&mut self, timeout: Duration) -> Result<Polled, Error> {
        self.poll_watching(timeout, |_, _| ())
    }

    /// Like [`poll`](Self::poll), but after each datagram it calls `watch` with the peer and its
    /// clock's reading. So that sees poses which the next datagram replaces. It must be quick.
    #[doc(hidden)]
    pub fn poll_watching(
        &mut self,
        timeout: Duration,
        watch: impl FnMut(&mut Peer, dive_core::Instant),
    ) -> Result<Polled, Error> {
        self.engine.poll(timeout, watch)
    }

    /// Sends and receives until `done` or until `timeout` passes, and says whether it is done.
    /// Like every wait but [`poll`](Self::poll), it keeps a wake-up for the next `poll`.
    pub fn run_until(
        &mut self,
        timeout: Duration,
        done: impl FnMut(&Peer) -> bool,
    ) -> Result<bool, Error> {
        self.engine.run_until(timeout, done)
    }

    /// Waits until this peer is [`Status::CaughtUp`] or [`Status::First`], and says which. That
    /// covers every group in view.
    pub fn catch_up(&mut self, timeout: Duration) -> Result<Status, Error> {
        match self.run_until(timeout, |peer| peer.status().is_settled() && peer.is_settled())? {
            true => self.joined(),
            false => self.joined().and(Err(Error::CatchUpTimedOut)),
        }
    }

    /// Waits until a peer that is staying holds every write so far. `timeout` counts the wait for
    /// an answer, and not the time that the writes take to send.
    pub fn flush(&mut self, timeout: Duration) -> Result<(), Error> {
        self.begin_flush(timeout);
        self.finish_flush(timeout).map(drop)
    }

    /// Begins a [`flush`](Self::flush) and returns at once. Poll, and watch
    /// [`Peer::flush_status`].
    pub fn begin_flush(&mut self, timeout: Duration) {
        self.engine.peer.begin_flush(self.engine.clock.read(), timeout.into());
    }

    /// Waits until a store has every write so far on disk: see [`Peer::begin_flush_to_store`].
    pub fn flush_to_store(&mut self, timeout: Duration) -> Result<(), Error> {
        self.begin_flush_to_store(timeout);
        match self.finish_flush(timeout) {
            Err(Error::Unconfirmed(_)) => Err(Error::NotStored),
            outcome => outcome.map(drop),
        }
    }

    /// Begins a [`flush_to_store`](Self::flush_to_store) and returns at once.
    pub fn begin_flush_to_store(&mut self, timeout: Duration) {
        self.engine.peer.begin_flush_to_store(self.engine.clock.read(), timeout.into());
    }

    /// Catches up and flushes, each within `timeout`. Being alone is no error: it gives
    /// [`FlushStatus::Unanswered`].
    pub fn sync(&mut self, timeout: Duration) -> Result<FlushStatus, Error> {
        self.catch_up(timeout)?;
        match self.flush(timeout) {
            Err(Error::Unconfirmed(_)) => Ok(FlushStatus::Unanswered),
            flushed => flushed.map(|()| FlushStatus::Confirmed),
        }
    }

    /// Flushes and leaves, waiting two seconds for an answer. [`Error::Unconfirmed`] means that
    /// this peer's last writes may have gone with it. [`FlushStatus::Stranded`] is no error,
    /// since somebody has to be the last in a world. A host with a store also finishes writing
    /// that, and then needs nobody's answer.
    pub fn leave(self) -> Result<FlushStatus, Error> {
        self.leave_within(LEAVE_TIMEOUT)
    }

    /// Like [`leave`](Self::leave), with the timeout of a [`flush`](Self::flush).
    pub fn leave_within(mut self, timeout: Duration) -> Result<FlushStatus, Error> {
        self.depart(timeout)
    }

    /// Goes at once, as a crash would. Writes that were not sent are lost.
    pub fn abandon(mut self) {
        self.left = true;
    }

    /// The replica.
    #[inline]
    pub fn world(&self) -> &World {
        self.engine.peer.world()
    }

    /// Starts writing. The writes between two polls share the time of the first, and leave with
    /// the next.
    #[inline]
    pub fn edit(&mut self) -> Editor<'_> {
        self.engine.peer.edit(self.engine.clock.read_for_write())
    }

    /// The next change that the application has not been told of. Reading events is optional.
    #[inline]
    pub fn next_event(&mut self) -> Option<Event> {
        self.engine.peer.next_event()
    }

    /// Starts sending or taking messages. They leave with the next poll.
    pub fn messenger(&mut self) -> Messenger<'_> {
        self.engine.peer.messenger(self.engine.clock.read())
    }

    /// Starts sending or taking audio and video. Packets leave with the next poll.
    pub fn streams(&mut self) -> Streams<'_> {
        self.engine.peer.streams(self.engine.clock.read())
    }

    /// Has the peer [act for a user](Peer::set_identity), such as [this one](crate::load_identity).
    pub fn set_identity(&mut self, key: crate::IdentityKey) {
        self.engine.peer.set_identity(key);
    }

    /// Brings a light-weight group into view. [`catch_up`](Self::catch_up) waits for its contents.
    pub fn join_group(&mut self, group: GroupId) {
        self.engine.peer.join_group(group);
    }

    /// Takes a light-weight group out of view: see [`Peer::leave_group`].
    pub fn leave_group(&mut self, group: GroupId) {
        self.engine.peer.leave_group(group);
    }

    /// Undoes [`join_group`](Self::join_group) or [`leave_group`](Self::leave_group).
    pub fn reset_group(&mut self, group: GroupId) {
        self.engine.peer.reset_group(group);
    }

    /// Says where this peer is and how far it sees: see [`Peer::set_aura`].
    pub fn set_aura(&mut self, aura: Option<Aura>) {
        self.engine.peer.set_aura(aura);
    }

    /// Keeps an entity's poses for `span`: see [`Peer::keep_history`].
    pub fn keep_history(&mut self, id: EntityId, span: Duration) -> Result<(), dive_core::Error> {
        self.engine.peer.keep_history(id, span.into())
    }

    /// What the world's clock reads now, once this peer has met others or started the world.
    pub fn world_time(&mut self) -> Option<WorldTime> {
        self.engine.peer.world_time_at(self.engine.clock.read())
    }

    /// How much of the world this peer holds.
    pub fn status(&self) -> Status {
        self.engine.peer.status()
    }

    /// The peer, for whatever else can be read from it.
    pub fn peer(&self) -> &Peer {
        &self.engine.peer
    }

    /// What the peer has sent, received and dropped.
    pub fn counters(&self) -> &Counters {
        self.engine.peer.counters()
    }

    /// Starts or stops counting traffic by class, group and sender.
    pub fn set_metering(&mut self, on: bool) {
        self.engine.peer.set_metering(self.engine.clock.read(), on);
    }

    /// What has been [counted](Self::set_metering) since the last reading.
    pub fn read_meter(&mut self) -> Option<Reading> {
        self.engine.peer.read_meter(self.engine.clock.read())
    }

    /// Asks every peer to answer, which gives the round trips: see [`Peer::call_roll`].
    pub fn call_roll(&mut self) {
        self.engine.peer.call_roll(self.engine.clock.read());
    }

    /// Why writing [`Options::pcap`] has stopped, if it has. Nothing else stops with it.
    pub fn capture_error(&self) -> Option<&Error> {
        self.engine.network.capture_error()
    }

    /// What has happened at the sockets.
    pub fn socket_counters(&self) -> SocketCounters {
        self.engine.network.counters()
    }

    /// The interface in use: `None` while it is away, through a relay, or with only proxies.
    pub fn interface(&self) -> Option<&Interface> {
        self.engine.network.interface()
    }

    /// The address that this peer sends from: `None` with no interface and no proxy.
    pub fn local_address(&self) -> Option<SocketAddr> {
        self.engine.network.local_address()
    }

    /// Each proxy that the options or the ticket name, and how this peer stands with it.
    pub fn proxies(&self) -> impl Iterator<Item = (&str, ProxyStatus)> {
        self.engine.network.wide().statuses(|address| self.engine.peer.proxy_status(address))
    }

    /// The proxy in use: one of those, or else one that was heard on the island. Through TLS it is
    /// the site's address.
    pub fn proxy_address(&self) -> Option<SocketAddr> {
        let (proxy, wide) = (self.engine.peer.proxy()?, self.engine.network.wide());
        let site = self.engine.peer.ticket().site().filter(|_| is_conduit(proxy));
        site.map_or(Some(from_core(proxy)), |site| wide.addresses_of(site).next())
    }

    /// The likeliest reason that nobody has answered, as an error for a caller that expected
    /// company and finds [`Status::First`]. A [`Checkup`](crate::Checkup) looks much further.
    pub fn diagnose(&self) -> Silence {
        Silence::diagnose(&self.engine.peer, &self.engine.network)
    }

    /// A handle with which another thread can interrupt [`poll`](Self::poll).
    pub fn waker(&self) -> Waker {
        self.engine.reactor.waker()
    }

    /// For the application's own event loop: call [`poll`](Self::poll) with a zero timeout by
    /// this time, and whenever the host's descriptor is readable (level-triggered). Ask again
    /// after every poll and write. It may have passed, and is at most a second away.
    pub fn deadline(&self) -> Instant {
        self.engine.deadline()
    }

    pub(crate) fn network(&self) -> &Network {
        &self.engine.network
    }

    pub(crate) fn settings(&self) -> &(Config, Options) {
        &self.settings
    }

    pub(crate) fn capture_with(&mut self, other: &Self) -> Result<(), Error> {
        self.engine.network.capture_with(&other.engine.network)
    }

    pub(crate) fn probe_paths(&mut self) {
        self.engine.peer.probe_paths(self.engine.clock.read());
    }

    /// Takes in what has arrived, and sends nothing.
    pub(crate) fn listen(&mut self) -> Result<(), Error> {
        self.engine.listen()
    }

    fn joined(&self) -> Result<Status, Error> {
        match self.status() {
            status @ (Status::CaughtUp | Status::First) => Ok(status),
            Status::Joining => Err(self.diagnose().into()),
            Status::CatchingUp => Err(Error::CatchUpTimedOut),
            Status::OverBudget => Err(Error::OverBudget),
            _ => Err(Error::Incomplete),
        }
    }

    fn finish_flush(&mut self, timeout: Duration) -> Result<FlushStatus, Error> {
        // The extra lets the peer's own timer speak first.
        let stall = timeout.saturating_add(Duration::from_millis(100));
        self.engine.persist(stall, |peer| peer.flush_status() != FlushStatus::Pending)?;
        match self.engine.peer.flush_status() {
            status @ (FlushStatus::Confirmed | FlushStatus::Stranded) => Ok(status),
            _ => Err(Error::Unconfirmed(self.diagnose())),
        }
    }

    fn depart(&mut self, timeout: Duration) -> Result<FlushStatus, Error> {
        self.left = true;
        #[cfg(feature = "store")]
        if let Some(store) = self.engine.store.take() {
            return self.depart_with(store, timeout);
        }
        self.engine.peer.begin_leave(self.engine.clock.read(), timeout.into());
        self.finish_flush(timeout)
    }
}

impl dive_core::EventSource for Host {
    fn world(&self) -> &World {
        self.world()
    }

    #[inline]
    fn next_event(&mut self) -> Option<Event> {
        self.next_event()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if !self.left {
            // Only `leave` has a caller to tell.
            let _ = self.depart(LEAVE_TIMEOUT);
        }
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host")
            .field("world", &self.engine.peer.ticket().name())
            .field("status", &self.status())
            .field("address", &self.local_address())
            .finish_non_exhaustive()
    }
}

/// The descriptor to wait on beside [`Host::deadline`]. It outlasts changes of interface.
#[cfg(unix)]
impl std::os::fd::AsFd for Host {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.engine.reactor.registry().as_fd()
    }
}

#[cfg(unix)]
impl std::os::fd::AsRawFd for Host {
    fn as_raw_fd(&self) -> std::os::fd::RawFd {
        self.engine.reactor.registry().as_raw_fd()
    }
}
