//! Sequence numbers, requests, timers and pacing: the paper's Sid. It knows nothing of entities.

mod backoff;
mod encore;
mod governor;
mod inbound;
mod incoming;
mod journal;
mod link;
mod noise;
mod outbound;
mod outgoing;
mod pacer;
mod post;
mod probes;
mod roster;
mod timekeeper;
mod trickle;

use alloc::vec::Vec;

pub(crate) use backoff::{Dice, Reach};
pub(crate) use inbound::{Holding, Inbound};
pub(crate) use incoming::{Announcement, Incoming};
pub(crate) use journal::{Entry, Journal};
pub(crate) use link::Source;
pub(crate) use outbound::{Outbound, Sequel};
pub(crate) use pacer::Pacer;
pub(crate) use probes::probe;
pub(crate) use roster::Roster;
pub(crate) use timekeeper::Synced;
pub(crate) use trickle::Trickle;

use self::governor::{Echoes, Governor};
use self::link::Link;
use self::outgoing::Outgoing;
use self::post::Post;
use self::probes::Probes;
use self::timekeeper::{Cue, Timekeeper};
pub(crate) use crate::endpoint::Envelope;
use crate::wire::{Answer, Class, Crowd, Header, Medium, Ping, Pong, Standing};
use crate::{
    Address, DropReason, Duration, GroupId, Incarnation, Instant, Seed, Ticket, WorldTime,
};

/// What a peer may use.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) memory: usize,
    pub(crate) rate: u64,
    pub(crate) datagram: usize,
}

/// What every part of a peer uses to talk to the others.
pub(crate) struct Transport {
    pub(crate) me: Incarnation,
    pub(crate) now: Instant,
    /// When a seek in a light-weight group was last answered.
    pub(crate) last_offer: Instant,
    /// When the next digest of a light-weight group may go.
    pub(crate) next_digest: Instant,
    pub(crate) dice: Dice,
    pub(crate) link: Link,
    pub(crate) timekeeper: Timekeeper,
    pub(crate) post: Post,
    pub(crate) pacer: Pacer,
    pub(crate) governor: Governor,
    echoes: Echoes,
    probes: Probes,
    /// This peer's recent updates.
    pub(crate) sent: Journal,
    /// Other peers' recent updates.
    pub(crate) heard: Journal,
    pub(crate) outgoing: Outgoing,
    pub(crate) incoming: Incoming,
}

impl Transport {
    pub(crate) fn new(ticket: &Ticket, seed: &Seed, limits: Limits, visitor: bool) -> Self {
        let (me, link) =
            (seed.incarnation, Link::new(ticket, seed, limits.datagram, limits.memory / 8));
        Self {
            me,
            now: Instant::ZERO,
            last_offer: Instant::ZERO,
            next_digest: Instant::ZERO,
            dice: Dice::new(u128::from(link.secret("dice")) << 64 | u128::from(me.0)),
            link,
            timekeeper: Timekeeper::new(me, visitor),
            post: Post::default(),
            pacer: Pacer::default(),
            governor: Governor::new(limits.rate),
            echoes: Echoes::default(),
            probes: Probes::default(),
            // The origin is the repairer of last resort, so it remembers more.
            sent: Journal::of_sent((limits.memory / 32).min(4 << 20)),
            heard: Journal::of_heard((limits.memory / 64).min(256 << 10)),
            outgoing: Outgoing::new((limits.memory / 8).min(128 << 20)),
            incoming: Incoming::default(),
        }
    }

    #[inline]
    pub(crate) fn advance(&mut self, now: Instant) {
        self.timekeeper.on_pause(now, now - self.now);
        self.now = now;
    }

    #[inline]
    pub(crate) fn world_time(&self) -> WorldTime {
        self.timekeeper.time(self.now)
    }

    /// When world time will be `time`, unless the clock is set before then.
    #[inline]
    pub(crate) fn instant_of(&self, time: WorldTime) -> Instant {
        if time == WorldTime::NEVER {
            Instant::NEVER
        } else {
            self.now + (time - self.world_time())
        }
    }

    /// Makes the provisional time the world's. Returns how far that moved it.
    pub(crate) fn found(&mut self) -> Duration {
        self.timekeeper.found(self.now, &mut self.dice)
    }

