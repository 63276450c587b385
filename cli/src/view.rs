//! `dive view`: a peer that also serves the viewer, whose pages are peers of their own.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use dive_std::Host;
use dive_view::{Error, Files, Viewer, with_token};
use serde_json::json;

use crate::arguments::WorldArgs;
use crate::output::{self, note};
use crate::session::Session;
use crate::signals;
use crate::troubles::CHECK_EVERY;

#[derive(Args)]
pub(crate) struct View {
    #[command(flatten)]
    world: WorldArgs,
    /// Where to serve the page; port 0 is any
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0")]
    listen: String,
}

impl View {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        let mut viewer = Viewer::listen(&self.listen, Files::installed()?)?;
        let (mut config, options) = (self.world.config()?, self.world.options());
        config.ticket = with_token(config.ticket)?;
        let host = Host::start(config, options.clone())?;
        signals::catch(host.waker());
        let Some(mut session) = Session::stay_as(host)? else {
            return Ok(());
        };
        viewer.open(&session.host, &options)?;
        announce(&viewer, json)?;
        let mut trouble = None;
        while session.poll(CHECK_EVERY)? {
            let now = match viewer.attend_while(&mut session.host, || !signals::should_stop()) {
                Err(error @ Error::KeyChanged) => return Err(error.into()),
                // An interface that has gone may return, so this is said once and tried again.
                outcome => outcome.err().map(|error| error.to_string()),
            };
            if let Some(error) = now.as_ref().filter(|_| now != trouble) {
                note(format_args!("dive: {error}"));
            }
            trouble = now;
        }
        drop(viewer);
        session.leave()
    }
}

/// Prints the page's address.
pub(crate) fn announce(viewer: &Viewer, json: bool) -> Result<()> {
    let address = viewer.local_address();
    note(format_args!("ready to serve the viewer at {address}"));
    if !address.ip().is_loopback() {
        note("dive: the page gets the world's key by plain HTTP, which this network can read");
    }
    let mut out = output::stdout();
    match json {
        true => output::json_line(&mut out, &json!({ "url": viewer.url() }))?,
        false => writeln!(out, "{}", viewer.url())?,
    }
    Ok(out.flush()?)
}
