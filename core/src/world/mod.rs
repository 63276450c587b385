//! The replica and its merge rules. It knows nothing of datagrams.
//!
//! Every register is last-writer-wins and the set of dead ids only grows, so merging is
//! commutative, associative and idempotent: the network has only to deliver each winner once.

mod entity;
mod events;
mod graveyard;
mod hindsight;
mod index;
mod keyed;
mod print;
mod survey;
mod table;
mod tree;

use alloc::vec::Vec;
use core::ops::Range;

pub use entity::Entity;
pub use events::{Event, PropertyKey};
pub(crate) use keyed::Place;
pub(crate) use survey::{EVERYTHING, Survey};
pub(crate) use table::Slot;

use self::events::Events;
use self::graveyard::Graveyard;
use self::hindsight::Hindsight;
use self::index::Index;
use self::keyed::{Keyed, Register};
use self::print::{Print, date_of_home};
use self::table::{Flags, Row, Table};
use self::tree::Tree;
use crate::wire::{Change, Home, Position, Record, RegisterKind, Rotation, Write};
use crate::{Duration, EntityId, Stamp, WorldTime};

/// This peer's replica of the world. Write to it through [`Peer::edit`](crate::Peer::edit).
pub struct World {
    table: Table,
    keyed: Keyed,
    graveyard: Graveyard,
    hindsight: Hindsight,
    tree: Tree,
    index: Index,
    events: Events,
    latest: WorldTime,
    revision: u64,
    memory_limit: usize,
}

/// The change would take the replica past its share of the memory budget.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OverBudget;

/// What decides between two values with one stamp.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tie {
    /// The greater value, as every peer must agree.
    ByValue,
    /// The new one, which is safe only while the old has not left this peer.
    Overwrite,
}

bitflags::bitflags! {
    /// A choice among the registers that every entity has.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Parts: u8 {
        const POSITION = 1;
        const ROTATION = 2;
        const POSE = 3;
        const HOME = 4;
    }
}

impl World {
    /// The top of the tree.
    pub fn root(&self) -> Entity<'_> {
        Entity::new(self, Slot::ROOT)
    }

    /// The entity with this id, if it is in the tree.
    #[inline]
    pub fn entity(&self, id: EntityId) -> Option<Entity<'_>> {
        let slot = self.table.find(id)?;
        self.shows(slot).then(|| Entity::new(self, slot))
    }

    /// The entity at a path from the root: see [`Entity::find`].
    pub fn find(&self, path: &str) -> Option<Entity<'_>> {
        self.root().find(path)
    }

    /// Every entity but the root, in no particular order.
    pub fn entities(&self) -> impl Iterator<Item = Entity<'_>> {
        let slots = self.table.slots().skip(1);
        slots.filter(|&slot| self.shows(slot)).map(|slot| Entity::new(self, slot))
    }

    /// How many entities there are, not counting the root and `/lost+found`.
    pub fn len(&self) -> usize {
        self.tree.visible()
    }

    /// Whether there is nothing under the root.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether this peer knows that the entity was destroyed.
    pub fn is_destroyed(&self, id: EntityId) -> bool {
        self.graveyard.contains(id)
    }

    /// A number that grows whenever the replica changes.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    #[inline]
    fn shows(&self, slot: Slot) -> bool {
        self.table[slot].is(Flags::VISIBLE) || slot == Slot::LOST_AND_FOUND && self.tree.has_lost()
    }
}

/// Merging.
impl World {
    pub(crate) fn new(hash_seed: u64, memory_limit: usize) -> Self {
        Self {
            table: Table::new(hash_seed),
            keyed: Keyed::default(),
            graveyard: Graveyard::default(),
            hindsight: Hindsight::default(),
            tree: Tree::new(hash_seed),
            index: Index::new(),
            events: Events::default(),
            latest: Stamp::INITIAL.time(),
            revision: 0,
            memory_limit,
        }
    }

    /// Merges a write from anywhere, and returns the row if it won.
    #[inline(always)]
    pub(crate) fn merge(&mut self, write: &Write<'_>) -> Result<Option<Slot>, OverBudget> {
        let slot = match self.table.find_in_batch(write.id) {
            Some(slot) if self.table[slot].is(Flags::DEAD) => return Ok(None),
            Some(slot) => slot,
            None if self.graveyard.contains(write.id) => return Ok(None),
            None => {
                self.reserve(Table::ROW_COST + cost(&write.change))?;
                self.insert(write.id)
            }
        };
        let won = self.merge_at(slot, write.stamp, write.change, Tie::ByValue)?;
        Ok(won.then_some(slot))
    }

