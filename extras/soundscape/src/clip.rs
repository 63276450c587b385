//! Reading a stored sound. `hound` writes the mix, but refuses or misreads too many real files:
//! those from a pipe, with a chunk of odd length, or with spare bits in their samples.

use crate::{MAX_CHANNELS, Problem, RATES};

const INTEGERS: u16 = 1;
const FLOATS: u16 = 3;
/// One of the others then begins the subformat.
const EXTENSIBLE: u16 = 0xfffe;

/// A stored sound, in mono.
pub struct Clip {
    pub(crate) samples: Vec<i16>,
    pub(crate) rate: u32,
}

impl Clip {
    /// Reads a WAV file. One whose header has no lengths or too long ones, as from a pipe, is
    /// taken as it is.
    pub fn from_wav(bytes: &[u8]) -> Result<Self, Problem> {
        let refusal = |why: &str| Problem::Sound(why.into());
        let (format, data) = chunks(bytes).map_err(refusal)?;
        let Layout { rate, channels, size, read } = Layout::of(format).map_err(Problem::Sound)?;
        let mono = |frame: &[u8]| {
            let sum: i32 = frame.chunks_exact(size).map(|sample| i32::from(read(sample))).sum();
            (sum / channels as i32) as i16
        };
        let samples = Vec::from_iter(data.chunks_exact(size * channels).map(mono));
        match samples.is_empty() {
            true => Err(refusal("it has no samples")),
            false => Ok(Self { samples, rate }),
        }
    }

    /// How many seconds it lasts.
    pub fn duration(&self) -> f64 {
        self.samples.len() as f64 / f64::from(self.rate)
    }
}

/// The bodies of the chunks `fmt ` and `data`.
fn chunks(file: &[u8]) -> Result<(&[u8], &[u8]), &'static str> {
    if field(file, 0) != Some(*b"RIFF") || field(file, 8) != Some(*b"WAVE") {
        return Err("it does not begin as one");
    }
    let length = |bytes: &[u8]| field(bytes, 4).map_or(0, u32::from_le_bytes) as usize;
    let is_finished = length(file) == file.len() - 8;
    let (mut rest, mut format) = (&file[12..], None);
    while let Some((head, after)) = rest.split_at_checked(8) {
        let body = &after[..length(head).min(after.len())];
        match &head[..4] {
            b"fmt " => format = Some(body),
            b"data" => {
                let data = if body.is_empty() && !is_finished { after } else { body };
                return Ok((format.ok_or("it has no format before its samples")?, data));
            }
            _ => {}
        }
        // A zero follows a chunk of odd length, but some writers leave it out.
        let is_padded = body.len() % 2 == 1 && after.get(body.len()) == Some(&0);
        rest = &after[body.len() + usize::from(is_padded)..];
    }
    Err("it ends before its samples")
}

struct Layout {
    rate: u32,
    channels: usize,
    /// The bytes in a sample.
    size: usize,
    read: fn(&[u8]) -> i16,
}

impl Layout {
    fn of(format: &[u8]) -> Result<Self, String> {
        let short = |at| field(format, at).map(u16::from_le_bytes).ok_or("its format is cut short");
        let (channels, frame) = (usize::from(short(2)?), usize::from(short(12)?));
        let (rate, bits) = (field(format, 4).map_or(0, u32::from_le_bytes), short(14)?);
        if !RATES.contains(&rate) || !(1..=MAX_CHANNELS).contains(&channels) {
            return Err(format!("it has {channels} channels at {rate} Hz"));
        }
        let size = usize::from(bits.div_ceil(8));
        let coding = if short(0)? == EXTENSIBLE { short(24)? } else { short(0)? };
        let read: fn(&[u8]) -> i16 = match (coding, size) {
            (INTEGERS, 1) => |bytes| (i16::from(bytes[0]) - 128) << 8,
            // Any spare bits are the lowest.
            (INTEGERS, 2..=4) => |bytes| bytes.last_chunk().map_or(0, |&b| i16::from_le_bytes(b)),
            (FLOATS, 4) => {
                |bytes| (field(bytes, 0).map_or(0.0, f32::from_le_bytes) * 32_768.0) as i16
            }
            (INTEGERS | FLOATS, _) => return Err(format!("its samples have {bits} bits")),
            _ => return Err(format!("it is compressed, in format {coding}")),
        };
        if frame != size * channels {
            return Err(format!("{channels} samples of {bits} bits do not take {frame} bytes"));
        }
        Ok(Self { rate, channels, size, read })
    }
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: [i16; 2] = [0x4000, -0x2000];
    const DATA: &[u8] = &[0, 0x40, 0, 0xe0];

