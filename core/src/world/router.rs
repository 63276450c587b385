//! Which group each entity is in.
//!
//! An entity belongs to the group that its parent carries, or else to its parent's. Writers do that
//! climbing and record the result as a *claim*, a last-writer-wins register; routing and digests
//! read the claim alone. Three rules keep groups consistent without anyone seeing them all:
//!
//! - a group that an entity has left keeps the claim that took it away, as a *marker*;
//! - whoever sees a claim lose leaves a marker in the loser's group, which may not know;
//! - whoever holds a parent and its child corrects the child's claim.
//!
//! State that ends up in a group that is out of view stays in its shard until it is handed over.

use alloc::vec::Vec;

use super::keyed::Place;
use super::shards::Shards;
use super::table::{Flags, Slot};
use super::{Notary, OverBudget, Reaper, World};
use crate::wire::{Claim, Key, RegisterKind};
use crate::{Duration, EntityId, GroupId, Stamp, WorldTime};

const GROUP: Key<'_> = Key::sole(RegisterKind::GROUP);
/// How long a group stays in view after this peer last needed it for an entity of its own.
const HOLD: Duration = Duration::from_secs(3);

/// What changing group adds for one entity: a claim, and a marker with a claim of its own.
const TRANSFER_COST: usize = 1_280;

/// A claim that this peer has made, and has yet to send.
pub(crate) struct Transfer {
    pub(crate) slot: Slot,
    pub(crate) id: EntityId,
    pub(crate) from: GroupId,
    pub(crate) claim: Claim,
}

/// What routing remembers between calls.
#[derive(Default)]
pub(super) struct Routing {
    /// Rows whose home or parent has just changed.
    pub(super) recheck: Vec<Slot>,
    /// Rows that the last audit found in the wrong group.
    misrouted: Vec<Slot>,
    transfers: Vec<Transfer>,
}

pub(crate) struct Router<'a>(pub(crate) &'a mut World);

