//! Audio and video
//!
//! A stream is RTP packets from an entity. They reach the peers that listen in its group, and are
//! never repaired. libdive neither encodes nor decodes them.
//!
//!   dive_packet packet = {0};
//!   packet.entity = radio;
//!   packet.medium = DIVE_MEDIUM_AUDIO;
//!   packet.encoding = "PCMU";
//!   packet.clock_rate = 8000;
//!   packet.channels = 1;
//!   packet.payload = samples;
//!   packet.payload_len = 160;
//!   dive_send_packet(peer, &packet, sizeof packet);
//!
//! And at a peer that has called `dive_listen_to_streams(peer, DIVE_MEDIUM_AUDIO, 1)`:
//!
//!   while (dive_next_packet(peer, &got, sizeof got) == DIVE_OK) play(got.payload, got.payload_len);

use alloc::ffi::CString;
use alloc::vec::Vec;
use core::ffi::c_char;
use core::mem::offset_of;
use core::ptr;

use dive_core::{EntityId, Medium, RtpHeader, StreamCounters, StreamFormat, StreamPacket};

use crate::boundary::{Growable, array, array_mut, optional_string, required};
use crate::failure::Outcome;
use crate::id::dive_id;
use crate::peer::{change, dive_peer, entity, read};
use crate::result::*;

/// Medium: sound.
pub const DIVE_MEDIUM_AUDIO: u32 = 1;
/// Medium: pictures.
pub const DIVE_MEDIUM_VIDEO: u32 = 2;

/// The most bytes in a packet's payload.
pub const DIVE_MAX_PAYLOAD: usize = 65_515;
const _: () = assert!(DIVE_MAX_PAYLOAD == dive_core::wire::MAX_PAYLOAD);

/// An RTP packet, with its stream's format in SDP's terms. Growable.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_packet {
    /// Where it comes from.
    pub entity: dive_id,
    /// A `DIVE_MEDIUM_` constant.
    pub medium: u32,
    /// How many timestamps make a second.
    pub clock_rate: u32,
    /// Such as "opus", "PCMU", "PCMA", "L16", "VP8" or "H264", in any case. Empty if unknown.
    pub encoding: *const c_char,
    /// What follows the payload type in SDP's `a=fmtp`. NULL means none.
    pub parameters: *const c_char,
    /// How many audio channels. It is 0 for video, and always 2 for Opus.
    pub channels: u8,
    /// RTP's number for the format: up to 63 if it has a fixed one, or else any from 96 to 127.
    pub payload_type: u8,
    /// One more for each packet, wrapping. A gap is a loss.
    pub sequence: u16,
    /// In audio, the start of a talkspurt. In video, the last packet of a frame.
    pub marker: dive_bool,
    /// When the first sample was taken, at the clock rate, wrapping.
    pub timestamp: u32,
    /// A random number for the source. A new one means that the two counts have started afresh.
    pub ssrc: u32,
    /// What follows RTP's header.
    pub payload: *const u8,
    /// How many bytes that has.
    pub payload_len: usize,
    /// In one that has come: the incarnation of the peer that sent it.
    pub sender: u64,
    /// In one that has come: the world time at which it left.
    pub sent: u64,
    /// In one that has come: the world time at which it reached this peer.
    pub arrived: u64,
}

// SAFETY: its members are integers and pointers.
unsafe impl Growable for dive_packet {
    const FIRST_SIZE: usize = offset_of!(Self, arrived) + size_of::<u64>();
}

/// What has become of a peer's packets, since it started. Growable.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_stream_counters {
    /// Those that have left.
    pub sent: u64,
    /// Those that were dropped here, because the path is slower than the streams.
    pub shed: u64,
    /// Those that have come whole.
    pub received: u64,
    /// Those of which only some parts came.
    pub incomplete: u64,
    /// Those that came, and were dropped for newer ones before they were taken.
    pub unread: u64,
}

// SAFETY: its members are integers.
unsafe impl Growable for dive_stream_counters {
    const FIRST_SIZE: usize = offset_of!(Self, unread) + size_of::<u64>();
}

fn to_medium(number: u32) -> Outcome<Medium> {
    match number {
        DIVE_MEDIUM_AUDIO => Ok(Medium::Audio),
        DIVE_MEDIUM_VIDEO => Ok(Medium::Video),
        _ => Err(DIVE_ERROR_RANGE.into()),
    }
}

unsafe fn load(packet: *const dive_packet, size: usize) -> Outcome<(dive_packet, StreamFormat)> {
    required((!packet.is_null()).then_some(()))?;
    let packet @ dive_packet { payload_type, clock_rate, channels, .. } =
        dive_packet::load(packet, size)?;
    let medium = to_medium(packet.medium)?;
    let encoding = required(optional_string(packet.encoding)?)?.into();
    let parameters = optional_string(packet.parameters)?.unwrap_or_default().into();
    Ok((packet, StreamFormat { medium, payload_type, encoding, clock_rate, channels, parameters }))
}

/// Keeps alive what the latest packet or format points to.
#[derive(Default)]
pub(crate) struct PacketLoan {
    encoding: CString,
    parameters: CString,
    payload: Vec<u8>,
}

