//! A tracker's few entities and keyed registers, and their part in each datagram.

use heapless::Vec;

use super::TrackerError;
use super::register::Register;
use super::scalar::Coded;
use crate::wire::{
    Buffer, Change, Enlist, Enlisted, Full, Grant, Granted, Key, Malformed, Placing, Position,
    Reader, RecordWriter, RegisterKind, Rotation, TRACKER_BODY, Write,
};
use crate::{EntityId, GroupId, Incarnation, Instant, Stamp, WorldTime};

const MAX_KEY: usize = 32;

pub(super) struct Entity<'a> {
    pub(super) path: &'a str,
    pub(super) place: Option<(EntityId, GroupId)>,
    /// Whether the sponsor has yet to answer for it, as it is now.
    pub(super) unanswered: bool,
    pub(super) refused: bool,
    pub(super) position: Option<Position>,
    pub(super) rotation: Option<Rotation>,
    /// While this is set, it is what the pose's register sends.
    pub(super) occluded: bool,
    pub(super) pose: Register,
}

pub(super) struct Keyed<'a> {
    entity: u8,
    pub(super) enlisted: Enlisted<'a>,
    /// `None` if the world's value was not told.
    pub(super) value: Option<Coded>,
    /// Whether the application has yet to be told of a change.
    pub(super) changed: bool,
    pub(super) register: Register,
}

pub(super) struct Holdings<'a, const ENTITIES: usize, const PROPERTIES: usize> {
    pub(super) entities: Vec<Entity<'a>, ENTITIES, u8>,
    pub(super) keyed: Vec<Keyed<'a>, PROPERTIES, u8>,
    /// Where the next report starts, so that on a slow link no entity starves.
    turn: u8,
}

impl<'a, const ENTITIES: usize, const PROPERTIES: usize> Holdings<'a, ENTITIES, PROPERTIES> {
    pub(super) const fn new() -> Self {
        Self { entities: Vec::new(), keyed: Vec::new(), turn: 0 }
    }

    pub(super) fn add_entity(&mut self, path: &'a str) -> Result<u8, TrackerError> {
        if let Some(known) = self.entities.iter().position(|entity| entity.path == path) {
            return Ok(known as u8);
        }
        if Enlist::MAX_LEN + path.len() > TRACKER_BODY {
            return Err(TrackerError::TooLong);
        }
        let entity = Entity {
            path,
            place: None,
            unanswered: true,
            refused: false,
            position: None,
            rotation: None,
            occluded: false,
            pose: Register::new(),
        };
        self.entities.push(entity).map_err(|_| TrackerError::Full)?;
        Ok(self.entities.len() as u8 - 1)
    }

