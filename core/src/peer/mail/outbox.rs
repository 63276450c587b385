//! This peer's messages: they wait in one queue until their recipients are known, and then in lanes.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;
use core::ops::Bound;

use super::agenda::Agenda;
use super::docket::{Docket, Trace};
use super::inbox::Inbox;
use super::message::MAX_TIMEOUT;
use super::owners::{Owner, Owners};
use super::precedence::{Forerunners, Precedence};
use super::sending::Sending;
use super::tray::{Step, Waiting};
use super::{Delivery, Desk, Message};
use crate::transport::{Envelope, Source, Transport};
use crate::wire::{Cover, Lane, Reason, Receipt, Signed, Statement};
use crate::{Address, Duration, EntityId, Error, GroupId, Instant, MessageId, WorldTime};

/// How often a queue that is held up looks for a grab that has been won, and for what has expired.
const LOOK_EVERY: Duration = Duration::from_millis(20);

struct Queued {
    nonce: u64,
    to: EntityId,
    anonymous: bool,
    /// `None` for the entity's owner.
    lane: Option<Lane>,
    dependency: Option<MessageId>,
    waiting: Waiting,
}

pub(super) struct Outbox {
    pub(super) docket: Docket,
    pub(super) owners: Owners,
    queue: VecDeque<Queued>,
    look_at: Instant,
    /// When the queue may next move, since a mail that it could be waiting for has left.
    route_at: Instant,
    lanes: BTreeMap<Lane, Sending>,
    agenda: Agenda<Lane>,
    /// The lanes that have pieces to send, and the last that had its turn.
    ready: (BTreeSet<Lane>, Lane),
    precedence: Precedence,
    share: usize,
    tidied: WorldTime,
}

impl Outbox {
    pub(super) fn new(share: usize) -> Self {
        Self {
            docket: Docket::new(),
            owners: Owners::new(),
            queue: VecDeque::new(),
            look_at: Instant::NEVER,
            route_at: Instant::NEVER,
            lanes: BTreeMap::new(),
            agenda: Agenda::new(),
            ready: (BTreeSet::new(), Lane::Group(0)),
            precedence: Precedence::default(),
            share,
            tidied: WorldTime::ZERO,
        }
    }

    /// Queues a message, and returns its nonce.
    pub(super) fn push(
        &mut self,
        desk: &Desk<'_>,
        message: &Message,
        said: bool,
    ) -> Result<u64, Error> {
        let (nonce, to) = (self.docket.next, message.to);
        let group = desk.world.entity(to).map(|entity| entity.group());
        let lane = match message.answers {
            Some(question) if !said => Some(Lane::Peer(question.sender)),
            _ => said.then_some(Lane::Group(group.ok_or(Error::NoSuchEntity)?.to_number())),
        };
        let letter = message.encode(nonce)?;
        let cost = Docket::cost(letter.len());
        if !desk.net.timekeeper.has_epoch() {
            return Err(Error::Joining);
        } else if cost > self.share / 2 || !desk.world.has_room_for(cost) {
            return Err(Error::OverBudget);
        } else if !self.docket.has_room_for(to)
            || self.memory() + cost > self.share
            || !desk.world.has_room_for(self.docket.bytes + cost)
        {
            return Err(Error::Backlog);
        }
        self.docket.open(to);
        self.docket.bytes += cost;
        if lane.is_none() {
            // Searches run side by side, though the queue takes their results in turn.
            self.owners.find(desk.world, desk.net, to, nonce);
        }
        let expires = desk.net.world_time() + message.timeout.min(MAX_TIMEOUT);
        let waiting = Waiting::new(letter, expires, message.time.unwrap_or_default(), false);
        let Message { dependency, anonymous, .. } = *message;
        self.queue.push_back(Queued { nonce, to, anonymous, lane, dependency, waiting });
        Ok(nonce)
    }

