//! Reading glTF 2.0: an entity for each node, and under `assets` one for each thing that they share.

mod accessors;
pub(crate) mod container;
mod materials;
mod meshes;
mod motion;
mod nodes;
mod schema;
pub(crate) mod terms;

use std::borrow::Cow;
use std::collections::HashMap;

use data_url::DataUrl;
use dive_core::Value;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;

use self::accessors::Accessors;
use self::schema::{Document, Preamble};
use crate::error::{Error, Result, Warnings, require};
use crate::json::parsing_cost;
use crate::reading::Reading;
use crate::source::{File, Folder, Spelling};
use crate::vocabulary::ASSETS;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Whether a file is glTF, whatever it is called.
pub(crate) fn is_gltf(bytes: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Probe {
        #[expect(dead_code, reason = "that it is there is all that matters")]
        asset: IgnoredAny,
    }
    let json = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes).trim_ascii_start();
    bytes.starts_with(container::MAGIC)
        || json.starts_with(b"{") && serde_json::from_slice::<Probe>(json).is_ok()
}

/// A document on its way to becoming drafts.
struct Importer<'a> {
    reading: &'a mut Reading,
    document: &'a Document,
    folder: &'a Folder,
    /// The draft that stands for the file.
    top: usize,
    /// The folders of assets that have been made, by name.
    shelves: HashMap<&'static str, usize>,
}

pub(crate) fn read(reading: &mut Reading, top: usize, file: &File) -> Result<()> {
    let (json, binary) = match file.bytes.starts_with(container::MAGIC) {
        true => container::split(&file.bytes)?,
        false => (&file.bytes[..], None),
    };
    // Some programs pad a GLB's JSON with zeros.
    let json = &json[..json.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    let json = json.strip_prefix(BYTE_ORDER_MARK).unwrap_or(json);
    reading.unpacked.check(parsing_cost(json))?;
    let malformed = |error| Error::invalid(error).within("not valid glTF");
    let preamble: Preamble = serde_json::from_slice(json).map_err(malformed)?;
    check_support(reading, &preamble)?;
    reading.set_some(top, "copyright", preamble.asset.copyright);

    let document = &serde_json::from_slice(json).map_err(malformed)?;
    let shelves = HashMap::new();
    let importer = &mut Importer { reading, document, folder: &file.folder, top, shelves };
    let nodes = nodes::plant(importer)?;
    let accessors = &mut Accessors::new(importer, binary)?;
    let materials = materials::import(importer, accessors)?;
    let meshes = meshes::import(importer, accessors, &materials)?;
    let skins = motion::import_skins(importer, accessors, &nodes)?;
    motion::import_animations(importer, accessors, &nodes)?;
    nodes::furnish(importer, &nodes, (&meshes, &skins))
}

fn check_support(reading: &Reading, preamble: &Preamble) -> Result<()> {
    let Preamble { asset, extensions_required, extensions_used } = preamble;
    let version = asset.min_version.as_ref().filter(|least| *least != "2.0");
    let version = version.or(Some(&asset.version).filter(|own| own.split('.').next() != Some("2")));
    if let Some(version) = version {
        return Err(Error::invalid(format_args!(
            "it is glTF {version}, and only 2.0 is supported"
        )));
    }
    let known = [terms::LIGHTS, terms::TEXTURE_TRANSFORM, terms::WEBP, "KHR_mesh_quantization"];
    let is_unknown = |name: &&str| !known.contains(name) && !terms::is_drawn(name);
    let needed: Vec<_> =
        extensions_required.iter().map(String::as_str).filter(is_unknown).collect();
    require!(needed.is_empty(), "it requires an unsupported extension: {}", needed.join(", "));
    for name in extensions_used.iter().map(String::as_str).filter(is_unknown) {
        let fate = if terms::extends_material(name) { "kept but not drawn" } else { "left out" };
        reading.warnings.add(format_args!("the extension {name} is not supported, and is {fate}"));
    }
    Ok(())
}

/// Maps each item, and says in an error which it was.
fn each<'a, T, U>(
    items: &'a [T],
    what: &str,
    mut convert: impl FnMut(usize, &'a T) -> Result<U>,
) -> Result<Vec<U>> {
    let converted = items.iter().enumerate().map(|(index, item)| {
        convert(index, item).map_err(|error| error.within(format_args!("{what} {index}")))
    });
    converted.collect()
}

/// The name that a file gives a thing, or else the likes of `node7`.
fn name_or<'a>(name: Option<&'a str>, what: &str, index: usize) -> Cow<'a, str> {
    name.filter(|name| !name.is_empty()).map_or_else(|| format!("{what}{index}").into(), Into::into)
}

impl Importer<'_> {
    /// Adds an entity of type `kind` to the folder `assets/SHELF`.
    fn add_asset(&mut self, shelf: &'static str, name: &str, kind: &str) -> Result<usize> {
        let mut parent = self.top;
        for step in ["assets", shelf] {
            parent = match self.shelves.get(step) {
                Some(&made) => made,
                None => self.reading.add_typed(parent, step, ASSETS)?,
            };
            self.shelves.insert(step, parent);
        }
        self.reading.add_typed(parent, name, kind)
    }

    fn fetch(&mut self, uri: &str) -> Result<Vec<u8>> {
        let Ok(data) = DataUrl::process(uri) else {
            return Ok(self.reading.source.follow(self.folder, uri, Spelling::Uri)?.bytes);
        };
        let decoded = data.decode_to_vec().map(|(bytes, _)| bytes);
        decoded.map_err(|error| Error::invalid(error).within("bad data: URI"))
    }

    fn set_extras(&mut self, index: usize, extras: Option<&Json>) {
        let kept = extras.and_then(|extras| leniently(extras, 0, &self.reading.warnings));
        self.reading.set_some(index, "extras", kept);
    }
}

/// Any JSON as a value, less what a value cannot hold: nulls, and whatever is nested too deeply.
fn leniently(json: &Json, depth: usize, warnings: &Warnings) -> Option<Value> {
    Some(match json {
        Json::Null => return None,
        Json::Array(_) | Json::Object(_) if depth == dive_core::wire::MAX_DEPTH => return None,
        Json::Bool(value) => (*value).into(),
        Json::Number(number) => number.as_i64().map_or(number.as_f64()?.into(), Into::into),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => {
            // Leaving out only the item would give those after it other indices.
            let items: Option<_> =
                items.iter().map(|item| leniently(item, depth + 1, warnings)).collect();
            if items.is_none() {
                warnings.add("a list that holds a null, or is nested too deeply, is left out");
            }
            Value::List(items?)
        }
        Json::Object(entries) => {
            let entry = |(key, json): (&String, _)| {
                Some((key.clone(), leniently(json, depth + 1, warnings)?))
            };
            Value::Map(entries.iter().filter_map(entry).collect())
        }
    })
}
