//! Turning the core's events into frames: what has changed, and where all that moves now is.

use alloc::collections::{BTreeSet, VecDeque};
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use dive_core::{
    Entity, EntityId, Event, Grab, Instant, Location, Peer, Transform, World, WorldTime,
};
use serde::Serialize;

use crate::easing::{ABANDONED_AFTER, Easing};
use crate::handles::{Handle, Handles};
use crate::rosters::Rosters;

/// So many updates in a row are a tracker's, and no user's edits.
const STREAM: u8 = 10;
/// The most entities that a skeleton is taken to have.
const MAX_BONES: usize = 512;

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Change {
    pub(crate) kind: &'static str,
    pub(crate) entity: Handle,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<String>,
}

#[derive(Default, Serialize)]
pub(crate) struct Frame {
    time: f64,
    pub(crate) changes: Vec<Change>,
    /// Of the entities whose morph weights an animation gives, or has ceased to.
    weights: Vec<(Handle, Option<Vec<f64>>)>,
    #[serde(skip)]
    pub(crate) handles: Vec<Handle>,
    #[serde(skip)]
    pub(crate) transforms: Vec<[f64; 10]>,
    #[serde(skip)]
    pub(crate) stale: Vec<u8>,
}

#[derive(Clone, Default)]
struct Row {
    easing: Option<Easing>,
    /// Whether it is among those that move.
    is_listed: bool,
    has_weights: bool,
}

pub(crate) struct Mirror {
    pub(crate) handles: Handles,
    pub(crate) rosters: Rosters,
    /// The entities that carry a group.
    pub(crate) carriers: BTreeSet<EntityId>,
    /// What the page itself has posed since the last frame, which must not lag behind its hand.
    pub(crate) posed_here: BTreeSet<EntityId>,
    rows: Vec<Row>,
    moving: Vec<Handle>,
    /// Streams that have stopped, and the time of the last update of each.
    stopped: VecDeque<(Handle, WorldTime)>,
    /// Of this frame, and of the one before.
    time: WorldTime,
    shown_at: WorldTime,
    frame: Frame,
}

