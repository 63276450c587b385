//! Images, textures and materials.

use dive_core::Value;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::accessors::Accessors;
use super::schema::{Image, Sampler, Whole};
use super::terms::{self, FILTERS, PBR, SLOTS, TEXTURE_TRANSFORM, UNLIT, WRAPS};
use super::{Importer, each, leniently, name_or};
use crate::error::{Error, OrInvalid, Result, Warnings};
use crate::json::{list, map};
use crate::vocabulary::{IMAGE, MATERIAL, TEXTURE};

/// Returns a reference to each material.
pub(super) fn import(importer: &mut Importer<'_>, accessors: &Accessors<'_>) -> Result<Vec<Value>> {
    let document = importer.document;
    let images = each(&document.images, "image", |index, image| {
        let name = name_or(image.name.as_deref(), "image", index);
        let draft = importer.add_asset("images", &name, IMAGE)?;
        match pixels(importer, accessors, image) {
            Err(error) if error.is_missing_file() => {
                importer.reading.warnings.add(format_args!("missing {error}"));
            }
            bytes => importer.reading.set(draft, "data", bytes?),
        }
        Ok(importer.reading.reference(draft))
    })?;
    let textures = each(&document.textures, "texture", |index, texture| {
        let name = name_or(texture.name.as_deref(), "texture", index);
        let draft = importer.add_asset("textures", &name, TEXTURE)?;
        // The plain source comes last, so it is the one that stays.
        let webp = texture.extensions.webp.as_ref().and_then(|webp| webp.source);
        for source in webp.into_iter().chain(texture.source) {
            importer.reading.set(draft, "image", source.of(&images, "image")?.clone());
        }
        if let Some(sampler) = texture.sampler {
            set_sampler(importer, draft, sampler.of(&document.samplers, "sampler")?)?;
        }
        Ok(importer.reading.reference(draft))
    })?;
    each(&document.materials, "material", |index, material| {
        let name = name_or(material.get("name").and_then(Json::as_str), "material", index);
        let draft = importer.add_asset("materials", &name, MATERIAL)?;
        set_material(importer, draft, material, &textures)?;
        Ok(importer.reading.reference(draft))
    })
}

fn pixels(
    importer: &mut Importer<'_>,
    accessors: &Accessors<'_>,
    image: &Image,
) -> Result<Vec<u8>> {
    if let Some(view) = image.buffer_view {
        let bytes = accessors.view(view)?;
        return importer.reading.admit(bytes.len() as u64).map(|_| bytes.into());
    }
    let bytes =
        importer.fetch(image.uri.as_ref().or_invalid("it has no URI and no buffer view")?)?;
    importer.reading.admit(bytes.len() as u64).map(|_| bytes)
}

fn set_sampler(importer: &mut Importer<'_>, draft: usize, sampler: &Sampler) -> Result<()> {
    for (key, code, names) in [
        ("mag_filter", sampler.mag_filter, &FILTERS[..2]),
        ("min_filter", sampler.min_filter, &FILTERS[..]),
        ("wrap_u", sampler.wrap_s, &WRAPS[..]),
        ("wrap_v", sampler.wrap_t, &WRAPS[..]),
    ] {
        if let Some(Whole(code)) = code {
            let name = names.iter().find(|name| name.0 == code);
            importer.reading.set(
                draft,
                key,
                name.or_invalid(format_args!("{code} is no {key}"))?.1,
            );
        }
    }
    Ok(())
}

/// The member `key` of an object, if it has one.
fn member<'a, T: Deserialize<'a>>(object: Option<&'a Json>, key: &str) -> Result<Option<T>> {
    let member = object.and_then(|object| object.get(key)).map(T::deserialize);
    member.transpose().map_err(|error| Error::invalid(error).within(key))
}

fn set_material(
    importer: &mut Importer<'_>,
    draft: usize,
    material: &Map<String, Json>,
    textures: &[Value],
) -> Result<()> {
    importer.set_extras(draft, material.get("extras"));
    let (reading, whole) = (&mut *importer.reading, Json::Object(material.clone()));
    let (top, pbr) = (Some(&whole), whole.get(PBR));
    reading.set_some(draft, "colour", member::<[f64; 4]>(pbr, "baseColorFactor")?.map(list));
    // The vocabulary's materials are not metal unless they say so, and glTF's are.
    reading.set(draft, "metallic", member(pbr, "metallicFactor")?.unwrap_or(1.0));
    reading.set_some(draft, "roughness", member::<f64>(pbr, "roughnessFactor")?);
    reading.set_some(draft, "emissive", member::<[f64; 3]>(top, "emissiveFactor")?.map(list));
    let alpha_mode = member(top, "alphaMode")?.unwrap_or("OPAQUE");
    reading.set(draft, "alpha_mode", alpha_mode.to_ascii_lowercase());
    reading.set_some(draft, "alpha_cutoff", member::<f64>(top, "alphaCutoff")?);
    reading.set_some(draft, "double_sided", member::<bool>(top, "doubleSided")?);
    for (in_pbr, key, property) in SLOTS {
        if let Some(info) = if in_pbr { pbr } else { top }.and_then(|object| object.get(key)) {
            reading.set(draft, property, slot(key, info, textures)?);
        }
    }
    let mut kept = Vec::new();
    for (name, extension) in whole["extensions"].as_object().into_iter().flatten() {
        if name == UNLIT {
            reading.set(draft, "unlit", true);
        } else if terms::extends_material(name) {
            kept.push((name.as_str(), with_slots(extension, textures, &reading.warnings)?));
        }
    }
    reading.set_some(draft, "extensions", (!kept.is_empty()).then(|| map(kept)));
    Ok(())
}

/// An extension's factors as they are, and its textures as a material's own are.
fn with_slots(extension: &Json, textures: &[Value], warnings: &Warnings) -> Result<Value> {
    let mut entries = Vec::new();
    for (key, json) in extension.as_object().into_iter().flatten() {
        match key.as_str() {
            "extensions" => {}
            key if key.ends_with("Texture") => entries.push((key, slot(key, json, textures)?)),
            key => entries.extend(leniently(json, 2, warnings).map(|value| (key, value))),
        }
    }
    Ok(map(entries))
}

/// A material's use of a texture.
fn slot(key: &str, info: &Json, textures: &[Value]) -> Result<Value> {
    let (transform, info) = (info["extensions"].get(TEXTURE_TRANSFORM), Some(info));
    let index: Whole = member(info, "index")?.or_invalid(format_args!("{key} has no index"))?;
    let set = member::<Whole>(transform, "texCoord")?.or(member(info, "texCoord")?);
    let strength = terms::strength_of(key).map_or(Ok(None), |key| member::<f64>(info, key))?;
    let entries = [
        ("texture", Some(index.of(textures, "texture")?.clone())),
        ("uvs", set.filter(|set| set.0 > 0).map(|set| Value::Int(set.0 as i64))),
        ("strength", strength.map(Into::into)),
        ("offset", member::<[f64; 2]>(transform, "offset")?.map(list)),
        ("rotation", member::<f64>(transform, "rotation")?.map(Into::into)),
        ("scale", member::<[f64; 2]>(transform, "scale")?.map(list)),
    ];
    Ok(map(entries.into_iter().filter_map(|(key, value)| Some((key, value?)))))
}