    /// Gives messages their lanes, in order, until one has to wait.
    pub(super) fn route(&mut self, desk: &mut Desk<'_>, inbox: &mut Inbox) {
        self.route_at = Instant::NEVER;
        while let Some(mut head) = self.queue.pop_front() {
            let cost = Docket::cost(head.waiting.letter.len());
            let outcome = match self.destination(desk, inbox, &mut head) {
                Ok((Lane::Peer(peer), _)) if peer == desk.net.me => {
                    head.waiting.identity =
                        desk.world.notary.identity().filter(|_| !head.anonymous);
                    match inbox.tray.offer_own(desk, &mut head.waiting) {
                        Step::Accepted => Delivery::Delivered,
                        Step::Refused(reason) => reason.into(),
                        Step::Wait(_) => Delivery::Pending,
                    }
                }
                Ok(way) => match self.precedence.admit(way.0, &self.lanes, desk.net.world_time()) {
                    Some(follows) => {
                        self.enter(desk, inbox, way, head, follows);
                        continue;
                    }
                    None => Delivery::Pending,
                },
                Err(outcome) => outcome,
            };
            if outcome == Delivery::Pending {
                self.queue.push_front(head);
                self.look_at = self.look_at.min(desk.net.now + LOOK_EVERY);
                return;
            }
            self.docket.settle(head.nonce, outcome);
            self.docket.bytes -= cost;
        }
        self.look_at = Instant::NEVER;
    }

    /// Sees to a message's dependency and finds its lane. `Pending` means that it has to wait.
    fn destination(
        &mut self,
        desk: &Desk<'_>,
        inbox: &Inbox,
        head: &mut Queued,
    ) -> Result<(Lane, Option<Address>), Delivery> {
        if head.waiting.expires <= desk.net.world_time() {
            return Err(Delivery::TimedOut);
        }
        if let Some(id) = head.dependency {
            // A recipient can have had only what was said, or what was sent to itself.
            let (trace, is_own) = (inbox.tray.history.get(id), id.sender == desk.net.me);
            head.waiting.waits = trace.map_or(!is_own, |trace| trace.said);
            head.waiting.not_before =
                head.waiting.not_before.max(trace.map_or(WorldTime::ZERO, |t| t.time));
            match self.docket.status(id.nonce) {
                _ if !is_own => {}
                Delivery::Delivered => {}
                Delivery::Pending if head.waiting.waits => {}
                Delivery::Pending if id.nonce < head.nonce => return Err(Delivery::Pending),
                _ => return Err(Delivery::DependencyFailed),
            }
        }
        match head.lane {
            // A tracker may have it already, so it cannot go another way.
            _ if head.waiting.offered.is_some() => Ok((Lane::Peer(desk.net.me), None)),
            Some(lane @ Lane::Peer(peer)) => Ok((lane, inbox.address_of(peer))),
            Some(lane) => Ok((lane, None)),
            None if head.to.is_guarded() && inbox.tray.owns(desk, head.to) => {
                Ok((Lane::Peer(desk.net.me), None))
            }
            None => match self.owners.find(desk.world, desk.net, head.to, head.nonce) {
                Owner::At((peer, address)) => Ok((Lane::Peer(peer), Some(address))),
                _ if inbox.tray.courier.ward(desk, head.to).is_some() => {
                    Ok((Lane::Peer(desk.net.me), None))
                }
                Owner::Sought => Err(Delivery::Pending),
                Owner::Nobody => Err(Delivery::NoOwner),
            },
        }
    }

    fn enter(
        &mut self,
        Desk { world, net, .. }: &mut Desk<'_>,
        inbox: &mut Inbox,
        (lane, address): (Lane, Option<Address>),
        Queued { nonce, anonymous, waiting, .. }: Queued,
        follows: Forerunners,
    ) {
        let Waiting { letter, expires, not_before, waits, .. } = waiting;
        let said = matches!(lane, Lane::Group(_));
        inbox
            .tray
            .history
            .note(MessageId { sender: net.me, nonce }, Trace { said, time: not_before });
        self.lanes.entry(lane).or_insert_with(|| Sending::new(net, lane, address, nonce));
        let mut cover = Cover { expires, not_before, waits, follows, signed: None };
        cover.signed = world.notary.key.as_ref().filter(|_| !anonymous).map(|key| {
            let way = (net.timekeeper.epoch(), net.me, lane);
            let statement = Statement::of_letter(&world.notary.world, way, &cover, &letter);
            Signed { identity: key.identity(), signature: statement.sign(key) }
        });
        self.with(lane, |sending, docket| sending.push(net, docket, (nonce, letter), cover));
    }

