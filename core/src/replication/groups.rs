//! A peer's memberships: one for each group of which the replica holds anything.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::ops::{Bound, Range};

use rangemap::RangeMap;

use super::flush::{Legacy, Plea};
use super::outbox::{Outbox, Stray};
use super::{FlushStatus, Membership, Replica, Status};
use crate::transport::Transport;
use crate::world::{Reaper, Router, Transfer, World};
use crate::{Duration, EntityId, GroupId, Instant, WorldTime};

/// How many groups are caught up on at once, so that their members are not flooded.
const JOIN_WINDOW: usize = 128;
/// Deaths in a light-weight group reach the world's in batches this far apart.
const BURIAL_DELAY: Duration = Duration::from_millis(250);
/// A group that has ended is heard for one to two times this, for writers who do not know yet.
const AFTERLIFE: Duration = Duration::from_secs(30);

pub(crate) struct Groups {
    world: Membership,
    /// Boxed, since a tree's nodes have room for several.
    others: BTreeMap<GroupId, Box<Membership>>,
    /// When each needs a tick. An entry may be early, but never late.
    agenda: BTreeSet<(Instant, GroupId)>,
    /// Those that may have updates to send, and the last that had its turn.
    sending: (BTreeSet<GroupId>, GroupId),
    /// Those that are still catching up, and those that cannot for want of memory.
    unsettled: BTreeSet<GroupId>,
    starved: BTreeSet<GroupId>,
    /// Of each group that has been left.
    legacies: BTreeMap<GroupId, Legacy>,
    /// The groups that have been joined or left since the peer last asked.
    changes: Vec<(GroupId, bool)>,
    /// Those that may have gone into or out of view since then.
    stirred: Vec<GroupId>,
    burials: (RangeMap<u128, WorldTime>, Instant),
    /// The groups that had ended at the last look, and when to look again.
    ended: (BTreeSet<GroupId>, Instant),
    flush: Flushing,
    patience: Duration,
    /// Groups that wait their turn to catch up, and whether that is not for the first time.
    queued: BTreeMap<GroupId, bool>,
    now: Instant,
}

/// The peer's latest flush, over all groups.
#[derive(Default)]
struct Flushing {
    pending: BTreeSet<GroupId>,
    failed: bool,
    /// Whether it is the peer's last, and whether nobody has taken some group over.
    last: bool,
    stranded: bool,
    timeout: Duration,
    to_store: bool,
    /// It takes on no more groups after this.
    closes: Instant,
}

impl Groups {
    pub(crate) fn new(patience: Duration) -> Self {
        Self {
            world: Membership::new(Instant::ZERO, GroupId::WORLD, Legacy::default(), patience),
            others: BTreeMap::new(),
            agenda: BTreeSet::new(),
            sending: ([GroupId::WORLD].into(), GroupId::WORLD),
            unsettled: BTreeSet::new(),
            starved: BTreeSet::new(),
            legacies: BTreeMap::new(),
            changes: Vec::new(),
            stirred: Vec::new(),
            burials: (RangeMap::new(), Instant::NEVER),
            ended: (BTreeSet::new(), Instant::ZERO),
            flush: Flushing::default(),
            patience,
            queued: BTreeMap::new(),
            now: Instant::ZERO,
        }
    }

    pub(crate) fn world(&self) -> &Membership {
        &self.world
    }

    pub(crate) fn get(&self, group: GroupId) -> Option<&Membership> {
        if group == GroupId::WORLD {
            Some(&self.world)
        } else {
            self.others.get(&group).map(|boxed| &**boxed)
        }
    }

    /// Does something with a membership, and then takes note of what that changed.
    #[inline]
    pub(crate) fn with<T>(
        &mut self,
        (replica, net): (&mut Replica, &mut Transport),
        group: GroupId,
        action: impl FnOnce(&mut Membership, &mut Replica, &mut Transport) -> T,
    ) -> Option<T> {
        let member =
            if group == GroupId::WORLD { &mut self.world } else { self.others.get_mut(&group)? };
        let result = action(member, replica, net);
        // Until there is a clock, only the world's group can do anything.
        let due = member.deadline(net);
        if due < member.scheduled && (group == GroupId::WORLD || net.timekeeper.has_epoch()) {
            self.agenda.remove(&(member.scheduled, group));
            self.agenda.insert((due, group));
            member.scheduled = due;
        }
        if group != GroupId::WORLD && member.has_update(net) {
            self.sending.0.insert(group);
        }
        let status = member.status();
        if set_membership(&mut self.unsettled, group, !status.is_settled()) {
            replica.world.shards.open(group).fetched = status.is_settled();
        }
        set_membership(&mut self.starved, group, status == Status::OverBudget);
        if member.flush_status() != FlushStatus::Pending && self.flush.pending.remove(&group) {
            self.flush.failed |= member.flush_status() == FlushStatus::Unanswered;
            self.flush.stranded |= self.flush.last && member.failed_to_hand_over();
            if self.has_left() {
                self.hand_over_latecomers(replica, net);
            }
        }
        Some(result)
    }

