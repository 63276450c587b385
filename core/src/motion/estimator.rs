//! A writer's estimate of how something moves, from samples that come when they come.

use glam::Vec3;
use heapless::HistoryBuf;

use super::forecast::Forecaster;
use super::quadratic::seconds;
use super::{HORIZON, Motion, Tolerance, Transform};
use crate::{Duration, WorldTime};

/// Samples closer than this are not fitted, since their times would be mostly jitter.
const MIN_SPACING: Duration = Duration::from_millis(2);
/// A silence this long, and of more than [`GAP_INTERVALS`], makes earlier motion irrelevant.
const MIN_GAP: Duration = Duration::from_millis(100);
const GAP_INTERVALS: u64 = 4;
/// How many recent intervals decide the usual one.
const INTERVALS: usize = 5;
/// Longer steps are cut to this, which keeps the squares in a forecaster finite.
const MAX_STEP: Vec3 = Vec3::splat(1e9);

#[derive(Clone, Debug, Default)]
pub(crate) struct Estimator {
    latest: Option<(WorldTime, Transform)>,
    /// The last sample that the forecasters saw.
    fitted: Option<(WorldTime, Transform)>,
    intervals: HistoryBuf<Duration, INTERVALS>,
    /// For shift, turn and growth.
    forecasters: [Forecaster; 3],
}

impl Estimator {
    /// Takes a sample, which becomes the latest whatever its time.
    pub(crate) fn observe(&mut self, time: WorldTime, sample: Transform) {
        if let Some((previous, _)) = self.latest.replace((time, sample))
            && time > previous
        {
            self.intervals.write(time - previous);
        }
        let (then, from) = *self.fitted.get_or_insert((time, sample));
        let elapsed = time - then;
        if elapsed.max(then - time) < MIN_SPACING {
            return;
        }
        self.fitted = Some((time, sample));

        let usual = self.interval().max(MIN_SPACING);
        if time < then || elapsed > (usual * GAP_INTERVALS).clamp(MIN_GAP, HORIZON) {
            return self.forecasters.iter_mut().for_each(Forecaster::restart);
        }
        let [elapsed, usual] = [elapsed, usual].map(|duration| seconds(duration) as f32);
        for (forecaster, step) in self.forecasters.iter_mut().zip(from.change_to(sample)) {
            forecaster.observe(step.as_vec3().clamp(-MAX_STEP, MAX_STEP), elapsed, elapsed / usual);
        }
    }

    /// The motion from the latest sample on. A term too small to cross the tolerance before the
    /// horizon is left out: it would cost bytes, and is likely to be noise.
    pub(crate) fn estimate(&self, tolerance: &Tolerance) -> Motion {
        let horizon = seconds(HORIZON);
        Motion(core::array::from_fn(|part| {
            let significant = |term: Vec3, reach: f64| {
                let matters = f64::from(term.length()) * reach > tolerance.limits()[part];
                if matters && term.is_finite() { term } else { Vec3::ZERO }
            };
            let [velocity, acceleration] = self.forecasters[part].forecast();
            [significant(velocity, horizon), significant(acceleration, horizon * horizon / 2.0)]
        }))
    }

    pub(crate) fn latest(&self) -> Option<(WorldTime, Transform)> {
        self.latest
    }