    /// Merges a write into a live row, and returns whether it won.
    #[inline(always)]
    pub(crate) fn merge_at(
        &mut self,
        slot: Slot,
        stamp: Stamp,
        change: Change<'_>,
        tie: Tie,
    ) -> Result<bool, OverBudget> {
        let won = match change {
            Change::Pose(position, rotation) => {
                self.merge_pose(slot, stamp, position, rotation, tie)
            }
            Change::Home(home) => self.merge_home(slot, stamp, home, tie)?,
            Change::Keyed(key, value) => {
                self.merge_keyed(Place::new(slot, key), stamp, value, tie)?
            }
        };
        if won {
            self.index.touch(&mut self.table, slot);
            self.revision += 1;
            self.observe(stamp.time());
        }
        Ok(won)
    }

    #[inline(always)]
    fn merge_pose(
        &mut self,
        slot: Slot,
        stamp: Stamp,
        position: Option<Position>,
        rotation: Option<Rotation>,
        tie: Tie,
    ) -> bool {
        let row = &mut self.table[slot];
        let mut won = false;
        if let Some(position) = position
            && wins(stamp, row.position_stamp, tie, || position > row.position())
        {
            row.set_position(stamp, position);
            won = true;
        }
        if let Some(rotation) = rotation
            && wins(stamp, row.rotation_stamp, tie, || rotation > row.rotation())
        {
            row.set_rotation(stamp, rotation);
            won = true;
        }
        if won {
            self.events.note(&mut self.table, slot, Flags::POSED);
        }
        won
    }

    fn merge_home(
        &mut self,
        slot: Slot,
        stamp: Stamp,
        home: Home<'_>,
        tie: Tie,
    ) -> Result<bool, OverBudget> {
        let row = &self.table[slot];
        if !wins(stamp, row.home_stamp, tie, || home > home_of(&self.table, row)) {
            return Ok(false);
        }
        self.reserve(cost(&Change::Home(home)))?;
        let old_parent = row.parent;
        let parent = self.table.find(home.parent).unwrap_or_else(|| {
            let parent = self.insert(home.parent);
            let dead = self.graveyard.contains(home.parent);
            self.table[parent].flags.set(Flags::DEAD, dead);
            parent
        });
        let home = (stamp, parent, home.order, home.name);
        self.tree.rehome(&mut self.table, &mut self.events, slot, home);
        self.release(old_parent);
        self.observe(date_of_home(stamp, home.2));
        Ok(true)
    }

    fn merge_keyed(
        &mut self,
        place: Place,
        stamp: Stamp,
        value: &[u8],
        tie: Tie,
    ) -> Result<bool, OverBudget> {
        self.reserve(match self.keyed.get(&place) {
            None => Keyed::cost(&place.name, value),
            Some(old) if wins(stamp, old.stamp, tie, || value > &old.value[..]) => {
                value.len().saturating_sub(old.value.len())
            }
            Some(_) => return Ok(false),
        })?;
        match place.key().kind {
            RegisterKind::SCALE => self.events.note(&mut self.table, place.slot, Flags::POSED),
            RegisterKind::TYPE => self.events.note(&mut self.table, place.slot, Flags::TYPED),
            RegisterKind::PROPERTY => self.events.note_property(&mut self.table, &place),
            _ => {}
        }
        self.table[place.slot].flags.insert(Flags::KEYED);
        self.keyed.set(place, stamp, value);
        Ok(true)
    }

    /// Merges the deaths of a range of ids, and returns whether any was news.
    pub(crate) fn merge_deaths(
        &mut self,
        ids: Range<u128>,
        time: WorldTime,
    ) -> Result<bool, OverBudget> {
        let mut dying: Vec<_> = self.index.slots(&self.table, ids.clone()).collect();
        dying.retain(|&slot| !self.table[slot].is(Flags::DEAD));
        if dying.is_empty() && !self.graveyard.adjoins(&ids) {
            self.reserve(Graveyard::RUN_COST)?;
        }
        // Children tend to be younger than their parents, and readers like them to go first.
        dying.reverse();
        self.remove(&dying, time);
        Ok(self.bury(ids, time))
    }

    /// Destroys what shows at and under `top`, and returns the ids as ranges.
    pub(crate) fn destroy(&mut self, top: Slot, time: WorldTime) -> Vec<Range<u128>> {
        let mut dying: Vec<_> = Entity::new(self, top).subtree().map(Entity::slot).collect();
        let mut ids: Vec<_> = dying.iter().map(|&slot| self.table[slot].id.to_number()).collect();
        ids.sort_unstable();
        let runs = ids.chunk_by(|a, b| a + 1 == *b);
        let runs: Vec<_> = runs.map(|run| run[0]..run[0] + run.len() as u128).collect();
        dying.reverse();
        self.remove(&dying, time);
        for run in &runs {
            self.bury(run.clone(), time);
        }
        runs
    }

