//! How a peer stands

use alloc::string::ToString;
use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::{Duration, FlushStatus, Status};

use crate::boundary::{Buffer, give};
use crate::failure::Outcome;
use crate::peer::{advance, change, dive_peer, read};
use crate::result::*;

/// Status: looking for other peers.
pub const DIVE_STATUS_JOINING: u32 = 1;
/// Status: fetching the world from one of them.
pub const DIVE_STATUS_CATCHING_UP: u32 = 2;
/// Status: holds the whole world, and follows its changes.
pub const DIVE_STATUS_CAUGHT_UP: u32 = 3;
/// Status: nobody answered, so this peer started the world.
pub const DIVE_STATUS_FIRST: u32 = 4;
/// Status: everyone who had the whole world left before it was fetched.
pub const DIVE_STATUS_INCOMPLETE: u32 = 5;
/// Status: the world does not fit the memory budget, so some of it is missing.
pub const DIVE_STATUS_OVER_BUDGET: u32 = 6;

/// Flush status: under way.
pub const DIVE_FLUSH_PENDING: u32 = 1;
/// Flush status: a peer that is staying holds every write made before it, or there were none.
pub const DIVE_FLUSH_CONFIRMED: u32 = 2;
/// Flush status: nobody said so in time. The writes spread when this peer meets others.
pub const DIVE_FLUSH_UNANSWERED: u32 = 3;
/// Flush status, only on leaving: this peer's own writes were confirmed, but nobody took over what
/// it holds for others, so the world or one of its groups may end with it.
pub const DIVE_FLUSH_STRANDED: u32 = 4;

pub(crate) fn status_number(status: Status) -> Outcome<u32> {
    match status {
        Status::Joining => Ok(DIVE_STATUS_JOINING),
        Status::CatchingUp => Ok(DIVE_STATUS_CATCHING_UP),
        Status::CaughtUp => Ok(DIVE_STATUS_CAUGHT_UP),
        Status::First => Ok(DIVE_STATUS_FIRST),
        Status::Incomplete => Ok(DIVE_STATUS_INCOMPLETE),
        Status::OverBudget => Ok(DIVE_STATUS_OVER_BUDGET),
        _ => Err(DIVE_ERROR_INTERNAL.into()),
    }
}

pub(crate) fn flush_number(status: FlushStatus) -> u32 {
    match status {
        FlushStatus::Pending => DIVE_FLUSH_PENDING,
        FlushStatus::Confirmed => DIVE_FLUSH_CONFIRMED,
        FlushStatus::Unanswered => DIVE_FLUSH_UNANSWERED,
        FlushStatus::Stranded => DIVE_FLUSH_STRANDED,
    }
}

/// How much of the world the peer holds: a `DIVE_STATUS_` constant.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_status(
    peer: Option<&dive_peer>,
    status: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    read(peer, |peer| give(status, || status_number(peer.status())))
}

/// Asks for a peer that is staying to confirm that it holds every write so far, and returns at
/// once. `timeout` counts the wait for an answer, and not the time that the writes take to send.
#[unsafe(no_mangle)]
pub extern "C" fn dive_begin_flush(peer: Option<&mut dive_peer>, timeout: u64) -> dive_result {
    advance(peer, |level| {
        level.begin_flush(Duration::from_micros(timeout));
        Ok(())
    })
}

/// How the latest flush stands: a `DIVE_FLUSH_` constant.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_flush_status(
    peer: Option<&dive_peer>,
    status: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    read(peer, |peer| give(status, || Ok(flush_number(peer.flush_status()))))
}

/// What the clock that the world's peers share reads now. It counts from the world's start. A host
/// looks at its own clock, and a sans-IO peer goes by the latest `now` that any function was given.
/// `DIVE_ERROR_JOINING` until the peer has met others or is first.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_world_time(
    peer: Option<&mut dive_peer>,
    time: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    change(peer, |peer| {
        give(time, || Ok(peer.level.world_time().ok_or(DIVE_ERROR_JOINING)?.as_micros()))
    })
}

/// The rate that congestion control lets the peer send at present, in bytes a second.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_rate(
    peer: Option<&dive_peer>,
    rate: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    read(peer, |peer| give(rate, || Ok(peer.rate())))
}

/// Whether any write has yet to be sent. A writer that can choose its pace may wait for this to
/// end, since a write that is replaced before it leaves is never seen.
#[unsafe(no_mangle)]
pub extern "C" fn dive_has_unsent(
    peer: Option<&dive_peer>,
    unsent: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read(peer, |peer| give(unsent, || Ok(peer.has_unsent().into())))
}

/// Whether a peer has said that the world's key has changed, so that this one needs a new ticket. A
/// host says so itself, with `DIVE_ERROR_KEY_CHANGED`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_is_key_retired(
    peer: Option<&dive_peer>,
    retired: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read(peer, |peer| give(retired, || Ok(peer.is_key_retired().into())))
}

/// A number that grows whenever the replica changes.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_revision(
    peer: Option<&dive_peer>,
    revision: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    read(peer, |peer| give(revision, || Ok(peer.world().revision())))
}

/// The peer's identity, which is new at every start.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_incarnation(
    peer: Option<&dive_peer>,
    incarnation: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    read(peer, |peer| give(incarnation, || Ok(peer.incarnation().0)))
}

/// The ticket that lets another machine into this peer's world. It holds the key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_ticket(
    peer: Option<&dive_peer>,
    ticket: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read(peer, |peer| Buffer::new(ticket, capacity, len)?.put_string(&peer.ticket().to_string()))
}
