//! What recent deaths took from the fingerprint, so that a digest can leave them out.
//!
//! A death has no register to carry its stamp, and it removes registers of any age. Without this,
//! a world in which something is always dying would never compare equal.

use alloc::collections::VecDeque;
use core::ops::Range;

use crate::{Duration, GroupId, WorldTime};

/// Longer than any cut-off lags.
const KEEP_FOR: Duration = Duration::from_secs(4);
/// Forgetting early costs a needless pull and nothing more.
const CAPACITY: usize = 16_384;

/// An amount to add to a group's fingerprint, at some cut-offs.
struct Amendment {
    group: GroupId,
    cutoffs: Range<WorldTime>,
    amount: u64,
}

#[derive(Default)]
pub(super) struct Hindsight(VecDeque<Amendment>);

impl Hindsight {
    pub(super) fn note(&mut self, group: GroupId, cutoffs: Range<WorldTime>, amount: u64) {
        if cutoffs.is_empty() {
            return;
        }
        if self.0.len() == CAPACITY {
            self.0.pop_front();
        }
        match self.0.back_mut() {
            Some(last) if (last.group, &last.cutoffs) == (group, &cutoffs) => {
                last.amount = last.amount.wrapping_add(amount)
            }
            _ => self.0.push_back(Amendment { group, cutoffs, amount }),
        }
    }

    pub(super) fn forget_old(&mut self, now: WorldTime) {
        self.0.retain(|entry| now - entry.cutoffs.end <= KEEP_FOR);
        if self.0.is_empty() {
            self.0 = VecDeque::new();
        }
    }

    pub(super) fn correction(&self, group: GroupId, cutoff: WorldTime) -> u64 {
        let apt =
            self.0.iter().filter(|entry| entry.group == group && entry.cutoffs.contains(&cutoff));
        apt.fold(0, |sum, entry| sum.wrapping_add(entry.amount))
    }

    pub(super) fn memory(&self) -> usize {
        self.0.capacity() * size_of::<Amendment>()
    }
}
