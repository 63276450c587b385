//! Rows in the order of their ids, in pages that each remember their summary.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::{Bound, Range};

use super::table::{Slot, Table};
use crate::wire::Summary;
use crate::{EntityId, WorldTime};

const PAGE_LEN: usize = 128;

#[derive(Default)]
pub(super) struct Page {
    pub(super) slots: Vec<Slot>,
    /// The summary of every register here, and the latest stamp among them.
    pub(super) cached: Option<(Summary, WorldTime)>,
}

/// Each page is filed under the lowest id that it may hold.
pub(super) struct Index(BTreeMap<u128, Page>);

impl Index {
    pub(super) fn new() -> Self {
        Self([(0, Page::default())].into())
    }

    pub(super) fn insert(&mut self, table: &Table, slot: Slot) {
        let id = table[slot].id;
        let (_, page) = self.page_of(id);
        let before = |other: &Slot| table[*other].id < id;
        let at = match page.slots.last() {
            Some(last) if before(last) => page.slots.len(),
            _ => page.slots.partition_point(before),
        };
        page.slots.insert(at, slot);
        page.cached = None;
        if page.slots.len() == PAGE_LEN {
            // Fresh ids come in order, so a page that was appended to stays full.
            let slots = page.slots.split_off(at.max(PAGE_LEN / 2));
            let lowest = table[slots[0]].id.to_number();
            self.0.insert(lowest, Page { slots, cached: None });
        }
    }

    pub(super) fn remove(&mut self, table: &Table, slot: Slot) {
        let id = table[slot].id;
        let (lowest, page) = self.page_of(id);
        let at = page.slots.partition_point(|&other| table[other].id < id);
        page.slots.remove(at);
        page.cached = None;
        if page.slots.is_empty() && lowest != 0 {
            self.0.remove(&lowest);
        } else if page.slots.len() * 4 < page.slots.capacity() {
            page.slots.shrink_to_fit();
        }
    }

    pub(super) fn forget_summary(&mut self, id: EntityId) {
        self.page_of(id).1.cached = None;
    }

    /// The pages that may hold any of `ids`.
    pub(super) fn pages(&mut self, ids: Range<u128>) -> impl Iterator<Item = &mut Page> {
        let (first, _) = self.page_of(EntityId::from_number(ids.start));
        let end = Bound::Excluded(ids.end.max(first));
        self.0
            .range_mut((Bound::Included(first), end))
            .map(|(_, page)| page)
            .filter(|page| !page.slots.is_empty())
    }

    /// The rows of `ids`, in order.
    pub(super) fn slots(&mut self, table: &Table, ids: Range<u128>) -> impl Iterator<Item = Slot> {
        let pages = self.pages(ids.clone());
        pages.flat_map(move |page| page.within(table, &ids).iter().copied())
    }

    fn page_of(&mut self, id: EntityId) -> (u128, &mut Page) {
        let page = self.0.range_mut(..=id.to_number()).next_back();
        let (&lowest, page) = page.expect("the first page is never removed");
        (lowest, page)
    }
}

impl Page {
    pub(super) fn within(&self, table: &Table, ids: &Range<u128>) -> &[Slot] {
        let below = |limit| self.slots.partition_point(|&s| table[s].id.to_number() < limit);
        &self.slots[below(ids.start)..below(ids.end.max(ids.start))]
    }
}
