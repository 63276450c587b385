//! What recent deaths took from the fingerprint, so that a digest can leave them out.
//!
//! A death has no register to carry its stamp, and it removes registers of any age. Without this,
//! a world in which something is always dying would never compare equal.

use alloc::collections::VecDeque;
use core::ops::Range;

use crate::{Duration, WorldTime};

/// Longer than any cut-off lags.
const KEEP_FOR: Duration = Duration::from_secs(4);
/// Forgetting early costs a needless pull and nothing more.
const CAPACITY: usize = 16_384;

/// Amounts to add to the fingerprint, each for a range of cut-offs.
#[derive(Default)]
pub(super) struct Hindsight(VecDeque<(Range<WorldTime>, u64)>);

impl Hindsight {
    pub(super) fn note(&mut self, cutoffs: Range<WorldTime>, amount: u64) {
        if cutoffs.is_empty() {
            return;
        }
        let outdated = |oldest: &Range<WorldTime>| cutoffs.end - oldest.end > KEEP_FOR;
        while self.0.len() == CAPACITY || self.0.front().is_some_and(|(oldest, _)| outdated(oldest))
        {
            self.0.pop_front();
        }
        match self.0.back_mut() {
            Some((last, sum)) if *last == cutoffs => *sum = sum.wrapping_add(amount),
            _ => self.0.push_back((cutoffs, amount)),
        }
    }

    pub(super) fn correction(&self, cutoff: WorldTime) -> u64 {
        let amounts = self.0.iter().filter(|(cutoffs, _)| cutoffs.contains(&cutoff));
        amounts.fold(0, |sum, (_, amount)| sum.wrapping_add(*amount))
    }

    pub(super) fn memory(&self) -> usize {
        self.0.capacity() * size_of::<(Range<WorldTime>, u64)>()
    }
}
