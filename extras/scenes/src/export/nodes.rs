//! The tree of entities as glTF's nodes, with their lights and cameras.

use std::collections::HashMap;
use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use dive_core::{DVec3, Entity, EntityId, Quat, Transform, Value, Vec3, World};
use serde_json::{Value as Json, json};

use super::document::{Document, put, put_list};
use super::fields::{Fields, LARGEST, SMALLEST};
use super::meshes::{Mesh, Meshes};
use super::motion;
use crate::error::Warnings;
use crate::gltf::terms::LIGHTS;
use crate::vocabulary::*;

pub(super) struct Node<'w> {
    pub(super) fields: Fields<'w>,
    pub(super) json: Json,
    children: Vec<usize>,
    /// The node at the top of its tree, and whether that is in the scene.
    pub(super) root: (usize, bool),
    pub(super) mesh: Option<Mesh>,
}

pub(super) struct Nodes<'w> {
    pub(super) all: Vec<Node<'w>>,
    pub(super) indices: HashMap<EntityId, usize>,
    pub(super) animations: Vec<Fields<'w>>,
    /// Whether a skin's joints have no ancestor in common, which glTF wants them to have.
    pub(super) needs_root: bool,
}

pub(super) fn document(world: &World, top: Entity<'_>, warnings: &Warnings) -> Document {
    let (mut document, mut meshes) = (Document::default(), Meshes::default());
    let mut nodes = Nodes::of(Fields { world, entity: top, warnings });
    for node in &mut nodes.all {
        node.furnish(&mut document, &mut meshes);
    }
    motion::add_skins(&mut document, &mut nodes);
    motion::add_animations(&mut document, &nodes);

    let mut roots = Vec::new();
    for Node { mut json, children, root, .. } in nodes.all {
        put_list(&mut json, "children", children);
        let index = document.push("nodes", json);
        roots.extend((root == (index, true)).then_some(index));
    }
    if nodes.needs_root {
        roots = vec![document.push("nodes", json!({"name": "world", "children": roots}))];
    }
    let mut scene = json!({});
    put_list(&mut scene, "nodes", roots);
    document.push("scenes", scene);
    document
}

impl<'w> Nodes<'w> {
    /// A part of a world is exported with its top, which may be a shape, at the origin.
    fn of(top: Fields<'w>) -> Self {
        let (all, indices, animations) = Default::default();
        let mut nodes = Self { all, indices, animations, needs_root: false };
        let mut stack: Vec<(Entity<'w>, Option<usize>, bool)> = match top.entity.parent() {
            Some(_) => vec![(top.entity, None, true)],
            None => top.entity.children().rev().map(|child| (child, None, true)).collect(),
        };
        while let Some((entity, parent, is_shown)) = stack.pop() {
            if is_asset(entity) {
                let animations = entity.subtree().filter(|&entity| entity.is_a(ANIMATION));
                nodes.animations.extend(animations.map(|entity| top.at(entity)));
                continue;
            }
            let (index, fields) = (nodes.all.len(), top.at(entity));
            let root = parent.map_or((index, is_shown), |parent| nodes.all[parent].root);
            let mut json = fields.named();
            if entity.id() != top.entity.id() {
                put_transform(&mut json, entity.linked_transform());
            }
            parent.into_iter().for_each(|parent| nodes.all[parent].children.push(index));
            nodes.all.push(Node { fields, json, children: Vec::new(), root, mesh: None });
            nodes.indices.insert(entity.id(), index);
            // What is not shown stays in the file, outside the scene.
            let chosen = chosen(fields);
            stack.extend(entity.children().enumerate().rev().map(|(at, child)| {
                let is_shown = chosen.is_none_or(|chosen| chosen == at as f64);
                (child, is_shown.then_some(index), is_shown)
            }));
        }
        nodes
    }
}

/// The index of the only child that is shown, if the entity chooses.
fn chosen(fields: Fields<'_>) -> Option<f64> {
    match fields.entity.is_a(SWITCH) {
        true => fields.number("choice", ..).or(Some(0.0)),
        false => fields.entity.is_a(LEVEL_OF_DETAIL).then_some(0.0),
    }
}

