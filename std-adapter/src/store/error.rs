//! What can go wrong with a store.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use dive_core::RestoreError;

/// Why a store could not be opened or written. What it held is left as it was.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// Another peer has it open.
    #[error("another peer is using it")]
    InUse,
    /// It keeps the world of this name.
    #[error("it keeps another world, {0:?}")]
    OtherWorld(String),
    /// It keeps a world of the same name under another key, or one of the two is open.
    #[error("it keeps another world of the same name, which {0}")]
    OtherKey(&'static str),
    /// It was adopted from the world of the same name that has this id, and holds what was signed
    /// there.
    #[error(
        "its guarded entities are signed for another world of the same name; \
         to go on with that one under this key, use tickets with the field id={0}"
    )]
    OtherId(String),
    /// It holds what a guarded entity's guardian did not sign.
    #[error("it is damaged (a signature is false); restore a backup, or move it aside")]
    Forged,
    /// It has this format, which is later than any that this version reads.
    #[error("it has format {0}, which needs a newer version of libdive")]
    NewerFormat(u64),
    /// A file is missing, cut short or altered.
    #[error("it is damaged ({0}); restore a backup, or move it aside to start a new one")]
    Damaged(String),
    /// There is no room to write.
    #[error("the disk is full; what was confirmed as stored is safe")]
    DiskFull,
    /// It holds more than the peer may.
    #[error("its world does not fit this peer's memory budget; raise that")]
    OverBudget,
    /// The system refused for another reason.
    #[error(transparent)]
    Io(Arc<io::Error>),
}

impl StoreError {
    pub(super) fn damaged(how: impl ToString) -> Self {
        // The database's own words may quote the file.
        Self::Damaged(how.to_string().replace(char::is_control, " "))
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::DiskFull,
            ErrorKind::InvalidData | ErrorKind::UnexpectedEof => Self::damaged(error),
            _ => Self::Io(error.into()),
        }
    }
}

impl From<RestoreError> for StoreError {
    fn from(error: RestoreError) -> Self {
        match error {
            RestoreError::OverBudget => Self::OverBudget,
            RestoreError::Forged => Self::Forged,
            _ => Self::damaged(error),
        }
    }
}
