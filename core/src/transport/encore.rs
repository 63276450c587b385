//! Sending the last update again unasked, where waiting for a request would take too long.
//!
//! Peers that answer each other within microseconds stand still after a loss, and a beacon, a
//! request and a repair can each be lost in turn. This is QUIC's probe of the tail (RFC 9002, 6.2).

use crate::endpoint::Tail;
use crate::{Duration, Instant};

/// A path is taken to lose datagrams while this holds two requests. One may be a newcomer's.
const LOSSY_FOR: Duration = Duration::from_secs(10);
/// About what it takes to wake a process.
const SOONEST: Duration = Duration::from_micros(50);

pub(super) struct Encore {
    /// When each of the last two requests stops counting.
    requests: [Instant; 2],
    /// When the last update left that had none behind it, and the usual time between those.
    last: Instant,
    pace: Duration,
    due: Instant,
}

impl Encore {
    pub(super) fn new() -> Self {
        let (requests, last) = ([Instant::ZERO; 2], Instant::ZERO);
        Self { requests, last, pace: Tail::PROMPT, due: Instant::NEVER }
    }

    pub(super) fn on_request(&mut self, now: Instant) {
        self.requests = [self.requests[1], now + LOSSY_FOR];
    }

    /// Notes an update. `is_tail` if nothing is known to follow it before the first beacon.
    pub(super) fn on_sent(&mut self, now: Instant, is_tail: bool) {
        self.due = Instant::NEVER;
        if is_tail {
            // A wait for repair says little of the pace, and must not slow the next one.
            let longest = (self.pace * 2 + SOONEST).min(Tail::PROMPT);
            let pause = (now - core::mem::replace(&mut self.last, now)).min(longest);
            self.pace = (self.pace * 7 + pause) / 8;
            let wait = (self.pace * 2).max(SOONEST);
            if now < self.requests[0] && wait < Tail::PROMPT {
                self.due = now + wait;
            }
        }
    }

    /// Whether to send the last update again now.
    pub(super) fn fire(&mut self, now: Instant) -> bool {
        let is_due = self.due <= now;
        if is_due {
            self.due = Instant::NEVER;
        }
        is_due
    }

    pub(super) fn deadline(&self) -> Instant {
        self.due
    }
}
