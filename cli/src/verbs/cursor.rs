//! What each verb does. A verb that fails has changed nothing.

use anyhow::{Context, Result, anyhow, bail, ensure};
use dive_core::{
    Aspect, DVec3, Editor, Entity, EntityId, Error, Frame, Grid, GroupId, Message, PathError, Pose,
    Quat, Value, Vec3, World, check_name, check_type,
};
use dive_std::Host;

use super::guard::{check_signed, guard, guardian};
use super::talk::{Talk, compose, deliver};
use super::{Post, Reply, Verb, holder, own};
use crate::scenes;

/// The keys that stand for an entity's transform.
pub(crate) const TRANSFORM_KEYS: [&str; 3] = ["position", "rotation", "scale"];

/// Where relative paths start, which follows its entity through moves, and what was last heard.
pub(crate) struct Cursor {
    here: EntityId,
    talk: Talk,
}

impl Default for Cursor {
    fn default() -> Self {
        Self { here: EntityId::ROOT, talk: Talk::default() }
    }
}

impl Cursor {
    /// Does what can be done without [waiting](Verb::waits).
    pub(crate) fn run<'a>(&mut self, verb: Verb<'_>, host: &'a mut Host) -> Result<Reply<'a>> {
        check_signed(&verb, self, host)?;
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
            Verb::Remove(path) => match self.last_link(host.world(), path) {
                Some((source, link)) => _ = host.edit().unlink(source, link)?,
                None => {
                    let id = self.find(host.world(), path)?.id();
                    host.edit().destroy(id)?;
                }
            },
            Verb::Type(verb) => return verb.run(self, host),
            Verb::Link(path, verb) => return verb.run(path, self, host),
            Verb::Animation(path, verb) => return verb.run(path, self, host),
            Verb::Enter(path) => self.here = self.find(host.world(), path)?.id(),
            Verb::Sync { .. } => {}
            Verb::Group { path, name, bounds } => {
                let id = self.find(host.world(), path)?.id();
                host.edit().set_group(id, name, bounds)?;
            }
            Verb::Ungroup(path) => {
                let entity = self.find(host.world(), path)?;
                ensure!(entity.carried_group().is_some(), "{path} carries no group");
                let id = entity.id();
                host.edit().clear_group(id)?;
            }
            Verb::Join(name) => host.join_group(GroupId::named(name)),
            Verb::Leave(name) => host.leave_group(GroupId::named(name)),
            Verb::Aura(aura) => host.set_aura(aura),
            Verb::Place { path, grid, size, position } => {
                let placed = self.place(&mut host.edit(), path, (grid, size), position);
                placed.with_context(|| format!("cannot place {path}"))?;
            }
            Verb::Avatar(path) => {
                let made = self.make_avatar(&mut host.edit(), path);
                made.with_context(|| format!("cannot make {path}"))?;
            }
            Verb::Occlude(path) => {
                let id = self.find(host.world(), path)?.id();
                host.edit().occlude(id)?;
            }
            Verb::Load { scene, path } => {
                let from = self.start(host.world(), path)?.path();
                let path = format!("{}/{}", from.trim_end_matches('/'), path.trim_matches('/'));
                scenes::load(&scene, host, &path)?;
            }
            Verb::Guard { path, types } => {
                let made = guard(self, &mut host.edit(), path, types);
                made.with_context(|| format!("cannot guard {path}"))?;
            }
            Verb::Guardian(path) => {
                return Ok(Reply::Value(guardian(self.find(host.world(), path)?).into()));
            }
            Verb::Own(path) => {
                let id = self.find(host.world(), path)?.id();
                own(host, id).with_context(|| format!("cannot own {path}"))?;
            }
            Verb::Release(path) => {
                let id = self.find(host.world(), path)?.id();
                ensure!(host.edit().release(id), "this peer does not hold {path}");
            }
            Verb::Holder(path) => {
                return Ok(Reply::Value(holder(self.find(host.world(), path)?).into()));
            }
            Verb::Post { how, path, method, words } => {
                let message = Message::new(self.find(host.world(), path)?.id(), method);
                let message = self.compose(message, words, host)?;
                let outcome = match how {
                    Post::Send => self.talk.send(host, &message).map(|_| Reply::Done),
                    Post::Say => deliver(host, &message, true).map(|_| Reply::Done),
                    Post::Ask => {
                        self.talk.ask(host, &message).map(|reply| Reply::Message(reply.into()))
                    }
                };
                return outcome.with_context(|| format!("the message to {path} failed"));
            }
            Verb::Receive(patience) => {
                return Ok(Reply::Message(self.talk.receive(host, patience)?.into()));
            }
            Verb::Answer(words) => {
                let reply = self.compose(self.talk.reply()?, words, host)?;
                deliver(host, &reply, false).context("the reply failed")?;
            }
            Verb::Who => {
                return Ok(Reply::Lines(host.world().present().map(Entity::path).collect()));
            }
            Verb::Where { path, frame } => {
                let now = host.world_time().unwrap_or_default();
                let frame = Frame::Of(self.find(host.world(), frame)?.id());
                let location = self.find(host.world(), path)?.locate(now, frame);
                return location.map(Reply::Location).context("the frame is not in view");
            }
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

    pub(crate) fn id(&self) -> EntityId {
        self.here
    }

    /// The current entity, unless it was destroyed or hidden.
    pub(crate) fn entity<'a>(&self, world: &'a World) -> Option<Entity<'a>> {
        world.entity(self.here)
    }

    /// Ensures every step of `path`, and adds `types` to the last.
    pub(crate) fn make(
        &self,
        editor: &mut Editor<'_>,
        path: &str,
        types: &[String],
    ) -> Result<EntityId> {
        let start = self.start(editor.world(), path)?.id();
        types.iter().try_for_each(|name| check_type(name)).context("bad type")?;
        let id = editor.ensure_path_from(start, path)?;
        types.iter().try_for_each(|name| editor.add_type(id, name))?;
        Ok(id)
    }

    fn compose(&self, message: Message, words: &[String], host: &mut Host) -> Result<Message> {
        compose(message, words, host, |world, path| Ok(self.find(world, path)?.id()))
    }

    /// Ensures the ancestors, and an ephemeral entity of this peer's under them.
    fn make_avatar(&self, editor: &mut Editor<'_>, path: &str) -> Result<()> {
        let world = editor.world();
        ensure!(self.last_link(world, path).is_none(), "it already exists, as a link");
        if let Some(taken) = self.start(world, path)?.find(path).map(Entity::id) {
            ensure!(taken.is_ephemeral() && world.may_write(taken), "it already exists");
            return Ok(());
        }
        let (parent, name) = split_last(path);
        check_name(name)?;
        let parent = self.make(editor, parent, &[])?;
        Ok(editor.create_ephemeral(parent, name).map(drop)?)
    }

    fn place(
        &self,
        editor: &mut Editor<'_>,
        path: &str,
        (grid, size): (&str, f64),
        position: DVec3,
    ) -> Result<()> {
        let world = editor.world();
        let (entity, grid) = (self.find(world, path)?, self.find(world, grid)?);
        let (id, pose) = (entity.id(), Pose::new(position, entity.rotation()));
        // The grid makes its cell first, which a refused move would leave behind.
        ensure!(grid.lineage().all(|above| above.id() != id), Error::Cycle);
        let refusal = match () {
            _ if id.is_ephemeral() => Error::NotOwner,
            _ if id.is_guarded() => Error::Guarded,
            _ => Error::Held,
        };
        ensure!(world.may_write(id), refusal);
        let grid = Grid::new(grid.id(), size).context("the size must be above zero")?;
        Ok(grid.place(editor, id, pose)?)
    }

    fn move_to(&self, editor: &mut Editor<'_>, from: &str, to: &str) -> Result<()> {
        let world = editor.world();
        ensure!(self.last_link(world, from).is_none(), "it is a link; use ln and unlink");
        let id = self.find(world, from)?.id();
        let is_taken =
            self.start(world, to)?.find(to).is_some() || self.last_link(world, to).is_some();
        ensure!(!is_taken, "it already exists; give the full new path");
        let (parent, name) = split_last(to);
        let parent = self.find(world, parent)?.id();
        Ok(editor.move_to(id, parent, name)?)
    }

    pub(crate) fn find<'a>(&self, world: &'a World, path: &str) -> Result<Entity<'a>> {
        self.start(world, path)?.resolve(path).map_err(|cause| match cause {
            PathError::Missing(_) => anyhow!("no such entity: {path}"),
            cause => anyhow!("no such entity: {path}: {cause}"),
        })
    }

    fn start<'a>(&self, world: &'a World, path: &str) -> Result<Entity<'a>> {
        match path.starts_with('/') {
            true => Ok(world.root()),
            false => self
                .entity(world)
                .context("the current entity was destroyed or hidden; cd / to go on"),
        }
    }
}

