//! The pages, in redb.
//!
//! redb trusts its file, and may panic on a damaged one, unless it is told to check every page on
//! opening. It takes a damaged commit for one that a crash cut short, and falls back to the one
//! before, unless commits have two phases. So both are asked for.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, SystemTime};

use dive_core::{Batch, Restorer};
use redb::backends::FileBackend;
use redb::{Builder, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction};

use super::StoreError;
use super::directory::Watch;

const PAGES: TableDefinition<'_, &[u8], &[u8]> = TableDefinition::new("pages");
/// Under the manifest's id, when the last commit was made, in microseconds since 1970.
const SAVED: TableDefinition<'_, &str, u64> = TableDefinition::new("saved");
/// Pages are read once, so this is mostly a buffer for writing.
const CACHE: usize = 4 << 20;

type Outcome<T = ()> = Result<T, StoreError>;

pub(super) struct Database {
    /// First, since it must end before the database does.
    transaction: Option<WriteTransaction>,
    redb: redb::Database,
    id: String,
    pub(super) watch: Watch,
}

impl Database {
    fn new(redb: redb::Database, id: &str) -> Self {
        Self { transaction: None, redb, id: id.into(), watch: Watch::default() }
    }

    /// Makes an empty file into a database with no pages.
    pub(super) fn create(file: File, id: &str) -> Outcome {
        let redb = builder().create_with_backend(FileBackend::new(file)).map_err(fault)?;
        let mut database = Self::new(redb, id);
        database.write(&Batch { pages: Vec::new(), commits: true })?;
        database.close()
    }

    /// Opens a database and gives its pages to `restorer`. Also says how old they are.
    pub(super) fn load(
        path: &Path,
        id: &str,
        restorer: Restorer,
    ) -> Outcome<(Self, Restorer, Duration)> {
        contain(|| {
            let redb = builder().open(path).map_err(fault)?;
            let read = redb.begin_read().map_err(fault)?;
            let saved =
                read.open_table(SAVED).map_err(fault)?.get(id).map_err(fault)?.map(|it| it.value());
            let saved = saved.ok_or_else(|| StoreError::damaged("its files are of two stores"))?;
            let mut restorer = restorer;
            for entry in read.open_table(PAGES).map_err(fault)?.iter().map_err(fault)? {
                let (key, page) = entry.map_err(fault)?;
                restorer = restorer.restore(key.value(), page.value())?;
            }
            let absence = Duration::from_micros(wall_clock().saturating_sub(saved));
            Ok((Self::new(redb, id), restorer, absence))
        })
    }

    /// If the batch commits, this returns once it is on disk.
    pub(super) fn write(&mut self, batch: &Batch) -> Outcome {
        contain(|| {
            let transaction = self.transaction.take().map_or_else(|| self.begin(), Ok)?;
            let mut pages = transaction.open_table(PAGES).map_err(fault)?;
            for (key, page) in &batch.pages {
                match page.is_empty() {
                    true => pages.remove(&key[..]).map_err(fault)?,
                    false => pages.insert(&key[..], &page[..]).map_err(fault)?,
                };
            }
            drop(pages);
            if !batch.commits {
                self.transaction = Some(transaction);
                return Ok(());
            }
            let mut saved = transaction.open_table(SAVED).map_err(fault)?;
            saved.insert(&*self.id, wall_clock()).map_err(fault)?;
            drop(saved);
            transaction.commit().map_err(fault)?;
            self.watch.check()
        })
    }

    /// One bit with no checksum says which of two commits is the later. After an empty one, it
    /// does not matter.
    pub(super) fn commit_again(&self) -> Outcome {
        contain(|| self.begin()?.commit().map_err(fault))
    }

    pub(super) fn close(self) -> Outcome {
        drop(self.transaction);
        contain(|| self.redb.close().map_err(fault))?;
        self.watch.check()
    }

    fn begin(&self) -> Outcome<WriteTransaction> {
        let mut transaction = self.redb.begin_write().map_err(fault)?;
        transaction.set_two_phase_commit(true);
        Ok(transaction)
    }
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(CACHE).set_check_integrity_on_open(true);
    builder
}

fn wall_clock() -> u64 {
    let since = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    dive_core::Duration::from(since).as_micros()
}

/// A file can also be damaged while it is open, when nothing checks it.
fn contain<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(StoreError::damaged("its database cannot be read")))
}

fn fault(error: impl Into<redb::Error>) -> StoreError {
    match error.into() {
        redb::Error::Io(error) => error.into(),
        redb::Error::DatabaseAlreadyOpen => StoreError::InUse,
        redb::Error::Corrupted(how) => StoreError::damaged(how),
        other => StoreError::damaged(other),
    }
}
