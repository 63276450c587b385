//! One peer on real sockets.

mod keys;
#[cfg(feature = "store")]
mod stored;

use std::net::SocketAddr;
use std::time::{Duration, Instant};
use std::{fmt, io, mem, thread};

use dive_core::meter::Reading;
use dive_core::{
    Aura, Config, Counters, Editor, EntityId, Event, FlushStatus, GroupId, Messenger, Peer,
    ProxyStatus, Seed, Status, Streams, Ticket, World, WorldTime,
};

use self::keys::KeySource;
use crate::clock::Clock;
use crate::names::locate;
use crate::net::{Network, Wide, from_core, is_conduit};
use crate::reactor::Reactor;
#[cfg(feature = "store")]
use crate::store::Store;
use crate::vigil::Vigil;
use crate::{Entry, Error, Interface, Options, Silence, SocketCounters, Waker, invite};

/// How long [`Host::join`] puts up with being unable to send.
pub(crate) const JOIN_STALL: Duration = Duration::from_secs(10);
/// How long leaving waits for an answer, unless the caller says.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);
/// The deadline of a host that waits only for its sockets.
pub(crate) const IDLE: Duration = Duration::from_secs(1);

/// Why [`Host::poll`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Polled {
    /// There are new events, packets, messages or outcomes of messages; the status, the flush status or the interface has changed; or
    /// catching up has [ended](Peer::is_settled) in the groups that were being joined.
    Changed,
    /// A [`Waker`] was used. There may be changes as well.
    Woken,
    /// The timeout passed.
    TimedOut,
}

