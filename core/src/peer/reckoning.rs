//! The writer's side of dead reckoning: which samples to send.

use super::editor::Editor;
use crate::motion::Motion;
use crate::wire::{Change, Key, Moving, Position, RegisterKind, Rotation};
use crate::world::{Entity, Slot};
use crate::{Duration, EntityId, Error, Frame, Transform, WorldTime};

/// An entity has come to rest when samples stop for this long, or for three of their intervals.
const SHORTEST_REST: Duration = Duration::from_millis(100);

/// Takes a sample, made by changing the last one, and sends it if the prediction has strayed.
pub(super) fn observe(
    editor: &mut Editor<'_>,
    slot: Slot,
    change: impl FnOnce(&mut Transform),
) -> Result<(), Error> {
    let (entity, time) = (Entity::new(editor.world, slot), editor.time);
    let Some(reckoner) = editor.author.reckoners.get_mut(&entity.id()) else {
        return Ok(());
    };
    let moving = reckoner.estimator.latest().filter(|_| reckoner.rest_at != WorldTime::NEVER);
    let mut sample = moving.map_or(entity.transform(), |(_, sample)| sample);
    change(&mut sample);
    reckoner.estimator.observe(time, sample);
    reckoner.rest_at = time + SHORTEST_REST.max(reckoner.estimator.interval() * 3);
    editor.author.rest_at = editor.author.rest_at.min(reckoner.rest_at);

    // The replica predicts just as every reader's does.
    let predicted = entity
        .locate(time, Frame::Parent)
        .filter(|location| location.valid && location.age.is_some());
    if predicted.is_some_and(|predicted| reckoner.tolerance.allows(predicted.transform, sample)) {
        return Ok(());
    }
    let motion = reckoner.estimator.estimate(&reckoner.tolerance);
    // The next sample to stray is never far behind, so the loss of this one can wait to be found.
    let group = editor.world.group_of(slot);
    let urgent = editor.groups.outbox(group).urgent;
    send(editor, slot, sample, motion)?;
    editor.groups.outbox(group).urgent = urgent;
    Ok(())
}

/// Sends the last sample of each entity whose samples had stopped by `time`.
pub(super) fn rest_all(editor: &mut Editor<'_>, time: WorldTime) {
    let reckoners = editor.author.reckoners.iter();
    let due = reckoners.filter(|(_, reckoner)| reckoner.rest_at <= time).map(|(&id, _)| id);
    for id in due.collect::<alloc::vec::Vec<_>>() {
        rest(editor, id);
    }
    let times = editor.author.reckoners.values().map(|reckoner| reckoner.rest_at);
    editor.author.rest_at = times.fold(WorldTime::NEVER, WorldTime::min);
}

/// Sends an entity's last sample as the one that it stays at, unless readers hold it already.
pub(super) fn rest(editor: &mut Editor<'_>, id: EntityId) {
    let Some(reckoner) = editor.author.reckoners.get_mut(&id) else {
        return;
    };
    let moving = core::mem::replace(&mut reckoner.rest_at, WorldTime::NEVER) != WorldTime::NEVER;
    let (Some((_, sample)), Some(slot)) =
        (reckoner.estimator.latest().filter(|_| moving), editor.world.slot(id))
    else {
        return;
    };
    let entity = Entity::new(editor.world, slot);
    if entity.transform() != sample || entity.motion().is_some_and(|motion| !motion.is_still()) {
        // The pose itself needs no memory, so it goes even if the rest is refused.
        let _ = send(editor, slot, sample, Motion::default());
    }
}

fn send(
    editor: &mut Editor<'_>,
    slot: Slot,
    sample: Transform,
    motion: Motion,
) -> Result<(), Error> {
    let position = Position::new(sample.pose.position, editor.author.precision)?;
    let rotation = Rotation::new(sample.pose.rotation, editor.author.precision)?;
    let mut moving = heapless::Vec::<u8, 80>::new();
    Moving { epoch_tag: editor.world.epoch_tag, motion }.write(&mut moving);
    editor.transaction(|editor| {
        editor.write(slot, Change::Pose(Some(position), Some(rotation)))?;
        if Entity::new(editor.world, slot).scale() != sample.scale {
            editor.write_scale(slot, sample.scale)?;
        }
        editor.write(slot, Change::Keyed(Key::sole(RegisterKind::MOTION), &moving))
    })
}
