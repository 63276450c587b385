//! Readings of traffic as lines of JSON, for `dive top` and for a proxy's log.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use dive_core::meter::{Class, Flow, Reading, WorldTag};
use dive_core::{GroupId, Traffic};
use dive_std::{ProxyHost, socket_address};
use serde::Serialize;

use crate::output::{self, note};
use crate::signals;

/// The names of the groups, as far as they are known. Headers have only their numbers.
pub(crate) type GroupNames = BTreeMap<GroupId, String>;

pub(crate) fn parse_interval(text: &str) -> Result<Duration> {
    let seconds = text.parse()?;
    ensure!((0.1..=86_400.0).contains(&seconds), "expected from 0.1 to 86400 seconds");
    Ok(Duration::from_secs_f64(seconds))
}

pub(crate) fn class_name(class: Option<Class>) -> String {
    class.map_or("unknown".into(), |class| format!("{class:?}").to_lowercase())
}

pub(crate) fn group_number(group: GroupId) -> String {
    format!("{:010x}", group.to_number())
}

/// Displays a round trip.
pub(crate) struct Time(pub(crate) Duration);

impl Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs_f64() * 1e3 {
            millis @ ..10.0 => write!(f, "{millis:.2} ms"),
            millis => write!(f, "{millis:.0} ms"),
        }
    }
}

#[derive(Serialize)]
struct Amount {
    datagrams: u64,
    bytes: u64,
}

impl From<Traffic> for Amount {
    fn from(Traffic { datagrams, bytes }: Traffic) -> Self {
        Self { datagrams, bytes }
    }
}

#[derive(Serialize)]
struct Lossy {
    #[serde(flatten)]
    amount: Amount,
    updates: u64,
    lost: u64,
    loss: Option<f64>,
}

impl From<Flow> for Lossy {
    fn from(flow: Flow) -> Self {
        let amount = flow.traffic.into();
        Self { amount, updates: flow.expected, lost: flow.lost(), loss: flow.loss() }
    }
}

#[derive(Serialize)]
struct GroupRow<'a> {
    world: String,
    group: String,
    name: Option<&'a String>,
    #[serde(flatten)]
    flow: Lossy,
}

#[derive(Serialize)]
struct PeerRow {
    world: String,
    peer: String,
    address: SocketAddr,
    #[serde(flatten)]
    flow: Lossy,
    round_trip: Option<f64>,
}

#[derive(Serialize)]
struct Line<'a> {
    time: f64,
    seconds: f64,
    sent: Amount,
    received: Amount,
    members: Lossy,
    classes: BTreeMap<String, Amount>,
    groups: Vec<GroupRow<'a>>,
    peers: Vec<PeerRow>,
    unlisted: Amount,
    dropped: BTreeMap<&'static str, u64>,
}

/// Writes a reading as one line, in one piece.
pub(crate) fn write_line(out: &mut impl Write, of: &Reading, names: &GroupNames) -> io::Result<()> {
    let tag = |WorldTag(tag)| format!("{tag:08x}");
    let seconds = |span| Duration::from(span).as_secs_f64();
    let groups = of.groups.iter().map(|(&(world, group), &flow)| GroupRow {
        world: tag(world),
        group: group_number(group),
        name: names.get(&group),
        flow: flow.into(),
    });
    let peers = of.senders.iter().map(|sender| PeerRow {
        world: tag(sender.world),
        peer: sender.peer.to_string(),
        address: socket_address(sender.address),
        flow: sender.flow.into(),
        round_trip: sender.round_trip.map(seconds),
    });
    let line = Line {
        time: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as f64 / 1e3,
        seconds: seconds(of.span),
        sent: of.sent.into(),
        received: of.received.into(),
        members: of.members.into(),
        classes: of.classes.iter().map(|(&class, &sum)| (class_name(class), sum.into())).collect(),
        groups: groups.collect(),
        peers: peers.collect(),
        unlisted: of.unlisted.into(),
        dropped: of.dropped.iter().map(|&(reason, count)| (reason.name(), count)).collect(),
    };
    let mut bytes = Vec::new();
    output::json_line(&mut bytes, &line)?;
    out.write_all(&bytes)?;
    out.flush()
}

/// Comes due at each interval, without drifting.
pub(crate) struct Metronome {
    interval: Duration,
    due: Instant,
}

impl Metronome {
    pub(crate) fn new(interval: Duration) -> Self {
        Self { interval, due: Instant::now() + interval }
    }

    pub(crate) fn wait(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    /// Beats that were missed are not made up for.
    pub(crate) fn take_beat(&mut self) -> bool {
        let is_due = self.wait().is_zero();
        if is_due {
            self.due = (self.due + self.interval).max(Instant::now() + self.interval / 2);
        }
        is_due
    }
}

/// A proxy's log.
pub(crate) struct Log {
    path: PathBuf,
    out: Box<dyn Write>,
    beats: Metronome,
}

impl Log {
    pub(crate) fn start(path: PathBuf, interval: Duration, host: &mut ProxyHost) -> Result<Self> {
        let mut options = File::options();
        // It lists who is in each world, and where.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let out: Box<dyn Write> = if path.as_os_str() == "-" {
            Box::new(io::stdout())
        } else {
            let file = options.append(true).create(true).open(&path);
            Box::new(file.with_context(|| format!("cannot write the log {path:?}"))?)
        };
        host.set_metering(true);
        Ok(Self { path, out, beats: Metronome::new(interval) })
    }

    pub(crate) fn wait(&self) -> Duration {
        self.beats.wait()
    }

    /// Writes a line if one is due, or the proxy is stopping. A failure ends only the log.
    pub(crate) fn keep(mut self, host: &mut ProxyHost) -> Option<Self> {
        if (self.beats.take_beat() || signals::should_stop())
            && let Err(error) = write_line(&mut self.out, &host.read_meter()?, &GroupNames::new())
        {
            note(format_args!("dive: cannot write the log {:?}: {error}; it ends here", self.path));
            host.set_metering(false);
            return None;
        }
        Some(self)
    }
}
