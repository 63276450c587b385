//! What stops a stream, and what is only worth mentioning.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::{fmt, io};

use dive_std::{EditError, Medium, StreamFormat};

use crate::format::{medium_name, rtpmap};

/// Why a stream cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An address cannot be listened on or sent to.
    #[error("cannot use {0}: {1}")]
    Address(String, io::Error),
    /// See [`parse_format`](crate::parse_format).
    #[error("expected opus, pcmu, pcma, l16/RATE[/CHANNELS], vp8 or h264; others need an SDP file")]
    Format,
    /// A session description is malformed, or of no use.
    #[error("{0}")]
    Sdp(String),
    /// An SDP file cannot be read or written.
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, String),
    /// The world refuses the stream.
    #[error(transparent)]
    Refused(#[from] EditError),
}

/// Something that the user may want to know. The stream goes on.
#[derive(Debug)]
#[non_exhaustive]
pub enum Notice {
    /// The stream has this format from now on.
    Format(StreamFormat),
    /// The SDP file says nothing of what is arriving.
    Undescribed(Error),
    /// The first datagram that was not RTP came from here.
    NotRtp(SocketAddr),
    /// The entity has this medium too, which is left out.
    AlsoHas(Medium),
    /// Another peer sends the same medium from the entity, and is left out.
    Rival,
    /// Packets have begun to be dropped, because the path is slower than the stream.
    Shedding,
    /// Sending to the player has begun to fail.
    Unsent(io::Error),
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Format(format) if format.encoding.is_empty() => write!(
                f,
                "payload type {} passes unnamed; for a mixer, a viewer or an SDP file, the sender has to give its format",
                format.payload_type
            ),
            Self::Format(format) => {
                write!(f, "the stream is {}, {}", medium_name(format.medium), rtpmap(format))
            }
            Self::Undescribed(error) => error.fmt(f),
            Self::NotRtp(from) => write!(f, "what {from} sends is not RTP, and is dropped"),
            Self::AlsoHas(medium) => {
                write!(f, "the entity has {} too, which needs its own port", medium_name(*medium))
            }
            Self::Rival => f.write_str("two peers stream from the entity; the first is passed on"),
            Self::Shedding => {
                f.write_str("the stream is faster than the network takes, and is losing packets")
            }
            Self::Unsent(error) => write!(f, "cannot send to the player: {error}"),
        }
    }
}
