//! Everything that a peer does as a member of one group.

use alloc::vec::Vec;

use super::apply::{Applied, apply};
use super::backstop::{Backstop, Settled};
use super::catch_up::{CatchUp, Outcome, Status};
use super::donor::Reply;
use super::flush::{FlushStatus, Flusher, Waiting};
use super::outbox::Outbox;
use super::pull::{Donor, Errand, SECTIONS_PER_QUERY};
use super::repair;
use crate::transport::{
    Announcement, Entry, Envelope, Holding, Inbound, Incoming, Link, Outbound, Roster, Source,
    Transport,
};
use crate::wire::{
    Answer, Beacon, Class, Confirm, Crowd, Digest, Flush, Fragment, Header, MAX_PARCEL, Malformed,
    Origin, ParcelId, Query, Reader, RecordWriter, Repair, Section, Want,
};
use crate::world::{Survey, World};
use crate::{Counters, DropReason, Duration, GroupId, Incarnation, Instant, WorldTime};

/// The state that all of a peer's groups share.
pub(crate) struct Replica {
    pub(crate) world: World,
    pub(crate) settled: Settled,
    pub(crate) counters: Counters,
    /// Whether the peer will outlast the others' flushes, as visitors and leavers will not.
    pub(crate) staying: bool,
}

impl Replica {
    pub(crate) fn new(world: World, staying: bool) -> Self {
        let (settled, counters) = Default::default();
        Self { world, settled, counters, staying }
    }
}

pub(crate) struct Membership {
    group: GroupId,
    pub(crate) outbox: Outbox,
    outbound: Outbound,
    inbound: Inbound,
    roster: Roster,
    backstop: Backstop,
    catch_up: CatchUp,
    flusher: Flusher,
    waiting: Waiting,
    /// Whether another peer has left on this one's word, so that this may be the only copy.
    vouched: bool,
}

type Handled = Result<(), DropReason>;

impl Membership {
    pub(crate) fn new(now: Instant, group: GroupId, patience: Duration) -> Self {
        Self {
            group,
            outbox: Outbox::default(),
            outbound: Outbound::default(),
            inbound: Inbound::default(),
            roster: Roster::default(),
            backstop: Backstop::new(),
            catch_up: CatchUp::new(now, patience),
            flusher: Flusher::default(),
            waiting: Waiting::default(),
            vouched: false,
        }
    }

    pub(crate) fn status(&self) -> Status {
        self.catch_up.status()
    }

    /// Whether others can catch up from this peer.
    pub(crate) fn is_serving(&self, replica: &Replica) -> bool {
        replica.staying && self.status().is_settled() && self.status() != Status::OverBudget
    }

    pub(crate) fn is_fetching(&self) -> bool {
        !self.catch_up.is_idle()
    }

    pub(crate) fn crowd(&self) -> Crowd {
        self.backstop
            .trickle
            .crowd
            .max(Crowd::of(self.inbound.senders().max(self.roster.len()).max(1) + 1))
    }

    pub(crate) fn flush(&mut self, replica: &Replica, net: &Transport, timeout: Duration) {
        let whole = self.vouched && !replica.staying;
        self.outbox.draw_line();
        self.flusher.begin(net.now, timeout, self.all_sent(), whole);
    }

    pub(crate) fn flush_status(&self) -> FlushStatus {
        self.flusher.status()
    }

    /// Notes that part of a parcel has just been sent.
    pub(crate) fn on_progress(&mut self, now: Instant) {
        self.flusher.on_progress(now);
    }

    pub(crate) fn on_offer(&mut self, now: Instant) -> bool {
        self.catch_up.on_offer(now)
    }

    pub(crate) fn start_over(&mut self, now: Instant) {
        self.catch_up.start_over(now);
    }

    pub(crate) fn on_answer(
        &mut self,
        now: Instant,
        source: &Source,
        answer: &Answer,
        round_trip: Duration,
    ) {
        if !self.status().is_settled() {
            self.backstop.trickle.crowd = answer.crowd;
        }
        let (peer, address, cookie) = (source.peer, source.address, answer.cookie);
        let donor = Donor { peer, address, cookie, round_trip };
        self.catch_up.on_answer(now, donor, answer.standing.serving);
    }

    pub(crate) fn on_parcel_lost(&mut self, sender: Incarnation) {
        self.inbound.spoil(sender, u64::MAX);
    }

