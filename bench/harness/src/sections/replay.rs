//! Finding recordings, and two peers in virtual time to play them between.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bench_libdive::Host;
use dive_core::wire::{Class, Header};
use dive_core::{Duration, Editor, Instant, Peer};
use trials::Meter;

/// Time for the peers to meet, and for whatever follows the last sample.
pub const QUIET: Duration = Duration::from_secs(10);
/// Peers that need more exchanges than this for one wait are stuck.
const MOST_EXCHANGES: usize = 1_000_000;

/// The files of one kind in `$DIVE_DATA/motion`.
pub fn recordings(kind: &str) -> Result<Vec<PathBuf>> {
    let project = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    let data = std::env::var_os("DIVE_DATA").unwrap_or("../shared/data".into());
    let folder = project.join(data).join("motion");
    let advice = || format!("no .{kind} recordings in {}; set DIVE_DATA", folder.display());
    let entries = folder.read_dir().with_context(advice)?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == kind));
    paths.sort();
    ensure!(!paths.is_empty(), advice());
    Ok(paths)
}

/// A writer and its reader, on a link that neither loses nor delays.
pub struct Link {
    pub now: Instant,
    pub writer: Host<Peer>,
    pub reader: Host<Peer>,
    pub traffic: Traffic,
}

/// What has been sent since setting up.
#[derive(Default)]
pub struct Traffic {
    /// The writer's datagrams, and the updates among them.
    pub sent: f64,
    pub updates: f64,
    pub both_ways: Meter,
}

impl Link {
    /// Lets the peers meet, with what `set_up` makes at the writer.
    pub fn new<T>(set_up: impl FnOnce(&mut Editor<'_>) -> Result<T>) -> Result<(Self, T)> {
        let now = Instant::ZERO;
        let (mut writer, reader) = (Host::<Peer>::new(1, now)?, Host::new(2, now)?);
        let made = set_up(&mut writer.peer.edit(now))?;
        let mut link = Self { now, writer, reader, traffic: Traffic::default() };
        link.wait_until(now + QUIET)?;
        link.traffic = Traffic::default();
        Ok((link, made))
    }

    /// Writes at `time`, and carries what is sent at once.
    pub fn write(
        &mut self,
        time: Instant,
        write: impl FnOnce(&mut Editor<'_>) -> Result<(), dive_core::Error>,
    ) -> Result<()> {
        self.wait_until(time)?;
        write(&mut self.writer.peer.edit(time))?;
        self.wait_until(time)
    }

    /// Carries everything that either peer has to send by `end`.
    pub fn wait_until(&mut self, end: Instant) -> Result<()> {
        let Self { now, writer, reader, traffic } = self;
        for _ in 0..MOST_EXCHANGES {
            writer.transmit(*now);
            for datagram in writer.datagrams() {
                traffic.sent += 1.0;
                traffic.updates +=
                    f64::from(Header::read(datagram).is_ok_and(|h| h.class == Class::Update));
                traffic.both_ways.count_message(datagram.len());
            }
            reader.receive(*now, writer);
            reader.transmit(*now);
            reader.datagrams().for_each(|datagram| traffic.both_ways.count_message(datagram.len()));
            writer.receive(*now, reader);
            let deadline = writer.peer.deadline().min(reader.peer.deadline());
            if deadline > end {
                *now = end;
                return Ok(());
            }
            *now = deadline.max(*now);
        }
        bail!("the peers' deadline stays at {now:?}")
    }
}
