//! When to announce a digest: the Trickle timer of RFC 6206, with a redundancy of one.
//!
//! It departs from the RFC in one way. An interval ends as soon as its digest is sent or heard,
//! which keeps the members in step. The earliest of N uniform draws then comes about 1/N of the
//! way in, so whoever speaks has measured the size of the group, silent members included.

use super::Dice;
use crate::wire::Crowd;
use crate::{Duration, Instant};

const SHORTEST: Duration = Duration::from_millis(250);
const MAX_DOUBLINGS: u8 = 4;
/// The mean of `-ln u` for the least of N draws is `ln N` plus about this.
const EULER: f32 = 0.577;

pub(crate) struct Trickle {
    doublings: u8,
    draw: f32,
    began: Instant,
    due: Instant,
    /// Whether the other members began this interval too.
    in_step: bool,
    pub(crate) crowd: Crowd,
}

impl Trickle {
    pub(crate) fn new() -> Self {
        Self {
            doublings: 0,
            draw: 0.0,
            began: Instant::ZERO,
            due: Instant::NEVER,
            in_step: false,
            crowd: Crowd::default(),
        }
    }

    /// Starts over with the shortest interval, since others may lack what this peer has learnt.
    pub(crate) fn reset(&mut self, now: Instant, dice: &mut Dice) {
        if self.doublings > 0 || self.due == Instant::NEVER {
            self.begin(now, dice, 0);
            self.in_step = false;
        }
    }

    /// Another member has said what this one would.
    pub(crate) fn on_agreement(
        &mut self,
        now: Instant,
        dice: &mut Dice,
        doublings: u8,
        crowd: Crowd,
    ) {
        // Of several who spoke at once, the earliest has measured best.
        let same_round =
            self.in_step && doublings == self.doublings && now - self.began < SHORTEST / 2;
        self.crowd = if same_round { self.crowd.max(crowd) } else { crowd };
        self.begin(now, dice, doublings);
    }

    /// If it is time to speak, begins the next interval and returns its doublings.
    pub(crate) fn fire(&mut self, now: Instant, dice: &mut Dice) -> Option<u8> {
        if now < self.due {
            return None;
        }
        if self.in_step {
            let sample = -libm::logf(self.draw.max(1e-6)) - EULER;
            self.crowd = Crowd::from_log(0.75 * self.crowd.log() + 0.25 * sample);
        }
        self.begin(now, dice, self.doublings + 1);
        Some(self.doublings)
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.due
    }

    fn begin(&mut self, now: Instant, dice: &mut Dice, doublings: u8) {
        self.doublings = doublings.min(MAX_DOUBLINGS);
        self.draw = dice.fraction();
        self.due = now + (SHORTEST * (1 << self.doublings) / 2).scaled(1.0 + self.draw);
        (self.began, self.in_step) = (now, true);
    }
}
