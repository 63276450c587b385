//! Moving datagrams between a machine of the core and real sockets.

mod address;
mod capture;
mod conduit;
mod interface;
mod link;
mod listeners;
mod machine;
mod multicast;
mod named;
mod outbox;
#[cfg(target_os = "linux")]
mod scatter;
mod socket;
mod subscriptions;
pub(crate) mod system;
mod wide;

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Instant;

use dive_core::proxy::{Remote, Route, Side};
use dive_core::{Address, Channel, ProxyStatus};

pub use self::address::from_core;
use self::capture::Capture;
pub(crate) use self::conduit::is_conduit;
#[cfg(any(feature = "sites", feature = "store"))]
pub(crate) use self::conduit::lock;
pub use self::conduit::{Conduit, Entrance};
pub use self::interface::Interface;
use self::link::Link;
pub(crate) use self::link::speaker;
pub(crate) use self::machine::Machine;
use self::multicast::Multicast;
#[cfg(feature = "sites")]
pub(crate) use self::named::callable;
pub(crate) use self::named::hopefulness;
use self::outbox::{Hop, Outbox};
use self::socket::Inbox;
pub(crate) use self::socket::loopback;
pub(crate) use self::wide::Wide;
use crate::clock::Clock;
use crate::reactor::{IDLE, Reactor};
use crate::{Error, InterfaceChoice, Options};

/// Batches sent in one call, so that a backlog starves neither receiving nor the caller.
const SEND_BATCHES: usize = 8;

/// What happened at a host's sockets, out of the core's sight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SocketCounters {
    /// Successful system calls to send, each with one or more datagrams.
    pub sends: u64,
    /// Times that sending paused for a full buffer. Nothing is lost by this.
    pub stalls: u64,
    /// Datagrams that the system refused to send, which the protocol treats as lost.
    pub refused: u64,
    /// Datagrams dropped for reaching the shared port by unicast, over another interface, or just
    /// before their group was left; or the port for proxies from anyone else.
    pub strays: u64,
    /// Times that the sockets were made again because the interface changed.
    pub rejoins: u64,
    /// Addresses of light-weight groups that are needed now and not heard, because the system
    /// [refuses](Error::Memberships) them or the interface is away.
    pub unjoined: u64,
}

pub(crate) struct Network {
    /// `None` while the interface is away, or with only proxies.
    link: Option<Link>,
    /// `None` through a relay, or with only proxies.
    multicast: Option<Multicast>,
    wide: Wide,
    inbox: Inbox,
    outbox: Outbox,
    counters: SocketCounters,
    /// Why the last send failed, unless one has worked since.
    send_error: Option<ErrorKind>,
    /// The same for multicast alone.
    multicast_error: Option<ErrorKind>,
}

impl Network {
    /// Joins the `island`'s first channel, or the relay that `options` names in its place.
    pub(crate) fn open(
        reactor: &Reactor,
        island: Option<Channel>,
        wide: Wide,
        options: &Options,
    ) -> Result<Self, Error> {
        let (link, multicast) = match (island, options.relay) {
            (None, _) => (None, None),
            (Some(_), Some(relay)) => {
                if relay.ip() != Ipv4Addr::LOCALHOST {
                    return Err(Error::RelayAddress(relay));
                }
                let link = Link::relayed(reactor, relay);
                (Some(link.map_err(Error::io("open a socket on 127.0.0.1"))?), None)
            }
            (Some(channel), None) => {
                let multicast = Multicast::new(channel, options);
                let can_wait = wide.is_open() && options.interface == InterfaceChoice::Automatic;
                let link = multicast.open_best(reactor);
                (if can_wait { link.ok() } else { Some(link?) }, Some(multicast))
            }
        };
        Ok(Self {
            link,
            multicast,
            wide,
            inbox: Inbox::new(),
            outbox: Outbox::new(),
            counters: SocketCounters::default(),
            send_error: None,
            multicast_error: None,
        })
    }

    /// Starts the capture that `options` ask for, if any.
    pub(crate) fn capturing(mut self, options: &Options) -> Result<Self, Error> {
        self.inbox.capture =
            options.pcap.as_deref().map(Capture::create).transpose()?.map(Box::new);
        Ok(self)
    }

    /// Writes to the same capture as `other`, if that has one.
    pub(crate) fn capture_with(&mut self, other: &Self) -> Result<(), Error> {
        let shared = other.inbox.capture.as_ref().map_or(Ok(None), |capture| capture.share())?;
        self.inbox.capture = shared.map(Box::new);
        Ok(())
    }

