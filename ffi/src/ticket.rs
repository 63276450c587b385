//! Tickets
//!
//! A ticket is the text `dive:KEY@NAME`: all that a machine needs to enter a world. Keep it as
//! secret as a password.

use alloc::string::ToString;
use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::{Ticket, WorldKey};

use crate::boundary::{Buffer, array, give, string};
use crate::datagram::{any_group, dive_channel};
use crate::failure::guard;
use crate::result::*;

/// The bytes in a world's key.
pub const DIVE_KEY_SIZE: usize = 16;

/// The ticket of a sealed world. `key` is exactly `DIVE_KEY_SIZE` random bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_ticket_sealed(
    name: *const c_char,
    key: *const u8,
    key_len: usize,
    ticket: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    guard(|| {
        let key = array(key, key_len)?.try_into().map_err(|_| DIVE_ERROR_RANGE)?;
        let text = Ticket::sealed(string(name)?, WorldKey::from_bytes(key))?.to_string();
        Buffer::new(ticket, capacity, len)?.put_string(&text)
    })
}

/// The ticket of an open world, which anyone on the network can read and write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_ticket_open(
    name: *const c_char,
    ticket: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    guard(|| {
        let text = Ticket::open(string(name)?)?.to_string();
        Buffer::new(ticket, capacity, len)?.put_string(&text)
    })
}

/// The name of a ticket's world.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_ticket_name(
    ticket: *const c_char,
    name: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    guard(|| {
        let ticket: Ticket = string(ticket)?.parse()?;
        Buffer::new(name, capacity, len)?.put_string(ticket.name())
    })
}

/// Whether a ticket holds a key, as opposed to being for an open world.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_ticket_is_sealed(
    ticket: *const c_char,
    sealed: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    guard(|| give(sealed, || Ok(string(ticket)?.parse::<Ticket>()?.key().is_some().into())))
}

/// The multicast address of a group in a ticket's world. Listen on that of `DIVE_GROUP_WORLD`, and
/// on those that `dive_next_subscription` names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_ticket_channel(
    ticket: *const c_char,
    group: u64,
    channel: Option<&mut MaybeUninit<dive_channel>>,
) -> dive_result {
    guard(|| {
        let found = string(ticket)?.parse::<Ticket>()?.channel(any_group(group)?);
        give(channel, || Ok(found.into()))
    })
}
