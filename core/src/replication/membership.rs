//! Everything that a peer does as a member of one group.

use alloc::vec::Vec;

use super::apply::apply;
use super::backstop::Backstop;
use super::catch_up::{CatchUp, Outcome, Status};
use super::custody::{Custody, Duty};
use super::flush::{FlushStatus, Flusher, Legacy, Plea, Waiting};
use super::outbox::Outbox;
use super::presence::{Tenancy, Tenants, count_owners};
use super::pull::{Donor, Errand};
use super::stream::Stream;
use super::{Replica, donor, repair};
use crate::transport::{Envelope, Holding, Reach, Roster, Source, Transport, probe};
use crate::wire::{
    Answer, Beacon, Class, Confirm, Crowd, Digest, Epoch, Flush, Fragment, Header, Lease, Origin,
    ParcelId, Pong, Probe, Reader, Refresh, Request, Standing, Want,
};
use crate::world::World;
use crate::{DropReason, Duration, GroupId, Incarnation, Instant, WorldTime};

/// How long a peer holds back a hello that others may be better placed to give.
const RELUCTANCE: Duration = Duration::from_millis(300);
/// One hello answers every seek before it, so a rush of joiners needs no more than this.
const HELLO_SPACING: Duration = Duration::from_millis(10);

/// Long enough for a joiner to probe the peer that has said hello.
const PROMISE: Duration = Duration::from_secs(1);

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
    /// When to answer a seek, unless another peer does first, and the earliest for the next.
    hello: (Instant, Instant),
    /// Having answered a seek, this peer serves until then whatever becomes of it.
    promised: Instant,
    /// Whether another peer has left on this one's word, so that this may be the only copy.
    vouched: bool,
    /// Whether others rely on this peer's store for the group, so that only a store can take over.
    pub(super) entrusted: bool,
    /// When the agenda has it down for.
    pub(super) scheduled: Instant,
}

