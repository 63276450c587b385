//! Animations
//!
//! An animation is an entity that holds keyframes for others. Starting or stopping it is one small
//! write. Every peer works out the rest, and `dive_locate` gives it. Stored sounds start and stop in
//! the same way.

use core::mem::{MaybeUninit, offset_of};

use dive_core::{
    Animated, AnimationError, Interpolation, Keyframes, Looping, Playback, Progress, Value,
    WorldTime,
};

use crate::boundary::{Buffer, Growable, array, offer, required};
use crate::failure::{Failure, Outcome};
use crate::id::dive_id;
use crate::peer::{dive_peer, edit, read_entity};
use crate::result::*;

/// What a channel moves: three numbers.
pub const DIVE_ANIMATED_POSITION: u32 = 0;
/// What a channel moves: a quaternion, as x, y, z and w.
pub const DIVE_ANIMATED_ROTATION: u32 = 1;
/// What a channel moves: three numbers.
pub const DIVE_ANIMATED_SCALE: u32 = 2;
/// What a channel moves: a number for each morph target.
pub const DIVE_ANIMATED_WEIGHTS: u32 = 3;

/// Between keyframes: evenly, and for a rotation the shorter way round.
pub const DIVE_INTERPOLATION_LINEAR: u32 = 0;
/// Between keyframes: a value stays until the next.
pub const DIVE_INTERPOLATION_STEP: u32 = 1;
/// Between keyframes: a spline, for which each value lies between its two tangents, as in glTF.
pub const DIVE_INTERPOLATION_CUBIC: u32 = 2;
/// Between keyframes: starting from rest.
pub const DIVE_INTERPOLATION_EASE_IN: u32 = 3;
/// Between keyframes: coming to rest.
pub const DIVE_INTERPOLATION_EASE_OUT: u32 = 4;
/// Between keyframes: from rest to rest.
pub const DIVE_INTERPOLATION_EASE_IN_OUT: u32 = 5;

/// At its end, a playback ends.
pub const DIVE_LOOPING_ONCE: u32 = 0;
/// At its end, a playback begins again.
pub const DIVE_LOOPING_REPEAT: u32 = 1;
/// A playback goes back and forth.
pub const DIVE_LOOPING_BOUNCE: u32 = 2;

/// Progress: the entity has no playback.
pub const DIVE_PROGRESS_NONE: u32 = 0;
/// Progress: its start is still to come.
pub const DIVE_PROGRESS_WAITING: u32 = 1;
/// Progress: it plays.
pub const DIVE_PROGRESS_RUNNING: u32 = 2;
/// Progress: it has reached its end, or was stopped.
pub const DIVE_PROGRESS_ENDED: u32 = 3;

/// One channel of an animation. Growable.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_keyframes {
    /// The entity that it moves.
    pub target: dive_id,
    /// What of that: a `DIVE_ANIMATED_` constant.
    pub key: u32,
    /// Rising seconds.
    pub times: *const f64,
    /// The numbers of the value at each time, end to end.
    pub values: *const f64,
    /// How many times there are.
    pub time_count: u32,
    /// How many numbers `values` has.
    pub value_count: u32,
    /// A `DIVE_INTERPOLATION_` constant.
    pub interpolation: u32,
    /// Zero. It stands where padding would.
    pub reserved: u32,
}

// SAFETY: its members are numbers and raw pointers.
unsafe impl Growable for dive_keyframes {
    const FIRST_SIZE: usize = offset_of!(Self, reserved) + size_of::<u32>();
}

/// How to play an animation or a sound. With all zeros, it plays once from its start. Growable.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_playback {
    /// Its seconds for each of the world's, or zero for 1. Below zero it plays backwards.
    pub speed: f64,
    /// With `has_from`, how many of its seconds in it begins.
    pub from: f64,
    /// After how many of the world's seconds it stops, or zero for no limit.
    pub length: f64,
    /// False to begin at its start, or backwards at its end.
    pub has_from: dive_bool,
    /// A `DIVE_LOOPING_` constant.
    pub looping: u32,
}

// SAFETY: its members are numbers.
unsafe impl Growable for dive_playback {
    const FIRST_SIZE: usize = offset_of!(Self, looping) + size_of::<u32>();
}

/// How far a playback has come at some time. Growable.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct dive_playhead {
    /// The world time at which it starts or started.
    pub start: u64,
    /// How far into the animation or the sound it is.
    pub seconds: f64,
    /// Its seconds for each of the world's.
    pub speed: f64,
    /// A `DIVE_PROGRESS_` constant. With `DIVE_PROGRESS_NONE`, the rest is zero.
    pub progress: u32,
    /// A `DIVE_LOOPING_` constant.
    pub looping: u32,
}

// SAFETY: its members are numbers.
unsafe impl Growable for dive_playhead {
    const FIRST_SIZE: usize = offset_of!(Self, looping) + size_of::<u32>();
}

