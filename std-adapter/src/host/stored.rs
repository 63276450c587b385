//! How a host with a store starts and leaves.

use std::path::Path;
use std::time::Duration;

use dive_core::{Config, FlushStatus};

use super::Host;
use crate::store::Store;
use crate::{Error, Options};

/// How long leaving waits for an answer, once the host's own store has everything.
const COURTESY: Duration = Duration::from_millis(500);

impl Host {
    /// Like [`start`](Self::start), but keeps the replica in `directory`, which is made if need be.
    /// It returns once all that is there has been read.
    ///
    /// If the disk fails later, the call that notices gives [`Error::Store`], the host goes on
    /// without a store, and [`leave`](Self::leave) gives the error again.
    pub fn start_with_store(
        config: Config,
        options: Options,
        directory: impl AsRef<Path>,
    ) -> Result<Self, Error> {
        let mut store = None;
        let mut host = Self::start_by(config, options, |settings, clock, reactor| {
            let (opened, peer) = Store::open(directory.as_ref(), settings, clock, reactor.waker())?;
            store = Some(opened);
            Ok(peer)
        })?;
        host.engine.store = store;
        Ok(host)
    }

    /// The disk comes first, since whoever is waiting may not wait long.
    pub(super) fn depart_with(
        &mut self,
        store: Store,
        timeout: Duration,
    ) -> Result<FlushStatus, Error> {
        // Writes that reached the disk before world time is known would lose to older ones.
        let _ = self.run_until(timeout.min(COURTESY), |peer| peer.world_time().is_some());
        let closed = store.close(&mut self.engine.peer, &mut self.engine.clock);
        let _ = self.depart(if closed.is_ok() { timeout.min(COURTESY) } else { timeout });
        closed.map(|()| FlushStatus::Confirmed)
    }
}
