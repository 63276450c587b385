//! How one of a tracker's registers stands against the world's.

use crate::endpoint::Tail;
use crate::{Duration, Instant, WorldTime};

const ONE: Duration = Duration::from_micros(1);
/// Just above the initial stamp, so that it beats what `ensure` writes.
const EARLIEST: WorldTime = WorldTime::from_micros(2);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// It holds what the world does, which may be nothing.
    World,
    /// It holds a write that nobody has seen, and that may therefore be stamped again.
    Unsent,
    Sent,
}

pub(super) struct Register {
    pub(super) time: WorldTime,
    source: Source,
    repeats: Tail,
}

impl Register {
    pub(super) const fn new() -> Self {
        Self { time: WorldTime::ZERO, source: Source::World, repeats: Tail::new() }
    }

    pub(super) fn on_written(&mut self, time: WorldTime) {
        (self.time, self.source) = (time.max(self.time + ONE).max(EARLIEST), Source::Unsent);
    }

    /// When it is to be sent, if what is unsent goes at `bundle`.
    pub(super) fn deadline(&self, bundle: Instant) -> Instant {
        if self.source == Source::Unsent { bundle } else { self.repeats.deadline() }
    }

    pub(super) fn on_sent(&mut self, now: Instant) {
        match core::mem::replace(&mut self.source, Source::Sent) {
            Source::Unsent => self.repeats.on_sent(now, Tail::PROMPT),
            _ => self.repeats.on_reminded(now),
        }
    }

    /// Dates the write on another epoch's clock, so that it keeps its age.
    pub(super) fn on_new_epoch(&mut self, old_time: WorldTime, new_time: WorldTime) {
        // Even the world's stamp must go, or a write before the next grant would be put above it.
        let age = old_time - core::mem::take(&mut self.time);
        if self.source != Source::World {
            self.on_written(new_time - age);
        }
    }

    /// Compares with the sponsor's stamp, which is of `another` entity than the last was. Returns
    /// whether the sponsor's value is the one to hold.
    pub(super) fn on_granted(&mut self, now: Instant, theirs: WorldTime, another: bool) -> bool {
        match self.source {
            Source::Unsent => self.time = self.time.max(theirs + ONE),
            Source::Sent if theirs <= self.time => {
                if theirs < self.time && (another || self.repeats.deadline() == Instant::NEVER) {
                    self.repeats.on_sent(now, Tail::PROMPT);
                }
            }
            Source::World if theirs <= self.time && !another => {}
            _ => {
                (self.time, self.source) = (theirs, Source::World);
                self.repeats.stop();
                return true;
            }
        }
        false
    }
}
