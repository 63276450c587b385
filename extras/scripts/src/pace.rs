//! Rates. Each deed costs some time, and whoever has spent ahead of the clock waits for it.

use std::time::{Duration, Instant};

pub(crate) struct Pace {
    /// When all that was spent will have been earned.
    level_at: Instant,
    credit: Duration,
}

impl Pace {
    /// `credit` may be spent at once.
    pub(crate) fn new(credit: Duration) -> Self {
        Self { level_at: Instant::now(), credit }
    }

    pub(crate) fn spend(&mut self, now: Instant, cost: Duration) {
        self.level_at = self.level_at.max(now) + cost;
    }

    /// Spends only if there is no need to wait, and says whether it has.
    pub(crate) fn try_spend(&mut self, now: Instant, cost: Duration) -> bool {
        let is_free = self.wait(now).is_zero();
        if is_free {
            self.spend(now, cost);
        }
        is_free
    }

    pub(crate) fn wait(&self, now: Instant) -> Duration {
        self.level_at.saturating_duration_since(now + self.credit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credit_is_spent_at_once_and_idling_adds_none() {
        let (mut pace, cost) = (Pace::new(Duration::from_secs(1)), Duration::from_millis(100));
        let now = Instant::now() + Duration::from_secs(60);
        assert_eq!((0..100).filter(|_| pace.try_spend(now, cost)).count(), 11);
        assert_eq!(pace.wait(now), cost);
        assert!(pace.try_spend(now + cost, cost) && !pace.try_spend(now + cost, cost));
    }
}
