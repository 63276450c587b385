//! Payloads to mono samples, at the stream's own rate.

use audio_codec_algorithms::{decode_alaw, decode_ulaw};
use dive_core::StreamFormat;

use crate::concealment::Echo;
use crate::opus::{self, OpusDecoder};
use crate::{MAX_CHANNELS, Problem, RATE, RATES};

pub(crate) enum Codec {
    Opus(OpusDecoder),
    /// Samples that stand alone, as in RFC 3551, sections 4.5.11 and 4.5.14.
    Plain {
        read: fn(&[u8]) -> i16,
        size: usize,
        channels: usize,
        echo: Echo,
    },
}

impl Codec {
    pub(crate) fn new(format: &StreamFormat) -> Result<Self, Problem> {
        let (rate, channels) = (format.clock_rate, usize::from(format.channels.max(1)));
        let refusal = || Problem::Format(format.encoding.clone(), rate, format.channels);
        let (read, size): (fn(&[u8]) -> i16, _) = match () {
            _ if !RATES.contains(&rate) || channels > MAX_CHANNELS => return Err(refusal()),
            _ if format.is("opus") && rate == RATE => return Ok(Self::Opus(OpusDecoder::new())),
            _ if format.is("PCMU") => (|bytes| decode_ulaw(bytes[0]), 1),
            _ if format.is("PCMA") => (|bytes| decode_alaw(bytes[0]), 1),
            _ if format.is("L16") => (|bytes| i16::from_be_bytes([bytes[0], bytes[1]]), 2),
            _ => return Err(refusal()),
        };
        Ok(Self::Plain { read, size, channels, echo: Echo::new(rate) })
    }

    /// `None` for a payload that holds none.
    pub(crate) fn samples_in(&self, payload: &[u8]) -> Option<usize> {
        match *self {
            Self::Opus(_) => opus::samples_in(payload),
            Self::Plain { size, channels, .. } => {
                Some(payload.len() / (size * channels)).filter(|&n| n > 0)
            }
        }
    }

    /// What it conceals is a multiple of this many samples.
    pub(crate) fn grain(&self) -> usize {
        if matches!(self, Self::Opus(_)) { opus::GRAIN } else { 1 }
    }

    /// Fills `out`, which is as long as [`Self::samples_in`] says.
    pub(crate) fn decode(&mut self, payload: &[u8], out: &mut [f32]) {
        match self {
            Self::Opus(decoder) => {
                if !decoder.decode(payload, false, out) {
                    self.conceal(out);
                }
            }
            Self::Plain { read, size, channels, echo } => {
                for (sample, frame) in out.iter_mut().zip(payload.chunks_exact(*size * *channels)) {
                    let sum: f32 =
                        frame.chunks_exact(*size).map(|bytes| f32::from(read(bytes))).sum();
                    *sample = sum / (32_768 * *channels) as f32;
                }
                echo.hear(out);
            }
        }
    }

    /// Fills `out` with a guess at what came next.
    pub(crate) fn conceal(&mut self, out: &mut [f32]) {
        match self {
            Self::Opus(decoder) => {
                if !decoder.decode(&[], false, out) {
                    out.fill(0.0);
                }
            }
            Self::Plain { echo, .. } => echo.repeat(out),
        }
    }

    /// Like [`Self::conceal`], for what lies just before `next`, of which Opus may hold a copy.
    pub(crate) fn recover(&mut self, next: &[u8], out: &mut [f32]) {
        let is_done = match self {
            Self::Opus(decoder) => decoder.decode(next, true, out),
            Self::Plain { .. } => false,
        };
        if !is_done {
            self.conceal(out);
        }
    }
}
