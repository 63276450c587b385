//! Other peers' messages, from their arrival until the tray accepts them.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::Desk;
use super::agenda::Agenda;
use super::receiving::{Key, Receiving};
use super::signers::Signers;
use super::tray::{Step, Tray};
use crate::transport::{Source, Transport};
use crate::wire::{
    Crowd, Forerunner, Fragment, Lane, Mail, Malformed, ParcelId, Reader, Reason, Receipt,
};
use crate::{Address, DropReason, GroupId, Incarnation, Instant, WorldTime};

/// Numbers in a lane stay below this.
const LAST_NUMBER: u64 = 1 << 48;

pub(super) struct Inbox {
    pub(super) tray: Tray,
    signers: Signers,
    lanes: BTreeMap<Key, Receiving>,
    agenda: Agenda<Key>,
    /// The lanes whose next message waits for something else, and until when at the most.
    held_up: BTreeMap<Key, WorldTime>,
    look_at: WorldTime,
    /// The place of each message whose parcel is under way, by sender and nonce.
    awaited: BTreeMap<(Incarnation, u64), (Key, u64)>,
}

impl Inbox {
    pub(super) fn new(share: usize) -> Self {
        let (lanes, held_up, awaited) = Default::default();
        let (tray, agenda, look_at) = (Tray::new(share), Agenda::new(), WorldTime::NEVER);
        Self { tray, signers: Signers::new(share / 8), lanes, agenda, held_up, look_at, awaited }
    }

    pub(super) fn address_of(&self, peer: Incarnation) -> Option<Address> {
        let lanes = self.lanes.range((peer, None)..).take_while(|(key, _)| key.0 == peer);
        lanes.filter_map(|(_, lane)| lane.address).next()
    }

    pub(super) fn on_mail(
        &mut self,
        desk: &mut Desk<'_>,
        (source, group, crowd): (&Source, GroupId, Crowd),
        body: &[u8],
    ) -> Result<(), DropReason> {
        let mut reader = Reader(body);
        let mail: Mail = reader.take()?;
        if ![mail.floor, mail.settled, mail.next, LAST_NUMBER].is_sorted() {
            return Err(Malformed::Limit.into());
        }
        let lane = mail.to.map_or(Lane::Group(group.to_number()), Lane::Peer);
        let Some(key) = self.key_of(desk, source.peer, lane) else {
            return Ok(());
        };
        self.open(desk, key).ok_or(DropReason::Busy)?.on_mail(
            desk.net,
            (source, crowd),
            &mail,
            body.len(),
        );
        self.advance(desk, key);
        let taken = self.take_pieces(desk, (source, key), mail.first..mail.next, reader);
        self.note_deadline(key);
        taken
    }

    /// Each is passed on before the next is taken, which may then be next in its turn.
    fn take_pieces(
        &mut self,
        desk: &mut Desk<'_>,
        (source, key): (&Source, Key),
        numbers: core::ops::Range<u64>,
        mut reader: Reader<'_>,
    ) -> Result<(), DropReason> {
        for number in numbers {
            let Some(lane) = self.lanes.get_mut(&key).filter(|_| !reader.is_empty()) else { break };
            if let Some(nonce) =
                lane.on_piece((desk, &mut self.tray), source, (number, reader.take()?))?
            {
                self.awaited.insert((key.0, nonce), (key, number));
            }
            self.advance(desk, key);
        }
        Ok(())
    }

    pub(super) fn on_fragment(
        &mut self,
        desk: &mut Desk<'_>,
        from: (&Source, GroupId),
        (fragment, bytes): (&Fragment, &[u8]),
        nonce: u64,
    ) -> Result<(), DropReason> {
        if let Some(letter) = desk.net.incoming.on_fragment(desk.net.now, from, fragment, bytes)?
            && let Some((key, number)) = self.awaited.remove(&(from.0.peer, nonce))
            && let Some(lane) = self.lanes.get_mut(&key)
        {
            let verdict = lane.on_parcel(number, letter);
            self.advance(desk, key);
            self.note_deadline(key);
            verdict?;
        }
        Ok(())
    }

    /// Hears another listener's receipt.
    pub(super) fn on_receipt(&mut self, net: &mut Transport, group: GroupId, receipt: &Receipt) {
        let key = (receipt.origin, Some(group));
        if let Some(lane) = self.lanes.get_mut(&key).filter(|_| receipt.cookie.is_none()) {
            lane.on_receipt(net, receipt);
            self.note_deadline(key);
        }
    }

    /// Tries every lane that is held up again, for as long as one moves.
    pub(super) fn retry(&mut self, desk: &mut Desk<'_>) {
        self.tray.release(desk);
        loop {
            self.look_at = WorldTime::NEVER;
            let mut has_moved = false;
            for key in core::mem::take(&mut self.held_up).into_keys() {
                has_moved |= self.advance(desk, key);
                self.note_deadline(key);
            }
            if !has_moved {
                return;
            }
        }
    }

    pub(super) fn tick(&mut self, desk: &mut Desk<'_>) {
        for key in self.agenda.due(desk.net.now) {
            self.lanes.entry(key).and_modify(|lane| lane.tick(desk, &self.tray));
            self.note_deadline(key);
        }
        self.tray.courier.tick(desk.net);
    }

