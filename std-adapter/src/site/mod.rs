//! Sites: a proxy and a TLS listener at one address, and the clients that call them.
//!
//! TLS says who may enter, brings the ticket, and carries the proxy's frames where UDP does not.
//! The world itself is sealed as ever, so it goes on between peers when its site has gone.

#[cfg(feature = "authority")]
mod authority;
mod call;
mod certificates;
mod error;
mod line;
mod listener;
mod message;
mod policy;
mod stream;
mod visit;

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use dive_core::proxy::ProxyConfig;
use dive_core::{Config, Ticket};

#[cfg(feature = "authority")]
pub use self::authority::{Holder, certify};
pub(crate) use self::call::ticket_from;
pub use self::certificates::trust_site;
pub use self::error::{CertificateFault, SiteError};
pub(crate) use self::line::{Line, Word};
use self::listener::Listener;
use self::policy::Policy;
use crate::reactor::Reactor;
use crate::{Entrance, Error, Host, Options, ProxyHost, Waker};

/// From connecting to being admitted, at either end.
const HANDSHAKE_TIME: Duration = Duration::from_secs(5);
const MAX_NOTICES: usize = 256;

/// The settings of a [`Site`]. Start from [`SiteConfig::new`] and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SiteConfig {
    /// The directory of `site.crt` and `site.key`, and of `authority.crt` if it is to admit the
    /// clients of that authority.
    pub certificates: PathBuf,
    /// Proxies to link to, each a `HOST:PORT`.
    pub links: Vec<String>,
    /// More of them, which clients are also told to use while the site is down.
    pub fallbacks: Vec<String>,
    /// Whether to serve the local network too, as it does by default.
    pub multicast: bool,
    /// How many TLS clients it admits: 512 by default. Each takes a file descriptor.
    pub max_clients: usize,
}

impl SiteConfig {
    /// The defaults, with the certificates in this directory.
    pub fn new(certificates: impl Into<PathBuf>) -> Self {
        let (certificates, links, fallbacks) = (certificates.into(), Vec::new(), Vec::new());
        Self { certificates, links, fallbacks, multicast: true, max_clients: 512 }
    }
}

/// What has happened at a site, for its log.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum SiteNotice {
    /// A client came from this address, with a certificate for this name or else with a ticket.
    Admitted { from: SocketAddr, name: Option<String> },
    /// A client was turned away, or turned the site away.
    Refused { from: SocketAddr, cause: SiteError },
    /// The world's key has changed, and every client must call again.
    KeyChanged,
    /// Something that the site goes on in spite of.
    Trouble(Error),
}

impl fmt::Display for SiteNotice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admitted { from, name: Some(name) } => write!(f, "admitted {name:?} from {from}"),
            Self::Admitted { from, name: None } => write!(f, "admitted a ticket from {from}"),
            Self::Refused { from, cause } => write!(f, "no entry from {from}: {cause}"),
            Self::KeyChanged => f.write_str("the world's key has changed"),
            Self::Trouble(error) => error.fmt(f),
        }
    }
}

/// One world's proxy and TLS listener, at the same port, each on a thread that ends when this is
/// dropped. With a [peer](Self::start_peer) that holds the world, they make a site.
pub struct Site {
    address: SocketAddr,
    entrance: Entrance,
    multicast: bool,
    takes_certificates: bool,
    notices: Receiver<SiteNotice>,
    is_dropped: Arc<AtomicBool>,
    threads: Vec<(JoinHandle<Result<(), Error>>, Waker)>,
}

