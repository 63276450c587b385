//! Peers

use alloc::boxed::Box;
use alloc::string::ToString;
use alloc::vec::Vec;
use core::cell::Cell;
use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::{
    Duration, Editor, Entity, Event, EventSource, FlushStatus, Instant, Messenger, Peer, Status,
    Streams, World, WorldTime,
};

use crate::boundary::{Buffer, give, required};
use crate::event::Keys;
use crate::failure::{Outcome, contain, guard};
use crate::id::dive_id;
use crate::listener::Listeners;
use crate::message::Loan;
use crate::result::*;
use crate::space::dive_pose;
use crate::stream::PacketLoan;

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

/// A member of a world, with its replica. Either level makes one.
pub struct dive_peer {
    pub(crate) level: Level,
    /// The keys that the latest events point to.
    pub(crate) keys: Keys,
    /// What the latest message points to.
    pub(crate) loan: Loan,
    /// What the latest packet points to.
    pub(crate) packet_loan: PacketLoan,
    /// Where a batch of poses waits until all of it is known to exist.
    pub(crate) poses: Cell<Vec<MaybeUninit<dive_pose>>>,
    pub(crate) listeners: Listeners,
    /// Writes are dated no later than this.
    pub(crate) backdate: WorldTime,
    /// A panic may have left the replica half changed, and that must not spread.
    broken: Cell<bool>,
}

/// Who drives the peer.
#[allow(clippy::large_enum_variant, reason = "the handle is boxed already")]
pub(crate) enum Level {
    Machine(Machine),
    #[cfg(feature = "std")]
    Host(dive_std::Host),
}

/// A sans-IO peer, and the latest time that its caller gave.
pub(crate) struct Machine {
    pub(crate) peer: Peer,
    pub(crate) now: Instant,
}

/// Calls a method that a peer and a host both have.
macro_rules! at_either_level {
    ($level:expr, $($call:tt)*) => {
        match $level {
            $crate::peer::Level::Machine(machine) => machine.peer.$($call)*,
            #[cfg(feature = "std")]
            $crate::peer::Level::Host(host) => host.$($call)*,
        }
    };
}
pub(crate) use at_either_level;

impl Level {
    #[inline]
    pub(crate) fn peer(&self) -> &Peer {
        match self {
            Self::Machine(machine) => &machine.peer,
            #[cfg(feature = "std")]
            Self::Host(host) => host.peer(),
        }
    }

    #[inline]
    fn edit(&mut self) -> Editor<'_> {
        match self {
            Self::Machine(machine) => machine.peer.edit(machine.now),
            #[cfg(feature = "std")]
            Self::Host(host) => host.edit(),
        }
    }

    pub(crate) fn messenger(&mut self) -> Messenger<'_> {
        match self {
            Self::Machine(machine) => machine.peer.messenger(machine.now),
            #[cfg(feature = "std")]
            Self::Host(host) => host.messenger(),
        }
    }

    pub(crate) fn streams(&mut self) -> Streams<'_> {
        match self {
            Self::Machine(machine) => machine.peer.streams(machine.now),
            #[cfg(feature = "std")]
            Self::Host(host) => host.streams(),
        }
    }

    fn world_time(&mut self) -> Option<WorldTime> {
        match self {
            Self::Machine(machine) => machine.peer.world_time_at(machine.now),
            #[cfg(feature = "std")]
            Self::Host(host) => host.world_time(),
        }
    }

    fn begin_flush(&mut self, timeout: Duration) {
        match self {
            Self::Machine(machine) => machine.peer.flush(machine.now, timeout),
            #[cfg(feature = "std")]
            Self::Host(host) => host.begin_flush(timeout.into()),
        }
    }

    pub(crate) fn abandon(self) {
        match self {
            Self::Machine(machine) => drop(machine),
            #[cfg(feature = "std")]
            Self::Host(host) => host.abandon(),
        }
    }

    pub(crate) fn into_handle(self) -> *mut dive_peer {
        let ((keys, loan, poses, listeners, broken), backdate) =
            (Default::default(), WorldTime::NEVER);
        Box::into_raw(Box::new(dive_peer {
            level: self,
            keys,
            loan,
            packet_loan: PacketLoan::default(),
            poses,
            listeners,
            backdate,
            broken,
        }))
    }
}

