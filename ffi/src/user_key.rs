//! The user key
//!
//! The keys of one user's worlds derive from a secret in a file, which is made at first use. So
//! that user's programs meet by a world's name alone.

use alloc::string::ToString;
use core::mem::MaybeUninit;

use dive_std::{Admission, Ticket, UserKey, invite, load_identity, load_identity_from};
use libc::{c_char, size_t};

use crate::boundary::{Buffer, optional_string, string};
use crate::failure::guard;
use crate::level::at_either_level;
use crate::peer::{change, dive_peer};
use crate::result::*;

/// The ticket of `world`, which is as for `dive_join`, without entering it: `dive invite`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_invite(
    world: *const c_char,
    ticket: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    guard(|| {
        let ticket = Buffer::new(ticket, capacity, len)?;
        ticket.put_string(&invite(string(world)?)?.to_string())
    })
}

/// The ticket of the sealed world called `name`, from the user key in a directory of your choice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_invite_from(
    directory: *const c_char,
    name: *const c_char,
    ticket: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    guard(|| {
        let (ticket, name) = (Buffer::new(ticket, capacity, len)?, string(name)?);
        // This comes first so that a bad name leaves no new user key behind.
        Ticket::open(name)?;
        let key = UserKey::load_from(string(directory)?.as_ref())?;
        ticket.put_string(&key.ticket(name)?.to_string())
    })
}

/// Like `dive_set_identity`, with the identity key in `directory`, which is made at first use.
/// NULL means beside the user key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_load_identity(
    peer: Option<&mut dive_peer>,
    directory: *const c_char,
) -> dive_result {
    change(peer, |peer| {
        let directory = optional_string(directory)?;
        let key = directory.map_or_else(load_identity, |path| load_identity_from(path.as_ref()))?;
        at_either_level!(&mut peer.level, set_identity(key));
        Ok(())
    })
}

/// Where the user key is kept: `dive` under `$XDG_CONFIG_HOME`, or else under the system's
/// directory for configuration.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_key_directory(
    path: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    guard(|| {
        let path = Buffer::new(path, capacity, len)?;
        path.put_string(UserKey::directory()?.to_str().ok_or(DIVE_ERROR_UTF8)?)
    })
}

/// The line of a token file that admits all of this user's worlds, and links: `dive token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_master_token(
    line: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    guard(|| {
        let line = Buffer::new(line, capacity, len)?;
        line.put_string(&Admission::master_line(UserKey::load()?.master_token()))
    })
}
