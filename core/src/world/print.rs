//! What one register adds to a fingerprint.

use xxhash_rust::xxh3::xxh3_64;

use super::keyed::{Place, Register};
use super::table::{Slot, Table};
use super::{Parts, fixed_writes};
use crate::wire::{Buffer, Change, Write};
use crate::{EntityId, MAX_NAME, Stamp, WorldTime};

/// What one hash covers. The largest is a home.
type Hashed = heapless::Vec<u8, { 25 + 20 + MAX_NAME }>;

/// Of a position, and of a rotation.
const POSE_WEIGHT: usize = 12;

pub(super) struct Print {
    /// Digests with an earlier cut-off leave it out.
    pub(super) date: WorldTime,
    pub(super) hash: u64,
    /// About how many bytes it takes to send.
    pub(super) weight: u64,
}

/// When a home was written. What `ensure` writes has the lowest stamp, but its order tells.
pub(super) fn date_of_home(stamp: Stamp, order: i64) -> WorldTime {
    match stamp {
        Stamp::INITIAL => {
            WorldTime::from_micros(order.max(1).cast_unsigned()).min(WorldTime::LIMIT)
        }
        _ => stamp.time(),
    }
}

impl Print {
    /// Poses later than `cutoff` are not worth hashing, and have none.
    #[inline]
    pub(super) fn fixed(table: &Table, slot: Slot, cutoff: WorldTime, mut visit: impl FnMut(Self)) {
        fixed_writes(table, slot, Parts::all(), |Write { id, stamp, change }| match change {
            Change::Home(home) => {
                let print = Self::new((id, stamp), 0, 24 + home.name.len(), |out| {
                    out.append(&home.parent.to_bytes());
                    out.append(&home.order.to_le_bytes());
                    out.append(home.name.as_bytes());
                });
                visit(Self { date: date_of_home(stamp, home.order), ..print });
            }
            Change::Pose(position, rotation) if stamp.time() > cutoff => {
                let parts = u64::from(position.is_some()) + u64::from(rotation.is_some());
                visit(Self { date: stamp.time(), hash: 0, weight: parts * POSE_WEIGHT as u64 });
            }
            Change::Pose(position, rotation) => {
                if let Some(position) = position {
                    visit(Self::new((id, stamp), 0x10 | position.format.0, POSE_WEIGHT, |out| {
                        out.append(position.words.map(u64::to_le_bytes).as_flattened());
                    }));
                }
                if let Some(rotation) = rotation {
                    visit(Self::new((id, stamp), 0x20 | rotation.format.0, POSE_WEIGHT, |out| {
                        out.append(&rotation.bits.to_le_bytes());
                    }));
                }
            }
            Change::Keyed(..) => {}
        });
    }

    pub(super) fn keyed(id: EntityId, place: &Place, register: &Register) -> Self {
        let key = place.key();
        Self::new((id, register.stamp), 0x30, 8 + key.name.len() + register.bytes.len(), |out| {
            out.append(&[key.kind.0]);
            out.append(&register.hash.to_le_bytes());
            out.append(key.name.as_bytes());
        })
    }

    #[inline]
    fn new(
        (id, stamp): (EntityId, Stamp),
        what: u8,
        weight: usize,
        value: impl FnOnce(&mut Hashed),
    ) -> Self {
        let mut hashed = Hashed::new();
        hashed.append(&id.to_bytes());
        hashed.append(&stamp.time().as_micros().to_le_bytes());
        hashed.append(&stamp.writer().to_le_bytes());
        hashed.append(&[what]);
        value(&mut hashed);
        Self { date: stamp.time(), hash: xxh3_64(&hashed), weight: weight as u64 }
    }
}
