//! The order of writes.

use core::cmp::Ordering;

use crate::{Incarnation, WorldTime};

/// When a register was written, and by whom. The greater stamp wins; between equal stamps, the
/// greater value does.
///
/// The time is hybrid: world time, raised above every stamp that the writer had seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Stamp {
    time: WorldTime,
    writer: u32,
}

impl Stamp {
    /// The stamp of a register that was never written. It is never sent.
    pub const UNWRITTEN: Self = Self::new(WorldTime::ZERO, 0);
    /// The stamp of what `ensure` writes, which loses to any edit.
    pub const INITIAL: Self = Self::new(WorldTime::from_micros(1), 0);

    /// Puts a stamp together from its parts.
    pub const fn new(time: WorldTime, writer: u32) -> Self {
        Self { time, writer }
    }

    /// The stamp of a write by `peer`, which signs with the low half of its incarnation.
    pub const fn by(peer: Incarnation, time: WorldTime) -> Self {
        Self::new(time, peer.0 as u32)
    }

    /// The hybrid time of the write.
    pub const fn time(self) -> WorldTime {
        self.time
    }

    /// Who wrote.
    pub const fn writer(self) -> u32 {
        self.writer
    }

    pub(crate) fn is_written(self) -> bool {
        self.time() != WorldTime::ZERO
    }

    /// As one number, stamps compare without a branch.
    #[inline]
    fn rank(self) -> u128 {
        u128::from(self.time().as_micros()) << 64 | u128::from(self.writer)
    }
}

impl Ord for Stamp {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Stamp {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
