//! Which of each sender's updates have arrived, and asking for those that have not.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::ops::Range;

use super::{Dice, Envelope, Reach, Source, Transport};
use crate::wire::{Class, Crowd, Extents, Flush, Request};
use crate::{Duration, GroupId, Incarnation, Instant};

/// No journal reaches further back, so older updates are left to the digests.
const LONGEST_GAP: u64 = 4_096;
/// How many updates to ask for from before the first that is heard from a sender.
const LOOK_BACK: u64 = 16;
const MAX_GAPS: usize = 4_096;
const MAX_TRIES: u8 = 14;
/// A stream with less than this between updates is a flood, and is asked only once in `REST`. Each
/// request then names several gaps, and most of what they held has been beaten by then.
const FLOOD: Duration = Duration::from_micros(200);
const REST: Duration = Duration::from_millis(4);

#[derive(Clone)]
struct Gap {
    numbers: Range<u64>,
    due: Instant,
    tries: u8,
}

struct Stream {
    next: u64,
    /// In order.
    gaps: Vec<Gap>,
    /// Every update from this number on has been applied, or is in a gap.
    whole_from: u64,
    /// And from this number on, no repair has left anything out.
    unthinned_from: u64,
    /// The sender's flush that a pull from it has answered.
    pulled: Option<u64>,
    reach: Reach,
    /// When it was last asked, and how far it had got.
    asked: (Instant, u64),
    /// Only while updates keep coming.
    rests_until: Instant,
    /// When none of its updates can be replayed any more.
    lapses: Instant,
}

/// Whether this peer holds what another has flushed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holding {
    All,
    /// It will, once the gaps are repaired.
    Soon,
    /// Only comparing replicas can tell.
    Unknown,
}

/// The streams of updates in one group.
#[derive(Default)]
pub(crate) struct Inbound {
    streams: BTreeMap<Incarnation, Stream>,
    with_gaps: BTreeSet<Incarnation>,
    gaps: usize,
    /// No request is due before this.
    due: Option<Instant>,
    /// Whether this peer has been listening, so that a new sender's earlier updates were lost and
    /// not merely sent before its time.
    pub(crate) listening: bool,
}

impl Inbound {
    /// Notes that `source` has sent all of `..next`, of which `arrived` is in hand. Returns
    /// whether that is news.
    pub(crate) fn on_sent(
        &mut self,
        net: &mut Transport,
        (source, crowd): (&Source, Crowd),
        next: u64,
        arrived: bool,
    ) -> bool {
        let first_unheard = next - u64::from(arrived);
        let reach = Reach { distance: source.distance, crowd };
        // A stream that has only just begun may have had its first updates overtaken, and one that
        // has only just paused may have written what a donor had already sent.
        let look_back = if self.listening || !arrived || next <= LOOK_BACK { LOOK_BACK } else { 0 };
        let stream = self.streams.entry(source.peer).or_insert_with(|| {
            let next = first_unheard.saturating_sub(look_back);
            Stream {
                next,
                gaps: Vec::new(),
                whole_from: next,
                unthinned_from: 0,
                pulled: None,
                reach,
                asked: (Instant::ZERO, next),
                rests_until: Instant::ZERO,
                lapses: net.now,
            }
        });
        (stream.reach, stream.lapses) = (reach, stream.lapses.max(source.lapses));
        if !arrived {
            stream.rests_until = Instant::ZERO;
        }
        if next <= stream.next {
            return self.fill(source.peer, first_unheard..next);
        }
        let start = stream.next.max(first_unheard.saturating_sub(LONGEST_GAP));
        let kept = if self.gaps < MAX_GAPS { start } else { first_unheard };
        if kept > stream.next {
            stream.whole_from = kept;
        }
        stream.next = next;
        if kept < first_unheard {
            // The fixed part lets a datagram that was only overtaken arrive.
            let due = net.now + reach.distance / 4 + net.dice.backoff(reach);
            let due = due.max(stream.rests_until);
            stream.gaps.push(Gap { numbers: kept..first_unheard, due, tries: 0 });
            self.with_gaps.insert(source.peer);
            self.gaps += 1;
            self.due = Some(self.deadline().min(due));
        }
        true
    }

    /// Closes the gaps in `numbers`, and returns whether there were any.
    pub(crate) fn fill(&mut self, origin: Incarnation, numbers: Range<u64>) -> bool {
        let Some(stream) = self.streams.get_mut(&origin) else {
            return false;
        };
        let gaps = &mut stream.gaps;
        let first = gaps.partition_point(|gap| gap.numbers.end <= numbers.start);
        let end = gaps.partition_point(|gap| gap.numbers.start < numbers.end);
        if numbers.is_empty() || first == end {
            return false;
        }
        let (mut before, mut after) = (gaps[first].clone(), gaps[end - 1].clone());
        (before.numbers.end, after.numbers.start) = (numbers.start, numbers.end);
        self.gaps -= gaps.len();
        gaps.splice(first..end, [before, after].into_iter().filter(|gap| !gap.numbers.is_empty()));
        self.gaps += gaps.len();
        if gaps.is_empty() {
            *gaps = Vec::new();
            self.with_gaps.remove(&origin);
        }
        true
    }

    /// Stops asking for `numbers`, which leaves them to the digests.
    pub(crate) fn give_up(&mut self, origin: Incarnation, numbers: Range<u64>) {
        if self.fill(origin, numbers.clone()) {
            self.spoil(origin, numbers.end);
        }
    }

