//! What every reader produces: tracks, and frames that give each track a sample.

use std::time::Duration;

use glam::{DVec3, Quat};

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

/// A whole recording, with at least one frame, in which time never runs backwards.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    pub(crate) tracks: Vec<Track>,
    pub(crate) times: Vec<Duration>,
    /// Frame after frame, one for each track that moves.
    pub(crate) positions: Vec<DVec3>,
    /// Frame after frame, one for each track that turns.
    pub(crate) rotations: Vec<Quat>,
    pub(crate) ignored_columns: Vec<String>,
}

impl Recording {
    pub(crate) fn new(tracks: Vec<Track>) -> Self {
        Self {
            tracks,
            times: Vec::new(),
            positions: Vec::new(),
            rotations: Vec::new(),
            ignored_columns: Vec::new(),
        }
    }

    /// The tracks, parents first.
    pub fn tracks(&self) -> &[Track] {
        &self.tracks
    }

    /// The frames, in order.
    pub fn frames(&self) -> impl ExactSizeIterator<Item = Frame<'_>> + DoubleEndedIterator {
        let moving = self.positions.len() / self.times.len();
        let turning = self.rotations.len() / self.times.len();
        self.times.iter().enumerate().map(move |(i, &time)| Frame {
            time,
            tracks: &self.tracks,
            positions: &self.positions[i * moving..][..moving],
            rotations: &self.rotations[i * turning..][..turning],
        })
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
}

impl<'a> Frame<'a> {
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
