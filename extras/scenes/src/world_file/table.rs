//! The TOML that people write: a table for each entity, named by its path.

use std::ops::Range;

use dive_core::{Draft, EntityId, Value};
use serde_json::{Number, Value as Json};
use toml::de::{DeTable, DeValue};

use super::at_line;
use super::fields::{self, FIELDS};
use super::links::{self, LINKS};
use super::outline::Outline;
use crate::error::{Error, OrInvalid, Result, require};
use crate::json::to_value_with;
use crate::reading::{Import, Reading};
use crate::source::{Folder, Spelling};

pub(super) const ID: &str = "$id";
pub(super) const PROPS: &str = "props";
const LOAD: &str = "load";
/// The keys of the tables that stand for a reference, and for a file's bytes.
pub(super) const SHORTHANDS: [&str; 2] = ["ref", "file"];

/// Whether a key means something else than a property.
pub(super) fn is_reserved(key: &str) -> bool {
    FIELDS.iter().chain(&[ID, PROPS, LOAD, LINKS]).any(|word| word.eq_ignore_ascii_case(key))
}

/// A key and its value, with the key's offset in its piece.
type Entry<'a> = (usize, &'a str, &'a DeValue<'a>);

fn entries<'a>(table: &'a DeTable<'a>) -> Vec<Entry<'a>> {
    let entries = table
        .iter()
        .map(|(key, value)| (key.span().start, key.get_ref().as_ref(), value.get_ref()));
    let mut entries: Vec<Entry<'a>> = entries.collect();
    entries.sort_by_key(|&(offset, ..)| offset);
    entries
}

struct Reader<'a> {
    reading: &'a mut Reading,
    text: &'a str,
    /// Where the piece that is being read starts.
    start: usize,
    folder: &'a Folder,
    outline: Outline,
}

pub(super) fn read(
    reading: &mut Reading,
    text: &str,
    pieces: &[Range<usize>],
    folder: &Folder,
) -> Result<()> {
    let mut reader = Reader { reading, text, start: 0, folder, outline: Outline::default() };
    // References may point ahead, so every entity gets its place and its id first.
    let (mut indices, mut last) = (Vec::new(), None);
    for piece in pieces {
        drop(last.take());
        reader.start = piece.start;
        for (offset, path, table) in entries(last.insert(parse(text, piece)?)) {
            indices.push(reader.declare(path, table).map_err(|error| reader.blame(error, offset))?);
        }
    }
    let (mut indices, mut only) = (indices.into_iter(), last.filter(|_| pieces.len() == 1));
    for piece in pieces {
        reader.start = piece.start;
        let document = only.take().map_or_else(|| parse(text, piece), Ok)?;
        for ((offset, _, table), index) in entries(&document).into_iter().zip(&mut indices) {
            reader.fill(index, table.as_table().map(entries).unwrap_or_default())?;
            let checked = reader.reading.drafts[index].check();
            checked.map_err(|error| reader.blame(Error::invalid(error), offset))?;
        }
    }
    Ok(())
}

fn parse<'a>(text: &'a str, piece: &Range<usize>) -> Result<DeTable<'a>> {
    let document = DeTable::parse(&text[piece.clone()]).map_err(|error| {
        let offset = piece.start + error.span().map_or(0, |span| span.start.min(piece.len()));
        let line = text[..text.floor_char_boundary(offset)].rfind('\n').map_or(0, |at| at + 1);
        let hint = match text[line..].trim_start_matches([' ', '\t']).as_bytes() {
            [b'[', b'/', ..] => "; a path goes in quotes, as [\"/room\"]",
            _ => "",
        };
        at_line(Error::invalid(format_args!("not TOML: {}{hint}", error.message())), text, offset)
    })?;
    Ok(document.into_inner())
}

