//! The definitions that every world has: the scene vocabulary, and VOS's avatars and talk.

use alloc::string::String;

use super::{Definition, Rule};

/// A key or a name, with `!` before it if it is required; a shape or a type; and what it means.
type Line = (&'static str, &'static str, &'static str);

struct Entry {
    name: &'static str,
    about: &'static str,
    properties: &'static [&'static [Line]],
    members: &'static [Line],
    /// The messages that it both accepts and emits.
    messages: &'static [(&'static str, &'static str)],
}

const fn entry(
    name: &'static str,
    about: &'static str,
    properties: &'static [&'static [Line]],
) -> Entry {
    Entry { name, about, properties, members: &[], messages: &[] }
}

const LENGTH: &str = "number(0..)";
const FRACTION: &str = "number(0..1)";
const COLOUR: &str = "number(0..1)[3] | number(0..1)[4] | text";
const TEXTURE: &str = "ref(a3dl:texture) | map";
const ARRAY: &str = "map | ref(a3dl:array) | number[] | number[][]";
const WRAP: &str = "'repeat' | 'clamp' | 'mirror'";

const RADIUS: &[Line] = &[("radius", LENGTH, "in metres (0.5)")];
const HEIGHT: &[Line] = &[("height", LENGTH, "along Y (1)")];
const COVER: &[Line] = &[("material", "ref(a3dl:material)", "what covers it")];
const WEIGHTS: &[Line] = &[("weights", "number[]", "of its morph targets")];

#[rustfmt::skip]
const MATERIAL: &[Line] = &[
    ("colour", COLOUR, "linear, or a CSS colour (white)"),
    ("emissive", COLOUR, "the light that it gives off (black)"),
    ("metallic", FRACTION, "as in glTF (0)"),
    ("roughness", FRACTION, "as in glTF (1)"),
    ("alpha_mode", "'opaque' | 'mask' | 'blend'", "(blend if the colour's alpha is under 1, else opaque)"),
    ("alpha_cutoff", LENGTH, "for mask (0.5)"),
    ("double_sided", "bool", "(false)"),
    ("unlit", "bool", "(false)"),
    ("colour_texture", TEXTURE, ""),
    ("metallic_roughness_texture", TEXTURE, ""),
    ("normal_texture", TEXTURE, ""),
    ("occlusion_texture", TEXTURE, ""),
    ("emissive_texture", TEXTURE, ""),
    ("extensions", "map", "glTF's KHR_materials_ extensions, by name"),
];

#[rustfmt::skip]
const GEOMETRY: &[Line] = &[
    ("vertices", ARRAY, "3 wide"),
    ("normals", ARRAY, "3 wide; without them, faces are flat"),
    ("tangents", ARRAY, "4 wide"),
    ("uvs*", ARRAY, "2 wide"),
    ("colours*", ARRAY, "3 or 4 wide"),
    ("joints*", ARRAY, "4 wide"),
    ("influences*", ARRAY, "4 wide"),
    ("target*", ARRAY, "what a morph target adds, as target0.vertices"),
    ("indices", ARRAY, "without them, vertices are taken in turn"),
    ("faces", "int(0..)[][]", "convex polygons, in place of indices and mode"),
    ("mode", "'points' | 'lines' | 'line_loop' | 'line_strip' | 'triangles' | 'triangle_strip' | 'triangle_fan'", "(triangles)"),
];

