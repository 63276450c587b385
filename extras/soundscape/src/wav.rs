//! A mix on disk.

use std::fs::File;
use std::io::{self, BufWriter};
use std::time::Duration;

use hound::{SampleFormat, WavSpec, WavWriter};

use crate::{BLOCK_FRAMES, Block, RATE};

/// The format counts bytes in 32 bits.
const MOST_FRAMES: u32 = (u32::MAX - 1_024) / 4 - BLOCK_FRAMES as u32;

/// A 16-bit stereo WAV file. Its header is brought up to date every second, so even the file of a
/// program that was killed can be read.
pub struct WavFile(WavWriter<BufWriter<File>>);

impl WavFile {
    /// The longest mix that fits: a little over six hours.
    pub const LONGEST: Duration = Duration::from_secs((MOST_FRAMES / RATE) as u64);

    /// Writes the header to an empty file.
    pub fn new(file: File) -> io::Result<Self> {
        let sample_format = SampleFormat::Int;
        let spec = WavSpec { channels: 2, sample_rate: RATE, bits_per_sample: 16, sample_format };
        WavWriter::new(BufWriter::new(file), spec).map(Self).map_err(io::Error::other)
    }

    /// Adds a block. Past [`Self::LONGEST`] there is no room, and the file stays as it is.
    pub fn write(&mut self, block: &Block) -> io::Result<()> {
        if self.0.duration() > MOST_FRAMES {
            return Err(io::Error::other("a WAV file cannot be larger than 4 GiB"));
        }
        let mut samples =
            block.as_flattened().iter().map(|sample| (sample * 32_767.0).round() as i16);
        samples.try_for_each(|sample| self.0.write_sample(sample)).map_err(io::Error::other)?;
        match self.0.duration().is_multiple_of(RATE) {
            true => self.0.flush().map_err(io::Error::other),
            false => Ok(()),
        }
    }

    /// Completes the header.
    pub fn finish(self) -> io::Result<()> {
        self.0.finalize().map_err(io::Error::other)
    }
}