    /// The outbox of a group, which is joined as a custodian if need be.
    #[inline(always)]
    pub(crate) fn outbox(&mut self, group: GroupId) -> &mut Outbox {
        if group == GroupId::WORLD { self.world.outbox() } else { self.light_outbox(group) }
    }

    fn light_outbox(&mut self, group: GroupId) -> &mut Outbox {
        self.sending.0.insert(group);
        self.open(group).outbox()
    }

    fn open(&mut self, group: GroupId) -> &mut Membership {
        if group == GroupId::WORLD {
            return &mut self.world;
        }
        self.others.entry(group).or_insert_with(|| {
            self.changes.push((group, true));
            let legacy = self.legacies.remove(&group).unwrap_or_default();
            Box::new(Membership::new(self.now, group, legacy, self.patience))
        })
    }

    pub(crate) fn mark_dead(&mut self, group: GroupId, ids: Range<u128>, time: WorldTime) {
        if group != GroupId::WORLD && !EntityId::from_number(ids.start).is_ephemeral() {
            self.burials.0.insert(ids.clone(), time);
            self.burials.1 = self.burials.1.min(self.now + BURIAL_DELAY);
        }
        self.outbox(group).mark_dead(ids, time);
    }

    /// Sends the claims that routing has made: the whole entity to its new group, and the claim
    /// alone to the old.
    pub(crate) fn send_transfers(&mut self, world: &mut World) {
        for Transfer { slot, id, from, claim } in Router(world).take_transfers() {
            if claim.group == from {
                self.outbox(from).mark_placing(world, slot);
            } else {
                self.outbox(claim.group).mark_whole(world, slot);
                self.outbox(from).mark_departure(id, claim);
            }
        }
    }

    /// Follows up on whatever has changed in the replica's groups.
    #[inline]
    pub(crate) fn follow_replica(&mut self, replica: &mut Replica, net: &mut Transport) {
        self.now = net.now;
        Router(&mut replica.world).recheck(net.world_time());
        self.send_transfers(&mut replica.world);
        if !replica.world.shards.changed.is_empty() {
            // What this peer's own entities hang from may just have moved to another group.
            Router(&mut replica.world).renew_holds(net.world_time());
        }
        while let Some(group) = replica.world.shards.changed.pop_first() {
            self.stirred.push(group);
            let Some(shard) = replica.world.shards.get(group) else {
                continue;
            };
            let (wanted, founded) = (shard.in_view, shard.founded);
            let (again, is_new) = (shard.fetched || shard.loaded, self.get(group).is_none());
            let member = self.open(group);
            member.entrusted |= replica.world.ledger.is_some() && (wanted || shard.loaded);
            match (wanted, member.is_joined()) {
                (true, false) if founded => {
                    member.join(net.now, again);
                    member.skip_search();
                    let shard = replica.world.shards.open(group);
                    (shard.fetched, shard.founded) = (true, false);
                }
                (true, false) => {
                    member.join(Instant::NEVER, again);
                    self.queued.insert(group, again);
                }
                (false, true) => {
                    member.part(net.now);
                    self.queued.remove(&group);
                }
                _ => {}
            }
            if is_new && !wanted {
                self.extend_flush(replica, net, group);
            }
            self.with((replica, net), group, |_, _, _| ());
        }
        while self.unsettled.len() < self.queued.len() + JOIN_WINDOW
            && let Some(entry) = self.queued.first_entry()
            && (net.timekeeper.has_epoch() || *entry.key() == GroupId::WORLD)
        {
            let (group, again) = entry.remove_entry();
            self.with((replica, net), group, |member, _, net| member.join(net.now, again));
        }
    }

    /// Puts every group on the agenda now that there is a clock. If it is another part of the
    /// world's, each catches up again.
    pub(crate) fn on_new_clock(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        merged: bool,
    ) {
        for group in self.ids().collect::<Vec<_>>() {
            let start = if group == GroupId::WORLD { net.now } else { Instant::NEVER };
            let rejoined = self.with((replica, net), group, |member, _, _| {
                (merged && member.is_joined()).then(|| member.join(start, true))
            });
            if rejoined.flatten().is_some() && group != GroupId::WORLD {
                self.queued.insert(group, true);
            }
        }
    }

