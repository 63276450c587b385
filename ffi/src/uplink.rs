//! A tracker's proxy
//!
//! An uplink carries a tracker's datagrams through one proxy, by unicast alone. Call its receive,
//! transmit and wait in place of the tracker's, and send everything to the proxy's address. Like a
//! tracker it lives in storage of yours, and there is nothing to free.

use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;

use dive_core::Refusal;
use dive_core::{ProxyStatus, Token, Uplink};

use crate::boundary::{array_mut, give, place, required, room_for, string};
use crate::failure::Outcome;
use crate::result::*;
use crate::tracker::{change, dive_tracker, read};

/// Enough storage for an uplink.
pub const DIVE_UPLINK_SIZE: usize = 128;

const _: () = assert!(room_for::<Uplink>() <= DIVE_UPLINK_SIZE);

/// Proxy status: it is not answering.
pub const DIVE_PROXY_SILENT: u32 = 1;
/// Proxy status: it carries this machine's datagrams.
pub const DIVE_PROXY_ADMITTED: u32 = 2;
/// Proxy status: it refuses, since it does not have the token.
pub const DIVE_PROXY_REFUSED_TOKEN: u32 = 3;
/// Proxy status: it refuses, since it has as many callers as it may.
pub const DIVE_PROXY_REFUSED_FULL: u32 = 4;

pub(crate) fn proxy_number(status: Option<ProxyStatus>) -> Outcome<u32> {
    match status.ok_or(DIVE_ERROR_NO_PROXY)? {
        ProxyStatus::Silent => Ok(DIVE_PROXY_SILENT),
        ProxyStatus::Admitted => Ok(DIVE_PROXY_ADMITTED),
        ProxyStatus::Refused(Refusal::Token) => Ok(DIVE_PROXY_REFUSED_TOKEN),
        ProxyStatus::Refused(Refusal::Full) => Ok(DIVE_PROXY_REFUSED_FULL),
        _ => Err(DIVE_ERROR_INTERNAL.into()),
    }
}

/// A tracker's way to a proxy.
pub struct dive_uplink(pub(crate) Uplink);

/// Makes an uplink for the world that `tracker` has joined, with the token in `ticket`. Make it
/// again whenever the tracker joins again. `storage` may have any alignment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_uplink_init(
    storage: *mut c_void,
    capacity: usize,
    tracker: Option<&dive_tracker>,
    ticket: *const c_char,
    uplink: Option<&mut MaybeUninit<*mut dive_uplink>>,
) -> dive_result {
    read(tracker, |tracker| {
        give(uplink, || {
            let made = Uplink::new(tracker, Token::in_ticket(string(ticket)?)?)?;
            Ok(place(storage, capacity)?.write(dive_uplink(made)))
        })
    })
}

/// Takes in whatever has come to the socket. What is of no use is counted by the tracker.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_uplink_receive(
    uplink: Option<&mut dive_uplink>,
    tracker: Option<&mut dive_tracker>,
    now: u32,
    frame: *mut u8,
    len: usize,
) -> dive_result {
    change(tracker, |tracker| {
        required(uplink)?.0.receive(tracker, now, array_mut(frame, len)?);
        Ok(())
    })
}

/// Writes the next frame for the proxy to `buffer`, whose capacity must be at least
/// `DIVE_TRACKER_DATAGRAM`. Call it until `len` is zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_uplink_transmit(
    uplink: Option<&mut dive_uplink>,
    tracker: Option<&mut dive_tracker>,
    now: u32,
    buffer: *mut u8,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    change(tracker, |tracker| {
        let room = array_mut(buffer, capacity)?.first_chunk_mut().ok_or(DIVE_ERROR_SHORT_BUFFER)?;
        give(len, || Ok(required(uplink)?.0.transmit(tracker, now, room).unwrap_or(0)))
    })
}

/// As `dive_tracker_get_wait`, for `dive_uplink_transmit`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_uplink_get_wait(
    uplink: Option<&dive_uplink>,
    tracker: Option<&dive_tracker>,
    ticks: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    read(tracker, |tracker| give(ticks, || Ok(required(uplink)?.0.wait(tracker))))
}

/// How the tracker stood with the proxy at the latest `now`, as a `DIVE_PROXY_` constant.
#[unsafe(no_mangle)]
pub extern "C" fn dive_uplink_get_status(
    uplink: Option<&dive_uplink>,
    tracker: Option<&dive_tracker>,
    status: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    read(tracker, |tracker| {
        give(status, || proxy_number(Some(required(uplink)?.0.status(tracker))))
    })
}
