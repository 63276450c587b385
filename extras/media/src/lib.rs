//! Plain RTP and SDP in and out of a world, so that ffmpeg and GStreamer can capture and play.
//!
//! An [`Inlet`] sends the RTP that reaches a UDP port from an entity, and an [`Outlet`] gives an
//! entity's stream to one. Neither decodes anything.
//!
//! ```no_run
//! use std::time::Duration;
//! use dive_media::{Inlet, Legend, parse_format};
//!
//! let mut host = dive_std::join("lobby")?;
//! let radio = host.edit().ensure_path("/radio")?;
//! let legend = Legend::Format(parse_format("opus")?);
//! let mut inlet = Inlet::open("127.0.0.1:5004", legend, host.waker())?;
//! loop {
//!     host.poll(Duration::from_millis(100))?;
//!     inlet.pump(&mut host, radio, |notice| eprintln!("{notice}"))?;
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod error;
mod format;
mod inlet;
mod outlet;
mod rtp;
mod sdp;

pub use error::{Error, Notice};
use format::fixed_format;
pub use format::parse_format;
pub use inlet::{Inlet, Legend};
pub use outlet::Outlet;

// These are for the command's mixer, and may change with any version.
#[doc(hidden)]
pub use self::{
    outlet::aim,
    rtp::{read_rtp, write_rtp},
    sdp::{check_sdp_file, read_sdp, save_sdp, write_sdp},
};
