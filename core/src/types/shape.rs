//! Which values a property may have, written as a short text.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::ops::RangeInclusive;
use core::str::FromStr;

use super::DefinitionError;
use crate::{Value, World, check_type};

const MAX_LEN: usize = 1_024;

/// The values that a property may have, such as `number(0..1)[3] | text`.
///
/// It is one or more choices parted by `|`. Each is `any`, `bool`, `int`, `number`, `text`, `bytes`,
/// `map`, `ref` or a `'word'`. A number or an int may have limits, as `int(0..)`, and a reference a
/// type, as `ref(a3dl:material)`. `[]` after a choice makes it a list, and `[3]` one of that length.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    text: String,
    choices: Vec<Choice>,
}

#[derive(Clone, Debug, PartialEq)]
struct Choice {
    item: Item,
    /// The lengths of the lists around it, outermost first.
    lists: Vec<Option<usize>>,
}

#[derive(Clone, Debug, PartialEq)]
enum Item {
    Any,
    Bool,
    Int(RangeInclusive<f64>),
    Number(RangeInclusive<f64>),
    Text,
    Word(String),
    Bytes,
    Map,
    Reference(Option<String>),
}

impl Shape {
    /// Whether a value fits. A reference does unless its target was destroyed, or is in view and of
    /// another type.
    pub fn admits(&self, value: &Value, world: &World) -> bool {
        self.choices.iter().any(|choice| choice.item.admits(&choice.lists, value, world))
    }
}

impl Item {
    fn admits(&self, lists: &[Option<usize>], value: &Value, world: &World) -> bool {
        if let [len, inner @ ..] = lists {
            return matches!(value, Value::List(items) if len.is_none_or(|len| len == items.len())
                && items.iter().all(|item| self.admits(inner, item, world)));
        }
        match (self, value) {
            (Self::Any, _)
            | (Self::Bool, Value::Bool(_))
            | (Self::Text, Value::Text(_))
            | (Self::Bytes, Value::Bytes(_)) => true,
            (Self::Int(limits) | Self::Number(limits), &Value::Int(int)) => {
                limits.contains(&(int as f64))
            }
            (Self::Number(limits), Value::Float(number)) => limits.contains(number),
            (Self::Word(word), Value::Text(text)) => word == text,
            (Self::Map, Value::Map(_)) => value.as_reference().is_none(),
            (Self::Reference(kind), _) => value.as_reference().is_some_and(|id| {
                let mut known = world.entity(id).into_iter().zip(kind);
                !world.is_destroyed(id) && known.all(|(target, kind)| target.is_a(kind))
            }),
            _ => false,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some(word) = text.strip_prefix('\'') {
            return Some(Self::Word(word.strip_suffix('\'')?.into()));
        }
        let (name, detail) = match text.strip_suffix(')') {
            Some(start) => start.split_once('(').map(|(name, detail)| (name, Some(detail)))?,
            None => (text, None),
        };
        Some(match (name, detail) {
            ("any", None) => Self::Any,
            ("bool", None) => Self::Bool,
            ("int", _) => Self::Int(limits(detail.unwrap_or(".."))?),
            ("number", _) => Self::Number(limits(detail.unwrap_or(".."))?),
            ("text", None) => Self::Text,
            ("bytes", None) => Self::Bytes,
            ("map", None) => Self::Map,
            ("ref", kind) if kind.is_none_or(|kind| check_type(kind).is_ok()) => {
                Self::Reference(kind.map(Into::into))
            }
            _ => return None,
        })
    }
}

fn limits(text: &str) -> Option<RangeInclusive<f64>> {
    let limit = |text: &str, none| if text.is_empty() { Some(none) } else { text.parse().ok() };
    let (low, high) = text.split_once("..")?;
    let limits = limit(low.trim(), f64::NEG_INFINITY)?..=limit(high.trim(), f64::INFINITY)?;
    Some(limits).filter(|limits| !limits.is_empty())
}

impl Choice {
    fn parse(mut text: &str) -> Option<Self> {
        let mut lists = Vec::new();
        while let Some(start) = text.strip_suffix(']') {
            let len;
            (text, len) = start.rsplit_once('[')?;
            lists.push(if len.is_empty() { None } else { Some(len.parse().ok()?) });
        }
        Some(Self { item: Item::parse(text)?, lists })
    }
}

impl FromStr for Shape {
    type Err = DefinitionError;

    fn from_str(text: &str) -> Result<Self, DefinitionError> {
        if text.len() > MAX_LEN || text.contains(char::is_control) {
            return Err(DefinitionError::new(format_args!(
                "a shape is one line of up to {MAX_LEN} bytes"
            )));
        }
        let choices = text.split('|').map(str::trim).map(|choice| {
            Choice::parse(choice).ok_or_else(|| {
                DefinitionError::new(format_args!(
                    "{choice:?} is no shape; write any, bool, int, number, number(0..1), text, \
                     'word', bytes, map, ref or ref(TYPE), with [] or [N] for a list and | for a choice"
                ))
            })
        });
        Ok(Self { choices: choices.collect::<Result<_, _>>()?, text: text.trim().into() })
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{EntityId, Incarnation};

    fn list<const N: usize>(items: [impl Into<Value>; N]) -> Value {
        Value::List(items.map(Into::into).into())
    }

    #[test]
    fn a_shape_admits_these_and_not_those() {
        let world = World::new(Incarnation(1), 1, true);
        let (root, map) = (Value::reference(EntityId::ROOT), Value::Map([].into()));
        for (text, fitting, other) in [
            ("bool", true.into(), 1.into()),
            ("int(-1..)", (-1).into(), (-2).into()),
            ("int", 1.into(), 1.0.into()),
            ("number(0..1)", 1.into(), 1.5.into()),
            ("number(..0.5)", 0.5.into(), "0".into()),
            ("'on' | 'off'", "off".into(), "of".into()),
            ("text|bytes", b"\0"[..].into(), 0.into()),
            ("int[2][]", list([list([1, 2]), list([3, 4]), list([5, 6])]), list([list([1, 2, 3])])),
            ("any[]", list([true]), true.into()),
            ("map", map.clone(), root.clone()),
            ("ref", root.clone(), map),
            ("ref(a)", Value::reference(EntityId::new(1 << 62, 0)), root),
        ] {
            let shape: Shape = text.parse().unwrap();
            assert!(shape.admits(&fitting, &world) && !shape.admits(&other, &world), "{text}");
        }
    }

    #[test]
    fn what_is_no_shape_is_refused() {
        let long = "int|".repeat(300) + "int";
        let odd = ["", "float", "int|", "int(1)", "int(2..1)", "int(NaN..)", "text(a)", "ref()"];
        for text in odd.into_iter().chain(["'", "int[x]", "int]", "[]", "'\n'", &long]) {
            assert!(text.parse::<Shape>().is_err(), "{text}");
        }
    }
}
