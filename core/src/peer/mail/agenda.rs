//! When each of many things is due.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use crate::Instant;

/// So that what they send fits the post.
const AT_ONCE: usize = 64;

pub(super) struct Agenda<K> {
    by_time: BTreeSet<(Instant, K)>,
    by_key: BTreeMap<K, Instant>,
}

impl<K: Ord + Copy> Agenda<K> {
    pub(super) fn new() -> Self {
        Self { by_time: BTreeSet::new(), by_key: BTreeMap::new() }
    }

    pub(super) fn set(&mut self, key: K, due: Instant) {
        if let Some(old) = self.by_key.remove(&key) {
            self.by_time.remove(&(old, key));
        }
        if due != Instant::NEVER {
            self.by_key.insert(key, due);
            self.by_time.insert((due, key));
        }
    }

    /// The first few that are due, each of which must then be [set](Self::set) again.
    pub(super) fn due(&self, now: Instant) -> Vec<K> {
        let due = self.by_time.iter().take_while(|&&(at, _)| at <= now);
        due.take(AT_ONCE).map(|&(_, key)| key).collect()
    }

    pub(super) fn deadline(&self) -> Instant {
        self.by_time.first().map_or(Instant::NEVER, |&(at, _)| at)
    }
}
