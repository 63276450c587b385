//! Grabs
//!
//! While a peer holds an entity, other peers' writes to it fail with `DIVE_ERROR_HELD`, and its
//! messages go to the holder. A grab ends when its holder leaves or falls silent, and is never
//! stored. `DIVE_EVENT_GRABBED` tells of each change.

use core::mem::MaybeUninit;

use dive_core::Grab;

use crate::boundary::{give, offer};
use crate::failure::Outcome;
use crate::id::dive_id;
use crate::peer::{dive_peer, edit, read_entity};
use crate::result::*;

/// Grab: nobody holds the entity.
pub const DIVE_GRAB_FREE: u32 = 1;
/// Grab: this peer has asked for it and may write, but could still lose to one that asked first.
pub const DIVE_GRAB_ASKING: u32 = 2;
/// Grab: this peer holds it.
pub const DIVE_GRAB_MINE: u32 = 3;
/// Grab: another peer holds it or has asked for it.
pub const DIVE_GRAB_THEIRS: u32 = 4;

/// Asks for an entity, and returns at once. `dive_get_grab` tells within a few round trips whether
/// this peer has won.
#[unsafe(no_mangle)]
pub extern "C" fn dive_own(peer: Option<&mut dive_peer>, id: dive_id) -> dive_result {
    edit(peer, |editor| Ok(editor.own(id.into())?))
}

/// Ends this peer's grab of an entity. `had` may be NULL, or is told whether there was one.
#[unsafe(no_mangle)]
pub extern "C" fn dive_release(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    had: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(had, editor.release(id.into()).into());
        Ok(())
    })
}

/// Who has an entity: a `DIVE_GRAB_` constant. `holder` may be NULL, or gets the other peer's
/// incarnation for `DIVE_GRAB_THEIRS`, and otherwise zero.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_grab(
    peer: Option<&dive_peer>,
    id: dive_id,
    grab: Option<&mut MaybeUninit<u32>>,
    holder: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    read_entity(peer, id, |entity| give_standing(entity.grab(), grab, holder))
}

pub(crate) fn give_standing(
    standing: Grab,
    constant: Option<&mut MaybeUninit<u32>>,
    holder: Option<&mut MaybeUninit<u64>>,
) -> Outcome {
    let (number, other) = match standing {
        Grab::Free => (DIVE_GRAB_FREE, 0),
        Grab::Asking => (DIVE_GRAB_ASKING, 0),
        Grab::Mine => (DIVE_GRAB_MINE, 0),
        Grab::Theirs(other) => (DIVE_GRAB_THEIRS, other.0),
    };
    give(constant, || Ok(number)).map(|()| offer(holder, other))
}
