//! The ids of destroyed entities, kept for ever so that nothing comes back.

use alloc::collections::BTreeMap;
use core::ops::Range;

use rangemap::RangeSet;
use xxhash_rust::xxh3::xxh3_64;

use super::Slot;
use crate::EntityId;
use crate::wire::Summary;

/// Dead ids, as runs of [numbers](EntityId::to_number).
#[derive(Default)]
pub(super) struct Graveyard {
    runs: RangeSet<u128>,
    fingerprint: u64,
    /// A guarded id is in no run, since its death has to be proved. A row of the world's group
    /// holds the signature, as a marker holds a claim.
    pub(super) tombs: BTreeMap<EntityId, Slot>,
}

impl Graveyard {
    pub(super) const RUN_COST: usize = 96;
    const RUN_WEIGHT: u64 = 12;

    pub(super) fn contains(&self, id: EntityId) -> bool {
        self.runs.contains(&id.to_number()) || self.tombs.contains_key(&id)
    }

    pub(super) fn covers(&self, ids: &Range<u128>) -> bool {
        self.runs.gaps(ids).next().is_none()
    }

    /// The first id from `id` on that is not dead.
    pub(super) fn first_alive_from(&self, id: EntityId) -> EntityId {
        if self.tombs.contains_key(&id) {
            return id.next();
        }
        let run = self.runs.get(&id.to_number());
        run.map_or(id, |run| EntityId::from_number(run.end))
    }

    /// Whether burying `ids` would take no more memory.
    pub(super) fn adjoins(&self, ids: &Range<u128>) -> bool {
        self.runs.overlaps(&(ids.start - 1..ids.end + 1))
    }

    /// Returns what that adds to the fingerprint, if any of them was alive.
    pub(super) fn bury(&mut self, ids: Range<u128>) -> Option<u64> {
        let gaps = self.runs.gaps(&ids).map(|gap| Self::summarise(&gap).fingerprint);
        let added = gaps.reduce(u64::wrapping_add)?;
        self.fingerprint = self.fingerprint.wrapping_add(added);
        self.runs.insert(ids);
        Some(added)
    }

    /// The parts of runs that lie within `ids`.
    pub(super) fn runs_in(&self, ids: Range<u128>) -> impl Iterator<Item = Range<u128>> {
        let Range { start, end } = ids;
        let clipped = move |run: &Range<u128>| run.start.max(start)..run.end.min(end);
        self.runs.overlapping(ids).map(clipped).filter(|run| !run.is_empty())
    }

    /// A run's fingerprint is a difference of its ends' hashes, so it is the same however the run
    /// was pieced together.
    pub(super) fn summarise(run: &Range<u128>) -> Summary {
        let hash = |end: u128| xxh3_64(&end.to_le_bytes());
        Summary {
            fingerprint: hash(run.end).wrapping_sub(hash(run.start)),
            weight: Self::RUN_WEIGHT,
        }
    }

    pub(super) fn summary(&self) -> Summary {
        Summary { fingerprint: self.fingerprint, weight: self.runs.len() as u64 * Self::RUN_WEIGHT }
    }

    pub(super) fn memory(&self) -> usize {
        (self.runs.len() + self.tombs.len()) * Self::RUN_COST
    }
}
