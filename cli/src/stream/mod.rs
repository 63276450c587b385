//! `dive stream`: audio and video in and out of a world.

mod mix;
mod receive;
mod send;

use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;
use dive_media::Notice;

use crate::output::note;

/// Packets end a poll at once. Announcements do not, and go or are seen after this at most.
const TURN: Duration = Duration::from_millis(100);

#[derive(Subcommand)]
pub(crate) enum Stream {
    /// Send the RTP that reaches a port from an entity
    Send(send::Send),
    /// Give an entity's stream to a player, as RTP
    Receive(receive::Receive),
    /// Mix all that an entity hears, to a stereo WAV file or to RTP
    Mix(mix::Mix),
}

impl Stream {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Send(send) => send.run(),
            Self::Receive(receive) => receive.run(),
            Self::Mix(mix) => mix.run(),
        }
    }
}

fn tell(notice: Notice) {
    note(format_args!("dive: {notice}"));
}
