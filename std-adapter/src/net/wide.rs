//! The sockets that reach beyond the island, by whatever route the system has.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;
use std::{io, mem};

use dive_core::{Address, ProxyStatus};

use super::conduit::{Conduits, Entrance};
use super::named::{Named, callable, look_up};
use super::socket::{BatchSocket, Inbox, unbound};
use super::{address, wildcard};
use crate::Error;
use crate::reactor::Reactor;

/// The IPv4 socket's key in the reactor. The IPv6 one has the next.
const FIRST_KEY: usize = 1 << 29;
/// The byte of a core address that numbers the local address which it called, if any.
const CALLED: usize = 23;

#[derive(Default)]
pub(crate) struct Wide {
    /// For IPv4 and IPv6.
    sockets: [Option<BatchSocket>; 2],
    named: Vec<Named>,
    /// Where a proxy listens. A peer hears only the proxies that it calls.
    listening: Option<SocketAddr>,
    /// The local addresses that have been called. An answer from any other would not be taken.
    called: Vec<IpAddr>,
    /// The [outlets](crate::Outlet) beside a peer that has no other socket for them.
    outlets: Mutex<Vec<Weak<SocketAddr>>>,
    pub(super) conduits: Option<Conduits>,
}

impl Wide {
    /// Listens at `name`, a `HOST:PORT`. The host `[::]` takes in IPv4 as well.
    pub(crate) fn listen(reactor: &Reactor, name: &str) -> Result<Self, Error> {
        let mut wide = Self::default();
        let mut listen = || {
            let local = wide.bind(reactor, look_up(name)?[0])?;
            if local.ip() == Ipv6Addr::UNSPECIFIED {
                wide.bind(reactor, (Ipv4Addr::UNSPECIFIED, local.port()).into())?;
            }
            Ok(local)
        };
        let local = listen().map_err(|cause| Error::Listen { address: name.into(), cause })?;
        Ok(Self { listening: Some(local), ..wide })
    }

    /// Looks up a proxy and gets ready to call it. One that fails is still listed, as silent.
    pub(crate) fn add(&mut self, reactor: &Reactor, name: &str) -> Result<(), Error> {
        let found = callable(name).and_then(|found| self.reach(reactor, found));
        self.named.push(Named::new(name, found.as_ref().map_or(Vec::new(), Vec::clone)));
        found.map(drop).map_err(|cause| Error::ProxyAddress { proxy: name.into(), cause })
    }

    /// Adds proxies of which any one will do. A host that is down may have no address meanwhile.
    pub(crate) fn add_any(&mut self, reactor: &Reactor, names: &[String]) -> Result<(), Error> {
        let mut unknown = None;
        for name in names {
            match self.add(reactor, name) {
                Err(Error::ProxyAddress { proxy, cause })
                    if cause.kind() != io::ErrorKind::InvalidInput =>
                {
                    unknown.get_or_insert(Error::ProxyAddress { proxy, cause });
                }
                added => added?,
            }
        }
        unknown.filter(|_| self.addresses().next().is_none()).map_or(Ok(()), Err)
    }

    /// The way in for conduits, which are heard from now on.
    pub(crate) fn entrance(&mut self, reactor: &Reactor) -> Entrance {
        self.conduits.get_or_insert_with(|| Conduits::new(reactor.waker())).entrance.clone()
    }

    /// Adds a proxy that is at the other end of the conduit that this returns.
    #[cfg(feature = "sites")]
    pub(crate) fn add_conduit(&mut self, reactor: &Reactor, name: &str) -> super::Conduit {
        // About what a socket's buffer would hold.
        let (near, far) = super::Conduit::pair(2_048);
        let nowhere = (Ipv4Addr::UNSPECIFIED, self.named.len() as u16).into();
        let address = self.entrance(reactor).take_in(nowhere, near);
        self.named.push(Named::fixed(name, address));
        far
    }

    /// Says whether `to` is a conduit's address, and if so passes the frame on.
    #[inline]
    pub(super) fn carry(&self, to: Address, frame: &[u8]) -> bool {
        self.conduits.as_ref().is_some_and(|conduits| conduits.carry(to, frame))
    }

    /// The addresses of all the proxies that were added.
    pub(crate) fn addresses(&self) -> impl Iterator<Item = Address> {
        self.named.iter().flat_map(|named| &named.addresses).copied()
    }

    /// The same, proxy by proxy, without those that have none.
    pub(crate) fn addresses_by_name(&self) -> Vec<Vec<Address>> {
        let found = self.named.iter().filter(|named| !named.addresses.is_empty());
        found.map(|named| named.addresses.clone()).collect()
    }

    /// Where the proxy of this name was found to be.
    pub(crate) fn addresses_of(&self, name: &str) -> impl Iterator<Item = SocketAddr> {
        let named = self.named.iter().filter(move |named| named.name == name);
        named.flat_map(|named| &named.addresses).map(|&found| address::from_core(found))
    }

