//! Plain RTP packets (RFC 3550, section 5.1).

use dive_std::RtpHeader;
use rtp_types::{RtpPacket, RtpPacketBuilder};

/// The payload type, header and payload of a packet, without its padding, extension and
/// contributing sources. RTCP is not RTP.
pub fn read_rtp(datagram: &[u8]) -> Option<(u8, RtpHeader, &[u8])> {
    let packet = RtpPacket::parse(datagram).ok().filter(|_| !is_rtcp(datagram))?;
    let header = RtpHeader {
        marker: packet.marker_bit(),
        sequence: packet.sequence_number(),
        timestamp: packet.timestamp(),
        ssrc: packet.ssrc(),
    };
    let payload = &datagram[packet.payload_offset()..][..packet.payload_len()];
    Some((packet.payload_type(), header, payload))
}

/// A packet with a header of twelve bytes. The payload type has seven bits.
pub fn write_rtp(payload_type: u8, header: RtpHeader, payload: &[u8]) -> Vec<u8> {
    RtpPacketBuilder::<&[u8], &[u8]>::new()
        .payload_type(payload_type & 0x7f)
        .marker_bit(header.marker)
        .sequence_number(header.sequence)
        .timestamp(header.timestamp)
        .ssrc(header.ssrc)
        .payload(payload)
        .write_vec_unchecked()
}

/// RFC 5761, section 4, tells the two apart on one port.
pub(crate) fn is_rtcp(datagram: &[u8]) -> bool {
    matches!(datagram, [0x80..0xc0, kind, ..] if (64..96).contains(&(kind & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: RtpHeader = RtpHeader { marker: true, sequence: 0x0102, timestamp: 3, ssrc: 4 };
    const PLAIN: [u8; 14] = [0x80, 0xe1, 1, 2, 0, 0, 0, 3, 0, 0, 0, 4, 8, 9];

    #[test]
    fn only_the_payload_and_the_fixed_fields_are_kept() {
        assert_eq!(write_rtp(97, HEADER, &[8, 9]), PLAIN);
        let (source, extension, padding) = ([7; 4], [0xbe, 0xde, 0, 1, 5, 5, 5, 5], [0, 2]);
        let full = [&[0xb1], &PLAIN[1..12], &source, &extension, &PLAIN[12..], &padding].concat();
        assert_eq!(read_rtp(&full), Some((97, HEADER, &[8, 9][..])));
        assert!((0..24).all(|len| read_rtp(&full[..len]).is_none()));
    }

    #[test]
    fn a_sender_report_is_not_rtp() {
        assert_eq!(read_rtp(&[&[0x80, 200][..], &PLAIN[2..]].concat()), None);
    }
}
