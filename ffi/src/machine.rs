//! The sans-IO level
//!
//! You own the sockets, the clock and the entropy, and the same calls always give the same bytes.
//! `now` is a reading of any monotonic clock. The loop is:
//!
//!   1. call `dive_transmit` and send what it gives, until it gives nothing, and after each call
//!      act on all that `dive_next_subscription` gives, before you send;
//!   2. wait for a datagram, or until `dive_get_deadline`;
//!   3. hand each datagram to `dive_receive`;
//!   4. read events, and write.
//!
//! Listen on the world's `dive_channel`, and send from a second socket with a port of its own, at
//! which replies arrive. That lets several peers share a machine.

use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::{Address, Duration, GroupId, Instant, Peer, Seed, Subscription};

use crate::boundary::{Growable, array, array_mut, give, required, string};
use crate::config::dive_config;
use crate::datagram::{dive_address, dive_datagram, seed_from};
use crate::failure::{Failure, Outcome, guard};
use crate::level::{Level, Machine};
use crate::peer::{advance, change, dive_peer, inspect};
use crate::result::*;

/// Subscription: there is no change.
pub const DIVE_SUBSCRIPTION_NONE: u32 = 0;
/// Subscription: start listening to the group.
pub const DIVE_SUBSCRIPTION_JOIN: u32 = 1;
/// Subscription: stop listening to it.
pub const DIVE_SUBSCRIPTION_LEAVE: u32 = 2;

/// A change in the groups whose datagrams a peer needs.
#[repr(C)]
pub struct dive_subscription {
    /// See `dive_ticket_channel`.
    pub group: u64,
    /// A `DIVE_SUBSCRIPTION_` constant.
    pub kind: u32,
}

#[inline(always)]
fn machine_of(level: &mut Level) -> Outcome<&mut Machine> {
    match level {
        Level::Machine(machine) => Ok(machine),
        #[cfg(feature = "std")]
        Level::Host(_) => Err(DIVE_ERROR_WRONG_LEVEL.into()),
    }
}

/// Runs the body of a function that gives the time, which is kept for the writes that follow.
#[inline(always)]
fn drive(
    peer: Option<&mut dive_peer>,
    now: u64,
    body: impl FnOnce(&mut Peer, Instant) -> Outcome,
) -> dive_result {
    let now = Instant::from_micros(now);
    advance(peer, |level| {
        let machine = machine_of(level)?;
        body(&mut machine.peer, now).map(|()| machine.now = now)
    })
}

unsafe fn start(
    ticket: *const c_char,
    config: dive_config,
    seed: Seed,
    now: u64,
) -> Outcome<*mut dive_peer> {
    // A world that its caller believes to be stored must not quietly be lost.
    if !config.store.is_null() {
        return Err(Failure::because(DIVE_ERROR_CONFIG, "only a host can have a store"));
    }
    let (config, now) = (config.for_peer(string(ticket)?.parse()?)?, Instant::from_micros(now));
    Ok(Level::Machine(Machine { peer: Peer::new(config, seed, now)?, now }).into_handle())
}

/// Starts a peer in the world of `ticket`. `entropy` is at least `DIVE_ENTROPY_SIZE` fresh random
/// bytes. Secrecy rests on them: never start two peers from the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_new(
    ticket: *const c_char,
    config: *const dive_config,
    config_size: usize,
    entropy: *const u8,
    entropy_len: usize,
    now: u64,
    peer: Option<&mut MaybeUninit<*mut dive_peer>>,
) -> dive_result {
    guard(|| {
        let seed = seed_from(array(entropy, entropy_len)?)?;
        let config = dive_config::load(config, config_size)?;
        give(peer, || start(ticket, config, seed, now))
    })
}

/// Like `dive_new`, for a device with no entropy. It needs an id that no other device has, such as
/// a chip's serial number, and a count that you raise and store before every start.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_new_on_device(
    ticket: *const c_char,
    config: *const dive_config,
    config_size: usize,
    device_id: *const u8,
    device_id_len: usize,
    boot_count: u64,
    now: u64,
    peer: Option<&mut MaybeUninit<*mut dive_peer>>,
) -> dive_result {
    guard(|| {
        let seed = Seed::from_device(array(device_id, device_id_len)?, boot_count)?;
        give(peer, || start(ticket, dive_config::load(config, config_size)?, seed, now))
    })
}

