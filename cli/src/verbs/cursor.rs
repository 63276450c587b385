//! What each verb does. A verb that fails has changed nothing.

use anyhow::{Context, Result, bail, ensure};
use dive_core::{
    DVec3, Editor, Entity, EntityId, Quat, Value, Vec3, World, check_name, check_type,
};
use dive_std::Host;

use super::{Reply, Verb};

/// The keys that stand for an entity's transform.
pub(crate) const TRANSFORM_KEYS: [&str; 3] = ["position", "rotation", "scale"];

/// Where relative paths start. It follows its entity through moves.
pub(crate) struct Cursor(EntityId);

impl Default for Cursor {
    fn default() -> Self {
        Self(EntityId::ROOT)
    }
}

impl Cursor {
    /// Does what can be done without waiting. For [`Verb::Sync`], that is nothing.
    pub(crate) fn run<'a>(&mut self, verb: Verb<'_>, host: &'a mut Host) -> Result<Reply<'a>> {
        match verb {
            Verb::Make { path, types } => {
                let made = self.make(&mut host.edit(), path, types);
                made.with_context(|| format!("cannot make {path}"))?;
            }
            Verb::Set { path, key, value } => {
                let id = self.find(host.world(), path)?.id();
                set(&mut host.edit(), id, key, &value)
                    .with_context(|| format!("cannot set {key}"))?;
            }
            Verb::Unset { path, key } => {
                let id = self.find(host.world(), path)?.id();
                ensure!(unset(&mut host.edit(), id, key)?, "{path} has no key {key:?}");
            }
            Verb::Move { from, to } => {
                let moved = self.move_to(&mut host.edit(), from, to);
                moved.with_context(|| format!("cannot move {from} to {to}"))?;
            }
            Verb::Remove(path) => {
                let id = self.find(host.world(), path)?.id();
                host.edit().destroy(id)?;
            }
            Verb::Enter(path) => self.0 = self.find(host.world(), path)?.id(),
            Verb::Sync => {}
            Verb::Get { path, key } => {
                let reply = get(self.find(host.world(), path)?, key);
                return reply.with_context(|| format!("{path} has no key {key:?}"));
            }
            Verb::List(path) => return self.find(host.world(), path).map(Reply::Children),
            Verb::Tree => return Ok(Reply::Tree(host.world())),
            Verb::Dump => return Ok(Reply::Dump(host.world())),
        }
        Ok(Reply::Done)
    }

    /// The current entity, unless it was destroyed.
    pub(crate) fn entity<'a>(&self, world: &'a World) -> Option<Entity<'a>> {
        world.entity(self.0)
    }

    /// Ensures every step of `path`, and adds `types` to the last.
    pub(crate) fn make(
        &self,
        editor: &mut Editor<'_>,
        path: &str,
        types: &[String],
    ) -> Result<EntityId> {
        let mut entity = self.start(editor.world(), path)?;
        let mut steps = path.split('/').filter(|step| !matches!(*step, "" | ".")).peekable();
        while let Some(next) = steps.peek().and_then(|step| entity.find(step)) {
            entity = next;
            steps.next();
        }
        steps.clone().try_for_each(check_name)?;
        types.iter().try_for_each(|name| check_type(name)).context("bad type")?;

        let id = steps.try_fold(entity.id(), |parent, name| editor.ensure(parent, name))?;
        types.iter().try_for_each(|name| editor.add_type(id, name))?;
        Ok(id)
    }

    fn move_to(&self, editor: &mut Editor<'_>, from: &str, to: &str) -> Result<()> {
        let world = editor.world();
        let id = self.find(world, from)?.id();
        let is_taken = self.start(world, to)?.find(to).is_some();
        ensure!(!is_taken, "it already exists; give the full new path");
        let to = to.trim_end_matches('/');
        let (parent, name) = to.split_at(to.rfind('/').map_or(0, |slash| slash + 1));
        let parent = self.find(world, parent)?.id();
        Ok(editor.move_to(id, parent, name)?)
    }

    fn find<'a>(&self, world: &'a World, path: &str) -> Result<Entity<'a>> {
        self.start(world, path)?.find(path).with_context(|| format!("no such entity: {path}"))
    }

    fn start<'a>(&self, world: &'a World, path: &str) -> Result<Entity<'a>> {
        match path.starts_with('/') {
            true => Ok(world.root()),
            false => self.entity(world).context("the current entity was destroyed; cd / to go on"),
        }
    }
}

fn get(entity: Entity<'_>, key: &str) -> Option<Reply<'static>> {
    Some(match key {
        "position" => Reply::Position(entity.position()),
        "rotation" => Reply::Rotation(entity.rotation()),
        "scale" => Reply::Scale(entity.scale()),
        _ => Reply::Value(entity.property(key)?),
    })
}

fn set(editor: &mut Editor<'_>, id: EntityId, key: &str, value: &Value) -> Result<()> {
    let narrow = |number| number as f32;
    Ok(match key {
        "position" => editor.set_position(id, numbers::<3>(value)?.into()),
        "rotation" => editor.set_rotation(id, Quat::from_array(numbers(value)?.map(narrow))),
        "scale" => editor.set_scale(id, numbers::<3>(value)?.map(narrow).into()),
        _ => editor.set_property(id, key, value),
    }?)
}

/// Returns whether there was such a key.
fn unset(editor: &mut Editor<'_>, id: EntityId, key: &str) -> Result<bool> {
    match key {
        "position" => editor.set_position(id, DVec3::ZERO)?,
        "rotation" => editor.set_rotation(id, Quat::IDENTITY)?,
        "scale" => editor.set_scale(id, Vec3::ONE)?,
        _ => return Ok(editor.remove_property(id, key)?),
    }
    Ok(true)
}

fn numbers<const N: usize>(value: &Value) -> Result<[f64; N]> {
    let number = |item: &Value| match *item {
        Value::Int(number) => Some(number as f64),
        Value::Float(number) => Some(number),
        _ => None,
    };
    if let Value::List(items) = value
        && let Some(numbers) = items.iter().map(number).collect::<Option<Vec<_>>>()
        && let Ok(numbers) = numbers.try_into()
    {
        return Ok(numbers);
    }
    bail!("expected {N} finite numbers, as [{}]", ["x", "y", "z", "w"][..N].join(", "))
}
