//! Making sure that a peer that is staying holds this one's writes.

use alloc::collections::BTreeMap;

use crate::transport::{Envelope, Reach, Source, Transport};
use crate::wire::{Class, Crowd, Flush};
use crate::{Duration, GroupId, Incarnation, Instant};

/// How long a leaver waits to hand over writes that are not its own.
const HAND_OVER: Duration = Duration::from_secs(1);
/// Sending pushes a flush's deadline back, but by no more than this.
const LONGEST_EXTENSION: Duration = Duration::from_secs(60);
const MAX_WAITING: usize = 256;

/// How the latest flush stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlushStatus {
    /// It is under way.
    Pending,
    /// A peer that is staying holds every write made before it, or there were none.
    Confirmed,
    /// Nobody said so in time. The writes remain in this replica, and spread when it meets others.
    Unanswered,
}

struct Attempt {
    timeout: Duration,
    give_up_at: Instant,
    latest: Instant,
    /// Whether the whole replica is to be handed over.
    whole: bool,
    /// Whether any of this peer's own writes are at stake.
    own_writes: bool,
    /// Set once everything has been sent.
    flush: Option<Flush>,
    ask_at: Instant,
    interval: Duration,
}

/// This peer's side of its own flushes.
#[derive(Default)]
pub(super) struct Flusher {
    attempt: Option<Attempt>,
    failed: bool,
    flushes: u64,
    /// Updates below this number have been confirmed.
    confirmed: u64,
}

impl Flusher {
    pub(super) fn status(&self) -> FlushStatus {
        match (&self.attempt, self.failed) {
            (Some(_), _) => FlushStatus::Pending,
            (None, false) => FlushStatus::Confirmed,
            (None, true) => FlushStatus::Unanswered,
        }
    }

    /// `sent` is the next update's number, if everything has been sent.
    pub(super) fn begin(
        &mut self,
        now: Instant,
        timeout: Duration,
        sent: Option<u64>,
        whole: bool,
    ) {
        let own_writes = sent != Some(self.confirmed);
        let timeout = if own_writes { timeout } else { timeout.min(HAND_OVER) };
        self.failed = false;
        self.attempt = (own_writes || whole).then_some(Attempt {
            timeout,
            give_up_at: now + timeout,
            latest: now + timeout + LONGEST_EXTENSION,
            whole,
            own_writes,
            flush: None,
            ask_at: now,
            interval: Duration::from_millis(2),
        });
    }

    /// The timeout counts waiting, and not the time that a large write takes to send.
    pub(super) fn on_progress(&mut self, now: Instant) {
        if let Some(attempt) = &mut self.attempt {
            attempt.give_up_at = attempt.latest.min(now + attempt.timeout);
        }
    }

    pub(super) fn on_confirm(&mut self, number: u64) {
        let confirms =
            |attempt: &mut Attempt| attempt.flush.is_some_and(|flush| flush.number == number);
        if let Some(flush) = self.attempt.take_if(confirms).and_then(|attempt| attempt.flush) {
            self.confirmed = flush.next;
        }
    }

    pub(super) fn tick(
        &mut self,
        net: &mut Transport,
        group: GroupId,
        sent: Option<u64>,
        distance: Duration,
    ) {
        if let Some(attempt) = self.attempt.take_if(|attempt| net.now >= attempt.give_up_at) {
            self.failed = attempt.own_writes;
        }
        let Some(attempt) = &mut self.attempt else {
            return;
        };
        if let (None, Some(next)) = (attempt.flush, sent) {
            self.flushes += 1;
            let (number, first) = (self.flushes, (!attempt.whole).then_some(self.confirmed));
            attempt.flush = Some(Flush { number, first, next });
        }
        if let Some(flush) = attempt.flush.filter(|_| net.now >= attempt.ask_at) {
            net.post.send(Envelope::to_group(Class::Flush, group), &flush);
            attempt.ask_at = net.now + distance * 2 + attempt.interval;
            attempt.interval = attempt.interval.scaled(1.4).min(Duration::from_millis(40));
        }
    }

    pub(super) fn deadline(&self, all_sent: bool) -> Instant {
        match &self.attempt {
            Some(attempt) if attempt.flush.is_some() || all_sent => {
                attempt.ask_at.min(attempt.give_up_at)
            }
            Some(attempt) => attempt.give_up_at,
            None => Instant::NEVER,
        }
    }
}

/// Other peers' flushes, each waiting in case another peer confirms it first.
#[derive(Default)]
pub(super) struct Waiting(BTreeMap<Incarnation, (Instant, Source, Flush)>);

impl Waiting {
    pub(super) fn on_flush(
        &mut self,
        net: &mut Transport,
        source: &Source,
        flush: Flush,
        crowd: Crowd,
    ) {
        if self.0.len() < MAX_WAITING {
            let due = net.now + net.dice.backoff(Reach { distance: source.distance, crowd });
            self.0.entry(source.peer).or_insert((due, *source, flush)).2 = flush;
        }
    }

    pub(super) fn on_confirm(&mut self, origin: Incarnation, number: u64) {
        if self.0.get(&origin).is_some_and(|(.., flush)| flush.number == number) {
            self.0.remove(&origin);
        }
    }

    pub(super) fn take_due(&mut self, now: Instant) -> Option<(Source, Flush)> {
        let (&origin, _) = self.0.iter().find(|(_, (due, ..))| *due <= now)?;
        self.0.remove(&origin).map(|(_, source, flush)| (source, flush))
    }

    pub(super) fn deadline(&self) -> Instant {
        self.0.values().map(|&(due, ..)| due).fold(Instant::NEVER, Instant::min)
    }
}
