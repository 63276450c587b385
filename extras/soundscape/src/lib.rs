//! What one listener hears in a world: its audio streams and stored sounds, each placed by its
//! entity's pose.
//!
//! A [`Mixer`] has no clock and no socket. Give it the peer's events and audio packets, and ask it
//! for a [`Block`] every 20 ms:
//!
//! ```
//! # use dive_core::*;
//! # use dive_soundscape::Mixer;
//! # let now = Instant::ZERO;
//! # let mut peer = Peer::new(Config::new(Ticket::open("lobby")?), Seed::from_device(b"ear", 1)?, now)?;
//! let mut mixer = Mixer::new(Some(EntityId::ROOT));
//! peer.streams(now).listen(Medium::Audio, true);
//!
//! while let Some(event) = peer.next_event() {
//!     mixer.notice(&event);
//! }
//! while let Some(packet) = peer.streams(now).next_packet() {
//!     mixer.push((packet.entity, packet.sender), &packet.format, packet.header, packet.payload);
//! }
//! let stereo = mixer.mix(peer.world(), peer.world_time().unwrap_or_default());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod clip;
mod codec;
mod concealment;
mod converter;
mod jitter;
mod limiter;
mod mixer;
mod opus;
mod placement;
mod sounds;
mod voice;
mod wav;

pub use clip::Clip;
pub use jitter::Losses;
pub use mixer::Mixer;
pub use opus::OpusEncoder;
pub use sounds::{SOUND, is_audible};
pub use wav::WavFile;

/// The mix's frames a second.
pub const RATE: u32 = 48_000;
/// The frames in a block.
pub const BLOCK_FRAMES: usize = 960;
/// How long a block lasts.
pub const BLOCK_TIME: core::time::Duration = core::time::Duration::from_millis(20);

/// 20 ms of the mix: left and right, each between -1 and 1.
pub type Block = [[f32; 2]; BLOCK_FRAMES];

/// 20 ms of one source.
type Mono = [f32; BLOCK_FRAMES];

/// The rates and the most channels of what is taken in.
const RATES: core::ops::RangeInclusive<u32> = 4_000..=192_000;
const MAX_CHANNELS: usize = 8;

/// Why a source is not heard.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The stream has this encoding, rate and number of channels.
    #[error(
        "its stream is {0}/{1}/{2}, and not Opus, or G.711 or L16 at 4 to 192 kHz in up to 8 channels"
    )]
    Format(String, u32, u8),
    /// The stored sound cannot be read, for this reason.
    #[error("the sound is no WAV file of integers or floats at 4 to 192 kHz: {0}")]
    Sound(String),
    /// The mixer has as many streams or sounds as it takes.
    #[error("a mixer takes 256 streams, 4 from one entity, and 256 sounds in 256 MiB")]
    Crowded,
}
