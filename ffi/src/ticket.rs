//! Tickets
//!
//! A ticket is the text `dive:KEY@NAME`: all that a machine needs to enter a world. Keep it as
//! secret as a password. For proxies, `?token=HEX` and `&via=HOST:PORT` may follow.

use alloc::string::ToString;
use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::proxy::Admission;
use dive_core::{MasterToken, Ticket, WorldKey};

use crate::boundary::{Buffer, array, give, string};
use crate::datagram::{any_group, dive_channel};
use crate::failure::{Failure, Outcome, guard};
use crate::result::*;

/// The bytes in a world's key.
pub const DIVE_KEY_SIZE: usize = 16;

/// Room for the text of any ticket, with its NUL.
pub const DIVE_TICKET_SIZE: usize = 3072;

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
        let key = secret(key, key_len)?;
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

/// The same ticket, with the token by which proxies that hold `master` admit its world. `master`
/// is exactly `DIVE_KEY_SIZE` random bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_ticket_with_token_of(
    ticket: *const c_char,
    master: *const u8,
    master_len: usize,
    result: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    guard(|| {
        let ticket: Ticket = string(ticket)?.parse()?;
        let text =
            ticket.with_token_of(MasterToken::from_bytes(secret(master, master_len)?)).to_string();
        Buffer::new(result, capacity, len)?.put_string(&text)
    })
}

/// The same ticket, naming one more proxy as "HOST:PORT". It may name eight.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_ticket_with_proxy(
    ticket: *const c_char,
    proxy: *const c_char,
    result: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    guard(|| {
        let ticket: Ticket = string(ticket)?.parse()?;
        let text = ticket.with_proxy(string(proxy)?)?.to_string();
        Buffer::new(result, capacity, len)?.put_string(&text)
    })
}

/// The proxies that a ticket names, listed as by `dive_get_types`. At the sans-IO level it is for
/// you to look them up, and put them in `dive_config`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_ticket_proxies(
    ticket: *const c_char,
    proxies: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    guard(|| {
        let ticket: Ticket = string(ticket)?.parse()?;
        Buffer::new(proxies, capacity, len)?.put_names(ticket.proxies())
    })
}

/// The line of a token file that admits a ticket's world: `dive token WORLD`. `DIVE_ERROR_TICKET`
/// if it has no token.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_ticket_token(
    ticket: *const c_char,
    line: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    guard(|| {
        let ticket: Ticket = string(ticket)?.parse()?;
        let lacking = || Failure::because(DIVE_ERROR_TICKET, "the ticket has no token");
        let text = Admission::line_for(&ticket).ok_or_else(lacking)?;
        Buffer::new(line, capacity, len)?.put_string(&text)
    })
}

/// The line of a token file that admits every world whose token is from `master`, and links.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_master_line(
    master: *const u8,
    master_len: usize,
    line: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    guard(|| {
        let text = Admission::master_line(MasterToken::from_bytes(secret(master, master_len)?));
        Buffer::new(line, capacity, len)?.put_string(&text)
    })
}

unsafe fn secret(start: *const u8, len: usize) -> Outcome<[u8; DIVE_KEY_SIZE]> {
    Ok(array(start, len)?.try_into().map_err(|_| DIVE_ERROR_RANGE)?)
}
