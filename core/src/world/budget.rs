//! How much memory the replica takes, and whether it may take more.

use super::{World, merger};

/// The change would take the replica past its share of the memory budget.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OverBudget;

impl World {
    /// At least the bytes that the replica takes.
    pub(crate) fn memory(&self) -> usize {
        let dead = self.graveyard.memory() + self.hindsight.memory();
        let live = self.table.memory() + self.keyed.memory() + self.tree.memory();
        let soft = self.grabs.memory() + self.duties.memory();
        live + self.animations.memory() + self.shards.memory() + soft + dead
    }

    /// What knowing the pages of its store takes besides.
    pub(crate) fn ledger_memory(&self) -> usize {
        self.ledger.as_ref().map_or(0, |ledger| ledger.memory())
    }

    /// Room is always kept for a copy of the largest value, since sending it takes one.
    pub(crate) fn has_room_for(&self, bytes: usize) -> bool {
        self.memory() + bytes + self.keyed.largest().max(bytes) <= self.memory_limit
    }

    /// Whether [`Self::has_room_for`] would allow each of some changes in turn.
    pub(crate) fn has_room_for_all(&self, total: usize, largest: usize) -> bool {
        let spare = self.keyed.largest().max(largest) + 2 * merger::CLAIM_COST;
        total == 0 || self.memory() + total + spare <= self.memory_limit
    }

    pub(crate) fn largest_value(&self) -> usize {
        self.keyed.largest()
    }

    /// Like [`Self::has_room_for`], but a full replica can still be copied out a little at a time.
    pub(crate) fn has_room_to_copy(&self, bytes: usize) -> bool {
        self.memory() + bytes <= self.memory_limit + (256 << 10)
    }

    pub(crate) fn set_memory_limit(&mut self, bytes: usize) {
        self.memory_limit = bytes;
    }

    pub(super) fn reserve(&self, bytes: usize) -> Result<(), OverBudget> {
        (bytes == 0 || self.has_room_for(bytes)).then_some(()).ok_or(OverBudget)
    }
}
