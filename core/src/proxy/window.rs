//! How much may be on its way to one port.
//!
//! What a slow path cannot carry has to wait in that port's own queue. Anywhere further on it would
//! fill the socket that all ports share, and keep the proxy's replies waiting behind it.

use crate::wire::Mark;
use crate::{Duration, Instant};

/// In bytes.
const FIRST: u64 = 64 << 10;
const LEAST: u64 = 32 << 10;
const MOST: u64 = 8 << 20;
/// So that a mark or two may be lost.
const MARKS_A_WINDOW: u64 = 4;
/// How often a full window is marked again.
const MARK_AGAIN: Duration = Duration::from_millis(50);
/// Two seconds of those.
const DEAF_AFTER: u8 = 40;
/// An echo that is this much later than the quickest has waited in a queue.
const LONG_QUEUE: Duration = Duration::from_millis(50);

pub(super) struct Window {
    size: u64,
    /// How many bytes have been sent, and how many of them have arrived or been lost.
    sent: u64,
    gone: u64,
    /// The value of `sent` when the window was last full.
    filled: u64,
    /// The same at the latest mark, and when that was.
    marked: (u64, Instant),
    /// How many marks of a full window have had no echo.
    unanswered: u8,
    /// The round trip with no queue.
    quickest: Option<Duration>,
}

impl Window {
    pub(super) fn new() -> Self {
        let marked = (0, Instant::ZERO);
        Self { size: FIRST, sent: 0, gone: 0, filled: 0, marked, unanswered: 0, quickest: None }
    }

    /// When a bundle or a mark may leave.
    #[inline]
    pub(super) fn deadline(&self) -> Instant {
        let must_wait = self.is_full() && self.marked.0 == self.sent;
        if must_wait { self.marked.1 + MARK_AGAIN } else { Instant::ZERO }
    }

    /// The mark that has to go before the next bundle, if any.
    #[inline]
    pub(super) fn mark(&mut self, now: Instant) -> Option<Mark> {
        (self.is_full() || self.sent - self.marked.0 >= self.size / MARKS_A_WINDOW).then(|| {
            self.marked = (self.sent, now);
            self.unanswered = self.unanswered.saturating_add(self.is_full().into());
            Mark { is_echo: false, sent: self.sent, at: now.as_micros() }
        })
    }

    #[inline]
    pub(super) fn on_sent(&mut self, len: usize) {
        self.sent += len as u64;
        if self.is_full() {
            self.filled = self.sent;
        }
    }

    /// Whether the port has taken nothing for so long that it has probably gone.
    #[inline]
    pub(super) fn is_deaf(&self) -> bool {
        self.unanswered >= DEAF_AFTER
    }

    /// Stops waiting to hear of what has been sent.
    pub(super) fn write_off(&mut self) {
        (self.gone, self.marked.0, self.unanswered) = (self.sent, self.sent, 0);
    }

    /// In a round trip, a window that is in the way doubles, and one that makes a queue halves.
    pub(super) fn on_echo(&mut self, now: Instant, echo: Mark) {
        if echo.sent <= self.gone || echo.sent > self.sent || echo.at > now.as_micros() {
            return;
        }
        self.unanswered = 0;
        let passed = echo.sent - core::mem::replace(&mut self.gone, echo.sent);
        let took = now - Instant::from_micros(echo.at);
        let quickest = self.quickest.get_or_insert(took);
        *quickest = took.min(*quickest);
        if took - *quickest > LONG_QUEUE {
            self.size = self.size.saturating_sub(passed / 2).max(LEAST);
            // The route may have become longer.
            if self.size == LEAST {
                *quickest = *quickest + (took - *quickest).scaled(1.0 / 16.0);
            }
        } else if echo.sent <= self.filled {
            self.size = (self.size + passed).min(MOST);
        }
    }

    fn is_full(&self) -> bool {
        self.sent - self.gone >= self.size
    }
}
