//! The arguments that name a world and the way to it, which most commands share.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum, value_parser};
use dive_std::{Config, Host, InterfaceChoice, Options, Site, Ticket, invite, invite_open};

use crate::{signals, urls};

#[derive(Args)]
pub(crate) struct WorldName {
    /// A name, a ticket from `dive invite`, @FILE for a ticket in a file, or a vop:// URL
    world: String,
    /// Use the unsealed world of this name, which anyone on the network can read and write
    #[arg(long)]
    open: bool,
}

impl WorldName {
    pub(crate) fn ticket(&self) -> Result<Ticket> {
        Ok(if self.open { invite_open(&self.world) } else { invite(&self.world) }?)
    }
}

/// Where multicast goes.
#[derive(Args)]
pub(crate) struct IslandArgs {
    /// The network interface [default: chosen, and reported]
    #[arg(long, value_name = "NAME|ADDRESS")]
    interface: Option<InterfaceChoice>,
    /// Use IPv6; peers meet only those on the same IP version
    #[arg(long)]
    ipv6: bool,
    /// How far multicast travels: 1 is the local link, and each one more crosses a router
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..))]
    hops: u8,
}

impl IslandArgs {
    pub(crate) fn options(&self, via: &[String]) -> Options {
        let mut options = Options::default();
        options.interface = self.interface.clone().unwrap_or(InterfaceChoice::Automatic);
        (options.ipv6, options.hops, options.via) = (self.ipv6, self.hops, via.into());
        options
    }
}

#[derive(Args)]
pub(crate) struct WorldArgs {
    #[command(flatten)]
    name: WorldName,
    #[command(flatten)]
    island: IslandArgs,
    /// Reach the world through this proxy, without multicast; may be repeated
    #[arg(long, value_name = "HOST:PORT")]
    via: Vec<String>,
    /// Ask this name server, or those on the local network, and use the proxies that it reports
    #[arg(long, value_name = "HOST:PORT|multicast")]
    names: Vec<String>,
    /// The peer's memory budget [default: 1024]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    memory: Option<u32>,
    /// The largest datagram to send, for a network with a small MTU [default: 1200]
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u16).range(640..=1200))]
    max_datagram: Option<u16>,
    /// Write every datagram that is sent or received to this file, for Wireshark
    #[arg(long, value_name = "FILE")]
    pcap: Option<PathBuf>,
}

/// The light-weight groups that a peer joins without being told to.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Groups {
    All,
    None,
}

/// A world, and how much of it to see.
#[derive(Args)]
pub(crate) struct ViewArgs {
    #[command(flatten)]
    pub(crate) world: WorldArgs,
    /// The light-weight groups to join; the entity that carries any other is a stub
    #[arg(long, value_enum, default_value_t = Groups::All)]
    pub(crate) groups: Groups,
}

/// Whose word a writer takes for its writes being safe.
#[derive(Args, Clone, Copy, Default)]
pub(crate) struct Assurance {
    /// Wait until a store has the writes on disk, and fail if none does
    #[arg(long)]
    pub(crate) stored: bool,
}

impl WorldArgs {
    pub(crate) fn options(&self) -> Options {
        let mut options = self.island.options(&self.via);
        (options.names, options.pcap) = (self.names.clone(), self.pcap.clone());
        options
    }

    pub(crate) fn ticket(&self) -> Result<Ticket> {
        self.name.ticket()
    }

    /// The path that follows the world in a URL.
    pub(crate) fn path(&self) -> Option<String> {
        urls::path_of(&self.name.world)
    }

    /// False only for a command that can do without.
    pub(crate) fn names_a_world(&self) -> bool {
        !self.name.world.is_empty()
    }

    pub(crate) fn config(&self) -> Result<Config> {
        let mut config = Config::new(self.name.ticket()?);
        config.max_datagram = self.max_datagram.map_or(config.max_datagram, usize::from);
        if let Some(mebibytes) = self.memory {
            config.memory_budget = (mebibytes as usize).saturating_mul(1 << 20);
        }
        Ok(config)
    }

    pub(crate) fn start(&self, groups: Groups, visitor: bool) -> Result<Host> {
        self.start_with(groups, visitor, (None, None))
    }

    pub(crate) fn start_with(
        &self,
        groups: Groups,
        visitor: bool,
        (store, site): (Option<&Path>, Option<&Site>),
    ) -> Result<Host> {
        let mut config = self.config()?;
        config.visitor = visitor;
        config.all_groups = groups == Groups::All;
        let start = |config, options| match store {
            Some(directory) => Host::start_with_store(config, options, directory),
            None => Host::start(config, options),
        };
        let host = match site {
            Some(site) => site.start_peer((config, self.options()), start)?,
            None => start(config, self.options())?,
        };
        signals::catch(host.waker());
        Ok(host)
    }
}
