//! Poses
//!
//! No function here takes a lock, or allocates or reads a clock for each pose.

use core::mem::MaybeUninit;

use dive_core::{DVec3, Precision, Quat, Vec3};

use crate::boundary::{array, array_mut, give, required};
use crate::failure::Outcome;
use crate::id::dive_id;
use crate::peer::{dive_peer, edit, entity, inspect, read_entity};
use crate::result::*;
use crate::space::dive_pose;

/// Sets the position and the rotation.
#[unsafe(no_mangle)]
pub extern "C" fn dive_set_pose(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    pose: Option<&dive_pose>,
) -> dive_result {
    edit(peer, |editor| Ok(editor.set_pose(id.into(), required(pose)?.into())?))
}

/// Sets the poses of `count` entities. One that is refused does not hold back the others, and the
/// result is that of the first refusal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_set_poses(
    peer: Option<&mut dive_peer>,
    ids: *const dive_id,
    poses: *const dive_pose,
    count: usize,
) -> dive_result {
    edit(peer, |editor| {
        let pairs = array(ids, count)?.iter().zip(array(poses, count)?);
        Ok(editor.set_poses(pairs.map(|(&id, pose)| (id.into(), pose.into())))?)
    })
}

/// Sets the position alone.
#[unsafe(no_mangle)]
pub extern "C" fn dive_set_position(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    x: f64,
    y: f64,
    z: f64,
) -> dive_result {
    edit(peer, |editor| Ok(editor.set_position(id.into(), DVec3::new(x, y, z))?))
}

/// Sets the rotation alone, as a quaternion.
#[unsafe(no_mangle)]
pub extern "C" fn dive_set_rotation(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    x: f32,
    y: f32,
    z: f32,
    w: f32,
) -> dive_result {
    edit(peer, |editor| Ok(editor.set_rotation(id.into(), Quat::from_xyzw(x, y, z, w))?))
}

/// Sets the scale along the entity's own axes.
#[unsafe(no_mangle)]
pub extern "C" fn dive_set_scale(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    x: f32,
    y: f32,
    z: f32,
) -> dive_result {
    edit(peer, |editor| Ok(editor.set_scale(id.into(), Vec3::new(x, y, z))?))
}

/// Lets this peer's poses be rounded from now on, to save bytes: each coordinate by up to `metres`
/// and a rotation by up to `degrees`. Zero, the default, is exact; 0.0001 and 0.01 suit trackers.
/// The writer holds the rounded value too, so everyone still reads the same.
#[unsafe(no_mangle)]
pub extern "C" fn dive_set_precision(
    peer: Option<&mut dive_peer>,
    metres: f64,
    degrees: f64,
) -> dive_result {
    edit(peer, |editor| {
        editor.set_precision(Precision::new(metres, degrees).ok_or(DIVE_ERROR_RANGE)?);
        Ok(())
    })
}

/// An entity's position and rotation.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_pose(
    peer: Option<&dive_peer>,
    id: dive_id,
    pose: Option<&mut MaybeUninit<dive_pose>>,
) -> dive_result {
    read_entity(peer, id, |entity| give(pose, || Ok(entity.pose().into())))
}

/// The poses of `count` entities, or none of them if any id is stale.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_poses(
    peer: Option<&dive_peer>,
    ids: *const dive_id,
    poses: *mut dive_pose,
    count: usize,
) -> dive_result {
    inspect(peer, |peer| {
        let (ids, room) = (array(ids, count)?, array_mut(poses.cast::<MaybeUninit<_>>(), count)?);
        let (world, mut found) = (peer.level.peer().world(), peer.poses.take());
        found.clear();
        let outcome: Outcome = ids.iter().try_for_each(|&id| {
            found.push(MaybeUninit::new(entity(world, id)?.pose().into()));
            Ok(())
        });
        let outcome = outcome.map(|()| room.copy_from_slice(&found));
        peer.poses.set(found);
        outcome
    })
}

/// Writes an entity's scale to three floats. It is 1, 1, 1 until it is set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_scale(
    peer: Option<&dive_peer>,
    id: dive_id,
    scale: *mut f32,
) -> dive_result {
    let scale = scale.cast::<MaybeUninit<[f32; 3]>>().as_mut();
    read_entity(peer, id, |entity| give(scale, || Ok(entity.scale().to_array())))
}
