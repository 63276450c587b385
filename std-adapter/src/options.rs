//! How a host reaches its world.

use std::convert::Infallible;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use dive_core::Channel;

/// IPv6 multicast scopes, from RFC 4291.
const LINK_SCOPE: u8 = 2;
const SITE_SCOPE: u8 = 5;

/// The interface that the user asked for. Text parses as an address, or else as a name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum InterfaceChoice {
    /// The best one at any moment, down to loopback.
    #[default]
    Automatic,
    /// The one with this name, whatever its address.
    Name(String),
    /// The one that holds this address.
    Address(IpAddr),
}

impl FromStr for InterfaceChoice {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.parse().map_or_else(|_| Self::Name(text.to_owned()), Self::Address))
    }
}

impl fmt::Display for InterfaceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Automatic => f.write_str("any interface"),
            Self::Name(name) => write!(f, "interface {name:?}"),
            Self::Address(address) => write!(f, "interface {address}"),
        }
    }
}

/// How a [`Host`](crate::Host) reaches its world. The default is IPv4 multicast on the local
/// link of the best interface. Start from that, and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The network interface to use.
    pub interface: InterfaceChoice,
    /// Use IPv6, as choosing the interface by an IPv6 address also does. Peers meet only those
    /// on the same IP version.
    pub ipv6: bool,
    /// How far multicast travels: 1 is the local link, and each one more crosses a router.
    /// On IPv6, more than 1 means site scope, which is another address: all peers must agree.
    pub hops: u8,
    /// Use the [`Relay`](crate::Relay) at this address, and no multicast at all.
    pub relay: Option<SocketAddr>,
    /// Use only these proxies, each a `HOST:PORT`, and no multicast or interface at all. The first
    /// that answers is used. Without any, the ticket's proxies are used beside multicast.
    /// A [`ProxyHost`](crate::ProxyHost) links to all of them.
    pub via: Vec<String>,
    /// Name servers, each a `HOST:PORT` or [`Options::MULTICAST`]. With any, and without `via`, a
    /// host asks them before it starts, and uses the proxies that they report beside multicast.
    pub names: Vec<String>,
    /// Write every datagram that a host or a proxy sends or receives to this pcap file, which only
    /// its owner can read. An earlier capture there is replaced, and any other file is refused.
    pub pcap: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            interface: InterfaceChoice::Automatic,
            ipv6: false,
            hops: 1,
            relay: None,
            via: Vec::new(),
            names: Vec::new(),
            pcap: None,
        }
    }
}

impl Options {
    /// Among [`names`](Self::names), whichever servers answer on the local network.
    pub const MULTICAST: &str = "multicast";

    /// The defaults, but through the [`Relay`](crate::Relay) at `address`.
    pub fn relay(address: SocketAddr) -> Self {
        Self { relay: Some(address), ..Self::default() }
    }

    /// The defaults, but only through `proxy`, a `HOST:PORT`.
    pub fn via(proxy: impl ToString) -> Self {
        Self { via: vec![proxy.to_string()], ..Self::default() }
    }

    pub(crate) fn is_routed(&self) -> bool {
        self.hops > 1
    }

    /// Where a channel is, with this IP version and these hops.
    pub fn address_of(&self, channel: Channel) -> SocketAddr {
        let ipv6 = self.ipv6 || matches!(self.interface, InterfaceChoice::Address(IpAddr::V6(_)));
        let ip: IpAddr = match (ipv6, self.is_routed()) {
            (false, _) => channel.ipv4().into(),
            (true, false) => channel.ipv6(LINK_SCOPE).into(),
            (true, true) => channel.ipv6(SITE_SCOPE).into(),
        };
        SocketAddr::new(ip, Channel::PORT)
    }
}
