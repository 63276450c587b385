//! Links
//!
//! An entity has an ordered list of links. Each has a number that stays the same, a name that may be
//! empty or the same as another's, and a target: an entity, which need not be in view, or a URL at
//! another site, which is never contacted. Where a function takes both, `url` is NULL to mean
//! `target`. Links may form any graph, and links that peers insert at once all survive.
//!
//! The first link named "position", "orientation" or "scaling" makes an entity take that value from
//! its target. `dive_locate`, `dive_get_linked_transform` and `DIVE_EVENT_POSED` go by that, while
//! `dive_get_pose` gives what was written.

use alloc::vec::Vec;
use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::{Aspect, Link, LinkId, LinkState, Target, Url};

use crate::boundary::{Buffer, give, offer, optional_string, string};
use crate::failure::{Failure, Outcome, guard};
use crate::id::dive_id;
use crate::peer::{dive_peer, edit, read_entity};
use crate::result::*;
use crate::transform::dive_transform;

/// The most bytes in a URL, without its NUL.
pub const DIVE_MAX_URL: usize = 2048;

const _: () = assert!(DIVE_MAX_URL == Url::MAX_LEN);

/// Link state: its target is in view.
pub const DIVE_LINK_LIVE: u32 = 1;
/// Link state: its target is in a group that is not joined, has yet to arrive, or was ephemeral.
pub const DIVE_LINK_UNSEEN: u32 = 2;
/// Link state: its target was destroyed.
pub const DIVE_LINK_DESTROYED: u32 = 3;
/// Link state: its target is a URL.
pub const DIVE_LINK_REMOTE: u32 = 4;

/// Part of a URL: the site's name or address.
pub const DIVE_URL_HOST: u32 = 1;
/// Part of a URL: the port in decimal, or an empty string.
pub const DIVE_URL_PORT: u32 = 2;
/// Part of a URL: the world's name.
pub const DIVE_URL_WORLD: u32 = 3;
/// Part of a URL: the path from that world's root.
pub const DIVE_URL_PATH: u32 = 4;

fn parse(url: &str) -> Outcome<Url<'_>> {
    Url::parse(url).map_err(|error| Failure::because(DIVE_ERROR_URL, error))
}

unsafe fn target_of<'a>(target: dive_id, url: *const c_char) -> Outcome<Target<'a>> {
    optional_string(url)?
        .map_or(Ok(Target::Entity(target.into())), |url| parse(url).map(Target::Url))
}

fn read_link(
    peer: Option<&dive_peer>,
    (id, link): (dive_id, u64),
    body: impl FnOnce(Link<'_>) -> Outcome,
) -> dive_result {
    read_entity(peer, id, |entity| body(entity.link(LinkId(link)).ok_or(DIVE_ERROR_NO_SUCH_LINK)?))
}

/// Adds a link to `target` after an entity's others. `link` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_link(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    name: *const c_char,
    target: dive_id,
    link: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    dive_insert_link(peer, id, usize::MAX, name, target, core::ptr::null(), link)
}

/// Adds a link with `index` others before it, or last if there are not so many. `link` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_insert_link(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    index: usize,
    name: *const c_char,
    target: dive_id,
    url: *const c_char,
    link: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(
            link,
            editor.insert_link(id.into(), index, string(name)?, target_of(target, url)?)?.0,
        );
        Ok(())
    })
}

/// Leaves an entity with one link of this name: the first that it has, or a new one. `link` may be
/// NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_set_link(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    name: *const c_char,
    target: dive_id,
    url: *const c_char,
    link: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(link, editor.set_link(id.into(), string(name)?, target_of(target, url)?)?.0);
        Ok(())
    })
}

/// Gives a link another name or target. It keeps its number and its place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_relink(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    link: u64,
    name: *const c_char,
    target: dive_id,
    url: *const c_char,
) -> dive_result {
    edit(peer, |editor| {
        Ok(editor.relink(id.into(), LinkId(link), string(name)?, target_of(target, url)?)?)
    })
}

/// Moves a link so that `index` others are before it, or to the end if there are not so many.
#[unsafe(no_mangle)]
pub extern "C" fn dive_move_link(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    link: u64,
    index: usize,
) -> dive_result {
    edit(peer, |editor| Ok(editor.move_link(id.into(), LinkId(link), index)?))
}

/// Removes a link, and leaves its target. `had` may be NULL, or is told whether the entity had it.
#[unsafe(no_mangle)]
pub extern "C" fn dive_unlink(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    link: u64,
    had: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(had, editor.unlink(id.into(), LinkId(link))?.into());
        Ok(())
    })
}

