//! Gateways
//!
//! A gateway is an entity of the type "a3dl:gateway" that leads to another world. Its property
//! "world" is that world's name. It may also have "via", a list of "HOST:PORT"; "open", a bool; and
//! "at", a path there. Write and read these like any others: a ticket in one is refused.

use core::mem::MaybeUninit;

use dive_std::{Following, Gateway, invite};
use libc::c_char;

use crate::boundary::{give, optional_string};
use crate::host::drive;
use crate::id::dive_id;
use crate::level::Level;
use crate::peer::{dive_peer, entity};
use crate::result::*;

/// For `dive_follow`: the gateway may lead into an open world.
pub const DIVE_FOLLOW_ALLOW_OPEN: u32 = 1;
/// For `dive_follow`: start the world if nobody answers there, which may be for a wrong key.
pub const DIVE_FOLLOW_ALLOW_EMPTY: u32 = 2;

/// Enters the world that a gateway leads to, as a second host with the first one's settings, and
/// waits until that has caught up. `peer` keeps running, and is in its world afterwards whatever
/// happens; to go for good, `dive_leave` it. `flags` is a sum of `DIVE_FOLLOW_` constants.
///
/// `ticket` is as `dive_join` takes it. With NULL, it is one for that world from the file "tickets"
/// in `dive_key_directory`, or else this user's own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_follow(
    peer: Option<&mut dive_peer>,
    gateway: dive_id,
    ticket: *const c_char,
    flags: u32,
    second: Option<&mut MaybeUninit<*mut dive_peer>>,
) -> dive_result {
    drive(peer, |host| {
        give(second, || {
            if flags & !(DIVE_FOLLOW_ALLOW_OPEN | DIVE_FOLLOW_ALLOW_EMPTY) != 0 {
                return Err(DIVE_ERROR_RANGE.into());
            }
            let gateway = Gateway::of(entity(host.world(), gateway)?);
            let mut following = Following::default();
            following.ticket = optional_string(ticket)?.map(invite).transpose()?;
            following.allow_open = flags & DIVE_FOLLOW_ALLOW_OPEN != 0;
            following.allow_empty = flags & DIVE_FOLLOW_ALLOW_EMPTY != 0;
            let entered = host.follow(&gateway.map_err(dive_std::Error::from)?, &following)?;
            Ok(Level::Host(entered).into_handle())
        })
    })
}
