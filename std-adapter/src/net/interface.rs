//! Choosing the network interface that multicast uses.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr, SocketAddrV6};

use crate::{Error, InterfaceChoice};

/// How container runtimes and hypervisors name links that end inside the machine.
const VIRTUAL_PREFIXES: [&str; 12] = [
    "docker",
    "podman",
    "br-",
    "virbr",
    "lxcbr",
    "lxdbr",
    "cni",
    "veth",
    "vEthernet",
    "vmnet",
    "vboxnet",
    "bridge",
];

/// Reserved for documentation, so only a default route leads there.
const BEYOND_THE_LINK: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1);

/// A network interface, and the address on it that a peer sends from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interface {
    /// The system's name for it.
    pub name: String,
    /// The system's number for it, which changes when it is made again.
    pub index: u32,
    /// One of its addresses.
    pub address: IpAddr,
}

impl Interface {
    pub(super) fn listed(listed: if_addrs::Interface) -> Self {
        Self { index: listed.index.unwrap_or(0), address: listed.ip(), name: listed.name }
    }

    /// `ip` and `port` as seen from this interface: link-local IPv6 means nothing without one.
    pub(crate) fn scoped(&self, ip: IpAddr, port: u16) -> SocketAddr {
        match ip {
            IpAddr::V6(ip) if ip.is_multicast() || ip.is_unicast_link_local() => {
                SocketAddrV6::new(ip, port, 0, self.index).into()
            }
            ip => SocketAddr::new(ip, port),
        }
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name.escape_debug(), self.address)
    }
}

/// What an interface is needed for.
#[derive(Clone, Debug)]
pub(super) struct Requirement {
    pub(super) choice: InterfaceChoice,
    /// The world's multicast address, which also fixes the IP version.
    pub(super) group: SocketAddr,
    /// Whether datagrams will cross routers, which a link-local source cannot.
    pub(super) routed: bool,
}

impl Requirement {
    /// The interface that meets this requirement best right now.
    pub(super) fn find(&self) -> Result<Interface, Error> {
        let present = if_addrs::get_if_addrs().map_err(Error::io("list network interfaces"))?;
        let present: Vec<_> = present.into_iter().map(Candidate::from).collect();
        self.choose(&present, self.routed_source())
    }

    /// The local address that the routing table favours.
    fn routed_source(&self) -> Option<IpAddr> {
        // Every IPv6 link has a multicast route, so asking for the group would tell nothing.
        let target = match self.group {
            SocketAddr::V4(_) => self.group,
            SocketAddr::V6(_) => SocketAddr::new(BEYOND_THE_LINK.into(), self.group.port()),
        };
        super::system::source_for(target).ok()
    }

    fn choose(&self, present: &[Candidate], source: Option<IpAddr>) -> Result<Interface, Error> {
        let on_route = present
            .iter()
            .find(|candidate| Some(candidate.interface.address) == source)
            .map(|candidate| candidate.interface.index);
        let best = present
            .iter()
            .filter(|candidate| self.names(candidate) && self.can_use(candidate))
            .min_by_key(|candidate| {
                let Interface { index, address, .. } = candidate.interface;
                (candidate.rank(on_route), index, !self.suits(address))
            });
        if let Some(best) = best {
            return Ok(best.interface.clone());
        }

        let wanted = self.choice.clone();
        let exists = present.iter().any(|candidate| self.names(candidate));
        let present = present.iter().map(Candidate::to_string).collect();
        Err(if exists {
            let ipv6 = self.group.is_ipv6();
            Error::InterfaceUnusable { wanted, ipv6, present }
        } else {
            Error::InterfaceMissing { wanted, present }
        })
    }

    fn names(&self, candidate: &Candidate) -> bool {
        match &self.choice {
            InterfaceChoice::Automatic => true,
            InterfaceChoice::Name(name) => candidate.interface.name == *name,
            InterfaceChoice::Address(address) => candidate.interface.address == *address,
        }
    }

    fn can_use(&self, candidate: &Candidate) -> bool {
        let address = candidate.interface.address;
        // Linux has no route for IPv6 multicast on loopback.
        let unroutable = cfg!(target_os = "linux") && address == Ipv6Addr::LOCALHOST;
        candidate.up && address.is_ipv6() == self.group.is_ipv6() && !unroutable
    }

