//! `dive bridge serial`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use dive_core::serial::BridgeCounters;
use dive_serial::{Line, SerialBridge};

use crate::arguments::{Groups, WorldArgs};
use crate::output::note;
use crate::session::Session;

/// How long a notice may wait to be printed.
const NOTICE_DELAY: Duration = Duration::from_millis(100);

#[derive(Args)]
pub(crate) struct Serial {
    #[command(flatten)]
    world: WorldArgs,
    /// The serial port, such as /dev/ttyUSB0 or COM3
    device: PathBuf,
    /// The tracker's baud rate
    #[arg(long, value_name = "N", default_value_t = 115_200)]
    baud: u32,
}

impl Serial {
    pub(crate) fn run(self) -> Result<()> {
        let Self { world, device, baud } = self;
        let line = Line::open(device, baud)?;
        let Some(mut session) = Session::stay(&world, Groups::All)? else {
            return Ok(());
        };
        let bridge = SerialBridge::start(line, &session.host, world.options())
            .context("cannot start the bridge")?;
        while session.poll(NOTICE_DELAY)? {
            bridge.follow(&session.host);
            while let Some(notice) = bridge.next_notice() {
                note(format_args!("dive: {notice}"));
            }
        }
        let BridgeCounters { frames, refused, sent, .. } = bridge.counters();
        let (intact, dropped) =
            (frames.intact, u64::from(frames.damaged) + u64::from(frames.overlong));
        note(format_args!(
            "frames: {intact} intact ({refused} refused), {dropped} damaged, {sent} sent"
        ));
        drop(bridge);
        session.leave()
    }
}
