//! A peer's listeners, and which of them an event is for. Rust's closures and C's callbacks share it.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::iter::from_fn;

use super::ancestry::{Ancestry, Lineage, Map};
use super::{EventKinds, EventSource};
use crate::{EntityId, Event, World};

/// Whose events a listener gets. An entity that leaves a scope is told of one last time, as removed,
/// hidden or moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// The entity alone.
    Entity(EntityId),
    /// Its children, but not itself or what is under them.
    Children(EntityId),
    /// The entity and all under it, which for the root is the world. A branch that moves in or out
    /// is one event, for its top.
    Subtree(EntityId),
}

/// A listener's number, which is never zero and never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ListenerId(pub u64);

/// Where an entity is, as far as any scope cares.
#[derive(Clone, Copy, Default)]
struct Whereabouts {
    lineage: Lineage,
    parent: Option<EntityId>,
}

/// An event, with where its entity was at the round before and where it is now.
struct Notice {
    event: Event,
    was: Whereabouts,
    is: Whereabouts,
}

/// Listeners by number, for a binding to another language. `L` is whatever it takes to call one.
/// In Rust, use [`Listeners`](crate::Listeners).
pub struct Audience<L> {
    listeners: Map<ListenerId, (Scope, L)>,
    /// The listeners to each scope, and the kinds that they want.
    scopes: Map<Scope, BTreeMap<ListenerId, EventKinds>>,
    ancestry: Ancestry,
    last_number: u64,
}

impl<L> Default for Audience<L> {
    fn default() -> Self {
        let (listeners, scopes, ancestry) = Default::default();
        Self { listeners, scopes, ancestry, last_number: 0 }
    }
}

impl<L> Audience<L> {
    /// Whether there is no listener.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.listeners.is_empty()
    }

    /// Adds a listener, which starts with the next round.
    pub fn add(
        &mut self,
        world: &World,
        scope: Scope,
        kinds: EventKinds,
        listener: L,
    ) -> ListenerId {
        self.last_number += 1;
        let number = ListenerId(self.last_number);
        self.listeners.insert(number, (scope, listener));
        let fellows = self.scopes.entry(scope).or_default();
        if fellows.is_empty() {
            self.ancestry.watch(scope, world);
        }
        fellows.insert(number, kinds);
        number
    }

    /// Removes a listener, even from a round that is under way.
    pub fn remove(&mut self, number: ListenerId) -> Option<L> {
        let (scope, listener) = self.listeners.remove(&number)?;
        let fellows = self.scopes.get_mut(&scope)?;
        fellows.remove(&number);
        if fellows.is_empty() {
            self.scopes.remove(&scope);
            self.ancestry.unwatch(scope);
        }
        Some(listener)
    }

    /// Frees the copy of the tree's shape if no listener needs it, as each round does.
    #[inline]
    pub fn shrink(&mut self) {
        self.ancestry.shrink();
    }

    #[inline]
    fn locate(&mut self, id: EntityId) -> Whereabouts {
        Whereabouts { lineage: self.ancestry.lineage(id), parent: self.ancestry.parent(id) }
    }

    /// Fills `numbers` with the listeners up to `last` that want a notice, newest first.
    fn choose(&self, notice: &Notice, last: u64, numbers: &mut Vec<ListenerId>) {
        let (Notice { event, was, is }, kind) = (notice, notice.event.kind());
        let mut add = |scope| {
            let fellows = self.scopes.get(&scope).into_iter().flatten();
            let wanting =
                fellows.filter(|(number, kinds)| number.0 <= last && kinds.contains(kind));
            numbers.extend(wanting.map(|(&number, _)| number));
        };
        add(Scope::Subtree(EntityId::ROOT));
        add(Scope::Entity(event.id()));
        for place in [is, was] {
            place.parent.map(Scope::Children).into_iter().for_each(&mut add);
            self.ancestry.tops(place.lineage).map(Scope::Subtree).for_each(&mut add);
        }
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        numbers.dedup();
    }
}

/// The calls of one dispatch. It borrows nothing, so each call may change the peer and the audience.
/// Keeping it for the next dispatch saves allocating.
#[derive(Default)]
pub struct Round {
    notices: Vec<Notice>,
    /// How many of those have been begun.
    told: usize,
    /// Who has yet to hear the latest of them, last first.
    waiting: Vec<ListenerId>,
    /// Later listeners came after these changes.
    last_listener: u64,
}

impl Round {
    /// Takes every event that is waiting. That ends any other round of this audience.
    pub fn begin<L>(&mut self, audience: &mut Audience<L>, source: &mut impl EventSource) {
        audience.ancestry.tidy(source.world());
        (self.told, self.last_listener) = (0, audience.last_number);
        self.waiting.clear();
        self.notices.clear();
        self.notices.extend(from_fn(|| source.next_event()).map(|event| {
            let was = match event {
                Event::Moved(id) | Event::Removed(id) | Event::Hidden(id) => audience.locate(id),
                _ => Whereabouts::default(),
            };
            Notice { event, was, is: Whereabouts::default() }
        }));

        // Where each entity is now is found before any listener can move it again.
        let events = self.notices.iter().map(|notice| &notice.event);
        let placed = events.filter(|event| EventKinds::TREE.contains(event.kind()));
        audience.ancestry.follow(placed.map(Event::id), source.world());
        for notice in &mut self.notices {
            notice.is = audience.locate(notice.event.id());
        }
    }

    /// The next listener to call, and its event.
    pub fn next_call<L: Clone>(&mut self, audience: &Audience<L>) -> Option<(L, &Event)> {
        loop {
            while let Some(number) = self.waiting.pop() {
                if let Some((_, listener)) = audience.listeners.get(&number) {
                    return Some((listener.clone(), &self.notices[self.told - 1].event));
                }
            }
            audience.choose(self.notices.get(self.told)?, self.last_listener, &mut self.waiting);
            self.told += 1;
        }
    }
}
