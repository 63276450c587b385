//! The entities of each type that the page has asked after, so that asking again costs no search.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;

use dive_core::{Entity, World};

use crate::handles::{Handle, Handles};

#[derive(Default)]
pub(crate) struct Rosters(BTreeMap<String, BTreeSet<Handle>>);

impl Rosters {
    pub(crate) fn of(
        &mut self,
        name: String,
        world: &World,
        handles: &Handles,
    ) -> &BTreeSet<Handle> {
        self.0.entry(name).or_insert_with_key(|name| {
            world.find_type(name).filter_map(|entity| handles.of(entity.id())).collect()
        })
    }

    /// Notes an entity's types, or with `None` that it has gone.
    pub(crate) fn review(&mut self, handle: Handle, entity: Option<Entity<'_>>) {
        for (name, members) in &mut self.0 {
            match entity.is_some_and(|entity| entity.is_a(name)) {
                true => members.insert(handle),
                false => members.remove(&handle),
            };
        }
    }
}
