//! Ephemeral entities: soft state that lasts as long as its owner keeps speaking.
//!
//! They are in no digest. Their owner's lease says from which update on its stream tells everything
//! about them, and a member that lacks any of that asks for it all again.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::outbox::Outbox;
use crate::transport::{Envelope, Holding, Inbound, Reach, Source, Transport};
use crate::wire::{Class, Crowd, Lease, Refresh};
use crate::world::{Reaper, Slot, World};
use crate::{Duration, EntityId, GroupId, Incarnation, Instant};

const LEASE_EVERY: Duration = Duration::from_millis(750);
/// An owner's entities are hidden after it has been silent for this long.
const SILENCE: Duration = Duration::from_secs(4);
/// However many ask, an owner sends everything again no more often than this.
const REFRESH_EVERY: Duration = Duration::from_millis(200);
const MAX_ASKS: usize = 256;

fn entities_of(world: &World, group: GroupId, creator: u64) -> impl Iterator<Item = Slot> {
    world.shards.get(group).into_iter().flat_map(move |shard| shard.ephemerals_of(creator))
}

/// This peer's own ephemeral entities in a group.
pub(super) struct Tenancy {
    since: u64,
    leased: Instant,
    lease_at: Instant,
    refresh_at: Instant,
    refreshed: Option<Instant>,
}

impl Tenancy {
    pub(super) fn new() -> Self {
        Self {
            since: 0,
            leased: Instant::ZERO,
            lease_at: Instant::NEVER,
            refresh_at: Instant::NEVER,
            refreshed: None,
        }
    }

    /// To be called as each update is sent.
    pub(super) fn on_update(
        &mut self,
        world: &World,
        now: Instant,
        (group, number): (GroupId, u64),
    ) {
        if self.lease_at == Instant::NEVER
            && entities_of(world, group, world.my_ephemerals).next().is_some()
        {
            (self.since, self.leased, self.lease_at) = (number, now, now + LEASE_EVERY);
        }
    }

    pub(super) fn on_refresh(&mut self, now: Instant) {
        if self.lease_at != Instant::NEVER {
            self.refresh_at = self.refreshed.map_or(now, |last| now.max(last + REFRESH_EVERY));
        }
    }

    pub(super) fn tick(
        &mut self,
        world: &mut World,
        net: &mut Transport,
        outbox: &mut Outbox,
        (group, next): (GroupId, u64),
    ) {
        if net.now < self.deadline() {
            return;
        }
        let mine: Vec<_> = entities_of(world, group, world.my_ephemerals).collect();
        if net.now >= self.refresh_at {
            mine.iter().for_each(|&slot| outbox.mark_whole(world, slot));
            (self.since, self.refresh_at, self.refreshed) = (next, Instant::NEVER, Some(net.now));
        }
        if net.now < self.lease_at {
            return;
        }
        // The count would be ahead of the stream, whose updates are signs of life for a while.
        if outbox.has_unsent_structure() && net.now - self.leased < SILENCE {
            self.lease_at = net.now + LEASE_EVERY / 10;
            return;
        }
        self.leased = net.now;
        let lease = Lease { since: self.since, next, count: mine.len() as u32 };
        net.post.send(Envelope::to_group(Class::Lease, group), &lease);
        self.lease_at = if mine.is_empty() { Instant::NEVER } else { net.now + LEASE_EVERY };
    }

    pub(super) fn deadline(&self) -> Instant {
        self.lease_at.min(self.refresh_at)
    }
}

/// The other owners in a group.
#[derive(Default)]
pub(super) struct Tenants {
    /// When each creator was last heard, and when that was a lease.
    heard: BTreeMap<u64, (Instant, Instant)>,
    /// Whom to ask for a refresh, and when.
    asks: BTreeMap<Option<Incarnation>, Instant>,
    /// While joining, how many owners the donor sees, and how long to wait for as many.
    expected: Option<(usize, Instant)>,
}

/// What a joiner waits for: the peers that have ephemeral entities in a group, and the grabs there.
pub(super) fn count_owners(world: &World, group: GroupId) -> usize {
    world.shards.get(group).map_or(0, |shard| shard.owners().count()) + world.grabs.count_in(group)
}

