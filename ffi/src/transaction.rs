//! Transactions
//!
//! The writes in a transaction, up to 1 MiB of them, share a stamp and arrive together. There is
//! no rollback: writes made before an error stand.

use crate::peer::{dive_peer, edit};
use crate::result::*;

/// Opens a transaction, or joins the one that is open. It ends at the matching `dive_commit`, or
/// when the peer next polls, flushes, receives or transmits.
#[unsafe(no_mangle)]
pub extern "C" fn dive_begin(peer: Option<&mut dive_peer>) -> dive_result {
    edit(peer, |editor| {
        editor.begin();
        Ok(())
    })
}

/// Ends what `dive_begin` opened.
#[unsafe(no_mangle)]
pub extern "C" fn dive_commit(peer: Option<&mut dive_peer>) -> dive_result {
    edit(peer, |editor| Ok(editor.commit().then_some(()).ok_or(DIVE_ERROR_NO_TRANSACTION)?))
}
