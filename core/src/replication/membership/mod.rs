//! Everything that a peer does as a member of one group.

mod greeter;
mod intake;

use alloc::vec::Vec;

use self::greeter::Greeter;
use super::Replica;
use super::backstop::Backstop;
use super::catch_up::{CatchUp, Outcome, Status};
use super::custody::{Custody, Duty};
use super::flush::{FlushStatus, Flusher, Legacy, Plea, Waiting};
use super::outbox::Outbox;
use super::presence::{Tenancy, Tenants};
use super::pull::Errand;
use super::stream::Stream;
use crate::transport::{Envelope, Holding, Roster, Source, Transport};
use crate::wire::{Class, Confirm, Crowd, Flush, Standing};
use crate::world::World;
use crate::{Duration, GroupId, Incarnation, Instant, WorldTime};

pub(crate) struct Membership {
    group: GroupId,
    stream: Stream,
    roster: Roster,
    backstop: Backstop,
    catch_up: CatchUp,
    flusher: Flusher,
    waiting: Waiting,
    tenancy: Tenancy,
    tenants: Tenants,
    /// Set while the application does not want the group.
    custody: Option<Custody>,
    greeter: Greeter,
    /// Whether another peer has left on this one's word, so that this may be the only copy.
    vouched: bool,
    /// The count of arrivals that the latest flush covers.
    flushed_arrivals: u64,
    /// Whether others rely on this peer's store for the group, so that only a store can take over.
    pub(super) entrusted: bool,
    /// When the agenda has it down for.
    pub(super) scheduled: Instant,
}

impl Membership {
    /// A custodian's, until it [joins](Self::join).
    pub(super) fn new(now: Instant, group: GroupId, legacy: Legacy, patience: Duration) -> Self {
        Self {
            group,
            stream: Stream::new(group, legacy.next_update),
            roster: Roster::default(),
            backstop: Backstop::new(group),
            catch_up: CatchUp::new(group, patience),
            flusher: Flusher::new(legacy),
            waiting: Waiting::default(),
            tenancy: Tenancy::new(),
            tenants: Tenants::default(),
            custody: Some(Custody::new(now)),
            greeter: Greeter::new(now),
            vouched: false,
            flushed_arrivals: 0,
            entrusted: false,
            scheduled: Instant::NEVER,
        }
    }

    /// Starts catching up at `start`. With `again`, this peer may hold what the others lack.
    pub(super) fn join(&mut self, start: Instant, again: bool) {
        if self.custody.take().is_some() {
            // A custodian keeps nothing ephemeral of what it hears.
            self.stream.inbound.spoil_all(|_| true);
        }
        self.catch_up.begin(start, again);
    }

    pub(super) fn search_anew(&mut self, now: Instant) {
        self.catch_up.prolong(now, 1);
    }

    pub(super) fn skip_search(&mut self) {
        self.catch_up.stop();
    }

    pub(super) fn part(&mut self, now: Instant) {
        self.catch_up.stop();
        self.custody = Some(Custody::new(now));
    }

    pub(super) fn is_joined(&self) -> bool {
        self.custody.is_none()
    }

    #[inline]
    pub(super) fn outbox(&mut self) -> &mut Outbox {
        &mut self.stream.outbox
    }

    pub(super) fn has_update(&self, net: &Transport) -> bool {
        self.stream.outbox.is_ready(net)
    }

    pub(super) fn has_unsent(&self) -> bool {
        !self.stream.outbox.is_empty()
    }

    /// Whether it has nothing to fetch, send or flush.
    pub(super) fn is_at_rest(&self) -> bool {
        self.status().is_settled() && !self.has_unsent() && !self.flusher.is_pending()
    }

    pub(super) fn next_number(&self) -> u64 {
        self.stream.outbound.next()
    }

    pub(super) fn legacy(&self, world: &World) -> Legacy {
        let lasting = world.shards.get(self.group).is_some_and(|shard| shard.has_lasting_state());
        let unstored = self.flusher.has_unconfirmed(self.stream.outbox.lasting_writes, true);
        Legacy { next_update: self.next_number(), unstored: unstored && lasting }
    }

    pub(super) fn has_written(&self) -> bool {
        self.stream.outbox.lasting_writes > 0 || self.flusher.has_unconfirmed(0, true)
    }

    pub(crate) fn status(&self) -> Status {
        match self.catch_up.status() {
            Status::CaughtUp if self.tenants.is_waiting() => Status::CatchingUp,
            status => status,
        }
    }

    pub(crate) fn is_fetching(&self) -> bool {
        !self.catch_up.is_idle()
    }

    pub(crate) fn crowd(&self) -> Crowd {
        let heard = self.stream.inbound.senders().max(self.roster.len()).max(1);
        self.backstop.trickle.crowd.max(Crowd::of(heard + 1))
    }

