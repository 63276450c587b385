//! Handing each of a group's datagrams to the part of the membership that it is for.

use super::Membership;
use crate::replication::apply::apply;
use crate::replication::catch_up::Status;
use crate::replication::presence::{count_owners, has_returned};
use crate::replication::pull::{Donor, Errand};
use crate::replication::{Replica, donor, repair};
use crate::transport::{Envelope, Holding, Source, Transport, probe};
use crate::wire::{
    Answer, Beacon, Class, Confirm, Crowd, Digest, Epoch, Flush, Fragment, Header, Lease, Origin,
    ParcelId, Pong, Probe, Reader, Refresh, Request, Standing, Want,
};
use crate::world::World;
use crate::{DropReason, Duration, GroupId, Instant};

type Handled = Result<(), DropReason>;

impl Membership {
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
                let reluctant = matches!(self.status(), Status::Incomplete | Status::Joining);
                self.greeter.on_seek(net, heard.1, reluctant);
            }
            Class::Seek if self.is_about_to_serve(replica, net) => {
                self.greeter.offer_at_once(net.now)
            }
            Class::Hello | Class::Tick => {
                self.on_hello(replica, net, (header.class, source), reader.take()?)
            }
            Class::Probe => {
                let Probe { nonce } = reader.take()?;
                // Were it sent to the group, one probe could draw these from every member.
                let is_mine = header.recipient == Some(net.me.into());
                if is_mine && reader.0.first() == Some(&Probe::ALOUD) {
                    self.greeter.offer_at_once(net.now);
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
        match self.catch_up.is_partial(net.now) {
            true => net.post.send_padded(envelope, &(answer, Answer::PARTIAL), len),
            false => net.post.send_padded(envelope, &answer, len),
        }
    }

    fn on_hello(
        &mut self,
        replica: &Replica,
        net: &mut Transport,
        (class, source): (Class, &Source),
        hello: Standing,
    ) {
        if class == Class::Hello && hello.serving && source.fresh {
            self.greeter.on_hello(net.now);
        }
        // A peer on another clock may be out of the timekeeper's earshot.
        if hello.epoch != net.timekeeper.epoch() && self.is_serving(replica) {
            self.greeter.on_other_clock(net);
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
            if has_returned(world, self.group, peer) {
                self.stream.inbound.spoil(peer, lease.next);
            }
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
}
