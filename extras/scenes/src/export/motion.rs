//! Skins and animations. One that has lost what it refers to is warned of and left out.

use std::collections::{HashMap, HashSet};

use dive_core::{EntityId, Quat, Value};
use serde_json::{Value as Json, json};

use super::document::{Document, Usage, put};
use super::fields::Fields;
use super::nodes::{Nodes, unit};
use crate::array::Array;
use crate::gltf::terms::{CHANNELS, INTERPOLATIONS};

/// A long eased channel gets fewer steps, to stay near this.
const MOST_EASED_KEYFRAMES: usize = 4_096;

/// A skin that is in the document.
#[derive(Clone, Copy)]
struct Skin {
    index: usize,
    joints: usize,
    in_scene: bool,
}

pub(super) fn add_skins(document: &mut Document, nodes: &mut Nodes<'_>) {
    let mut skins = HashMap::new();
    for at in 0..nodes.all.len() {
        let (user, mesh, in_scene) =
            (nodes.all[at].fields, nodes.all[at].mesh, nodes.all[at].root.1);
        let Some((mesh, fields)) = mesh.and_then(|mesh| Some((mesh, user.target("skin")?))) else {
            continue;
        };
        let skin =
            *skins.entry(fields.entity.id()).or_insert_with(|| add_skin(document, nodes, fields));
        let fits = |skin: &Skin| {
            mesh.last_joint.is_some_and(|last| (last as usize) < skin.joints)
                && (skin.in_scene || !in_scene)
        };
        match skin.filter(fits) {
            Some(skin) => nodes.all[at].json["skin"] = skin.index.into(),
            None => user.warn("its skin is left out, since a joint is missing or does not fit"),
        }
    }
}

fn add_skin(document: &mut Document, nodes: &mut Nodes<'_>, fields: Fields<'_>) -> Option<Skin> {
    const MATRICES: &str = "inverse_bind_matrices";
    let Value::List(joints) = fields.entity.property("joints")? else { return None };
    let joints = joints.iter().map(|joint| nodes.indices.get(&joint.as_reference()?).copied());
    let joints: Vec<_> = joints.collect::<Option<_>>()?;
    let roots: HashSet<_> = joints.iter().map(|&joint| nodes.all[joint].root).collect();
    let in_scene = roots.iter().all(|&(_, in_scene)| in_scene);
    let are_distinct = HashSet::<_>::from_iter(&joints).len() == joints.len();
    if joints.is_empty() || !are_distinct || roots.len() > 1 && !in_scene {
        return None;
    }
    let mut skin = fields.named();
    if let Some(value) = fields.entity.property(MATRICES) {
        let array = Array::from_value(fields.world, value, 16);
        let mut floats =
            array.filter(|array| array.width == 16 && array.count() >= joints.len())?.floats()?;
        for matrix in floats.chunks_mut(16) {
            [matrix[3], matrix[7], matrix[11], matrix[15]] = [0.0, 0.0, 0.0, 1.0];
        }
        let accessor = document.accessor(&Array::of_floats(16, floats), Usage::Other);
        skin["inverseBindMatrices"] = accessor.into();
    }
    nodes.needs_root |= roots.len() > 1;
    let count = joints.len();
    skin["joints"] = joints.into();
    Some(Skin { index: document.push("skins", skin), joints: count, in_scene })
}

/// What keyframes are for, which decides how they are put right.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Times,
    /// With how many elements a keyframe has, of which the middle one is its rotation.
    Rotations(usize),
    /// With their width.
    Values(usize),
}

/// The accessor and the count of each array that is an entity of its own.
#[derive(Default)]
struct Keyframes(HashMap<(EntityId, Role), Option<(usize, usize)>>);

pub(super) fn add_animations(document: &mut Document, nodes: &Nodes<'_>) {
    let mut keyframes = Keyframes::default();
    for &fields in &nodes.animations {
        let list = |value| if let Value::List(items) = value { Some(items) } else { None };
        let all = fields.get("channels", "a list", list).unwrap_or_default();
        let (mut channels, mut samplers, mut taken, count) =
            (vec![], vec![], HashSet::new(), all.len());
        for (index, mut channel) in all.into_iter().enumerate() {
            flatten_easing(fields, index, &mut channel);
            let made = keyframes.channel(document, (nodes, fields), channel);
            if let Some((target, sampler)) =
                made.filter(|(target, _)| taken.insert(target.to_string()))
            {
                channels.push(json!({"sampler": samplers.len(), "target": target}));
                samplers.push(sampler);
            }
        }
        if channels.len() < count {
            let lost = count - channels.len();
            fields
                .warn(format_args!("channels left out, as malformed or without a target: {lost}"));
        }
        if !channels.is_empty() {
            let mut animation = fields.named();
            (animation["channels"], animation["samplers"]) = (channels.into(), samplers.into());
            document.push("animations", animation);
        }
    }
}

