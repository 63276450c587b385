//! Digests: the slow, sure way to notice that two replicas differ.

use heapless::HistoryBuf;

use super::Replica;
use crate::transport::{Envelope, Transport, Trickle};
use crate::wire::{Class, Digest};
use crate::world::{Survey, World};
use crate::{Duration, GroupId, Instant, Stamp, WorldTime};

/// Writes younger than this are left out of a digest, since updates and repair are still at work
/// on them. That is what lets a world that never stops compare equal.
const SETTLING: Duration = Duration::from_secs(1);
/// A digest that leaves out writes as old as this does not speak for a peer that has them.
const LONG_SETTLED: Duration = Duration::from_millis(2_500);
const DIGEST_SPACING: Duration = Duration::from_millis(2);
const DIGEST_BURST: Duration = Duration::from_millis(100);
const SAMPLE_EVERY: Duration = Duration::from_millis(450);

/// The latest stamp that the replica had seen at each of the last few moments.
///
/// Cut-offs come from here and not from world time, so they hold however far stamps are from it.
#[derive(Default)]
pub(crate) struct Settled(HistoryBuf<(Instant, WorldTime), 8>);

impl Settled {
    #[inline]
    pub(crate) fn sample(&mut self, now: Instant, world: &World) {
        if self.0.recent().is_none_or(|&(at, _)| now - at >= SAMPLE_EVERY) {
            self.0.write((now, world.latest()));
        }
    }

    pub(super) fn cutoff(&self, now: Instant) -> WorldTime {
        self.as_of(now, SETTLING)
    }

    fn as_of(&self, now: Instant, age: Duration) -> WorldTime {
        let old_enough = self.0.iter().filter(|&&(at, _)| now - at >= age);
        old_enough.map(|&(_, latest)| latest).max().unwrap_or(Stamp::INITIAL.time())
    }
}

pub(super) struct Backstop {
    group: GroupId,
    pub(super) trickle: Trickle,
}

impl Backstop {
    pub(super) fn new(group: GroupId) -> Self {
        Self { group, trickle: Trickle::new() }
    }

    /// Announces a digest if it is due, unless this peer knows that it differs past `horizon`.
    pub(super) fn tick(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        (horizon, alone): (WorldTime, bool),
    ) {
        let crowd = self.trickle.crowd;
        let Some(doublings) = self.trickle.fire(net.now, &mut net.dice) else {
            return;
        };
        let cutoff = replica.settled.cutoff(net.now);
        // A peer may be in thousands of groups. They share a budget, and those where nobody has
        // been heard speak only now and then, in case somebody is there after all.
        let light = self.group != GroupId::WORLD;
        let spared = light
            && (net.next_digest > net.now + DIGEST_BURST || alone && net.dice.fraction() > 0.25);
        // An empty group costs nothing. If another member holds more, that one will speak.
        if spared || horizon < cutoff || !replica.world.shards.open(self.group).has_lasting_state()
        {
            self.trickle.crowd = crowd;
            return;
        }
        net.next_digest = net.next_digest.max(net.now) + DIGEST_SPACING * u64::from(light);
        let fingerprint = Survey::new(&mut replica.world, self.group, cutoff).digest();
        let digest = Digest { cutoff, fingerprint, doublings, crowd: self.trickle.crowd };
        net.post.send(Envelope::to_group(Class::Digest, self.group), &digest);
    }

    /// Returns whether the replica agrees with a digest.
    pub(super) fn on_digest(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        digest: &Digest,
    ) -> bool {
        // The latest stamp may be in a group that this peer is not in, or have died unseen.
        replica.world.observe(digest.cutoff);
        if Survey::new(&mut replica.world, self.group, digest.cutoff).digest() != digest.fingerprint
        {
            return false;
        }
        if digest.cutoff >= replica.settled.as_of(net.now, LONG_SETTLED) {
            self.trickle.on_agreement(net.now, &mut net.dice, digest.doublings, digest.crowd);
        }
        true
    }
}
