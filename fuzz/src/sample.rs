//! Inputs that are edits to a sound sample, so that no corpus is needed, and what holds of every
//! reader.

use std::fmt::Display;

use arbitrary::Arbitrary;

use crate::script::until_the_end;

/// What random bytes would take too long to spell.
#[rustfmt::skip]
const EXTREMES: [&[u8]; 20] = [
    b"1e308", b"-1.7e308", b"3.4e38", b"1e39", b"1e-320", b"1e-46", b"nan", b"-inf", b"-0", b"1e19",
    b"4294967296", b"9223372036854775807", b"18446744073709551616", b"\x1b[2J", b"\xc2\x9b",
    b"\xef\xbb\xbf", b"\xff\xff\xff\xff", b"\x7f\x80\0\0", b"\x7f\x7f\xff\xff", b"\xff\xff\xff\xff\xff\xff\xef\x7f",
];
const LONGEST: usize = 16 << 10;

/// One change to some bytes, at a place that wraps around their end.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) enum Splice {
    Set(u16, u8),
    Flip(u16, u8),
    /// How many bytes go, and how many of these take their place.
    Replace(u16, u8, [u8; 6]),
    Extreme(u16, u8, u8),
    /// From where, and how many.
    Copy(u16, u16, u8),
    /// How many bytes, and how often.
    Repeat(u16, u8, u8),
    Cut(u16),
}

impl Splice {
    pub(crate) fn apply(self, bytes: &mut Vec<u8>) {
        let all = bytes.len();
        let span = |at: u16, len: u8| {
            let start = usize::from(at) % (all + 1);
            start..all.min(start + usize::from(len))
        };
        let (old, new) = match self {
            Self::Set(at, byte) => (span(at, 1), vec![byte]),
            Self::Flip(at, bit) => {
                (span(at, 1), bytes[span(at, 1)].iter().map(|byte| byte ^ 1 << (bit % 8)).collect())
            }
            Self::Replace(at, lens, new) => {
                (span(at, lens >> 4), new[..usize::from(lens % 7)].into())
            }
            Self::Extreme(at, len, which) => {
                (span(at, len % 9), EXTREMES[usize::from(which) % EXTREMES.len()].into())
            }
            Self::Copy(at, from, len) => (span(at, 0), bytes[span(from, len)].into()),
            Self::Repeat(at, len, times) => {
                (span(at, 0), bytes[span(at, len % 64)].repeat(times.into()))
            }
            Self::Cut(at) => (span(at, 0).start..all, Vec::new()),
        };
        bytes.splice(old, new);
        bytes.truncate(LONGEST.max(all));
    }
}

/// Which of a target's samples to take, and what to do to it.
#[derive(Arbitrary, Debug)]
pub struct Edited {
    which: u8,
    #[arbitrary(with = until_the_end)]
    splices: Vec<Splice>,
}

impl Edited {
    pub(crate) fn of<T: Copy>(&self, samples: &[(T, &[u8])]) -> (T, Vec<u8>) {
        let (kind, sample) = samples[usize::from(self.which) % samples.len()];
        let mut bytes = sample.to_vec();
        self.splices.iter().for_each(|splice| splice.apply(&mut bytes));
        (kind, bytes)
    }

    /// Whether it leaves the sample as it is, which must then be accepted.
    pub(crate) fn is_sound(&self) -> bool {
        self.splices.is_empty()
    }
}

/// Runs a reader of `len` bytes, which may hold `factor` times that and 64 KiB at once.
#[track_caller]
pub(crate) fn within<T>(factor: usize, len: usize, read: impl FnOnce() -> T) -> T {
    let mut outcome = None;
    let held = allocation_counter::measure(|| outcome = Some(read())).bytes_max as usize;
    assert!(held <= factor * len + (64 << 10), "{held} bytes of memory for {len}");
    outcome.expect("it has run")
}

/// What was read, if anything. A refusal must be fit to print in a terminal.
#[track_caller]
pub(crate) fn accepted<T>(outcome: Result<T, impl Display>) -> Option<T> {
    if let Err(refusal) = &outcome {
        let text = refusal.to_string();
        assert!(!text.is_empty() && !text.contains(char::is_control), "{text:?}");
    }
    outcome.ok()
}
