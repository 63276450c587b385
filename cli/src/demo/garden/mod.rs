//! The world that `dive demo --view` shows: a garden with an orrery, a dancer and the peers' avatars.

mod landscape;
mod life;

use anyhow::Result;
use dive_core::{DVec3, Editor, EntityId, Error, Value};
use dive_scenes::Scene;

pub(super) use life::Life;

pub(super) fn plant(editor: &mut Editor<'_>) -> Result<()> {
    Scene::parse("garden.toml", include_bytes!("garden.toml").into())?.load(editor, "/")?;
    Ok(landscape::build(editor)?)
}

/// A shape of the vocabulary that is yet to be made.
pub(super) struct Shape {
    kind: &'static str,
    properties: Vec<(&'static str, Value)>,
}

impl Shape {
    fn new(kind: &'static str) -> Self {
        Self { kind, properties: Vec::new() }
    }

    pub(super) fn sphere(radius: f64) -> Self {
        Self::new("sphere").with("radius", radius)
    }

    fn cuboid(size: [f64; 3]) -> Self {
        Self::new("box").with("size", list(size))
    }

    fn round(kind: &'static str, radius: f64, height: f64) -> Self {
        Self::new(kind).with("radius", radius).with("height", height)
    }

    pub(super) fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.properties.push((key, value.into()));
        self
    }

    pub(super) fn give_to(&self, editor: &mut Editor<'_>, id: EntityId) -> Result<(), Error> {
        editor.add_type(id, &format!("a3dl:object3D.{}", self.kind))?;
        self.properties.iter().try_for_each(|(key, value)| editor.set_property(id, key, value))
    }

    fn put(
        &self,
        editor: &mut Editor<'_>,
        (parent, name): (EntityId, &str),
        position: [f64; 3],
    ) -> Result<EntityId, Error> {
        let id = editor.ensure(parent, name)?;
        editor.set_position(id, DVec3::from(position))?;
        self.give_to(editor, id).map(|()| id)
    }
}

fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    Value::List(items.into_iter().map(Into::into).collect())
}

fn material(editor: &mut Editor<'_>, name: &str) -> Result<Value, Error> {
    editor.ensure_path(&format!("/materials/{name}")).map(Value::reference)
}
