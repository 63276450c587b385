//! Other programs' datagrams, for a bridge that runs beside a [`Host`](crate::Host).

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use crate::Waker;

/// Room for a burst, such as a large key frame.
const BACKLOG: usize = 1_024;
const SOCKET_BUFFER: usize = 4 << 20;
/// How long the thread may outlive its feed.
const LINGER: Duration = Duration::from_millis(100);

/// A UDP port that another program sends to. A thread waits on it, and wakes the host.
pub struct Feed {
    /// The thread ends when this is dropped.
    _socket: Arc<UdpSocket>,
    address: SocketAddr,
    arrivals: Receiver<(SocketAddr, Vec<u8>)>,
}

impl Feed {
    /// Listens at `HOST:PORT`.
    pub fn open(address: &str, waker: Waker) -> io::Result<Self> {
        let socket = Arc::new(UdpSocket::bind(&*preferring_ipv4(address)?)?);
        let address = socket.local_addr()?;
        if address.ip().is_multicast() {
            return Err(io::Error::other("it is a multicast address"));
        }
        // A smaller buffer will do, where the system allows no more.
        let _ = socket2::SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER);
        socket.set_read_timeout(Some(LINGER))?;
        let ((queue, arrivals), shared) = (mpsc::sync_channel(BACKLOG), Arc::clone(&socket));
        std::thread::Builder::new().name("feed".into()).spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while Arc::strong_count(&shared) > 1 {
                if let Ok((len, from)) = shared.recv_from(&mut buffer)
                    && queue.send((from, buffer[..len].into())).is_ok()
                {
                    waker.wake();
                }
            }
        })?;
        Ok(Self { _socket: socket, address, arrivals })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Takes the datagrams that have come, with their senders. It ends even during a flood.
    pub fn arrivals(&self) -> Vec<(SocketAddr, Vec<u8>)> {
        self.arrivals.try_iter().take(BACKLOG).collect()
    }

    /// For the other direction: the address of `HOST:PORT`, and a socket that can send to it.
    pub fn aim(to: &str) -> io::Result<(UdpSocket, SocketAddr)> {
        let to = preferring_ipv4(to)?.into_iter().find(|to| to.port() != 0);
        let to = to.ok_or(io::Error::other("it needs a port"))?;
        let socket = match to {
            SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?,
            SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0))?,
        };
        Ok((socket, to))
    }
}

/// Other programs mean IPv4 by `localhost`, unless they are told otherwise.
fn preferring_ipv4(address: &str) -> io::Result<Vec<SocketAddr>> {
    let mut found = Vec::from_iter(address.to_socket_addrs()?);
    found.sort_by_key(SocketAddr::is_ipv6);
    Ok(found)
}
