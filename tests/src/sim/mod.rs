//! Peers on a simulated network, in virtual time. A seed decides everything, so a run repeats.

pub mod chaos;
mod clock;
pub mod crowd;
mod device;
mod disk;
mod gossip;
mod mirror;
mod model;
mod namer;
mod network;
mod random;
mod scribe;
mod snapshot;
mod socket;
mod vault;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::rc::Rc;

use dive_core::proxy::{Proxy, ProxyConfig, Remote, Route, Side};
use dive_core::wire::{Class, Frame, Header};
use dive_core::{
    Channel, Config, Destination, Duration, Editor, Event, FlushStatus, GroupId, Instant,
    MAX_DATAGRAM, Mailbox, Messenger, Peer, Seed, Subscription, Ticket, Traffic, Uplink, World,
    WorldKey,
};

pub use self::clock::Clock;
use self::device::Device;
pub use self::device::{SimTracker, TICKS_PER_SECOND};
pub use self::disk::Disk;
use self::disk::Drive;
pub use self::mirror::Mirror;
use self::namer::Namer;
pub use self::network::{Bottleneck, Network, Packet};
pub use self::random::Random;
pub use self::snapshot::Snapshot;
use self::socket::Socket;
pub use self::socket::address;

/// A peer's number in the simulation. A restarted peer gets a new one.
pub type Host = usize;

/// A duration in milliseconds.
pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A duration in seconds.
pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// The identity key of a user, by number.
pub fn key_of(user: u8) -> dive_core::IdentityKey {
    let secret = std::array::from_fn(|at| user ^ at as u8);
    dive_core::IdentityKey::from_bytes(secret).expect("its bytes differ")
}

struct ProxyNode {
    proxy: Proxy,
    wake_at: Instant,
}

struct Node {
    peer: Peer,
    clock: Clock,
    drive: Option<Drive>,
    wake_at: Instant,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Happening {
    Arrival { from: Socket, to: Vec<Socket>, bytes: Rc<[u8]> },
    Wake(Host),
}

/// The simulation.
pub struct Sim {
    /// What happens to datagrams. It can be changed at any time.
    pub network: Network,
    /// The source of all chance.
    pub random: Random,
    /// What new peers start with.
    pub config: Config,
    now: Instant,
    nodes: Vec<Option<Box<Node>>>,
    /// Trackers are numbered with the peers, and their nodes are empty.
    devices: BTreeMap<Host, Box<Device>>,
    /// And so are proxies.
    proxies: BTreeMap<Host, Box<ProxyNode>>,
    /// And name servers and their clients.
    namers: BTreeMap<Host, Namer>,
    moves: BTreeMap<Host, u8>,
    /// By time, then in the order of scheduling.
    agenda: BinaryHeap<Reverse<(Instant, u64, Happening)>>,
    scheduled: u64,
    /// Who listens on each light-weight group's address, and for how many groups.
    listeners: BTreeMap<Channel, BTreeMap<Host, usize>>,
    sent: BTreeMap<Class, Traffic>,
    /// If set, every message is taken the moment that it is delivered, and put here.
    arrivals: Option<Vec<gossip::Arrival>>,
}

impl Sim {
    /// An empty sealed world on a perfect LAN.
    pub fn new(seed: u64) -> Self {
        let ticket = Ticket::sealed("sim", WorldKey::from_bytes([7; 16])).expect("a plain name");
        Self {
            network: Network::lan(),
            random: Random::new(seed),
            config: Config::new(ticket),
            now: Instant::ZERO,
            nodes: Vec::new(),
            devices: BTreeMap::new(),
            proxies: BTreeMap::new(),
            namers: BTreeMap::new(),
            moves: BTreeMap::new(),
            agenda: BinaryHeap::new(),
            scheduled: 0,
            listeners: BTreeMap::new(),
            sent: BTreeMap::new(),
            arrivals: None,
        }
    }

    /// Like [`Sim::new`], with this many peers that have met.
    pub fn with_peers(seed: u64, count: usize) -> Self {
        let mut sim = Self::new(seed);
        sim.populate(count);
        sim
    }

    /// Adds peers, the first of which may start the world, and waits until they have joined.
    pub fn populate(&mut self, count: usize) {
        let first = self.start();
        self.settle(first);
        let others: Vec<_> = (1..count).map(|_| self.start()).collect();
        others.into_iter().for_each(|host| self.settle(host));
    }

