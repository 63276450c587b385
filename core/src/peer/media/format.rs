//! What a stream holds, and one packet of it.

use alloc::string::String;
use alloc::vec::Vec;

use crate::wire::{Caption, Medium, RtpHeader};
use crate::{EntityId, Incarnation, WorldTime};

/// How to decode a stream, in SDP's terms (RFC 8866, sections 6.6 and 6.15). It travels in every
/// packet, so a listener that comes late can use the first that it gets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StreamFormat {
    /// Audio or video.
    pub medium: Medium,
    /// RTP's number for it: up to 63 if it has a fixed one, or else any from 96 to 127.
    pub payload_type: u8,
    /// Such as `opus`, `PCMU`, `PCMA`, `L16`, `VP8` or `H264`, in any case. It has up to 32 letters,
    /// digits and `-._+`, and is empty if the sender does not know.
    pub encoding: String,
    /// How many timestamps make a second.
    pub clock_rate: u32,
    /// How many audio channels. It is 0 for video, and always 2 for Opus (RFC 7587, section 7).
    pub channels: u8,
    /// What follows the payload type in `a=fmtp`: up to 1,024 printable ASCII characters.
    pub parameters: String,
}

impl StreamFormat {
    /// An audio format with payload type 96 and no parameters.
    pub fn audio(encoding: &str, clock_rate: u32, channels: u8) -> Self {
        let (encoding, parameters) = (encoding.into(), String::new());
        Self { medium: Medium::Audio, payload_type: 96, encoding, clock_rate, channels, parameters }
    }

    /// The same for video, whose clock runs at 90 kHz.
    pub fn video(encoding: &str) -> Self {
        Self { medium: Medium::Video, ..Self::audio(encoding, 90_000, 0) }
    }

    /// Whether it has this encoding, in any case.
    pub fn is(&self, encoding: &str) -> bool {
        self.encoding.eq_ignore_ascii_case(encoding)
    }

    /// Whether its fields are within their limits, so that it can be sent.
    pub fn is_valid(&self) -> bool {
        self.caption(EntityId::ROOT, None).is_sound()
    }

    pub(super) fn caption(&self, entity: EntityId, rtp: Option<RtpHeader>) -> Caption<'_> {
        let &Self { payload_type, clock_rate, channels, ref encoding, ref parameters, .. } = self;
        Caption { entity, payload_type, encoding, clock_rate, channels, parameters, rtp }
    }

    pub(super) fn of(medium: Medium, caption: &Caption<'_>) -> Self {
        let &Caption { payload_type, encoding, clock_rate, channels, parameters, .. } = caption;
        let (encoding, parameters) = (encoding.into(), parameters.into());
        Self { medium, payload_type, encoding, clock_rate, channels, parameters }
    }

    pub(super) fn memory(&self) -> usize {
        self.encoding.len() + self.parameters.len()
    }
}

/// An RTP packet that has come. Packets come at most once, but may be missing or out of order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamPacket {
    /// Where it comes from. The entity itself may not have arrived yet.
    pub entity: EntityId,
    /// The peer that sent it.
    pub sender: Incarnation,
    /// How to decode it.
    pub format: StreamFormat,
    /// As the sender gave it.
    pub header: RtpHeader,
    /// As the sender gave it.
    pub payload: Vec<u8>,
    /// When it left the sender.
    pub sent: WorldTime,
    /// When it reached this peer.
    pub arrived: WorldTime,
}

/// What has become of a peer's packets, since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamCounters {
    /// Those that have left.
    pub sent: u64,
    /// Those that were dropped here, because the path is slower than the streams.
    pub shed: u64,
    /// Those that have come whole.
    pub received: u64,
    /// Those of which only some parts came.
    pub incomplete: u64,
    /// Those that came, and were dropped for newer ones before the application took them.
    pub unread: u64,
}