fn put_transform(node: &mut Json, Transform { pose, scale }: Transform) {
    let position = pose.position.clamp(DVec3::splat(-LARGEST), DVec3::splat(LARGEST));
    let rotation = unit(pose.rotation);
    put(node, "translation", (position != DVec3::ZERO).then(|| position.to_array()));
    put(node, "rotation", (rotation != Quat::IDENTITY).then(|| rotation.to_array()));
    put(node, "scale", (scale != Vec3::ONE).then(|| scale.to_array()));
}

/// The same rotation with a length of one. If it has that as nearly as floats allow, it stays.
pub(super) fn unit(rotation: Quat) -> Quat {
    let length = rotation.as_dquat().length();
    match length {
        0.0 => Quat::IDENTITY,
        _ if (length - 1.0).abs() < 1e-6 && rotation.to_array().iter().all(|n| n.abs() <= 1.0) => {
            rotation
        }
        _ => (rotation.as_dquat() / length).as_quat(),
    }
}

impl<'w> Node<'w> {
    fn furnish(&mut self, document: &mut Document, meshes: &mut Meshes) {
        let (fields, entity) = (self.fields, self.fields.entity);
        self.mesh = meshes.of_shape(document, fields);
        if let Some(mesh) = self.mesh {
            self.json["mesh"] = mesh.index.into();
            let weights = (mesh.targets > 0).then(|| fields.numbers("weights", mesh.targets));
            put(&mut self.json, "weights", weights.flatten());
        }
        if entity.is_a(VIEWPOINT) {
            self.json["camera"] = document.push("cameras", camera(fields)).into();
        }
        if entity.is_a(LIGHT) {
            self.json["extensions"][LIGHTS]["light"] =
                document.push("lights", light(fields)).into();
        }
        if entity.is_a(MODEL) || entity.is_a(TEXT) {
            fields.warn("glTF cannot hold a static model or text, so it is an empty node");
        }
        if let Some(Value::Text(copyright)) = entity.property("copyright") {
            document.copyrights.insert(copyright);
        }
    }
}

fn camera(fields: Fields<'_>) -> Json {
    let size = fields.numbers("orthographic", 2);
    let size = size.filter(|size| size.iter().all(|half| half.abs() >= SMALLEST));
    let nearest = if size.is_some() { 0.0 } else { SMALLEST };
    let near = fields.number("near", nearest..1e30).unwrap_or(0.1);
    let far = fields.number("far", f64::from((near as f32).next_up())..=LARGEST);
    if let Some(size) = size {
        let far = far.unwrap_or(near * 2.0 + 1e4);
        let lens = json!({"xmag": size[0], "ymag": size[1], "znear": near, "zfar": far});
        return json!({"type": "orthographic", "orthographic": lens});
    }
    let mut lens =
        json!({"yfov": fields.number("fov", SMALLEST..PI).unwrap_or(FRAC_PI_4), "znear": near});
    put(&mut lens, "zfar", far);
    put(&mut lens, "aspectRatio", fields.positive("aspect"));
    json!({"type": "perspective", "perspective": lens})
}

fn light(fields: Fields<'_>) -> Json {
    const KINDS: [&str; 3] = ["point", "spot", "directional"];
    let kind = KINDS[fields.choice("kind", KINDS).unwrap_or(0)];
    let mut light = json!({"type": kind});
    put(&mut light, "color", fields.colour("colour").map(|colour| colour[..3].to_vec()));
    put(&mut light, "intensity", fields.number("intensity", 0.0..=LARGEST));
    put(&mut light, "range", fields.positive("range").filter(|_| kind != "directional"));
    if kind == "spot" {
        // A right angle that has been through a 32-bit float is a little more than one.
        let outer = fields.number("outer_angle", SMALLEST..=FRAC_PI_2 + 1e-6).unwrap_or(FRAC_PI_4);
        let outer = outer.min(FRAC_PI_2);
        let inner = fields.number("inner_angle", 0.0..).unwrap_or(0.0).min(outer * (1.0 - 1e-6));
        light["spot"] = json!({"innerConeAngle": inner, "outerConeAngle": outer});
    }
    light
}
