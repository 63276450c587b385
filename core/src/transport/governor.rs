//! Congestion control: finding the rate that this peer's own path carries.
//!
//! Loss is no signal, since worlds run over links that lose a fifth of everything. Delay is. A busy
//! sender puts a ping behind its data and listens to the *quickest* member's pong. A queue on its
//! own path delays every member, while one slow member only stops being the quickest.

use alloc::collections::BTreeMap;

use libm::sqrtf;

use super::noise::Noise;
use super::post::Post;
use super::{Envelope, Source};
use crate::wire::{Class, Ping, Pong};
use crate::{Duration, GroupId, Incarnation, Instant};

/// Rates are in bytes a second.
const FIRST_RATE: f32 = 500_000.0;
const LEAST_RATE: f32 = 10_000.0;
/// A queue longer than this is congestion. Peers that poll once a frame look like half of it.
const LONG_QUEUE: Duration = Duration::from_millis(35);
/// A shorter queue is congestion if it stands for a run of pongs and many pings are lost too: the
/// buffer is small.
const SHORT_QUEUE: (Duration, u8) = (Duration::from_millis(6), 10);
const PING_EVERY: Duration = Duration::from_millis(25);
/// A sender that takes longer than `QUIET` to send this much is too slow to need pings.
const PING_BYTES: u64 = 4_000;
const QUIET: Duration = Duration::from_millis(250);
const SILENT_ROUNDS: u8 = 6;
/// How long a member's shortest round trip is believed, in case the route changes.
const BASE_LIFE: Duration = Duration::from_secs(15);

/// The sender's side.
pub(crate) struct Governor {
    rate: f32,
    max_rate: f32,
    /// When the rate was last cut. Until the first time, it doubles.
    cut_at: Option<Instant>,
    /// Pings from before this say nothing of the present rate.
    changed_at: Instant,
    /// Whether the rate has held anything back since the last pong.
    limited: bool,
    bytes: u64,
    /// The time and the byte count that the next ping is measured from.
    mark: (Instant, u64),
    silence: Option<Silence>,
    /// The rate to go back to once a deep queue has drained.
    resume: Option<f32>,
    /// How many pongs in a row have found a short queue, and a long one.
    short_run: u8,
    long_run: u8,
    noise: Noise,
    ping_loss: f32,
    pings_out: u32,
    quickest: Option<Incarnation>,
    bases: heapless::Vec<Base, 4, u8>,
    last: Option<Sample>,
    round_trip: Duration,
}

/// A round of unanswered pings.
#[derive(Clone, Copy)]
struct Silence {
    since: Instant,
    bytes: u64,
    round: u8,
}

/// A member's shortest round trips, in this period and the one before.
struct Base {
    peer: Incarnation,
    shortest: [Duration; 2],
    since: Instant,
}

#[derive(Clone, Copy)]
struct Sample {
    pong: Pong,
    arrived: Instant,
    queue: Duration,
}

impl Governor {
    pub(crate) fn new(max_rate: u64) -> Self {
        Self {
            rate: FIRST_RATE.min(max_rate as f32),
            max_rate: max_rate as f32,
            cut_at: None,
            changed_at: Instant::ZERO,
            limited: false,
            bytes: 0,
            mark: (Instant::ZERO, 0),
            silence: None,
            resume: None,
            short_run: 0,
            long_run: 0,
            noise: Noise::default(),
            ping_loss: 0.0,
            pings_out: 0,
            quickest: None,
            bases: heapless::Vec::new(),
            last: None,
            round_trip: Duration::ZERO,
        }
    }

    pub(crate) fn rate(&self) -> u64 {
        self.rate as u64
    }

    /// Notes that something had to wait for the pacer.
    pub(crate) fn on_limited(&mut self) {
        self.limited = true;
    }

