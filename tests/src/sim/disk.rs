//! Stores, which take their time to write and keep only what was committed.

use std::collections::BTreeMap;

use dive_core::{Batch, Config, Duration, FlushStatus, Instant, Peer, Restorer};

use super::{Clock, Host, Sim, ms, secs};

/// What outlasts a crash.
#[derive(Clone, Debug, Default)]
pub struct Disk {
    /// The committed pages, by key.
    pub pages: BTreeMap<Vec<u8>, Vec<u8>>,
    /// How long a batch takes to write.
    pub latency: Duration,
    /// The bytes of all the pages that were ever written.
    pub written: usize,
    /// The most bytes that one batch held.
    pub largest_batch: usize,
    /// When the last batch was committed, if its machine has a wall clock.
    pub committed_at: Option<Instant>,
}

/// A disk in use.
pub(super) struct Drive {
    disk: Disk,
    uncommitted: Vec<(Vec<u8>, Vec<u8>)>,
    writing: Option<(Instant, Batch)>,
}

impl Drive {
    /// Ends the write that is due, and begins the next.
    pub(super) fn turn(&mut self, peer: &mut Peer, now: Instant, reading: Instant) {
        if let Some((_, batch)) = self.writing.take_if(|(due, _)| *due <= now) {
            let bytes = batch.pages.iter().map(|(_, page)| page.len()).sum();
            self.disk.written += bytes;
            self.disk.largest_batch = self.disk.largest_batch.max(bytes);
            self.uncommitted.extend(batch.pages);
            if batch.commits {
                self.disk.pages.extend(self.uncommitted.drain(..));
                self.disk.pages.retain(|_, page| !page.is_empty());
                self.disk.committed_at = Some(now);
            }
            peer.batch_written();
        }
        if peer.batch_deadline().is_some_and(|due| due <= reading) {
            let batch = peer.next_batch(reading).expect("the deadline promised a batch");
            assert!(self.writing.replace((now + self.disk.latency, batch)).is_none());
        }
    }

    pub(super) fn deadline(&self) -> Instant {
        self.writing.as_ref().map_or(Instant::NEVER, |&(due, _)| due)
    }
}

impl Sim {
    /// Starts a peer from a store.
    pub fn start_store(&mut self, config: Config, clock: Clock, disk: Disk) -> Host {
        let restorer = Restorer::new(config, self.seed()).expect("a valid config");
        let restorer =
            disk.pages.iter().try_fold(restorer, |it, (key, page)| it.restore(key, page));
        let absence = disk.committed_at.map_or(Duration::ZERO, |then| self.now - then);
        let peer = restorer.expect("sound pages").start(clock.reading(self.now), absence);
        let drive = Drive { disk, uncommitted: Vec::new(), writing: None };
        self.add(peer, clock, Some(drive))
    }

    /// The disk of a running peer, if it has one.
    pub fn disk(&self, host: Host) -> Option<&Disk> {
        self.nodes[host].as_ref()?.drive.as_ref().map(|drive| &drive.disk)
    }

    /// Crashes a peer that has a store, and returns what is left.
    pub fn unplug(&mut self, host: Host) -> Disk {
        let disk = self.disk(host).expect("a running store").clone();
        self.crash(host);
        disk
    }

    /// Flushes a peer to a store, and waits for the outcome.
    pub fn flush_to_store(&mut self, host: Host, timeout: Duration) -> FlushStatus {
        let (peer, now) = self.call(host);
        peer.begin_flush_to_store(now, timeout);
        let ended = |sim: &mut Self| sim.peer(host).flush_status() != FlushStatus::Pending;
        self.run_until((ms(1), timeout + secs(120)), ended);
        self.peer(host).flush_status()
    }
}
