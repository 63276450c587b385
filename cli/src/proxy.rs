//! `dive proxy`: a node of the DIVEBONE.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use clap::Args;
use dive_std::{Admission, Error, ProxyConfig, ProxyHost, UserKey, resolve_admission};

use crate::arguments::IslandArgs;
use crate::output::note;
use crate::signals;
use crate::traffic::{Log, parse_interval};
use crate::troubles::{CHECK_EVERY, CaptureWatch, Standings, report_interface};

#[derive(Args)]
pub(crate) struct Proxy {
    /// The UDP address for clients and other proxies; [::]:PORT is every address, IPv4 too
    #[arg(long, value_name = "HOST:PORT")]
    listen: String,
    /// Link to this proxy; may be repeated, and one end of a link is enough
    #[arg(long, value_name = "HOST:PORT")]
    link: Vec<String>,
    /// Serve only clients and links, and not the local network
    #[arg(long)]
    no_multicast: bool,
    /// Admit by the lines from `dive token` in this file [default: your own worlds]
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,
    /// Also admit clients that have no token, which makes an open relay
    #[arg(long)]
    admit_anyone: bool,
    /// Add a line of JSON about the traffic to this file at each interval; - is standard output
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// The seconds between lines of the log
    #[arg(long, value_name = "SECONDS", default_value = "1", requires = "log")]
    #[arg(value_parser = parse_interval)]
    interval: Duration,
    /// Write every datagram that is sent or received to this file, for Wireshark
    #[arg(long, value_name = "FILE")]
    pcap: Option<PathBuf>,
    #[command(flatten)]
    island: IslandArgs,
}

impl Proxy {
    pub(crate) fn run(self) -> Result<()> {
        let mut tokens = Tokens::new(self.tokens, self.admit_anyone);
        let mut config = ProxyConfig::new(tokens.read()?);
        config.multicast = !self.no_multicast;
        let mut options = self.island.options(&self.link);
        options.pcap = self.pcap;
        let mut host = ProxyHost::start(&self.listen, config, options)?;
        let mut log =
            self.log.map(|path| Log::start(path, self.interval, &mut host)).transpose()?;
        let mut capture = CaptureWatch::default();
        signals::catch(host.waker());
        let (mut interface, mut links) = (host.interface().cloned(), Standings::new());
        let island =
            interface.as_ref().map_or("no multicast".into(), |on| format!("multicast on {on}"));
        note(format_args!("ready at {}; {island}", host.local_address()));
        while !signals::should_stop() {
            match host.poll(log.as_ref().map_or(CHECK_EVERY, Log::wait).min(CHECK_EVERY)) {
                // Clients choose the groups, and must not be able to stop the proxy.
                Err(error @ Error::Memberships { .. }) => note(format_args!("dive: {error}")),
                polled => drop(polled?),
            }
            report_interface(&mut interface, host.interface());
            links.report(host.links());
            tokens.follow(&mut host);
            capture.report(host.capture_error());
            log = log.and_then(|log| log.keep(&mut host));
        }
        Ok(())
    }
}

/// Whom the proxy admits. That is read again when it changes, as it does with a world's key.
struct Tokens {
    file: Option<PathBuf>,
    admit_anyone: bool,
    modified: Option<SystemTime>,
}

impl Tokens {
    fn new(file: Option<PathBuf>, admit_anyone: bool) -> Self {
        Self { file, admit_anyone, modified: None }
    }

    fn read(&mut self) -> Result<Admission, Error> {
        self.modified = self.modified();
        let mut admission = resolve_admission(self.file.as_deref())?;
        if self.admit_anyone {
            admission.admit_anyone();
        }
        Ok(admission)
    }

    fn follow(&mut self, host: &mut ProxyHost) {
        if self.modified().is_some_and(|now| Some(now) != self.modified) {
            match self.read() {
                Ok(admission) => host.set_admission(admission),
                Err(error) => note(format_args!("dive: {error}; admitting as before")),
            }
        }
    }

    /// `None` for a pipe, which cannot be read twice.
    fn modified(&self) -> Option<SystemTime> {
        let found = self.file.clone().or_else(|| UserKey::directory().ok())?.metadata().ok()?;
        found.modified().ok().filter(|_| found.is_file() || found.is_dir())
    }
}
