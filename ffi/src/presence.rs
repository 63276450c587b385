//! Presence
//!
//! An ephemeral entity, such as an avatar, can be changed only by the peer that made it. It goes
//! when that peer leaves, and is hidden while that peer is silent. Whatever is made under it is
//! ephemeral too.

use alloc::vec::Vec;
use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::EntityId;

use crate::boundary::{Buffer, give, offer, string};
use crate::id::dive_id;
use crate::peer::{dive_peer, edit, read};
use crate::result::*;

/// Like `dive_create`, for an ephemeral entity. The groups that it is in stay in view.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_create_ephemeral(
    peer: Option<&mut dive_peer>,
    parent: dive_id,
    name: *const c_char,
    id: Option<&mut MaybeUninit<dive_id>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(id, editor.create_ephemeral(parent.into(), string(name)?)?.into());
        Ok(())
    })
}

/// Whether an id is an ephemeral entity's. Two such have the same owner exactly if they have the
/// same creator.
#[unsafe(no_mangle)]
pub extern "C" fn dive_id_is_ephemeral(id: dive_id) -> dive_bool {
    EntityId::from(id).is_ephemeral().into()
}

/// Whether this peer may write to an entity, as it may to all but others' ephemeral ones and those
/// that others have grabbed.
#[unsafe(no_mangle)]
pub extern "C" fn dive_may_write(
    peer: Option<&dive_peer>,
    id: dive_id,
    may: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read(peer, |peer| give(may, || Ok(peer.world().may_write(id.into()).into())))
}

/// Who is here: the ephemeral entities in view that are not under another, sorted by owner.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_present(
    peer: Option<&dive_peer>,
    present: *mut dive_id,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read(peer, |peer| {
        let present = Buffer::new(present, capacity, len)?;
        let ids: Vec<_> = peer.world().present().map(|entity| entity.id().into()).collect();
        present.put(ids.into_iter())
    })
}
