//! The rows whose homes name one parent, by the hash of their name.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use super::table::Slot;

/// A name's hash, and a row.
pub(super) type Child = (u32, Slot);

/// Up to this many are searched one by one, which is quicker than keeping them in order.
const FEW: usize = 32;

pub(super) enum Family {
    Few(Vec<Child>),
    #[expect(clippy::box_collection, reason = "it keeps the common case small")]
    Many(Box<BTreeSet<Child>>),
}

impl Default for Family {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl Family {
    #[inline]
    pub(super) fn insert(&mut self, child: Child) {
        match self {
            Self::Few(few) if few.len() < FEW => {
                if few.len() == few.capacity() {
                    few.reserve_exact(few.len() / 2 + 6);
                }
                few.push(child);
            }
            Self::Few(few) => *self = Self::Many(Box::new(few.drain(..).chain([child]).collect())),
            Self::Many(many) => drop(many.insert(child)),
        }
    }

    /// Returns whether that leaves it empty.
    pub(super) fn remove(&mut self, child: Child) -> bool {
        match self {
            Self::Few(few) => few.retain(|&other| other != child),
            Self::Many(many) => drop(many.remove(&child)),
        }
        self.slots().next().is_none()
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = Slot> {
        let (few, many) = match self {
            Self::Few(few) => (&few[..], None),
            Self::Many(many) => (&[][..], Some(many.iter())),
        };
        few.iter().chain(many.into_iter().flatten()).map(|&(_, slot)| slot)
    }

    /// One of the rows whose names have this hash, and whether there are others.
    #[inline]
    pub(super) fn find(&self, hash: u32) -> Option<(Slot, bool)> {
        fn first<'a>(mut all: impl Iterator<Item = &'a Child>) -> Option<(Slot, bool)> {
            Some((all.next()?.1, all.next().is_some()))
        }
        match self {
            Self::Few(few) => first(few.iter().filter(|child| child.0 == hash)),
            Self::Many(many) => first(many.range((hash, Slot::ROOT)..).take_while(|c| c.0 == hash)),
        }
    }
}