/// A [`Peer`] with sockets, a clock and entropy.
///
/// It has no thread, but for a store's and one that calls its site: datagrams move only during
/// [`poll`](Self::poll) and the other calls that wait.
///
/// Dropping it [leaves](Self::leave) the world, which may block and cannot report failure.
pub struct Host {
    peer: Peer,
    clock: Clock,
    network: Network,
    reactor: Reactor,
    vigil: Vigil,
    keys: KeySource,
    #[cfg(feature = "store")]
    store: Option<Store>,
    /// Whether something has changed that `poll` has not yet reported.
    changed: bool,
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
        host.persist(JOIN_STALL, |peer| peer.status().is_settled())?;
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
        mut config: Config,
        options: Options,
        make_peer: impl FnOnce((Config, Seed), &mut Clock, &Reactor) -> Result<Peer, Error>,
    ) -> Result<Self, Error> {
        let (seed, settings) = (fresh_seed()?, Box::new((config.clone(), options.clone())));
        let reactor = Reactor::new().map_err(Error::io("make a poller"))?;
        let mut wide = Wide::default();
        wide.add_any(&reactor, &options.via)?;
        let mut missing = None;
        if options.via.is_empty() && options.relay.is_none() {
            let found = (!options.names.is_empty())
                .then(|| locate(&config.ticket, &options))
                .transpose()?;
            let reported = found.iter().flatten().flat_map(Entry::proxies);
            let reported = reported.filter(|&new| config.ticket.proxies().all(|p| p != new));
            let proxies = config.ticket.proxies().chain(reported);
            // A name that is unknown here must not keep a peer from the rest of its ways.
            missing = proxies.filter_map(|p| wide.add(&reactor, p).err()).last();
        }
        let keys = KeySource::start((&mut config, &options), (&mut wide, &reactor))?;
        config.proxies = wide.addresses().collect();
        config.multicast &= options.via.is_empty();
        if let Some(error) = missing.filter(|_| !config.multicast && config.proxies.is_empty()) {
            return Err(error);
        }
        let island = config.multicast.then(|| config.ticket.channel(GroupId::WORLD));
        let network = Network::open(&reactor, island, wide, &options)?.capturing(&options)?;
        let mut clock = Clock::new();
        Ok(Self {
            peer: make_peer((config, seed), &mut clock, &reactor)?,
            clock,
            network,
            reactor,
            vigil: Vigil::default(),
            keys,
            #[cfg(feature = "store")]
            store: None,
            changed: false,
            left: false,
            settings,
        })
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
        self.drive(timeout, watch, |host| host.changed || host.reactor.is_woken())?;
        Ok(match (self.reactor.take_wake(), mem::take(&mut self.changed)) {
            (true, _) => Polled::Woken,
            (false, true) => Polled::Changed,
            (false, false) => Polled::TimedOut,
        })
    }

    /// Sends and receives until `done` or until `timeout` passes, and says whether it is done.
    /// Like every wait but [`poll`](Self::poll), it keeps a wake-up for the next `poll`.
    pub fn run_until(
        &mut self,
        timeout: Duration,
        mut done: impl FnMut(&Peer) -> bool,
    ) -> Result<bool, Error> {
        let done = self.drive(timeout, |_, _| (), |host| done(&host.peer));
        if self.changed || self.reactor.is_woken() {
            self.reactor.ring();
        }
        done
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
        self.peer.flush(self.clock.read(), timeout.into());
    }

    /// Waits until a store has every write so far on disk: see [`Peer::flush_to_store`].
    pub fn flush_to_store(&mut self, timeout: Duration) -> Result<(), Error> {
        self.begin_flush_to_store(timeout);
        match self.finish_flush(timeout) {
            Err(Error::Unconfirmed(_)) => Err(Error::NotStored),
            outcome => outcome.map(drop),
        }
    }

    /// Begins a [`flush_to_store`](Self::flush_to_store) and returns at once.
    pub fn begin_flush_to_store(&mut self, timeout: Duration) {
        self.peer.flush_to_store(self.clock.read(), timeout.into());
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
        self.peer.world()
    }

    /// Starts writing. The writes between two polls share the time of the first, and leave with
    /// the next.
    #[inline]
    pub fn edit(&mut self) -> Editor<'_> {
        self.peer.edit(self.clock.read_for_write())
    }

    /// The next change that the application has not been told of. Reading events is optional.
    #[inline]
    pub fn next_event(&mut self) -> Option<Event> {
        self.peer.next_event()
    }

    /// Starts sending or taking messages. They leave with the next poll.
    pub fn messenger(&mut self) -> Messenger<'_> {
        self.peer.messenger(self.clock.read())
    }

    /// Starts sending or taking audio and video. Packets leave with the next poll.
    pub fn streams(&mut self) -> Streams<'_> {
        self.peer.streams(self.clock.read())
    }

    /// Has the peer [act for a user](Peer::set_identity), such as [this one](crate::load_identity).
    pub fn set_identity(&mut self, key: crate::IdentityKey) {
        self.peer.set_identity(key);
    }

    /// Brings a light-weight group into view. [`catch_up`](Self::catch_up) waits for its contents.
    pub fn join_group(&mut self, group: GroupId) {
        self.peer.join_group(group);
    }

    /// Takes a light-weight group out of view: see [`Peer::leave_group`].
    pub fn leave_group(&mut self, group: GroupId) {
        self.peer.leave_group(group);
    }

    /// Undoes [`join_group`](Self::join_group) or [`leave_group`](Self::leave_group).
    pub fn reset_group(&mut self, group: GroupId) {
        self.peer.reset_group(group);
    }

    /// Says where this peer is and how far it sees: see [`Peer::set_aura`].
    pub fn set_aura(&mut self, aura: Option<Aura>) {
        self.peer.set_aura(aura);
    }

    /// Keeps an entity's poses for `span`: see [`Peer::keep_history`].
    pub fn keep_history(&mut self, id: EntityId, span: Duration) -> Result<(), dive_core::Error> {
        self.peer.keep_history(id, span.into())
    }

    /// What the world's clock reads now, once this peer has met others or started the world.
    pub fn world_time(&mut self) -> Option<WorldTime> {
        self.peer.world_time_at(self.clock.read())
    }

    /// How much of the world this peer holds.
    pub fn status(&self) -> Status {
        self.peer.status()
    }

    /// The peer, for whatever else can be read from it.
    pub fn peer(&self) -> &Peer {
        &self.peer
    }

    /// What the peer has sent, received and dropped.
    pub fn counters(&self) -> &Counters {
        self.peer.counters()
    }

    /// Starts or stops counting traffic by class, group and sender.
    pub fn set_metering(&mut self, on: bool) {
        self.peer.set_metering(self.clock.read(), on);
    }

    /// What has been [counted](Self::set_metering) since the last reading.
    pub fn read_meter(&mut self) -> Option<Reading> {
        self.peer.read_meter(self.clock.read())
    }

    /// Asks every peer to answer, which gives the round trips: see [`Peer::call_roll`].
    pub fn call_roll(&mut self) {
        self.peer.call_roll(self.clock.read());
    }

    /// Why writing [`Options::pcap`] has stopped, if it has. Nothing else stops with it.
    pub fn capture_error(&self) -> Option<&Error> {
        self.network.capture_error()
    }

    /// What has happened at the sockets.
    pub fn socket_counters(&self) -> SocketCounters {
        self.network.counters()
    }

    /// The interface in use: `None` while it is away, through a relay, or with only proxies.
    pub fn interface(&self) -> Option<&Interface> {
        self.network.interface()
    }

    /// The address that this peer sends from: `None` with no interface and no proxy.
    pub fn local_address(&self) -> Option<SocketAddr> {
        self.network.local_address()
    }

    /// Each proxy that the options or the ticket name, and how this peer stands with it.
    pub fn proxies(&self) -> impl Iterator<Item = (&str, ProxyStatus)> {
        self.network.wide().statuses(|address| self.peer.proxy_status(address))
    }

    /// The proxy in use: one of those, or else one that was heard on the island. Through TLS it is
    /// the site's address.
    pub fn proxy_address(&self) -> Option<SocketAddr> {
        let (proxy, wide) = (self.peer.proxy()?, self.network.wide());
        let site = self.peer.ticket().site().filter(|_| is_conduit(proxy));
        site.map_or(Some(from_core(proxy)), |site| wide.addresses_of(site).next())
    }

    /// The likeliest reason that nobody has answered, as an error for a caller that expected
    /// company and finds [`Status::First`]. A [`Checkup`](crate::Checkup) looks much further.
    pub fn diagnose(&self) -> Silence {
        Silence::diagnose(&self.peer, &self.network)
    }

    /// A handle with which another thread can interrupt [`poll`](Self::poll).
    pub fn waker(&self) -> Waker {
        self.reactor.waker()
    }

    /// For the application's own event loop: call [`poll`](Self::poll) with a zero timeout by
    /// this time, and whenever the host's descriptor is readable (level-triggered). Ask again
    /// after every poll and write. It may have passed, and is at most a second away.
    pub fn deadline(&self) -> Instant {
        let due = self.peer.deadline();
        let due = self.peer.batch_deadline().map_or(due, |batch| batch.min(due));
        self.network.deadline(self.clock.when(due))
    }

    pub(crate) fn network(&self) -> &Network {
        &self.network
    }

    pub(crate) fn settings(&self) -> &(Config, Options) {
        &self.settings
    }

    pub(crate) fn capture_with(&mut self, other: &Self) -> Result<(), Error> {
        self.network.capture_with(&other.network)
    }

    pub(crate) fn probe_paths(&mut self) {
        self.peer.probe_paths(self.clock.read());
    }

    /// Takes in what has arrived, and sends nothing.
    pub(crate) fn listen(&mut self) -> Result<(), Error> {
        let (Self { peer, clock, network, reactor, .. }, now) = (self, Instant::now());
        reactor.wait(now, Some(now)).map_err(Error::io("wait for datagrams"))?;
        network.receive(reactor, |from, bytes| peer.receive(clock.read(), from.address, bytes));
        Ok(())
    }

    /// Takes turns until `done` or until `timeout` passes. There is always one turn.
    fn drive(
        &mut self,
        timeout: Duration,
        mut watch: impl FnMut(&mut Peer, dive_core::Instant),
        mut done: impl FnMut(&Self) -> bool,
    ) -> Result<bool, Error> {
        let start = Instant::now();
        self.follow_key()?;
        self.noting_changes(Self::send)?;
        let mut remaining = if done(self) { Duration::ZERO } else { timeout };
        loop {
            let now = Instant::now();
            let mut deadline = self.deadline().min(now + remaining.min(IDLE));
            if deadline > now && self.vigil.is_kept(now) {
                // The answer may have to come from this core.
                thread::yield_now();
                deadline = now;
            }
            self.reactor.wait(now, Some(deadline)).map_err(Error::io("wait for datagrams"))?;
            self.follow_key()?;
            self.noting_changes(|host| host.exchange(&mut watch))?;
            remaining = timeout.saturating_sub(start.elapsed());
            let done = done(self);
            if done || remaining.is_zero() {
                return Ok(done);
            }
        }
    }

    fn exchange(
        &mut self,
        mut watch: impl FnMut(&mut Peer, dive_core::Instant),
    ) -> Result<(), Error> {
        let Self { peer, clock, network, reactor, vigil, .. } = self;
        let before = peer.counters().received;
        network.receive(reactor, |from, datagram| {
            let now = clock.read();
            peer.receive(now, from.address, datagram);
            watch(peer, now);
        });
        let now = Instant::now();
        if peer.counters().received != before {
            vigil.on_received(now);
        }
        self.changed |= network.follow_interface(reactor, now)?;
        if let Some(proxies) = network.follow_names(reactor, now, |at| peer.proxy_status(at)) {
            peer.set_proxies(&proxies);
        }
        self.send()
    }

    fn send(&mut self) -> Result<(), Error> {
        self.clock.end_writes();
        #[cfg(feature = "store")]
        if let Some(store) = &mut self.store {
            store.turn(&mut self.peer, &mut self.clock)?;
        }
        let before = self.counters().sent;
        self.network.send(&self.reactor, &mut self.peer, &mut self.clock)?;
        if self.counters().sent != before {
            self.vigil.on_sent(Instant::now());
        }
        Ok(())
    }

    fn noting_changes(
        &mut self,
        step: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let sight = |peer: &Peer| {
            let revisions = (peer.world().revision(), peer.mailroom().revision());
            (
                revisions,
                peer.stream_counters().received,
                peer.has_events(),
                peer.status(),
                peer.flush_status(),
            )
        };
        let (before, was_settled) = (sight(&self.peer), self.peer.is_settled());
        let result = step(self);
        self.changed |= sight(&self.peer) != before || (!was_settled && self.peer.is_settled());
        result
    }

    /// Runs until `done`, which the peer's own timers bring about as long as it can send. So this
    /// gives up only after a whole `stall` in which nothing left.
    fn persist(&mut self, stall: Duration, done: impl Fn(&Peer) -> bool) -> Result<(), Error> {
        loop {
            let sent = self.counters().sent;
            if self.run_until(stall, &done)? || self.counters().sent == sent {
                return Ok(());
            }
        }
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
        self.persist(stall, |peer| peer.flush_status() != FlushStatus::Pending)?;
        match self.peer.flush_status() {
            status @ (FlushStatus::Confirmed | FlushStatus::Stranded) => Ok(status),
            _ => Err(Error::Unconfirmed(self.diagnose())),
        }
    }

    fn depart(&mut self, timeout: Duration) -> Result<FlushStatus, Error> {
        self.left = true;
        #[cfg(feature = "store")]
        if let Some(store) = self.store.take() {
            return self.depart_with(store, timeout);
        }
        self.peer.leave(self.clock.read(), timeout.into());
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
            .field("world", &self.peer.ticket().name())
            .field("status", &self.status())
            .field("address", &self.local_address())
            .finish_non_exhaustive()
    }
}

/// The descriptor to wait on beside [`Host::deadline`]. It outlasts changes of interface.
#[cfg(unix)]
impl std::os::fd::AsFd for Host {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.reactor.registry().as_fd()
    }
}

#[cfg(unix)]
impl std::os::fd::AsRawFd for Host {
    fn as_raw_fd(&self) -> std::os::fd::RawFd {
        self.reactor.registry().as_raw_fd()
    }
}

pub(crate) fn fresh_seed() -> Result<Seed, Error> {
    let mut entropy = [0; 32];
    let filled = getrandom::fill(&mut entropy).map_err(io::Error::from);
    let seed = filled.and_then(|()| Seed::from_entropy(entropy).map_err(io::Error::other));
    seed.map_err(Error::io("get random bytes"))
}
