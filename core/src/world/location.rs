//! Where an entity is at a given time, and in a given frame.

use super::Entity;
use super::links::blend;
use crate::{Duration, EntityId, Transform, WorldTime};

/// What a [`Location`] is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// The entity's parent.
    Parent,
    /// The root.
    World,
    /// Any other entity.
    Of(EntityId),
}

/// Where an entity is at some time.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Location {
    /// Its pose and scale.
    pub transform: Transform,
    /// Whether any pose that went into it changes with no event: it was extrapolated, or an
    /// animation of it has yet to end.
    pub predicted: bool,
    /// Whether an animation gave any pose or morph weights that went into it, or is about to.
    pub animated: bool,
    /// False if any pose that went into it has been [marked occluded](crate::Editor::occlude).
    pub valid: bool,
    /// How long before that time the entity's own pose was written, if it ever was. Where it takes
    /// its position or rotation from other entities, it is the latest of their poses.
    pub age: Option<Duration>,
}

pub(super) fn locate(entity: Entity<'_>, time: WorldTime, frame: Frame) -> Option<Location> {
    let own = in_parent(entity, time);
    let in_world = |entity: Entity<'_>, own: Location| {
        let ancestors = entity.lineage().skip(1).filter(|above| above.parent().is_some());
        ancestors
            .map(|above| in_parent(above, time))
            .fold(own, |inner, outer| inner.through(&outer, outer.transform.then(inner.transform)))
    };
    Some(match frame {
        Frame::Parent => own,
        Frame::World | Frame::Of(EntityId::ROOT) => in_world(entity, own),
        Frame::Of(id) => {
            let other = entity.world().entity(id)?;
            let (own, other) = (in_world(entity, own), in_world(other, in_parent(other, time)));
            own.through(&other, own.transform.relative_to(other.transform))
        }
    })
}

#[inline]
fn in_parent(entity: Entity<'_>, time: WorldTime) -> Location {
    let Some(leaders) = entity.leaders() else {
        return animated(entity, time);
    };
    let parts = leaders.map(|leader| animated(leader, time));
    let taken = [0, 1].into_iter().filter(|&part| leaders[part].slot() != entity.slot());
    let ages = taken.map(|part| parts[part].age);
    Location {
        transform: blend(parts.map(|part| part.transform)),
        predicted: parts.iter().any(|part| part.predicted),
        animated: parts.iter().any(|part| part.animated),
        valid: entity.is_pose_valid(),
        age: ages.reduce(|a, b| a.into_iter().chain(b).min()).unwrap_or(parts[0].age),
    }
}

#[inline]
fn animated(entity: Entity<'_>, time: WorldTime) -> Location {
    let mut location = unlinked(entity, time);
    if entity.world().animations.may_move(entity.id()) {
        entity.animate(&mut location, time);
    }
    location
}

pub(super) fn unlinked(entity: Entity<'_>, time: WorldTime) -> Location {
    let written = entity.pose_time();
    let history = entity.world().histories.get(&entity.slot());
    let (transform, predicted) =
        history.and_then(|history| history.at(time)).unwrap_or_else(|| {
            match (entity.motion(), written) {
                (Some(motion), Some(written)) if time > written && !motion.is_still() => {
                    (motion.extrapolate(entity.transform(), time - written), true)
                }
                _ => (entity.transform(), false),
            }
        });
    let age = written.map(|written| time - written);
    Location { transform, predicted, animated: false, valid: !entity.is_occluded(), age }
}

impl Location {
    fn through(self, other: &Self, transform: Transform) -> Self {
        let (predicted, valid) = (self.predicted || other.predicted, self.valid && other.valid);
        Self { transform, predicted, animated: self.animated || other.animated, valid, ..self }
    }
}
