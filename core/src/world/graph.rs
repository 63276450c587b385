//! The links that the registers hold, indexed from both ends.

use alloc::collections::BTreeSet;
use core::iter::successors;

use compact_str::CompactString;
use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::rank::Rank;
use super::table::Slot;
use crate::wire::LinkValue;
use crate::{Aspect, EntityId, LinkId, Target};

/// A target, the entity that links to it, and the link's name and id.
type Inbound = (EntityId, EntityId, CompactString, LinkId);

/// The entity that each [`Aspect`] is taken from.
type Leaders = [Option<EntityId>; 3];

#[derive(Default)]
pub(super) struct Graph {
    lists: BTreeSet<(Slot, Rank)>,
    /// The length of each list that is not empty.
    lengths: HashMap<Slot, usize, FixedState>,
    named: BTreeSet<(Slot, CompactString, Rank)>,
    /// By id, since a target need have no row, and so that every peer lists the same order.
    inbound: BTreeSet<Inbound>,
    leaders: HashMap<Slot, Leaders, FixedState>,
    /// The same, from the leaders' end.
    followers: BTreeSet<(EntityId, Aspect, Slot)>,
    memory: usize,
}

impl Graph {
    /// The most that a link costs besides its register. Its rank and its name are here twice.
    pub(super) fn cost(value: &[u8]) -> usize {
        if value.is_empty() { 0 } else { 640 + 2 * value.len() }
    }

    /// Enters a link of the entity `id`, or with `is_in` false takes it out.
    pub(super) fn set(
        &mut self,
        (slot, id): (Slot, EntityId),
        link: LinkId,
        value: &[u8],
        is_in: bool,
    ) {
        fn set<T: Ord>(index: &mut BTreeSet<T>, entry: T, is_in: bool) {
            _ = if is_in { index.insert(entry) } else { index.remove(&entry) };
        }
        let Ok(LinkValue { rank, name, target }) = LinkValue::read(value) else {
            return;
        };
        let rank = Rank::new(rank, link);
        set(&mut self.lists, (slot, rank.clone()), is_in);
        let length = self.length(slot).saturating_add_signed(if is_in { 1 } else { -1 });
        _ = if length == 0 {
            self.lengths.remove(&slot)
        } else {
            self.lengths.insert(slot, length)
        };
        set(&mut self.named, (slot, name.into(), rank), is_in);
        if let Target::Entity(target) = target {
            set(&mut self.inbound, (target, id, name.into(), link), is_in);
        }
        let cost = Self::cost(value);
        self.memory = if is_in { self.memory + cost } else { self.memory - cost };
    }

    /// Returns whether that is news.
    pub(super) fn set_leaders(&mut self, slot: Slot, new: Leaders) -> bool {
        let old = match new == Leaders::default() {
            true => self.leaders.remove(&slot),
            false => self.leaders.insert(slot, new),
        };
        let old = old.unwrap_or_default();
        for (aspect, (old, new)) in Aspect::ALL.into_iter().zip(old.into_iter().zip(new)) {
            old.inspect(|&old| _ = self.followers.remove(&(old, aspect, slot)));
            self.followers.extend(new.map(|new| (new, aspect, slot)));
        }
        old != new
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    /// The links of a row, in order.
    pub(super) fn list(&self, slot: Slot) -> impl DoubleEndedIterator<Item = &Rank> + Clone {
        let (first, beyond) = ((slot, Rank::default()), (Slot(slot.0 + 1), Rank::default()));
        self.lists.range(first..beyond).map(|(_, rank)| rank)
    }

    pub(super) fn length(&self, slot: Slot) -> usize {
        self.lengths.get(&slot).copied().unwrap_or(0)
    }

    /// Those of one name, in order.
    pub(super) fn named(&self, slot: Slot, name: &str) -> impl Iterator<Item = LinkId> + use<'_> {
        let name = CompactString::new(name);
        let onwards = self.named.range((slot, name.clone(), Rank::default())..);
        onwards
            .take_while(move |entry| entry.0 == slot && entry.1 == name)
            .map(|entry| entry.2.link())
    }

    /// Every link to `target`, with the entity that has it.
    pub(super) fn inbound(&self, target: EntityId) -> impl Iterator<Item = (EntityId, LinkId)> {
        self.inbound_from(target, EntityId::ROOT, "").map(|entry| (entry.1, entry.3))
    }

    /// Each entity that links to `target`, in one step however many links it has there.
    pub(super) fn sources(&self, target: EntityId) -> impl Iterator<Item = EntityId> {
        let first_from =
            move |from| self.inbound_from(target, from, "").next().map(|entry| entry.1);
        successors(first_from(EntityId::ROOT), move |&last| {
            first_from(Some(last.next()).filter(|&next| next > last)?)
        })
    }

    /// A link of this name from `source` to `target`.
    pub(super) fn joining(&self, source: EntityId, name: &str, target: EntityId) -> Option<LinkId> {
        let first = self.inbound_from(target, source, name).next()?;
        (first.1 == source && first.2 == name).then_some(first.3)
    }

    /// Whether any link starts or ends at an entity, whose row is `slot` if it has one.
    pub(super) fn touches(&self, id: EntityId, slot: Option<Slot>) -> bool {
        self.inbound(id).next().is_some()
            || slot.is_some_and(|slot| self.list(slot).next().is_some())
    }

    #[inline]
    pub(super) fn leaders(&self, slot: Slot) -> Option<&Leaders> {
        self.leaders.get(&slot)
    }

    /// The rows that take an aspect straight from `leader`.
    pub(super) fn followers(&self, leader: EntityId, aspect: Aspect) -> impl Iterator<Item = Slot> {
        let range = (leader, aspect, Slot::ROOT)..=(leader, aspect, Slot::LAST);
        self.followers.range(range).map(|entry| entry.2)
    }

    pub(super) fn is_followed(&self, id: EntityId) -> bool {
        let mut onwards = self.followers.range((id, Aspect::Position, Slot::ROOT)..);
        onwards.next().is_some_and(|entry| entry.0 == id)
    }

    pub(super) fn memory(&self) -> usize {
        self.memory
    }

    fn inbound_from(
        &self,
        target: EntityId,
        source: EntityId,
        name: &str,
    ) -> impl Iterator<Item = &Inbound> + use<'_> {
        let onwards = self.inbound.range((target, source, name.into(), LinkId(0))..);
        onwards.take_while(move |entry| entry.0 == target)
    }
}
