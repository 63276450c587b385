//! Each thing that can keep peers apart: its name, what to say of it, and its fix.

use std::fmt;
use std::io::ErrorKind;
use std::net::IpAddr;

use dive_core::Refusal;
use dive_core::{Blockage, Channel, Config, DropReason};

use crate::Interface;
use crate::net::system::WANTED_BUFFER;

/// What IPv4 and UDP add to a datagram.
pub(crate) const HEADERS: usize = 28;

/// What keeps a peer from the others. The last six are found only by a
/// [`Checkup`](crate::Checkup).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// Nothing seems wrong: no other peer is running.
    EmptyWorld,
    /// Peers were heard, but differ in key, sealing or protocol version.
    Mismatch(DropReason),
    /// The interface has gone.
    InterfaceDown,
    /// The system refuses to send, as it does behind a local firewall.
    CannotSend(ErrorKind),
    /// A proxy that the options or the ticket name does not answer.
    ProxySilent,
    /// Such a proxy does not admit this peer, and says why.
    ProxyRefused(Refusal),
    /// The interface cannot be used, or the world is on another, or on the other IP version.
    WrongInterface,
    /// The system has no route for multicast.
    NoMulticastRoute,
    /// Something passes only one way between this machine and a peer.
    Blocked(Blockage),
    /// The interface cannot send the largest datagrams.
    InterfaceMtu,
    /// The path to a peer loses them.
    PathMtu,
    /// The system grants receive buffers that a burst overflows.
    SmallBuffers,
}

impl Cause {
    /// A short, stable name for logs and JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Self::EmptyWorld => "empty-world",
            // One wrong key in 255 has the right id, and fails only when it is tried.
            Self::Mismatch(DropReason::Unauthentic) => DropReason::WrongKey.name(),
            Self::Mismatch(reason) => reason.name(),
            Self::InterfaceDown => "interface-down",
            Self::CannotSend(_) => "cannot-send",
            Self::ProxySilent => "proxy-unreachable",
            Self::ProxyRefused(_) => "proxy-refuses",
            Self::WrongInterface => "wrong-interface",
            Self::NoMulticastRoute => "no-multicast-route",
            Self::Blocked(Blockage::MulticastIn) => "multicast-in-blocked",
            Self::Blocked(Blockage::MulticastOut) => "multicast-out-blocked",
            Self::Blocked(Blockage::Unicast) => "unicast-blocked",
            Self::InterfaceMtu => "interface-mtu",
            Self::PathMtu => "path-mtu",
            Self::SmallBuffers => "small-buffers",
        }
    }
}

/// A cause, with the particulars that its sentence and its fix need.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Trouble {
    EmptyWorld,
    Mismatch(DropReason),
    InterfaceDown,
    CannotSend(ErrorKind),
    /// With the reason, if this machine knows it.
    ProxySilent(String, Option<String>),
    ProxyRefused(String, Refusal),
    /// The error, and where the world was heard instead.
    InterfaceUnusable(String, Option<Interface>),
    WorldElsewhere {
        used: Interface,
        found: Interface,
    },
    /// With no route the interface was a guess, and the world may have been heard on another.
    Unrouted {
        used: Interface,
        found: Option<Interface>,
    },
    MulticastRefused(Interface, ErrorKind),
    Blocked(Blockage, IpAddr),
    InterfaceMtu {
        interface: Interface,
        mtu: usize,
        needed: usize,
    },
    PathMtu {
        to: IpAddr,
        fits: usize,
    },
    SmallBuffers(usize),
}

/// What to do: in words, as a command for root, and as options of `dive`.
#[derive(Default)]
pub(crate) struct Fix {
    pub(crate) words: String,
    pub(crate) command: Option<String>,
    pub(crate) options: Option<String>,
}

impl Fix {
    fn new(words: impl Into<String>) -> Self {
        Self { words: words.into(), ..Self::default() }
    }

    fn command(self, command: Option<String>) -> Self {
        Self { command: command.filter(|_| cfg!(target_os = "linux")), ..self }
    }

    fn options(self, options: Option<String>) -> Self {
        Self { options, ..self }
    }

    fn use_interface(found: &Interface) -> Self {
        let (version, flag) = if found.address.is_ipv6() { (6, " --ipv6") } else { (4, "") };
        let name = word(found).map_or_else(|| found.address.to_string(), str::to_owned);
        Self::new(format!("use {} and IPv{version}", found.name.escape_debug()))
            .options(Some(format!("--interface {name}{flag}")))
    }

