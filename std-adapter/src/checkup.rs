//! Looking for everything that keeps this machine from a world, as `dive doctor` does.

use std::time::Duration;
use std::{fmt, thread};

use dive_core::{Config, DropReason, GroupId, ProxyStatus, Status, Ticket};

use crate::net::system;
use crate::trouble::{Fix, HEADERS, Trouble};
use crate::{Blockage, Cause, Error, Host, Interface, InterfaceChoice, Options, Refusal};
use crate::{invite_open, silence};

/// Each round calls the roll, waits this long, probes the paths and waits again.
const HALF_ROUND: Duration = Duration::from_millis(100);
/// Enough for six ticks of the world's clock. Without a world, only proxies have to answer.
const ROUNDS: usize = 15;
const ROUNDS_ALONE: usize = 6;
/// How many other interfaces and IP versions are listened to.
const MAX_LOOKOUTS: usize = 32;
/// A visitor that is full stops fetching the world, of which nothing is needed here.
const MEMORY: usize = 2 << 20;
/// A receive buffer below the first is smaller than any system's default. One below the second
/// holds less than a busy world sends while a process waits for its turn.
const TINY_BUFFER: usize = 128 << 10;
const SMALL_BUFFER: usize = 1 << 20;

/// One thing that is wrong, and what to do. It displays as a few lines for a person.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong.
    pub cause: Cause,
    /// False for a warning: the world can be used all the same.
    pub is_fault: bool,
    /// The cause as a sentence, with its particulars.
    pub problem: String,
    /// What to do, in words.
    pub fix: String,
    /// A shell command that does it, as root on Linux.
    pub command: Option<String>,
    /// Options of the `dive` command that do it instead.
    pub options: Option<String>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rank = if self.is_fault { "fault" } else { "warning" };
        write!(f, "{rank} ({}): {}\n  fix: {}", self.cause.name(), self.problem, self.fix)?;
        let ways = [("as root", &self.command), ("with the options", &self.options)];
        let mut ways = ways.iter().filter_map(|(how, what)| Some((how, what.as_ref()?)));
        ways.try_for_each(|(how, what)| write!(f, "\n  {how}: {what}"))
    }
}

/// What a few seconds as a visitor show of this machine's way to a world. It writes nothing there,
/// and on interfaces other than the one that a peer would use, it only listens.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Checkup {
    /// The interface that a peer would use.
    pub interface: Option<Interface>,
    /// How many other peers were heard.
    pub peers: usize,
    /// The longest round trip to any of them.
    pub round_trip: Option<Duration>,
    /// What is wrong, faults first.
    pub findings: Vec<Finding>,
}

impl Checkup {
    /// Examines the way that a peer with these settings would take, for three seconds.
    pub fn of_world(config: Config, options: Options) -> Result<Self, Error> {
        Ok(Visit::make(config, options, true)?.judge())
    }

    /// Examines what needs no world: interface, route, MTU, buffers, and any proxies in `options`.
    pub fn of_machine(options: Options) -> Result<Self, Error> {
        let nowhere = Ticket::open(&format!("checkup {}", std::process::id()))?;
        let ticket = match options.via.is_empty() {
            true => nowhere,
            false => invite_open(nowhere.name())?,
        };
        Ok(Visit::make(Config::new(ticket), options, false)?.judge())
    }

    /// Whether there is no fault. There may be warnings.
    pub fn is_healthy(&self) -> bool {
        !self.findings.iter().any(|finding| finding.is_fault)
    }

    fn add(&mut self, trouble: &Trouble, is_fault: bool) {
        let (cause, Fix { words, command, options }) = (trouble.cause(), trouble.fix());
        let problem = trouble.to_string();
        if self.findings.iter().all(|found| found.problem != problem) {
            self.findings.push(Finding { cause, is_fault, problem, fix: words, command, options });
        }
    }

    fn has(&self, cause: Cause) -> bool {
        self.findings.iter().any(|finding| finding.cause == cause)
    }
}

/// A visitor that has been in the world, and the peers that listened elsewhere meanwhile.
struct Visit {
    /// Or why it could not start.
    host: Result<Host, Trouble>,
    lookouts: Vec<Host>,
    options: Options,
    max_datagram: usize,
    has_world: bool,
}

