//! Getting at files. A scene is untrusted, so it reaches only its own folder or its own server.

mod local;
mod web;

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::Limits;
use crate::error::{Error, ErrorKind, Result};

/// The whole of a file.
pub(crate) struct File {
    /// The last step of its path.
    pub(crate) name: String,
    /// How messages call it. It holds no password or query.
    pub(crate) shown: String,
    pub(crate) folder: Folder,
    pub(crate) bytes: Vec<u8>,
}

impl File {
    /// In lower case.
    pub(crate) fn extension(&self) -> String {
        self.name.rsplit_once('.').map_or("", |(_, extension)| extension).to_ascii_lowercase()
    }
}

/// Where the names in a file lead.
pub(crate) enum Folder {
    /// Nowhere: it came from memory or a pipe.
    None,
    /// A canonical path.
    Local(PathBuf),
    Web(web::Url),
}

/// How a file writes the names of others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spelling {
    Path,
    /// With percent-escapes.
    Uri,
}

/// What is left of a limit on bytes.
pub(crate) struct Allowance {
    limit: u64,
    left: u64,
}

impl Allowance {
    pub(crate) fn new(limit: u64) -> Self {
        Self { limit, left: limit }
    }

    pub(crate) fn take(&mut self, bytes: u64) -> Result<()> {
        self.check(bytes).map(|()| self.left -= bytes)
    }

    pub(crate) fn check(&self, bytes: u64) -> Result<()> {
        let mebibytes = self.limit as f64 / f64::from(1 << 20);
        let message = format_args!("the scene is larger than the limit of {mebibytes} MiB");
        if bytes > self.left { Err(Error::new(ErrorKind::TooLarge, message)) } else { Ok(()) }
    }

    /// Reads to the end. A `claimed` length lets it refuse at once, but is not trusted.
    fn read(
        &mut self,
        reader: impl Read,
        claimed: u64,
        failed: impl FnOnce(std::io::Error) -> Error,
    ) -> Result<Vec<u8>> {
        self.check(claimed)?;
        let mut bytes = Vec::new();
        let read = reader.take(self.left.saturating_add(1)).read_to_end(&mut bytes);
        self.take(bytes.len() as u64)?;
        read.map(|_| bytes).map_err(failed)
    }
}

/// Reads the files of one scene, within its limits.
pub(crate) struct Source {
    allowance: Allowance,
    disk: local::Disk,
    client: web::Client,
}

impl Source {
    pub(crate) fn new(Limits { bytes, time }: Limits) -> Self {
        let (allowance, client) = (Allowance::new(bytes), web::Client::new(time));
        Self { allowance, disk: local::Disk::default(), client }
    }

    /// Reads what the user named.
    pub(crate) fn open(&mut self, location: &OsStr) -> Result<File> {
        let text = location.to_str().unwrap_or_default();
        let scheme = scheme(text).filter(|scheme| text[scheme.len()..].starts_with("://"));
        let path = match scheme.map(str::to_ascii_lowercase).as_deref() {
            None => PathBuf::from(location),
            Some("file") => path_of_file_url(&text["file://".len()..])?,
            Some("http" | "https") => {
                let url = web::Url::parse(text)?;
                let file = self.client.get(url.clone(), &mut self.allowance);
                return file.map_err(|error| error.within(url));
            }
            Some(other) => {
                let message =
                    format!("cannot load from {other}://, only from file, http and https");
                return Err(Error::new(ErrorKind::File, message));
            }
        };
        local::read(&path, &mut self.allowance).map_err(|error| error.within(path.display()))
    }

    /// Reads what a file in `folder` named.
    pub(crate) fn follow(&mut self, folder: &Folder, name: &str, how: Spelling) -> Result<File> {
        let file = match folder {
            Folder::None => Err(Error::new(ErrorKind::File, "there is no folder to look in")),
            Folder::Local(folder) => self.follow_locally(folder, name, how),
            Folder::Web(url) => {
                url.join(name, how).and_then(|url| self.client.get(url, &mut self.allowance))
            }
        };
        file.map_err(|error| error.within(format_args!("\"{name}\"")))
    }

    /// Reads what a file decompresses to, which counts as another file would.
    pub(crate) fn unpack(
        &mut self,
        reader: impl Read,
        failed: impl FnOnce(std::io::Error) -> Error,
    ) -> Result<Vec<u8>> {
        self.allowance.read(reader, 0, failed)
    }

    fn follow_locally(&mut self, folder: &Path, name: &str, how: Spelling) -> Result<File> {
        let decoded = percent_decode_str(name).decode_utf8_lossy();
        let path = match self.disk.find(folder, if how == Spelling::Uri { &decoded } else { name })
        {
            // Some programs write a name with a percent sign as it is.
            Err(error) if error.is_missing_file() && decoded != name && how == Spelling::Uri => {
                self.disk.find(folder, name)
            }
            found => found,
        };
        local::read(&path?, &mut self.allowance).and_then(local::refuse_key)
    }
}

fn path_of_file_url(rest: &str) -> Result<PathBuf> {
    let path =
        percent_decode_str(rest.strip_prefix("localhost").unwrap_or(rest)).decode_utf8_lossy();
    match path.strip_prefix('/') {
        Some(drive) if cfg!(windows) => Ok(drive.into()),
        Some(_) => Ok((*path).into()),
        None => Err(Error::new(ErrorKind::File, "a file URL is file:///PATH, with three slashes")),
    }
}

/// The scheme that a name starts with, or the letter of its drive.
pub(crate) fn scheme(name: &str) -> Option<&str> {
    let (scheme, _) = name.split_once(':')?;
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    let starts_well = scheme.starts_with(|c: char| c.is_ascii_alphabetic());
    Some(scheme).filter(|scheme| starts_well && scheme.chars().all(is_legal))
}

pub(crate) fn is_absolute(name: &str) -> bool {
    name.starts_with(['/', '\\']) || scheme(name).is_some()
}

/// The steps of a path with either separator, less each `.`, and each `..` but those that lead.
pub(crate) fn steps(path: &str) -> Vec<&str> {
    let mut steps = Vec::new();
    for step in path.split(['/', '\\']) {
        match step {
            "" | "." => {}
            ".." if steps.last().is_some_and(|&last| last != "..") => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    steps
}
