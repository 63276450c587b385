//! The sockets and the clock around a name server or a client.

use std::time::{Duration, Instant};

use dive_core::names::{Errand, NameClient, NameServer, NameServers};
use dive_core::proxy::{Remote, Route};
use dive_core::{Channel, MAX_DATAGRAM, Seed};

use crate::clock::Clock;
use crate::entropy::fresh_seed;
use crate::net::{Machine, Network, Wide};
use crate::reactor::{IDLE, Reactor};
use crate::{Error, Options};

pub(super) trait Namer: Machine {
    fn receive(&mut self, now: dive_core::Instant, from: Remote, bytes: &[u8]);

    fn deadline(&self) -> dive_core::Instant;
}

macro_rules! namer {
    ($($machine:ty),*) => {$(
        impl Machine for $machine {
            fn transmit(
                &mut self,
                now: dive_core::Instant,
                room: &mut [u8; MAX_DATAGRAM],
            ) -> Option<(Route, usize)> {
                self.transmit(now, room)
            }

            fn next_subscription(&mut self) -> Option<(Channel, bool)> {
                None
            }
        }

        impl Namer for $machine {
            fn receive(&mut self, now: dive_core::Instant, from: Remote, bytes: &[u8]) {
                self.receive(now, from, bytes);
            }

            fn deadline(&self) -> dive_core::Instant {
                self.deadline()
            }
        }
    )*};
}

namer!(NameServer, NameClient);

pub(super) struct Station<M> {
    pub(super) machine: M,
    pub(super) network: Network,
    pub(super) reactor: Reactor,
    clock: Clock,
}

impl<M: Namer> Station<M> {
    pub(super) fn open(
        (reactor, wide): (Reactor, Wide),
        (multicast, options): (bool, &Options),
        make: impl FnOnce(Seed, dive_core::Instant) -> M,
    ) -> Result<Self, Error> {
        let network = Network::open(&reactor, multicast.then_some(Channel::NAMES), wide, options)?;
        let mut clock = Clock::new();
        Ok(Self { machine: make(fresh_seed()?, clock.read()), network, reactor, clock })
    }

    /// Waits for `timeout` at most, and then receives and sends. Says whether the interface changed.
    pub(super) fn turn(&mut self, timeout: Duration) -> Result<bool, Error> {
        let Self { machine, network, reactor, clock } = self;
        let (now, deadline) = (Instant::now(), network.deadline(clock.when(machine.deadline())));
        let deadline = deadline.min(now + timeout.min(IDLE));
        reactor.wait(now, Some(deadline)).map_err(Error::io("wait for datagrams"))?;
        network.receive(reactor, |from, bytes| machine.receive(clock.read(), from, bytes));
        let moved = network.follow_interface(reactor, Instant::now())?;
        network.send(reactor, machine, clock)?;
        Ok(moved)
    }
}

impl Station<NameClient> {
    /// A client of [`Options::names`], or without any, of the island's servers.
    pub(super) fn ask(errand: Errand, options: &Options) -> Result<Self, Error> {
        let reactor = Reactor::new().map_err(Error::io("make a poller"))?;
        let named = options.names.iter().filter(|&name| name != Options::MULTICAST);
        let (mut wide, named) = (Wide::default(), Vec::from_iter(named.cloned()));
        wide.add_any(&reactor, &named).map_err(|error| match error {
            Error::ProxyAddress { proxy, cause } => Error::NamesAddress { server: proxy, cause },
            other => other,
        })?;
        let multicast = named.len() != options.names.len() || named.is_empty();
        let servers = NameServers { named: wide.addresses_by_name(), multicast };
        Self::open((reactor, wide), (servers.multicast, options), |seed, now| {
            NameClient::new(errand, servers, seed, now)
        })
    }
}
