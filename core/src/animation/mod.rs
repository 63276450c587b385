//! Keyframes and playbacks, read from the bytes of properties where they lie.
//!
//! Any member may have written those. Nothing here copies them or trusts them, so reading one takes
//! time in proportion to its size, and far less memory.

mod array;
mod channel;
mod playback;

pub(crate) use array::{Array, Source};
pub use channel::{Animated, Interpolation, Keyframes};
pub(crate) use channel::{Channel, Held, Sample};
pub use playback::{Looping, Playback, Playhead, Progress};
pub(crate) use playback::{Schedule, Timeline, signed};

use crate::Error;
use crate::wire::{Item, Reader, skip_value};

/// The keys of the properties.
pub(crate) const CHANNELS: &str = "channels";
pub(crate) const DURATION: &str = "duration";
pub(crate) const PLAYBACK: &str = "playback";
pub(crate) const ARRAY: &str = "array";

/// An animation with more is ignored.
pub(crate) const MAX_CHANNELS: usize = 4_096;

/// Why an animation cannot be defined or played.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AnimationError {
    /// There is no list of channels, or it is too long.
    #[error("an animation has a list of 1 to 4,096 channels")]
    Channels,
    /// The channel with this index is malformed, for this reason.
    #[error("channel {0}: {1}")]
    Channel(usize, &'static str),
    /// The write was refused.
    #[error(transparent)]
    Write(#[from] Error),
}

/// Readers that stand at the values of some keys of a map. Like all readers here, they run on to
/// the end of the property, so what is left of one tells where it stands.
fn fields<'a, const N: usize>(
    mut reader: Reader<'a>,
    keys: [&str; N],
) -> Option<[Option<Reader<'a>>; N]> {
    let Item::Map(len) = reader.take().ok()? else { return None };
    let mut found = [const { None }; N];
    for _ in 0..len {
        let key: &str = reader.take().ok()?;
        if let Some(index) = keys.iter().position(|&wanted| wanted == key) {
            found[index] = Some(reader.clone());
        }
        skip_value(&mut reader).ok()?;
    }
    Some(found)
}

fn text(mut reader: Reader<'_>) -> Option<&str> {
    if let Item::Text(text) = reader.take().ok()? { Some(text) } else { None }
}

fn as_number(item: &Item<'_>) -> Option<f64> {
    match *item {
        Item::Int(number) => Some(number as f64),
        Item::Float(number) => Some(number),
        _ => None,
    }
}

pub(crate) fn number(mut reader: Reader<'_>) -> Option<f64> {
    as_number(&reader.take().ok()?)
}

fn reference(reader: Reader<'_>) -> Option<crate::EntityId> {
    matches!(reader.clone().take(), Ok(Item::Map(1))).then_some(())?;
    let [id] = fields(reader, ["ref"])?;
    text(id?)?.parse().ok()
}
