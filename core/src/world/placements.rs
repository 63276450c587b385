//! The order in which to tell where entities are, so that a reader's copy is always a tree.
//!
//! A newcomer waits for its parent. A move could close a cycle through any ancestor that the reader
//! has wrong, so it waits for all of those. What one climb finds is kept until the tree changes,
//! which spares the events of a deep tree from each climbing all of it.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::iter::successors;

use super::Event;
use super::shortcuts::is_landmark;
use super::table::{Flags, Slot, Table};
use super::tree::shown_parent;

#[derive(Default)]
pub(super) struct Placements {
    /// A row, and then the landmarks and wrong rows above it that have yet to be passed.
    route: Vec<Slot>,
    /// The landmarks that the reader has right, with all above them.
    passed: BTreeSet<Slot>,
    outdated: bool,
}

impl Placements {
    /// To be called whenever a row appears, moves or goes.
    #[inline(always)]
    pub(super) fn outdate(&mut self) {
        self.outdated = true;
    }

    /// Tells where `slot` is, or first where the highest ancestor is that it waits for.
    #[inline]
    pub(super) fn take(&mut self, table: &mut Table, slot: Slot) -> Event {
        let is_known = |slot: Slot| table[slot].is(Flags::ANNOUNCED);
        let is_ready = !is_known(slot) && shown_parent(table, slot).is_some_and(is_known);
        let first = if is_ready { slot } else { self.highest_wrong(table, slot) };
        let row = &mut table[first];
        let known = row.is(Flags::ANNOUNCED);
        row.flags = (row.flags | Flags::ANNOUNCED) - Flags::MOVED;
        if known { Event::Moved(row.id) } else { Event::Added(row.id) }
    }

    fn highest_wrong(&mut self, table: &Table, slot: Slot) -> Slot {
        if core::mem::take(&mut self.outdated) {
            self.route.clear();
            self.passed.clear();
        }
        if self.route.first() != Some(&slot) {
            self.climb(table, slot);
        }
        while let Some(next) = self.route.pop() {
            if is_wrong(table, next) {
                return next;
            }
            self.passed.insert(next);
        }
        slot
    }

    fn climb(&mut self, table: &Table, slot: Slot) {
        let Self { route, passed, .. } = self;
        let lineage = successors(Some(slot), |&slot| shown_parent(table, slot));
        let unknown = |slot: &Slot| !table[*slot].is(Flags::ANNOUNCED);
        route.clear();
        if unknown(&slot) {
            return route.extend(lineage.take_while(unknown));
        }
        let unsure = lineage.take_while(|slot| !is_landmark(*slot) || !passed.contains(slot));
        route.extend(unsure.filter(|&slot| is_wrong(table, slot) || is_landmark(slot)));
    }
}

fn is_wrong(table: &Table, slot: Slot) -> bool {
    table[slot].flags & (Flags::ANNOUNCED | Flags::MOVED) != Flags::ANNOUNCED
}
