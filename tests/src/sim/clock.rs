//! Clocks that are wrong.

use dive_core::{Duration, Instant};

/// A host's clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    /// What it reads when the simulation starts.
    pub skew: Duration,
    /// How fast it runs, in parts a million.
    pub drift: i64,
}

impl Clock {
    pub(super) fn reading(self, now: Instant) -> Instant {
        let micros = i128::from(now.as_micros()) * self.rate() / 1_000_000;
        Instant::from_micros(micros as u64) + self.skew
    }

    /// The true time in which it is sure to advance by `duration`.
    pub(super) fn time_to_tick(self, duration: Duration) -> Duration {
        let scaled = i128::from(duration.as_micros()) * 1_000_000;
        Duration::from_micros(((scaled + self.rate() - 1) / self.rate()) as u64)
    }

    fn rate(self) -> i128 {
        1_000_000 + i128::from(self.drift)
    }
}
