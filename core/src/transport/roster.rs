//! The last few members heard from in a group: an exact floor under the estimate of its size,
//! which is at its roughest in small groups.

use super::link::FORGET_AFTER;
use crate::{Incarnation, Instant};

/// Least recently heard first.
#[derive(Default)]
pub(crate) struct Roster(heapless::Vec<(Incarnation, Instant), 12, u8>);

impl Roster {
    pub(crate) fn note(&mut self, now: Instant, peer: Incarnation) {
        self.0.retain(|&(other, heard)| other != peer && now - heard < FORGET_AFTER);
        if self.0.is_full() {
            self.0.remove(0);
        }
        self.0.extend([(peer, now)]);
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}
