//! Letting the writes of a world that began while a store was away beat the stored ones.
//!
//! Such a world counts time from zero, so its stamps are the lower though its writes are the later.
//! The store's peer first listens on that world's clock, and gives nothing out. Whatever it hears
//! there is therefore new, and where that would lose to the store, it is stamped again on the
//! stored clock. Only then does that clock go on, and the others come over to it.

use alloc::collections::BTreeSet;

use crate::wire::{Change, Origin, Record, RegisterKind, Write, read_records};
use crate::world::{Merger, OverBudget, World};
use crate::{Duration, GroupId, Stamp};

/// Past this many, which only forgery reaches, no more writes are stamped again.
const MAX_WRITERS: usize = 65_536;

pub(crate) struct Newcomers {
    /// How far the stored clock is ahead of theirs.
    lead: Duration,
    /// Who has written on their clock.
    writers: BTreeSet<u32>,
}

impl Newcomers {
    pub(crate) fn new(lead: Duration) -> Self {
        Self { lead, writers: BTreeSet::new() }
    }

    /// Merges, under later stamps, those of `records` that the store would beat.
    #[cold]
    pub(super) fn favour(
        &mut self,
        (world, group): (&mut World, GroupId),
        records: &[u8],
        origin: Origin,
    ) -> Result<(), OverBudget> {
        let mut merged = Ok(());
        // Whatever is malformed is found again when the records are merged as they are.
        let _ = read_records(records, origin, |record| {
            if let Record::Write(write) = record
                && !write.id.is_guarded()
                && let Some(stamp) = self.stamp_for(world, &write)
            {
                merged =
                    merged.and(Merger(world).merge(&Write { stamp, ..write }, group).map(drop));
            }
        });
        merged
    }

    fn stamp_for(&mut self, world: &World, write: &Write<'_>) -> Option<Stamp> {
        // What `ensure` writes is meant to lose, and a claim is corrected to suit its home.
        let is_claim =
            matches!(write.change, Change::Keyed(key, _) if key.kind == RegisterKind::GROUP);
        if write.stamp == Stamp::INITIAL || is_claim || self.writers.len() == MAX_WRITERS {
            return None;
        }
        self.writers.insert(write.stamp.writer());
        let held = world.stamp_under(world.row_of(write.id)?, &write.change);
        // Under another writer, it is not taken for one of their own the next time.
        let later = Stamp::new(write.stamp.time() + self.lead, !write.stamp.writer());
        let is_beaten = held > write.stamp && !self.writers.contains(&held.writer());
        (is_beaten && later.time() <= crate::WorldTime::LIMIT).then_some(later)
    }
}