impl Keyframes {
    /// A channel's target and sampler.
    fn channel(
        &mut self,
        document: &mut Document,
        (nodes, fields): (&Nodes<'_>, Fields<'_>),
        channel: Value,
    ) -> Option<(Json, Json)> {
        let Value::Map(mut channel) = channel else { return None };
        let node = *nodes.indices.get(&channel.get("target")?.as_reference()?)?;
        let key = channel.remove("key")?;
        let &(path, _, width) = CHANNELS.iter().find(|kind| key == kind.1.into())?;
        let how = channel.remove("interpolation").unwrap_or_else(|| "linear".into());
        let &(interpolation, how) = INTERPOLATIONS.iter().find(|kind| how == kind.1.into())?;
        let per_time = if how == "cubic" { 3 } else { 1 };
        let (role, repeats) = match path {
            "rotation" => (Role::Rotations(per_time), 1),
            "weights" => (Role::Values(width), nodes.all[node].mesh?.targets),
            _ => (Role::Values(width), 1),
        };
        let (input, times) = self.write(document, fields, channel.remove("times")?, Role::Times)?;
        let (output, values) = self.write(document, fields, channel.remove("values")?, role)?;
        let mut sampler = json!({"input": input, "output": output});
        put(&mut sampler, "interpolation", Some(interpolation).filter(|_| how != "linear"));
        let fits = values == times * per_time * repeats && (times > 1 || how != "cubic");
        fits.then(|| (json!({"node": node, "path": path}), sampler))
    }

    fn write(
        &mut self,
        document: &mut Document,
        fields: Fields<'_>,
        value: Value,
        role: Role,
    ) -> Option<(usize, usize)> {
        let (width, usage) = match role {
            Role::Times => (1, Usage::Times),
            Role::Rotations(_) => (4, Usage::Other),
            Role::Values(width) => (width, Usage::Other),
        };
        let shared = value.as_reference();
        let write = || {
            // Morph weights may be written as a list for each keyframe.
            let array = Array::from_value(fields.world, value, width);
            let array = array.filter(|array| array.width == width || role == Role::Values(1))?;
            let array = Array::of_floats(width, conform(array.floats()?, role)?);
            Some((document.accessor(&array, usage), array.count()))
        };
        match shared {
            Some(id) => *self.0.entry((id, role)).or_insert_with(write),
            None => write(),
        }
    }
}

/// glTF has no easing, so an eased channel becomes a linear one with more keyframes.
fn flatten_easing(fields: Fields<'_>, index: usize, channel: &mut Value) -> Option<()> {
    let Value::Map(channel) = channel else { return None };
    matches!(channel.get("interpolation")?, Value::Text(how) if how.starts_with("ease"))
        .then_some(())?;
    let times = Array::from_value(fields.world, channel.get("times")?.clone(), 1)?.floats()?;
    let steps = (MOST_EASED_KEYFRAMES / times.len()).clamp(1, 16);
    let between = |pair: &[f32]| {
        let (from, span) = (pair[0], pair[1] - pair[0]);
        (0..steps).map(move |step| from + span * step as f32 / steps as f32)
    };
    let times: Vec<_> = times.windows(2).flat_map(between).chain(times.last().copied()).collect();
    let samples = times.iter().map(|&time| fields.entity.sample_channel(index, time.into()));
    let samples: Vec<_> = samples.collect::<Option<_>>()?;
    let width = if channel.get("key")? == &"weights".into() { 1 } else { samples[0].len() };
    let values = Array::of_floats(width, samples.concat().into_iter().map(|number| number as f32));
    channel.insert("times".into(), Array::of_floats(1, times).into_value());
    channel.insert("values".into(), values.into_value());
    channel.remove("interpolation").map(drop)
}

/// Makes times rise strictly from zero, and rotations of unit length.
fn conform(mut floats: Vec<f32>, role: Role) -> Option<Vec<f32>> {
    match role {
        Role::Times if !floats.is_sorted() => return None,
        Role::Times => {
            let mut earliest = 0.0;
            for time in &mut floats {
                *time = time.max(earliest);
                earliest = time.next_up();
            }
        }
        Role::Rotations(per_time) => {
            for rotation in floats.chunks_mut(4).skip(per_time / 2).step_by(per_time) {
                unit(Quat::from_slice(rotation)).write_to_slice(rotation);
            }
        }
        Role::Values(_) => {}
    }
    Some(floats).filter(|floats| floats.iter().all(|number| number.is_finite()))
}
