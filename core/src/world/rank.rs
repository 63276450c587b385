//! The order of an entity's links.
//!
//! A rank is a fraction with 64-bit digits, so there is always room between two, and no insert
//! rewrites another link. Its last digit is the link's id, so concurrent inserts never tie.

use smallvec::SmallVec;

use crate::LinkId;

const MIDDLE: u64 = 1 << 63;
/// The room left beside a link: 2^31 steps fit each way, and each can be halved 32 times.
const STEP: u64 = 1 << 32;

/// The default sorts before any link's.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank(SmallVec<[u64; 2]>);

/// A rank without the id, as it travels.
pub(crate) type Digits = SmallVec<[[u8; 8]; 2]>;

impl Rank {
    pub(crate) fn new(digits: &[[u8; 8]], link: LinkId) -> Self {
        let mut all = SmallVec::with_capacity(digits.len() + 1);
        all.extend(digits.iter().map(|&digit| u64::from_be_bytes(digit)).chain([link.0]));
        Self(all)
    }

    /// The one digit of a link that is loaded, which comes before those that are added later.
    pub(crate) fn loaded(index: usize) -> [u8; 8] {
        (MIDDLE / 2 + index as u64 * STEP).to_be_bytes()
    }

    pub(crate) fn link(&self) -> LinkId {
        LinkId(self.0.last().copied().unwrap_or_default())
    }

    /// Digits that sort between two neighbours, whatever id follows them.
    pub(crate) fn between(low: Option<&Self>, mut high: Option<&Self>) -> Digits {
        let mut digits = Digits::new();
        loop {
            let digit = |rank: Option<&Self>| rank?.0.get(digits.len()).copied();
            let (below, above) = (digit(low), digit(high));
            let free = match (below, above) {
                (None, None) => Some(MIDDLE),
                (Some(below), None) => below.checked_add(STEP),
                (None, Some(above)) => above.checked_sub(STEP),
                (Some(below), Some(above)) => Some(below.midpoint(above)).filter(|&at| at > below),
            };
            let next = free.or(below).unwrap_or(0);
            digits.push(next.to_be_bytes());
            if free.is_some() {
                return digits;
            }
            high = high.filter(|_| above == Some(next));
        }
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    /// Inserts where `choose` says, given the length, and returns the most digits in a rank.
    fn fill(mut ranks: Vec<Rank>, mut choose: impl FnMut(usize) -> usize) -> usize {
        let mut dice = oorandom::Rand64::new(1);
        for _ in 0..2_000 {
            let at = choose(ranks.len());
            let digits = Rank::between(ranks[..at].last(), ranks.get(at));
            let id = [0, u64::MAX, dice.rand_u64(), dice.rand_u64()][ranks.len() % 4];
            ranks.insert(at, Rank::new(&digits, LinkId(id)));
        }
        assert!(ranks.is_sorted_by(|a, b| a < b));
        ranks.iter().map(|rank| rank.0.len() - 1).max().unwrap()
    }

    #[test]
    fn ranks_stay_short_as_lists_are_usually_built() {
        assert_eq!(fill(Vec::new(), |len| len), 1);
        assert_eq!(fill(Vec::new(), |_| 0), 1);
        assert!(fill(Vec::new(), |len| len.min(1)) <= 4);
        assert!(fill(Vec::new(), |len| len.saturating_sub(1)) <= 4);
        let mut dice = oorandom::Rand32::new(1);
        assert!(fill(Vec::new(), |len| dice.rand_range(0..len as u32 + 1) as usize) <= 3);
    }

    #[test]
    fn there_is_room_in_the_narrowest_gap_and_at_either_extreme() {
        assert!(fill(Vec::new(), |len| len / 2) < 2_000 / 16);
        let rank = |digit: u64, id| Rank::new(&[digit.to_be_bytes()], LinkId(id));
        let tight = Vec::from([rank(0, 1), rank(0, 2), rank(1, 0), rank(u64::MAX, u64::MAX)]);
        let mut dice = oorandom::Rand32::new(2);
        fill(tight, |len| dice.rand_range(0..len as u32 + 1) as usize);
    }
}
