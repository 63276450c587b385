//! `dive stream receive`: plain RTP out.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};
use dive_media::Outlet;
use dive_std::{Entity, Host, Medium};

use super::{TURN, tell};
use crate::arguments::ViewArgs;
use crate::output::note;
use crate::session::Session;

#[derive(Args)]
pub(crate) struct Receive {
    #[command(flatten)]
    view: ViewArgs,
    /// The entity that the stream comes from; it need not exist yet
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    path: String,
    /// Where the player takes RTP
    #[arg(long, value_name = "HOST:PORT")]
    to: String,
    /// Write the player's SDP file here, once the format is known
    #[arg(long, value_name = "FILE")]
    sdp: Option<PathBuf>,
    /// Which stream, if the entity has both [default: the first that is heard]
    #[arg(long, value_enum)]
    medium: Option<Choice>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    Audio,
    Video,
}

impl Receive {
    pub(crate) fn run(self) -> Result<()> {
        let Self { view, path, to, sdp, medium } = self;
        let medium = medium.map(|choice| match choice {
            Choice::Audio => Medium::Audio,
            Choice::Video => Medium::Video,
        });
        let mut outlet = Outlet::open(&to, medium, sdp)?;
        let find = |host: &Host| host.world().find(&path).map(Entity::id);
        let session = Session::stay_after(view.world.start(view.groups, false)?, |host| {
            outlet.pump(host, find(host), tell)?;
            // This joins the stream's channel.
            host.poll(Duration::ZERO)?;
            Ok(format!("; giving RTP to {}", outlet.address()))
        })?;
        let Some(mut session) = session else {
            return Ok(());
        };
        if find(&session.host).is_none() {
            note(format_args!("dive: nothing is in view at {path} yet; waiting for it"));
        }
        while session.poll(TURN)? {
            let entity = find(&session.host);
            outlet.pump(&mut session.host, entity, tell)?;
        }
        note(format_args!("packets: {} passed on", outlet.passed()));
        session.leave()
    }
}
