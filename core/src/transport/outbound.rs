//! Numbering this peer's updates, and beacons that reveal the loss of the last one.

use super::encore::Encore;
use super::{Envelope, Transport};
use crate::endpoint::Tail;
use crate::wire::{Beacon, Class};
use crate::{Duration, GroupId, Instant};

/// How long the loss of an update that is not urgent may go unnoticed.
const LEISURE: Duration = Duration::from_millis(250);

/// What is known to follow an update.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sequel {
    /// Another, as soon as pacing allows.
    More,
    /// Nothing, and its loss should be found at once.
    None,
    /// Nothing, and readers can do without it for a while.
    Leisure,
}

pub(crate) struct Outbound {
    next: u64,
    beacons: Tail,
    encore: Encore,
}

impl Outbound {
    pub(crate) fn new(next: u64) -> Self {
        Self { next, beacons: Tail::new(), encore: Encore::new() }
    }

    /// The number that the next update will have.
    pub(crate) fn next(&self) -> u64 {
        self.next
    }

    pub(crate) fn take_number(&mut self, now: Instant, distance: Duration, sequel: Sequel) -> u64 {
        let least = if sequel == Sequel::Leisure { LEISURE } else { Tail::PROMPT };
        self.beacons.on_sent(now, (distance / 16).max(least));
        let is_prompt = self.beacons.deadline() <= now + Tail::PROMPT;
        self.encore.on_sent(now, sequel == Sequel::None && is_prompt);
        self.next += 1;
        self.next - 1
    }

    /// Notes that a receiver has lost one of these updates.
    pub(crate) fn on_request(&mut self, now: Instant) {
        self.encore.on_request(now);
    }

    pub(crate) fn tick(&mut self, net: &mut Transport, group: GroupId) {
        if self.encore.fire(net.now) {
            let (stream, last) = ((group, net.me), (self.next - 1..self.next).into());
            net.sent.on_request((net.now, Duration::ZERO), stream, &[last], net.now);
        }
        if self.beacons.deadline() <= net.now {
            net.post.send(Envelope::to_group(Class::Beacon, group), &Beacon { next: self.next });
            self.beacons.on_reminded(net.now);
        }
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.beacons.deadline().min(self.encore.deadline())
    }
}
