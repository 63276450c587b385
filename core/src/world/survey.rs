//! Summaries of ranges of the replica, by which two peers find where they differ.
//!
//! All state is laid out in a space of 128-bit *points*: first the dead ids, which only the world's
//! own group covers, then the registers by
//! id and by a hash of their key. So a range can hold a million entities, or one property of one.

use alloc::vec::Vec;
use core::hint::black_box;
use core::ops::Range;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::graveyard::Graveyard;
use super::index::{Page, Sum};
use super::keyed::{Keyed, Place, Register};
use super::print::Print;
use super::table::{Flags, Row, Slot, Table};
use super::{Parts, World, fixed_writes};
use crate::wire::{Key, Record, Section, Summary, Write};
use crate::{Duration, EntityId, GroupId, WorldTime};

const KEY_BITS: u32 = 31;
const REGISTERS: u128 = 1 << 127;
const ALL_IDS: Range<u128> = 0..1 << 96;
/// Peers' cut-offs differ by less than this, so a sum of what is older serves them all.
const RIPENING: Duration = Duration::from_secs(1);

/// Every point.
pub(crate) const EVERYTHING: Range<u128> = 0..u128::MAX;

fn point(id: EntityId) -> u128 {
    REGISTERS | id.to_number() << KEY_BITS
}

/// Even, which keeps the last possible register below the end of [`EVERYTHING`].
fn key_point(id: EntityId, key: Key<'_>) -> u128 {
    let hash = xxh3_64_with_seed(key.name.as_bytes(), key.kind.0.into());
    point(id) | u128::from(hash) & ((1 << KEY_BITS) - 2)
}

/// The dead ids whose points are in `range`.
fn dead_ids(range: &Range<u128>) -> Range<u128> {
    let id = |point: u128| point.min(REGISTERS).div_ceil(1 << KEY_BITS);
    id(range.start)..id(range.end)
}

/// The ids that may have registers in `range`.
fn live_ids(range: &Range<u128>) -> Range<u128> {
    let offset = |point: u128| point.saturating_sub(REGISTERS);
    offset(range.start) >> KEY_BITS..offset(range.end).div_ceil(1 << KEY_BITS)
}

/// How finely a range is cut into blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Grain {
    /// As coarsely as is cheapest, for when only the total matters.
    Total,
    Page,
    Entity,
    Register,
}

/// A view of one group that leaves out registers stamped after a cut-off.
pub(crate) struct Survey<'a> {
    world: &'a mut World,
    group: GroupId,
    cutoff: WorldTime,
}

impl<'a> Survey<'a> {
    pub(crate) fn new(world: &'a mut World, group: GroupId, cutoff: WorldTime) -> Self {
        Self { world, group, cutoff }
    }

    pub(crate) fn summarise(&mut self, range: &Range<u128>) -> Summary {
        let mut total = Summary::default();
        self.blocks(range, Grain::Total, |_, summary| total += summary);
        total
    }

    /// The fingerprint of everything, with the deaths since the cut-off undone.
    pub(crate) fn digest(&mut self) -> u64 {
        let correction = self.world.hindsight.correction(self.group, self.cutoff);
        self.summarise(&EVERYTHING).fingerprint.wrapping_add(correction)
    }

    /// Cuts a section into about `parts` of equal weight, or into one if it is a single register.
    pub(crate) fn split(&mut self, whole: &Section, parts: u64) -> Vec<Section> {
        let share = whole.summary.weight.div_ceil(parts);
        let mut sections: Vec<Section> = Vec::new();
        for grain in [Grain::Page, Grain::Entity, Grain::Register] {
            sections.clear();
            self.blocks(&whole.range, grain, |start, summary| match sections.last_mut() {
                Some(last) if start <= last.range.start || fits(last, summary, share) => {
                    last.summary += summary;
                }
                last => {
                    let start = last.map_or(whole.range.start, |last| {
                        last.range.end = start;
                        start
                    });
                    let range = start..whole.range.end;
                    sections.push(Section { range, summary });
                }
            });
            if sections.len() as u64 * 2 > parts {
                break;
            }
        }
        sections
    }