    /// Handles any class but the handshakes.
    pub(crate) fn receive(
        &mut self,
        replica: &mut Replica,
        (net, link): (&mut Transport, &Link),
        (header, source): (&Header, &Source),
        body: &[u8],
    ) -> Handled {
        let mut reader = Reader(body);
        if header.class != Class::Update {
            self.roster.note(net.now, source.peer);
        }
        let heard = (source, self.crowd());
        match header.class {
            Class::Update => {
                let numbers = header.sequence..header.sequence + 1;
                if !self.inbound.on_sent(net, heard, numbers.end, true) {
                    return Err(DropReason::Duplicate);
                }
                let (group, origin) =
                    (self.group, Origin { sender: source.peer, time: source.sent });
                return self.on_records(
                    replica,
                    net,
                    source,
                    Entry { group, origin, numbers, thinned: false },
                    body,
                );
            }
            Class::Beacon => {
                let Beacon { next } = reader.take()?;
                self.inbound.on_sent(net, heard, sequence(next)?, false);
            }
            Class::Request => {
                let request = reader.take()?;
                self.inbound.on_request(net, &request);
                repair::on_request(net, (self.group, self.outbound.next()), heard, &request);
            }
            Class::Repair => {
                return self.on_repair(replica, net, source, &reader.take()?, reader.0);
            }
            Class::Digest => self.on_digest(replica, net, source, &reader.take()?),
            Class::Query => return self.on_query(replica, (net, link), source, reader),
            Class::Fragment => {
                return self.on_fragment(replica, net, source, &reader.take()?, reader.0);
            }
            Class::Want => {
                let want: Want = reader.take()?;
                if want.origin == net.me {
                    net.outgoing.on_want(net.now, source.peer, &want);
                }
            }
            Class::Flush => {
                let flush: Flush = reader.take()?;
                self.inbound.on_sent(net, heard, sequence(flush.next)?, false);
                self.waiting.on_flush(net, source, flush, heard.1);
            }
            Class::Confirm => match reader.take()? {
                Confirm { origin, number } if origin == net.me => self.flusher.on_confirm(number),
                Confirm { origin, number } => {
                    self.waiting.on_confirm(origin, number);
                    self.catch_up.acquit(origin, Some(number));
                }
            },
            _ => return Err(DropReason::UnknownClass),
        }
        Ok(())
    }

    fn on_repair(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        source: &Source,
        repair: &Repair,
        records: &[u8],
    ) -> Handled {
        let (sender, numbers) = (repair.origin, repair.covers.range());
        let Some(time) = repair.time else {
            self.inbound.give_up(sender, numbers);
            return Ok(());
        };
        repair::on_repair(net, self.group, source, repair);
        if !self.inbound.fill(sender, numbers.clone()) {
            return Err(DropReason::Unwanted);
        }
        if repair.thinned {
            self.inbound.spoil(sender, numbers.end);
        }
        let (group, origin) = (self.group, Origin { sender, time });
        self.on_records(
            replica,
            net,
            source,
            Entry { group, origin, numbers, thinned: repair.thinned },
            records,
        )
    }

    /// Takes in the records of updates, whether they came from their origin or in a repair.
    fn on_records(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        source: &Source,
        entry: Entry,
        records: &[u8],
    ) -> Handled {
        let origin = entry.origin.sender;
        let mut applied = apply(&mut replica.world, records, entry.origin);
        for &(number, len) in &applied.parcels {
            let told = Announcement {
                update: entry.numbers.start,
                horizon: replica.settled.cutoff(net.now),
            };
            let source = Source { peer: origin, ..*source };
            let parcel = (ParcelId::Announced(number), len);
            if let Err(reason) = self.expect(replica, net, &source, parcel, Some(told)) {
                applied.fault = Some(reason);
            }
        }
        if applied.fault.is_some() {
            self.inbound.spoil(origin, entry.numbers.end);
        } else {
            net.heard.record(net.now, entry, records);
        }
        self.account(replica, net.now, &applied)
    }

    fn expect(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        source: &Source,
        parcel: (ParcelId, u32),
        announcement: Option<Announcement>,
    ) -> Handled {
        if !replica.world.has_room_for(Incoming::cost(parcel.1)) {
            // If other parcels are what takes the room, it will be free again soon.
            let passing = net.incoming.memory() >= Incoming::cost(parcel.1);
            return Err(if passing { DropReason::Busy } else { DropReason::OverBudget });
        }
        let expected = net.incoming.expect(net.now, (source, self.group), parcel, announcement);
        expected.then_some(()).ok_or(DropReason::Busy)
    }

