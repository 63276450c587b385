//! Materials, textures and images.

use std::collections::HashMap;

use dive_core::{EntityId, Value};
use serde_json::{Value as Json, json};

use super::document::{Document, put};
use super::fields::{Fields, LARGEST, as_json, floats};
use crate::gltf::terms::{self, FILTERS, PBR, SLOTS, TEXTURE_TRANSFORM, UNLIT, WEBP, WRAPS};
use crate::json::number;
use crate::vocabulary::LIGHT;

/// A material that is in the document.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Material {
    pub(super) index: usize,
    /// How many sets of texture coordinates it needs.
    pub(super) uv_sets: u8,
}

#[derive(Default)]
pub(super) struct Materials {
    by_entity: HashMap<EntityId, Material>,
    /// Shapes' own materials, by their JSON.
    by_content: HashMap<String, Material>,
    textures: HashMap<EntityId, Option<usize>>,
    /// Each with whether it is WebP.
    images: HashMap<EntityId, Option<(usize, bool)>>,
    /// Of the material that is being made.
    uv_sets: u8,
}

impl Materials {
    /// The material that an entity refers to.
    pub(super) fn named_by(
        &mut self,
        document: &mut Document,
        user: Fields<'_>,
    ) -> Option<Material> {
        let fields = user.target("material")?;
        if let Some(&material) = self.by_entity.get(&fields.entity.id()) {
            return Some(material);
        }
        let json = self.describe(document, fields, fields.named());
        let material = Material { index: document.push("materials", json), uv_sets: self.uv_sets };
        self.by_entity.insert(fields.entity.id(), material);
        Some(material)
    }

    /// The material that a shape's own properties make. If they say nothing, only if `always`.
    pub(super) fn own(
        &mut self,
        document: &mut Document,
        shape: Fields<'_>,
        always: bool,
    ) -> Option<Material> {
        let json = self.describe(document, shape, json!({}));
        (always || json != json!({PBR: {"metallicFactor": 0.0}})).then(|| {
            let (known, uv_sets) = (self.by_content.entry(json.to_string()), self.uv_sets);
            *known.or_insert_with(|| Material { index: document.push("materials", json), uv_sets })
        })
    }

    fn describe(&mut self, document: &mut Document, fields: Fields<'_>, mut json: Json) -> Json {
        const MODES: [&str; 3] = ["opaque", "mask", "blend"];
        self.uv_sets = 0;
        let colour = (!fields.entity.is_a(LIGHT)).then(|| fields.colour("colour")).flatten();
        put(&mut json[PBR], "baseColorFactor", colour);
        json[PBR]["metallicFactor"] = fields.number("metallic", 0.0..=1.0).unwrap_or(0.0).into();
        put(&mut json[PBR], "roughnessFactor", fields.number("roughness", 0.0..=1.0));
        put(&mut json, "emissiveFactor", fields.colour("emissive").map(|glow| glow[..3].to_vec()));
        let usual = if colour.is_some_and(|[.., alpha]| alpha < 1.0) { "blend" } else { "opaque" };
        let mode = fields.choice("alpha_mode", MODES).map_or(usual, |mode| MODES[mode]);
        put(&mut json, "alphaMode", (mode != "opaque").then(|| mode.to_ascii_uppercase()));
        let cutoff = fields.number("alpha_cutoff", 0.0..=LARGEST);
        put(&mut json, "alphaCutoff", cutoff.filter(|_| mode == "mask"));
        put(&mut json, "doubleSided", fields.flag("double_sided").then_some(true));
        for (in_pbr, key, property) in SLOTS {
            let wanted = "a texture with a PNG, JPEG or WebP image";
            let info = fields.get(property, wanted, |slot| self.slot(document, fields, key, &slot));
            put(if in_pbr { &mut json[PBR] } else { &mut json }, key, info);
        }
        if fields.flag("unlit") {
            json["extensions"][UNLIT] = json!({});
            document.extensions.insert(UNLIT.into());
        }
        let Some(Value::Map(extensions)) = fields.entity.property("extensions") else {
            return json;
        };
        for (name, members) in
            extensions.into_iter().filter(|(name, _)| terms::extends_material(name))
        {
            let Value::Map(members) = members else { continue };
            let members =
                members.iter().filter_map(|(key, value)| match key.ends_with("Texture") {
                    true => Some((key, self.slot(document, fields, key, value)?)),
                    false => Some((key, as_json(value))),
                });
            json["extensions"][&name] = members.collect();
            document.extensions.insert(name);
        }
        json
    }

