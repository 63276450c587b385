//! Making a guarded entity, and saying whose one is.

use anyhow::{Context, Result, ensure};
use dive_core::{Editor, Entity, check_name, check_type};

use super::Cursor;
use super::cursor::split_last;

/// Ensures the ancestors, and under them an entity that this peer's identity guards.
pub(super) fn guard(
    cursor: &Cursor,
    editor: &mut Editor<'_>,
    path: &str,
    types: &[String],
) -> Result<()> {
    types.iter().try_for_each(|name| check_type(name)).context("bad type")?;
    let id = match cursor.find(editor.world(), path) {
        Ok(taken) => {
            ensure!(taken.owner().is_some(), "it exists, and only a new entity can be guarded");
            ensure!(editor.world().may_write(taken.id()), "{} guards it", owner(taken));
            taken.id()
        }
        Err(_) => {
            let (parent, name) = split_last(path);
            check_name(name)?;
            let parent = cursor.make(editor, parent, &[])?;
            editor.create_guarded(parent, name)?
        }
    };
    Ok(types.iter().try_for_each(|name| editor.add_type(id, name))?)
}

pub(super) fn owner(entity: Entity<'_>) -> String {
    entity.owner().map_or("nobody".into(), |owner| owner.to_string())
}
