//! `dive record`: writing a subtree's motion to a file.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use dive_recordings::{Error, Recorder};

use crate::arguments::ViewArgs;
use crate::output::{self, note};
use crate::play::ConventionArgs;
use crate::session::Session;
use crate::signals;
use crate::troubles::CHECK_EVERY;

#[derive(Args)]
pub(crate) struct Record {
    #[command(flatten)]
    view: ViewArgs,
    /// The entity to record, with all under it; it need not exist yet
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    path: String,
    /// Where to write a table for `dive play`; a .tum file holds only that one entity's poses
    file: PathBuf,
    /// Stop after this long [default: at SIGINT or SIGTERM]
    #[arg(long, value_name = "N", value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    convention: ConventionArgs,
}

impl Record {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        let blame = |error| {
            let hint = if matches!(error, Error::Exists) { "; --force replaces it" } else { "" };
            anyhow!("{}: {error}{hint}", self.file.display())
        };
        let convention = self.convention.convention.unwrap_or_default();
        let mut recorder =
            Recorder::create(&self.file, &self.path, convention, self.force).map_err(blame)?;
        let Some(mut session) = Session::stay(&self.view.world, self.view.groups)? else {
            return Ok(());
        };
        if session.host.world().find(&self.path).is_none() {
            note(format_args!("dive: nothing is at {} yet; waiting for it", self.path));
        }
        let began = Instant::now();
        loop {
            let left = self.seconds.unwrap_or(Duration::MAX).saturating_sub(began.elapsed());
            // One more poll takes in what has reached the sockets by now.
            let wait = if signals::should_stop() { Duration::ZERO } else { left.min(CHECK_EVERY) };
            recorder.poll(&mut session.host, wait).map_err(blame)?;
            session.report_trouble();
            if wait.is_zero() {
                break;
            }
        }
        let (rows, seconds) = (recorder.finish().map_err(blame)?, began.elapsed().as_secs_f64());
        if json {
            let mut out = output::stdout();
            output::json_line(&mut out, &serde_json::json!({"rows": rows}))?;
            out.flush()?;
        }
        note(format_args!("recorded {rows} rows in {seconds:.1} s"));
        session.leave()
    }
}

pub(crate) fn parse_seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.context("expected a number that is not negative, and below 1e19")
}
