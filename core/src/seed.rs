//! The only randomness that a machine has.

use core::fmt;

use siphasher::sip::SipHasher24;

use crate::Incarnation;
use crate::checksum::crc64;

/// What makes one run of a machine differ from every other. Its identity, and so the uniqueness of
/// its nonces, rests on this: never start two machines from equal seeds.
pub struct Seed {
    pub(crate) incarnation: Incarnation,
    #[cfg(feature = "alloc")]
    pub(crate) secret: [u8; 16],
}

/// The seed was plainly not unique.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the seed is empty or one byte repeated: supply fresh entropy or a unique device id")]
pub struct EmptySeed;

impl Seed {
    /// A seed from 32 fresh random bytes.
    pub fn from_entropy(entropy: [u8; 32]) -> Result<Self, EmptySeed> {
        Self::derive(&entropy, 0)
    }

    /// A seed for a device with no source of entropy: an id that no other device has, such as a
    /// chip's serial number, and a count that is raised *and stored* before every start.
    pub fn from_device(id: &[u8], boot_count: u64) -> Result<Self, EmptySeed> {
        Self::derive(id, boot_count)
    }

    fn derive(unique: &[u8], boot_count: u64) -> Result<Self, EmptySeed> {
        // Zeroed memory and erased flash both look like this.
        if unique.windows(2).all(|pair| pair[0] == pair[1]) {
            return Err(EmptySeed);
        }
        // Multiplying by an odd number is one to one, so no two boots of a device collide.
        let boot = boot_count.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Ok(Self {
            // It is public and need only be unique, so the hash that a tracker has anyway serves.
            incarnation: Incarnation(crc64(unique) ^ boot),
            #[cfg(feature = "alloc")]
            secret: secret(unique, boot_count),
        })
    }
}

fn secret(unique: &[u8], boot_count: u64) -> [u8; 16] {
    let hash = |half| u128::from(SipHasher24::new_with_keys(half, boot_count).hash(unique));
    (hash(1) << 64 | hash(2)).to_le_bytes()
}

impl fmt::Debug for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Seed").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blank_seeds_are_refused() {
        assert!(Seed::from_entropy([0; 32]).is_err());
        assert!(Seed::from_entropy([0xff; 32]).is_err());
        assert!(Seed::from_device(&[], 7).is_err());
        assert!(Seed::from_device(&[0xff; 12], 7).is_err());
    }

    #[test]
    fn devices_and_boots_never_share_an_incarnation() {
        let incarnations: alloc::collections::BTreeSet<_> = (0..100u8)
            .flat_map(|device| (0..100).map(move |boot| ([0xaa, 0xbb, device], boot)))
            .map(|(id, boot)| Seed::from_device(&id, boot).unwrap().incarnation)
            .collect();
        assert_eq!(incarnations.len(), 10_000);
    }
}