    /// The groups whose datagrams the peer needs.
    pub(crate) fn ids(&self) -> impl Iterator<Item = GroupId> {
        [GroupId::WORLD].into_iter().chain(self.others.keys().copied())
    }

    #[inline]
    pub(crate) fn take_changes(&mut self) -> Vec<(GroupId, bool)> {
        core::mem::take(&mut self.changes)
    }

    #[inline]
    pub(crate) fn take_stirred(&mut self) -> Vec<GroupId> {
        core::mem::take(&mut self.stirred)
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.unsettled.is_empty()
    }

    pub(crate) fn is_starved(&self) -> bool {
        !self.starved.is_empty()
    }

    /// The groups that have been left with writes of this peer's that no store has confirmed.
    pub(crate) fn left_unstored(&self) -> impl Iterator<Item = GroupId> {
        self.legacies.iter().filter(|(_, legacy)| legacy.unstored).map(|(&group, _)| group)
    }

    pub(crate) fn flush(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        timeout: Duration,
        to_store: bool,
    ) {
        self.bury();
        let has_written = |group| self.get(group).is_some_and(Membership::has_written);
        let plea = Plea { timeout, to_store, for_all: to_store && !self.ids().any(has_written) };
        let concerned = |&group: &GroupId| {
            !replica.staying || self.get(group).is_some_and(|member| member.needs_flush(to_store))
        };
        self.flush = Flushing {
            pending: self.ids().filter(concerned).collect(),
            failed: false,
            last: false,
            stranded: false,
            timeout,
            to_store,
            closes: net.now + timeout,
        };
        self.flush_pending(replica, net, plea);
    }

    /// Notes that the flush that has just begun is the peer's last.
    pub(crate) fn on_leaving(&mut self) {
        self.flush.last = true;
    }

    /// Whether that flush is over.
    pub(crate) fn has_left(&self) -> bool {
        self.flush.last && self.flush.pending.is_empty()
    }

    /// Nobody behind a proxy can answer until that has admitted the peer, which takes round trips.
    pub(crate) fn on_new_way(&mut self, replica: &mut Replica, net: &mut Transport) {
        for group in Vec::from_iter(self.unsettled.iter().copied().chain([GroupId::WORLD])) {
            self.with((replica, net), group, |member, _, net| member.search_anew(net.now));
        }
    }

    /// A flush that is under way has to cover a group that writes have since moved to.
    fn extend_flush(&mut self, replica: &mut Replica, net: &mut Transport, group: GroupId) {
        let Flushing { timeout, to_store, closes, ref mut pending, .. } = self.flush;
        let plea = (!pending.is_empty() && net.now < closes).then_some(Plea {
            timeout,
            to_store,
            for_all: false,
        });
        pending.extend(plea.map(|_| group));
        self.with((replica, net), group, |member, replica, net| {
            plea.map(|plea| member.flush(replica, net, plea))
        });
    }

    /// A leaver's only copy of something may have moved to a group that it has flushed already.
    #[cold]
    fn hand_over_latecomers(&mut self, replica: &mut Replica, net: &mut Transport) {
        let Flushing { timeout, to_store, closes, .. } = self.flush;
        let is_behind = |member: &Membership| member.has_unflushed_arrivals(&replica.world);
        let late = self.ids().filter(|&group| self.get(group).is_some_and(is_behind));
        if net.now < closes {
            self.flush.pending = late.collect();
            self.flush_pending(replica, net, Plea { timeout, to_store, for_all: false });
        }
    }

    fn flush_pending(&mut self, replica: &mut Replica, net: &mut Transport, plea: Plea) {
        for group in self.flush.pending.clone() {
            self.with((replica, net), group, |member, replica, net| {
                member.flush(replica, net, plea)
            });
        }
    }

    pub(crate) fn flush_status(&self) -> FlushStatus {
        match (self.flush.pending.is_empty(), self.flush.failed) {
            (false, _) => FlushStatus::Pending,
            (true, false) if self.flush.stranded => FlushStatus::Stranded,
            (true, false) => FlushStatus::Confirmed,
            (true, true) => FlushStatus::Unanswered,
        }
    }

