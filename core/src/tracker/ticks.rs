//! A 32-bit counter that wraps, as a clock that does not.

use crate::{Duration, Instant};

pub(super) struct Ticks {
    per_second: u32,
    /// The latest reading, once there has been one.
    reading: Option<u32>,
    /// The time at that reading, in whole seconds and the ticks left over, so that nothing drifts.
    seconds: u32,
    rest: u32,
}

impl Ticks {
    pub(super) const RATES: core::ops::RangeInclusive<u32> = 100..=1_000_000_000;

    pub(super) const fn new() -> Self {
        Self { per_second: 0, reading: None, seconds: 0, rest: 0 }
    }

    pub(super) fn set_rate(&mut self, per_second: u32) {
        (self.per_second, self.reading, self.rest) = (per_second, None, 0);
        self.seconds += 1;
    }

    /// The time at `reading`. One up to a second before the latest is in the past. Any other moves
    /// the clock on.
    pub(super) fn read(&mut self, reading: u32) -> Instant {
        self.read_within(reading, self.per_second)
    }

    /// The time of a sample, which may have waited in a queue for up to a quarter of a wrap. Taken
    /// for the next wrap, it would put every later stamp that far ahead.
    pub(super) fn date(&mut self, reading: u32) -> Instant {
        self.read_within(reading, 1 << 30)
    }

    fn read_within(&mut self, reading: u32, oldest: u32) -> Instant {
        let Some(per_second) = core::num::NonZero::new(self.per_second) else {
            return Instant::ZERO;
        };
        let latest = *self.reading.get_or_insert(reading);
        if latest.wrapping_sub(reading) <= oldest {
            return self.now() - self.duration(latest.wrapping_sub(reading));
        }
        let step = reading.wrapping_sub(latest);
        let rest = self.rest + step % per_second;
        self.seconds = self.seconds.saturating_add(step / per_second + rest / per_second);
        (self.reading, self.rest) = (Some(reading), rest % per_second);
        self.now()
    }

    /// The time at the latest reading.
    pub(super) fn now(&self) -> Instant {
        Instant::from_micros(u64::from(self.seconds) * 1_000_000) + self.duration(self.rest)
    }

    /// How many ticks after the latest reading `instant` will have come, or a second's worth.
    pub(super) fn until(&self, instant: Instant) -> u32 {
        match (instant - self.now()).as_micros().min(1_000_000) as u32 {
            0 => 0,
            // The two extra make up for rounding down, here and in `duration`.
            micros => ((micros + 1) as f32 * (self.per_second as f32 / 1e6)) as u32 + 1,
        }
    }

    /// Single precision holds a second's worth of ticks to a microsecond.
    fn duration(&self, ticks: u32) -> Duration {
        Duration::from_micros(((ticks as f32 * (1e6 / self.per_second as f32)) as u32).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_runs_true_across_wraps_at_any_rate() {
        for rate in [100, 1_000, 32_768, 1_000_000, 168_000_000, 1_000_000_000] {
            let (mut ticks, first, step) = (Ticks::new(), u32::MAX - 50, rate / 3 + 1);
            ticks.set_rate(rate);
            let start = ticks.read(first);
            for total in (1..30_000).map(|n| n * u64::from(step)) {
                let now = ticks.read(first.wrapping_add(total as u32));
                let exact = (u128::from(total) * 1_000_000 / u128::from(rate)) as u64;
                assert!((now - start).as_micros().abs_diff(exact) <= 1, "{rate} Hz");
            }
        }
    }

    #[test]
    fn a_wait_is_never_too_short() {
        for rate in [100, 1_000, 32_768, 1_000_000, 168_000_000] {
            let (mut ticks, mut reading) = (Ticks::new(), u32::MAX - 9);
            ticks.set_rate(rate);
            for micros in (1..900_000).step_by(997) {
                let due = ticks.read(reading) + Duration::from_micros(micros);
                reading = reading.wrapping_add(ticks.until(due));
                assert!(ticks.read(reading) >= due, "{rate} Hz");
            }
        }
    }

    #[test]
    fn an_earlier_reading_is_the_past_and_a_long_sleep_is_not() {
        let mut ticks = Ticks::new();
        ticks.set_rate(1_000);
        let start = ticks.read(5);
        assert_eq!(start - ticks.read(u32::MAX), Duration::from_millis(6));
        assert_eq!(ticks.read(3_000_000_005) - start, Duration::from_secs(3_000_000));
    }
}
