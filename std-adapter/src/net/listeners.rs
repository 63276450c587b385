//! The sockets on the shared port, over which a peer's multicast memberships are spread.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::{IpAddr, SocketAddr};

use dive_core::Channel;
use quinn_udp::RecvMeta;
use socket2::{SockRef, Socket};

use super::Interface;
use super::socket::{BatchSocket, unbound};
use crate::reactor::Reactor;

/// Each address is joined by exactly one socket, so that no datagram arrives twice.
///
/// How many a socket can hold depends on the system, its settings and the IP version (20 for IPv4
/// on Linux), so a socket is filled until it refuses.
pub(super) struct Listeners {
    interface: Interface,
    /// By key in the reactor. A socket is closed when its last address is left.
    sockets: Vec<Option<Listener>>,
    /// The key of the socket that has joined each address.
    homes: HashMap<IpAddr, usize>,
    /// The keys of the sockets that are not known to be full.
    roomy: BTreeSet<usize>,
}

struct Listener {
    batches: BatchSocket,
    memberships: usize,
}

impl Listeners {
    pub(super) fn new(interface: Interface) -> Self {
        Self { interface, sockets: Vec::new(), homes: HashMap::new(), roomy: BTreeSet::new() }
    }

    pub(super) fn interface(&self) -> &Interface {
        &self.interface
    }

    pub(super) fn socket(&self, key: usize) -> Option<&BatchSocket> {
        Some(&self.sockets.get(key)?.as_ref()?.batches)
    }

    /// Starts to hear `address`, which must not be joined already.
    pub(super) fn join(&mut self, reactor: &Reactor, address: IpAddr) -> io::Result<()> {
        let taker = self.roomy.iter().copied().find(|&key| {
            let socket = self.socket(key).map(|batches| SockRef::from(&*batches.socket));
            socket.is_some_and(|socket| set_member(&socket, &self.interface, address, true).is_ok())
        });
        let key = match taker {
            Some(key) => key,
            None => self.open(reactor, address)?,
        };
        // The address was acceptable, so the sockets that refused it are full.
        self.roomy = if taker.is_some() { self.roomy.split_off(&key) } else { [key].into() };
        self.homes.insert(address, key);
        if let Some(listener) = &mut self.sockets[key] {
            listener.memberships += 1;
        }
        Ok(())
    }

    /// Stops hearing `address`, if it was joined.
    pub(super) fn leave(&mut self, address: IpAddr) {
        let Some(key) = self.homes.remove(&address) else { return };
        match &mut self.sockets[key] {
            Some(Listener { batches, memberships }) if *memberships > 1 => {
                *memberships -= 1;
                // This fails only if the interface has gone, and these sockets soon go with it.
                let socket = SockRef::from(&*batches.socket);
                let _ = set_member(&socket, &self.interface, address, false);
                self.roomy.insert(key);
            }
            last => {
                *last = None;
                self.roomy.remove(&key);
            }
        }
    }

    /// Whether this came by unicast, which could be from anywhere, over an interface that only
    /// another program has joined, or to an address that has been left since.
    pub(super) fn is_stray(&self, key: usize, meta: &RecvMeta) -> bool {
        meta.dst_ip.is_some_and(|ip| self.homes.get(&ip) != Some(&key))
            || meta.interface_index.is_some_and(|index| index != self.interface.index)
    }

    /// Makes a socket that has joined `address`, and returns its key.
    fn open(&mut self, reactor: &Reactor, address: IpAddr) -> io::Result<usize> {
        let socket = on_shared_port(SocketAddr::new(address, Channel::PORT))?;
        set_member(&socket, &self.interface, address, true)?;
        let key = self.sockets.iter().position(Option::is_none).unwrap_or(self.sockets.len());
        let batches = BatchSocket::new(socket, reactor, key)?;
        self.sockets.resize_with(self.sockets.len().max(key + 1), || None);
        self.sockets[key] = Some(Listener { batches, memberships: 0 });
        Ok(key)
    }
}

/// A socket on the port of `group`, which hears no multicast until it joins some.
fn on_shared_port(group: SocketAddr) -> io::Result<Socket> {
    let socket = unbound(group)?;
    socket.set_reuse_address(true)?;
    #[cfg(all(unix, not(target_os = "linux")))]
    socket.set_reuse_port(true)?;
    // Linux would also deliver every group that any other socket on this port has joined. Before
    // 4.20 it has no such option for IPv6, and those are then dropped as strays.
    #[cfg(target_os = "linux")]
    let _ = match group {
        SocketAddr::V4(_) => socket.set_multicast_all_v4(false),
        SocketAddr::V6(_) => socket.set_multicast_all_v6(false),
    };
    socket.bind(&super::wildcard(group, group.port()).into())?;
    Ok(socket)
}

fn set_member(socket: &Socket, on: &Interface, group: IpAddr, member: bool) -> io::Result<()> {
    match (group, on.address, member) {
        (IpAddr::V6(group), _, true) => socket.join_multicast_v6(&group, on.index),
        (IpAddr::V6(group), _, false) => socket.leave_multicast_v6(&group, on.index),
        (IpAddr::V4(group), IpAddr::V4(own), true) => socket.join_multicast_v4(&group, &own),
        (IpAddr::V4(group), IpAddr::V4(own), false) => socket.leave_multicast_v4(&group, &own),
        (IpAddr::V4(_), IpAddr::V6(_), _) => Err(io::ErrorKind::AddrNotAvailable.into()),
    }
}
