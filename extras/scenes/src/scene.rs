//! A file that has been read, and how it enters a world.

use std::ffi::OsStr;
use std::time::Duration;

use dive_core::{Draft, Editor, Loaded, World};

use crate::error::{Error, ErrorKind, Result};
use crate::reading::Reading;
use crate::source::{File, Folder};
use crate::vocabulary::SOURCE_HASH;

/// How much one scene may take, with every file that it refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most bytes that are read, and the most that they may unpack to. 256 MiB by default.
    pub bytes: u64,
    /// How long downloading may last. A minute by default.
    pub time: Duration,
}

impl Limits {
    /// These two limits, and the default of any other.
    pub const fn new(bytes: u64, time: Duration) -> Self {
        Self { bytes, time }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { bytes: 256 << 20, time: Duration::from_secs(60) }
    }
}

/// The entities of a file, checked and ready to be loaded into any number of worlds.
#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    name: String,
    drafts: Vec<Draft>,
    /// The drafts that each stand for a whole glTF file or model.
    imports: Vec<usize>,
    warnings: Vec<String>,
}

impl Scene {
    /// Reads a path, or a `file`, `http` or `https` URL, with the files that it refers to.
    pub fn open(location: impl AsRef<OsStr>, limits: Limits) -> Result<Self> {
        let mut reading = Reading::new(limits);
        let file = reading.source.open(location.as_ref())?;
        Self::read(reading, file)
    }

    /// Reads a file that is in memory, and so can refer to no other. `name` is its file name.
    pub fn parse(name: &str, bytes: Vec<u8>) -> Result<Self> {
        let file = File { name: name.into(), shown: name.into(), folder: Folder::None, bytes };
        Self::read(Reading::new(Limits::default()), file)
    }

    fn read(mut reading: Reading, file: File) -> Result<Self> {
        let name = file.shown.clone();
        reading.read(file).map_err(|error| error.within(&name))?;
        let Reading { drafts, imports, warnings, .. } = reading;
        Ok(Self { name, drafts, imports, warnings: warnings.into_lines() })
    }

    /// Its path or URL, without any password or query.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What was missing or passed over, a line each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Loads it under the entity at `path`, which is made if need be: see [`Editor::load`]. An error
    /// changes nothing.
    pub fn load(&self, editor: &mut Editor<'_>, path: &str) -> Result<Loaded> {
        let refused = |error| {
            Error::new(ErrorKind::World(error), format_args!("cannot load it at {path}: {error}"))
        };
        let loaded = self.check_vacancy(editor.world(), path);
        let loaded = loaded.and_then(|()| editor.load(path, &self.drafts).map_err(refused));
        loaded.map_err(|error| error.within(&self.name))
    }

    /// Two files of one name would derive the same ids, and make one mesh out of two.
    fn check_vacancy(&self, world: &World, path: &str) -> Result<()> {
        if self.imports.is_empty() {
            return Ok(());
        }
        let mut present = vec![world.find(path)];
        for draft in &self.drafts[1..] {
            present.push(present[draft.parent].and_then(|parent| parent.child(&draft.name)));
        }
        for &index in &self.imports {
            let ours = self.drafts[index].properties.get(SOURCE_HASH);
            if let Some(entity) = present[index]
                && entity.property(SOURCE_HASH).is_some_and(|theirs| Some(&theirs) != ours)
            {
                let advice = "load this one at another place or under another name";
                let message = format!("{} came from a different file; {advice}", entity.path());
                return Err(Error::new(ErrorKind::Occupied, message));
            }
        }
        Ok(())
    }
}
