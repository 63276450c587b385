//! Feeding a recording into a world.

use std::collections::HashSet;
use std::time::Duration;

use dive_std::check_name;
use dive_std::{EditError, Editor, EntityId, Host, Pose, Quat, Tolerance, Vec3};

use crate::schedule::Schedule;
use crate::{Change, Home, Recording, Sample, State};

/// So many of a tree's changes are sure to fit one transaction.
const CHANGES_AT_ONCE: usize = 1_024;

/// Writes a recording's frames as they fall due.
///
/// ```no_run
/// # use dive_recordings::{Player, Recording};
/// # let mut host = dive_std::join("lab")?;
/// let mut player = Player::new(Recording::open("walk.csv".as_ref())?, &mut host, "/walker")?;
/// while let Some(wait) = player.advance(&mut host)? {
///     host.poll(wait)?;
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Player {
    /// How many times faster than recorded it plays: 1 by default. It must be above zero, and with
    /// infinity nothing waits. Set it before the first frame.
    pub speed: f64,
    /// The dead reckoning of every entity that it moves: none by default.
    pub tolerance: Option<Tolerance>,
    recording: Recording,
    /// The entity for each track, or for each of a tree's entities so far.
    cast: Vec<EntityId>,
    taken: HashSet<EntityId>,
    /// Those of a tree's entities that were not in the world before.
    made: HashSet<EntityId>,
    schedule: Option<Schedule>,
    played: usize,
}

impl Player {
    /// Gets ready to move the entity at the path `at`, or to put a skeleton or a tree there. It
    /// makes what is missing, so [`advance`](Self::advance) before polling, and entities appear in
    /// their places.
    pub fn new(recording: Recording, host: &mut Host, at: &str) -> Result<Self, EditError> {
        let (tracks, mut editor) = (recording.tracks(), host.edit());
        tracks.iter().filter_map(|track| track.name.as_deref()).try_for_each(check_name)?;
        let top = editor.ensure_path(at)?;
        let mut cast = Vec::from_iter(tracks.is_empty().then_some(top));
        for track in tracks {
            let parent = track.parent.map_or(top, |parent| cast[parent]);
            cast.push(track.name.as_ref().map_or(Ok(top), |name| editor.ensure(parent, name))?);
        }
        let (taken, made) = Default::default();
        Ok(Self {
            speed: 1.0,
            tolerance: None,
            recording,
            cast,
            taken,
            made,
            schedule: None,
            played: 0,
        })
    }

    /// Writes the next frame if it is due. Returns how long to poll for before the next call, or
    /// `None` once every frame is written.
    pub fn advance(&mut self, host: &mut Host) -> Result<Option<Duration>, EditError> {
        let Some(due) = self.due() else { return Ok(None) };
        let now = host.world_time().unwrap_or_default();
        let schedule = self.schedule.get_or_insert_with(|| Schedule::start(now));
        let (elapsed, origin) = (schedule.elapsed(now), schedule.origin);
        if elapsed >= due {
            let mut editor = host.edit();
            // Waking late must not move a sample in time, or predictions would be out by the
            // way that it goes meanwhile.
            if self.speed.is_finite() {
                editor.backdate(origin + due.into());
            }
            self.write_frame(&mut editor)?;
            self.played += 1;
        }
        Ok(self.due().map(|due| due.saturating_sub(elapsed)))
    }

    /// How many frames it has written.
    pub fn frames_played(&self) -> usize {
        self.played
    }

    /// How many entities it has moved.
    pub fn entities(&self) -> usize {
        self.cast.len()
    }

    fn due(&self) -> Option<Duration> {
        let seconds = self.recording.times.get(self.played)?.as_secs_f64() / self.speed;
        Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    }

    fn write_frame(&mut self, editor: &mut Editor<'_>) -> Result<(), EditError> {
        let Self { recording, cast, taken, made, tolerance, played, .. } = self;
        let frame = recording.frame(*played);
        editor.transaction(|editor| {
            if *played == 0 {
                // Joints get the parts of their poses that frames leave out.
                for (&id, joint) in cast.iter().zip(recording.tracks()) {
                    if joint.name.is_some() {
                        editor.set_pose(id, Pose::new(joint.offset, Quat::IDENTITY))?;
                    }
                }
                cast.iter().try_for_each(|&id| reckon(editor, id, *tolerance))?;
            }
            cast.iter().zip(frame.samples()).try_for_each(|(&id, sample)| pose(editor, id, sample))
        })?;
        let mut tree = Stage { cast, taken, made, tolerance: *tolerance };
        frame.changes().chunks(CHANGES_AT_ONCE).try_for_each(|changes| {
            editor.transaction(|editor| changes.iter().try_for_each(|c| tree.apply(editor, c)))
        })
    }
}

/// A tree's entities in the world.
struct Stage<'a> {
    cast: &'a mut Vec<EntityId>,
    taken: &'a mut HashSet<EntityId>,
    made: &'a mut HashSet<EntityId>,
    tolerance: Option<Tolerance>,
}

impl Stage<'_> {
    fn apply(&mut self, editor: &mut Editor<'_>, change: &Change) -> Result<(), EditError> {
        match (change.home.as_deref(), self.cast.get(change.entity)) {
            (Some(home), Some(&id)) => editor.move_to(id, self.cast[home.parent], &home.name)?,
            (Some(home), None) => self.bring_on(editor, home)?,
            (None, _) => {}
        }
        let id = self.cast[change.entity];
        let entity = editor.world().entity(id).ok_or(EditError::NoSuchEntity)?;
        let (scale, is_bare) = (entity.scale(), entity.children().len() == 0);
        if change.state == State::Gone {
            self.taken.remove(&id);
            // A recording must not cost the world anything that it had, or that others have added.
            let is_ours = self.made.remove(&id) && is_bare;
            return if is_ours { editor.destroy(id) } else { editor.occlude(id) };
        }
        pose(editor, id, change.sample)?;
        // Under dead reckoning the written scale may lag behind the last that was set.
        let is_news = |new: &Vec3| *new != scale || self.tolerance.is_some();
        change.scale.filter(is_news).into_iter().try_for_each(|new| editor.set_scale(id, new))?;
        if change.state == State::Occluded { editor.occlude(id) } else { Ok(()) }
    }

    fn bring_on(&mut self, editor: &mut Editor<'_>, home: &Home) -> Result<(), EditError> {
        let parent = self.cast[home.parent];
        let there = editor.world().entity(parent).and_then(|parent| parent.child(&home.name));
        let there = there.map(|entity| entity.id());
        let id = match there {
            // Siblings may share a name.
            Some(id) if self.taken.contains(&id) => editor.create(parent, &home.name)?,
            _ => editor.ensure(parent, &home.name)?,
        };
        self.made.extend((there != Some(id)).then_some(id));
        self.taken.insert(id);
        self.cast.push(id);
        reckon(editor, id, self.tolerance)
    }
}

/// Without a tolerance of its own, a player leaves the application's alone.
fn reckon(editor: &mut Editor<'_>, id: EntityId, to: Option<Tolerance>) -> Result<(), EditError> {
    if to.is_some() { editor.set_tolerance(id, to) } else { Ok(()) }
}

fn pose(editor: &mut Editor<'_>, id: EntityId, sample: Sample) -> Result<(), EditError> {
    match (sample.position, sample.rotation) {
        (Some(position), Some(rotation)) => editor.set_pose(id, Pose::new(position, rotation)),
        (Some(position), None) => editor.set_position(id, position),
        (None, Some(rotation)) => editor.set_rotation(id, rotation),
        (None, None) => Ok(()),
    }
}
