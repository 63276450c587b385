//! Values and entities as JSON, in a form that reads back exactly.
//!
//! Floats always have a point or an exponent, and integers never do. Bytes are
//! `{"$bytes": BASE64}`. A map whose only key is `$bytes` or `$map` is wrapped as `{"$map": MAP}`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use compact_str::ToCompactString;
use dive_core::{Entity, Location, Value};
use serde::de::IgnoredAny;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

const BYTES: &str = "$bytes";
const MAP: &str = "$map";

/// Reads a `VALUE`: JSON, or else text.
pub(crate) fn parse_value(text: &str) -> Result<Value> {
    let json: Json = match serde_json::from_str(text) {
        // JSON that is past a limit is an error, and must not pass for text.
        Err(_) if serde_json::from_str::<IgnoredAny>(text).is_err() => return Ok(text.into()),
        json => json.context("the value is too large or too deep")?,
    };
    if json.is_number() && !text.contains(['.', 'e', 'E']) {
        return integer(text.trim());
    }
    from_json(json)
}

fn integer(digits: &str) -> Result<Value> {
    let value = digits.parse().ok().map(Value::Int);
    value.context("an integer must fit 64 bits, signed; quote it for text, or add .0 for a float")
}

fn from_json(json: Json) -> Result<Value> {
    Ok(match json {
        Json::Null => bail!("null is not a value; unset removes a key"),
        Json::Bool(value) => value.into(),
        Json::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() => float.into(),
            _ => integer(&number.to_string())?,
        },
        Json::String(text) => text.into(),
        Json::Array(items) => Value::List(items.into_iter().map(from_json).collect::<Result<_>>()?),
        Json::Object(map) if map.len() == 1 && map.contains_key(BYTES) => {
            let bytes = map[BYTES].as_str().map(|text| BASE64_STANDARD.decode(text));
            let bytes = bytes.and_then(Result::ok);
            bytes.context("$bytes takes base64 text")?.into()
        }
        Json::Object(mut map) if map.len() == 1 && map.contains_key(MAP) => match map[MAP].take() {
            Json::Object(inner) => from_entries(inner)?,
            _ => bail!("$map takes an object"),
        },
        Json::Object(map) => from_entries(map)?,
    })
}

fn from_entries(map: serde_json::Map<String, Json>) -> Result<Value> {
    let entries = map.into_iter().map(|(key, json)| Ok((key, from_json(json)?)));
    entries.collect::<Result<_>>().map(Value::Map)
}

/// Serializes a value.
pub(crate) struct ValueJson<'a>(pub(crate) &'a Value);

impl Serialize for ValueJson<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Bool(value) => out.serialize_bool(*value),
            Value::Int(value) => out.serialize_i64(*value),
            Value::Float(value) => out.serialize_f64(*value),
            Value::Text(text) => out.serialize_str(text),
            Value::Bytes(bytes) => out.collect_map([(BYTES, BASE64_STANDARD.encode(bytes))]),
            Value::List(items) => out.collect_seq(items.iter().map(ValueJson)),
            Value::Map(map)
                if map.len() == 1 && [BYTES, MAP].iter().any(|k| map.contains_key(*k)) =>
            {
                out.collect_map([(MAP, Entries(map))])
            }
            Value::Map(map) => Entries(map).serialize(out),
        }
    }
}

/// Serializes a map as a plain object, whatever its keys.
struct Entries<'a, K>(&'a BTreeMap<K, Value>);

impl<K: Serialize> Serialize for Entries<'_, K> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(key, value)| (key, ValueJson(value))))
    }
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
    valid: bool,
    /// In seconds.
    age: Option<f64>,
}

impl From<Location> for Located {
    fn from(Location { transform, predicted, valid, age, .. }: Location) -> Self {
        let age = age.map(|age| age.as_micros() as f64 / 1e6);
        Self { transform: transform.into(), predicted, valid, age }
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

/// What is replicated of an entity, apart from where it is and its id.
#[derive(Serialize)]
pub(crate) struct State<'a> {
    types: Vec<&'a str>,
    #[serde(flatten)]
    transform: Transform,
    #[serde(serialize_with = "serialize_props")]
    props: BTreeMap<&'a str, Value>,
    order: i64,
    #[serde(flatten)]
    carried: Carried,
    ephemeral: bool,
}

impl<'a> From<Entity<'a>> for State<'a> {
    fn from(entity: Entity<'a>) -> Self {
        Self {
            types: entity.types().collect(),
            transform: entity.transform().into(),
            props: entity.properties().collect(),
            order: entity.order(),
            carried: entity.into(),
            ephemeral: entity.id().is_ephemeral(),
        }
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
