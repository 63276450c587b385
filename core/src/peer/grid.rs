//! A ready-made division of space into groups.

use alloc::format;

use compact_str::{CompactString, format_compact};
use glam::DVec3;

use crate::{Bounds, Editor, EntityId, Error, Pose};

/// Cells along each side of a block.
const BLOCK: i64 = 8;
/// An entity stays in its cell until it is this share of a cell outside it.
const MARGIN: f64 = 0.05;
/// A cell is made once an entity is within this share of a cell from it.
const LOOK_AHEAD: f64 = 0.25;
/// Cells are columns, and this is as good as endless.
const HEIGHT: f64 = 1e9;

/// Divides the ground under an entity, its X and Z, into square cells that each carry a group.
///
/// Cells are made as they are first needed, as `GRID/BLOCK/CELL`, and have the grid's own frame.
/// Each block of 8 × 8 cells is a group too, so a peer holds the stubs of nearby cells only. Every
/// peer must use the same size for one grid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    entity: EntityId,
    size: f64,
}

impl Grid {
    /// The grid under `entity` with cells of `size` metres, which must be positive and finite.
    pub fn new(entity: EntityId, size: f64) -> Option<Self> {
        (size.is_finite() && size > 0.0).then_some(Self { entity, size })
    }

    /// The cell that holds `position`, to create entities under. It stays in view for a few seconds.
    pub fn cell(&self, editor: &mut Editor<'_>, position: DVec3) -> Result<EntityId, Error> {
        let cell = self.ensure_cell(editor, self.index(position)?)?;
        editor.hold(cell).map(|()| cell)
    }

    /// Sets an entity's pose in the grid's frame, and hands it to another cell if it has left its
    /// own. A watcher who sees both cells sees only a move.
    pub fn place(&self, editor: &mut Editor<'_>, id: EntityId, pose: Pose) -> Result<(), Error> {
        crate::wire::Rotation::new(pose.rotation, crate::Precision::EXACT)?;
        let entity = editor.world().entity(id).ok_or(Error::NoSuchEntity)?;
        let name = CompactString::new(entity.name());
        let in_grid = entity.lineage().nth(3).is_some_and(|grid| grid.id() == self.entity);
        let ground = pose.position.with_y(0.0);
        let cell = entity.parent().filter(|cell| {
            in_grid && cell.bounds().is_some_and(|b| b.nearest_to(ground) == ground)
        });
        let cell = cell.map(|cell| cell.id());
        self.make_neighbours(editor, pose.position)?;
        if let Some(cell) = cell {
            editor.hold(cell)?;
            return editor.set_pose(id, pose);
        }
        let cell = self.cell(editor, pose.position)?;
        editor.transaction(|editor| {
            editor.move_to(id, cell, &name).and_then(|()| editor.set_pose(id, pose))
        })
    }

    /// Watchers can join only a cell that exists, so each is made before anything gets there.
    fn make_neighbours(&self, editor: &mut Editor<'_>, position: DVec3) -> Result<(), Error> {
        let reach = DVec3::splat(self.size * LOOK_AHEAD);
        let (own, low, high) =
            (self.index(position)?, self.index(position - reach)?, self.index(position + reach)?);
        let cells = (low.0..=high.0).flat_map(|x| (low.1..=high.1).map(move |z| (x, z)));
        cells
            .filter(|&cell| cell != own)
            .try_for_each(|cell| self.ensure_cell(editor, cell).map(drop))
    }

    fn index(&self, position: DVec3) -> Result<(i64, i64), Error> {
        let index = position / self.size;
        if !position.is_finite() || index.x.abs().max(index.z.abs()) > 1e15 {
            return Err(Error::NotFinite);
        }
        Ok((libm::floor(index.x) as i64, libm::floor(index.z) as i64))
    }

    fn ensure_cell(&self, editor: &mut Editor<'_>, (x, z): (i64, i64)) -> Result<EntityId, Error> {
        let block =
            self.square(editor, self.entity, (x.div_euclid(BLOCK), z.div_euclid(BLOCK)), BLOCK)?;
        self.square(editor, block, (x, z), 1)
    }

    fn square(
        &self,
        editor: &mut Editor<'_>,
        parent: EntityId,
        (x, z): (i64, i64),
        cells: i64,
    ) -> Result<EntityId, Error> {
        let (side, margin) = (self.size * cells as f64, self.size * MARGIN);
        let corner = |step: i64, height: f64, margin: f64| {
            DVec3::new((x + step) as f64 * side + margin, height, (z + step) as f64 * side + margin)
        };
        let bounds = Bounds::new(corner(0, -HEIGHT, -margin), corner(1, HEIGHT, margin));
        let name = format_compact!("{x},{z}");
        editor.hold(parent)?;
        let existing = editor.world().entity(parent).and_then(|parent| parent.child(&name));
        match existing.filter(|square| square.bounds().is_some()) {
            Some(square) => Ok(square.id()),
            None => editor.ensure_carrier(
                parent,
                &name,
                &format!("{}:{cells}:{x},{z}", self.entity),
                bounds,
            ),
        }
    }
}
