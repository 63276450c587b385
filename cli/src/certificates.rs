//! `dive certify` and `dive trust`: the certificates that a site and its clients need.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use clap::{ArgGroup, Args, value_parser};
use dive_std::{Error, Holder, certify, trust_site};

use crate::output::{self, Safe};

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
