//! `dive peer --scripts`: running the world's behaviours.

use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, value_parser};
use dive_scripts::{Notice, Scripts, Settings};
use dive_std::Host;

use crate::output::note;

#[derive(Args)]
pub(crate) struct ScriptArgs {
    /// Run entities' Tcl scripts, each in a confined process
    #[arg(long)]
    scripts: bool,
    /// The most scripts to run at once, and as many local ones [default: 64]
    #[arg(long, value_name = "N", requires = "scripts", value_parser = value_parser!(u16).range(1..=1024))]
    max_scripts: Option<u16>,
    /// Tcl 8.6's shell [default: tclsh8.6 or tclsh]
    #[arg(long, value_name = "PROGRAM", requires = "scripts")]
    tclsh: Option<PathBuf>,
}

impl ScriptArgs {
    pub(crate) fn start(&self) -> Result<Option<Runner>> {
        if !self.scripts {
            return Ok(None);
        }
        let mut settings = Settings::default();
        settings.tclsh.clone_from(&self.tclsh);
        settings.max_scripts = self.max_scripts.map_or(settings.max_scripts, usize::from);
        let scripts = Scripts::new(settings)?;
        // Otherwise a script could stall the peer, by filling a pipe that nobody reads.
        let (printer, notices) = mpsc::sync_channel(4_096);
        thread::Builder::new()
            .name("notices".into())
            .spawn(|| notices.into_iter().for_each(note))?;
        Ok(Some(Runner { scripts, printer }))
    }
}

pub(crate) struct Runner {
    scripts: Scripts,
    printer: SyncSender<Notice>,
}

impl Runner {
    /// Returns how long the host may poll.
    pub(crate) fn turn(&mut self, host: &mut Host) -> Duration {
        while let Some(event) = host.next_event() {
            self.scripts.on_event(&event);
        }
        while let Some(received) = host.messenger().next_message() {
            self.scripts.on_message(received);
        }
        let wait = self.scripts.turn(host);
        while let Some(notice) = self.scripts.next_notice() {
            let _ = self.printer.try_send(notice);
        }
        wait
    }
}
