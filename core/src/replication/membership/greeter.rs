//! When a member says hello, which offers a joiner somebody to catch up from.

use crate::transport::{Reach, Transport};
use crate::wire::Crowd;
use crate::{Duration, Instant};

/// How long a peer holds back a hello that others may be better placed to give.
const RELUCTANCE: Duration = Duration::from_millis(300);
/// One hello answers every seek before it, so a rush of joiners needs no more than this.
const SPACING: Duration = Duration::from_millis(10);
/// Long enough for a joiner to probe the peer that has said hello.
const PROMISE: Duration = Duration::from_secs(1);

pub(super) struct Greeter {
    /// When to say hello, unless another peer does first.
    due: Instant,
    earliest: Instant,
    /// Having answered a seek, this peer serves until then whatever becomes of it.
    promised: Instant,
}

impl Greeter {
    pub(super) fn new(now: Instant) -> Self {
        Self { due: Instant::NEVER, earliest: now, promised: Instant::ZERO }
    }

    pub(super) fn on_seek(&mut self, net: &mut Transport, crowd: Crowd, reluctant: bool) {
        let wait = net.dice.backoff(Reach::of_waking(net.link.typical_distance(), crowd));
        self.offer(net.now.max(self.earliest) + wait + RELUCTANCE * u64::from(reluctant));
    }

    pub(super) fn on_other_clock(&mut self, net: &mut Transport) {
        self.offer(net.now + RELUCTANCE + net.dice.up_to(RELUCTANCE));
    }

    pub(super) fn offer_at_once(&mut self, now: Instant) {
        self.offer(now.max(self.earliest));
    }

    /// Notes that this peer or another has said hello.
    pub(super) fn on_hello(&mut self, now: Instant) {
        (self.due, self.earliest) = (Instant::NEVER, now + SPACING);
    }

    pub(super) fn promise(&mut self, now: Instant) {
        self.promised = now + PROMISE;
    }

    pub(super) fn has_promised(&self, now: Instant) -> bool {
        now < self.promised
    }

    pub(super) fn deadline(&self) -> Instant {
        self.due
    }

    fn offer(&mut self, at: Instant) {
        self.due = self.due.min(at);
    }
}