/// Whether any of an owner's entities has come here so soon after it was forgotten elsewhere that
/// part of it may be missing.
pub(super) fn has_returned(world: &mut World, group: GroupId, owner: Incarnation) -> bool {
    let held = entities_of(world, group, EntityId::first_ephemeral(owner).creator());
    let ids: Vec<_> = held.filter(|&slot| world.has_home(slot)).map(|it| world.id_of(it)).collect();
    ids.into_iter().filter_map(|id| world.departures.take(id)).filter(|&it| it != group).count() > 0
}

impl Tenants {
    /// Asks everyone at once, for a peer that has just joined.
    pub(super) fn ask_all(&mut self, at: Instant) {
        self.asks.insert(None, at);
    }

    /// Asks only if the donor sees any owner, since the whole group hears the question.
    pub(super) fn expect(&mut self, owners: usize, now: Instant, round_trip: Duration) {
        if owners > 0 {
            self.ask_all(now);
        }
        self.expected = (owners > 0).then_some((owners, now + REFRESH_EVERY * 2 + round_trip * 2));
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.expected.is_some()
    }

    #[inline]
    pub(super) fn check_expected(&mut self, world: &World, group: GroupId, now: Instant) {
        self.expected
            .take_if(|&mut (owners, until)| now >= until || count_owners(world, group) >= owners);
    }

    #[inline]
    pub(super) fn on_heard(&mut self, now: Instant, peer: Incarnation, is_lease: bool) {
        if let Some(heard) = self.heard.get_mut(&EntityId::first_ephemeral(peer).creator()) {
            *heard = (now, if is_lease { now } else { heard.1 });
        }
    }

    pub(super) fn on_lease(
        &mut self,
        (world, group): (&mut World, GroupId),
        net: &mut Transport,
        (source, crowd): (&Source, Crowd),
        (lease, holding): (Lease, Holding),
    ) {
        let held: Vec<_> =
            entities_of(world, group, EntityId::first_ephemeral(source.peer).creator()).collect();
        let count = held.iter().filter(|&&slot| world.has_home(slot)).count();
        let complete = count == lease.count as usize;
        // There is no telling which of too many is the one that has gone.
        if (holding == Holding::All || lease.count == 0) && count > lease.count as usize {
            Reaper(world).purge(&held);
        }
        let lacking = holding == Holding::Unknown || holding == Holding::All && !complete;
        if lacking && lease.count > 0 && self.asks.len() < MAX_ASKS {
            let wait = net.dice.backoff(Reach { distance: source.distance, crowd });
            self.asks.entry(Some(source.peer)).or_insert(net.now + wait);
        }
    }

    pub(super) fn on_refresh(&mut self, refresh: Refresh) {
        self.asks.retain(|&owner, _| {
            owner.is_none() || refresh.owner.is_some_and(|asked| owner != Some(asked))
        });
    }

    pub(super) fn tick(&mut self, net: &mut Transport, group: GroupId) {
        self.asks.retain(|&owner, due| {
            if *due <= net.now {
                net.post.send(Envelope::to_group(Class::Refresh, group), &Refresh { owner });
            }
            *due > net.now
        });
    }

    pub(super) fn deadline(&self) -> Instant {
        let until = self.expected.map_or(Instant::NEVER, |(_, until)| until);
        self.asks.values().copied().fold(until, Instant::min)
    }

    /// Hides the entities of owners that have fallen silent.
    pub(super) fn evict_silent(
        &mut self,
        (world, group): (&mut World, GroupId),
        inbound: &mut Inbound,
        now: Instant,
    ) {
        let mut owners: Vec<_> =
            world.shards.get(group).into_iter().flat_map(|shard| shard.owners()).collect();
        owners.retain(|&owner| owner != world.my_ephemerals);
        self.heard.retain(|owner, _| owners.binary_search(owner).is_ok());
        for owner in owners {
            // Updates show that an owner lives, but only a lease that it still has entities here.
            let (heard, leased) = *self.heard.entry(owner).or_insert((now, now));
            if now - heard > SILENCE || now - leased > SILENCE * 4 {
                let gone: Vec<_> = entities_of(world, group, owner).collect();
                Reaper(world).purge(&gone);
                inbound.spoil_all(|peer| EntityId::first_ephemeral(peer).creator() == owner);
            }
        }
    }
}
