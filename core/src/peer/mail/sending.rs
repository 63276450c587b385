//! The sender's end of a lane: numbered messages, sent again until they are confirmed or expire.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use rangemap::RangeSet;

use super::Delivery;
use super::docket::Docket;
use crate::transport::{Envelope, Source, Transport};
use crate::wire::{Buffer, Class, Cookie, Cover, Forerunner, Lane, Mail, Piece, Receipt};
use crate::{Address, Duration, GroupId, Instant, WorldTime};

/// What was said is kept for this long after it was last sent, for listeners that missed it.
const KEEP_FOR: Duration = Duration::from_secs(3);
/// How many polls follow the last message that was said, once some listener has them all.
const TAIL: u8 = 7;
const LONGEST_POLL: Duration = Duration::from_millis(250);
/// A recipient that has missed this many polls may have a new address.
const LOST_AFTER: u8 = 6;
/// One that has missed this many holds up no message to others.
const SILENT_AFTER: u8 = 12;
/// Looking for what has expired takes a pass over the lane, so it is done no more often than this.
const SWEEP_SPACING: Duration = Duration::from_millis(20);
/// How many messages' parcels may be in their first pass, all of which take turns.
const PARCELS_AT_ONCE: usize = 8;

struct Item {
    nonce: u64,
    piece: Vec<u8>,
    /// The message, if it is too large for the piece.
    parcel: Vec<u8>,
    cost: usize,
    expires: WorldTime,
    sent: WorldTime,
    is_settled: bool,
}

/// Where a recipient is thought to be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Unknown,
    /// A datagram came from there, which earns it one poll.
    Heard(Address),
    /// It has echoed a cookie.
    Proved(Address),
}

pub(super) struct Sending {
    lane: Lane,
    way: Way,
    items: VecDeque<Item>,
    /// The number of the first item, of the first that is not settled, and of the first never sent.
    floor: u64,
    settled: u64,
    next: u64,
    again: RangeSet<u64>,
    distance: Duration,
    poll_at: Instant,
    /// How many polls have gone since there was progress, and since there was any answer.
    polls: u8,
    unanswered: u8,
    sweep_at: Instant,
    /// When the last message expires.
    expires: WorldTime,
}

impl Sending {
    pub(super) const COST: usize = 512;

    /// Numbering starts at the first message's nonce, which is above all of an earlier lane's.
    pub(super) fn new(net: &Transport, lane: Lane, address: Option<Address>, floor: u64) -> Self {
        Self {
            lane,
            way: address.map_or(Way::Unknown, Way::Heard),
            items: VecDeque::new(),
            floor,
            settled: floor,
            next: floor,
            again: RangeSet::new(),
            distance: net.link.typical_distance(),
            poll_at: Instant::NEVER,
            polls: 0,
            unanswered: 0,
            sweep_at: Instant::NEVER,
            expires: WorldTime::ZERO,
        }
    }

    pub(super) fn push(
        &mut self,
        net: &Transport,
        docket: &mut Docket,
        (nonce, letter): (u64, Vec<u8>),
        cover: Cover,
    ) {
        let (expires, mut piece, mut parcel) = (cover.expires, Vec::new(), Vec::new());
        if letter.len() < self.room(net) {
            piece.put(&Piece::Whole(cover.clone(), &letter));
        }
        docket.bytes -= Docket::cost(letter.len());
        if piece.is_empty() || piece.len() > self.room(net) {
            piece.clear();
            piece.put(&Piece::Parcel(cover, nonce, letter.len() as u32));
            parcel = letter;
        }
        piece.shrink_to_fit();
        let (cost, sent) = (Docket::cost(piece.len() + parcel.len()), WorldTime::NEVER);
        docket.bytes += cost;
        if !self.is_open() && self.poll_at == Instant::NEVER {
            self.poll_at = net.now;
        }
        self.items.push_back(Item { nonce, piece, parcel, cost, expires, sent, is_settled: false });
        self.sweep_at = self.sweep_at.min(net.instant_of(expires));
        self.expires = self.expires.max(expires);
    }

