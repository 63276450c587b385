//! One medium's packets that wait for the pacer, and their slicing into datagrams.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use super::StreamCounters;
use crate::transport::{Envelope, Transport};
use crate::wire::{Buffer, Medium, Slice};
use crate::{Duration, GroupId, Instant};

struct Waiting {
    group: GroupId,
    number: u64,
    /// False for an announcement, which is not counted.
    is_rtp: bool,
    bytes: Vec<u8>,
    lapses: Instant,
    /// How many slices have left.
    sliced: usize,
}

impl Waiting {
    fn memory(&self) -> usize {
        2 * size_of::<Self>() + self.bytes.capacity()
    }
}

pub(super) struct Outbox {
    medium: Medium,
    queue: VecDeque<Waiting>,
    memory: usize,
    room: usize,
}

impl Outbox {
    pub(super) fn new(medium: Medium, room: usize) -> Self {
        Self { medium, queue: VecDeque::new(), memory: 0, room }
    }

    pub(super) fn push(
        &mut self,
        now: Instant,
        (group, number, is_rtp): (GroupId, u64, bool),
        bytes: Vec<u8>,
        counters: &mut StreamCounters,
    ) {
        // A key frame comes all at once, and takes many frames' time to leave.
        let patience = Duration::from_millis(match self.medium {
            Medium::Audio => 250,
            Medium::Video => 1_000,
        });
        let packet = Waiting { group, number, is_rtp, bytes, lapses: now + patience, sliced: 0 };
        while self.memory + packet.memory() > self.room && self.has_unsent() {
            counters.shed += self.pop();
        }
        self.memory += packet.memory();
        self.queue.push_back(packet);
    }

    pub(super) fn next_slice(
        &mut self,
        net: &Transport,
        counters: &mut StreamCounters,
        body: &mut Vec<u8>,
    ) -> Option<Envelope> {
        // One that has begun is finished, or what has left of it would be wasted.
        while self.queue.front().is_some_and(|first| first.lapses < net.now && first.sliced == 0) {
            counters.shed += self.pop();
        }
        let first = self.queue.front_mut()?;
        let channel = self.medium.beside(first.group);
        let slices = first.bytes.chunks(net.link.room(channel) - Slice::MAX_LEN);
        let (index, count) = (first.sliced, slices.len());
        body.put(&Slice { packet: first.number, index: index as u8, count: count as u8 });
        body.extend_from_slice(slices.into_iter().nth(index)?);
        first.sliced += 1;
        if first.sliced == count {
            counters.sent += self.pop();
        }
        Some(Envelope::to_group(self.medium.class(), channel))
    }

    #[inline]
    pub(super) fn has_unsent(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(super) fn memory(&self) -> usize {
        self.memory
    }

    /// Removes the first, and returns how many RTP packets that was.
    fn pop(&mut self) -> u64 {
        self.queue.pop_front().map_or(0, |packet| {
            self.memory -= packet.memory();
            packet.is_rtp.into()
        })
    }
}
