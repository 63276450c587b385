//! Stores
//!
//! A host whose `dive_config` names a `store` keeps its replica in that directory, and starts from
//! what is there. It has one thread, for the disk. If that fails, the call that notices returns
//! the error, the peer goes on without a store, and `dive_leave` returns the error again.
//!
//! A peer of either level can wait for a store, its own or another peer's.

use core::mem::MaybeUninit;

use dive_core::Duration;

use crate::boundary::give;
use crate::level::Level;
use crate::peer::{advance, dive_peer, read};
use crate::result::{dive_bool, dive_result};

/// Like `dive_begin_flush`, but only a store confirms it, once the writes are on its disk. A peer
/// that has written nothing asks about all that it holds.
#[unsafe(no_mangle)]
pub extern "C" fn dive_begin_flush_to_store(
    peer: Option<&mut dive_peer>,
    timeout: u64,
) -> dive_result {
    let timeout = Duration::from_micros(timeout);
    advance(peer, |level| {
        match level {
            Level::Machine(machine) => machine.peer.begin_flush_to_store(machine.now, timeout),
            #[cfg(feature = "std")]
            Level::Host(host) => host.begin_flush_to_store(timeout.into()),
        }
        Ok(())
    })
}

/// Whether the peer has a store of its own, which has not failed.
#[unsafe(no_mangle)]
pub extern "C" fn dive_has_store(
    peer: Option<&dive_peer>,
    has_store: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read(peer, |peer| give(has_store, || Ok(peer.has_store().into())))
}
