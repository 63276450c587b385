//! What opentrack's "UDP over network" output sends: six doubles, in its machine's byte order.

use dive_core::{DVec3, Pose};
use glam::{DQuat, EulerRot};

use crate::change::{Action, Change, Refusal};

/// Its X, Y and Z are centimetres left, up and back. Its angles are degrees: yaw to the right, then
/// pitch upwards, then roll to the left. At rest it faces along -Z, as viewpoints and listeners do.
pub(crate) fn decode(datagram: &[u8]) -> Result<Change, Refusal> {
    let (&[x, y, z, yaw, pitch, roll], []) = datagram.as_chunks::<8>() else {
        return Err(Refusal::NotOpentrack(datagram.len()));
    };
    let [x, y, z] = [x, y, z].map(f64::from_le_bytes);
    let [yaw, pitch, roll] = [yaw, pitch, roll].map(|bytes| f64::from_le_bytes(bytes).to_radians());
    let rotation = DQuat::from_euler(EulerRot::YXZ, -yaw, pitch, roll).as_quat();
    let pose = Pose::new(DVec3::new(0.0 - x, y, z) / 100.0, rotation);
    Ok(Change { steps: Vec::new(), action: Action::Pose(pose) })
}

#[cfg(test)]
mod tests {
    use dive_core::Vec3;

    use super::*;

    fn pose(numbers: [f64; 6]) -> Pose {
        match decode(numbers.map(f64::to_le_bytes).as_flattened()).unwrap().action {
            Action::Pose(pose) => pose,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_head_turns_as_opentrack_means_it() {
        let (left, up, forward) = (Vec3::NEG_X, Vec3::Y, Vec3::NEG_Z);
        assert_eq!(pose([10.0, 20.0, 30.0, 0.0, 0.0, 0.0]).position, DVec3::new(-0.1, 0.2, 0.3));
        for ([yaw, pitch, roll], nose, crown) in [
            ([90.0, 0.0, 0.0], -left, up),
            ([0.0, 90.0, 0.0], up, -forward),
            ([0.0, 0.0, 90.0], forward, left),
            ([90.0, 90.0, 0.0], up, left),
            ([0.0, 90.0, 90.0], up, left),
        ] {
            let rotation = pose([0.0, 0.0, 0.0, yaw, pitch, roll]).rotation;
            assert!((rotation * forward).abs_diff_eq(nose, 1e-6), "{yaw} {pitch} {roll}");
            assert!((rotation * up).abs_diff_eq(crown, 1e-6), "{yaw} {pitch} {roll}");
        }
    }

    #[test]
    fn another_length_is_refused() {
        for len in [0, 47, 49, 56] {
            assert_eq!(decode(&vec![0; len]), Err(Refusal::NotOpentrack(len)));
        }
    }
}
