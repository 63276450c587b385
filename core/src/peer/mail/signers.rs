//! Checking who sent a message, and that it is not a recording.

use alloc::collections::BTreeMap;

use super::Desk;
use super::tray::Waiting;
use crate::wire::{Cover, Lane, Letter, Signed, Statement};
use crate::{Identity, Incarnation, WorldTime};

/// The signed messages that have come. They are forgotten only for want of room and never by the
/// clock, which a member can move.
pub(super) struct Signers {
    /// The highest nonce from each, and the latest that any of its messages expires.
    latest: BTreeMap<(Identity, Incarnation), (u64, WorldTime)>,
    capacity: usize,
    /// A message that expires by then may have come before.
    forgotten: WorldTime,
}

impl Signers {
    const COST: usize = 128;

    pub(super) fn new(memory: usize) -> Self {
        let capacity = (memory / Self::COST).min(4_096);
        Self { latest: BTreeMap::new(), capacity, forgotten: WorldTime::ZERO }
    }

    /// Gives a signed message its sender's identity. Returns false if it is forged, or has come before.
    pub(super) fn admit(
        &mut self,
        desk: &Desk<'_>,
        (sender, lane): (Incarnation, Lane),
        waiting: &mut Waiting,
    ) -> bool {
        let Some(Signed { identity, signature }) = waiting.signed.take().map(|boxed| *boxed) else {
            return true;
        };
        let Waiting { ref letter, expires, not_before, waits, .. } = *waiting;
        let nonce = Letter::read(letter).map_or(0, |(letter, _)| letter.nonce);
        let (last, until) = self.latest.get(&(identity, sender)).copied().unwrap_or_default();
        let cover = Cover { expires, not_before, waits, follows: Default::default(), signed: None };
        let way = (desk.net.timekeeper.epoch(), sender, lane);
        let statement = || Statement::of_letter(&desk.world.notary.world, way, &cover, letter);
        if nonce <= last || !statement().is_signed(identity, signature) {
            return false;
        }
        waiting.identity = (expires > self.forgotten).then_some(identity);
        self.latest.insert((identity, sender), (nonce, until.max(expires)));
        if self.latest.len() > self.capacity
            && let Some((&oldest, &(_, until))) = self.latest.iter().min_by_key(|(_, seen)| seen.1)
        {
            self.latest.remove(&oldest);
            self.forgotten = self.forgotten.max(until);
        }
        true
    }

    pub(super) fn memory(&self) -> usize {
        self.latest.len() * Self::COST
    }
}
