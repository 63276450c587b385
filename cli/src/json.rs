//! Entities as JSON, and the `VALUE` of a verb. The form of values is `dive_scenes::json`'s.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use compact_str::ToCompactString;
use dive_core::wire::MAX_VALUE;
use dive_core::{Entity, Error, Link, LinkId, LinkState, Location, Target, Value};
pub(crate) use dive_scenes::json::ValueJson;
use dive_scenes::json::{Entries, integer, to_value};
use serde::de::IgnoredAny;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

/// Reads a `VALUE`: JSON, or else text.
pub(crate) fn parse_value(text: &str) -> Result<Value> {
    let is_json = || serde_json::from_str::<IgnoredAny>(text).is_ok();
    // A parsed list takes many times its text, so one that cannot fit is refused first.
    if text.len() > MAX_VALUE / 8 && least_size(text) > MAX_VALUE && is_json() {
        return Err(Error::ValueTooLarge.into());
    }
    let json: Json = match serde_json::from_str(text) {
        Ok(json) => json,
        // JSON that is past a limit is an error, and must not pass for text.
        Err(_) if !is_json() => return Ok(text.into()),
        Err(error) if error.to_string().starts_with("recursion") => {
            return Err(Error::TooDeep.into());
        }
        Err(error) => return Err(error).context("the JSON is no value"),
    };
    if json.is_number() && !text.contains(['.', 'e', 'E']) {
        return Ok(integer(text.trim())?);
    }
    Ok(to_value(json)?)
}

/// The fewest bytes that the items of a JSON text take in a value: two each, or nine for a float.
fn least_size(json: &str) -> usize {
    let (mut size, mut is_quoted, mut bytes) = (0, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = bytes.next(),
            b',' if !is_quoted => size += 2,
            b'.' if !is_quoted => size += 7,
            _ => {}
        }
    }
    size
}

/// An entity's transform. 32-bit floats stay so, which prints them in their shortest form.
#[derive(Serialize)]
pub(crate) struct Transform {
    position: [f64; 3],
    rotation: [f32; 4],
    scale: [f32; 3],
}

impl From<dive_core::Transform> for Transform {
    fn from(dive_core::Transform { pose, scale }: dive_core::Transform) -> Self {
        Self { position: pose.position.into(), rotation: pose.rotation.into(), scale: scale.into() }
    }
}

/// Where an entity is at some time.
#[derive(Serialize)]
pub(crate) struct Located {
    #[serde(flatten)]
    transform: Transform,
    predicted: bool,
    animated: bool,
    valid: bool,
    /// In seconds.
    age: Option<f64>,
}

impl From<Location> for Located {
    fn from(Location { transform, predicted, animated, valid, age, .. }: Location) -> Self {
        let age = age.map(|age| age.as_micros() as f64 / 1e6);
        Self { transform: transform.into(), predicted, animated, valid, age }
    }
}

/// The group that an entity carries. The default is none.
#[derive(Clone, Default, PartialEq, Serialize)]
pub(crate) struct Carried {
    group: Option<String>,
    /// The lowest corner and the highest.
    bounds: Option<[f64; 6]>,
    stub: bool,
}

impl From<Entity<'_>> for Carried {
    fn from(entity: Entity<'_>) -> Self {
        let bounds =
            entity.bounds().map(|b| [b.min.x, b.min.y, b.min.z, b.max.x, b.max.y, b.max.z]);
        Self { group: entity.carried_group().map(Into::into), bounds, stub: entity.is_stub() }
    }
}

/// What is replicated of a link.
#[derive(Serialize)]
pub(crate) struct LinkJson<'a> {
    name: &'a str,
    #[serde(serialize_with = "as_text")]
    target: Target<'a>,
    #[serde(serialize_with = "as_text")]
    id: LinkId,
}

impl<'a> From<Link<'a>> for LinkJson<'a> {
    fn from(link: Link<'a>) -> Self {
        Self { name: link.name(), target: link.target(), id: link.id() }
    }
}

/// A link, and where it leads at this peer.
#[derive(Serialize)]
pub(crate) struct LinkStatus<'a> {
    #[serde(flatten)]
    link: LinkJson<'a>,
    pub(crate) state: &'static str,
    path: Option<String>,
}

