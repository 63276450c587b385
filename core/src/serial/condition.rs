//! Telling from what comes up a line what is wrong with it.

use crate::wire::Class;
use crate::{DropReason, Duration, Instant};

/// A tracker speaks five times a second, and a board may take a second or so to boot.
const PATIENCE: Duration = Duration::from_secs(2);

/// How things stand on a [`Bridge`](super::Bridge)'s line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Condition {
    /// A tracker and the bridge's peer hear each other.
    Working,
    /// A tracker keeps hailing though it is answered, so the line works only upwards.
    OneWay,
    /// Frames arrive intact, with datagrams that are not let into the world.
    Refused(DropReason),
    /// Bytes arrive, and no frames: most likely the ends differ in baud rate.
    Garbled,
    /// Nothing arrives.
    Silent,
}

/// A run of events with no long pause in it.
#[derive(Default)]
pub(super) struct Streak(Option<(Instant, Instant)>);

impl Streak {
    pub(super) fn extend(&mut self, now: Instant) {
        let ongoing = self.0.filter(|_| self.is_ongoing(now));
        self.0 = Some((ongoing.map_or(now, |(first, _)| first), now));
    }

    fn is_ongoing(&self, now: Instant) -> bool {
        self.0.is_some_and(|(_, last)| now - last < PATIENCE)
    }

    fn is_lasting(&self, now: Instant) -> bool {
        self.is_ongoing(now) && self.0.is_some_and(|(first, last)| last - first >= PATIENCE)
    }
}

/// What has been happening on the line.
#[derive(Default)]
pub(super) struct Signs {
    /// Any byte, and the opening of the line.
    activity: Streak,
    /// Bytes since the last frame.
    noise: Streak,
    refusals: Streak,
    reason: Option<DropReason>,
    enlistments: Streak,
    /// Answers since the last enlistment.
    pub(super) answers: Streak,
}

impl Signs {
    pub(super) fn since(now: Instant) -> Self {
        Self { activity: Streak(Some((now, now))), ..Self::default() }
    }

    pub(super) fn on_byte(&mut self, now: Instant) {
        self.activity.extend(now);
        self.noise.extend(now);
    }

    pub(super) fn on_frame(&mut self, now: Instant, verdict: Result<Class, DropReason>) {
        self.noise = Streak::default();
        match verdict {
            Ok(Class::Enlist) => {
                self.enlistments.extend(now);
                self.answers = Streak::default();
            }
            // A tracker that was running before the bridge is on another clock until it hails.
            Ok(_) | Err(DropReason::OutOfTime) => {}
            Err(reason) => {
                self.refusals.extend(now);
                self.reason = Some(reason);
            }
        }
    }

    pub(super) fn condition(&self, now: Instant) -> Option<Condition> {
        if self.enlistments.is_ongoing(now) {
            Some(Condition::Working)
        } else if self.answers.is_lasting(now) {
            Some(Condition::OneWay)
        } else if self.refusals.is_ongoing(now) {
            self.reason.map(Condition::Refused)
        } else if self.noise.is_lasting(now) {
            Some(Condition::Garbled)
        } else {
            (!self.activity.is_ongoing(now)).then_some(Condition::Silent)
        }
    }
}
