//! Merging received records into the replica.

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use super::Replica;
use crate::wire::{Change, MAX_INFLATED, Origin, Record, Write, read_records};
use crate::world::{Deed, Merger, OverBudget, Reaper, Warden};
use crate::{DropReason, GroupId};

/// The most signatures that one datagram or parcel may have checked, which is more than the largest
/// transaction has. Digests make up for the rest.
const MAX_CHECKS: usize = 10_000;

/// What came of some records.
#[derive(Default)]
pub(crate) struct Applied {
    /// How many changed the replica.
    pub(super) news: u64,
    /// The parcels that they announced, with their sizes.
    pub(super) parcels: heapless::Vec<(u64, u32), 2>,
    /// Why some could not be merged. The others were, since each stands alone.
    pub(crate) fault: Option<DropReason>,
    /// Whether that was a false signature.
    pub(crate) is_forged: bool,
    checks: usize,
}

/// Merges records that travelled on `group`.
pub(crate) fn apply(
    replica: &mut Replica,
    group: GroupId,
    records: &[u8],
    origin: Origin,
) -> Applied {
    let mut applied = Applied::default();
    // One compressed run bounds the work that a datagram can cause.
    if let Some(deflated) = applied.merge((replica, group), records, origin) {
        let inflated = decompress_to_vec_zlib_with_limit(deflated, MAX_INFLATED);
        if !inflated
            .is_ok_and(|records| applied.merge((replica, group), &records, origin).is_none())
        {
            applied.fault = Some(DropReason::Malformed);
        }
    }
    replica.counters.writes_applied += applied.news;
    applied
}

impl Applied {
    /// Merges all but a compressed run, which it returns.
    fn merge<'a>(
        &mut self,
        (Replica { world, newcomers, .. }, group): (&mut Replica, GroupId),
        records: &'a [u8],
        origin: Origin,
    ) -> Option<&'a [u8]> {
        if newcomers.as_mut().is_some_and(|it| it.favour((world, group), records, origin).is_err())
        {
            self.fault = Some(DropReason::OverBudget);
        }
        let mut deflated = None;
        let mut surplus = false;
        let read = read_records(
            records,
            origin,
            #[inline(always)]
            |record| {
                let merged = match record {
                    Record::Write(Write { id, stamp, change: Change::Keyed(key, bytes) })
                        if id.is_guarded() =>
                    {
                        self.merge_deed(Warden(world), Deed { id, stamp, key, bytes }, group)
                    }
                    Record::Write(write) => Merger(world).merge(&write, group),
                    Record::Death { first, more, time } => {
                        let first = first.to_number();
                        Reaper(world).merge(first..first + u128::from(more) + 1, time)
                    }
                    Record::Parcel { number, len } => {
                        surplus |= self.parcels.push((number, len)).is_err();
                        Ok(false)
                    }
                    Record::Deflated(bytes) => {
                        surplus |= deflated.replace(bytes).is_some();
                        Ok(false)
                    }
                };
                match merged {
                    Ok(news) => self.news += u64::from(news),
                    Err(OverBudget) => self.fault = Some(DropReason::OverBudget),
                }
            },
        );
        if read.is_err() || surplus {
            self.fault.get_or_insert(DropReason::Malformed);
        }
        deflated
    }

    /// No check follows one that fails, so a datagram full of forgeries costs what one does.
    #[inline(never)]
    fn merge_deed(
        &mut self,
        mut warden: Warden<'_>,
        deed: Deed<'_>,
        group: GroupId,
    ) -> Result<bool, OverBudget> {
        if warden.needs_check(deed) {
            if self.checks == MAX_CHECKS {
                self.fault.get_or_insert(DropReason::Busy);
                return Ok(false);
            } else if !warden.is_genuine(deed) {
                (self.checks, self.fault) = (MAX_CHECKS, Some(DropReason::Malformed));
                self.is_forged = true;
                return Ok(false);
            }
            self.checks += 1;
        }
        warden.merge(deed, group)
    }
}