    fn add_route(by: &Interface) -> Self {
        let route = match by.address {
            IpAddr::V4(_) => "ip route replace 224.0.0.0/4",
            IpAddr::V6(_) => "ip -6 route add multicast ff00::/8 table local",
        };
        Self::new(format!("route multicast through {}", by.name.escape_debug()))
            .command(word(by).map(|name| format!("{route} dev {name}")))
    }

    /// `raise` the MTU, or else send no more than `fits`.
    fn resize(raise: &str, fits: usize) -> Self {
        match fits >= Config::SMALLEST_DATAGRAM {
            true => {
                Self::new(format!("{raise}, or limit the datagrams of every peer of the world"))
                    .options(Some(format!("--max-datagram {fits}")))
            }
            false => Self::new(raise),
        }
    }
}

impl Trouble {
    pub(crate) fn cause(&self) -> Cause {
        match *self {
            Self::EmptyWorld => Cause::EmptyWorld,
            Self::Mismatch(reason) => Cause::Mismatch(reason),
            Self::InterfaceDown => Cause::InterfaceDown,
            Self::CannotSend(error) => Cause::CannotSend(error),
            Self::ProxySilent(..) => Cause::ProxySilent,
            Self::ProxyRefused(_, why) => Cause::ProxyRefused(why),
            Self::InterfaceUnusable(..) | Self::WorldElsewhere { .. } => Cause::WrongInterface,
            Self::Unrouted { .. } | Self::MulticastRefused(_, ErrorKind::NetworkUnreachable) => {
                Cause::NoMulticastRoute
            }
            Self::MulticastRefused(..) => Cause::Blocked(Blockage::MulticastOut),
            Self::Blocked(blockage, _) => Cause::Blocked(blockage),
            Self::InterfaceMtu { .. } => Cause::InterfaceMtu,
            Self::PathMtu { .. } => Cause::PathMtu,
            Self::SmallBuffers(_) => Cause::SmallBuffers,
        }
    }

