//! The verbs that the shell and the one-shot commands share.

mod cursor;
mod reply;
#[cfg(test)]
mod tests;
mod walk;

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use dive_core::Value;

use crate::json::parse_value;
pub(crate) use cursor::{Cursor, TRANSFORM_KEYS};
pub(crate) use reply::Reply;
pub(crate) use walk::steps;

/// How a verb is written. Help, completion and the command line are all made from these.
pub(crate) struct Syntax {
    pub(crate) name: &'static str,
    /// `[X]` may be left out, and `[X...]` repeated.
    pub(crate) operands: &'static [&'static str],
    pub(crate) about: &'static str,
}

/// The operand that takes the rest of the line.
pub(crate) const VALUE: &str = "VALUE";

#[rustfmt::skip]
pub(crate) const VERBS: &[Syntax] = &[
    Syntax::new("mk", &["PATH", "[TYPE...]"], "Ensure an entity and its ancestors, and add types to it"),
    Syntax::new("set", &["PATH", "KEY", VALUE], "Set a property, position, rotation or scale to JSON, or else to text"),
    Syntax::new("get", &["PATH", "KEY"], "Print a property, position, rotation or scale"),
    Syntax::new("unset", &["PATH", "KEY"], "Remove a property, or reset position, rotation or scale"),
    Syntax::new("mv", &["PATH", "NEWPATH"], "Move or rename a subtree to a free path"),
    Syntax::new("rm", &["PATH"], "Destroy a subtree"),
    Syntax::new("ls", &["[PATH]"], "List the children of an entity, in order"),
    Syntax::new("cd", &["PATH"], "Choose where the shell's relative paths start"),
    Syntax::new("tree", &[], "Show the whole tree"),
    Syntax::new("sync", &[], "Wait until caught up, and until another peer holds every write"),
    Syntax::new("dump", &[], "Print every entity as JSON, sorted by path"),
];

impl Syntax {
    const fn new(
        name: &'static str,
        operands: &'static [&'static str],
        about: &'static str,
    ) -> Self {
        Self { name, operands, about }
    }

    pub(crate) fn of(name: &str) -> Result<&'static Self> {
        let syntax = VERBS.iter().find(|syntax| syntax.name == name);
        syntax.with_context(|| format!("there is no verb {name:?}; help lists them"))
    }
}

impl fmt::Display for Syntax {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&[&[self.name], self.operands].concat().join(" "))
    }
}

/// One thing to do to a world.
#[derive(Debug, PartialEq)]
pub(crate) enum Verb<'a> {
    Make { path: &'a str, types: &'a [String] },
    Set { path: &'a str, key: &'a str, value: Value },
    Get { path: &'a str, key: &'a str },
    Unset { path: &'a str, key: &'a str },
    Move { from: &'a str, to: &'a str },
    Remove(&'a str),
    List(&'a str),
    Enter(&'a str),
    Tree,
    Sync,
    Dump,
}

impl<'a> Verb<'a> {
    pub(crate) fn new(syntax: &Syntax, operands: &'a [String]) -> Result<Self> {
        // An empty variable in a script must not stand for the current entity.
        ensure!(operands.first().is_none_or(|path| !path.is_empty()), "the path is empty");
        Ok(match (syntax.name, operands) {
            ("mk", [path, types @ ..]) => Self::Make { path, types },
            ("set", [path, key, text]) => Self::Set { path, key, value: parse_value(text)? },
            ("get", [path, key]) => Self::Get { path, key },
            ("unset", [path, key]) => Self::Unset { path, key },
            ("mv", [from, to]) => Self::Move { from, to },
            ("rm", [path]) => Self::Remove(path),
            ("ls", []) => Self::List("."),
            ("ls", [path]) => Self::List(path),
            ("cd", [path]) => Self::Enter(path),
            ("tree", []) => Self::Tree,
            ("sync", []) => Self::Sync,
            ("dump", []) => Self::Dump,
            _ => bail!("usage: {syntax}"),
        })
    }
}
