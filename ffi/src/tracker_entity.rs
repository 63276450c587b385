//! A tracker's entities
//!
//! The tracker keeps the pointer to each path, key and type, so the string must stay as it is for
//! as long as you use the tracker. A string literal does. A key or a type is at most 32 bytes, and
//! a value that is text or bytes at most 22.
//!
//! A write's `now` dates it, and may be up to 2^30 ticks ago, as when an interrupt noted the moment
//! of a sample.

use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::{DVec3, EntityHandle, PropertyHandle, Quat, Scalar, Vec3};

use crate::boundary::{Buffer, array, give, required, string};
use crate::failure::Outcome;
use crate::result::*;
use crate::space::dive_pose;
use crate::tracker::{change, dive_tracker, read};

/// One of a tracker's entities. They are numbered from 0 in the order of their adding.
pub type dive_entity_handle = u32;
/// One of a tracker's properties.
pub type dive_property_handle = u32;

/// No property.
pub const DIVE_NO_PROPERTY: dive_property_handle = 65535;

fn entity_of(handle: dive_entity_handle) -> Outcome<EntityHandle> {
    Ok(EntityHandle(handle.try_into().map_err(|_| DIVE_ERROR_NO_SUCH_HANDLE)?))
}

fn property_of(handle: dive_property_handle) -> Outcome<PropertyHandle> {
    Ok(PropertyHandle(entity_of(handle)?.0))
}

fn set(
    tracker: Option<&mut dive_tracker>,
    now: u32,
    property: dive_property_handle,
    value: Outcome<Scalar<'_>>,
) -> dive_result {
    change(tracker, |tracker| Ok(tracker.set(now, property_of(property)?, value?)?))
}

/// `take` gives `None` for another kind of value than it wants.
fn get(
    tracker: Option<&dive_tracker>,
    property: dive_property_handle,
    take: impl FnOnce(Scalar<'_>) -> Option<Outcome>,
) -> dive_result {
    read(tracker, |tracker| {
        let held = tracker.get(property_of(property)?)?.ok_or(DIVE_ERROR_NO_SUCH_PROPERTY)?;
        take(held).ok_or(DIVE_ERROR_WRONG_KIND)?
    })
}

/// Adds the entity at a path from the root. A peer makes it whenever it is missing, as
/// `dive_ensure_path` does, so it is the same entity after a reboot.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_entity(
    tracker: Option<&mut dive_tracker>,
    path: *const c_char,
    entity: Option<&mut MaybeUninit<dive_entity_handle>>,
) -> dive_result {
    change(tracker, |tracker| give(entity, || Ok(tracker.entity(string(path)?)?.0.into())))
}

/// Adds a property for the tracker to set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_property(
    tracker: Option<&mut dive_tracker>,
    entity: dive_entity_handle,
    key: *const c_char,
    property: Option<&mut MaybeUninit<dive_property_handle>>,
) -> dive_result {
    change(tracker, |tracker| {
        give(property, || Ok(tracker.property(entity_of(entity)?, string(key)?)?.0.into()))
    })
}

/// Adds a property whose value the tracker is told. It may set it as well.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_follow(
    tracker: Option<&mut dive_tracker>,
    entity: dive_entity_handle,
    key: *const c_char,
    property: Option<&mut MaybeUninit<dive_property_handle>>,
) -> dive_result {
    change(tracker, |tracker| {
        give(property, || Ok(tracker.follow(entity_of(entity)?, string(key)?)?.0.into()))
    })
}

/// Gives an entity a type, which takes the room of a property.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_add_type(
    tracker: Option<&mut dive_tracker>,
    entity: dive_entity_handle,
    name: *const c_char,
) -> dive_result {
    change(tracker, |tracker| Ok(tracker.add_type(entity_of(entity)?, string(name)?)?))
}

/// Sets the position and the rotation.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_set_pose(
    tracker: Option<&mut dive_tracker>,
    now: u32,
    entity: dive_entity_handle,
    pose: Option<&dive_pose>,
) -> dive_result {
    change(tracker, |tracker| {
        Ok(tracker.set_pose(now, entity_of(entity)?, required(pose)?.into())?)
    })
}

/// The same from three floats and four, which links no routines for double precision.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_set_pose_f32(
    tracker: Option<&mut dive_tracker>,
    now: u32,
    entity: dive_entity_handle,
    position: *const f32,
    rotation: *const f32,
) -> dive_result {
    change(tracker, |tracker| {
        let position = Vec3::from_slice(array(position, 3)?);
        let rotation = Quat::from_slice(array(rotation, 4)?);
        Ok(tracker.set_pose_f32(now, entity_of(entity)?, position, rotation)?)
    })
}

