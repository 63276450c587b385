//! Settings

use core::ffi::c_char;
use core::mem::offset_of;

use dive_core::{Config, Duration, Ticket};

use crate::boundary::Growable;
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
}

// SAFETY: its members are integers and a pointer.
unsafe impl Growable for dive_config {
    const FIRST_SIZE: usize = offset_of!(Self, interface_name) + size_of::<*const c_char>();
}

impl dive_config {
    pub(crate) fn for_peer(&self, ticket: Ticket) -> Config {
        let mut config = Config::new(ticket);
        let size = |bytes: u64| usize::try_from(bytes).unwrap_or(usize::MAX);
        config.visitor = self.visitor != 0;
        config.all_groups = self.only_chosen_groups == 0;
        config.memory_budget = chosen(self.memory_budget).map_or(config.memory_budget, size);
        config.max_rate = chosen(self.max_rate).unwrap_or(config.max_rate);
        config.max_datagram = chosen(self.max_datagram).map_or(config.max_datagram, size);
        config.patience = chosen(self.patience).map_or(config.patience, Duration::from_micros);
        config
    }

    #[cfg(feature = "std")]
    pub(crate) unsafe fn for_network(&self) -> crate::failure::Outcome<dive_std::Options> {
        use core::net::Ipv4Addr;

        use crate::{boundary::string, failure::Failure, result::DIVE_ERROR_CONFIG};

        let refuse = |cause| move |_| Failure::because(DIVE_ERROR_CONFIG, cause);
        let mut options = dive_std::Options { ipv6: self.ipv6 != 0, ..Default::default() };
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
        Ok(options)
    }
}

fn chosen(setting: impl Into<u64>) -> Option<u64> {
    Some(setting.into()).filter(|&setting| setting != 0)
}
