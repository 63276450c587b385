//! The door: datagrams are opened on the way in, and their senders remembered.
//!
//! Nothing is allocated for a datagram until it has proved to be authentic and recent.

use alloc::boxed::Box;
use core::hash::{Hash, Hasher};

use foldhash::fast::FixedState;
use hashbrown::HashMap;
use siphasher::sip::SipHasher24;

use crate::endpoint::{Contact, Endpoint};
use crate::wire::{Cipher, Class, Cookie, Epoch, Header};
use crate::{
    Address, DropReason, Duration, GroupId, Incarnation, Instant, Seed, Ticket, WorldTime,
};

/// How far a datagram's time may be from world time.
const WINDOW: Duration = Duration::from_secs(30);

/// Records of a datagram are kept until it has left the window, and a little longer.
pub(super) const FORGET_AFTER: Duration = Duration::from_secs(32);

/// A sender that has been silent for this long keeps only a small record.
const IDLE: Duration = Duration::from_secs(1);

/// Who sent an opened datagram, and when.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source {
    pub(crate) peer: Incarnation,
    pub(crate) address: Address,
    pub(crate) sent: WorldTime,
    /// The smoothed one-way delay from that peer, which shared time gives without any probing.
    pub(crate) distance: Duration,
    /// The least that the delay has been, which is what it is with no queue.
    pub(crate) least_distance: Duration,
    /// When a replay of the datagram would be too old to accept.
    pub(crate) lapses: Instant,
    /// Whether it was sent on our clock and recently. Only a handshake can be stale.
    pub(crate) fresh: bool,
}

impl Source {
    pub(crate) fn contact(&self) -> Contact {
        (self.peer, self.address)
    }
}

struct Sender {
    /// Far larger than the rest, and quick to derive again, so it is kept only while in use.
    cipher: Option<Box<Cipher>>,
    seen: ReplayWindow,
    distance: Duration,
    least_distance: Duration,
    heard: Instant,
    /// The time and the number of its latest datagram.
    latest: (WorldTime, u64),
}

pub(crate) struct Link {
    pub(crate) endpoint: Endpoint,
    secret: SipHasher24,
    max_datagram: usize,
    senders: HashMap<Incarnation, Sender, FixedState>,
    max_senders: usize,
    typical_distance: Duration,
    /// When a datagram last proved authentic.
    pub(crate) last_opened: Option<Instant>,
}

impl Link {
    /// What a sender costs here, with its stream of updates and the gaps in that.
    const SENDER_COST: usize = 2 * size_of::<Sender>() + size_of::<Cipher>() + 640;
    /// Clocks agree no better than this, so a smaller distance means nothing.
    const NEAREST: Duration = Duration::from_micros(100);
    const FARTHEST: Duration = Duration::from_secs(2);

    pub(crate) fn new(ticket: &Ticket, seed: &Seed, max_datagram: usize, memory: usize) -> Self {
        let endpoint = Endpoint::new(ticket, seed.incarnation);
        let secret = SipHasher24::new_with_key(&endpoint.keyring.harden(seed.secret));
        Self {
            endpoint,
            secret,
            max_datagram,
            senders: HashMap::with_hasher(FixedState::with_seed(secret.hash(b"senders"))),
            max_senders: memory / Self::SENDER_COST,
            typical_distance: Self::NEAREST,
            last_opened: None,
        }
    }

    /// Numbering goes on, so no nonce is repeated even if an earlier key comes back.
    pub(crate) fn change_key(&mut self, ticket: &Ticket) {
        self.endpoint.change_key(ticket);
        self.senders.values_mut().for_each(|sender| sender.cipher = None);
    }

    /// A number that only this machine can compute, and that tells nothing of any other.
    pub(crate) fn secret(&self, purpose: &str) -> u64 {
        self.secret.hash(purpose.as_bytes())
    }

    /// The proof that `source` can receive at its address. It needs no record to check.
    pub(crate) fn cookie(&self, source: &Source) -> Cookie {
        self.cookie_of(source.contact())
    }

    pub(crate) fn cookie_of(&self, (peer, address): Contact) -> Cookie {
        let mut hasher = self.secret;
        hasher.write(&peer.0.to_le_bytes());
        address.0.iter().for_each(|byte| byte.hash(&mut hasher));
        Cookie(hasher.finish())
    }

    /// The most that a body can hold.
    pub(crate) fn room(&self, group: GroupId) -> usize {
        self.endpoint.room(group, self.max_datagram)
    }

    pub(crate) fn max_datagram(&self) -> usize {
        self.max_datagram
    }

    /// About how far away other peers are.
    pub(crate) fn typical_distance(&self) -> Duration {
        self.typical_distance
    }

