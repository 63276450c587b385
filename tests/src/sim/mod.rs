//! Peers on a simulated network, in virtual time. A seed decides everything, so a run repeats.

pub mod chaos;
mod clock;
pub mod crowd;
mod device;
mod disk;
mod features;
mod gossip;
mod mirror;
mod model;
mod namer;
mod network;
mod proxy;
mod random;
mod scribe;
mod snapshot;
mod socket;
mod traffic;
mod vault;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::rc::Rc;

use dive_core::wire::Class;
use dive_core::{
    Channel, Config, Duration, Editor, Event, FlushStatus, GroupId, Instant, MAX_DATAGRAM,
    Messenger, Peer, Seed, Subscription, Ticket, Traffic, World, WorldKey,
};

pub use self::clock::Clock;
use self::device::Device;
pub use self::device::{SimTracker, TICKS_PER_SECOND};
pub use self::disk::Disk;
use self::disk::Drive;
pub use self::mirror::Mirror;
use self::namer::Namer;
pub use self::network::{Bottleneck, Network, Packet};
use self::proxy::ProxyNode;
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
            peer.begin_leave(now, timeout)
        } else {
            peer.begin_flush(now, timeout)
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
