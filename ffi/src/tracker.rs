//! Trackers
//!
//! A tracker is a device's part in a world: it writes a few entities and follows a few properties.
//! It lives in storage of yours, and has no heap, I/O or clock. Some peer must be in the world to
//! answer it. There is nothing to free, and only one thread may use it at a time.
//!
//! `now` is a reading of a 32-bit counter that wraps. After `dive_tracker_init`,
//! `dive_tracker_join` and adding entities, the loop is:
//!
//!   1. hand each datagram that has arrived to `dive_tracker_receive`;
//!   2. write, and read what is followed;
//!   3. call `dive_tracker_transmit` and send what it gives, until it gives nothing;
//!   4. sleep until a datagram or a sample comes, or for `dive_tracker_get_wait`.
//!
//! One UDP socket on any port does it all. A tracker sends multicast, but need not hear any.

use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;

use dive_core::{Address, Duration, Precision, Seed, Tracker, TrackerStatus};

use crate::boundary::{array, array_mut, give, place, required, room_for, string};
use crate::datagram::{any_group, dive_address, dive_channel, dive_datagram, seed_from};
use crate::drops::numbered;
use crate::failure::{Outcome, guard};
use crate::result::*;

/// No datagram to or from a tracker is larger.
pub const DIVE_TRACKER_DATAGRAM: usize = 272;

/// How many entities a tracker holds, unless the library was built with another number in the
/// environment variable of this name.
pub const DIVE_TRACKER_ENTITIES: usize = 4;
/// Likewise, how many properties and types it holds, over all its entities.
pub const DIVE_TRACKER_PROPERTIES: usize = 8;
/// Enough storage for a tracker that holds no more than those.
pub const DIVE_TRACKER_SIZE: usize = 4096;
/// The same, in a library for a 32-bit processor with no operating system.
pub const DIVE_TRACKER_SIZE_BARE: usize = 2048;

/// Tracker status: no peer is answering. Writes wait, or go on being sent to where they last went.
pub const DIVE_TRACKER_SEARCHING: u32 = 1;
/// Tracker status: a peer is looking up its entities.
pub const DIVE_TRACKER_ENLISTING: u32 = 2;
/// Tracker status: its writes are reaching the world.
pub const DIVE_TRACKER_LIVE: u32 = 3;
/// Tracker status: an entity's path leads through an ephemeral entity or /lost+found.
pub const DIVE_TRACKER_REFUSED: u32 = 4;

const ENTITIES: usize = capacity(option_env!("DIVE_TRACKER_ENTITIES"), DIVE_TRACKER_ENTITIES);
const PROPERTIES: usize = capacity(option_env!("DIVE_TRACKER_PROPERTIES"), DIVE_TRACKER_PROPERTIES);

const fn capacity(setting: Option<&str>, default: usize) -> usize {
    let Some(setting) = setting else { return default };
    match u8::from_str_radix(setting, 10) {
        Ok(count) => count as usize,
        Err(_) => panic!("DIVE_TRACKER_ENTITIES and DIVE_TRACKER_PROPERTIES go from 0 to 255"),
    }
}

const _: () = {
    let is_bare = cfg!(all(target_os = "none", target_pointer_width = "32"));
    let promised = if is_bare { DIVE_TRACKER_SIZE_BARE } else { DIVE_TRACKER_SIZE };
    assert!(room_for::<Holding<DIVE_TRACKER_ENTITIES, DIVE_TRACKER_PROPERTIES>>() <= promised);
    assert!(DIVE_TRACKER_DATAGRAM == dive_core::TRACKER_DATAGRAM);
};

/// The header has the caller keep names for as long as the tracker.
type Holding<const E: usize, const P: usize> = Tracker<'static, E, P>;
pub(crate) type Inner = Holding<ENTITIES, PROPERTIES>;

/// A tracker.
pub struct dive_tracker(Inner);

#[inline(always)]
pub(crate) fn read(
    tracker: Option<&dive_tracker>,
    body: impl FnOnce(&Inner) -> Outcome,
) -> dive_result {
    guard(|| body(&required(tracker)?.0))
}

#[inline(always)]
pub(crate) fn change(
    tracker: Option<&mut dive_tracker>,
    body: impl FnOnce(&mut Inner) -> Outcome,
) -> dive_result {
    guard(|| body(&mut required(tracker)?.0))
}

unsafe fn join(tracker: &mut Inner, ticket: *const c_char, seed: Seed, rate: u32) -> Outcome {
    Ok(tracker.join(&string(ticket)?.parse()?, seed, rate)?)
}

/// The bytes of storage that a tracker needs in this build of the library.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_size() -> usize {
    room_for::<dive_tracker>()
}

/// Makes a tracker that is in no world yet. `storage` may have any alignment, and is the tracker's
/// for as long as you use that: do not move or copy it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_init(
    storage: *mut c_void,
    capacity: usize,
    tracker: Option<&mut MaybeUninit<*mut dive_tracker>>,
) -> dive_result {
    guard(|| give(tracker, || Ok(place(storage, capacity)?.write(dive_tracker(Inner::new())))))
}

