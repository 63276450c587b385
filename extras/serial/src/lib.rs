//! Brings trackers on a serial port into a world.
//!
//! A [`SerialBridge`] moves bytes and datagrams on two threads of its own, so a busy peer delays no
//! pose and a stuck line delays no peer. What may cross is decided by [`dive_core::serial::Bridge`].
//!
//! ```no_run
//! use std::time::Duration;
//! use dive_serial::{Line, SerialBridge};
//!
//! let line = Line::open("/dev/ttyUSB0", 115_200)?;
//! let mut host = dive_std::join("lab")?;
//! let bridge = SerialBridge::start(line, &host, dive_std::Options::default())?;
//! loop {
//!     host.poll(Duration::from_millis(100))?;
//!     bridge.follow(&host);
//!     while let Some(notice) = bridge.next_notice() {
//!         eprintln!("{notice}");
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod bridge;
mod line;
mod notice;
mod pumps;

pub use bridge::SerialBridge;
pub use line::{Error, Line};
pub use notice::Notice;
