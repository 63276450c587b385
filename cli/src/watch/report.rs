//! Turning events into lines.

use std::collections::HashMap;
use std::io::{self, Write};

use dive_core::{Entity, EntityId, Event, Grab, Received, World};
use serde::Serialize;

use super::mirror::Mirror;
use super::scope::Scope;
use crate::json::{Carried, LinkStatus, State, Transform, ValueJson, as_text};
use crate::output::{Safe, json_line, write_json};
use crate::verbs::{Heard, holder};

/// Prints the events at and under one path.
pub(super) struct Reporter<W> {
    pub(super) out: W,
    json: bool,
    scope: Scope,
    mirror: Mirror,
    /// Who the reader takes to hold each entity that is held.
    holders: HashMap<EntityId, String>,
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
    Moved {
        from: &'a str,
    },
    Removed {},
    Hidden {},
    Grouped(Carried),
    Posed {
        #[serde(flatten)]
        transform: Transform,
        valid: bool,
    },
    Typed {
        types: Vec<&'a str>,
    },
    Linked {
        links: Vec<LinkStatus<'a>>,
    },
    Grabbed {
        holder: String,
    },
    Property {
        key: &'a str,
        value: Option<ValueJson<'a>>,
    },
}

impl<W: Write> Reporter<W> {
    pub(super) fn new(out: W, json: bool, path: &str) -> Self {
        let (mirror, holders) = Default::default();
        Self { out, json, scope: Scope::new(path), mirror, holders, path: String::new() }
    }

    pub(super) fn report(&mut self, event: &Event, world: &World) -> io::Result<()> {
        let id = event.id();
        match (event, world.entity(id)) {
            (Event::Removed(_) | Event::Hidden(_), _) => {
                let is_hidden = matches!(event, Event::Hidden(_));
                // A parent's event may come before its children's, whose paths would go with it.
                for id in self.mirror.subtree(id).into_iter().rev() {
                    if self.scope.members.remove(&id) {
                        self.print(
                            id,
                            if is_hidden { Detail::Hidden {} } else { Detail::Removed {} },
                        )?;
                    }
                    self.mirror.remove(id);
                    self.holders.remove(&id);
                }
                self.follow_path(id, world)
            }
            (Event::Added(_) | Event::Moved(_), Some(entity)) => {
                let from = self.mirror.parent(id).map(|_| self.path_of(id));
                let (has_moved, carried) = (self.mirror.place(entity), self.mirror.regroup(entity));
                let was_inside = self.scope.members.contains(&id);
                let is_inside = self.scope.covers(id, &self.mirror, world);
                if let Some(from) = from.filter(|_| has_moved && (was_inside || is_inside)) {
                    self.print(id, Detail::Moved { from: &from })?;
                }
                if let Some(carried) = carried.filter(|_| was_inside && is_inside) {
                    self.print(id, Detail::Grouped(carried))?;
                }
                self.follow_path(id, world)?;
                if is_inside && !was_inside {
                    self.admit(id, world)?;
                } else if was_inside && !is_inside {
                    for id in self.mirror.subtree(id) {
                        self.scope.members.remove(&id);
                    }
                }
                Ok(())
            }
            (Event::Linked(_), Some(entity)) => {
                if self.scope.members.contains(&id) {
                    let links = entity.links().map(Into::into).collect();
                    self.print(id, Detail::Linked { links })?;
                }
                self.follow_path(EntityId::ROOT, world)
            }
            _ if !self.scope.members.contains(&id) => Ok(()),
            (Event::Posed(_), Some(entity)) => {
                let (transform, valid) = (entity.linked_transform().into(), entity.is_pose_valid());
                self.print(id, Detail::Posed { transform, valid })
            }
            (Event::Typed(_), Some(entity)) => {
                self.print(id, Detail::Typed { types: entity.types().collect() })
            }
            (Event::Grabbed(_), Some(entity)) => self.report_holder(entity),
            (Event::Property(_, key), Some(entity)) => {
                let value = entity.property(key);
                self.print(id, Detail::Property { key, value: value.as_ref().map(ValueJson) })
            }
            _ => Ok(()),
        }
    }

