//! Events
//!
//! An event says what changed, by this peer's write or another's; read the new state from the
//! peer. Reading events is optional. An entity is queued once however often it changes, so a slow
//! reader misses intermediate values and nothing else. A parent is added before its children.
//! Skip kinds that you do not know. Take events with `dive_next_events`, or give them listeners.

use alloc::ffi::CString;
use alloc::vec::Vec;
use core::ffi::c_char;
use core::mem::{MaybeUninit, offset_of};
use core::ptr;

use dive_core::{Event, EventSource};

use crate::boundary::{Growable, array_mut, give};
use crate::id::dive_id;
use crate::peer::{change, dive_peer, read};
use crate::result::*;

/// The entity appeared, with whatever pose, types, properties and links it now has.
pub const DIVE_EVENT_ADDED: u32 = 1;
/// Its parent, name, order among its siblings or groups changed.
pub const DIVE_EVENT_MOVED: u32 = 2;
/// It was destroyed, so its id is stale.
pub const DIVE_EVENT_REMOVED: u32 = 3;
/// Its position, rotation, scale, motion or validity changed, or that of an entity that it follows.
pub const DIVE_EVENT_POSED: u32 = 4;
/// Its set of types changed.
pub const DIVE_EVENT_TYPED: u32 = 5;
/// One of its properties was set or removed.
pub const DIVE_EVENT_PROPERTY: u32 = 6;
/// It went out of view, with all under it: its group was left, it moved to one that is not joined,
/// or its owner fell silent. It may be added again.
pub const DIVE_EVENT_HIDDEN: u32 = 7;
/// One of its links was added, changed, moved or removed, or the target of one came or went.
pub const DIVE_EVENT_LINKED: u32 = 8;
/// The same of a link to it from another entity, or that entity came or went.
pub const DIVE_EVENT_LINKED_TO: u32 = 9;
/// Its grab changed: it was asked for, won, lost or let go.
pub const DIVE_EVENT_GRABBED: u32 = 10;

/// A change to the world. Growable.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_event {
    /// A `DIVE_EVENT_` constant.
    pub kind: u32,
    /// The entity that changed.
    pub id: dive_id,
    /// The property's key, or NULL for other kinds. It lasts until the peer's next
    /// `dive_next_events`, or until the peer is freed.
    pub key: *const c_char,
}

// SAFETY: its members are integers and a pointer.
unsafe impl Growable for dive_event {
    const FIRST_SIZE: usize = offset_of!(Self, key) + size_of::<*const c_char>();
}

/// Keeps alive the keys that events point to.
#[derive(Default)]
pub(crate) struct Keys(Vec<CString>);

impl Keys {
    fn lend(&mut self, key: &str) -> *const c_char {
        self.0.push(CString::new(key).expect("a key holds no control character"));
        self.0[self.0.len() - 1].as_ptr()
    }

    #[inline(always)]
    fn translate(&mut self, event: &Event) -> Option<dive_event> {
        let (kind, key) = describe(event)?;
        let key = key.map_or(ptr::null(), |key| self.lend(key));
        Some(dive_event { kind, id: event.id().into(), key })
    }
}

/// An event's kind, and its key if it has one.
#[inline]
pub(crate) fn describe(event: &Event) -> Option<(u32, Option<&str>)> {
    Some(match event {
        Event::Added(_) => (DIVE_EVENT_ADDED, None),
        Event::Moved(_) => (DIVE_EVENT_MOVED, None),
        Event::Removed(_) => (DIVE_EVENT_REMOVED, None),
        Event::Hidden(_) => (DIVE_EVENT_HIDDEN, None),
        Event::Posed(_) => (DIVE_EVENT_POSED, None),
        Event::Typed(_) => (DIVE_EVENT_TYPED, None),
        Event::Property(_, key) => (DIVE_EVENT_PROPERTY, Some(key)),
        Event::Linked(_) => (DIVE_EVENT_LINKED, None),
        Event::LinkedTo(_) => (DIVE_EVENT_LINKED_TO, None),
        Event::Grabbed(_) => (DIVE_EVENT_GRABBED, None),
        _ => return None,
    })
}

/// Takes up to `capacity` events, and tells how many in `count`. Fewer than `capacity` means that
/// no more are waiting. `event_size` is `sizeof(dive_event)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_next_events(
    peer: Option<&mut dive_peer>,
    events: *mut dive_event,
    event_size: usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    change(peer, |dive_peer { level, keys, listeners, .. }| {
        dive_event::check_size(event_size)?;
        let mut room = array_mut(events.cast(), event_size.saturating_mul(capacity))?;
        give(count, || {
            listeners.stand_aside()?;
            keys.0.clear();
            let mut taken = 0;
            // Borrowed, since moving an event that has only just been written stalls.
            while taken < capacity
                && let Some(event) = &level.next_event()
            {
                if let Some(event) = keys.translate(event)
                    && let Some(place) = room.split_off_mut(..event_size)
                {
                    event.store_in(place);
                    taken += 1;
                }
            }
            Ok(taken)
        })
    })
}

/// Whether `dive_next_events` or `dive_dispatch` may have anything to tell.
#[unsafe(no_mangle)]
pub extern "C" fn dive_has_events(
    peer: Option<&dive_peer>,
    has: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read(peer, |peer| give(has, || Ok(peer.has_events().into())))
}
