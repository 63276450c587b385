//! What one peer keeps moving in the garden.

use std::f64::consts::{FRAC_PI_2, TAU};

use dive_core::{DVec3, Editor, EntityId, Error, Pose, Quat, Tolerance, Value};

use super::{Shape, material};

/// For each peer: its avatar's name and colour.
const PEOPLE: [(&str, &str); 6] = [
    ("Ada", "#e5484d"),
    ("Grace", "#30a46c"),
    ("Alan", "#3e63dd"),
    ("Hedy", "#f5c518"),
    ("Ivan", "#c2409f"),
    ("Radia", "#12a5b8"),
];

/// Name, colour, radius and distance.
const PLANETS: [(&str, &str, f64, f64); 4] = [
    ("mercury", "#b5a79a", 0.11, 0.8),
    ("earth", "#2f7fe0", 0.19, 1.25),
    ("mars", "#d4552c", 0.15, 1.75),
    ("saturn", "#e3c48a", 0.26, 2.4),
];

/// A joint's path, its place in its parent, and how far it swings about X and Z. A limb is given for
/// the left, and mirrored.
type Joint = (&'static str, [f64; 3], [f32; 2]);

const TRUNK: [Joint; 4] = [
    ("hips", [0.0, 1.13, 0.0], [0.0, 0.12]),
    ("hips/chest", [0.0, 0.3, 0.0], [0.1, -0.25]),
    ("hips/chest/neck", [0.0, 0.27, 0.0], [0.15, 0.2]),
    ("hips/chest/neck/head", [0.0, 0.24, 0.0], [0.0, 0.0]),
];
const LIMBS: [Joint; 7] = [
    ("hips/chest/shoulder*", [0.2, 0.22, 0.0], [0.3, 0.7]),
    ("hips/chest/shoulder*/elbow", [0.3, 0.0, 0.0], [0.0, 0.8]),
    ("hips/chest/shoulder*/elbow/hand", [0.28, 0.0, 0.05], [0.0, 0.0]),
    ("hips/thigh*", [0.12, -0.06, 0.0], [0.45, -0.12]),
    ("hips/thigh*/knee", [0.04, -0.44, 0.06], [0.4, 0.0]),
    ("hips/thigh*/knee/ankle", [0.0, -0.42, -0.06], [-0.3, 0.0]),
    ("hips/thigh*/knee/ankle/toes", [0.02, -0.04, 0.18], [0.0, 0.0]),
];

/// Every peer walks an avatar. The first also turns the orrery, and the second moves the dancer.
pub(in crate::demo) struct Life {
    index: usize,
    avatar: EntityId,
    /// Each with its radians a second.
    arms: Vec<(EntityId, f64)>,
    joints: Vec<(EntityId, [f32; 2])>,
}

impl Life {
    pub(in crate::demo) fn begin(editor: &mut Editor<'_>, index: usize) -> Result<Self, Error> {
        let (name, colour) = PEOPLE[index];
        let avatar = editor.create_ephemeral(EntityId::ROOT, name)?;
        editor.add_type(avatar, "misc:avatar")?;
        editor.set_property(avatar, "nickname", &Value::from(name))?;
        editor.set_property(avatar, "colour", &Value::from(colour))?;
        editor.set_tolerance(avatar, Tolerance::new(0.01, 1.0))?;
        let arms = if index == 0 { orrery(editor)? } else { Vec::new() };
        let joints = if index == 1 { dancer(editor)? } else { Vec::new() };
        Ok(Self { index, avatar, arms, joints })
    }

    pub(in crate::demo) fn glowing_ball(&self, radius: f64) -> Shape {
        let (_, colour) = PEOPLE[self.index];
        Shape::sphere(radius).with("colour", colour).with("emissive", colour)
    }

    /// Leaves out whatever a visitor has grabbed or destroyed.
    pub(in crate::demo) fn go_on(&self, editor: &mut Editor<'_>, seconds: f64) {
        // They walk round the pool, a fifth of a turn or so apart.
        let angle = seconds * 0.16 + 0.6 + self.index as f64 * 1.4;
        let position = DVec3::new(angle.sin(), 0.0, angle.cos()) * 3.7;
        let _ = editor.set_pose(self.avatar, Pose::new(position, about_y(angle - FRAC_PI_2)));

        let arms = self.arms.iter().map(|&(arm, rate)| (arm, about_y(rate * (seconds + 20.0))));
        let [beat, sway] = [4.0, 2.0].map(|rate| (seconds * rate).sin() as f32);
        let joints = self.joints.iter().map(|&(joint, [x, z])| {
            (joint, Quat::from_rotation_x(x * beat) * Quat::from_rotation_z(z * sway))
        });
        for (id, rotation) in arms.chain(joints) {
            let _ = editor.set_rotation(id, rotation);
        }
    }
}

fn about_y(angle: f64) -> Quat {
    Quat::from_rotation_y((angle % TAU) as f32)
}

fn orrery(editor: &mut Editor<'_>) -> Result<Vec<(EntityId, f64)>, Error> {
    let (orrery, brass) = (editor.ensure_path("/orrery")?, material(editor, "brass")?);
    let of_brass = |shape: Shape| shape.with("material", brass.clone());
    let mut arms = Vec::new();
    for (name, colour, radius, distance) in PLANETS {
        let rise = 0.35 + distance * 0.28;
        let hub = of_brass(Shape::round("cylinder", 0.1, 0.07));
        let arm = hub.put(editor, (orrery, name), [0.0, 2.45 - rise, 0.0])?;
        let (rod, post) =
            (Shape::cuboid([distance, 0.03, 0.03]), Shape::round("cylinder", 0.016, rise));
        of_brass(rod).put(editor, (arm, "rod"), [distance / 2.0, 0.0, 0.0])?;
        of_brass(post).put(editor, (arm, "post"), [distance, rise / 2.0, 0.0])?;
        let globe = Shape::sphere(radius).with("colour", colour).with("roughness", 0.45);
        let planet = globe.put(editor, (arm, "planet"), [distance, rise, 0.0])?;
        if name == "saturn" {
            let rings = Shape::round("cylinder", 0.48, 0.008).with("colour", "#c9a878");
            let rings = rings.put(editor, (planet, "rings"), [0.0; 3])?;
            editor.set_rotation(rings, Quat::from_rotation_z(0.45))?;
        }
        editor.set_tolerance(arm, Tolerance::new(0.01, 0.3))?;
        arms.push((arm, 0.9 * distance.powf(-1.5)));
    }
    Ok(arms)
}

/// Entities with no shapes, as a motion capture system would make them.
fn dancer(editor: &mut Editor<'_>) -> Result<Vec<(EntityId, [f32; 2])>, Error> {
    let limbs = [("-left", 1.0), ("-right", -1.0)]
        .into_iter()
        .flat_map(|side| LIMBS.map(|limb| (limb, side)));
    let all = TRUNK.map(|joint| (joint, ("", 1.0))).into_iter().chain(limbs);
    all.map(|((path, [x, y, z], [about_x, about_z]), (suffix, side))| {
        let joint = editor.ensure_path(&format!("/stage/dancer/{}", path.replace('*', suffix)))?;
        editor.set_position(joint, DVec3::new(x * side, y, z))?;
        Ok((joint, [about_x * side as f32, about_z]))
    })
    .collect()
}
