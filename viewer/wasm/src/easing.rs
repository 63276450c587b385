//! Hiding the steps between updates.
//!
//! The core says where an entity is. When an update makes that jump, what is shown stays off by the
//! jump, and that offset fades until the next update is due. This suits a writer at any rate, with
//! or without dead reckoning, and unlike a history costs no search and no memory for each update.

use dive_core::{DVec3, Duration, Location, Pose, Quat, Transform, Vec3, WorldTime};

/// The fade of an update that is no part of a stream, in seconds.
const LONE_FADE: f32 = 0.1;
/// Updates further apart than this are no stream.
const MAX_INTERVAL: f32 = 0.6;
/// A fade outlasts the interval, so that an update which is a little late causes no stop.
const SLACK: f32 = 1.25;
/// The core stops extrapolating after 2 s, and a living writer renews its motion before that.
pub(crate) const ABANDONED_AFTER: Duration = Duration::from_millis(2_250);

#[derive(Clone)]
pub(crate) struct Easing {
    /// Where the core last said that it is.
    target: Location,
    pub(crate) shown: Transform,
    offset: (DVec3, Quat, Vec3),
    /// When the offset was whole.
    pub(crate) since: WorldTime,
    /// How long it takes to fade, in seconds.
    fade: f32,
    /// How many updates in a row have been a stream without dead reckoning.
    pub(crate) run: u8,
}

impl Easing {
    pub(crate) fn at(target: Location) -> Self {
        let (offset, since) = ((DVec3::ZERO, Quat::IDENTITY, Vec3::ZERO), WorldTime::ZERO);
        Self { target, shown: target.transform, offset, since, fade: 0.0, run: 0 }
    }

    /// Heads for a new target, by which the entity was at `then` when it was last shown.
    pub(crate) fn retarget(&mut self, target: Location, then: Transform, shown_at: WorldTime) {
        let Transform { pose, scale } = self.shown;
        let turn = pose.rotation * then.pose.rotation.conjugate();
        self.offset = (pose.position - then.pose.position, turn, scale - then.scale);
        let interval = seconds(shown_at - self.since);
        // The core carries a predicted entity on, so only a small correction is to be hidden.
        let is_reckoned = target.predicted || self.target.predicted;
        (self.fade, self.run) = match is_reckoned || interval > MAX_INTERVAL || self.fade == 0.0 {
            true => (LONE_FADE, 0),
            false => ((self.fade + interval * SLACK) / 2.0, self.run.saturating_add(1)),
        };
        (self.target, self.since) = (target, shown_at);
    }

    /// Works out what to show at `time`. Says whether a later time would differ.
    pub(crate) fn advance(
        &mut self,
        time: WorldTime,
        locate: impl FnOnce() -> Option<Location>,
    ) -> bool {
        if self.may_drift() {
            self.target = locate().unwrap_or(self.target);
        }
        let (elapsed, Transform { pose, scale }) =
            (seconds(time - self.since), self.target.transform);
        let is_fading = elapsed < self.fade;
        self.shown = if is_fading {
            let (left, (shift, turn, growth)) = (1.0 - elapsed / self.fade, self.offset);
            let rotation = Quat::IDENTITY.lerp(turn, left) * pose.rotation;
            let pose = Pose::new(pose.position + shift * f64::from(left), rotation);
            Transform { pose, scale: scale + growth * left }
        } else {
            self.target.transform
        };
        is_fading || self.may_drift() && !self.is_abandoned()
    }

    pub(crate) fn is_stale(&self) -> bool {
        !self.target.valid || self.is_abandoned()
    }

    /// Makes it stale until the next update.
    pub(crate) fn distrust(&mut self) {
        (self.target.valid, self.run) = (false, 0);
    }

    /// A pose from a clock that is a little ahead has no age yet, and shows its motion only later.
    fn may_drift(&self) -> bool {
        self.target.predicted || self.target.age == Some(Duration::ZERO)
    }

    fn is_abandoned(&self) -> bool {
        let Location { predicted, animated, age, .. } = self.target;
        predicted && !animated && age.is_some_and(|age| age > ABANDONED_AFTER)
    }

    pub(crate) fn is_animated(&self) -> bool {
        self.target.animated
    }
}

fn seconds(duration: Duration) -> f32 {
    duration.as_micros() as f32 * 1e-6
}
