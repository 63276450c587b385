//! Joining the groups that are near, and leaving those that no longer are.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use glam::DVec3;

use crate::motion::HORIZON;
use crate::world::{Entity, Router};
use crate::{
    Aspect, Bounds, Duration, Error, Frame, GroupId, Instant, Pose, Transform, World, WorldTime,
};

/// A group is left only this much further out than it is joined, so that pacing up and down at
/// the edge of sight costs nothing.
const HYSTERESIS: f64 = 1.25;
/// The aura is looked at again once it has moved by this share of its radius.
const STEP: f64 = 0.05;
const LOOK_SPACING: Duration = Duration::from_millis(20);
/// How often bounds that move by dead reckoning are found again.
const DRIFT_SPACING: Duration = Duration::from_millis(100);
/// A group that is near again this soon after it was left was put far by what is in it.
const REBOUND: Duration = Duration::from_millis(500);
/// Such a group is kept until the aura has moved by this share of its radius.
const TETHER: f64 = 0.5;

/// Where a peer is and how far it sees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aura {
    centre: DVec3,
    radius: f64,
}

impl Aura {
    /// A sphere in the root's frame. A negative radius counts as zero.
    pub fn new(centre: DVec3, radius: f64) -> Result<Self, Error> {
        let finite = centre.is_finite() && radius.is_finite();
        finite.then_some(Self { centre, radius: radius.max(0.0) }).ok_or(Error::NotFinite)
    }

    /// Whether it is `earlier`, moved by at most this share of its radius.
    fn is_within(self, share: f64, earlier: Self) -> bool {
        let step = self.radius * share;
        self.radius == earlier.radius && self.centre.distance_squared(earlier.centre) <= step * step
    }
}

/// A group's bounds, and the frame that they are in unless that is the root's.
struct Region {
    group: GroupId,
    bounds: Bounds,
    frame: Option<alloc::boxed::Box<Transform>>,
}

impl Region {
    fn distance_squared(&self, point: DVec3) -> f64 {
        let nearest = match &self.frame {
            None => self.bounds.nearest_to(point),
            Some(frame) => {
                let position = self.bounds.nearest_to(frame.point_to_local(point));
                frame
                    .then(Transform {
                        pose: Pose { position, ..Pose::IDENTITY },
                        ..Transform::IDENTITY
                    })
                    .pose
                    .position
            }
        };
        nearest.distance_squared(point)
    }
}

/// Keeps the peer from joining and leaving a group without end, as it would if the carrier followed
/// an entity inside the group, and so were near only while that is out of view.
#[derive(Default)]
struct Rebounds {
    /// When each was left, and from where.
    left: BTreeMap<GroupId, (Instant, Aura)>,
    kept: BTreeMap<GroupId, Aura>,
}

impl Rebounds {
    fn steady(
        &mut self,
        now: Instant,
        aura: Aura,
        was_near: &BTreeSet<GroupId>,
        near: &mut BTreeSet<GroupId>,
    ) {
        self.left.retain(|group, &mut (then, from)| {
            let is_lately = now - then < REBOUND && aura.is_within(STEP * 2.0, from);
            self.kept.extend((is_lately && near.contains(group)).then_some((*group, aura)));
            is_lately
        });
        self.kept.retain(|_, &mut from| aura.is_within(TETHER, from));
        near.extend(self.kept.keys());
        self.left.extend(was_near.difference(near).map(|&group| (group, (now, aura))));
    }
}

#[derive(Default)]
pub(super) struct Sight {
    aura: Option<Aura>,
    /// The aura and the carriers' revision at the last look.
    seen: (Option<Aura>, Option<u64>),
    regions: Vec<Region>,
    next_look: Instant,
    /// While any region's frame is predicted, when to find it again and when it will have stopped.
    drift: Option<(Instant, Instant)>,
    rebounds: Rebounds,
}

impl Sight {
    pub(super) fn set(&mut self, aura: Option<Aura>) {
        self.aura = aura;
    }

    /// Whether the aura or the carriers have changed since the last look.
    pub(super) fn is_stale(&self, world: &World) -> bool {
        match (self.aura, self.seen) {
            (Some(now), (Some(then), revision)) => {
                !now.is_within(STEP, then) || revision != Some(world.carrier_revision())
            }
            (now, (then, _)) => now != then,
        }
    }

    pub(super) fn deadline(&self, world: &World) -> Instant {
        let drift = self.drift.map_or(Instant::NEVER, |(due, _)| due);
        if self.is_stale(world) { self.next_look } else { drift }
    }

    pub(super) fn look(&mut self, world: &mut World, now: Instant, time: WorldTime) {
        let revision = Some(world.carrier_revision());
        let changed = self.seen.1 != revision || self.seen.0.is_none();
        if changed || self.drift.is_some_and(|(due, _)| due <= now) {
            let (mut watched, mut predicted, mut animated) = (BTreeSet::new(), false, false);
            let carriers = world.visible_carriers().filter(|_| self.aura.is_some()).filter_map(
                |(entity, carrier)| {
                    entity.lineage().all(|above| watched.insert(above.slot()));
                    let location = entity.locate(time, Frame::World)?;
                    predicted |= location.predicted;
                    animated |= location.animated;
                    let frame = location.transform;
                    let frame = (frame != Transform::IDENTITY).then(|| frame.into());
                    Some(Region { group: carrier.group, bounds: carrier.bounds?, frame })
                },
            );
            self.regions = carriers.collect();
            let chains =
                |slot| Aspect::ALL.map(|aspect| Entity::new(world, slot).chain(aspect).skip(1));
            let leaders = watched.iter().copied().flat_map(chains).flatten().map(Entity::slot);
            watched.extend(Vec::from_iter(leaders));
            world.shards.watched = watched;
            // Extrapolation ends at the horizon, and an animation need never.
            let stops = self
                .drift
                .filter(|_| !changed && !animated)
                .map_or(now + HORIZON, |(_, stops)| stops);
            self.drift = (predicted && now < stops).then_some((now + DRIFT_SPACING, stops));
        }
        (self.seen, self.next_look) = ((self.aura, revision), now + LOOK_SPACING);

        let was_near = &world.shards.interest.near;
        let reaches = |aura: Aura, region: &Region| {
            // The margin covers the way that the aura may go before the next look.
            let reach = aura.radius
                * (STEP + if was_near.contains(&region.group) { HYSTERESIS } else { 1.0 });
            region.distance_squared(aura.centre) <= reach * reach
        };
        let near = self
            .regions
            .iter()
            .filter(|region| self.aura.is_some_and(|aura| reaches(aura, region)));
        let mut near: BTreeSet<_> = near.map(|region| region.group).collect();
        match self.aura {
            Some(aura) => self.rebounds.steady(now, aura, was_near, &mut near),
            None => self.rebounds = Rebounds::default(),
        }
        let changed: Vec<_> = near.symmetric_difference(was_near).copied().collect();
        world.shards.interest.near = near;
        changed.into_iter().for_each(|group| Router(world).review(group));
    }
}