    /// Notes a paced datagram, and returns a ping to follow it if one is due.
    pub(crate) fn on_sent(&mut self, now: Instant, len: usize) -> Option<Ping> {
        if now - self.mark.0 > QUIET && (!self.limited || now - self.mark.0 > QUIET * 8) {
            (self.mark, self.silence, self.limited) = ((now, self.bytes), None, false);
        }
        self.bytes += len as u64;
        let doubling = self.cut_at.is_none() && self.limited && self.rate < self.max_rate;
        let interval = if doubling { Duration::from_millis(1) } else { PING_EVERY };
        let enough = PING_BYTES.min(self.rate() / 16);
        if self.bytes - self.mark.1 < enough || now - self.mark.0 < interval {
            return None;
        }
        (self.mark, self.pings_out) = ((now, self.bytes), self.pings_out.saturating_add(1));
        self.bear_silence(now);
        Some(Ping { sent: now, bytes: self.bytes, asked: self.quickest })
    }

    /// Silence means a path that has choked, or nobody there to hurt. There is no telling which, so
    /// the rate goes down for some rounds and then up again, until an answer comes.
    fn bear_silence(&mut self, now: Instant) {
        let round = if self.quickest.is_some() { 0 } else { SILENT_ROUNDS };
        let silence = *self.silence.get_or_insert(Silence { since: now, bytes: self.bytes, round });
        if now - silence.since < Duration::from_millis(500) + self.round_trip * 4 {
            return;
        }
        if silence.round < SILENT_ROUNDS {
            let sending = (self.bytes - silence.bytes) as f32 / seconds(now - silence.since);
            self.set_rate(now, self.rate.min(sending) / 2.0);
        } else if core::mem::take(&mut self.limited) {
            self.quickest = None;
            self.set_rate(now, self.rate * 4.0);
        }
        (self.cut_at, self.resume) = (None, None);
        let round = (silence.round + 1) % (3 * SILENT_ROUNDS);
        self.silence = Some(Silence { since: now, bytes: self.bytes, round });
    }

    pub(crate) fn on_pong(&mut self, now: Instant, from: Incarnation, pong: Pong) {
        if pong.sent > now || self.last.is_some_and(|last| pong.sent <= last.pong.sent) {
            return;
        }
        let round_trip = now - pong.sent - Duration::from_micros(pong.held.into());
        let delay = round_trip - self.base(now, from, round_trip);
        let queue = self.noise.filter(now, delay, |queue| queue <= LONG_QUEUE);
        let sample = Sample { pong, arrived: now, queue };
        self.round_trip = round_trip;
        let lost = 1.0 - 1.0 / core::mem::take(&mut self.pings_out).max(1) as f32;
        self.ping_loss += (lost - self.ping_loss) / 8.0;
        (self.quickest, self.silence) = (Some(from), None);
        let Some(last) = self.last.replace(sample) else {
            return;
        };
        // A reader that has stalled answers a run of pings at once, each sooner than the last.
        let standing = queue + Duration::from_millis(4) >= last.queue;
        let steady = queue > SHORT_QUEUE.0
            && queue.max(last.queue) - queue.min(last.queue) < SHORT_QUEUE.0 * 2;
        self.short_run = if steady { self.short_run.saturating_add(1) } else { 0 };
        self.long_run = if queue > LONG_QUEUE { self.long_run.saturating_add(1) } else { 0 };
        let congested = self.long_run >= 3 && standing;
        let overflowing = self.short_run >= SHORT_QUEUE.1 && self.ping_loss > 0.3;
        if (congested || overflowing) && last.pong.sent >= self.changed_at {
            self.cut(now, &last, &sample, overflowing);
        } else if queue <= LONG_QUEUE && sample.pong.sent >= self.changed_at {
            match self.resume.take() {
                Some(rate) => self.set_rate(now, rate),
                None if self.limited && queue < LONG_QUEUE / 2 => self.raise(now, &last),
                None => {}
            }
        }
    }

    /// Behind a queue, pongs come at the rate that the path delivers.
    fn cut(&mut self, now: Instant, last: &Sample, sample: &Sample, overflowing: bool) {
        if let Some(rate) = self.noise.acquit(now, self.rate, LEAST_RATE) {
            self.resume = None;
            return self.set_rate(now, rate);
        }
        let bytes = sample.pong.bytes.saturating_sub(last.pong.bytes) as f32;
        let delivered = bytes / seconds(sample.arrived - last.arrived);
        let share = if overflowing { (1.0 - self.ping_loss).clamp(0.3, 0.85) } else { 0.85 };
        let rate = self.resume.unwrap_or(self.rate).min(delivered) * share;
        // A deep queue would take too long to drain at just under the path's rate.
        let deep = sample.queue > LONG_QUEUE * 3;
        self.resume = deep.then_some(rate);
        self.set_rate(now, if deep { rate / 3.0 } else { rate });
        (self.cut_at, self.short_run) = (Some(now), 0);
    }

