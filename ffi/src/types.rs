//! Types
//!
//! An entity has a set of types, which are names that say what it is: "a3dl:object3D.sphere". A
//! type extends each that is left when its last dotted part is taken off.
//!
//! A type may have a definition, which is a map of "about", "properties", "members", "accepts" and
//! "emits", as docs/types.md describes. No write is refused for breaking one.

use alloc::string::ToString;
use alloc::vec::Vec;
use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::Definition;

use crate::boundary::{Buffer, array, give, offer, optional_string, required, string};
use crate::failure::{Outcome, guard};
use crate::id::dive_id;
use crate::peer::{dive_peer, edit, read, read_entity};
use crate::result::*;
use crate::value::dive_value;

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

/// Whether an entity has this type, or one that extends it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_is_a(
    peer: Option<&dive_peer>,
    id: dive_id,
    name: *const c_char,
    is: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read_entity(peer, id, |entity| give(is, || Ok(entity.is_a(string(name)?).into())))
}

/// Which of the `count` types that you understand is the most specific that an entity has or
/// extends: the one with the most dots, and then the first in sorted order. It is `count` for none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_nearest_type(
    peer: Option<&dive_peer>,
    id: dive_id,
    known: *const *const c_char,
    count: usize,
    index: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        let known = array(known, count)?.iter().map(|&name| string(name));
        let known = known.collect::<Outcome<Vec<_>>>()?;
        let nearest = entity.nearest_type(|name| known.contains(&name));
        give(index, || Ok(known.iter().position(|&name| Some(name) == nearest).unwrap_or(count)))
    })
}

/// Every entity that has this type or one that extends it, in no particular order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_find_type(
    peer: Option<&dive_peer>,
    name: *const c_char,
    ids: *mut dive_id,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read(peer, |peer| {
        let found = peer.world().find_type(string(name)?).map(|entity| entity.id().into());
        Buffer::new(ids, capacity, len)?.put(Vec::from_iter(found).into_iter())
    })
}

/// Gives a type a definition for the whole world, as a property of `/types`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_define_type(
    peer: Option<&mut dive_peer>,
    name: *const c_char,
    definition: Option<&dive_value>,
) -> dive_result {
    edit(peer, |editor| {
        Ok(editor.define_type(
            string(name)?,
            &Definition::from_value(&required(definition)?.to_value()?)?,
        )?)
    })
}

/// Removes a type's definition. `had` may be NULL, or is told whether it had one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_undefine_type(
    peer: Option<&mut dive_peer>,
    name: *const c_char,
    had: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(had, editor.undefine_type(string(name)?)?.into());
        Ok(())
    })
}

/// The definition of exactly this type, with every part and rule in full, as `dive_get_value` gives
/// a value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_definition(
    peer: Option<&dive_peer>,
    name: *const c_char,
    values: *mut dive_value,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read(peer, |peer| {
        let definition = peer.world().definition(string(name)?)?.ok_or(DIVE_ERROR_NO_DEFINITION)?;
        Buffer::new(values, capacity, len)?.put_value(&definition.to_value())
    })
}

/// The types that have a definition, as a sorted list of names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_defined_types(
    peer: Option<&dive_peer>,
    names: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read(peer, |peer| Buffer::new(names, capacity, len)?.put_names(peer.world().defined_types()))
}

/// How an entity falls short of the type `name`, or with NULL of its own types. Each fault is a
/// sentence, laid out as a list of names is, so `len` is zero if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_check_entity(
    peer: Option<&dive_peer>,
    id: dive_id,
    name: *const c_char,
    faults: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        let found =
            optional_string(name)?.map_or_else(|| entity.check(), |name| entity.check_as(name));
        let found: Vec<_> = found.iter().map(ToString::to_string).collect();
        Buffer::new(faults, capacity, len)?.put_names(found.iter().map(AsRef::as_ref))
    })
}
