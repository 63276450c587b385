//! What can be chosen about a peer.

use alloc::vec::Vec;

use crate::transport::Limits;
use crate::wire::MAX_DATAGRAM;
use crate::{Address, ConfigError, Duration, Ticket};

/// The settings of a [`Peer`](crate::Peer). Start from [`Config::new`] and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The world to enter.
    pub ticket: Ticket,
    /// Whether the peer is only passing through, as a one-shot command is. A visitor reads and
    /// writes like any peer, but nobody catches up from it or takes its word for a flush.
    pub visitor: bool,
    /// Whether to join every light-weight group that the peer hears of, and so see the whole world,
    /// as it does by default.
    pub all_groups: bool,
    /// The most memory that the peer may take, in bytes: 1 GiB by default, and at least 1 MiB.
    pub memory_budget: usize,
    /// The most that congestion control may let the peer send, in bytes a second:
    /// 1 GB by default, and at least 10 kB.
    pub max_rate: u64,
    /// The size of the largest datagram, from 640 bytes to the default of 1,200.
    pub max_datagram: usize,
    /// How long to look for other peers before starting the world: a second by default.
    pub patience: Duration,
    /// The proxies to reach the world through, of which the first that answers is used.
    pub proxies: Vec<Address>,
    /// Whether to multicast, as it does by default, whatever the proxies.
    pub multicast: bool,
}

impl Config {
    /// The least that [`max_datagram`](Self::max_datagram) can be.
    pub const SMALLEST_DATAGRAM: usize = 640;

    /// The defaults, for the world of `ticket`.
    pub fn new(ticket: Ticket) -> Self {
        Self {
            ticket,
            visitor: false,
            all_groups: true,
            memory_budget: 1 << 30,
            max_rate: 1_000_000_000,
            max_datagram: MAX_DATAGRAM,
            patience: Duration::from_secs(1),
            proxies: Vec::new(),
            multicast: true,
        }
    }

    pub(super) fn limits(&self) -> Limits {
        Limits { memory: self.memory_budget, rate: self.max_rate, datagram: self.max_datagram }
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        if self.memory_budget < 1 << 20 {
            Err(ConfigError::MemoryBudget)
        } else if self.max_rate < 10_000 {
            Err(ConfigError::Rate)
        } else if !(Self::SMALLEST_DATAGRAM..=MAX_DATAGRAM).contains(&self.max_datagram) {
            Err(ConfigError::DatagramSize)
        } else if !self.multicast && self.proxies.is_empty() {
            Err(ConfigError::NoWay)
        } else {
            Ok(())
        }
    }
}
