//! The latest updates as they were sent, so that a request by number can be answered.
//!
//! This is no retransmission queue. An entry only says which registers an update wrote; a repair
//! leaves out whatever has been overwritten since. Forgetting is always safe, since digests find
//! what repair cannot.

use alloc::collections::{BTreeSet, VecDeque};
use alloc::vec::Vec;
use core::ops::Range;

use crate::wire::{Extent, Origin};
use crate::{Duration, GroupId, Incarnation, Instant};

const KEEP_FOR: Duration = Duration::from_secs(10);

/// Some consecutive updates of one sender.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) group: GroupId,
    pub(crate) origin: Origin,
    pub(crate) numbers: Range<u64>,
    /// Whether it came in a repair that left something out.
    pub(crate) thinned: bool,
}

struct Kept {
    entry: Entry,
    /// In the count of all bytes ever recorded.
    bytes: Range<u64>,
    recorded: Instant,
    repair_at: Option<Instant>,
    repaired: Option<Instant>,
}

pub(crate) struct Journal {
    kept: VecDeque<Kept>,
    bytes: VecDeque<u8>,
    /// How many entries and bytes have been forgotten.
    forgotten: (u64, u64),
    /// When which entries are to be repaired.
    schedule: BTreeSet<(Instant, u64)>,
    capacity: usize,
    /// Whether each stream's entries are recorded in order, which lets a search stop early.
    in_order: bool,
}

impl Journal {
    /// For this peer's own updates.
    pub(crate) fn of_sent(capacity: usize) -> Self {
        Self { in_order: true, ..Self::of_heard(capacity) }
    }

    /// For other peers' updates, which repairs bring out of order.
    pub(crate) fn of_heard(capacity: usize) -> Self {
        Self {
            kept: VecDeque::new(),
            bytes: VecDeque::new(),
            forgotten: (0, 0),
            schedule: BTreeSet::new(),
            capacity,
            in_order: false,
        }
    }

    pub(crate) fn record(&mut self, now: Instant, entry: Entry, records: &[u8]) {
        // Counting each entry as at least a full datagram's worth keeps searches short.
        while self.kept.len() > self.capacity >> 10
            || self.bytes.len() + records.len() > self.capacity
        {
            if !self.forget_oldest() {
                return;
            }
        }
        let start = self.forgotten.1 + self.bytes.len() as u64;
        self.kept.push_back(Kept {
            entry,
            bytes: start..start + records.len() as u64,
            recorded: now,
            repair_at: None,
            repaired: None,
        });
        self.bytes.extend(records);
    }

    /// Plans to repair at `due` whatever is kept of `missing`, unless the request, from `distance`
    /// away, has crossed a repair.
    pub(crate) fn on_request(
        &mut self,
        (now, distance): (Instant, Duration),
        stream: (GroupId, Incarnation),
        missing: &[Extent],
        due: Instant,
    ) {
        let lowest = missing.iter().map(|extent| extent.start).min().filter(|_| self.in_order);
        for (number, kept) in of_stream(&mut self.kept, self.forgotten.0, stream, lowest) {
            let wanted =
                || missing.iter().any(|extent| overlap(&extent.range(), &kept.entry.numbers));
            let crossed = kept.repaired.is_some_and(|then| now - then < distance * 2);
            if kept.repair_at.is_none_or(|later| due < later) && !crossed && wanted() {
                if let Some(later) = kept.repair_at.replace(due) {
                    self.schedule.remove(&(later, number));
                }
                self.schedule.insert((due, number));
            }
        }
    }

    /// Another peer has repaired `numbers`, so this one need not.
    pub(crate) fn on_repair(
        &mut self,
        stream: (GroupId, Incarnation),
        numbers: &Range<u64>,
        now: Instant,
    ) {
        let lowest = self.in_order.then_some(numbers.start);
        for (number, kept) in of_stream(&mut self.kept, self.forgotten.0, stream, lowest) {
            if numbers.start <= kept.entry.numbers.start && kept.entry.numbers.end <= numbers.end {
                kept.repaired = Some(now);
                if let Some(due) = kept.repair_at.take() {
                    self.schedule.remove(&(due, number));
                }
            }
        }
    }

    /// The lowest number kept for a group.
    pub(crate) fn oldest(&self, group: GroupId) -> Option<u64> {
        let mut entries = self.kept.iter().map(|kept| &kept.entry);
        entries.find(|entry| entry.group == group).map(|entry| entry.numbers.start)
    }

    /// The next entry whose repair is due. Its records replace the contents of `records`.
    pub(crate) fn peek_due(&self, now: Instant, records: &mut Vec<u8>) -> Option<Entry> {
        let &(_, number) = self.schedule.first().filter(|(due, _)| *due <= now)?;
        let kept = &self.kept[(number - self.forgotten.0) as usize];
        let offset = |position: u64| (position - self.forgotten.1) as usize;
        records.clear();
        records.extend(self.bytes.range(offset(kept.bytes.start)..offset(kept.bytes.end)));
        Some(kept.entry.clone())
    }

    /// Marks as repaired the entry that [`Self::peek_due`] gave.
    pub(crate) fn pop_due(&mut self, now: Instant) {
        if let Some((_, number)) = self.schedule.pop_first() {
            let kept = &mut self.kept[(number - self.forgotten.0) as usize];
            (kept.repair_at, kept.repaired) = (None, Some(now));
        }
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.schedule.first().map_or(Instant::NEVER, |&(due, _)| due)
    }

    pub(crate) fn forget_old(&mut self, now: Instant) {
        while self.kept.front().is_some_and(|kept| now - kept.recorded > KEEP_FOR) {
            self.forget_oldest();
        }
        if self.kept.is_empty() {
            (self.kept, self.bytes) = Default::default();
        }
    }

    pub(crate) fn memory(&self) -> usize {
        self.bytes.capacity() + self.kept.capacity() * size_of::<Kept>()
    }

    fn forget_oldest(&mut self) -> bool {
        let Some(kept) = self.kept.pop_front() else {
            return false;
        };
        if let Some(due) = kept.repair_at {
            self.schedule.remove(&(due, self.forgotten.0));
        }
        self.bytes.drain(..(kept.bytes.end - kept.bytes.start) as usize);
        self.forgotten = (self.forgotten.0 + 1, kept.bytes.end);
        true
    }
}

/// A stream's entries and their places, newest first, as far back as the update `lowest`.
fn of_stream(
    kept: &mut VecDeque<Kept>,
    first: u64,
    stream: (GroupId, Incarnation),
    lowest: Option<u64>,
) -> impl Iterator<Item = (u64, &mut Kept)> {
    let placed = kept.iter_mut().enumerate().rev().map(move |(at, kept)| (first + at as u64, kept));
    placed
        .filter(move |(_, kept)| (kept.entry.group, kept.entry.origin.sender) == stream)
        .take_while(move |(_, kept)| Some(kept.entry.numbers.end) > lowest)
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}
