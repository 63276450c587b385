//! A recipient's end of a lane: putting its pieces in order, and saying how that stands.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use rangemap::{RangeMap, RangeSet};

use super::Desk;
use super::message::MAX_TIMEOUT;
use super::tray::{Tray, Waiting};
use crate::transport::{Envelope, Reach, Source, Transport};
use crate::wire::{
    Class, Cookie, Crowd, Forerunner, Letter, MAX_MESSAGE, Mail, Malformed, Notice, ParcelId,
    Piece, Reason, Receipt,
};
use crate::{Address, DropReason, Duration, GroupId, Incarnation, Instant, WorldTime};

/// A listener stops asking a sender that has been silent for this long, and goes on without.
const PATIENCE: Duration = Duration::from_secs(3);
/// How far two peers' clocks may differ, and still accept each other's datagrams.
const CLOCK_SLACK: Duration = Duration::from_secs(30);
/// How many runs of refusals are kept for a sender that has yet to hear of them.
const MAX_REFUSALS: usize = 16;

/// How often a peer that leaves repeats its last receipt, since the sender cannot ask again.
const FAREWELLS: u8 = 2;

/// A sender, and the group if the lane is of what it says there.
pub(super) type Key = (Incarnation, Option<GroupId>);

pub(super) struct Slot {
    pub(super) content: Result<Waiting, Reason>,
    /// The nonce of the message, while its parcel is under way.
    pub(super) awaited: Option<u64>,
    pub(super) follows: Vec<Forerunner>,
    cost: usize,
}

pub(super) struct Receiving {
    key: Key,
    pub(super) address: Option<Address>,
    cookie: Cookie,
    reach: Reach,
    heard: Instant,
    /// When the latest mail was sent, and how many extents a receipt for it may have.
    latest: WorldTime,
    extents: usize,
    /// As the sender last gave them.
    floor: u64,
    settled: u64,
    next: u64,
    /// Every piece below this has been dealt with.
    pub(super) done: u64,
    /// Another listener has confirmed those below this.
    vouched: u64,
    slots: BTreeMap<u64, Slot>,
    held: RangeSet<u64>,
    refusals: RangeMap<u64, Reason>,
    /// The cost of the last piece that there was no room for.
    unmet: usize,
    /// When to send a receipt, the earliest for one, and how many have gone since the last mail.
    receipt_at: Instant,
    earliest: Instant,
    tries: u8,
    /// How many receipts a peer that is leaving has yet to send.
    farewells: u8,
    /// Until then the sender may repeat a message, so the lane must be remembered.
    expires: WorldTime,
}

impl Receiving {
    pub(super) const COST: usize = 1_024;

    pub(super) fn new(net: &Transport, key: Key) -> Self {
        Self {
            key,
            address: None,
            cookie: Cookie(0),
            reach: Reach { distance: net.link.typical_distance(), crowd: Crowd::default() },
            heard: net.now,
            latest: WorldTime::ZERO,
            extents: 0,
            floor: 0,
            settled: 0,
            next: 0,
            done: 0,
            vouched: 0,
            slots: BTreeMap::new(),
            held: RangeSet::new(),
            refusals: RangeMap::new(),
            unmet: 0,
            receipt_at: Instant::NEVER,
            earliest: Instant::ZERO,
            tries: 0,
            farewells: 0,
            expires: WorldTime::ZERO,
        }
    }

    /// Takes in the start of a mail whose body has `len` bytes.
    pub(super) fn on_mail(
        &mut self,
        net: &mut Transport,
        (source, crowd): (&Source, Crowd),
        mail: &Mail,
        len: usize,
    ) {
        (self.address, self.cookie, self.heard) = (Some(source.address), mail.cookie, net.now);
        self.reach = Reach { distance: source.distance, crowd };
        // A receipt goes to an address that has not proved itself, so it is not much larger.
        (self.latest, self.extents) = (self.latest.max(source.sent), len / 6 + 1);
        (self.floor, self.next) = (self.floor.max(mail.floor), self.next.max(mail.next));
        (self.settled, self.vouched) = (self.settled.max(mail.settled), 0);
        if self.settled > 0 {
            self.refusals.remove(0..self.settled);
        }
        self.owe_receipt(net);
        self.tries = 0;
    }

    /// Learns from another lane that this one has pieces below `next`.
    pub(super) fn expect(&mut self, net: &mut Transport, next: u64) {
        if next > self.next && self.key.1.is_some() {
            (self.next, self.heard) = (next, net.now);
            self.owe_receipt(net);
        }
    }