    pub(super) fn on_receipt(
        &mut self,
        net: &mut Transport,
        (source, group): (&Source, GroupId),
        receipt: &Receipt,
    ) {
        let lane =
            receipt.cookie.map_or(Lane::Group(group.to_number()), |_| Lane::Peer(source.peer));
        self.with(lane, |sending, docket| sending.on_receipt(net, docket, source, receipt));
        if receipt.refused.iter().any(|&(_, reason)| reason == Reason::NotOwner) {
            self.owners.distrust(source.peer);
        }
    }

    pub(super) fn on_want(
        &mut self,
        net: &mut Transport,
        (source, group): (&Source, GroupId),
        nonce: u64,
    ) {
        for lane in [Lane::Peer(source.peer), Lane::Group(group.to_number())] {
            self.with(lane, |sending, _| sending.on_want(net, nonce));
        }
    }

    #[inline]
    pub(super) fn has_unsent(&self) -> bool {
        !self.ready.0.is_empty()
    }

    /// Writes the body of the next mail. The lanes take turns.
    pub(super) fn next_mail(
        &mut self,
        net: &mut Transport,
        body: &mut Vec<u8>,
    ) -> Option<Envelope> {
        for _ in 0..self.ready.0.len() {
            let (ready, last) = &mut self.ready;
            let after = ready.range((Bound::Excluded(*last), Bound::Unbounded)).next();
            *last = *after.or(ready.first())?;
            if let Some(Some(envelope)) =
                self.with(self.ready.1, |sending, _| sending.write(net, body))
            {
                if !self.queue.is_empty() {
                    self.route_at = net.now;
                }
                return Some(envelope);
            }
        }
        None
    }

    pub(super) fn tick(&mut self, desk: &mut Desk<'_>) {
        let (first, net) = (self.first_queued(), &mut *desk.net);
        self.owners.tick(desk.world, net, first);
        for lane in self.agenda.due(net.now) {
            self.with(lane, |sending, docket| sending.tick(net, docket));
        }
        if self.look_at <= net.now {
            self.look_at = Instant::NEVER;
            let (docket, time) = (&mut self.docket, net.world_time());
            self.queue.retain(|Queued { nonce, waiting, .. }| {
                if waiting.expires <= time {
                    docket.settle(*nonce, Delivery::TimedOut);
                    docket.bytes -= Docket::cost(waiting.letter.len());
                }
                waiting.expires > time
            });
        }
    }

    pub(super) fn tidy(&mut self, net: &mut Transport) {
        // A visitor follows any clock, and on an earlier one its messages might never expire.
        let time = net.world_time();
        if core::mem::replace(&mut self.tidied, time) > time + Duration::from_secs(1) {
            self.queue.iter_mut().for_each(|queued| queued.waiting.expires = WorldTime::ZERO);
            self.lanes.values_mut().for_each(|sending| sending.cut_short(time));
        }
        for lane in self.lanes.keys().copied().collect::<Vec<_>>() {
            self.with(lane, |sending, docket| sending.sweep(net, docket));
            if self.lanes[&lane].has_ended(time) {
                self.lanes.remove(&lane);
                self.agenda.set(lane, Instant::NEVER);
            }
        }
        self.owners.forget_old(net.now, self.first_queued());
        self.queue.shrink_to_fit();
    }

    pub(super) fn deadline(&self) -> Instant {
        self.look_at.min(self.route_at).min(self.agenda.deadline()).min(self.owners.deadline())
    }

    /// Whether some message would be lost if the peer went now.
    pub(super) fn is_busy(&self) -> bool {
        !self.docket.is_idle() || self.lanes.values().any(Sending::is_polling)
    }

    pub(super) fn memory(&self) -> usize {
        self.docket.memory() + self.owners.memory() + self.lanes.len() * Sending::COST
    }

    fn first_queued(&self) -> u64 {
        self.queue.front().map_or(self.docket.next, |head| head.nonce)
    }

    /// Does something with a lane, and then takes note of what that changed.
    fn with<T>(
        &mut self,
        lane: Lane,
        action: impl FnOnce(&mut Sending, &mut Docket) -> T,
    ) -> Option<T> {
        let sending = self.lanes.get_mut(&lane)?;
        let result = action(sending, &mut self.docket);
        self.agenda.set(lane, sending.deadline());
        self.precedence.note(lane, sending);
        match sending.has_unsent() {
            true => self.ready.0.insert(lane),
            false => self.ready.0.remove(&lane),
        };
        Some(result)
    }
}
