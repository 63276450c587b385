//! Listeners
//!
//! A listener is a function of yours that gets the events of one entity, its children, a subtree or
//! the whole world. It is called only from `dive_dispatch`, on that thread. A peer's events go one way
//! or the other: while it has listeners, `dive_next_events` gives `DIVE_ERROR_LISTENING`.
//!
//!   dive_listen(peer, room, DIVE_SCOPE_SUBTREE, DIVE_ON_ADDED | DIVE_ON_POSED, draw, view, NULL);
//!   while (dive_dispatch(peer, &more) == DIVE_OK) dive_poll(peer, more ? 0 : DIVE_SECOND, NULL);
//!
//! A callback may call any function but `dive_dispatch`: it may write, poll, add and remove
//! listeners, and even free the peer. It must return, and not throw or longjmp. The world is never
//! older than the event, so an id may be stale if an earlier callback destroyed its entity.
//!
//! An event's cost depends on the listeners whose scopes it is in, and not on the others or on its
//! depth. While any listens to children, or to a subtree below the root, the peer keeps a copy of
//! the tree's shape.

use alloc::rc::{Rc, Weak};
use core::ffi::c_void;
use core::mem::{self, MaybeUninit};
use core::ptr;

use dive_core::{Audience, EventKinds, ListenerId, Round, Scope};

use crate::boundary::{offer, required};
use crate::event::{describe, dive_event};
use crate::failure::{Failure, Outcome, guard};
use crate::id::dive_id;
use crate::peer::{change, dive_peer, entity};
use crate::result::*;
use crate::tree::DIVE_MAX_NAME;

/// Scope: the entity alone.
pub const DIVE_SCOPE_ENTITY: u32 = 1;
/// Scope: the entity and all under it, which for the root is the world. Whatever leaves is told of
/// one last time, as removed, hidden or moved. A branch that moves in or out is one event, for its
/// top.
pub const DIVE_SCOPE_SUBTREE: u32 = 2;
/// Scope: the children of the entity, but not itself. One that leaves is told of one last time.
pub const DIVE_SCOPE_CHILDREN: u32 = 3;

/// Kinds: `DIVE_EVENT_ADDED`. Join these with `|`.
pub const DIVE_ON_ADDED: u32 = 1 << 8;
/// Kinds: `DIVE_EVENT_MOVED`.
pub const DIVE_ON_MOVED: u32 = 1 << 9;
/// Kinds: `DIVE_EVENT_REMOVED`.
pub const DIVE_ON_REMOVED: u32 = 1 << 10;
/// Kinds: `DIVE_EVENT_POSED`.
pub const DIVE_ON_POSED: u32 = 1 << 11;
/// Kinds: `DIVE_EVENT_TYPED`.
pub const DIVE_ON_TYPED: u32 = 1 << 12;
/// Kinds: `DIVE_EVENT_PROPERTY`.
pub const DIVE_ON_PROPERTY: u32 = 1 << 13;
/// Kinds: `DIVE_EVENT_HIDDEN`.
pub const DIVE_ON_HIDDEN: u32 = 1 << 14;
/// Kinds: `DIVE_EVENT_LINKED`.
pub const DIVE_ON_LINKED: u32 = 1 << 15;
/// Kinds: `DIVE_EVENT_LINKED_TO`.
pub const DIVE_ON_LINKED_TO: u32 = 1 << 16;
/// Kinds: `DIVE_EVENT_GRABBED`.
pub const DIVE_ON_GRABBED: u32 = 1 << 17;
/// Kinds: all, including those that later versions add.
pub const DIVE_ON_ANY: u32 = 0x7fff_ff00;

/// The low bits are left out so that a `DIVE_EVENT_` constant given by mistake is refused.
const KINDS_SHIFT: u32 = DIVE_ON_ADDED.trailing_zeros();

/// Gets an event, and the `user_data` that was given to `dive_listen`. The event and its key last
/// until it returns.
pub type dive_callback = Option<
    unsafe extern "C" fn(peer: *mut dive_peer, event: *const dive_event, user_data: *mut c_void),
>;

#[derive(Clone, Copy)]
struct Listener {
    callback: unsafe extern "C" fn(*mut dive_peer, *const dive_event, *mut c_void),
    user_data: *mut c_void,
}

#[derive(Default)]
pub(crate) struct Listeners {
    audience: Audience<Listener>,
    /// Lent to the dispatch that is under way, and otherwise kept for its capacity.
    round: Round,
    /// A dispatch holds a weak reference to this. So each can tell whether the other exists.
    life: Rc<()>,
}