    /// On one link, IPv6's link-local address is best: the others expire and rotate.
    fn suits(&self, address: IpAddr) -> bool {
        match address {
            IpAddr::V4(address) => !address.is_link_local(),
            IpAddr::V6(address) => address.is_unicast_link_local() != self.routed,
        }
    }
}

/// One address of one interface, as the system lists it.
struct Candidate {
    interface: Interface,
    up: bool,
    tunnel: bool,
}

/// How likely other peers are to be found on an interface, best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    OnRoute,
    Ordinary,
    Loopback,
    /// Behind loopback, which stays when containers and tunnels come and go.
    Virtual,
}

impl Candidate {
    fn rank(&self, on_route: Option<u32>) -> Rank {
        let Interface { name, address, .. } = &self.interface;
        if self.tunnel {
            // A VPN often takes the default route, and rarely carries multicast.
            Rank::Virtual
        } else if on_route == Some(self.interface.index) {
            Rank::OnRoute
        } else if address.is_loopback() {
            Rank::Loopback
        } else if VIRTUAL_PREFIXES.iter().any(|p| name.starts_with(p)) {
            Rank::Virtual
        } else {
            Rank::Ordinary
        }
    }
}

impl From<if_addrs::Interface> for Candidate {
    fn from(listed: if_addrs::Interface) -> Self {
        Self {
            up: listed.is_oper_up(),
            tunnel: listed.is_p2p(),
            interface: Interface::listed(listed),
        }
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.up { "" } else { " down" };
        write!(f, "{}{state}", self.interface)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const V4: &str = "239.255.0.1:5004";
    const V6: &str = "[ff12::1]:5004";

    fn laptop() -> Vec<Candidate> {
        [
            (1, "lo", "127.0.0.1"),
            (2, "docker0", "172.17.0.1"),
            (3, "eth0", "10.0.0.2"),
            (3, "eth0", "fd00::2"),
            (3, "eth0", "fe80::2"),
            (4, "wlan0", "10.0.1.2"),
            (5, "tun0", "10.8.0.2"),
        ]
        .map(|(index, name, address)| Candidate {
            interface: Interface { name: name.into(), index, address: address.parse().unwrap() },
            up: true,
            tunnel: name == "tun0",
        })
        .into()
    }

    fn automatic(group: &str) -> Requirement {
        Requirement {
            choice: InterfaceChoice::Automatic,
            group: group.parse().unwrap(),
            routed: false,
        }
    }

    fn chosen(requirement: &Requirement, present: &[Candidate], source: &str) -> String {
        match requirement.choose(present, source.parse().ok()) {
            Ok(interface) => interface.to_string(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_route_wins_unless_it_is_a_tunnel() {
        let any = automatic(V4);
        assert_eq!(chosen(&any, &laptop(), "10.0.1.2"), "wlan0 (10.0.1.2)");
        assert_eq!(chosen(&any, &laptop(), "10.8.0.2"), "eth0 (10.0.0.2)");
        assert_eq!(chosen(&any, &laptop(), ""), "eth0 (10.0.0.2)");
    }

    #[test]
    fn offline_means_loopback_and_not_a_container_bridge() {
        let mut present = laptop();
        for candidate in &mut present {
            candidate.up = !matches!(candidate.interface.index, 3 | 4);
        }
        assert_eq!(chosen(&automatic(V4), &present, ""), "lo (127.0.0.1)");
    }

    #[test]
    fn the_ipv6_source_reaches_as_far_as_the_group() {
        let mut any = automatic(V6);
        assert_eq!(chosen(&any, &laptop(), ""), "eth0 (fe80::2)");
        any.routed = true;
        assert_eq!(chosen(&any, &laptop(), ""), "eth0 (fd00::2)");
    }

    #[test]
    fn an_explicit_choice_is_obeyed_or_refused() {
        let ask = |group, choice: &str| {
            let choice = choice.parse().unwrap();
            let requirement = Requirement { choice, ..automatic(group) };
            chosen(&requirement, &laptop(), "10.0.0.2")
        };
        assert_eq!(ask(V4, "docker0"), "docker0 (172.17.0.1)");
        assert_eq!(ask(V4, "10.8.0.2"), "tun0 (10.8.0.2)");
        assert!(ask(V6, "wlan0").starts_with("cannot use interface \"wlan0\" for IPv6"));
        assert!(ask(V4, "eth\x1b9").starts_with("cannot find interface \"eth\\u{1b}9\""));
    }
}