    pub(super) fn on_leaving(&mut self, net: &mut Transport) {
        for (&key, lane) in &mut self.lanes {
            lane.on_leaving(net);
            self.agenda.set(key, lane.deadline());
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        self.lanes.values().any(Receiving::is_busy)
    }

    pub(super) fn tidy(&mut self, desk: &mut Desk<'_>) {
        let Self { awaited, lanes, tray, .. } = self;
        awaited.retain(|&(sender, nonce), &mut (key, number)| {
            let is_coming = desk.net.incoming.expects(sender, ParcelId::Letter(nonce));
            if let Some(lane) =
                lanes.get_mut(&key).filter(|lane| !is_coming && lane.awaits(number, nonce))
            {
                lane.discard(desk.net, tray, number);
            }
            is_coming
        });
        for key in self.lanes.keys().copied().collect::<Vec<_>>() {
            self.advance(desk, key);
            if self.lanes[&key].has_ended(desk.net)
                && let Some(mut lane) = self.lanes.remove(&key)
            {
                lane.numbers()
                    .into_iter()
                    .for_each(|number| lane.discard(desk.net, &mut self.tray, number));
                self.tray.bytes -= Receiving::COST;
            }
            self.note_deadline(key);
        }
        let has_lane =
            |peer| self.lanes.range((peer, None)..).next().is_some_and(|(key, _)| key.0 == peer);
        self.tray.latest.retain(|&peer, _| has_lane(peer));
        self.tray.courier.forget_silent(desk.net.now);
    }

    pub(super) fn deadline(&self) -> Instant {
        self.agenda.deadline().min(self.tray.courier.deadline())
    }

    /// When a message that is held up, or that waits for its time, next needs a [retry](Self::retry).
    pub(super) fn next_time(&self) -> WorldTime {
        self.tray.next_time().map_or(self.look_at, |time| time.min(self.look_at))
    }

    pub(super) fn memory(&self) -> usize {
        self.tray.bytes + self.tray.history.memory() + self.signers.memory()
    }

    /// `None` if this peer is no recipient of the lane.
    fn key_of(&self, desk: &Desk<'_>, sender: Incarnation, lane: Lane) -> Option<Key> {
        match lane {
            Lane::Peer(peer) => (peer == desk.net.me).then_some((sender, None)),
            Lane::Group(number) => {
                let group = GroupId::from_number(number);
                (self.tray.listening && desk.world.is_joined(group))
                    .then_some((sender, Some(group)))
            }
        }
    }

    fn open(&mut self, desk: &Desk<'_>, key: Key) -> Option<&mut Receiving> {
        if !self.lanes.contains_key(&key) && self.tray.has_room(desk, Receiving::COST, true) {
            self.tray.bytes += Receiving::COST;
            self.lanes.insert(key, Receiving::new(desk.net, key));
        }
        self.lanes.get_mut(&key)
    }

    /// Offers a lane's messages to the tray, in order. Returns whether the lane moved on.
    fn advance(&mut self, desk: &mut Desk<'_>, key: Key) -> bool {
        let done = |inbox: &Self| inbox.lanes.get(&key).map(|lane| lane.done);
        let before = done(self);
        while let Some(step) = self.step(desk, key) {
            let refusal = match step {
                Step::Accepted => None,
                Step::Refused(reason) => Some(reason),
                Step::Wait(until) => {
                    self.held_up.insert(key, until);
                    self.look_at = self.look_at.min(until);
                    break;
                }
            };
            self.lanes.entry(key).and_modify(|lane| lane.finish(desk.net, &mut self.tray, refusal));
        }
        done(self) != before
    }

    /// What becomes of a lane's next piece, if that is here.
    fn step(&mut self, desk: &mut Desk<'_>, key: Key) -> Option<Step> {
        let (now, time) = (desk.net.now, desk.net.world_time());
        let slot = self.lanes.get_mut(&key)?.head(now)?;
        let expires = match &slot.content {
            Ok(waiting) => waiting.expires,
            Err(reason) => return Some(Step::Refused(*reason)),
        };
        if slot.awaited.is_some() {
            return Some(if expires <= time {
                Step::Refused(Reason::Lapsed)
            } else {
                Step::Wait(expires)
            });
        }
        for forerunner in slot.follows.clone() {
            if time < expires.min(forerunner.expires) && self.lacks(desk, key, forerunner) {
                return Some(Step::Wait(expires.min(forerunner.expires)));
            }
        }
        let waiting = self.lanes.get_mut(&key)?.head(now)?.content.as_mut().ok()?;
        let lane = key.1.map_or(Lane::Peer(desk.net.me), |group| Lane::Group(group.to_number()));
        if !self.signers.admit(desk, (key.0, lane), waiting) {
            return Some(Step::Refused(Reason::Lapsed));
        }
        Some(self.tray.offer(desk, (key.0, key.1.is_some()), waiting))
    }

    /// Whether earlier messages of another lane are for this peer, and have yet to be dealt with.
    fn lacks(
        &mut self,
        desk: &mut Desk<'_>,
        own: Key,
        Forerunner { lane, next, .. }: Forerunner,
    ) -> bool {
        let Some(key) = self.key_of(desk, own.0, lane).filter(|&key| key != own) else {
            return false;
        };
        let lacks = self.open(desk, key).is_none_or(|lane| {
            lane.expect(desk.net, next.min(LAST_NUMBER));
            lane.done < next
        });
        self.note_deadline(key);
        lacks
    }

    fn note_deadline(&mut self, key: Key) {
        self.agenda.set(key, self.lanes.get(&key).map_or(Instant::NEVER, Receiving::deadline));
    }
}
