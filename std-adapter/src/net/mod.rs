//! Moving datagrams between a machine of the core and real sockets.

mod address;
mod interface;
mod link;
mod outbox;
mod socket;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use dive_core::{Address, Channel, Destination, MAX_DATAGRAM, Transmit};

use self::interface::Requirement;
pub use self::interface::{Interface, InterfaceChoice};
use self::link::Link;
use self::outbox::Outbox;
use self::socket::Inbox;
pub(crate) use self::socket::loopback;
use crate::reactor::Reactor;
use crate::{Error, Options};

/// How often the interfaces are listed again. A failed send brings the next look forward.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);
const CHECK_AFTER_ERROR: Duration = Duration::from_millis(50);

/// Batches moved in one call, each way, so that a flood starves neither sending nor the caller.
const SEND_BATCHES: usize = 8;
const RECEIVE_BATCHES: usize = 4;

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
    /// Datagrams dropped for reaching the shared port by unicast or over another interface.
    pub strays: u64,
    /// Times that the sockets were made again because the interface changed.
    pub rejoins: u64,
}

/// What is needed to make a multicast link again when its interface changes.
struct Multicast {
    requirement: Requirement,
    hops: u8,
    checked: Instant,
    interval: Duration,
}

impl Multicast {
    fn open(&self, reactor: &Reactor, interface: Interface) -> Result<Link, Error> {
        Link::multicast(reactor, interface.clone(), self.requirement.group, self.hops)
            .map_err(|cause| Error::Multicast { interface, cause })
    }
}

pub(crate) struct Network {
    /// `None` while the interface is away.
    link: Option<Link>,
    /// `None` through a relay.
    multicast: Option<Multicast>,
    inbox: Inbox,
    outbox: Outbox,
    counters: SocketCounters,
    /// Why the last send failed, unless one has worked since.
    send_error: Option<ErrorKind>,
}

impl Network {
    /// Joins `channel`, or the relay that `options` names in its place.
    pub(crate) fn open(
        reactor: &Reactor,
        channel: Channel,
        options: &Options,
    ) -> Result<Self, Error> {
        let (link, multicast) = if let Some(relay) = options.relay {
            if relay.ip() != Ipv4Addr::LOCALHOST {
                return Err(Error::RelayAddress(relay));
            }
            let link = Link::relayed(reactor, relay);
            (link.map_err(Error::io("open a socket on 127.0.0.1"))?, None)
        } else {
            let multicast = Multicast {
                requirement: Requirement {
                    choice: options.interface.clone(),
                    group: options.address_of(channel),
                    routed: options.is_routed(),
                },
                hops: options.hops,
                checked: Instant::now(),
                interval: CHECK_INTERVAL,
            };
            let link = multicast.open(reactor, multicast.requirement.find()?)?;
            (link, Some(multicast))
        };
        Ok(Self {
            link: Some(link),
            multicast,
            inbox: Inbox::new(),
            outbox: Outbox::new(),
            counters: SocketCounters::default(),
            send_error: None,
        })
    }

    /// When [`Self::follow_interface`] next has work to do.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.multicast.as_ref().map(|m| m.checked + m.interval)
    }

    /// Moves to whichever interface is now right, and says whether anything changed.
    pub(crate) fn follow_interface(&mut self, reactor: &Reactor, now: Instant) -> bool {
        let due = |multicast: &&mut Multicast| now >= multicast.checked + multicast.interval;
        let Some(multicast) = self.multicast.as_mut().filter(due) else {
            return false;
        };
        (multicast.checked, multicast.interval) = (now, CHECK_INTERVAL);
        let current = self.link.as_ref().and_then(|link| link.interface.clone());
        let best = match multicast.requirement.find() {
            // Being unable to look says nothing about the interface.
            Err(Error::Io { .. }) => return false,
            found => found.ok(),
        };
        if best == current {
            return false;
        }
        // A failure, such as an IPv6 address still on probation, is retried at the next look.
        self.link = best.and_then(|interface| multicast.open(reactor, interface).ok());
        self.counters.rejoins += u64::from(self.link.is_some());
        current.is_some() || self.link.is_some()
    }

    /// Whether sending must wait for room in the buffer, or for the interface to return.
    pub(crate) fn is_stalled(&self) -> bool {
        self.link.is_none() || !self.outbox.is_empty()
    }

    /// Sends a bounded share of what `transmit` gives.
    ///
    /// While stalled it asks for nothing: changes wait in the core, where they coalesce.
    pub(crate) fn send(
        &mut self,
        mut transmit: impl FnMut(&mut [u8; MAX_DATAGRAM]) -> Option<Transmit>,
    ) -> Result<(), Error> {
        let Some(group) = self.link.as_ref().map(|link| link.group) else {
            return Ok(());
        };
        let mut dry = false;
        for _ in 0..SEND_BATCHES {
            if self.outbox.is_empty() {
                dry = self.outbox.fill(|room| {
                    let Transmit { to, len } = transmit(room)?;
                    Some(match to {
                        Destination::Group(_) => (group, len),
                        Destination::Peer(address) => (address::from_core(address), len),
                    })
                });
            }
            self.drain_outbox()?;
            if dry || !self.outbox.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn drain_outbox(&mut self) -> Result<(), Error> {
        let Some(private) = self.link.as_mut().map(Link::private) else {
            return Ok(());
        };
        while let Some(run) = self.outbox.front(private.max_segments()) {
            match private.send(run.to, run.bytes, run.segment) {
                Ok(()) => {
                    self.counters.sends += 1;
                    self.send_error = None;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.counters.stalls += 1;
                    break;
                }
                // The device has just refused offload, so the same datagrams go one by one.
                Err(_) if run.count > private.max_segments() => continue,
                Err(error) => {
                    self.counters.refused += run.count as u64;
                    self.send_error = Some(error.kind());
                    if let Some(multicast) = &mut self.multicast {
                        multicast.interval = CHECK_AFTER_ERROR;
                    }
                }
            }
            self.outbox.advance(run.count);
        }
        let waiting = private.socket.wake_when_writable(!self.outbox.is_empty());
        waiting.map_err(Error::io("wait for room to send"))
    }

    /// Gives `deliver` a bounded share of what the reactor's last wait found.
    pub(crate) fn receive(
        &mut self,
        reactor: &Reactor,
        mut deliver: impl FnMut(Address, &mut [u8]),
    ) {
        let Some(link) = &self.link else { return };
        for (key, socket) in reactor.readable().filter_map(|k| Some((k, link.socket(k)?))) {
            for _ in 0..RECEIVE_BATCHES {
                let more = self.inbox.read(socket, |meta, datagram| {
                    if link.is_stray(key, meta) {
                        self.counters.strays += 1;
                    } else if !link.is_echo(meta) {
                        deliver(address::to_core(meta.addr), datagram);
                    }
                });
                // An error is an empty socket, or word that some earlier datagram was lost.
                if !more.unwrap_or(false) {
                    break;
                }
            }
        }
    }

    pub(crate) fn interface(&self) -> Option<&Interface> {
        self.link.as_ref()?.interface.as_ref()
    }

    pub(crate) fn local_address(&self) -> Option<SocketAddr> {
        self.link.as_ref().map(|link| link.local)
    }

    pub(crate) fn counters(&self) -> SocketCounters {
        self.counters
    }

    pub(crate) fn send_error(&self) -> Option<ErrorKind> {
        self.send_error
    }
}

/// Every local address of the same IP version as `like`.
fn wildcard(like: SocketAddr, port: u16) -> SocketAddr {
    match like {
        SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, port).into(),
        SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, port).into(),
    }
}