    /// Keeps a piece, unless it is not new. Returns the nonce of a parcel that is now awaited.
    pub(super) fn on_piece(
        &mut self,
        (desk, tray): (&mut Desk<'_>, &mut Tray),
        source: &Source,
        (number, piece): (u64, Piece<'_>),
    ) -> Result<Option<u64>, DropReason> {
        if number < self.done || self.held.contains(&number) {
            return Ok(None);
        }
        let (cover, letter, awaited, len) = match piece {
            Piece::Void => (None, &[][..], None, 0),
            Piece::Whole(cover, letter) => {
                (Some(cover), Letter::check(letter).map(|_| letter)?, None, letter.len())
            }
            Piece::Parcel(cover, nonce, len) => (Some(cover), &[][..], Some(nonce), len as usize),
        };
        let latest = desk.net.world_time() + MAX_TIMEOUT + CLOCK_SLACK;
        if len > MAX_MESSAGE
            || cover.as_ref().is_some_and(|cover| len == 0 || cover.expires > latest)
        {
            return Err(Malformed::Limit.into());
        }
        let mut slot = Slot {
            content: Err(Reason::Lapsed),
            awaited: None,
            follows: Vec::new(),
            cost: Tray::cost(0),
        };
        if Tray::cost(len) > tray.share / 2 {
            slot.content = Err(Reason::TooLarge);
        } else if let Some(cover) = cover {
            self.expires = self.expires.max(cover.expires);
            let waiting = Waiting::new(letter.into(), cover.expires, cover.not_before, cover.waits);
            slot.content = Ok(Waiting { signed: cover.signed.map(Box::new), ..waiting });
            (slot.awaited, slot.follows) = (awaited, cover.follows.to_vec());
            slot.cost = Tray::cost(
                len + size_of_val(&*slot.follows) + size_of_val(cover.signed.as_slice()),
            );
        }
        let from = (source, self.key.1.unwrap_or(GroupId::WORLD));
        if !tray.has_room(desk, slot.cost, number == self.done)
            || slot.awaited.is_some_and(|nonce| {
                !desk.net.incoming.expect(
                    desk.net.now,
                    from,
                    (ParcelId::Letter(nonce), len as u32),
                    None,
                )
            })
        {
            self.unmet = slot.cost;
            return Err(DropReason::Busy);
        }
        let awaited = slot.awaited;
        tray.bytes += slot.cost;
        self.held.insert(number..number + 1);
        self.slots.insert(number, slot);
        Ok(awaited)
    }

    /// Puts a message that has come in a parcel in its place.
    pub(super) fn on_parcel(&mut self, number: u64, letter: Vec<u8>) -> Result<(), Malformed> {
        let verdict = Letter::check(&letter).map(drop);
        if let Some(slot) = self.slots.get_mut(&number).filter(|slot| slot.awaited.is_some()) {
            slot.awaited = None;
            match (&mut slot.content, verdict) {
                (Ok(waiting), Ok(())) => waiting.letter = letter,
                (content, _) => *content = Err(Reason::Lapsed),
            }
        }
        verdict
    }

    /// Forgets a piece, which is then missing unless it has been dealt with.
    pub(super) fn discard(&mut self, net: &mut Transport, tray: &mut Tray, number: u64) {
        if let Some(slot) = self.slots.remove(&number) {
            self.held.remove(number..number + 1);
            tray.bytes -= slot.cost;
            slot.awaited
                .inspect(|&nonce| net.incoming.abandon(self.key.0, ParcelId::Letter(nonce)));
        }
    }

    /// Passes over what will never come, and gives the next piece if that is here.
    pub(super) fn head(&mut self, now: Instant) -> Option<&mut Slot> {
        let is_deserted = self.key.1.is_some() && now - self.heard > PATIENCE;
        let gone = if is_deserted { self.settled } else { self.floor };
        let first = self.slots.first_key_value().map_or(u64::MAX, |(&number, _)| number);
        self.done = self.done.max(gone.min(first));
        self.slots.get_mut(&self.done).filter(|_| self.refusals.len() < MAX_REFUSALS)
    }

    /// Ends the next piece.
    pub(super) fn finish(&mut self, net: &mut Transport, tray: &mut Tray, refusal: Option<Reason>) {
        self.discard(net, tray, self.done);
        if let Some(reason) = refusal.filter(|_| self.done >= self.settled) {
            self.refusals.insert(self.done..self.done + 1, reason);
        }
        (self.done, self.unmet) = (self.done + 1, 0);
        if self.key.1.is_some() {
            self.owe_receipt(net);
        }
    }

    /// Stands down if another listener has said what this one would.
    pub(super) fn on_receipt(&mut self, net: &mut Transport, other: &Receipt) {
        self.vouched =
            self.vouched.max(other.refused.first().map_or(other.done, |(first, _)| first.start));
        let is_asked = |gap: core::ops::Range<u64>| {
            other
                .missing
                .iter()
                .any(|asked| asked.start <= gap.start && gap.end <= asked.range().end)
        };
        if !self.owes_word() && self.gaps().take(other.missing.len() + 1).all(is_asked) {
            self.farewells = 0;
            self.ask_again(net);
        }
    }

    /// Arranges to repeat the receipt, if the sender may still be waiting for one.
    pub(super) fn on_leaving(&mut self, net: &mut Transport) {
        // Without extents, they and the first come to less than three times the mail's size.
        let is_plain = self.refusals.is_empty() && self.gaps().next().is_none();
        if is_plain && self.owes_word() && net.world_time() < self.expires {
            self.farewells = FAREWELLS;
            self.receipt_at = self.receipt_at.min(self.next_farewell(net));
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        self.farewells > 0
    }

    fn next_farewell(&self, net: &mut Transport) -> Instant {
        let wait = if self.key.1.is_some() { net.dice.backoff(self.reach) } else { Duration::ZERO };
        net.now + Duration::from_millis(5) + wait
    }

    /// Sends a receipt, if one is due and has anything to say.
    pub(super) fn tick(&mut self, desk: &mut Desk<'_>, tray: &Tray) {
        if self.receipt_at > desk.net.now {
            return;
        }
        self.receipt_at = Instant::NEVER;
        let farewells = core::mem::take(&mut self.farewells);
        let receipt = self.receipt(desk, tray);
        let envelope = match (self.key, self.address) {
            ((sender, None), Some(address)) => {
                Envelope::to_peer(Class::Notice, GroupId::WORLD, (sender, address))
            }
            ((_, Some(group)), _) if desk.world.is_joined(group) => {
                self.ask_again(desk.net);
                if receipt.missing.is_empty() && !self.owes_word() {
                    return;
                }
                self.earliest = desk.net.now + self.reach.distance * 2 + Duration::from_millis(1);
                Envelope::to_group(Class::Notice, group)
            }
            _ => return,
        };
        desk.net.post.send(envelope, &Notice::Receipt(receipt));
        if farewells > 1 {
            self.farewells = farewells - 1;
            self.receipt_at = self.receipt_at.min(self.next_farewell(desk.net));
        }
    }

    pub(super) fn deadline(&self) -> Instant {
        self.receipt_at
    }

    pub(super) fn has_ended(&self, net: &Transport) -> bool {
        net.now - self.heard > PATIENCE * 2 && self.expires + PATIENCE < net.world_time()
    }

    pub(super) fn numbers(&self) -> Vec<u64> {
        self.slots.keys().copied().collect()
    }

    pub(super) fn awaits(&self, number: u64, nonce: u64) -> bool {
        self.slots.get(&number).is_some_and(|slot| slot.awaited == Some(nonce))
    }

    fn receipt(&self, desk: &Desk<'_>, tray: &Tray) -> Receipt {
        let (origin, is_said) = (self.key.0, self.key.1.is_some());
        let (cookie, latest, done) = ((!is_said).then_some(self.cookie), self.latest, self.done);
        let (refused, missing) = Default::default();
        let mut receipt = Receipt { origin, cookie, latest, done, refused, missing };
        let room = if is_said { usize::MAX } else { self.extents };
        for (range, &reason) in self.refusals.iter() {
            if receipt.refused.len() == room
                || receipt.refused.push((range.clone().into(), reason)).is_err()
            {
                receipt.done = range.start;
                break;
            }
        }
        // Asking for what there is no room for would only have it sent over and over.
        let has_room = |is_next| tray.has_room(desk, self.unmet, is_next);
        let gaps = self.gaps().take_while(|gap| has_room(gap.start == self.done));
        let room = (room - receipt.refused.len()).min(receipt.missing.capacity());
        receipt.missing.extend(gaps.take(room).map(Into::into));
        receipt
    }

    fn gaps(&self) -> impl Iterator<Item = core::ops::Range<u64>> {
        let (mut from, next) = (self.done.max(self.floor), self.next);
        let ends = self.held.iter().cloned().chain(core::iter::once(next..next));
        ends.filter_map(move |held| {
            let gap = from..held.start;
            from = from.max(held.end);
            (!gap.is_empty()).then_some(gap)
        })
    }

    /// Whether the sender has yet to hear that some listener has what this one does.
    fn owes_word(&self) -> bool {
        self.done > self.settled.max(self.vouched)
    }

    fn owe_receipt(&mut self, net: &mut Transport) {
        let wait = if self.key.1.is_some() { net.dice.backoff(self.reach) } else { Duration::ZERO };
        // Drawing again for each of a run of datagrams would make every listener the first.
        if self.tries > 0 || self.receipt_at == Instant::NEVER || self.key.1.is_none() {
            self.receipt_at = self.receipt_at.min(net.now.max(self.earliest) + wait);
        }
    }

    fn ask_again(&mut self, net: &mut Transport) {
        let is_lacking = self.gaps().next().is_some() && net.now - self.heard <= PATIENCE;
        let wait = self.reach.distance * 4 + Duration::from_millis(2 << self.tries.min(7));
        self.receipt_at = match is_lacking {
            true => net.now + wait + net.dice.backoff(self.reach),
            false => Instant::NEVER,
        };
        self.tries = self.tries.saturating_add(1);
    }
}
