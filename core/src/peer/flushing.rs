//! Waiting until others hold a peer's writes, and leaving.

use alloc::vec::Vec;

use super::{Peer, reckoning};
use crate::{Duration, FlushStatus, Instant, WorldTime};

impl Peer {
    /// Asks for peers that are staying to confirm that they hold every write so far, in each group.
    /// `timeout` counts the wait for an answer, and not the time that the writes take to send.
    pub fn begin_flush(&mut self, now: Instant, timeout: Duration) {
        self.prepare_flush(now);
        self.groups.flush(&mut self.replica, &mut self.net, timeout, false);
    }

    /// Like [`begin_flush`](Self::begin_flush), for the last time: others stop relying on this peer, its
    /// ephemeral entities and grabs go, and it hands over what it holds for others. Drop it once
    /// that is no longer pending, which waits up to `timeout` for its messages too.
    pub fn begin_leave(&mut self, now: Instant, timeout: Duration) {
        self.replica.staying = false;
        let shards = &self.replica.world.shards;
        let all = shards.groups().filter_map(|group| shards.get(group));
        let mine =
            all.flat_map(|shard| shard.ephemerals_of(self.replica.world.my_ephemerals)).collect();
        let held: Vec<_> = self.replica.world.grabs.all_own().collect();
        let mut editor = self.edit(now);
        editor.kill(mine);
        held.into_iter().for_each(|id| _ = editor.release(id));
        editor.resign_all();
        self.lingers_until = self.net.now + timeout;
        self.begin_flush(now, timeout);
        self.groups.on_leaving();
        self.mail.on_leaving(&mut self.net);
    }

    /// How the latest [flush](Self::begin_flush) stands.
    pub fn flush_status(&self) -> FlushStatus {
        let (world, grabbers) = (&self.replica.world, [&self.grabber, &self.volunteer.grabber]);
        let is_busy = || grabbers.iter().any(|one| one.is_busy(world)) || self.mail.is_busy();
        if self.net.now < self.lingers_until && (is_busy() || self.media.has_unsent()) {
            return FlushStatus::Pending;
        }
        self.replica.saver.own_flush(self.net.now).unwrap_or_else(|| self.groups.flush_status())
    }

    pub(super) fn prepare_flush(&mut self, now: Instant) {
        self.resume(now);
        reckoning::rest_all(&mut self.editor(), WorldTime::LIMIT);
        self.replica.saver.end_own_flush();
    }
}
