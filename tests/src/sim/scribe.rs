//! Random edits, each reported to the model.

use dive_core::{
    Aura, Bounds, DVec3, Editor, EntityId, Error, GroupId, Link, Pose, Quat, Target, Url, Value,
    Vec3,
};

use super::features::is_staged;
use super::model::{Model, Reading, Register};
use super::{Host, Sim};

const NAMES: [&str; 5] = ["a", "b", "c", "d", "a name too long to be stored inline"];
const LINKS: [&str; 6] = ["", "a", "position", "position", "orientation", "scaling"];
pub(super) const GROUPS: [&str; 4] = ["red", "green", "blue", "grey"];

#[derive(Default)]
pub(super) struct Scribe {
    pub(super) model: Model,
    /// Whether to draw groups and ephemeral entities too.
    pub(super) divides: bool,
    /// Whether peers have identities, and make guarded entities.
    pub(super) guards: bool,
    /// Whether groups have bounds, and peers that may leave groups have auras.
    pub(super) roams: bool,
    /// Makes every written value different.
    serial: u32,
}

/// Any entity that `host` sees, favouring a few so that writers collide.
pub(super) fn entity(sim: &mut Sim, host: Host) -> EntityId {
    let mut ids: Vec<_> =
        sim.world(host).entities().filter(|&it| !is_staged(it)).map(|it| it.id()).collect();
    ids.retain(|&id| id != EntityId::LOST_AND_FOUND);
    // A guarded id's counter is part of a hash.
    ids.sort_by_key(|id| {
        (id.counter() % if id.is_guarded() { 4 } else { u32::MAX }, id.creator() as u32)
    });
    ids.truncate(sim.random.pick(&[4, 8, usize::MAX]));
    ids.push(EntityId::ROOT);
    sim.random.pick(&ids)
}

/// Passes over the refusals that random choices are bound to meet.
pub(super) fn allowed<T>(result: Result<T, Error>) -> Option<T> {
    match result {
        Err(
            Error::Cycle
            | Error::BuiltIn
            | Error::NotJoined
            | Error::NotOwner
            | Error::Held
            | Error::Guarded
            | Error::Joining
            | Error::EphemeralParent,
        ) => None,
        result => Some(result.expect("a valid edit")),
    }
}

impl Scribe {
    /// With `fresh` it never ensures. An ensured id may live on in a group that the writer has not
    /// joined, which only a digest can reveal.
    pub(super) fn create(&mut self, sim: &mut Sim, host: Host, fresh: bool) {
        let (parent, name) = (entity(sim, host), sim.random.pick(&NAMES));
        let how = sim.random.below(if fresh { 3 } else { 5 });
        let is_guarded =
            self.guards && sim.peer(host).identity().is_some() && sim.random.chance(0.5);
        let mut editor = sim.edit(host);
        let existed = editor.world().entity(parent).and_then(|parent| parent.child(name)).is_some();
        let id = match how {
            _ if is_guarded => editor.create_guarded(parent, name),
            0 if self.divides => editor.create_ephemeral(parent, name),
            0..3 => editor.create(parent, name),
            _ if existed => return,
            _ => editor.ensure(parent, name),
        };
        if let Some(id) = allowed(id) {
            let entity = editor.world().entity(id).expect("a write shows at once");
            self.model.made(host, id, Register::Home.read(entity).under(parent));
        }
    }

