//! Auras and grids
//!
//! An aura says where a peer is and how far it sees. A grid divides the ground under an entity, its
//! X and Z, into square cells that each carry a group. Cells are made as they are first needed, as
//! GRID/BLOCK/CELL, and have the grid's own frame.

use core::mem::MaybeUninit;

use dive_core::{Aura, DVec3, Grid};

use crate::boundary::{give, required};
use crate::failure::{Failure, Outcome};
use crate::id::dive_id;
use crate::level::at_either_level;
use crate::peer::{change, dive_peer, edit};
use crate::result::*;
use crate::space::dive_pose;

/// Names a grid. It holds no state, so fill one in wherever you need it.
#[repr(C)]
pub struct dive_grid {
    /// The side of a cell in metres, above zero. Every peer must use the same for one grid.
    pub cell_size: f64,
    /// The entity that the cells are under.
    pub id: dive_id,
}

fn checked(grid: Option<&dive_grid>) -> Outcome<Grid> {
    let &dive_grid { cell_size, id } = required(grid)?;
    let refusal = || Failure::because(DIVE_ERROR_RANGE, "a cell's size is positive and finite");
    Grid::new(id.into(), cell_size).ok_or_else(refusal)
}

/// Sets the aura: a sphere in the root's frame. From then on the peer joins the groups whose bounds
/// the aura meets, and no longer all. It leaves them a quarter of the radius further out.
#[unsafe(no_mangle)]
pub extern "C" fn dive_set_aura(
    peer: Option<&mut dive_peer>,
    x: f64,
    y: f64,
    z: f64,
    radius: f64,
) -> dive_result {
    change(peer, |peer| {
        let aura = Aura::new(DVec3::new(x, y, z), radius)?;
        at_either_level!(&mut peer.level, set_aura(Some(aura)));
        Ok(())
    })
}

/// Removes the aura, and so leaves the groups that only it had joined.
#[unsafe(no_mangle)]
pub extern "C" fn dive_clear_aura(peer: Option<&mut dive_peer>) -> dive_result {
    change(peer, |peer| {
        at_either_level!(&mut peer.level, set_aura(None));
        Ok(())
    })
}

/// The cell that holds a position, to create entities under. It stays in view for a few seconds.
#[unsafe(no_mangle)]
pub extern "C" fn dive_grid_cell(
    peer: Option<&mut dive_peer>,
    grid: Option<&dive_grid>,
    x: f64,
    y: f64,
    z: f64,
    cell: Option<&mut MaybeUninit<dive_id>>,
) -> dive_result {
    edit(peer, |editor| give(cell, || Ok(checked(grid)?.cell(editor, DVec3::new(x, y, z))?.into())))
}

/// Sets an entity's pose in the grid's frame, and hands it to another cell if it has left its own.
/// A watcher who sees both cells sees only a move.
#[unsafe(no_mangle)]
pub extern "C" fn dive_grid_place(
    peer: Option<&mut dive_peer>,
    grid: Option<&dive_grid>,
    id: dive_id,
    pose: Option<&dive_pose>,
) -> dive_result {
    edit(peer, |editor| Ok(checked(grid)?.place(editor, id.into(), required(pose)?.into())?))
}