    /// Starts a peer with a true clock.
    pub fn start(&mut self) -> Host {
        self.start_with(self.config.clone(), Clock::default())
    }

    /// Starts a peer.
    pub fn start_with(&mut self, config: Config, clock: Clock) -> Host {
        let peer = Peer::new(config, self.seed(), clock.reading(self.now)).expect("a valid config");
        self.add(peer, clock, None)
    }

    fn add(&mut self, peer: Peer, clock: Clock, drive: Option<Drive>) -> Host {
        self.nodes.push(Some(Box::new(Node { peer, clock, drive, wake_at: Instant::NEVER })));
        self.wake(self.nodes.len() - 1, self.now);
        self.nodes.len() - 1
    }

    /// Starts a tracker, which has no entities yet.
    pub fn start_tracker(&mut self, clock: Clock) -> Host {
        let (mut tracker, seed) = (SimTracker::new(), self.seed());
        tracker.join(&self.config.ticket, seed, TICKS_PER_SECOND).expect("a valid rate");
        let device =
            Device { tracker, uplink: None, mailbox: None, clock, wake_at: Instant::NEVER };
        self.devices.insert(self.nodes.len(), Box::new(device));
        self.nodes.push(None);
        self.nodes.len() - 1
    }

    /// A running tracker and its counter's reading, for a call after which it will transmit.
    pub fn tracker(&mut self, host: Host) -> (&mut SimTracker, u32) {
        self.wake(host, self.now);
        let device = self.devices.get_mut(&host).expect("a running tracker");
        let ticks = device.ticks(self.now);
        (&mut device.tracker, ticks)
    }

    /// Has a tracker use a proxy, and no multicast.
    pub fn give_uplink(&mut self, host: Host, proxy: Host) {
        let device = self.devices.get_mut(&host).expect("a running tracker");
        let uplink = Uplink::new(&device.tracker, self.config.ticket.token());
        device.uplink = Some((uplink.expect("it has joined"), address(proxy)));
    }

    /// A tracker's mailbox, which it has from the first call on.
    pub fn mailbox(&mut self, host: Host) -> &mut Mailbox {
        self.wake(host, self.now);
        self.devices.get_mut(&host).expect("a running tracker").mailbox.get_or_insert_default()
    }

    /// Gives each of two trackers the other's number, and so its address.
    pub fn swap_addresses(&mut self, a: Host, b: Host) {
        let devices = [b, a].map(|host| self.devices.remove(&host).expect("a running tracker"));
        for (host, mut device) in [a, b].into_iter().zip(devices) {
            device.wake_at = Instant::NEVER;
            self.devices.insert(host, device);
            self.wake(host, self.now);
        }
    }

    /// Starts a proxy.
    pub fn start_proxy(&mut self, config: ProxyConfig) -> Host {
        self.nodes.push(None);
        self.restart_proxy(self.nodes.len() - 1, config);
        self.nodes.len() - 1
    }

    /// Starts a proxy at the address of an earlier one.
    pub fn restart_proxy(&mut self, host: Host, config: ProxyConfig) {
        self.crash(host);
        let proxy = Proxy::new(config, self.seed(), self.now).expect("a valid config");
        self.proxies.insert(host, Box::new(ProxyNode { proxy, wake_at: Instant::NEVER }));
        self.wake(host, self.now);
    }

    /// A running proxy.
    pub fn proxy(&self, host: Host) -> &Proxy {
        &self.proxies[&host].proxy
    }

    /// A running proxy, for a call after which it will transmit.
    pub fn call_proxy(&mut self, host: Host) -> &mut Proxy {
        self.wake(host, self.now);
        &mut self.proxies.get_mut(&host).expect("a running proxy").proxy
    }

    /// Gives a host a new address, as a NAT may. What is sent to the old one is lost.
    pub fn readdress(&mut self, host: Host) {
        *self.moves.entry(host).or_default() += 1;
    }

    /// Stops a peer, a tracker or a proxy without a word.
    pub fn crash(&mut self, host: Host) {
        self.nodes[host] = None;
        if self.proxies.remove(&host).is_some() {
            self.listeners.values_mut().for_each(|hosts| hosts.retain(|&other, _| other != host));
        }
        self.devices.remove(&host);
        self.namers.remove(&host);
    }