    /// When to take the next turn, for a machine with this deadline.
    pub(crate) fn deadline(&self, machine: Instant) -> Instant {
        let sending = if self.is_stalled() { Instant::now() + IDLE } else { machine };
        self.multicast.as_ref().map_or(sending, |multicast| multicast.deadline().min(sending))
    }

    /// Moves to whichever interface is now right, and says whether anything changed. It also asks
    /// again for memberships that were refused, and reports a new refusal that persists.
    pub(crate) fn follow_interface(
        &mut self,
        reactor: &Reactor,
        now: Instant,
    ) -> Result<bool, Error> {
        let Some(multicast) = self.multicast.as_mut().filter(|m| m.deadline() <= now) else {
            return Ok(false);
        };
        let changed = multicast.follow_interface(reactor, &mut self.link, now);
        self.counters.rejoins += u64::from(changed && self.link.is_some());
        if let Some(listeners) = self.link.as_mut().and_then(|link| link.listeners.as_mut()) {
            multicast.insist(reactor, listeners)?;
        }
        Ok(changed)
    }

    /// The addresses of all the proxies that were named, if a name has come to mean another.
    pub(crate) fn follow_names(
        &mut self,
        reactor: &Reactor,
        now: Instant,
        status: impl Fn(Address) -> Option<ProxyStatus>,
    ) -> Option<Vec<Address>> {
        self.wide.follow_names(reactor, now, status).then(|| self.wide.addresses().collect())
    }

    /// Whether sending must wait for room in the buffer, or for the interface to return.
    fn is_stalled(&self) -> bool {
        (self.link.is_none() && !self.wide.is_open()) || !self.outbox.is_empty()
    }

    /// Sends a bounded share of what `machine` has to send, and follows its subscriptions.
    ///
    /// While stalled it asks for nothing: changes wait in the core, where they coalesce.
    pub(crate) fn send(
        &mut self,
        reactor: &Reactor,
        machine: &mut impl Machine,
        clock: &mut Clock,
    ) -> Result<(), Error> {
        for _ in 0..SEND_BATCHES {
            let dry = self.outbox.is_empty() && self.fill_outbox(machine, clock);
            // Before anything leaves, so that no answer to it can be missed.
            self.follow_subscriptions(reactor, machine);
            self.drain_outbox(reactor)?;
            if dry || self.is_stalled() {
                break;
            }
        }
        if let Some(capture) = &mut self.inbox.capture {
            capture.end_turn(self.link.as_ref().map(|link| link.local));
        }
        Ok(())
    }

    /// Says whether `machine` ran out of datagrams before the outbox ran out of room.
    fn fill_outbox(&mut self, machine: &mut impl Machine, clock: &mut Clock) -> bool {
        if self.is_stalled() {
            return true;
        }
        let Self { link, multicast, wide, outbox, .. } = self;
        outbox.fill(|room| {
            let (route, len) = machine.transmit(clock.read(), room)?;
            let hop = match (route, &link) {
                (Route::To(Remote { side, address }), _) => match side {
                    _ if wide.carry(address, &room[..len]) => Hop::Nowhere,
                    Side::Island if !wide.reaches(address) => Hop::Island(from_core(address)),
                    _ => Hop::Wide(from_core(address), wide.source(address)),
                },
                (Route::Channel(channel), Some(link)) => {
                    let mut to = link.world;
                    // A relay carries every group to everyone.
                    if let Some(multicast) = multicast {
                        to.set_ip(multicast.address_of(channel));
                    }
                    Hop::Island(to)
                }
                (Route::Channel(_), None) => Hop::Nowhere,
            };
            Some((hop, len))
        })
    }

    fn follow_subscriptions(&mut self, reactor: &Reactor, machine: &mut impl Machine) {
        let changes = std::iter::from_fn(|| machine.next_subscription());
        match &mut self.multicast {
            Some(multicast) => {
                let listeners = self.link.as_mut().and_then(|link| link.listeners.as_mut());
                multicast.follow_subscriptions(reactor, listeners, changes);
            }
            None => changes.for_each(drop),
        }
    }