impl Listeners {
    /// Lets events be taken by `dive_next_events`, unless listeners would miss them.
    #[inline]
    pub(crate) fn stand_aside(&mut self) -> Outcome {
        if !self.audience.is_empty() {
            return Err(DIVE_ERROR_LISTENING.into());
        }
        self.audience.shrink();
        Ok(())
    }
}

/// One `dive_dispatch`. It holds no reference to the peer, which callbacks may change or free.
#[derive(Default)]
struct Dispatch {
    round: Round,
    peer_life: Weak<()>,
}

impl Dispatch {
    fn begin(&mut self, dive_peer { level, listeners, .. }: &mut dive_peer) -> Outcome {
        if Rc::weak_count(&listeners.life) > 0 {
            return Err(DIVE_ERROR_DISPATCHING.into());
        }
        self.peer_life = Rc::downgrade(&listeners.life);
        self.round = mem::take(&mut listeners.round);
        self.round.begin(&mut listeners.audience, level);
        Ok(())
    }

    unsafe fn tell(mut self, peer: *mut dive_peer) -> Outcome {
        let mut key_room = [0; DIVE_MAX_NAME + 1];
        while let Some((listener, event)) = self.round.next_call(&(*peer).listeners.audience) {
            let Some((kind, key)) = describe(event) else { continue };
            let key = key.map_or(ptr::null(), |key| {
                key_room[..key.len()].copy_from_slice(key.as_bytes());
                key_room[key.len()] = 0;
                key_room.as_ptr().cast()
            });
            let event = dive_event { kind, id: event.id().into(), key };
            (listener.callback)(peer, &event, listener.user_data);
            if self.peer_life.strong_count() == 0 {
                return Err(DIVE_ERROR_FREED.into());
            }
            (*peer).check()?;
        }
        (*peer).listeners.round = self.round;
        Ok(())
    }
}

/// Adds a listener to `id`, with a `DIVE_SCOPE_` constant and one or more `DIVE_ON_` constants. It
/// starts with the next `dive_dispatch`, which includes the events that are waiting now. It stays
/// until `dive_unlisten`, even if the entity goes. `user_data` is only handed back, and may be
/// NULL. `listener` may be NULL, or gets a number that is never zero and never used twice.
#[unsafe(no_mangle)]
pub extern "C" fn dive_listen(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    scope: u32,
    kinds: u32,
    callback: dive_callback,
    user_data: *mut c_void,
    listener: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    change(peer, |dive_peer { level, listeners, .. }| {
        let refusal = |cause| Err(Failure::because(DIVE_ERROR_RANGE, cause));
        let (world, callback) = (level.peer().world(), required(callback)?);
        let scope = match scope {
            DIVE_SCOPE_ENTITY => Scope::Entity(entity(world, id)?.id()),
            DIVE_SCOPE_SUBTREE => Scope::Subtree(entity(world, id)?.id()),
            DIVE_SCOPE_CHILDREN => Scope::Children(entity(world, id)?.id()),
            _ => return refusal("a scope is a DIVE_SCOPE_ constant"),
        };
        if kinds == 0 || kinds & !DIVE_ON_ANY != 0 {
            return refusal("kinds are one or more DIVE_ON_ constants");
        }
        let new = Listener { callback, user_data };
        let kinds = EventKinds::from_bits_truncate(kinds >> KINDS_SHIFT);
        offer(listener, listeners.audience.add(world, scope, kinds, new).0);
        Ok(())
    })
}

/// Removes a listener. It is never called again, even for the event that is being told, so its
/// user data can be freed at once.
#[unsafe(no_mangle)]
pub extern "C" fn dive_unlisten(peer: Option<&mut dive_peer>, listener: u64) -> dive_result {
    change(peer, |peer| {
        Ok(peer
            .listeners
            .audience
            .remove(ListenerId(listener))
            .map(drop)
            .ok_or(DIVE_ERROR_NO_SUCH_LISTENER)?)
    })
}

/// Takes every event that is waiting, and calls the listeners that want it, oldest first. What the
/// callbacks themselves change waits for the next call, so this always ends. `more` may be NULL, or
/// is told whether there may be such events. `DIVE_ERROR_FREED` means that a callback freed the
/// peer or left with it: no other was called after that, and the handle must not be used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_dispatch(peer: *mut dive_peer, more: *mut dive_bool) -> dive_result {
    let mut dispatch = Dispatch::default();
    match change(peer.as_mut(), |peer| dispatch.begin(peer)) {
        DIVE_OK => guard(|| {
            dispatch.tell(peer)?;
            offer(
                more.cast::<MaybeUninit<dive_bool>>().as_mut(),
                (*peer).level.peer().has_events().into(),
            );
            Ok(())
        }),
        failure => failure,
    }
}
