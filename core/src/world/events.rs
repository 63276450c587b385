//! What the application has yet to be told.
//!
//! An entity is queued once however often it changes, and flags in its row say what changed. So a
//! reader that falls behind misses intermediate values and nothing else, and one that never reads
//! costs a few bytes an entity.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;
use core::ops::Deref;

use compact_str::CompactString;

use super::keyed::{Keyed, Place};
use super::placements::Placements;
use super::places::PlaceMap;
use super::table::{Flags, Row, Slot, Table};
use crate::EntityId;
use crate::wire::{Key, RegisterKind};

/// A change to the world, by this peer or another. Read the new state from the world.
///
/// A reader that applies each event to its own copy of the tree always holds a tree: an entity's
/// parent is added before it, and no move makes a cycle.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The entity appeared, with whatever pose, types, properties, links and grab it now has.
    Added(EntityId),
    /// Its parent, its name, its order among its siblings or its groups changed.
    Moved(EntityId),
    /// It was destroyed. Children that were not have already moved; those that were have events of
    /// their own, before or after this one.
    Removed(EntityId),
    /// It went out of view, with all under it: its group was left, it moved to one that is not
    /// joined, or its owner fell silent. It may be added again.
    Hidden(EntityId),
    /// Its position, rotation, scale, motion or validity changed, or that of an entity from which
    /// it [takes one](crate::Entity::leader).
    Posed(EntityId),
    /// Its set of types changed.
    Typed(EntityId),
    /// One of its properties was set or removed.
    Property(EntityId, PropertyKey),
    /// One of its links was added, changed, moved or removed, or the target of one came or went.
    Linked(EntityId),
    /// The same of a link to it from another entity, or that entity came or went.
    LinkedTo(EntityId),
    /// Its [grab](crate::Entity::grab) changed: it was asked for, won, lost or let go.
    Grabbed(EntityId),
}

impl Event {
    /// The entity that changed.
    pub fn id(&self) -> EntityId {
        match *self {
            Self::Added(id)
            | Self::Moved(id)
            | Self::Removed(id)
            | Self::Hidden(id)
            | Self::Posed(id)
            | Self::Typed(id)
            | Self::Linked(id)
            | Self::LinkedTo(id)
            | Self::Grabbed(id)
            | Self::Property(id, _) => id,
        }
    }
}

/// The key in an [`Event::Property`], which reads as a `str`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PropertyKey(CompactString);

impl Deref for PropertyKey {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Which end of a link an entity is.
#[derive(Clone, Copy)]
pub(super) enum LinkEnd {
    Source,
    Target,
}

impl LinkEnd {
    /// What stands for all such links among a row's details.
    fn place(self, slot: Slot) -> Place {
        Place::new(slot, Key { kind: RegisterKind::LINK, name: ["", "to"][self as usize] })
    }
}

/// A turn in the queue. The tag tells whether the slot still holds the same entity.
#[derive(Clone, Copy)]
struct Turn {
    slot: Slot,
    tag: u32,
}

/// The turn of the next id that was removed or hidden.
const REMOVAL: Slot = Slot::LAST;
const CHANGES: Flags = Flags::MOVED
    .union(Flags::POSED)
    .union(Flags::TYPED)
    .union(Flags::DETAILS)
    .union(Flags::RETURNED);

impl Turn {
    fn tag(id: EntityId) -> u32 {
        id.creator() as u32 ^ id.counter()
    }

    #[inline]
    fn is_stale(self, table: &Table) -> bool {
        let row = &table[self.slot];
        !row.is(Flags::QUEUED) || Self::tag(row.id) != self.tag
    }
}

#[derive(Default)]
pub(super) struct Events {
    queue: VecDeque<Turn>,
    departures: VecDeque<Event>,
    /// The entities with a turn to be hidden, and whether they still are.
    hidden: BTreeMap<EntityId, bool>,
    /// Those that came back in time. Their earlier turns are lost, so they go before any departure.
    returned: BTreeSet<EntityId>,
    details: PlaceMap<()>,
    placements: Placements,
    stale: usize,
}

impl Events {
    pub(super) fn shown(&mut self, table: &mut Table, slot: Slot) {
        self.placements.outdate();
        table.on_shift(slot);
        let row = &mut table[slot];
        if self.hidden.get_mut(&row.id).is_some_and(core::mem::take) {
            row.flags.insert(Flags::ANNOUNCED | CHANGES);
            self.returned.insert(row.id);
        }
        self.enqueue(row, slot, Flags::empty());
    }