    /// Hands over everything in `range`: first the deaths, homes and keyed registers, and on a
    /// second call the poses, which do not compress.
    pub(crate) fn records(
        &mut self,
        range: &Range<u128>,
        poses: bool,
        mut visit: impl FnMut(&Record<'_>),
    ) {
        let World { table, keyed, shards, graveyard, .. } = &mut *self.world;
        let index = &shards.open(self.group).index;
        if !poses && self.group == GroupId::WORLD {
            let runs = graveyard.runs_in(dead_ids(range));
            runs.flat_map(|run| super::deaths(run, WorldTime::ZERO))
                .for_each(|death| visit(&death));
        }
        let mut offer = |write: Write<'_>| {
            if write.stamp.time() <= self.cutoff {
                visit(&Record::Write(write));
            }
        };
        let parts = if poses { Parts::POSE } else { Parts::HOME };
        for slot in index.slots(table, live_ids(range)) {
            if range.contains(&point(table[slot].id)) {
                fixed_writes(table, slot, parts, &mut offer);
            }
        }
        let has_keyed = |&slot: &Slot| table[slot].is(Flags::KEYED);
        for slot in index.slots(table, if poses { 0..0 } else { live_ids(range) }).filter(has_keyed)
        {
            for (_, place, register) in keyed_in(keyed, table, slot, range) {
                offer(super::keyed_write(table, place, register));
            }
        }
    }

    /// Visits the start and summary of each block in `range` that holds anything, in order.
    fn blocks(&mut self, range: &Range<u128>, grain: Grain, mut visit: impl FnMut(u128, Summary)) {
        let is_quiet = self.cutoff >= self.world.latest();
        let ripe = if is_quiet { self.cutoff } else { self.cutoff - RIPENING };
        let World { table, keyed, shards, graveyard, .. } = &mut *self.world;
        let index = &mut shards.open(self.group).index;
        let mut visit = |start: u128, summary: Summary| {
            if summary.weight > 0 {
                visit(start.max(range.start), summary);
            }
        };
        match dead_ids(range) {
            _ if self.group != GroupId::WORLD => {}
            ids if ids == ALL_IDS && grain == Grain::Total => visit(0, graveyard.summary()),
            ids => graveyard
                .runs_in(ids)
                .for_each(|run| visit(run.start << KEY_BITS, Graveyard::summarise(&run))),
        }
        let ids = live_ids(range);
        index.visit_pages(ids.clone(), |page| {
            let (first, last) = (page.slots[0], page.slots[page.slots.len() - 1]);
            let start = point(table[first].id);
            let whole =
                range.start <= start && point(table[last].id) | ((1 << KEY_BITS) - 1) < range.end;
            if whole && matches!(grain, Grain::Total | Grain::Page) {
                return visit(start, summarise_page(page, table, keyed, (self.cutoff, ripe)));
            }
            let mut tally = Tally::new(self.cutoff);
            warm(table, page.within(table, &ids).iter().copied());
            for &slot in page.within(table, &ids) {
                let start = point(table[slot].id);
                if grain != Grain::Register {
                    tally.row(table, keyed, slot, range);
                    visit(start, tally.take());
                    continue;
                }
                tally.fixed(table, slot, range);
                visit(start, tally.take());
                let mut registers: Vec<_> = keyed_in(keyed, table, slot, range).collect();
                registers.sort_unstable_by_key(|&(point, ..)| point);
                for (point, place, register) in registers {
                    tally.add(Print::keyed(table[slot].id, place, register));
                    visit(point, tally.take());
                }
            }
        });
    }
}

/// Summarises a whole page, and adds to its sum the rows that have nothing later than `ripe`.
fn summarise_page(
    page: &mut Page,
    table: &mut Table,
    keyed: &Keyed,
    (cutoff, ripe): (WorldTime, WorldTime),
) -> Summary {
    if page.sum.latest > cutoff {
        page.sum = Sum::default();
    }
    warm(table, page.unsummed().map(|(_, slot)| slot));
    let (mut sum, mut unripe) = (page.sum, Summary::default());
    for (at, slot) in page.unsummed() {
        let Tally { summary, latest, .. } = Tally::of_row(table, keyed, slot, cutoff);
        if latest > ripe {
            unripe += summary;
            continue;
        }
        sum.summary += summary;
        (sum.rows, sum.latest) = (sum.rows | 1 << at, sum.latest.max(latest));
        table[slot].flags.insert(Flags::SURVEYED);
    }
    page.sum = sum;
    unripe += sum.summary;
    unripe
}

