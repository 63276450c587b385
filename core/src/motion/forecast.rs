//! The derivatives of one vector, from whichever of several fits has lately predicted it best.
//!
//! No one fit suits every source. A scripted path wants no smoothing and a noisy tracker much; a
//! thrown ball keeps its acceleration and a waving hand does not. So the fits compete.

use glam::Vec3;

/// How far back each quadratic fit remembers, in seconds.
const MEMORIES: [f32; 4] = [0.0, 0.012, 0.04, 0.15];
/// The fits, standing still, and repeating the last step.
const CANDIDATES: usize = MEMORIES.len() + 2;
/// How many seconds ahead candidates are tested: long enough for motion to stand out from noise.
const TRIAL: f32 = 0.05;
/// The weight that earlier trials keep at each new one.
const TRIAL_FADE: f32 = 0.875;
/// A miss below this share of the distance moved is as good as none.
const NEGLIGIBLE: f32 = 1e-3;
/// A step this many times longer than recent ones is a jump, which says nothing of velocity.
const JUMP: f32 = 10.0;
/// The weight that earlier steps keep at each new one.
const STRIDE_FADE: f32 = 0.8;
/// With strides below this the vector is at rest. Fading on would reach slow, subnormal numbers.
const REST: f32 = 1e-9;

#[derive(Clone, Debug, Default)]
pub(super) struct Forecaster {
    /// `None` until a step has followed the last jump or gap.
    fits: Option<[Fit; MEMORIES.len()]>,
    last_velocity: Vec3,
    /// The longest recent step.
    stride: f32,
    trial: Option<Trial>,
    scores: [Score; CANDIDATES],
}

impl Forecaster {
    /// Notes that the vector changed by `step` in `seconds`, which is `intervals` of the usual.
    pub(super) fn observe(&mut self, step: Vec3, seconds: f32, intervals: f32) {
        let stride = step.length() / intervals.max(1.0);
        let jumped = stride > JUMP * self.stride;
        self.stride = stride.max(self.stride * STRIDE_FADE);
        if jumped || self.stride < REST {
            return self.restart();
        }

        let velocity = step / seconds;
        self.last_velocity = velocity;
        match &mut self.fits {
            Some(fits) => {
                for (fit, memory) in fits.iter_mut().zip(MEMORIES) {
                    fit.observe(step, seconds, memory);
                }
            }
            None => self.fits = Some([Fit { velocity, ..Fit::default() }; MEMORIES.len()]),
        }

        if let Some(trial) = &mut self.trial {
            trial.moved += step;
            trial.seconds += seconds;
            if trial.seconds < TRIAL {
                return;
            }
            trial.judge(&mut self.scores);
        }
        self.trial = Some(Trial { forecasts: self.candidates(), moved: Vec3::ZERO, seconds: 0.0 });
    }

    /// Forgets how the vector was moving, but not which candidates suit its source.
    pub(super) fn restart(&mut self) {
        (self.fits, self.trial, self.last_velocity) = (None, None, Vec3::ZERO);
    }

    /// The best candidate's velocity, and as much of its acceleration as has been coming true.
    pub(super) fn forecast(&self) -> [Vec3; 2] {
        let errors = self.scores.map(Score::error);
        let best =
            (1..CANDIDATES).fold(0, |best, n| if errors[n] < errors[best] { n } else { best });
        let [velocity, acceleration] = self.candidates()[best];
        [velocity, acceleration * self.scores[best].trust()]
    }

    /// Velocities and accelerations. The first wins ties, as before any trial.
    fn candidates(&self) -> [[Vec3; 2]; CANDIDATES] {
        let [a, b, c, d] =
            self.fits.unwrap_or_default().map(|fit| [fit.velocity, fit.acceleration]);
        [[self.last_velocity, Vec3::ZERO], [Vec3::ZERO; 2], a, b, c, d]
    }
}

/// A least-squares quadratic through samples whose weights fade with age, kept up recursively:
/// the critically damped g-h-k filter.
#[derive(Clone, Copy, Debug, Default)]
struct Fit {
    /// From the last sample, so precision does not depend on the distance from the origin.
    offset: Vec3,
    velocity: Vec3,
    acceleration: Vec3,
}

impl Fit {
    fn observe(&mut self, step: Vec3, seconds: f32, memory: f32) {
        let expected =
            self.offset + (self.velocity + self.acceleration * (seconds / 2.0)) * seconds;
        let surprise = step - expected;
        let rate = 1.0 / (memory + seconds);
        let (kept, fresh) = (memory * rate, seconds * rate);
        self.offset = surprise * -(kept * kept * kept);
        self.velocity +=
            self.acceleration * seconds + surprise * (1.5 * (1.0 + kept) * fresh * rate);
        self.acceleration += surprise * (fresh * rate * rate);
    }
}

/// What the candidates said a moment ago, and what has happened since.
#[derive(Clone, Debug)]
struct Trial {
    forecasts: [[Vec3; 2]; CANDIDATES],
    moved: Vec3,
    seconds: f32,
}

impl Trial {
    fn judge(&self, scores: &mut [Score; CANDIDATES]) {
        let misses = self.forecasts.map(|[velocity, _]| self.moved - velocity * self.seconds);
        // Errors count relative to the fits' own, so that one wild moment does not decide for long.
        let [_, _, fitted @ ..] = misses;
        let floor = REST + self.moved.length() * NEGLIGIBLE;
        let unit = fitted.iter().map(|miss| miss.length()).fold(floor, f32::max);
        for ((score, miss), [_, acceleration]) in scores.iter_mut().zip(misses).zip(self.forecasts)
        {
            score.add(miss / unit, acceleration * (self.seconds * self.seconds / 2.0 / unit));
        }
    }
}

/// Fading sums that regress what a candidate's velocity missed on the bend that its acceleration
/// promised.
#[derive(Clone, Copy, Debug, Default)]
struct Score {
    miss_squared: f32,
    miss_by_bend: f32,
    bend_squared: f32,
}

impl Score {
    fn add(&mut self, miss: Vec3, bend: Vec3) {
        self.miss_squared = self.miss_squared * TRIAL_FADE + miss.dot(miss);
        self.miss_by_bend = self.miss_by_bend * TRIAL_FADE + miss.dot(bend);
        self.bend_squared = self.bend_squared * TRIAL_FADE + bend.dot(bend);
    }

    /// The share of the acceleration that would have predicted best.
    fn trust(self) -> f32 {
        if self.miss_by_bend > 0.0 { (self.miss_by_bend / self.bend_squared).min(1.0) } else { 0.0 }
    }

    /// The squared error that this share would have left.
    fn error(self) -> f32 {
        let trust = self.trust();
        self.miss_squared - trust * (2.0 * self.miss_by_bend - trust * self.bend_squared)
    }
}
