//! What waits to go down a line that is slower than the news.

use crate::{Incarnation, TRACKER_DATAGRAM};

const CAPACITY: usize = 64;

pub(super) type Datagram = heapless::Vec<u8, TRACKER_DATAGRAM, u16>;

/// What a datagram is about. It says all that an earlier one on the same topic did.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Topic {
    Answer {
        nonce: u64,
    },
    /// Only a grant that was `asked` for sets the tracker's clock, so news must not replace it.
    Grant {
        tracker: Incarnation,
        entity: u8,
        asked: bool,
    },
    Delivery {
        tracker: Incarnation,
    },
}

/// The newest datagram on each topic, in the order of sending, which a tracker insists on.
///
/// They leave in rounds, and none in the current round is replaced. Otherwise a topic that kept
/// changing could keep losing its place.
#[derive(Default)]
pub(super) struct Backlog {
    waiting: heapless::Vec<(Topic, Datagram), CAPACITY>,
    /// How many at the front belong to the current round.
    round: usize,
}

impl Backlog {
    /// Returns whether another datagram had to give way.
    pub(super) fn push(&mut self, topic: Topic, datagram: Datagram) -> bool {
        let stale = (self.round..self.waiting.len()).find(|&at| self.waiting[at].0 == topic);
        let displaced = match stale {
            Some(at) => Some(self.waiting.remove(at).1),
            None if self.waiting.is_full() => self.pop(),
            None => None,
        };
        self.waiting.extend([(topic, datagram)]);
        displaced.is_some()
    }

    pub(super) fn pop(&mut self) -> Option<Datagram> {
        self.round =
            if self.round == 0 { self.waiting.len() } else { self.round }.checked_sub(1)?;
        Some(self.waiting.remove(0).1)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;
    use core::iter::from_fn;

    use super::*;

    fn push(backlog: &mut Backlog, entity: u8, version: u8) -> bool {
        let topic = Topic::Grant { tracker: Incarnation(1), entity, asked: false };
        backlog.push(topic, Datagram::from_array([entity, version]))
    }

    #[test]
    fn topics_that_keep_changing_take_turns_and_stay_in_order() {
        let mut backlog = Backlog::default();
        let sent = (0..7).map(|version| {
            (0..3).for_each(|entity| _ = push(&mut backlog, entity, version));
            backlog.pop().unwrap()
        });
        assert_eq!(Vec::from_iter(sent), [[0, 0], [1, 0], [2, 0], [0, 3], [1, 3], [2, 3], [0, 6]]);
    }

    #[test]
    fn the_oldest_gives_way_when_it_is_full() {
        let mut backlog = Backlog::default();
        assert_eq!((0..100).filter(|&entity| push(&mut backlog, entity, 0)).count(), 36);
        assert!(from_fn(|| backlog.pop()).map(|datagram| datagram[0]).eq(36..100));
    }
}
