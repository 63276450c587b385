//! A frame is a datagram and its CRC-32C, stuffed by COBS so as to hold no zero, between two zeros.

use cobs::{CobsEncoder, DecodeResult, DecoderState};
use crc::{CRC_32_ISCSI, Crc, NoTable};

use crate::TRACKER_DATAGRAM;

/// A table would take a kilobyte of flash, and any processor outruns its UART without one.
const CRC: Crc<u32, NoTable> = Crc::<u32, NoTable>::new(&CRC_32_ISCSI);
const CRC_LEN: usize = 4;
const MAX_CONTENT: usize = TRACKER_DATAGRAM + CRC_LEN;
const DELIMITER: u8 = 0;

/// The size that no frame exceeds.
pub const MAX_FRAME: usize = cobs::max_encoding_length(MAX_CONTENT) + 2;

/// A datagram was empty, or longer than [`TRACKER_DATAGRAM`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a frame holds a datagram of 1 to 272 bytes")]
pub struct BadLength;

/// Writes the frame of a datagram to `out`, and returns the part of it to send.
pub fn encode<'a>(datagram: &[u8], out: &'a mut [u8; MAX_FRAME]) -> Result<&'a [u8], BadLength> {
    if !(1..=TRACKER_DATAGRAM).contains(&datagram.len()) {
        return Err(BadLength);
    }
    // The first delimiter ends any noise, which would otherwise take this frame with it.
    out[0] = DELIMITER;
    let mut stuffed = CobsEncoder::new(&mut out[1..]);
    for part in [datagram, &CRC.checksum(datagram).to_le_bytes()] {
        stuffed.push(part).map_err(|_| BadLength)?;
    }
    let len = stuffed.finalize() + 2;
    let frame = out.get_mut(..len).ok_or(BadLength)?;
    frame[len - 1] = DELIMITER;
    Ok(frame)
}

/// What a [`Decoder`] has found between delimiters, modulo 2^32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameCounters {
    /// Frames that gave a datagram.
    pub intact: u32,
    /// Runs that were cut short or failed their checksum: damage, noise, or text.
    pub damaged: u32,
    /// Runs that were too long to be a frame.
    pub overlong: u32,
}

/// Finds the datagrams in a stream of bytes. Whatever came before, it finds the next whole frame.
#[derive(Debug)]
pub struct Decoder {
    /// `None` while the rest of an overlong run goes by.
    stuffing: Option<DecoderState>,
    content: heapless::Vec<u8, MAX_CONTENT, u16>,
    counters: FrameCounters,
}

impl Decoder {
    /// A decoder that has seen nothing yet. It can be a `static`.
    pub const fn new() -> Self {
        Self {
            stuffing: Some(DecoderState::Idle),
            content: heapless::Vec::new(),
            counters: FrameCounters { intact: 0, damaged: 0, overlong: 0 },
        }
    }

    /// Takes the next byte, and returns the datagram that it completes, if any.
    pub fn push(&mut self, byte: u8) -> Option<&mut [u8]> {
        let Some(stuffing) = &mut self.stuffing else {
            self.stuffing = (byte == DELIMITER).then_some(DecoderState::Idle);
            return None;
        };
        match stuffing.feed(byte) {
            Ok(DecodeResult::NoData) => {}
            Ok(DecodeResult::DataStart) => self.content.clear(),
            Ok(DecodeResult::DataContinue(byte)) => {
                if self.content.push(byte).is_err() {
                    self.stuffing = None;
                    count(&mut self.counters.overlong);
                }
            }
            Ok(DecodeResult::DataComplete) => {
                let (datagram, counters) = (verified(&mut self.content), &mut self.counters);
                count(if datagram.is_some() {
                    &mut counters.intact
                } else {
                    &mut counters.damaged
                });
                return datagram;
            }
            Err(_) => count(&mut self.counters.damaged),
        }
        None
    }

    /// What has been found and dropped so far.
    pub fn counters(&self) -> FrameCounters {
        self.counters
    }
}

impl Default for Decoder {
    fn default() -> Self {
        Self::new()
    }
}

/// An empty datagram's checksum is zero, so a few equal bytes of noise would pass for one.
fn verified(content: &mut [u8]) -> Option<&mut [u8]> {
    let (datagram, crc) = content.split_last_chunk_mut::<CRC_LEN>()?;
    (!datagram.is_empty() && CRC.checksum(datagram) == u32::from_le_bytes(*crc)).then_some(datagram)
}

fn count(counter: &mut u32) {
    *counter = counter.wrapping_add(1);
}

#[cfg(test)]
mod tests {
    use alloc::{vec, vec::Vec};

    use super::*;

    fn frame(datagram: &[u8]) -> Vec<u8> {
        encode(datagram, &mut [0xaa; MAX_FRAME]).unwrap().to_vec()
    }

    fn decode(stream: &[u8]) -> (Vec<Vec<u8>>, FrameCounters) {
        let mut decoder = Decoder::new();
        let found = stream.iter().filter_map(|&byte| Some(decoder.push(byte)?.to_vec())).collect();
        (found, decoder.counters())
    }

    /// 0xe3069283 is the published check value of CRC-32C.
    #[test]
    fn the_format_is_as_documented() {
        assert_eq!(frame(b"123456789"), b"\x00\x0e123456789\x83\x92\x06\xe3\x00");
    }

    #[test]
    fn every_length_round_trips_wherever_its_zeros_are() {
        for len in 1..=TRACKER_DATAGRAM {
            for zero_every in [1, 2, 253, 254, 255, 256, usize::MAX] {
                let datagram: Vec<_> = (1..=len).map(|n| u8::from(n % zero_every != 0)).collect();
                let frame = frame(&datagram);
                assert!(!frame[1..frame.len() - 1].contains(&DELIMITER));
                assert_eq!(decode(&frame).0, [datagram]);
            }
        }
        for len in [0, TRACKER_DATAGRAM + 1] {
            assert_eq!(encode(&vec![1; len], &mut [0; MAX_FRAME]), Err(BadLength));
        }
    }

    #[test]
    fn no_changed_lost_or_added_byte_gives_another_datagram_or_costs_the_next() {
        let datagram: Vec<u8> = (0..72).map(|n| n % 9 * 31).collect();
        let (whole, next) = (frame(&datagram), frame(b"next"));
        let check = |before: &[u8], middle: &[u8], after: &[u8]| {
            let (mut found, _) = decode(&[before, middle, after, &next].concat());
            assert_eq!(found.pop().unwrap(), b"next");
            assert!(found.iter().all(|found| *found == datagram));
        };
        for at in 0..whole.len() {
            check(&whole[..at], &[], &whole[at + 1..]);
            check(&whole[..at], &[], &[]);
            check(&[], &[], &whole[at..]);
            for byte in 0..=255 {
                check(&whole[..at], &[byte], &whole[at + 1..]);
                check(&whole[..at], &[byte], &whole[at..]);
            }
        }
    }

    #[test]
    fn what_is_dropped_is_counted_once() {
        let good = frame(b"pose");
        let noises: [&[u8]; 4] = [b"rst:0x1 (POWERON)\r\n", &[b'x'; 5_000], &[1; 5], &[0; 100]];
        let (found, counters) = decode(&noises.map(|noise| [noise, &good].concat()).concat());
        assert_eq!(found, [b"pose"; 4]);
        assert_eq!(counters, FrameCounters { intact: 4, damaged: 2, overlong: 1 });
    }
}
