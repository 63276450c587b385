//! `dive watch`: what is there, then changes and messages as they arrive.

mod mirror;
mod report;
mod scope;

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use crate::arguments::ViewArgs;
use crate::output;
use crate::session::Session;
use crate::verbs::own;
use report::Reporter;

#[derive(Args)]
pub(crate) struct Watch {
    #[command(flatten)]
    view: ViewArgs,
    /// Show only what is at or under this path, which need not exist yet
    #[arg(default_value = "/")]
    path: String,
    /// Grab the entity at PATH, or answer for it if you guard it, so that the messages sent to it come here
    #[arg(long)]
    own: bool,
}

impl Watch {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        let Some(mut session) = Session::stay(&self.view.world, self.view.groups)? else {
            return Ok(());
        };
        session.host.messenger().set_listening(true);
        if self.own {
            crate::identity::assume_any(&mut session.host);
            let id = session.host.world().find(&self.path).map(|entity| entity.id());
            let id = id.with_context(|| format!("no such entity: {}", self.path))?;
            own(&mut session.host, id).with_context(|| format!("cannot own {}", self.path))?;
        }
        let mut reporter = Reporter::new(output::stdout(), json, &self.path);
        let mut is_running = true;
        loop {
            while let Some(event) = session.host.next_event() {
                reporter.report(&event, session.host.world())?;
            }
            while let Some(received) = session.host.messenger().next_message() {
                reporter.report_message(received, session.host.world())?;
            }
            reporter.out.flush()?;
            // What came with the signal has been printed too.
            if !is_running {
                return session.leave();
            }
            is_running = session.poll(Duration::MAX)?;
        }
    }
}
