//! The curve that readers follow from a sample, and its bytes.

use glam::Vec3;

use super::Transform;
use crate::Duration;
use crate::wire::{Buffer, Malformed, Reader};

/// Extrapolation stops and holds this long after a sample, so a lost writer's entities stay near.
pub(crate) const HORIZON: Duration = Duration::from_secs(2);

pub(super) fn seconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e6
}

/// The first and second derivatives of a transform, by seconds, in its parent's frame.
/// The default is at rest.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Motion(
    /// Velocity and acceleration of the shift, the turn and the growth. All are finite.
    pub(super) [[Vec3; 2]; 3],
);

impl Motion {
    /// Where something that was at `from` is predicted to be after `elapsed`.
    pub(crate) fn extrapolate(&self, from: Transform, elapsed: Duration) -> Transform {
        if elapsed == Duration::ZERO || self.is_still() {
            return from;
        }
        let t = seconds(elapsed.min(HORIZON));
        from.changed_by(self.0.map(|[velocity, acceleration]| {
            (velocity.as_dvec3() + acceleration.as_dvec3() * (t / 2.0)) * t
        }))
    }

    pub(crate) fn is_still(&self) -> bool {
        *self == Self::default()
    }

    /// Appends a byte with a bit for each vector that is not zero, and then those vectors.
    pub(crate) fn write(&self, out: &mut impl Buffer) {
        let flags = out.len();
        out.append(&[0]);
        for (bit, vector) in self.0.as_flattened().iter().enumerate() {
            // Comparing bytes keeps the sign of a zero.
            let bytes = vector.to_array().map(f32::to_le_bytes);
            if bytes != [[0; 4]; 3] {
                out[flags] |= 1 << bit;
                out.append(bytes.as_flattened());
            }
        }
    }

    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let mut motion = Self::default();
        let [mut flags] = reader.array()?;
        for vector in motion.0.as_flattened_mut() {
            if flags & 1 != 0 {
                *vector = Vec3::from_array(reader.take()?);
                if !vector.is_finite() {
                    return Err(Malformed::Number);
                }
            }
            flags >>= 1;
        }
        (flags == 0).then_some(motion).ok_or(Malformed::Encoding)
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use glam::{DVec3, Quat};
    use oorandom::Rand32;

    use super::*;
    use crate::Pose;
    use crate::motion::Tolerance;

    fn bytes(motion: Motion) -> Vec<u8> {
        let mut bytes = Vec::new();
        motion.write(&mut bytes);
        bytes
    }

    /// Any finite number, from the smallest to the largest.
    fn number(random: &mut Rand32) -> f32 {
        Some(f32::from_bits(random.rand_u32())).filter(|n| n.is_finite()).unwrap_or(f32::MAX)
    }

    #[test]
    fn it_follows_a_parabola_in_the_parents_frame_up_to_the_horizon() {
        let motion = Motion([[Vec3::X, Vec3::NEG_Y], [Vec3::Y, Vec3::ZERO], [Vec3::ZERO, Vec3::Z]]);
        let tilt = Quat::from_rotation_x(1.0);
        let from = Transform { pose: Pose::new(DVec3::Z, tilt * 2.0), scale: Vec3::ONE };
        let expected = Transform {
            pose: Pose::new(DVec3::new(0.5, -0.125, 1.0), Quat::from_rotation_y(0.5) * tilt),
            scale: Vec3::new(1.0, 1.0, 1.125),
        };
        let after = |elapsed| motion.extrapolate(from, elapsed);
        assert_eq!(after(Duration::ZERO), from);
        assert!(
            Tolerance::new(1e-9, 1e-4).unwrap().allows(after(Duration::from_millis(500)), expected)
        );
        assert_eq!(after(HORIZON * 1000), after(HORIZON));
    }

    #[test]
    fn any_motion_survives_the_wire_and_extrapolates_finitely() {
        let random = &mut Rand32::new(1);
        for flags in (0..64u8).cycle().take(6400) {
            let mut vector = || Vec3::from_array([(); 3].map(|()| number(random)));
            let rotation = Quat::from_vec4(vector().extend(1e-45));
            let from = Transform { pose: Pose::new(DVec3::MAX, rotation), scale: vector() };
            let mut motion = Motion::default();
            for bit in (0..6).filter(|bit| flags >> bit & 1 != 0) {
                motion.0.as_flattened_mut()[bit] = vector();
            }
            let bytes = bytes(motion);
            assert_eq!((bytes[0], bytes.len()), (flags, 1 + 12 * flags.count_ones() as usize));
            assert_eq!(Motion::read(&mut Reader(&bytes)), Ok(motion));
            let Transform { pose, scale } = motion.extrapolate(from, HORIZON);
            assert!(pose.position.is_finite() && pose.rotation.is_finite() && scale.is_finite());
        }
    }

    #[test]
    fn the_bytes_are_as_specified_and_bad_ones_are_refused() {
        let mut spin = bytes(Motion([[Vec3::ZERO; 2], [Vec3::Z, Vec3::ZERO], [Vec3::ZERO; 2]]));
        assert_eq!(spin, [4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x3f]);
        assert_eq!(Motion::read(&mut Reader(&spin[..12])), Err(Malformed::Encoding));
        assert_eq!(Motion::read(&mut Reader(&[0x40])), Err(Malformed::Encoding));
        spin[12] = 0x7f;
        assert_eq!(Motion::read(&mut Reader(&spin)), Err(Malformed::Number));
    }
}
