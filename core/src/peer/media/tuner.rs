//! Which media channels a peer is on: those that it has asked for, of the groups in view.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use crate::wire::Medium;
use crate::{EntityId, GroupId, World};

#[derive(Default)]
pub(super) struct Tuner {
    /// Whether each medium is wanted from every entity.
    all: [bool; 2],
    /// The entities that are wanted singly, with the group of each that is in view.
    chosen: BTreeMap<(EntityId, Medium), Option<GroupId>>,
    on: BTreeSet<(Medium, GroupId)>,
    /// The channels that have been joined or left since the peer last asked.
    changes: Vec<(GroupId, bool)>,
}

impl Tuner {
    pub(super) fn is_on(&self, medium: Medium, group: GroupId) -> bool {
        self.on.contains(&(medium, group))
    }

    pub(super) fn wants(&self, entity: EntityId, medium: Medium) -> bool {
        self.all[medium as usize] || self.chosen.contains_key(&(entity, medium))
    }

    pub(super) fn listen(&mut self, world: &World, medium: Medium, on: bool) {
        if core::mem::replace(&mut self.all[medium as usize], on) != on {
            let known = self.on.iter().map(|&(_, group)| group).chain(world.shards.groups());
            Vec::from_iter(known).into_iter().for_each(|group| self.review(world, group));
        }
    }

    pub(super) fn listen_to(&mut self, world: &World, stream: (EntityId, Medium), on: bool) {
        let group = match on {
            true => *self.chosen.entry(stream).or_insert(group_of(world, stream.0)),
            false => self.chosen.remove(&stream).flatten(),
        };
        group.into_iter().for_each(|group| self.review(world, group));
    }

    #[inline]
    pub(super) fn retune(&mut self, world: &World, stirred: &[GroupId]) -> Vec<(GroupId, bool)> {
        if self.all != [false; 2] || !self.chosen.is_empty() {
            self.follow(world, stirred);
        }
        core::mem::take(&mut self.changes)
    }

    fn follow(&mut self, world: &World, stirred: &[GroupId]) {
        let mut touched = Vec::from(stirred);
        for (&(entity, _), known) in &mut self.chosen {
            let group = group_of(world, entity);
            if group != *known {
                touched.extend(core::mem::replace(known, group).into_iter().chain(group));
            }
        }
        touched.into_iter().for_each(|group| self.review(world, group));
    }

    fn review(&mut self, world: &World, group: GroupId) {
        let in_view = world.shards.get(group).is_some_and(|shard| shard.in_view);
        for medium in Medium::ALL {
            let is_chosen =
                || self.chosen.iter().any(|(key, &at)| (key.1, at) == (medium, Some(group)));
            let (wanted, key) =
                (in_view && (self.all[medium as usize] || is_chosen()), (medium, group));
            if if wanted { self.on.insert(key) } else { self.on.remove(&key) } {
                self.changes.push((medium.beside(group), wanted));
            }
        }
    }
}

fn group_of(world: &World, entity: EntityId) -> Option<GroupId> {
    world.entity(entity).map(|entity| entity.group())
}
