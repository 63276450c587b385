//! `dive bridge`: a peer that also speaks for devices and programs which cannot be peers.

mod datagrams;
mod serial;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub(crate) enum Bridge {
    /// Stay in a world, and bring in the tracker on a serial port
    Serial(serial::Serial),
    /// Bring OSC and VMC into a world, or send part of a world out as either
    Osc(datagrams::Osc),
    /// Bring in the head pose of opentrack's "UDP over network" output
    Opentrack(datagrams::Opentrack),
}

impl Bridge {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Serial(serial) => serial.run(),
            Self::Osc(osc) => osc.run(),
            Self::Opentrack(opentrack) => opentrack.run(),
        }
    }
}
