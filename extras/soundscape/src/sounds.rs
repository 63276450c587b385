//! Sounds that entities hold, played as their playbacks say.

use std::collections::{BTreeMap, BTreeSet};

use dive_core::{
    Duration, Entity, EntityId, Event, Looping, Playback, Playhead, Progress, Value, World,
    WorldTime,
};

use crate::concealment::Seam;
use crate::converter::Converter;
use crate::placement::{Ears, Fader, SILENT};
use crate::{BLOCK_FRAMES, BLOCK_TIME, Block, Clip, Problem};

/// The key of the property that holds a sound.
pub const SOUND: &str = "sound";

/// A start that is learnt of this soon is played from its beginning, and not cut short.
const GRACE: Duration = Duration::from_millis(250);
const MOST_SOUNDS: usize = 256;
const MOST_SAMPLES: usize = 1 << 27;

/// Whether a sound can be played so: only forwards, and within three octaves of its pitch.
pub fn is_audible(playback: Playback) -> bool {
    (0.125..=8.0).contains(&playback.speed) && playback.looping != Looping::Bounce
}

/// A playback, less its length: stopping it does not make it another.
type Take = (WorldTime, Playback);

fn take_of(playhead: Playhead) -> Take {
    (playhead.start, Playback { length: None, ..playhead.playback })
}

/// Whether its start is still to come, or only just past.
fn is_near(entity: Entity<'_>, time: WorldTime) -> bool {
    entity.playhead(time).is_some_and(|now| time - now.start < GRACE)
}

struct Player {
    take: Take,
    /// How far it is behind the world.
    lag: Duration,
    /// When its next block should be.
    due: WorldTime,
    at: usize,
    converter: Converter,
    seam: Seam,
    fader: Fader,
}

impl Player {
    /// What was `played` before gets no grace, or a short sound would play twice.
    fn start(
        entity: Entity<'_>,
        clip: &Clip,
        time: WorldTime,
        played: Option<Take>,
    ) -> Option<Self> {
        let now = entity
            .playhead_within(time, clip.duration())
            .filter(|now| now.progress != Progress::Waiting)?;
        let lag = Some(time - now.start)
            .filter(|&lag| lag < GRACE && played != Some(take_of(now)))
            .unwrap_or_default();
        let Playhead { playback, progress, seconds, .. } =
            entity.playhead_within(time - lag, clip.duration())?;
        (is_audible(playback) && progress == Progress::Running).then(|| Self {
            take: take_of(now),
            lag,
            due: time,
            at: (seconds * f64::from(clip.rate)) as usize,
            converter: Converter::new(f64::from(clip.rate) * playback.speed),
            seam: Seam::new(clip.rate),
            fader: Fader::default(),
        })
    }

    fn goes_on(&self, entity: Entity<'_>, clip: &Clip, time: WorldTime) -> bool {
        let playhead = entity.playhead_within(time - self.lag, clip.duration());
        let is_in_step = (time - self.due).max(self.due - time) < GRACE;
        is_in_step
            && playhead
                .is_some_and(|now| now.progress != Progress::Ended && take_of(now) == self.take)
    }

    fn play(&mut self, clip: &Clip, gains: [f32; 2], mix: &mut Block) {
        let (mut block, Self { at, seam, take, converter, .. }) = ([0.0; BLOCK_FRAMES], &mut *self);
        let repeats = take.1.looping == Looping::Repeat;
        let fill = |mut input: &mut [f32]| {
            while !input.is_empty() {
                let rest = clip.samples.get(*at..).unwrap_or_default();
                let len = if rest.is_empty() && !repeats {
                    input.len()
                } else {
                    rest.len().min(input.len())
                };
                let (piece, later) = input.split_at_mut(len);
                piece.fill(0.0);
                piece.iter_mut().zip(rest).for_each(|(to, &from)| *to = f32::from(from) / 32_768.0);
                seam.smooth(piece);
                (*at, input) = (*at + len, later);
                if len == rest.len() {
                    seam.cut();
                    *at = if repeats { 0 } else { *at };
                }
            }
        };
        converter.convert(&mut block, fill);
        self.fader.add(&block, gains, mix);
        self.due += BLOCK_TIME.into();
    }
}