    /// The usual time between samples: a median, so one gap does not move it. Zero until two
    /// samples have come.
    pub(crate) fn interval(&self) -> Duration {
        let mut intervals: heapless::Vec<_, INTERVALS> = self.intervals.iter().copied().collect();
        intervals.sort_unstable();
        intervals.get(intervals.len().saturating_sub(1) / 2).copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use glam::{DQuat, DVec3};
    use oorandom::Rand64;

    use super::*;
    use crate::Pose;

    fn tolerance() -> Tolerance {
        Tolerance::new(0.01, 1.0).unwrap()
    }

    fn at(seconds: f64) -> WorldTime {
        WorldTime::from_micros((seconds * 1e6 + 1e6) as u64)
    }

    fn placed(position: DVec3, heading: f64) -> Transform {
        let pose = Pose::new(position, DQuat::from_rotation_y(heading).as_quat());
        Transform { pose, scale: Vec3::ONE }
    }

    fn circling(t: f64) -> Transform {
        placed(DQuat::from_rotation_y(t) * DVec3::X, t)
    }

    fn noise(random: &mut Rand64, size: f64) -> f64 {
        (random.rand_float() * 2.0 - 1.0) * size
    }

    /// How many samples a writer sends in 20 seconds, with times off by up to `jitter` seconds.
    fn sends(hertz: u32, jitter: f64, mut path: impl FnMut(f64) -> Transform) -> usize {
        let (mut estimator, mut random) = (Estimator::default(), Rand64::new(1));
        let mut sent: Option<(WorldTime, Transform, Motion)> = None;
        let strays = |&t: &f64| {
            let (now, sample) = (at(t + noise(&mut random, jitter)), path(t));
            estimator.observe(now, sample);
            let predicted = sent.map(|(then, from, motion)| motion.extrapolate(from, now - then));
            let strays = !predicted.is_some_and(|predicted| tolerance().allows(predicted, sample));
            if strays {
                sent = Some((now, sample, estimator.estimate(&tolerance())));
            }
            strays
        };
        (0..20 * hertz).map(|n| f64::from(n) / f64::from(hertz)).filter(strays).count()
    }

    /// Has seen one second at 100 Hz and 1 m/s along X.
    fn cruising() -> Estimator {
        let mut estimator = Estimator::default();
        for t in (0..=100).map(|n| f64::from(n) / 100.0) {
            estimator.observe(at(t), placed(DVec3::X * t, 0.0));
        }
        estimator
    }

    fn is_cruising(estimator: &Estimator) -> bool {
        estimator.estimate(&tolerance()).0[0][0].distance(Vec3::X) < 0.01
    }

    #[test]
    fn quadratic_paths_are_sent_about_once_a_horizon() {
        let paths: [fn(f64) -> Transform; 3] = [
            |t| placed(DVec3::new(1e7 + 1.4 * t, 0.0, 0.0), 3.0 * t),
            |t| placed(DVec3::new(t, -4.9 * t * t, 0.0), 0.0),
            |t| Transform { scale: Vec3::splat(1.0 + t as f32), ..Transform::IDENTITY },
        ];
        for hertz in [10, 100, 1000] {
            let counts = paths.map(|path| sends(hertz, 0.0, path));
            assert!(counts.iter().all(|&count| count <= 20), "{hertz} Hz: {counts:?}");
        }
    }

    #[test]
    fn a_circle_is_followed_at_any_rate_despite_jitter() {
        // A tangent strays after 0.14 s and a perfect quadratic after 0.39 s: 141 and 51 sends.
        for hertz in [10, 100, 1000] {
            let count = sends(hertz, 0.0005, circling);
            assert!(count <= 80, "{hertz} Hz: {count}");
        }
    }

    #[test]
    fn noise_at_rest_is_not_taken_for_motion() {
        let mut random = Rand64::new(2);
        for hertz in [10, 100, 1000] {
            let count = sends(hertz, 0.0, |t| {
                let shake = DVec3::from_array([(); 3].map(|()| noise(&mut random, 0.002)));
                placed(shake + if t < 5.0 { DVec3::X } else { DVec3::ZERO }, shake.x)
            });
            assert!(count <= 4, "{hertz} Hz: {count}");
        }
    }

    #[test]
    fn a_walker_pays_little_for_each_corner() {
        let (mut random, mut position, mut heading) = (Rand64::new(3), DVec3::ZERO, 0.0);
        let count = sends(10, 0.0, |t| {
            if t % 2.0 == 0.0 {
                heading += noise(&mut random, 2.0);
            }
            position += DQuat::from_rotation_y(heading) * DVec3::X * 0.14;
            placed(position, heading)
        });
        assert!(count <= 25, "{count}");
    }

    #[test]
    fn a_sudden_stop_is_soon_believed() {
        let count = sends(100, 0.0, |t| placed(DVec3::X * t.min(1.5), 0.0));
        assert!(count <= 8, "{count}");
    }

    #[test]
    fn a_quaternions_sign_and_length_do_not_matter() {
        let mut factor = 4.0;
        let flipping = |t| {
            let mut sample = circling(t);
            factor = -1.0 / factor;
            sample.pose.rotation *= factor;
            sample
        };
        assert_eq!(sends(100, 0.0, flipping), sends(100, 0.0, circling));
    }

    #[test]
    fn a_jump_a_gap_or_time_going_back_starts_afresh() {
        for (t, x) in [(1.01, 50.0), (1.5, 1.2), (0.5, 1.01)] {
            let (mut estimator, sample) = (cruising(), placed(DVec3::X * x, 0.0));
            estimator.observe(at(t), sample);
            assert!(estimator.estimate(&tolerance()).is_still());
            assert_eq!(estimator.latest(), Some((at(t), sample)));
            assert_eq!(estimator.interval().as_micros().div_ceil(10), 1000);
            estimator.observe(at(t + 0.01), placed(DVec3::X * (x + 0.01), 0.0));
            assert!(is_cruising(&estimator));
        }
    }

    #[test]
    fn a_sample_at_the_same_time_changes_only_the_latest() {
        let (mut estimator, sample) = (cruising(), placed(DVec3::X * 1.001, 0.0));
        estimator.observe(at(1.0), sample);
        assert_eq!(estimator.latest(), Some((at(1.0), sample)));
        assert!(is_cruising(&estimator));
    }

    #[test]
    fn wild_samples_leave_no_lasting_harm() {
        let (mut estimator, mut random, mut t) = (Estimator::default(), Rand64::new(4), 0.0);
        for _ in 0..10_000 {
            t += libm::exp(noise(&mut random, 5.0) - 4.0);
            let position = DVec3::MAX * noise(&mut random, 1.0);
            estimator.observe(at(t), placed(position, noise(&mut random, 4.0)));
            assert!(
                estimator.estimate(&tolerance()).0.as_flattened().iter().all(|v| v.is_finite())
            );
        }
        for since in (1..=100).map(|n| f64::from(n) / 100.0) {
            estimator.observe(at(t + 3.0 + since), placed(DVec3::X * since, 0.0));
        }
        assert!(is_cruising(&estimator));
    }
}
