//! Entering and leaving a world, and telling the user how that goes.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use dive_core::{FlushStatus, GroupId};
use dive_std::{
    Cause, Config, Error, Host, Interface, InterfaceChoice, Options, Site, SiteError, Status,
    Ticket, invite, invite_open,
};

use crate::identity;
use crate::output::note;
use crate::proxy::Standings;
use crate::signals::{self, SIGNAL_DELAY};
use crate::traffic::CaptureWatch;
use crate::urls;
use crate::verbs::{Cursor, Reply, Syntax, Verb};

/// How long a flush waits for an answer.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// How long it waits for a store, which may have a large value to write, or be restarting.
const STORE_TIMEOUT: Duration = Duration::from_secs(10);
/// Looking for others ends by itself much sooner, unless nothing can be sent.
const JOIN_TIMEOUT: Duration = Duration::from_secs(10);
/// How often a waiting peer looks for trouble to report.
pub(crate) const CHECK_EVERY: Duration = Duration::from_secs(1);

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
    stored: bool,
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

/// A peer that has caught up.
pub(crate) struct Session {
    pub(crate) host: Host,
    pub(crate) assurance: Assurance,
    /// Whether a link led here, so that nothing is to be signed.
    pub(crate) is_anonymous: bool,
    /// What the user was last told.
    interface: Option<Interface>,
    cause: Cause,
    status: Status,
    proxies: Standings,
    capture: CaptureWatch,
    site_trouble: Option<String>,
    /// The visit to another site that the last reply is from.
    far: Option<Box<Session>>,
}

impl Session {
    /// Enters as a peer that others can rely on, and prints the `ready` line. Gives `None` if a
    /// signal comes first.
    pub(crate) fn stay(world: &WorldArgs, groups: Groups) -> Result<Option<Self>> {
        Self::stay_as(world.start(groups, false)?)
    }

    /// Like [`stay`](Self::stay), for a host that has just started.
    pub(crate) fn stay_as(host: Host) -> Result<Option<Self>> {
        Self::stay_after(host, |_| Ok(String::new()))
    }

    /// Like [`stay_as`](Self::stay_as), but ready only after `prepare`, which ends that line.
    pub(crate) fn stay_after(
        mut host: Host,
        prepare: impl FnOnce(&mut Host) -> Result<String>,
    ) -> Result<Option<Self>> {
        let Some(status) = catch_up(&mut host)? else {
            return Ok(None);
        };
        let ending = prepare(&mut host)?;
        let silence = host.diagnose();
        if status == Status::First && silence.cause != Cause::EmptyWorld {
            note(format_args!("dive: {silence}"));
        }
        let name = host.peer().ticket().name();
        let way = match (host.interface(), host.proxy_address()) {
            (Some(interface), _) => format!("on {}", interface.name),
            (None, Some(proxy)) => format!("via {proxy}"),
            (None, None) => "on no interface".into(),
        };
        let address = host.local_address().map(|at| format!(" at {at}")).unwrap_or_default();
        let company = match status {
            Status::First if host.world().is_empty() => "alone so far".into(),
            Status::First => format!("alone so far; entities: {}", host.world().len()),
            _ => format!("entities: {}", host.world().len()),
        };
        note(format_args!("ready in world {name:?} {way}{address}; {company}{ending}"));
        Ok(Some(Self::new(host)))
    }

    /// Enters for a moment. What is written to a world with nobody in it would be lost, so that
    /// is an error.
    pub(crate) fn visit(world: &WorldArgs, groups: Groups) -> Result<Self> {
        let mut host = world.start(groups, true)?;
        let status = catch_up(&mut host)?;
        ensure!(status.is_some(), "interrupted");
        ensure!(status != Some(Status::First), host.diagnose());
        Ok(Self::new(host))
    }

    pub(crate) fn new(host: Host) -> Self {
        let (interface, status) = (host.interface().cloned(), host.status());
        let cause = host.diagnose().cause;
        // `stay` has spoken of the proxies only if they were why nobody answered.
        let proxies = match (status, cause) {
            (Status::First, Cause::ProxySilent | Cause::ProxyRefused(_)) => {
                Standings::told(host.proxies())
            }
            _ => Standings::new(),
        };
        let (capture, assurance) = Default::default();
        Self {
            cause,
            host,
            interface,
            status,
            proxies,
            capture,
            assurance,
            is_anonymous: false,
            site_trouble: None,
            far: None,
        }
    }

