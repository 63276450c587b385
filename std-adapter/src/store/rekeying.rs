//! A store that was not running when its world's key was changed.

use std::path::Path;
use std::time::Duration;

use dive_core::Ticket;

use super::StoreError;
use super::directory::Directory;
use super::manifest::{ANOTHER_KEY, Manifest};
use crate::rekeying::GRACE;
use crate::{Error, UserKey};

/// Gives the stopped store in `directory` the key of `ticket`, whatever key it had. Both must be
/// for a sealed world of the same name.
///
/// All that it holds will enter the world. If it ran under the old key after that was changed, this
/// includes whatever a member that was shut out wrote to it meanwhile.
pub fn adopt_store(directory: &Path, ticket: &Ticket) -> Result<(), Error> {
    let admit = |manifest: &Manifest| match manifest.admit(ticket) {
        Err(StoreError::OtherKey(ANOTHER_KEY)) => Ok(()),
        admitted => admitted,
    };
    let adopt = || {
        Directory::is_store(directory)?;
        let directory = Directory::lock(directory)?;
        let (manifest, _) = directory.claim(ticket, admit)?;
        directory.rewrite(&manifest.with_key_of(ticket))
    };
    adopt().map_err(|cause| Error::Store { path: directory.into(), cause })
}

/// Admits a store with the ticket's key, or with one that the user's own world had before. For the
/// second it says how long ago that was changed.
pub(super) fn retired_for(
    manifest: &Manifest,
    ticket: &Ticket,
) -> Result<Option<Duration>, StoreError> {
    manifest.admit(ticket).map(|()| None).or_else(|refusal| {
        let history = ticket.is_by_name().then(|| UserKey::load()?.history(ticket.name()));
        let history = history.and_then(Result::ok).filter(|own| own.ticket.key() == ticket.key());
        let age =
            history.and_then(|own| own.retired_for(|earlier| manifest.admit(earlier).is_ok()));
        age.map(Some).ok_or(refusal)
    })
}

/// A store that saved anything under a key that was already void may hold a shut-out member's writes.
pub(super) fn check_age(since_saved: Duration, retired_for: Duration) -> Result<(), StoreError> {
    let why = "went on under the old key after that was changed; see `dive adopt --help`";
    (since_saved + GRACE >= retired_for).then_some(()).ok_or(StoreError::OtherKey(why))
}
