//! Peers on a simulated network, in virtual time. A seed decides everything, so a run repeats.

pub mod chaos;
mod clock;
pub mod crowd;
mod device;
mod mirror;
mod model;
mod network;
mod random;
mod scribe;
mod snapshot;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::rc::Rc;

use dive_core::wire::{Class, Header};
use dive_core::{
    Address, Channel, Config, Destination, Duration, Editor, Event, FlushStatus, GroupId, Instant,
    MAX_DATAGRAM, Peer, Seed, Subscription, Ticket, Traffic, World, WorldKey,
};

pub use self::clock::Clock;
use self::device::Device;
pub use self::device::{SimTracker, TICKS_PER_SECOND};
pub use self::mirror::Mirror;
pub use self::network::{Bottleneck, Network, Packet};
pub use self::random::Random;
pub use self::snapshot::Snapshot;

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

/// The address that a host's datagrams come from.
pub fn address(host: Host) -> Address {
    let mut address = Address::default();
    address.0[..8].copy_from_slice(&(host as u64).to_le_bytes());
    address
}

struct Node {
    peer: Peer,
    clock: Clock,
    wake_at: Instant,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Happening {
    Arrival { from: Host, to: Vec<Host>, bytes: Rc<[u8]> },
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
    /// By time, then in the order of scheduling.
    agenda: BinaryHeap<Reverse<(Instant, u64, Happening)>>,
    scheduled: u64,
    /// Who listens on each light-weight group's address, and for how many groups.
    listeners: BTreeMap<Channel, BTreeMap<Host, usize>>,
    sent: BTreeMap<Class, Traffic>,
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
            agenda: BinaryHeap::new(),
            scheduled: 0,
            listeners: BTreeMap::new(),
            sent: BTreeMap::new(),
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
        self.nodes.push(Some(Box::new(Node { peer, clock, wake_at: Instant::NEVER })));
        self.wake(self.nodes.len() - 1, self.now);
        self.nodes.len() - 1
    }

    /// Starts a tracker, which has no entities yet.
    pub fn start_tracker(&mut self, clock: Clock) -> Host {
        let (mut tracker, seed) = (SimTracker::new(), self.seed());
        tracker.join(&self.config.ticket, seed, TICKS_PER_SECOND).expect("a valid rate");
        let device = Device { tracker, clock, wake_at: Instant::NEVER };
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

    /// Gives each of two trackers the other's number, and so its address.
    pub fn swap_addresses(&mut self, a: Host, b: Host) {
        let devices = [b, a].map(|host| self.devices.remove(&host).expect("a running tracker"));
        for (host, mut device) in [a, b].into_iter().zip(devices) {
            device.wake_at = Instant::NEVER;
            self.devices.insert(host, device);
            self.wake(host, self.now);
        }
    }

    /// Stops a peer or a tracker without a word.
    pub fn crash(&mut self, host: Host) {
        self.nodes[host] = None;
        self.devices.remove(&host);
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
        self.schedule(self.now, Happening::Arrival { from, to: vec![to], bytes: bytes.into() });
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
                    to.into_iter().for_each(|host| self.deliver(from, host, &bytes))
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

    fn deliver(&mut self, from: Host, host: Host, bytes: &[u8]) {
        let mut buffer = [0; MAX_DATAGRAM];
        let datagram = &mut buffer[..bytes.len()];
        datagram.copy_from_slice(bytes);
        if let Some(node) = &mut self.nodes[host] {
            node.peer.receive(node.clock.reading(self.now), address(from), datagram);
            self.serve(host);
        } else if let Some(device) = self.devices.get_mut(&host) {
            device.tracker.receive(device.ticks(self.now), address(from), datagram);
            self.wake(host, self.now);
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
        }
    }

    /// Lets a peer transmit only if its deadline says to, which puts the deadline to the test.
    fn serve(&mut self, host: Host) {
        let node = self.nodes[host].as_mut().expect("a running peer");
        let (reading, mut outgoing) = (node.clock.reading(self.now), Vec::new());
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
        let wake_at = self.now + node.clock.time_to_tick(deadline - reading);
        self.wake(host, wake_at);
        for (to, bytes) in outgoing {
            self.send(host, to, bytes);
        }
    }

    fn send(&mut self, from: Host, destination: Destination, bytes: Rc<[u8]>) {
        let header = Header::read(&bytes).expect("peers send valid headers");
        let traffic = self.sent.entry(header.class).or_default();
        traffic.datagrams += 1;
        traffic.bytes += bytes.len() as u64;
        let receivers = match destination {
            Destination::Group(GroupId::WORLD) => self.hosts(),
            Destination::Group(group) => {
                let listeners = self.listeners.get(&self.config.ticket.channel(group));
                listeners.into_iter().flat_map(|hosts| hosts.keys().copied()).collect()
            }
            Destination::Peer(to) => {
                let host = u64::from_le_bytes(*to.0.first_chunk().expect("24 bytes")) as usize;
                Vec::from_iter((host < self.nodes.len()).then_some(host))
            }
        };
        let Some(departure) = self.network.depart(self.now, from, bytes.len()) else {
            return;
        };
        let mut arrivals = Vec::with_capacity(receivers.len());
        for to in receivers.into_iter().filter(|&to| to != from) {
            let packet = Packet { from, to, header, bytes: &bytes };
            arrivals
                .extend(self.network.delays(&mut self.random, &packet).map(|delay| (delay, to)));
        }
        for together in arrivals.chunk_by(|a, b| a.0 == b.0) {
            let (to, bytes) = (together.iter().map(|&(_, to)| to).collect(), Rc::clone(&bytes));
            self.schedule(departure + together[0].0, Happening::Arrival { from, to, bytes });
        }
    }

    fn wake(&mut self, host: Host, at: Instant) {
        let wake_at = match &mut self.nodes[host] {
            Some(node) => Some(&mut node.wake_at),
            None => self.devices.get_mut(&host).map(|device| &mut device.wake_at),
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
