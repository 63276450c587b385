//! Properties
//!
//! An entity has values by key. A key follows the rules for a type, and cannot be "position",
//! "rotation" or "scale". Reading gives `DIVE_ERROR_NO_SUCH_PROPERTY` if there is none, and
//! `DIVE_ERROR_WRONG_KIND` if it is not of the kind asked for: nothing is converted.

use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::Value;
use dive_core::wire::MAX_VALUE;

use crate::boundary::{Buffer, array, give, offer, required, string};
use crate::failure::Outcome;
use crate::id::dive_id;
use crate::peer::{dive_peer, edit, read_entity};
use crate::result::*;
use crate::value::dive_value;

unsafe fn set(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    key: *const c_char,
    value: impl FnOnce() -> Outcome<Value>,
) -> dive_result {
    edit(peer, |editor| Ok(editor.set_property(id.into(), string(key)?, &value()?)?))
}

/// Hands a property to `put`, which declines one of the wrong kind.
unsafe fn get(
    peer: Option<&dive_peer>,
    id: dive_id,
    key: *const c_char,
    put: impl FnOnce(Value) -> Option<Outcome>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        let value = entity.property(string(key)?).ok_or(DIVE_ERROR_NO_SUCH_PROPERTY)?;
        put(value).ok_or(DIVE_ERROR_WRONG_KIND)?
    })
}

/// Refuses what is plainly too large before it is copied.
fn fitting<T: AsRef<[u8]> + Into<Value>>(content: T) -> Outcome<Value> {
    let fits = content.as_ref().len() <= MAX_VALUE;
    Ok(fits.then(|| content.into()).ok_or(DIVE_ERROR_VALUE_TOO_LARGE)?)
}

/// Sets a property to true or false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_set_bool(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    key: *const c_char,
    value: dive_bool,
) -> dive_result {
    set(peer, id, key, || Ok(Value::Bool(value != 0)))
}

/// Sets a property to a whole number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_set_int(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    key: *const c_char,
    value: i64,
) -> dive_result {
    set(peer, id, key, || Ok(value.into()))
}

/// Sets a property to a finite number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_set_float(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    key: *const c_char,
    value: f64,
) -> dive_result {
    set(peer, id, key, || Ok(value.into()))
}

/// Sets a property to a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_set_text(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    key: *const c_char,
    text: *const c_char,
) -> dive_result {
    set(peer, id, key, || fitting(string(text)?))
}

/// Sets a property to any bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_set_bytes(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    key: *const c_char,
    bytes: *const u8,
    len: usize,
) -> dive_result {
    set(peer, id, key, || fitting(array(bytes, len)?))
}

/// Sets a property to a value of any kind, lists and maps included.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_set_value(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    key: *const c_char,
    value: Option<&dive_value>,
) -> dive_result {
    set(peer, id, key, || required(value)?.to_value())
}

/// Removes a property. `had` may be NULL, or is told whether the entity had it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_remove_property(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    key: *const c_char,
    had: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(had, editor.remove_property(id.into(), string(key)?)?.into());
        Ok(())
    })
}

/// A property that is true or false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_bool(
    peer: Option<&dive_peer>,
    id: dive_id,
    key: *const c_char,
    value: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    get(peer, id, key, |held| match held {
        Value::Bool(held) => Some(give(value, || Ok(held.into()))),
        _ => None,
    })
}

/// A property that is a whole number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_int(
    peer: Option<&dive_peer>,
    id: dive_id,
    key: *const c_char,
    value: Option<&mut MaybeUninit<i64>>,
) -> dive_result {
    get(peer, id, key, |held| match held {
        Value::Int(held) => Some(give(value, || Ok(held))),
        _ => None,
    })
}

/// A property that is a floating-point number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_float(
    peer: Option<&dive_peer>,
    id: dive_id,
    key: *const c_char,
    value: Option<&mut MaybeUninit<f64>>,
) -> dive_result {
    get(peer, id, key, |held| match held {
        Value::Float(held) => Some(give(value, || Ok(held))),
        _ => None,
    })
}

/// A property that is text. Unlike a name it may hold control characters, and even NUL, so take
/// care in printing it and trust `len`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_text(
    peer: Option<&dive_peer>,
    id: dive_id,
    key: *const c_char,
    text: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    get(peer, id, key, |held| match held {
        Value::Text(held) => {
            Some(Buffer::new(text, capacity, len).and_then(|to| to.put_string(&held)))
        }
        _ => None,
    })
}

/// A property that is bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_bytes(
    peer: Option<&dive_peer>,
    id: dive_id,
    key: *const c_char,
    bytes: *mut u8,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    get(peer, id, key, |held| match held {
        Value::Bytes(held) => {
            Some(Buffer::new(bytes, capacity, len).and_then(|to| to.put(held.into_iter())))
        }
        _ => None,
    })
}

/// A property of any kind. It is `values[0]`, and the rest of the array holds all that it points
/// to, so it is yours for as long as the array stays where it is. A bool or a number needs one
/// element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_value(
    peer: Option<&dive_peer>,
    id: dive_id,
    key: *const c_char,
    values: *mut dive_value,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    get(peer, id, key, |held| {
        Some(Buffer::new(values, capacity, len).and_then(|to| to.put_value(&held)))
    })
}

/// Like `dive_get_value`, for a path from `start` whose last step is a key. "position", "rotation"
/// or "orientation", and "scale" or "scaling" give lists of floats, as the entity's links have them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_value_at(
    peer: Option<&dive_peer>,
    start: dive_id,
    path: *const c_char,
    values: *mut dive_value,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_entity(peer, start, |start| {
        let path = string(path)?;
        let (path, key) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let value = start.resolve(path)?.value_at(key).ok_or(DIVE_ERROR_NO_SUCH_PROPERTY)?;
        Buffer::new(values, capacity, len)?.put_value(&value)
    })
}

/// The keys of an entity's properties, as a sorted list of names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_keys(
    peer: Option<&dive_peer>,
    id: dive_id,
    keys: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_entity(peer, id, |entity| Buffer::new(keys, capacity, len)?.put_names(entity.keys()))
}
