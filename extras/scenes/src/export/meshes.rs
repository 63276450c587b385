//! Shapes as glTF's meshes. What entities share is written once.

use std::collections::HashMap;

use dive_core::EntityId;
use serde_json::{Value as Json, json};

use super::document::{Document, put, put_list};
use super::fields::Fields;
use super::geometry::{Arrays, Geometry};
use super::materials::{Material, Materials};
use super::shapes::Shape;
use crate::gltf::terms::{Attribute, Kind, TRIANGLES};
use crate::vocabulary::{POLYGON_MESH, PRIMITIVE};

/// A mesh that is in the document.
#[derive(Clone, Copy)]
pub(super) struct Mesh {
    pub(super) index: usize,
    /// How many morph targets it has.
    pub(super) targets: usize,
    /// The highest joint that it names, if a skin can bend all of it.
    pub(super) last_joint: Option<u32>,
}

/// Where triangles come from.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Origin {
    Entity(EntityId),
    /// A simple shape, by its kind and size.
    Shape(String),
}

/// The material that a shape puts on all of its mesh, and the one for parts that have none.
type Paint = [Option<Material>; 2];

#[derive(Default)]
pub(super) struct Meshes {
    meshes: HashMap<(Origin, Paint), Option<Mesh>>,
    geometries: HashMap<Origin, Option<Geometry>>,
    arrays: Arrays,
    materials: Materials,
}

impl Meshes {
    /// The mesh that an entity shows, if any.
    pub(super) fn of_shape(&mut self, document: &mut Document, fields: Fields<'_>) -> Option<Mesh> {
        let shape = Shape::of(fields);
        let source = match shape {
            None if !fields.entity.is_a(POLYGON_MESH) => return None,
            None if fields.has("mesh") => fields.target("mesh")?,
            _ => fields,
        };
        let paint = match self.materials.named_by(document, fields) {
            Some(material) => [Some(material), None],
            // glTF's own default is a metal, which suits only what came from glTF.
            None => [None, self.materials.own(document, fields, !fields.has("mesh"))],
        };
        let origin = shape.map_or(Origin::Entity(source.entity.id()), |shape| {
            Origin::Shape(format!("{shape:?}"))
        });
        let key = (origin, paint);
        if let Some(&mesh) = self.meshes.get(&key) {
            return mesh;
        }
        let parts = match shape {
            Some(shape) => {
                let geometry = self.geometries.entry(key.0.clone());
                let geometry =
                    geometry.or_insert_with(|| Some(Geometry::of_shape(document, shape)));
                vec![(geometry.clone()?, paint[0].or(paint[1]))]
            }
            None => self.parts(document, source, paint),
        };
        *self.meshes.entry(key).or_insert(add_mesh(document, source, parts))
    }

    fn parts(&mut self, document: &mut Document, mesh: Fields<'_>, paint: Paint) -> Vec<Part> {
        let children = mesh.entity.children().filter(|&child| child.is_a(PRIMITIVE));
        let mut primitives: Vec<_> = children.map(|child| mesh.at(child)).collect();
        if primitives.is_empty() || mesh.has("vertices") {
            primitives.insert(0, mesh);
        }
        let parts = primitives.into_iter().filter_map(|fields| {
            let geometry = self.geometries.entry(Origin::Entity(fields.entity.id()));
            let geometry =
                geometry.or_insert_with(|| Geometry::of_entity(document, &mut self.arrays, fields));
            let material = paint[0].or_else(|| self.materials.named_by(document, fields));
            Some((geometry.clone()?, material.or(paint[1])))
        });
        parts.collect()
    }
}

type Part = (Geometry, Option<Material>);

fn add_mesh(document: &mut Document, fields: Fields<'_>, parts: Vec<Part>) -> Option<Mesh> {
    let targets = parts.iter().map(|(geometry, _)| geometry.targets.len()).min()?;
    if parts.iter().any(|(geometry, _)| geometry.targets.len() > targets) {
        fields.warn("the morph targets that only some of its primitives have are left out");
    }
    let last_joint = parts.iter().try_fold(0, |last, part| Some(part.0.last_joint?.max(last)));
    let mut mesh = fields.named();
    put(&mut mesh, "weights", (targets > 0).then(|| fields.numbers("weights", targets)).flatten());
    mesh["primitives"] = parts.into_iter().map(|part| primitive(document, part, targets)).collect();
    Some(Mesh { index: document.push("meshes", mesh), targets, last_joint })
}

fn primitive(document: &mut Document, (mut geometry, material): Part, targets: usize) -> Json {
    // A texture needs coordinates. Without any, it gives the colour of its corner.
    for set in 0..material.map_or(0, |material| material.uv_sets) {
        let uvs = geometry.attributes.entry(Attribute::Known(Kind::Uvs, set).semantic());
        uvs.or_insert_with(|| document.blank_uvs(geometry.vertices));
    }
    let mut primitive = json!({"attributes": geometry.attributes});
    put(&mut primitive, "indices", geometry.indices);
    put(&mut primitive, "mode", Some(geometry.mode).filter(|&mode| mode != TRIANGLES));
    put(&mut primitive, "material", material.map(|material| material.index));
    let targets = geometry.targets[..targets].iter().map(|target| json!(target));
    put_list(&mut primitive, "targets", targets.collect());
    primitive
}
