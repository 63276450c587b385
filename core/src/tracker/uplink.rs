//! A tracker's way into a world through a proxy. It needs no heap either.

use siphasher::sip::SipHasher24;

use super::{Tracker, TrackerError};
use crate::bone::{CLIENT_CALLS, Dial};
use crate::wire::{Cookie, Frame, Role, Signal, TRACKER_DATAGRAM, bundle, unbundle};
use crate::{Address, DropReason, ProxyStatus, Token, Transmit};

/// Carries a [`Tracker`]'s datagrams through one proxy, by unicast alone. Call its
/// [`receive`](Self::receive), [`transmit`](Self::transmit) and [`wait`](Self::wait) in place of the
/// tracker's, and send everything to the proxy.
///
/// ```
/// use dive_core::*;
/// # fn ticks() -> u32 { 7 }
/// # fn send(_: &str, _: &[u8]) {}
///
/// let ticket = "dive:open@lab?token=000102030405060708090a0b0c0d0e0f&via=192.0.2.7:4000";
/// let mut tracker = Tracker::<1, 2>::new();
/// tracker.join(&ticket.parse()?, Seed::from_device(b"serial 0451", 12)?, 1_000)?;
/// let mut uplink = Uplink::new(&tracker, Token::in_ticket(ticket)?)?;
/// let proxy = Ticket::proxies_in(ticket).next().expect("it names one");
///
/// let mut buffer = [0; TRACKER_DATAGRAM];
/// while let Some(len) = uplink.transmit(&mut tracker, ticks(), &mut buffer) {
///     send(proxy, &buffer[..len]);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Uplink(Dial);

impl Uplink {
    /// One for the world that `tracker` has joined. Make another whenever it joins again.
    pub fn new<const E: usize, const P: usize>(
        tracker: &Tracker<'_, E, P>,
        token: Option<Token>,
    ) -> Result<Self, TrackerError> {
        let endpoint = tracker.endpoint.as_ref().ok_or(TrackerError::NoWorld)?;
        // A tracker keeps no secret of its own, and headers show its incarnation.
        let secret = SipHasher24::new_with_key(&token.map_or([0; _], |token| token.0));
        let back = Cookie(secret.hash(&endpoint.me.0.to_le_bytes()));
        Ok(Self(Dial::new(Role::Client(endpoint.world), token, back)))
    }

    /// Takes in whatever has come to the socket. What is of no use is
    /// [counted](Tracker::dropped) by the tracker.
    pub fn receive<const E: usize, const P: usize>(
        &mut self,
        tracker: &mut Tracker<'_, E, P>,
        now: u32,
        frame: &mut [u8],
    ) {
        self.unwrap(tracker, now, frame, |tracker, datagram| {
            tracker.receive(now, Address::default(), datagram);
        });
    }

    #[inline(always)]
    pub(super) fn unwrap<'a, const E: usize, const P: usize>(
        &mut self,
        tracker: &mut Tracker<'a, E, P>,
        now: u32,
        frame: &mut [u8],
        mut receive: impl FnMut(&mut Tracker<'a, E, P>, &mut [u8]),
    ) {
        tracker.clock.read(now);
        let handled = match Frame::read(frame) {
            Ok((pass, Frame::Bundle(start))) if self.0.admits(pass) => {
                let mut rest = &mut frame[start..];
                core::iter::from_fn(|| unbundle(&mut rest)).try_for_each(|datagram| {
                    receive(tracker, datagram?);
                    Ok(())
                })
            }
            Ok((_, Frame::Bundle(_))) => Err(DropReason::Unverified),
            Ok((pass, Frame::Signal(signal))) => {
                self.0.on_answer(tracker.clock.now(), (pass, frame), &signal)
            }
            Err(_) => Err(DropReason::Foreign),
        };
        handled.unwrap_or_else(|reason| tracker.count_drop(reason));
    }

    /// Writes the next frame for the proxy and returns its length: see [`Tracker::transmit`].
    pub fn transmit<const E: usize, const P: usize>(
        &mut self,
        tracker: &mut Tracker<'_, E, P>,
        now: u32,
        buffer: &mut [u8; TRACKER_DATAGRAM],
    ) -> Option<usize> {
        self.wrap(tracker, now, buffer, |tracker, buffer| tracker.transmit(now, buffer))
    }

    #[inline(always)]
    pub(super) fn wrap<'a, const E: usize, const P: usize>(
        &mut self,
        tracker: &mut Tracker<'a, E, P>,
        now: u32,
        buffer: &mut [u8; TRACKER_DATAGRAM],
        transmit: impl FnOnce(&mut Tracker<'a, E, P>, &mut [u8; TRACKER_DATAGRAM]) -> Option<Transmit>,
    ) -> Option<usize> {
        tracker.clock.read(now);
        let mut frame = heapless::Vec::<u8, TRACKER_DATAGRAM>::new();
        match self.0.call(tracker.clock.now(), CLIENT_CALLS, TRACKER_DATAGRAM) {
            Some(call) => self.0.write(&Signal::Call(call), &mut frame),
            None if self.0.is_answered() => {
                let len = transmit(tracker, buffer)?.len;
                bundle(&mut frame, self.0.pass(), buffer.get(..len)?);
            }
            None => return None,
        }
        buffer.get_mut(..frame.len())?.copy_from_slice(&frame);
        Some(frame.len())
    }

    /// How many ticks may pass before the next [`transmit`](Self::transmit): see [`Tracker::wait`].
    pub fn wait<const E: usize, const P: usize>(&self, tracker: &Tracker<'_, E, P>) -> u32 {
        self.wait_beside(tracker, || tracker.wait())
    }

    #[inline(always)]
    pub(super) fn wait_beside<const E: usize, const P: usize>(
        &self,
        tracker: &Tracker<'_, E, P>,
        wait: impl FnOnce() -> u32,
    ) -> u32 {
        let call = tracker.clock.until(self.0.deadline());
        if self.0.is_answered() { call.min(wait()) } else { call }
    }

    /// How the tracker stood with the proxy at the latest `now`.
    pub fn status<const E: usize, const P: usize>(
        &self,
        tracker: &Tracker<'_, E, P>,
    ) -> ProxyStatus {
        self.0.status(tracker.clock.now())
    }
}
