//! The registers that only some entities have: scale, types, properties and kinds yet unknown.
//!
//! They are kept as they travel, as bytes, so one merge rule and one hash serve every kind.

use alloc::collections::BTreeMap;
use core::ops::Range;

use compact_str::CompactString;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::Slot;
use crate::Stamp;
use crate::wire::{Key, RegisterKind};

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
    /// Empty once removed. The stamp stays, to beat older values.
    pub(crate) value: SmallVec<[u8; 16]>,
    /// Of the value, so that a digest need not read 64 MiB.
    pub(super) hash: u64,
}

#[derive(Default)]
pub(super) struct Keyed {
    registers: BTreeMap<Place, Register>,
    memory: usize,
}

impl Keyed {
    /// What a register costs: its entry here, and in the sets of what is unsent and untold.
    pub(super) fn cost(name: &str, value: &[u8]) -> usize {
        320 + 3 * name.len() + value.len()
    }

    pub(super) fn get(&self, place: &Place) -> Option<&Register> {
        self.registers.get(place)
    }

    pub(super) fn range(&self, range: Range<Place>) -> impl Iterator<Item = (&Place, &Register)> {
        self.registers.range(range)
    }

    pub(super) fn set(&mut self, place: Place, stamp: Stamp, value: &[u8]) {
        let register = Register { stamp, value: SmallVec::from_slice(value), hash: xxh3_64(value) };
        let fixed = Self::cost(&place.name, &[]);
        self.memory += fixed + value.len();
        if let Some(old) = self.registers.insert(place, register) {
            self.memory -= fixed + old.value.len();
        }
    }

    pub(super) fn forget(&mut self, slot: Slot) {
        while let Some((place, old)) = self.registers.range(Place::all(slot)).next() {
            self.memory -= Self::cost(&place.name, &old.value);
            self.registers.remove(&place.clone());
        }
    }

    pub(super) fn stamps_mut(&mut self) -> impl Iterator<Item = &mut Stamp> {
        self.registers.values_mut().map(|register| &mut register.stamp)
    }

    pub(super) fn memory(&self) -> usize {
        self.memory
    }
}