impl Router<'_> {
    /// Merges a claim that came on `via`. Returns the entity's row if it has one, which it will if
    /// `needed`, and whether anything changed.
    pub(super) fn merge(
        &mut self,
        id: EntityId,
        via: GroupId,
        claim: Claim,
        needed: bool,
    ) -> (Option<Slot>, bool) {
        let row = self.0.table.find(id).filter(|&slot| self.0.table[slot].is(Flags::FILED));
        let (known, marker) = (row.map(|slot| self.claim(slot)), self.marker(id, via));
        let mut best = known.max(marker).map_or(claim, |other| other.max(claim));
        while let Some(onward) = self.marker(id, best.group).filter(|&onward| onward > best) {
            best = onward;
        }
        let in_view = self.0.shards.interest.wants(best.group);
        if id.is_ephemeral() && !in_view {
            Reaper(self.0).purge(row.as_slice());
            if row.is_some() {
                self.0.departures.note(id, best.group);
            }
            return (None, row.is_some());
        }
        let before = self.0.revision;
        let displaced = self.remove_marker(id, best.group);
        let holds_state = row.is_some_and(|slot| self.holds_more_than_a_claim(slot));
        let wanted = holds_state || needed || best.group == via || in_view || displaced.is_some();
        Reaper(self.0).purge(row.filter(|_| !wanted).as_slice());
        let row = wanted.then(|| self.settle_row(id, best, known));
        if let Some(ledger) = &mut self.0.ledger {
            let from = known.map(|known| known.group).into_iter().chain(needed.then_some(via));
            from.filter(|&from| from != best.group)
                .for_each(|from| ledger.on_regrouped(id, [from, best.group]));
        }
        let brings_state = holds_state && known.is_some_and(|known| known.group != best.group);
        if brings_state || best.group != via && (needed || known != Some(best) && wanted) {
            self.0.shards.open(best.group).arrivals += 1;
        }
        if !id.is_ephemeral() {
            let passed_on = best.group != via && claim.group != via && marker < Some(claim);
            if passed_on {
                self.set_marker(id, via, claim);
            }
            for loser in
                [Some(claim), known, marker.filter(|_| passed_on), displaced].into_iter().flatten()
            {
                if loser.group != best.group && self.marker(id, loser.group) < Some(loser) {
                    self.set_marker(id, loser.group, best);
                    self.0.shards.open(loser.group).arrivals += u64::from(loser.group != via);
                }
            }
        }
        (row, self.0.revision != before)
    }

    /// Checks that there is room to route `top`, and with `subtree` all that shares its group or
    /// the one that it carries.
    pub(crate) fn reserve(&self, top: Slot, subtree: bool) -> Result<(), OverBudget> {
        let (mut rows, mut next) = (Vec::from([top]), 0);
        while let Some(&slot) = rows.get(next).filter(|_| subtree) {
            if slot == top || !self.0.shards.carriers.contains_key(&slot) {
                rows.extend(self.0.tree.homes_under(slot).filter(|&child| child != top));
            }
            next += 1;
        }
        self.0.reserve(rows.len() * TRANSFER_COST + 3 * Shards::GROUP_COST)
    }

    /// Puts `top` and all under it in the groups where they belong, after a local change.
    pub(crate) fn route(&mut self, top: Slot, stamp: Stamp, now: WorldTime) {
        let mut stack = Vec::from([top]);
        while let Some(slot) = stack.pop() {
            let (id, old) = (self.0.table[slot].id, self.claim(slot));
            let Some(group) = self.rightful_group(slot) else {
                continue;
            };
            // The top's claim is renewed even so, to go with its home against a concurrent move.
            if group == old.group && slot != top {
                continue;
            }
            if id.is_ephemeral() {
                self.hold_lineage(self.0.table[slot].parent, now);
            }
            let claim = self.claim_after(id, old, stamp, group);
            self.merge(id, old.group, claim, true);
            self.0.routing.transfers.push(Transfer { slot, id, from: old.group, claim });
            if group != old.group {
                stack.extend(self.0.tree.homes_under(slot));
            }
        }
    }

    /// Like [`Self::route`], for the children of an entity whose group of its own has changed.
    pub(crate) fn route_children(&mut self, parent: Slot, stamp: Stamp, now: WorldTime) {
        for child in self.0.tree.homes_under(parent).collect::<Vec<_>>() {
            if self.is_misrouted(child) {
                self.route(child, stamp, now);
            }
        }
    }

    /// Corrects the rows that merging has just shown to be in the wrong group, where that cannot be
    /// because something else is still on its way, or where this is the last chance.
    pub(crate) fn recheck(&mut self, now: WorldTime) {
        while let Some(slot) = self.0.routing.recheck.pop() {
            if !self.is_misrouted(slot) {
                continue;
            }
            let parent = &self.0.table[self.0.table[slot].parent];
            let (own, cause) = self.stamps_behind(slot);
            let last_chance = parent.is(Flags::OUT) && cause > self.claim(slot).stamp;
            if parent.is(Flags::DEAD) || last_chance || parent.is(Flags::VISIBLE) && cause > own {
                self.correct(slot, now);
            }
        }
    }

    /// Corrects the children of visible rows that were in the wrong group at the last audit too.
    pub(crate) fn audit(&mut self, now: WorldTime) {
        if !self.0.shards.is_divided() {
            return;
        }
        let wrong = |this: &Self, slot| {
            let parent = &this.0.table[this.0.table[slot].parent];
            // Only its owner corrects an ephemeral entity, so no two views can fight over it.
            let sure =
                parent.is(Flags::VISIBLE | Flags::DEAD) || this.0.table[slot].id.is_ephemeral();
            (sure || this.is_orphan(slot)) && this.is_misrouted(slot)
        };
        for slot in core::mem::take(&mut self.0.routing.misrouted) {
            if wrong(self, slot) {
                self.correct(slot, now);
            }
        }
        self.0.routing.misrouted = self.0.table.slots().filter(|&slot| wrong(self, slot)).collect();
    }

    pub(crate) fn take_transfers(&mut self) -> Vec<Transfer> {
        core::mem::take(&mut self.0.routing.transfers)
    }

    /// Brings a group into or out of view, if the interest in it has changed.
    pub(crate) fn review(&mut self, group: GroupId) {
        let World { table, tree, events, shards, .. } = &mut *self.0;
        tree.set_partial(table, events, shards.interest.is_partial());
        let wanted = shards.interest.wants(group);
        if !wanted && shards.get(group).is_none() {
            return;
        }
        let shard = shards.open(group);
        if core::mem::replace(&mut shard.in_view, wanted) == wanted {
            return;
        }
        let ephemerals: Vec<_> = shard.ephemerals.iter().map(|&(_, slot)| slot).collect();
        let lasting: Vec<_> = shard.index.slots(table, 0..1 << 96).collect();
        let carries = lasting.iter().any(|slot| shards.carriers.contains_key(slot));
        for slot in lasting {
            if !table[slot].is(Flags::MARKER) {
                tree.set_out(table, events, slot, !wanted);
            }
        }
        shards.changed.insert(group);
        shards.carrier_revision += u64::from(carries);
        Reaper(self.0).purge(&ephemerals);
        self.0.revision += 1;
    }

    /// Keeps in view, for a while, every group from the root down to the children of `parent`.
    pub(crate) fn hold_lineage(&mut self, parent: Slot, now: WorldTime) {
        let (mut next, mut has_passed_cut) = (Some(parent), false);
        // Homes that are out of view can form a cycle.
        for _ in 0..self.0.table.len() {
            let Some(slot) = next.filter(|&slot| slot != Slot::ROOT) else {
                break;
            };
            let carried = self.0.shards.carriers.get(&slot).map(|carrier| carrier.group);
            carried
                .into_iter()
                .chain([self.0.table.group_of(slot)])
                .for_each(|group| self.hold(group, now));
            let row = &self.0.table[slot];
            // A cycle shows only while all of it is in view, so this goes round it once.
            let is_round = row.is(Flags::CUT) && core::mem::replace(&mut has_passed_cut, true);
            next = (row.has_home() && !is_round).then_some(row.parent);
            // A parent that has been handed over can still be followed by its marker.
            let missing =
                next.map(|parent| &self.0.table[parent]).filter(|parent| !parent.has_home());
            if let Some(claim) = missing.and_then(|parent| self.latest_marker(parent.id)) {
                self.hold(claim.group, now);
            }
        }
    }

    /// Renews the holds for this peer's ephemeral entities, and ends those that have lapsed.
    pub(crate) fn renew_holds(&mut self, now: WorldTime) {
        let (shards, me) = (&self.0.shards, self.0.my_ephemerals);
        let groups = shards.interest.held.keys().chain([&GroupId::WORLD]);
        let mine: Vec<_> = groups
            .filter_map(|&group| shards.get(group))
            .flat_map(|shard| shard.ephemerals_of(me))
            .collect();
        for slot in mine {
            self.hold_lineage(slot, now);
        }
        let held = &mut self.0.shards.interest.held;
        let lapsed: Vec<_> =
            held.iter().filter(|(_, until)| **until <= now).map(|(&group, _)| group).collect();
        held.retain(|_, until| *until > now);
        lapsed.into_iter().for_each(|group| self.review(group));
    }

    /// Keeps a group in view until a little after `now`.
    pub(crate) fn hold(&mut self, group: GroupId, now: WorldTime) {
        if group != GroupId::WORLD
            && self.0.shards.interest.held.insert(group, now + HOLD).is_none()
        {
            self.review(group);
        }
    }

    /// Everyone who makes this correction stamps it alike, so the copies merge into one.
    fn correct(&mut self, slot: Slot, now: WorldTime) {
        let (own, cause) = self.stamps_behind(slot);
        if self.reserve(slot, true).is_ok() {
            self.route(slot, just_after(own.max(cause)), now);
        }
    }

    /// The latest stamps on a row's own placing, and on what decides its parent's part in it.
    fn stamps_behind(&self, slot: Slot) -> (Stamp, Stamp) {
        let row = &self.0.table[slot];
        let carries = self.0.keyed.get(&Place::new(row.parent, Key::sole(RegisterKind::CARRIES)));
        let cause = self.claim(row.parent).stamp.max(carries.map_or(Stamp::UNWRITTEN, |r| r.stamp));
        (self.claim(slot).stamp.max(row.home_stamp), cause)
    }

    /// Whether it shows as lost, having waited in vain for its parent. Its group may have no
    /// carrier left, and then other peers would never hear of it.
    fn is_orphan(&self, slot: Slot) -> bool {
        let row = &self.0.table[slot];
        row.is(Flags::VISIBLE) && !self.0.table[row.parent].has_home()
    }

    fn is_misrouted(&self, slot: Slot) -> bool {
        self.rightful_group(slot).is_some_and(|group| group != self.0.table.group_of(slot))
    }

    /// `None` if this peer cannot tell, or if it is for the entity's owner to say.
    fn rightful_group(&self, slot: Slot) -> Option<GroupId> {
        let row = &self.0.table[slot];
        let parent = &self.0.table[row.parent];
        let is_anothers = self.0.is_foreign(row.id) || self.0.is_guarded_against(row.id);
        if !row.home_stamp.is_written() || is_anothers {
            None
        } else if row.is(Flags::CUT) || parent.is(Flags::DEAD) || self.is_orphan(slot) {
            Some(GroupId::WORLD)
        } else {
            parent.has_home().then(|| self.0.group_under(row.parent))
        }
    }

    fn claim(&self, slot: Slot) -> Claim {
        let register =
            self.0.table[slot].is(Flags::KEYED).then(|| self.0.keyed.get(&Place::new(slot, GROUP)));
        match register.flatten() {
            Some(register) => Claim::read(register.stamp, &register.bytes),
            None => Claim::implicit(self.0.table.group_of(slot)),
        }
    }

    fn holds_more_than_a_claim(&self, slot: Slot) -> bool {
        let row = &self.0.table[slot];
        let stamps = [row.home_stamp, row.position_stamp, row.rotation_stamp];
        stamps.iter().any(|stamp| stamp.is_written())
            || self.0.places(slot).any(|place| place.key() != GROUP)
    }

    fn latest_marker(&self, id: EntityId) -> Option<Claim> {
        let markers = self.0.shards.markers.range((id, GroupId::WORLD)..);
        markers.take_while(|((other, _), _)| *other == id).map(|(_, &slot)| self.claim(slot)).max()
    }

    fn marker(&self, id: EntityId, group: GroupId) -> Option<Claim> {
        self.0.shards.markers.get(&(id, group)).map(|&slot| self.claim(slot))
    }

    /// Gives the entity a row in the group of its best claim.
    fn settle_row(&mut self, id: EntityId, best: Claim, known: Option<Claim>) -> Slot {
        let slot = self.0.table.find(id).unwrap_or_else(|| self.0.table.insert(id));
        if known == Some(best) {
            return slot;
        }
        self.0.touch(slot);
        let World { table, tree, events, shards, routing, .. } = &mut *self.0;
        if known.is_none_or(|known| known.group != best.group) {
            shards.unfile(table, slot);
            let in_view = shards.file(table, slot, best.group);
            tree.set_out(table, events, slot, !in_view);
            events.note(table, slot, Flags::MOVED);
            routing.recheck.extend(tree.homes_under(slot));
            self.0.revision += 1;
        }
        if best.stamp > Stamp::INITIAL {
            self.write_claim(slot, best);
        }
        slot
    }

    fn set_marker(&mut self, id: EntityId, group: GroupId, claim: Claim) {
        let World { table, shards, .. } = &mut *self.0;
        let slot = shards.markers.get(&(id, group)).copied().unwrap_or_else(|| {
            let slot = table.insert_marker(id);
            shards.file(table, slot, group);
            shards.markers.insert((id, group), slot);
            slot
        });
        self.write_claim(slot, claim);
    }

    fn remove_marker(&mut self, id: EntityId, group: GroupId) -> Option<Claim> {
        let slot = *self.0.shards.markers.get(&(id, group))?;
        let claim = self.claim(slot);
        Reaper(self.0).purge(&[slot]);
        Some(claim)
    }

    fn write_claim(&mut self, slot: Slot, claim: Claim) {
        self.0.set_register(slot, GROUP, claim.stamp, &claim.value());
    }

    /// This peer's claim in place of `old`, at `stamp` if that is later.
    fn claim_after(&self, id: EntityId, old: Claim, stamp: Stamp, group: GroupId) -> Claim {
        let is_sound = !id.is_guarded() || stamp.time() < Notary::FORGED_TIME;
        let stamp = just_after(old.stamp).max(if is_sound { stamp } else { old.stamp });
        let claim = Claim { stamp, group, warrant: None };
        old.warrant.map_or(claim, |warrant| self.0.notary.endorse(warrant.salt, id, claim))
    }
}

fn just_after(stamp: Stamp) -> Stamp {
    Stamp::new((stamp.time() + Duration::from_micros(1)).min(WorldTime::LIMIT), 0)
}
