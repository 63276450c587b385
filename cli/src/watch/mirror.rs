//! The tree as events have told it so far. The world itself no longer knows where a moved entity
//! was, or anything of a removed one.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::iter::successors;
use std::rc::Rc;

use dive_core::{Entity, EntityId};

use crate::json::Carried;

/// Sorts by parent, then name, then as siblings do: the first of each name is the one that needs
/// no `~id`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Home {
    parent: EntityId,
    name: Rc<str>,
    order: i64,
    id: EntityId,
}

#[derive(Default)]
pub(super) struct Mirror {
    by_id: HashMap<EntityId, Home>,
    sorted: BTreeSet<Home>,
    carriers: HashMap<EntityId, Carried>,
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
        let old = self.by_id.insert(home.id, home.clone());
        let has_moved = old.is_none_or(|old| self.sorted.remove(&old) && old != home);
        self.sorted.insert(home);
        has_moved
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
        if let Some(home) = self.by_id.remove(&id) {
            self.sorted.remove(&home);
        }
    }

    /// `top` and everything under it, parents first. Empty if `top` is unknown.
    pub(super) fn subtree(&self, top: EntityId) -> Vec<EntityId> {
        let mut ids = Vec::from_iter(self.by_id.contains_key(&top).then_some(top));
        let mut next = 0;
        while let Some(&parent) = ids.get(next) {
            ids.extend(self.children_from(parent, Rc::default()).map(|home| home.id));
            next += 1;
        }
        ids
    }

    pub(super) fn parent(&self, id: EntityId) -> Option<EntityId> {
        self.by_id.get(&id).map(|home| home.parent)
    }

    /// The child that a step of a path means: `name` or `name~id`.
    pub(super) fn child(&self, parent: EntityId, step: &Rc<str>) -> Option<EntityId> {
        let namesake = step.rsplit_once('~').and_then(|(name, id)| {
            let home = self.by_id.get(&id.parse().ok()?)?;
            (home.parent == parent && *home.name == *name).then_some(home)
        });
        let first = || self.children_from(parent, step.clone()).next().filter(|h| h.name == *step);
        namesake.or_else(first).map(|home| home.id)
    }

    /// Replaces `path` with the path of `id`.
    pub(super) fn write_path(&self, id: EntityId, path: &mut String) {
        let lineage = successors(self.by_id.get(&id), |home| self.by_id.get(&home.parent));
        // The paths of all but freakish trees fit on the stack.
        let lineage: smallvec::SmallVec<[_; 32]> = lineage.collect();
        path.clear();
        for home in lineage.into_iter().rev() {
            path.push('/');
            path.push_str(&home.name);
            if self.children_from(home.parent, home.name.clone()).next() != Some(home) {
                write!(path, "~{}", home.id).expect("a string takes any text");
            }
        }
        if path.is_empty() {
            path.push('/');
        }
    }

    fn children_from(&self, parent: EntityId, name: Rc<str>) -> impl Iterator<Item = &Home> {
        let first = Home { parent, name, order: i64::MIN, id: EntityId::ROOT };
        let onwards = self.sorted.range(first..);
        onwards.take_while(move |home| home.parent == parent)
    }
}