    pub(super) fn edit(&mut self, sim: &mut Sim, host: Host) {
        self.serial += 1;
        if sim.random.chance(0.2) {
            return self.edit_links(sim, host);
        }
        let (id, other, serial) = (entity(sim, host), entity(sim, host), self.serial);
        let (name, group) = (sim.random.pick(&NAMES), sim.random.pick(&GROUPS));
        let new_name = if serial % 3 == 0 { name.into() } else { serial.to_string() };
        let position = DVec3::new(serial.into(), f64::from(serial % 2) / 10.0, 0.0);
        let (rotation, scale) =
            (Quat::from_rotation_y(serial as f32 / 100.0), Vec3::splat(serial as f32));
        let padding = sim.random.pick(&[0, 0, 0, 0, 0, 300, 1_100, 9_000]);
        let value = Value::List(vec![i64::from(serial).into(), "x".repeat(padding).into()]);
        let (pose, typed, property) = (
            [Register::Position, Register::Rotation],
            [Register::Type(name)],
            [Register::Property(name)],
        );
        let bounds = self.roams.then(|| Bounds::new(DVec3::ZERO, DVec3::ONE));
        let choice = sim.random.below(if self.divides { 25 } else { 20 });
        let mut write =
            |registers: &[Register], edit: &dyn Fn(&mut Editor<'_>) -> Result<(), Error>| {
                self.write(&mut sim.edit(host), (host, id), registers, edit);
            };
        match choice {
            0..4 => self.create(sim, host, false),
            4..9 => self.move_to(&mut sim.edit(host), (host, id), other, new_name),
            9 => self.destroy(&mut sim.edit(host), host, id),
            10..12 => write(&pose, &|editor| editor.set_pose(id, Pose::new(position, rotation))),
            12 => write(&pose[..1], &|editor| editor.set_position(id, position)),
            13 => write(&pose[1..], &|editor| editor.set_rotation(id, rotation)),
            14 => write(&[Register::Scale], &|editor| editor.set_scale(id, scale)),
            15 => write(&typed, &|editor| editor.add_type(id, name)),
            16 if serial % 2 == 0 => {
                write(&typed, &|editor| editor.remove_type(id, name).map(drop))
            }
            16 => write(&property, &|editor| editor.remove_property(id, name).map(drop)),
            17..20 => write(&property, &|editor| editor.set_property(id, name, &value)),
            20 if serial % 3 == 0 => write(&[Register::Carries], &|editor| editor.clear_group(id)),
            20..22 => write(&[Register::Carries], &|editor| editor.set_group(id, group, bounds)),
            22..24 if self.roams && self.model.is_partial(host) && serial % 2 == 0 => {
                let aura = Aura::new(position, sim.random.pick(&[1.0, 100.0, 1e6]));
                sim.call(host).0.set_aura(aura.ok().filter(|_| serial % 10 != 0));
            }
            22 => sim.call(host).0.join_group(GroupId::named(group)),
            23 => sim.call(host).0.reset_group(GroupId::named(group)),
            // Some peers never leave a group, and so answer for everything that they wrote.
            _ if self.model.is_partial(host) => sim.call(host).0.leave_group(GroupId::named(group)),
            _ => {}
        }
    }

    fn edit_links(&mut self, sim: &mut Sim, host: Host) {
        let (id, other) = (entity(sim, host), entity(sim, host));
        let (name, index) = (sim.random.pick(&LINKS), sim.random.below(4));
        let url = format!("vop://far.example/world/{}", self.serial);
        let target = match sim.random.chance(0.1) {
            true => Target::Url(Url::parse(&url).expect("a plain URL")),
            false => other.into(),
        };
        let links = sim.world(host).entity(id).into_iter().flat_map(|entity| entity.links());
        let links: Vec<_> = links.map(Link::id).collect();
        let (choice, old) = (sim.random.below(6), links.get(sim.random.below(4)).copied());
        let (mut editor, subject) = (sim.edit(host), (host, id));
        let Some(link) = old.filter(|_| choice < 5) else {
            if let Some(link) = allowed(editor.insert_link(id, index, name, target)) {
                let value =
                    Register::Link(link).read(editor.world().entity(id).expect("just picked"));
                self.model.wrote(host, (id, Register::Link(link)), Reading::no_link(), value);
            }
            return;
        };
        self.write(&mut editor, subject, &[Register::Link(link)], &|editor| match choice {
            0 => editor.move_link(id, link, index),
            1..3 => editor.relink(id, link, name, target),
            _ => editor.unlink(id, link).map(drop),
        });
    }

    /// Makes an edit, and tells the model what it replaced if it changed anything.
    fn write(
        &mut self,
        editor: &mut Editor<'_>,
        (host, id): (Host, EntityId),
        registers: &[Register],
        edit: &dyn Fn(&mut Editor<'_>) -> Result<(), Error>,
    ) {
        let read = |editor: &Editor<'_>| -> Vec<_> {
            let entity = editor
                .world()
                .entity(id)
                .unwrap_or_else(|| panic!("writing {registers:?} of {id} hid it"));
            registers.iter().map(|register| register.read(entity)).collect()
        };
        let (before, revision) = (read(editor), editor.world().revision());
        if allowed(edit(editor)).is_some() && editor.world().revision() != revision {
            for ((&register, seen), value) in registers.iter().zip(before).zip(read(editor)) {
                self.model.wrote(host, (id, register), seen, value);
            }
        }
    }

    fn move_to(
        &mut self,
        editor: &mut Editor<'_>,
        (host, id): (Host, EntityId),
        parent: EntityId,
        name: String,
    ) {
        let seen = Register::Home.read(editor.world().entity(id).expect("just picked"));
        if allowed(editor.move_to(id, parent, &name)).is_some() {
            self.model.wrote(
                host,
                (id, Register::Home),
                seen.clone(),
                seen.named(name).under(parent),
            );
        }
    }

    fn destroy(&mut self, editor: &mut Editor<'_>, host: Host, id: EntityId) {
        let world = editor.world();
        let subtree = world.entity(id).into_iter().flat_map(|entity| entity.subtree());
        let seen: Vec<_> =
            subtree.map(|entity| entity.id()).filter(|&id| world.may_write(id)).collect();
        if seen.len() <= 6 && allowed(editor.destroy(id)).is_some() {
            seen.into_iter().for_each(|id| self.model.destroyed(host, id));
        }
    }
}
