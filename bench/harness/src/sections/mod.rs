//! The sections of the table. Each is a module that measures its rows.

mod catch_up;
mod codec;
mod features;
mod motion;
pub mod network;
mod proxy;
mod python;
mod replay;
mod skeleton;
mod soundscape;
mod store;
mod tracker;
mod viewer;
mod wide;

use anyhow::Result;
use clap::ValueEnum;

use crate::plan::Plan;
use crate::row::Row;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Section {
    /// Time, bytes and allocations an update, and memory an entity
    Codec,
    /// Bytes and time to join a world of 100,000 entities
    CatchUp,
    /// Updates a second and round trips between network namespaces; needs root
    Network,
    /// Datagrams a second through one proxy with 1,000 clients; needs root
    Proxy,
    /// Flash, RAM and instructions of a tracker on a Cortex-M4, in QEMU
    Tracker,
    /// Bytes a joint of a skeleton, and what dead reckoning saves, on the recordings in $DIVE_DATA/motion
    Motion,
    /// A store under 10,000 entities at 60 Hz, and reopening a million; needs root
    Store,
    /// Poses in bulk through the Python package, beside C; needs root
    Python,
    /// Messages, links, guarding, scenes, the OSC bridge and scripts, from Python; needs root and Tcl
    Features,
    /// The share of a core that mixing 64 Opus sources takes
    Soundscape,
    /// How the cost of other workloads grows with their size, through Rust, C and the command; needs root and the recordings
    Wide,
    /// A frame of the browser viewer with 10,000 moving entities; needs root, Node and Chromium
    Viewer,
}

impl Section {
    pub fn measure(self, plan: &Plan, network: &network::Options) -> Result<Vec<Row>> {
        match self {
            Self::Codec => codec::rows(plan),
            Self::CatchUp => catch_up::rows(plan),
            Self::Network => network::rows(plan, network),
            Self::Proxy => proxy::rows(plan),
            Self::Tracker => tracker::rows(),
            Self::Motion => motion::rows(),
            Self::Store => store::rows(plan),
            Self::Python => python::rows(plan),
            Self::Features => features::rows(plan),
            Self::Soundscape => soundscape::rows(plan),
            Self::Wide => wide::rows(plan),
            Self::Viewer => viewer::rows(plan),
        }
    }
}
