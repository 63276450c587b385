//! What a verb answers, and the three ways of printing it.

use std::io::{self, Write};

use dive_core::{DVec3, Definition, Entity, EntityId, Link, Location, Quat, Value, Vec3, World};

use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};

use super::Heard;
use super::walk::{Order, Visit, listing, walk};
use crate::json::{LinkStatus, Located, RootState, State, ValueJson, as_text};
use crate::output::{Safe, json_line};

/// A verb's result. The large ones borrow the world, and stream as they print.
pub(crate) enum Reply<'a> {
    Done,
    Value(Value),
    Position(DVec3),
    Rotation(Quat),
    Scale(Vec3),
    Location(Location),
    Message(Box<Heard>),
    Lines(Vec<String>),
    Children(Entity<'a>),
    Links(Entity<'a>),
    Definitions(Vec<(String, Definition)>),
    Tree(&'a World),
    Dump(&'a World),
}

impl Reply<'_> {
    pub(crate) fn is_done(&self) -> bool {
        matches!(self, Self::Done)
    }

    /// Prints for a person, or for line-based tools.
    pub(crate) fn print_text(&self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Done => Ok(()),
            Self::Value(Value::Text(text)) => writeln!(out, "{}", Safe(text)),
            Self::Lines(lines) => lines.iter().try_for_each(|line| writeln!(out, "{}", Safe(line))),
            Self::Children(parent) => {
                listing(*parent).try_for_each(|(step, _)| writeln!(out, "{}", Safe(step)))
            }
            Self::Links(source) => {
                source.links().try_for_each(|link| writeln!(out, "{}", arrow(link)))
            }
            Self::Definitions(all) => all.iter().try_for_each(|(name, definition)| {
                writeln!(out, "{}", Safe(name))?;
                let text = definition.to_string();
                let mut lines = text.lines().filter(|line| !line.is_empty());
                lines.try_for_each(|line| writeln!(out, "  {}", Safe(line)))
            }),
            Self::Tree(world) => walk(world, Order::Tree, |visit| print_branch(out, &visit)),
            _ => self.print_json(out),
        }
    }

    /// Prints the bare result as JSON: one line, or one for each entity of a dump.
    pub(crate) fn print_json(&self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Dump(world) => dump(world, |entity| json_line(out, entity)),
            _ => json_line(out, self),
        }
    }
}

/// A link as `step -> path`, or with its target's id or URL and why it cannot be followed.
fn arrow(link: Link<'_>) -> Safe<String> {
    Safe(match link.entity() {
        Some(target) => format!("{} -> {}", link.step(), target.path()),
        None => format!("{} -> {} ({})", link.step(), link.target(), LinkStatus::from(link).state),
    })
}

fn print_branch(out: &mut impl Write, visit: &Visit<'_>) -> io::Result<()> {
    // Deeper than any screen is wide, a number says more than blanks do.
    const MAX_INDENT: usize = 64;
    write!(out, "{:1$}", "", 2 * visit.depth.min(MAX_INDENT))?;
    if visit.depth > MAX_INDENT {
        write!(out, "({}) ", visit.depth)?;
    }
    write!(out, "{}", Safe(visit.step))?;
    for name in visit.entity.types() {
        write!(out, "  [{}]", Safe(name))?;
    }
    if let Some(name) = visit.entity.carried_group() {
        let kind = if visit.entity.is_stub() { "stub of group" } else { "group" };
        write!(out, "  ({kind} {})", Safe(name))?;
    }
    visit.entity.links().try_for_each(|link| write!(out, "  {{{}}}", arrow(link)))?;
    writeln!(out)
}

impl Serialize for Reply<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Done => out.serialize_none(),
            Self::Value(value) => ValueJson(value).serialize(out),
            Self::Position(position) => position.to_array().serialize(out),
            Self::Rotation(rotation) => rotation.to_array().serialize(out),
            Self::Scale(scale) => scale.to_array().serialize(out),
            Self::Location(location) => Located::from(*location).serialize(out),
            Self::Message(message) => message.serialize(out),
            Self::Lines(lines) => lines.serialize(out),
            Self::Children(parent) => out.collect_seq(listing(*parent).map(|(step, _)| step)),
            Self::Links(source) => out.collect_seq(source.links().map(LinkStatus::from)),
            Self::Definitions(all) => out.collect_seq(all.iter().map(|(name, definition)| {
                serde_json::json!({"type": name, "definition": ValueJson(&definition.to_value())})
            })),
            Self::Tree(world) => {
                let mut list = out.serialize_seq(None)?;
                walk(world, Order::Tree, |v| list.serialize_element(v.path))?;
                list.end()
            }
            Self::Dump(world) => {
                let mut list = out.serialize_seq(None)?;
                dump(world, |entity| list.serialize_element(entity))?;
                list.end()
            }
        }
    }
}

#[derive(Serialize)]
struct Dumped<'a> {
    #[serde(flatten)]
    entity: Option<Placed<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    root: Option<RootState<'a>>,
}

#[derive(Serialize)]
struct Placed<'a> {
    path: &'a str,
    #[serde(serialize_with = "as_text")]
    id: EntityId,
    #[serde(flatten)]
    state: State<'a>,
}

fn dump<E>(world: &World, mut print: impl FnMut(&Dumped<'_>) -> Result<(), E>) -> Result<(), E> {
    let mut root = RootState::of(world.root());
    walk(world, Order::Path, |Visit { entity, path, .. }| {
        let entity = Some(Placed { path, id: entity.id(), state: entity.into() });
        print(&Dumped { entity, root: root.take() })
    })?;
    root.map_or(Ok(()), |root| print(&Dumped { entity: None, root: Some(root) }))
}
