//! The sum of all that a listener hears.

use std::collections::{BTreeMap, BTreeSet};

use dive_core::{
    Entity, EntityId, Event, Incarnation, Medium, RtpHeader, StreamFormat, World, WorldTime,
};

use crate::limiter::Limiter;
use crate::placement::{Ears, Fader, SILENT};
use crate::sounds::Sounds;
use crate::voice::Voice;
use crate::{BLOCK_FRAMES, Block, Losses, Problem};

const MOST_STREAMS: usize = 256;
/// Of one entity: a sender that restarts has two for a moment.
const MOST_STREAMS_EACH: usize = 4;
/// A stream with nothing to play is forgotten after this many blocks, or when it has faded out and
/// another needs its place.
const FORGOTTEN_AFTER: u32 = 500;
const FADED_AFTER: u32 = 5;
const MOST_PROBLEMS: usize = 1_024;

struct Stream {
    origin: (Incarnation, u32),
    format: StreamFormat,
    voice: Voice,
    fader: Fader,
}

/// Mixes a world's audio streams and stored sounds, as an entity hears them.
pub struct Mixer {
    listener: Option<EntityId>,
    streams: BTreeMap<EntityId, Vec<Stream>>,
    sounds: Sounds,
    limiter: Limiter,
    losses: Losses,
    problems: Problems,
}

impl Mixer {
    /// The listener faces along its -Z, with its right ear along X. With none, all is silent.
    pub fn new(listener: Option<EntityId>) -> Self {
        Self {
            listener,
            streams: BTreeMap::new(),
            sounds: Sounds::default(),
            limiter: Limiter::new(),
            losses: Losses::default(),
            problems: Problems::default(),
        }
    }

    /// Hears with another entity's ears from the next block on.
    pub fn set_listener(&mut self, listener: Option<EntityId>) {
        self.listener = listener;
    }

    /// Takes each of the peer's events, to learn of stored sounds that start.
    pub fn notice(&mut self, event: &Event) {
        self.sounds.notice(event);
    }

    /// Takes a packet that a peer sent from an entity, as soon as it has come. Video is ignored.
    pub fn push(
        &mut self,
        (entity, sender): (EntityId, Incarnation),
        format: &StreamFormat,
        header: RtpHeader,
        payload: Vec<u8>,
    ) {
        if format.medium == Medium::Audio {
            let voice = self.voice(entity, (sender, header.ssrc), format);
            let is_used = voice.map(|voice| voice.push(header, payload));
            self.losses.dropped += u64::from(is_used != Ok(true));
            is_used.err().into_iter().for_each(|problem| self.problems.add(entity, problem));
        }
    }

    /// The next 20 ms, with everything where it is at that world time. A source that is out of
    /// view is silent, and so is all while the listener is.
    pub fn mix(&mut self, world: &World, time: WorldTime) -> Block {
        let (mut mix, mut source) = ([[0.0; 2]; BLOCK_FRAMES], [0.0; BLOCK_FRAMES]);
        let listener = self.listener.and_then(|id| world.entity(id));
        let ears = listener.and_then(|listener| Ears::of(listener, time));
        let body = listener.map(body_of);
        self.streams.retain(|&id, streams| {
            let entity = world.entity(id).filter(|&entity| Some(body_of(entity)) != body);
            let gains = entity.and_then(|entity| ears.as_ref()?.gains(entity)).unwrap_or(SILENT);
            streams.retain_mut(|Stream { voice, fader, .. }| {
                voice.play(&mut source, &mut self.losses);
                fader.add(&source, gains, &mut mix);
                voice.idle < FORGOTTEN_AFTER
            });
            !streams.is_empty()
        });
        let complain = |id, problem| self.problems.add(id, problem);
        self.sounds.mix((world, time), ears.as_ref(), &mut mix, complain);
        self.limiter.limit(&mut mix);
        mix
    }

    /// An entity that is not heard, and why. Each is told of once.
    pub fn next_problem(&mut self) -> Option<(EntityId, Problem)> {
        self.problems.untold.pop()
    }

    /// What has become of the packets so far.
    pub fn losses(&self) -> Losses {
        self.losses
    }

    fn voice(
        &mut self,
        entity: EntityId,
        origin: (Incarnation, u32),
        format: &StreamFormat,
    ) -> Result<&mut Voice, Problem> {
        let is_it = |stream: &Stream| stream.origin == origin && stream.format == *format;
        if !self.streams.get(&entity).is_some_and(|streams| streams.iter().any(is_it)) {
            if self.is_crowded(entity) {
                let sounding = |stream: &Stream| stream.voice.idle < FADED_AFTER;
                self.streams.values_mut().for_each(|streams| streams.retain(sounding));
            }
            if self.is_crowded(entity) {
                return Err(Problem::Crowded);
            }
            let (voice, format) = (Voice::new(format)?, format.clone());
            let stream = Stream { origin, format, voice, fader: Fader::default() };
            self.streams.entry(entity).or_default().push(stream);
        }
        let mut streams = self.streams.get_mut(&entity).into_iter().flatten();
        streams.find(|stream| is_it(stream)).map(|stream| &mut stream.voice).ok_or(Problem::Crowded)
    }

    fn is_crowded(&self, entity: EntityId) -> bool {
        self.streams.get(&entity).is_some_and(|streams| streams.len() == MOST_STREAMS_EACH)
            || self.streams.values().map(Vec::len).sum::<usize>() == MOST_STREAMS
    }
}

/// The avatar that an entity is a part of, or else itself. Nobody wants to hear their own voice late.
fn body_of(entity: Entity<'_>) -> EntityId {
    let is_avatar = |above: &Entity<'_>| {
        let is_top = || above.parent().is_some_and(|parent| !parent.id().is_ephemeral());
        above.is_a("misc:avatar") || above.id().is_ephemeral() && is_top()
    };
    entity.lineage().find(is_avatar).unwrap_or(entity).id()
}

#[derive(Default)]
struct Problems {
    known: BTreeSet<EntityId>,
    untold: Vec<(EntityId, Problem)>,
}

impl Problems {
    fn add(&mut self, entity: EntityId, problem: Problem) {
        if self.known.len() < MOST_PROBLEMS && self.known.insert(entity) {
            self.untold.push((entity, problem));
        }
    }
}