    fn bury(&mut self, ids: Range<u128>, time: WorldTime) -> bool {
        let Some(added) = self.graveyard.bury(ids) else {
            return false;
        };
        self.hindsight.note(WorldTime::ZERO..time, added.wrapping_neg());
        self.revision += 1;
        self.observe(time);
        true
    }

    fn remove(&mut self, dying: &[Slot], time: WorldTime) {
        let parents: Vec<_> = dying.iter().map(|&slot| self.table[slot].parent).collect();
        for &slot in dying {
            let mut note = |print: Print| self.hindsight.note(print.date..time, print.hash);
            Print::fixed(&self.table, slot, &mut note);
            self.index.touch(&mut self.table, slot);
            if self.table[slot].is(Flags::KEYED) {
                let registers = self.keyed.range(Place::all(slot));
                registers
                    .map(|(place, register)| Print::keyed(self.table[slot].id, place, register))
                    .for_each(note);
                self.keyed.forget(slot);
            }
        }
        self.tree.remove(&mut self.table, &mut self.events, dying);
        for &slot in dying.iter().chain(&parents) {
            self.release(slot);
        }
    }

    fn insert(&mut self, id: EntityId) -> Slot {
        let slot = self.table.insert(id);
        self.index.insert(&self.table, slot);
        slot
    }

    /// Frees a row that holds nothing and is nobody's parent.
    fn release(&mut self, slot: Slot) {
        let row = &self.table[slot];
        if row.is_blank() && !row.id.is_built_in() && !self.tree.is_parent(slot) {
            self.index.remove(&self.table, slot);
            self.table.remove(slot);
        }
    }

    fn reserve(&self, bytes: usize) -> Result<(), OverBudget> {
        (bytes == 0 || self.has_room_for(bytes)).then_some(()).ok_or(OverBudget)
    }

    /// Moves every edit later by `lead`. This is for edits made before world time was known, and
    /// is safe only while the replica has exchanged nothing.
    pub(crate) fn postdate(&mut self, lead: Duration, keeps_order: impl Fn(EntityId) -> bool) {
        let postdate = |stamp: &mut Stamp| {
            if *stamp > Stamp::INITIAL {
                *stamp = Stamp::new(stamp.time() + lead, stamp.writer());
            }
        };
        for slot in self.table.slots() {
            let row = &mut self.table[slot];
            postdate(&mut row.position_stamp);
            postdate(&mut row.rotation_stamp);
            postdate(&mut row.home_stamp);
            if row.home_stamp.is_written() && !keeps_order(row.id) {
                row.order = row.order.saturating_add_unsigned(lead.as_micros());
                self.events.note(&mut self.table, slot, Flags::MOVED);
            }
            self.index.touch(&mut self.table, slot);
        }
        self.keyed.stamps_mut().for_each(postdate);
        self.tree.rank_namesakes_again(&self.table);
        self.hindsight = Hindsight::default();
        if self.latest > Stamp::INITIAL.time() {
            self.latest += lead;
        }
    }
}

/// What the layers above read and keep here.
impl World {
    /// The row of a visible entity.
    #[inline]
    pub(crate) fn slot(&mut self, id: EntityId) -> Option<Slot> {
        self.table.find_in_batch(id).filter(|&slot| self.shows(slot))
    }

    #[inline]
    pub(crate) fn marks(&mut self, slot: Slot) -> &mut u8 {
        &mut self.table[slot].marks
    }

    /// Hands over the chosen registers of a row that have been written.
    #[inline(always)]
    pub(crate) fn writes<'a>(&'a self, slot: Slot, parts: Parts, visit: impl FnMut(Write<'a>)) {
        fixed_writes(&self.table, slot, parts, visit);
    }

    pub(crate) fn keyed_write<'a>(&'a self, place: &'a Place) -> Option<Write<'a>> {
        let register = self.keyed.get(place)?;
        Some(keyed_write(&self.table, place, register))
    }

    /// The latest stamp on the registers that `change` would write.
    #[inline(always)]
    pub(crate) fn stamp_under(&self, slot: Slot, change: &Change<'_>) -> Stamp {
        let row = &self.table[slot];
        match *change {
            Change::Pose(None, _) => row.rotation_stamp,
            Change::Pose(_, None) => row.position_stamp,
            Change::Pose(..) => row.position_stamp.max(row.rotation_stamp),
            Change::Home(_) => row.home_stamp,
            Change::Keyed(key, _) => {
                let register = self.keyed.get(&Place::new(slot, key));
                register.map_or(Stamp::UNWRITTEN, |register| register.stamp)
            }
        }
    }