    pub(super) fn add_keyed(
        &mut self,
        entity: u8,
        mut new: Enlisted<'a>,
    ) -> Result<u8, TrackerError> {
        let owner = self.entities.get_mut(usize::from(entity)).ok_or(TrackerError::NoSuchHandle)?;
        let (mut lens, mut at) = ([Enlist::MAX_LEN + owner.path.len(), Grant::MAX_LEN], None);
        let mut count = |enlisted: &Enlisted<'_>| {
            let [asking, answer] = enlisted.max_lens();
            lens = [lens[0] + asking, lens[1] + answer];
        };
        for (index, keyed) in self.keyed.iter().enumerate() {
            if keyed.entity == entity && keyed.enlisted.key == new.key {
                (at, new.followed) = (Some(index), new.followed || keyed.enlisted.followed);
            } else if keyed.entity == entity {
                count(&keyed.enlisted);
            }
        }
        count(&new);
        if new.key.name.len() > MAX_KEY || lens[0].max(lens[1]) > TRACKER_BODY {
            return Err(TrackerError::TooLong);
        }
        let index = at.unwrap_or(self.keyed.len());
        if let Some(keyed) = self.keyed.get_mut(index) {
            keyed.enlisted = new;
        } else {
            let (value, register) = (Some(Coded::new()), Register::new());
            let keyed = Keyed { entity, enlisted: new, value, changed: false, register };
            self.keyed.push(keyed).map_err(|_| TrackerError::Full)?;
        }
        owner.unanswered = true;
        Ok(index as u8)
    }

    pub(super) fn on_new_epoch(&mut self, old_time: WorldTime, new_time: WorldTime) {
        for entity in &mut self.entities {
            entity.place = None;
            entity.pose.on_new_epoch(old_time, new_time);
        }
        self.keyed.iter_mut().for_each(|keyed| keyed.register.on_new_epoch(old_time, new_time));
    }

    pub(super) fn write_keys(&self, entity: u8, body: &mut impl Buffer) {
        let own = self.keyed.iter().filter(|keyed| keyed.entity == entity);
        own.for_each(|keyed| body.put(&keyed.enlisted));
    }

    /// Returns whether that gave the entity its first place.
    pub(super) fn on_grant(
        &mut self,
        now: Instant,
        grant: &Grant,
        mut keys: Reader<'_>,
    ) -> Result<bool, Malformed> {
        let entity = self.entities.get_mut(usize::from(grant.entity)).ok_or(Malformed::Limit)?;
        entity.refused = matches!(grant.placing, Placing::Refused);
        entity.unanswered = matches!(grant.placing, Placing::Pending);
        let Placing::At { creator, counter, group, posed } = grant.placing else {
            return Ok(false);
        };
        let id = EntityId::new(creator, counter);
        let before = entity.place.replace((id, GroupId::from_number(group)));
        let another = before.is_none_or(|(old, _)| old != id);
        entity.pose.on_granted(now, posed, another);
        for keyed in self.keyed.iter_mut().filter(|keyed| keyed.entity == grant.entity) {
            if keys.is_empty() {
                // The key was added after the enlistment that this answers.
                entity.unanswered = true;
                break;
            }
            let Granted { time, value } = keys.take()?;
            let untold = keyed.value.is_none() && time == keyed.register.time;
            if keyed.register.on_granted(now, time, another) || untold {
                let value = value.and_then(|value| Coded::from_slice(value).ok());
                keyed.changed |= keyed.enlisted.followed && value != keyed.value;
                keyed.value = value;
            }
        }
        Ok(before.is_none())
    }

    /// When the next report is due, if what is unsent goes at `bundle`, and for which group.
    pub(super) fn next_report(&self, bundle: Instant) -> (Instant, GroupId) {
        let mut next = (Instant::NEVER, GroupId::WORLD);
        for index in self.in_turn() {
            let entity = &self.entities[index];
            let Some((_, group)) = entity.place else {
                continue;
            };
            let own = self.keyed.iter().filter(|keyed| usize::from(keyed.entity) == index);
            let dues = own.map(|keyed| keyed.register.deadline(bundle));
            let due = dues.fold(entity.pose.deadline(bundle), Instant::min);
            if due < next.0 {
                next = (due, group);
            }
        }
        next
    }

    /// Writes what is unsent in `group`, and the repeats that are due by `horizon`, until the
    /// report is full.
    pub(super) fn write_report(
        &mut self,
        (me, group): (Incarnation, GroupId),
        (now, horizon): (Instant, Instant),
        report: &mut RecordWriter<'_, impl Buffer>,
    ) -> Result<(), Full> {
        for index in self.in_turn() {
            self.turn = index as u8;
            let entity = &mut self.entities[index];
            let Some((id, _)) = entity.place.filter(|&(_, own)| own == group) else {
                continue;
            };
            // Each register comes with its key and value, unless it is to send the pose.
            let occlusion =
                entity.occluded.then_some((Key::sole(RegisterKind::OCCLUDED), &[1][..]));
            let mut next = Some((&mut entity.pose, occlusion));
            let mut own = self.keyed.iter_mut().filter(|keyed| usize::from(keyed.entity) == index);
            while let Some((register, keyed)) = next {
                if register.deadline(now) <= horizon {
                    let change = match keyed {
                        Some((key, value)) => Change::Keyed(key, value),
                        None => Change::Pose(entity.position, entity.rotation),
                    };
                    report.write(&Write { id, stamp: Stamp::by(me, register.time), change })?;
                    register.on_sent(now);
                }
                next = own.next().map(|Keyed { enlisted, value, register, .. }| {
                    (register, Some((enlisted.key, value.as_deref().unwrap_or_default())))
                });
            }
            self.turn += 1;
        }
        Ok(())
    }

    fn in_turn(&self) -> impl Iterator<Item = usize> + use<ENTITIES, PROPERTIES> {
        let (turn, count) = (usize::from(self.turn), self.entities.len());
        (turn..turn + count).map(move |index| index % count)
    }
}
