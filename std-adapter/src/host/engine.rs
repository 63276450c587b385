//! The loop that moves datagrams between a peer and its sockets.

use std::time::{Duration, Instant};
use std::{mem, thread};

use dive_core::{Config, Peer, Seed};

use super::keys::KeySource;
use super::ways;
use crate::clock::Clock;
use crate::entropy::fresh_seed;
use crate::net::Network;
use crate::reactor::{IDLE, Reactor};
#[cfg(feature = "store")]
use crate::store::Store;
use crate::vigil::Vigil;
use crate::{Error, Options, Polled};

/// A peer, and all that takes part in one turn of its loop.
pub(super) struct Engine {
    pub(super) peer: Peer,
    pub(super) clock: Clock,
    pub(super) network: Network,
    pub(super) reactor: Reactor,
    vigil: Vigil,
    pub(super) keys: KeySource,
    #[cfg(feature = "store")]
    pub(super) store: Option<Store>,
    /// Whether something has changed that `poll` has not yet reported.
    changed: bool,
}

impl Engine {
    pub(super) fn start(
        mut config: Config,
        options: &Options,
        make_peer: impl FnOnce((Config, Seed), &mut Clock, &Reactor) -> Result<Peer, Error>,
    ) -> Result<Self, Error> {
        let seed = fresh_seed()?;
        let reactor = Reactor::new().map_err(Error::io("make a poller"))?;
        let (network, keys) = ways::open(&mut config, options, &reactor)?;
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
        })
    }

    pub(super) fn poll(
        &mut self,
        timeout: Duration,
        watch: impl FnMut(&mut Peer, dive_core::Instant),
    ) -> Result<Polled, Error> {
        self.drive(timeout, watch, |engine| engine.changed || engine.reactor.is_woken())?;
        Ok(match (self.reactor.take_wake(), mem::take(&mut self.changed)) {
            (true, _) => Polled::Woken,
            (false, true) => Polled::Changed,
            (false, false) => Polled::TimedOut,
        })
    }

    pub(super) fn run_until(
        &mut self,
        timeout: Duration,
        mut done: impl FnMut(&Peer) -> bool,
    ) -> Result<bool, Error> {
        let done = self.drive(timeout, |_, _| (), |engine| done(&engine.peer));
        if self.changed || self.reactor.is_woken() {
            self.reactor.ring();
        }
        done
    }

    pub(super) fn deadline(&self) -> Instant {
        let due = self.peer.deadline();
        let due = self.peer.batch_deadline().map_or(due, |batch| batch.min(due));
        self.network.deadline(self.clock.when(due))
    }

    pub(super) fn listen(&mut self) -> Result<(), Error> {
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
            self.noting_changes(|engine| engine.exchange(&mut watch))?;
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
        let before = self.peer.counters().sent;
        self.network.send(&self.reactor, &mut self.peer, &mut self.clock)?;
        if self.peer.counters().sent != before {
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
    pub(super) fn persist(
        &mut self,
        stall: Duration,
        done: impl Fn(&Peer) -> bool,
    ) -> Result<(), Error> {
        loop {
            let sent = self.peer.counters().sent;
            if self.run_until(stall, &done)? || self.peer.counters().sent == sent {
                return Ok(());
            }
        }
    }
}
