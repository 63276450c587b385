//! Numbering this peer's updates, and beacons that reveal the loss of the last one.

use super::{Envelope, Transport};
use crate::wire::{Beacon, Class};
use crate::{Duration, GroupId, Instant};

/// Updates closer than this belong to one burst.
const SHORTEST_PAUSE: Duration = Duration::from_micros(500);
/// A stream slower than this is not relied on to reveal its own losses.
const LONGEST_BEAT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const BEACONS: u8 = 6;

#[derive(Default)]
pub(crate) struct Outbound {
    next: u64,
    last_sent: Instant,
    /// The last two pauses between bursts.
    pauses: [Duration; 2],
    wait: Duration,
    due: Instant,
    beacons_left: u8,
}

impl Outbound {
    pub(crate) fn new(next: u64) -> Self {
        Self { next, ..Self::default() }
    }

    /// The number that the next update will have.
    pub(crate) fn next(&self) -> u64 {
        self.next
    }

    /// Numbers an update. The first beacon follows as soon as the next update is overdue, so a
    /// steady stream never pays for one.
    pub(crate) fn take_number(&mut self, now: Instant, distance: Duration, urgent: bool) -> u64 {
        let pause = now - core::mem::replace(&mut self.last_sent, now);
        if pause >= SHORTEST_PAUSE {
            self.pauses = [self.pauses[1], pause];
        }
        let [a, b] = self.pauses;
        let steady = a.max(b) <= LONGEST_BEAT.min(a.min(b) * 2);
        let beat = if steady { a.max(b) } else { Duration::ZERO };
        self.wait = (distance / 16).max(if urgent { SHORTEST_PAUSE * 2 } else { LONGEST_BEAT });
        self.due = now + beat.scaled(1.5) + self.wait;
        self.beacons_left = BEACONS;
        self.next += 1;
        self.next - 1
    }

    pub(crate) fn tick(&mut self, net: &mut Transport, group: GroupId) {
        if self.deadline() <= net.now {
            let beacon = Beacon { next: self.next };
            net.post.send(Envelope::to_group(Class::Beacon, group), &beacon);
            self.beacons_left -= 1;
            self.due = net.now + self.wait;
            self.wait = (self.wait * 3).min(LONGEST_WAIT);
        }
    }

    pub(crate) fn deadline(&self) -> Instant {
        if self.beacons_left > 0 { self.due } else { Instant::NEVER }
    }
}
