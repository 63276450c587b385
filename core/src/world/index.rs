//! Rows in the order of their ids, in pages that each remember a summary of their settled rows.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;

use super::table::{Slot, Table};
use crate::wire::Summary;
use crate::{EntityId, WorldTime};

const PAGE_LEN: usize = u128::BITS as usize;
/// About the root of that.
const STRIDE: usize = 12;

#[derive(Default)]
pub(super) struct Page {
    /// Ids that are sure to belong here. It may also hold later ones.
    ids: Range<u128>,
    pub(super) slots: Vec<Slot>,
    pub(super) sum: Sum,
}

/// A summary of some of a page's rows. A row is taken out before it changes, so a survey costs what
/// has changed, and not the size of the world.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(8))]
pub(super) struct Sum {
    /// A bit for each place in the page.
    pub(super) rows: u128,
    pub(super) summary: Summary,
    /// No register of those rows is later.
    pub(super) latest: WorldTime,
}

pub(super) struct Index {
    /// Each page's number, under the lowest id that it may hold.
    numbers: BTreeMap<u128, usize>,
    pages: Vec<Page>,
    /// The page that was last used, since neighbours tend to come together.
    last: usize,
}

impl Index {
    pub(super) fn new() -> Self {
        let first = Page { ids: 0..u128::MAX, ..Page::default() };
        Self { numbers: [(0, 0)].into(), pages: [first].into(), last: 0 }
    }

    pub(super) fn insert(&mut self, table: &Table, slot: Slot) {
        let id = table[slot].id;
        let page = self.page_of(id);
        let before = |other: &Slot| table[*other].id < id;
        let at = match page.slots.last() {
            Some(last) if before(last) => page.slots.len(),
            _ => {
                // Unlike the steps of a binary search, these can wait for memory all at once.
                let strides = page.slots.iter().step_by(STRIDE).skip(1);
                let start = STRIDE * strides.filter(|other| before(other)).count();
                start
                    + page.slots[start..].iter().take(STRIDE).filter(|other| before(other)).count()
            }
        };
        page.slots.insert(at, slot);
        page.sum.rows += page.sum.rows >> at << at;
        if page.slots.len() == PAGE_LEN {
            page.sum = Sum::default();
            // Fresh ids come in order, so a page that was appended to stays full.
            let mut slots = Vec::with_capacity(PAGE_LEN);
            slots.extend(page.slots.drain(at.max(PAGE_LEN / 2)..));
            let lowest = table[slots[0]].id.to_number();
            let ids = lowest..core::mem::replace(&mut page.ids.end, lowest);
            self.numbers.insert(lowest, self.pages.len());
            self.pages.push(Page { ids, slots, sum: Sum::default() });
        }
    }

    /// The row must be in no sum.
    pub(super) fn remove(&mut self, table: &Table, slot: Slot) {
        let page = self.page_of(table[slot].id);
        let at = page.place_of(slot);
        debug_assert_eq!(page.sum.rows >> at & 1, 0);
        page.slots.remove(at);
        page.sum.rows -= page.sum.rows >> at >> 1 << at;
        if page.slots.is_empty() && page.ids.start != 0 {
            self.numbers.remove(&self.pages.swap_remove(self.last).ids.start);
            self.numbers.extend(self.pages.get(self.last).map(|page| (page.ids.start, self.last)));
            self.last = 0;
        } else if page.slots.len() * 4 < page.slots.capacity() {
            page.slots.shrink_to_fit();
        }
    }

    /// Visits, in order, the pages that may hold any of `ids`.
    pub(super) fn visit_pages(&mut self, ids: Range<u128>, mut visit: impl FnMut(&mut Page)) {
        for number in covering(&self.numbers, ids) {
            if !self.pages[number].slots.is_empty() {
                visit(&mut self.pages[number]);
            }
        }
    }

    /// The rows of `ids`, in order.
    pub(super) fn slots(&self, table: &Table, ids: Range<u128>) -> impl Iterator<Item = Slot> {
        let pages = covering(&self.numbers, ids.clone()).map(|number| &self.pages[number]);
        pages.flat_map(move |page| page.within(table, &ids).iter().copied())
    }

    #[inline]
    pub(super) fn page_of(&mut self, id: EntityId) -> &mut Page {
        if !self.pages[self.last].ids.contains(&id.to_number()) {
            (_, self.last) = floor(&self.numbers, id.to_number());
        }
        &mut self.pages[self.last]
    }
}

fn floor(numbers: &BTreeMap<u128, usize>, id: u128) -> (u128, usize) {
    let (&lowest, &number) = numbers.range(..=id).next_back().expect("the first page stays");
    (lowest, number)
}

fn covering(numbers: &BTreeMap<u128, usize>, ids: Range<u128>) -> impl Iterator<Item = usize> {
    let (first, _) = floor(numbers, ids.start);
    numbers.range(first..ids.end.max(first)).map(|(_, &number)| number)
}

impl Page {
    pub(super) fn place_of(&self, slot: Slot) -> usize {
        self.slots.iter().position(|&other| other == slot).expect("a filed row is in its page")
    }

    /// The rows that are not in the sum, with their places.
    pub(super) fn unsummed(&self) -> impl Iterator<Item = (usize, Slot)> + Clone {
        let mut rest = !self.sum.rows;
        core::iter::from_fn(move || {
            let at = rest.trailing_zeros() as usize;
            rest &= rest.wrapping_sub(1);
            Some((at, *self.slots.get(at)?))
        })
    }

    pub(super) fn within(&self, table: &Table, ids: &Range<u128>) -> &[Slot] {
        let below = |limit| self.slots.partition_point(|&s| table[s].id.to_number() < limit);
        &self.slots[below(ids.start)..below(ids.end.max(ids.start))]
    }
}
