//! Holding an entity against definitions.

use alloc::borrow::Cow;
use alloc::collections::BTreeSet;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::{Definition, DefinitionError, type_lineage};
use crate::{Entity, LinkState};

/// One way in which an entity falls short of a type. The type comes first in each.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Violation {
    /// Neither the type that was asked for nor any that it extends has a definition.
    #[error("{0:?} has no definition")]
    Undefined(String),
    /// The world's definition of the type cannot be read.
    #[error("the definition of {0:?} is malformed: {1}")]
    Malformed(String, DefinitionError),
    /// A required property, with this key, is missing.
    #[error("{0} needs the property {1:?}")]
    MissingProperty(String, String),
    /// The property with this key does not have this shape.
    #[error("{0} needs the property {1:?} to be {2}")]
    WrongProperty(String, String, String),
    /// There is no child or link with this required name.
    #[error("{0} needs a child or link {1:?}")]
    MissingMember(String, String),
    /// The child or link with this name is not of this type.
    #[error("{0} needs the child or link {1:?} to be of the type {2}")]
    WrongMember(String, String, String),
    /// The link with this name leads to an entity that was destroyed.
    #[error("{0} needs the link {1:?} to lead somewhere, and its target was destroyed")]
    DeadLink(String, String),
}

impl Entity<'_> {
    /// How it falls short of the definitions of its types, and of those that they extend. A type
    /// with no definition asks nothing, and what is out of view is taken to be right.
    pub fn check(self) -> Vec<Violation> {
        let all: BTreeSet<_> = self.types().flat_map(type_lineage).collect();
        all.into_iter().filter_map(|name| against(self, name)).flatten().collect()
    }

    /// Like [`check`](Self::check), for one type, which the entity need not have.
    pub fn check_as(self, name: &str) -> Vec<Violation> {
        let found: Vec<_> = type_lineage(name).filter_map(|name| against(self, name)).collect();
        if found.is_empty() { [Violation::Undefined(name.into())].into() } else { found.concat() }
    }
}

/// `None` if exactly this type has no definition.
fn against(entity: Entity<'_>, name: &str) -> Option<Vec<Violation>> {
    let mut found = Vec::new();
    match entity.world().definition(name).transpose()? {
        Ok(definition) => {
            check_properties(entity, name, &definition, &mut found);
            check_members(entity, name, &definition, &mut found);
        }
        Err(error) => found.push(Violation::Malformed(name.into(), error)),
    }
    Some(found)
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

fn check_properties(
    entity: Entity<'_>,
    kind: &str,
    definition: &Definition,
    found: &mut Vec<Violation>,
) {
    for (pattern, rule) in &definition.properties {
        let mut keys = entity.keys().filter(|key| matches(pattern, key)).peekable();
        if rule.required && keys.peek().is_none() {
            found.push(Violation::MissingProperty(kind.into(), pattern.clone()));
        }
        let fits =
            |key| entity.property(key).is_some_and(|value| rule.is.admits(&value, entity.world()));
        let wrong =
            |key: &str| Violation::WrongProperty(kind.into(), key.into(), rule.is.to_string());
        found.extend(keys.filter(|&key| !fits(key)).map(wrong));
    }
}

fn check_members(
    entity: Entity<'_>,
    kind: &str,
    definition: &Definition,
    found: &mut Vec<Violation>,
) {
    let children: Vec<_> = entity.children().collect();
    for (pattern, rule) in &definition.members {
        let children = children.iter().filter(|child| matches(pattern, child.name()));
        let children =
            children.map(|&child| (Cow::from(child.name()), Some(child), LinkState::Live));
        let links = entity.links().filter(|link| matches(pattern, link.name()));
        let links = links.map(|link| (link.step(), link.entity(), link.state()));
        let mut members = children.chain(links).peekable();
        if rule.required && members.peek().is_none() && !entity.is_stub() {
            found.push(Violation::MissingMember(kind.into(), pattern.clone()));
        }
        for (name, member, state) in members {
            if state == LinkState::Destroyed {
                found.push(Violation::DeadLink(kind.into(), name.into()));
            } else if member.is_some_and(|member| !rule.is.is_empty() && !member.is_a(&rule.is)) {
                found.push(Violation::WrongMember(kind.into(), name.into(), rule.is.clone()));
            }
        }
    }
}