    pub(crate) fn fix(&self) -> Fix {
        const OR_PROXY: &str = "If the network will not carry it, run `dive proxy` and name that \
            in the ticket, with `dive invite WORLD --via HOST:PORT`";
        let port = Channel::PORT;
        match self {
            Self::EmptyWorld => Fix::new(format!(
                "check the world's name, and keep a peer in it with `dive peer WORLD`. If one is \
                 running, multicast passes neither way: allow UDP port {port}. {OR_PROXY}"
            )),
            Self::Mismatch(DropReason::NewerVersion) => {
                Fix::new("upgrade libdive on this machine to the release that the others run")
            }
            Self::Mismatch(DropReason::Unsealed) => {
                Fix::new("enter the open world, which anyone on the network can read and write")
                    .options(Some("--open".into()))
            }
            Self::Mismatch(_) => Fix::new(
                "on a machine that is in the world, run `dive invite WORLD > FILE`; copy the file \
                 here, and name the world as @FILE",
            ),
            Self::InterfaceDown | Self::InterfaceUnusable(_, None) => {
                Fix::new("bring the interface up with an address, or choose another")
            }
            Self::CannotSend(_) => Fix::new("let UDP out through this machine's firewall"),
            Self::ProxySilent(..) => Fix::new(
                "check its name and port, that `dive proxy --listen` is running there, and that \
                 routes and firewalls let UDP reach it and come back",
            ),
            Self::ProxyRefused(_, Refusal::Token) => Fix::new(
                "add the line that `dive token WORLD` prints here to the proxy's --tokens file and \
                 restart it, or get a ticket from the user who runs it",
            ),
            Self::ProxyRefused(..) => Fix::new("wait for a client to leave, or use another proxy"),
            Self::InterfaceUnusable(_, Some(found)) | Self::WorldElsewhere { found, .. } => {
                Fix::use_interface(found)
            }
            Self::Unrouted { found: Some(found), .. } => {
                Fix::add_route(found).options(Fix::use_interface(found).options)
            }
            Self::Unrouted { used, .. } if used.address.is_loopback() => {
                Fix::new("connect to a network, or name an interface or a proxy")
            }
            Self::Unrouted { used, .. }
            | Self::MulticastRefused(used, ErrorKind::NetworkUnreachable) => Fix::add_route(used),
            Self::MulticastRefused(..) => Fix::new(format!(
                "let multicast to UDP port {port} out through this machine's firewall"
            )),
            Self::Blocked(Blockage::MulticastIn, _) => Fix::new(format!(
                "let multicast to UDP port {port}, and IGMP or MLD, in through this machine's \
                 firewall, and check the switch's IGMP snooping. {OR_PROXY}"
            )),
            Self::Blocked(Blockage::MulticastOut, _) => Fix::new(format!(
                "let multicast to UDP port {port}, and IGMP or MLD, in through that machine's \
                 firewall, and check the switch or access point. {OR_PROXY}"
            )),
            Self::Blocked(Blockage::Unicast, _) => Fix::new(
                "let UDP from the other peers reach any port, in both machines' firewalls, and \
                 turn off the access point's client isolation; or use only a proxy, with --via",
            ),
            Self::InterfaceMtu { interface, mtu, needed } => {
                Fix::resize("raise it if the link allows", mtu.saturating_sub(HEADERS))
                    .command(word(interface).map(|name| format!("ip link set {name} mtu {needed}")))
            }
            Self::PathMtu { fits, .. } => {
                Fix::resize("raise the MTU of the tunnel or link on the way to 1280", *fits)
            }
            Self::SmallBuffers(_) => Fix::new("raise the system's limit")
                .command(Some(format!("sysctl -w net.core.rmem_max={WANTED_BUFFER}"))),
        }
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EmptyWorld => f.write_str("the world is empty, or its peers are out of reach"),
            Self::Mismatch(reason @ DropReason::WrongKey) => write!(f, "wrong key: {reason}"),
            Self::Mismatch(reason) => write!(f, "{reason}"),
            Self::InterfaceDown => f.write_str("the network interface is down"),
            Self::CannotSend(error) => write!(f, "the system refuses to send: {error}"),
            Self::ProxySilent(name, None) => write!(f, "the proxy {name:?} is not answering"),
            Self::ProxySilent(name, Some(why)) => {
                write!(f, "the proxy {name:?} cannot be reached: {why}")
            }
            Self::ProxyRefused(name, why) => write!(f, "the proxy {name:?} refuses: {why}"),
            Self::InterfaceUnusable(error, _) => f.write_str(error),
            Self::WorldElsewhere { used, found } => {
                write!(f, "peers of this world are on {found}, and this one uses {used}")
            }
            Self::Unrouted { used, found } => {
                write!(f, "there is no route for multicast, so {used} is a guess")?;
                match found {
                    Some(found) => write!(f, ", and peers of this world are on {found}"),
                    None if used.address.is_loopback() => {
                        f.write_str(" that reaches only this machine")
                    }
                    None => Ok(()),
                }
            }
            Self::MulticastRefused(on, ErrorKind::NetworkUnreachable) => {
                write!(f, "there is no route for multicast on {on}")
            }
            Self::MulticastRefused(on, error) => {
                write!(f, "this machine refuses to send multicast on {on}: {error}")
            }
            Self::Blocked(Blockage::MulticastIn, peer) => {
                write!(f, "the peer at {peer} answers, but its multicast does not arrive here")
            }
            Self::Blocked(Blockage::MulticastOut, peer) => {
                write!(f, "the peer at {peer} is heard, but multicast from here does not reach it")
            }
            Self::Blocked(Blockage::Unicast, peer) => {
                write!(f, "multicast passes to the peer at {peer} and back, but unicast does not")
            }
            Self::InterfaceMtu { interface, mtu, needed } => {
                write!(f, "the MTU of {interface} is {mtu}, and full datagrams need {needed}")
            }
            Self::PathMtu { to, fits: 0 } => {
                let least = Config::SMALLEST_DATAGRAM;
                write!(f, "the path to {to} and back loses datagrams of even {least} bytes")
            }
            Self::PathMtu { to, fits } => {
                write!(f, "the path to {to} and back loses full datagrams; {fits} bytes pass")
            }
            Self::SmallBuffers(granted) => {
                let [granted, wanted] = [granted, &WANTED_BUFFER].map(|bytes| bytes >> 10);
                write!(
                    f,
                    "sockets get receive buffers of {granted} KiB where they ask for {wanted} KiB, \
                     so bursts are lost and must be repaired"
                )
            }
        }
    }
}

/// An interface's name, if a shell would take it as it is.
fn word(interface: &Interface) -> Option<&str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    let name = interface.name.as_str();
    (name.starts_with(char::is_alphanumeric) && name.chars().all(is_plain)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_fix_gives_a_shell_an_odd_name() {
        let found = Interface { name: "a;$(b)".into(), index: 2, address: [10, 0, 0, 2].into() };
        let fix = Trouble::Unrouted { used: found.clone(), found: Some(found) }.fix();
        assert_eq!((fix.command, fix.options.unwrap()), (None, "--interface 10.0.0.2".into()));
    }
}
