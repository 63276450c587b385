//! Small numbers for the entities in view, with which the page indexes arrays.

use alloc::string::String;
use alloc::vec::Vec;

use dive_core::EntityId;
use foldhash::fast::FixedState;
use hashbrown::HashMap;
use serde::Deserialize;

pub(crate) type Handle = u32;

/// How a call names an entity. One that the page has just made has only an id.
#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Subject {
    Handle(Handle),
    Id(String),
}

pub(crate) struct Handles {
    ids: Vec<Option<EntityId>>,
    by_id: HashMap<EntityId, Handle, FixedState>,
    /// For each, the one that was last asked for after it; and the last that was asked for.
    after: Vec<Handle>,
    last: Handle,
    free: Vec<Handle>,
    /// Those given up in this frame, which must not mean two entities within it.
    retired: Vec<Handle>,
}

impl Handles {
    /// Others choose the ids, so `seed` must be secret.
    pub(crate) fn new(seed: u64) -> Self {
        let by_id = HashMap::with_hasher(FixedState::with_seed(seed));
        let (ids, after, free, retired) = Default::default();
        let mut handles = Self { ids, by_id, after, last: 0, free, retired };
        handles.insert(EntityId::ROOT);
        handles
    }

    pub(crate) fn begin_frame(&mut self) {
        self.free.append(&mut self.retired);
    }

    pub(crate) fn insert(&mut self, id: EntityId) -> Handle {
        let handle = self.free.pop().unwrap_or_else(|| {
            self.ids.push(None);
            self.after.push(0);
            self.ids.len() as Handle - 1
        });
        self.ids[handle as usize] = Some(id);
        self.by_id.insert(id, handle);
        handle
    }

    pub(crate) fn remove(&mut self, id: EntityId) {
        if let Some(handle) = self.by_id.remove(&id) {
            self.ids[handle as usize] = None;
            self.retired.push(handle);
        }
    }

    pub(crate) fn of(&self, id: EntityId) -> Option<Handle> {
        self.by_id.get(&id).copied()
    }

    /// The same, but with no search if entities are asked for in the same order in every frame.
    #[inline]
    pub(crate) fn of_next(&mut self, id: EntityId) -> Option<Handle> {
        let last = self.last as usize;
        if self.id(self.after[last]) != Some(id) {
            self.after[last] = self.of(id)?;
        }
        self.last = self.after[last];
        Some(self.last)
    }

    pub(crate) fn id(&self, handle: Handle) -> Option<EntityId> {
        *self.ids.get(handle as usize)?
    }

    pub(crate) fn resolve(&self, subject: &Subject) -> Option<EntityId> {
        match subject {
            Subject::Handle(handle) => self.id(*handle),
            Subject::Id(id) => id.parse().ok(),
        }
    }
}
