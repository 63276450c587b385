//! Staying awake for an answer that is about to come.

use std::time::{Duration, Instant};

/// An answer that takes longer than this is not worth the processor's time.
const LONGEST: Duration = Duration::from_micros(100);
/// How many answers in a row must have been that quick.
const RUN: u8 = 3;

/// Waking a thread takes about as long as a round trip between two programs on one machine. So a
/// host that keeps being answered at once watches for a moment before it sleeps.
#[derive(Default)]
pub(crate) struct Vigil {
    /// When the earliest datagram left that nothing has followed.
    asked: Option<Instant>,
    quick_answers: u8,
}

impl Vigil {
    pub(crate) fn on_sent(&mut self, now: Instant) {
        self.asked.get_or_insert(now);
    }

    pub(crate) fn on_received(&mut self, now: Instant) {
        if let Some(asked) = self.asked.take() {
            let is_quick = now - asked < LONGEST;
            self.quick_answers = if is_quick { (self.quick_answers + 1).min(RUN) } else { 0 };
        }
    }

    /// Whether to look again without sleeping.
    pub(crate) fn is_kept(&self, now: Instant) -> bool {
        self.quick_answers == RUN && self.asked.is_some_and(|asked| now - asked < LONGEST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_run_of_quick_answers_earns_a_short_vigil() {
        let (mut vigil, mut now) = (Vigil::default(), Instant::now());
        let kept = [20, 20, 20, 20, 1_000, 20, 1_000, 1_000].map(|micros| {
            vigil.on_sent(now);
            let kept = vigil.is_kept(now);
            assert!(!vigil.is_kept(now + LONGEST));
            now += Duration::from_micros(micros);
            vigil.on_received(now);
            assert!(!vigil.is_kept(now));
            kept
        });
        assert_eq!(kept, [false, false, false, true, true, false, false, false]);
    }
}
