//! A peer whose replica is also kept in a store: any map of bytes to bytes that has transactions.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::{Config, Peer};
use crate::monotonic::Monotonic;
use crate::replication::{Batch, apply};
use crate::wire::{Epoch, Reader};
use crate::world::{Ledger, Merger, Router, page_origin};
use crate::{ConfigError, Counters, DropReason, Duration, Instant, Seed, WorldTime};

/// Why a page could not be restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RestoreError {
    /// No peer wrote these bytes.
    #[error("a page is malformed")]
    Malformed,
    /// An entity's guardian did not sign this, or not for [this world](crate::Ticket::full_name).
    #[error("a page has a false signature")]
    Forged,
    /// The pages hold more than the peer may.
    #[error("the stored world does not fit the memory budget")]
    OverBudget,
}

/// A peer that is reading its store. It cannot speak, so nobody takes part of a world for all.
///
/// Give it every page that the store holds, if any. Once it has [started](Self::start), write
/// each [batch](Peer::next_batch) to the same store.
pub struct Restorer {
    peer: Peer,
    saved_at: Option<(WorldTime, Epoch)>,
}

impl Restorer {
    /// Makes a peer with nothing in it.
    pub fn new(config: Config, seed: Seed) -> Result<Self, ConfigError> {
        let mut peer = Peer::build(config, seed, Instant::ZERO)?;
        peer.replica.world.ledger = Some(Box::new(Ledger::for_loading()));
        peer.limit_memory();
        Ok(Self { peer, saved_at: None })
    }

    /// Takes in one page, in any order. A restorer that fails is gone, since saving a part of the
    /// world would overwrite the rest.
    pub fn restore(mut self, key: &[u8], page: &[u8]) -> Result<Self, RestoreError> {
        if key.is_empty() {
            self.saved_at = Some(Reader(page).take().map_err(|_| RestoreError::Malformed)?);
            return Ok(self);
        }
        let replica = &mut self.peer.replica;
        let noted = replica.world.ledger.as_mut().and_then(|it| it.on_loaded(key, page).ok());
        let (group, runs) = noted.ok_or(RestoreError::Malformed)?;
        Merger(&mut replica.world).prepare_for(runs, page_origin());
        let applied = apply(replica, group, runs, page_origin());
        match applied.fault {
            None => Ok(self),
            Some(_) if applied.is_forged => Err(RestoreError::Forged),
            Some(DropReason::OverBudget) => Err(RestoreError::OverBudget),
            Some(_) => Err(RestoreError::Malformed),
        }
    }

    /// Starts the peer. `absence` is how long ago the last batch was committed, or zero if there is
    /// no telling. If the peer finds nobody, world time goes on from that much later, so that new
    /// writes also beat those that other stores took meanwhile.
    pub fn start(self, now: Instant, absence: Duration) -> Peer {
        let Self { mut peer, saved_at } = self;
        let world = &mut peer.replica.world;
        if let Some(clock) = saved_at {
            peer.net.timekeeper.resume(clock, absence);
            peer.stored_until = world.latest();
        }
        if let Some(ledger) = &mut world.ledger {
            ledger.end_loading();
            for group in world.shards.groups().collect::<Vec<_>>() {
                world.shards.open(group).loaded = ledger.holds(group);
            }
        }
        peer.replica.counters = Counters::default();
        peer.clock = Monotonic::new(now);
        peer.resume(now);
        peer
    }
}

impl Peer {
    /// Like [`begin_flush`](Self::begin_flush), but only a store's word counts, and it gives that
    /// once the writes are on its disk. A peer that has written nothing asks about all that it
    /// holds. One with a store of its own waits for that alone.
    pub fn begin_flush_to_store(&mut self, now: Instant, timeout: Duration) {
        self.prepare_flush(now);
        if self.has_store() {
            return self.replica.saver.begin_own_flush(&self.replica.world, self.net.now, timeout);
        }
        // What was written in a group that has since been left must be fetched to be asked about.
        let until = self.net.world_time() + timeout;
        for group in self.groups.left_unstored().collect::<Vec<_>>() {
            Router(&mut self.replica.world).hold(group, until);
        }
        self.follow_replica();
        self.groups.flush(&mut self.replica, &mut self.net, timeout, true);
    }

    /// Whether the peer came from a [`Restorer`], and has not [lost](Self::drop_store) its store.
    pub fn has_store(&self) -> bool {
        self.replica.world.ledger.is_some()
    }

    /// The next changes to write to the store, if it is time. There are no more until these are
    /// [written](Self::batch_written), and the peer runs on meanwhile.
    pub fn next_batch(&mut self, now: Instant) -> Option<Batch> {
        self.resume(now);
        let batch = self.replica.saver.next_batch(&mut self.replica.world, &self.net)?;
        // A write with two stamps could beat one that was made after seeing it under the lower.
        self.stored_until = self.replica.world.latest();
        Some(batch)
    }

    /// Says that the last batch has been written, and if it commits, that it is on disk.
    pub fn batch_written(&mut self) {
        self.replica.saver.on_written(&mut self.net);
    }

    /// When to call [`next_batch`](Self::next_batch), if nothing else happens before then.
    pub fn batch_deadline(&self) -> Option<Instant> {
        let due = self.replica.saver.deadline(&self.replica.world, &self.net);
        (due != Instant::NEVER).then(|| self.clock.reading_at(due))
    }

    /// Goes on as a peer without a store, as when that has failed.
    pub fn drop_store(&mut self) {
        self.replica.world.ledger = None;
        self.replica.saver.abandon(self.net.now);
    }
}
