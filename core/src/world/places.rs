//! Something for each keyed register, found by its row at once, and kept in order within the row.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::{Place, Slot};

/// Up to this many places of one row lie in an array, which is smaller than a tree's node.
const FEW: usize = 16;

enum Places<T> {
    Few(Vec<(Place, T)>),
    #[expect(clippy::box_collection, reason = "it keeps the common case small")]
    Many(Box<BTreeMap<Place, T>>),
}

pub(super) struct PlaceMap<T>(HashMap<Slot, Places<T>, FixedState>);

impl<T> Default for PlaceMap<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T> PlaceMap<T> {
    pub(super) fn get(&self, place: &Place) -> Option<&T> {
        match self.0.get(&place.slot)? {
            Places::Few(few) => few.iter().find(|(other, _)| other == place).map(|(_, item)| item),
            Places::Many(many) => many.get(place),
        }
    }

    /// The places of a range within one row, in order.
    pub(super) fn range(&self, range: Range<Place>) -> impl Iterator<Item = (&Place, &T)> {
        let (few, many) = match self.0.get(&range.start.slot) {
            None => (&[][..], None),
            Some(Places::Few(few)) => {
                let below = |limit| few.partition_point(|(place, _)| place < limit);
                (&few[below(&range.start)..below(&range.end)], None)
            }
            Some(Places::Many(many)) => (&[][..], Some(many.range(range))),
        };
        few.iter().map(|(place, item)| (place, item)).chain(many.into_iter().flatten())
    }

    /// Returns what was there.
    pub(super) fn insert(&mut self, place: Place, item: T) -> Option<T> {
        let places = self.0.entry(place.slot).or_insert(Places::Few(Vec::new()));
        let few = match places {
            Places::Few(few) => few,
            Places::Many(many) => return many.insert(place, item),
        };
        match few.binary_search_by(|(other, _)| other.cmp(&place)) {
            Ok(at) => return Some(core::mem::replace(&mut few[at].1, item)),
            Err(at) if few.len() < FEW => {
                few.reserve_exact(1);
                few.insert(at, (place, item));
            }
            Err(_) => {
                *places = Places::Many(Box::new(few.drain(..).chain([(place, item)]).collect()))
            }
        }
        None
    }

    /// Takes out a row's first place.
    pub(super) fn pop_first(&mut self, slot: Slot) -> Option<(Place, T)> {
        let (first, left) = match self.0.get_mut(&slot)? {
            Places::Few(few) => (Some(few.remove(0)), few.len()),
            Places::Many(many) => (many.pop_first(), many.len()),
        };
        if left == 0 {
            self.0.remove(&slot);
            if self.0.len() * 4 + 64 < self.0.capacity() {
                self.0.shrink_to_fit();
            }
        }
        first
    }

    pub(super) fn for_each_mut(&mut self, mut visit: impl FnMut(&mut T)) {
        for places in self.0.values_mut() {
            match places {
                Places::Few(few) => few.iter_mut().for_each(|(_, item)| visit(item)),
                Places::Many(many) => many.values_mut().for_each(&mut visit),
            }
        }
    }
}