    /// A message can outrun its entity. Then only a watcher of the whole world prints it.
    pub(super) fn report_message(&mut self, received: Received, world: &World) -> io::Result<()> {
        #[derive(Serialize)]
        struct Line {
            event: &'static str,
            #[serde(flatten)]
            heard: Heard,
        }
        if ![received.message.to, EntityId::ROOT].iter().any(|id| self.scope.members.contains(id)) {
            return Ok(());
        }
        let (out, heard) = (&mut self.out, Heard::new(world, received));
        if self.json {
            return json_line(out, &Line { event: "message", heard });
        }
        let path = heard.path.unwrap_or_else(|| heard.id.to_string());
        write!(out, "message {} {} ", Safe(path), Safe(heard.method))?;
        write_json(out, &heard.params)?;
        match heard.identity {
            Some(identity) => writeln!(out, " signed by {identity}"),
            None => writeln!(out),
        }
    }

    /// Reports that the watched path now means another entity, if it does. That also happens when
    /// `changed` is an ancestor, or a sibling of the same name, and when a link on the way changes.
    fn follow_path(&mut self, changed: EntityId, world: &World) -> io::Result<()> {
        let (old, new) = (self.scope.top, self.scope.find(&self.mirror, world));
        if old == new {
            return Ok(());
        }
        if let Some(old) = old.filter(|old| *old != changed && self.scope.members.contains(old)) {
            self.print(old, Detail::Moved { from: &self.scope.path() })?;
        }
        self.scope.top = new;
        self.scope.members.clear();
        new.map_or(Ok(()), |new| self.admit(new, world))
    }

    /// Reports a subtree that the reader has not heard of.
    fn admit(&mut self, top: EntityId, world: &World) -> io::Result<()> {
        for entity in self.mirror.subtree(top).into_iter().filter_map(|id| world.entity(id)) {
            if self.scope.members.insert(entity.id()) {
                self.print(entity.id(), Detail::Added(State::linked(entity)))?;
                self.holders.remove(&entity.id());
                self.report_holder(entity)?;
            }
        }
        Ok(())
    }

    fn report_holder(&mut self, entity: Entity<'_>) -> io::Result<()> {
        let (id, new) = (entity.id(), (entity.grab() != Grab::Free).then(|| holder(entity)));
        let old = match new.clone() {
            Some(new) => self.holders.insert(id, new),
            None => self.holders.remove(&id),
        };
        if old == new { Ok(()) } else { self.print(id, Detail::Grabbed { holder: holder(entity) }) }
    }

    fn path_of(&self, id: EntityId) -> String {
        let mut path = String::new();
        self.mirror.write_path(id, &mut path);
        path
    }

