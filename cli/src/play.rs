//! `dive play`: feeding a recording into a world.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use dive_core::{Precision, Tolerance, check_name};
use dive_recordings::{Convention, Player, Recording};
use indicatif::{ProgressBar, ProgressStyle};

use crate::arguments::{Assurance, Groups, WorldArgs};
use crate::output::{self, note};
use crate::session::Session;

/// What `--precision` allows a rotation, unless it says.
const DEFAULT_DEGREES: f64 = 0.01;
/// The share of `--tolerance` that rounding may take. More would send poses that stray at once.
const ROUNDING_SHARE: f64 = 0.25;

/// How far a position and a rotation may be out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Leeway {
    metres: f64,
    degrees: f64,
}

#[derive(Args)]
pub(crate) struct ConventionArgs {
    /// The file's axes (z-up, ros, ned, optical, unity, unreal, or three directions such as flu),
    /// unit (m, cm, mm, in, ft, or metres) and quaternion order (wxyz), with commas between
    /// [default: as in the world]
    #[arg(long, value_name = "WORDS")]
    pub(crate) convention: Option<Convention>,
}

#[derive(Args)]
pub(crate) struct Play {
    #[command(flatten)]
    world: WorldArgs,
    /// TUM text, CSV with a header, BVH, or a file from `dive record`
    file: PathBuf,
    /// The entity to move, or to put the skeleton or tree under; it is made if need be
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
    #[command(flatten)]
    convention: ConventionArgs,
    #[command(flatten)]
    assurance: Assurance,
}

impl Play {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        let recording = self.read().with_context(|| self.file.display().to_string())?;
        let Some(mut session) = Session::stay(&self.world, Groups::All)? else {
            return Ok(());
        };
        session.assurance = self.assurance;
        crate::identity::assume_any(&mut session.host);
        crate::verbs::check_written(&Default::default(), &session.host, &self.at)?;
        let total = recording.frames().len();
        session.host.edit().set_precision(self.precision());
        let player = Player::new(recording, &mut session.host, &self.at);
        let mut player = player.with_context(|| format!("cannot make {}", self.at))?;
        (player.speed, player.tolerance) = (self.speed, self.tolerance());

        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} frames, {eta} left")?;
        let (progress, began) = (ProgressBar::new(total as u64).with_style(style), Instant::now());
        let cannot = || format!("cannot move {}", self.at);
        while let Some(wait) = player.advance(&mut session.host).with_context(cannot)?
            && session.poll(wait)?
        {
            progress.set_position(player.frames_played() as u64);
        }
        let (frames, seconds) = (player.frames_played(), began.elapsed().as_secs_f64());
        progress.finish_and_clear();
        session.leave()?;

        if json {
            let mut out = output::stdout();
            let summary = serde_json::json!({"frames": frames, "entities": player.entities()});
            output::json_line(&mut out, &summary)?;
            out.flush()?;
        }
        note(format_args!("played {frames} of {total} frames in {seconds:.1} s"));
        Ok(())
    }

    fn read(&self) -> Result<Recording> {
        let mut recording = Recording::open(&self.file).map_err(anyhow::Error::msg)?;
        if let Some(convention) = &self.convention.convention {
            recording = recording.convert(convention)?;
        }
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
