//! `dive stream send`: plain RTP in.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use dive_media::{Inlet, Legend, parse_format};
use dive_std::{EditError, EntityId, FlushStatus, StreamCounters, StreamFormat};

use super::{TURN, tell};
use crate::arguments::{Groups, WorldArgs};
use crate::output::note;
use crate::session::Session;
use crate::troubles::CHECK_EVERY;

#[derive(Args)]
pub(crate) struct Send {
    #[command(flatten)]
    world: WorldArgs,
    /// The entity that the stream comes from; it is made if need be
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    path: String,
    /// Where to take RTP; whoever can reach that can stream into the world
    #[arg(long, value_name = "HOST:PORT")]
    listen: String,
    /// The file that gives its format, as from ffmpeg's -sdp_file; it need not exist yet
    #[arg(long, value_name = "FILE", conflicts_with = "format")]
    sdp: Option<PathBuf>,
    /// Its format: opus, pcmu, pcma, l16/RATE, l16/RATE/CHANNELS, vp8 or h264
    #[arg(long, value_name = "NAME", value_parser = parse_format)]
    format: Option<StreamFormat>,
}

impl Send {
    pub(crate) fn run(self) -> Result<()> {
        let Self { world, path, listen, sdp, format } = self;
        let legend = sdp.map(Legend::File).or(format.map(Legend::Format)).unwrap_or(Legend::None);
        let host = world.start(Groups::All, false)?;
        let (mut inlet, mut entity) = (Inlet::open(&listen, legend, host.waker())?, EntityId::ROOT);
        let blame = || format!("cannot stream from {path}");
        let session = Session::stay_after(host, |host| {
            entity = match host.world().find(&path) {
                Some(entity) => entity.id(),
                None => host.edit().ensure_path(&path).with_context(blame)?,
            };
            // This peer has made no ephemeral entity, and would learn that only at the first packet.
            (!entity.is_ephemeral())
                .then_some(())
                .ok_or(EditError::NotOwner)
                .with_context(blame)?;
            // Whoever waits for the entity has to hear of it before its first packet.
            host.poll(Duration::ZERO)?;
            Ok(format!("; taking RTP at {}", inlet.address()))
        })?;
        let Some(mut session) = session else {
            return Ok(());
        };
        // Listeners may all have left by the end, so the entity is confirmed as soon as one comes.
        session.host.begin_flush(CHECK_EVERY);
        while session.poll(TURN)? {
            if session.host.peer().flush_status() == FlushStatus::Unanswered {
                session.host.begin_flush(CHECK_EVERY);
            }
            inlet.pump(&mut session.host, entity, tell).with_context(blame)?;
        }
        let &StreamCounters { sent, shed, .. } = session.host.peer().stream_counters();
        note(format_args!("packets: {sent} sent, {shed} shed"));
        session.leave()
    }
}
