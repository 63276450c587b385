//! Sending parcels: byte strings too large for a datagram, which are used only when whole.
//!
//! A large value, a large transaction, a large message and a chunk of catching up all travel this way.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use rangemap::RangeSet;

use super::Envelope;
use crate::wire::{Buffer, Class, Fragment, ParcelId, Want};
use crate::{Duration, Incarnation, Instant};

const KEEP_FOR: Duration = Duration::from_secs(3);
const MAX_PARCELS: usize = 1_024;
/// The most that [`Fragment`] takes.
const PREFIX: usize = 11 + 4 + 4;

/// A parcel's id, and for a reply, whose query it answers.
type Key = (ParcelId, Option<Incarnation>);

struct Parcel {
    key: Key,
    /// Its number among all that were ever added.
    serial: u64,
    envelope: Envelope,
    bytes: Vec<u8>,
    unsent: RangeSet<u64>,
    /// Sending sweeps upwards from here, so one lossy receiver cannot hold back the first pass.
    cursor: u64,
    first_pass: bool,
    used: Instant,
}

#[derive(Default)]
pub(crate) struct Outgoing {
    /// Those with something to send, which take turns.
    busy: VecDeque<Parcel>,
    /// The others, least recently used first.
    idle: VecDeque<Parcel>,
    bytes: usize,
    /// How much is kept for resending, besides the largest parcel.
    keep_bytes: usize,
    announced: u64,
    added: u64,
}

impl Outgoing {
    pub(crate) fn new(keep_bytes: usize) -> Self {
        Self { keep_bytes, ..Self::default() }
    }

    /// Starts sending a parcel to a group, and returns the number to announce it under.
    pub(crate) fn announce(&mut self, now: Instant, group: crate::GroupId, bytes: Vec<u8>) -> u64 {
        self.announced += 1;
        let key = (ParcelId::Announced(self.announced), None);
        self.add(now, key, Envelope::to_group(Class::Fragment, group), bytes);
        self.announced
    }

    /// Starts sending the reply to a query.
    pub(crate) fn reply(
        &mut self,
        now: Instant,
        query: (Incarnation, u64),
        to: Envelope,
        bytes: Vec<u8>,
    ) {
        self.add(now, (ParcelId::Reply(query.1), Some(query.0)), to, bytes);
    }

    /// Starts sending a message's parcel, unless that is still here.
    pub(crate) fn keep_letter(&mut self, now: Instant, nonce: u64, to: Envelope, bytes: &[u8]) {
        let key = (ParcelId::Letter(nonce), None);
        match self.busy.iter_mut().chain(&mut self.idle).find(|parcel| parcel.key == key) {
            Some(parcel) => (parcel.envelope, parcel.used) = (to, now),
            None => self.add(now, key, to, bytes.into()),
        }
    }

    pub(crate) fn drop_letter(&mut self, nonce: u64) {
        self.discard(|parcel| parcel.key.0 == ParcelId::Letter(nonce));
    }

    /// How many messages' parcels have yet to be sent once through.
    pub(crate) fn new_letters(&self) -> usize {
        let is_letter = |parcel: &&Parcel| matches!(parcel.key.0, ParcelId::Letter(_));
        self.busy.iter().filter(is_letter).filter(|parcel| parcel.first_pass).count()
    }

    /// If the query has been answered already, sends the start of the reply again.
    pub(crate) fn remind(&mut self, now: Instant, query: (Incarnation, u64)) -> bool {
        let key = (ParcelId::Reply(query.1), Some(query.0));
        let parcel = self.wake(now, key);
        parcel.map(|parcel| parcel.unsent.insert(0..1)).is_some()
    }

    pub(crate) fn on_want(&mut self, now: Instant, from: Incarnation, want: &Want) {
        let is_reply = matches!(want.parcel, ParcelId::Reply(_));
        let key = (want.parcel, is_reply.then_some(from));
        if is_reply && want.missing.is_empty() {
            return self.discard(|parcel| parcel.key == key);
        }
        if let Some(parcel) = self.wake(now, key) {
            for range in want.missing.iter().map(|extent| extent.range()) {
                let range = range.start..range.end.min(parcel.bytes.len() as u64);
                if !range.is_empty() && parcel.unsent.len() <= parcel.bytes.len() >> 9 {
                    parcel.unsent.insert(range);
                }
            }
        }
    }