    /// Ticks the memberships that are due, until one of them has something to say.
    pub(crate) fn tick(&mut self, replica: &mut Replica, net: &mut Transport) {
        if self.burials.1 <= net.now {
            self.bury();
        }
        // A tick can make its own membership due again, so the count is bounded too.
        for _ in 0..4 * self.agenda.len() {
            let Some(&(_, group)) =
                self.agenda.first().filter(|(due, _)| *due <= net.now && net.post.is_empty())
            else {
                break;
            };
            self.agenda.pop_first();
            let keep = self.with((replica, net), group, |member, replica, net| {
                member.scheduled = Instant::NEVER;
                member.tick(replica, net)
            });
            if keep == Some(false) {
                self.close(&mut replica.world, group);
            }
        }
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.agenda.first().map_or(Instant::NEVER, |&(due, _)| due).min(self.burials.1)
    }

    pub(crate) fn has_update(&self, net: &Transport) -> bool {
        self.senders().any(|member| member.has_update(net))
    }

    pub(crate) fn has_unsent(&self) -> bool {
        self.senders().any(Membership::has_unsent)
    }

    fn senders(&self) -> impl Iterator<Item = &Membership> {
        self.sending.0.iter().filter_map(|&group| self.get(group))
    }

    /// Writes the body of the next update. The groups take turns.
    pub(crate) fn next_update(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        body: &mut Vec<u8>,
    ) -> Option<(GroupId, u64)> {
        let mut turns = self.sending.0.len();
        while turns > 0 {
            let (waiting, last) = &mut self.sending;
            let after = waiting.range((Bound::Excluded(*last), Bound::Unbounded)).next();
            let group = after.copied().unwrap_or(GroupId::WORLD);
            (*last, turns) = (group, turns - 1);
            if !self.get(group).is_some_and(|member| member.has_update(net)) {
                if group != GroupId::WORLD
                    && self.others.get_mut(&group).is_none_or(|member| member.outbox().is_empty())
                {
                    self.sending.0.remove(&group);
                }
                continue;
            }
            let (number, strays) = self.with((replica, net), group, |member, replica, net| {
                (member.next_update(&mut replica.world, net, body), member.outbox().take_strays())
            })?;
            if !strays.is_empty() {
                self.rehouse(replica, net, strays);
                turns = self.sending.0.len();
            }
            if let Some(number) = number {
                return Some((group, number));
            }
        }
        None
    }

    pub(crate) fn forget_silent(&mut self, world: &mut World, now: Instant) {
        self.world.forget_silent(world, now);
        self.others.values_mut().for_each(|member| member.forget_silent(world, now));
    }

    /// Leaves the groups that are empty, that nothing carries, and that nobody asked for. A peer
    /// that joins all would otherwise stay in every group that there ever was.
    pub(crate) fn forget_ended(&mut self, world: &mut World, now: Instant) {
        if now < self.ended.1 {
            return;
        }
        let mut ended = world.shards.ended();
        ended.retain(|&group| self.get(group).is_some_and(Membership::is_at_rest));
        for group in core::mem::take(&mut self.ended.0) {
            if ended.remove(&group) {
                self.close(world, group);
            }
        }
        self.ended = (ended, now + AFTERLIFE);
    }

    /// Passes on the unsent writes of entities that have changed group.
    fn rehouse(&mut self, replica: &mut Replica, net: &mut Transport, strays: Vec<Stray>) {
        let mut groups = BTreeSet::new();
        for stray in strays {
            let group = replica.world.group_of(stray.slot());
            self.outbox(group).adopt(&mut replica.world, stray);
            groups.insert(group);
        }
        groups.into_iter().for_each(|group| self.extend_flush(replica, net, group));
    }

    fn bury(&mut self) {
        let (deaths, _) = core::mem::replace(&mut self.burials, (RangeMap::new(), Instant::NEVER));
        deaths.into_iter().for_each(|(ids, time)| self.world.outbox().mark_dead(ids, time));
    }

    fn close(&mut self, world: &mut World, group: GroupId) {
        let Some(member) = self.others.remove(&group) else {
            return;
        };
        self.agenda.remove(&(member.scheduled, group));
        self.starved.remove(&group);
        let legacy = member.legacy(world);
        self.legacies.extend((legacy.next_update > 0).then_some((group, legacy)));
        self.changes.push((group, false));
        self.stirred.push(group);
        Reaper(world).close(group);
    }
}

/// Puts `group` in or out of a set, and returns whether that changed it.
#[inline]
fn set_membership(set: &mut BTreeSet<GroupId>, group: GroupId, member: bool) -> bool {
    if member { set.insert(group) } else { !set.is_empty() && set.remove(&group) }
}
