//! Climbing a deep tree in long strides.
//!
//! Some rows are *landmarks*, and a long climb leaves a shortcut from each to the next above. A row
//! that moves or goes ends only the shortcuts that may pass it. A shallow tree never has any.

use alloc::collections::BTreeSet;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::table::{Slot, Table};
use super::tree::{above, climb};

/// A climb takes this many steps before it looks for shortcuts.
const SHALLOW: usize = 32;

/// About one row in 16, however the rows of a lineage are spaced.
pub(super) fn is_landmark(slot: Slot) -> bool {
    let mixed = slot.0.wrapping_mul(0x9e37_79b9);
    (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 28 == 0
}

#[derive(Default)]
pub(super) struct Shortcuts {
    up: HashMap<Slot, Slot, FixedState>,
    /// The same, by their upper ends.
    down: BTreeSet<(Slot, Slot)>,
}

impl Shortcuts {
    /// Whether `ancestor` is `slot` or is above it. It must have been [severed](Self::sever), or
    /// hang under nothing.
    pub(super) fn reaches(&mut self, table: &Table, mut slot: Slot, ancestor: Slot) -> bool {
        let (mut steps, mut below) = (0, None);
        while slot != ancestor {
            if steps >= SHALLOW && is_landmark(slot) {
                if let Some(below) = below.take() {
                    self.up.insert(below, slot);
                    self.down.insert((slot, below));
                }
                if let Some(&next) = self.up.get(&slot) {
                    slot = next;
                    continue;
                }
                below = Some(slot);
            }
            let Some(parent) = above(table, slot) else {
                return false;
            };
            (slot, steps) = (parent, steps + 1);
        }
        true
    }

    /// To be called before a row leaves its parent or loses its place.
    #[inline]
    pub(super) fn sever(&mut self, table: &Table, slot: Slot) {
        if self.up.is_empty() {
            return;
        }
        if let Some(next) = self.up.remove(&slot) {
            self.down.remove(&(next, slot));
        }
        if let Some(end) = climb(table, slot).find(|&slot| is_landmark(slot)) {
            for (_, start) in self.down.extract_if((end, Slot::ROOT)..=(end, Slot::LAST), |_| true)
            {
                self.up.remove(&start);
            }
        }
    }
}