    /// The peers that are running.
    pub fn hosts(&self) -> Vec<Host> {
        (0..self.nodes.len()).filter(|&host| self.nodes[host].is_some()).collect()
    }

    /// The true time.
    pub fn now(&self) -> Instant {
        self.now
    }

    /// A running peer.
    pub fn peer(&self, host: Host) -> &Peer {
        &self.nodes[host].as_ref().expect("a running peer").peer
    }

    /// A running peer's replica.
    pub fn world(&self, host: Host) -> &World {
        self.peer(host).world()
    }

    /// A running peer and its clock's reading, for a call after which it will transmit.
    pub fn call(&mut self, host: Host) -> (&mut Peer, Instant) {
        self.wake(host, self.now);
        let node = self.nodes[host].as_mut().expect("a running peer");
        (&mut node.peer, node.clock.reading(self.now))
    }

    /// Writes at a peer.
    pub fn edit(&mut self, host: Host) -> Editor<'_> {
        let (peer, now) = self.call(host);
        peer.edit(now)
    }

    /// Sends or takes messages at a peer.
    pub fn messenger(&mut self, host: Host) -> Messenger<'_> {
        let (peer, now) = self.call(host);
        peer.messenger(now)
    }

    /// A peer's next event.
    pub fn next_event(&mut self, host: Host) -> Option<Event> {
        self.nodes[host].as_mut()?.peer.next_event()
    }

    /// Replaces a peer's clock, as when somebody sets it.
    pub fn set_clock(&mut self, host: Host, clock: Clock) {
        self.nodes[host].as_mut().expect("a running peer").clock = clock;
        self.wake(host, self.now);
    }

    /// Hands a peer a datagram as if `from` had sent it.
    pub fn inject(&mut self, from: Host, to: Host, bytes: &[u8]) {
        let (from, to) = (Socket::of(from), vec![Socket::of(to)]);
        self.schedule(self.now, Happening::Arrival { from, to, bytes: bytes.into() });
    }

    /// What has been sent of a class, by everyone.
    pub fn sent(&self, class: Class) -> Traffic {
        self.sent.get(&class).copied().unwrap_or_default()
    }

    /// Whether a host's sockets are on a light-weight group's address.
    pub fn listens(&self, host: Host, group: GroupId) -> bool {
        let listeners = self.listeners.get(&self.config.ticket.channel(group));
        listeners.is_some_and(|hosts| hosts.contains_key(&host))
    }

    /// The bytes that have been sent, by everyone.
    pub fn bytes_sent(&self) -> u64 {
        self.sent.values().map(|traffic| traffic.bytes).sum()
    }

    /// Lets time pass.
    pub fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        while self.agenda.peek().is_some_and(|Reverse((at, ..))| *at <= end) {
            let Reverse((at, _, happening)) = self.agenda.pop().expect("just seen");
            self.now = at;
            match happening {
                Happening::Wake(host) => self.on_wake(host),
                Happening::Arrival { from, to, bytes } => {
                    to.into_iter().for_each(|to| self.deliver(from, to, &bytes))
                }
            }
        }
        self.now = end;
    }

    /// Lets time pass in steps until `done`, and returns how long that took if it came in time.
    pub fn run_until(
        &mut self,
        (step, limit): (Duration, Duration),
        mut done: impl FnMut(&mut Self) -> bool,
    ) -> Option<Duration> {
        let start = self.now;
        while !done(self) {
            if self.now - start >= limit {
                return None;
            }
            self.run_for(step);
        }
        Some(self.now - start)
    }

    /// Waits until a peer has joined.
    pub fn settle(&mut self, host: Host) {
        let joined = self.run_until((ms(5), secs(120)), |sim| sim.peer(host).status().is_settled());
        assert!(joined.is_some(), "peer {host} is still {:?}", self.peer(host).status());
    }

    /// Flushes a peer, or with `leaving` its last flush, and waits for the outcome.
    pub fn flush(&mut self, host: Host, timeout: Duration, leaving: bool) -> FlushStatus {
        let (peer, now) = self.call(host);
        if leaving {
            peer.leave(now, timeout)
        } else {
            peer.flush(now, timeout)
        }
        let ended = |sim: &mut Self| sim.peer(host).flush_status() != FlushStatus::Pending;
        self.run_until((ms(1), timeout + secs(120)), ended);
        self.peer(host).flush_status()
    }

    /// Whether every running peer shows the same world.
    pub fn agree(&self) -> bool {
        let mut snapshots = self.hosts().into_iter().map(|host| Snapshot::of(self.world(host)));
        snapshots.next().is_none_or(|first| snapshots.all(|other| other == first))
    }

    fn deliver(&mut self, from: Socket, to: Socket, bytes: &[u8]) {
        let (address, host) = (from.address(), to.host);
        let mut buffer = [0; MAX_DATAGRAM];
        let datagram = &mut buffer[..bytes.len()];
        datagram.copy_from_slice(bytes);
        if let Some(node) = &mut self.nodes[host] {
            node.peer.receive(node.clock.reading(self.now), address, datagram);
            self.serve(host);
        } else if let Some(device) = self.devices.get_mut(&host) {
            device.receive(self.now, address, datagram);
            self.wake(host, self.now);
        } else if let Some(node) = self.proxies.get_mut(&host) {
            let side = if to.is_island { Side::Island } else { Side::Wide };
            node.proxy.receive(self.now, Remote { side, address }, datagram);
            self.serve_proxy(host);
        } else {
            self.deliver_to_namer(from, to, datagram);
        }
    }

    fn seed(&mut self) -> Seed {
        Seed::from_entropy(self.random.bytes()).expect("random bytes are not blank")
    }

    fn on_wake(&mut self, host: Host) {
        if let Some(node) = self.nodes[host].as_mut().filter(|node| node.wake_at == self.now) {
            node.wake_at = Instant::NEVER;
            self.serve(host);
        } else if let Some(device) = self.devices.get_mut(&host).filter(|d| d.wake_at == self.now) {
            device.wake_at = Instant::NEVER;
            let (outgoing, wake_at) = device.serve(self.now);
            self.wake(host, wake_at);
            outgoing.into_iter().for_each(|(to, bytes)| self.send(host, to, bytes.into()));
        } else if let Some(node) = self.proxies.get_mut(&host).filter(|p| p.wake_at == self.now) {
            node.wake_at = Instant::NEVER;
            self.serve_proxy(host);
        } else if let Some(namer) = self.namers.get_mut(&host).filter(|n| n.wake_at == self.now) {
            namer.wake_at = Instant::NEVER;
            self.serve_namer(host);
        }
    }

    fn serve_proxy(&mut self, host: Host) {
        let proxy = &mut self.proxies.get_mut(&host).expect("a running proxy").proxy;
        let (mut outgoing, mut buffer) = (Vec::new(), [0; MAX_DATAGRAM]);
        if proxy.deadline() <= self.now {
            while let Some((route, len)) = proxy.transmit(self.now, &mut buffer) {
                outgoing.push((route, Rc::from(&buffer[..len])));
                assert!(outgoing.len() < 100_000, "proxy {host} transmits without end");
            }
        }
        let deadline = proxy.deadline();
        assert!(deadline > self.now, "proxy {host} has nothing to send and would spin");
        while let Some((channel, join)) = proxy.next_subscription() {
            let listeners = self.listeners.entry(channel).or_default();
            assert_eq!(listeners.remove(&host).is_none(), join);
            listeners.extend(join.then_some((host, 1)));
        }
        self.wake(host, deadline);
        outgoing.into_iter().for_each(|(route, bytes)| self.route(host, route, bytes));
    }

    /// Sends from a machine that has two sides.
    fn route(&mut self, host: Host, route: Route, bytes: Rc<[u8]>) {
        let (is_island, to) = match route {
            Route::To(to) => (to.side == Side::Island, self.at(to.address)),
            Route::Channel(channel) => (true, self.on_channel(host, channel)),
        };
        self.carry(Socket { is_island, ..self.socket(host) }, to, bytes);
    }

    /// Lets a peer transmit only if its deadline says to, which puts the deadline to the test.
    fn serve(&mut self, host: Host) {
        let node = self.nodes[host].as_mut().expect("a running peer");
        let (reading, mut outgoing) = (node.clock.reading(self.now), Vec::new());
        node.drive.iter_mut().for_each(|drive| drive.turn(&mut node.peer, self.now, reading));
        let mut deadline = node.peer.deadline();
        if deadline <= reading {
            let mut buffer = [0; MAX_DATAGRAM];
            while let Some(transmit) = node.peer.transmit(reading, &mut buffer) {
                outgoing.push((transmit.to, Rc::from(&buffer[..transmit.len])));
                assert!(outgoing.len() < 100_000, "peer {host} transmits without end");
            }
            deadline = node.peer.deadline();
            assert!(deadline > reading, "peer {host} has nothing to send and would spin");
        }
        while let Some(subscription) = node.peer.next_subscription() {
            let (Subscription::Join(group) | Subscription::Leave(group)) = subscription;
            let listeners = self.listeners.entry(self.config.ticket.channel(group)).or_default();
            let count = listeners.remove(&host).unwrap_or(0);
            let count =
                if subscription == Subscription::Join(group) { count + 1 } else { count - 1 };
            listeners.extend((count > 0).then_some((host, count)));
        }
        let deadline = deadline.min(node.peer.batch_deadline().unwrap_or(Instant::NEVER));
        let wake_at = self.now + node.clock.time_to_tick(deadline - reading);
        let wake_at = node.drive.iter().map(Drive::deadline).fold(wake_at, Instant::min);
        self.wake(host, wake_at);
        gossip::note_arrivals(self, host);
        for (to, bytes) in outgoing {
            self.send(host, to, bytes);
        }
    }

    fn socket(&self, host: Host) -> Socket {
        Socket { moves: self.moves.get(&host).copied().unwrap_or(0), ..Socket::of(host) }
    }

    /// The socket at an address, if there is one.
    fn at(&self, address: dive_core::Address) -> Vec<Socket> {
        let to = Socket::at(address);
        Vec::from_iter(
            (to.host < self.nodes.len() && to.moves == self.socket(to.host).moves).then_some(to),
        )
    }

    fn on_channel(&self, from: Host, channel: Channel) -> Vec<Socket> {
        let is_world = channel == self.config.ticket.channel(GroupId::WORLD);
        let mut hosts = if is_world { self.hosts() } else { Vec::new() };
        hosts.extend(self.listeners.get(&channel).into_iter().flat_map(|hosts| hosts.keys()));
        let reached = hosts.into_iter().filter(|&to| self.network.multicasts(from, to));
        reached.map(|to| Socket { is_island: true, ..Socket::of(to) }).collect()
    }

    fn send(&mut self, from: Host, destination: Destination, bytes: Rc<[u8]>) {
        if !Frame::is_one(&bytes) {
            let header = Header::read(&bytes).expect("peers send valid headers");
            let traffic = self.sent.entry(header.class).or_default();
            traffic.datagrams += 1;
            traffic.bytes += bytes.len() as u64;
        }
        let to = match destination {
            Destination::Group(group) => self.on_channel(from, self.config.ticket.channel(group)),
            Destination::Peer(address) => self.at(address),
        };
        self.carry(self.socket(from), to, bytes);
    }

    fn carry(&mut self, from: Socket, receivers: Vec<Socket>, bytes: Rc<[u8]>) {
        let Some(departure) = self.network.depart(self.now, from.host, bytes.len()) else {
            return;
        };
        let contents = (Header::read(&bytes).ok(), &*bytes);
        let mut arrivals = Vec::with_capacity(receivers.len());
        for to in receivers.into_iter().filter(|to| to.host != from.host) {
            let delays = self.network.delays(&mut self.random, (from.host, to.host), contents);
            arrivals.extend(delays.map(|delay| (delay, to)));
        }
        for together in arrivals.chunk_by(|a, b| a.0 == b.0) {
            let (to, bytes) = (together.iter().map(|&(_, to)| to).collect(), Rc::clone(&bytes));
            self.schedule(departure + together[0].0, Happening::Arrival { from, to, bytes });
        }
    }

    fn wake(&mut self, host: Host, at: Instant) {
        let wake_at = match &mut self.nodes[host] {
            Some(node) => Some(&mut node.wake_at),
            None => (self.devices.get_mut(&host).map(|device| &mut device.wake_at))
                .or_else(|| self.proxies.get_mut(&host).map(|node| &mut node.wake_at))
                .or_else(|| self.namers.get_mut(&host).map(|namer| &mut namer.wake_at)),
        };
        if let Some(wake_at) = wake_at.filter(|wake_at| at < **wake_at) {
            *wake_at = at;
            self.schedule(at, Happening::Wake(host));
        }
    }

    fn schedule(&mut self, at: Instant, happening: Happening) {
        self.scheduled += 1;
        self.agenda.push(Reverse((at, self.scheduled, happening)));
    }
}
