//! A socket beside a host, for the datagrams of machines that have none.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use dive_core::Channel;

use crate::net::{Interface, reachable, speaker};
use crate::{Host, Options};

/// A datagram that cannot leave by then is better lost than late.
const SEND_TIMEOUT: Duration = Duration::from_millis(1);

/// A socket that speaks to one [`Host`] and to its world's channels, and hears only that host.
/// Any thread may use it, while another polls the host.
#[derive(Debug)]
pub struct Outlet {
    socket: UdpSocket,
    host: SocketAddr,
    /// `None` through a relay, or with only proxies.
    interface: Option<Interface>,
    options: Options,
    /// With only proxies: its own address, which the host hears for as long as this lives.
    welcomed: Option<Arc<SocketAddr>>,
}

impl Outlet {
    /// Opens one beside `host`, which was started with `options`. It fails while the host has
    /// neither an interface nor a proxy.
    pub fn open(host: &Host, options: &Options) -> io::Result<Self> {
        let address = host.local_address().ok_or(io::ErrorKind::NetworkDown)?;
        let (interface, mut welcomed) = (host.interface().cloned(), None);
        let socket: UdpSocket = match &interface {
            Some(interface) => speaker(interface, options.hops)?.into(),
            None => UdpSocket::bind((reachable(address).ip(), 0))?,
        };
        if address.ip().is_unspecified() {
            host.network().wide().welcome(welcomed.insert(Arc::new(socket.local_addr()?)));
        }
        socket.set_write_timeout(Some(SEND_TIMEOUT))?;
        Ok(Self { socket, host: reachable(address), interface, options: options.clone(), welcomed })
    }

    /// Whether `host` is still where it was. If not, open another outlet.
    pub fn is_beside(&self, host: &Host) -> bool {
        host.local_address().map(reachable) == Some(self.host)
    }

    /// Sends a datagram to the host alone.
    pub fn send_to_host(&self, datagram: &[u8]) -> io::Result<()> {
        self.socket.send_to(datagram, self.host).map(drop)
    }

    /// Sends a datagram to everyone on a channel. A host with only proxies gets it instead, and
    /// passes on the reports of its trackers.
    pub fn send_to_channel(&self, channel: Channel, datagram: &[u8]) -> io::Result<()> {
        let group = self.options.address_of(channel);
        let to = match &self.interface {
            Some(interface) => interface.scoped(group.ip(), group.port()),
            None if self.welcomed.is_some() => self.host,
            None => self.options.relay.ok_or(io::ErrorKind::NetworkDown)?,
        };
        self.socket.send_to(datagram, to).map(drop)
    }

    /// Waits up to `timeout` for a datagram, and returns it if it is from the host.
    pub fn receive<'a>(&self, buffer: &'a mut [u8], timeout: Duration) -> Option<&'a [u8]> {
        // Zero is not allowed, since the system takes it to mean for ever.
        self.socket.set_read_timeout(Some(timeout.max(Duration::from_micros(1)))).ok()?;
        // An error is the timeout, or word that some earlier datagram was lost.
        let (len, from) = self.socket.recv_from(buffer).ok()?;
        (from.ip() == self.host.ip() && from.port() == self.host.port()).then(|| &buffer[..len])
    }
}
