//! Frames of reference, and how far apart two are.

use glam::{DQuat, DVec3, Quat, Vec3};

use crate::Pose;

/// A frame within another: points are scaled, then rotated, then moved.
///
/// It cannot hold shear. Where a rotated frame lies in an unevenly scaled one, their scales
/// combine axis by axis, which is an approximation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transform {
    /// Where the frame is.
    pub pose: Pose,
    /// A factor along each of the frame's own axes.
    pub scale: Vec3,
}

impl Transform {
    /// The frame that changes nothing.
    pub const IDENTITY: Self = Self { pose: Pose::IDENTITY, scale: Vec3::ONE };

    /// Takes `child`, which is given in this frame, to the frame that this one is given in.
    pub fn then(self, child: Transform) -> Transform {
        let (rotation, scale) = (self.unit_rotation(), self.scale.as_dvec3());
        Self::from_parts(
            self.pose.position + rotation * (scale * child.pose.position),
            rotation * child.unit_rotation(),
            scale * child.scale.as_dvec3(),
        )
    }

    /// This transform as seen from `frame`: the reverse of [`then`](Self::then). Position and
    /// scale are zero along any axis that `frame` scales by zero.
    pub fn relative_to(self, frame: Transform) -> Transform {
        Self::from_parts(
            frame.point_to_local(self.pose.position),
            frame.unit_rotation().conjugate() * self.unit_rotation(),
            frame.unscale(self.scale.as_dvec3()),
        )
    }

    /// Takes a point into this frame. It is zero along any axis that is scaled by zero.
    pub fn point_to_local(self, point: DVec3) -> DVec3 {
        self.unscale(self.unit_rotation().conjugate() * (point - self.pose.position))
    }

    /// The transform a fraction `t` of the shortest way to `other`.
    pub(crate) fn lerp(self, other: Transform, t: f64) -> Transform {
        self.changed_by(self.change_to(other).map(|change| change * t))
    }

    /// The shift, the turn and the growth that lead to `other`. A turn is the shorter way round:
    /// an axis in the outer frame, times an angle in radians.
    pub(super) fn change_to(self, other: Transform) -> [DVec3; 3] {
        // Axis and angle come from ratios of components, so the lengths do not matter.
        let turn = other.pose.rotation.as_dquat() * self.pose.rotation.as_dquat().conjugate();
        let angle = 2.0 * libm::atan2(turn.xyz().length(), turn.w.abs());
        [
            within_range(other.pose.position - self.pose.position),
            turn.xyz().normalize_or_zero() * angle.copysign(turn.w),
            other.scale.as_dvec3() - self.scale.as_dvec3(),
        ]
    }

    /// The reverse of [`change_to`](Self::change_to). A rotation that is not turned stays as it
    /// was written.
    pub(super) fn changed_by(self, [shift, turn, growth]: [DVec3; 3]) -> Transform {
        let rotation = if turn == DVec3::ZERO {
            self.pose.rotation.as_dquat()
        } else {
            DQuat::from_scaled_axis(turn) * self.unit_rotation()
        };
        Self::from_parts(self.pose.position + shift, rotation, self.scale.as_dvec3() + growth)
    }

    fn from_parts(position: DVec3, rotation: DQuat, scale: DVec3) -> Self {
        let pose = Pose::new(within_range(position), rotation.as_quat());
        Self { pose, scale: scale.as_vec3().clamp(Vec3::MIN, Vec3::MAX) }
    }

    /// Widening comes first, so that no length overflows or vanishes.
    fn unit_rotation(self) -> DQuat {
        match self.pose.rotation {
            zero if zero == Quat::from_array([0.0; 4]) => DQuat::IDENTITY,
            rotation => rotation.as_dquat().normalize(),
        }
    }

    fn unscale(self, vector: DVec3) -> DVec3 {
        let scale = self.scale.as_dvec3();
        DVec3::select(scale.cmpeq(DVec3::ZERO), DVec3::ZERO, vector / scale)
    }
}

