//! Which watched subtrees an entity is in.
//!
//! The world cannot say where a moved entity was, or anything of a removed one, so this keeps the
//! tree as it stood at the last dispatch. Each entity remembers its answer until the tree changes
//! shape, so an event's cost does not grow with its depth.

use alloc::vec::Vec;
use core::iter::successors;

use dive_core::{EntityId, World};
use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashSet};

pub(crate) type Map<K, V> = HashMap<K, V, RandomState>;

/// The watched entities at or above some entity, nearest first. It is an index into the links, and
/// lasts until the next [`Ancestry::tidy`], however the tree changes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lineage(Option<u32>);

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
pub(crate) struct Ancestry {
    /// The tops of the watched subtrees, but not the root, which is above everything.
    tops: HashSet<EntityId, RandomState>,
    /// Every entity but the root, while there are tops.
    nodes: Map<EntityId, Node>,
    links: Vec<Link>,
    /// Grows whenever a remembered lineage may have become wrong.
    shape: u64,
    climbed: Vec<EntityId>,
}

impl Ancestry {
    pub(crate) fn watch(&mut self, top: EntityId, world: &World) {
        self.tops.insert(top);
        self.shape += 1;
        if self.nodes.is_empty() {
            world.root().subtree().for_each(|entity| self.update(entity.id(), world));
        }
    }

    pub(crate) fn unwatch(&mut self, top: EntityId) {
        self.tops.remove(&top);
        self.shape += 1;
    }

    /// Stops keeping the tree, for when events are no longer sure to pass through here.
    pub(crate) fn forget_tree(&mut self) {
        if self.nodes.capacity() > 0 {
            self.nodes = Map::default();
        }
    }

    /// Frees what is no longer needed, and so ends every [`Lineage`].
    pub(crate) fn tidy(&mut self) {
        if self.tops.is_empty() {
            self.forget_tree();
        }
        if self.links.len() > 2 * self.tops.len() {
            self.links.clear();
            self.shape += 1;
        }
    }

    /// Catches up with an entity that was added, moved, removed or hidden.
    pub(crate) fn update(&mut self, id: EntityId, world: &World) {
        if self.tops.is_empty() {
            return;
        }
        let Some(parent) = world.entity(id).and_then(|entity| entity.parent()) else {
            self.nodes.remove(&id);
            return;
        };
        let new = Node { parent: parent.id(), lineage: Lineage::default(), shape: 0 };
        if self.nodes.insert(id, new).is_some_and(|old| old.parent != parent.id()) {
            self.shape += 1;
        }
    }

    pub(crate) fn lineage(&mut self, mut id: EntityId) -> Lineage {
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

    pub(crate) fn tops(&self, lineage: Lineage) -> impl Iterator<Item = EntityId> {
        let link = |lineage: Lineage| lineage.0.map(|index| &self.links[index as usize]);
        successors(link(lineage), move |inner| link(inner.outer)).map(|link| link.top)
    }
}