/// Runs the timers, and writes the next datagram to `buffer`, whose capacity must be at least
/// `DIVE_MAX_DATAGRAM`. Call it until `datagram->len` is zero after receiving, after writing, and
/// at the deadline.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_transmit(
    peer: Option<&mut dive_peer>,
    now: u64,
    buffer: *mut u8,
    capacity: usize,
    datagram: Option<&mut MaybeUninit<dive_datagram>>,
) -> dive_result {
    drive(peer, now, |peer, now| {
        let room = array_mut(buffer, capacity)?.first_chunk_mut().ok_or(DIVE_ERROR_SHORT_BUFFER)?;
        give(datagram, || Ok(peer.transmit(now, room).map(Into::into).unwrap_or_default()))
    })
}

/// The next change in what to listen to, besides the world's own group. Several groups can share a
/// channel, so count them before you leave one.
#[unsafe(no_mangle)]
pub extern "C" fn dive_next_subscription(
    peer: Option<&mut dive_peer>,
    subscription: Option<&mut MaybeUninit<dive_subscription>>,
) -> dive_result {
    change(peer, |peer| {
        let machine = machine_of(&mut peer.level)?;
        give(subscription, || {
            let (kind, group) = match machine.peer.next_subscription() {
                None => (DIVE_SUBSCRIPTION_NONE, GroupId::WORLD),
                Some(Subscription::Join(group)) => (DIVE_SUBSCRIPTION_JOIN, group),
                Some(Subscription::Leave(group)) => (DIVE_SUBSCRIPTION_LEAVE, group),
            };
            Ok(dive_subscription { group: group.to_number(), kind })
        })
    })
}

/// Takes in a datagram, and decrypts it in place. One that is of no use is no error: it is dropped
/// and counted, as `dive_get_dropped` shows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_receive(
    peer: Option<&mut dive_peer>,
    now: u64,
    from: Option<&dive_address>,
    datagram: *mut u8,
    len: usize,
) -> dive_result {
    drive(peer, now, |peer, now| {
        peer.receive(now, Address(required(from)?.bytes), array_mut(datagram, len)?);
        Ok(())
    })
}

/// When to call `dive_transmit` next, if nothing arrives and nothing is written before then. It
/// may have passed, and is at most a second after the latest `now`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_deadline(
    peer: Option<&dive_peer>,
    deadline: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    inspect(peer, |peer| match &peer.level {
        Level::Machine(machine) => give(deadline, || Ok(machine.peer.deadline().as_micros())),
        #[cfg(feature = "std")]
        Level::Host(_) => Err(DIVE_ERROR_WRONG_LEVEL.into()),
    })
}

/// Gives the time and does nothing else. Writes and `dive_begin_flush` use the latest `now` that
/// any function was given, so call this first if you have waited since.
#[unsafe(no_mangle)]
pub extern "C" fn dive_set_time(peer: Option<&mut dive_peer>, now: u64) -> dive_result {
    drive(peer, now, |_, _| Ok(()))
}

/// Like `dive_begin_flush`, for the last time: others stop relying on this peer, and its ephemeral
/// entities go. Keep the loop going while the flush is pending, and then call `dive_free`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_begin_leave(
    peer: Option<&mut dive_peer>,
    now: u64,
    timeout: u64,
) -> dive_result {
    drive(peer, now, |peer, now| {
        peer.begin_leave(now, Duration::from_micros(timeout));
        Ok(())
    })
}

/// Replaces the `proxies` of its `dive_config`, as when a name has come to mean another address.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_set_proxies(
    peer: Option<&mut dive_peer>,
    proxies: *const dive_address,
    count: usize,
) -> dive_result {
    advance(peer, |level| {
        machine_of(level)?.peer.set_proxies(&crate::config::addresses(proxies, count)?);
        Ok(())
    })
}
