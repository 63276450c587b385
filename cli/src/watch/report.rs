//! Turning events into lines.

use std::io::{self, Write};

use dive_core::{EntityId, Event, World};
use serde::Serialize;

use super::mirror::Mirror;
use crate::json::{State, Transform, ValueJson, as_text};
use crate::output::{Safe, json_line, write_json};

/// Prints the events at and under one path.
pub(super) struct Reporter<W> {
    pub(super) out: W,
    json: bool,
    /// With no slash at its end, so the root is empty.
    scope: String,
    mirror: Mirror,
    /// The path of the entity being reported.
    path: String,
}

#[derive(Serialize)]
struct Line<'a> {
    event: &'static str,
    path: &'a str,
    #[serde(serialize_with = "as_text")]
    id: EntityId,
    #[serde(flatten)]
    detail: Detail<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Detail<'a> {
    Added(State<'a>),
    Moved { from: &'a str },
    Removed {},
    Posed(Transform),
    Typed { types: Vec<&'a str> },
    Property { key: &'a str, value: Option<ValueJson<'a>> },
}

impl<W: Write> Reporter<W> {
    pub(super) fn new(out: W, json: bool, scope: &str) -> Self {
        let mut steps = Vec::new();
        for step in scope.split('/') {
            match step {
                "" | "." => {}
                ".." => drop(steps.pop()),
                name => steps.push(name),
            }
        }
        Self {
            out,
            json,
            scope: steps.iter().flat_map(|step| ["/", step]).collect(),
            mirror: Mirror::default(),
            path: String::new(),
        }
    }

    pub(super) fn report(&mut self, event: &Event, world: &World) -> io::Result<()> {
        let id = event.id();
        match (event, world.entity(id)) {
            (Event::Removed(_), _) => self.report_removal(id),
            (Event::Added(_), Some(entity)) => {
                self.mirror.place(entity);
                self.print_in_scope(id, Detail::Added(entity.into()))
            }
            (Event::Moved(_), Some(entity)) => {
                let mut from = String::new();
                self.mirror.write_path(id, &mut from);
                self.mirror.place(entity);
                self.report_move(id, &from, world)
            }
            (Event::Posed(_), Some(entity)) => {
                self.print_in_scope(id, Detail::Posed(entity.into()))
            }
            (Event::Typed(_), Some(entity)) => {
                let types = entity.types().collect();
                self.print_in_scope(id, Detail::Typed { types })
            }
            (Event::Property(_, key), Some(entity)) => {
                let value = entity.property(key);
                let value = value.as_ref().map(ValueJson);
                self.print_in_scope(id, Detail::Property { key, value })
            }
            _ => Ok(()),
        }
    }

    /// A parent's event may come before its children's, whose paths would go with it.
    fn report_removal(&mut self, top: EntityId) -> io::Result<()> {
        for id in self.mirror.subtree(top).into_iter().rev() {
            self.print_in_scope(id, Detail::Removed {})?;
            self.mirror.remove(id);
        }
        Ok(())
    }

    fn report_move(&mut self, top: EntityId, from: &str, world: &World) -> io::Result<()> {
        self.mirror.write_path(top, &mut self.path);
        let touches = |path: &str| is_within(path, &self.scope) || is_within(&self.scope, path);
        if !touches(from) && !touches(&self.path) {
            return Ok(());
        }
        self.print(top, Detail::Moved { from })?;
        if is_within(from, &self.scope) {
            return Ok(());
        }
        // The reader has heard nothing of what came in from outside.
        let arrivals = self.mirror.subtree(top).into_iter();
        arrivals
            .filter_map(|id| world.entity(id))
            .try_for_each(|entity| self.print_in_scope(entity.id(), Detail::Added(entity.into())))
    }

    fn print_in_scope(&mut self, id: EntityId, detail: Detail<'_>) -> io::Result<()> {
        self.mirror.write_path(id, &mut self.path);
        match is_within(&self.path, &self.scope) {
            true => self.print(id, detail),
            false => Ok(()),
        }
    }

    fn print(&mut self, id: EntityId, detail: Detail<'_>) -> io::Result<()> {
        let event = match detail {
            Detail::Added(_) => "added",
            Detail::Moved { .. } => "moved",
            Detail::Removed {} => "removed",
            _ => "changed",
        };
        let (out, path) = (&mut self.out, &self.path);
        if self.json {
            return json_line(out, &Line { event, path, id, detail });
        }
        write!(out, "{event:7} {}", Safe(path))?;
        match detail {
            Detail::Removed {} => {}
            Detail::Moved { from } => write!(out, " from {}", Safe(from))?,
            Detail::Property { key, value: None } => write!(out, " {} unset", Safe(key))?,
            Detail::Property { key, value } => {
                write!(out, " {} = ", Safe(key))?;
                write_json(out, &value)?;
            }
            detail => {
                write!(out, " ")?;
                write_json(out, &detail)?;
            }
        }
        writeln!(out)
    }
}

fn is_within(path: &str, top: &str) -> bool {
    let rest = path.strip_prefix(top);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
