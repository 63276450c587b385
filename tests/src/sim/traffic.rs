//! Taking a datagram from its sender to each socket that it reaches.

use std::rc::Rc;

use dive_core::proxy::{Remote, Route, Side};
use dive_core::wire::{Frame, Header};
use dive_core::{Channel, Destination, GroupId, MAX_DATAGRAM};

use super::{Happening, Host, Sim, Socket};

impl Sim {
    pub(super) fn deliver(&mut self, from: Socket, to: Socket, bytes: &[u8]) {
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

    /// Sends from a machine that has two sides.
    pub(super) fn route(&mut self, host: Host, route: Route, bytes: Rc<[u8]>) {
        let (is_island, to) = match route {
            Route::To(to) => (to.side == Side::Island, self.at(to.address)),
            Route::Channel(channel) => (true, self.on_channel(host, channel)),
        };
        self.carry(Socket { is_island, ..self.socket(host) }, to, bytes);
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

    pub(super) fn send(&mut self, from: Host, destination: Destination, bytes: Rc<[u8]>) {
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
}