    fn account(&mut self, replica: &mut Replica, now: Instant, applied: &Applied) -> Handled {
        replica.counters.writes_applied += applied.news;
        if applied.fault == Some(DropReason::OverBudget) {
            self.catch_up.on_over_budget(now);
        }
        applied.fault.map_or(Ok(()), Err)
    }

    fn on_fragment(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        source: &Source,
        fragment: &Fragment,
        bytes: &[u8],
    ) -> Handled {
        let Fragment { parcel: id, len, .. } = *fragment;
        if let ParcelId::Reply(number) = id {
            let pull = self.catch_up.pull();
            if !pull.is_some_and(|pull| pull.claims(net.now, source, number)) {
                net.incoming.abandon(source.peer, id);
                return Err(DropReason::Unwanted);
            }
            if len == 0 || len as usize > MAX_PARCEL {
                return Err(DropReason::Malformed);
            }
            if !net.incoming.expects(source.peer, id) {
                let fault = self.expect(replica, net, source, (id, len), None).err();
                self.account(replica, net.now, &Applied { fault, ..Applied::default() })?;
            }
        }
        let Some(parcel) = net.incoming.on_fragment(net.now, source, fragment, bytes)? else {
            return Ok(());
        };
        let mut reader = Reader(&parcel);
        if let (ParcelId::Reply(number), Some(pull)) = (id, self.catch_up.pull()) {
            let done = Want { origin: source.peer, parcel: id, missing: Default::default() };
            net.post.send(Envelope::to_peer(Class::Want, self.group, source.address), &done);
            pull.on_reply(&mut replica.world, number, &mut reader)
                .inspect_err(|_| self.catch_up.drop_donor(net.now))?;
        }
        let applied = apply(&mut replica.world, reader.0, Origin::of_parcel(source.peer));
        match (id, self.catch_up.pull()) {
            (ParcelId::Reply(_), _) if applied.fault == Some(DropReason::Malformed) => {
                self.catch_up.drop_donor(net.now)
            }
            (ParcelId::Reply(_), Some(pull)) => pull.brought_news |= applied.news > 0,
            _ if applied.fault.is_some() => self.on_parcel_lost(source.peer),
            _ => {}
        }
        self.account(replica, net.now, &applied)
    }

    fn on_digest(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        source: &Source,
        digest: &Digest,
    ) {
        if !self.status().is_settled() {
            return;
        }
        if self.backstop.on_digest((&mut replica.world, &replica.settled), net, digest) {
            return self.catch_up.on_agreement(net.now, source.peer);
        }
        // What a slow parcel is bringing need not be fetched as well.
        let errand = match net.incoming.horizon().min(self.outbox.horizon(net)) {
            horizon if horizon < digest.cutoff => Errand::up_to(horizon),
            _ => Errand {
                mutual: true,
                fingerprint: Some(digest.fingerprint),
                ..Errand::up_to(digest.cutoff)
            },
        };
        self.catch_up.suspect(net, source, errand, self.crowd());
    }

    fn on_query(
        &mut self,
        replica: &mut Replica,
        (net, link): (&mut Transport, &Link),
        source: &Source,
        mut reader: Reader<'_>,
    ) -> Handled {
        let query: Query = reader.take()?;
        if query.cookie != link.cookie(source) {
            return Err(DropReason::Unverified);
        }
        if net.outgoing.remind(net.now, (source.peer, query.number)) {
            return Ok(());
        }
        let mut sections = Vec::new();
        Section::read_all(&mut reader, |section| sections.push(section))?;
        if sections.len() > SECTIONS_PER_QUERY {
            return Err(DropReason::Malformed);
        }
        let mut reply = Reply::default();
        let mut survey = Survey::new(&mut replica.world, query.cutoff);
        // A joiner needs everything. Anyone else is better off waiting for the parcel.
        if query.cutoff == WorldTime::LIMIT || query.cutoff <= self.outbox.horizon(net) {
            sections.into_iter().for_each(|section| reply.consider(&mut survey, section));
        }
        if !net.outgoing.can_reply() || !replica.world.has_room_to_copy(reply.weight as usize) {
            return Err(DropReason::Busy);
        }
        let survey = &mut Survey::new(&mut replica.world, query.cutoff);
        let bytes = reply.write(survey, Origin::of_parcel(net.me));
        let to = Envelope::to_peer(Class::Fragment, self.group, source.address);
        net.outgoing.reply(net.now, (source.peer, query.number), to, bytes);
        if query.mutual && reply.differs {
            let errand = Errand::up_to(query.cutoff.min(net.incoming.horizon()));
            self.catch_up.suspect(net, source, errand, Crowd::default());
        }
        Ok(())
    }

