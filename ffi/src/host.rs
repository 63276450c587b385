//! The host level
//!
//! The library owns the sockets, the clock and the entropy. It has no thread for them: datagrams move
//! only during `dive_poll` and the other calls that wait, so poll at least a few times a second.

use alloc::boxed::Box;
use core::mem::MaybeUninit;
use core::time::Duration;
use std::time::Instant;

use dive_std::{Host, Polled, Waker};
use libc::{c_char, size_t};

use crate::boundary::{Growable, give, offer, required, string};
use crate::config::dive_config;
use crate::failure::{Failure, Outcome, guard, last};
use crate::level::Level;
use crate::peer::{advance, dive_peer, inspect};
use crate::result::*;
use crate::status::flush_number;

/// `dive_poll` returned because there are new events, messages or outcomes of messages, or a
/// status or the interface changed.
pub const DIVE_POLL_CHANGED: u32 = 1;
/// `dive_poll` returned because of `dive_wake`. There may be changes as well.
pub const DIVE_POLL_WOKEN: u32 = 2;
/// `dive_poll` returned because its timeout passed.
pub const DIVE_POLL_TIMED_OUT: u32 = 3;

/// Interrupts a peer's `dive_poll` from another thread.
pub struct dive_waker(pub(crate) Waker);

pub(crate) fn poll_number(polled: Polled) -> u32 {
    match polled {
        Polled::Changed => DIVE_POLL_CHANGED,
        Polled::Woken => DIVE_POLL_WOKEN,
        Polled::TimedOut => DIVE_POLL_TIMED_OUT,
    }
}

pub(crate) fn look(peer: Option<&dive_peer>, body: impl FnOnce(&Host) -> Outcome) -> dive_result {
    inspect(peer, |peer| match &peer.level {
        Level::Host(host) => body(host),
        Level::Machine(_) => Err(DIVE_ERROR_WRONG_LEVEL.into()),
    })
}

pub(crate) fn drive(
    peer: Option<&mut dive_peer>,
    body: impl FnOnce(&mut Host) -> Outcome,
) -> dive_result {
    advance(peer, |level| match level {
        Level::Host(host) => body(host),
        Level::Machine(_) => Err(DIVE_ERROR_WRONG_LEVEL.into()),
    })
}

/// The cause of this thread's latest failure in any function, in more detail than
/// `dive_result_text`: which file, which interface, a wrong key. It is never NULL, holds no key or
/// control character, and lasts until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn dive_last_error() -> *const c_char {
    last::text()
}

/// Enters a world with the default settings, and waits until the peer holds all of it or knows
/// that it is the first. `world` is one of:
///
///   "lobby"        this user's sealed world of that name; the first use makes the user key
///   "dive:..."     a ticket, from `dive invite` or `dive_get_ticket`
///   "@lobby.txt"   a file that holds a ticket
///   "vop://..."    the world at a site, which is called first; the URL's path plays no part
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_join(
    world: *const c_char,
    peer: Option<&mut MaybeUninit<*mut dive_peer>>,
) -> dive_result {
    guard(|| give(peer, || Ok(Level::Host(dive_std::join(string(world)?)?).into_handle())))
}

/// Like `dive_join`, but takes settings and returns once any store has been read. Follow it with
/// `dive_catch_up`, or poll and watch `dive_get_status`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_start(
    world: *const c_char,
    config: *const dive_config,
    config_size: size_t,
    peer: Option<&mut MaybeUninit<*mut dive_peer>>,
) -> dive_result {
    guard(|| {
        give(peer, || {
            let config = dive_config::load(config, config_size)?;
            let options = config.for_network()?;
            let ticket = config.ticket(string(world)?)?;
            let (store, config) = (config.store, config.for_peer(ticket)?);
            let host = match store.is_null() {
                true => Host::start(config, options)?,
                #[cfg(feature = "store")]
                false => Host::start_with_store(config, options, string(store)?)?,
                #[cfg(not(feature = "store"))]
                false => Err(Failure::because(DIVE_ERROR_CONFIG, "this build has no stores"))?,
            };
            Ok(Level::Host(host).into_handle())
        })
    })
}

/// Waits until the peer holds the world and every group in view, or knows that it is the first.
#[unsafe(no_mangle)]
pub extern "C" fn dive_catch_up(peer: Option<&mut dive_peer>, timeout: u64) -> dive_result {
    drive(peer, |host| Ok(host.catch_up(Duration::from_micros(timeout)).map(drop)?))
}

/// Sends and receives until something changes, `dive_wake` is called, or `timeout` passes. Zero
/// never blocks. Neither the peer's own writes, nor unread events, nor a signal cut the wait
/// short. `why` may be NULL, or gets a `DIVE_POLL_` constant.
#[unsafe(no_mangle)]
pub extern "C" fn dive_poll(
    peer: Option<&mut dive_peer>,
    timeout: u64,
    why: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    drive(peer, |host| {
        offer(why, poll_number(host.poll(Duration::from_micros(timeout))?));
        Ok(())
    })
}

