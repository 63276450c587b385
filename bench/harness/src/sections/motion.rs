//! What dead reckoning saves on real recordings, and what a reader loses by it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bench_libdive::Host;
use dive_core::wire::{Class, Header};
use dive_core::{Duration, EntityId, Frame, Instant, Peer, Pose, Tolerance};
use dive_recordings::Recording;

use crate::row::{Row, Target};

const METRES: f64 = 0.01;
const DEGREES: f64 = 1.0;
/// Time for the peers to meet, and for whatever follows the last sample.
const QUIET: Duration = Duration::from_secs(10);
/// Peers that need more exchanges than this for one wait are stuck.
const MOST_EXCHANGES: usize = 1_000_000;

pub fn rows() -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for path in recordings()? {
        eprintln!("measuring {}", path.display());
        rows.extend(measure(&path).with_context(|| path.display().to_string())?);
    }
    Ok(rows)
}

fn recordings() -> Result<Vec<PathBuf>> {
    let project = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    let data = std::env::var_os("DIVE_DATA").unwrap_or("../shared/data".into());
    let folder = project.join(data).join("motion");
    let advice = || format!("no recordings in {}; set DIVE_DATA", folder.display());
    let entries = folder.read_dir().with_context(advice)?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "txt"));
    paths.sort();
    ensure!(!paths.is_empty(), advice());
    Ok(paths)
}

fn measure(path: &Path) -> Result<[Row; 6]> {
    let recording = Recording::open(path).map_err(anyhow::Error::msg)?;
    let (mut link, mut idle) = (Link::new()?, Link::new()?);
    let (start, mut last) = (link.now, Pose::IDENTITY);
    let (mut metres, mut degrees) = (0.0_f64, 0.0_f64);
    for frame in recording.frames() {
        let sample = frame.samples().next().context("it has no track")?;
        last = Pose::new(sample.position.unwrap_or_default(), sample.rotation.unwrap_or_default());
        let seen = link.play(start + frame.time.into(), last)?;
        let [seen_turn, turn] = [seen, last].map(|pose| pose.rotation.as_dquat().normalize());
        metres = metres.max(seen.position.distance(last.position));
        degrees = degrees.max(seen_turn.angle_between(turn).to_degrees());
    }
    link.wait_until(link.now + QUIET)?;
    idle.wait_until(link.now)?;
    ensure!(link.seen()? == last, "the reader did not end on the last pose");

    let (samples, sent) = (recording.frames().len() as f64, link.sent - idle.sent);
    let name = path.file_stem().unwrap_or_default().display();
    let row = |figure, unit, value: f64| {
        Row::new(format!("dead reckoning, {name}: {figure}"), unit, value)
    };
    Ok([
        row("samples", "", samples),
        row("datagrams", "", sent),
        row("saving, all datagrams", "×", samples / sent).target(Target::AtLeast(8.0)),
        row("saving, updates alone", "×", samples / link.updates),
        row("greatest error of position", "mm", metres * 1e3).target(Target::AtMost(METRES * 1e3)),
        row("greatest error of rotation", "°", degrees).target(Target::AtMost(DEGREES)),
    ])
}

/// A writer of one entity and its reader, on a link that neither loses nor delays.
struct Link {
    now: Instant,
    writer: Host<Peer>,
    reader: Host<Peer>,
    entity: EntityId,
    /// The writer's datagrams since setting up, and the updates among them.
    sent: f64,
    updates: f64,
}

impl Link {
    fn new() -> Result<Self> {
        let now = Instant::ZERO;
        let (mut writer, reader) = (Host::<Peer>::new(1, now)?, Host::new(2, now)?);
        let mut editor = writer.peer.edit(now);
        let entity = editor.ensure_path("/tracker")?;
        editor.set_tolerance(entity, Tolerance::new(METRES, DEGREES))?;
        let mut link = Self { now, writer, reader, entity, sent: 0.0, updates: 0.0 };
        link.wait_until(now + QUIET)?;
        Ok(Self { sent: 0.0, updates: 0.0, ..link })
    }

    /// Writes a sample at its time, and returns where the reader then has the entity.
    fn play(&mut self, time: Instant, sample: Pose) -> Result<Pose> {
        self.wait_until(time)?;
        self.writer.peer.edit(time).set_pose(self.entity, sample)?;
        self.wait_until(time)?;
        self.seen()
    }

    fn seen(&self) -> Result<Pose> {
        let peer = &self.reader.peer;
        let time = peer.world_time_at(self.now).context("the reader has no world time")?;
        let location = peer.world().entity(self.entity).and_then(|e| e.locate(time, Frame::Parent));
        Ok(location.context("the reader lacks the entity")?.transform.pose)
    }

    /// Carries everything that either peer has to send by `end`.
    fn wait_until(&mut self, end: Instant) -> Result<()> {
        let Self { now, writer, reader, .. } = self;
        for _ in 0..MOST_EXCHANGES {
            writer.transmit(*now);
            for datagram in writer.datagrams() {
                self.sent += 1.0;
                self.updates +=
                    f64::from(Header::read(datagram).is_ok_and(|h| h.class == Class::Update));
            }
            reader.receive(*now, writer);
            reader.transmit(*now);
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
