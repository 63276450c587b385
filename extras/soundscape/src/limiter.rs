//! Keeps the mix from clipping, by turning it down just before it would.

use crate::Block;

/// How far it looks ahead, and so delays the mix: 2.5 ms.
const AHEAD: usize = 120;
const CEILING: f32 = 0.95;
/// The share of the way back to full volume that it goes in that time.
const RELEASE: f32 = 0.01;

pub(crate) struct Limiter {
    held: [[f32; 2]; AHEAD],
    gain: f32,
}

impl Limiter {
    pub(crate) fn new() -> Self {
        Self { held: [[0.0; 2]; AHEAD], gain: 1.0 }
    }

    pub(crate) fn limit(&mut self, block: &mut Block) {
        for chunk in block.as_chunks_mut::<AHEAD>().0 {
            std::mem::swap(chunk, &mut self.held);
            // The gain suits a chunk at both its ends, and so all along.
            let samples = chunk.iter().chain(&self.held).flatten();
            let peak = samples.fold(CEILING, |peak, sample| peak.max(sample.abs()));
            let target = (self.gain + (1.0 - self.gain) * RELEASE).min(CEILING / peak);
            for (index, frame) in chunk.iter_mut().enumerate() {
                let gain = self.gain + (target - self.gain) * (index as f32 / AHEAD as f32);
                *frame = frame.map(|sample| sample * gain);
            }
            self.gain = target;
        }
    }
}
