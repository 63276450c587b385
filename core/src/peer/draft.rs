//! Entities as a file describes them, before they are in a world.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;

use compact_str::ToCompactString;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::name::{check_label, check_link_name, check_property};
use crate::ticket::refuse_secret;
use crate::wire::{Carries, Change, Key, LinkValue, Position, RegisterKind, Rotation};
use crate::world::Rank;
use crate::{Bounds, EntityId, Error, LinkId, Pose, Precision, Transform, Url, Value, check_type};

/// One entity of a list that is to be [loaded](crate::Editor::load). The first of the list stands
/// for the entity that the rest go under, so it has no parent, name or group of its own.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Draft {
    /// The index of its parent, which comes earlier in the list. Siblings keep the list's order.
    pub parent: usize,
    /// Its name, which siblings may share.
    pub name: String,
    /// What links and [references](Value::reference) in the list call it: the id that it had in the
    /// world that it was saved from, or a [placeholder](Self::placeholder).
    pub id: Option<EntityId>,
    /// Its pose and scale.
    pub transform: Transform,
    /// Its types.
    pub types: Vec<String>,
    /// Its properties.
    pub properties: BTreeMap<String, Value>,
    /// Its links, in order.
    pub links: Vec<DraftLink>,
    /// The group that it carries, and that group's bounds.
    pub group: Option<(String, Option<Bounds>)>,
}

/// One link of a [`Draft`].
#[derive(Clone, Debug, PartialEq)]
pub struct DraftLink {
    /// The id that it was saved with. Without one, it is known by its name and which of its
    /// namesakes it is.
    pub id: Option<LinkId>,
    /// Its name, which may be empty.
    pub name: String,
    /// What it points at.
    pub target: DraftTarget,
}

/// What a [`DraftLink`] points at.
#[derive(Clone, Debug, PartialEq)]
pub enum DraftTarget {
    /// The draft with this [id](Draft::id), or if there is none the entity.
    Entity(EntityId),
    /// The text of a [`Url`].
    Url(String),
}

impl Draft {
    /// An entity with nothing but a place.
    pub fn new(parent: usize, name: impl Into<String>) -> Self {
        let (types, properties, links) = Default::default();
        let (name, transform) = (name.into(), Transform::IDENTITY);
        Self { parent, name, id: None, transform, types, properties, links, group: None }
    }

    /// An id that no entity of any world has, for a draft that others refer to.
    pub const fn placeholder(number: u32) -> EntityId {
        EntityId::new(1, number)
    }

    /// Whether a world could hold its transform, types, properties, links and group.
    pub fn check(&self) -> Result<(), Error> {
        self.changes(&|id| id, &mut |_| Ok(()))
    }

    /// Hands over each register that differs from a new entity's, with references translated.
    /// Poses are exact, so that every peer writes the same bytes.
    pub(super) fn changes(
        &self,
        translate: &impl Fn(EntityId) -> EntityId,
        visit: &mut impl FnMut(Change<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Transform { pose: Pose { position, rotation }, scale } = self.transform;
        if position != Pose::IDENTITY.position {
            visit(Change::Pose(Some(Position::new(position, Precision::EXACT)?), None))?;
        }
        if rotation != Pose::IDENTITY.rotation {
            visit(Change::Pose(None, Some(Rotation::new(rotation, Precision::EXACT)?)))?;
        }
        if !scale.is_finite() {
            return Err(Error::NotFinite);
        } else if scale != Transform::IDENTITY.scale {
            let bytes = scale.to_array().map(f32::to_le_bytes);
            visit(Change::Keyed(Key::sole(RegisterKind::SCALE), bytes.as_flattened()))?;
        }
        for name in &self.types {
            check_type(name)?;
            visit(Change::Keyed(Key { kind: RegisterKind::TYPE, name }, &[1]))?;
        }
        let mut bytes = Vec::new();
        for (name, value) in &self.properties {
            check_property(name)?;
            refuse_secret(name, value)?;
            bytes.clear();
            value.encode_translated(&mut bytes, translate)?;
            visit(Change::Keyed(Key { kind: RegisterKind::PROPERTY, name }, &bytes))?;
        }
        self.link_changes(translate, visit)?;
        if let Some((name, bounds)) = &self.group {
            check_label(name)?;
            if bounds.is_some_and(|bounds| !bounds.is_finite()) {
                return Err(Error::NotFinite);
            }
            bytes.clear();
            Carries { name, bounds: *bounds }.write(&mut bytes);
            visit(Change::Keyed(Key::sole(RegisterKind::CARRIES), &bytes))?;
        }
        Ok(())
    }

    fn link_changes(
        &self,
        translate: &impl Fn(EntityId) -> EntityId,
        visit: &mut impl FnMut(Change<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut taken, mut namesakes) = (BTreeSet::new(), BTreeMap::new());
        for (index, DraftLink { id, name, target }) in self.links.iter().enumerate() {
            check_link_name(name)?;
            let id = id.filter(|&id| taken.insert(id)).unwrap_or_else(|| {
                loop {
                    let occurrence = namesakes.entry(name).and_modify(|n| *n += 1).or_insert(0);
                    let id = LinkId(xxh3_64_with_seed(name.as_bytes(), *occurrence));
                    if taken.insert(id) {
                        break id;
                    }
                }
            });
            let target = match target {
                DraftTarget::Entity(id) => translate(*id).into(),
                DraftTarget::Url(text) => Url::parse(text).map_err(|_| Error::Url)?.into(),
            };
            let mut value = Vec::new();
            LinkValue { rank: &[Rank::loaded(index)], name, target }.write(&mut value);
            visit(Change::Keyed(
                Key { kind: RegisterKind::LINK, name: &id.to_compact_string() },
                &value,
            ))?;
        }
        Ok(())
    }
}