    /// Runs the timers. Returns whether joining has just ended.
    pub(crate) fn tick(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        distance: Duration,
    ) -> bool {
        let group = self.group;
        let joined = match self.catch_up.tick(&mut replica.world, net, group) {
            Some(Outcome::Alone) => true,
            Some(Outcome::Pulled { pull, joined }) => {
                if let Some(flush) = pull.errand.flush {
                    self.inbound.on_pulled(pull.donor.peer, flush);
                }
                if pull.brought_news {
                    self.backstop.trickle.reset(net.now, &mut net.dice);
                }
                joined
            }
            None => false,
        };
        if joined || !self.inbound.listening && self.status().is_settled() {
            self.inbound.listening = true;
            self.backstop.trickle.reset(net.now, &mut net.dice);
        }
        let horizon = match self.is_serving(replica) {
            true => net.incoming.horizon().min(self.outbox.horizon(net)),
            false => WorldTime::ZERO,
        };
        self.backstop.tick((&mut replica.world, &replica.settled), net, group, horizon);
        self.inbound.tick(net, group);
        self.outbound.tick(net, group);
        if self.flusher.status() == FlushStatus::Pending {
            self.flusher.tick(net, group, self.all_sent(), distance);
        }
        while let Some((source, flush)) = self.waiting.take_due(net.now) {
            if replica.staying && self.status() != Status::OverBudget {
                self.answer_flush(net, &source, flush);
            }
        }
        joined
    }

    /// Confirms a flush, or sets about getting what it names. The flusher will ask again.
    fn answer_flush(&mut self, net: &mut Transport, source: &Source, flush: Flush) {
        let (origin, number) = (source.peer, flush.number);
        match self.inbound.holding(origin, &flush) {
            _ if net.incoming.awaits((self.group, origin), flush.next) => {}
            Holding::Soon => {}
            Holding::All => {
                self.vouched = true;
                net.post.send(
                    Envelope::to_group(Class::Confirm, self.group),
                    &Confirm { origin, number },
                );
            }
            Holding::Unknown => {
                let errand = Errand { flush: Some(number), ..Errand::up_to(WorldTime::LIMIT) };
                self.catch_up.suspect(net, source, errand, self.crowd());
            }
        }
    }

    pub(crate) fn deadline(&self) -> Instant {
        let deadlines = [
            self.catch_up.deadline(),
            self.backstop.trickle.deadline(),
            self.inbound.deadline(),
            self.outbound.deadline(),
            self.flusher.deadline(self.outbox.has_reached_line()),
            self.waiting.deadline(),
        ];
        deadlines.into_iter().fold(Instant::NEVER, Instant::min)
    }

    /// Writes the body of the next update, if there is one, and returns its number.
    pub(crate) fn next_update(
        &mut self,
        world: &mut World,
        (net, link): (&mut Transport, &Link),
        time: WorldTime,
        body: &mut Vec<u8>,
    ) -> Option<u64> {
        let (group, origin) = (self.group, Origin { sender: net.me, time });
        if !self.outbox.has_reached_line() {
            self.flusher.on_progress(net.now);
        }
        while body.is_empty() && self.outbox.is_ready(net) {
            let mut writer = RecordWriter::new(body, link.room(group) - Repair::MAX_LEN, origin);
            self.outbox.fill(world, net, group, &mut writer);
        }
        (!body.is_empty()).then(|| {
            let number = self.outbound.take_number(net.now, link.typical_distance());
            let numbers = number..number + 1;
            net.sent.record(net.now, Entry { group, origin, numbers, thinned: false }, body);
            number
        })
    }

    pub(crate) fn forget_silent(&mut self, now: Instant) {
        self.inbound.forget_silent(now);
    }

    /// The next update's number, if every write before the last flush has been sent.
    fn all_sent(&self) -> Option<u64> {
        self.outbox.has_reached_line().then(|| self.outbound.next())
    }
}

fn sequence(number: u64) -> Result<u64, Malformed> {
    (number <= 1 << 48).then_some(number).ok_or(Malformed::Limit)
}
