//! Motion recordings: TUM text, CSV with a header, and BVH. A [`Player`] feeds one into a world,
//! and a [`Recorder`] makes one.
//!
//! A file is checked from end to end before any of it is handed over, so a caller never acts on
//! half of one. Values stay as they are in the file: nothing is scaled or normalised, unless it is
//! [converted](Recording::convert).
//!
//! ```
//! use dive_recordings::{Format, Recording};
//!
//! let recording = Recording::parse(b"time,x,y,z\n10.0,0,1.5,0\n10.5,0,1.6,0\n", Format::Csv)?;
//! for frame in recording.frames() {
//!     for sample in frame.samples() {
//!         println!("{:?}: {:?}", frame.time, sample.position);
//!     }
//! }
//! assert_eq!(recording.duration().as_millis(), 500);
//! # Ok::<(), dive_recordings::Error>(())
//! ```

#![forbid(unsafe_code)]

mod bvh;
mod convention;
mod error;
mod number;
mod player;
mod recorder;
mod recording;
mod schedule;
mod table;
mod writer;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use convention::{Convention, ConventionError};
pub use error::{Error, Excerpt, Fault};
pub use player::Player;
pub use recorder::Recorder;
pub use recording::{Change, Frame, Home, Recording, Sample, State, Track};

/// The largest file that is read.
pub const MAX_BYTES: u64 = 512 << 20;
/// The most joints in a BVH file.
pub const MAX_JOINTS: usize = 4096;
/// The longest chain of joints in a BVH file.
pub const MAX_DEPTH: usize = 256;
/// The longest line of a TUM or CSV file, in bytes.
pub const MAX_LINE: usize = 1 << 20;

/// How a recording is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// `time x y z qx qy qz qw` on each line, unless a header says otherwise.
    Tum,
    /// A table whose header names the columns.
    Csv,
    /// A Biovision skeleton and its motion.
    Bvh,
}

impl Format {
    /// The format that a file's extension names. TUM has no extension of its own.
    pub fn of(path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("bvh") => Self::Bvh,
            Some("csv" | "tsv") => Self::Csv,
            _ => Self::Tum,
        }
    }
}

impl Recording {
    /// Reads a file in the format that its extension names.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path)?;
        if file.metadata()?.len() > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let mut bytes = Vec::new();
        // A pipe has no length to check beforehand.
        file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        Self::parse(&bytes, Format::of(path))
    }

    /// Reads a recording from memory. Text that opens with `HIERARCHY` is BVH whatever `format`
    /// says.
    pub fn parse(bytes: &[u8], format: Format) -> Result<Self, Error> {
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        if format == Format::Bvh || text.trim_start().starts_with("HIERARCHY") {
            bvh::read(&text)
        } else {
            table::read(&text, format)
        }
    }
}

/// A line that is not blank, and its number, counted from one.
#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    text: &'a str,
}

impl<'a> Line<'a> {
    /// The lines of `text`, however they end: real files mix LF, CRLF and CR.
    fn all(text: &'a str) -> impl Iterator<Item = Self> + Clone {
        text.lines()
            .flat_map(|line| line.trim_end_matches('\r').split('\r'))
            .zip(1..)
            .filter(|(text, _)| !text.trim().is_empty())
            .map(|(text, number)| Self { number, text })
    }

    /// What follows the comment mark, if this line is a comment.
    fn comment(&self) -> Option<&'a str> {
        // A row that opens with a failed formula is a bad row, which must not vanish.
        const FAILED_FORMULAS: [&str; 7] =
            ["N/A", "VALUE!", "REF!", "DIV/0!", "NAME?", "NUM!", "NULL!"];
        let text = self.text.trim_start();
        let rest = ["#", "%", "//"].iter().find_map(|mark| text.strip_prefix(mark))?;
        let is_formula = FAILED_FORMULAS.iter().any(|error| rest.starts_with(error));
        (!is_formula).then_some(rest)
    }
}