    /// Authenticates and decrypts a screened datagram.
    pub(crate) fn open<'a>(
        &mut self,
        (now, epoch, time): (Instant, Epoch, WorldTime),
        (header, address): (&Header, Address),
        datagram: &'a mut [u8],
    ) -> Result<(Source, &'a [u8]), DropReason> {
        let sent = header.time_near(time);
        let on_time = sent - time <= WINDOW && time - sent <= WINDOW;
        let mut source = Source {
            peer: header.sender,
            address,
            sent,
            distance: self.typical_distance,
            least_distance: self.typical_distance,
            lapses: now + (sent - time) + FORGET_AFTER,
            fresh: on_time && header.epoch_tag == epoch.tag() && epoch != Epoch::default(),
        };
        if !source.fresh && !header.class.is_handshake() {
            return Err(DropReason::OutOfTime);
        }
        // A seek or a probe must leave no record, or a rush of joiners would fill every table.
        let recorded =
            source.fresh && (!header.class.is_handshake() || header.class == Class::Tick);
        let delay = (time - sent).clamp(Self::NEAREST, Self::FARTHEST);
        let (sender, body) = match self.senders.get_mut(&header.sender) {
            Some(sender) => {
                let body = match &sender.cipher {
                    Some(cipher) => cipher.open(header, epoch, datagram)?,
                    None => {
                        let cipher = self.endpoint.keyring.cipher_of(header.sender);
                        let body = cipher.open(header, epoch, datagram)?;
                        let lately = now - sender.heard < IDLE;
                        sender.cipher = (recorded && lately).then(|| Box::new(cipher));
                        body
                    }
                };
                (recorded.then_some(sender), body)
            }
            None => {
                let cipher = self.endpoint.keyring.cipher_of(header.sender);
                let body = cipher.open(header, epoch, datagram)?;
                if recorded && self.senders.len() >= self.max_senders {
                    return Err(DropReason::Busy);
                }
                let sender = recorded.then(|| {
                    let (seen, distance, heard) = (ReplayWindow::default(), delay, now);
                    let sender = Sender {
                        cipher: None,
                        seen,
                        distance,
                        least_distance: delay,
                        heard,
                        latest: (sent, 0),
                    };
                    self.senders.entry(header.sender).or_insert(sender)
                });
                (sender, body)
            }
        };
        self.last_opened = Some(now);
        if let Some(sender) = sender {
            // Updates have a record of their own, which also knows what is missing.
            if header.class != Class::Update {
                sender.seen.admit(header.sequence)?;
            }
            // A replayed update would make its sender seem far away.
            if (sent, header.sequence) > sender.latest {
                (sender.heard, sender.latest) = (now, (sent, header.sequence));
                sender.distance = smooth(sender.distance, delay);
            }
            sender.least_distance = sender.least_distance.min(delay);
            (source.distance, source.least_distance) = (sender.distance, sender.least_distance);
            self.typical_distance = (self.typical_distance * 7 + sender.distance) / 8;
        }
        Ok((source, body))
    }

    pub(crate) fn forget_silent(&mut self, now: Instant, time: WorldTime) {
        self.senders.retain(|_, sender| {
            let silence = now - sender.heard;
            if silence > IDLE {
                (sender.cipher, sender.seen.bits) = (None, None);
            }
            // After a change of epoch its last time may be any distance ahead.
            let ahead = (sender.latest.0 + silence - time).min(WINDOW);
            silence < FORGET_AFTER + ahead
        });
        self.senders.shrink_to(self.senders.len() + self.senders.len() / 4);
    }

    pub(crate) fn memory(&self) -> usize {
        self.senders.len() * Self::SENDER_COST
    }
}

/// Falls fast and rises slowly, because a datagram can be held up but never hurried.
fn smooth(distance: Duration, sample: Duration) -> Duration {
    if sample < distance {
        (distance + sample) / 2
    } else {
        (distance * 7 + sample.min(distance * 4)) / 8
    }
}

/// Which of a sender's latest numbers have been seen, as in RFC 4303, section 3.4.3.
#[derive(Default)]
struct ReplayWindow {
    next: u64,
    /// Indexed by number, modulo its size. Without them, all before `next` count as seen.
    bits: Option<Box<[u64; 16]>>,
}

impl ReplayWindow {
    const SIZE: u64 = 16 * 64;

    fn admit(&mut self, number: u64) -> Result<(), DropReason> {
        let place = |number: u64| ((number % Self::SIZE / 64) as usize, 1 << (number % 64));
        let ((word, bit), bits) = (place(number), self.bits.get_or_insert_with(|| [!0; 16].into()));
        if number >= self.next {
            let skipped = self.next.max(number.saturating_sub(Self::SIZE))..number;
            skipped.map(place).for_each(|(word, bit)| bits[word] &= !bit);
            self.next = number + 1;
        } else if self.next - number > Self::SIZE || bits[word] & bit != 0 {
            return Err(DropReason::Duplicate);
        }
        bits[word] |= bit;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_admits_each_recent_number_once() {
        let mut window = ReplayWindow::default();
        let mut admit = |number| window.admit(number).is_ok();
        assert_eq!([5, 3, 5, 3, 4].map(&mut admit), [true, true, false, false, true]);
        assert_eq!([1030, 1027, 1027, 6].map(&mut admit), [true, true, false, false]);
        assert_eq!([7, 1 << 40, 1031].map(&mut admit), [true, true, false]);
    }

    #[test]
    fn a_window_without_its_bits_admits_only_later_numbers() {
        let mut window = ReplayWindow { next: 10, bits: None };
        let mut admit = |number| window.admit(number).is_ok();
        assert_eq!([9, 12, 3, 10, 10].map(&mut admit), [false, true, false, true, false]);
    }
}
