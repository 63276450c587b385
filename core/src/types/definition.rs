//! A type's definition, and the value that it is kept as.

use alloc::collections::BTreeMap;
use alloc::string::{String, ToString};
use core::fmt::{self, Display};

use super::Shape;
use crate::name::{check_label, check_link_name, check_property};
use crate::{NameError, Value, check_type};

/// The most entries in each part of a definition.
const MAX_ENTRIES: usize = 1_024;

/// What an entity of some type has and does: VOS's object type definition. It adds to those of the
/// types that this one extends. It is advice, and no write is refused for breaking it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Definition {
    pub(super) about: String,
    pub(super) properties: BTreeMap<String, Rule<Shape>>,
    pub(super) members: BTreeMap<String, Rule<String>>,
    pub(super) accepts: BTreeMap<String, String>,
    pub(super) emits: BTreeMap<String, String>,
}

/// What a definition says of one property, or of the children and links of one name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rule<T> {
    /// A property's shape, or a member's type, which is empty if any will do.
    pub is: T,
    /// Whether there must be one.
    pub required: bool,
    /// What it means.
    pub about: String,
}

/// Why a value is not a definition. It names the part that is wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DefinitionError(String);

impl DefinitionError {
    pub(super) fn new(cause: impl Display) -> Self {
        Self(cause.to_string())
    }

    fn within(self, part: &str) -> Self {
        Self::new(format_args!("{:.64}: {self}", part.escape_debug().to_string()))
    }
}

impl From<NameError> for DefinitionError {
    fn from(error: NameError) -> Self {
        Self::new(error)
    }
}

type Result<T> = core::result::Result<T, DefinitionError>;

impl Definition {
    /// Reads a map of `about`, `properties`, `members`, `accepts` and `emits`, none of them needed.
    /// A rule is a map of `is`, `required` and `about`, or only the text of `is`.
    pub fn from_value(value: &Value) -> Result<Self> {
        let mut new = Self::default();
        each(value, |key, value| {
            match key {
                "about" => new.about = text(value)?.into(),
                "properties" => {
                    new.properties =
                        part(value, check_property, |rule| Rule::read(rule, "any", str::parse))?
                }
                "members" => {
                    new.members =
                        part(value, check_link_name, |rule| Rule::read(rule, "", member_type))?
                }
                "accepts" => {
                    new.accepts = part(value, check_label, |about| text(about).map(Into::into))?
                }
                "emits" => {
                    new.emits = part(value, check_label, |about| text(about).map(Into::into))?
                }
                _ => {
                    return refuse(
                        "a definition has about, properties, members, accepts and emits",
                    );
                }
            }
            Ok(())
        })?;
        Ok(new)
    }

    /// The value that [`from_value`](Self::from_value) reads back, with every part and rule in full.
    pub fn to_value(&self) -> Value {
        fn map<T>(entries: &BTreeMap<String, T>, write: impl Fn(&T) -> Value) -> Value {
            Value::Map(entries.iter().map(|(key, item)| (key.clone(), write(item))).collect())
        }
        record([
            ("about", self.about.as_str().into()),
            ("properties", map(&self.properties, Rule::to_value)),
            ("members", map(&self.members, Rule::to_value)),
            ("accepts", map(&self.accepts, |about| about.as_str().into())),
            ("emits", map(&self.emits, |about| about.as_str().into())),
        ])
    }

    /// What the type means.
    pub fn about(&self) -> &str {
        &self.about
    }

    /// The rules for properties, by key. One that ends in `*` stands for all that start so.
    pub fn properties(&self) -> &BTreeMap<String, Rule<Shape>> {
        &self.properties
    }

    /// The rules for children and links, by name, with `*` as for properties.
    pub fn members(&self) -> &BTreeMap<String, Rule<String>> {
        &self.members
    }

    /// The methods of the messages that it acts on, and what each means.
    pub fn accepts(&self) -> &BTreeMap<String, String> {
        &self.accepts
    }

    /// The methods of the messages that it sends, and what each means.
    pub fn emits(&self) -> &BTreeMap<String, String> {
        &self.emits
    }
}

impl<T: Display> Rule<T> {
    fn read(value: &Value, anything: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Self> {
        let mut rule = Self { is: parse(anything)?, required: false, about: String::new() };
        if let Value::Text(is) = value {
            return Ok(Self { is: parse(is)?, ..rule });
        }
        each(value, |key, value| {
            match (key, value) {
                ("is", _) => rule.is = parse(text(value)?)?,
                ("about", _) => rule.about = text(value)?.into(),
                ("required", &Value::Bool(required)) => rule.required = required,
                ("required", _) => return refuse("it must be true or false"),
                _ => return refuse("a rule has is, required and about"),
            }
            Ok(())
        })?;
        Ok(rule)
    }

    fn to_value(&self) -> Value {
        let (is, about) = (self.is.to_string().into(), self.about.as_str().into());
        record([("is", is), ("required", self.required.into()), ("about", about)])
    }
}

fn member_type(name: &str) -> Result<String> {
    if !name.is_empty() {
        check_type(name)?;
    }
    Ok(name.into())
}

fn record<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.map(|(key, value)| (key.into(), value)).into())
}

fn refuse<T>(cause: &str) -> Result<T> {
    Err(DefinitionError::new(cause))
}

fn text(value: &Value) -> Result<&str> {
    if let Value::Text(text) = value { Ok(text) } else { refuse("it must be text") }
}

/// Visits a map's entries, and puts the key before any error.
fn each(value: &Value, mut visit: impl FnMut(&str, &Value) -> Result<()>) -> Result<()> {
    match value {
        Value::Map(map) if map.len() > MAX_ENTRIES => {
            Err(DefinitionError::new(format_args!("it has more than {MAX_ENTRIES} entries")))
        }
        Value::Map(map) => map
            .iter()
            .try_for_each(|(key, value)| visit(key, value).map_err(|error| error.within(key))),
        _ => refuse("it must be a map"),
    }
}

fn part<T>(
    value: &Value,
    check_key: fn(&str) -> core::result::Result<(), NameError>,
    read: impl Fn(&Value) -> Result<T>,
) -> Result<BTreeMap<String, T>> {
    let mut entries = BTreeMap::new();
    each(value, |key, value| {
        check_key(key)?;
        read(value).map(|item| _ = entries.insert(key.into(), item))
    })?;
    Ok(entries)
}

/// A line for each rule and message, after what the type means.
impl Display for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.about)?;
        let mut line = |part, key: &str, is: &str, required, about: &str| {
            write!(f, "\n{part:8} {}", if key.is_empty() { "''" } else { key })?;
            let required = if required { "required" } else { "" };
            let mut notes = [(": ", is), (", ", required), (" - ", about)].into_iter();
            notes.try_for_each(
                |(mark, note)| if note.is_empty() { Ok(()) } else { write!(f, "{mark}{note}") },
            )
        };
        for (key, Rule { is, required, about }) in &self.properties {
            line("property", key, &is.to_string(), *required, about)?;
        }
        for (name, Rule { is, required, about }) in &self.members {
            line("member", name, is, *required, about)?;
        }
        for (part, methods) in [("accepts", &self.accepts), ("emits", &self.emits)] {
            methods.iter().try_for_each(|(method, about)| line(part, method, "", false, about))?;
        }
        Ok(())
    }
}
