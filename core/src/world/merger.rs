//! The merge rule: the greater stamp wins, and between equal stamps the greater value.

use alloc::vec;
use alloc::vec::Vec;

use super::animations::Animations;
use super::graph::Graph;
use super::keyed::{Keyed, Place};
use super::print::date_of_home;
use super::ripples::Ripples;
use super::shards::{Carrier, Shards};
use super::table::{Flags, Row, Slot, Table};
use super::tree::Tree;
use super::{Entity, Frame, OverBudget, Reaper, Router, World, home_of};
use crate::wire::{
    Carries, Change, Claim, Home, Origin, Position, Record, RegisterKind, Rotation, Warrant, Write,
    read_records,
};
use crate::{EntityId, GroupId, Stamp, WorldTime};

/// The most that a claim can add: a row, two markers, and a group for each of the three.
pub(super) const CLAIM_COST: usize = 3 * (Table::ROW_COST + 512 + Shards::GROUP_COST);

/// What decides between two values with one stamp.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tie {
    /// The greater value, as every peer must agree.
    ByValue,
    /// The new one, which is safe only while the old has not left this peer.
    Overwrite,
}

pub(crate) struct Merger<'a>(pub(crate) &'a mut World);

impl Merger<'_> {
    /// The most memory that joining a group adds.
    pub(crate) const GROUP_COST: usize = Shards::GROUP_COST;

    /// The most memory that a change adds, even if its entity is new.
    pub(crate) fn most_for(change: &Change<'_>) -> usize {
        cost(change) + if matches!(change, Change::Home(_)) { Table::ROW_COST } else { 0 }
    }

    /// Brings into the processor's cache, all at once, what the homes in `runs` will need.
    pub(crate) fn prepare_for(&mut self, runs: &[u8], origin: Origin) {
        let mut ids = Vec::new();
        // Merging finds any fault again. Fresh ids mostly come after their parents' neighbours.
        let _ = read_records(runs, origin, |record| {
            if let Record::Write(Write { id, change: Change::Home(home), .. }) = record
                && !id.is_fresh()
            {
                ids.extend([home.parent, id]);
            }
        });
        let mut slots = vec![Slot::ROOT; ids.len()];
        self.0.table.fetch(ids.into_iter(), &mut slots);
        self.0.tree.fetch(slots.into_iter().step_by(2));
    }

    /// Merges a write that travels on `via`, and returns whether it changed anything.
    #[inline(always)]
    pub(crate) fn merge(&mut self, write: &Write<'_>, via: GroupId) -> Result<bool, OverBudget> {
        let table = &mut self.0.table;
        let row = table.find_in_batch(write.id);
        let here = row.filter(|&slot| table.is_filed_in(slot, via));
        let claim = match write.change {
            Change::Keyed(key, value) if key.kind == RegisterKind::GROUP => {
                Some(Claim::read(write.stamp, value))
            }
            _ => None,
        };
        let is_claim = claim.is_some();
        let slot = match here {
            Some(slot) if !is_claim => slot,
            _ => match self.admit((write.id, row), claim, cost(&write.change), via)? {
                (Some(slot), _) if !is_claim => slot,
                (_, changed) => return Ok(changed),
            },
        };
        self.merge_at(slot, write.stamp, write.change, Tie::ByValue)
    }

    /// Merges the claim that a write makes, outright or by the group that it travels on. Returns
    /// the row for the write, if it is of any use, and whether anything changed.
    fn admit(
        &mut self,
        (id, row): (EntityId, Option<Slot>),
        claim: Option<Claim>,
        cost: usize,
        via: GroupId,
    ) -> Result<(Option<Slot>, bool), OverBudget> {
        let World { table, shards, graveyard, .. } = &mut *self.0;
        let dead = row.map_or_else(|| graveyard.contains(id), |slot| table[slot].is(Flags::DEAD));
        if dead || id == EntityId::ROOT {
            return Ok((None, false));
        }
        if claim.is_some() || shards.is_divided() {
            self.0.reserve(CLAIM_COST + cost)?;
            return Ok(Router(self.0).merge(
                id,
                via,
                claim.unwrap_or(Claim::implicit(via)),
                claim.is_none(),
            ));
        }
        // With no group but the world's, there is no claim to weigh.
        self.0.reserve(Table::ROW_COST + cost)?;
        let World { table, shards, .. } = &mut *self.0;
        let slot = row.unwrap_or_else(|| table.insert(id));
        shards.file(table, slot, via);
        Ok((Some(slot), false))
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
        self.0.touch(slot);
        let key = if let Change::Keyed(key, _) = change { Some(key) } else { None };
        let won = match change {
            Change::Pose(position, rotation) => {
                self.merge_pose(slot, stamp, (position, rotation), tie)
            }
            Change::Home(home) => self.merge_home(slot, stamp, home, tie)?,
            Change::Keyed(key, value) => {
                self.merge_keyed(Place::new(slot, key), stamp, value, tie)?
            }
        };
        if won {
            self.0.note_change(stamp);
            if let Some(ledger) = &mut self.0.ledger {
                ledger.on_change(&self.0.table, slot, key);
            }
        }
        Ok(won)
    }

    #[inline(always)]
    fn merge_pose(
        &mut self,
        slot: Slot,
        stamp: Stamp,
        pose: (Option<Position>, Option<Rotation>),
        tie: Tie,
    ) -> bool {
        let World { table, events, .. } = &mut *self.0;
        let row = &mut table[slot];
        // Nearly every pose is whole and plainly later, which one comparison shows.
        let is_later = stamp.time() > row.position_stamp.time().max(row.rotation_stamp.time());
        match pose {
            (Some(position), Some(rotation)) if is_later => {
                row.set_position(stamp, position);
                row.set_rotation(stamp, rotation);
            }
            _ if !merge_parts(row, stamp, pose, tie) => return false,
            _ => {}
        }
        events.note_in(row, slot, Flags::POSED);
        self.tell_any_watchers(slot);
        true
    }

    fn merge_home(
        &mut self,
        slot: Slot,
        stamp: Stamp,
        home: Home<'_>,
        tie: Tie,
    ) -> Result<bool, OverBudget> {
        let row = &self.0.table[slot];
        if !wins(stamp, row.home_stamp, tie, || home > home_of(&self.0.table, row)) {
            return Ok(false);
        }
        self.0.reserve(cost(&Change::Home(home)))?;
        if self.0.histories.contains_key(&slot) {
            self.reframe_history(slot, home.parent, stamp.time());
        }
        let World { table, tree, events, graveyard, shards, routing, .. } = &mut *self.0;
        let old_parent = table[slot].parent;
        let parent = table.find(home.parent).unwrap_or_else(|| {
            let parent = table.insert(home.parent);
            table[parent].flags.set(Flags::DEAD, graveyard.contains(home.parent));
            parent
        });
        tree.rehome(table, events, slot, (stamp, parent, home.order, home.name));
        if shards.is_divided() {
            routing.recheck.push(slot);
            shards.carrier_revision +=
                u64::from(tree.is_parent(slot) || shards.carriers.contains_key(&slot));
        }
        if old_parent != Slot::ROOT {
            Reaper(self.0).release(old_parent);
        }
        self.0.observe(date_of_home(stamp, home.order));
        Ok(true)
    }

    fn merge_keyed(
        &mut self,
        place: Place,
        stamp: Stamp,
        value: &[u8],
        tie: Tie,
    ) -> Result<bool, OverBudget> {
        let (slot, key) = (place.slot, place.key());
        self.0.reserve(match self.0.keyed.get(&place) {
            Some(old) if !wins(stamp, old.stamp, tie, || value > &old.bytes[..]) => {
                return Ok(false);
            }
            Some(old) if key.kind == RegisterKind::LINK => {
                let size = |value: &[u8]| value.len() + Graph::cost(value);
                size(value).saturating_sub(size(&old.bytes))
            }
            Some(old) if key.kind != RegisterKind::CARRIES => {
                let size = |value: &[u8]| value.len() + Animations::cost(key, value);
                size(value).saturating_sub(size(&old.bytes))
            }
            _ => cost(&Change::Keyed(key, value)),
        })?;
        let (id, bytes) = (self.0.id_of(slot), value);
        let value = if id.is_guarded() { Warrant::strip(bytes) } else { bytes };
        if key.kind == RegisterKind::LINK {
            Ripples(self.0).replace(&place, value);
        } else if Animations::reads(key) {
            self.animate(&place, value);
        }
        let (kind, World { table, events, keyed, property_revision, .. }) =
            (key.kind, &mut *self.0);
        if kind == RegisterKind::PROPERTY {
            events.note_detail(table, &place);
            *property_revision += 1;
        }
        table[slot].flags.insert(Flags::KEYED);
        keyed.set(place, (id, stamp), bytes);
        match kind {
            RegisterKind::SCALE | RegisterKind::MOTION | RegisterKind::OCCLUDED => {
                self.note_transform(slot)
            }
            RegisterKind::LINK => self.follow_links(slot),
            RegisterKind::TYPE => events.note(table, slot, Flags::TYPED),
            RegisterKind::CARRIES if slot != Slot::ROOT => {
                self.carry(slot, Carries::read(value).ok())
            }
            _ => {}
        }
        Ok(true)
    }

    fn carry(&mut self, slot: Slot, carries: Option<Carries<'_>>) {
        let World { table, tree, events, shards, routing, .. } = &mut *self.0;
        shards.carrier_revision += 1;
        events.note(table, slot, Flags::MOVED);
        routing.recheck.extend(tree.homes_under(slot));
        let Some(Carries { name, bounds }) = carries else {
            shards.carriers.remove(&slot);
            return;
        };
        let group = GroupId::named(name);
        shards.carriers.insert(slot, Carrier { group, bounds });
        if shards.interest.wants(group) {
            shards.open(group);
        }
    }

    /// To be called before a property of an animation is replaced by `new`, which may be empty.
    pub(super) fn animate(&mut self, place: &Place, new: &[u8]) {
        let World { table, keyed, animations, .. } = &mut *self.0;
        let old = keyed.get(place).map_or(&[][..], |old| old.value());
        for id in animations.replace((place.slot, table[place.slot].id), place.key(), (old, new)) {
            if let Some(target) = self.0.entity(id).map(Entity::slot) {
                self.note_transform(target);
            }
        }
    }

    fn follow_links(&mut self, slot: Slot) {
        if Ripples(self.0).choose_leaders(slot) {
            self.note_transform(slot);
        }
    }

    fn note_transform(&mut self, slot: Slot) {
        self.0.events.note(&mut self.0.table, slot, Flags::POSED);
        self.tell_any_watchers(slot);
    }

    #[inline(always)]
    fn tell_any_watchers(&mut self, slot: Slot) {
        let World { shards, histories, table, .. } = &*self.0;
        if !shards.watched.is_empty() || !histories.is_empty() || table.links.is_armed(slot) {
            self.tell_watchers(slot);
        }
    }

    #[inline(never)]
    fn tell_watchers(&mut self, slot: Slot) {
        let shards = &mut self.0.shards;
        shards.carrier_revision += u64::from(shards.watched.contains(&slot));
        if self.0.histories.contains_key(&slot) {
            self.remember(slot);
        }
        if self.0.table.links.is_armed(slot) {
            Ripples(self.0).on_pose(slot);
        }
    }

    /// Adds the row's pose to its history, if one is kept.
    pub(crate) fn remember(&mut self, slot: Slot) {
        let entity = Entity::new(self.0, slot);
        let (time, transform, motion) = (entity.pose_time(), entity.transform(), entity.motion());
        let stamp = entity.pose_stamp();
        if let (Some(history), Some(time)) = (self.0.histories.get_mut(&slot), time) {
            history.date(stamp, time);
            history.record(time, transform, motion);
        }
    }

    /// Starts a history again for a move to `parent`, unless the frame stays, as in a grid.
    fn reframe_history(&mut self, slot: Slot, parent: EntityId, time: WorldTime) {
        let old = Entity::new(self.0, slot).written_parent();
        let frame = |id| Some(self.0.entity(id)?.locate(time, Frame::World)?.transform);
        let stays = old == parent || frame(old).is_some_and(|old| Some(old) == frame(parent));
        if let Some(history) = self.0.histories.get_mut(&slot).filter(|_| !stays) {
            history.start_at(time);
        }
    }
}

