//! `dive site`: a peer with a proxy and a certificate.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};
use dive_std::SiteConfig;

use crate::peer::{Peer, Served};
use crate::rekey;

#[derive(Args)]
#[command(mut_arg("via", |via| via.hide(true)))]
pub(crate) struct Site {
    #[command(flatten)]
    peer: Peer,
    /// The TCP and UDP address for clients; [::]:4231 is every address, at the port that URLs assume
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "via")]
    listen: String,
    /// The directory from `dive certify`, with site.crt, site.key and authority.crt
    #[arg(long, value_name = "DIR")]
    certificates: PathBuf,
    /// Link to this proxy; may be repeated
    #[arg(long, value_name = "HOST:PORT")]
    link: Vec<String>,
    /// Link to this proxy, and have clients use it while the site is down; may be repeated
    #[arg(long, value_name = "HOST:PORT")]
    fallback: Vec<String>,
    /// Serve only clients and links, and not the local network
    #[arg(long)]
    no_multicast: bool,
    /// How many clients it admits by TLS; each takes a file descriptor [default: 512]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_clients: Option<u32>,
}

impl Site {
    pub(crate) fn run(self) -> Result<()> {
        let mut config = SiteConfig::new(self.certificates);
        (config.links, config.fallbacks) = (self.link, self.fallback);
        config.multicast = !self.no_multicast;
        config.max_clients = self.max_clients.map_or(config.max_clients, |count| count as usize);
        let (ticket, options) = (self.peer.world.ticket()?, self.peer.world.options());
        let site = dive_std::Site::start(&self.listen, &ticket, config, &options)?;
        rekey::note_shared(&ticket);
        self.peer.serve(Some(Served { site, ticket }))
    }
}