    /// A use of a texture, which is a reference or a map with one.
    fn slot(
        &mut self,
        document: &mut Document,
        user: Fields<'_>,
        key: &str,
        slot: &Value,
    ) -> Option<Json> {
        let Value::Map(map) = slot else { return None };
        let texture = user.follow(map.get("texture").unwrap_or(slot))?;
        let set = match map.get("uvs") {
            Some(&Value::Int(set @ 0..255)) => set as u8,
            Some(_) => return None,
            None => 0,
        };
        let mut info = json!({"index": self.texture(document, texture)?});
        put(&mut info, "texCoord", Some(set).filter(|&set| set > 0));
        self.uv_sets = self.uv_sets.max(set + 1);
        let scalar = |key| map.get(key).and_then(number).filter(|number| number.abs() <= LARGEST);
        if let Some((name, strength)) = terms::strength_of(key).zip(scalar("strength")) {
            info[name] = if name == "scale" { strength } else { strength.clamp(0.0, 1.0) }.into();
        }
        let mut transform = Json::Null;
        put(&mut transform, "rotation", scalar("rotation"));
        for key in ["offset", "scale"] {
            put(&mut transform, key, map.get(key).and_then(|pair| floats(pair, 2)));
        }
        if !transform.is_null() {
            info["extensions"][TEXTURE_TRANSFORM] = transform;
            document.extensions.insert(TEXTURE_TRANSFORM.into());
        }
        Some(info)
    }

    fn texture(&mut self, document: &mut Document, fields: Fields<'_>) -> Option<usize> {
        *self.textures.entry(fields.entity.id()).or_insert_with(|| {
            let value = fields.entity.property("image")?;
            let holder = fields.follow(&value).unwrap_or(fields);
            let (source, is_webp) =
                (*self.images.entry(holder.entity.id()).or_insert_with(|| {
                    let value = value
                        .as_reference()
                        .map_or(Some(value), |_| holder.entity.property("data"));
                    image(document, holder, value?)
                }))?;
            let mut texture = fields.named();
            if is_webp {
                texture["extensions"][WEBP]["source"] = source.into();
                document.extensions.insert(WEBP.into());
            } else {
                texture["source"] = source.into();
            }
            put(
                &mut texture,
                "sampler",
                sampler(fields).map(|json| document.push("samplers", json)),
            );
            Some(document.push("textures", texture))
        })
    }
}

fn image(document: &mut Document, fields: Fields<'_>, value: Value) -> Option<(usize, bool)> {
    let Value::Bytes(bytes) = value else { return None };
    let kind = match &bytes[..] {
        [0x89, b'P', b'N', b'G', ..] => "png",
        [0xff, 0xd8, 0xff, ..] => "jpeg",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
        _ => return None,
    };
    let mut image = fields.named();
    image["mimeType"] = format!("image/{kind}").into();
    image["bufferView"] = document.view(&bytes, None).into();
    Some((document.push("images", image), kind == "webp"))
}

fn sampler(fields: Fields<'_>) -> Option<Json> {
    let mut sampler = Json::Null;
    for (key, property, names) in [
        ("magFilter", "mag_filter", &FILTERS[..2]),
        ("minFilter", "min_filter", &FILTERS[..]),
        ("wrapS", "wrap_u", &WRAPS[..]),
        ("wrapT", "wrap_v", &WRAPS[..]),
    ] {
        let choice = fields.choice(property, names.iter().map(|name| name.1));
        put(&mut sampler, key, choice.map(|choice| names[choice].0));
    }
    Some(sampler).filter(|sampler| !sampler.is_null())
}
