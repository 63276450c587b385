//! Turning the core's events into frames: what has changed, and where all that moves now is.

use alloc::collections::BTreeSet;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use dive_core::{EntityId, Event, Instant, Location, Peer, Transform, World, WorldTime};
use serde::Serialize;

use crate::easing::Easing;
use crate::handles::{Handle, Handles};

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
}

pub(crate) struct Mirror {
    pub(crate) handles: Handles,
    /// The entities that carry a group.
    pub(crate) carriers: BTreeSet<EntityId>,
    /// What the page itself has posed since the last frame, which must not lag behind its hand.
    pub(crate) posed_here: BTreeSet<EntityId>,
    rows: Vec<Row>,
    moving: Vec<Handle>,
    time: WorldTime,
    frame: Frame,
}

impl Mirror {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            handles: Handles::new(seed),
            carriers: BTreeSet::new(),
            posed_here: BTreeSet::new(),
            rows: Vec::new(),
            moving: Vec::new(),
            time: WorldTime::ZERO,
            frame: Frame::default(),
        }
    }

    pub(crate) fn advance(&mut self, peer: &mut Peer, now: Instant) -> &Frame {
        let time = peer.world_time_at(now).unwrap_or(WorldTime::ZERO);
        if time < self.time {
            // Another clock has won, and fades that were timed by the old one would never end.
            self.time = time;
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
        self.time = time;
        self.frame.time = time.as_micros() as f64 / 1e6;
        self.pose_all(peer.world());
        &self.frame
    }

    fn take(&mut self, world: &World, event: &Event) {
        let id = event.id();
        let entity = match (self.handles.of(id), event) {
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
        self.frame.changes.push(Change { kind, entity, key });
    }

    /// Shows an entity where it is, at once.
    fn place(&mut self, world: &World, id: EntityId, handle: Handle) {
        let location = locate(world, id, self.time);
        self.moving_row(handle).easing = location.map(Easing::at);
    }

    fn ease(&mut self, world: &World, id: EntityId, handle: Handle) {
        let (time, is_own) = (self.time, self.posed_here.contains(&id));
        match (&mut self.moving_row(handle).easing, locate(world, id, time)) {
            (Some(easing), Some(target)) if !is_own => easing.retarget(target, time),
            (easing, target) => *easing = target.map(Easing::at),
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
        let Self { handles, rows, moving, frame, time, .. } = self;
        frame.handles.clear();
        frame.transforms.clear();
        frame.stale.clear();
        moving.retain(|&handle| {
            let row = &mut rows[handle as usize];
            row.is_listed = false;
            if let (Some(id), Some(easing)) = (handles.id(handle), &mut row.easing) {
                row.is_listed = easing.advance(*time, || locate(world, id, *time));
                frame.handles.push(handle);
                frame.transforms.push(numbers(easing.shown));
                frame.stale.push(easing.is_stale().into());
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
