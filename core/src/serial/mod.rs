//! A tracker's datagrams on a serial line. Nothing here needs a heap.
//!
//! The firmware passes each datagram through [`encode`], whatever its destination, and each byte
//! that arrives through a [`Decoder`]. At the other end of the line is a [`Bridge`].
//!
//! ```
//! use dive_core::serial::{Decoder, MAX_FRAME, encode};
//! use dive_core::*;
//! # let mut tracker = Tracker::<1, 0>::new();
//! # tracker.join(&"dive:open@lab".parse()?, Seed::from_device(b"serial 0451", 12)?, 1_000)?;
//! # tracker.entity("/head")?;
//! # fn ticks() -> u32 { 7 }
//! # fn uart_read() -> Option<u8> { None }
//! # fn uart_is_idle() -> bool { true }
//! # fn uart_start(_: &[u8]) {}
//!
//! let mut decoder = Decoder::new();
//! let (mut datagram, mut frame) = ([0; TRACKER_DATAGRAM], [0; MAX_FRAME]);
//!
//! // In the main loop:
//! while let Some(byte) = uart_read() {
//!     if let Some(datagram) = decoder.push(byte) {
//!         tracker.receive(ticks(), Address::default(), datagram);
//!     }
//! }
//! if uart_is_idle() && let Some(Transmit { len, .. }) = tracker.transmit(ticks(), &mut datagram) {
//!     uart_start(encode(&datagram[..len], &mut frame)?);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod backlog;
mod bridge;
mod condition;
mod frame;
#[cfg(all(test, feature = "alloc"))]
mod tests;

pub use bridge::{Bridge, BridgeCounters, Route};
pub use condition::Condition;
pub use frame::{BadLength, Decoder, FrameCounters, MAX_FRAME, encode};
