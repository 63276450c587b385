//! What a peer remembers of messages that are no longer under way.

use alloc::collections::{BTreeMap, VecDeque};

use rangemap::{RangeMap, RangeSet};

use super::Delivery;
use crate::{EntityId, MessageId, WorldTime};

/// How many messages may be pending, in all and to one entity, so that one dead owner stops no more
/// than its own.
const MAX_PENDING: usize = 16_384;
const MAX_PENDING_TO_ONE: usize = 4_096;
/// How many runs of messages with one outcome are remembered.
const MAX_RUNS: usize = 512;

/// The outcomes of this peer's messages.
pub(super) struct Docket {
    /// The nonce of the next.
    pub(super) next: u64,
    outcomes: RangeMap<u64, Delivery>,
    /// Those that the application has yet to be told of.
    untold: RangeSet<u64>,
    pending: BTreeMap<u64, EntityId>,
    pending_to: BTreeMap<EntityId, usize>,
    /// What the messages that are kept for sending take.
    pub(super) bytes: usize,
    pub(super) settled: u64,
}

impl Docket {
    pub(super) fn new() -> Self {
        let (outcomes, untold, pending, pending_to) = Default::default();
        Self { next: 1, outcomes, untold, pending, pending_to, bytes: 0, settled: 0 }
    }

    /// What keeping a message of this length takes.
    pub(super) fn cost(len: usize) -> usize {
        len + 320
    }

    pub(super) fn has_room_for(&self, to: EntityId) -> bool {
        self.pending.len() < MAX_PENDING
            && self.pending_to.get(&to).is_none_or(|&count| count < MAX_PENDING_TO_ONE)
    }

    pub(super) fn open(&mut self, to: EntityId) {
        self.pending.insert(self.next, to);
        *self.pending_to.entry(to).or_default() += 1;
        self.next += 1;
    }

    /// Only a message's first outcome counts.
    pub(super) fn settle(&mut self, nonce: u64, outcome: Delivery) {
        let Some(to) = self.pending.remove(&nonce) else {
            return;
        };
        if let Some(count @ 2..) = self.pending_to.remove(&to) {
            self.pending_to.insert(to, count - 1);
        }
        self.outcomes.insert(nonce..nonce + 1, outcome);
        self.untold.insert(nonce..nonce + 1);
        self.settled += 1;
        if self.outcomes.len() > MAX_RUNS
            && let Some((oldest, _)) = self.outcomes.first_range_value()
        {
            self.outcomes.remove(oldest.clone());
        }
    }

    pub(super) fn status(&self, nonce: u64) -> Delivery {
        match self.pending.contains_key(&nonce) {
            true => Delivery::Pending,
            false => self.outcomes.get(&nonce).copied().unwrap_or(Delivery::Unknown),
        }
    }

    pub(super) fn next_untold(&mut self) -> Option<(u64, Delivery)> {
        let nonce = self.untold.first()?.start;
        self.untold.remove(nonce..nonce + 1);
        Some((nonce, self.status(nonce)))
    }

    pub(super) fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    pub(super) fn memory(&self) -> usize {
        self.bytes + (self.outcomes.len() + self.untold.len()) * 48
    }
}

/// What a message that depends on another needs to know of that.
#[derive(Clone, Copy)]
pub(super) struct Trace {
    pub(super) said: bool,
    /// When it was, or will be, delivered at the earliest.
    pub(super) time: WorldTime,
}

/// The latest messages that this peer has sent or accepted.
pub(super) struct History {
    traces: BTreeMap<MessageId, Trace>,
    order: VecDeque<MessageId>,
    capacity: usize,
}

impl History {
    const COST: usize = 96;

    pub(super) fn new(memory: usize) -> Self {
        let capacity = (memory / Self::COST).min(8_192);
        Self { traces: BTreeMap::new(), order: VecDeque::new(), capacity }
    }

    pub(super) fn note(&mut self, id: MessageId, trace: Trace) {
        if self.traces.insert(id, trace).is_none() {
            self.order.push_back(id);
        }
        if self.order.len() > self.capacity {
            self.order.pop_front().map(|oldest| self.traces.remove(&oldest));
        }
    }

    pub(super) fn get(&self, id: MessageId) -> Option<Trace> {
        self.traces.get(&id).copied()
    }

    pub(super) fn memory(&self) -> usize {
        self.order.len() * Self::COST
    }
}
