//! Values and failures, as they cross to and from the page.

use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt::Display;

use dive_core::Value;
use serde::{Deserialize, Serialize};

/// Why a call failed, for the user to read.
#[derive(Debug)]
pub(crate) struct Failure(pub(crate) String);

impl<E: Display> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

pub(crate) type Answer = Result<serde_json::Value, Failure>;

#[derive(Deserialize, Serialize)]
#[serde(untagged)]
pub(crate) enum ValueJson {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    List(Vec<ValueJson>),
    /// A range of the bytes beside the JSON.
    Bytes {
        start: usize,
        end: usize,
    },
    Map {
        entries: Entries,
    },
}

pub(crate) type Entries = Vec<(String, ValueJson)>;

/// The bytes beside a call, and beside its answer. Meshes and images thus never become text.
pub(crate) struct Bytes<'a> {
    pub(crate) input: &'a [u8],
    pub(crate) output: &'a mut Vec<u8>,
}

impl Bytes<'_> {
    pub(crate) fn read(&self, json: ValueJson) -> Result<Value, Failure> {
        Ok(match json {
            ValueJson::Bool(value) => value.into(),
            ValueJson::Int(value) => value.into(),
            ValueJson::Float(value) => value.into(),
            ValueJson::Text(text) => text.into(),
            ValueJson::List(items) => Value::List(
                items.into_iter().map(|item| self.read(item)).collect::<Result<_, _>>()?,
            ),
            ValueJson::Bytes { start, end } => {
                self.input.get(start..end).ok_or("the call lacks its bytes")?.into()
            }
            ValueJson::Map { entries } => Value::Map(self.read_all(entries)?),
        })
    }

    pub(crate) fn read_all<T>(&self, entries: Entries) -> Result<T, Failure>
    where
        T: FromIterator<(String, Value)>,
    {
        entries.into_iter().map(|(key, json)| Ok((key, self.read(json)?))).collect()
    }

    pub(crate) fn write(&mut self, value: Value) -> ValueJson {
        match value {
            Value::Bool(value) => ValueJson::Bool(value),
            Value::Int(value) => ValueJson::Int(value),
            Value::Float(value) => ValueJson::Float(value),
            Value::Text(text) => ValueJson::Text(text),
            Value::List(items) => {
                ValueJson::List(items.into_iter().map(|item| self.write(item)).collect())
            }
            Value::Bytes(bytes) => {
                let start = self.output.len();
                self.output.extend(bytes);
                ValueJson::Bytes { start, end: self.output.len() }
            }
            Value::Map(map) => ValueJson::Map { entries: self.write_all(map) },
        }
    }

    pub(crate) fn write_all(&mut self, all: impl IntoIterator<Item = (String, Value)>) -> Entries {
        all.into_iter().map(|(key, value)| (key, self.write(value))).collect()
    }
}