#[rustfmt::skip]
const ENTRIES: &[Entry] = &[
    Entry {
        members: &[
            ("position", "", "as a link, the entity to take its position from"),
            ("orientation", "", "as a link, the entity to take its rotation from"),
            ("scaling", "", "as a link, the entity to take its scale from"),
        ],
        ..entry("a3dl:object3D", "Something with a place.", &[])
    },
    entry("a3dl:object3D.sphere", "A sphere.", &[RADIUS, COVER, MATERIAL]),
    entry("a3dl:object3D.box", "A box.", &[&[("size", "number(0..)[3] | number(0..)", "(1)")], COVER, MATERIAL]),
    entry("a3dl:object3D.cone", "A cone, with its tip up.", &[RADIUS, HEIGHT, COVER, MATERIAL]),
    entry("a3dl:object3D.cylinder", "An upright cylinder.", &[RADIUS, HEIGHT, COVER, MATERIAL]),
    entry("a3dl:object3D.polygonmesh", "A shape that refers to a mesh, or holds vertices.", &[
        &[("mesh", "ref(a3dl:mesh)", "in place of its own vertices"), ("skin", "ref(a3dl:skin)", "")],
        WEIGHTS, GEOMETRY, COVER, MATERIAL,
    ]),
    entry("a3dl:object3D.model", "A shape that holds a model's file.", &[&[
        ("!format", "'obj' | '3ds' | 'vrml'", ""),
        ("!data", "bytes", "the file"),
        ("file:*", "bytes", "each file that it names"),
    ], COVER, MATERIAL]),
    entry("a3dl:object3D.text", "Flat text, read from +Z.", &[
        &[("!text", "text", ""), ("size", LENGTH, "the height of a line (0.1)")], COVER, MATERIAL,
    ]),
    entry("a3dl:light", "A light, which faces along -Z.", &[&[
        ("kind", "'point' | 'spot' | 'directional'", "(point)"),
        ("colour", COLOUR, "(white)"),
        ("intensity", LENGTH, "in candela, or lux if directional (1)"),
        ("range", LENGTH, "(none)"),
        ("inner_angle", LENGTH, "of a spot, in radians (0)"),
        ("outer_angle", LENGTH, "of a spot, in radians (π/4)"),
    ]]),
    entry("a3dl:viewpoint", "A camera, which faces along -Z.", &[&[
        ("fov", LENGTH, "vertical, in radians (π/4)"),
        ("aspect", LENGTH, "(the window's)"),
        ("near", LENGTH, "(0.1)"),
        ("far", LENGTH, "(none)"),
        ("orthographic", "number[2]", "half the width and half the height"),
    ]]),
    entry("a3dl:lod", "Shows one child, chosen by distance.", &[&[
        ("ranges", "number(0..)[]", "rising; each child serves up to its own"),
    ]]),
    entry("a3dl:billboard", "Turns its +Z to the viewer.", &[&[("axis", "number[3]", "to turn about (any)")]]),
    entry("a3dl:switch", "Shows one child, or none.", &[&[("choice", "int(-1..)", "its index (0); -1 shows none")]]),
    entry("a3dl:gateway", "Leads to another world.", &[&[
        ("!world", "text", "its name, and never a key"),
        ("via", "text[] | text", "its proxies, as HOST:PORT"),
        ("open", "bool", "whether it is unsealed (false)"),
        ("at", "text", "a path there"),
    ]]),
    entry("a3dl:assets", "A folder of things that are only referred to.", &[]),
    Entry {
        members: &[("*", "a3dl:primitive", "its parts")],
        ..entry("a3dl:mesh", "Geometry that shapes can share.", &[WEIGHTS])
    },
    entry("a3dl:primitive", "The part of a mesh that has one material.", &[GEOMETRY, COVER]),
    entry("a3dl:material", "How a surface looks, in glTF's metallic-roughness model.", &[MATERIAL]),
    entry("a3dl:texture", "An image, and how it is sampled.", &[&[
        ("image", "bytes | ref(a3dl:image)", ""),
        ("wrap_u", WRAP, "(repeat)"),
        ("wrap_v", WRAP, "(repeat)"),
        ("mag_filter", "'nearest' | 'linear'", ""),
        ("min_filter", "'nearest' | 'linear' | 'nearest_mipmap_nearest' | 'linear_mipmap_nearest' | 'nearest_mipmap_linear' | 'linear_mipmap_linear'", ""),
    ]]),
    entry("a3dl:image", "An image that textures can share.", &[&[("!data", "bytes", "a PNG, JPEG or WebP file")]]),
    entry("a3dl:array", "Numbers that several primitives or animations share.", &[&[("!array", ARRAY, "")]]),
    entry("a3dl:skin", "The joints that bend a mesh.", &[&[
        ("!joints", "ref[]", ""),
        ("inverse_bind_matrices", ARRAY, "16 wide, column by column (identities)"),
    ]]),
    entry("a3dl:animation", "Keyframes for poses and morph weights.", &[&[
        ("duration", LENGTH, "in seconds"),
        ("!channels", "map[]", "each with target, key, times, values and interpolation"),
        ("playback", "map", "starts it, with any of loop, speed, from, length and delay"),
    ]]),
    entry("a3dl:sound", "Holds a sound, which is heard from where it is.", &[&[
        ("!sound", "bytes", "a WAV file"),
        ("volume", "number(0..10)", "(1)"),
        ("reference_distance", LENGTH, "in metres; it fades beyond that (1)"),
        ("playback", "map", "starts it, with any of loop, speed, from, length and delay"),
    ]]),
    entry("misc:avatar", "Stands for a user, and is usually ephemeral.", &[&[
        ("nickname", "text", ""),
        ("real_name", "text", ""),
        ("info", "text", "whatever the user says of themselves"),
        ("presence", "text", "such as ready, occupied or away"),
    ]]),
    Entry {
        messages: &[("say", "a line of talk, in the parameter text")],
        ..entry("misc:talkative", "Takes part in text chat.", &[])
    },
];

pub(super) fn names<'a>() -> impl Iterator<Item = &'a str> {
    ENTRIES.iter().map(|entry| entry.name)
}

pub(super) fn definition(name: &str) -> Option<Definition> {
    let entry = ENTRIES.iter().find(|entry| entry.name == name)?;
    let shape = |text: &str| text.parse().expect("a test reads every built-in shape");
    let messages = entry.messages.iter().map(|&(method, about)| (method.into(), about.into()));
    Some(Definition {
        about: entry.about.into(),
        properties: entry
            .properties
            .iter()
            .copied()
            .flatten()
            .map(|line| rule(line, shape))
            .collect(),
        members: entry.members.iter().map(|line| rule(line, |kind| kind.into())).collect(),
        accepts: messages.clone().collect(),
        emits: messages.collect(),
    })
}

fn rule<T>(&(key, is, about): &Line, parse: impl Fn(&str) -> T) -> (String, Rule<T>) {
    let rule = Rule { is: parse(is), required: key.starts_with('!'), about: about.into() };
    (key.trim_start_matches('!').into(), rule)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_is_a_definition_that_a_user_could_have_written() {
        for name in names() {
            let definition = definition(name).unwrap();
            assert_eq!(Definition::from_value(&definition.to_value()), Ok(definition), "{name}");
        }
    }
}