/// Sets the position. It is sent with the last rotation, if one was ever set.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_set_position(
    tracker: Option<&mut dive_tracker>,
    now: u32,
    entity: dive_entity_handle,
    x: f64,
    y: f64,
    z: f64,
) -> dive_result {
    let position = DVec3::new(x, y, z);
    change(tracker, |tracker| Ok(tracker.set_position(now, entity_of(entity)?, position)?))
}

/// Sets the rotation, as a quaternion. It is sent with the last position, if one was ever set.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_set_rotation(
    tracker: Option<&mut dive_tracker>,
    now: u32,
    entity: dive_entity_handle,
    x: f32,
    y: f32,
    z: f32,
    w: f32,
) -> dive_result {
    let rotation = Quat::from_xyzw(x, y, z, w);
    change(tracker, |tracker| Ok(tracker.set_rotation(now, entity_of(entity)?, rotation)?))
}

/// Says that the pose cannot be trusted, until the next one.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_occlude(
    tracker: Option<&mut dive_tracker>,
    now: u32,
    entity: dive_entity_handle,
) -> dive_result {
    change(tracker, |tracker| Ok(tracker.occlude(now, entity_of(entity)?)?))
}

/// Sets a property to true or false.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_set_bool(
    tracker: Option<&mut dive_tracker>,
    now: u32,
    property: dive_property_handle,
    value: dive_bool,
) -> dive_result {
    set(tracker, now, property, Ok(Scalar::Bool(value != 0)))
}

/// Sets a property to a whole number.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_set_int(
    tracker: Option<&mut dive_tracker>,
    now: u32,
    property: dive_property_handle,
    value: i64,
) -> dive_result {
    set(tracker, now, property, Ok(Scalar::Int(value)))
}

/// Sets a property to a finite number.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_set_float(
    tracker: Option<&mut dive_tracker>,
    now: u32,
    property: dive_property_handle,
    value: f64,
) -> dive_result {
    set(tracker, now, property, Ok(Scalar::Float(value)))
}

/// Sets a property to a text, which is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_set_text(
    tracker: Option<&mut dive_tracker>,
    now: u32,
    property: dive_property_handle,
    text: *const c_char,
) -> dive_result {
    set(tracker, now, property, string(text).map(Scalar::Text))
}

/// Sets a property to any bytes, which are copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_set_bytes(
    tracker: Option<&mut dive_tracker>,
    now: u32,
    property: dive_property_handle,
    bytes: *const u8,
    len: usize,
) -> dive_result {
    set(tracker, now, property, array(bytes, len).map(Scalar::Bytes))
}

/// A followed property that the world has changed since this last gave it, or `DIVE_NO_PROPERTY`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_next_change(
    tracker: Option<&mut dive_tracker>,
    property: Option<&mut MaybeUninit<dive_property_handle>>,
) -> dive_result {
    change(tracker, |tracker| {
        give(property, || Ok(tracker.next_change().map_or(DIVE_NO_PROPERTY, |next| next.0.into())))
    })
}

/// A followed property that is true or false. Like those below, it gives
/// `DIVE_ERROR_NO_SUCH_PROPERTY` while there is no value, and `DIVE_ERROR_NOT_SCALAR` while the
/// world has one that a tracker cannot hold.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_get_bool(
    tracker: Option<&dive_tracker>,
    property: dive_property_handle,
    value: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    get(tracker, property, |held| match held {
        Scalar::Bool(held) => Some(give(value, || Ok(held.into()))),
        _ => None,
    })
}

/// A followed property that is a whole number.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_get_int(
    tracker: Option<&dive_tracker>,
    property: dive_property_handle,
    value: Option<&mut MaybeUninit<i64>>,
) -> dive_result {
    get(tracker, property, |held| match held {
        Scalar::Int(held) => Some(give(value, || Ok(held))),
        _ => None,
    })
}

/// A followed property that is a floating-point number.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_get_float(
    tracker: Option<&dive_tracker>,
    property: dive_property_handle,
    value: Option<&mut MaybeUninit<f64>>,
) -> dive_result {
    get(tracker, property, |held| match held {
        Scalar::Float(held) => Some(give(value, || Ok(held))),
        _ => None,
    })
}

/// A followed property that is text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_get_text(
    tracker: Option<&dive_tracker>,
    property: dive_property_handle,
    text: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    get(tracker, property, |held| match held {
        Scalar::Text(held) => {
            Some(Buffer::new(text, capacity, len).and_then(|to| to.put_string(held)))
        }
        _ => None,
    })
}

/// A followed property that is bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_get_bytes(
    tracker: Option<&dive_tracker>,
    property: dive_property_handle,
    bytes: *mut u8,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    get(tracker, property, |held| match held {
        Scalar::Bytes(held) => {
            Some(Buffer::new(bytes, capacity, len).and_then(|to| to.put(held.iter().copied())))
        }
        _ => None,
    })
}