/// A sound that plays, or is about to.
struct Sound {
    clip: Clip,
    player: Option<Player>,
    played: Option<Take>,
    /// Its entity holds another by now.
    is_stale: bool,
}

#[derive(Default)]
pub(crate) struct Sounds {
    all: BTreeMap<EntityId, Sound>,
    /// Entities that may have begun to sound. `None` until all have been looked at once.
    stirred: Option<BTreeSet<EntityId>>,
    /// Those that found no room, and those of them that may have some by now.
    crowded_out: BTreeSet<EntityId>,
    hopeful: BTreeSet<EntityId>,
}

impl Sounds {
    pub(crate) fn notice(&mut self, event: &Event) {
        let is_other = match event {
            Event::Added(_) => true,
            Event::Property(_, key) if [SOUND, "playback"].contains(&&**key) => &**key == SOUND,
            Event::Removed(id) | Event::Hidden(id) => {
                self.crowded_out.remove(id);
                self.hopeful.remove(id);
                return;
            }
            _ => return,
        };
        self.all.entry(event.id()).and_modify(|sound| sound.is_stale |= is_other);
        self.stirred.iter_mut().for_each(|stirred| stirred.extend([event.id()]));
    }

    pub(crate) fn mix(
        &mut self,
        (world, time): (&World, WorldTime),
        ears: Option<&Ears>,
        mix: &mut Block,
        mut complain: impl FnMut(EntityId, Problem),
    ) {
        let mut has_freed = false;
        self.all.retain(|&id, sound| {
            let entity = world.entity(id).filter(|_| !sound.is_stale);
            let has_ended = |player: &mut Player| {
                !entity.is_some_and(|it| player.goes_on(it, &sound.clip, time))
            };
            if let Some(mut player) = sound.player.take_if(has_ended) {
                player.play(&sound.clip, SILENT, mix);
            }
            has_freed |= entity.is_none();
            entity.is_some()
        });
        let everything = || world.root().subtree().map(Entity::id).collect();
        let stirred = self.stirred.replace(BTreeSet::new()).unwrap_or_else(everything);
        // One a block, since each try decodes a file.
        let retried = (self.all.len() < MOST_SOUNDS).then(|| self.hopeful.pop_first()).flatten();
        for entity in stirred.into_iter().chain(retried).filter_map(|id| world.entity(id)) {
            if let Err(problem) = self.load(entity, time) {
                self.crowded_out.extend(matches!(problem, Problem::Crowded).then(|| entity.id()));
                complain(entity.id(), problem);
            }
        }
        let loaded = self.all.len();
        self.all.retain(|&id, Sound { clip, player, played, .. }| {
            let Some(entity) = world.entity(id) else { return false };
            *player = player.take().or_else(|| Player::start(entity, clip, time, *played));
            let Some(player) = player else {
                return is_near(entity, time);
            };
            *played = Some(player.take);
            player.play(clip, ears.and_then(|ears| ears.gains(entity)).unwrap_or(SILENT), mix);
            true
        });
        if has_freed || self.all.len() < loaded {
            self.hopeful.append(&mut self.crowded_out);
        }
    }

    fn load(&mut self, entity: Entity<'_>, time: WorldTime) -> Result<(), Problem> {
        let is_wanted = entity.playhead(time).is_some() && !self.all.contains_key(&entity.id());
        let Some(Value::Bytes(bytes)) = is_wanted.then(|| entity.property(SOUND)).flatten() else {
            return Ok(());
        };
        let clip = Clip::from_wav(&bytes)?;
        let player = Player::start(entity, &clip, time, None);
        if player.is_none() && !is_near(entity, time) {
            return Ok(());
        }
        let held: usize = self.all.values().map(|sound| sound.clip.samples.len()).sum();
        if self.all.len() == MOST_SOUNDS || held + clip.samples.len() > MOST_SAMPLES {
            return Err(Problem::Crowded);
        }
        self.all.insert(entity.id(), Sound { clip, player, played: None, is_stale: false });
        Ok(())
    }
}