    fn raise(&mut self, now: Instant, last: &Sample) {
        match self.cut_at {
            None => self.set_rate(now, self.rate * 2.0),
            // Growing by the root of the rate suits links of any speed, and lets a small share gain
            // on a large one. The longer all is well, the bolder the step.
            Some(cut_at) => {
                let (calm, step) =
                    (seconds(now - cut_at), seconds((now - last.arrived).min(QUIET)));
                let growth = 60.0 * sqrtf(self.rate) * (1.0 + calm * calm * calm / 4.0);
                self.rate = (self.rate + growth.min(self.rate) * step).min(self.max_rate);
            }
        }
        self.limited = false;
    }

    fn set_rate(&mut self, now: Instant, rate: f32) {
        (self.rate, self.changed_at) = (rate.max(LEAST_RATE).min(self.max_rate), now);
    }

    /// The round trip to `peer` with no queue.
    fn base(&mut self, now: Instant, peer: Incarnation, round_trip: Duration) -> Duration {
        let known =
            self.bases.iter().position(|base| base.peer == peer).map(|at| self.bases.remove(at));
        // A member that is new has to be behind the queue that the last one was.
        let queue = self.last.map_or(Duration::ZERO, |last| last.queue);
        let mut base =
            known.unwrap_or(Base { peer, shortest: [round_trip - queue; 2], since: now });
        if now - base.since > BASE_LIFE {
            (base.shortest, base.since) = ([round_trip, base.shortest[0]], now);
        }
        base.shortest[0] = base.shortest[0].min(round_trip);
        let shortest = base.shortest[0].min(base.shortest[1]);
        if self.bases.is_full() {
            self.bases.remove(0);
        }
        self.bases.extend([base]);
        shortest
    }
}

fn seconds(duration: Duration) -> f32 {
    duration.as_micros().max(1) as f32 / 1e6
}

/// The members' side: pings that wait in case a quicker member answers first.
#[derive(Default)]
pub(crate) struct Echoes(BTreeMap<Incarnation, Echo>);

struct Echo {
    group: GroupId,
    ping: Ping,
    heard: Instant,
    due: Instant,
}

impl Echoes {
    const CAPACITY: usize = 256;

    pub(crate) fn on_ping(
        &mut self,
        (me, now): (Incarnation, Instant),
        (source, group): (&Source, GroupId),
        ping: Ping,
        backoff: Duration,
    ) {
        let wait = match ping.asked {
            Some(asked) if asked == me => Duration::ZERO,
            Some(_) => source.least_distance * 2 + Duration::from_millis(20) + backoff,
            None => backoff,
        };
        let echo = Echo { group, ping, heard: now, due: now + wait };
        let sooner = self
            .0
            .get(&source.peer)
            .map_or(self.0.len() < Self::CAPACITY, |other| echo.due <= other.due);
        if sooner {
            self.0.insert(source.peer, echo);
        }
    }

    pub(crate) fn on_pong(&mut self, pong: &Pong) {
        if self.0.get(&pong.origin).is_some_and(|echo| echo.ping.sent <= pong.sent) {
            self.0.remove(&pong.origin);
        }
    }

    pub(crate) fn tick(&mut self, now: Instant, post: &mut Post) {
        self.0.retain(|&origin, Echo { group, ping, heard, due }| {
            if *due <= now {
                let held = (now - *heard).as_micros().try_into().unwrap_or(u32::MAX);
                let pong = Pong { origin, sent: ping.sent, bytes: ping.bytes, held };
                post.send(Envelope::to_group(Class::Pong, *group), &pong);
            }
            *due > now
        });
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.0.values().map(|echo| echo.due).fold(Instant::NEVER, Instant::min)
    }
}
