//! What every reader produces: tracks, and frames that give each track a sample; or
//! for a tree, frames of changes.

use std::time::Duration;

use glam::{DVec3, Quat, Vec3};

use crate::convention::Unit;

/// One thing that a recording moves: a joint of a skeleton, or the only body of a trajectory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Track {
    /// The joint's name. A trajectory has none.
    pub name: Option<String>,
    /// The index of the parent's track, which is always an earlier one.
    pub parent: Option<usize>,
    /// Where a joint sits in its parent when frames do not say.
    pub offset: DVec3,
    /// Whether frames give it a position.
    pub moves: bool,
    /// Whether frames give it a rotation.
    pub turns: bool,
}

/// What one frame says of one track, relative to the track's parent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// Present if the track [moves](Track::moves). Always finite.
    pub position: Option<DVec3>,
    /// Present if the track [turns](Track::turns). Always finite and never zero.
    pub rotation: Option<Quat>,
}

/// What one row of a tree's table says of one entity.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Which entity: 0 for the top, and then counting in the order in which they appear.
    pub entity: usize,
    /// Where it is, if it has just appeared, been moved or been renamed.
    pub home: Option<Box<Home>>,
    /// Its pose.
    pub sample: Sample,
    /// Its scale, if the table has one.
    pub scale: Option<Vec3>,
    /// Whether it is there.
    pub state: State,
}

/// An entity's place in a tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Home {
    /// The entity above it, which is there by now and is not under it.
    pub parent: usize,
    /// Its name.
    pub name: String,
}

/// Whether one of a tree's entities is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It is, at this pose.
    Valid,
    /// It is, but its pose is not to be trusted.
    Occluded,
    /// It has left the tree, after all that was under it. Only the top may come back.
    Gone,
}

impl State {
    pub(crate) const ALL: [Self; 3] = [Self::Valid, Self::Occluded, Self::Gone];

    pub(crate) fn word(self) -> &'static str {
        ["valid", "occluded", "gone"][self as usize]
    }
}

/// A whole recording, with at least one frame, in which time never runs backwards.
#[derive(Clone, Debug)]
pub struct Recording {
    pub(crate) tracks: Vec<Track>,
    pub(crate) times: Vec<Duration>,
    /// Frame after frame, one for each track that moves.
    pub(crate) positions: Vec<DVec3>,
    /// Frame after frame, one for each track that turns.
    pub(crate) rotations: Vec<Quat>,
    /// A tree's, and where each frame's begin.
    pub(crate) changes: Vec<Change>,
    pub(crate) change_starts: Vec<usize>,
    pub(crate) ignored_columns: Vec<String>,
    /// Where a header has a quaternion's scalar part, if it names one.
    pub(crate) header_has_w_first: Option<bool>,
    /// The unit that a header names, from which the positions have been converted.
    pub(crate) header_unit: Option<Unit>,
    /// Whether rotations were read from four columns that had no names.
    pub(crate) has_unnamed_quaternions: bool,
}

/// Recordings are equal if they play the same, however their files were laid out.
impl PartialEq for Recording {
    fn eq(&self, other: &Self) -> bool {
        (&self.tracks, &self.times, &self.positions, &self.rotations)
            == (&other.tracks, &other.times, &other.positions, &other.rotations)
            && (&self.changes, &self.change_starts) == (&other.changes, &other.change_starts)
    }
}

impl Recording {
    pub(crate) fn new(tracks: Vec<Track>) -> Self {
        Self {
            tracks,
            times: Vec::new(),
            positions: Vec::new(),
            rotations: Vec::new(),
            changes: Vec::new(),
            change_starts: Vec::new(),
            ignored_columns: Vec::new(),
            header_has_w_first: None,
            header_unit: None,
            has_unnamed_quaternions: false,
        }
    }

    /// The tracks, parents first. A tree has none, but [changes](Frame::changes).
    pub fn tracks(&self) -> &[Track] {
        &self.tracks
    }

    /// The frames, in order.
    pub fn frames(&self) -> impl ExactSizeIterator<Item = Frame<'_>> + DoubleEndedIterator {
        (0..self.times.len()).map(|index| self.frame(index))
    }

    pub(crate) fn frame(&self, index: usize) -> Frame<'_> {
        let moving = self.positions.len() / self.times.len();
        let turning = self.rotations.len() / self.times.len();
        let start = |index| self.change_starts.get(index).copied().unwrap_or(self.changes.len());
        Frame {
            time: self.times[index],
            tracks: &self.tracks,
            positions: &self.positions[index * moving..][..moving],
            rotations: &self.rotations[index * turning..][..turning],
            changes: &self.changes[start(index)..start(index + 1)],
        }
    }

    /// The time from the first frame to the last.
    pub fn duration(&self) -> Duration {
        self.times.last().copied().unwrap_or_default()
    }

    /// The header's names for the columns that were not read. Tell the user: one may be a
    /// rotation in a form that is not understood.
    pub fn ignored_columns(&self) -> &[String] {
        &self.ignored_columns
    }
}

/// One instant of a recording.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// The time since the first frame.
    pub time: Duration,
    tracks: &'a [Track],
    positions: &'a [DVec3],
    rotations: &'a [Quat],
    changes: &'a [Change],
}

impl<'a> Frame<'a> {
    /// What happens to a tree at this instant, in order.
    pub fn changes(&self) -> &'a [Change] {
        self.changes
    }

    /// One sample for each track, in the order of [`Recording::tracks`].
    pub fn samples(&self) -> impl Iterator<Item = Sample> + use<'a> {
        let mut positions = self.positions.iter().copied();
        let mut rotations = self.rotations.iter().copied();
        self.tracks.iter().map(move |track| Sample {
            position: track.moves.then(|| positions.next()).flatten(),
            rotation: track.turns.then(|| rotations.next()).flatten(),
        })
    }
}