impl PacketLoan {
    fn lend_format(&mut self, entity: EntityId, format: &StreamFormat) -> dive_packet {
        [self.encoding, self.parameters] = [&format.encoding, &format.parameters]
            .map(|text| CString::new(text.as_str()).expect("a format holds no control character"));
        dive_packet {
            entity: entity.into(),
            medium: match format.medium {
                Medium::Audio => DIVE_MEDIUM_AUDIO,
                Medium::Video => DIVE_MEDIUM_VIDEO,
            },
            clock_rate: format.clock_rate,
            encoding: self.encoding.as_ptr(),
            parameters: self.parameters.as_ptr(),
            channels: format.channels,
            payload_type: format.payload_type,
            sequence: 0,
            marker: 0,
            timestamp: 0,
            ssrc: 0,
            payload: ptr::null(),
            payload_len: 0,
            sender: 0,
            sent: 0,
            arrived: 0,
        }
    }

    fn lend(&mut self, packet: StreamPacket) -> dive_packet {
        let RtpHeader { marker, sequence, timestamp, ssrc } = packet.header;
        self.payload = packet.payload;
        dive_packet {
            sequence,
            marker: marker.into(),
            timestamp,
            ssrc,
            payload: self.payload.as_ptr(),
            payload_len: self.payload.len(),
            sender: packet.sender.0,
            sent: packet.sent.as_micros(),
            arrived: packet.arrived.as_micros(),
            ..self.lend_format(packet.entity, &packet.format)
        }
    }
}

/// Sends a packet to the other peers that listen in its entity's group. It waits its turn under
/// the peer's rate, and is shed if that takes too long. One that is too large for a datagram goes
/// in several, and is lost if any of them is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_send_packet(
    peer: Option<&mut dive_peer>,
    packet: *const dive_packet,
    packet_size: usize,
) -> dive_result {
    change(peer, |peer| {
        let (packet @ dive_packet { sequence, timestamp, ssrc, .. }, format) =
            load(packet, packet_size)?;
        let header = RtpHeader { marker: packet.marker != 0, sequence, timestamp, ssrc };
        let payload = array(packet.payload, packet.payload_len)?;
        Ok(peer.level.streams().send(packet.entity.into(), &format, header, payload)?)
    })
}

/// Tells listeners the format of a stream that has nothing to send yet. Only the packet's entity
/// and format are read. Repeat it a few times a second.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_announce_stream(
    peer: Option<&mut dive_peer>,
    packet: *const dive_packet,
    packet_size: usize,
) -> dive_result {
    change(peer, |peer| {
        let (packet, format) = load(packet, packet_size)?;
        Ok(peer.level.streams().announce(packet.entity.into(), &format)?)
    })
}

/// Starts or stops taking a medium from every entity in view. At first a peer takes none.
#[unsafe(no_mangle)]
pub extern "C" fn dive_listen_to_streams(
    peer: Option<&mut dive_peer>,
    medium: u32,
    on: dive_bool,
) -> dive_result {
    change(peer, |peer| {
        peer.level.streams().listen(to_medium(medium)?, on != 0);
        Ok(())
    })
}

/// Starts or stops taking a medium from one entity, in whichever group it is while in view.
#[unsafe(no_mangle)]
pub extern "C" fn dive_listen_to_stream(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    medium: u32,
    on: dive_bool,
) -> dive_result {
    change(peer, |peer| {
        // One that has gone can still be dropped.
        (on != 0).then(|| entity(peer.level.peer().world(), id)).transpose()?;
        peer.level.streams().listen_to(id.into(), to_medium(medium)?, on != 0);
        Ok(())
    })
}

/// Takes the next packet, or gives `DIVE_ERROR_NO_PACKET`. What it points to lasts until another
/// packet or a format is taken, or the peer is freed. If many wait, the oldest are dropped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_next_packet(
    peer: Option<&mut dive_peer>,
    packet: *mut dive_packet,
    packet_size: usize,
) -> dive_result {
    change(peer, |dive_peer { level, packet_loan, .. }| {
        dive_packet::check_size(packet_size)?;
        let room = array_mut(packet.cast(), packet_size)?;
        packet_loan.lend(level.streams().next_packet().ok_or(DIVE_ERROR_NO_PACKET)?).store_in(room);
        Ok(())
    })
}

/// Gives the format of an entity's stream, as a packet with no payload, if this peer listens to
/// that and has had a packet or an announcement in the last two seconds. If not, it gives
/// `DIVE_ERROR_NO_PACKET`. The texts last as those of `dive_next_packet` do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_stream_format(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    medium: u32,
    packet: *mut dive_packet,
    packet_size: usize,
) -> dive_result {
    change(peer, |dive_peer { level, packet_loan, .. }| {
        dive_packet::check_size(packet_size)?;
        let room = array_mut(packet.cast(), packet_size)?;
        entity(level.peer().world(), id)?;
        let format = level.streams().format_of(id.into(), to_medium(medium)?);
        packet_loan.lend_format(id.into(), format.ok_or(DIVE_ERROR_NO_PACKET)?).store_in(room);
        Ok(())
    })
}

/// What has become of the peer's packets.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_stream_counters(
    peer: Option<&dive_peer>,
    counters: *mut dive_stream_counters,
    counters_size: usize,
) -> dive_result {
    read(peer, |peer| {
        let &StreamCounters { sent, shed, received, incomplete, unread, .. } =
            peer.stream_counters();
        dive_stream_counters { sent, shed, received, incomplete, unread }
            .store(counters, counters_size)
    })
}
