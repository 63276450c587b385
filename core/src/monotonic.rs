//! The caller's clock, made safe to compute with.

use crate::{Duration, Instant};

/// Counts the time that has passed since the machine started, whatever the caller's clock does.
pub(crate) struct Monotonic {
    reading: Instant,
    elapsed: Instant,
}

impl Monotonic {
    /// A longer step between calls is taken for a clock that was set, and not for time passing.
    /// If time did pass, the next handshake makes up for it.
    const LONGEST_STEP: Duration = Duration::from_secs(600);

    const LONGEST_LAG: Duration = Duration::from_secs(1);

    pub(crate) fn new(reading: Instant) -> Self {
        let elapsed = Instant::ZERO;
        Self { reading, elapsed }
    }

    #[inline]
    pub(crate) fn advance(&mut self, reading: Instant) -> Instant {
        let step = reading - self.reading;
        // A caller may well hand over a reading that it took a little earlier.
        if self.reading - reading > Self::LONGEST_LAG || step > Duration::ZERO {
            self.reading = reading;
        }
        if step <= Self::LONGEST_STEP {
            self.elapsed += step;
        }
        self.elapsed
    }

    /// What [`Self::advance`] would give, or for an earlier reading, what it gave.
    pub(crate) fn elapsed_at(&self, reading: Instant) -> Instant {
        let ahead = Some(reading - self.reading).filter(|&step| step <= Self::LONGEST_STEP);
        self.elapsed + ahead.unwrap_or_default() - (self.reading - reading).min(Self::LONGEST_LAG)
    }

    /// What the caller's clock will read at `instant`.
    pub(crate) fn reading_at(&self, instant: Instant) -> Instant {
        self.reading + (instant - self.elapsed)
    }
}
