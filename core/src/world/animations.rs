//! What the properties of animations hold, indexed by the entities that they move.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::Slot;
use crate::EntityId;
use crate::animation::{ARRAY, Array, CHANNELS, Channel, DURATION, PLAYBACK, Schedule, Source};
use crate::wire::{Key, Reader, RegisterKind};

/// Of the animations that have channels for one entity, only so many count, by id.
const MAX_RIVALS: usize = 1_024;
/// What a channel, an array or a playback takes here, with its share of every index.
const ENTRY_COST: usize = 448;

pub(super) struct Animation {
    /// `None` stands for one that is malformed.
    pub(super) channels: Box<[Option<Channel>]>,
    /// The last time that a channel holds itself.
    pub(super) last_time: Option<f64>,
}

/// The index of an animation's first channel for each [part](crate::Animated) of one entity.
pub(super) type Choices = [Option<u16>; 4];

pub(super) struct Animations {
    pub(super) all: HashMap<Slot, Animation, FixedState>,
    pub(super) arrays: HashMap<Slot, Array, FixedState>,
    pub(super) schedules: HashMap<Slot, Schedule, FixedState>,
    /// By the ids of the target and of the animation, so that every peer has one order.
    by_target: BTreeMap<(EntityId, EntityId), (Slot, Choices)>,
    /// How many animations each target has there. It spares other entities that search.
    targets: HashMap<EntityId, u32, FixedState>,
    memory: usize,
}

impl Animations {
    /// The properties that matter here.
    pub(super) const KEYS: [&str; 4] = [CHANNELS, ARRAY, PLAYBACK, DURATION];

    pub(super) fn new(hash_seed: u64) -> Self {
        Self {
            all: HashMap::default(),
            arrays: HashMap::default(),
            schedules: HashMap::default(),
            by_target: BTreeMap::new(),
            targets: HashMap::with_hasher(FixedState::with_seed(hash_seed)),
            memory: 0,
        }
    }

    #[inline]
    pub(super) fn reads(key: Key<'_>) -> bool {
        key.kind == RegisterKind::PROPERTY && Self::KEYS.contains(&key.name)
    }

    /// The most that a value costs here, besides its register.
    #[inline]
    pub(super) fn cost(key: Key<'_>, value: &[u8]) -> usize {
        let entries = match key.name {
            _ if !Self::reads(key) || value.is_empty() => return 0,
            CHANNELS => Channel::count(value).map_or(0, |count| count + 1),
            _ => 1,
        };
        entries * ENTRY_COST + Array::most_for(value.len())
    }

    /// Takes in a property that it [reads](Self::reads), in place of `old`. Either may be empty.
    /// Returns the entities that may have moved.
    pub(super) fn replace(
        &mut self,
        (slot, id): (Slot, EntityId),
        key: Key<'_>,
        (old, new): (&[u8], &[u8]),
    ) -> Vec<EntityId> {
        self.memory = self.memory + Self::cost(key, new) - Self::cost(key, old);
        let mut moved = self.playing_targets(slot);
        match key.name {
            CHANNELS => self.set_channels((slot, id), new),
            ARRAY => set(&mut self.arrays, slot, Array::read(Reader(new))),
            PLAYBACK => set(&mut self.schedules, slot, Schedule::read(new)),
            _ => {}
        }
        if key.name == CHANNELS || moved.is_empty() {
            moved.extend(self.playing_targets(slot));
        }
        moved
    }

    /// False only if nothing that plays has a channel for the entity.
    #[inline(always)]
    pub(super) fn may_move(&self, id: EntityId) -> bool {
        !self.schedules.is_empty() && self.targets.contains_key(&id)
    }

    /// The animations that have a playback, and channels for an entity.
    pub(super) fn moving(&self, id: EntityId) -> impl Iterator<Item = (Slot, Choices)> {
        let onwards = self.by_target.range((id, EntityId::ROOT)..);
        let rivals = onwards.take_while(move |entry| entry.0.0 == id).take(MAX_RIVALS);
        rivals.map(|(_, &entry)| entry).filter(|(slot, _)| self.schedules.contains_key(slot))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.memory == 0
    }

    pub(super) fn memory(&self) -> usize {
        self.memory
    }

    fn playing_targets(&self, slot: Slot) -> Vec<EntityId> {
        let animation = self.all.get(&slot).filter(|_| self.schedules.contains_key(&slot));
        let channels = animation.into_iter().flat_map(|animation| &animation.channels);
        channels.flatten().map(|channel| channel.target).collect()
    }

    fn set_channels(&mut self, (slot, id): (Slot, EntityId), bytes: &[u8]) {
        let old = self.all.remove(&slot).into_iter().flat_map(|old| old.channels).flatten();
        for Channel { target, .. } in old {
            if self.by_target.remove(&(target, id)).is_some() {
                let others = self.targets.remove(&target).filter(|&count| count > 1);
                self.targets.extend(others.map(|count| (target, count - 1)));
            }
        }
        let Ok(channels) = Channel::read_all(bytes) else { return };
        let channels: Box<[_]> = channels.into_iter().map(Result::ok).collect();
        let mut last_time = None;
        for (index, channel) in (0..).zip(&channels) {
            let Some(channel) = channel else { continue };
            let (_, choices) = self.by_target.entry((channel.target, id)).or_insert_with(|| {
                *self.targets.entry(channel.target).or_default() += 1;
                (slot, Choices::default())
            });
            choices[channel.key as usize].get_or_insert(index);
            if let Source::Own(times) = &channel.times {
                last_time = Some(Channel::last_time((times, bytes)).max(last_time.unwrap_or(0.0)));
            }
        }
        self.all.insert(slot, Animation { channels, last_time });
    }
}

fn set<T>(map: &mut HashMap<Slot, T, FixedState>, slot: Slot, item: Option<T>) {
    map.remove(&slot);
    map.extend(item.map(|item| (slot, item)));
}
