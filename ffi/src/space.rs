//! Space
//!
//! Space is glTF's: metres, right-handed, Y up, and relative to the entity's parent. NaN, infinity
//! and a zero quaternion are refused.

use dive_core::{DVec3, Pose, Quat};

/// Where an entity is, and which way it faces.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_pose {
    /// x, y, z.
    pub position: [f64; 3],
    /// A quaternion: x, y, z, w. It is kept as written. Not turned is 0, 0, 0, 1.
    pub rotation: [f32; 4],
}

impl From<Pose> for dive_pose {
    #[inline]
    fn from(pose: Pose) -> Self {
        Self { position: pose.position.to_array(), rotation: pose.rotation.to_array() }
    }
}

impl From<&dive_pose> for Pose {
    #[inline]
    fn from(pose: &dive_pose) -> Self {
        Self::new(DVec3::from_array(pose.position), Quat::from_array(pose.rotation))
    }
}
