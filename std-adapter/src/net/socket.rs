//! One UDP socket that moves many datagrams in a system call.

use std::io::{self, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use quinn_udp::{RecvMeta, Transmit, UdpSocketState};
use socket2::{Domain, Protocol, Socket, Type};

use super::capture::Capture;
use crate::reactor::{Reactor, Watched, may_have_more};

/// Receive buffer sizes to try. Linux trims a request to its limit, where the BSDs refuse it.
pub(super) const RECEIVE_BUFFERS: [usize; 3] = [8 << 20, 4 << 20, 1 << 20];

/// Less than a network card's usual queue, so that a slow link fills this buffer, which is
/// reported, before it overflows that queue, which is not.
const SEND_BUFFER: usize = 512 << 10;

/// Room for any UDP payload, which is also the most that the kernel coalesces into one read.
const SLOT: usize = 1 << 16;
const SLOTS: usize = quinn_udp::BATCH_SIZE;
/// Batches read in one call, so that a flood starves neither sending nor the caller.
const RECEIVE_BATCHES: usize = 4;

/// A UDP socket for `address`, not yet bound, with large buffers where the system allows them.
pub(super) fn unbound(address: SocketAddr) -> io::Result<Socket> {
    let domain = Domain::for_address(address);
    let socket = Socket::new(domain, Type::DGRAM, Some(Protocol::UDP))?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    // Smaller buffers cost only speed.
    let _ = RECEIVE_BUFFERS.into_iter().find(|&size| socket.set_recv_buffer_size(size).is_ok());
    let _ = socket.set_send_buffer_size(SEND_BUFFER);
    Ok(socket)
}

/// A socket on a free port of 127.0.0.1.
pub(crate) fn loopback() -> io::Result<Socket> {
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
    let socket = unbound(address)?;
    socket.bind(&address.into())?;
    Ok(socket)
}

/// A bound socket with whatever offloads the system has.
pub(super) struct BatchSocket {
    pub(super) socket: Watched,
    pub(super) local: SocketAddr,
    offloads: UdpSocketState,
}

impl BatchSocket {
    pub(super) fn new(socket: Socket, reactor: &Reactor, key: usize) -> io::Result<Self> {
        let offloads = UdpSocketState::new((&socket).into())?;
        let socket = reactor.watch(socket.into(), key)?;
        Ok(Self { local: socket.local_addr()?, socket, offloads })
    }

    /// How many datagrams one send may hold. It falls to 1 once a device refuses more.
    pub(super) fn max_segments(&self) -> usize {
        self.offloads.max_gso_segments()
    }

    /// Sends `bytes` as datagrams of `segment` bytes each, of which the last may be shorter.
    pub(super) fn send(
        &self,
        (to, from): (SocketAddr, Option<IpAddr>),
        bytes: &[u8],
        segment: usize,
    ) -> io::Result<()> {
        let transmit = Transmit {
            destination: to,
            ecn: None,
            contents: bytes,
            segment_size: (segment < bytes.len()).then_some(segment),
            src_ip: from,
        };
        self.socket.try_io(|| self.offloads.try_send((&*self.socket).into(), &transmit))
    }
}

/// The memory that datagrams are read into. Pages that no datagram reaches are never touched.
pub(super) struct Inbox {
    bytes: Box<[u8]>,
    meta: [RecvMeta; SLOTS],
    /// It sees each datagram before that is decrypted in place.
    pub(super) capture: Option<Box<Capture>>,
}

impl Inbox {
    pub(super) fn new() -> Self {
        Self {
            bytes: vec![0; SLOT * SLOTS].into(),
            meta: [RecvMeta::default(); SLOTS],
            capture: None,
        }
    }

    /// Hands over a bounded share of what has arrived, and says whether more may be waiting.
    pub(super) fn read(
        &mut self,
        from: &BatchSocket,
        mut deliver: impl FnMut(&RecvMeta, &mut [u8]),
    ) -> bool {
        (0..RECEIVE_BATCHES)
            .all(|_| self.read_once(from, &mut deliver).unwrap_or_else(may_have_more))
    }

    fn read_once(
        &mut self,
        from: &BatchSocket,
        mut deliver: impl FnMut(&RecvMeta, &mut [u8]),
    ) -> io::Result<bool> {
        let mut slots = self.bytes.as_chunks_mut::<SLOT>().0.iter_mut();
        let mut slots: [_; SLOTS] =
            std::array::from_fn(|_| IoSliceMut::new(slots.next().map_or(&mut [], |slot| slot)));
        let BatchSocket { socket, local, offloads } = from;
        let filled =
            socket.try_io(|| offloads.recv((&**socket).into(), &mut slots, &mut self.meta))?;
        for (slot, meta) in slots.iter_mut().zip(&self.meta).take(filled) {
            if let Some(capture) = &mut self.capture {
                capture.received(*local, meta, &slot[..meta.len]);
            }
            // An empty datagram has a stride of zero.
            for datagram in slot[..meta.len].chunks_mut(meta.stride.max(1)) {
                deliver(meta, datagram);
            }
        }
        // Elsewhere quinn-udp may read one datagram at a time, whatever its batch size.
        Ok(filled == SLOTS || !cfg!(target_os = "linux"))
    }
}
