//! The sockets of one peer on one interface.

use std::io;
use std::net::{IpAddr, SocketAddr};

use quinn_udp::RecvMeta;
use socket2::Socket;

use super::Interface;
use super::listeners::Listeners;
use super::socket::{BatchSocket, loopback, unbound};
use crate::reactor::Reactor;

/// The private socket's key in the reactor. Listeners count theirs from zero.
const PRIVATE: usize = 1 << 30;

pub(super) struct Link {
    /// The socket that sends everything and hears replies.
    pub(super) private: BatchSocket,
    /// Where the private socket is bound.
    pub(super) local: SocketAddr,
    /// Where datagrams for the world go.
    pub(super) world: SocketAddr,
    /// `None` through a relay.
    pub(super) listeners: Option<Listeners>,
}

impl Link {
    pub(super) fn multicast(
        reactor: &Reactor,
        interface: Interface,
        world: SocketAddr,
        hops: u8,
    ) -> io::Result<Self> {
        let world = interface.scoped(world.ip(), world.port());
        let private = speaker(&interface, hops)?;
        let mut listeners = Listeners::new(interface);
        listeners.join(reactor, world.ip())?;
        Self::new(reactor, private, world, Some(listeners))
    }

    pub(super) fn relayed(reactor: &Reactor, relay: SocketAddr) -> io::Result<Self> {
        Self::new(reactor, loopback()?, relay, None)
    }

    fn new(
        reactor: &Reactor,
        private: Socket,
        world: SocketAddr,
        listeners: Option<Listeners>,
    ) -> io::Result<Self> {
        let private = BatchSocket::new(private, reactor, PRIVATE)?;
        Ok(Self { local: private.local, private, world, listeners })
    }

    /// `None` through a relay.
    pub(super) fn interface(&self) -> Option<&Interface> {
        self.listeners.as_ref().map(Listeners::interface)
    }

    pub(super) fn socket(&self, key: usize) -> Option<&BatchSocket> {
        if key == PRIVATE { Some(&self.private) } else { self.listeners.as_ref()?.socket(key) }
    }

    /// Whether this is our own multicast, looped back for the sake of other peers on the host.
    pub(super) fn is_echo(&self, meta: &RecvMeta) -> bool {
        meta.addr.port() == self.local.port() && meta.addr.ip() == self.local.ip()
    }

    /// Whether this reached the shared port without being asked for.
    pub(super) fn is_stray(&self, key: usize, meta: &RecvMeta) -> bool {
        key != PRIVATE && self.listeners.as_ref().is_some_and(|shared| shared.is_stray(key, meta))
    }
}

/// A socket on a port of its own, whose multicast leaves by `interface`.
pub(crate) fn speaker(interface: &Interface, hops: u8) -> io::Result<Socket> {
    let local = interface.scoped(interface.address, 0);
    let socket = unbound(local)?;
    socket.bind(&local.into())?;
    match interface.address {
        IpAddr::V4(address) => {
            socket.set_multicast_if_v4(&address)?;
            socket.set_multicast_ttl_v4(hops.into())?;
            socket.set_multicast_loop_v4(true)?;
        }
        IpAddr::V6(_) => {
            socket.set_multicast_if_v6(interface.index)?;
            socket.set_multicast_hops_v6(hops.into())?;
            socket.set_multicast_loop_v6(true)?;
        }
    }
    Ok(socket)
}
