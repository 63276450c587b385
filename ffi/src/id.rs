//! Ids

use alloc::string::ToString;
use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::EntityId;

use crate::boundary::{Buffer, give, string};
use crate::failure::guard;
use crate::result::*;

/// The capacity for an id as text: 24 hexadecimal digits and a NUL.
pub const DIVE_ID_TEXT_SIZE: usize = 25;

/// An entity's identity, the same at every peer and never used twice. Copy it freely and keep it
/// for as long as you like: once the entity is gone, using it gives `DIVE_ERROR_NO_SUCH_ENTITY`.
/// It has no padding, so it can be hashed and compared as bytes. All zeros is the root.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct dive_id {
    /// The low half of who made the entity.
    pub creator_low: u32,
    /// The high half.
    pub creator_high: u32,
    /// The entity's number among those of its creator.
    pub counter: u32,
}

impl From<EntityId> for dive_id {
    #[inline]
    fn from(id: EntityId) -> Self {
        let (creator_low, creator_high) = (id.creator() as u32, (id.creator() >> 32) as u32);
        Self { creator_low, creator_high, counter: id.counter() }
    }
}

impl From<dive_id> for EntityId {
    #[inline]
    fn from(id: dive_id) -> Self {
        Self::new(u64::from(id.creator_high) << 32 | u64::from(id.creator_low), id.counter)
    }
}

/// The id of `/`, the top of every world's tree.
#[unsafe(no_mangle)]
pub extern "C" fn dive_root() -> dive_id {
    EntityId::ROOT.into()
}

/// The id of `/lost+found`, which exists while an entity has lost its place: its parent was
/// destroyed at another peer, or concurrent moves made a cycle.
#[unsafe(no_mangle)]
pub extern "C" fn dive_lost_and_found() -> dive_id {
    EntityId::LOST_AND_FOUND.into()
}

/// Whether two ids are the same.
#[unsafe(no_mangle)]
pub extern "C" fn dive_id_equal(a: dive_id, b: dive_id) -> dive_bool {
    (a == b).into()
}

/// An id as text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_id_format(
    id: dive_id,
    text: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    guard(|| Buffer::new(text, capacity, len)?.put_string(&EntityId::from(id).to_string()))
}

/// Reads what `dive_id_format` wrote.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_id_parse(
    text: *const c_char,
    id: Option<&mut MaybeUninit<dive_id>>,
) -> dive_result {
    guard(|| {
        let parsed: EntityId = string(text)?.parse().map_err(|_| DIVE_ERROR_MALFORMED_ID)?;
        give(id, || Ok(parsed.into()))
    })
}
