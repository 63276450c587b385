//! Commands that change the world. Most give 1, or 0 if somebody has grabbed the entity.

use dive_core::{Aspect, DVec3, Editor, EntityId, Error, Quat, check_type};

use super::{Call, Outcome, number, numbers, truth};
use crate::values::{self, Word};
use crate::{Part, rights};

impl Call<'_> {
    pub(super) fn write(
        &mut self,
        id: EntityId,
        write: impl FnOnce(&mut Editor<'_>) -> Result<(), Error>,
    ) -> Outcome {
        let is_free = rights::may_write(self.host.world().entity(id).ok_or(Error::NoSuchEntity)?)?;
        if is_free {
            write(&mut self.host.edit())?;
        }
        Ok(truth(is_free))
    }

    fn make(
        &mut self,
        args: &[String],
        make: fn(&mut Editor<'_>, EntityId, &str) -> Result<EntityId, Error>,
    ) -> Outcome {
        let (parent, name, types) = (self.entity(&args[0])?, &args[1], &args[2..]);
        rights::check_open(parent)?;
        types.iter().try_for_each(|name| check_type(name))?;
        let parent = parent.id();
        self.actor.footprint.allow_entity(self.host.world())?;
        let id = make(&mut self.host.edit(), parent, name)?;
        self.actor.footprint.note_entity(id);
        for name in types {
            self.actor.footprint.allow_value(self.host.world(), (id, name), 0)?;
            self.host.edit().add_type(id, name)?;
        }
        Ok(Word::of(id))
    }
}

/// A script that could write scripts would have no limits.
fn check_key(key: &str) -> Outcome<()> {
    match Part::BOTH.iter().any(|part| part.key() == key) {
        true => Err("a script may not write a script".into()),
        false => Ok(()),
    }
}

pub(super) fn set(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let (entity, key, text) = (call.entity(&args[0])?, args[1].as_str(), &args[2]);
    let (id, parts) = (entity.id(), text.split_whitespace());
    match Aspect::of_key(key).filter(|_| entity.property(key).is_none()) {
        Some(Aspect::Position) => {
            let position = numbers(parts)?.into();
            call.write(id, |editor| editor.set_position(id, position))
        }
        Some(Aspect::Orientation) => {
            let rotation = Quat::from_array(numbers(parts)?.map(|part| part as f32));
            call.write(id, |editor| editor.set_rotation(id, rotation))
        }
        Some(Aspect::Scaling) => {
            let scale = DVec3::from(numbers(parts)?).as_vec3();
            call.write(id, |editor| editor.set_scale(id, scale))
        }
        None => {
            check_key(key)?;
            let value = match args.get(3) {
                Some(kind) => values::of_kind(kind, text, &args[4..])?,
                None => values::guess(key, text, entity.property(key).as_ref()),
            };
            call.actor.footprint.allow_value(call.host.world(), (id, key), values::size(&value))?;
            call.write(id, |editor| editor.set_property(id, key, &value))
        }
    }
}

pub(super) fn unset(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let (id, key) = (call.entity(&args[0])?.id(), &args[1]);
    check_key(key)?;
    let outcome = call.write(id, |editor| editor.remove_property(id, key).map(drop));
    call.actor.footprint.note_removal(call.host.world(), (id, key));
    outcome
}

pub(super) fn shift(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let (entity, step) = (call.entity(&args[0])?, DVec3::from(numbers(&args[1..4])?));
    let step = match args.get(4).map(String::as_str) {
        None => step,
        Some("local") => entity.rotation().as_dquat() * step,
        Some(other) => return Err(format!("expected local but got {other:?}").into()),
    };
    let (id, position) = (entity.id(), entity.position() + step);
    call.write(id, |editor| editor.set_position(id, position))
}

pub(super) fn turn(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let (entity, axis) = (call.entity(&args[0])?, DVec3::from(numbers(&args[1..4])?));
    let axis = axis.try_normalize().ok_or("the axis has no length")?.as_vec3();
    let turn = Quat::from_axis_angle(axis, (number(&args[4])? % 720.0).to_radians() as f32);
    let (id, rotation) = (entity.id(), (entity.rotation() * turn).normalize());
    call.write(id, |editor| editor.set_rotation(id, rotation))
}

pub(super) fn create(call: &mut Call<'_>, args: &[String]) -> Outcome {
    call.make(args, |editor, parent, name| editor.create(parent, name))
}

pub(super) fn ensure(call: &mut Call<'_>, args: &[String]) -> Outcome {
    match call.entity(&args[0])?.child(&args[1]) {
        Some(child) => Ok(Word::of(child.id())),
        None => call.make(args, |editor, parent, name| editor.ensure(parent, name)),
    }
}

pub(super) fn reparent(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let (entity, parent) = (call.entity(&args[0])?, call.entity(&args[1])?);
    rights::check_open(parent)?;
    let (id, parent, name) = (entity.id(), parent.id(), entity.name().to_owned());
    call.write(id, |editor| editor.move_to(id, parent, &name))
}

pub(super) fn destroy(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let entity = call.entity(&args[0])?;
    match (entity.id(), rights::may_destroy(entity, call.host.world())?) {
        (id, true) => call.write(id, |editor| editor.destroy(id)),
        (_, false) => Ok(truth(false)),
    }
}