/// Enters the world of `ticket`, and leaves any other. `entropy` is at least `DIVE_ENTROPY_SIZE`
/// fresh random bytes. Secrecy rests on them: never give the same twice. The counter that `now` is
/// read from ticks 100 to 1,000,000,000 times a second.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_join(
    tracker: Option<&mut dive_tracker>,
    ticket: *const c_char,
    entropy: *const u8,
    entropy_len: usize,
    ticks_per_second: u32,
) -> dive_result {
    change(tracker, |tracker| {
        join(tracker, ticket, seed_from(array(entropy, entropy_len)?)?, ticks_per_second)
    })
}

/// Like `dive_tracker_join`, for a device with no entropy. It needs an id that no other device
/// has, such as a chip's serial number, and a count that you raise and store before every call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_join_on_device(
    tracker: Option<&mut dive_tracker>,
    ticket: *const c_char,
    device_id: *const u8,
    device_id_len: usize,
    boot_count: u64,
    ticks_per_second: u32,
) -> dive_result {
    change(tracker, |tracker| {
        let seed = Seed::from_device(array(device_id, device_id_len)?, boot_count)?;
        join(tracker, ticket, seed, ticks_per_second)
    })
}

/// As `dive_set_precision`. Rounding to 0.0001 metres and 0.01 degrees about halves a pose.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_set_precision(
    tracker: Option<&mut dive_tracker>,
    metres: f64,
    degrees: f64,
) -> dive_result {
    change(tracker, |tracker| {
        tracker.set_precision(Precision::new(metres, degrees).ok_or(DIVE_ERROR_RANGE)?);
        Ok(())
    })
}

/// Lets a write wait this many microseconds for others to share its datagram. By default only the
/// writes made before a `dive_tracker_transmit` share one.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_set_linger(
    tracker: Option<&mut dive_tracker>,
    linger: u32,
) -> dive_result {
    change(tracker, |tracker| {
        tracker.set_linger(Duration::from_micros(linger.into()));
        Ok(())
    })
}

/// Takes in a datagram, and decrypts it in place. `from` may be NULL where there is only one place
/// to send to, as on a serial line. A datagram that is of no use is dropped and counted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_receive(
    tracker: Option<&mut dive_tracker>,
    now: u32,
    from: Option<&dive_address>,
    datagram: *mut u8,
    len: usize,
) -> dive_result {
    change(tracker, |tracker| {
        let from = Address(from.copied().unwrap_or_default().bytes);
        tracker.receive(now, from, array_mut(datagram, len)?);
        Ok(())
    })
}

/// Writes the next datagram to `buffer`, whose capacity must be at least `DIVE_TRACKER_DATAGRAM`.
/// Call it until `datagram->len` is zero. On a slow link, call it only when there is room to send:
/// values that are overwritten meanwhile never go.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_tracker_transmit(
    tracker: Option<&mut dive_tracker>,
    now: u32,
    buffer: *mut u8,
    capacity: usize,
    datagram: Option<&mut MaybeUninit<dive_datagram>>,
) -> dive_result {
    change(tracker, |tracker| {
        let room = array_mut(buffer, capacity)?.first_chunk_mut().ok_or(DIVE_ERROR_SHORT_BUFFER)?;
        give(datagram, || Ok(tracker.transmit(now, room).map(Into::into).unwrap_or_default()))
    })
}

/// Where to send a datagram that is for `group`. It needs a `dive_tracker_join` before it.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_get_channel(
    tracker: Option<&dive_tracker>,
    group: u64,
    channel: Option<&mut MaybeUninit<dive_channel>>,
) -> dive_result {
    read(tracker, |tracker| {
        give(channel, || Ok(tracker.channel(any_group(group)?).ok_or(DIVE_ERROR_NO_WORLD)?.into()))
    })
}

/// How many ticks after the latest `now` to call `dive_tracker_transmit`, if nothing arrives and
/// nothing is written before then. It is at most a second's worth.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_get_wait(
    tracker: Option<&dive_tracker>,
    ticks: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    read(tracker, |tracker| give(ticks, || Ok(tracker.wait())))
}

/// How the tracker stood with its world at the latest `now`: a tracker status. It recovers from
/// each by itself.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_get_status(
    tracker: Option<&dive_tracker>,
    status: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    read(tracker, |tracker| {
        give(status, || match tracker.status() {
            TrackerStatus::Searching => Ok(DIVE_TRACKER_SEARCHING),
            TrackerStatus::Enlisting => Ok(DIVE_TRACKER_ENLISTING),
            TrackerStatus::Live => Ok(DIVE_TRACKER_LIVE),
            TrackerStatus::Refused => Ok(DIVE_TRACKER_REFUSED),
            _ => Err(DIVE_ERROR_INTERNAL.into()),
        })
    })
}

/// What the world's clock read at the latest `now`, or `DIVE_ERROR_JOINING` until a peer answers.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_get_world_time(
    tracker: Option<&dive_tracker>,
    time: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    read(tracker, |tracker| {
        give(time, || Ok(tracker.world_time().ok_or(DIVE_ERROR_JOINING)?.as_micros()))
    })
}

/// How many datagrams were dropped for a `DIVE_DROP_` reason, modulo 65,536.
#[unsafe(no_mangle)]
pub extern "C" fn dive_tracker_get_dropped(
    tracker: Option<&dive_tracker>,
    reason: u32,
    count: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    read(tracker, |tracker| give(count, || Ok(tracker.dropped(numbered(reason)?).into())))
}
