//! Which watched subtrees an entity is in.
//!
//! The world cannot say where a moved entity was, or anything of a removed one, so this keeps the
//! tree as it stood at the last dispatch. Each entity remembers its answer until the tree changes
//! shape, so an event's cost does not grow with its depth.

use alloc::vec::Vec;
use core::iter::successors;

use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashSet};

use super::Scope;
use crate::{EntityId, World};

pub(super) type Map<K, V> = HashMap<K, V, RandomState>;

/// The watched entities at or above some entity, nearest first. It is an index into the links, and
/// lasts until the next [`Ancestry::tidy`], however the tree changes.
#[derive(Clone, Copy, Default)]
pub(super) struct Lineage(Option<u32>);

struct Link {
    top: EntityId,
    outer: Lineage,
}

struct Node {
    parent: EntityId,
    lineage: Lineage,
    /// The shape for which `lineage` holds, or 0.
    shape: u64,
}

#[derive(Default)]
pub(super) struct Ancestry {
    /// The tops of the watched subtrees, but not the root, which is above everything.
    tops: HashSet<EntityId, RandomState>,
    /// How many entities have their children watched.
    families: usize,
    /// Every entity but the root, while there are tops or families.
    nodes: Map<EntityId, Node>,
    links: Vec<Link>,
    /// Grows whenever a remembered lineage may have become wrong.
    shape: u64,
    climbed: Vec<EntityId>,
    /// How many events had been taken when the nodes were last right.
    events_told: u64,
}

impl Ancestry {
    pub(super) fn watch(&mut self, scope: Scope, world: &World) {
        match scope {
            Scope::Entity(_) | Scope::Subtree(EntityId::ROOT) => return,
            Scope::Children(_) => self.families += 1,
            Scope::Subtree(top) => _ = self.tops.insert(top),
        }
        self.shape += 1;
        if self.nodes.is_empty() {
            self.copy_tree(world);
        }
    }

    pub(super) fn unwatch(&mut self, scope: Scope) {
        match scope {
            Scope::Entity(_) => {}
            Scope::Children(_) => self.families -= 1,
            Scope::Subtree(top) => self.shape += u64::from(self.tops.remove(&top)),
        }
    }

    #[inline]
    pub(super) fn shrink(&mut self) {
        if self.nodes.capacity() > 0 && !self.is_needed() {
            self.nodes = Map::default();
        }
    }

    /// Readies it for a round, which ends every [`Lineage`].
    pub(super) fn tidy(&mut self, world: &World) {
        self.shrink();
        // Events that went elsewhere may have changed the tree.
        if self.is_needed() && self.events_told != world.events_told {
            self.copy_tree(world);
        }
        if self.links.len() > 2 * self.tops.len() {
            self.links.clear();
            self.shape += 1;
        }
    }

    /// Catches up with the entities that the latest events added, moved, removed or hid.
    pub(super) fn follow(&mut self, placed: impl Iterator<Item = EntityId>, world: &World) {
        if self.is_needed() {
            placed.for_each(|id| self.update(id, world));
            self.events_told = world.events_told;
        }
    }

    /// An entity's parent, if any listener could care.
    #[inline]
    pub(super) fn parent(&self, id: EntityId) -> Option<EntityId> {
        if self.families == 0 { None } else { Some(self.nodes.get(&id)?.parent) }
    }

    fn is_needed(&self) -> bool {
        !self.tops.is_empty() || self.families > 0
    }

    fn copy_tree(&mut self, world: &World) {
        self.nodes.clear();
        self.follow(world.root().subtree().map(|entity| entity.id()), world);
    }

    fn update(&mut self, id: EntityId, world: &World) {
        let Some(parent) = world.entity(id).and_then(|entity| entity.parent()) else {
            self.nodes.remove(&id);
            return;
        };
        let new = Node { parent: parent.id(), lineage: Lineage::default(), shape: 0 };
        if self.nodes.insert(id, new).is_some_and(|old| old.parent != parent.id()) {
            self.shape += 1;
        }
    }

    pub(super) fn lineage(&mut self, mut id: EntityId) -> Lineage {
        let mut lineage = Lineage::default();
        while let Some(node) = self.nodes.get(&id) {
            if node.shape == self.shape {
                lineage = node.lineage;
                break;
            }
            self.climbed.push(id);
            id = node.parent;
        }
        while let Some(id) = self.climbed.pop() {
            if self.tops.contains(&id) {
                self.links.push(Link { top: id, outer: lineage });
                lineage = Lineage(Some(self.links.len() as u32 - 1));
            }
            let shape = self.shape;
            self.nodes.entry(id).and_modify(|node| (node.lineage, node.shape) = (lineage, shape));
        }
        lineage
    }

    pub(super) fn tops(&self, lineage: Lineage) -> impl Iterator<Item = EntityId> {
        let link = |lineage: Lineage| self.links.get(lineage.0? as usize);
        successors(link(lineage), move |inner| link(inner.outer)).map(|link| link.top)
    }
}
