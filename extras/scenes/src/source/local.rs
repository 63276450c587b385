//! Files on this machine.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use dive_core::Ticket;

use super::{Allowance, File, Folder, is_absolute, steps};
use crate::error::{Error, ErrorKind, Result};

fn failed(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::new(ErrorKind::File, "there is no such file"),
        _ => Error::new(ErrorKind::File, error),
    }
}

pub(super) fn read(path: &Path, allowance: &mut Allowance) -> Result<File> {
    let file = fs::File::open(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    let bytes = allowance.read(file, metadata.len(), failed)?;
    // A pipe's folder is the likes of /dev, which is not its own.
    let real = path.canonicalize().ok().filter(|_| metadata.is_file());
    let folder = real.and_then(|real| Some(Folder::Local(real.parent()?.into())));
    Ok(File {
        name: path.file_name().unwrap_or_default().to_string_lossy().into(),
        shown: path.display().to_string(),
        folder: folder.unwrap_or(Folder::None),
        bytes,
    })
}

/// Every member reads what a scene loads. Tickets and certificates lie where people work, and on
/// macOS and Windows the user's own keys are in no hidden folder.
pub(super) fn refuse_key(file: File) -> Result<File> {
    const LARGEST: usize = 4 << 20;
    let is_key = |line: &str| {
        line.starts_with(Ticket::PREFIX) && line.parse::<Ticket>().is_ok()
            || line.starts_with("dive-token:")
            || line.ends_with("PRIVATE KEY-----")
    };
    let text = (file.bytes.len() <= LARGEST).then(|| str::from_utf8(&file.bytes).ok()).flatten();
    let mut lines = text.unwrap_or_default().split(['\n', '\r', '\u{feff}']).map(str::trim);
    match matches!(&*file.extension(), "key" | "redb") || lines.any(is_key) {
        true => Err(Error::new(
            ErrorKind::Outside,
            "a scene cannot use a file that holds a key or a store",
        )),
        false => Ok(file),
    }
}

/// The folders that have been listed, each by its entries' names in lower case.
#[derive(Default)]
pub(super) struct Disk(HashMap<PathBuf, HashMap<String, OsString>>);

impl Disk {
    /// The regular file that `name` means within `folder`.
    pub(super) fn find(&mut self, folder: &Path, name: &str) -> Result<PathBuf> {
        let outside = |why| Err(Error::new(ErrorKind::Outside, why));
        let steps = steps(name);
        // On Windows a step with a colon would start again from a drive.
        let has_drive = cfg!(windows) && name.contains(':');
        if is_absolute(name) || has_drive || steps.first() == Some(&"..") {
            return outside("a scene cannot use a file outside its own folder");
        }
        let mut path = folder.to_owned();
        for step in steps {
            path = self.entry(&path, step).canonicalize().map_err(failed)?;
            let Ok(within) = path.strip_prefix(folder) else {
                return outside("a scene cannot follow a link that leads outside its own folder");
            };
            // A scene that is saved in a home folder has the user's keys within its own.
            if within.iter().any(|step| step.as_encoded_bytes().starts_with(b".")) {
                return outside("a scene cannot use a hidden file");
            }
        }
        match path.is_file() {
            true => Ok(path),
            false => Err(Error::new(ErrorKind::File, "it is not a regular file")),
        }
    }

    /// Files that were made on Windows name each other in any case.
    fn entry(&mut self, folder: &Path, name: &str) -> PathBuf {
        let exact = folder.join(name);
        if exact.symlink_metadata().is_ok() {
            return exact;
        }
        let listing = self.0.entry(folder.into()).or_insert_with(|| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
            // Where several differ only in case, every machine should pick the same.
            names.sort_unstable();
            names.into_iter().map(|name| (name.to_string_lossy().to_lowercase(), name)).collect()
        });
        listing.get(&name.to_lowercase()).map_or(exact, |name| folder.join(name))
    }
}
