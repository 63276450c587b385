//! Transforms
//!
//! A transform is a frame within another: points are scaled, then rotated, then moved. It cannot
//! hold shear, so where a rotated frame lies in an unevenly scaled one, their scales combine axis by
//! axis. `dive_locate` does this arithmetic for entities.

use core::mem::MaybeUninit;

use dive_core::{DVec3, Pose, Transform, Vec3};

use crate::boundary::{give, required};
use crate::failure::{Outcome, guard};
use crate::id::dive_id;
use crate::peer::{dive_peer, read_entity};
use crate::result::*;
use crate::space::dive_pose;

/// A pose and a scale.
#[repr(C)]
pub struct dive_transform {
    /// Where the frame is.
    pub pose: dive_pose,
    /// A factor along each of the frame's own axes.
    pub scale: [f32; 3],
}

impl From<Transform> for dive_transform {
    fn from(transform: Transform) -> Self {
        Self { pose: transform.pose.into(), scale: transform.scale.to_array() }
    }
}

fn checked(transform: Option<&dive_transform>) -> Outcome<Transform> {
    let dive_transform { pose, scale } = required(transform)?;
    let (pose, scale) = (Pose::from(pose), Vec3::from_array(*scale));
    if !(pose.position.is_finite() && pose.rotation.is_finite() && scale.is_finite()) {
        Err(DIVE_ERROR_NOT_FINITE.into())
    } else if pose.rotation.to_array() == [0.0; 4] {
        Err(DIVE_ERROR_ZERO_QUATERNION.into())
    } else {
        Ok(Transform { pose, scale })
    }
}

/// Writes what `map` makes of a point to three doubles.
pub(crate) unsafe fn map_point(
    point: [f64; 3],
    out: *mut f64,
    map: impl FnOnce(DVec3) -> DVec3,
) -> Outcome {
    let point = Some(DVec3::from_array(point)).filter(|point| point.is_finite());
    let out = out.cast::<MaybeUninit<[f64; 3]>>().as_mut();
    give(out, || Ok(map(point.ok_or(DIVE_ERROR_NOT_FINITE)?).to_array()))
}

/// An entity's pose and scale, as they were last written.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_transform(
    peer: Option<&dive_peer>,
    id: dive_id,
    transform: Option<&mut MaybeUninit<dive_transform>>,
) -> dive_result {
    read_entity(peer, id, |entity| give(transform, || Ok(entity.transform().into())))
}

/// Takes `inner`, which is given in `frame`, to the frame that `frame` itself is given in.
#[unsafe(no_mangle)]
pub extern "C" fn dive_transform_then(
    frame: Option<&dive_transform>,
    inner: Option<&dive_transform>,
    outer: Option<&mut MaybeUninit<dive_transform>>,
) -> dive_result {
    guard(|| give(outer, || Ok(checked(frame)?.then(checked(inner)?).into())))
}

/// The reverse: `outer` as seen from `frame`. Position and scale are zero along any axis that
/// `frame` scales by zero.
#[unsafe(no_mangle)]
pub extern "C" fn dive_transform_relative_to(
    outer: Option<&dive_transform>,
    frame: Option<&dive_transform>,
    inner: Option<&mut MaybeUninit<dive_transform>>,
) -> dive_result {
    guard(|| give(inner, || Ok(checked(outer)?.relative_to(checked(frame)?).into())))
}

/// Takes a point into `frame`, and writes it to three doubles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_transform_point_to_local(
    frame: Option<&dive_transform>,
    x: f64,
    y: f64,
    z: f64,
    local: *mut f64,
) -> dive_result {
    guard(|| {
        let frame = checked(frame)?;
        map_point([x, y, z], local, |point| frame.point_to_local(point))
    })
}
