//! A peer's listeners, and which of them an event is for.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use dive_core::{EntityId, Event, World};

use crate::ancestry::{Ancestry, Lineage, Map};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    Entity(EntityId),
    Subtree(EntityId),
}

/// An event, with where its entity was at the dispatch before and where it is now.
pub(crate) struct Notice {
    pub(crate) event: Event,
    was: Lineage,
    is: Lineage,
}

/// Listeners by number. `L` is whatever it takes to call one.
pub(crate) struct Audience<L> {
    listeners: Map<u64, (Scope, L)>,
    /// The listeners to each scope, and the kinds that they want as bits.
    scopes: Map<Scope, BTreeMap<u64, u32>>,
    ancestry: Ancestry,
    last_number: u64,
    /// The last listener that the latest notices are for. Later ones came after those changes.
    last_told: u64,
}

impl<L> Default for Audience<L> {
    fn default() -> Self {
        let (listeners, scopes, ancestry) = Default::default();
        Self { listeners, scopes, ancestry, last_number: 0, last_told: 0 }
    }
}

impl<L: Copy> Audience<L> {
    pub(crate) fn is_empty(&self) -> bool {
        self.listeners.is_empty()
    }

    pub(crate) fn get(&self, number: u64) -> Option<L> {
        self.listeners.get(&number).map(|&(_, listener)| listener)
    }

    pub(crate) fn add(&mut self, scope: Scope, kinds: u32, listener: L, world: &World) -> u64 {
        self.last_number += 1;
        self.listeners.insert(self.last_number, (scope, listener));
        let fellows = self.scopes.entry(scope).or_default();
        if let Some(top) = scope.branch().filter(|_| fellows.is_empty()) {
            self.ancestry.watch(top, world);
        }
        fellows.insert(self.last_number, kinds);
        self.last_number
    }

    pub(crate) fn remove(&mut self, number: u64) -> Option<L> {
        let (scope, listener) = self.listeners.remove(&number)?;
        let fellows = self.scopes.get_mut(&scope)?;
        fellows.remove(&number);
        if fellows.is_empty() {
            self.scopes.remove(&scope);
            scope.branch().into_iter().for_each(|top| self.ancestry.unwatch(top));
        }
        Some(listener)
    }

    /// For when events are about to be taken some other way.
    pub(crate) fn look_away(&mut self) {
        self.ancestry.forget_tree();
    }

    /// Starts a round with every event that is waiting. [`locate`](Self::locate) must follow.
    pub(crate) fn gather(&mut self, events: impl Iterator<Item = Event>, into: &mut Vec<Notice>) {
        self.ancestry.tidy();
        self.last_told = self.last_number;
        into.extend(events.map(|event| {
            let was = match event {
                Event::Moved(id) | Event::Removed(id) | Event::Hidden(id) => {
                    self.ancestry.lineage(id)
                }
                _ => Lineage::default(),
            };
            Notice { event, was, is: Lineage::default() }
        }));
    }

    /// Finds where each entity is now, before any listener can move it again.
    pub(crate) fn locate(&mut self, notices: &mut [Notice], world: &World) {
        for Notice { event, .. } in &*notices {
            if !matches!(event, Event::Posed(_) | Event::Typed(_) | Event::Property(..)) {
                self.ancestry.update(event.id(), world);
            }
        }
        for notice in notices {
            notice.is = self.ancestry.lineage(notice.event.id());
        }
    }

    /// Replaces `numbers` with the listeners that want a notice whose kind is `bit`, oldest first.
    pub(crate) fn choose(&self, notice: &Notice, bit: u32, numbers: &mut Vec<u64>) {
        let branches = self.ancestry.tops(notice.is).chain(self.ancestry.tops(notice.was));
        let always = [Scope::Subtree(EntityId::ROOT), Scope::Entity(notice.event.id())];
        numbers.clear();
        for scope in always.into_iter().chain(branches.map(Scope::Subtree)) {
            let fellows = self.scopes.get(&scope).into_iter().flatten();
            let wanting = fellows.filter(|&(&n, kinds)| n <= self.last_told && kinds & bit != 0);
            numbers.extend(wanting.map(|(&number, _)| number));
        }
        numbers.sort_unstable();
        numbers.dedup();
    }
}

impl Scope {
    /// The top of a subtree that is less than the whole world.
    fn branch(self) -> Option<EntityId> {
        match self {
            Self::Subtree(top) if top != EntityId::ROOT => Some(top),
            _ => None,
        }
    }
}
