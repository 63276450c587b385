//! `dive play`: feeding a recording into a world.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use dive_core::{Editor, EntityId, Error, Pose, Precision, Quat, Tolerance, WorldTime, check_name};
use dive_recordings::{Frame, Recording, Track};
use indicatif::{ProgressBar, ProgressStyle};

use crate::output::{self, note};
use crate::session::{Groups, Session, WorldArgs};
use crate::verbs::Cursor;

/// What `--precision` allows a rotation, unless it says.
const DEFAULT_DEGREES: f64 = 0.01;
/// The share of `--tolerance` that rounding may take. More would send poses that stray at once.
const ROUNDING_SHARE: f64 = 0.25;
/// A world clock that is this far from ours has been set, as when two worlds merge.
const CLOCK_STEP: Duration = Duration::from_secs(1);

/// How far a position and a rotation may be out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Leeway {
    metres: f64,
    degrees: f64,
}

#[derive(Args)]
pub(crate) struct Play {
    #[command(flatten)]
    world: WorldArgs,
    /// TUM text, CSV with a header, or BVH
    file: PathBuf,
    /// The entity to move, or to put the skeleton under; it is made if need be
    #[arg(long, value_name = "PATH", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    at: String,
    /// How many times faster than recorded; at max, only the last pose is sure to arrive
    #[arg(long, value_name = "X|max", default_value = "1", value_parser = parse_speed)]
    speed: f64,
    /// Round positions by up to this, and rotations by up to DEGREES or 0.01, to halve the bytes
    #[arg(long, value_name = "METRES[,DEGREES]", value_parser = parse_precision)]
    precision: Option<Leeway>,
    /// Send a pose only when the readers' prediction would be out by more than this
    #[arg(long, value_name = "METRES,DEGREES", value_parser = parse_tolerance)]
    tolerance: Option<Leeway>,
}

impl Play {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        let recording = self.read().with_context(|| self.file.display().to_string())?;
        let Some(mut session) = Session::stay(&self.world, Groups::All)? else {
            return Ok(());
        };
        let cast = self.cast(&mut session.host.edit(), recording.tracks());
        let cast = cast.with_context(|| format!("cannot make {}", self.at))?;

        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} frames, {eta} left")?;
        let progress = ProgressBar::new(recording.frames().len() as u64).with_style(style);
        let mut schedule = Schedule::start(&mut session);
        for frame in recording.frames() {
            // Nothing is sent before the first frame, so that entities appear in their places.
            let is_first = progress.position() == 0;
            let due = Duration::try_from_secs_f64(frame.time.as_secs_f64() / self.speed);
            let due = due.unwrap_or(Duration::MAX);
            if !is_first && !schedule.wait(&mut session, due)? {
                break;
            }
            let mut editor = session.host.edit();
            // Waking late must not move a sample in time, or predictions would be out by the
            // way that it goes meanwhile.
            if self.speed.is_finite() {
                editor.backdate(schedule.origin + due.into());
            }
            let written = editor.transaction(|editor| {
                if is_first {
                    rest(editor, &cast, recording.tracks())?;
                    cast.iter().try_for_each(|&id| editor.set_tolerance(id, self.tolerance()))?;
                }
                pose(editor, &cast, frame)
            });
            written.with_context(|| format!("cannot move {}", self.at))?;
            progress.inc(1);
        }
        let (frames, seconds) = (progress.position(), schedule.start.elapsed().as_secs_f64());
        progress.finish_and_clear();
        session.leave()?;

        if json {
            let mut out = output::stdout();
            let summary = serde_json::json!({"frames": frames, "entities": cast.len()});
            output::json_line(&mut out, &summary)?;
            out.flush()?;
        }
        note(format_args!(
            "played {frames} of {} frames in {seconds:.1} s",
            recording.frames().len()
        ));
        Ok(())
    }

    fn read(&self) -> Result<Recording> {
        let recording = Recording::open(&self.file).map_err(anyhow::Error::msg)?;
        for name in recording.tracks().iter().filter_map(|track| track.name.as_deref()) {
            check_name(name).with_context(|| format!("the joint {name:?}"))?;
        }
        if let ignored @ [_, ..] = recording.ignored_columns() {
            note(format_args!("dive: these columns are not played: {}", ignored.join(", ")));
        }
        Ok(recording)
    }

    fn precision(&self) -> Precision {
        let Leeway { mut metres, mut degrees } = self.precision.unwrap_or_default();
        if let Some(tolerance) = self.tolerance {
            metres = metres.min(tolerance.metres * ROUNDING_SHARE);
            degrees = degrees.min(tolerance.degrees * ROUNDING_SHARE);
        }
        Precision::new(metres, degrees).unwrap_or_default()
    }

    fn tolerance(&self) -> Option<Tolerance> {
        self.tolerance.and_then(|Leeway { metres, degrees }| Tolerance::new(metres, degrees))
    }

    /// The entity for each track.
    fn cast(&self, editor: &mut Editor<'_>, tracks: &[Track]) -> Result<Vec<EntityId>> {
        editor.set_precision(self.precision());
        let top = Cursor::default().make(editor, &self.at, &[])?;
        let mut cast = Vec::with_capacity(tracks.len());
        for track in tracks {
            let parent = track.parent.map_or(top, |parent| cast[parent]);
            cast.push(track.name.as_ref().map_or(Ok(top), |name| editor.ensure(parent, name))?);
        }
        Ok(cast)
    }
}