    pub(crate) fn standing(&self, replica: &Replica, net: &Transport) -> Standing {
        net.timekeeper.standing(self.is_serving(replica) || self.greeter.has_promised(net.now))
    }

    /// Whether others can catch up from this peer.
    pub(crate) fn is_serving(&self, replica: &Replica) -> bool {
        let whole = self.status().is_settled() && self.status() != Status::OverBudget;
        replica.is_reliable() && whole && self.custody.as_ref().is_none_or(|custody| custody.alone)
    }

    /// Whether this peer, though still looking for a donor, may hold all that there is of a group.
    fn is_last_resort(&self, replica: &Replica) -> bool {
        let holds =
            replica.world.shards.get(self.group).is_some_and(|shard| shard.has_lasting_state());
        self.group != GroupId::WORLD
            && replica.is_reliable()
            && self.status() == Status::Joining
            && holds
    }

    /// Whether this peer has the world from its store, and is only looking for others first. A
    /// joiner that is told so waits, and does not take the world for empty.
    fn is_about_to_serve(&self, replica: &Replica, net: &Transport) -> bool {
        self.group == GroupId::WORLD && replica.staying && net.timekeeper.is_resuming()
    }

    pub(super) fn flush(&mut self, replica: &Replica, net: &mut Transport, plea: Plea) {
        let shard = replica.world.shards.get(self.group);
        let lasting = shard.is_some_and(|shard| shard.has_lasting_state());
        if let (Some(custody), Some(shard)) = (&mut self.custody, shard) {
            custody.on_hand_over(shard.arrivals);
        }
        self.flushed_arrivals = shard.map_or(0, |shard| shard.arrivals);
        // What was confirmed in another group may since have moved here.
        let vouched = self.vouched || replica.has_vouched && self.flushed_arrivals > 0;
        let whole = lasting && (self.custody.is_some() || vouched && !replica.staying);
        // All that was written here has died, which the world's group confirms. This one may have
        // no members left.
        if !lasting && !self.has_unsent() {
            self.flusher.waive(self.stream.outbox.lasting_writes);
        }
        self.stream.outbox.draw_line();
        let plea = Plea { for_all: plea.for_all && lasting, ..plea };
        let covers = (self.stream.outbox.lasting_writes, whole);
        self.flusher.begin(net, plea, covers, self.stream.all_sent());
    }

    /// Whether state may have come from outside the group that no finished flush covers.
    pub(super) fn has_unflushed_arrivals(&self, world: &World) -> bool {
        let shard = world.shards.get(self.group);
        self.flusher.is_pending() || shard.is_some_and(|it| it.arrivals != self.flushed_arrivals)
    }

    /// The next update's number, once there is nothing but an answer for the flush to wait for.
    fn ready_to_ask(&self) -> Option<u64> {
        let is_fetching = self.flusher.needs_replica() && !self.status().is_settled();
        self.stream.all_sent().filter(|_| !is_fetching)
    }

    /// Whether a flush that is not the peer's last has any business here.
    pub(super) fn needs_flush(&self, to_store: bool) -> bool {
        let settled_alone = self.custody.as_ref().is_some_and(|custody| custody.alone);
        !settled_alone || self.flusher.has_unconfirmed(self.stream.outbox.lasting_writes, to_store)
    }

    pub(super) fn flush_status(&self) -> FlushStatus {
        self.flusher.status()
    }

    pub(super) fn failed_to_hand_over(&self) -> bool {
        self.flusher.failed_to_hand_over()
    }

    /// Notes that part of a parcel has just been sent.
    pub(crate) fn on_progress(&mut self, now: Instant) {
        self.flusher.on_progress(now);
    }

    pub(crate) fn on_parcel_lost(&mut self, sender: Incarnation) {
        self.stream.inbound.spoil(sender, u64::MAX);
    }

    /// Confirms a flush, or sets about getting what it names. The flusher will ask again.
    fn answer_flush(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        source: &Source,
        flush: Flush,
    ) {
        let (origin, number) = (source.peer, flush.number);
        // Of several custodians with no member to turn to, one takes over from the rest.
        if self
            .custody
            .as_ref()
            .is_some_and(|custody| !custody.alone || flush.first.is_none() && origin < net.me)
        {
            return;
        }
        match self.stream.inbound.holding(origin, &flush) {
            _ if net.incoming.awaits((self.group, origin), flush.next) => {}
            Holding::Soon => {}
            Holding::All => {
                (self.vouched, replica.has_vouched) = (true, true);
                self.custody.iter_mut().for_each(Custody::on_vouched);
                let confirm = Confirm { origin, number };
                if !flush.stored {
                    net.post.send(Envelope::to_group(Class::Confirm, self.group), &confirm);
                } else if replica.world.ledger.is_some() {
                    self.entrusted = true;
                    replica.saver.promise(&replica.world, net, self.group, confirm);
                }
            }
            Holding::Unknown => {
                let errand = Errand { flush: Some(number), ..Errand::up_to(WorldTime::LIMIT) };
                self.catch_up.suspect(net, source, errand, self.crowd());
            }
        }
    }

