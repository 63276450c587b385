//! Audio and video from entities. Nothing here is repaired: a late packet is worth no more than
//! a lost one.

mod format;
mod inbox;
mod outbox;
mod tuner;

use alloc::vec::Vec;

pub use format::{StreamCounters, StreamFormat, StreamPacket};

use self::inbox::Inbox;
use self::outbox::Outbox;
use self::tuner::Tuner;
use super::Peer;
use crate::transport::{Envelope, Transport};
use crate::wire::{Buffer, Header, MAX_PAYLOAD, Medium, RtpHeader};
use crate::{Address, DropReason, Duration, EntityId, Error, GroupId, Incarnation, Instant, World};

/// An older datagram is of no use live. It may also be a recording, which a peer that was not
/// listening at the time has no other way to tell.
const OLDEST: Duration = Duration::from_secs(3);

/// All that a peer holds for streams.
pub(super) struct Media {
    tuner: Tuner,
    outboxes: [Outbox; 2],
    inbox: Inbox,
    next_packet: u64,
    counters: StreamCounters,
}

impl Media {
    pub(super) fn new(memory_budget: usize) -> Self {
        let room = (memory_budget / 64).min(8 << 20);
        Self {
            tuner: Tuner::default(),
            outboxes: Medium::ALL.map(|medium| Outbox::new(medium, room)),
            inbox: Inbox::new(room),
            next_packet: 0,
            counters: StreamCounters::default(),
        }
    }

    /// The channels to join or leave, now that these groups may have gone into or out of view.
    #[inline]
    pub(super) fn retune(&mut self, world: &World, stirred: &[GroupId]) -> Vec<(GroupId, bool)> {
        self.tuner.retune(world, stirred)
    }

    #[inline]
    pub(super) fn has_unsent(&self) -> bool {
        self.outboxes.iter().any(Outbox::has_unsent)
    }

    /// Writes the body of the next datagram. Sound goes first, since a gap in it is worse.
    pub(super) fn next_slice(&mut self, net: &Transport, body: &mut Vec<u8>) -> Option<Envelope> {
        self.outboxes.iter_mut().find_map(|outbox| outbox.next_slice(net, &mut self.counters, body))
    }

    pub(super) fn forget_old(&mut self, now: Instant) {
        self.inbox.forget_old(now, &mut self.counters);
    }

    #[inline]
    pub(super) fn memory(&self) -> usize {
        self.outboxes.iter().map(Outbox::memory).sum::<usize>() + self.inbox.memory()
    }
}

impl Peer {
    /// Starts sending or taking audio and video.
    pub fn streams(&mut self, now: Instant) -> Streams<'_> {
        self.net.advance(self.clock.advance(now));
        Streams { media: &mut self.media, world: &self.replica.world, net: &self.net }
    }

    /// What has become of the packets of streams.
    pub fn stream_counters(&self) -> &StreamCounters {
        &self.media.counters
    }

    pub(super) fn accept_media(
        &mut self,
        medium: Medium,
        (header, from): (&Header, Address),
        datagram: &mut [u8],
    ) -> Result<(), DropReason> {
        let Self { media: Media { tuner, inbox, counters, .. }, net, diagnosis, .. } = self;
        tuner
            .is_on(medium, medium.beside(header.group))
            .then_some(())
            .ok_or(DropReason::NotJoined)?;
        let len = datagram.len();
        let (source, body) = net.open((header, from), datagram)?;
        (net.world_time() - source.sent <= OLDEST).then_some(()).ok_or(DropReason::OutOfTime)?;
        diagnosis.meter.iter_mut().for_each(|meter| meter.count(net.now, (header, from), len));
        inbox.receive((medium, &source, body), (net, tuner), counters)
    }
}

/// Sends and takes a peer's audio and video, from [`Peer::streams`].
pub struct Streams<'a> {
    media: &'a mut Media,
    world: &'a World,
    net: &'a Transport,
}

impl<'a> Streams<'a> {
    /// Sends one RTP packet from an entity, to the other peers that listen in its group. It waits
    /// its turn under the peer's rate, and is [shed](StreamCounters::shed) if that takes too long.
    ///
    /// A packet too large for a datagram goes in several, and is lost if any of them is.
    pub fn send(
        &mut self,
        entity: EntityId,
        format: &StreamFormat,
        header: RtpHeader,
        payload: &[u8],
    ) -> Result<(), Error> {
        (payload.len() <= MAX_PAYLOAD).then_some(()).ok_or(Error::PayloadTooLarge)?;
        self.post(entity, format, Some(header), payload)
    }

    /// Tells listeners the [format](Self::format_of) of a stream that has nothing to send yet.
    /// Repeat it a few times a second.
    pub fn announce(&mut self, entity: EntityId, format: &StreamFormat) -> Result<(), Error> {
        self.post(entity, format, None, &[])
    }

    /// Starts or stops taking a medium from every entity in view. At first a peer takes none.
    pub fn listen(&mut self, medium: Medium, on: bool) {
        self.media.tuner.listen(self.world, medium, on);
    }

    /// Starts or stops taking a medium from one entity, in whichever group it is while in view.
    pub fn listen_to(&mut self, entity: EntityId, medium: Medium, on: bool) {
        self.media.tuner.listen_to(self.world, (entity, medium), on);
    }

    /// The next packet that has come. If many wait, the oldest are [dropped](StreamCounters::unread).
    pub fn next_packet(&mut self) -> Option<StreamPacket> {
        self.media.inbox.next_packet()
    }

    /// The format of an entity's stream, if this peer listens to that, and has had a packet or an
    /// announcement in the last two seconds.
    pub fn format_of(self, entity: EntityId, medium: Medium) -> Option<&'a StreamFormat> {
        self.media.inbox.format_of(self.net.now, (entity, medium))
    }

    fn post(
        &mut self,
        entity: EntityId,
        format: &StreamFormat,
        header: Option<RtpHeader>,
        payload: &[u8],
    ) -> Result<(), Error> {
        format.is_valid().then_some(()).ok_or(Error::StreamFormat)?;
        let group = self.world.entity(entity).ok_or(Error::NoSuchEntity)?.group();
        may_speak(self.net.me, entity).then_some(()).ok_or(Error::NotOwner)?;
        self.net.timekeeper.has_epoch().then_some(()).ok_or(Error::Joining)?;
        let mut bytes = Vec::with_capacity(48 + format.memory() + payload.len());
        bytes.put(&format.caption(entity, header));
        bytes.extend_from_slice(payload);
        let Media { outboxes, next_packet, counters, .. } = self.media;
        *next_packet += 1;
        let packet = (group, *next_packet, header.is_some());
        outboxes[format.medium as usize].push(self.net.now, packet, bytes, counters);
        Ok(())
    }
}

/// An avatar's voice is its owner's alone.
fn may_speak(peer: Incarnation, entity: EntityId) -> bool {
    !entity.is_ephemeral() || entity.creator() == EntityId::first_ephemeral(peer).creator()
}
