//! What dead reckoning saves on real recordings, and what a reader loses by it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use dive_core::{Editor, EntityId, Frame, Pose, Tolerance};
use dive_recordings::Recording;

use super::replay::{Link, QUIET, recordings};
use super::skeleton;
use crate::row::{Row, Target};

const METRES: f64 = 0.01;
const DEGREES: f64 = 1.0;

pub fn rows() -> Result<Vec<Row>> {
    let mut rows = skeleton::rows()?;
    for path in recordings("txt")? {
        eprintln!("measuring {}", path.display());
        rows.extend(measure(&path).with_context(|| path.display().to_string())?);
    }
    Ok(rows)
}

fn measure(path: &Path) -> Result<[Row; 6]> {
    let recording = Recording::open(path).map_err(anyhow::Error::msg)?;
    let ((mut link, entity), (mut idle, _)) = (Link::new(tracker)?, Link::new(tracker)?);
    let (start, mut last) = (link.now, Pose::IDENTITY);
    let (mut metres, mut degrees) = (0.0_f64, 0.0_f64);
    for frame in recording.frames() {
        let sample = frame.samples().next().context("it has no track")?;
        last = Pose::new(sample.position.unwrap_or_default(), sample.rotation.unwrap_or_default());
        link.write(start + frame.time.into(), |editor| editor.set_pose(entity, last))?;
        let seen = locate(&link, entity)?;
        let [seen_turn, turn] = [seen, last].map(|pose| pose.rotation.as_dquat().normalize());
        metres = metres.max(seen.position.distance(last.position));
        degrees = degrees.max(seen_turn.angle_between(turn).to_degrees());
    }
    link.wait_until(link.now + QUIET)?;
    idle.wait_until(link.now)?;
    ensure!(locate(&link, entity)? == last, "the reader did not end on the last pose");

    let (samples, sent) = (recording.frames().len() as f64, link.traffic.sent - idle.traffic.sent);
    let name = path.file_stem().unwrap_or_default().display();
    let row = |figure, unit, value: f64| {
        Row::new(format!("dead reckoning, {name}: {figure}"), unit, value)
    };
    Ok([
        row("samples", "", samples),
        row("datagrams", "", sent),
        row("saving, all datagrams", "×", samples / sent).target(Target::AtLeast(8.0)),
        row("saving, updates alone", "×", samples / link.traffic.updates),
        row("greatest error of position", "mm", metres * 1e3).target(Target::AtMost(METRES * 1e3)),
        row("greatest error of rotation", "°", degrees).target(Target::AtMost(DEGREES)),
    ])
}

fn tracker(editor: &mut Editor<'_>) -> Result<EntityId> {
    let entity = editor.ensure_path("/tracker")?;
    editor.set_tolerance(entity, Tolerance::new(METRES, DEGREES))?;
    Ok(entity)
}

/// Where the reader has the entity now.
fn locate(link: &Link, entity: EntityId) -> Result<Pose> {
    let peer = &link.reader.peer;
    let time = peer.world_time_at(link.now).context("the reader has no world time")?;
    let location = peer.world().entity(entity).and_then(|e| e.locate(time, Frame::Parent));
    Ok(location.context("the reader lacks the entity")?.transform.pose)
}
