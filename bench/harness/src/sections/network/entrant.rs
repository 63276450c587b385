//! The libraries that run on the network.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use trials::network;

use super::{Case, Options};
use crate::contender::{build, target_folder};
use crate::plan::Library;

#[derive(Clone, Copy, PartialEq)]
pub enum Entrant {
    Libdive,
    Cyclone,
    Norm,
    Zenoh,
    Udp,
    OffloadedUdp,
}

impl Entrant {
    pub const ALL: [Self; 6] =
        [Self::Libdive, Self::Cyclone, Self::Norm, Self::Zenoh, Self::Udp, Self::OffloadedUdp];

    pub fn name(self) -> &'static str {
        match self {
            Self::Libdive => "libdive",
            Self::Cyclone => "Cyclone DDS",
            Self::Norm => "NORM (bytes, no state)",
            Self::Zenoh => "zenoh (TCP)",
            Self::Udp => "plain UDP",
            Self::OffloadedUdp => "plain UDP, offload",
        }
    }

    pub fn library(self) -> Library {
        match self {
            Self::Libdive => Library::Libdive,
            Self::Cyclone => Library::Cyclone,
            Self::Norm => Library::Norm,
            Self::Zenoh => Library::Zenoh,
            Self::Udp | Self::OffloadedUdp => Library::Udp,
        }
    }

    pub fn is_floor(self) -> bool {
        self.library() == Library::Udp
    }

    pub(super) fn enters(self, case: Case) -> bool {
        match self {
            // The first loss would end its rally.
            Self::Udp => case != Case::RoundTripLossy,
            Self::OffloadedUdp => !case.is_rally(),
            _ => true,
        }
    }

    /// What `links/build` calls it.
    fn link(self) -> Option<&'static str> {
        match self {
            Self::Libdive => None,
            Self::Cyclone => Some("cyclone"),
            Self::Norm => Some("norm"),
            Self::Zenoh => Some("zenoh"),
            Self::Udp | Self::OffloadedUdp => Some("udp"),
        }
    }
}

/// The node, and the folder of the links that it loads.
pub struct Programs {
    pub node: PathBuf,
    links: PathBuf,
}

impl Programs {
    /// Installs and builds whatever `entrants` need.
    pub fn build(entrants: &[Entrant]) -> Result<Self> {
        let links = target_folder()?.join("links");
        let mut names: Vec<_> = entrants.iter().filter_map(|entrant| entrant.link()).collect();
        names.dedup();
        let status = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../node/links/build"))
            .arg(&links)
            .args(names)
            // Standard output is for the table.
            .stdout(std::io::stderr())
            .status()
            .context("cannot run links/build")?;
        ensure!(status.success(), "cannot install or build the alternatives");
        Ok(Self { node: build("bench-node")?, links })
    }

    pub(super) fn library(&self, entrant: Entrant, options: &Options) -> network::Library {
        match entrant.link() {
            None => network::Library::Libdive {
                max_rate: options.max_rate.map(|rate| u64::from(rate.get()) * 1_000_000),
            },
            Some(link) => network::Library::Shim {
                path: self.links.join(link).with_extension("so"),
                repairs: !entrant.is_floor(),
                offload: entrant == Entrant::OffloadedUdp,
                megabits: options.norm_rate.get().into(),
            },
        }
    }
}