impl Visit {
    fn make(mut config: Config, options: Options, has_world: bool) -> Result<Self, Error> {
        (config.visitor, config.all_groups, config.memory_budget) = (true, false, MEMORY);
        let host = match Host::start(config.clone(), options.clone()) {
            Ok(host) => Ok(host),
            Err(Error::ProxyAddress { proxy, cause }) => {
                Err(Trouble::ProxySilent(proxy, Some(cause.to_string())))
            }
            Err(
                error @ (Error::InterfaceMissing { .. }
                | Error::InterfaceUnusable { .. }
                | Error::Multicast { .. }),
            ) => Err(Trouble::InterfaceUnusable(error.to_string(), None)),
            Err(error) => return Err(error),
        };
        let (lookouts, max_datagram) = (Vec::new(), config.max_datagram);
        let mut visit = Self { host, lookouts, options, max_datagram, has_world };
        if has_world
            && config.multicast
            && visit.options.via.is_empty()
            && visit.options.relay.is_none()
        {
            visit.post_lookouts(config)?;
        }
        let rounds = if has_world { ROUNDS } else { ROUNDS_ALONE };
        for step in [Host::call_roll, Host::probe_paths].repeat(rounds) {
            match &mut visit.host {
                Ok(host) => {
                    step(host);
                    host.run_until(HALF_ROUND, |_| false)?;
                }
                Err(_) if visit.lookouts.is_empty() => break,
                Err(_) => thread::sleep(HALF_ROUND),
            }
            visit.lookouts.iter_mut().try_for_each(Host::listen)?;
        }
        Ok(visit)
    }

    fn post_lookouts(&mut self, mut config: Config) -> Result<(), Error> {
        // A ticket's proxies would be looked up again for each.
        let (name, key) = (config.ticket.name(), config.ticket.key());
        config.ticket = key.map_or_else(|| Ticket::open(name), |key| Ticket::sealed(name, key))?;
        let way = |on: &Interface| (on.address.is_ipv6() != self.options.ipv6, on.name.clone());
        let mut ways: Vec<_> = system::interfaces().iter().map(way).collect();
        ways.sort();
        ways.dedup();
        let used = self.host.as_ref().ok().and_then(Host::interface).map(way);
        for (is_other_version, name) in
            ways.into_iter().filter(|way| Some(way) != used.as_ref()).take(MAX_LOOKOUTS)
        {
            let (interface, ipv6) =
                (InterfaceChoice::Name(name), self.options.ipv6 != is_other_version);
            let options =
                Options { interface, ipv6, hops: self.options.hops, ..Options::default() };
            // An interface that cannot be joined has no peers to be found.
            if let Ok(mut lookout) = Host::start(config.clone(), options) {
                // It is never sent, but from now on the peer notes whom it hears.
                lookout.call_roll();
                self.lookouts.push(lookout);
            }
        }
        Ok(())
    }

    fn judge(&self) -> Checkup {
        let mut checkup = Checkup::default();
        match &self.host {
            Ok(host) => {
                let round_trips = host.peer().neighbours().filter_map(|other| other.round_trip);
                checkup.round_trip = round_trips.max().map(Into::into);
                checkup.peers = host.peer().neighbours().count();
                checkup.interface = host.interface().cloned();
                self.judge_interface(host, &mut checkup);
                self.judge_company(host, &mut checkup);
            }
            Err(Trouble::InterfaceUnusable(error, _)) => {
                checkup.add(&Trouble::InterfaceUnusable(error.clone(), self.elsewhere()), true);
            }
            Err(trouble) => checkup.add(trouble, true),
        }
        if let Ok(granted @ ..SMALL_BUFFER) = system::granted_buffer() {
            checkup.add(&Trouble::SmallBuffers(granted), granted < TINY_BUFFER);
        }
        checkup.findings.sort_by_key(|finding| !finding.is_fault);
        checkup
    }