    /// Runs the timers. Returns false if the group can be forgotten.
    pub(super) fn tick(&mut self, replica: &mut Replica, net: &mut Transport) -> bool {
        let group = self.group;
        self.tenants.check_expected(&replica.world, group, net.now);
        let outcome = self.catch_up.tick(&mut replica.world, net);
        if let Some(Outcome::Alone) = outcome {
            self.tenants.ask_all(net.now);
        }
        if let Some(Outcome::Pulled(pull)) = outcome {
            if let Some(flush) = pull.errand.flush {
                self.stream.inbound.on_pulled(pull.donor.peer, flush);
            }
            if pull.brought_news {
                self.backstop.trickle.reset(net.now, &mut net.dice);
            }
        }
        if self.status().is_settled()
            && !core::mem::replace(&mut self.stream.inbound.listening, true)
        {
            self.backstop.trickle.reset(net.now, &mut net.dice);
        }
        let horizon =
            if self.is_serving(replica) { self.stream.horizon(net) } else { WorldTime::ZERO };
        let alone = self.roster.len() + self.stream.inbound.senders() == 0;
        self.backstop.tick(replica, net, (horizon, alone));
        self.stream.inbound.tick(net, group);
        self.stream.outbound.tick(net, group);
        self.flusher.tick(net, group, self.ready_to_ask());
        let next = (group, self.next_number());
        self.tenancy.tick(&mut replica.world, net, &mut self.stream.outbox, next);
        if net.timekeeper.has_epoch() {
            self.tenants.tick(net, group);
        }
        while let Some((source, flush)) = self.waiting.take_due(net.now) {
            if replica.is_reliable() && self.status() != Status::OverBudget {
                self.answer_flush(replica, net, &source, flush);
            }
        }
        if self.greeter.deadline() <= net.now {
            self.greeter.on_hello(net.now);
            if self.is_serving(replica) || self.is_last_resort(replica) {
                self.greeter.promise(net.now);
            }
            let mut hello = self.standing(replica, net);
            hello.serving |= self.is_about_to_serve(replica, net);
            net.post.send(Envelope::to_group(Class::Hello, group), &hello);
        }
        self.keep_custody(replica, net)
    }

    fn keep_custody(&mut self, replica: &mut Replica, net: &mut Transport) -> bool {
        let Some(custody) = &mut self.custody else {
            return true;
        };
        let shard = replica.world.shards.open(self.group);
        let unsent = !self.stream.outbox.is_empty();
        let arrivals = if unsent { u64::MAX - 1 } else { shard.arrivals };
        let holds = shard.has_lasting_state() || unsent;
        let to_store = self.entrusted && replica.world.ledger.is_some();
        match custody.duty(net.now, &self.flusher, arrivals, (holds, to_store)) {
            Duty::Wait => {}
            Duty::HandOver => {
                let timeout = Duration::from_secs(1) + net.link.typical_distance() * 20;
                self.flush(replica, net, Plea { timeout, to_store, for_all: false })
            }
            Duty::Release => return false,
        }
        true
    }

    pub(super) fn deadline(&self, net: &Transport) -> Instant {
        let deadlines = [
            self.catch_up.deadline(),
            self.backstop.trickle.deadline(),
            self.stream.inbound.deadline(),
            self.stream.outbound.deadline(),
            self.flusher.deadline(self.ready_to_ask().is_some()),
            self.waiting.deadline(),
            self.tenancy.deadline(),
            if net.timekeeper.has_epoch() { self.tenants.deadline() } else { Instant::NEVER },
            self.custody.as_ref().map_or(Instant::NEVER, |custody| custody.deadline(&self.flusher)),
            self.greeter.deadline(),
        ];
        deadlines.into_iter().fold(Instant::NEVER, Instant::min)
    }

    /// Writes the body of the next update, if there is one, and returns its number.
    pub(super) fn next_update(
        &mut self,
        world: &mut World,
        net: &mut Transport,
        body: &mut Vec<u8>,
    ) -> Option<u64> {
        if !self.stream.outbox.has_reached_line() {
            self.flusher.on_progress(net.now);
        }
        let number = self.stream.next_update(world, net, net.world_time(), body)?;
        self.tenancy.on_update(world, net.now, (self.group, number));
        Some(number)
    }

    pub(super) fn forget_silent(&mut self, world: &mut World, now: Instant) {
        self.stream.inbound.forget_silent(now);
        self.tenants.evict_silent((world, self.group), &mut self.stream.inbound, now);
    }
}