type Handled = Result<(), DropReason>;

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
            hello: (Instant::NEVER, now),
            promised: Instant::ZERO,
            vouched: false,
            entrusted: false,
            scheduled: Instant::NEVER,
        }
    }

    /// Starts catching up at `start`. With `again`, this peer may hold what the others lack.
    pub(super) fn join(&mut self, start: Instant, again: bool) {
        self.custody = None;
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
        net.timekeeper.standing(self.is_serving(replica) || net.now < self.promised)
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
        let whole = lasting && (self.custody.is_some() || self.vouched && !replica.staying);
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

    /// Handles a probe's answer from a peer on our clock.
    pub(crate) fn on_answer(
        &mut self,
        now: Instant,
        source: &Source,
        (answer, is_partial): (&Answer, bool),
        round_trip: Duration,
    ) {
        if !self.status().is_settled() {
            self.backstop.trickle.crowd = answer.crowd;
        }
        if self.status() == Status::Joining && answer.standing.serving {
            self.tenants.expect(answer.owners as usize, now, round_trip);
        }
        let (peer, address) = source.contact();
        let donor = Donor { peer, address, cookie: answer.cookie, round_trip, is_partial };
        self.catch_up.on_answer(now, donor, answer.standing.serving);
    }

    /// Handles every class but answers.
    pub(crate) fn receive(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        (header, source): (&Header, &Source),
        body: &[u8],
    ) -> Handled {
        if !matches!(header.class, Class::Update | Class::Report) && source.fresh {
            self.roster.note(net.now, source.peer);
        }
        if let (Some(custody), Class::Seek | Class::Hello | Class::Digest | Class::Flush) =
            (&mut self.custody, header.class)
            // Members may be heard for ever, but another store would begin by seeking.
            && (!self.entrusted || header.class == Class::Seek)
        {
            custody.on_company(net.now);
        }
        let handled = self.dispatch(replica, net, (header, source), body);
        self.tenants.check_expected(&replica.world, self.group, net.now);
        if handled == Err(DropReason::OverBudget) {
            self.catch_up.on_over_budget(net.now);
        }
        handled
    }

    fn dispatch(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        (header, source): (&Header, &Source),
        body: &[u8],
    ) -> Handled {
        let (group, heard, mut reader) = (self.group, (source, self.crowd()), Reader(body));
        match header.class {
            Class::Update => {
                self.stream.on_update(replica, net, heard, (header.sequence, body))?;
                self.tenants.on_heard(net.now, source.peer, false);
            }
            Class::Beacon => self.stream.on_count(net, heard, reader.take::<Beacon>()?.next)?,
            Class::Request => {
                let request: Request = reader.take()?;
                if request.origin == net.me {
                    self.stream.outbound.on_request(net.now);
                }
                self.stream.inbound.on_request(net, &request);
                repair::on_request(net, (group, self.next_number()), heard, &request);
            }
            Class::Repair => {
                self.stream.on_repair(replica, net, heard, (reader.take()?, reader.0))?
            }
            Class::Digest => self.on_digest(replica, net, source, &reader.take()?),
            Class::Query => {
                let scope = (group, self.stream.outbox.horizon(net));
                if let Some(cutoff) =
                    donor::on_query(&mut replica.world, net, scope, source, reader)?
                {
                    let errand = Errand::up_to(cutoff.min(self.stream.horizon(net)));
                    self.catch_up.suspect(net, source, errand, Crowd::default());
                }
            }
            Class::Fragment => {
                self.on_fragment(replica, net, source, (reader.take()?, reader.0))?
            }
            Class::Want => {
                let want: Want = reader.take()?;
                if want.origin == net.me {
                    net.outgoing.on_want(net.now, source.peer, &want);
                }
            }
            Class::Flush => {
                let flush: Flush = reader.take()?;
                self.stream.on_count(net, heard, flush.next)?;
                if !flush.stored || replica.world.ledger.is_some() {
                    self.waiting.on_flush(net, source, flush, heard.1);
                }
            }
            Class::Confirm => match reader.take()? {
                Confirm { origin, number } if origin == net.me => self.flusher.on_confirm(number),
                Confirm { origin, number } => {
                    self.waiting.on_confirm(origin, number);
                    self.catch_up.acquit(origin, Some(number));
                }
            },
            Class::Ping => net.on_ping(group, heard, reader.take()?),
            Class::Pong => net.on_pong(source, reader.take::<Pong>()?),
            Class::Lease => self.on_lease(&mut replica.world, net, heard, reader.take()?)?,
            Class::Refresh => {
                let refresh: Refresh = reader.take()?;
                self.tenants.on_refresh(refresh);
                if refresh.owner.is_none_or(|owner| owner == net.me) {
                    self.tenancy.on_refresh(net.now);
                }
            }
            Class::Seek if self.is_serving(replica) || self.is_last_resort(replica) => {
                let wait = net.dice.backoff(Reach::of_waking(net.link.typical_distance(), heard.1));
                let reluctant = matches!(self.status(), Status::Incomplete | Status::Joining);
                self.offer(net.now.max(self.hello.1) + wait + RELUCTANCE * u64::from(reluctant));
            }
            Class::Seek if self.is_about_to_serve(replica, net) => {
                self.offer(net.now.max(self.hello.1))
            }
            Class::Hello | Class::Tick => {
                self.on_hello(replica, net, (header.class, source), reader.take()?)
            }
            Class::Probe => {
                let Probe { nonce } = reader.take()?;
                // Were it sent to the group, one probe could draw these from every member.
                let is_mine = header.recipient == Some(net.me.into());
                if is_mine && reader.0.first() == Some(&Probe::ALOUD) {
                    self.offer(net.now.max(self.hello.1));
                }
                self.answer(replica, net, source, (nonce, if is_mine { body.len() } else { 0 }));
            }
            Class::Report => {
                let origin = Origin { sender: source.peer, time: source.sent };
                apply(replica, group, body, origin).fault.map_or(Ok(()), Err)?;
            }
            // The rest are for the peer as a whole.
            _ => {}
        }
        Ok(())
    }

    /// Answers a probe or a hail, with a body that is padded to `len`.
    pub(crate) fn answer(
        &self,
        replica: &Replica,
        net: &mut Transport,
        to: &Source,
        (nonce, len): (u64, usize),
    ) {
        let (standing, cookie) = (self.standing(replica, net), net.link.cookie(to));
        let (time, owners) = (net.world_time(), count_owners(&replica.world, self.group) as u32);
        let answer = Answer { nonce, time, standing, cookie, crowd: self.crowd(), owners };
        let envelope = Envelope::to_peer(Class::Answer, self.group, to.contact());
        let len = len.min(net.link.room(self.group));
        match self.status() {
            Status::Incomplete => net.post.send_padded(envelope, &(answer, Answer::PARTIAL), len),
            _ => net.post.send_padded(envelope, &answer, len),
        }
    }

    fn offer(&mut self, at: Instant) {
        self.hello.0 = self.hello.0.min(at);
    }

    fn on_hello(
        &mut self,
        replica: &Replica,
        net: &mut Transport,
        (class, source): (Class, &Source),
        hello: Standing,
    ) {
        if class == Class::Hello && hello.serving && source.fresh {
            self.hello = (Instant::NEVER, net.now + HELLO_SPACING);
        }
        // A peer on another clock may be out of the timekeeper's earshot.
        if hello.epoch != net.timekeeper.epoch() && self.is_serving(replica) {
            self.offer(net.now + RELUCTANCE + net.dice.up_to(RELUCTANCE));
        }
        let for_time = self.group == GroupId::WORLD
            && net.on_hello(source, (hello, class == Class::Tick), self.crowd());
        // Stores that start together must not wait for each other.
        let is_offer =
            hello.serving && (hello.epoch != Epoch::default() || !net.timekeeper.is_resuming());
        let for_state = is_offer && self.catch_up.on_offer(net.now);
        if for_state && self.group != GroupId::WORLD {
            net.last_offer = net.now;
        }
        if for_state || for_time {
            probe(net, self.group, source.contact());
        }
    }

    fn on_lease(
        &mut self,
        world: &mut World,
        net: &mut Transport,
        heard: (&Source, Crowd),
        lease: Lease,
    ) -> Handled {
        let peer = heard.0.peer;
        self.stream.on_count(net, heard, lease.next)?;
        self.tenants.on_heard(net.now, peer, true);
        // A lease that an update has overtaken counts what is no longer so.
        if self.is_joined() && self.stream.inbound.next_of(peer) == Some(lease.next) {
            let holding = match net.incoming.awaits((self.group, peer), lease.next) {
                true => Holding::Soon,
                false => self.stream.inbound.covers(peer, lease.since..lease.next),
            };
            self.tenants.on_lease((world, self.group), net, heard, (lease, holding));
        }
        Ok(())
    }

    fn on_fragment(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        source: &Source,
        (fragment, bytes): (Fragment, &[u8]),
    ) -> Handled {
        if let ParcelId::Reply(_) = fragment.parcel {
            return self.catch_up.on_fragment(replica, net, source, (fragment, bytes));
        }
        let Some(parcel) =
            net.incoming.on_fragment(net.now, (source, self.group), &fragment, bytes)?
        else {
            return Ok(());
        };
        let fault = apply(replica, self.group, &parcel, Origin::of_parcel(source.peer)).fault;
        fault.map_or(Ok(()), Err).inspect_err(|_| self.on_parcel_lost(source.peer))
    }

    fn on_digest(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        source: &Source,
        digest: &Digest,
    ) {
        if !self.status().is_settled()
            || self.custody.as_ref().is_some_and(|custody| !custody.alone)
        {
            return;
        }
        if self.backstop.on_digest(replica, net, digest) {
            return self.catch_up.on_agreement(net.now, source.peer);
        }
        let errand = match self.stream.horizon(net) {
            horizon if horizon < digest.cutoff => Errand::up_to(horizon),
            _ => Errand {
                mutual: true,
                fingerprint: Some(digest.fingerprint),
                ..Errand::up_to(digest.cutoff)
            },
        };
        self.catch_up.suspect(net, source, errand, self.crowd());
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
                self.vouched = true;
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
        if self.hello.0 <= net.now {
            self.hello = (Instant::NEVER, net.now + HELLO_SPACING);
            if self.is_serving(replica) || self.is_last_resort(replica) {
                self.promised = net.now + PROMISE;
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
            self.hello.0,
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
        self.tenants.evict_silent(world, self.group, now);
    }
}
