//! `dive watch`: what is there, then changes as they arrive.

mod mirror;
mod report;
mod scope;

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use crate::output;
use crate::session::{Session, ViewArgs};
use report::Reporter;

#[derive(Args)]
pub(crate) struct Watch {
    #[command(flatten)]
    view: ViewArgs,
    /// Show only what is at or under this path, which need not exist yet
    #[arg(default_value = "/")]
    path: String,
}

impl Watch {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        let Some(mut session) = Session::stay(&self.view.world, self.view.groups)? else {
            return Ok(());
        };
        let mut reporter = Reporter::new(output::stdout(), json, &self.path);
        let mut is_running = true;
        loop {
            while let Some(event) = session.host.next_event() {
                reporter.report(&event, session.host.world())?;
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
