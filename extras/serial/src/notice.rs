//! What the user should know about a line.

use std::path::PathBuf;
use std::{fmt, io};

use dive_core::DropReason;
use dive_core::serial::Condition;

use crate::Error;

/// A change on the line. It displays as a sentence that a person can act on.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of the line")]
pub enum Notice {
    /// The line has come to be in this condition.
    Condition { device: PathBuf, baud: u32, condition: Condition },
    /// The device has gone. The bridge keeps trying to open it.
    Lost { device: PathBuf, cause: io::Error },
    /// The device is there again, and cannot be used. The bridge keeps trying.
    CannotReopen(Error),
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lost { device, cause } => write!(f, "lost {device:?} ({cause}); waiting for it"),
            Self::CannotReopen(error) => error.fmt(f),
            Self::Condition { device, baud, condition } => match *condition {
                Condition::Working => write!(f, "a tracker is connected on {device:?}"),
                Condition::OneWay => write!(
                    f,
                    "the tracker on {device:?} does not hear the answers; check its receiving side"
                ),
                Condition::Refused(reason) => {
                    write!(f, "the tracker on {device:?} {}", fault(reason))
                }
                Condition::Garbled => write!(
                    f,
                    "bytes arrive on {device:?}, but no frames; is the tracker's baud rate {baud}?"
                ),
                _ => write!(
                    f,
                    "nothing arrives on {device:?}; is the tracker running, with baud rate {baud}?"
                ),
            },
        }
    }
}

fn fault(reason: DropReason) -> &'static str {
    match reason {
        // The checksum has ruled out damage.
        DropReason::WrongKey | DropReason::Unauthentic => {
            "has the wrong key; give it the ticket that the bridge has"
        }
        DropReason::OtherWorld => "has the ticket of another world",
        DropReason::Sealed => "has this world sealed, and the bridge has it open",
        DropReason::Unsealed => "has this world open, and the bridge has it sealed",
        DropReason::NewerVersion | DropReason::UnknownClass => {
            "speaks a newer protocol version; upgrade the bridge"
        }
        _ => "sends frames that do not hold a tracker's datagrams",
    }
}
