//! A proxy on real sockets.

use std::fmt;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use dive_core::meter::Reading;
use dive_core::proxy::{Admission, Caller, Proxy, ProxyConfig};
use dive_core::{Channel, ProxyStatus};

use crate::clock::Clock;
use crate::entropy::fresh_seed;
use crate::net::{Network, Wide, from_core};
use crate::reactor::{IDLE, Reactor};
use crate::{Entrance, Error, Interface, Options, Polled, SocketCounters, Waker};

/// A [`Proxy`] with sockets, a clock and entropy. Like a [`Host`](crate::Host) it has no thread:
/// datagrams move only during [`poll`](Self::poll).
pub struct ProxyHost {
    proxy: Proxy,
    clock: Clock,
    network: Network,
    reactor: Reactor,
    address: SocketAddr,
    entrance: Entrance,
    /// As `poll` last reported them.
    links: Vec<ProxyStatus>,
}

impl ProxyHost {
    /// Starts a proxy at `listen`, a `HOST:PORT`. It links to [`Options::via`], which takes the
    /// place of [`ProxyConfig::links`]. The other options say where its island is.
    pub fn start(listen: &str, mut config: ProxyConfig, options: Options) -> Result<Self, Error> {
        let reactor = Reactor::new().map_err(Error::io("make a poller"))?;
        let mut wide = Wide::listen(&reactor, listen)?;
        let address = wide.local_address().expect("it is listening");
        let entrance = wide.entrance(&reactor);
        options.via.iter().try_for_each(|link| wide.add(&reactor, link))?;
        config.links = wide.addresses().collect();
        let island = config.multicast.then_some(Channel::PROXIES);
        let network = Network::open(&reactor, island, wide, &options)?.capturing(&options)?;
        let mut clock = Clock::new();
        let proxy = Proxy::new(config, fresh_seed()?, clock.read())?;
        let links = vec![ProxyStatus::Silent; options.via.len()];
        Ok(Self { proxy, clock, network, reactor, address, entrance, links })
    }

    /// Forwards until a link's status or the interface changes, a [`Waker`] is used, or `timeout`
    /// passes. A zero timeout never blocks, and [`Duration::MAX`] never passes.
    pub fn poll(&mut self, timeout: Duration) -> Result<Polled, Error> {
        let start = Instant::now();
        loop {
            let (now, remaining) = (Instant::now(), timeout.saturating_sub(start.elapsed()));
            let deadline = self.deadline().min(now + remaining.min(IDLE));
            self.reactor.wait(now, Some(deadline)).map_err(Error::io("wait for datagrams"))?;
            match (self.exchange()?, self.reactor.take_wake()) {
                (_, true) => return Ok(Polled::Woken),
                (true, _) => return Ok(Polled::Changed),
                _ if start.elapsed() >= timeout => return Ok(Polled::TimedOut),
                _ => {}
            }
        }
    }

    /// Where it listens, with the port that the system chose if it was given 0.
    pub fn local_address(&self) -> SocketAddr {
        self.address
    }

    /// A handle with which any thread can attach clients that come by a stream, and not by UDP.
    #[doc(hidden)]
    pub fn entrance(&self) -> Entrance {
        self.entrance.clone()
    }

    /// Changes whom it admits: see [`Proxy::set_admission`].
    pub fn set_admission(&mut self, admission: Admission) {
        self.proxy.set_admission(admission);
    }

    /// Its island's interface: `None` while that is away, or without multicast.
    pub fn interface(&self) -> Option<&Interface> {
        self.network.interface()
    }

    /// Each proxy that it was told to link to, and how it stands with that.
    pub fn links(&self) -> impl Iterator<Item = (&str, ProxyStatus)> {
        self.network.wide().statuses(|address| self.proxy.link_status(address))
    }

    /// Everyone that it has admitted, and where they are.
    pub fn callers(&self) -> impl Iterator<Item = (SocketAddr, Caller)> {
        self.proxy.callers().map(|caller| (from_core(caller.remote.address), caller))
    }

    /// The proxy, for whatever else can be read from it.
    pub fn proxy(&self) -> &Proxy {
        &self.proxy
    }

    /// Starts or stops counting traffic by class, group and sender.
    pub fn set_metering(&mut self, on: bool) {
        self.proxy.set_metering(self.clock.read(), on);
    }

    /// What has been [counted](Self::set_metering) since the last reading.
    pub fn read_meter(&mut self) -> Option<Reading> {
        self.proxy.read_meter(self.clock.read())
    }

    /// Why writing [`Options::pcap`] has stopped, if it has. Nothing else stops with it.
    pub fn capture_error(&self) -> Option<&Error> {
        self.network.capture_error()
    }

    /// What has happened at the sockets.
    pub fn socket_counters(&self) -> SocketCounters {
        self.network.counters()
    }

    /// A handle with which another thread can interrupt [`poll`](Self::poll).
    pub fn waker(&self) -> Waker {
        self.reactor.waker()
    }

    fn deadline(&self) -> Instant {
        self.network.deadline(self.clock.when(self.proxy.deadline()))
    }

    /// Reads a batch before it sends, so that datagrams share frames. Says whether there is news.
    fn exchange(&mut self) -> Result<bool, Error> {
        let Self { proxy, clock, network, reactor, .. } = self;
        let now = clock.read();
        network.receive(reactor, |from, bytes| proxy.receive(now, from, bytes));
        let moved = network.follow_interface(reactor, Instant::now())?;
        let status = |link| proxy.link_status(link);
        if let Some(links) = network.follow_names(reactor, Instant::now(), status) {
            proxy.set_links(&links)?;
        }
        network.send(reactor, proxy, clock)?;
        let statuses = || self.links().map(|(_, status)| status);
        let differs = statuses().ne(self.links.iter().copied());
        if differs {
            self.links = statuses().collect();
        }
        Ok(moved || differs)
    }
}

impl fmt::Debug for ProxyHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProxyHost").field("address", &self.address).finish_non_exhaustive()
    }
}
