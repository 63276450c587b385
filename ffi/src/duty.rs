//! Duties
//!
//! Of the peers that volunteer to act for an entity, one gets its duty, and another takes over
//! within 2 s of that one falling silent. A duty bars nobody's writes, and brings the entity's
//! messages while nobody has grabbed it. No event tells of a change, so ask after each poll.

use core::mem::MaybeUninit;

use crate::boundary::offer;
use crate::grab::give_standing;
use crate::id::dive_id;
use crate::peer::{dive_peer, edit, read_entity};
use crate::result::*;

/// Offers to act for an entity, until `dive_resign` or until it goes out of view.
#[unsafe(no_mangle)]
pub extern "C" fn dive_volunteer(peer: Option<&mut dive_peer>, id: dive_id) -> dive_result {
    edit(peer, |editor| Ok(editor.volunteer(id.into())?))
}

/// Withdraws that offer, and leaves the duty to the others. `had` may be NULL, or is told whether
/// there was an offer.
#[unsafe(no_mangle)]
pub extern "C" fn dive_resign(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    had: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(had, editor.resign(id.into()).into());
        Ok(())
    })
}

/// Makes this peer ask for no more duties while it has `limit`. The default and the most is 1,024.
#[unsafe(no_mangle)]
pub extern "C" fn dive_set_duty_limit(peer: Option<&mut dive_peer>, limit: usize) -> dive_result {
    edit(peer, |editor| {
        editor.set_duty_limit(limit);
        Ok(())
    })
}

/// Who has an entity's duty, as `dive_get_grab` tells of its grab. Act for the entity only while
/// that is `DIVE_GRAB_MINE`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_duty(
    peer: Option<&dive_peer>,
    id: dive_id,
    duty: Option<&mut MaybeUninit<u32>>,
    holder: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    read_entity(peer, id, |entity| give_standing(entity.duty(), duty, holder))
}
