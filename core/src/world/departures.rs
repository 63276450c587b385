//! The ephemeral entities that have lately been forgotten, and the groups that they were in.
//!
//! An owner's groups deliver in no common order. So with an entity in one group a peer can forget
//! writes that it has had in the next, which neither a digest nor a lease's count would show.

use alloc::collections::BTreeMap;

use crate::{Duration, EntityId, GroupId, Instant};

/// As long as an owner's entities outlast its leases.
const KEEP_FOR: Duration = Duration::from_secs(16);
const CAPACITY: usize = 16_384;

/// Each with when it was first tidied.
#[derive(Default)]
pub(crate) struct Departures(BTreeMap<EntityId, (GroupId, Option<Instant>)>);

impl Departures {
    pub(super) fn note(&mut self, id: EntityId, group: GroupId) {
        if self.0.len() == CAPACITY {
            self.0.pop_first();
        }
        self.0.insert(id, (group, None));
    }

    /// The group that `id` was in, if it is one of them, which from now on it is not.
    pub(crate) fn take(&mut self, id: EntityId) -> Option<GroupId> {
        self.0.remove(&id).map(|(group, _)| group)
    }

    pub(crate) fn forget_old(&mut self, now: Instant) {
        self.0.retain(|_, (_, since)| now - *since.get_or_insert(now) < KEEP_FOR);
    }
}
