//! Peers

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::Cell;
use core::mem::MaybeUninit;

use dive_core::{Editor, Entity, Peer, World, WorldTime};

use crate::boundary::required;
use crate::event::Keys;
use crate::failure::{Outcome, contain, guard};
use crate::id::dive_id;
use crate::level::Level;
use crate::listener::Listeners;
use crate::message::Loan;
use crate::result::*;
use crate::space::dive_pose;
use crate::stream::PacketLoan;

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

impl Level {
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

#[cfg(test)]
mod tests {
    use dive_core::{Config, Instant, Seed, Ticket};

    use super::*;
    use crate::level::Machine;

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
