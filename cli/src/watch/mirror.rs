//! The tree as events have told it so far. The world itself no longer knows where a moved entity
//! was, or anything of a removed one.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::iter::successors;

use compact_str::CompactString;
use dive_core::{Entity, EntityId};
use foldhash::fast::RandomState;

use crate::json::Carried;

/// Sorts by parent, then name, then as siblings do: the first of each name is the one that needs
/// no `~id`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Home {
    parent: EntityId,
    name: CompactString,
    order: i64,
    id: EntityId,
}

struct Node {
    home: Home,
    /// Whether a sibling may have the same name. If not, a path needs no search.
    has_had_namesake: bool,
}

#[derive(Default)]
pub(super) struct Mirror {
    by_id: HashMap<EntityId, Node, RandomState>,
    sorted: BTreeSet<Home>,
    carriers: HashMap<EntityId, Carried, RandomState>,
}

impl Mirror {
    /// Records where `entity` now is, and returns whether that is news.
    pub(super) fn place(&mut self, entity: Entity<'_>) -> bool {
        let Some(parent) = entity.parent() else {
            return false;
        };
        let home = Home {
            parent: parent.id(),
            name: entity.name().into(),
            order: entity.order(),
            id: entity.id(),
        };
        match self.home(home.id) {
            Some(old) if *old == home => return false,
            Some(old) => _ = self.sorted.remove(&old.clone()),
            None => {}
        }
        // Where there are several already, all are marked.
        let namesake = self.first_named(home.parent, &home.name).map(|first| first.id);
        if let Some(first) = namesake.and_then(|id| self.by_id.get_mut(&id)) {
            first.has_had_namesake = true;
        }
        self.sorted.insert(home.clone());
        self.by_id.insert(home.id, Node { home, has_had_namesake: namesake.is_some() });
        true
    }

    /// Records the group that `entity` now carries, and returns it if that is news.
    pub(super) fn regroup(&mut self, entity: Entity<'_>) -> Option<Carried> {
        let new = Carried::from(entity);
        let old = match new == Carried::default() {
            true => self.carriers.remove(&entity.id()),
            false => self.carriers.insert(entity.id(), new.clone()),
        };
        (old.unwrap_or_default() != new).then_some(new)
    }

    pub(super) fn remove(&mut self, id: EntityId) {
        self.carriers.remove(&id);
        if let Some(node) = self.by_id.remove(&id) {
            self.sorted.remove(&node.home);
        }
    }

    /// `top` and everything under it, parents first. Empty if `top` is unknown.
    pub(super) fn subtree(&self, top: EntityId) -> Vec<EntityId> {
        let mut ids = Vec::from_iter(self.knows(top).then_some(top));
        let mut next = 0;
        while let Some(&parent) = ids.get(next) {
            ids.extend(self.children_from(parent, "").map(|home| home.id));
            next += 1;
        }
        ids
    }

    pub(super) fn knows(&self, id: EntityId) -> bool {
        id == EntityId::ROOT || self.by_id.contains_key(&id)
    }

    pub(super) fn parent(&self, id: EntityId) -> Option<EntityId> {
        self.home(id).map(|home| home.parent)
    }

    /// The child that a step of a path means: `name` or `name~id`.
    pub(super) fn child(&self, parent: EntityId, step: &str) -> Option<EntityId> {
        let namesake = step.rsplit_once('~').and_then(|(name, id)| {
            let home = self.home(id.parse().ok()?)?;
            (home.parent == parent && *home.name == *name).then_some(home)
        });
        namesake.or_else(|| self.first_named(parent, step)).map(|home| home.id)
    }

    /// Replaces `path` with the path of `id`.
    pub(super) fn write_path(&self, id: EntityId, path: &mut String) {
        let lineage = successors(self.by_id.get(&id), |node| self.by_id.get(&node.home.parent));
        // The paths of all but freakish trees fit on the stack.
        let lineage: smallvec::SmallVec<[_; 32]> = lineage.collect();
        path.clear();
        for Node { home, has_had_namesake } in lineage.into_iter().rev() {
            path.push('/');
            path.push_str(&home.name);
            if *has_had_namesake && self.first_named(home.parent, &home.name) != Some(home) {
                write!(path, "~{}", home.id).expect("a string takes any text");
            }
        }
        if path.is_empty() {
            path.push('/');
        }
    }

    fn home(&self, id: EntityId) -> Option<&Home> {
        self.by_id.get(&id).map(|node| &node.home)
    }

    fn first_named(&self, parent: EntityId, name: &str) -> Option<&Home> {
        self.children_from(parent, name).next().filter(|home| home.name == name)
    }

    fn children_from(&self, parent: EntityId, name: &str) -> impl Iterator<Item = &Home> + use<'_> {
        let first = Home { parent, name: name.into(), order: i64::MIN, id: EntityId::ROOT };
        let onwards = self.sorted.range(first..);
        onwards.take_while(move |home| home.parent == parent)
    }
}
