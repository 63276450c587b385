//! What the animations that play make of an entity at a given time.

use alloc::vec::Vec;

use glam::{DQuat, DVec3, Vec3};

use super::{Entity, Location, World};
use crate::animation::{
    ARRAY, CHANNELS, Channel, DURATION, Held, PLAYBACK, Sample, Source, Timeline, number,
};
use crate::wire::{Key, Reader, RegisterKind};
use crate::{Animated, AnimationError, Playhead, Progress, Stamp, Value, WorldTime};

/// An animation that has begun, and its channel for one part of an entity.
#[derive(Clone, Copy)]
struct Mover<'a> {
    /// What runs beats what has ended. Then the later start wins, or the later end.
    rank: (bool, i64),
    animation: Entity<'a>,
    channel: u16,
    seconds: f64,
}

impl Mover<'_> {
    fn sample(self) -> Option<Sample> {
        self.animation.sample(self.channel.into(), self.seconds)
    }
}

impl<'a> Entity<'a> {
    /// How far its [playback](crate::Editor::start_playback) has come at a world time, if it has
    /// one.
    pub fn playhead(self, time: WorldTime) -> Option<Playhead> {
        Some(self.timeline()?.at(time))
    }

    /// Like [`playhead`](Self::playhead), for what only the caller knows the seconds of: a sound.
    #[doc(hidden)]
    pub fn playhead_within(self, time: WorldTime, duration: f64) -> Option<Playhead> {
        Some(self.timeline_within(Some(duration.max(0.0)))?.at(time))
    }

    /// The weights that an animation gives its morph targets at a world time, if any does.
    pub fn animated_weights(self, time: WorldTime) -> Option<Vec<f64>> {
        self.world().animations.may_move(self.id()).then_some(())?;
        Some(self.movers(time).0[Animated::Weights as usize]?.sample()?.into_vec())
    }

    /// The value of one of its own channels, so far into it. `None` if that is malformed.
    #[doc(hidden)]
    pub fn sample_channel(self, index: usize, seconds: f64) -> Option<Vec<f64>> {
        self.sample(index, seconds).map(Sample::into_vec)
    }

    /// Finds the first of its channels that is malformed, and would be ignored.
    pub fn check_animation(self) -> Result<(), AnimationError> {
        self.world().check_encoded_channels(self.bytes_of(CHANNELS)).map(drop)
    }

    pub(crate) fn timeline(self) -> Option<Timeline> {
        let own = number(Reader(self.bytes_of(DURATION))).filter(|&duration| duration >= 0.0);
        self.timeline_within(
            own.or_else(|| self.world().animations.all.get(&self.slot())?.last_time),
        )
    }

    /// Puts in place of each part of a location what an animation gives for it.
    #[inline(never)]
    pub(super) fn animate(self, location: &mut Location, time: WorldTime) {
        let ([position, rotation, scale, weights], is_changing) = self.movers(time);
        let [position, rotation, scale] = [position, rotation, scale].map(|mover| mover?.sample());
        location.predicted |= is_changing;
        let is_given = [&position, &rotation, &scale].iter().any(|part| part.is_some());
        location.animated = is_changing || is_given || weights.is_some();
        let transform = &mut location.transform;
        if let Some(position) = position {
            transform.pose.position = DVec3::from_slice(&position);
        }
        if let Some(rotation) = rotation {
            transform.pose.rotation = DQuat::from_slice(&rotation).as_quat();
        }
        if let Some(scale) = scale {
            transform.scale = DVec3::from_slice(&scale).as_vec3().clamp(Vec3::MIN, Vec3::MAX);
        }
    }

