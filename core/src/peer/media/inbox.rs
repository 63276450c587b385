//! Putting packets together from their slices, and keeping them for the application.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;

use super::tuner::Tuner;
use super::{StreamCounters, StreamFormat, StreamPacket, may_speak};
use crate::transport::{Source, Transport};
use crate::wire::{Caption, Medium, Reader, Slice};
use crate::{DropReason, Duration, EntityId, Incarnation, Instant};

/// How long a packet waits for its next slice, and a format outlasts its last packet.
const LIFE: Duration = Duration::from_secs(2);
/// What a place in a tree or a queue costs, with the room that those keep spare.
const PLACE: usize = 384;
/// The largest packet must fit in any budget, even in the smallest slices.
const LEAST_ROOM: usize = 128 << 10;

type PacketId = (Incarnation, u64);

struct Partial {
    slices: BTreeMap<u8, Vec<u8>>,
    count: u8,
    lapses: Instant,
    memory: usize,
}

/// Each of its three tables has `room` bytes.
pub(super) struct Inbox {
    partials: BTreeMap<PacketId, Partial>,
    /// The same, from the one that has waited longest.
    by_age: BTreeSet<(Instant, PacketId)>,
    partials_memory: usize,
    whole: VecDeque<StreamPacket>,
    whole_memory: usize,
    formats: BTreeMap<(EntityId, Medium), (StreamFormat, Instant)>,
    formats_memory: usize,
    room: usize,
}

impl Inbox {
    pub(super) fn new(room: usize) -> Self {
        Self {
            partials: BTreeMap::new(),
            by_age: BTreeSet::new(),
            partials_memory: 0,
            whole: VecDeque::new(),
            whole_memory: 0,
            formats: BTreeMap::new(),
            formats_memory: 0,
            room,
        }
    }

    pub(super) fn receive(
        &mut self,
        (medium, source, body): (Medium, &Source, &[u8]),
        (net, tuner): (&Transport, &Tuner),
        counters: &mut StreamCounters,
    ) -> Result<(), DropReason> {
        let mut reader = Reader(body);
        let slice: Slice = reader.take()?;
        (slice.index < slice.count).then_some(()).ok_or(DropReason::Malformed)?;
        let joined;
        let packet = if slice.count == 1 {
            reader.0
        } else if let Some(whole) = self.join(net.now, (source.peer, slice, reader.0), counters)? {
            joined = whole;
            &joined
        } else {
            return Ok(());
        };
        let (caption @ Caption { entity, rtp, .. }, payload) = Caption::read(packet)?;
        may_speak(source.peer, entity).then_some(()).ok_or(DropReason::Malformed)?;
        if !tuner.wants(entity, medium) {
            return Ok(());
        }
        let format = StreamFormat::of(medium, &caption);
        self.note_format(net.now, entity, &format);
        if let Some(header) = rtp {
            let (sender, sent, arrived) = (source.peer, source.sent, net.world_time());
            let payload = payload.into();
            self.keep(
                StreamPacket { entity, sender, format, header, payload, sent, arrived },
                counters,
            );
        }
        Ok(())
    }

    pub(super) fn next_packet(&mut self) -> Option<StreamPacket> {
        self.whole.pop_front().inspect(|packet| self.whole_memory -= memory_of(packet))
    }

    pub(super) fn format_of(&self, now: Instant, key: (EntityId, Medium)) -> Option<&StreamFormat> {
        self.formats.get(&key).filter(|(_, lapses)| now < *lapses).map(|(format, _)| format)
    }

    pub(super) fn forget_old(&mut self, now: Instant, counters: &mut StreamCounters) {
        while let Some(&(_, id)) = self.by_age.first().filter(|(lapses, _)| *lapses <= now) {
            self.take_partial(id);
            counters.incomplete += 1;
        }
        self.formats.retain(|_, (_, lapses)| now < *lapses);
        self.formats_memory =
            self.formats.values().map(|(format, _)| PLACE + format.memory()).sum();
    }

    pub(super) fn memory(&self) -> usize {
        self.partials_memory + self.whole_memory + self.formats_memory
    }

    /// Returns the packet, if this slice was the last that it lacked.
    fn join(
        &mut self,
        now: Instant,
        (sender, Slice { packet, index, count }, bytes): (Incarnation, Slice, &[u8]),
        counters: &mut StreamCounters,
    ) -> Result<Option<Vec<u8>>, DropReason> {
        let (id, lapses) = ((sender, packet), now + LIFE);
        let blank = || Partial { slices: BTreeMap::new(), count, lapses, memory: 2 * PLACE };
        let mut partial = self.take_partial(id).unwrap_or_else(blank);
        if partial.count != count || partial.slices.insert(index, bytes.into()).is_some() {
            return Err(DropReason::Malformed);
        }
        if partial.slices.len() == usize::from(count) {
            return Ok(Some(Vec::from_iter(partial.slices.into_values()).concat()));
        }
        (partial.lapses, partial.memory) = (lapses, partial.memory + PLACE / 4 + bytes.len());
        self.partials_memory += partial.memory;
        self.by_age.insert((lapses, id));
        self.partials.insert(id, partial);
        while self.partials_memory > self.room.max(LEAST_ROOM)
            && let Some(&(_, oldest)) = self.by_age.first()
        {
            self.take_partial(oldest);
            counters.incomplete += 1;
        }
        Ok(None)
    }

    fn take_partial(&mut self, id: PacketId) -> Option<Partial> {
        let partial = self.partials.remove(&id)?;
        self.by_age.remove(&(partial.lapses, id));
        self.partials_memory -= partial.memory;
        Some(partial)
    }

    fn note_format(&mut self, now: Instant, entity: EntityId, format: &StreamFormat) {
        let key = (entity, format.medium);
        if let Some((_, lapses)) = self.formats.get_mut(&key).filter(|(old, _)| old == format) {
            *lapses = now + LIFE;
            return;
        }
        self.formats_memory -= self.formats.remove(&key).map_or(0, |(old, _)| PLACE + old.memory());
        if self.formats_memory < self.room {
            self.formats_memory += PLACE + format.memory();
            self.formats.insert(key, (format.clone(), now + LIFE));
        }
    }

    fn keep(&mut self, packet: StreamPacket, counters: &mut StreamCounters) {
        while self.whole_memory + memory_of(&packet) > self.room && self.next_packet().is_some() {
            counters.unread += 1;
        }
        self.whole_memory += memory_of(&packet);
        self.whole.push_back(packet);
        counters.received += 1;
    }
}

fn memory_of(packet: &StreamPacket) -> usize {
    PLACE + packet.format.memory() + packet.payload.len()
}
