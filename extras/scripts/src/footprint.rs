//! What a script has added to the world, which every peer has to hold.

use std::collections::BTreeMap;

use dive_core::{EntityId, World};

use crate::actor::Refusal;

const MOST_ENTITIES: usize = 1_000;
const MOST_BYTES: usize = 2 << 20;
/// What a key takes besides its name and value. It does so even after it is removed.
const KEY_COST: usize = 128;

#[derive(Default)]
pub(crate) struct Footprint {
    made: Vec<EntityId>,
    written: BTreeMap<(EntityId, String), usize>,
    bytes: usize,
}

impl Footprint {
    pub(crate) fn allow_entity(&mut self, world: &World) -> Result<(), Refusal> {
        if self.made.len() == MOST_ENTITIES {
            self.made.retain(|&id| !world.is_destroyed(id));
        }
        match self.made.len() {
            MOST_ENTITIES => Err(Refusal::Stop("it made more than 1,000 entities".into())),
            _ => Ok(()),
        }
    }

    pub(crate) fn note_entity(&mut self, id: EntityId) {
        self.made.push(id);
    }

    /// Counts only the key from now on, unless the value is still there.
    pub(crate) fn note_removal(&mut self, world: &World, (id, key): (EntityId, &str)) {
        if let Some(cost) = self.written.get_mut(&(id, key.into()))
            && world.entity(id).is_some_and(|entity| entity.property(key).is_none())
        {
            let left = KEY_COST + key.len();
            self.bytes -= std::mem::replace(cost, left) - left;
        }
    }

    /// Counts a value of `size` bytes in place of the last one under that key.
    pub(crate) fn allow_value(
        &mut self,
        world: &World,
        (id, key): (EntityId, &str),
        size: usize,
    ) -> Result<(), Refusal> {
        let cost = KEY_COST + key.len() + size;
        self.bytes += cost;
        self.bytes -= self.written.insert((id, key.into()), cost).unwrap_or(0);
        if self.bytes > MOST_BYTES {
            self.written.retain(|&(id, _), _| !world.is_destroyed(id));
            self.bytes = self.written.values().sum();
        }
        match self.bytes {
            ..=MOST_BYTES => Ok(()),
            _ => Err(Refusal::Stop("it filled more than 2 MiB of properties".into())),
        }
    }
}
