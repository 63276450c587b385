//! The one hash that a tracker needs. A CRC takes a tenth of the flash that xxHash does.

use crc::{CRC_64_XZ, Crc, NoTable};

/// Not for anything that must resist a search for collisions.
#[inline(never)]
pub(crate) fn crc64(bytes: &[u8]) -> u64 {
    Crc::<u64, NoTable>::new(&CRC_64_XZ).checksum(bytes)
}
