//! The tree
//!
//! A path is names joined by `/`, in which `.` and `..` work as in a shell. Siblings may share a
//! name; a step `name~id` then picks one of them. A step that names no child follows the link of
//! that name, and `/ID` or `/~ID` is the entity with that id.

use alloc::vec::Vec;
use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::Entity;

use crate::boundary::{Buffer, give, offer, string};
use crate::failure::guard;
use crate::id::dive_id;
use crate::peer::{dive_peer, edit, read, read_entity};
use crate::result::*;

/// The most bytes in a name, key or type, without its NUL.
pub const DIVE_MAX_NAME: usize = 255;

const _: () = assert!(DIVE_MAX_NAME == dive_core::MAX_NAME);

fn id_of(entity: Entity<'_>) -> dive_id {
    entity.id().into()
}

/// Whether `name` can name an entity. It cannot be empty, too long, `.`, `..` or `name~id`, or
/// hold `/` or a control character.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_check_name(name: *const c_char) -> dive_result {
    guard(|| Ok(dive_core::check_name(string(name)?)?))
}

/// Makes a new entity after its siblings, even if one has its name. `id` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_create(
    peer: Option<&mut dive_peer>,
    parent: dive_id,
    name: *const c_char,
    id: Option<&mut MaybeUninit<dive_id>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(id, editor.create(parent.into(), string(name)?)?.into());
        Ok(())
    })
}

/// Finds the child of this name, and makes it if there is none. Peers that do so at once, or a
/// device that reboots, get the same entity. `id` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_ensure(
    peer: Option<&mut dive_peer>,
    parent: dive_id,
    name: *const c_char,
    id: Option<&mut MaybeUninit<dive_id>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(id, editor.ensure(parent.into(), string(name)?)?.into());
        Ok(())
    })
}

/// Ensures every step of a path from the root, like `mkdir -p`. `id` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_ensure_path(
    peer: Option<&mut dive_peer>,
    path: *const c_char,
    id: Option<&mut MaybeUninit<dive_id>>,
) -> dive_result {
    dive_ensure_path_from(peer, crate::id::dive_root(), path, id)
}

/// Like `dive_ensure_path`, but a path that does not begin with `/` starts at `start`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_ensure_path_from(
    peer: Option<&mut dive_peer>,
    start: dive_id,
    path: *const c_char,
    id: Option<&mut MaybeUninit<dive_id>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(id, editor.ensure_path_from(start.into(), string(path)?)?.into());
        Ok(())
    })
}

/// Moves or renames an entity, with everything under it. Under a new parent it comes last. Under
/// a stub it goes out of view, and is held until that group has it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_move_to(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    parent: dive_id,
    name: *const c_char,
) -> dive_result {
    edit(peer, |editor| Ok(editor.move_to(id.into(), parent.into(), string(name)?)?))
}

/// Sets the number that sorts an entity among its siblings. A new entity's is the world time.
#[unsafe(no_mangle)]
pub extern "C" fn dive_set_order(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    order: i64,
) -> dive_result {
    edit(peer, |editor| Ok(editor.set_order(id.into(), order)?))
}

/// Destroys an entity and everything that this peer sees under it, for ever. Other peers'
/// ephemeral entities move to `/lost+found`. A stub in the subtree gives `DIVE_ERROR_NOT_JOINED`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_destroy(peer: Option<&mut dive_peer>, id: dive_id) -> dive_result {
    edit(peer, |editor| Ok(editor.destroy(id.into())?))
}

/// The entity at a path from the root.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_find(
    peer: Option<&dive_peer>,
    path: *const c_char,
    id: Option<&mut MaybeUninit<dive_id>>,
) -> dive_result {
    dive_find_from(peer, crate::id::dive_root(), path, id)
}

/// The entity at a path from `start`, or from the root if the path begins with `/`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_find_from(
    peer: Option<&dive_peer>,
    start: dive_id,
    path: *const c_char,
    id: Option<&mut MaybeUninit<dive_id>>,
) -> dive_result {
    read_entity(peer, start, |start| give(id, || Ok(id_of(start.resolve(string(path)?)?))))
}

/// Whether the entity is in this peer's tree.
#[unsafe(no_mangle)]
pub extern "C" fn dive_exists(
    peer: Option<&dive_peer>,
    id: dive_id,
    exists: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read(peer, |peer| give(exists, || Ok(peer.world().entity(id.into()).is_some().into())))
}

/// Whether this peer knows that the entity was destroyed, as opposed to not having it yet.
#[unsafe(no_mangle)]
pub extern "C" fn dive_is_destroyed(
    peer: Option<&dive_peer>,
    id: dive_id,
    destroyed: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read(peer, |peer| give(destroyed, || Ok(peer.world().is_destroyed(id.into()).into())))
}

/// How many entities there are, not counting the root and `/lost+found`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_count_entities(
    peer: Option<&dive_peer>,
    count: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read(peer, |peer| give(count, || Ok(peer.world().len())))
}

/// An entity's name. The root's is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_name(
    peer: Option<&dive_peer>,
    id: dive_id,
    name: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_entity(peer, id, |entity| Buffer::new(name, capacity, len)?.put_string(entity.name()))
}

/// An entity's path from the root, which `dive_find` leads back to it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_path(
    peer: Option<&dive_peer>,
    id: dive_id,
    path: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_entity(peer, id, |entity| Buffer::new(path, capacity, len)?.put_string(&entity.path()))
}

/// An entity's parent. `DIVE_ERROR_BUILT_IN` for the root.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_parent(
    peer: Option<&dive_peer>,
    id: dive_id,
    parent: Option<&mut MaybeUninit<dive_id>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        give(parent, || Ok(entity.parent().map(id_of).ok_or(DIVE_ERROR_BUILT_IN)?))
    })
}

/// The number that sorts an entity among its siblings, before their ids do.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_order(
    peer: Option<&dive_peer>,
    id: dive_id,
    order: Option<&mut MaybeUninit<i64>>,
) -> dive_result {
    read_entity(peer, id, |entity| give(order, || Ok(entity.order())))
}

/// An entity's children, in the order that every peer sees.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_children(
    peer: Option<&dive_peer>,
    id: dive_id,
    children: *mut dive_id,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        Buffer::new(children, capacity, len)?.put(entity.children().map(id_of))
    })
}

/// An entity and everything under it, each before its children. From the root, that is the world.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_subtree(
    peer: Option<&dive_peer>,
    id: dive_id,
    subtree: *mut dive_id,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        let subtree = Buffer::new(subtree, capacity, len)?;
        subtree.put(entity.subtree().map(id_of).collect::<Vec<_>>().into_iter())
    })
}