    pub(super) fn hidden(&mut self, table: &mut Table, slot: Slot) {
        if let Some(id) = self.forget(table, slot)
            && self.hidden.insert(id, true).is_none()
        {
            self.queue.push_back(Turn { slot: REMOVAL, tag: 0 });
            self.departures.push_back(Event::Hidden(id));
        }
        table[slot].flags.remove(Flags::VISIBLE | Flags::ANNOUNCED | CHANGES);
    }

    /// The flags are written once, since reading both bytes just after writing one is slow.
    #[inline(always)]
    fn enqueue(&mut self, row: &mut Row, slot: Slot, change: Flags) {
        let before = row.flags;
        row.flags = before | change | Flags::QUEUED;
        if !before.contains(Flags::QUEUED) {
            let tag = Turn::tag(row.id);
            self.queue.push_back(Turn { slot, tag });
        }
    }

    /// Notes a change, unless the entity's own announcement will cover it.
    #[inline(always)]
    pub(super) fn note(&mut self, table: &mut Table, slot: Slot, change: Flags) {
        if change == Flags::MOVED {
            self.placements.outdate();
        }
        self.note_in(&mut table[slot], slot, change);
    }

    #[inline(always)]
    pub(super) fn note_in(&mut self, row: &mut Row, slot: Slot, change: Flags) {
        if row.is(Flags::ANNOUNCED) {
            self.enqueue(row, slot, change);
        }
    }

    pub(super) fn note_detail(&mut self, table: &mut Table, place: &Place) {
        if table[place.slot].is(Flags::ANNOUNCED) {
            self.details.insert(place.clone(), ());
            self.note(table, place.slot, Flags::DETAILS);
        }
    }

    pub(super) fn note_link(&mut self, table: &mut Table, slot: Slot, end: LinkEnd) {
        self.note_detail(table, &end.place(slot));
    }

    /// Drops what was to be told of a dying row. Returns its id if the reader knows of it.
    pub(super) fn forget(&mut self, table: &mut Table, slot: Slot) -> Option<EntityId> {
        self.placements.outdate();
        table.on_shift(slot);
        while self.take_detail(table, slot).is_some() {}
        self.stale += usize::from(table[slot].is(Flags::QUEUED));
        table[slot].flags.remove(Flags::QUEUED);
        if self.stale > self.queue.len() / 2 + 16 {
            self.queue.retain(|turn| turn.slot == REMOVAL || !turn.is_stale(table));
            self.stale = 0;
        }
        table[slot].is(Flags::ANNOUNCED).then(|| table[slot].id)
    }

    pub(super) fn removed(&mut self, ids: Vec<EntityId>) {
        let turn = Turn { slot: REMOVAL, tag: 0 };
        self.queue.extend(ids.iter().map(|_| turn));
        // A late update can bring an ephemeral entity back, as if it had only been hidden.
        self.hidden.extend(ids.iter().filter(|id| id.is_ephemeral()).map(|&id| (id, true)));
        self.departures.extend(ids.into_iter().map(Event::Removed));
    }

    /// The next event, if it is the usual one: a known entity that has only been posed.
    #[inline(always)]
    pub(super) fn next_pose(&mut self, table: &mut Table) -> Option<Event> {
        const POSED: Flags = Flags::QUEUED.union(Flags::POSED);
        let turn = *self.queue.front().filter(|turn| turn.slot != REMOVAL)?;
        let row = &mut table[turn.slot];
        let only_posed =
            row.flags & (CHANGES | POSED | Flags::ANNOUNCED) == POSED | Flags::ANNOUNCED;
        (only_posed && Turn::tag(row.id) == turn.tag).then(|| {
            row.flags.remove(POSED);
            self.queue.pop_front();
            Event::Posed(row.id)
        })
    }