/// The path of the parent, and the last step.
pub(super) fn split_last(path: &str) -> (&str, &str) {
    let path = path.trim_end_matches('/');
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

fn get(entity: Entity<'_>, key: &str) -> Option<Reply<'static>> {
    entity.property(key).map(Reply::Value).or_else(|| {
        let aspect = Aspect::of_key(key)?;
        let leader = entity.leader(aspect);
        Some(match aspect {
            Aspect::Position => Reply::Position(leader.position()),
            Aspect::Orientation => Reply::Rotation(leader.rotation()),
            Aspect::Scaling => Reply::Scale(leader.scale()),
        })
    })
}

/// The part of the transform that [`get`] reads under this key.
fn aspect_of(world: &World, id: EntityId, key: &str) -> Option<Aspect> {
    Aspect::of_key(key).filter(|_| world.entity(id).is_some_and(|it| it.property(key).is_none()))
}

fn set(editor: &mut Editor<'_>, id: EntityId, key: &str, value: &Value) -> Result<()> {
    let narrow = |number| number as f32;
    Ok(match aspect_of(editor.world(), id, key) {
        Some(Aspect::Position) => editor.set_position(id, numbers::<3>(value)?.into()),
        Some(Aspect::Orientation) => {
            editor.set_rotation(id, Quat::from_array(numbers(value)?.map(narrow)))
        }
        Some(Aspect::Scaling) => editor.set_scale(id, numbers::<3>(value)?.map(narrow).into()),
        None => editor.set_property(id, key, value),
    }?)
}

/// Returns whether there was such a key.
fn unset(editor: &mut Editor<'_>, id: EntityId, key: &str) -> Result<bool> {
    match aspect_of(editor.world(), id, key) {
        Some(Aspect::Position) => editor.set_position(id, DVec3::ZERO)?,
        Some(Aspect::Orientation) => editor.set_rotation(id, Quat::IDENTITY)?,
        Some(Aspect::Scaling) => editor.set_scale(id, Vec3::ONE)?,
        None => return Ok(editor.remove_property(id, key)?),
    }
    Ok(true)
}

fn numbers<const N: usize>(value: &Value) -> Result<[f64; N]> {
    if let Some(Ok(numbers)) = dive_scenes::json::numbers(value).map(TryInto::try_into) {
        return Ok(numbers);
    }
    bail!("expected {N} finite numbers, as [{}]", ["x", "y", "z", "w"][..N].join(", "))
}
