//! Sequence numbers, requests, timers and pacing: the paper's Sid. It knows nothing of entities.

mod backoff;
mod inbound;
mod incoming;
mod journal;
mod link;
mod monotonic;
mod outbound;
mod outgoing;
mod pacer;
mod post;
mod probes;
mod roster;
mod timekeeper;
mod trickle;

pub(crate) use backoff::{Dice, Reach};
pub(crate) use inbound::{Holding, Inbound};
pub(crate) use incoming::{Announcement, Incoming};
pub(crate) use journal::{Entry, Journal};
pub(crate) use link::{Envelope, Link, Source};
pub(crate) use monotonic::Monotonic;
pub(crate) use outbound::Outbound;
pub(crate) use outgoing::Outgoing;
pub(crate) use pacer::Pacer;
pub(crate) use post::Post;
pub(crate) use probes::{Probes, probe};
pub(crate) use roster::Roster;
pub(crate) use timekeeper::{Synced, Timekeeper};
pub(crate) use trickle::Trickle;

use crate::{Incarnation, Instant};

/// What every part of a peer uses to talk to the others.
pub(crate) struct Transport {
    pub(crate) me: Incarnation,
    pub(crate) now: Instant,
    pub(crate) dice: Dice,
    pub(crate) post: Post,
    pub(crate) probes: Probes,
    /// This peer's recent updates.
    pub(crate) sent: Journal,
    /// Other peers' recent updates.
    pub(crate) heard: Journal,
    pub(crate) outgoing: Outgoing,
    pub(crate) incoming: Incoming,
}

impl Transport {
    pub(crate) fn new(me: Incarnation, dice: Dice, memory_budget: usize) -> Self {
        Self {
            me,
            now: Instant::ZERO,
            dice,
            post: Post::default(),
            probes: Probes::default(),
            // The origin is the repairer of last resort, so it remembers more.
            sent: Journal::new((memory_budget / 32).min(4 << 20)),
            heard: Journal::new((memory_budget / 64).min(256 << 10)),
            outgoing: Outgoing::new((memory_budget / 8).min(128 << 20)),
            incoming: Incoming::default(),
        }
    }

    pub(crate) fn memory(&self) -> usize {
        let journals = self.sent.memory() + self.heard.memory();
        journals + self.outgoing.memory() + self.incoming.memory()
    }
}