    fn print(&mut self, id: EntityId, detail: Detail<'_>) -> io::Result<()> {
        self.mirror.write_path(id, &mut self.path);
        let event = match detail {
            Detail::Added(_) => "added",
            Detail::Moved { .. } => "moved",
            Detail::Removed {} => "removed",
            Detail::Hidden {} => "hidden",
            _ => "changed",
        };
        let (out, path) = (&mut self.out, &self.path);
        if self.json {
            return json_line(out, &Line { event, path, id, detail });
        }
        write!(out, "{event:7} {}", Safe(path))?;
        match detail {
            Detail::Removed {} | Detail::Hidden {} => {}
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

#[cfg(test)]
mod tests {
    use crate::testing::Script;

    /// Runs each batch of verbs, and then reads its events, as a slow watcher would.
    fn watch(path: &str, batches: &[&str]) -> Vec<String> {
        let mut script = Script::new();
        // A grab needs world time.
        let has_time = |peer: &dive_core::Peer| peer.world_time().is_some();
        assert!(script.host.run_until(std::time::Duration::from_secs(60), has_time).unwrap());
        let mut reporter = super::Reporter::new(Vec::new(), false, path);
        for batch in batches {
            script.run(batch).unwrap();
            while let Some(event) = script.host.next_event() {
                reporter.report(&event, script.host.world()).unwrap();
            }
        }
        let text = String::from_utf8(reporter.out).unwrap();
        let without_state = text.lines().map(|line| line.split(" {").next().unwrap_or(line));
        without_state.map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
    }

    #[test]
    fn moved_and_removed_entities_keep_their_paths() {
        let lines = watch("/", &["mk /a/b", "mv /a /c", "set /c/b k 1", "unset /c/b k", "rm /c"]);
        let expected = [
            "added /a",
            "added /a/b",
            "moved /c from /a",
            "changed /c/b k = 1",
            "changed /c/b k unset",
            "removed /c/b",
            "removed /c",
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn a_path_shows_what_enters_and_leaves_it() {
        let batches = [
            "mk /a/in; mk /a/inner/x",
            "mv /a/inner /a/in/y",
            "mv /a/in/y /z; set /z/x k 1",
            "mv /a /b",
            "set /b/in k 1; rm /z",
            "mv /b /a",
        ];
        let expected = [
            "added /a/in",
            "moved /a/in/y from /a/inner",
            "added /a/in/y",
            "added /a/in/y/x",
            "moved /z from /a/in/y",
            "moved /b/in from /a/in",
            "added /a/in",
        ];
        assert_eq!(watch("a/in/", &batches), expected);
    }

    #[test]
    fn a_path_through_a_link_follows_the_link() {
        let batches =
            ["mk /a/x; mk /b; ln / l a", "set /a/x k 1; set b k 1", "relink / l b", "set a k 2"];
        let expected =
            ["added /a", "added /a/x", "changed /a/x k = 1", "moved /a from /l", "added /b"];
        assert_eq!(watch("/l", &batches), expected);
    }

    #[test]
    fn after_a_link_two_dots_mean_the_targets_parent() {
        let lines = watch("/s/l/..", &["mk /r/b; mk /s; ln s l r/b", "set s k 1; set r k 2"]);
        assert_eq!(lines, ["added /r", "added /r/b", "changed /r k = 2"]);
    }

    #[test]
    fn what_is_held_as_it_enters_the_path_is_reported_so_once() {
        let lines = watch("/in", &["mk /in; mk /a; own /a", "mv /a /in/a", "release /in/a"]);
        assert_eq!(lines[2..], ["added /in/a", "changed /in/a", "changed /in/a"]);
        assert_eq!(watch("/a", &["mk /a; own /a"]), ["added /a", "changed /a"]);
    }

    #[test]
    fn a_follower_changes_when_its_leader_does() {
        let mut script = Script::new();
        let mut reporter = super::Reporter::new(Vec::new(), true, "/a");
        for batch in [
            "mk a; mk b; set b position [1,0,0]; ln a position b",
            "set b position [2,0,0]",
            "rm b",
        ] {
            script.run(batch).unwrap();
            while let Some(event) = script.host.next_event() {
                reporter.report(&event, script.host.world()).unwrap();
            }
        }
        let lines = serde_json::Deserializer::from_slice(&reporter.out).into_iter();
        let lines: Vec<serde_json::Value> = lines.map(Result::unwrap).collect();
        let xs = lines.iter().filter_map(|line| line["position"][0].as_f64());
        assert_eq!(Vec::from_iter(xs), [1.0, 2.0, 0.0]);
        assert_eq!(lines[3]["links"][0]["state"], "destroyed");
    }

    #[test]
    fn a_change_of_group_is_no_move() {
        let lines = watch("/", &["mk /a/b", "group /a g", "ungroup /a"]);
        assert_eq!(lines, ["added /a", "added /a/b", "changed /a", "changed /a"]);
    }

    #[test]
    fn a_deep_chain_elsewhere_costs_little() {
        let chain = format!("mk {}", "/a".repeat(100_000));
        assert_eq!(watch("/b", &[&chain, "mk /b", "rm /a"]), ["added /b"]);
    }
}
