//! A world as plain data, read through the public API.

use std::collections::BTreeMap;

use dive_core::{Entity, EntityId, Pose, Value, Vec3, World};

/// Everything that can be read of one entity.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct State {
    pub(super) parent: Option<EntityId>,
    pub(super) name: String,
    pub(super) order: i64,
    pub(super) pose: Pose,
    pub(super) scale: Vec3,
    pub(super) types: Vec<String>,
    pub(super) properties: BTreeMap<String, Value>,
}

impl State {
    pub(super) fn of(entity: Entity<'_>) -> Self {
        Self {
            parent: entity.parent().map(Entity::id),
            name: entity.name().into(),
            order: entity.order(),
            pose: entity.pose(),
            scale: entity.scale(),
            types: entity.types().map(String::from).collect(),
            properties: entity.properties().map(|(key, value)| (key.into(), value)).collect(),
        }
    }
}

/// Every entity, in the order of a walk from the root.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot(pub(super) Vec<(EntityId, State)>);

impl Snapshot {
    /// Reads a world, and checks that a walk from the root finds every entity once.
    pub fn of(world: &World) -> Self {
        let walk: Vec<_> = world.root().subtree().map(|e| (e.id(), State::of(e))).collect();
        assert_eq!(walk.len(), world.entities().count() + 1, "the entities are not one tree");
        Self(walk)
    }

    /// The first entity of each where they differ.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let mut pairs =
            (0..self.0.len().max(other.0.len())).map(|i| (self.0.get(i), other.0.get(i)));
        let shown = |entity| format!("{entity:?}").chars().take(400).collect::<String>();
        pairs.find(|(a, b)| a != b).map(|(a, b)| format!("{} against {}", shown(a), shown(b)))
    }
}
