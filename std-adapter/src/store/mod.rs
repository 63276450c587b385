//! Keeping a host's replica on disk.
//!
//! The peer decides what to write and when. A thread writes it, one batch at a time, so the peer's
//! loop never waits for the disk.

mod database;
mod directory;
mod error;
mod manifest;
mod rekeying;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use dive_core::{Batch, Config, Peer, Restorer, Seed, Ticket};

pub use self::error::StoreError;
pub use self::rekeying::adopt_store;
use self::rekeying::{check_age, retired_for};
use self::{database::Database, directory::Directory, manifest::Manifest};
use crate::clock::Clock;
use crate::{Error, Waker};

/// How long after a commit the thread takes the disk to be idle.
const LULL: Duration = Duration::from_millis(50);

/// What came of the batch that the thread was given, once that is known.
type Report = Arc<Mutex<Option<Result<(), StoreError>>>>;

pub(crate) struct Store {
    path: PathBuf,
    /// The way to the thread, and the thread, which gives the database back unless that failed.
    writer: Option<(Sender<Batch>, JoinHandle<Option<Database>>)>,
    report: Report,
    is_writing: bool,
    failure: Option<StoreError>,
    directory: Directory,
    manifest: Manifest,
    /// When it was opened, and how long before that it was last saved.
    loaded: (Instant, Duration),
}

impl Store {
    /// Opens or makes the store at `path`, and starts a peer that holds all of it.
    pub(crate) fn open(
        path: &Path,
        (config, seed): (Config, Seed),
        clock: &mut Clock,
        waker: Waker,
    ) -> Result<(Self, Peer), Error> {
        let ticket = config.ticket.clone();
        let restorer = Restorer::new(config, seed)?;
        let open = || -> Result<_, StoreError> {
            let directory = Directory::lock(path)?;
            let (mut retired, began) = (None, Instant::now());
            let admit =
                |manifest: &Manifest| retired_for(manifest, &ticket).map(|age| retired = age);
            let (manifest, file) = directory.claim(&ticket, admit)?;
            let (mut database, restorer, absence) =
                Database::load(&file, &manifest.id, restorer)
                    .map_err(|error| manifest.explain(error, &ticket))?;
            database.watch = directory.watch()?;
            if let Some(retired) = retired {
                // The two ages must be as of one moment, however long loading took.
                check_age(absence, retired + began.elapsed())?;
            }
            let present = manifest.opened_with(&ticket);
            if present != manifest {
                directory.rewrite(&present)?;
            }
            Ok((directory, present, database, restorer, absence))
        };
        let (directory, manifest, database, restorer, absence) =
            open().map_err(|cause| Error::Store { path: path.into(), cause })?;

        let ((sender, batches), report) = (mpsc::channel(), Report::default());
        let reports = Arc::clone(&report);
        let tell = move |outcome| {
            *reports.lock().unwrap_or_else(PoisonError::into_inner) = Some(outcome);
            waker.ring();
        };
        let work = move || write(database, &batches, &tell).map_err(|error| tell(Err(error))).ok();
        let thread = thread::Builder::new().name("dive store".into()).spawn(work);
        let writer = Some((sender, thread.map_err(Error::io("start the store's thread"))?));
        let (path, failure, loaded) = (path.into(), None, (Instant::now(), absence));
        let store =
            Self { path, writer, report, is_writing: false, failure, directory, manifest, loaded };
        Ok((store, restorer.start(clock.read(), absence.into())))
    }

    /// Tells the peer what has been written, and passes on what it has next. After an error the
    /// peer goes on without its store.
    pub(crate) fn turn(&mut self, peer: &mut Peer, clock: &mut Clock) -> Result<(), Error> {
        if self.is_writing {
            self.take_report(peer)?;
        }
        if let Some((sender, _)) = &self.writer
            && peer.batch_deadline().is_some()
            && let Some(batch) = peer.next_batch(clock.read())
        {
            self.is_writing = true;
            if sender.send(batch).is_err() {
                self.take_report(peer)?;
            }
        }
        Ok(())
    }

    /// How long ago it saved what it held when it was opened.
    pub(crate) fn age_of_loaded(&self) -> Duration {
        self.loaded.0.elapsed() + self.loaded.1
    }

    /// Follows its peer to a new key.
    pub(crate) fn change_key(&mut self, ticket: &Ticket) -> Result<(), Error> {
        self.directory
            .rewrite(&self.manifest.with_key_of(ticket))
            .map_err(|cause| self.error(cause))
    }

    /// Writes all that is left, however long that takes.
    pub(crate) fn close(mut self, peer: &mut Peer, clock: &mut Clock) -> Result<(), Error> {
        let database = self.stop();
        self.take_report(peer)?;
        let finish = |mut database: Database| {
            peer.begin_flush_to_store(clock.read(), dive_core::Duration::ZERO);
            while let Some(batch) = peer.next_batch(clock.read()) {
                database.write(&batch)?;
                peer.batch_written();
            }
            database.close()
        };
        let failure = self.failure.take().or_else(|| database.map(finish)?.err());
        peer.drop_store();
        failure.map_or(Ok(()), |cause| Err(self.error(cause)))
    }

    fn take_report(&mut self, peer: &mut Peer) -> Result<(), Error> {
        let report = self.report.lock().unwrap_or_else(PoisonError::into_inner).take();
        self.is_writing &= report.is_none();
        match report {
            None => {}
            Some(Ok(())) => peer.batch_written(),
            Some(Err(cause)) => {
                peer.drop_store();
                self.failure = Some(cause.clone());
                return Err(self.error(cause));
            }
        }
        Ok(())
    }

    /// Waits for the batch in hand.
    fn stop(&mut self) -> Option<Database> {
        let (sender, thread) = self.writer.take()?;
        drop(sender);
        thread.join().ok().flatten()
    }

    fn error(&self, cause: StoreError) -> Error {
        Error::Store { path: self.path.clone(), cause }
    }
}

impl Drop for Store {
    /// The directory must stay locked for as long as the database is open.
    fn drop(&mut self) {
        self.stop();
    }
}

/// Writes batches until there are no more.
fn write(
    mut database: Database,
    batches: &Receiver<Batch>,
    tell: impl Fn(Result<(), StoreError>),
) -> Result<Database, StoreError> {
    let mut patience = Duration::MAX;
    loop {
        match batches.recv_timeout(std::mem::replace(&mut patience, Duration::MAX)) {
            Ok(batch) => {
                database.write(&batch)?;
                tell(Ok(()));
                patience = if batch.commits { LULL } else { Duration::MAX };
            }
            Err(RecvTimeoutError::Timeout) => database.commit_again()?,
            Err(RecvTimeoutError::Disconnected) => return Ok(database),
        }
    }
}