    fn chunk(name: &[u8], len: u32, body: &[u8]) -> Vec<u8> {
        [name, &len.to_le_bytes(), body].concat()
    }

    /// Mono at 8 kHz. `more` is what follows the first 16 bytes.
    fn format(coding: u16, bits: u16, more: &[u16]) -> Vec<u8> {
        let size = bits.div_ceil(8);
        let fields =
            [&[coding, 1, 8_000, 0, 8_000_u16.wrapping_mul(size), 0, size, bits], more].concat();
        let body = Vec::from_iter(fields.into_iter().flat_map(u16::to_le_bytes));
        chunk(b"fmt ", body.len() as u32, &body)
    }

    /// Without `len`, the header has the true one.
    fn read(len: Option<u32>, chunks: &[&[u8]]) -> Result<Vec<i16>, Problem> {
        let body = [b"WAVE", &chunks.concat()[..]].concat();
        let file = chunk(b"RIFF", len.unwrap_or(body.len() as u32), &body);
        Clip::from_wav(&file).map(|clip| clip.samples)
    }

    #[test]
    fn lengths_may_be_unknown() {
        // As ffmpeg, SoX and a recorder that was killed leave them.
        for (whole, data) in [(u32::MAX, u32::MAX), (0x7fff_f024, 0x7fff_f000), (36, 0), (0, 0)] {
            let chunks: [&[u8]; 3] = [&format(1, 16, &[]), &chunk(b"data", data, DATA), &[7]];
            assert_eq!(read(Some(whole), &chunks), Ok(SAMPLES.into()));
        }
    }

    #[test]
    fn other_chunks_are_neither_in_the_way_nor_played() {
        let (format, data) = (format(1, 16, &[]), chunk(b"data", 4, DATA));
        for other in
            [chunk(b"bext", 3, b"abc\0"), chunk(b"bext", 3, b"abc"), chunk(b"fact", 8, &[1; 8])]
        {
            assert_eq!(read(None, &[&other, &format, &other, &data, &other]), Ok(SAMPLES.into()));
            let empty = read(None, &[&format, &chunk(b"data", 0, &[]), &other]);
            assert_eq!(empty, Err(Problem::Sound("it has no samples".into())));
        }
    }

    #[test]
    fn every_width_gives_the_same_samples() {
        let extension = |bits, coding| [22, bits, 4, 0, coding, 0, 0, 0, 0, 0, 0, 0];
        let floats = [0.5_f32, -0.25].map(f32::to_le_bytes).concat();
        let (three, four) = ([0, 0, 0x40, 0, 0, 0xe0], [0, 0, 0, 0x40, 0, 0, 0, 0xe0]);
        for (format, data) in [
            (format(INTEGERS, 8, &[]), &[0xc0, 0x60][..]),
            (format(INTEGERS, 12, &[]), DATA),
            (format(INTEGERS, 32, &[0]), &four[..]),
            (format(EXTENSIBLE, 24, &extension(20, INTEGERS)), &three[..]),
            (format(EXTENSIBLE, 32, &extension(24, INTEGERS)), &four[..]),
            (format(EXTENSIBLE, 32, &extension(32, FLOATS)), &floats[..]),
        ] {
            let data = chunk(b"data", data.len() as u32, data);
            assert_eq!(read(None, &[&format, &data]), Ok(SAMPLES.into()), "{format:?}");
        }
    }

    #[test]
    fn a_refusal_names_its_cause() {
        for (format, cause) in [
            (format(7, 8, &[]), "compressed"),
            (format(FLOATS, 64, &[]), "64 bits"),
            (format(INTEGERS, 0, &[]), "0 bits"),
            (format(EXTENSIBLE, 16, &[]), "cut short"),
            (Vec::new(), "no format"),
        ] {
            let error = read(None, &[&format, &chunk(b"data", 4, DATA)]).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