    fn drain_outbox(&mut self, reactor: &Reactor) -> Result<(), Error> {
        let mut full = None;
        while let Some(hop) = self.outbox.next_hop() {
            let way = match hop {
                Hop::Island(to) => self.link.as_ref().map(|link| (&link.private, to, None)),
                Hop::Wide(to, from) => self.wide.socket_for(to).map(|socket| (socket, to, from)),
                Hop::Nowhere => None,
            };
            let Some((socket, to, from)) = way else {
                // With nothing else to send, it can wait for the interface.
                if !self.wide.is_open() {
                    break;
                }
                self.outbox.advance(1);
                continue;
            };
            #[cfg(target_os = "linux")]
            if self.inbox.capture.is_none()
                && let sent @ 1.. = socket.scatter(from, self.outbox.scattered())
            {
                self.counters.sends += 1;
                self.send_error.take_if(|_| self.link.is_none());
                self.outbox.advance(sent);
                continue;
            }
            let Some(run) = self.outbox.front(socket.max_segments()) else { break };
            // Beside an island, a proxy that is out of reach is merely silent.
            let is_main = matches!(hop, Hop::Island(_)) || self.link.is_none();
            match socket.send((to, from), run.bytes, run.segment) {
                Ok(()) => {
                    self.counters.sends += 1;
                    self.send_error.take_if(|_| is_main);
                    self.multicast_error.take_if(|_| to.ip().is_multicast());
                    if let Some(capture) = &mut self.inbox.capture {
                        capture.sent((socket.local, from), to, &run);
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.counters.stalls += 1;
                    full = Some(socket.socket.key());
                    break;
                }
                // The device has just refused offload, so the same datagrams go one by one.
                Err(_) if run.count > socket.max_segments() => continue,
                Err(error) => {
                    self.counters.refused += run.count as u64;
                    self.send_error = is_main.then_some(error.kind()).or(self.send_error);
                    if to.ip().is_multicast() {
                        self.multicast_error = Some(error.kind());
                    }
                    if let (Some(multicast), Hop::Island(_)) = (&mut self.multicast, hop) {
                        multicast.look_soon();
                    }
                }
            }
            self.outbox.advance(run.count);
        }
        let private = self.link.as_mut().map(|link| &mut link.private);
        let waiting = private.into_iter().chain(self.wide.sockets_mut()).try_for_each(|batches| {
            batches.socket.wake_when_writable(reactor, full == Some(batches.socket.key()))
        });
        waiting.map_err(Error::io("wait for room to send"))
    }

    /// Gives `deliver` a bounded share of what the reactor's last wait found.
    pub(crate) fn receive(
        &mut self,
        reactor: &mut Reactor,
        mut deliver: impl FnMut(Remote, &mut [u8]),
    ) {
        let Self { link, wide, inbox, counters, .. } = self;
        reactor.read_each(|_, key| match (wide.has(key), &link) {
            (true, _) => wide.receive(key, inbox, |from, datagram| match from {
                Some(address) => deliver(Remote { side: Side::Wide, address }, datagram),
                None => counters.strays += 1,
            }),
            (false, Some(link)) => link.socket(key).is_some_and(|socket| {
                inbox.read(socket, |meta, datagram| {
                    if link.is_stray(key, meta) {
                        counters.strays += 1;
                    } else if !link.is_echo(meta) {
                        let address = address::to_core(meta.addr);
                        deliver(Remote { side: Side::Island, address }, datagram);
                    }
                })
            }),
            (false, None) => false,
        });
        if let Some(conduits) = &mut wide.conduits {
            conduits.receive(|address, frame| deliver(Remote { side: Side::Wide, address }, frame));
        }
    }

    pub(crate) fn interface(&self) -> Option<&Interface> {
        self.link.as_ref()?.interface()
    }

    pub(crate) fn local_address(&self) -> Option<SocketAddr> {
        self.link.as_ref().map(|link| link.local).or_else(|| self.wide.local_address())
    }

    pub(crate) fn wide(&self) -> &Wide {
        &self.wide
    }

    #[cfg(feature = "sites")]
    pub(crate) fn wide_mut(&mut self) -> &mut Wide {
        &mut self.wide
    }

    pub(crate) fn counters(&self) -> SocketCounters {
        let unjoined = self.multicast.as_ref().map_or(0, Multicast::unjoined) as u64;
        SocketCounters { unjoined, ..self.counters }
    }

    pub(crate) fn send_error(&self) -> Option<ErrorKind> {
        self.send_error
    }

    pub(crate) fn multicast_error(&self) -> Option<ErrorKind> {
        self.multicast_error
    }

    pub(crate) fn capture_error(&self) -> Option<&Error> {
        self.inbox.capture.as_ref()?.error()
    }
}

/// Every local address of the same IP version as `like`.
fn wildcard(like: SocketAddr, port: u16) -> SocketAddr {
    match like {
        SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, port).into(),
        SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, port).into(),
    }
}

/// What is sent to every local address is answered from loopback.
pub(crate) fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}