/// An entity's links, in the order that every peer sees: those called `name`, or with NULL all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_links(
    peer: Option<&dive_peer>,
    id: dive_id,
    name: *const c_char,
    links: *mut u64,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        let found: Vec<_> = match optional_string(name)? {
            Some(name) => entity.links_named(name).collect(),
            None => entity.links().collect(),
        };
        Buffer::new(links, capacity, len)?.put(found.into_iter().map(|link| link.id().0))
    })
}

/// The first link with this name, or the link that a step `name~id` of a path means.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_find_link(
    peer: Option<&dive_peer>,
    id: dive_id,
    step: *const c_char,
    link: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        give(link, || Ok(entity.find_link(string(step)?).ok_or(DIVE_ERROR_NO_SUCH_LINK)?.id().0))
    })
}

/// A link's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_link_name(
    peer: Option<&dive_peer>,
    id: dive_id,
    link: u64,
    name: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_link(peer, (id, link), |link| Buffer::new(name, capacity, len)?.put_string(link.name()))
}

/// How a path says a link: by its name, or as `name~id` where that is empty or means another.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_link_step(
    peer: Option<&dive_peer>,
    id: dive_id,
    link: u64,
    step: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_link(peer, (id, link), |link| Buffer::new(step, capacity, len)?.put_string(&link.step()))
}

/// Whether a link can be followed: a `DIVE_LINK_` constant.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_link_state(
    peer: Option<&dive_peer>,
    id: dive_id,
    link: u64,
    state: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    read_link(peer, (id, link), |link| {
        give(state, || match link.state() {
            LinkState::Live => Ok(DIVE_LINK_LIVE),
            LinkState::Unseen => Ok(DIVE_LINK_UNSEEN),
            LinkState::Destroyed => Ok(DIVE_LINK_DESTROYED),
            LinkState::Remote => Ok(DIVE_LINK_REMOTE),
            _ => Err(DIVE_ERROR_INTERNAL.into()),
        })
    })
}

/// The entity that a link points at, in view or not. `DIVE_ERROR_REMOTE` if it has a URL.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_link_target(
    peer: Option<&dive_peer>,
    id: dive_id,
    link: u64,
    target: Option<&mut MaybeUninit<dive_id>>,
) -> dive_result {
    read_link(peer, (id, link), |link| match link.target() {
        Target::Entity(id) => give(target, || Ok(id.into())),
        Target::Url(_) => Err(DIVE_ERROR_REMOTE.into()),
    })
}

/// The URL that a link points at, or an empty string if it points at an entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_link_url(
    peer: Option<&dive_peer>,
    id: dive_id,
    link: u64,
    url: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_link(peer, (id, link), |link| {
        let text = if let Target::Url(url) = link.target() { url.as_str() } else { "" };
        Buffer::new(url, capacity, len)?.put_string(text)
    })
}

/// An entity's parent, and then each other entity in view that links to it, once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_parents(
    peer: Option<&dive_peer>,
    id: dive_id,
    parents: *mut dive_id,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        let found: Vec<_> = entity.parents().map(|parent| parent.id().into()).collect();
        Buffer::new(parents, capacity, len)?.put(found.into_iter())
    })
}

/// The entity whose written "position", "orientation" or "scaling" this one shows. That is the last
/// in view along such links, or in a cycle or past 16 links the entity itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_leader(
    peer: Option<&dive_peer>,
    id: dive_id,
    aspect: *const c_char,
    leader: Option<&mut MaybeUninit<dive_id>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        let refusal =
            || Failure::because(DIVE_ERROR_NAME, "it is position, orientation or scaling");
        let aspect = Aspect::of_key(string(aspect)?).ok_or_else(refusal)?;
        give(leader, || Ok(entity.leader(aspect).id().into()))
    })
}

/// An entity's pose and scale, each part as its leader has it written. `valid` may be NULL, or is
/// told false if the position or the rotation comes from an entity that is occluded.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_linked_transform(
    peer: Option<&dive_peer>,
    id: dive_id,
    transform: Option<&mut MaybeUninit<dive_transform>>,
    valid: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        give(transform, || Ok(entity.linked_transform().into()))?;
        offer(valid, entity.is_pose_valid().into());
        Ok(())
    })
}

/// One part of `vop://HOST[:PORT]/WORLD[/PATH]`, with escapes undone: a `DIVE_URL_` constant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_url_part(
    url: *const c_char,
    part: u32,
    text: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    guard(|| {
        let url = parse(string(url)?)?;
        Buffer::new(text, capacity, len)?.put_string(&match part {
            DIVE_URL_HOST => url.host().into(),
            DIVE_URL_PORT => url.port().map(|port| alloc::format!("{port}")).unwrap_or_default(),
            DIVE_URL_WORLD => url.world(),
            DIVE_URL_PATH => url.path(),
            _ => return Err(Failure::because(DIVE_ERROR_RANGE, "a part is a DIVE_URL_ constant")),
        })
    })
}
