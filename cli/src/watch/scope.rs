//! The part of the tree that is being watched.

use std::collections::HashSet;

use dive_core::{EntityId, World};
use foldhash::fast::RandomState;

use super::mirror::Mirror;

pub(super) struct Scope {
    steps: Vec<String>,
    /// The entity that the path meant when the reader was last told.
    pub(super) top: Option<EntityId>,
    /// That entity and all under it, so that no event has to climb the tree to be left out.
    pub(super) members: HashSet<EntityId, RandomState>,
}

impl Scope {
    pub(super) fn new(path: &str) -> Self {
        let steps = path.split('/').filter(|step| !matches!(*step, "" | "."));
        let steps: Vec<_> = steps.skip_while(|&step| step == "..").map(String::from).collect();
        let top = steps.is_empty().then_some(EntityId::ROOT);
        Self { steps, top, members: top.into_iter().collect() }
    }

    pub(super) fn path(&self) -> String {
        format!("/{}", self.steps.join("/"))
    }

    /// The entity that the path means now.
    pub(super) fn find(&self, mirror: &Mirror, world: &World) -> Option<EntityId> {
        self.steps.iter().try_fold(EntityId::ROOT, |parent, step| {
            if step == ".." {
                return Some(mirror.parent(parent).unwrap_or(parent));
            }
            // A link or an id counts once the reader has been told of where it leads.
            mirror.child(parent, step).or_else(|| {
                let parent = world.entity(parent).filter(|parent| parent.child(step).is_none())?;
                Some(parent.find(step)?.id()).filter(|&id| mirror.knows(id))
            })
        })
    }

    /// Whether an entity that has just been placed belongs.
    pub(super) fn covers(&self, id: EntityId, mirror: &Mirror, world: &World) -> bool {
        let is_below = mirror.parent(id).is_some_and(|parent| self.members.contains(&parent));
        is_below || self.find(mirror, world) == Some(id)
    }
}
