//! A tracker's messages. It needs no heap either, and a tracker without one links none of it.

use super::{EntityHandle, Scalar, Tracker, TrackerError, Uplink};
use crate::endpoint::Envelope;
use crate::wire::{
    Buffer, Class, Collect, Handover, Header, Letter, Reader, TRACKER_DATAGRAM, TRACKER_MESSAGE,
};
use crate::{Address, DropReason, Duration, EntityId, GroupId, Instant, MessageId, Transmit};

/// This is also how a sponsor knows that the tracker takes messages.
const COLLECT_EVERY: Duration = Duration::from_millis(200);

/// Makes a [`Tracker`] the owner of its entities, and holds their messages, one at a time. Call its
/// [`receive`](Self::receive), [`transmit`](Self::transmit) and [`wait`](Self::wait) in place of the
/// tracker's.
///
/// ```
/// use dive_core::*;
/// # fn ticks() -> u32 { 7 }
/// # fn buzz(_: i64) {}
///
/// let (mut tracker, mut mailbox) = (Tracker::<1, 0>::new(), Mailbox::new());
/// tracker.join(&"dive:open@lab".parse()?, Seed::from_device(b"serial 0451", 12)?, 1_000)?;
/// tracker.entity("/trackers/hand")?;
///
/// // In the main loop, having passed each datagram that came to `mailbox.receive`:
/// if let Some(message) = mailbox.take()
///     && let ("buzz", Some(Ok(Scalar::Int(millis)))) = (message.method, message.param("ms"))
/// {
///     buzz(millis);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Mailbox {
    letter: heapless::Vec<u8, TRACKER_MESSAGE, u8>,
    entity: u8,
    /// How many messages have come, and the last of them.
    turn: u32,
    last: Option<MessageId>,
    is_full: bool,
    collect_at: Instant,
}

/// A message to one of a tracker's entities.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TrackerMessage<'a> {
    /// The entity that it is for.
    pub entity: EntityHandle,
    /// Its sender and its nonce.
    pub id: MessageId,
    /// The entity that it is from.
    pub from: EntityId,
    /// Its type.
    pub kind: &'a str,
    /// What it asks for.
    pub method: &'a str,
    letter: &'a [u8],
}

impl<'a> TrackerMessage<'a> {
    /// Its parameters, in order. A list or a map is [`TrackerError::NotScalar`].
    pub fn params(self) -> impl Iterator<Item = (&'a str, Result<Scalar<'a>, TrackerError>)> {
        let params = Letter::read(self.letter).into_iter().flat_map(|(_, params)| params);
        params.map(|param| (param.key, Scalar::decode(param.value)))
    }

    /// The first parameter with this key.
    pub fn param(self, key: &str) -> Option<Result<Scalar<'a>, TrackerError>> {
        self.params().find(|&(other, _)| other == key).map(|(_, value)| value)
    }
}

impl Mailbox {
    /// An empty one. Keep it for as long as the tracker.
    pub const fn new() -> Self {
        let letter = heapless::Vec::new();
        Self { letter, entity: 0, turn: 0, last: None, is_full: false, collect_at: Instant::ZERO }
    }

