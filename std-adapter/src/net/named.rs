//! The proxies that the user named, whose names may come to mean other addresses.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use dive_core::{Address, ProxyStatus};

use super::{address, reachable};

/// How often the name of a proxy that does not admit this machine is looked up again.
const LOOK_EVERY: Duration = Duration::from_secs(2);

pub(super) struct Named {
    pub(super) name: String,
    /// One at most of each IP version, since it may listen on only one.
    pub(super) addresses: Vec<Address>,
    /// The system's resolver blocks, so it gets a thread.
    looking: Option<JoinHandle<io::Result<Vec<SocketAddr>>>>,
    /// Never, if the name is an address.
    look_at: Option<Instant>,
}

impl Named {
    pub(super) fn new(name: &str, addresses: Vec<Address>) -> Self {
        let look_at = name.parse::<SocketAddr>().is_err().then(|| Instant::now() + LOOK_EVERY);
        Self { name: name.into(), addresses, looking: None, look_at }
    }

    /// One whose name is only for people.
    #[cfg(feature = "sites")]
    pub(super) fn fixed(name: &str, address: Address) -> Self {
        Self { look_at: None, ..Self::new(name, vec![address]) }
    }

    /// The best that any of its addresses has said.
    pub(super) fn status(&self, of: impl Fn(Address) -> Option<ProxyStatus>) -> ProxyStatus {
        let all = self.addresses.iter().filter_map(|&address| of(address));
        all.max_by_key(|&status| hopefulness(status)).unwrap_or(ProxyStatus::Silent)
    }

    /// Starts a look-up if one is due, and gives what an earlier one has found.
    pub(super) fn look_again(
        &mut self,
        now: Instant,
        of: impl Fn(Address) -> Option<ProxyStatus>,
    ) -> Option<Vec<SocketAddr>> {
        if self.looking.is_none() && self.look_at? <= now {
            self.look_at = Some(now + LOOK_EVERY);
            if self.status(of) != ProxyStatus::Admitted {
                let (name, thread) = (self.name.clone(), thread::Builder::new());
                self.looking =
                    thread.name("dive-look-up".into()).spawn(move || callable(&name)).ok();
            }
        }
        self.looking.take_if(|thread| thread.is_finished())?.join().ok()?.ok()
    }
}

/// Orders what proxies say, from worst to best.
pub(crate) fn hopefulness(status: ProxyStatus) -> u8 {
    match status {
        ProxyStatus::Admitted => 2,
        ProxyStatus::Refused(_) => 1,
        _ => 0,
    }
}

/// The error for a name that no later look-up can find.
fn misspelt(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, why)
}

/// The addresses at which to call `name`.
pub(crate) fn callable(name: &str) -> io::Result<Vec<SocketAddr>> {
    let found = look_up(name)?;
    match found.iter().any(|to| to.port() == 0) {
        true => Err(misspelt("its port cannot be 0")),
        false => Ok(found.into_iter().map(reachable).collect()),
    }
}

/// The system's favourite address for `name`, and then its favourite of the other IP version.
pub(super) fn look_up(name: &str) -> io::Result<Vec<SocketAddr>> {
    let parts = name.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port): (_, u16) = parts.ok_or_else(|| misspelt("it must look like HOST:PORT"))?;
    // The resolver knows zones by name, as in `[fe80::1%eth0]`, but not brackets.
    let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    // The core's form makes an IPv4-mapped address plain IPv4.
    let mut all =
        (host, port).to_socket_addrs()?.map(|found| address::from_core(address::to_core(found)));
    let first = all.next().ok_or_else(|| io::Error::other("its host has no address"))?;
    Ok([first].into_iter().chain(all.find(|other| other.is_ipv6() != first.is_ipv6())).collect())
}