fn within_range(vector: DVec3) -> DVec3 {
    vector.clamp(DVec3::MIN, DVec3::MAX)
}

/// How far a writer lets its readers' predictions stray before it sends again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    metres: f64,
    radians: f64,
}

impl Tolerance {
    /// A distance and an angle. Scale may stray by as much as moves the end of a unit length by
    /// `metres`. `None` unless both are positive and finite.
    pub fn new(metres: f64, degrees: f64) -> Option<Self> {
        let usable = |limit: f64| limit.is_finite() && limit > 0.0;
        (usable(metres) && usable(degrees)).then(|| Self { metres, radians: degrees.to_radians() })
    }

    pub(crate) fn allows(&self, predicted: Transform, actual: Transform) -> bool {
        let errors = predicted.change_to(actual);
        errors.iter().zip(self.limits()).all(|(error, limit)| error.length() <= limit)
    }

    /// The longest shift, turn and growth that are allowed.
    pub(super) fn limits(&self) -> [f64; 3] {
        [self.metres, self.radians, self.metres]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turned(rotation: Quat) -> Transform {
        Transform { pose: Pose::new(DVec3::ZERO, rotation), ..Transform::IDENTITY }
    }

    fn close(a: Transform, b: Transform) -> bool {
        Tolerance::new(1e-5, 1e-4).unwrap().allows(a, b)
    }

    #[test]
    fn a_child_is_scaled_then_rotated_then_moved_and_back() {
        let quarter = Quat::from_rotation_z(90f32.to_radians());
        let parent =
            Transform { pose: Pose::new(DVec3::Z, quarter * 7.0), scale: Vec3::new(2.0, 3.0, 4.0) };
        let tilt = Quat::from_rotation_x(0.5);
        let child = Transform { pose: Pose::new(DVec3::X, tilt * 1e-30), scale: Vec3::splat(0.5) };
        let expected = Transform {
            pose: Pose::new(DVec3::new(0.0, 2.0, 1.0), quarter * tilt),
            scale: Vec3::new(1.0, 1.5, 2.0),
        };
        assert!(close(parent.then(child), expected));
        assert!(parent.then(child).pose.rotation.is_normalized());
        assert!(close(expected.relative_to(parent), child));
    }

    #[test]
    fn a_flattened_axis_reads_as_zero() {
        let flat = Transform { scale: Vec3::new(2.0, 0.0, 1.0), ..Transform::IDENTITY };
        assert_eq!(flat.point_to_local(DVec3::ONE), DVec3::new(0.5, 0.0, 1.0));
        assert_eq!(Transform::IDENTITY.relative_to(flat).scale, Vec3::new(0.5, 0.0, 1.0));
    }

    #[test]
    fn interpolation_turns_the_short_way() {
        let half = Transform::IDENTITY.lerp(turned(-Quat::from_rotation_y(1.0)), 0.5);
        assert!(close(half, turned(Quat::from_rotation_y(0.5))));
    }

    #[test]
    fn each_limit_is_sharp_even_when_small() {
        let tolerance = Tolerance::new(0.001, 0.001).unwrap();
        for (error, allowed) in [(0.00099f32, true), (0.00101, false)] {
            for actual in [
                turned(Quat::from_rotation_x(error.to_radians()) * -3.0),
                Transform::IDENTITY.changed_by([
                    DVec3::Y * f64::from(error),
                    DVec3::ZERO,
                    DVec3::ZERO,
                ]),
                Transform { scale: Vec3::ONE + Vec3::Z * error, ..Transform::IDENTITY },
            ] {
                assert_eq!(tolerance.allows(Transform::IDENTITY, actual), allowed, "{actual:?}");
            }
        }
    }

    #[test]
    fn limits_must_be_positive_and_finite() {
        for bad in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert_eq!((Tolerance::new(bad, 1.0), Tolerance::new(1.0, bad)), (None, None));
        }
    }
}
