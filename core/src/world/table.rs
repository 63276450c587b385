//! The table of entities: a dense array of rows.

use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

use compact_str::CompactString;

use super::Parts;
use super::directory::Directory;
use super::ripples::Links;
use crate::wire::{Position, PositionFormat, Rotation, RotationFormat};
use crate::{EntityId, GroupId, Stamp};

/// A row's place in the table. It means nothing to other peers, and is reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot(pub(super) u32);

impl Slot {
    pub(crate) const ROOT: Self = Self(0);
    pub(crate) const LOST_AND_FOUND: Self = Self(1);
    pub(crate) const LAST: Self = Self(u32::MAX);

    /// Sorts distinct slots, last first. Where they are dense, marking a bitmap beats comparing.
    pub(crate) fn sort_descending(slots: &mut Vec<Self>) {
        let words = slots.iter().map(|slot| slot.0 as usize / 64 + 1).max().unwrap_or(0);
        if words > slots.len() || slots.len() < 64 || slots.is_sorted() {
            return slots.sort_unstable_by(|a, b| b.cmp(a));
        }
        let mut bitmap = alloc::vec![0u64; words];
        slots.drain(..).for_each(|slot| bitmap[slot.0 as usize / 64] |= 1 << (slot.0 % 64));
        for (word, mut bits) in (0..words as u32).zip(bitmap).rev() {
            while let Some(bit) = bits.checked_ilog2() {
                slots.push(Self(word * 64 + bit));
                bits ^= 1 << bit;
            }
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Flags: u16 {
        /// Part of the tree that the application sees.
        const VISIBLE = 1 << 0;
        /// The newest move of a cycle, so not shown under its parent.
        const CUT = 1 << 1;
        /// Destroyed, and kept only because a home still names it as parent.
        const DEAD = 1 << 2;
        /// Has keyed registers.
        const KEYED = 1 << 3;
        /// May be in its page's sum, which it must leave before it changes.
        const SURVEYED = 1 << 4;
        /// In the queue of events.
        const QUEUED = 1 << 5;
        /// The application has been told that it exists.
        const ANNOUNCED = 1 << 6;
        // What the application has yet to be told.
        const MOVED = 1 << 7;
        const POSED = 1 << 8;
        const TYPED = 1 << 9;
        /// Properties or links, which are listed beside the queue.
        const DETAILS = 1 << 10;
        /// It came back into view before the application was told that it had left.
        const RETURNED = 1 << 11;
        /// It is in a group's shard, as every row is but those that only stand for a parent.
        const FILED = 1 << 12;
        /// That group is not the world's.
        const GROUPED = 1 << 13;
        /// That group is out of view.
        const OUT = 1 << 14;
        /// Not the entity, but the trace of it in a group that it has left.
        const MARKER = 1 << 15;
    }
}

/// The registers that every entity has, in 128 bytes. A row exists for each id that has a written
/// register or is named as a parent.
#[repr(C)]
pub(crate) struct Row {
    // What a pose update touches comes first.
    pub(crate) id: EntityId,
    pub(super) flags: Flags,
    formats: u8,
    /// Belongs to whoever sends the world's changes. Its [`Parts`] go with the row's registers, and
    /// the rest stays with the slot.
    pub(crate) marks: u8,
    rotation: u128,
    position: [u64; 3],
    pub(crate) position_stamp: Stamp,
    pub(crate) rotation_stamp: Stamp,
    pub(crate) home_stamp: Stamp,
    pub(super) parent: Slot,
    pub(super) order: i64,
    pub(super) name: CompactString,
}

/// The id in a free row, which no write can name.
const VACANT: EntityId = EntityId::new(0, u32::MAX);

impl Row {
    fn new(id: EntityId, marks: u8) -> Self {
        Self {
            id,
            flags: Flags::empty(),
            formats: Position::ORIGIN.format.0 << 4 | Rotation::IDENTITY.format.0,
            marks,
            position: Position::ORIGIN.words,
            rotation: Rotation::IDENTITY.bits,
            position_stamp: Stamp::UNWRITTEN,
            rotation_stamp: Stamp::UNWRITTEN,
            home_stamp: Stamp::UNWRITTEN,
            parent: Slot::ROOT,
            order: 0,
            name: CompactString::const_new(""),
        }
    }

    #[inline]
    pub(crate) fn position(&self) -> Position {
        Position { format: PositionFormat(self.formats >> 4), words: self.position }
    }

    #[inline]
    pub(crate) fn rotation(&self) -> Rotation {
        Rotation { format: RotationFormat(self.formats & 0xf), bits: self.rotation }
    }

    #[inline]
    pub(super) fn set_position(&mut self, stamp: Stamp, position: Position) {
        self.formats = position.format.0 << 4 | self.formats & 0xf;
        (self.position_stamp, self.position) = (stamp, position.words);
    }

    #[inline]
    pub(super) fn set_rotation(&mut self, stamp: Stamp, rotation: Rotation) {
        self.formats = self.formats & 0xf0 | rotation.format.0;
        (self.rotation_stamp, self.rotation) = (stamp, rotation.bits);
    }

    /// The later of the stamps on its position and its rotation.
    #[inline]
    pub(crate) fn pose_stamp(&self) -> Stamp {
        self.position_stamp.max(self.rotation_stamp)
    }

    #[inline]
    pub(super) fn is(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    pub(super) fn has_home(&self) -> bool {
        self.home_stamp.is_written() || self.id == EntityId::ROOT
    }

    /// Whether it has a place in the tree for children to hang from.
    pub(super) fn is_placed(&self) -> bool {
        self.has_home() && !self.is(Flags::OUT)
    }

    fn name_on_heap(&self) -> usize {
        if self.name.is_heap_allocated() { self.name.capacity() } else { 0 }
    }
}

pub(super) struct Table {
    rows: Vec<Row>,
    /// Beside the rows, and only as long as it must be, so that a world without groups pays nothing.
    groups: Vec<GroupId>,
    /// Beside the rows too, so that whatever shows or hides one can say so to its links.
    pub(super) links: Links,
    free: Vec<Slot>,
    directory: Directory,
    /// The row after the last that a batch used, and whether that one followed its predecessor.
    next_guess: Slot,
    in_order: bool,
    name_bytes: usize,
    /// How many times a row has been read.
    #[cfg(test)]
    pub(super) reads: core::cell::Cell<u32>,
}

impl Table {
    /// The most that a row costs, with its share of every index, even while the table is being
    /// copied to grow.
    pub(super) const ROW_COST: usize = 352;

    pub(super) fn new(hash_seed: u64) -> Self {
        let mut table = Self {
            rows: Vec::new(),
            groups: Vec::new(),
            links: Links::default(),
            free: Vec::new(),
            directory: Directory::new(hash_seed),
            next_guess: Slot::ROOT,
            in_order: false,
            name_bytes: 0,
            #[cfg(test)]
            reads: 0.into(),
        };
        table.insert(EntityId::ROOT);
        table.insert(EntityId::LOST_AND_FOUND);
        table.rename(Slot::LOST_AND_FOUND, crate::name::LOST_AND_FOUND);
        table[Slot::ROOT].flags = Flags::VISIBLE | Flags::ANNOUNCED;
        table[Slot::LOST_AND_FOUND].order = i64::MAX;
        table
    }

    #[inline]
    pub(super) fn find(&self, id: EntityId) -> Option<Slot> {
        self.directory.find(id, |slot| self[slot].id)
    }

    /// Like [`Self::find`], but first tries the row after the last, since batches tend to come in
    /// the table's order.
    #[inline(always)]
    pub(super) fn find_in_batch(&mut self, id: EntityId) -> Option<Slot> {
        let slot = match self.rows.get(self.next_guess.0 as usize) {
            Some(row) if self.in_order && row.id == id && !row.is(Flags::MARKER) => self.next_guess,
            _ => self.find(id)?,
        };
        (self.in_order, self.next_guess) = (slot == self.next_guess, Slot(slot.0 + 1));
        Some(slot)
    }

    /// Finds rows and brings them into the processor's cache together. Used one by one, in no
    /// order, each would be waited for in turn. An id with no row gets the root's.
    #[inline]
    pub(super) fn fetch(&mut self, ids: impl Iterator<Item = EntityId>, slots: &mut [Slot]) {
        for (slot, id) in slots.iter_mut().zip(ids) {
            *slot = self.find_in_batch(id).unwrap_or(Slot::ROOT);
        }
        let ends = |row: &Row| u64::from(row.marks) ^ row.rotation_stamp.time().as_micros();
        core::hint::black_box(slots.iter().fold(0, |all, &slot| all ^ ends(&self[slot])));
    }

    #[inline]
    pub(super) fn group_of(&self, slot: Slot) -> GroupId {
        if self[slot].is(Flags::GROUPED) { self.groups[slot.0 as usize] } else { GroupId::WORLD }
    }

    #[inline]
    pub(super) fn is_filed_in(&self, slot: Slot, group: GroupId) -> bool {
        self[slot].is(Flags::FILED) && self.group_of(slot) == group
    }

    pub(super) fn set_group(&mut self, slot: Slot, group: GroupId) {
        self[slot].flags.set(Flags::GROUPED, group != GroupId::WORLD);
        if group != GroupId::WORLD {
            self.groups.resize(self.rows.len(), GroupId::WORLD);
            self.groups[slot.0 as usize] = group;
        }
    }

    /// To be called when a row comes into view, goes out of it or dies.
    #[inline]
    pub(super) fn on_shift(&mut self, slot: Slot) {
        if !self.links.graph.is_empty() {
            self.links.on_shift(self.rows[slot.0 as usize].id, slot);
        }
    }

    /// Makes a row that no search by id finds.
    pub(super) fn insert_marker(&mut self, id: EntityId) -> Slot {
        let slot = self.allocate(id);
        self[slot].flags = Flags::MARKER;
        slot
    }

    #[inline]
    fn allocate(&mut self, id: EntityId) -> Slot {
        if let Some(slot) = self.free.pop() {
            self[slot].id = id;
            return slot;
        }
        // Doubling would leave up to half of a large world's memory idle.
        if self.rows.len() == self.rows.capacity() {
            self.rows.reserve_exact(self.rows.len() / 8 + 8);
        }
        self.rows.push(Row::new(id, 0));
        Slot(self.rows.len() as u32 - 1)
    }

    pub(super) fn insert(&mut self, id: EntityId) -> Slot {
        let slot = self.allocate(id);
        self.directory.insert(id, slot, |slot| self.rows[slot.0 as usize].id);
        self.next_guess = Slot(slot.0 + 1);
        slot
    }

    /// Forgets the row's registers and flags, and keeps its id.
    pub(super) fn clear(&mut self, slot: Slot) {
        self.name_bytes -= self[slot].name_on_heap();
        self[slot] = Row::new(self[slot].id, self[slot].marks & !Parts::all().bits());
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        self.directory.remove(self[slot].id, slot);
        self.clear(slot);
        self[slot].id = VACANT;
        self.free.push(slot);
    }

    pub(super) fn rename(&mut self, slot: Slot, name: &str) {
        self.name_bytes -= self[slot].name_on_heap();
        self[slot].name = name.into();
        self.name_bytes += self[slot].name_on_heap();
    }

    /// Every slot, free or not.
    pub(super) fn slots(&self) -> impl DoubleEndedIterator<Item = Slot> + use<> {
        (0..self.rows.len() as u32).map(Slot)
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len() - self.free.len()
    }

    pub(super) fn memory(&self) -> usize {
        let rows = self.len() * Self::ROW_COST + self.free.len() * 2 * size_of::<Row>();
        rows + self.name_bytes + self.links.graph.memory()
    }
}

impl Index<Slot> for Table {
    type Output = Row;

    #[inline]
    fn index(&self, slot: Slot) -> &Row {
        #[cfg(test)]
        self.reads.update(|reads| reads.wrapping_add(1));
        &self.rows[slot.0 as usize]
    }
}

impl IndexMut<Slot> for Table {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut Row {
        &mut self.rows[slot.0 as usize]
    }
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(size_of::<Row>() == 128);