    /// Runs the peer until something changes, for `timeout` at most. False means that a signal
    /// has come.
    pub(crate) fn poll(&mut self, timeout: Duration) -> Result<bool> {
        self.end_visit();
        if !signals::should_stop() {
            self.host.poll(timeout.min(CHECK_EVERY))?;
            self.report_trouble();
        }
        Ok(!signals::should_stop())
    }

    /// Like [`run`](Self::run), but at another site if the verb's path leads there.
    pub(crate) fn run_anywhere(
        &mut self,
        (syntax, operands): (&Syntax, &[String]),
        verb: Verb<'_>,
        cursor: &mut Cursor,
    ) -> Result<Reply<'_>> {
        self.end_visit();
        let Some((far, operands)) = urls::visit(self, (syntax, operands), cursor)? else {
            return self.run(verb, cursor);
        };
        let (far, verb) = (self.far.insert(far.into()), Verb::new(syntax, &operands)?);
        let place = format!("in world {:?}", far.host.peer().ticket().name());
        if !verb.writes() {
            return far.run(verb, &mut Cursor::default()).context(place);
        }
        let written = far.run(verb, &mut Cursor::default()).map(drop);
        written.and_then(|()| far.flush()).map(|()| Reply::Done).context(place)
    }

    /// What it wrote has been flushed.
    fn end_visit(&mut self) {
        self.far.take().into_iter().for_each(|far| far.host.abandon());
    }

    /// Runs a verb, and waits for whatever it promises.
    pub(crate) fn run(&mut self, verb: Verb<'_>, cursor: &mut Cursor) -> Result<Reply<'_>> {
        match verb {
            _ if self.is_anonymous => {}
            Verb::Guard { .. } => identity::assume(&mut self.host)?,
            // Where no key can be kept, a message goes unsigned.
            Verb::Post { .. } | Verb::Answer(_) => drop(identity::assume(&mut self.host)),
            _ => {}
        }
        if !verb.waits() {
            return cursor.run(verb, &mut self.host);
        }
        cursor.run(verb.clone(), &mut self.host)?;
        ensure!(catch_up(&mut self.host)?.is_some(), "interrupted");
        match verb {
            Verb::Sync { stored } if stored || self.assurance.stored => {
                self.host.flush_to_store(STORE_TIMEOUT)?
            }
            // Being alone is no error.
            Verb::Sync { .. } => drop(self.host.sync(FLUSH_TIMEOUT)?),
            Verb::Join(name) | Verb::Group { name, .. } => {
                let status = self.host.peer().group_status(GroupId::named(name));
                ensure!(status != Some(Status::Incomplete), Error::Incomplete);
            }
            _ => {}
        }
        Ok(Reply::Done)
    }

    /// Fails if this peer has writes that reach nobody, or no store if that was asked for.
    pub(crate) fn flush(&mut self) -> Result<()> {
        match self.assurance.stored {
            true => Ok(self.host.flush_to_store(STORE_TIMEOUT)?),
            false => Ok(self.host.flush(FLUSH_TIMEOUT)?),
        }
    }

    /// Flushes and leaves. It fails if the last writes reached nobody.
    pub(crate) fn leave(mut self) -> Result<()> {
        self.capture.report(self.host.capture_error());
        if self.assurance.stored {
            self.host.flush_to_store(STORE_TIMEOUT)?;
        }
        if self.host.leave_within(FLUSH_TIMEOUT)? == FlushStatus::Stranded {
            note("dive: nobody took over what this peer held for others, so that may end with it");
        }
        Ok(())
    }

    /// Mentions each trouble once. None stops the peer, since any of them may pass.
    pub(crate) fn report_trouble(&mut self) {
        let host = &self.host;
        report_interface(&mut self.interface, host.interface());
        self.proxies.report(host.proxies());
        self.capture.report(host.capture_error());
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

/// Waits for every group in view, however large. Gives `None` if a signal comes first.
pub(crate) fn catch_up(host: &mut Host) -> Result<Option<Status>> {
    let start = Instant::now();
    while !signals::should_stop() {
        match host.catch_up(SIGNAL_DELAY) {
            Err(Error::CatchUpTimedOut) => {}
            Err(
                failure @ (Error::Store { .. }
                | Error::Site { .. }
                | Error::KeyChangedMeanwhile
                | Error::KeyRetired),
            ) => return Err(failure.into()),
            Err(_) if host.status() == Status::Joining && start.elapsed() < JOIN_TIMEOUT => {}
            outcome => return Ok(Some(outcome?)),
        }
    }
    Ok(None)
}
