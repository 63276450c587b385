//! glTF's words beside the vocabulary's, for reading and writing alike.

/// In the order of glTF's numbers.
pub(crate) const MODES: [&str; 7] =
    ["points", "lines", "line_loop", "line_strip", "triangles", "triangle_strip", "triangle_fan"];
pub(crate) const TRIANGLES: usize = 4;

pub(crate) const WIDTHS: [(&str, usize); 5] =
    [("SCALAR", 1), ("VEC2", 2), ("VEC3", 3), ("VEC4", 4), ("MAT4", 16)];

/// The first two magnify too.
pub(crate) const FILTERS: [(usize, &str); 6] = [
    (9728, "nearest"),
    (9729, "linear"),
    (9984, "nearest_mipmap_nearest"),
    (9985, "linear_mipmap_nearest"),
    (9986, "nearest_mipmap_linear"),
    (9987, "linear_mipmap_linear"),
];
pub(crate) const WRAPS: [(usize, &str); 3] =
    [(10497, "repeat"), (33071, "clamp"), (33648, "mirror")];

pub(crate) const INTERPOLATIONS: [(&str, &str); 3] =
    [("LINEAR", "linear"), ("STEP", "step"), ("CUBICSPLINE", "cubic")];

/// What a channel animates, and how many numbers that is. Weights are as many as there are targets.
pub(crate) const CHANNELS: [(&str, &str, usize); 4] = [
    ("translation", "position", 3),
    ("rotation", "rotation", 4),
    ("scale", "scale", 3),
    ("weights", "weights", 1),
];

pub(crate) const PBR: &str = "pbrMetallicRoughness";
/// A material's textures: whether each is within [`PBR`], its key there, and its property.
pub(crate) const SLOTS: [(bool, &str, &str); 5] = [
    (true, "baseColorTexture", "colour_texture"),
    (true, "metallicRoughnessTexture", "metallic_roughness_texture"),
    (false, "normalTexture", "normal_texture"),
    (false, "occlusionTexture", "occlusion_texture"),
    (false, "emissiveTexture", "emissive_texture"),
];

pub(crate) const LIGHTS: &str = "KHR_lights_punctual";
pub(crate) const TEXTURE_TRANSFORM: &str = "KHR_texture_transform";
pub(crate) const WEBP: &str = "EXT_texture_webp";
pub(crate) const UNLIT: &str = "KHR_materials_unlit";

/// Whether an extension only adds factors and textures to a material, and so can be kept as it is.
pub(crate) fn extends_material(name: &str) -> bool {
    name.starts_with("KHR_materials_") && name != "KHR_materials_variants"
}

/// Whether it is one of those that the vocabulary's materials are drawn with.
pub(crate) fn is_drawn(name: &str) -> bool {
    let drawn = "anisotropy clearcoat dispersion emissive_strength ior iridescence sheen specular \
                 transmission unlit volume";
    name.strip_prefix("KHR_materials_").is_some_and(|name| drawn.split(' ').any(|it| it == name))
}

/// What glTF calls the strength of the texture under `key`, if that has one.
pub(crate) fn strength_of(key: &str) -> Option<&'static str> {
    let is_normal = key.to_ascii_lowercase().ends_with("normaltexture");
    is_normal.then_some("scale").or((key == "occlusionTexture").then_some("strength"))
}

/// A kind of vertex data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Vertices,
    Normals,
    Tangents,
    Uvs,
    Colours,
    Joints,
    Influences,
}

const KINDS: [(Kind, &str, &str); 7] = [
    (Kind::Vertices, "POSITION", "vertices"),
    (Kind::Normals, "NORMAL", "normals"),
    (Kind::Tangents, "TANGENT", "tangents"),
    (Kind::Uvs, "TEXCOORD", "uvs"),
    (Kind::Colours, "COLOR", "colours"),
    (Kind::Joints, "JOINTS", "joints"),
    (Kind::Influences, "WEIGHTS", "influences"),
];

/// One array of a primitive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Attribute<'a> {
    /// With the number of its set.
    Known(Kind, u8),
    /// An application's own, which begins with an underscore in both.
    Custom(&'a str),
}

impl<'a> Attribute<'a> {
    pub(crate) fn from_semantic(semantic: &'a str) -> Option<Self> {
        let (stem, set) = semantic.split_once('_').unwrap_or((semantic, "0"));
        Self::from_parts(semantic, KINDS.iter().find(|kind| kind.1 == stem).map(|kind| kind.0), set)
            .filter(|attribute| attribute.semantic() == semantic)
    }

    pub(crate) fn from_key(key: &'a str) -> Option<Self> {
        let (stem, set) = key.split_at(key.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let kind = KINDS.iter().find(|kind| kind.2 == stem).map(|kind| kind.0);
        Self::from_parts(key, kind, if set.is_empty() { "0" } else { set })
            .filter(|attribute| attribute.key() == key)
    }

    fn from_parts(whole: &'a str, kind: Option<Kind>, set: &str) -> Option<Self> {
        if whole.starts_with('_') {
            return Some(Self::Custom(whole));
        }
        let (kind, set) = (kind?, set.parse().ok()?);
        (set == 0 || kind >= Kind::Uvs).then_some(Self::Known(kind, set))
    }

    pub(crate) fn semantic(self) -> String {
        match self {
            Self::Known(kind, _) if kind < Kind::Uvs => KINDS[kind as usize].1.into(),
            Self::Known(kind, set) => format!("{}_{set}", KINDS[kind as usize].1),
            Self::Custom(name) => name.into(),
        }
    }

    pub(crate) fn key(self) -> String {
        match self {
            Self::Known(kind, 0) => KINDS[kind as usize].2.into(),
            Self::Known(kind, set) => format!("{}{set}", KINDS[kind as usize].2),
            Self::Custom(name) => name.into(),
        }
    }

    /// The widths that it may have, the usual one first. A morph target's tangents have no sign.
    pub(crate) fn widths(self, in_target: bool) -> &'static [usize] {
        match self {
            Self::Known(Kind::Vertices | Kind::Normals, _) => &[3],
            Self::Known(Kind::Tangents, _) if in_target => &[3],
            Self::Known(Kind::Uvs, _) => &[2],
            Self::Known(Kind::Colours, _) => &[3, 4],
            Self::Known(..) => &[4],
            Self::Custom(_) => &[1, 2, 3, 4, 16],
        }
    }
}

/// What begins the keys of a morph target's arrays.
pub(crate) fn target_prefix(target: usize) -> String {
    format!("target{target}.")
}
