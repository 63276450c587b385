//! The types that scenes are made of. `docs/types.md` gives the properties of each.
//!
//! As in VOS, a dotted type extends those that it begins with.

use dive_core::Entity;

/// Something with a place and no look of its own. Every shape extends it.
pub const OBJECT: &str = "a3dl:object3D";
/// A sphere.
pub const SPHERE: &str = "a3dl:object3D.sphere";
/// A box.
pub const BOX: &str = "a3dl:object3D.box";
/// A cone with its tip along Y.
pub const CONE: &str = "a3dl:object3D.cone";
/// A cylinder along Y.
pub const CYLINDER: &str = "a3dl:object3D.cylinder";
/// A shape that holds vertices, or refers to a [`MESH`].
pub const POLYGON_MESH: &str = "a3dl:object3D.polygonmesh";
/// A shape that holds an OBJ, 3DS or VRML97 file.
pub const MODEL: &str = "a3dl:object3D.model";
/// Flat text.
pub const TEXT: &str = "a3dl:object3D.text";

/// A point, spot or directional light.
pub const LIGHT: &str = "a3dl:light";
/// A camera.
pub const VIEWPOINT: &str = "a3dl:viewpoint";
/// Shows one child, chosen by distance.
pub const LEVEL_OF_DETAIL: &str = "a3dl:lod";
/// Turns its children to face the viewer.
pub const BILLBOARD: &str = "a3dl:billboard";
/// Shows one child, or none.
pub const SWITCH: &str = "a3dl:switch";
/// Leads to another world.
pub const GATEWAY: &str = dive_core::Gateway::TYPE;
/// Stands for a user.
pub const AVATAR: &str = "misc:avatar";

/// A folder of things that are only referred to.
pub const ASSETS: &str = "a3dl:assets";
/// Geometry that shapes can share. Its children are [`PRIMITIVE`]s.
pub const MESH: &str = "a3dl:mesh";
/// The part of a [`MESH`] that has one material.
pub const PRIMITIVE: &str = "a3dl:primitive";
/// How a surface looks.
pub const MATERIAL: &str = "a3dl:material";
/// An image, and how it is sampled.
pub const TEXTURE: &str = "a3dl:texture";
/// The bytes of an image that textures can share.
pub const IMAGE: &str = "a3dl:image";
/// Numbers that several primitives or animations share.
pub const ARRAY: &str = "a3dl:array";
/// The joints that bend a mesh.
pub const SKIN: &str = "a3dl:skin";
/// Keyframes for poses and morph weights.
pub const ANIMATION: &str = "a3dl:animation";

/// The property that tells which file an entity stands for.
pub(crate) const SOURCE_HASH: &str = "source_hash";
/// The property that keeps a name which an entity cannot have.
pub(crate) const SOURCE_NAME: &str = "source_name";

/// Whether an entity is only referred to, so that neither it nor anything under it is drawn.
pub fn is_asset(entity: Entity<'_>) -> bool {
    let kinds = [ASSETS, MESH, PRIMITIVE, MATERIAL, TEXTURE, IMAGE, ARRAY, SKIN, ANIMATION];
    kinds.iter().any(|kind| entity.is_a(kind)) && !entity.is_a(OBJECT)
}
