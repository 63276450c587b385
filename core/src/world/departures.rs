//! The ephemeral entities that have lately been forgotten for moving out of view.
//!
//! An owner's groups deliver in no common order. So an old claim can make a peer forget part of an
//! entity that has already come back, which neither a digest nor a lease's count would show.

use alloc::collections::BTreeMap;

use crate::{Duration, EntityId, Instant};

/// As long as an owner's entities outlast its leases.
const KEEP_FOR: Duration = Duration::from_secs(16);
const CAPACITY: usize = 16_384;

/// Each with when it was first tidied.
#[derive(Default)]
pub(crate) struct Departures(BTreeMap<EntityId, Option<Instant>>);

impl Departures {
    pub(super) fn note(&mut self, id: EntityId) {
        if self.0.len() == CAPACITY {
            self.0.pop_first();
        }
        self.0.insert(id, None);
    }

    /// Whether `id` is one of them, which from now on it is not.
    pub(crate) fn take(&mut self, id: EntityId) -> bool {
        self.0.remove(&id).is_some()
    }

    pub(crate) fn forget_old(&mut self, now: Instant) {
        self.0.retain(|_, since| now - *since.get_or_insert(now) < KEEP_FOR);
    }
}
