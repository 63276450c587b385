//! Telling a queue from delay that merely varies, as it does on Wi-Fi or at a reader that polls
//! rarely. A queue of this peer's own making goes away when it sends less. Noise does not.

use crate::{Duration, Instant};

/// More than this is never taken for noise.
const LOUDEST: Duration = Duration::from_millis(300);
/// How long a third of the rate is given to drain a queue.
const TRIAL: Duration = Duration::from_millis(1_200);
const SMOOTH: Duration = Duration::from_millis(5);
const HALF_LIFE: Duration = Duration::from_secs(60);
/// This many pongs in a row with no delay show that cutting has worked.
const CLEAR_RUN: u8 = 8;

#[derive(Default)]
pub(super) struct Noise {
    level: Duration,
    learnt: Instant,
    /// The rate before the present run of cuts.
    before: Option<f32>,
    /// Since when the rate has been under a third of that, and the longest delay since.
    trial: Option<(Instant, Duration)>,
    clear: u8,
    /// The last delay, whether it had risen, and how far delays usually swing back.
    last: (Duration, bool),
    swing: Duration,
}

impl Noise {
    /// The part of a delay that is not known to be noise.
    pub(super) fn filter(
        &mut self,
        now: Instant,
        delay: Duration,
        is_clear: impl Fn(Duration) -> bool,
    ) -> Duration {
        if now - self.learnt > HALF_LIFE {
            (self.level, self.learnt) = (self.level / 2, now);
        }
        // A queue grows and shrinks smoothly, but for the size of a datagram. Noise zigzags.
        let (last, had_risen) = self.last;
        let risen = delay > last;
        let swing =
            if risen == had_risen { Duration::ZERO } else { delay.max(last) - delay.min(last) };
        (self.last, self.swing) = ((delay, risen), (self.swing * 15 + swing.min(LOUDEST / 4)) / 16);
        let level = self.level.max((self.swing - SMOOTH) * 5);
        self.clear = if is_clear(delay - level) { self.clear.saturating_add(1) } else { 0 };
        if self.clear >= CLEAR_RUN {
            self.before = None;
        }
        self.trial = self.trial.filter(|_| self.before.is_some() && delay <= LOUDEST);
        self.trial.iter_mut().for_each(|(_, longest)| *longest = delay.max(*longest));
        delay - level
    }

    /// To be called before each cut. Returns the rate to go back to if cutting has not helped.
    pub(super) fn acquit(&mut self, now: Instant, rate: f32, least: f32) -> Option<f32> {
        let before = *self.before.get_or_insert(rate);
        if rate > least.max(before / 3.0) {
            return None;
        }
        let (since, longest) = *self.trial.get_or_insert((now, Duration::ZERO));
        (now - since > TRIAL).then(|| {
            *self = Self { level: longest, learnt: now, ..Self::default() };
            before
        })
    }
}
