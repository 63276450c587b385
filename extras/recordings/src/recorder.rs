//! Writing a subtree's motion to a file.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::mem::take;
use std::path::Path;
use std::time::Duration;

use dive_std::{
    Aspect, Entity, EntityId, Event, Frame, Host, Polled, Transform, World, WorldTime, dive_core,
};

use crate::schedule::Schedule;
use crate::writer::{Row, Writer};
use crate::{Convention, Error, State};

/// How often an entity is sampled while its pose is predicted.
const SAMPLE_EVERY: Duration = Duration::from_millis(10);
/// A pose that is older than this when it arrives was repaired or fetched, and counts from now.
const LATE: Duration = Duration::from_secs(1);
/// A larger tree is walked once a poll at most, and not for each datagram that changes it.
const SMALL_TREE: usize = 1_000;

/// What the file last said of an entity.
struct Recorded {
    number: u32,
    parent: u32,
    name: String,
    transform: Transform,
    state: State,
    written: Option<WorldTime>,
    /// Its place in the last survey, in which parents come first.
    rank: usize,
}

impl Recorded {
    fn row(&self) -> Row<'_> {
        let Self { number: entity, parent, transform, state, .. } = *self;
        Row { entity, parent, name: &self.name, transform, state }
    }
}

/// Records the entity at a path and all under it, as they move, come, go and are renamed.
///
/// ```no_run
/// # use dive_recordings::{Convention, Recorder};
/// # let mut host = dive_std::join("lab")?;
/// let mut recorder = Recorder::create("walk.csv".as_ref(), "/walker", Convention::default(), false)?;
/// for _ in 0..1_000 {
///     recorder.poll(&mut host, std::time::Duration::from_millis(10))?;
/// }
/// recorder.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Recorder {
    writer: Writer,
    path: String,
    /// It is followed while it is in view, whatever it is called.
    top: Option<EntityId>,
    known: HashMap<EntityId, Recorded>,
    /// The number that was last given. The top always has 0.
    numbered: u32,
    /// Whether the tree must be walked again.
    is_stale: bool,
    /// Those that have come or moved in the tree, perhaps elsewhere; and those with a new pose.
    placed: Vec<EntityId>,
    posed: BTreeSet<EntityId>,
    /// Those whose poses are predicted, and when they are next sampled.
    coasting: BTreeSet<EntityId>,
    sample_at: Duration,
    schedule: Option<Schedule>,
}

/// The moment of a capture, on the world's clock and on the file's.
#[derive(Clone, Copy)]
struct Now {
    world: WorldTime,
    file: Duration,
}

impl Recorder {
    /// Begins a `file` for what is, or will be, at `path`. With the extension `.tum` it is TUM text,
    /// which holds only that one entity's poses, and otherwise a tree's table.
    ///
    /// A file that is there is refused, unless `overwrite` is given.
    pub fn create(
        file: &Path,
        path: &str,
        convention: Convention,
        overwrite: bool,
    ) -> Result<Self, Error> {
        Ok(Self {
            writer: Writer::create(file, convention, overwrite)?,
            path: path.into(),
            top: None,
            known: HashMap::new(),
            numbered: 0,
            is_stale: true,
            placed: Vec::new(),
            posed: BTreeSet::new(),
            coasting: BTreeSet::new(),
            sample_at: Duration::ZERO,
            schedule: None,
        })
    }

    /// [Polls](Host::poll) the host, and writes each change as it arrives, the host's own included.
    /// It takes the host's events, and may return early.
    ///
    /// Whatever fails, the file holds what was written before, and can be played.
    pub fn poll(&mut self, host: &mut Host, timeout: Duration) -> Result<Polled, Error> {
        let wait = self.take_events(host)?;
        let mut outcome = Ok(());
        let polled = host.poll_watching(timeout.min(wait), |peer, now| {
            if peer.has_events() && outcome.is_ok() {
                std::iter::from_fn(|| peer.next_event()).for_each(|event| self.notice(&event));
                let (time, may_survey) = (peer.world_time_at(now), self.known.len() < SMALL_TREE);
                outcome = self.update(peer.world(), time, may_survey).map(drop);
            }
        });
        self.take_events(host)?;
        outcome.and(Ok(polled?))
    }

    /// For an application that polls by itself and reads its own events: looks at the whole
    /// subtree, and writes what has changed. That misses poses which were replaced meanwhile.
    /// Returns the longest to wait before the next call.
    pub fn capture(&mut self, host: &mut Host) -> Result<Duration, Error> {
        self.is_stale = true;
        self.write(host)
    }

    /// Waits until the file is on disk, and returns how many rows it has. With none, that is an
    /// error, and no file is left or changed.
    pub fn finish(self) -> Result<u64, Error> {
        self.writer.finish()
    }

    fn take_events(&mut self, host: &mut Host) -> Result<Duration, Error> {
        std::iter::from_fn(|| host.next_event()).for_each(|event| self.notice(&event));
        self.write(host)
    }

    fn notice(&mut self, event: &Event) {
        let is_known = self.known.contains_key(&event.id());
        match *event {
            Event::Posed(id) if is_known => drop(self.posed.insert(id)),
            Event::Added(id) | Event::Moved(id) if !is_known => self.placed.push(id),
            Event::Posed(_) | Event::Typed(_) | Event::Property(..) => {}
            Event::Linked(_) | Event::LinkedTo(_) => self.is_stale |= self.top.is_none(),
            _ => self.is_stale |= is_known,
        }
    }

