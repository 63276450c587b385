//! Defining, starting and stopping animations.

use alloc::vec::Vec;

use super::Editor;
use crate::animation::{CHANNELS, DURATION, PLAYBACK, Schedule, signed};
use crate::wire::{Key, RegisterKind};
use crate::world::Entity;
use crate::{AnimationError, EntityId, Error, Playback, Stamp, Value, WorldTime};

impl Editor<'_> {
    /// Makes an entity an `a3dl:animation` with these channels, each [`Keyframes`](crate::Keyframes)
    /// or a map. That is an asset, which is not drawn, so give it an entity of its own.
    pub fn define_animation(
        &mut self,
        id: EntityId,
        channels: impl IntoIterator<Item: Into<Value>>,
    ) -> Result<(), AnimationError> {
        let mut bytes = Vec::new();
        Value::List(channels.into_iter().map(Into::into).collect()).encode(&mut bytes)?;
        let duration = self.world.check_encoded_channels(&bytes)?;
        self.write_keyed(id, Key { kind: RegisterKind::PROPERTY, name: CHANNELS }, &bytes)?;
        self.set_property(id, DURATION, &duration.into())?;
        Ok(self.add_type(id, "a3dl:animation")?)
    }

    /// Starts an animation or a sound at a world time, or with `None` now. That is one small write:
    /// every peer works out the rest.
    pub fn start_playback(
        &mut self,
        id: EntityId,
        playback: Playback,
        at: Option<WorldTime>,
    ) -> Result<(), Error> {
        self.write_playback(id, playback, signed(at.unwrap_or(self.time)))
    }

    /// Stops it at a world time, or with `None` now. What it moves stays there until that is written
    /// again. Returns whether it had been started.
    pub fn stop_playback(&mut self, id: EntityId, at: Option<WorldTime>) -> Result<bool, Error> {
        let slot = self.writable(id)?;
        let Some(timeline) = Entity::new(self.world, slot).timeline() else {
            return Ok(false);
        };
        match timeline.stopped_at(at.unwrap_or(self.time)) {
            Some(playback) => self.write_playback(id, playback, timeline.start).map(|()| true),
            None => self.rewind(id),
        }
    }

    /// Removes its playback, so that what it moved is back where it was written. Returns whether it
    /// had one.
    pub fn rewind(&mut self, id: EntityId) -> Result<bool, Error> {
        self.remove_property(id, PLAYBACK)
    }

    fn write_playback(
        &mut self,
        id: EntityId,
        playback: Playback,
        start: i64,
    ) -> Result<(), Error> {
        // Only in a transaction is the stamp known before the write.
        self.transaction(|editor| {
            let delay = start.saturating_sub(signed(editor.stamp(Stamp::UNWRITTEN).time()));
            editor.set_property(id, PLAYBACK, &Schedule { playback, delay }.to_value())
        })
    }
}
