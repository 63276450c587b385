//! The limit on how fast a peer sends.

use crate::{Duration, Instant};

/// A token bucket, kept as the time at which everything sent so far will have been paid for.
#[derive(Default)]
pub(crate) struct Pacer {
    paid_at_nanos: u64,
    /// Whether something has been waiting since the bucket was last full.
    backlogged: bool,
}

impl Pacer {
    /// How far ahead of the rate a burst may run, so that callers need not wake for each datagram.
    const BURST: Duration = Duration::from_millis(2);

    /// How much a backlog may make up for, when the caller comes only once a frame.
    const ARREARS: Duration = Duration::from_millis(25);

    pub(crate) fn allows(&self, now: Instant) -> bool {
        self.paid_at() <= now + Self::BURST
    }

    /// When to go on sending: not as soon as one datagram may go, but when a batch may.
    pub(crate) fn deadline(&self, now: Instant) -> Instant {
        if self.allows(now) { now } else { self.paid_at() - Self::BURST / 2 }
    }

    /// Notes whether the pacer is all that kept a datagram from being sent.
    pub(crate) fn set_backlogged(&mut self, backlogged: bool) {
        self.backlogged = backlogged;
    }

    pub(crate) fn charge(&mut self, now: Instant, bytes: usize, bytes_per_second: u64) {
        let now = if self.backlogged { now - Self::ARREARS } else { now };
        let start = self.paid_at_nanos.max(now.as_micros().saturating_mul(1_000));
        let cost = bytes as u64 * 1_000_000_000 / bytes_per_second;
        self.paid_at_nanos = start.saturating_add(cost);
    }

    fn paid_at(&self) -> Instant {
        Instant::from_micros(self.paid_at_nanos / 1_000)
    }
}
