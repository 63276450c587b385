//! Listeners: functions that get the events of one entity, its children or its subtree.

mod ancestry;
mod audience;

use alloc::rc::Rc;
use core::cell::RefCell;

pub use audience::{Audience, ListenerId, Round, Scope};

use crate::{Event, Peer, World};

bitflags::bitflags! {
    /// A choice among the kinds of [`Event`]. Each has the name of its variant.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct EventKinds: u32 {
        /// [`Event::Added`].
        const ADDED = 1 << 0;
        /// [`Event::Moved`].
        const MOVED = 1 << 1;
        /// [`Event::Removed`].
        const REMOVED = 1 << 2;
        /// [`Event::Posed`].
        const POSED = 1 << 3;
        /// [`Event::Typed`].
        const TYPED = 1 << 4;
        /// [`Event::Property`].
        const PROPERTY = 1 << 5;
        /// [`Event::Hidden`].
        const HIDDEN = 1 << 6;
        /// [`Event::Linked`].
        const LINKED = 1 << 7;
        /// [`Event::LinkedTo`].
        const LINKED_TO = 1 << 8;
        /// [`Event::Grabbed`].
        const GRABBED = 1 << 9;
        /// Those that change the tree.
        const TREE = Self::ADDED.bits() | Self::MOVED.bits() | Self::REMOVED.bits() | Self::HIDDEN.bits();
    }
}

impl Event {
    /// Which kind it is.
    #[inline]
    pub fn kind(&self) -> EventKinds {
        match self {
            Self::Added(_) => EventKinds::ADDED,
            Self::Moved(_) => EventKinds::MOVED,
            Self::Removed(_) => EventKinds::REMOVED,
            Self::Posed(_) => EventKinds::POSED,
            Self::Typed(_) => EventKinds::TYPED,
            Self::Property(..) => EventKinds::PROPERTY,
            Self::Hidden(_) => EventKinds::HIDDEN,
            Self::Linked(_) => EventKinds::LINKED,
            Self::LinkedTo(_) => EventKinds::LINKED_TO,
            Self::Grabbed(_) => EventKinds::GRABBED,
        }
    }
}

/// What listeners listen to: a [`Peer`], or something that holds one.
pub trait EventSource {
    /// The replica.
    fn world(&self) -> &World;

    /// The next change that the application has not been told of.
    fn next_event(&mut self) -> Option<Event>;
}

impl EventSource for Peer {
    fn world(&self) -> &World {
        self.world()
    }

    #[inline]
    fn next_event(&mut self) -> Option<Event> {
        self.next_event()
    }
}

type Callback<'a, S> = Rc<RefCell<dyn FnMut(&mut S, &Event, &mut Listeners<'a, S>) + 'a>>;

/// Closures that get the events of one peer or host. Each is given that, the event and these
/// listeners, so it may write, poll, and add and remove listeners.
///
/// An event's cost depends on the listeners whose scopes it is in, and not on the others or on its
/// depth. Events that are taken from the source in another way reach no listener.
pub struct Listeners<'a, S> {
    audience: Audience<Callback<'a, S>>,
    round: Rc<RefCell<Round>>,
}

impl<S> Default for Listeners<'_, S> {
    fn default() -> Self {
        Self { audience: Audience::default(), round: Rc::default() }
    }
}

impl<'a, S: EventSource> Listeners<'a, S> {
    /// Adds a listener. It starts with the next dispatch, which includes the events that are
    /// waiting now. It stays until it is removed, even if its entity goes.
    pub fn add(
        &mut self,
        source: &S,
        scope: Scope,
        kinds: EventKinds,
        callback: impl FnMut(&mut S, &Event, &mut Self) + 'a,
    ) -> ListenerId {
        self.audience.add(source.world(), scope, kinds, Rc::new(RefCell::new(callback)))
    }

    /// Removes a listener, and returns whether it was there. It is never called again, even for the
    /// event that is being told.
    pub fn remove(&mut self, listener: ListenerId) -> bool {
        self.audience.remove(listener).is_some()
    }

    /// Takes every event that is waiting, and calls the listeners that want it, oldest first. What
    /// they themselves change waits for the next call, so this always ends. Returns whether there
    /// may be such events. Called by a listener, it does nothing.
    pub fn dispatch(&mut self, source: &mut S) -> bool {
        let round = Rc::clone(&self.round);
        if let Ok(mut round) = round.try_borrow_mut() {
            round.begin(&mut self.audience, source);
            while let Some((callback, event)) = round.next_call(&self.audience) {
                (callback.borrow_mut())(source, event, self);
            }
        }
        source.world().has_events()
    }
}
