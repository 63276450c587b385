//! Taking rows out of the replica: for ever when they die, or for now when they leave the view.

use alloc::vec::Vec;
use core::ops::Range;

use super::animations::Animations;
use super::graveyard::Graveyard;
use super::keyed::Place;
use super::playing::property;
use super::print::Print;
use super::ripples::Ripples;
use super::table::{Flags, Slot};
use super::{Merger, OverBudget, World};
use crate::wire::{Key, Record, RegisterKind};
use crate::{EntityId, GroupId, Stamp, WorldTime};

pub(crate) struct Reaper<'a>(pub(crate) &'a mut World);

impl Reaper<'_> {
    /// Merges the deaths of a range of ids, and returns whether any was news.
    pub(crate) fn merge(&mut self, ids: Range<u128>, time: WorldTime) -> Result<bool, OverBudget> {
        let World { table, graveyard, .. } = &*self.0;
        if graveyard.covers(&ids) {
            return Ok(false);
        }
        // Children tend to be younger than their parents, and readers like them to go first.
        let mut dying: Vec<_> = if ids.end - ids.start <= table.len() as u128 {
            ids.clone().rev().filter_map(|id| table.find(EntityId::from_number(id))).collect()
        } else {
            table.slots().rev().filter(|&slot| ids.contains(&table[slot].id.to_number())).collect()
        };
        dying.retain(|&slot| !table[slot].is(Flags::DEAD | Flags::MARKER));
        if dying.is_empty() && !graveyard.adjoins(&ids) {
            self.0.reserve(Graveyard::RUN_COST)?;
        }
        self.kill(&dying, time);
        Ok(self.bury(ids, time) || !dying.is_empty())
    }

    /// Destroys rows, given parents first, and returns their ids as ranges, each with its group.
    /// Guarded ids are left out, to be [entombed](Self::entomb).
    pub(crate) fn destroy(
        &mut self,
        mut dying: Vec<Slot>,
        time: WorldTime,
    ) -> Vec<(GroupId, Range<u128>)> {
        let table = &self.0.table;
        let mut ids: Vec<_> =
            dying.iter().map(|&slot| (table.group_of(slot), table[slot].id.to_number())).collect();
        ids.retain(|&(_, id)| !EntityId::from_number(id).is_guarded());
        ids.sort_unstable();
        let runs = ids.chunk_by(|a, b| (a.0, a.1 + 1) == *b);
        let runs: Vec<_> =
            runs.map(|run| (run[0].0, run[0].1..run[0].1 + run.len() as u128)).collect();
        dying.reverse();
        self.kill(&dying, time);
        for (_, ids) in &runs {
            self.bury(ids.clone(), time);
        }
        runs
    }

    /// Merges the signed death of a guarded entity, and returns its tomb if that has changed.
    pub(crate) fn entomb(&mut self, id: EntityId, stamp: Stamp, warrant: &[u8]) -> Option<Slot> {
        let tomb = self.0.graveyard.tombs.get(&id).copied().unwrap_or_else(|| {
            let row = self.0.table.find(id).filter(|&slot| !self.0.table[slot].is(Flags::DEAD));
            self.kill(row.as_slice(), stamp.time());
            self.drop_markers(&(id.to_number()..id.to_number() + 1), stamp.time());
            let World { table, shards, graveyard, .. } = &mut *self.0;
            let tomb = table.insert_marker(id);
            shards.file(table, tomb, GroupId::WORLD);
            graveyard.tombs.insert(id, tomb);
            tomb
        });
        let death = Key::sole(RegisterKind::DEATH);
        let held = self.0.keyed.get(&Place::new(tomb, death));
        held.is_none_or(|held| held.rank() < (stamp, warrant)).then(|| {
            self.0.set_register(tomb, death, stamp, warrant);
            tomb
        })
    }

    /// Forgets rows that live on elsewhere.
    pub(crate) fn purge(&mut self, slots: &[Slot]) {
        for &slot in slots {
            let World { table, tree, events, shards, departures, .. } = &mut *self.0;
            let parent = table[slot].parent;
            if table[slot].id.is_ephemeral() {
                departures.note(table[slot].id, table.group_of(slot));
            }
            if table[slot].is(Flags::MARKER) {
                shards.markers.remove(&(table[slot].id, table.group_of(slot)));
            } else {
                tree.forget(table, events, slot);
            }
            self.strip(slot);
            self.0.table.clear(slot);
            self.release(slot);
            self.release(parent);
            self.0.revision += 1;
        }
    }

    /// Forgets a group that is out of view.
    pub(crate) fn close(&mut self, group: GroupId) {
        let World { table, shards, .. } = &mut *self.0;
        let slots: Vec<_> = shards.open(group).index.slots(table, 0..1 << 96).collect();
        self.purge(&slots);
        self.0.shards.close(group);
    }

    /// Frees a row that holds nothing and is nobody's parent.
    pub(super) fn release(&mut self, slot: Slot) {
        let row = &self.0.table[slot];
        if !row.is(Flags::FILED) && !row.id.is_built_in() && !self.0.tree.is_parent(slot) {
            self.0.table.remove(slot);
        }
    }

    /// An ephemeral entity leaves no trace. Its owner's lease is what keeps it from coming back.
    fn bury(&mut self, ids: Range<u128>, time: WorldTime) -> bool {
        if EntityId::from_number(ids.start).is_ephemeral() {
            return false;
        }
        self.drop_markers(&ids, time);
        let Some(added) = self.0.graveyard.bury(ids.clone()) else {
            return false;
        };
        self.0.ledger.iter_mut().for_each(|ledger| ledger.on_deaths(&ids));
        self.0.hindsight.note(GroupId::WORLD, WorldTime::ZERO..time, added.wrapping_neg());
        self.0.revision += 1;
        self.0.observe(time);
        true
    }

    fn drop_markers(&mut self, ids: &Range<u128>, death: WorldTime) {
        let first = EntityId::from_number(ids.start);
        let markers = self.0.shards.markers.range((first, GroupId::WORLD)..);
        let markers = markers.take_while(|((id, _), _)| id.to_number() < ids.end);
        let markers: Vec<_> = markers.map(|(_, &slot)| slot).collect();
        markers.iter().for_each(|&slot| self.look_back_on(slot, death));
        self.purge(&markers);
    }

    fn kill(&mut self, dying: &[Slot], time: WorldTime) {
        let parents: Vec<_> = dying.iter().map(|&slot| self.0.table[slot].parent).collect();
        for &slot in dying {
            self.look_back_on(slot, time);
            self.strip(slot);
        }
        let World { table, tree, events, shards, routing, .. } = &mut *self.0;
        tree.remove(table, events, dying);
        if shards.is_divided() {
            routing.recheck.extend(dying.iter().flat_map(|&slot| tree.homes_under(slot)));
        }
        dying.iter().chain(&parents).for_each(|&slot| self.release(slot));
        self.0.revision += dying.len() as u64;
    }

    fn look_back_on(&mut self, slot: Slot, death: WorldTime) {
        let World { table, keyed, hindsight, .. } = &mut *self.0;
        let (row, group) = (&table[slot], table.group_of(slot));
        if row.id.is_ephemeral() {
            return;
        }
        let mut note = |print: Print| hindsight.note(group, print.date..death, print.hash);
        Print::fixed(table, slot, death, &mut note);
        if row.is(Flags::KEYED) {
            let registers = keyed.range(Place::all(slot));
            registers.map(|(place, register)| Print::keyed(row.id, place, register)).for_each(note);
        }
    }

    /// Drops what is kept about a row outside the table and the tree.
    fn strip(&mut self, slot: Slot) {
        self.0.touch(slot);
        Ripples(self.0).forget(slot);
        if !self.0.animations.is_empty() && self.0.table[slot].is(Flags::KEYED) {
            for key in Animations::KEYS {
                Merger(self.0).animate(&Place::new(slot, property(key)), &[]);
            }
        }
        let World { table, keyed, shards, histories, ledger, .. } = &mut *self.0;
        ledger.iter_mut().for_each(|ledger| ledger.on_removal(table, slot));
        shards.unfile(table, slot);
        histories.remove(&slot);
        if table[slot].is(Flags::KEYED) {
            keyed.forget(slot);
            shards.carrier_revision += u64::from(shards.carriers.remove(&slot).is_some());
        }
    }
}

/// The records for a range of dead ids: one, unless the range runs from one creator into the next.
pub(crate) fn deaths(ids: Range<u128>, time: WorldTime) -> impl Iterator<Item = Record<'static>> {
    let creators = ids.start >> 32..=(ids.end - 1) >> 32;
    creators.map(move |creator| {
        let first = EntityId::from_number(ids.start.max(creator << 32));
        let last = EntityId::from_number(ids.end.min((creator + 1) << 32) - 1);
        Record::Death { first, more: last.counter() - first.counter(), time }
    })
}
