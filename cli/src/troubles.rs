//! Telling the user, once each, of what goes wrong while a command keeps running.

use std::time::{Duration, Instant};

use dive_std::{Cause, Error, Host, Interface, ProxyStatus, SiteError, Status};

use crate::output::note;

/// How often a waiting peer looks for trouble to report.
pub(crate) const CHECK_EVERY: Duration = Duration::from_secs(1);
/// Every proxy is silent until its first answer has had time to come.
const FIRST_ANSWER: Duration = Duration::from_secs(2);

/// What the user was last told of a host.
pub(crate) struct Troubles {
    interface: Option<Interface>,
    cause: Cause,
    status: Status,
    proxies: Standings,
    capture: CaptureWatch,
    site_trouble: Option<String>,
}

impl Troubles {
    pub(crate) fn new(host: &Host) -> Self {
        let (interface, status) = (host.interface().cloned(), host.status());
        let cause = host.diagnose().cause;
        // The `ready` line has spoken of the proxies only if they were why nobody answered.
        let proxies = match (status, cause) {
            (Status::First, Cause::ProxySilent | Cause::ProxyRefused(_)) => {
                Standings::told(host.proxies())
            }
            _ => Standings::new(),
        };
        Self {
            interface,
            cause,
            status,
            proxies,
            capture: CaptureWatch::default(),
            site_trouble: None,
        }
    }

    pub(crate) fn report_capture(&mut self, host: &Host) {
        self.capture.report(host.capture_error());
    }

    /// Mentions each trouble once. None stops the peer, since any of them may pass.
    pub(crate) fn report(&mut self, host: &Host) {
        report_interface(&mut self.interface, host.interface());
        self.proxies.report(host.proxies());
        self.report_capture(host);
        // That a site is down is told of its proxy.
        let is_down =
            |error: &Error| matches!(error, Error::Site { cause: SiteError::Unreachable(_), .. });
        let trouble =
            host.site_error().filter(|error| !is_down(error)).map(|error| error.to_string());
        if std::mem::replace(&mut self.site_trouble, trouble) != self.site_trouble {
            self.site_trouble
                .iter()
                .for_each(|why| note(format_args!("dive: {why}; still calling")));
        }
        if std::mem::replace(&mut self.status, host.status()) != self.status
            && self.status == Status::OverBudget
        {
            note(format_args!("dive: {} with --memory", Error::OverBudget));
        }
        if !matches!(self.cause, Cause::Mismatch(_))
            && let cause @ Cause::Mismatch(reason) = host.diagnose().cause
        {
            self.cause = cause;
            note(format_args!("dive: {reason}"));
        }
    }
}

/// Mentions the interface, if it is not the one that the user was last `told`.
pub(crate) fn report_interface(told: &mut Option<Interface>, now: Option<&Interface>) {
    if told.as_ref() != now {
        *told = now.cloned();
        match now {
            Some(interface) => note(format_args!("dive: now on {interface}")),
            None => note("dive: the network interface is down; waiting for it"),
        }
    }
}

/// What the user has been told of each proxy. No news means that it admits.
pub(crate) struct Standings {
    told: Vec<ProxyStatus>,
    began: Instant,
}

impl Standings {
    pub(crate) fn new() -> Self {
        Self::told([].into_iter())
    }

    fn told<'a>(proxies: impl Iterator<Item = (&'a str, ProxyStatus)>) -> Self {
        Self { told: proxies.map(|(_, status)| status).collect(), began: Instant::now() }
    }

    /// Mentions each change once.
    pub(crate) fn report<'a>(&mut self, proxies: impl Iterator<Item = (&'a str, ProxyStatus)>) {
        for (at, (name, status)) in proxies.enumerate() {
            self.told.resize(self.told.len().max(at + 1), ProxyStatus::Admitted);
            let news = match status {
                _ if status == self.told[at] => continue,
                ProxyStatus::Admitted => "is now in reach".into(),
                ProxyStatus::Refused(why) => format!("refuses: {why}"),
                _ if self.began.elapsed() < FIRST_ANSWER => continue,
                _ => "is not answering; still calling".into(),
            };
            self.told[at] = status;
            note(format_args!("dive: the proxy {name:?} {news}"));
        }
    }
}

/// Mentions once that writing a pcap file has stopped.
#[derive(Default)]
pub(crate) struct CaptureWatch {
    told: bool,
}

impl CaptureWatch {
    pub(crate) fn report(&mut self, error: Option<&Error>) {
        if let Some(error) = error.filter(|_| !self.told) {
            self.told = true;
            note(format_args!("dive: {error}; it ends here"));
        }
    }
}