impl Site {
    /// Starts to serve the world of `ticket` at `listen`, a `HOST:PORT`. `options` say where its
    /// island is.
    ///
    /// A sealed world's key is given to clients with certificates only if the ticket is the
    /// user's own [by name](Ticket::is_by_name). The site then follows changes of that key.
    pub fn start(
        listen: &str,
        ticket: &Ticket,
        config: SiteConfig,
        options: &Options,
    ) -> Result<Self, Error> {
        let policy = Policy::new(ticket, &config)?;
        let mut settings = ProxyConfig::new(policy.admission()?);
        settings.multicast = config.multicast;
        // Each client calls by UDP, in each IP version, and through TLS.
        settings.max_clients = settings.max_clients.max(config.max_clients.saturating_mul(4));
        let via = [&config.links[..], &config.fallbacks].concat();
        let options = Options { via, pcap: None, ..options.clone() };
        let mut reactor = Reactor::new().map_err(Error::io("make a poller"))?;
        let bind = || {
            let proxy = ProxyHost::start(listen, settings.clone(), options.clone())?;
            let socket = Listener::bind(proxy.local_address(), &reactor);
            Ok((socket.map_err(|cause| Error::Listen { address: listen.into(), cause })?, proxy))
        };
        // The port that the system chose for UDP may be taken for TCP.
        let tries = if listen.ends_with(":0") { 8 } else { 1 };
        let (socket, mut proxy) =
            (1..tries).fold(bind(), |bound, _| bound.or_else(|_: Error| bind()))?;

        let (notify, notices) = mpsc::sync_channel(MAX_NOTICES);
        let mut site = Self {
            address: proxy.local_address(),
            entrance: proxy.entrance(),
            multicast: config.multicast,
            takes_certificates: !policy.credentials.authorities.is_empty(),
            notices,
            is_dropped: Arc::default(),
            threads: Vec::new(),
        };
        let ((admit, admissions), proxy_waker) = (mpsc::channel(), proxy.waker());
        let ways = (proxy.entrance(), notify.clone());
        let mut listener = Listener::new((socket, config.max_clients), policy, ways);
        site.spawn("dive site proxy", proxy.waker(), move || {
            admissions.try_iter().for_each(|admission| proxy.set_admission(admission));
            match proxy.poll(Duration::MAX) {
                // Clients choose the groups, and must not be able to stop the proxy.
                Err(error @ Error::Memberships { .. }) => {
                    _ = notify.try_send(SiteNotice::Trouble(error))
                }
                polled => drop(polled?),
            }
            Ok(())
        })?;
        site.spawn("dive site listener", reactor.waker(), move || {
            let before = listener.policy.revision();
            let has_new_key = listener.policy.follow_key();
            if listener.policy.revision() != before {
                let _ = admit.send(listener.policy.admission()?);
                proxy_waker.wake();
            }
            if has_new_key {
                listener.on_new_key();
            }
            listener.turn(&mut reactor).map_err(Error::io("wait for clients"))
        })?;
        Ok(site)
    }

    /// Starts the peer that holds the world for this site. `start` is [`Host::start`], or the like.
    pub fn start_peer(
        &self,
        (mut config, mut options): (Config, Options),
        start: impl FnOnce(Config, Options) -> Result<Host, Error>,
    ) -> Result<Host, Error> {
        match self.multicast {
            true => config.ticket = config.ticket.with_proxy(&self.address.to_string())?,
            false => options.via.insert(0, self.address.to_string()),
        }
        let mut host = start(config, options)?;
        // A firewall may block UDP even within the machine. No client has port 0.
        let from = SocketAddr::new(self.address.ip(), 0);
        self.entrance.take_in(from, host.call_by_conduit("within this site"));
        Ok(host)
    }

    /// Where it listens, for both TCP and UDP.
    pub fn local_address(&self) -> SocketAddr {
        self.address
    }

    /// Whether it admits by certificate, as well as by ticket.
    pub fn takes_certificates(&self) -> bool {
        self.takes_certificates
    }

    /// The oldest notice, of the 256 that are kept. An error means that a part of the site has
    /// stopped, and is given once.
    pub fn next_notice(&mut self) -> Result<Option<SiteNotice>, Error> {
        if let Some(at) = self.threads.iter().position(|(thread, _)| thread.is_finished()) {
            let ended = self.threads.remove(at).0.join();
            ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(self.notices.try_recv().ok())
    }

    fn spawn(
        &mut self,
        name: &str,
        waker: Waker,
        mut turn: impl FnMut() -> Result<(), Error> + Send + 'static,
    ) -> Result<(), Error> {
        let is_dropped = self.is_dropped.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            while !is_dropped.load(Ordering::Acquire) {
                turn()?;
            }
            Ok(())
        });
        self.threads.push((thread.map_err(Error::io("start a thread"))?, waker));
        Ok(())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.is_dropped.store(true, Ordering::Release);
        for (thread, waker) in self.threads.drain(..) {
            waker.wake();
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Site").field("address", &self.address).finish_non_exhaustive()
    }
}