impl<'a> From<Link<'a>> for LinkStatus<'a> {
    fn from(link: Link<'a>) -> Self {
        let state = match link.state() {
            LinkState::Live => "live",
            LinkState::Destroyed => "destroyed",
            LinkState::Remote => "remote",
            _ => "unseen",
        };
        Self { link: link.into(), state, path: link.entity().map(Entity::path) }
    }
}

/// What is replicated of an entity, apart from where it is and its id.
#[derive(Serialize)]
pub(crate) struct State<'a> {
    types: Vec<&'a str>,
    #[serde(flatten)]
    transform: Transform,
    #[serde(serialize_with = "serialize_props")]
    props: BTreeMap<&'a str, Value>,
    links: Vec<LinkJson<'a>>,
    order: i64,
    #[serde(flatten)]
    carried: Carried,
    ephemeral: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    guardian: Option<String>,
}

impl<'a> State<'a> {
    /// With the pose that its links give it, in place of the written one.
    pub(crate) fn linked(entity: Entity<'a>) -> Self {
        Self { transform: entity.linked_transform().into(), ..entity.into() }
    }
}

impl<'a> From<Entity<'a>> for State<'a> {
    fn from(entity: Entity<'a>) -> Self {
        Self {
            types: entity.types().collect(),
            transform: entity.transform().into(),
            props: entity.properties().collect(),
            links: entity.links().map(Into::into).collect(),
            order: entity.order(),
            carried: entity.into(),
            ephemeral: entity.id().is_ephemeral(),
            guardian: entity.guardian().map(|guardian| guardian.to_string()),
        }
    }
}

/// What the root holds. A dump does not list the root, so this goes with its first entity.
#[derive(Serialize)]
pub(crate) struct RootState<'a> {
    types: Vec<&'a str>,
    #[serde(serialize_with = "serialize_props")]
    props: BTreeMap<&'a str, Value>,
    links: Vec<LinkJson<'a>>,
}

impl<'a> RootState<'a> {
    /// `None` if it holds nothing.
    pub(crate) fn of(root: Entity<'a>) -> Option<Self> {
        let State { types, props, links, .. } = root.into();
        let is_bare = types.is_empty() && props.is_empty() && links.is_empty();
        (!is_bare).then_some(Self { types, props, links })
    }
}

fn serialize_props<S: Serializer>(
    props: &BTreeMap<&str, Value>,
    out: S,
) -> Result<S::Ok, S::Error> {
    Entries(props).serialize(out)
}

/// Serializes anything as the text that it displays as.
pub(crate) fn as_text<S: Serializer>(
    value: &impl std::fmt::Display,
    out: S,
) -> Result<S::Ok, S::Error> {
    // Whole, since padding comes a character at a time.
    out.serialize_str(&value.to_compact_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BYTES: &str = "$bytes";
    const MAP: &str = "$map";

    fn map(key: &str, value: impl Into<Value>) -> Value {
        Value::Map([(key.to_owned(), value.into())].into())
    }

    #[test]
    fn every_value_reads_back_as_it_was() {
        for (value, json) in [
            (true.into(), "true"),
            (i64::MIN.into(), "-9223372036854775808"),
            (1.0.into(), "1.0"),
            (0.1.into(), "0.1"),
            ("7".into(), r#""7""#),
            (vec![0_u8, 255].into(), r#"{"$bytes":"AP8="}"#),
            (Value::List(vec![1.into(), 1.0.into()]), "[1,1.0]"),
            (map("a", vec![0_u8]), r#"{"a":{"$bytes":"AA=="}}"#),
            (map(BYTES, "AA=="), r#"{"$map":{"$bytes":"AA=="}}"#),
            (map(MAP, map(MAP, 1)), r#"{"$map":{"$map":{"$map":{"$map":1}}}}"#),
        ] {
            assert_eq!(serde_json::to_string(&ValueJson(&value)).unwrap(), json);
            assert_eq!(parse_value(json).unwrap(), value);
        }
    }

    #[test]
    fn what_is_not_json_is_text() {
        for text in ["red", "two  words", "#ff0000", "[1, 2", "007", "NaN"] {
            assert_eq!(parse_value(text).unwrap(), text.into());
        }
    }

    #[test]
    fn json_that_is_no_value_is_refused() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        let huge = ["1e999", "99999999999999999999", "[9223372036854775808]", &deep];
        let odd = ["null", "[null]", r#"{"$bytes":"?"}"#, r#"{"$map":1}"#];
        for text in huge.into_iter().chain(odd) {
            assert!(parse_value(text).is_err(), "{text}");
        }
    }
}
