//! Numbering this peer's updates, and beacons that reveal the loss of the last one.

use super::{Envelope, Transport};
use crate::endpoint::Tail;
use crate::wire::{Beacon, Class};
use crate::{Duration, GroupId, Instant};

/// How long the loss of an update that is not urgent may go unnoticed.
const LEISURE: Duration = Duration::from_millis(250);

pub(crate) struct Outbound {
    next: u64,
    beacons: Tail,
}

impl Outbound {
    pub(crate) fn new(next: u64) -> Self {
        Self { next, beacons: Tail::new() }
    }

    /// The number that the next update will have.
    pub(crate) fn next(&self) -> u64 {
        self.next
    }

    pub(crate) fn take_number(&mut self, now: Instant, distance: Duration, urgent: bool) -> u64 {
        let wait = (distance / 16).max(if urgent { Tail::PROMPT } else { LEISURE });
        self.beacons.on_sent(now, wait);
        self.next += 1;
        self.next - 1
    }

    pub(crate) fn tick(&mut self, net: &mut Transport, group: GroupId) {
        if self.deadline() <= net.now {
            net.post.send(Envelope::to_group(Class::Beacon, group), &Beacon { next: self.next });
            self.beacons.on_reminded(net.now);
        }
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.beacons.deadline()
    }
}
