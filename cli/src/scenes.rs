//! Loading scene files, by the verb or by `--load`.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, FromArgMatches, value_parser};
use dive_core::Loaded;
use dive_scenes::{Limits, Scene};
use dive_std::Host;

use crate::output::note;

/// Reads a scene, and says what it lacks.
pub(crate) fn open(location: &OsStr, limits: Limits) -> Result<Scene> {
    let scene = Scene::open(location, limits)?;
    for warning in scene.warnings() {
        note(format_args!("dive: warning: {}: {warning}", scene.name()));
    }
    Ok(scene)
}

pub(crate) fn load(scene: &Scene, host: &mut Host, path: &str) -> Result<()> {
    let Loaded { skipped, stale, .. } = scene.load(&mut host.edit(), path)?;
    let name = scene.name();
    if stale > 0 {
        note(format_args!(
            "dive: warning: {name}: values that keep what an earlier load gave them: {stale}; \
             change them with set, or load the file at a new place"
        ));
    }
    if skipped > 0 {
        note(format_args!(
            "dive: {name}: entities left out, as since destroyed or moved: {skipped}"
        ));
    }
    Ok(())
}

#[derive(Args)]
pub(crate) struct LimitArgs {
    /// The most that loading one scene may read, and unpack to [default: 256]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    load_limit: Option<u32>,
    /// The longest that one scene may take to download [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    load_timeout: Option<u32>,
}

impl LimitArgs {
    pub(crate) fn limits(&self) -> Limits {
        let Limits { bytes, time, .. } = Limits::default();
        let bytes = self.load_limit.map_or(bytes, |mebibytes| u64::from(mebibytes) << 20);
        let time = self.load_timeout.map_or(time, |seconds| Duration::from_secs(seconds.into()));
        Limits::new(bytes, time)
    }
}

#[derive(Args)]
struct LoadOptions {
    /// Give the world its initial state from a world file, a dump, glTF or a model; may be repeated
    #[arg(long, value_name = "FILE|URL")]
    load: Vec<OsString>,
    /// The entity that the --load before it goes under [default: /]
    #[arg(long, value_name = "PATH")]
    at: Vec<String>,
    #[command(flatten)]
    limits: LimitArgs,
}

/// Each `--load`, with the `--at` that follows it.
pub(crate) struct Loads {
    files: Vec<(OsString, Option<String>)>,
    limits: Limits,
}

impl Loads {
    /// Reads every file, so that a bad one is refused before any is loaded.
    pub(crate) fn open(&self) -> Result<Vec<(Scene, &str)>> {
        let files = self.files.iter().map(|(file, at)| (file, at.as_deref().unwrap_or("/")));
        files.map(|(file, at)| Ok((open(file, self.limits)?, at))).collect()
    }
}

impl FromArgMatches for Loads {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let LoadOptions { load, at, limits } = LoadOptions::from_arg_matches(matches)?;
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let mut files: Vec<_> = load.into_iter().map(|file| (file, None)).collect();
        for (place, path) in places("at").zip(at) {
            match files[..places("load").filter(|&load| load < place).count()].last_mut() {
                Some((_, at @ None)) if !path.is_empty() => *at = Some(path),
                _ => {
                    let rule = "each --at gives a path, and follows a --load of its own";
                    return Err(clap::Error::raw(ErrorKind::ArgumentConflict, rule));
                }
            }
        }
        Ok(Self { files, limits: limits.limits() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl Args for Loads {
    fn augment_args(command: Command) -> Command {
        LoadOptions::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
