//! An application that keeps its own copy of the world from events alone.

use std::collections::BTreeMap;
use std::iter::successors;

use dive_core::{EntityId, Event, World};

use super::Snapshot;
use super::snapshot::{State, Ties};

/// A copy of a world that changes only where an event says to look.
pub struct Mirror(BTreeMap<EntityId, State>, BTreeMap<EntityId, Ties>);

impl Mirror {
    /// The copy of a world that has had no events yet.
    pub fn new(world: &World) -> Self {
        let (id, root) = (EntityId::ROOT, world.root());
        Self([(id, State::of(root))].into(), [(id, Ties::of(root))].into())
    }

    /// Follows an event, and complains if it would make the copy anything but a tree.
    pub fn follow(&mut self, world: &World, event: &Event) -> Result<(), String> {
        let id = event.id();
        let fail = |why: &str| Err(format!("{event:?}: {why}"));
        if self.0.contains_key(&id) == matches!(event, Event::Added(_)) {
            return fail("an entity is added once, before anything else is told of it");
        }
        if let Event::Hidden(_) = event {
            self.0.remove(&id);
            return Ok(());
        }
        if let Event::Removed(_) = event {
            self.0.remove(&id);
            let survives = |(child, state): (&EntityId, &State)| {
                state.parent == Some(id) && world.entity(*child).is_some()
            };
            return if self.0.iter().any(survives) {
                fail("a living child is still under it")
            } else {
                Ok(())
            };
        }
        let Some((now, tied)) =
            world.entity(id).map(|entity| (State::of(entity), Ties::of(entity)))
        else {
            return fail("the entity cannot be read");
        };
        let state = self.0.entry(id).or_insert_with(|| now.clone());
        let ties = self.1.entry(id).or_insert_with(|| tied.clone());
        match event {
            Event::Added(_) => *ties = tied,
            Event::Linked(_) => (state.links, ties.live) = (now.links, tied.live),
            Event::LinkedTo(_) => ties.incoming = tied.incoming,
            Event::Grabbed(_) => ties.grab = tied.grab,
            Event::Moved(_) => {
                (state.parent, state.name, state.order, state.groups) =
                    (now.parent, now.name, now.order, now.groups)
            }
            Event::Posed(_) => {
                (state.pose, state.scale, ties.transform) = (now.pose, now.scale, tied.transform)
            }
            Event::Typed(_) => state.types = now.types,
            Event::Property(_, key) => {
                state.properties.remove(&**key);
                state.properties.extend(now.properties.into_iter().filter(|(k, _)| **k == **key));
            }
            _ => {}
        }
        if matches!(event, Event::Added(_) | Event::Moved(_)) {
            let parent = self.0[&id].parent;
            if parent.is_none_or(|parent| !self.0.contains_key(&parent)) {
                return fail("its parent has not been added");
            }
            if successors(parent, |above| self.0.get(above)?.parent).any(|above| above == id) {
                return fail("it makes a cycle");
            }
        }
        Ok(())
    }

    /// Whether the copy is the same as the world.
    pub fn matches(&self, world: &World) -> bool {
        self.0 == Snapshot::of(world).0.into_iter().collect()
            && world.root().subtree().all(|entity| self.1[&entity.id()] == Ties::of(entity))
    }
}
