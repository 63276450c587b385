//! Types
//!
//! An entity has a set of types, which are names that say what it is: "a3dl:object3D.sphere".

use core::ffi::c_char;
use core::mem::MaybeUninit;

use crate::boundary::{Buffer, give, offer, string};
use crate::failure::guard;
use crate::id::dive_id;
use crate::peer::{dive_peer, edit, read_entity};
use crate::result::*;

/// Whether `name` can be a type. It cannot be empty or too long, or hold a control character.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_check_type(name: *const c_char) -> dive_result {
    guard(|| Ok(dive_core::check_type(string(name)?)?))
}

/// Adds a type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_add_type(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    name: *const c_char,
) -> dive_result {
    edit(peer, |editor| Ok(editor.add_type(id.into(), string(name)?)?))
}

/// Removes a type. `had` may be NULL, or is told whether the entity had it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_remove_type(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    name: *const c_char,
    had: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(had, editor.remove_type(id.into(), string(name)?)?.into());
        Ok(())
    })
}

/// Whether an entity has exactly this type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_has_type(
    peer: Option<&dive_peer>,
    id: dive_id,
    name: *const c_char,
    has: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read_entity(peer, id, |entity| give(has, || Ok(entity.has_type(string(name)?).into())))
}

/// An entity's types, as a sorted list of names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_types(
    peer: Option<&dive_peer>,
    id: dive_id,
    names: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_entity(peer, id, |entity| Buffer::new(names, capacity, len)?.put_names(entity.types()))
}
