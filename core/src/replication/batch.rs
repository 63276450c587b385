//! Writes that must arrive together: all unsent transactions, deaths and changes of group.
//!
//! Transactions can overlap, and only current values are sent, so none can go without the rest.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use rangemap::RangeMap;

use super::outbox::{IN_BATCH, Stray, Writer, write_parts};
use crate::wire::{Change, Claim, Full, Key, RegisterKind, Write};
use crate::world::{Parts, Place, Slot, World, deaths};
use crate::{EntityId, GroupId, WorldTime};

#[derive(Default)]
pub(super) struct Batch {
    pub(super) slots: Vec<Slot>,
    pub(super) keyed: BTreeSet<Place>,
    /// The claims that took entities out of this group.
    pub(super) departures: BTreeMap<EntityId, Claim>,
    pub(super) deaths: RangeMap<u128, WorldTime>,
    /// How many of the unsent homes were written before it, and so must go first.
    pub(super) behind: usize,
    /// It is known not to fit a datagram.
    pub(super) oversize: bool,
}

impl Batch {
    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty()
            && self.keyed.is_empty()
            && self.departures.is_empty()
            && self.deaths.is_empty()
    }

    /// Takes out what no longer belongs to `group`.
    pub(super) fn evict(&mut self, world: &mut World, group: GroupId, strays: &mut Vec<Stray>) {
        self.slots.retain(|&slot| {
            let stays = world.group_of(slot) == group;
            if !stays {
                *world.marks(slot) &= !IN_BATCH;
                strays.push(Stray::Row { slot, atomic: true });
            }
            stays
        });
        self.keyed.retain(|place| {
            let stays = world.group_of(place.slot) == group;
            strays.extend((!stays).then(|| Stray::Keyed { place: place.clone(), atomic: true }));
            stays
        });
    }

    /// Writes each item in turn, counting those that fit.
    pub(super) fn write(
        &self,
        world: &mut World,
        writer: &mut Writer<'_>,
        count: &mut usize,
    ) -> Result<(), Full> {
        for &slot in &self.slots {
            write_parts(world, slot, writer)?;
            *count += 1;
        }
        for place in &self.keyed {
            world.keyed_write(place).map_or(Ok(()), |write| writer.write(&write))?;
            *count += 1;
        }
        for (&id, claim) in &self.departures {
            let change = Change::Keyed(Key::sole(RegisterKind::GROUP), &claim.value());
            writer.write(&Write { id, stamp: claim.stamp, change })?;
            *count += 1;
        }
        for (ids, &time) in self.deaths.iter() {
            deaths(ids.clone(), time).try_for_each(|death| writer.record(&death))?;
            *count += 1;
        }
        Ok(())
    }

    pub(super) fn remove_first(&mut self, world: &mut World, count: usize) {
        let rows = count.min(self.slots.len());
        for slot in self.slots.drain(..rows) {
            *world.marks(slot) &= !(IN_BATCH | Parts::all().bits());
        }
        for _ in rows..count {
            if self.keyed.pop_first().is_none()
                && self.departures.pop_first().is_none()
                && let Some(ids) = self.deaths.first_range_value().map(|(ids, _)| ids.clone())
            {
                self.deaths.remove(ids);
            }
        }
        self.oversize = false;
    }
}
