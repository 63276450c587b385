//! Hills, trees and columns.

use std::f64::consts::{PI, TAU};

use dive_core::{DVec3, Editor, EntityId, Error, Quat, Vec3};

use super::{Shape, list, material};

/// The hills are a mesh of this many rings and spokes.
const RINGS: u32 = 30;
const SPOKES: u32 = 72;
const RADIUS: f64 = 130.0;
const TREES: u32 = 110;
const COLUMNS: u32 = 8;

pub(super) fn build(editor: &mut Editor<'_>) -> Result<(), Error> {
    hills().put(editor, (EntityId::ROOT, "hills"), [0.0; 3])?;
    let wood = editor.ensure_path("/wood")?;
    (0..TREES).try_for_each(|index| tree(editor, wood, index))?;
    colonnade(editor)
}

/// From 0 to 1, with no pattern to the eye.
fn scatter(seed: f64) -> f64 {
    ((seed * 12.9898).sin() * 43_758.545).rem_euclid(1.0)
}

/// Level round the plaza, rising to a ring of peaks, and level again at the rim.
fn height(x: f64, z: f64) -> f64 {
    let outward = ((x.hypot(z) - 13.0) / (RADIUS - 13.0)).clamp(0.0, 1.0);
    let ridges = (x * 0.052 + 2.4).sin() * (z * 0.041).cos() + 0.45 * (x * 0.13 - z * 0.11).sin();
    (outward.powf(1.6) * PI).sin().max(0.0) * (13.0 + 8.0 * ridges) - 0.15
}

fn hills() -> Shape {
    let (mut vertices, mut colours, mut faces) = (Vec::new(), Vec::new(), Vec::new());
    for (ring, spoke) in (0..=RINGS).flat_map(|ring| (0..SPOKES).map(move |spoke| (ring, spoke))) {
        let chance = scatter(f64::from(ring * SPOKES + spoke));
        let distance = RADIUS * (f64::from(ring) / f64::from(RINGS)).powf(1.5);
        let (x, z) = ((f64::from(spoke) + 0.6 * chance) / f64::from(SPOKES) * TAU).sin_cos();
        let (x, z) = (x * distance, z * distance);
        let y = height(x, z) * if distance > 50.0 { 0.88 + 0.24 * chance } else { 1.0 };
        vertices.push(list([x, y, z]));

        let grass = DVec3::new(0.13, 0.3, 0.06).lerp(DVec3::new(0.22, 0.36, 0.07), chance);
        let rock = ((y - 6.0) / 7.0).clamp(0.0, 1.0);
        let snow = ((y - 16.0) / 3.0).clamp(0.0, 1.0);
        let colour = grass.lerp(DVec3::new(0.22, 0.27, 0.36), rock).lerp(DVec3::splat(0.9), snow);
        colours.push(list(colour.to_array()));

        let (here, next) = (ring * SPOKES + spoke, ring * SPOKES + (spoke + 1) % SPOKES);
        if ring < RINGS {
            faces.push(list([here, here + SPOKES, next + SPOKES, next].map(i64::from)));
        }
    }
    let mesh = Shape::new("polygonmesh").with("vertices", list(vertices));
    mesh.with("colours", list(colours)).with("faces", list(faces))
}

fn tree(editor: &mut Editor<'_>, wood: EntityId, index: u32) -> Result<(), Error> {
    let (chance, share) = (scatter(f64::from(index) + 0.5), f64::from(index) / f64::from(TREES));
    // The golden angle keeps them apart.
    let (x, z) = (f64::from(index) * 2.399_963).sin_cos();
    let distance = 15.0 + 34.0 * share;
    let (x, z) = (x * distance, z * distance);
    let trunk = Shape::round("cylinder", 0.14, 2.0).with("colour", "#6b4a32");
    let tree = trunk.put(editor, (wood, &format!("tree{index}")), [x, height(x, z), z])?;
    editor.set_scale(tree, Vec3::splat(0.7 + 0.6 * chance as f32))?;
    let green = list([0.02 + 0.07 * chance, 0.14 + 0.1 * chance, 0.06]);
    for (name, y, radius) in [("low", 1.6, 1.15), ("middle", 2.4, 0.9), ("top", 3.15, 0.6)] {
        let boughs = Shape::round("cone", radius, 1.7).with("colour", green.clone());
        boughs.put(editor, (tree, name), [0.0, y, 0.0])?;
    }
    Ok(())
}

/// An arc behind the pool.
fn colonnade(editor: &mut Editor<'_>) -> Result<(), Error> {
    let (radius, step) = (7.3, 0.33);
    let (plaza, stone) = (editor.ensure_path("/plaza")?, material(editor, "stone")?);
    let [shaft, slab, lintel] = [
        Shape::round("cylinder", 0.24, 3.8),
        Shape::cuboid([0.7, 0.2, 0.7]),
        Shape::cuboid([radius * step + 0.11, 0.4, 0.62]),
    ]
    .map(|shape| shape.with("material", stone.clone()));
    let mut stand = |shape: &Shape, name: String, place: f64, y: f64| {
        let angle = (place - f64::from(COLUMNS - 1) / 2.0) * step;
        let id =
            shape.put(editor, (plaza, &name), [radius * angle.sin(), y, -radius * angle.cos()])?;
        editor.set_rotation(id, Quat::from_rotation_y(-angle as f32))
    };
    for index in 0..COLUMNS {
        let place = f64::from(index);
        stand(&shaft, format!("column{index}"), place, 1.9)?;
        stand(&slab, format!("base{index}"), place, 0.1)?;
        stand(&slab, format!("capital{index}"), place, 3.8)?;
        if index > 0 {
            stand(&lintel, format!("lintel{index}"), place - 0.5, 4.1)?;
        }
    }
    Ok(())
}