/// When playing began. Counting from there and not from the last frame keeps delays from adding up.
struct Schedule {
    start: Instant,
    /// The same moment on the world's clock, by which readers predict.
    origin: WorldTime,
}

impl Schedule {
    fn start(session: &mut Session) -> Self {
        Self { start: Instant::now(), origin: session.host.world_time().unwrap_or_default() }
    }

    /// Runs the peer, at least once, until `due` after the start. False means that a signal has
    /// come.
    fn wait(&mut self, session: &mut Session, due: Duration) -> Result<bool> {
        loop {
            let remaining = due.saturating_sub(self.elapsed(session));
            let goes_on = session.poll(remaining)?;
            if !goes_on || self.elapsed(session) >= due {
                return Ok(goes_on);
            }
        }
    }

    fn elapsed(&mut self, session: &mut Session) -> Duration {
        let (now, ours) = (session.host.world_time().unwrap_or_default(), self.start.elapsed());
        let elapsed = Duration::from(now - self.origin);
        if elapsed.abs_diff(ours) < CLOCK_STEP {
            return elapsed;
        }
        self.origin = now - dive_core::Duration::from(ours);
        ours
    }
}

/// Gives joints the parts of their poses that frames leave out.
fn rest(editor: &mut Editor<'_>, cast: &[EntityId], tracks: &[Track]) -> Result<(), Error> {
    let mut joints = cast.iter().zip(tracks).filter(|(_, track)| track.name.is_some());
    joints.try_for_each(|(&id, joint)| editor.set_pose(id, Pose::new(joint.offset, Quat::IDENTITY)))
}

fn pose(editor: &mut Editor<'_>, cast: &[EntityId], frame: Frame<'_>) -> Result<(), Error> {
    for (&id, sample) in cast.iter().zip(frame.samples()) {
        match (sample.position, sample.rotation) {
            (Some(position), Some(rotation)) => {
                editor.set_pose(id, Pose::new(position, rotation))?
            }
            (Some(position), None) => editor.set_position(id, position)?,
            (None, Some(rotation)) => editor.set_rotation(id, rotation)?,
            (None, None) => {}
        }
    }
    Ok(())
}

fn parse_speed(text: &str) -> Result<f64> {
    match text.parse() {
        Ok(speed) if speed > 0.0 => Ok(speed),
        _ if text == "max" => Ok(f64::INFINITY),
        _ => bail!("expected a number above zero, or max"),
    }
}

fn parse_precision(text: &str) -> Result<Leeway> {
    let (metres, degrees) = match text.split_once(',') {
        // `0,001` is a millimetre to half the world, and must not pass for a whole degree.
        Some(("0", degrees)) if !degrees.contains('.') => bail!("write decimals with a point"),
        Some((metres, degrees)) => (metres.parse()?, degrees.parse()?),
        None => match text.parse()? {
            0.0 => (0.0, 0.0),
            metres => (metres, DEFAULT_DEGREES),
        },
    };
    Precision::new(metres, degrees).context("expected finite numbers that are not negative")?;
    Ok(Leeway { metres, degrees })
}

fn parse_tolerance(text: &str) -> Result<Leeway> {
    let (metres, degrees) = text.split_once(',').context("expected two numbers, as 0.01,1")?;
    let (metres, degrees) = (metres.parse()?, degrees.parse()?);
    ensure!(Tolerance::new(metres, degrees).is_some(), "expected finite numbers above zero");
    Ok(Leeway { metres, degrees })
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::{Arguments, Command};

    #[test]
    fn speeds() {
        assert_eq!(parse_speed("0.5").unwrap(), 0.5);
        assert_eq!(parse_speed("max").unwrap(), f64::INFINITY);
        assert!(["0", "-1", "NaN", "fast"].iter().all(|text| parse_speed(text).is_err()));
    }

    fn precision(options: &str) -> Option<Precision> {
        let line = format!("dive play w file --at /a {options}");
        let Command::Play(play) = Arguments::try_parse_from(line.split(' ')).ok()?.command else {
            panic!("misread {line}");
        };
        Some(play.precision())
    }

    #[test]
    fn tolerances() {
        assert_eq!(parse_tolerance("0.01,1").unwrap(), Leeway { metres: 0.01, degrees: 1.0 });
        let bad = ["0.01", "0,01", "0.01,0", "-1,1", "inf,1", "1,2,3"];
        assert!(bad.iter().all(|text| parse_tolerance(text).is_err()));
    }

    #[test]
    fn rounding_stays_within_the_tolerance() {
        assert_eq!(precision("--tolerance 0.01,1"), Some(Precision::EXACT));
        assert_eq!(precision("--tolerance 0.01,1 --precision 0.0001"), Some(Precision::TRACKER));
        assert_eq!(precision("--tolerance 0.01,1 --precision 1,5"), Precision::new(0.0025, 0.25));
    }

    #[test]
    fn precisions() {
        assert_eq!(precision("--precision 0.0001"), Some(Precision::TRACKER));
        assert_eq!(precision("--precision 0"), Some(Precision::EXACT));
        assert_eq!(precision("--precision 0.01,0"), Precision::new(0.01, 0.0));
        assert!(["-1", "inf", "1mm", "0,001"].iter().all(|text| parse_precision(text).is_err()));
    }
}
