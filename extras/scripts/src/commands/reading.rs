//! Commands that read the world.

use dive_core::{Error, Frame, Value};

use super::{Call, Outcome};
use crate::values::{self, Word};

pub(super) fn own_id(call: &mut Call<'_>, _: &[String]) -> Outcome {
    Ok(Word::of(call.me()))
}

pub(super) fn find(call: &mut Call<'_>, args: &[String]) -> Outcome {
    Ok(call.entity(&args[0]).map_or(Word::NONE, |entity| Word::of(entity.id())))
}

pub(super) fn path(call: &mut Call<'_>, args: &[String]) -> Outcome {
    Ok(call.entity(&args[0])?.path().into())
}

pub(super) fn children(call: &mut Call<'_>, args: &[String]) -> Outcome {
    Ok(call.entity(&args[0])?.children().map(|child| Word::of(child.id())).collect())
}

pub(super) fn types(call: &mut Call<'_>, args: &[String]) -> Outcome {
    Ok(call.entity(&args[0])?.types().map(Word::from).collect())
}

pub(super) fn get(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let (entity, key) = (call.entity(&args[0])?, &args[1]);
    // A key may hold a slash, which `value_at` would take for a path.
    let value = if key.contains('/') { entity.property(key) } else { entity.value_at(key) };
    match (value, args.get(2)) {
        (Some(value), _) if values::size(&value) > super::MAX_RESULT => {
            Err(format!("{key:?} is larger than 256 KiB").into())
        }
        (Some(value), _) => Ok((&value).into()),
        (None, Some(default)) => Ok(Word::of(default)),
        (None, None) => Err(format!("{} has no {key:?}", entity.path()).into()),
    }
}

pub(super) fn locate(call: &mut Call<'_>, args: &[String]) -> Outcome {
    let time = call.host.world_time().ok_or(Error::Joining)?;
    let frame = match args.get(1) {
        Some(frame) => Frame::Of(call.entity(frame)?.id()),
        None => Frame::World,
    };
    let location = call.entity(&args[0])?.locate(time, frame).ok_or(Error::NoSuchEntity)?;
    let position = location.transform.pose.position.to_array();
    Ok(position.iter().map(|&metres| Word::from(&Value::Float(metres))).collect())
}

pub(super) fn time(call: &mut Call<'_>, _: &[String]) -> Outcome {
    let time = call.host.world_time().ok_or(Error::Joining)?;
    Ok((&Value::Float(time.as_micros() as f64 / 1e6)).into())
}
