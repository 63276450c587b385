//! Deciding when a peer with a store saves, and keeping the confirmations that wait for that.
//!
//! A *save* is a series of batches, of which the last commits. It ends only with a batch that
//! leaves no page dirty, so what is committed is the replica as it was at one moment.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use crate::transport::{Envelope, Transport};
use crate::wire::{Buffer, Class, Confirm};
use crate::{Duration, FlushStatus, GroupId, Incarnation, Instant, World};

/// About how many bytes a batch holds, which bounds how long the peer's loop spends on one.
const BATCH: usize = 1 << 20;
/// The pause after a save that nobody is waiting for. A microsecond is added for each of its bytes.
const SHORTEST_REST: Duration = Duration::from_millis(200);
const LONGEST_REST: Duration = Duration::from_secs(5);
const MAX_PROMISES: usize = 65_536;

/// Changes for a peer's store, from [`Peer::next_batch`](crate::Peer::next_batch).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    /// Keys and their new pages, to be written in this order. An empty page removes its key.
    pub pages: Vec<(Vec<u8>, Vec<u8>)>,
    /// Whether this batch ends a transaction. It and all since the last that did must then reach
    /// the disk, and after a crash the store must hold all of them or none.
    pub commits: bool,
}

#[derive(Default)]
pub(crate) struct Saver {
    /// How many saves have been handed out whole, how many are on disk, and how many are awaited.
    taken: u64,
    saved: u64,
    wanted: u64,
    is_writing: bool,
    /// The bytes of the save that is under way, and the passes over the replica that it has begun.
    bytes: usize,
    passes: u32,
    rest_until: Instant,
    /// Other peers' flushes, each with its number and the save that will hold its writes.
    promises: BTreeMap<(GroupId, Incarnation), (u64, u64)>,
    /// The same save for this peer's own flush, and when that gives up.
    own: Option<(u64, Instant)>,
    /// Until then that flush waits for world time, since stamps that are on disk cannot be moved.
    clock_awaited_until: Instant,
}

impl Saver {
    /// Whether any batch has been handed out.
    pub(crate) fn has_begun(&self) -> bool {
        self.taken > 0 || self.bytes > 0
    }

    /// Confirms a flush, as soon as all that the replica now holds is on disk.
    pub(super) fn promise(
        &mut self,
        world: &World,
        net: &mut Transport,
        group: GroupId,
        Confirm { origin, number }: Confirm,
    ) {
        let known = self.promises.get(&(group, origin)).is_some_and(|known| known.0 == number);
        if known || self.promises.len() >= MAX_PROMISES {
            return;
        }
        match self.demand(world) {
            save if save > self.saved => _ = self.promises.insert((group, origin), (number, save)),
            _ => confirm(net, (group, origin), number),
        }
    }

    pub(crate) fn begin_own_flush(&mut self, world: &World, now: Instant, timeout: Duration) {
        self.own = Some((self.demand(world), now + timeout));
        self.clock_awaited_until = now + timeout / 2;
    }

    pub(crate) fn end_own_flush(&mut self) {
        self.own = None;
    }

    pub(crate) fn own_flush(&self, now: Instant) -> Option<FlushStatus> {
        self.own.map(|(save, give_up_at)| match () {
            _ if save <= self.saved => FlushStatus::Confirmed,
            _ if now >= give_up_at => FlushStatus::Unanswered,
            _ => FlushStatus::Pending,
        })
    }

    pub(crate) fn deadline(&self, world: &World, net: &Transport) -> Instant {
        match () {
            _ if self.is_writing || !world.has_unsaved() => Instant::NEVER,
            _ if self.bytes > 0 => net.now,
            _ if net.timekeeper.has_epoch() && self.wanted > self.taken => net.now,
            _ if net.timekeeper.has_epoch() => self.rest_until,
            _ if self.wanted > self.taken => self.clock_awaited_until,
            _ => Instant::NEVER,
        }
    }

    pub(crate) fn next_batch(&mut self, world: &mut World, net: &Transport) -> Option<Batch> {
        if self.deadline(world, net) > net.now {
            return None;
        }
        // Writers may dirty pages as fast as batches take them, so batches grow until one has all.
        let limit = self.bytes.saturating_add(BATCH << self.passes.saturating_sub(1).min(10));
        let mut pages = Vec::new();
        world.take_pages(|page| {
            self.passes += u32::from(page.begins_pass);
            self.bytes += page.key.len() + page.bytes.len();
            pages.push((page.key, page.bytes));
            self.bytes < limit
        });
        let commits = !world.has_unsaved();
        if commits {
            let mut clock = Vec::new();
            clock.put(&net.timekeeper.for_store(net.now));
            pages.push((Vec::new(), clock));
            let rest = SHORTEST_REST + Duration::from_micros(self.bytes as u64);
            self.rest_until = net.now + rest.min(LONGEST_REST);
            (self.taken, self.bytes, self.passes) = (self.taken + 1, 0, 0);
        }
        self.is_writing = true;
        Some(Batch { pages, commits })
    }

    pub(crate) fn on_written(&mut self, net: &mut Transport) {
        (self.is_writing, self.saved) = (false, self.taken);
        for (to, (number, _)) in self.promises.extract_if(.., |_, (_, save)| *save <= self.saved) {
            confirm(net, to, number);
        }
    }

    /// Gives up on whatever is not yet on disk.
    pub(crate) fn abandon(&mut self, now: Instant) {
        self.promises.clear();
        self.taken = self.saved;
        self.own.iter_mut().for_each(|(_, give_up_at)| *give_up_at = now);
    }

    /// Hurries the save that will hold all that the replica now does, and returns its number.
    fn demand(&mut self, world: &World) -> u64 {
        self.wanted = self.taken + u64::from(world.has_unsaved());
        self.wanted
    }
}

fn confirm(net: &mut Transport, (group, origin): (GroupId, Incarnation), number: u64) {
    net.post.send(Envelope::to_group(Class::Confirm, group), &Confirm { origin, number });
}