    /// What moves each part, and whether that may change with no event.
    fn movers(self, time: WorldTime) -> ([Option<Mover<'a>>; 4], bool) {
        let world = self.world();
        let (mut movers, mut is_changing) = ([None::<Mover<'a>>; 4], false);
        for (slot, choices) in world.animations.moving(self.id()) {
            let animation = Entity::new(world, slot);
            let timeline = animation.timeline().filter(|_| animation.may_animate(self));
            let Some(timeline) = timeline else { continue };
            let Playhead { progress, seconds, .. } = timeline.at(time);
            is_changing |= progress != Progress::Ended;
            let rank = match progress {
                Progress::Waiting => continue,
                Progress::Running => (true, timeline.start),
                Progress::Ended => (false, timeline.end.unwrap_or_default()),
            };
            for (mover, channel) in movers.iter_mut().zip(choices) {
                let Some((index, channel)) =
                    channel.and_then(|at| Some((at, animation.channel(at.into())?)))
                else {
                    continue;
                };
                let arrays = animation.arrays(channel);
                // An array that is still on its way will bring no event.
                is_changing |= arrays.is_none();
                let is_sound =
                    arrays.is_some_and(|[times, values]| channel.width(times.0, values.0).is_ok());
                let is_overwritten = !rank.0 && timeline.ended_by(self.stamp_of(channel.key));
                if is_sound && !is_overwritten && mover.is_none_or(|other| other.rank <= rank) {
                    *mover = Some(Mover { rank, animation, channel: index, seconds });
                }
            }
        }
        (movers, is_changing)
    }

    /// An animation gives nobody a say over what only its maker or its guardian may change.
    fn may_animate(self, target: Self) -> bool {
        match target.guardian() {
            None => !target.id().is_ephemeral() || self.id().creator() == target.id().creator(),
            guardian => self.guardian() == guardian,
        }
    }

    fn timeline_within(self, duration: Option<f64>) -> Option<Timeline> {
        let schedule = self.world().animations.schedules.get(&self.slot())?;
        Some(schedule.timeline(self.stamped(property(PLAYBACK)).0, duration))
    }

    fn channel(self, index: usize) -> Option<&'a Channel> {
        self.world().animations.all.get(&self.slot())?.channels.get(index)?.as_ref()
    }

    fn arrays(self, channel: &'a Channel) -> Option<[Held<'a>; 2]> {
        self.world().arrays(channel, self.bytes_of(CHANNELS))
    }

    fn sample(self, index: usize, seconds: f64) -> Option<Sample> {
        let channel = self.channel(index)?;
        let [times, values] = self.arrays(channel)?;
        channel.sample(times, values, seconds)
    }

    fn stamp_of(self, part: Animated) -> Stamp {
        let row = &self.world().table[self.slot()];
        match part {
            Animated::Position => row.position_stamp,
            Animated::Rotation => row.rotation_stamp,
            Animated::Scale => self.stamped(Key::sole(RegisterKind::SCALE)).0,
            Animated::Weights => self.stamped(property("weights")).0,
        }
    }

    fn bytes_of(self, key: &str) -> &'a [u8] {
        self.stamped(property(key)).1
    }
}

impl World {
    /// Checks channels as [`define_animation`](crate::Editor::define_animation) would.
    pub fn check_channels(&self, channels: &[Value]) -> Result<(), AnimationError> {
        let mut bytes = Vec::new();
        Value::List(channels.into()).encode(&mut bytes)?;
        self.check_encoded_channels(&bytes).map(drop)
    }

    /// Returns the last of their times.
    pub(crate) fn check_encoded_channels(&self, bytes: &[u8]) -> Result<f64, AnimationError> {
        let check = |channel: Result<Channel, _>| {
            let channel = channel?;
            let arrays = self.arrays(&channel, bytes);
            let [times, values] =
                arrays.ok_or("it refers to no array of floats that is in view")?;
            channel.width(times.0, values.0)?;
            channel.sample(times, values, f64::MIN).ok_or("its first value is no rotation")?;
            Ok(Channel::last_time(times))
        };
        let mut channels = Channel::read_all(bytes)?.into_iter().map(check).enumerate();
        channels.try_fold(0.0, |latest: f64, (index, last)| {
            last.map(|last| latest.max(last)).map_err(|why| AnimationError::Channel(index, why))
        })
    }

    /// The times and the values of a channel that was read from `bytes`.
    fn arrays<'a>(&'a self, channel: &'a Channel, bytes: &'a [u8]) -> Option<[Held<'a>; 2]> {
        let find = |source: &'a Source| match source {
            Source::Own(array) => Some((array, bytes)),
            Source::Shared(id) => {
                let slot = self.row_of(*id)?;
                Some((self.animations.arrays.get(&slot)?, Entity::new(self, slot).bytes_of(ARRAY)))
            }
        };
        Some([find(&channel.times)?, find(&channel.values)?])
    }
}

pub(super) fn property(name: &str) -> Key<'_> {
    Key { kind: RegisterKind::PROPERTY, name }
}
