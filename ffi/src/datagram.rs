//! Datagrams
//!
//! What passes between the library and a network that you drive yourself.

#[cfg(feature = "peer")]
use dive_core::{Address, Destination, Transmit};

use crate::result::dive_bool;

/// No datagram is larger.
pub const DIVE_MAX_DATAGRAM: usize = 1200;
/// How many random bytes a peer needs.
pub const DIVE_ENTROPY_SIZE: usize = 32;

#[cfg(feature = "peer")]
const _: () = assert!(DIVE_MAX_DATAGRAM == dive_core::MAX_DATAGRAM);

/// Where a datagram came from, in any form that suits your network. The library only compares
/// addresses and hands them back, so clear the bytes that you do not use.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct dive_address {
    /// There is room for an IPv6 address with its port and scope.
    pub bytes: [u8; 24],
}

/// A datagram to send.
#[repr(C)]
#[derive(Default)]
pub struct dive_datagram {
    /// How many bytes of the buffer it takes. Zero means that there is nothing to send.
    pub len: u32,
    /// Whether it goes to the channel of `group`, and not to `address`.
    pub multicast: dive_bool,
    /// See `dive_ticket_channel`.
    pub group: u64,
    /// An address that you gave to `dive_receive`.
    pub address: dive_address,
}

#[cfg(feature = "peer")]
impl From<Transmit> for dive_datagram {
    #[inline]
    fn from(Transmit { to, len }: Transmit) -> Self {
        let blank = Self { len: len as u32, ..Self::default() };
        match to {
            Destination::Group(group) => Self { multicast: 1, group: group.to_number(), ..blank },
            Destination::Peer(Address(bytes)) => Self { address: dive_address { bytes }, ..blank },
        }
    }
}