    fn judge_interface(&self, host: &Host, checkup: &mut Checkup) {
        let is_alone = checkup.peers == 0;
        if host.local_address().is_none() && !is_admitted(host) {
            checkup.add(&Trouble::InterfaceDown, true);
        }
        if let Some(used) = host.interface().cloned() {
            let group = self.options.address_of(host.peer().ticket().channel(GroupId::WORLD));
            let is_guess = self.options.interface == InterfaceChoice::Automatic
                && group.is_ipv4()
                && system::source_for(group).is_err();
            match (host.network().multicast_error(), self.elsewhere()) {
                (Some(error), _) => {
                    checkup.add(&Trouble::MulticastRefused(used, error), !is_admitted(host));
                }
                (_, Some(found))
                    if is_guess && found.address.is_ipv4() && !found.address.is_loopback() =>
                {
                    checkup.add(&Trouble::Unrouted { used, found: Some(found) }, is_alone);
                }
                (_, Some(found)) => checkup.add(&Trouble::WorldElsewhere { used, found }, is_alone),
                // Sending needs no route, so a guess that finds the world is as good as one.
                _ if is_guess && is_alone => {
                    checkup.add(&Trouble::Unrouted { used, found: None }, false)
                }
                _ => {}
            }
        }
        let to_proxy = host.proxy_address().and_then(|proxy| system::source_for(proxy).ok());
        let to_proxy = system::interfaces().into_iter().find(|on| Some(on.address) == to_proxy);
        let needed = self.max_datagram + HEADERS;
        for interface in host.interface().cloned().into_iter().chain(to_proxy) {
            if let Some(mtu) = system::mtu(&interface).filter(|&mtu| mtu < needed) {
                checkup.add(&Trouble::InterfaceMtu { interface, mtu, needed }, true);
            }
        }
    }

    fn judge_company(&self, host: &Host, checkup: &mut Checkup) {
        let (peer, is_admitted) = (host.peer(), is_admitted(host));
        for trouble in silence::mismatches(peer) {
            // Beside peers that can be read, these are another user's world, or damage.
            if checkup.peers == 0 || trouble != Trouble::Mismatch(DropReason::Unauthentic) {
                checkup.add(&trouble, checkup.peers == 0);
            }
        }
        for trouble in silence::proxies(peer, host.network()) {
            // A proxy that refuses a made-up world may well admit a real one.
            let is_moot = !self.has_world && trouble.cause() == Cause::ProxyRefused(Refusal::Token);
            checkup.add(&explain(host, trouble), !is_admitted && !is_moot);
        }
        // What this machine is known to do needs no second finding from the far end.
        let is_refused = host.network().multicast_error().is_some();
        for trouble in silence::paths(peer) {
            match trouble.cause() {
                Cause::PathMtu if checkup.has(Cause::InterfaceMtu) => {}
                Cause::Blocked(Blockage::MulticastOut) if is_refused => {}
                Cause::Blocked(Blockage::MulticastIn | Blockage::MulticastOut) => {
                    checkup.add(&trouble, !is_admitted);
                }
                _ => checkup.add(&trouble, true),
            }
        }
        // Other visitors answer too, but they hold no world.
        let is_empty = checkup.peers == 0 || host.status() == Status::First;
        if self.has_world && is_empty && checkup.is_healthy() {
            checkup.add(&Trouble::EmptyWorld, true);
        }
    }

    /// Another interface on which peers were heard that the visitor did not meet.
    fn elsewhere(&self) -> Option<Interface> {
        let host = self.host.as_ref().ok().map(Host::peer);
        let met: Vec<_> = host.iter().flat_map(|h| h.neighbours()).map(|n| n.peer).collect();
        let heard_nothing =
            met.is_empty() && host.is_none_or(|h| silence::mismatches(h).count() == 0);
        let strangers =
            |on: &&Host| on.peer().neighbours().any(|n| met.binary_search(&n.peer).is_err());
        let unreadable = |on: &&Host| heard_nothing && silence::mismatches(on.peer()).count() > 0;
        let found = self.lookouts.iter().find(strangers);
        found.or_else(|| self.lookouts.iter().find(unreadable))?.interface().cloned()
    }
}

/// They have written nothing, and leaving would make the lookouts send.
impl Drop for Visit {
    fn drop(&mut self) {
        let host = std::mem::replace(&mut self.host, Err(Trouble::EmptyWorld));
        self.lookouts.drain(..).chain(host).for_each(Host::abandon);
    }
}

/// Whether a proxy that was named carries the world, whatever multicast does.
fn is_admitted(host: &Host) -> bool {
    host.proxies().any(|(_, status)| status == ProxyStatus::Admitted)
}

/// Adds what this machine knows of why a proxy is silent.
fn explain(host: &Host, trouble: Trouble) -> Trouble {
    let Trouble::ProxySilent(name, _) = trouble else { return trouble };
    let routes: Vec<_> =
        host.network().wide().addresses_of(&name).map(system::source_for).collect();
    let why = match &routes[..] {
        [] => Some("its name has no address".into()),
        _ if routes.iter().all(Result::is_err) => Some("there is no route to it".into()),
        // The last refusal may have been of something for another.
        _ if host.interface().is_some() || host.proxies().count() > 1 => None,
        _ => host.network().send_error().map(|error| Trouble::CannotSend(error).to_string()),
    };
    Trouble::ProxySilent(name, why)
}