impl Mirror {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            handles: Handles::new(seed),
            rosters: Rosters::default(),
            carriers: BTreeSet::new(),
            posed_here: BTreeSet::new(),
            rows: Vec::new(),
            moving: Vec::new(),
            stopped: VecDeque::new(),
            time: WorldTime::ZERO,
            shown_at: WorldTime::ZERO,
            frame: Frame::default(),
        }
    }

    pub(crate) fn advance(&mut self, peer: &mut Peer, now: Instant) -> &Frame {
        let time = peer.world_time_at(now).unwrap_or(WorldTime::ZERO);
        (self.shown_at, self.time) = (self.time, time);
        if time < self.shown_at {
            // Another clock has won, and fades that were timed by the old one would never end.
            self.shown_at = time;
            self.stopped.clear();
            for handle in self.moving.clone() {
                self.handles.id(handle).inspect(|&id| self.place(peer.world(), id, handle));
            }
        }
        self.handles.begin_frame();
        self.frame.changes.clear();
        while let Some(event) = peer.next_event() {
            self.take(peer.world(), &event);
        }
        self.posed_here.clear();
        self.distrust_silent(peer.world());
        self.frame.time = time.as_micros() as f64 / 1e6;
        self.pose_all(peer.world());
        &self.frame
    }

    fn take(&mut self, world: &World, event: &Event) {
        let id = event.id();
        let entity = match (self.handles.of_next(id), event) {
            (Some(handle), _) => handle,
            (None, Event::Added(_)) => self.handles.insert(id),
            (None, _) => return,
        };
        let (kind, key) = match event {
            Event::Posed(_) => return self.ease(world, id, entity),
            Event::Added(_) | Event::Moved(_) => {
                self.place(world, id, entity);
                match world.entity(id).and_then(|entity| entity.carried_group()) {
                    Some(_) => self.carriers.insert(id),
                    None => self.carriers.remove(&id),
                };
                (if matches!(event, Event::Added(_)) { "added" } else { "moved" }, None)
            }
            Event::Removed(_) | Event::Hidden(_) => {
                self.handles.remove(id);
                self.carriers.remove(&id);
                ("removed", None)
            }
            Event::Typed(_) => ("typed", None),
            Event::Linked(_) => ("linked", None),
            Event::Grabbed(_) => ("grabbed", None),
            Event::Property(_, key) => ("property", Some(key.to_string())),
            _ => return,
        };
        match kind {
            "added" | "typed" => self.rosters.review(entity, world.entity(id)),
            "removed" => self.rosters.review(entity, None),
            _ => {}
        }
        self.frame.changes.push(Change { kind, entity, key });
    }

    /// Shows an entity where it is, at once.
    fn place(&mut self, world: &World, id: EntityId, handle: Handle) {
        let location = locate(world, id, self.time);
        self.moving_row(handle).easing = location.map(Easing::at);
    }

    fn ease(&mut self, world: &World, id: EntityId, handle: Handle) {
        let (time, shown_at, is_own) = (self.time, self.shown_at, self.posed_here.contains(&id));
        match (&mut self.moving_row(handle).easing, locate(world, id, time)) {
            (Some(easing), Some(target)) if !is_own => {
                let then = target.predicted.then(|| locate(world, id, shown_at)).flatten();
                easing.retarget(target, then.unwrap_or(target).transform, shown_at);
                let is_held = |entity: Entity<'_>| entity.grab() != Grab::Free;
                if easing.run == STREAM && world.entity(id).is_some_and(is_held) {
                    easing.run = 0;
                }
            }
            (easing, target) => *easing = target.map(Easing::at),
        }
    }

    /// A tracker's entity outlives it. Anything with a look of its own may just have come to rest.
    fn distrust_silent(&mut self, world: &World) {
        let is_bare = |entity: Entity<'_>| {
            let mut types = entity.subtree().take(MAX_BONES).flat_map(Entity::types);
            !entity.id().is_ephemeral() && !types.any(|name| name.starts_with("a3dl:"))
        };
        while let Some(&(handle, since)) = self.stopped.front()
            && self.time - since > ABANDONED_AFTER
        {
            self.stopped.pop_front();
            if let Some(easing) = &mut self.rows[handle as usize].easing
                && easing.since == since
                && self.handles.id(handle).and_then(|id| world.entity(id)).is_some_and(is_bare)
            {
                easing.distrust();
                self.moving_row(handle);
            }
        }
    }

    fn moving_row(&mut self, handle: Handle) -> &mut Row {
        if self.rows.len() <= handle as usize {
            self.rows.resize(handle as usize + 1, Row::default());
        }
        let row = &mut self.rows[handle as usize];
        if !core::mem::replace(&mut row.is_listed, true) {
            self.moving.push(handle);
        }
        row
    }

    fn pose_all(&mut self, world: &World) {
        let Self { handles, rows, moving, stopped, frame, time, .. } = self;
        frame.handles.clear();
        frame.transforms.clear();
        frame.stale.clear();
        frame.weights.clear();
        moving.retain(|&handle| {
            let row = &mut rows[handle as usize];
            row.is_listed = false;
            if let (Some(id), Some(easing)) = (handles.id(handle), &mut row.easing) {
                row.is_listed = easing.advance(*time, || locate(world, id, *time));
                if !row.is_listed && easing.run >= STREAM {
                    stopped.push_back((handle, easing.since));
                }
                frame.handles.push(handle);
                frame.transforms.push(numbers(easing.shown));
                frame.stale.push(easing.is_stale().into());
                if easing.is_animated() || row.has_weights {
                    let weights = world.entity(id).and_then(|it| it.animated_weights(*time));
                    let had_weights = core::mem::replace(&mut row.has_weights, weights.is_some());
                    frame
                        .weights
                        .extend((had_weights || row.has_weights).then_some((handle, weights)));
                }
            }
            row.is_listed
        });
    }
}

fn locate(world: &World, id: EntityId, time: WorldTime) -> Option<Location> {
    world.entity(id)?.locate(time, dive_core::Frame::Parent)
}

fn numbers(Transform { pose, scale }: Transform) -> [f64; 10] {
    let (p, [x, y, z, w], s) =
        (pose.position, pose.rotation.to_array().map(f64::from), scale.as_dvec3());
    [p.x, p.y, p.z, x, y, z, w, s.x, s.y, s.z]
}