    /// The message that has come, once. Only then can the next come.
    pub fn take(&mut self) -> Option<TrackerMessage<'_>> {
        core::mem::take(&mut self.is_full).then_some(())?;
        self.collect_at = Instant::ZERO;
        self.latest()
    }

    /// The message that came last, whether or not it has been taken.
    pub fn latest(&self) -> Option<TrackerMessage<'_>> {
        let (Letter { from, kind, method, .. }, _) = Letter::read(&self.letter).ok()?;
        let (entity, id) = (EntityHandle(self.entity), self.last?);
        Some(TrackerMessage { entity, id, from, kind, method, letter: &self.letter })
    }

    /// Takes in a datagram: see [`Tracker::receive`].
    pub fn receive<const E: usize, const P: usize>(
        &mut self,
        tracker: &mut Tracker<'_, E, P>,
        now: u32,
        from: Address,
        datagram: &mut [u8],
    ) {
        if !Header::read(datagram).is_ok_and(|header| header.class == Class::Delivery) {
            return tracker.receive(now, from, datagram);
        }
        tracker.clock.read(now);
        self.accept(tracker, datagram).unwrap_or_else(|reason| tracker.count_drop(reason));
    }

    /// Writes the next datagram to send: see [`Tracker::transmit`].
    pub fn transmit<const E: usize, const P: usize>(
        &mut self,
        tracker: &mut Tracker<'_, E, P>,
        now: u32,
        buffer: &mut [u8; TRACKER_DATAGRAM],
    ) -> Option<Transmit> {
        tracker.clock.read(now);
        let instant = tracker.clock.now();
        let Some(sponsor) = tracker.session.sponsor(instant).filter(|_| self.collect_at <= instant)
        else {
            return tracker.transmit(now, buffer);
        };
        // Until it has answered for the entities, the sponsor may not know the tracker.
        let is_known = tracker.holdings.entities.iter().all(|entity| !entity.unanswered);
        self.collect_at = instant + if is_known { COLLECT_EVERY } else { COLLECT_EVERY / 8 };
        let (mut body, turn, last) = (heapless::Vec::<u8, 40, u8>::new(), self.turn, self.last);
        body.put(&Collect { cookie: sponsor.cookie, turn, last, ready: !self.is_full });
        let envelope =
            Envelope::to_peer(Class::Delivery, GroupId::WORLD, (sponsor.peer, sponsor.address));
        let clock = (tracker.session.epoch, tracker.session.time(instant));
        let len = tracker.endpoint.as_mut()?.seal((envelope, None), clock, &body, buffer);
        Some(Transmit { to: envelope.to, len })
    }

    /// How many ticks may pass before the next [`transmit`](Self::transmit): see [`Tracker::wait`].
    pub fn wait<const E: usize, const P: usize>(&self, tracker: &Tracker<'_, E, P>) -> u32 {
        match tracker.session.sponsor(tracker.clock.now()) {
            Some(_) => tracker.wait().min(tracker.clock.until(self.collect_at)),
            None => tracker.wait(),
        }
    }

    /// In place of [`Uplink::receive`], for a tracker that has both.
    pub fn receive_via<const E: usize, const P: usize>(
        &mut self,
        uplink: &mut Uplink,
        tracker: &mut Tracker<'_, E, P>,
        now: u32,
        frame: &mut [u8],
    ) {
        uplink.unwrap(tracker, now, frame, |tracker, datagram| {
            self.receive(tracker, now, Address::default(), datagram);
        });
    }

    /// In place of [`Uplink::transmit`].
    pub fn transmit_via<const E: usize, const P: usize>(
        &mut self,
        uplink: &mut Uplink,
        tracker: &mut Tracker<'_, E, P>,
        now: u32,
        buffer: &mut [u8; TRACKER_DATAGRAM],
    ) -> Option<usize> {
        uplink.wrap(tracker, now, buffer, |tracker, buffer| self.transmit(tracker, now, buffer))
    }

    /// In place of [`Uplink::wait`].
    pub fn wait_via<const E: usize, const P: usize>(
        &self,
        uplink: &Uplink,
        tracker: &Tracker<'_, E, P>,
    ) -> u32 {
        uplink.wait_beside(tracker, || self.wait(tracker))
    }

    fn accept<const E: usize, const P: usize>(
        &mut self,
        tracker: &Tracker<'_, E, P>,
        datagram: &mut [u8],
    ) -> Result<(), DropReason> {
        let endpoint = tracker.endpoint.as_ref().ok_or(DropReason::OtherWorld)?;
        let header = endpoint.screen(datagram)?;
        tracker.session.expects(&header)?;
        let cipher = endpoint.keyring.cipher_of(header.sender);
        let mut body = Reader(cipher.open(&header, tracker.session.epoch, datagram)?);
        let Handover { tracker: to, turn, entity, sender } = body.take()?;
        if to != endpoint.me || usize::from(entity) >= tracker.holdings.entities.len() {
            return Err(DropReason::Unwanted);
        }
        self.collect_at = Instant::ZERO;
        if turn != self.turn || self.is_full {
            return Err(DropReason::Duplicate);
        }
        let nonce = Letter::check(body.0)?.nonce;
        self.letter = heapless::Vec::from_slice(body.0).map_err(|_| DropReason::Malformed)?;
        (self.entity, self.last) = (entity, Some(MessageId { sender, nonce }));
        (self.turn, self.is_full) = (turn.wrapping_add(1), true);
        Ok(())
    }
}

impl Default for Mailbox {
    fn default() -> Self {
        Self::new()
    }
}
