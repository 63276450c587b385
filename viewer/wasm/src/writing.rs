//! What the page can do to an entity.

use alloc::string::{String, ToString};
use alloc::vec::Vec;

use dive_core::{Editor, EntityId, Error, Pose, Quat, Value};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::json::{Answer, Bytes, Entries, ValueJson};

/// The parts of a transform that are to be written.
#[derive(Deserialize)]
pub(crate) struct Placement {
    position: Option<[f64; 3]>,
    rotation: Option<[f32; 4]>,
    scale: Option<[f32; 3]>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Edit {
    /// Makes a child, in one transaction.
    Create {
        name: String,
        ephemeral: bool,
        types: Vec<String>,
        properties: Entries,
        at: Placement,
    },
    Destroy,
    Rename(String),
    Place(Placement),
    SetProperty(String, ValueJson),
    RemoveProperty(String),
    AddType(String),
    RemoveType(String),
    Own,
    Release,
}

impl Edit {
    pub(crate) fn poses(&self) -> bool {
        matches!(self, Self::Place(_))
    }
}

pub(crate) fn apply(
    editor: &mut Editor<'_>,
    id: EntityId,
    edit: Edit,
    bytes: &Bytes<'_>,
) -> Answer {
    match edit {
        Edit::Create { name, ephemeral, types, properties, at } => {
            let properties: Vec<(String, Value)> = bytes.read_all(properties)?;
            let child = editor.transaction(|editor| {
                let create = if ephemeral { Editor::create_ephemeral } else { Editor::create };
                let child = create(editor, id, &name)?;
                let mut fill = || {
                    types.iter().try_for_each(|name| editor.add_type(child, name))?;
                    properties.iter().try_for_each(|(k, v)| editor.set_property(child, k, v))?;
                    at.write(editor, child)
                };
                fill().inspect_err(|_| _ = editor.destroy(child)).map(|()| child)
            })?;
            return Ok(child.to_string().into());
        }
        Edit::Destroy => editor.destroy(id)?,
        Edit::Rename(name) => {
            let entity = editor.world().entity(id).ok_or(Error::NoSuchEntity)?;
            let (parent, order) =
                (entity.parent().map_or(id, |parent| parent.id()), entity.order());
            editor.transaction(|editor| {
                editor.move_to(id, parent, &name).and_then(|()| editor.set_order(id, order))
            })?;
        }
        Edit::Place(placement) => placement.write(editor, id)?,
        Edit::SetProperty(key, value) => editor.set_property(id, &key, &bytes.read(value)?)?,
        Edit::RemoveProperty(key) => _ = editor.remove_property(id, &key)?,
        Edit::AddType(name) => editor.add_type(id, &name)?,
        Edit::RemoveType(name) => _ = editor.remove_type(id, &name)?,
        Edit::Own => editor.own(id)?,
        Edit::Release => _ = editor.release(id),
    }
    Ok(Json::Null)
}

impl Placement {
    fn write(&self, editor: &mut Editor<'_>, id: EntityId) -> Result<(), Error> {
        match (self.position.map(Into::into), self.rotation.map(Quat::from_array)) {
            (Some(position), Some(rotation)) => {
                editor.set_pose(id, Pose::new(position, rotation))?
            }
            (Some(position), None) => editor.set_position(id, position)?,
            (None, Some(rotation)) => editor.set_rotation(id, rotation)?,
            (None, None) => {}
        }
        self.scale.map_or(Ok(()), |scale| editor.set_scale(id, scale.into()))
    }
}
