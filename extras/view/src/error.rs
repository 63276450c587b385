//! What can go wrong in serving the viewer.

use std::io;
use std::path::PathBuf;

use crate::files::{VERSION, how_to_install};

/// Why the viewer cannot be served, or a page cannot go through a gateway. The text is complete.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    #[error(
        "the viewer is not installed in {0:?}; {how}", how = how_to_install()
    )]
    NotInstalled(PathBuf),
    #[error(
        "the viewer in {folder:?} is of version {version:?}, and not {VERSION:?}; {}",
        how_to_install()
    )]
    OtherVersion { folder: PathBuf, version: String },
    #[error("cannot read the viewer's file {path:?}: {cause}")]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot listen at {address:?}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("the world's ticket has no token, so no proxy can serve pages on this network")]
    NoToken,
    #[error(
        "gateways to other worlds are closed, since `dive view` listens beyond this machine and \
         would give away its user's keys"
    )]
    GatewaysClosed,
    #[error("`dive view` is busy with too many other worlds")]
    Busy,
    #[error("the world's key has changed; start dive view again")]
    KeyChanged,
    #[error(transparent)]
    Host(#[from] dive_std::Error),
    #[error("cannot {action}: {cause}")]
    Io { action: &'static str, cause: io::Error },
}

impl Error {
    pub(crate) fn io(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, cause }
    }
}