    /// Each proxy's name, and the best that any of its addresses has said.
    pub(crate) fn statuses(
        &self,
        of: impl Fn(Address) -> Option<ProxyStatus>,
    ) -> impl Iterator<Item = (&str, ProxyStatus)> {
        self.named.iter().map(move |named| (named.name.as_str(), named.status(&of)))
    }

    /// Looks up again the names of proxies that are not admitting. Says whether any has moved.
    pub(super) fn follow_names(
        &mut self,
        reactor: &Reactor,
        now: Instant,
        of: impl Fn(Address) -> Option<ProxyStatus>,
    ) -> bool {
        let mut moved = false;
        for at in 0..self.named.len() {
            let found = self.named[at].look_again(now, &of);
            if let Some(addresses) = found.and_then(|found| self.reach(reactor, found).ok()) {
                moved |= self.named[at].addresses != addresses;
                self.named[at].addresses = addresses;
            }
        }
        moved
    }

    /// Talks to an outlet for as long as that keeps its address.
    pub(crate) fn welcome(&self, outlet: &Arc<SocketAddr>) {
        let mut outlets = self.outlets();
        outlets.retain(|known| known.strong_count() > 0);
        outlets.push(Arc::downgrade(outlet));
    }

    /// Whether these sockets are a peer's way to an address.
    pub(super) fn reaches(&self, address: Address) -> bool {
        let is_outlet = |to: SocketAddr| {
            let is_it = |outlet: &Weak<SocketAddr>| outlet.upgrade().is_some_and(|at| *at == to);
            to.ip().is_loopback() && self.outlets().iter().any(is_it)
        };
        self.named.iter().any(|named| named.addresses.contains(&address))
            || self.listening.is_none() && is_outlet(address::from_core(address))
    }

    pub(crate) fn local_address(&self) -> Option<SocketAddr> {
        self.listening.or_else(|| self.sockets.iter().flatten().next()?.socket.local_addr().ok())
    }

    pub(super) fn is_open(&self) -> bool {
        self.sockets.iter().any(Option::is_some) || self.conduits.is_some()
    }

    /// Whether a key of the reactor is one of these sockets'.
    pub(super) fn has(&self, key: usize) -> bool {
        (FIRST_KEY..FIRST_KEY + self.sockets.len()).contains(&key)
    }

    pub(super) fn socket_for(&self, to: SocketAddr) -> Option<&BatchSocket> {
        self.sockets[usize::from(to.is_ipv6())].as_ref()
    }

    pub(super) fn sockets_mut(&mut self) -> impl Iterator<Item = &mut BatchSocket> {
        self.sockets.iter_mut().flatten()
    }

    /// Reads as [`Inbox::read`] does. A datagram that is not wanted is from `None`.
    pub(super) fn receive(
        &mut self,
        key: usize,
        inbox: &mut Inbox,
        mut deliver: impl FnMut(Option<Address>, &mut [u8]),
    ) -> bool {
        let Some(socket) = &self.sockets[key - FIRST_KEY] else { return false };
        let mut called = mem::take(&mut self.called);
        let more = inbox.read(socket, |meta, datagram| {
            let mut from = address::to_core(meta.addr);
            match self.listening {
                _ if self.reaches(from) => {}
                None => return deliver(None, datagram),
                Some(local) => {
                    let ip = meta.dst_ip.filter(|_| local.ip().is_unspecified());
                    from.0[CALLED] = ip.map_or(0, |ip| number(&mut called, ip));
                }
            }
            deliver(Some(from), datagram);
        });
        self.called = called;
        more
    }

    /// The address to answer `to` from, unless the system may choose.
    pub(super) fn source(&self, to: Address) -> Option<IpAddr> {
        self.called.get(usize::from(to.0[CALLED]).checked_sub(1)?).copied()
    }

    fn outlets(&self) -> MutexGuard<'_, Vec<Weak<SocketAddr>>> {
        self.outlets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn reach(&mut self, reactor: &Reactor, found: Vec<SocketAddr>) -> io::Result<Vec<Address>> {
        let (mut reached, mut refusal) = (Vec::new(), None);
        for to in found {
            let opened = match self.socket_for(to) {
                Some(_) => Ok(()),
                None => self.bind(reactor, wildcard(to, 0)).map(drop),
            };
            match opened {
                Ok(()) => reached.push(address::to_core(to)),
                Err(error) => refusal = Some(error),
            }
        }
        refusal.filter(|_| reached.is_empty()).map_or(Ok(reached), Err)
    }

    fn bind(&mut self, reactor: &Reactor, local: SocketAddr) -> io::Result<SocketAddr> {
        let (socket, version) = (unbound(local)?, usize::from(local.is_ipv6()));
        socket.bind(&local.into())?;
        let socket = BatchSocket::new(socket, reactor, FIRST_KEY + version)?;
        self.sockets[version].insert(socket).socket.local_addr()
    }
}

/// The place of `ip` among `known`, from 1, or 0 if there is no room for it.
fn number(known: &mut Vec<IpAddr>, ip: IpAddr) -> u8 {
    if known.len() < u8::MAX.into() && !known.contains(&ip) {
        known.push(ip);
    }
    known.iter().position(|&other| other == ip).map_or(0, |at| at as u8 + 1)
}
