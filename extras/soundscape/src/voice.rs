//! One stream, from its packets to an unbroken signal at the mix's rate.

use std::collections::VecDeque;

use dive_core::{RtpHeader, StreamFormat};

use crate::codec::Codec;
use crate::concealment::Seam;
use crate::converter::Converter;
use crate::jitter::{JitterBuffer, Losses, Next};
use crate::{BLOCK_TIME, Mono, Problem};

/// A guess plays in full for this many seconds, and has faded out by the second figure.
const GUESS: (f32, f32) = (0.02, 0.08);
/// A packet that stays under this, which is -50 dB, is silence that can be left out.
const QUIET: f32 = 0.003;

pub(crate) struct Voice {
    decoding: Decoding,
    converter: Converter,
    /// Blocks since it had a packet to play.
    pub(crate) idle: u32,
}

struct Decoding {
    rate: u32,
    buffer: JitterBuffer,
    codec: Codec,
    seam: Seam,
    /// What is decoded and not yet played.
    ready: VecDeque<f32>,
    piece: Vec<f32>,
    /// How many samples have been guessed since the last packet.
    guessed: usize,
}

impl Voice {
    pub(crate) fn new(format: &StreamFormat) -> Result<Self, Problem> {
        let (codec, rate) = (Codec::new(format)?, format.clock_rate);
        let decoding = Decoding {
            rate,
            buffer: JitterBuffer::new(rate),
            codec,
            seam: Seam::new(rate),
            ready: VecDeque::new(),
            piece: Vec::new(),
            guessed: usize::MAX,
        };
        Ok(Self { decoding, converter: Converter::new(rate.into()), idle: 0 })
    }

    /// Returns whether the packet is of use.
    pub(crate) fn push(&mut self, header: RtpHeader, payload: Vec<u8>) -> bool {
        let Decoding { codec, buffer, .. } = &mut self.decoding;
        codec.samples_in(&payload).is_some_and(|samples| buffer.push(header, payload, samples))
    }

    pub(crate) fn play(&mut self, out: &mut Mono, losses: &mut Losses) {
        let decoding = &mut self.decoding;
        let is_idle = decoding.buffer.is_empty() && decoding.guessed > 0;
        self.idle = if is_idle { self.idle + 1 } else { 0 };
        self.converter.hurry(if is_idle {
            0.0
        } else {
            decoding.buffer.hurry(decoding.ready.len())
        });
        self.converter.convert(out, |input| {
            while decoding.ready.len() < input.len() {
                decoding.advance(input.len() - decoding.ready.len(), losses);
            }
            let samples = decoding.ready.drain(..input.len());
            input.iter_mut().zip(samples).for_each(|(place, sample)| *place = sample);
        });
        decoding.buffer.tick(BLOCK_TIME.as_secs_f64());
    }
}

impl Decoding {
    /// Takes a packet or a part of a gap, and adds it to what is ready unless it is left out.
    fn advance(&mut self, wanted: usize, losses: &mut Losses) {
        let Self { buffer, codec, seam, ready, piece, guessed, .. } = self;
        let [full, faded] = [GUESS.0, GUESS.1].map(|seconds| seconds * self.rate as f32);
        let (is_lagging, grain) = (buffer.is_lagging(ready.len()), codec.grain());
        let is_silent = *guessed as f32 >= faded;
        piece.clear();
        let gap = match buffer.next(losses) {
            Next::Packet(packet) => {
                piece.resize(packet.samples, 0.0);
                codec.decode(&packet.payload, piece);
                let is_left_out = is_lagging && piece.iter().all(|sample| sample.abs() < QUIET);
                if is_left_out || *guessed > 0 {
                    seam.cut();
                }
                *guessed = 0;
                if !is_left_out {
                    seam.smooth(piece);
                    ready.extend(&*piece);
                }
                return;
            }
            Next::Gap(gap, next) => Some((gap, next)),
            Next::Unknown => None,
        };

        // No more is guessed than must be, since the packet may yet come.
        let step = wanted.min(self.rate as usize / 50).next_multiple_of(grain);
        let len = gap.map_or(step, |(gap, next)| {
            (if gap <= next.samples { gap } else { step.min(gap) }) / grain * grain
        });
        piece.resize(len, 0.0);
        match gap {
            Some(_) if is_silent && is_lagging => return buffer.pass(len),
            _ if is_silent => {}
            Some((gap, next)) if gap <= next.samples => codec.recover(&next.payload, piece),
            _ => codec.conceal(piece),
        }
        if *guessed == 0 {
            seam.cut();
        }
        for sample in piece.iter_mut() {
            *sample *= ((faded - *guessed as f32) / (faded - full)).clamp(0.0, 1.0);
            *guessed = guessed.saturating_add(1);
        }
        seam.smooth(piece);
        ready.extend(&*piece);
        buffer.pass(len);
    }
}