    /// Whether any of `write` has yet to be beaten here.
    pub(crate) fn still_wins(&self, write: &Write<'_>) -> bool {
        let Some(slot) = self.table.find(write.id) else {
            return false;
        };
        let row = &self.table[slot];
        match write.change {
            Change::Pose(Some(_), Some(_)) => {
                [row.position_stamp, row.rotation_stamp].contains(&write.stamp)
            }
            _ => self.stamp_under(slot, &write.change) == write.stamp,
        }
    }

    /// The first id from `id` on that is not known to be dead or to have a home.
    pub(crate) fn first_unused(&self, mut id: EntityId) -> EntityId {
        loop {
            id = self.graveyard.first_alive_from(id);
            match self.table.find(id) {
                Some(slot) if self.table[slot].is_placed() => id = id.next(),
                _ => return id,
            }
        }
    }

    /// The latest stamp seen.
    #[inline]
    pub(crate) fn latest(&self) -> WorldTime {
        self.latest
    }

    #[inline]
    pub(crate) fn observe(&mut self, time: WorldTime) {
        if time > self.latest {
            // Leaping to the very limit would leave no room to write above it.
            let far =
                (self.latest + Duration::from_secs(3_600)).max(WorldTime::from_micros(1 << 61));
            self.latest = time.min(far).min(WorldTime::LIMIT);
        }
    }

    #[inline]
    pub(crate) fn next_event(&mut self) -> Option<Event> {
        self.events.next(&mut self.table, self.tree.has_lost())
    }

    pub(crate) fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    /// Shows under `/lost+found` whatever has awaited its parent since the call before this one.
    pub(crate) fn stop_awaiting_parents(&mut self) {
        let before = self.len();
        self.tree.stop_waiting(&mut self.table, &mut self.events);
        self.revision += u64::from(self.len() != before);
    }

    /// At least the bytes that the replica takes.
    pub(crate) fn memory(&self) -> usize {
        let dead = self.graveyard.memory() + self.hindsight.memory();
        self.table.memory() + self.keyed.memory() + self.tree.memory() + dead
    }

    /// Room is always kept for a copy of the largest value, since sending it takes one.
    pub(crate) fn has_room_for(&self, bytes: usize) -> bool {
        self.memory() + bytes + self.keyed.largest().max(bytes) <= self.memory_limit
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
}

#[inline(always)]
fn wins(stamp: Stamp, over: Stamp, tie: Tie, greater_value: impl FnOnce() -> bool) -> bool {
    stamp > over || stamp == over && (tie == Tie::Overwrite || greater_value())
}

/// The most memory that a change can add to an existing row.
fn cost(change: &Change<'_>) -> usize {
    match change {
        Change::Pose(..) => 0,
        Change::Home(home) => Table::ROW_COST + Tree::PARENT_COST + home.name.len(),
        Change::Keyed(key, value) => Keyed::cost(key.name, value),
    }
}

fn home_of<'a>(table: &Table, row: &'a Row) -> Home<'a> {
    Home { parent: table[row.parent].id, order: row.order, name: &row.name }
}

#[inline(always)]
fn fixed_writes<'a>(table: &'a Table, slot: Slot, parts: Parts, mut visit: impl FnMut(Write<'a>)) {
    let row = &table[slot];
    let mut offer = |stamp, change| visit(Write { id: row.id, stamp, change });
    let chosen = |part, stamp: Stamp| parts.contains(part) && stamp.is_written();
    if chosen(Parts::HOME, row.home_stamp) {
        offer(row.home_stamp, Change::Home(home_of(table, row)));
    }
    let position = chosen(Parts::POSITION, row.position_stamp).then(|| row.position());
    let rotation = chosen(Parts::ROTATION, row.rotation_stamp).then(|| row.rotation());
    if position.is_some() && rotation.is_some() && row.position_stamp == row.rotation_stamp {
        return offer(row.position_stamp, Change::Pose(position, rotation));
    }
    if position.is_some() {
        offer(row.position_stamp, Change::Pose(position, None));
    }
    if rotation.is_some() {
        offer(row.rotation_stamp, Change::Pose(None, rotation));
    }
}

fn keyed_write<'a>(table: &Table, place: &'a Place, register: &'a Register) -> Write<'a> {
    Write {
        id: table[place.slot].id,
        stamp: register.stamp,
        change: Change::Keyed(place.key(), &register.value),
    }
}

/// The records for a range of dead ids: one, unless the range runs from one creator into the next.
pub(crate) fn deaths(ids: Range<u128>, time: WorldTime) -> impl Iterator<Item = Record<'static>> {
    let creators = ids.start >> 32..=(ids.end - 1) >> 32;
    creators.map(move |creator| {
        let first = EntityId::from_number(ids.start.max(creator << 32));
        let last = EntityId::from_number(ids.end.min((creator + 1) << 32) - 1);
        let more = last.counter() - first.counter();
        Record::Death { first, more, time }
    })
}
