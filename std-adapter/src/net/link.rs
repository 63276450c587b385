//! The sockets of one peer on one interface.

use std::io;
use std::net::{IpAddr, SocketAddr};

use quinn_udp::RecvMeta;
use socket2::Socket;

use super::Interface;
use super::socket::{BatchSocket, loopback, unbound};
use crate::reactor::Reactor;

/// A socket's key in the reactor is its place in [`Link::sockets`].
const PRIVATE: usize = 0;
const SHARED: usize = 1;

pub(super) struct Link {
    /// First the private socket, which sends everything and hears replies; then those that
    /// hear groups on the shared port.
    sockets: Vec<BatchSocket>,
    /// Where the private socket is bound.
    pub(super) local: SocketAddr,
    /// Where datagrams for the world go.
    pub(super) group: SocketAddr,
    /// `None` through a relay.
    pub(super) interface: Option<Interface>,
}

impl Link {
    pub(super) fn multicast(
        reactor: &Reactor,
        interface: Interface,
        group: SocketAddr,
        hops: u8,
    ) -> io::Result<Self> {
        let group = interface.scoped(group.ip(), group.port());
        let sockets = [speaker(&interface, hops)?, listener(&interface, group)?];
        Self::new(reactor, sockets, group, Some(interface))
    }

    pub(super) fn relayed(reactor: &Reactor, relay: SocketAddr) -> io::Result<Self> {
        Self::new(reactor, [loopback()?], relay, None)
    }

    fn new(
        reactor: &Reactor,
        sockets: impl IntoIterator<Item = Socket>,
        group: SocketAddr,
        interface: Option<Interface>,
    ) -> io::Result<Self> {
        let sockets = (PRIVATE..)
            .zip(sockets)
            .map(|(key, socket)| BatchSocket::new(socket, reactor, key))
            .collect::<io::Result<Vec<_>>>()?;
        Ok(Self { local: sockets[PRIVATE].socket.local_addr()?, sockets, group, interface })
    }

    pub(super) fn private(&mut self) -> &mut BatchSocket {
        &mut self.sockets[PRIVATE]
    }

    pub(super) fn socket(&self, key: usize) -> Option<&BatchSocket> {
        self.sockets.get(key)
    }

    /// Whether this is our own multicast, looped back for the sake of other peers on the host.
    pub(super) fn is_echo(&self, meta: &RecvMeta) -> bool {
        meta.addr.port() == self.local.port() && meta.addr.ip() == self.local.ip()
    }

    /// Whether this reached the shared port by unicast, which could be from anywhere, or over
    /// an interface that only another program has joined.
    pub(super) fn is_stray(&self, key: usize, meta: &RecvMeta) -> bool {
        let ours = self.interface.as_ref().map(|interface| interface.index);
        key >= SHARED
            && (meta.dst_ip.is_some_and(|ip| ip != self.group.ip())
                || meta.interface_index.is_some_and(|i| Some(i) != ours))
    }
}

/// A socket on a port of its own, whose multicast leaves by `interface`.
fn speaker(interface: &Interface, hops: u8) -> io::Result<Socket> {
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

/// A socket on the shared port that hears `group` on `interface`.
fn listener(interface: &Interface, group: SocketAddr) -> io::Result<Socket> {
    let socket = unbound(group)?;
    socket.set_reuse_address(true)?;
    #[cfg(all(unix, not(target_os = "linux")))]
    socket.set_reuse_port(true)?;
    // Linux would also deliver every group that any other socket on this port has joined.
    #[cfg(target_os = "linux")]
    match group {
        SocketAddr::V4(_) => socket.set_multicast_all_v4(false)?,
        SocketAddr::V6(_) => socket.set_multicast_all_v6(false)?,
    }
    socket.bind(&super::wildcard(group, group.port()).into())?;
    match (group.ip(), interface.address) {
        (IpAddr::V6(group), _) => socket.join_multicast_v6(&group, interface.index)?,
        (IpAddr::V4(group), IpAddr::V4(address)) => socket.join_multicast_v4(&group, &address)?,
        (IpAddr::V4(_), IpAddr::V6(_)) => return Err(io::ErrorKind::AddrNotAvailable.into()),
    }
    Ok(socket)
}
