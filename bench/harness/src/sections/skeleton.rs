//! What a joint costs on the wire, when a skeleton is played at the speed of its recording.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use dive_core::{Editor, EntityId, Error, Pose, Quat};
use dive_recordings::{Frame, Recording, Track};

use super::replay::{Link, recordings};
use crate::row::{Row, Target};

pub fn rows() -> Result<Vec<Row>> {
    let row = |path: &Path| measure(path).with_context(|| path.display().to_string());
    recordings("bvh")?.iter().map(|path| row(path)).collect()
}

fn measure(path: &Path) -> Result<Row> {
    eprintln!("measuring {}", path.display());
    let recording = Recording::open(path).map_err(anyhow::Error::msg)?;
    let (mut link, joints) = Link::new(|editor| build(editor, recording.tracks()))?;
    let (start, mut updates) = (link.now, 0);
    for (number, frame) in recording.frames().enumerate() {
        // As `dive play` does.
        let write = |editor: &mut Editor<'_>| editor.transaction(|e| pose(e, &joints, frame));
        link.write(start + frame.time.into(), write)?;
        for (&joint, sample) in joints.iter().zip(frame.samples()) {
            let held = link.reader.peer.world().entity(joint).context("a joint is missing")?.pose();
            let played = Pose::new(
                sample.position.unwrap_or(held.position),
                sample.rotation.unwrap_or(held.rotation),
            );
            ensure!(held == played, "the reader lacks frame {number}");
            updates += usize::from(sample.position.is_some() || sample.rotation.is_some());
        }
    }
    let figure = format!("wire bytes, skeleton {}", path.file_stem().unwrap_or_default().display());
    let bytes = link.traffic.both_ways.wire_bytes() as f64 / updates as f64;
    Ok(Row::new(figure, "B/joint", bytes).target(Target::AtMost(32.0)))
}

/// Makes the joints, at rest.
fn build(editor: &mut Editor<'_>, tracks: &[Track]) -> Result<Vec<EntityId>> {
    let top = editor.ensure_path("/take")?;
    let mut joints = Vec::new();
    for track in tracks {
        let parent = track.parent.map_or(top, |parent| joints[parent]);
        let joint = editor.ensure(parent, track.name.as_ref().context("a joint has no name")?)?;
        editor.set_pose(joint, Pose::new(track.offset, Quat::IDENTITY))?;
        joints.push(joint);
    }
    Ok(joints)
}

fn pose(editor: &mut Editor<'_>, joints: &[EntityId], frame: Frame<'_>) -> Result<(), Error> {
    joints.iter().zip(frame.samples()).try_for_each(|(&joint, sample)| {
        match (sample.position, sample.rotation) {
            (Some(position), Some(rotation)) => {
                editor.set_pose(joint, Pose::new(position, rotation))
            }
            (Some(position), None) => editor.set_position(joint, position),
            (None, Some(rotation)) => editor.set_rotation(joint, rotation),
            (None, None) => Ok(()),
        }
    })
}
