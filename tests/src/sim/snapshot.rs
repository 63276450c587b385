//! A world as plain data, read through the public API.

use std::collections::{BTreeMap, BTreeSet};

use dive_core::{
    Entity, EntityId, Grab, GroupId, Identity, LinkId, Pose, Transform, Value, Vec3, World,
};

/// Everything that can be read of one entity.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct State {
    pub(super) parent: Option<EntityId>,
    pub(super) name: String,
    pub(super) order: i64,
    pub(super) owner: Option<Identity>,
    /// The group that it is in, and the one that it carries.
    pub(super) groups: (GroupId, Option<String>),
    pub(super) pose: Pose,
    pub(super) scale: Vec3,
    pub(super) types: Vec<String>,
    pub(super) properties: BTreeMap<String, Value>,
    /// Each with its name and its target.
    pub(super) links: Vec<(LinkId, String, String)>,
}

impl State {
    pub(super) fn of(entity: Entity<'_>) -> Self {
        Self {
            parent: entity.parent().map(Entity::id),
            name: entity.name().into(),
            order: entity.order(),
            owner: entity.guardian(),
            groups: (entity.group(), entity.carried_group().map(String::from)),
            pose: entity.pose(),
            scale: entity.scale(),
            types: entity.types().map(String::from).collect(),
            properties: entity.properties().map(|(key, value)| (key.into(), value)).collect(),
            links: entity
                .links()
                .map(|link| (link.id(), link.name().into(), link.target().to_string()))
                .collect(),
        }
    }
}

/// What is no part of an entity's own state: its grab, and what links make of it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Ties {
    pub(super) transform: Transform,
    /// Whether each link can be followed.
    pub(super) live: Vec<bool>,
    pub(super) incoming: Vec<(EntityId, LinkId)>,
    pub(super) grab: Grab,
}

impl Ties {
    pub(super) fn of(entity: Entity<'_>) -> Self {
        Self {
            transform: entity.linked_transform(),
            live: entity.links().map(|link| link.entity().is_some()).collect(),
            incoming: entity.incoming().map(|link| (link.source().id(), link.id())).collect(),
            grab: entity.grab(),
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

    /// What a peer should show of this that has joined only some groups, `/lost+found` aside.
    pub fn limited_to(&self, joined: impl Fn(GroupId) -> bool) -> Self {
        let mut shown = BTreeSet::new();
        let shows = |(id, state): &&(EntityId, State)| {
            let reached = state.parent.is_none_or(|parent| shown.contains(&parent));
            reached
                && *id != EntityId::LOST_AND_FOUND
                && joined(state.groups.0)
                && shown.insert(*id)
        };
        Self(self.0.iter().filter(shows).cloned().collect())
    }

    /// The first entity of each where they differ.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let mut pairs =
            (0..self.0.len().max(other.0.len())).map(|i| (self.0.get(i), other.0.get(i)));
        let shown = |entity| format!("{entity:?}").chars().take(400).collect::<String>();
        pairs.find(|(a, b)| a != b).map(|(a, b)| format!("{} against {}", shown(a), shown(b)))
    }
}