    fn write(&mut self, host: &mut Host) -> Result<Duration, Error> {
        let time = host.world_time();
        let wait = self.update(host.world(), time, true)?;
        self.writer.flush().map(|()| wait)
    }

    /// Adds a row for each change that was noticed, and says how long none need be looked for.
    fn update(
        &mut self,
        world: &World,
        time: Option<WorldTime>,
        may_survey: bool,
    ) -> Result<Duration, Error> {
        let time = time.unwrap_or_default();
        let file = self.schedule.get_or_insert_with(|| Schedule::start(time)).elapsed(time);
        let (now, mut due) = (Now { world: time, file }, take(&mut self.posed));
        if self.sample_at <= file {
            self.sample_at = file + SAMPLE_EVERY;
            due.extend(&self.coasting);
        }
        let placed = take(&mut self.placed);
        let mut parents = placed.iter().filter_map(|&id| world.entity(id)?.parent());
        self.is_stale |= parents.any(|at| self.top.is_none() || self.known.contains_key(&at.id()));
        if may_survey && take(&mut self.is_stale) {
            self.survey(world, now)?;
        } else {
            let entities = due.iter().filter_map(|&id| world.entity(id));
            let dated = entities.filter_map(|entity| Some((self.look(entity, now)?, entity.id())));
            let mut dated = Vec::from_iter(dated);
            dated.sort_unstable();
            dated
                .iter()
                .try_for_each(|(time, id)| self.writer.push(*time, &self.known[id].row()))?;
        }
        Ok(if self.coasting.is_empty() { Duration::MAX } else { self.sample_at - file })
    }

    /// Parents go before their children, and those that have gone come last, children first. So
    /// after each row there is a tree.
    fn survey(&mut self, world: &World, now: Now) -> Result<(), Error> {
        let top = self.top.and_then(|id| world.entity(id)).or_else(|| world.find(&self.path));
        let mut before = take(&mut self.known);
        let mut old_top = self.top.and_then(|id| before.remove(&id));
        self.top = top.map(Entity::id);
        let reach = if self.writer.is_tum { 1 } else { usize::MAX };
        for (rank, entity) in top.into_iter().flat_map(Entity::subtree).take(reach).enumerate() {
            let above = entity.parent().and_then(|parent| self.known.get(&parent.id()));
            let (parent, name) = above.map_or((0, "."), |above| (above.number, entity.name()));
            let kept = if rank == 0 { old_top.take() } else { before.remove(&entity.id()) };
            let mut recorded = kept.unwrap_or_else(|| {
                self.numbered += u32::from(rank > 0);
                let number = if rank == 0 { 0 } else { self.numbered };
                // A top that was never moved gets no row, so playing leaves its counterpart alone.
                let name = if rank == 0 { name.into() } else { String::new() };
                let (transform, state) = (Transform::IDENTITY, State::Valid);
                Recorded { number, parent, name, transform, state, written: None, rank }
            });
            let has_moved = (recorded.parent, recorded.name.as_str()) != (parent, name);
            if has_moved {
                (recorded.parent, recorded.name) = (parent, name.into());
            }
            recorded.rank = rank;
            self.known.insert(entity.id(), recorded);
            let time = self.look(entity, now);
            if let Some(time) = has_moved.then_some(now.file).or(time) {
                self.writer.push(time, &self.known[&entity.id()].row())?;
            }
        }
        self.coasting.retain(|id| self.known.contains_key(id));
        let mut gone = Vec::from_iter(before.into_values().chain(old_top));
        gone.sort_unstable_by_key(|recorded| Reverse(recorded.rank));
        let mut rows = gone.iter().map(|recorded| Row { state: State::Gone, ..recorded.row() });
        rows.try_for_each(|row| self.writer.push(now.file, &row))
    }

    /// Takes in an entity's pose, and if that is news, says when it was so.
    fn look(&mut self, entity: Entity<'_>, now: Now) -> Option<Duration> {
        let recorded = self.known.get_mut(&entity.id())?;
        let time_of = |aspect| entity.leader(aspect).pose_time();
        let written = time_of(Aspect::Position).max(time_of(Aspect::Orientation));
        // Only what is later than a pose is predicted from it.
        let then = now.world.max(written.unwrap_or_default() + dive_core::Duration::from_micros(1));
        let located = entity.locate(then, Frame::Parent).filter(|at| at.predicted || at.animated);
        let predicted = located.filter(|location| location.predicted);
        let transform = located.map_or(entity.linked_transform(), |location| location.transform);
        let state = if entity.is_pose_valid() { State::Valid } else { State::Occluded };
        let is_new_pose = recorded.written != written;
        let is_news = is_new_pose || (recorded.transform, recorded.state) != (transform, state);
        (recorded.transform, recorded.state, recorded.written) = (transform, state, written);
        match predicted {
            Some(_) => self.coasting.insert(entity.id()),
            None => self.coasting.remove(&entity.id()),
        };
        let age = written.filter(|_| is_new_pose && predicted.is_none()).map(|at| now.world - at);
        let age = age.map(Duration::from).filter(|&age| age < LATE).unwrap_or_default();
        is_news.then(|| now.file.saturating_sub(age))
    }
}
