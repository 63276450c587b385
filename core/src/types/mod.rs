//! What types mean: which extend which, and their definitions.

mod built_in;
mod check;
mod definition;
mod shape;

use alloc::collections::BTreeSet;
use core::iter::successors;

pub use check::Violation;
pub use definition::{Definition, DefinitionError, Rule};
pub use shape::Shape;

use crate::name::check_property;
use crate::{Editor, Entity, Error, World};

/// The entity whose properties are a world's own definitions, each under its type's name.
const DEFINITIONS: &str = "/types";

/// A type and then each that it extends, nearest first: `a.b.c`, `a.b`, `a`.
pub fn type_lineage(name: &str) -> impl Iterator<Item = &str> {
    successors(Some(name), |name| Some(name.rsplit_once('.')?.0)).filter(|name| !name.is_empty())
}

impl<'a> Entity<'a> {
    /// Whether it has this type, or one that extends it.
    pub fn is_a(self, name: &str) -> bool {
        self.types().flat_map(type_lineage).any(|own| own == name)
    }

    /// The most specific type that it has or extends, of those that the caller understands. That
    /// is the one with the most dots, and of several the first in sorted order.
    pub fn nearest_type(self, mut understands: impl FnMut(&str) -> bool) -> Option<&'a str> {
        let known = self.types().filter_map(|own| type_lineage(own).find(|name| understands(name)));
        known.min_by_key(|&name| (core::cmp::Reverse(name.matches('.').count()), name))
    }
}

impl World {
    /// Every entity that [is](Entity::is_a) of a type, the root included, in no particular order.
    /// It looks at each entity.
    pub fn find_type(&self, name: &str) -> impl Iterator<Item = Entity<'_>> {
        self.entities().chain([self.root()]).filter(move |entity| entity.is_a(name))
    }

    /// The definition of exactly this type: a built-in one, or else the world's own. Any member may
    /// have written that, so it may be malformed.
    pub fn definition(&self, name: &str) -> Result<Option<Definition>, DefinitionError> {
        if let Some(definition) = built_in::definition(name) {
            return Ok(Some(definition));
        }
        let value = self.find(DEFINITIONS).and_then(|all| all.property(name));
        value.as_ref().map(Definition::from_value).transpose()
    }

    /// The types that have a definition, sorted.
    pub fn defined_types(&self) -> impl Iterator<Item = &str> {
        let mut names: BTreeSet<&str> = built_in::names().collect();
        names.extend(self.find(DEFINITIONS).into_iter().flat_map(Entity::keys));
        names.into_iter()
    }
}

impl Editor<'_> {
    /// Gives a type a definition for the whole world, as a property of `/types`. It replaces any
    /// that was there, but never a built-in one.
    pub fn define_type(&mut self, name: &str, definition: &Definition) -> Result<(), Error> {
        check_own(name)?;
        let value = definition.to_value();
        let id = self.ensure_path(DEFINITIONS)?;
        self.set_property(id, name, &value)
    }

    /// Removes a type's definition, and returns whether it had one. Entities keep the type.
    pub fn undefine_type(&mut self, name: &str) -> Result<bool, Error> {
        check_own(name)?;
        let id = self.world().find(DEFINITIONS).map(Entity::id);
        id.map_or(Ok(false), |id| self.remove_property(id, name))
    }
}

fn check_own(name: &str) -> Result<(), Error> {
    check_property(name)?;
    if built_in::names().any(|other| other == name) { Err(Error::BuiltInType) } else { Ok(()) }
}
