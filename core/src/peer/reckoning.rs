//! The writer's side of dead reckoning: which samples to send.

use super::editor::Editor;
use crate::motion::{HORIZON, Motion};
use crate::wire::{Change, Key, Moving, Position, RegisterKind, Rotation};
use crate::world::{Entity, Slot};
use crate::{Duration, EntityId, Error, Stamp, Transform, WorldTime};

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
    let mut sample = reckoner.last_sample(entity).unwrap_or(entity.transform());
    reckoner.note_written(entity);
    change(&mut sample);
    reckoner.estimator.observe(time, sample);
    reckoner.rest_at = time + (reckoner.estimator.interval() * 3).clamp(SHORTEST_REST, HORIZON);
    editor.author.rest_at = editor.author.rest_at.min(reckoner.rest_at);

    // The replica predicts just as every reader's does.
    let predicted = Some(entity.locate_unlinked(time)).filter(|location| {
        // A motion is renewed in good time, since readers stop at the horizon.
        let running_out = |age| location.predicted && age > HORIZON * 3 / 4;
        location.valid && location.age.is_some_and(|age| !running_out(age))
    });
    if predicted.is_some_and(|predicted| reckoner.tolerance.allows(predicted.transform, sample)) {
        return Ok(());
    }
    let motion = reckoner.estimator.estimate(&reckoner.tolerance);
    // The next sample to stray is never far behind, so the loss of this one can wait to be found.
    let group = editor.world.group_of(slot);
    let urgent = editor.groups.outbox(group).urgent;
    send(editor, slot, sample, motion)?;
    editor.groups.outbox(group).urgent = urgent;
    let entity = Entity::new(editor.world, slot);
    editor.author.reckoners.entry(entity.id()).and_modify(|reckoner| {
        reckoner.note_written(entity);
        reckoner.has_sent_motion = !motion.is_still();
    });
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

/// Rests the entities that have gone out of view, before their group is handed over.
pub(super) fn rest_unseen(editor: &mut Editor<'_>) {
    let unseen = editor.author.reckoners.keys().filter(|&&id| editor.world.entity(id).is_none());
    unseen.copied().collect::<alloc::vec::Vec<_>>().into_iter().for_each(|id| rest(editor, id));
}

/// Sends an entity's last sample as the one that it stays at, unless readers hold it already.
pub(super) fn rest(editor: &mut Editor<'_>, id: EntityId) {
    let Some(reckoner) = editor.author.reckoners.get_mut(&id) else {
        return;
    };
    let entity = editor.world.row_of(id).map(|slot| Entity::new(editor.world, slot));
    let sample = entity.and_then(|entity| reckoner.last_sample(entity));
    reckoner.rest_at = WorldTime::NEVER;
    let (Some(entity), Some(sample)) = (entity, sample) else {
        return;
    };
    let slot = entity.slot();
    let astray = core::mem::take(&mut reckoner.has_sent_motion)
        || entity.transform() != sample
        || entity.motion().is_some_and(|motion| !motion.is_still());
    if astray {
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
    editor.transaction(|editor| {
        let lead = (editor.stamp(Stamp::UNWRITTEN).time() - editor.time).min(HORIZON);
        let mut moving = heapless::Vec::<u8, 96>::new();
        Moving { epoch_tag: editor.world.epoch_tag, lead, motion }.write(&mut moving);
        editor.write(slot, Change::Pose(Some(position), Some(rotation)))?;
        if Entity::new(editor.world, slot).scale() != sample.scale {
            editor.write_scale(slot, sample.scale)?;
        }
        editor.write(slot, Change::Keyed(Key::sole(RegisterKind::MOTION), &moving))
    })
}