/// Takes a row out of its page's sum.
#[inline(never)]
pub(super) fn withdraw(World { table, keyed, shards, .. }: &mut World, slot: Slot) {
    table[slot].flags.remove(Flags::SURVEYED);
    let page = shards.open(table.group_of(slot)).index.page_of(table[slot].id);
    // Where much changes, starting again costs less.
    if page.sum.rows.count_ones() as usize * 4 <= page.slots.len() * 3 {
        page.sum = Sum::default();
        return;
    }
    let (bit, sum) = (1 << page.place_of(slot), &mut page.sum);
    if sum.rows & bit != 0 {
        let own = Tally::of_row(table, keyed, slot, sum.latest).summary;
        sum.rows ^= bit;
        sum.summary.fingerprint = sum.summary.fingerprint.wrapping_sub(own.fingerprint);
        sum.summary.weight -= own.weight;
    }
}

/// Reads rows and their parents ahead of use. The rows of ensured ids are scattered, and a loop as
/// short as these waits for many at once.
fn warm(table: &Table, slots: impl Iterator<Item = Slot> + Clone) {
    let rows = slots.map(|slot| &table[slot]);
    let ends = |row: &Row| row.id.counter() ^ row.parent.0 ^ row.name.len() as u32;
    black_box(rows.clone().fold(0, |all, row| all ^ ends(row)));
    black_box(rows.fold(0, |all, row| all ^ table[row.parent].id.counter()));
}

/// A block joins a section unless that would leave the section further from its share.
fn fits(section: &Section, block: Summary, share: u64) -> bool {
    section.summary.weight + block.weight / 2 < share
}

fn keyed_in<'a>(
    keyed: &'a Keyed,
    table: &Table,
    slot: Slot,
    range: &Range<u128>,
) -> impl Iterator<Item = (u128, &'a Place, &'a Register)> {
    let row = &table[slot];
    let registers = row.is(Flags::KEYED).then(|| keyed.range(Place::all(slot)));
    let located =
        |(place, register): (&'a Place, _)| (key_point(row.id, place.key()), place, register);
    let registers = registers.into_iter().flatten().map(located);
    registers.filter(|(point, ..)| range.contains(point))
}

/// Adds up registers. Those after the cut-off weigh, but leave no fingerprint.
struct Tally {
    cutoff: WorldTime,
    summary: Summary,
    latest: WorldTime,
}

impl Tally {
    fn new(cutoff: WorldTime) -> Self {
        Self { cutoff, summary: Summary::default(), latest: WorldTime::ZERO }
    }

    fn of_row(table: &Table, keyed: &Keyed, slot: Slot, cutoff: WorldTime) -> Self {
        let mut tally = Self::new(cutoff);
        tally.row(table, keyed, slot, &EVERYTHING);
        tally
    }

    fn take(&mut self) -> Summary {
        core::mem::take(&mut self.summary)
    }

    fn row(&mut self, table: &Table, keyed: &Keyed, slot: Slot, range: &Range<u128>) {
        self.fixed(table, slot, range);
        if table[slot].is(Flags::KEYED) {
            for (_, place, register) in keyed_in(keyed, table, slot, range) {
                self.add(Print::keyed(table[slot].id, place, register));
            }
        }
    }

    fn fixed(&mut self, table: &Table, slot: Slot, range: &Range<u128>) {
        if range.contains(&point(table[slot].id)) {
            Print::fixed(table, slot, self.cutoff, |print| self.add(print));
        }
    }

    #[inline]
    fn add(&mut self, print: Print) {
        self.latest = self.latest.max(print.date);
        let fingerprint = if print.date <= self.cutoff { print.hash } else { 0 };
        self.summary += Summary { fingerprint, weight: print.weight };
    }
}
