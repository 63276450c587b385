//! From a source's rate to the mix's.

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{
    Async, FixedAsync, Resampler, SincInterpolationParameters, SincInterpolationType, Slip,
    WindowFunction,
};

use crate::{BLOCK_FRAMES, Mono, RATE};

pub(crate) struct Converter {
    resampler: Box<dyn Resampler<f32>>,
    input: Vec<f32>,
}

impl Converter {
    /// `rate` is positive and finite.
    pub(crate) fn new(rate: f64) -> Self {
        let ratio = f64::from(RATE) / rate;
        let resampler: Box<dyn Resampler<f32>> = if ratio == 1.0 {
            Box::new(
                Slip::new(BLOCK_FRAMES, 1, FixedAsync::Output).expect("a block is long enough"),
            )
        } else {
            let filter = SincInterpolationParameters::new(64, WindowFunction::Blackman2)
                .oversampling_factor(128)
                .interpolation(SincInterpolationType::Linear);
            let made = Async::new_sinc(ratio, 1.02, &filter, BLOCK_FRAMES, 1, FixedAsync::Output);
            Box::new(made.expect("the ratio is positive"))
        };
        Self { resampler, input: Vec::new() }
    }

    /// Takes the source in faster by this share, which is a fraction of a percent.
    pub(crate) fn hurry(&mut self, share: f64) {
        if let Some(resampler) = self.resampler.as_adjustable() {
            // It refuses only what is out of its range, and then goes on as near as it can.
            let _ = resampler.set_resample_ratio_relative(1.0 / (1.0 + share), true);
        }
    }

    /// Makes a block from as many samples as it asks `fill` for.
    pub(crate) fn convert(&mut self, out: &mut Mono, fill: impl FnOnce(&mut [f32])) {
        let len = self.resampler.input_frames_next();
        self.input.resize(len, 0.0);
        fill(&mut self.input);
        let input = InterleavedSlice::new(&self.input[..], 1, len).expect("it is that long");
        let mut output =
            InterleavedSlice::new_mut(&mut out[..], 1, BLOCK_FRAMES).expect("it is a block");
        let converted = self.resampler.process_into_buffer(&input, &mut output, None);
        converted.expect("the buffers are those that it asked for");
    }
}
