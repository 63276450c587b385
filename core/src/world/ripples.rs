//! What a change to one entity means to those at the other ends of links.
//!
//! A change only notes its own entity, and the others are found when events are read. So a pose
//! costs the same however many follow it, and an application that reads no events never pays.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use super::events::LinkEnd;
use super::graph::Graph;
use super::keyed::Place;
use super::table::{Flags, Slot};
use super::{Entity, World};
use crate::wire::{LinkValue, RegisterKind};
use crate::{Aspect, EntityId, Target};

/// The graph, and the changes that have yet to spread through it.
#[derive(Default)]
pub(super) struct Links {
    pub(super) graph: Graph,
    /// A bit for each row whose next pose is news to followers. Rows have no flag to spare.
    armed: Vec<u64>,
    /// Entities whose followers have moved.
    posed: BTreeSet<EntityId>,
    /// Ends of links that have come into view, or gone.
    shifted: BTreeSet<EntityId>,
    /// Grows whenever an entity that is followed comes or goes.
    pub(super) revision: u64,
    pub(super) has_ever_had_any: bool,
}

impl Links {
    #[inline(always)]
    pub(super) fn is_armed(&self, slot: Slot) -> bool {
        self.armed.get(slot.0 as usize / 64).is_some_and(|bits| bits >> (slot.0 % 64) & 1 != 0)
    }

    pub(super) fn on_shift(&mut self, id: EntityId, slot: Slot) {
        if self.graph.touches(id, Some(slot)) {
            self.shifted.insert(id);
            self.revision += u64::from(self.stir(id));
        }
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        !(self.posed.is_empty() && self.shifted.is_empty())
    }

    fn arm(&mut self, slot: Slot, armed: bool) {
        let (word, bit) = (slot.0 as usize / 64, 1 << (slot.0 % 64));
        self.armed.resize(self.armed.len().max(word + 1), 0);
        self.armed[word] = if armed { self.armed[word] | bit } else { self.armed[word] & !bit };
    }

    /// Returns whether anything follows `id`.
    fn stir(&mut self, id: EntityId) -> bool {
        let is_followed = self.graph.is_followed(id);
        self.posed.extend(is_followed.then_some(id));
        is_followed
    }
}

pub(super) struct Ripples<'a>(pub(super) &'a mut World);

impl Ripples<'_> {
    /// To be called when the transform of an [armed](Links::is_armed) row changes.
    pub(super) fn on_pose(&mut self, slot: Slot) {
        let World { table, events, .. } = &mut *self.0;
        let id = table[slot].id;
        table.links.arm(slot, false);
        if table.links.stir(id) {
            // This takes its event off the quick path, which spreads nothing.
            events.note(table, slot, Flags::DETAILS);
        }
    }

    /// To be called before the link at `place` is replaced by `new`, which may be empty.
    pub(super) fn replace(&mut self, place: &Place, new: &[u8]) {
        let (World { table, keyed, events, .. }, slot) = (&mut *self.0, place.slot);
        let Ok(link) = place.name.parse() else { return };
        let (id, old) = (table[slot].id, keyed.get(place).map_or(&[][..], |old| old.value()));
        let was_seen = table[slot].is(Flags::VISIBLE) || table.links.shifted.contains(&id);
        table.links.has_ever_had_any = true;
        table.links.graph.set((slot, id), link, old, false);
        table.links.graph.set((slot, id), link, new, true);
        events.note_link(table, slot, LinkEnd::Source);

        let targets = [old, new].map(|value| match LinkValue::read(value) {
            Ok(LinkValue { target: Target::Entity(target), .. }) => Some(target),
            _ => None,
        });
        for target in targets.into_iter().flatten().filter(|_| was_seen) {
            table.find(target).inspect(|&row| events.note_link(table, row, LinkEnd::Target));
        }
        // What waits to spread is thus never more than the graph.
        for end in targets.into_iter().flatten().chain([id]) {
            if !table.links.graph.touches(end, table.find(end)) {
                table.links.shifted.remove(&end);
                table.links.posed.remove(&end);
            }
        }
    }

    /// To be called after a link of the row has changed. Returns whether its transform may have.
    pub(super) fn choose_leaders(&mut self, slot: Slot) -> bool {
        let entity = Entity::new(self.0, slot);
        let leader = |aspect: Aspect| match entity.links_named(aspect.name()).next()?.target() {
            Target::Entity(id) => Some(id),
            Target::Url(_) => None,
        };
        let (leaders, table) = (Aspect::ALL.map(leader), &mut self.0.table);
        for leader in leaders.into_iter().flatten() {
            table.find(leader).inspect(|&row| table.links.arm(row, true));
        }
        table.links.graph.set_leaders(slot, leaders)
    }

    /// To be called before a row loses its registers.
    pub(super) fn forget(&mut self, slot: Slot) {
        if !self.0.table.links.graph.is_empty() {
            let places = self.0.keyed.range(Place::all_of_kind(slot, RegisterKind::LINK));
            let places: Vec<_> = places.map(|(place, _)| place.clone()).collect();
            places.iter().for_each(|place| self.replace(place, &[]));
            self.0.table.links.graph.set_leaders(slot, [None; 3]);
        }
    }

    /// Turns what has been noted into events.
    #[cold]
    pub(super) fn spread(&mut self) {
        while let Some(id) = self.0.table.links.shifted.pop_first() {
            self.tell_other_ends(id);
        }
        while let Some(id) = self.0.table.links.posed.pop_first() {
            let table = &mut self.0.table;
            table.find(id).inspect(|&slot| table.links.arm(slot, true));
            Aspect::ALL.into_iter().for_each(|aspect| self.tell_followers(id, aspect));
        }
    }

    fn tell_other_ends(&mut self, id: EntityId) {
        let world = &*self.0;
        let sources = world.table.links.graph.sources(id).filter_map(|source| world.row_of(source));
        let links = world.row_of(id).into_iter().flat_map(|slot| Entity::new(world, slot).links());
        let targets = links.filter_map(|link| Some((link.entity()?.slot(), LinkEnd::Target)));
        let ends: Vec<_> = sources.map(|slot| (slot, LinkEnd::Source)).chain(targets).collect();
        let World { table, events, .. } = &mut *self.0;
        ends.into_iter().for_each(|(slot, end)| events.note_link(table, slot, end));
    }

    /// Each row follows one other, so none is reached twice but by a cycle through `leader`.
    fn tell_followers(&mut self, leader: EntityId, aspect: Aspect) {
        let World { table, events, .. } = &mut *self.0;
        let mut reached: Vec<_> =
            table.links.graph.followers(leader, aspect).map(|at| (at, 1)).collect();
        let mut next = 0;
        while let Some(&(slot, hops)) = reached.get(next) {
            events.note(table, slot, Flags::POSED);
            // One link more than is followed still decides whether the chain is too long.
            if hops <= Aspect::MAX_CHAIN && table[slot].id != leader {
                let further = table.links.graph.followers(table[slot].id, aspect);
                reached.extend(further.map(|slot| (slot, hops + 1)));
            }
            next += 1;
        }
    }
}
