//! Finding a row by its id.
//!
//! One creator's rows tend to lie side by side, as their counters do. Such a stretch takes one
//! entry, so most of a large world is found through a table that stays in the processor's cache.

use core::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashTable};

use super::table::Slot;
use crate::EntityId;

/// A stretch covers the ids that differ only in this many low bits.
const STRETCH_BITS: u32 = 6;

struct Stretch {
    /// What to add to a counter to get its slot.
    offset: u32,
    /// Which of its ids are there.
    members: u64,
}

pub(super) struct Directory {
    stretches: HashMap<u128, Stretch, FixedState>,
    /// The rows that are in no stretch.
    loners: HashTable<Slot>,
    /// The last that was inserted.
    last: (EntityId, Slot),
}

fn place(id: EntityId) -> (u128, u64) {
    (id.to_number() >> STRETCH_BITS, 1 << (id.counter() % (1 << STRETCH_BITS)))
}

impl Directory {
    pub(super) fn new(hash_seed: u64) -> Self {
        Self {
            stretches: HashMap::with_hasher(FixedState::with_seed(hash_seed)),
            loners: HashTable::new(),
            last: (EntityId::ROOT, Slot::LAST),
        }
    }

    #[inline]
    pub(super) fn find(&self, id: EntityId, id_at: impl Fn(Slot) -> EntityId) -> Option<Slot> {
        let (key, member) = place(id);
        match self.stretches.get(&key) {
            Some(stretch) if stretch.members & member != 0 => {
                Some(Slot(id.counter().wrapping_add(stretch.offset)))
            }
            _ => self.loners.find(self.hash(id), |&slot| id_at(slot) == id).copied(),
        }
    }

    pub(super) fn insert(&mut self, id: EntityId, slot: Slot, id_at: impl Fn(Slot) -> EntityId) {
        let (last_id, last) = core::mem::replace(&mut self.last, (id, slot));
        let continues = (last_id.next(), last.0.wrapping_add(1)) == (id, slot.0);
        let ((key, member), offset) = (place(id), slot.0.wrapping_sub(id.counter()));
        match self.stretches.get_mut(&key) {
            Some(stretch) if stretch.offset == offset => stretch.members |= member,
            None if continues => {
                self.stretches.insert(key, Stretch { offset, members: member });
            }
            _ => {
                let hash = |&slot: &Slot| self.stretches.hasher().hash_one(id_at(slot).to_number());
                self.loners.insert_unique(hash(&slot), slot, hash);
            }
        }
    }

    /// Does nothing unless `slot` is where `id` is found.
    pub(super) fn remove(&mut self, id: EntityId, slot: Slot) {
        let (key, member) = place(id);
        if let Ok(loner) = self.loners.find_entry(self.hash(id), |&other| other == slot) {
            loner.remove();
        } else if let Entry::Occupied(mut stretch) = self.stretches.entry(key)
            && id.counter().wrapping_add(stretch.get().offset) == slot.0
        {
            stretch.get_mut().members &= !member;
            if stretch.get().members == 0 {
                stretch.remove();
            }
        }
    }

    #[inline]
    fn hash(&self, id: EntityId) -> u64 {
        self.stretches.hasher().hash_one(id.to_number())
    }
}