    /// What a message in another lane must wait for, at a recipient of both.
    pub(super) fn forerunner(&self, time: WorldTime) -> Option<Forerunner> {
        let (lane, next, expires) = (self.lane, self.end(), self.expires);
        let is_under_way = time < expires && (self.is_said() || !self.items.is_empty());
        is_under_way.then_some(Forerunner { lane, next, expires })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(super) fn is_silent(&self) -> bool {
        self.unanswered >= SILENT_AFTER
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.is_open() && (!self.again.is_empty() || self.next < self.end())
    }

    /// Writes as many pieces in a row as fit, starting with the oldest that was asked for again.
    pub(super) fn write(&mut self, net: &mut Transport, body: &mut Vec<u8>) -> Option<Envelope> {
        let wanted = self.again.first().cloned().unwrap_or(self.next..self.end());
        let (mut room, mut end, fragments) =
            (self.room(net), wanted.start, self.envelope(Class::Fragment));
        for item in self.items.range_mut(self.indices(wanted.clone())) {
            let must_wait =
                !item.parcel.is_empty() && net.outgoing.new_letters() >= PARCELS_AT_ONCE;
            if item.piece.len() > room || must_wait {
                break;
            }
            if !item.parcel.is_empty() {
                net.outgoing.keep_letter(net.now, item.nonce, fragments, &item.parcel);
            }
            (room, end, item.sent) = (room - item.piece.len(), end + 1, net.world_time());
        }
        if end == wanted.start {
            return None;
        }
        self.again.remove(wanted.start..end);
        (self.next, self.polls) = (self.next.max(end), 0);
        self.poll_at = net.now + self.interval();
        body.put(&self.head(net, wanted.start));
        let pieces = self.items.range(self.indices(wanted.start..end));
        pieces.for_each(|item| body.extend_from_slice(&item.piece));
        Some(self.envelope(Class::Mail))
    }

    pub(super) fn on_receipt(
        &mut self,
        net: &mut Transport,
        docket: &mut Docket,
        source: &Source,
        receipt: &Receipt,
    ) {
        (self.distance, self.unanswered) = (source.distance, 0);
        if receipt.cookie == Some(net.link.cookie(source)) {
            self.way = Way::Proved(source.address);
        } else if !self.is_said() && self.way != Way::Proved(source.address) {
            (self.way, self.poll_at, self.polls) = (Way::Heard(source.address), net.now, 0);
        }
        let is_said = self.is_said();
        for number in self.settled..receipt.done.min(self.next) {
            let refusal =
                receipt.refused.iter().find(|(extent, _)| extent.range().contains(&number));
            let item = &mut self.items[(number - self.floor) as usize];
            // What one listener has refused, another may take.
            if !item.is_settled && (refusal.is_none() || !is_said) {
                docket.settle(
                    item.nonce,
                    refusal.map_or(Delivery::Delivered, |&(_, why)| why.into()),
                );
                item.is_settled = true;
                self.polls = if is_said { self.polls } else { 0 };
            }
        }
        self.advance(net, docket);
        // What left just before the latest mail to arrive may only have been overtaken.
        let (mut from, lost_until) = (self.floor, receipt.latest - self.distance / 2);
        for range in receipt.missing.iter().map(|extent| extent.range()) {
            for number in range.start.max(from)..range.end.min(self.next) {
                if self.items[(number - self.floor) as usize].sent <= lost_until {
                    self.again.insert(number..number + 1);
                }
            }
            from = from.max(range.end);
        }
        // A listener may have asked for what is gone, or without having heard the last of this lane.
        if is_said && !receipt.missing.is_empty() {
            self.polls = self.polls.min(TAIL / 2);
            self.poll_at = self.poll_at.min(net.now + self.interval());
        }
    }

    /// Keeps a message that part of is wanted again, and makes sure that its parcel is there.
    pub(super) fn on_want(&mut self, net: &mut Transport, nonce: u64) {
        let (fragments, is_open) = (self.envelope(Class::Fragment), self.is_open());
        if let Ok(at) = self.items.binary_search_by_key(&nonce, |item| item.nonce)
            && let item = &mut self.items[at]
            && is_open
            && !item.parcel.is_empty()
            && item.sent != WorldTime::NEVER
        {
            (item.sent, self.polls) = (net.world_time(), self.polls.min(TAIL / 2));
            net.outgoing.keep_letter(net.now, nonce, fragments, &item.parcel);
            self.poll_at = self.poll_at.min(net.now + self.interval());
        }
    }

    pub(super) fn tick(&mut self, net: &mut Transport, docket: &mut Docket) {
        if self.sweep_at <= net.now {
            self.sweep(net, docket);
        }
        if self.poll_at > net.now {
            return;
        }
        self.poll_at = Instant::NEVER;
        if self.settled < self.end() || self.is_said() && self.polls < TAIL {
            self.poll(net);
        }
    }

    /// Gives up on what has expired, and lets go of what has been kept long enough.
    pub(super) fn sweep(&mut self, net: &mut Transport, docket: &mut Docket) {
        let (time, mut soonest) = (net.world_time(), WorldTime::NEVER);
        for item in self.items.iter_mut().filter(|item| !item.is_settled) {
            if item.expires > time {
                soonest = soonest.min(item.expires);
                continue;
            }
            docket.settle(item.nonce, Delivery::TimedOut);
            item.void(net, docket);
        }
        self.sweep_at = net.instant_of(soonest).max(net.now + SWEEP_SPACING);
        self.advance(net, docket);
    }

    /// Has every message expire by `time`.
    pub(super) fn cut_short(&mut self, time: WorldTime) {
        self.items.iter_mut().for_each(|item| item.expires = item.expires.min(time));
        self.expires = self.expires.min(time);
    }

    pub(super) fn deadline(&self) -> Instant {
        self.poll_at.min(self.sweep_at)
    }

    /// Whether a listener may yet ask for something.
    pub(super) fn is_polling(&self) -> bool {
        self.is_said() && self.poll_at != Instant::NEVER
    }

    /// Whether no recipient can have any more use for the lane.
    pub(super) fn has_ended(&self, time: WorldTime) -> bool {
        self.items.is_empty() && self.expires < time
    }

    fn advance(&mut self, net: &mut Transport, docket: &mut Docket) {
        let rest = self.items.range(self.indices(self.settled..self.end()));
        self.settled += rest.take_while(|item| item.is_settled).count() as u64;
        let (time, is_said) = (net.world_time(), self.is_said());
        let is_kept = |item: &Item| is_said && time < item.expires && time - item.sent < KEEP_FOR;
        while self.floor < self.settled && !is_kept(&self.items[0]) {
            if let Some(mut item) = self.items.pop_front() {
                item.void(net, docket);
                docket.bytes -= item.cost;
            }
            self.floor += 1;
        }
        if self.items.len() < self.items.capacity() / 4 {
            self.items.shrink_to_fit();
        }
        self.next = self.next.max(self.floor);
        self.again.remove(0..self.floor);
    }

    /// Asks for a receipt. Where the recipient's address is in doubt, it asks the whole world.
    fn poll(&mut self, net: &mut Transport) {
        let (head, envelope) = (self.head(net, self.next), self.envelope(Class::Mail));
        match self.way {
            Way::Proved(_)
                if self.unanswered >= LOST_AFTER && self.unanswered.is_multiple_of(2) =>
            {
                let head = Mail { cookie: Cookie(0), ..head };
                net.post.send(Envelope::to_group(Class::Mail, GroupId::WORLD), &head);
            }
            _ => net.post.send(envelope, &head),
        }
        if let Way::Heard(_) = self.way {
            self.way = Way::Unknown;
        }
        self.polls = self.polls.saturating_add(1);
        self.unanswered = self.unanswered.checked_add(1).unwrap_or(SILENT_AFTER);
        self.poll_at = net.now + self.interval();
    }

    fn head(&self, net: &Transport, first: u64) -> Mail {
        let (to, cookie) = match (self.lane, self.way) {
            (Lane::Peer(peer), Way::Heard(at) | Way::Proved(at)) => {
                (Some(peer), net.link.cookie_of((peer, at)))
            }
            (Lane::Peer(peer), Way::Unknown) => (Some(peer), Cookie(0)),
            (Lane::Group(_), _) => (None, Cookie(0)),
        };
        Mail { to, cookie, floor: self.floor, settled: self.settled, next: self.next, first }
    }

    fn envelope(&self, class: Class) -> Envelope {
        match (self.lane, self.way) {
            (Lane::Peer(peer), Way::Heard(at) | Way::Proved(at)) => {
                Envelope::to_peer(class, GroupId::WORLD, (peer, at))
            }
            _ => Envelope::to_group(class, self.group()),
        }
    }

    fn interval(&self) -> Duration {
        let round_trip = self.distance * 2 + Duration::from_millis(2);
        (round_trip * (1 << self.polls.min(8))).min(LONGEST_POLL.max(round_trip))
    }

    fn group(&self) -> GroupId {
        match self.lane {
            Lane::Peer(_) => GroupId::WORLD,
            Lane::Group(number) => GroupId::from_number(number),
        }
    }

    fn room(&self, net: &Transport) -> usize {
        net.link.room(self.group()) - Mail::MAX_LEN
    }

    fn is_said(&self) -> bool {
        matches!(self.lane, Lane::Group(_))
    }

    fn is_open(&self) -> bool {
        self.is_said() || matches!(self.way, Way::Proved(_))
    }

    fn end(&self) -> u64 {
        self.floor + self.items.len() as u64
    }

    fn indices(&self, numbers: core::ops::Range<u64>) -> core::ops::Range<usize> {
        (numbers.start - self.floor) as usize..(numbers.end - self.floor) as usize
    }
}

impl Item {
    /// Drops the message and keeps its place.
    fn void(&mut self, net: &mut Transport, docket: &mut Docket) {
        if !core::mem::take(&mut self.parcel).is_empty() {
            net.outgoing.drop_letter(self.nonce);
        }
        (self.piece, self.is_settled) = (Vec::new(), true);
        self.piece.put(&Piece::Void);
        docket.bytes -= core::mem::replace(&mut self.cost, Docket::cost(0)) - Docket::cost(0);
    }
}
