//! The fast layer of one group: numbered updates in both directions, and their repair.

use alloc::vec::Vec;
use core::ops::Range;

use super::apply::{Applied, apply};
use super::outbox::Outbox;
use super::{Replica, repair};
use crate::transport::{Announcement, Entry, Inbound, Outbound, Sequel, Source, Transport};
use crate::wire::{Crowd, Malformed, Origin, ParcelId, RecordWriter, Remains, Repair};
use crate::world::World;
use crate::{DropReason, GroupId, Incarnation, WorldTime};

/// Full updates are padded to one size, since a kernel takes a train of those in one call.
const MOST_PADDING: usize = 64;

pub(super) struct Stream {
    group: GroupId,
    pub(super) outbox: Outbox,
    pub(super) outbound: Outbound,
    pub(super) inbound: Inbound,
}

impl Stream {
    /// `next` carries on from any earlier membership, since numbers are nonces.
    pub(super) fn new(group: GroupId, next: u64) -> Self {
        Self {
            group,
            outbox: Outbox::new(group),
            outbound: Outbound::new(next),
            inbound: Inbound::default(),
        }
    }

    pub(super) fn on_update(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        (source, crowd): (&Source, Crowd),
        (number, records): (u64, &[u8]),
    ) -> Result<(), DropReason> {
        if !self.inbound.on_sent(net, (source, crowd), number + 1, true) {
            return Err(DropReason::Duplicate);
        }
        let origin = Origin { sender: source.peer, time: source.sent };
        let entry =
            Entry { group: self.group, origin, numbers: number..number + 1, thinned: false };
        self.take_in(replica, net, source, entry, records)
    }

    /// Notes a sender's word that it has sent everything below `next`.
    pub(super) fn on_count(
        &mut self,
        net: &mut Transport,
        heard: (&Source, Crowd),
        next: u64,
    ) -> Result<(), Malformed> {
        if next > 1 << 48 {
            return Err(Malformed::Limit);
        }
        self.inbound.on_sent(net, heard, next, false);
        Ok(())
    }

    pub(super) fn on_repair(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        (source, crowd): (&Source, Crowd),
        (repair, records): (Repair, &[u8]),
    ) -> Result<(), DropReason> {
        let sender = repair.origin;
        match repair.remains {
            Remains::Winners { covers, time, thinned } => {
                // An origin may repair its last update unasked.
                let is_ahead = |next| next < covers.range().end;
                if sender == source.peer && self.inbound.next_of(sender).is_some_and(is_ahead) {
                    self.on_count(net, (source, crowd), covers.range().end)?;
                }
                self.close(net, sender, covers.range(), thinned)?;
                let (origin, numbers) = (Origin { sender, time }, covers.range());
                let entry = Entry { group: self.group, origin, numbers, thinned };
                self.take_in(replica, net, source, entry, records)
            }
            Remains::Beaten(extents) => extents
                .iter()
                .map(|extent| self.close(net, sender, extent.range(), true))
                .fold(Err(DropReason::Unwanted), Result::or),
            Remains::Forgotten(covers) => {
                self.inbound.give_up(sender, covers.range());
                Ok(())
            }
        }
    }

    /// Notes that updates have been repaired, and fails if this peer lacked none of them.
    fn close(
        &mut self,
        net: &mut Transport,
        origin: Incarnation,
        numbers: Range<u64>,
        thinned: bool,
    ) -> Result<(), DropReason> {
        repair::on_repair(net, (self.group, origin), &numbers);
        if !self.inbound.fill(origin, numbers.clone()) {
            return Err(DropReason::Unwanted);
        }
        if thinned {
            self.inbound.on_thinned(origin, numbers.end);
        }
        Ok(())
    }

    /// Takes in the records of updates, whether they came from their origin or in a repair.
    fn take_in(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        source: &Source,
        entry: Entry,
        records: &[u8],
    ) -> Result<(), DropReason> {
        let origin = entry.origin.sender;
        let Applied { parcels, mut fault, .. } = apply(replica, self.group, records, entry.origin);
        for (number, len) in parcels {
            let told = Announcement {
                update: entry.numbers.start,
                horizon: replica.settled.cutoff(net.now),
            };
            let (source, parcel) =
                (Source { peer: origin, ..*source }, (ParcelId::Announced(number), len));
            fault = replica.expect(net, (&source, self.group), parcel, Some(told)).err().or(fault);
        }
        if let Some(reason) = fault {
            self.inbound.spoil(origin, entry.numbers.end);
            return Err(reason);
        }
        net.heard.record(net.now, entry, records);
        Ok(())
    }

    /// Writes the body of the next update, if there is one, and returns its number.
    pub(super) fn next_update(
        &mut self,
        world: &mut World,
        net: &mut Transport,
        time: WorldTime,
        body: &mut Vec<u8>,
    ) -> Option<u64> {
        let (group, origin) = (self.group, Origin { sender: net.me, time });
        let limit = net.link.room(group) - Repair::MAX_LEN;
        while body.is_empty() && self.outbox.is_ready(net) {
            self.outbox.fill(world, net, &mut RecordWriter::new(body, limit, origin));
        }
        (!body.is_empty()).then(|| {
            let has_more = self.outbox.is_ready(net);
            let sequel = match core::mem::replace(&mut self.outbox.urgent, has_more) {
                _ if has_more => Sequel::More,
                true => Sequel::None,
                false => Sequel::Leisure,
            };
            let number = self.outbound.take_number(net.now, net.link.typical_distance(), sequel);
            net.sent.record(
                net.now,
                Entry { group, origin, numbers: number..number + 1, thinned: false },
                body,
            );
            if has_more && body.len() + MOST_PADDING >= limit {
                body.resize(limit, 0);
            }
            number
        })
    }

    /// The latest stamp that is older than every parcel on its way in or out. Replicas are known to
    /// differ past it, and what a parcel brings must not be fetched piecemeal as well.
    pub(super) fn horizon(&self, net: &Transport) -> WorldTime {
        net.incoming.horizon(self.group).min(self.outbox.horizon(net))
    }

    /// The next update's number, if every write before the last flush has been sent.
    pub(super) fn all_sent(&self) -> Option<u64> {
        self.outbox.has_reached_line().then(|| self.outbound.next())
    }
}
