//! Audio and video: their channels, and the packets that travel on those.

use postcard::fixint::le;
use serde::{Deserialize, Serialize};

use super::bytes::id;
use super::{Class, Malformed, Reader};
use crate::{EntityId, GroupId};

/// The most bytes in a packet's payload: what UDP over IPv6 holds after an RTP header.
pub const MAX_PAYLOAD: usize = 65_515;

/// What a stream carries. Each has its own channels, so that hearing does not cost seeing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Medium {
    /// Sound.
    Audio,
    /// Pictures.
    Video,
}

impl Medium {
    /// Both, the more urgent first.
    pub const ALL: [Self; 2] = [Self::Audio, Self::Video];

    /// What stands for this medium of `group` in headers, subscriptions and a proxy's topics.
    /// Given that, it returns `group`.
    pub const fn beside(self, group: GroupId) -> GroupId {
        // They differ in the low bits, so a group and its media never share an address.
        let mask = match self {
            Self::Audio => 0x61_7564_696f,
            Self::Video => 0x76_6964_656f,
        };
        GroupId::from_number(group.to_number() ^ mask)
    }

    /// The medium that a class carries, if any.
    pub const fn of(class: Class) -> Option<Self> {
        match class {
            Class::Audio => Some(Self::Audio),
            Class::Video => Some(Self::Video),
            _ => None,
        }
    }

    /// The class that carries it.
    pub const fn class(self) -> Class {
        match self {
            Self::Audio => Class::Audio,
            Self::Video => Class::Video,
        }
    }
}

/// The start of [`Class::Audio`] and [`Class::Video`]. A part of one packet follows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Slice {
    /// The packet's number among its sender's.
    pub packet: u64,
    /// Which part this is, from 0.
    pub index: u8,
    /// How many parts there are.
    pub count: u8,
}

impl Slice {
    /// The most bytes that it takes.
    pub const MAX_LEN: usize = 12;
}

/// The fields of an RTP header (RFC 3550, section 5.1) that travel with each packet. The payload
/// type is in the stream's format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RtpHeader {
    /// In audio, the start of a talkspurt. In video, the last packet of a frame.
    pub marker: bool,
    /// One more for each packet, wrapping. A gap is a loss.
    #[serde(with = "le")]
    pub sequence: u16,
    /// When the first sample was taken, at the format's clock rate, wrapping.
    #[serde(with = "le")]
    pub timestamp: u32,
    /// A random number for the source. A new one means that the other two have started afresh.
    #[serde(with = "le")]
    pub ssrc: u32,
}

/// The start of a packet, which the payload follows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Caption<'a> {
    /// Where the stream comes from.
    #[serde(with = "id")]
    pub entity: EntityId,
    /// RTP's number for the format.
    pub payload_type: u8,
    /// Its name in SDP.
    pub encoding: &'a str,
    /// How many timestamps make a second.
    pub clock_rate: u32,
    /// How many audio channels.
    pub channels: u8,
    /// SDP's `fmtp`.
    pub parameters: &'a str,
    /// Without this, the packet only announces the format.
    pub rtp: Option<RtpHeader>,
}

impl<'a> Caption<'a> {
    /// Reads a whole packet, and returns its payload too.
    pub fn read(packet: &'a [u8]) -> Result<(Self, &'a [u8]), Malformed> {
        let mut reader = Reader(packet);
        let caption: Self = reader.take()?;
        caption.is_sound().then_some(()).ok_or(Malformed::Name)?;
        (reader.0.len() <= MAX_PAYLOAD).then_some((caption, reader.0)).ok_or(Malformed::Limit)
    }

    /// Whether the format can stand in an SDP file, and add no line to it.
    pub(crate) fn is_sound(&self) -> bool {
        let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"-._+".contains(&byte);
        // With the marker set, 64 to 95 would read as RTCP (RFC 5761, section 4).
        matches!(self.payload_type, 0..64 | 96..128)
            && self.encoding.len() <= 32
            && self.encoding.bytes().all(is_token)
            && (self.clock_rate > 0 || self.encoding.is_empty())
            && self.parameters.len() <= 1024
            && self.parameters.bytes().all(|byte| matches!(byte, b' '..=b'~'))
    }
}