    /// Notes that something from before update `number` was lost for good.
    pub(crate) fn spoil(&mut self, origin: Incarnation, number: u64) {
        if let Some(stream) = self.streams.get_mut(&origin) {
            stream.whole_from = stream.whole_from.max(number.min(stream.next));
        }
    }

    /// Notes that something of what these senders have sent so far has been forgotten.
    pub(crate) fn spoil_all(&mut self, is_concerned: impl Fn(Incarnation) -> bool) {
        let streams = self.streams.iter_mut().filter(|(origin, _)| is_concerned(**origin));
        streams.for_each(|(_, stream)| stream.whole_from = stream.next);
    }

    pub(crate) fn on_thinned(&mut self, origin: Incarnation, end: u64) {
        if let Some(stream) = self.streams.get_mut(&origin) {
            stream.unthinned_from = stream.unthinned_from.max(end.min(stream.next));
        }
    }

    /// Another peer has asked, so the repair is coming without this one asking too.
    pub(crate) fn on_request(&mut self, net: &mut Transport, request: &Request) {
        let Some(stream) = self.streams.get_mut(&request.origin) else {
            return;
        };
        for asked in request.missing.iter().map(|extent| extent.range()) {
            let first = stream.gaps.partition_point(|gap| gap.numbers.start < asked.start);
            let covered = stream.gaps[first..].iter_mut();
            for gap in covered.take_while(|gap| gap.numbers.end <= asked.end) {
                gap.tries = gap.tries.max(1);
                let due = net.now + patience(&mut net.dice, stream.reach, gap.tries);
                gap.due = due.max(stream.rests_until);
            }
        }
    }

    /// Sends the requests that are due.
    pub(crate) fn tick(&mut self, net: &mut Transport, group: GroupId) {
        if self.deadline() > net.now {
            return;
        }
        let mut hopeless = Vec::new();
        for &origin in &self.with_gaps {
            let Some(stream) = self.streams.get_mut(&origin) else {
                continue;
            };
            if stream.gaps.iter().all(|gap| gap.due > net.now) {
                continue;
            }
            let (then, reached) = core::mem::replace(&mut stream.asked, (net.now, stream.next));
            if stream.next - reached > 8 && (net.now - then) / (stream.next - reached) < FLOOD {
                stream.rests_until = net.now + REST;
            }
            let Stream { gaps, reach, rests_until, .. } = stream;
            let mut missing = Extents::new();
            let wait = net.dice.backoff(*reach);
            // Gaps not yet asked for ride along, since the datagram is going anyway.
            for gap in gaps.iter_mut().filter(|gap| gap.due <= net.now || gap.tries == 0) {
                if gap.tries == MAX_TRIES {
                    hopeless.push((origin, gap.numbers.clone()));
                } else if missing.push(gap.numbers.clone().into()).is_ok() {
                    gap.tries += 1;
                    gap.due = (net.now + repair_time(*reach, gap.tries) + wait).max(*rests_until);
                }
            }
            if !missing.is_empty() {
                let envelope = Envelope::to_group(Class::Request, group);
                net.post.send(envelope, &Request { origin, missing });
            }
        }
        for (origin, numbers) in hopeless {
            self.give_up(origin, numbers);
        }
        let gaps = self.with_gaps.iter().flat_map(|origin| &self.streams[origin].gaps);
        self.due = gaps.map(|gap| gap.due).min();
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.due.filter(|_| self.gaps > 0).unwrap_or(Instant::NEVER)
    }

    pub(crate) fn holding(&self, origin: Incarnation, flush: &Flush) -> Holding {
        match (self.streams.get(&origin), flush.first) {
            (Some(stream), _) if stream.pulled == Some(flush.number) => Holding::All,
            (Some(stream), Some(first)) if stream.unthinned_from <= first => {
                self.covers(origin, first..flush.next)
            }
            _ => Holding::Unknown,
        }
    }

    /// Whether these updates have been applied, or what has beaten them is to come from others.
    pub(crate) fn covers(&self, origin: Incarnation, numbers: Range<u64>) -> Holding {
        let lacks = |gap: &Gap| gap.numbers.start < numbers.end && gap.numbers.end > numbers.start;
        match self.streams.get(&origin).filter(|stream| stream.whole_from <= numbers.start) {
            Some(stream) if stream.gaps.iter().any(lacks) => Holding::Soon,
            Some(_) => Holding::All,
            None => Holding::Unknown,
        }
    }

    /// Notes that everything `origin` held when it flushed has been pulled from it.
    pub(crate) fn on_pulled(&mut self, origin: Incarnation, flush: u64) {
        if let Some(stream) = self.streams.get_mut(&origin) {
            stream.pulled = Some(flush);
        }
    }

    /// The number after the highest that `origin` is known to have sent.
    pub(crate) fn next_of(&self, origin: Incarnation) -> Option<u64> {
        self.streams.get(&origin).map(|stream| stream.next)
    }

    /// How many peers have sent updates lately.
    pub(crate) fn senders(&self) -> usize {
        self.streams.len()
    }

    pub(crate) fn forget_silent(&mut self, now: Instant) {
        let wanted = |stream: &Stream| now < stream.lapses || !stream.gaps.is_empty();
        self.streams.retain(|_, stream| wanted(stream));
    }
}

/// How long a repair can take: there, the origin's wait and back. The part that doubles allows for
/// an origin that is slow to poll.
fn repair_time(reach: Reach, tries: u8) -> Duration {
    let slack = Duration::from_micros(125 << tries).min(Duration::from_millis(500));
    reach.distance.scaled(3.5) + slack
}

fn patience(dice: &mut Dice, reach: Reach, tries: u8) -> Duration {
    repair_time(reach, tries) + dice.backoff(reach)
}