impl Reader<'_> {
    fn blame(&self, error: Error, offset: usize) -> Error {
        at_line(error, self.text, self.start + offset)
    }

    fn declare(&mut self, path: &str, table: &DeValue<'_>) -> Result<usize> {
        let example = "each entity starts with its path, as [\"/room\"]";
        let table = table.as_table().filter(|_| path.starts_with('/'));
        let entries = entries(table.or_invalid(format_args!("{path:?} is no entity: {example}"))?);
        let index = self.outline.declare(self.reading, path)?;
        for (.., id) in entries.iter().filter(|(_, key, _)| key.eq_ignore_ascii_case(ID)) {
            self.outline.identify(self.reading, index, id.as_str().unwrap_or_default())?;
        }
        Ok(index)
    }

    fn fill(&mut self, index: usize, mut entries: Vec<Entry<'_>>) -> Result<()> {
        // What the table says goes over what its file does, and bounds need their group.
        let is = |key: &str, word| key.eq_ignore_ascii_case(word);
        entries.sort_by_key(|(_, key, _)| (!is(key, LOAD), is(key, "bounds")));
        for (offset, key, value) in entries {
            let filled = match value.as_table() {
                Some(props) if is(key, PROPS) => self::entries(props)
                    .into_iter()
                    .try_for_each(|(_, key, value)| self.set_property(index, key, value)),
                _ if is_reserved(key) => self.set_field(index, &key.to_ascii_lowercase(), value),
                _ => self.set_property(index, key, value),
            };
            filled.map_err(|error| self.blame(error.within(key), offset))?;
        }
        Ok(())
    }

    fn set_field(&mut self, index: usize, field: &str, value: &DeValue<'_>) -> Result<()> {
        match field {
            ID => Ok(()),
            PROPS => Err(Error::invalid("it is a table")),
            LINKS => self.link(index, value),
            LOAD => self.include(index, value.as_str().or_invalid("it is a file's name")?),
            _ => {
                let value = self.value(index, value)?;
                let draft = &mut self.reading.drafts[index];
                fields::set(draft, field, &value)?;
                let mut alone = Draft::new(0, "");
                alone.transform = draft.transform;
                alone.check().map_err(Error::invalid)
            }
        }
    }

    /// A table of targets by name is short for a list.
    fn link(&mut self, index: usize, value: &DeValue<'_>) -> Result<()> {
        let Some(table) = value.as_table() else {
            let list = self.value(index, value)?;
            return links::add_all(self.reading, &self.outline, index, &list);
        };
        entries(table).into_iter().try_for_each(|(_, name, target)| {
            let target = target.as_str().or_invalid("a target is a path, an id or a URL")?;
            links::add(self.reading, &self.outline, index, name, target).map(drop)
        })
    }

    fn set_property(&mut self, index: usize, key: &str, value: &DeValue<'_>) -> Result<()> {
        let mut alone = Draft::new(0, "");
        alone.properties.insert(key.into(), self.value(index, value)?);
        alone.check().map_err(Error::invalid)?;
        self.reading.drafts[index].properties.extend(alone.properties);
        Ok(())
    }

    fn include(&mut self, index: usize, name: &str) -> Result<()> {
        require!(index > 0, "the root cannot be a model; give it a path of its own");
        let file = self.reading.source.follow(self.folder, name, Spelling::Path)?;
        let import = Import::of(&file).or_invalid("it takes a glTF, OBJ, 3DS or VRML97 file")?;
        let first = self.reading.drafts.len();
        self.reading.import(index, import, file).map_err(|error| error.within(name))?;
        for Draft { parent, name, .. } in &self.reading.drafts[first..] {
            let is_taken = *parent == index && self.outline.child(index, name).is_some();
            require!(!is_taken, "the file has a node {name:?}, which a table cannot add to");
        }
        Ok(())
    }

    fn value(&mut self, index: usize, value: &DeValue<'_>) -> Result<Value> {
        to_value_with(as_json(value)?, &mut |key, text| match key {
            "ref" if text.parse::<EntityId>().is_err() => {
                let target = self.outline.find(self.reading, index, text);
                let target = target.or_invalid(format_args!("this file has no entity {text}"));
                Some(target.map(|target| self.reading.reference(target)))
            }
            "file" => Some(self.bytes_of(text)),
            _ => None,
        })
    }

    fn bytes_of(&mut self, name: &str) -> Result<Value> {
        let file = self.reading.source.follow(self.folder, name, Spelling::Path)?;
        self.reading.admit(file.bytes.len() as u64).map(|_| file.bytes.into())
    }
}

/// The parser bounds the depth.
fn as_json(value: &DeValue<'_>) -> Result<Json> {
    Ok(match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Boolean(value) => (*value).into(),
        DeValue::Datetime(date) => date.to_string().into(),
        DeValue::Integer(digits) => {
            let number = i64::from_str_radix(digits.as_str(), digits.radix()).ok();
            number.or_invalid("an integer must fit 64 bits, signed")?.into()
        }
        DeValue::Float(digits) => {
            let number = digits.as_str().parse().ok().and_then(Number::from_f64);
            number.or_invalid(dive_core::Error::NotFinite)?.into()
        }
        DeValue::Array(items) => {
            Json::Array(items.iter().map(|item| as_json(item.get_ref())).collect::<Result<_>>()?)
        }
        DeValue::Table(table) => {
            let entries = entries(table).into_iter();
            let entries = entries.map(|(_, key, value)| Ok((key.into(), as_json(value)?)));
            Json::Object(entries.collect::<Result<_>>()?)
        }
    })
}