    /// Writes the next fragment's body.
    pub(crate) fn next_fragment(
        &mut self,
        now: Instant,
        room: impl Fn(crate::GroupId) -> usize,
        body: &mut Vec<u8>,
    ) -> Option<Envelope> {
        while let Some(mut parcel) = self.take_turn() {
            let envelope = parcel.envelope;
            let written = parcel.write_fragment(room(envelope.group) - PREFIX, body);
            parcel.used = now;
            let queue = if parcel.unsent.is_empty() { &mut self.idle } else { &mut self.busy };
            queue.push_back(parcel);
            if written {
                return Some(envelope);
            }
        }
        None
    }

    pub(crate) fn is_busy(&self) -> bool {
        !self.busy.is_empty()
    }

    /// Whether any announced parcel has yet to be sent once through.
    pub(crate) fn is_announcing(&self) -> bool {
        self.busy
            .iter()
            .any(|parcel| parcel.first_pass && matches!(parcel.key.0, ParcelId::Announced(_)))
    }

    /// Whether an announced parcel has yet to be sent once through.
    pub(crate) fn is_in_first_pass(&self, number: u64) -> bool {
        let key = (ParcelId::Announced(number), None);
        self.busy.iter().any(|parcel| parcel.key == key && parcel.first_pass)
    }

    pub(crate) fn can_reply(&self) -> bool {
        self.busy.len() < MAX_PARCELS / 8
    }

    pub(crate) fn forget_old(&mut self, now: Instant) {
        self.discard(|parcel| parcel.unsent.is_empty() && now - parcel.used > KEEP_FOR);
    }

    pub(crate) fn memory(&self) -> usize {
        self.bytes
    }

    /// One asker's replies give their turns to the oldest, since a replica is quickest to build in
    /// the order of asking, and each takes memory at the asker from its first fragment on.
    fn take_turn(&mut self) -> Option<Parcel> {
        if let Some(asker) = self.busy.front()?.key.1 {
            let theirs = self.busy.iter().enumerate().filter(|(_, p)| p.key.1 == Some(asker));
            let (oldest, _) = theirs.min_by_key(|(_, parcel)| parcel.serial)?;
            self.busy.swap(0, oldest);
        }
        self.busy.pop_front()
    }

    fn add(&mut self, now: Instant, key: Key, envelope: Envelope, mut bytes: Vec<u8>) {
        bytes.shrink_to_fit();
        self.bytes += bytes.len();
        let unsent = RangeSet::from_iter(core::iter::once(0..bytes.len() as u64));
        let (serial, cursor, first_pass, used) = (self.added, 0, true, now);
        self.added += 1;
        self.busy.push_back(Parcel {
            key,
            serial,
            envelope,
            bytes,
            unsent,
            cursor,
            first_pass,
            used,
        });

        let all = self.busy.iter().chain(&self.idle);
        let (largest, spared) = all.map(|p| (p.bytes.len(), p.key)).max().unwrap_or((0, key));
        while self.bytes - largest > self.keep_bytes
            || self.busy.len() + self.idle.len() > MAX_PARCELS
        {
            let oldest = self.idle.iter().position(|parcel| parcel.key != spared);
            let Some(parcel) = oldest.and_then(|at| self.idle.remove(at)) else {
                break;
            };
            self.bytes -= parcel.bytes.len();
        }
    }

    fn wake(&mut self, now: Instant, key: Key) -> Option<&mut Parcel> {
        if let Some(at) = self.idle.iter().position(|parcel| parcel.key == key) {
            self.busy.extend(self.idle.remove(at));
        }
        let parcel = self.busy.iter_mut().find(|parcel| parcel.key == key)?;
        parcel.used = now;
        Some(parcel)
    }

    fn discard(&mut self, unwanted: impl Fn(&Parcel) -> bool) {
        for queue in [&mut self.busy, &mut self.idle] {
            self.bytes -=
                queue.iter().filter(|p| unwanted(p)).map(|p| p.bytes.len()).sum::<usize>();
            queue.retain(|parcel| !unwanted(parcel));
        }
    }
}

impl Parcel {
    fn write_fragment(&mut self, room: usize, body: &mut Vec<u8>) -> bool {
        let len = self.bytes.len() as u64;
        let ahead = self.unsent.overlapping(self.cursor..u64::MAX).next();
        let ahead = ahead.map(|range| range.start.max(self.cursor));
        let Some(start) = ahead.or(self.unsent.first().map(|range| range.start)) else {
            return false;
        };
        self.cursor = len.min(start + room as u64);
        self.first_pass &= self.cursor < len;
        self.unsent.remove(start..self.cursor);
        body.put(&Fragment { parcel: self.key.0, len: len as u32, offset: start as u32 });
        body.extend_from_slice(&self.bytes[start as usize..self.cursor as usize]);
        true
    }
}