    /// Authenticates and decrypts a datagram that has been screened.
    pub(crate) fn open<'a>(
        &mut self,
        from: (&Header, Address),
        datagram: &'a mut [u8],
    ) -> Result<(Source, &'a [u8]), DropReason> {
        self.link.open((self.now, self.timekeeper.epoch(), self.world_time()), from, datagram)
    }

    /// Seals a datagram that the pacer has allowed. Only updates bring a number.
    pub(crate) fn seal_paced(
        &mut self,
        what: (Envelope, Option<u64>),
        body: &[u8],
        out: &mut [u8],
    ) -> usize {
        let len = self.seal(what, body, out);
        self.pacer.charge(self.now, len, self.governor.rate());
        if let Some(ping) = self.governor.on_sent(self.now, len) {
            // A sender of media need not be on its channel, where it would hear no pong.
            let Envelope { class, group, .. } = what.0;
            let group = Medium::of(class).map_or(group, |medium| medium.beside(group));
            self.post.send(Envelope::to_group(Class::Ping, group), &ping);
        }
        len
    }

    /// Seals the next datagram in the post. It is not charged, or a flood of them could starve the
    /// updates.
    pub(crate) fn seal_posted(&mut self, out: &mut [u8]) -> Option<(Envelope, usize)> {
        let (envelope, body) = self.post.take()?;
        Some((envelope, self.seal((envelope, None), &body, out)))
    }

    pub(crate) fn seal(
        &mut self,
        what: (Envelope, Option<u64>),
        body: &[u8],
        out: &mut [u8],
    ) -> usize {
        let clock = (self.timekeeper.epoch(), self.world_time());
        self.link.endpoint.seal(what, clock, body, out)
    }

    /// Notes whether the pacer is all that kept a datagram from being sent.
    pub(crate) fn set_backlogged(&mut self, backlogged: bool) {
        self.pacer.set_backlogged(backlogged);
        if backlogged {
            self.governor.on_limited();
        }
    }

    pub(crate) fn on_ping(
        &mut self,
        group: GroupId,
        (source, crowd): (&Source, Crowd),
        ping: Ping,
    ) {
        let wait = self.dice.backoff(Reach { distance: source.least_distance, crowd });
        self.echoes.on_ping((self.me, self.now), (source, group), ping, wait);
    }

    pub(crate) fn on_pong(&mut self, source: &Source, pong: Pong) {
        if pong.origin == self.me {
            self.governor.on_pong(self.now, source.peer, pong);
        } else {
            self.echoes.on_pong(&pong);
        }
    }

    /// Follows a tick on our clock. Returns whether a hello on another is worth a probe.
    pub(crate) fn on_hello(
        &mut self,
        source: &Source,
        hello: (Standing, bool),
        crowd: Crowd,
    ) -> bool {
        self.timekeeper.on_hello((self.now, &mut self.dice), source, hello, crowd)
    }

    /// Sets the clock by the answer to a probe, and returns how and the round trip.
    pub(crate) fn on_answer(
        &mut self,
        header: &Header,
        source: &Source,
        answer: &Answer,
    ) -> Result<(Synced, Duration), DropReason> {
        let round_trip =
            self.probes.answered(self.now, answer.nonce).ok_or(DropReason::Duplicate)?;
        let timing = (answer, header.time_near(answer.time), round_trip);
        let synced = match header.group {
            GroupId::WORLD => self.timekeeper.on_answer((self.now, &mut self.dice), source, timing),
            _ if source.fresh => Synced::Same,
            _ => Synced::Apart,
        };
        Ok((synced, round_trip))
    }

    /// Runs the timers. Returns the groups and senders of announced parcels that are given up.
    pub(crate) fn tick(&mut self, standing: Standing, crowd: Crowd) -> Vec<(GroupId, Incarnation)> {
        match self.timekeeper.tick((self.now, &mut self.dice), crowd) {
            Some(Cue::Probe(keeper)) => probe(self, GroupId::WORLD, keeper),
            Some(Cue::Tick) => self.post.send(
                Envelope::to_group(Class::Tick, GroupId::WORLD),
                &Standing { keeper: true, ..standing },
            ),
            None => {}
        }
        self.echoes.tick(self.now, &mut self.post);
        self.incoming.tick(self.now, &mut self.post)
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.timekeeper.deadline().min(self.echoes.deadline()).min(self.incoming.deadline())
    }

    pub(crate) fn forget_old(&mut self) {
        self.link.forget_silent(self.now, self.world_time());
        self.probes.forget_old(self.now);
        self.sent.forget_old(self.now);
        self.heard.forget_old(self.now);
        self.outgoing.forget_old(self.now);
    }

    pub(crate) fn memory(&self) -> usize {
        let journals = self.sent.memory() + self.heard.memory();
        journals + self.link.memory() + self.outgoing.memory() + self.incoming.memory()
    }
}
