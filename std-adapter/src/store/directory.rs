//! A store's files: locking them, and making them whole or not at all.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use dive_core::Ticket;

use super::StoreError;
use super::database::Database;
use super::manifest::Manifest;
use crate::bounded::read_secret;
use crate::net::lock;
use crate::private::{self, sync_directory as sync};

const LOCK: &str = "lock";
const MANIFEST: &str = "manifest";
const DATABASE: &str = "world.redb";
/// What the other two are called until they are whole.
const MANIFEST_DRAFT: &str = "manifest.new";
const DATABASE_DRAFT: &str = "world.redb.new";

/// A store's directory, which no other peer can open while this lives.
pub(super) struct Directory {
    path: PathBuf,
    lock: File,
    watch: Watch,
}

impl Directory {
    pub(super) fn lock(path: &Path) -> Result<Self, StoreError> {
        // The system would take it for the current directory.
        if path.as_os_str().is_empty() {
            return Err(io::Error::new(ErrorKind::InvalidInput, "the path is empty").into());
        }
        private::make_directory(path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => ErrorKind::NotADirectory.into(),
            _ => error,
        })?;
        let lock = private::file().create(true).truncate(false).open(path.join(LOCK))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), lock, watch: Watch::default() }),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// Has `admit` check the store's manifest, or makes a store if there is none. Returns the
    /// manifest and the path of the database.
    pub(super) fn claim(
        &self,
        ticket: &Ticket,
        admit: impl FnOnce(&Manifest) -> Result<(), StoreError>,
    ) -> Result<(Manifest, PathBuf), StoreError> {
        let [database, draft] = [DATABASE, DATABASE_DRAFT].map(|name| self.path.join(name));
        // A link that leads nowhere must not pass for a store that was never made.
        let exists = |name| self.path.join(name).symlink_metadata().is_ok();
        let manifest = match read_secret(&self.path.join(MANIFEST)) {
            Ok(bytes) => Manifest::parse(&bytes)?,
            Err(error) => match error.kind() {
                ErrorKind::NotFound if !exists(DATABASE) && !exists(MANIFEST) => {
                    self.create(ticket)?
                }
                ErrorKind::NotFound => return Err(StoreError::damaged("its manifest is missing")),
                ErrorKind::FileTooLarge => {
                    return Err(StoreError::damaged("its manifest is too long"));
                }
                _ => return Err(error.into()),
            },
        };
        admit(&manifest)?;
        if !exists(DATABASE) && exists(DATABASE_DRAFT) {
            fs::rename(draft, &database)?;
            sync(&self.path)?;
        }
        if !database.try_exists()? {
            return Err(StoreError::damaged(format_args!("{DATABASE} is missing")));
        }
        // A copy, as from a backup, may have been made for all to read.
        private::restrict(&database)?;
        private::restrict(&self.path.join(MANIFEST))?;
        Ok((manifest, database))
    }

    pub(super) fn is_store(path: &Path) -> io::Result<()> {
        path.join(MANIFEST).metadata().map(drop)
    }

    /// A crash leaves the old manifest or the new, and the database is the same under both.
    pub(super) fn rewrite(&self, manifest: &Manifest) -> Result<(), StoreError> {
        self.watch.check()?;
        // The writer must not find the manifest gone in between.
        let mut watched = lock(&self.watch.0);
        let text = manifest.to_text();
        private::replace(&self.path.join(MANIFEST), |file| file.write_all(text.as_bytes()))?;
        *watched = self.open_files()?;
        Ok(())
    }

    pub(super) fn watch(&self) -> io::Result<Watch> {
        *lock(&self.watch.0) = self.open_files()?;
        Ok(self.watch.clone())
    }

    fn open_files(&self) -> io::Result<Vec<(&'static str, File)>> {
        let mut files = Vec::new();
        for name in [DATABASE, MANIFEST] {
            let file = File::open(self.path.join(name))?;
            // Some file systems count no links at all.
            if has_name(&file)? {
                files.push((name, file));
            }
        }
        Ok(files)
    }

    /// Once the manifest has its name the store exists, and the database has only to be renamed.
    fn create(&self, ticket: &Ticket) -> Result<Manifest, StoreError> {
        let manifest = Manifest::new(ticket)?;
        let draft = |name| {
            let _ = fs::remove_file(self.path.join(name));
            private::file().read(true).create_new(true).open(self.path.join(name))
        };
        Database::create(draft(DATABASE_DRAFT)?, &manifest.id)?;
        let mut file = draft(MANIFEST_DRAFT)?;
        file.write_all(manifest.to_text().as_bytes())?;
        file.sync_all()?;
        sync(&self.path)?;
        fs::rename(self.path.join(MANIFEST_DRAFT), self.path.join(MANIFEST))?;
        sync(&self.path)?;
        // Those above may be new too. One that cannot be read is not.
        self.path.canonicalize()?.ancestors().skip(1).for_each(|above| drop(sync(above)));
        Ok(manifest)
    }
}

impl Drop for Directory {
    /// A child process that is being started holds the file for a moment longer.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

/// A store's files, as they were opened. One that has been removed still takes writes, and loses
/// them all when it is closed.
#[derive(Clone, Default)]
pub(super) struct Watch(Arc<Mutex<Vec<(&'static str, File)>>>);

impl Watch {
    pub(super) fn check(&self) -> Result<(), StoreError> {
        lock(&self.0).iter().try_for_each(|(name, file)| match has_name(file)? {
            true => Ok(()),
            false => Err(StoreError::damaged(format_args!("{name} was removed while in use"))),
        })
    }
}

#[cfg(unix)]
fn has_name(file: &File) -> io::Result<bool> {
    Ok(std::os::unix::fs::MetadataExt::nlink(&file.metadata()?) > 0)
}

#[cfg(not(unix))]
fn has_name(_: &File) -> io::Result<bool> {
    Ok(true)
}
