//! Why a recording was refused.

use std::{fmt, io};

use dive_std::NameError;

use crate::{MAX_BYTES, MAX_DEPTH, MAX_JOINTS, MAX_LINE};

/// Why a recording was refused, or could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A recorder's host failed.
    #[error(transparent)]
    Host(#[from] dive_std::Error),
    /// The file is past [`MAX_BYTES`].
    #[error("the file is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    /// There is nothing to play.
    #[error("the file holds no poses")]
    Empty,
    /// A convention contradicts the file.
    #[error("the header names a quaternion's parts in another order; leave out wxyz and xyzw")]
    QuaternionOrder,
    /// A convention's unit contradicts the file.
    #[error("the header names another unit of length; give that one, or none")]
    Unit,
    /// A converted position is not finite.
    #[error("a position is too large in that unit")]
    Overflow,
    /// A recorder was not told to overwrite.
    #[error("the file exists")]
    Exists,
    /// A recorder was asked for BVH.
    #[error("BVH cannot be written, since its joints cannot come and go; use .csv")]
    Unwritable,
    /// A recorder's file would pass [`MAX_BYTES`].
    #[error("recording stopped at {} MiB, since a larger file could not be played", MAX_BYTES >> 20)]
    Full,
    /// A recorder saw no pose.
    #[error("nothing was written, since nothing at that path had a pose or a child")]
    NothingRecorded,
    /// One line is at fault.
    #[error("line {line}: {fault}")]
    Malformed {
        /// Counted from one, as an editor does.
        line: usize,
        /// What is wrong with it.
        fault: Fault,
    },
}

/// What is wrong with a line.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum Fault {
    #[error("{what} is empty")]
    Missing { what: &'static str },
    #[error("{what} is {text}, which is not a number")]
    NotANumber { what: &'static str, text: Excerpt },
    #[error("{what} is {text}; NaN and infinity are not allowed")]
    NotFinite { what: &'static str, text: Excerpt },
    #[error("{0} has another decimal mark than the numbers before it; use one mark throughout")]
    MixedDecimalMarks(Excerpt),
    #[error("the comma in {0} could mark decimals or thousands; write decimals with a point")]
    AmbiguousComma(Excerpt),
    #[error("the quaternion is zero, which is no rotation")]
    ZeroQuaternion,
    #[error("the quaternion is too large for 32-bit floats")]
    HugeQuaternion,
    #[error("time runs backwards, from {from} to {to}")]
    TimeRunsBackwards { from: f64, to: f64 },
    #[error(
        "the time {0:e} is too large; if it is not in seconds, \
         head its column time_ms, time_us or time_ns"
    )]
    HugeTime(f64),
    #[error("the line is longer than the limit of {MAX_LINE} bytes")]
    LongLine,

    #[error("expected {expected} columns, as on line {model}, but found {found}")]
    ColumnCount { expected: usize, model: usize, found: usize },
    #[error("expected 8 columns (time x y z qx qy qz qw), but found {found} in {text}")]
    NotTum { found: usize, text: Excerpt },
    #[error("expected a header that names the columns, such as time,x,y,z,qx,qy,qz,qw")]
    NoHeader,
    #[error("the header has no column for {0}; expected names such as time,x,y,z,qx,qy,qz,qw")]
    MissingColumn(&'static str),
    #[error("the columns {first} and {second} both name {what}; rename one")]
    RepeatedColumn { what: &'static str, first: Excerpt, second: Excerpt },
    #[error("{0} does not say which part of a quaternion it is; name the columns qx, qy, qz, qw")]
    NumberedQuaternion(Excerpt),
    #[error("the time column {0} has an unknown unit; use s, ms, us or ns")]
    TimeUnit(Excerpt),
    #[error(
        "the column {0} has an unknown unit, or not that of the others; use m, cm, mm, in or ft"
    )]
    LengthUnit(Excerpt),

    #[error("there is no entity {0} at this point; it needs a row before this one")]
    NoSuchEntity(u64),
    #[error("entity {0} would be under itself, or thousands deep")]
    Cycle(u64),
    #[error("entity {0} goes before its children")]
    GoesBeforeChildren(u64),
    #[error("the name {name} is not allowed: {cause}")]
    Name { name: Excerpt, cause: NameError },
    #[error("the scale is too large for 32-bit floats")]
    HugeScale,

    #[error("expected {expected}, but found {found}")]
    Unexpected { expected: &'static str, found: Excerpt },
    #[error("the file is truncated: it ends where {0} should follow")]
    Truncated(&'static str),
    #[error("the file is truncated: it ends after {found} of its {declared} frames")]
    TooFewFrames { declared: usize, found: usize },
    #[error("there are more frames than the {0} that \"Frames:\" declares")]
    TooManyFrames(usize),
    #[error("expected {expected} columns, one for each channel, but found {found}")]
    ChannelCount { expected: usize, found: usize },
    #[error("the frame time is {0:?}, but must be above zero and at most an hour")]
    FrameTime(f64),
    #[error("joints nest deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
    #[error("there are more joints than the limit of {MAX_JOINTS}")]
    TooManyJoints,
    #[error("two joints of one parent are named {0}")]
    RepeatedJoint(Excerpt),
    #[error("the joint lists the channel {0} twice")]
    RepeatedChannel(Excerpt),
    #[error("the joint name {0} is not UTF-8; save the file as UTF-8")]
    NameEncoding(Excerpt),
}

impl Fault {
    pub(crate) fn at(self, line: usize) -> Error {
        Error::Malformed { line, fault: self }
    }
}

/// The start of some text from the file. It prints in quotes, with control characters escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt(String);

impl From<&str> for Excerpt {
    fn from(text: &str) -> Self {
        const MAX_CHARS: usize = 40;
        Self(match text.char_indices().nth(MAX_CHARS) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text.to_owned(),
        })
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}
