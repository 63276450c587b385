//! Settings

use alloc::vec::Vec;
use core::ffi::c_char;
use core::mem::offset_of;

use dive_core::proxy::{Admission, ProxyConfig};
use dive_core::{Address, Config, Duration, Ticket};

use crate::boundary::{Growable, array};
use crate::datagram::dive_address;
use crate::failure::Outcome;
use crate::result::dive_bool;

/// What can be chosen about a peer. Growable. Zero or NULL is the default of every member, so
/// clear it with memset and set what you need. A NULL `dive_config` means all the defaults.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_config {
    /// The most memory that the peer may take, in bytes: 1 GiB by default, and at least 1 MiB.
    pub memory_budget: u64,
    /// The most that it sends, in bytes a second: 1 GB by default, and at least 10 kB.
    pub max_rate: u64,
    /// How long it looks for other peers before starting the world: a second by default.
    pub patience: u64,
    /// The size of its largest datagram, from 640 bytes to the default of 1,200.
    pub max_datagram: u32,
    /// It is only passing through: nobody catches up from it or takes its word for a flush.
    pub visitor: dive_bool,
    /// Host level: a world's name means the open world, which anyone can read and write.
    pub open: dive_bool,
    /// Host level: use IPv6. Peers meet only those on the same IP version.
    pub ipv6: dive_bool,
    /// Host level: how far multicast travels. The default of 1 is the local link, and each one
    /// more, up to 255, crosses a router.
    pub hops: u32,
    /// Host level: use no multicast, but the test relay on this port of 127.0.0.1.
    pub relay_port: u32,
    /// Host level: the name or address of the network interface. By default the best is chosen.
    pub interface_name: *const c_char,
    /// It joins only the light-weight groups that it asks for, and not every one that it hears of.
    pub only_chosen_groups: dive_bool,
    /// It uses only its proxies, and never multicasts.
    pub no_multicast: dive_bool,
    /// Host level: use only these proxies, and no multicast: "HOST:PORT", or several with commas
    /// between. By default the ticket's proxies are used beside multicast.
    pub via: *const c_char,
    /// Sans-IO level: the addresses of its proxies, of which the first that answers is used.
    pub proxies: *const dive_address,
    /// How many those are.
    pub proxy_count: usize,
    /// For a proxy: how many clients and links it admits, 4,096 by default.
    pub max_clients: u32,
    /// For a proxy: it also admits clients that have no token, which makes an open relay.
    pub admit_anyone: dive_bool,
    /// Host level: name servers, each "HOST:PORT" or "multicast", with commas between. With any,
    /// and without `via`, `dive_start` waits for their answer and uses the proxies in it.
    pub names: *const c_char,
    /// Host level: write every datagram to this pcap file, which only its owner can read. An
    /// earlier capture there is replaced, and any other file is refused.
    pub pcap: *const c_char,
    /// Host level: the directory in which to keep the world. It is made if need be.
    pub store: *const c_char,
}

// SAFETY: its members are integers and pointers.
unsafe impl Growable for dive_config {
    const FIRST_SIZE: usize = offset_of!(Self, store) + size_of::<*const c_char>();
}

impl dive_config {
    pub(crate) unsafe fn for_peer(&self, ticket: Ticket) -> Outcome<Config> {
        let mut config = Config::new(ticket);
        let size = |bytes: u64| usize::try_from(bytes).unwrap_or(usize::MAX);
        config.visitor = self.visitor != 0;
        config.all_groups = self.only_chosen_groups == 0;
        config.memory_budget = chosen(self.memory_budget).map_or(config.memory_budget, size);
        config.max_rate = chosen(self.max_rate).unwrap_or(config.max_rate);
        config.max_datagram = chosen(self.max_datagram).map_or(config.max_datagram, size);
        config.patience = chosen(self.patience).map_or(config.patience, Duration::from_micros);
        (config.proxies, config.multicast) = (self.addresses()?, self.no_multicast == 0);
        Ok(config)
    }

    pub(crate) unsafe fn for_proxy(&self, admission: Admission) -> Outcome<ProxyConfig> {
        let mut config = ProxyConfig::new(admission);
        if self.admit_anyone != 0 {
            config.admission.admit_anyone();
        }
        (config.links, config.multicast) = (self.addresses()?, self.no_multicast == 0);
        config.max_clients = chosen(self.max_clients).map_or(config.max_clients, |n| n as usize);
        config.client_rate = chosen(self.max_rate).unwrap_or(config.client_rate);
        Ok(config)
    }

    unsafe fn addresses(&self) -> Outcome<Vec<Address>> {
        addresses(self.proxies, self.proxy_count)
    }

    #[cfg(feature = "std")]
    pub(crate) fn ticket(&self, world: &str) -> Outcome<Ticket> {
        Ok(if self.open == 0 { dive_std::invite(world) } else { dive_std::invite_open(world) }?)
    }

    #[cfg(feature = "std")]
    pub(crate) unsafe fn for_network(&self) -> Outcome<dive_std::Options> {
        use core::net::Ipv4Addr;

        use crate::{boundary::string, failure::Failure, result::DIVE_ERROR_CONFIG};

        let refuse = |cause| move |_| Failure::because(DIVE_ERROR_CONFIG, cause);
        let mut options = dive_std::Options::default();
        options.ipv6 = self.ipv6 != 0;
        if let Some(hops) = chosen(self.hops) {
            options.hops = hops.try_into().map_err(refuse("hops must be at most 255"))?;
        }
        if let Some(port) = chosen(self.relay_port) {
            let port = u16::try_from(port).map_err(refuse("a port must be at most 65535"))?;
            options.relay = Some((Ipv4Addr::LOCALHOST, port).into());
        }
        if !self.interface_name.is_null() {
            let Ok(interface) = string(self.interface_name)?.parse();
            options.interface = interface;
        }
        for (list, text) in [(&mut options.via, self.via), (&mut options.names, self.names)] {
            if !text.is_null() {
                *list = string(text)?.split(',').map(|address| address.trim().into()).collect();
            }
        }
        if !self.pcap.is_null() {
            options.pcap = Some(string(self.pcap)?.into());
        }
        Ok(options)
    }
}

/// A setting, unless it is the zero that asks for the default.
pub(crate) fn chosen(setting: impl Into<u64>) -> Option<u64> {
    Some(setting.into()).filter(|&setting| setting != 0)
}

pub(crate) unsafe fn addresses(first: *const dive_address, count: usize) -> Outcome<Vec<Address>> {
    Ok(array(first, count)?.iter().map(|at| Address(at.bytes)).collect())
}
