//! What every reader shares: the drafts so far, and the choice of reader.

use std::borrow::Cow;

use dive_core::{Draft, EntityId, MAX_NAME, Value, check_name};
use xxhash_rust::xxh3::xxh3_128;

use crate::error::{Error, ErrorKind, Result, Warnings};
use crate::source::{Allowance, File, Source};
use crate::vocabulary::{SOURCE_HASH, SOURCE_NAME};
use crate::{Limits, gltf, model, world_file};

/// What an entity counts for against the limit, so that a few bytes cannot each become one. So does
/// a table in a text that is about to be parsed.
pub(crate) const ENTITY_COST: u64 = 128;
/// The same for each item of a table or a list.
pub(crate) const ITEM_COST: u64 = 8;
/// The most bytes that fit a value, with room for what is said about them.
const MAX_DATA: u64 = (64 << 20) - 64;

pub(crate) struct Reading {
    pub(crate) source: Source,
    /// The first stands for the place that the scene is loaded at.
    pub(crate) drafts: Vec<Draft>,
    pub(crate) imports: Vec<usize>,
    pub(crate) warnings: Warnings,
    pub(crate) unpacked: Allowance,
}

/// A format whose whole file becomes one entity, with whatever is under it.
#[derive(Clone, Copy)]
pub(crate) enum Import {
    Gltf,
    Model(model::Format),
}

impl Import {
    pub(crate) fn of(file: &File) -> Option<Self> {
        let is_gltf = matches!(&*file.extension(), "gltf" | "glb") || gltf::is_gltf(&file.bytes);
        is_gltf.then_some(Self::Gltf).or_else(|| model::Format::of(file).map(Self::Model))
    }
}

impl Reading {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            source: Source::new(limits),
            drafts: vec![Draft::new(0, "")],
            imports: Vec::new(),
            warnings: Warnings::default(),
            unpacked: Allowance::new(limits.bytes),
        }
    }

    pub(crate) fn read(&mut self, file: File) -> Result<()> {
        let Some(import) = Import::of(&file) else {
            return world_file::read(self, &file);
        };
        let stem = file.name.rsplit_once('.').map_or(&*file.name, |(stem, _)| stem);
        let top = self.add(0, &as_name(if stem.is_empty() { "scene" } else { stem }))?;
        self.import(top, import, file)
    }

    /// Makes `top` stand for a whole file.
    pub(crate) fn import(&mut self, top: usize, import: Import, file: File) -> Result<()> {
        let first = self.drafts.len();
        self.imports.push(top);
        self.set(top, SOURCE_HASH, format!("{:032x}", xxh3_128(&file.bytes)));
        match import {
            Import::Gltf => gltf::read(self, top, &file)?,
            Import::Model(format) => model::read(self, top, format, file)?,
        }
        self.drafts[first..].iter().try_for_each(|draft| {
            draft.check().map_err(|error| Error::invalid(error).within(&draft.name))
        })
    }

    /// Adds an entity after its siblings, and returns its index.
    pub(crate) fn add(&mut self, parent: usize, name: &str) -> Result<usize> {
        self.unpacked.take(ENTITY_COST)?;
        self.drafts.push(Draft::new(parent, name));
        Ok(self.drafts.len() - 1)
    }

    /// Adds an entity of one type, under a name that may be none that an entity can have.
    pub(crate) fn add_typed(&mut self, parent: usize, name: &str, kind: &str) -> Result<usize> {
        let index = self.add(parent, &as_name(name))?;
        self.drafts[index].types.push(kind.into());
        if self.drafts[index].name != name {
            self.set(index, SOURCE_NAME, name);
        }
        Ok(index)
    }

    pub(crate) fn set(&mut self, index: usize, key: &str, value: impl Into<Value>) {
        self.drafts[index].properties.insert(key.into(), value.into());
    }

    pub(crate) fn set_some(&mut self, index: usize, key: &str, value: Option<impl Into<Value>>) {
        value.into_iter().for_each(|value| self.set(index, key, value));
    }

    pub(crate) fn reference(&mut self, index: usize) -> Value {
        Value::reference(self.id_of(index))
    }

    /// What references and links call a draft.
    pub(crate) fn id_of(&mut self, index: usize) -> EntityId {
        *self.drafts[index].id.get_or_insert(Draft::placeholder(index as u32))
    }

    /// Counts bytes that are to become one value, before they are allocated.
    pub(crate) fn admit(&mut self, len: u64) -> Result<usize> {
        if len > MAX_DATA {
            let message = format!("it takes {len} bytes, and a value can hold only {MAX_DATA}");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        self.unpacked.take(len).map(|()| len as usize)
    }
}

/// The nearest text that can name an entity.
pub(crate) fn as_name(text: &str) -> Cow<'_, str> {
    if check_name(text).is_ok() {
        return text.into();
    }
    let mut name = text.replace(|c: char| c == '/' || c.is_control(), "_");
    name.truncate(name.floor_char_boundary(MAX_NAME - 1));
    if check_name(&name).is_err() {
        name.push('_');
    }
    name.into()
}
