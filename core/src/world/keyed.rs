//! The registers that only some entities have: scale, types, properties and kinds yet unknown.
//!
//! They are kept as they travel, as bytes, so one merge rule and one hash serve every kind.

use alloc::collections::BTreeMap;
use alloc::collections::btree_map::Entry;
use alloc::vec::Vec;
use core::ops::Range;

use compact_str::CompactString;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::Slot;
use super::places::PlaceMap;
use crate::wire::{Key, RegisterKind, Warrant};
use crate::{EntityId, Stamp};

/// Which keyed register of which row. Sorting puts a row's registers together, by kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) slot: Slot,
    kind: u16,
    pub(super) name: CompactString,
}

impl Place {
    pub(crate) fn new(slot: Slot, key: Key<'_>) -> Self {
        let (kind, name) = (key.kind.0.into(), key.name.into());
        Self { slot, kind, name }
    }

    pub(crate) fn key(&self) -> Key<'_> {
        Key { kind: RegisterKind(self.kind as u8), name: &self.name }
    }

    /// Every place in a row.
    pub(crate) fn all(slot: Slot) -> Range<Self> {
        Self::first(slot, 0)..Self::first(slot, 256)
    }

    pub(super) fn all_of_kind(slot: Slot, kind: RegisterKind) -> Range<Self> {
        Self::first(slot, kind.0.into())..Self::first(slot, u16::from(kind.0) + 1)
    }

    fn first(slot: Slot, kind: u16) -> Self {
        let name = CompactString::const_new("");
        Self { slot, kind, name }
    }
}

pub(crate) struct Register {
    pub(crate) stamp: Stamp,
    /// As it travels: the value, and then a guarded entity's warrant.
    pub(super) bytes: SmallVec<[u8; 16]>,
    is_guarded: bool,
    /// Of the bytes, so that a digest need not read 64 MiB.
    pub(super) hash: u64,
}

impl Register {
    /// Empty once removed. The stamp stays, to beat older values.
    #[inline]
    pub(crate) fn value(&self) -> &[u8] {
        if self.is_guarded { Warrant::strip(&self.bytes) } else { &self.bytes }
    }

    /// The greater wins.
    pub(super) fn rank(&self) -> (Stamp, &[u8]) {
        (self.stamp, &self.bytes)
    }
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(size_of::<Register>() == 48);

#[derive(Default)]
pub(super) struct Keyed {
    registers: PlaceMap<Register>,
    /// A bit for each row that has a register of [`BESIDE_POSE`].
    beside_pose: Vec<u64>,
    /// How many values there are of each size past [`LARGE`].
    large: BTreeMap<usize, usize>,
    memory: usize,
}

const LARGE: usize = 64 << 10;

/// The kinds that are looked for whenever an entity is located, and that few entities have.
const BESIDE_POSE: [RegisterKind; 3] =
    [RegisterKind::SCALE, RegisterKind::MOTION, RegisterKind::OCCLUDED];

fn bit_of(slot: Slot) -> (usize, u64) {
    (slot.0 as usize / 64, 1 << (slot.0 % 64))
}

impl Keyed {
    /// What a register costs: its entry here, and in the sets of what is unsent and untold.
    pub(super) fn cost(name: &str, value: &[u8]) -> usize {
        320 + 3 * name.len() + value.len()
    }

    pub(super) fn get(&self, place: &Place) -> Option<&Register> {
        self.registers.get(place)
    }

    /// False only if a row has no register of this kind. It costs far less than a search.
    #[inline]
    pub(super) fn may_have(&self, slot: Slot, kind: RegisterKind) -> bool {
        let (word, bit) = bit_of(slot);
        !BESIDE_POSE.contains(&kind) || self.beside_pose.get(word).is_some_and(|it| it & bit != 0)
    }

    pub(super) fn range(&self, range: Range<Place>) -> impl Iterator<Item = (&Place, &Register)> {
        self.registers.range(range)
    }

    pub(super) fn set(&mut self, place: Place, (id, stamp): (EntityId, Stamp), value: &[u8]) {
        let (bytes, is_guarded) = (SmallVec::from_slice(value), id.is_guarded());
        let register = Register { stamp, bytes, is_guarded, hash: xxh3_64(value) };
        self.memory += Self::cost(&place.name, value);
        if value.len() > LARGE {
            *self.large.entry(value.len()).or_default() += 1;
        }
        if BESIDE_POSE.contains(&place.key().kind) {
            let (word, bit) = bit_of(place.slot);
            self.beside_pose.resize(self.beside_pose.len().max(word + 1), 0);
            self.beside_pose[word] |= bit;
        }
        let name_len = place.name.len();
        if let Some(old) = self.registers.insert(place, register) {
            self.discount(name_len, old.bytes.len());
        }
    }

    pub(super) fn forget(&mut self, slot: Slot) {
        let (word, bit) = bit_of(slot);
        self.beside_pose.get_mut(word).into_iter().for_each(|it| *it &= !bit);
        while let Some((place, old)) = self.registers.pop_first(slot) {
            self.discount(place.name.len(), old.bytes.len());
        }
    }

    /// The size of the largest value, or zero if all are small.
    pub(super) fn largest(&self) -> usize {
        self.large.last_key_value().map_or(0, |(&len, _)| len)
    }

    fn discount(&mut self, name_len: usize, len: usize) {
        self.memory -= Self::cost("", &[]) + 3 * name_len + len;
        if let Entry::Occupied(mut count) = self.large.entry(len) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    /// Leaves alone what is signed.
    pub(super) fn restamp(&mut self, change: impl Fn(&mut Stamp)) {
        self.registers.for_each_mut(|register| {
            if !register.is_guarded {
                change(&mut register.stamp);
            }
        });
    }

    pub(super) fn memory(&self) -> usize {
        self.memory
    }
}
