//! A scene, into a world and out of it.

use anyhow::Result;
use dive_core::{DVec3, Editor, EntityId, Pose, Quat, Ticket, World, WorldKey};
use trials::{Scene, Seen};

/// The sealed world in which every trial takes place.
pub fn ticket() -> Result<Ticket> {
    Ok(Ticket::sealed("bench", WorldKey::from_bytes(*b"a benchmark key."))?)
}

#[inline]
pub fn to_pose(pose: trials::Pose) -> Pose {
    Pose::new(DVec3::from_array(pose.widen().position), Quat::from_array(pose.rotation))
}

/// Exact for a pose that came from [`to_pose`].
pub fn from_pose(pose: Pose) -> trials::Pose {
    trials::Pose {
        position: pose.position.as_vec3().to_array(),
        rotation: pose.rotation.to_array(),
    }
}

/// Makes the scene's entities, and returns them in its order.
pub fn build(editor: &mut Editor<'_>, scene: &Scene) -> Result<Vec<EntityId>> {
    let mut entities = Vec::new();
    for entity in &scene.entities {
        let parent = entity.parent.map_or(EntityId::ROOT, |index| entities[index]);
        let id = match scene.ensured {
            true => editor.ensure(parent, &entity.name)?,
            false => editor.create(parent, &entity.name)?,
        };
        editor.set_pose(id, to_pose(entity.pose))?;
        entities.push(id);
    }
    Ok(entities)
}

/// Visits every entity.
pub fn read(world: &World, mut visit: impl FnMut(Seen<'_, EntityId>)) {
    for entity in world.entities() {
        let Pose { position, rotation } = entity.pose();
        let parent = entity.parent().map(|parent| parent.id());
        visit(Seen {
            id: entity.id(),
            parent: parent.filter(|&id| id != EntityId::ROOT),
            name: entity.name(),
            pose: trials::Pose { position: position.to_array(), rotation: rotation.to_array() },
        });
    }
}
