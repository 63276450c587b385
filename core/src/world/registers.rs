//! Reading a row's registers back as the writes that would make them.

use super::World;
use super::keyed::{Place, Register};
use super::table::{Flags, Row, Slot, Table};
use crate::Stamp;
use crate::wire::{Change, Home, RegisterKind, Write};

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
    /// Hands over the chosen registers of a row that have been written.
    #[inline(always)]
    pub(crate) fn writes<'a>(&'a self, slot: Slot, parts: Parts, visit: impl FnMut(Write<'a>)) {
        fixed_writes(&self.table, slot, parts, visit);
    }

    /// A register to send. Its slot may by now hold an entity that only another peer may send.
    pub(crate) fn keyed_write<'a>(&'a self, place: &'a Place) -> Option<Write<'a>> {
        let register =
            self.keyed.get(place).filter(|_| !self.is_foreign(self.id_of(place.slot)))?;
        Some(keyed_write(&self.table, place, register))
    }

    /// The latest stamp on the registers that `change` would write.
    #[inline(always)]
    pub(crate) fn stamp_under(&self, slot: Slot, change: &Change<'_>) -> Stamp {
        let row = &self.table[slot];
        match *change {
            Change::Pose(None, _) => row.rotation_stamp,
            Change::Pose(_, None) => row.position_stamp,
            Change::Pose(..) => row.pose_stamp(),
            Change::Home(_) => row.home_stamp,
            Change::Keyed(key, _) => {
                let register = self.keyed.get(&Place::new(slot, key));
                register.map_or(Stamp::UNWRITTEN, |register| register.stamp)
            }
        }
    }

    /// Whether the registers that `change` writes have its value, under whatever stamp.
    pub(crate) fn has_value_of(&self, slot: Slot, change: &Change<'_>) -> bool {
        let row = &self.table[slot];
        match *change {
            Change::Pose(position, rotation) => {
                position.is_none_or(|position| position == row.position())
                    && rotation.is_none_or(|rotation| rotation == row.rotation())
            }
            Change::Home(home) => home == home_of(&self.table, row),
            Change::Keyed(key, value) => {
                self.keyed.get(&Place::new(slot, key)).is_some_and(|held| held.value() == value)
            }
        }
    }

    /// Whether any of `write` has yet to be beaten here. There is no telling for another peer's
    /// ephemeral entity that is missing, since it may only have gone out of view.
    pub(crate) fn still_wins(&self, write: &Write<'_>) -> Option<bool> {
        // A beaten claim still marks the group that the entity left.
        let stands = |kind| {
            kind == RegisterKind::GROUP || kind == RegisterKind::DEATH && write.id.is_guarded()
        };
        if matches!(write.change, Change::Keyed(key, _) if stands(key.kind)) {
            return Some(true);
        }
        let Some(slot) = self.table.find(write.id) else {
            return (!self.is_foreign(write.id)).then_some(false);
        };
        let row = &self.table[slot];
        let weakest = match write.change {
            Change::Pose(Some(_), Some(_)) => row.position_stamp.min(row.rotation_stamp),
            _ => self.stamp_under(slot, &write.change),
        };
        Some(!row.is(Flags::DEAD) && weakest <= write.stamp)
    }

    /// Every keyed register of a row.
    pub(crate) fn places(&self, slot: Slot) -> impl Iterator<Item = &Place> {
        self.keyed.range(Place::all(slot)).map(|(place, _)| place)
    }
}

pub(super) fn home_of<'a>(table: &Table, row: &'a Row) -> Home<'a> {
    Home { parent: table[row.parent].id, order: row.order, name: &row.name }
}

#[inline(always)]
pub(super) fn fixed_writes<'a>(
    table: &'a Table,
    slot: Slot,
    parts: Parts,
    mut visit: impl FnMut(Write<'a>),
) {
    let row = &table[slot];
    let id = row.id;
    if id.is_guarded() {
        // These only show what its signed registers say.
        return;
    }
    let chosen = |part, stamp: Stamp| parts.contains(part) && stamp.is_written();
    if chosen(Parts::HOME, row.home_stamp) {
        visit(Write { id, stamp: row.home_stamp, change: Change::Home(home_of(table, row)) });
    }
    let (moved, turned) = (row.position_stamp, row.rotation_stamp);
    if chosen(Parts::POSITION, moved) && parts.contains(Parts::ROTATION) && moved == turned {
        let change = Change::Pose(Some(row.position()), Some(row.rotation()));
        return visit(Write { id, stamp: moved, change });
    }
    if chosen(Parts::POSITION, moved) {
        visit(Write { id, stamp: moved, change: Change::Pose(Some(row.position()), None) });
    }
    if chosen(Parts::ROTATION, turned) {
        visit(Write { id, stamp: turned, change: Change::Pose(None, Some(row.rotation())) });
    }
}

pub(super) fn keyed_write<'a>(
    table: &Table,
    place: &'a Place,
    register: &'a Register,
) -> Write<'a> {
    Write {
        id: table[place.slot].id,
        stamp: register.stamp,
        change: Change::Keyed(place.key(), &register.bytes),
    }
}