/// Sends and receives for the whole of `duration`. Use it in place of sleeping.
#[unsafe(no_mangle)]
pub extern "C" fn dive_run(peer: Option<&mut dive_peer>, duration: u64) -> dive_result {
    drive(peer, |host| Ok(host.run_until(Duration::from_micros(duration), |_| false).map(drop)?))
}

/// For your own event loop: call `dive_poll` with a zero timeout whenever this file descriptor is
/// readable (level-triggered). It stays the same for the peer's life; do not read or close it.
/// `DIVE_ERROR_SYSTEM` where there are no descriptors, as on Windows.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_descriptor(
    peer: Option<&dive_peer>,
    descriptor: Option<&mut MaybeUninit<i32>>,
) -> dive_result {
    #[cfg(unix)]
    let of = |host: &Host| Some(std::os::fd::AsRawFd::as_raw_fd(host));
    #[cfg(not(unix))]
    let of = |_: &Host| None;
    let absent = || Failure::because(DIVE_ERROR_SYSTEM, "this system has no file descriptors");
    look(peer, |host| give(descriptor, || of(host).ok_or_else(absent)))
}

/// For your own event loop: the longest that you may wait, from now, before calling `dive_poll`.
/// Ask again after every poll and write. It is at most a second.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_timeout(
    peer: Option<&dive_peer>,
    timeout: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    look(peer, |host| {
        let left = host.deadline().saturating_duration_since(Instant::now());
        give(timeout, || Ok(dive_core::Duration::from(left).as_micros()))
    })
}

/// Waits until a peer that is staying holds every write so far, or fails with
/// `DIVE_ERROR_UNCONFIRMED`. `timeout` is as for `dive_begin_flush`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_flush(peer: Option<&mut dive_peer>, timeout: u64) -> dive_result {
    drive(peer, |host| Ok(host.flush(Duration::from_micros(timeout))?))
}

/// Waits until a store has every write so far on disk, or fails with `DIVE_ERROR_NOT_STORED`. See
/// `dive_begin_flush_to_store`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_flush_to_store(peer: Option<&mut dive_peer>, timeout: u64) -> dive_result {
    drive(peer, |host| Ok(host.flush_to_store(Duration::from_micros(timeout))?))
}

/// Catches up and flushes, each within `timeout`. Being alone is no error: `status`, which may be
/// NULL, gets `DIVE_FLUSH_CONFIRMED` or `DIVE_FLUSH_UNANSWERED`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_sync(
    peer: Option<&mut dive_peer>,
    timeout: u64,
    status: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    drive(peer, |host| {
        offer(status, flush_number(host.sync(Duration::from_micros(timeout))?));
        Ok(())
    })
}

/// Flushes, leaves the world and frees the peer. `DIVE_ERROR_UNCONFIRMED` means that its last
/// writes may have gone with it. The peer is freed on every result but `DIVE_ERROR_WRONG_LEVEL`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_leave(peer: *mut dive_peer, timeout: u64) -> dive_result {
    dive_leave_with_status(peer, timeout, None)
}

/// Like `dive_leave`, and frees the peer too. On success `status`, which may be NULL, gets
/// `DIVE_FLUSH_CONFIRMED` or `DIVE_FLUSH_STRANDED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_leave_with_status(
    peer: *mut dive_peer,
    timeout: u64,
    status: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    guard(|| {
        if let Level::Machine(_) = required(peer.as_ref())?.level {
            return Err(DIVE_ERROR_WRONG_LEVEL.into());
        }
        let peer = Box::from_raw(peer);
        let sound = peer.check();
        match peer.level {
            Level::Host(host) if sound.is_ok() => {
                offer(status, flush_number(host.leave_within(Duration::from_micros(timeout))?));
            }
            level => level.abandon(),
        }
        sound
    })
}

/// Makes a waker for the peer. It may outlive the peer, and is freed with `dive_waker_free`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_waker_new(
    peer: Option<&dive_peer>,
    waker: Option<&mut MaybeUninit<*mut dive_waker>>,
) -> dive_result {
    look(peer, |host| give(waker, || Ok(Box::into_raw(Box::new(dive_waker(host.waker()))))))
}

/// Makes the peer's current or next `dive_poll` return, and its descriptor readable. Any number of
/// threads may call this at once.
#[unsafe(no_mangle)]
pub extern "C" fn dive_wake(waker: Option<&dive_waker>) -> dive_result {
    guard(|| required(waker).map(|waker| waker.0.wake()))
}

/// Frees a waker. NULL does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_waker_free(waker: *mut dive_waker) {
    if !waker.is_null() {
        drop(Box::from_raw(waker));
    }
}
