//! Moving datagrams between a machine of the core and real sockets.

mod address;
mod interface;
mod link;
mod listeners;
mod multicast;
mod outbox;
mod outlet;
mod socket;
mod subscriptions;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Instant;

use dive_core::{Address, Channel, Destination, Peer, Transmit};

pub use self::interface::{Interface, InterfaceChoice};
use self::link::Link;
use self::multicast::Multicast;
use self::outbox::Outbox;
pub use self::outlet::Outlet;
use self::socket::Inbox;
pub(crate) use self::socket::loopback;
use crate::clock::Clock;
use crate::reactor::{Reactor, may_have_more};
use crate::{Error, Options};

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
    /// Datagrams dropped for reaching the shared port by unicast, over another interface, or just
    /// before their group was left.
    pub strays: u64,
    /// Times that the sockets were made again because the interface changed.
    pub rejoins: u64,
    /// Addresses of light-weight groups that are needed now and not heard, because the system
    /// [refuses](Error::Memberships) them or the interface is away.
    pub unjoined: u64,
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
            let multicast = Multicast::new(channel, options);
            let link = multicast.open_best(reactor)?;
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
        self.multicast.as_ref().map(Multicast::deadline)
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

    /// Whether sending must wait for room in the buffer, or for the interface to return.
    pub(crate) fn is_stalled(&self) -> bool {
        self.link.is_none() || !self.outbox.is_empty()
    }

    /// Sends a bounded share of what `peer` has to send, and follows its subscriptions.
    ///
    /// While stalled it asks for nothing: changes wait in the core, where they coalesce.
    pub(crate) fn send(
        &mut self,
        reactor: &Reactor,
        peer: &mut Peer,
        clock: &mut Clock,
    ) -> Result<(), Error> {
        for _ in 0..SEND_BATCHES {
            let dry = self.outbox.is_empty() && self.fill_outbox(peer, clock);
            // Before anything leaves, so that no answer to it can be missed.
            self.follow_subscriptions(reactor, peer);
            self.drain_outbox(reactor)?;
            if dry || self.is_stalled() {
                break;
            }
        }
        Ok(())
    }

    /// Says whether `peer` ran out of datagrams before the outbox ran out of room.
    fn fill_outbox(&mut self, peer: &mut Peer, clock: &mut Clock) -> bool {
        let Some(link) = &self.link else { return true };
        self.outbox.fill(|room| {
            let Transmit { to, len } = peer.transmit(clock.read(), room)?;
            let mut address = link.world;
            match (to, &self.multicast) {
                (Destination::Peer(packed), _) => address = address::from_core(packed),
                (Destination::Group(group), Some(multicast)) => {
                    address.set_ip(multicast.address_of(peer.ticket().channel(group)));
                }
                // A relay carries every group to everyone.
                (Destination::Group(_), None) => {}
            }
            Some((address, len))
        })
    }

    fn follow_subscriptions(&mut self, reactor: &Reactor, peer: &mut Peer) {
        match &mut self.multicast {
            Some(multicast) => {
                let listeners = self.link.as_mut().and_then(|link| link.listeners.as_mut());
                multicast.follow_subscriptions(reactor, listeners, peer);
            }
            None => while peer.next_subscription().is_some() {},
        }
    }

    fn drain_outbox(&mut self, reactor: &Reactor) -> Result<(), Error> {
        let Some(Link { private, .. }) = &mut self.link else {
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
                        multicast.look_soon();
                    }
                }
            }
            self.outbox.advance(run.count);
        }
        let waiting = private.socket.wake_when_writable(reactor, !self.outbox.is_empty());
        waiting.map_err(Error::io("wait for room to send"))
    }

    /// Gives `deliver` a bounded share of what the reactor's last wait found.
    pub(crate) fn receive(
        &mut self,
        reactor: &mut Reactor,
        mut deliver: impl FnMut(Address, &mut [u8]),
    ) {
        reactor.read_each(|_, key| {
            let Some(link) = &self.link else { return false };
            let Some(socket) = link.socket(key) else { return false };
            (0..RECEIVE_BATCHES).all(|_| {
                let more = self.inbox.read(socket, |meta, datagram| {
                    if link.is_stray(key, meta) {
                        self.counters.strays += 1;
                    } else if !link.is_echo(meta) {
                        deliver(address::to_core(meta.addr), datagram);
                    }
                });
                more.unwrap_or_else(may_have_more)
            })
        });
    }

    pub(crate) fn interface(&self) -> Option<&Interface> {
        self.link.as_ref()?.interface()
    }

    pub(crate) fn local_address(&self) -> Option<SocketAddr> {
        self.link.as_ref().map(|link| link.local)
    }

    pub(crate) fn counters(&self) -> SocketCounters {
        let unjoined = self.multicast.as_ref().map_or(0, Multicast::unjoined) as u64;
        SocketCounters { unjoined, ..self.counters }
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
