//! The host's end of a line: what may cross it, where that goes, and when.

use core::num::NonZeroU32;

use super::backlog::{Backlog, Datagram, Topic};
use super::condition::Signs;
use super::{Condition, Decoder, FrameCounters, MAX_FRAME, encode};
use crate::endpoint::Endpoint;
use crate::wire::{Answer, Class, Epoch, Grant, Handover, Header, Origin, Reader, read_records};
use crate::{Channel, DropReason, Duration, GroupId, Incarnation, Instant, Ticket};

/// With its start bit and its stop bit.
const BITS_A_BYTE: u64 = 10;

/// Where a datagram from the line goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// To the bridge's own peer, and no further.
    Sponsor,
    /// To everyone on this channel, that peer included.
    Channel(Channel),
}

/// Totals since a bridge started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BridgeCounters {
    /// What came up the line.
    pub frames: FrameCounters,
    /// Intact frames that were not let into the world.
    pub refused: u64,
    /// Frames given out to go down the line.
    pub sent: u64,
    /// Datagrams that gave way to newer ones while the line was busy.
    pub displaced: u64,
}

/// Stands between a world and the trackers on one serial line, with no I/O or clock of its own.
///
/// It works beside a peer, which is the sponsor of every tracker on the line. So frames need no
/// addresses, only reports reach the network, and nobody else can write to the line.
pub struct Bridge {
    gate: Gate,
    decoder: Decoder,
    signs: Signs,
    backlog: Backlog,
    baud: NonZeroU32,
    /// When the last frame will have left. Until then the next waits here, where it can be replaced.
    free_at: Instant,
    counters: BridgeCounters,
}

impl Bridge {
    /// A bridge beside the peer of this incarnation, on a line that has just been opened.
    pub fn new(ticket: &Ticket, sponsor: Incarnation, baud: NonZeroU32, now: Instant) -> Self {
        Self {
            gate: Gate { endpoint: Endpoint::new(ticket, sponsor), epoch: Epoch::default() },
            decoder: Decoder::new(),
            signs: Signs::since(now),
            backlog: Backlog::default(),
            baud,
            free_at: now,
            counters: BridgeCounters::default(),
        }
    }

    /// Says that the line has been opened again, so that how it was before tells nothing.
    pub fn reopen(&mut self, now: Instant) {
        (self.signs, self.backlog) = (Signs::since(now), Backlog::default());
    }

    /// Takes the next byte from the line. It may complete a datagram to send on.
    pub fn receive_byte(&mut self, now: Instant, byte: u8) -> Option<(Route, &[u8])> {
        self.signs.on_byte(now);
        let datagram = self.decoder.push(byte)?;
        let verdict = self.gate.admit_up(datagram);
        self.signs.on_frame(now, verdict.map(|header| header.class));
        self.counters.refused += u64::from(verdict.is_err());
        let Header { class, world, group, .. } = verdict.ok()?;
        let is_report = class == Class::Report;
        Some((
            if is_report { Route::Channel(Channel::of(world, group)) } else { Route::Sponsor },
            datagram,
        ))
    }

    /// Takes a datagram that the sponsor has sent back, to go down the line.
    pub fn receive_reply(&mut self, now: Instant, datagram: &[u8]) -> Result<(), DropReason> {
        let topic = self.gate.admit_down(datagram)?;
        if let Topic::Answer { .. } = topic {
            self.signs.answers.extend(now);
        }
        self.counters.displaced += u64::from(self.backlog.push(topic, copy(datagram)?));
        Ok(())
    }

    /// The next frame to write to the line, if the last has had time to leave.
    pub fn transmit<'a>(&mut self, now: Instant, out: &'a mut [u8; MAX_FRAME]) -> Option<&'a [u8]> {
        if now < self.free_at {
            return None;
        }
        let frame = encode(&self.backlog.pop()?, out).ok()?;
        let micros = frame.len() as u64 * BITS_A_BYTE * 1_000_000 / u64::from(self.baud.get());
        // The extra keeps a queue from growing behind a UART whose clock is a little slow.
        self.free_at = now + Duration::from_micros(micros + micros / 32);
        self.counters.sent += 1;
        Some(frame)
    }

    /// When to call [`transmit`](Self::transmit), if anything is waiting. It may have passed.
    pub fn deadline(&self) -> Option<Instant> {
        (!self.backlog.is_empty()).then_some(self.free_at)
    }

    /// How the line stands, unless it is too early to say.
    pub fn condition(&self, now: Instant) -> Option<Condition> {
        self.signs.condition(now)
    }

    /// What has crossed the bridge, and what has not.
    pub fn counters(&self) -> BridgeCounters {
        BridgeCounters { frames: self.decoder.counters(), ..self.counters }
    }
}

/// Lets through only what a tracker of this world and its sponsor say to each other.
struct Gate {
    /// The sponsor's, though nothing is ever sealed with it here.
    endpoint: Endpoint,
    /// From the latest answer, which is where the trackers have it from.
    epoch: Epoch,
}

impl Gate {
    fn admit_up(&self, datagram: &[u8]) -> Result<Header, DropReason> {
        let header = self.endpoint.screen(datagram)?;
        match (header.class, header.group) {
            (Class::Hail | Class::Enlist | Class::Delivery, GroupId::WORLD) => {
                self.open(&header, &mut copy(datagram)?)?;
            }
            (Class::Report, _) => {
                let origin = Origin { sender: header.sender, time: header.time };
                read_records(self.open(&header, &mut copy(datagram)?)?, origin, |_| {})?;
            }
            _ => return Err(DropReason::Unwanted),
        }
        Ok(header)
    }

    fn admit_down(&mut self, datagram: &[u8]) -> Result<Topic, DropReason> {
        let (header, mut datagram) = (Header::read(datagram)?, copy(datagram)?);
        match header.class {
            _ if header.sender != self.endpoint.me => Err(DropReason::Unwanted),
            Class::Answer => {
                let answer: Answer = Reader(self.open(&header, &mut datagram)?).take()?;
                self.epoch = answer.standing.epoch;
                Ok(Topic::Answer { nonce: answer.nonce })
            }
            Class::Grant => {
                let Grant { tracker, entity, sent, .. } =
                    Reader(self.open(&header, &mut datagram)?).take()?;
                Ok(Topic::Grant { tracker, entity, asked: sent.is_some() })
            }
            Class::Delivery => {
                let Handover { tracker, .. } = Reader(self.open(&header, &mut datagram)?).take()?;
                Ok(Topic::Delivery { tracker })
            }
            _ => Err(DropReason::Unwanted),
        }
    }

    fn open<'a>(&self, header: &Header, datagram: &'a mut [u8]) -> Result<&'a [u8], DropReason> {
        let on_our_clock = self.epoch != Epoch::default() && header.epoch_tag == self.epoch.tag();
        if !on_our_clock && !header.class.is_handshake() {
            return Err(DropReason::OutOfTime);
        }
        self.endpoint.keyring.cipher_of(header.sender).open(header, self.epoch, datagram)
    }
}

/// Opening decrypts in place, and what is passed on must stay sealed.
fn copy(datagram: &[u8]) -> Result<Datagram, DropReason> {
    Datagram::from_slice(datagram).map_err(|_| DropReason::Malformed)
}