/// Merges a position and a rotation each on its own, and returns whether either won.
#[inline(always)]
fn merge_parts(
    row: &mut Row,
    stamp: Stamp,
    (position, rotation): (Option<Position>, Option<Rotation>),
    tie: Tie,
) -> bool {
    let mut won = false;
    if let Some(position) = position
        && wins(stamp, row.position_stamp, tie, || position.rank() > row.position().rank())
    {
        row.set_position(stamp, position);
        won = true;
    }
    if let Some(rotation) = rotation
        && wins(stamp, row.rotation_stamp, tie, || rotation.rank() > row.rotation().rank())
    {
        row.set_rotation(stamp, rotation);
        won = true;
    }
    won
}

#[inline(always)]
fn wins(stamp: Stamp, over: Stamp, tie: Tie, greater_value: impl FnOnce() -> bool) -> bool {
    stamp > over || stamp == over && (tie == Tie::Overwrite || greater_value())
}

/// The most memory that a change can add to an existing row.
#[inline(always)]
fn cost(change: &Change<'_>) -> usize {
    match change {
        Change::Pose(..) => 0,
        Change::Home(home) => Table::ROW_COST + Tree::PARENT_COST + home.name.len(),
        Change::Keyed(key, value) if key.kind == RegisterKind::CARRIES => {
            Keyed::cost("", value) + 2 * Shards::GROUP_COST
        }
        Change::Keyed(key, value) if key.kind == RegisterKind::LINK => {
            Keyed::cost(key.name, value) + Graph::cost(value)
        }
        Change::Keyed(key, value) => Keyed::cost(key.name, value) + Animations::cost(*key, value),
    }
}