impl EventSource for Level {
    fn world(&self) -> &World {
        self.peer().world()
    }

    #[inline(always)]
    fn next_event(&mut self) -> Option<Event> {
        at_either_level!(self, next_event())
    }
}

impl dive_peer {
    #[inline]
    pub(crate) fn check(&self) -> Outcome {
        if self.broken.get() { Err(DIVE_ERROR_INTERNAL.into()) } else { Ok(()) }
    }
}

/// Runs the body of a function that only looks at a peer.
#[inline(always)]
pub(crate) fn inspect(
    peer: Option<&dive_peer>,
    body: impl FnOnce(&dive_peer) -> Outcome,
) -> dive_result {
    guard(|| required(peer).and_then(|peer| peer.check().and_then(|()| body(peer))))
}

/// Runs the body of a function that changes a peer.
#[inline(always)]
pub(crate) fn change(
    peer: Option<&mut dive_peer>,
    body: impl FnOnce(&mut dive_peer) -> Outcome,
) -> dive_result {
    guard(|| {
        let peer = required(peer)?;
        peer.check()?;
        let mut panicked = false;
        let outcome = contain(|| body(peer), || panicked = true);
        peer.broken.set(panicked);
        outcome
    })
}

#[inline(always)]
pub(crate) fn read(peer: Option<&dive_peer>, body: impl FnOnce(&Peer) -> Outcome) -> dive_result {
    inspect(peer, |peer| body(peer.level.peer()))
}

#[inline(always)]
pub(crate) fn read_entity(
    peer: Option<&dive_peer>,
    id: dive_id,
    body: impl FnOnce(Entity<'_>) -> Outcome,
) -> dive_result {
    read(peer, |peer| body(entity(peer.world(), id)?))
}

#[inline(always)]
pub(crate) fn edit(
    peer: Option<&mut dive_peer>,
    body: impl FnOnce(&mut Editor<'_>) -> Outcome,
) -> dive_result {
    change(peer, |peer| {
        let mut editor = peer.level.edit();
        editor.backdate(peer.backdate);
        body(&mut editor)
    })
}

/// Runs the body of a function that moves datagrams or time, after which writes are current again.
#[inline(always)]
pub(crate) fn advance(
    peer: Option<&mut dive_peer>,
    body: impl FnOnce(&mut Level) -> Outcome,
) -> dive_result {
    change(peer, |peer| {
        peer.backdate = WorldTime::NEVER;
        body(&mut peer.level)
    })
}

#[inline]
pub(crate) fn entity(world: &World, id: dive_id) -> Outcome<Entity<'_>> {
    world.entity(id.into()).ok_or_else(|| DIVE_ERROR_NO_SUCH_ENTITY.into())
}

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

/// Frees a peer at once, as a crash would: writes that were not sent are lost. To keep them, use
/// `dive_leave` instead (host level) or `dive_begin_leave` first (sans-IO). NULL does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_free(peer: *mut dive_peer) {
    if !peer.is_null() {
        guard(|| {
            Box::from_raw(peer).level.abandon();
            Ok(())
        });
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

#[cfg(test)]
mod tests {
    use dive_core::{Config, Seed, Ticket};

    use super::*;

    #[test]
    fn a_panic_becomes_a_result_and_stops_the_peer() {
        let (config, now) = (Config::new(Ticket::open("lobby").unwrap()), Instant::ZERO);
        let peer = Peer::new(config, Seed::from_device(b"id", 0).unwrap(), now).unwrap();
        let handle = Level::Machine(Machine { peer, now }).into_handle();
        // SAFETY: the handle is live until the last line.
        unsafe {
            assert_eq!(edit(handle.as_mut(), |_| panic!("a bug")), DIVE_ERROR_INTERNAL);
            assert_eq!(edit(handle.as_mut(), |_| Ok(())), DIVE_ERROR_INTERNAL);
            assert_eq!(read(handle.as_ref(), |_| Ok(())), DIVE_ERROR_INTERNAL);
            dive_free(handle);
        }
    }
}
