//! Light-weight groups
//!
//! An entity can carry a group, on which everything under it travels. Only peers that have joined
//! the group receive and hold that; to the others the entity is a stub, with no children. A peer
//! joins every group that it hears of, unless it has an aura or `only_chosen_groups` is set.
//!
//! A group is a number of 40 bits. A larger one gives `DIVE_ERROR_RANGE`.

use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::{Bounds, DVec3, GroupId};

use crate::boundary::{Buffer, give, required, string};
use crate::datagram::any_group;
use crate::failure::{Failure, Outcome, guard};
use crate::id::dive_id;
use crate::level::at_either_level;
use crate::peer::{change, dive_peer, edit, read, read_entity};
use crate::result::*;
use crate::status::status_number;
use crate::transform::map_point;

/// The group that every peer of a world hears. It cannot be joined or left.
pub const DIVE_GROUP_WORLD: u64 = 0;

/// The space that a group takes up: a box in the frame of the entity that carries it.
#[repr(C)]
pub struct dive_bounds {
    /// The lowest x, y and z.
    pub min: [f64; 3],
    /// The highest.
    pub max: [f64; 3],
}

impl dive_bounds {
    fn checked(&self) -> Outcome<Bounds> {
        let (min, max) = (DVec3::from_array(self.min), DVec3::from_array(self.max));
        if !(min.is_finite() && max.is_finite()) {
            return Err(DIVE_ERROR_NOT_FINITE.into());
        }
        if min.cmpgt(max).any() {
            return Err(Failure::because(DIVE_ERROR_RANGE, "the bounds' min is above their max"));
        }
        Ok(Bounds { min, max })
    }
}

fn light_weight(number: u64) -> Outcome<GroupId> {
    match number {
        DIVE_GROUP_WORLD => Err(Failure::because(DIVE_ERROR_RANGE, "every peer is in the world")),
        _ => any_group(number),
    }
}

/// The number of the group of this name. The rules for the name are those for a type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_group_named(
    name: *const c_char,
    group: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    guard(|| {
        let name = string(name)?;
        dive_core::check_type(name)?;
        give(group, || Ok(GroupId::named(name).to_number()))
    })
}

/// Makes an entity carry the group of this name, which this peer joins. Several entities may carry
/// one group. Auras go by `bounds`; with NULL, no aura joins it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_set_group(
    peer: Option<&mut dive_peer>,
    id: dive_id,
    name: *const c_char,
    bounds: Option<&dive_bounds>,
) -> dive_result {
    edit(peer, |editor| {
        let bounds = bounds.map(dive_bounds::checked).transpose()?;
        Ok(editor.set_group(id.into(), string(name)?, bounds)?)
    })
}

/// Returns everything under an entity to the entity's own group.
#[unsafe(no_mangle)]
pub extern "C" fn dive_clear_group(peer: Option<&mut dive_peer>, id: dive_id) -> dive_result {
    edit(peer, |editor| Ok(editor.clear_group(id.into())?))
}

/// The group that an entity's own changes travel on.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_group(
    peer: Option<&dive_peer>,
    id: dive_id,
    group: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    read_entity(peer, id, |entity| give(group, || Ok(entity.group().to_number())))
}

/// The name of the group that an entity carries, which is empty if it carries none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_carried_group(
    peer: Option<&dive_peer>,
    id: dive_id,
    name: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        Buffer::new(name, capacity, len)?.put_string(entity.carried_group().unwrap_or_default())
    })
}

/// The bounds of the group that an entity carries, or `DIVE_ERROR_NO_BOUNDS`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_bounds(
    peer: Option<&dive_peer>,
    id: dive_id,
    bounds: Option<&mut MaybeUninit<dive_bounds>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        give(bounds, || {
            let Bounds { min, max } = entity.bounds().ok_or(DIVE_ERROR_NO_BOUNDS)?;
            Ok(dive_bounds { min: min.to_array(), max: max.to_array() })
        })
    })
}

/// Writes the point within `bounds` that is nearest to another, to three doubles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_bounds_nearest_to(
    bounds: Option<&dive_bounds>,
    x: f64,
    y: f64,
    z: f64,
    nearest: *mut f64,
) -> dive_result {
    guard(|| {
        let bounds = required(bounds)?.checked()?;
        map_point([x, y, z], nearest, |point| bounds.nearest_to(point))
    })
}

/// Whether an entity carries a group that this peer has not joined, so its children are missing.
#[unsafe(no_mangle)]
pub extern "C" fn dive_is_stub(
    peer: Option<&dive_peer>,
    id: dive_id,
    stub: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read_entity(peer, id, |entity| give(stub, || Ok(entity.is_stub().into())))
}

/// Brings a group into view, whatever the aura says. Its contents have arrived once
/// `dive_is_settled`, which `dive_catch_up` waits for.
#[unsafe(no_mangle)]
pub extern "C" fn dive_join_group(peer: Option<&mut dive_peer>, group: u64) -> dive_result {
    change(peer, |peer| {
        light_weight(group).map(|group| at_either_level!(&mut peer.level, join_group(group)))
    })
}

/// Takes a group out of view, whatever the aura says, once this peer has no ephemeral entities
/// there. What it holds of the group is kept until another member has it.
#[unsafe(no_mangle)]
pub extern "C" fn dive_leave_group(peer: Option<&mut dive_peer>, group: u64) -> dive_result {
    change(peer, |peer| {
        light_weight(group).map(|group| at_either_level!(&mut peer.level, leave_group(group)))
    })
}

/// Undoes `dive_join_group` or `dive_leave_group`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_reset_group(peer: Option<&mut dive_peer>, group: u64) -> dive_result {
    change(peer, |peer| {
        light_weight(group).map(|group| at_either_level!(&mut peer.level, reset_group(group)))
    })
}

/// Whether this peer sees the entities of a group.
#[unsafe(no_mangle)]
pub extern "C" fn dive_is_joined(
    peer: Option<&dive_peer>,
    group: u64,
    joined: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read(peer, |peer| give(joined, || Ok(peer.world().is_joined(any_group(group)?).into())))
}

/// How much of a group the peer holds: a `DIVE_STATUS_` constant, or `DIVE_ERROR_NOT_JOINED`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_group_status(
    peer: Option<&dive_peer>,
    group: u64,
    status: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    read(peer, |peer| {
        give(status, || {
            status_number(peer.group_status(any_group(group)?).ok_or(DIVE_ERROR_NOT_JOINED)?)
        })
    })
}

/// Whether catching up has ended in every group that is in view.
#[unsafe(no_mangle)]
pub extern "C" fn dive_is_settled(
    peer: Option<&dive_peer>,
    settled: Option<&mut MaybeUninit<dive_bool>>,
) -> dive_result {
    read(peer, |peer| give(settled, || Ok(peer.is_settled().into())))
}
