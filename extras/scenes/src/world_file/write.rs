//! A subtree as a world file.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Debug, Write};

use dive_core::{Entity, EntityId, Target, Transform, Value};
use toml_writer::{TomlKeyBuilder, TomlStringBuilder, TomlWrite};

use super::links::LINKS;
use super::table::{ID, PROPS, SHORTHANDS, is_reserved};
use crate::error::{Error, Warnings};
use crate::json::{escape_high_controls, spelt, wrapper};
use crate::source::Allowance;

/// Paths grow with the square of a tree's depth.
const MAX_PATHS: u64 = 512 << 20;

struct Writer<'w> {
    out: String,
    warnings: &'w Warnings,
    /// Of every entity that is written, from the top.
    paths: HashMap<EntityId, String>,
}

pub(crate) fn write(top: Entity<'_>, warnings: &Warnings) -> Result<String, Error> {
    let mut writer =
        Writer { out: String::new(), warnings, paths: [(top.id(), "/".into())].into() };
    let (mut entities, mut taken) = (vec![top], HashSet::new());
    let mut room = Allowance::new(MAX_PATHS);
    for entity in top.subtree().skip(1).filter(|entity| !entity.id().is_ephemeral()) {
        let Some(above) =
            entity.parent().and_then(|parent| writer.paths.get_key_value(&parent.id()))
        else {
            continue;
        };
        let mut path = format!("{}/{}", above.1.trim_end_matches('/'), entity.name());
        if !taken.insert((*above.0, entity.name())) {
            path = format!("{path}~{}", entity.id());
        }
        room.take(path.len() as u64).map_err(|error| error.within("in its paths alone"))?;
        writer.paths.insert(entity.id(), path);
        entities.push(entity);
    }
    // Ids let a whole world be loaded into itself. A part is loaded as a copy.
    let with_ids = top.id() == EntityId::ROOT;
    for entity in entities {
        let written = writer.entity(entity, entity.id() == top.id(), with_ids);
        written.expect("a string takes any text");
    }
    Ok(escape_high_controls(writer.out))
}

impl Writer<'_> {
    fn entity(&mut self, entity: Entity<'_>, is_top: bool, with_ids: bool) -> fmt::Result {
        // The place that a part is loaded at has a pose and a group of its own.
        let transform = if is_top && !with_ids { Transform::IDENTITY } else { entity.transform() };
        self.out.push('[');
        self.out.key(TomlKeyBuilder::new(&self.paths[&entity.id()]).as_basic())?;
        self.out.push_str("]\n");
        if entity.types().next().is_some() {
            self.line("types", &Value::List(entity.types().map(Into::into).collect()))?;
        }
        let (Transform { pose, scale }, rest) = (transform, Transform::IDENTITY);
        self.numbers("position", pose.position.to_array(), rest.pose.position.to_array())?;
        self.numbers("rotation", pose.rotation.to_array(), rest.pose.rotation.to_array())?;
        self.numbers("scale", scale.to_array(), rest.scale.to_array())?;
        if let Some(group) = entity.carried_group().filter(|_| !is_top) {
            self.line("group", &group.into())?;
            if let Some(bounds) = entity.bounds() {
                let corners = [bounds.min.to_array(), bounds.max.to_array()];
                writeln!(self.out, "bounds = {:?}", corners.as_flattened())?;
            }
        }
        self.links(entity, with_ids)?;
        for (key, value) in entity.properties() {
            if is_reserved(key) {
                write!(self.out, "{PROPS}.")?;
            }
            self.line(key, &value)?;
        }
        if with_ids && !is_top && entity.id() != EntityId::LOST_AND_FOUND {
            self.line(ID, &entity.id().to_string().into())?;
        }
        writeln!(self.out)
    }

    fn links(&mut self, entity: Entity<'_>, with_ids: bool) -> fmt::Result {
        if entity.links().next().is_none() {
            return Ok(());
        }
        writeln!(self.out, "{LINKS} = [")?;
        for link in entity.links() {
            let target = match link.target() {
                Target::Entity(id) => self.name_of(id),
                Target::Url(url) => url.to_string(),
            };
            let id = with_ids.then(|| link.id().to_string().into());
            let (name, target) = (link.name().into(), target.into());
            self.out.push_str("    ");
            self.table(
                [("name", &name), ("target", &target)]
                    .into_iter()
                    .chain(id.iter().map(|id| ("id", id))),
            )?;
            self.out.push_str(",\n");
        }
        writeln!(self.out, "]")
    }

    /// Its path in the file, or else its id.
    fn name_of(&self, id: EntityId) -> String {
        self.paths.get(&id).cloned().unwrap_or_else(|| {
            self.warnings
                .add(format_args!("the entity {id} is referred to, but is not in the file"));
            id.to_string()
        })
    }

    /// Rust's shortest form of a float is TOML's too.
    fn numbers<T: Debug + PartialEq>(&mut self, key: &str, numbers: T, usual: T) -> fmt::Result {
        if numbers == usual { Ok(()) } else { writeln!(self.out, "{key} = {numbers:?}") }
    }

    fn line(&mut self, key: &str, value: &Value) -> fmt::Result {
        self.entry(key, value)?;
        writeln!(self.out)
    }

    fn entry(&mut self, key: &str, value: &Value) -> fmt::Result {
        let key = TomlKeyBuilder::new(key);
        self.out.key(key.as_unquoted().unwrap_or_else(|| key.as_basic()))?;
        self.out.push_str(" = ");
        self.value(value)
    }

    fn value(&mut self, value: &Value) -> fmt::Result {
        if let Some(id) = value.as_reference().filter(|&id| *value == Value::reference(id)) {
            let target = self.name_of(id);
            return self.table([("ref", &target.into())]);
        }
        match value {
            Value::Bool(value) => self.out.value(*value),
            Value::Int(value) => self.out.value(*value),
            Value::Float(value) => write!(self.out, "{value:?}"),
            Value::Text(text) => self.out.value(TomlStringBuilder::new(text).as_basic()),
            Value::Bytes(bytes) => {
                let (key, text) = spelt(bytes);
                self.table([(key, &text.into())])
            }
            Value::List(items) => {
                self.out.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.out.push_str(if index > 0 { ", " } else { "" });
                    self.value(item)?;
                }
                self.out.write_char(']')
            }
            Value::Map(map) => {
                let wrapper = wrapper(map, &SHORTHANDS);
                wrapper.iter().try_for_each(|key| write!(self.out, "{{ \"{key}\" = "))?;
                self.table(map.iter().map(|(key, value)| (key.as_str(), value)))?;
                wrapper.iter().try_for_each(|_| self.out.write_str(" }"))
            }
        }
    }

    fn table<'a>(
        &mut self,
        entries: impl IntoIterator<Item = (&'a str, &'a Value)>,
    ) -> fmt::Result {
        self.out.push('{');
        for (index, (key, value)) in entries.into_iter().enumerate() {
            self.out.push_str(if index > 0 { ", " } else { " " });
            self.entry(key, value)?;
        }
        self.out.write_str(" }")
    }
}
