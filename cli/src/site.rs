//! `dive site`, and the certificates that it and its clients need: `dive certify` and `dive trust`.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, Args, value_parser};
use dive_std::{Error, Holder, Host, SiteConfig, Ticket, certify, trust_site};

use crate::output::{self, Safe, note};
use crate::peer::Peer;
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

/// A running site, and the ticket that it was started with.
pub(crate) struct Served {
    pub(crate) site: dive_std::Site,
    ticket: Ticket,
}

impl Served {
    /// The end of the `ready` line.
    pub(crate) fn describe(&self) -> String {
        let ways =
            if self.site.takes_certificates() { "certificate or ticket" } else { "ticket only" };
        format!("; site at {}, admitting by {ways}", self.site.local_address())
    }

    /// Mentions who has come. It fails if the site can no longer serve the world of `host`.
    pub(crate) fn report(&mut self, host: &Host) -> Result<()> {
        while let Some(notice) = self.site.next_notice()? {
            note(format_args!("dive: {notice}"));
        }
        ensure!(
            self.ticket.is_by_name() || host.peer().ticket().key() == self.ticket.key(),
            "the world's key has changed; start this site again"
        );
        Ok(())
    }
}

#[derive(Args)]
#[command(group(ArgGroup::new("holders").required(true).multiple(true)))]
pub(crate) struct Certify {
    /// The authority's directory; it and the authority are made if need be
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Make site.crt and site.key, for this name or address; repeat it for each that clients call
    #[arg(long, value_name = "HOST", group = "holders")]
    site: Vec<String>,
    /// Make NAME.pem to give to a client, and NAME.crt to keep; may be repeated
    #[arg(long, value_name = "NAME", group = "holders")]
    client: Vec<String>,
    /// How long they are valid
    #[arg(long, value_name = "N", default_value_t = 730, value_parser = value_parser!(u16).range(1..=7_300))]
    days: u16,
}

impl Certify {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        let site = (!self.site.is_empty()).then_some(Holder::Site(self.site));
        let holders =
            Vec::from_iter(site.into_iter().chain(self.client.into_iter().map(Holder::Client)));
        let until = SystemTime::now() + Duration::from_secs(u64::from(self.days) * 24 * 60 * 60);
        match certify(&self.directory, &holders, until) {
            Err(error) if is_in_the_way(&error) => {
                bail!("{error}; to renew it, remove the old files")
            }
            made => print(&made?, json),
        }
    }
}

#[derive(Args)]
pub(crate) struct Trust {
    /// The site, as its URLs give it
    #[arg(value_name = "HOST[:PORT]")]
    site: String,
    /// NAME.pem from `dive certify`, or any PEM files: the site's authority, your certificate and key
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Replace what is kept for this site
    #[arg(long)]
    force: bool,
}

impl Trust {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        match trust_site(&self.site, &self.files, self.force) {
            Err(error) if is_in_the_way(&error) => bail!("{error}; --force replaces it"),
            kept => print(&[kept?], json),
        }
    }
}

fn is_in_the_way(error: &Error) -> bool {
    matches!(error, Error::File { cause, .. } if cause.kind() == std::io::ErrorKind::AlreadyExists)
}

fn print(files: &[PathBuf], json: bool) -> Result<()> {
    let mut out = output::stdout();
    for file in files.iter().map(|file| file.to_string_lossy()) {
        match json {
            true => output::json_line(&mut out, &file)?,
            false => writeln!(out, "{}", Safe(file))?,
        }
    }
    Ok(out.flush()?)
}