    #[inline(never)]
    pub(super) fn next(
        &mut self,
        table: &mut Table,
        keyed: &Keyed,
        has_lost: bool,
    ) -> Option<Event> {
        while let Some(&turn) = self.queue.front() {
            if turn.slot == REMOVAL {
                match self.take_departure(table) {
                    None => continue,
                    event => return event,
                }
            }
            if turn.is_stale(table) {
                self.queue.pop_front();
                continue;
            }
            let event = self.take(table, keyed, turn.slot);
            let flags = &mut table[turn.slot].flags;
            if *flags & (CHANGES | Flags::ANNOUNCED) == Flags::ANNOUNCED {
                flags.remove(Flags::QUEUED);
                self.queue.pop_front();
            }
            if event.is_some() {
                return event;
            }
        }
        // Only with nothing else to tell is the reader's /lost+found sure to be empty too.
        let lost_and_found = &mut table[Slot::LOST_AND_FOUND];
        (lost_and_found.is(Flags::ANNOUNCED) && !has_lost).then(|| {
            self.placements.outdate();
            lost_and_found.flags.remove(Flags::ANNOUNCED);
            Event::Removed(EntityId::LOST_AND_FOUND)
        })
    }

    /// Whether an entity is out of view, and could come back before the reader learns of that.
    pub(super) fn may_return(&self, id: EntityId) -> bool {
        self.hidden.get(&id) == Some(&true)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    fn take_departure(&mut self, table: &mut Table) -> Option<Event> {
        while let Some(&id) = self.returned.first() {
            match table.find(id).filter(|&slot| table[slot].is(Flags::MOVED)) {
                Some(slot) => return Some(self.placements.take(table, slot)),
                None => self.returned.remove(&id),
            };
        }
        self.queue.pop_front();
        self.departures.pop_front().filter(|event| match event {
            Event::Removed(id) if !id.is_ephemeral() => true,
            event => self.hidden.remove(&event.id()) == Some(true),
        })
    }

    #[inline]
    fn take(&mut self, table: &mut Table, keyed: &Keyed, slot: Slot) -> Option<Event> {
        let row = &mut table[slot];
        if row.is(Flags::MOVED) || !row.is(Flags::ANNOUNCED) {
            Some(self.placements.take(table, slot))
        } else if row.is(Flags::POSED) {
            row.flags.remove(Flags::POSED);
            Some(Event::Posed(row.id))
        } else if row.is(Flags::TYPED) {
            row.flags.remove(Flags::TYPED);
            Some(Event::Typed(row.id))
        } else {
            if row.is(Flags::RETURNED) {
                row.flags.remove(Flags::RETURNED);
                let places = keyed.range(Place::all_of_kind(slot, RegisterKind::PROPERTY));
                places.for_each(|(place, _)| _ = self.details.insert(place.clone(), ()));
                if table.links.has_ever_had_any {
                    self.note_link(table, slot, LinkEnd::Source);
                    self.note_link(table, slot, LinkEnd::Target);
                }
            }
            let (place, id) = (self.take_detail(table, slot)?, table[slot].id);
            Some(match place.key() {
                Key { kind: RegisterKind::LINK, name: "" } => Event::Linked(id),
                Key { kind: RegisterKind::LINK, .. } => Event::LinkedTo(id),
                _ => Event::Property(id, PropertyKey(place.name)),
            })
        }
    }

    fn take_detail(&mut self, table: &mut Table, slot: Slot) -> Option<Place> {
        if table[slot].is(Flags::DETAILS)
            && let Some((place, ())) = self.details.pop_first(slot)
        {
            return Some(place);
        }
        table[slot].flags.remove(Flags::DETAILS);
        None
    }
}
