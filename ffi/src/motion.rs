//! Motion
//!
//! A writer that gives a tolerance sends a pose only when its readers' prediction would stray.
//! Readers ask `dive_locate` where an entity is at a world time, such as `dive_get_world_time`'s.

use core::mem::{MaybeUninit, offset_of};

use dive_core::{Duration, Frame, Location, Tolerance, WorldTime};

use crate::boundary::{Growable, give};
use crate::failure::Failure;
use crate::id::dive_id;
use crate::level::at_either_level;
use crate::peer::{change, dive_peer, edit, read_entity};
use crate::result::*;
use crate::space::dive_pose;

/// Where an entity is at some time. Growable.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_location {
    /// Its position and rotation in the frame that was asked for.
    pub pose: dive_pose,
    /// How long before that time its own pose was written: `DIVE_FOREVER` if it never was.
    pub age: u64,
    /// Its scale in that frame.
    pub scale: [f32; 3],
    /// Whether any pose that went into this was extrapolated, or has an animation yet to end.
    pub predicted: dive_bool,
    /// False if any pose that went into this is occluded.
    pub valid: dive_bool,
    /// Whether an animation gave any pose that went into this, or is about to.
    pub animated: dive_bool,
}

// SAFETY: its members are numbers.
unsafe impl Growable for dive_location {
    const FIRST_SIZE: usize = offset_of!(Self, animated) + size_of::<u32>();
}

impl From<Location> for dive_location {
    fn from(Location { transform, predicted, animated, valid, age, .. }: Location) -> Self {
        Self {
            pose: transform.pose.into(),
            age: age.map_or(u64::MAX, Duration::as_micros),
            scale: transform.scale.to_array(),
            predicted: predicted.into(),
            valid: valid.into(),
            animated: animated.into(),
        }
    }
}

/// Turns dead reckoning on for an entity. Each new pose or scale is then a sample: it is written,
/// with an estimate of its motion, only if `dive_locate` would otherwise be out by more than
/// `metres` or `degrees`. The last sample is written once samples stop, or at a flush.
#[unsafe(no_mangle)]
pub extern "C" fn dive_set_tolerance(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    metres: f64,
    degrees: f64,
) -> dive_result {
    edit(peer, |editor| {
        let refusal = || Failure::because(DIVE_ERROR_RANGE, "a tolerance is positive and finite");
        let tolerance = Tolerance::new(metres, degrees).ok_or_else(refusal)?;
        Ok(editor.set_tolerance(id.into(), Some(tolerance))?)
    })
}

/// Writes the last sample, and turns dead reckoning off again.
#[unsafe(no_mangle)]
pub extern "C" fn dive_clear_tolerance(peer: Option<&mut dive_peer>, id: dive_id) -> dive_result {
    edit(peer, |editor| Ok(editor.set_tolerance(id.into(), None)?))
}

/// Dates the writes that follow at an earlier world time, such as when a tracker took its sample.
/// They still win over every write that this peer has seen. `DIVE_FOREVER` ends that, and so does
/// any call that polls, waits or flushes, or at the sans-IO level is given `now`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_backdate(peer: Option<&mut dive_peer>, time: u64) -> dive_result {
    change(peer, |peer| {
        peer.backdate = WorldTime::from_micros(time);
        Ok(())
    })
}

/// Says that an entity's pose cannot be trusted, as when a tracker loses sight. The next pose ends
/// that.
#[unsafe(no_mangle)]
pub extern "C" fn dive_occlude(peer: Option<&mut dive_peer>, id: dive_id) -> dive_result {
    edit(peer, |editor| Ok(editor.occlude(id.into())?))
}

/// Whether an entity's writer has said that its pose cannot be trusted.
#[unsafe(no_mangle)]
pub extern "C" fn dive_is_occluded(
    peer: Option<&dive_peer>,
    id: dive_id,
    occluded: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read_entity(peer, id, |entity| give(occluded, || Ok(entity.is_occluded().into())))
}

/// The world time at which an entity's pose was last written: `DIVE_FOREVER` if it never was.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_pose_time(
    peer: Option<&dive_peer>,
    id: dive_id,
    time: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        give(time, || Ok(entity.pose_time().unwrap_or(WorldTime::NEVER).as_micros()))
    })
}

/// Keeps an entity's poses for `span`, so that `dive_locate` can interpolate. Zero stops it, and so
/// does the entity going out of view.
#[unsafe(no_mangle)]
pub extern "C" fn dive_keep_history(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    span: u64,
) -> dive_result {
    let span = Duration::from_micros(span);
    #[allow(clippy::useless_conversion, reason = "a host takes the standard library's duration")]
    change(peer, |peer| {
        Ok(at_either_level!(&mut peer.level, keep_history(id.into(), span.into()))?)
    })
}

/// Where an entity is at a world time: extrapolated, for a bounded time, if its writer gave a
/// tolerance, interpolated if a history is kept, and moved by any animation. `frame` is the entity
/// that the answer is relative to, which for the world's frame is the root. NULL means the parent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_locate(
    peer: Option<&dive_peer>,
    id: dive_id,
    time: u64,
    frame: Option<&dive_id>,
    location: *mut dive_location,
    location_size: usize,
) -> dive_result {
    read_entity(peer, id, |entity| {
        let frame = frame.map_or(Frame::Parent, |&frame| Frame::Of(frame.into()));
        let found = entity.locate(WorldTime::from_micros(time), frame);
        dive_location::from(found.ok_or(DIVE_ERROR_NO_SUCH_ENTITY)?).store(location, location_size)
    })
}