impl From<AnimationError> for Failure {
    fn from(error: AnimationError) -> Self {
        match error {
            AnimationError::Write(error) => error.into(),
            error => Self::because(DIVE_ERROR_ANIMATION, error),
        }
    }
}

fn choose<T: Copy>(choices: &[T], number: u32) -> Outcome<T> {
    Ok(*choices.get(number as usize).ok_or(DIVE_ERROR_RANGE)?)
}

fn moment(time: u64) -> Option<WorldTime> {
    (time != 0).then(|| WorldTime::from_micros(time))
}

impl dive_keyframes {
    unsafe fn to_value(self) -> Outcome<Value> {
        use {Animated::*, Interpolation::*};
        Ok(Value::from(Keyframes {
            target: self.target.into(),
            key: choose(&[Position, Rotation, Scale, Weights], self.key)?,
            times: array(self.times, self.time_count as usize)?,
            values: array(self.values, self.value_count as usize)?,
            interpolation: choose(
                &[Linear, Step, Cubic, EaseIn, EaseOut, EaseInOut],
                self.interpolation,
            )?,
        }))
    }
}

/// Makes an entity an "a3dl:animation" with `count` channels. That is an asset, which is not drawn,
/// so give it an entity of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_define_animation(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    channels: *const dive_keyframes,
    channel_size: usize,
    count: usize,
) -> dive_result {
    edit(peer, |editor| {
        required(channels.as_ref())?;
        dive_keyframes::check_size(channel_size)?;
        let bytes = array(channels.cast::<MaybeUninit<u8>>(), count.saturating_mul(channel_size))?;
        let channels = bytes
            .chunks(channel_size)
            .map(|one| dive_keyframes::load(one.as_ptr().cast(), channel_size)?.to_value());
        Ok(editor
            .define_animation(id.into(), channels.collect::<Outcome<alloc::vec::Vec<_>>>()?)?)
    })
}

/// Gives `DIVE_ERROR_ANIMATION` if any of an entity's channels is malformed, and would be ignored.
#[unsafe(no_mangle)]
pub extern "C" fn dive_check_animation(peer: Option<&dive_peer>, id: dive_id) -> dive_result {
    read_entity(peer, id, |entity| Ok(entity.check_animation()?))
}

/// Starts an animation or a sound at the world time `at`, or with zero now. `playback` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_start_playback(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    at: u64,
    playback: *const dive_playback,
    playback_size: usize,
) -> dive_result {
    edit(peer, |editor| {
        let given = dive_playback::load(playback, playback_size)?;
        let playback = Playback {
            looping: choose(&Looping::ALL, given.looping)?,
            speed: if given.speed == 0.0 { 1.0 } else { given.speed },
            from: (given.has_from != 0).then_some(given.from),
            length: (given.length != 0.0).then_some(given.length),
        };
        Ok(editor.start_playback(id.into(), playback, moment(at))?)
    })
}

/// Stops it at the world time `at`, or with zero now. What it moves stays there until that is
/// written again. `had` may be NULL, or is told whether it had been started.
#[unsafe(no_mangle)]
pub extern "C" fn dive_stop_playback(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    at: u64,
    had: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(had, editor.stop_playback(id.into(), moment(at))?.into());
        Ok(())
    })
}

/// Removes its playback, so that what it moved is back where it was written. `had` may be NULL, or
/// is told whether it had one.
#[unsafe(no_mangle)]
pub extern "C" fn dive_rewind(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    had: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(had, editor.rewind(id.into())?.into());
        Ok(())
    })
}

/// How far an entity's playback has come at a world time. `duration` is the seconds of a sound,
/// which only the caller knows, or zero for an animation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_playhead(
    peer: Option<&dive_peer>,
    id: dive_id,
    time: u64,
    duration: f64,
    playhead: *mut dive_playhead,
    playhead_size: usize,
) -> dive_result {
    read_entity(peer, id, |entity| {
        let time = WorldTime::from_micros(time);
        let found = match duration > 0.0 {
            true => entity.playhead_within(time, duration),
            false => entity.playhead(time),
        };
        let found = found.map(|found| dive_playhead {
            start: found.start.as_micros(),
            seconds: found.seconds,
            speed: found.playback.speed,
            progress: match found.progress {
                Progress::Waiting => DIVE_PROGRESS_WAITING,
                Progress::Running => DIVE_PROGRESS_RUNNING,
                Progress::Ended => DIVE_PROGRESS_ENDED,
            },
            looping: found.playback.looping as u32,
        });
        found.unwrap_or_default().store(playhead, playhead_size)
    })
}

/// The weights that an animation gives an entity's morph targets at a world time: none if none does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_animated_weights(
    peer: Option<&dive_peer>,
    id: dive_id,
    time: u64,
    weights: *mut f64,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        let found = entity.animated_weights(WorldTime::from_micros(time)).unwrap_or_default();
        Buffer::new(weights, capacity, len)?.put(found.into_iter())
    })
}
