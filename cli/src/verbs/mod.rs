//! The verbs that the shell and the one-shot commands share.

mod animation;
mod cursor;
mod grab;
mod guard;
mod links;
mod reply;
mod talk;
#[cfg(test)]
mod tests;
mod types;
mod walk;

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use dive_core::{Aura, Bounds, DVec3, Value, check_type};
use dive_scenes::{Limits, Scene};

use crate::json::parse_value;
use crate::scenes;
use animation::AnimationVerb;
pub(crate) use cursor::{Cursor, TRANSFORM_KEYS};
pub(crate) use grab::{holder, own};
pub(crate) use guard::check_written;
use links::LinkVerb;
pub(crate) use reply::Reply;
pub(crate) use talk::Heard;
use types::TypeVerb;
pub(crate) use walk::listing;

/// How a verb is written. Help, completion and the command line are all made from these.
pub(crate) struct Syntax {
    pub(crate) name: &'static str,
    /// `[X]` may be left out, and `[X...]` repeated.
    pub(crate) operands: &'static [&'static str],
    pub(crate) about: &'static str,
}

/// The operand that takes the rest of the line.
pub(crate) const VALUE: &str = "VALUE";

const PARAMS: &str = "[KEY=VALUE...]";

#[rustfmt::skip]
pub(crate) const VERBS: &[Syntax] = &[
    Syntax::new("mk", &["PATH", "[TYPE...]"], "Ensure an entity and its ancestors, and add types to it"),
    Syntax::new("set", &["PATH", "KEY", VALUE], "Set a property, position, rotation or scale to JSON, or else to text"),
    Syntax::new("get", &["PATH", "[KEY]"], "Print a property, position, rotation or scale; the key may end the path"),
    Syntax::new("unset", &["PATH", "KEY"], "Remove a property, or reset position, rotation or scale"),
    Syntax::new("mv", &["PATH", "NEWPATH"], "Move or rename a subtree to a free path"),
    Syntax::new("rm", &["PATH"], "Destroy a subtree, or remove a link"),
    Syntax::new("ls", &["[PATH]"], "List the children and links of an entity, in order"),
    Syntax::new("ln", &["PATH", "NAME", "TARGET", "[INDEX]"], "Add a link to a path, an id or a vop:// URL; position, orientation and scaling take that value from it"),
    Syntax::new("relink", &["PATH", "NAME", "TARGET"], "Point a link elsewhere"),
    Syntax::new("unlink", &["PATH", "NAME", "[TARGET]"], "Remove the links of that name, or those of them that lead to TARGET"),
    Syntax::new("links", &["[PATH]"], "List the links of an entity, with their targets"),
    Syntax::new("parents", &["PATH"], "List an entity's parent, and the entities that link to it"),
    Syntax::new("types", &["[PATH]"], "List the types of an entity"),
    Syntax::new("untype", &["PATH", "TYPE"], "Remove a type from an entity"),
    Syntax::new("find", &["TYPE"], "List the entities of a type or its dotted subtypes"),
    Syntax::new("nearest", &["PATH", "[TYPE...]"], "Print the most specific of these types that an entity has or extends"),
    Syntax::new("describe", &["[TYPE]"], "Print the definitions of a type and of those that it extends, or list the types that have one"),
    Syntax::new("define", &["TYPE", VALUE], "Give a type a definition, as JSON"),
    Syntax::new("undefine", &["TYPE"], "Remove a type's definition"),
    Syntax::new("check", &["PATH", "[TYPE]"], "Check an entity against the definitions of its types, or of TYPE"),
    Syntax::new("cd", &["PATH"], "Choose where the shell's relative paths start"),
    Syntax::new("tree", &[], "Show the whole tree"),
    Syntax::new("sync", &["[stored]"], "Wait until caught up, and until another peer holds every write, or a store has it on disk"),
    Syntax::new("dump", &[], "Print every entity as JSON, sorted by path"),
    Syntax::new("load", &["FILE|URL", "[PATH]"], "Load a world file, a dump, glTF or a model, under PATH; it undoes no edit"),
    Syntax::new("group", &["PATH", "NAME", "[BOUND...]"], "Put what is under an entity on a group, and join it; bounds are two corners, X Y Z X Y Z"),
    Syntax::new("ungroup", &["PATH"], "Return what is under an entity to the enclosing group"),
    Syntax::new("join", &["NAME"], "Join a group, and wait for what is in it"),
    Syntax::new("leave", &["NAME"], "Leave a group, whatever --groups and the aura say"),
    Syntax::new("aura", &["X|off", "[Y]", "[Z]", "[RADIUS]"], "See the groups whose bounds are within RADIUS of a point"),
    Syntax::new("place", &["PATH", "GRID", "SIZE", "X", "Y", "Z"], "Put an entity at a point, in the right cell of a grid of SIZE metres"),
    Syntax::new("avatar", &["PATH"], "Make an ephemeral entity, which goes when this peer does"),
    Syntax::new("who", &[], "List the avatars in view"),
    Syntax::new("occlude", &["PATH"], "Mark a pose as not valid, until the next is set"),
    Syntax::new("where", &["PATH", "[FRAME]"], "Print the pose now, in the frame of the world or of another entity"),
    Syntax::new("animate", &["PATH", VALUE], "Make PATH an animation with these channels, as JSON: each has target, key, times and values"),
    Syntax::new("sound", &["PATH", "FILE"], "Ensure an entity, and have it hold the sound in a WAV file"),
    Syntax::new("start", &["PATH", PARAMS], "Start an animation or a sound, with any of loop=repeat|bounce, speed=, from=, length= and delay="),
    Syntax::new("stop", &["PATH", "[SECONDS]"], "Stop an animation or a sound where it is, now or that much later"),
    Syntax::new("rewind", &["PATH"], "End an animation or a sound, and put back what it moved"),
    Syntax::new("playhead", &["PATH"], "Print how far an animation or a sound has played"),
    Syntax::new("own", &["PATH"], "Grab an entity until this peer goes, so that no other can write to it"),
    Syntax::new("release", &["PATH"], "End this peer's grab of an entity"),
    Syntax::new("holder", &["PATH"], "Print who has grabbed an entity: me, nobody, or another peer's id"),
    Syntax::new("guard", &["PATH", "[TYPE...]"], "Like mk, for an entity that only this user can change, whatever code others run"),
    Syntax::new("guardian", &["PATH"], "Print the identity that guards an entity, or nobody"),
    Syntax::new("send", &["PATH", "METHOD", PARAMS], "Send a message to an entity's owner, or if it has none, to the listeners"),
    Syntax::new("say", &["PATH", "METHOD", PARAMS], "Send a message to all who listen in an entity's group"),
    Syntax::new("ask", &["PATH", "METHOD", PARAMS], "Send a message, and print the reply"),
    Syntax::new("recv", &["[SECONDS]"], "Print the next message, waiting that long for one"),
    Syntax::new("reply", &[PARAMS], "Answer the message that recv printed last"),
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
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verb<'a> {
    Make { path: &'a str, types: &'a [String] },
    Set { path: &'a str, key: &'a str, value: Value },
    Get { path: &'a str, key: &'a str },
    Unset { path: &'a str, key: &'a str },
    Move { from: &'a str, to: &'a str },
    Remove(&'a str),
    List(&'a str),
    Link(&'a str, LinkVerb<'a>),
    Type(TypeVerb<'a>),
    Animation(&'a str, AnimationVerb),
    Enter(&'a str),
    Tree,
    Sync { stored: bool },
    Dump,
    Load { scene: Rc<Scene>, path: &'a str },
    Group { path: &'a str, name: &'a str, bounds: Option<Bounds> },
    Ungroup(&'a str),
    Join(&'a str),
    Leave(&'a str),
    Aura(Option<Aura>),
    Place { path: &'a str, grid: &'a str, size: f64, position: DVec3 },
    Avatar(&'a str),
    Who,
    Occlude(&'a str),
    Where { path: &'a str, frame: &'a str },
    Guard { path: &'a str, types: &'a [String] },
    Guardian(&'a str),
    Own(&'a str),
    Release(&'a str),
    Holder(&'a str),
    Post { how: Post, path: &'a str, method: &'a str, words: &'a [String] },
    Receive(Duration),
    Answer(&'a [String]),
}

/// The ways to start a message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Post {
    Send,
    Say,
    Ask,
}

impl<'a> Verb<'a> {
    pub(crate) fn new(syntax: &Syntax, operands: &'a [String]) -> Result<Self> {
        Self::with_limits(syntax, operands, Limits::default())
    }

    /// `load` reads its scene within `limits`.
    pub(crate) fn with_limits(
        syntax: &Syntax,
        operands: &'a [String],
        limits: Limits,
    ) -> Result<Self> {
        // An empty variable in a script must not stand for the current entity.
        let mut paths = syntax.operands.iter().zip(operands).filter(|(name, _)| is_path(name));
        ensure!(paths.all(|(_, path)| !path.is_empty()), "the path is empty");
        Ok(match (syntax.name, operands) {
            ("mk", [path, types @ ..]) => Self::Make { path, types },
            ("set", [path, key, text]) => Self::Set { path, key, value: parse_value(text)? },
            ("get", [path, key]) => Self::Get { path, key },
            ("get", [path]) => {
                let (path, key) = cursor::split_last(path);
                Self::Get { path: if path.is_empty() { "." } else { path }, key }
            }
            ("unset", [path, key]) => Self::Unset { path, key },
            ("mv", [from, to]) => Self::Move { from, to },
            ("rm", [path]) => Self::Remove(path),
            ("ls", []) => Self::List("."),
            ("ls", [path]) => Self::List(path),
            ("links", []) => Self::Link(".", LinkVerb::List),
            ("ln" | "relink" | "unlink" | "links" | "parents", [path, rest @ ..]) => {
                let verb = LinkVerb::new(syntax.name, rest)?;
                Self::Link(path, verb.with_context(|| format!("usage: {syntax}"))?)
            }
            ("animate" | "sound" | "start" | "stop" | "rewind" | "playhead", [path, rest @ ..]) => {
                let verb = AnimationVerb::new(syntax.name, rest)?;
                Self::Animation(path, verb.with_context(|| format!("usage: {syntax}"))?)
            }
            ("cd", [path]) => Self::Enter(path),
            ("tree", []) => Self::Tree,
            ("sync", []) => Self::Sync { stored: false },
            ("sync", [stored]) if stored == "stored" => Self::Sync { stored: true },
            ("dump", []) => Self::Dump,
            ("load", [file, path @ ..]) if path.len() <= 1 => {
                let scene = scenes::open(file.as_ref(), limits)?.into();
                Self::Load { scene, path: path.first().map_or(".", String::as_str) }
            }
            ("group", [path, name]) => Self::Group { path, name: group(name)?, bounds: None },
            ("group", [path, name, x, y, z, far_x, far_y, far_z]) => {
                let bounds = Bounds::new(point([x, y, z])?, point([far_x, far_y, far_z])?);
                Self::Group { path, name: group(name)?, bounds: Some(bounds) }
            }
            ("group", [_, _, ..]) => bail!("bounds are six numbers: two corners, as X Y Z X Y Z"),
            ("ungroup", [path]) => Self::Ungroup(path),
            ("join", [name]) => Self::Join(group(name)?),
            ("leave", [name]) => Self::Leave(group(name)?),
            ("aura", [off]) if off == "off" => Self::Aura(None),
            ("aura", [x, y, z, radius]) => {
                let radius = number(radius)?;
                ensure!(radius >= 0.0, "the radius is negative");
                Self::Aura(Some(Aura::new(point([x, y, z])?, radius)?))
            }
            ("aura", _) => bail!("usage: aura X Y Z RADIUS, or aura off"),
            ("place", [path, grid, size, x, y, z]) => {
                Self::Place { path, grid, size: number(size)?, position: point([x, y, z])? }
            }
            ("avatar", [path]) => Self::Avatar(path),
            ("who", []) => Self::Who,
            ("occlude", [path]) => Self::Occlude(path),
            ("where", [path]) => Self::Where { path, frame: "/" },
            ("where", [path, frame]) => Self::Where { path, frame },
            ("guard", [path, types @ ..]) => Self::Guard { path, types },
            ("guardian", [path]) => Self::Guardian(path),
            ("own", [path]) => Self::Own(path),
            ("release", [path]) => Self::Release(path),
            ("holder", [path]) => Self::Holder(path),
            ("send", [path, method, words @ ..]) => {
                Self::Post { how: Post::Send, path, method, words }
            }
            ("say", [path, method, words @ ..]) => {
                Self::Post { how: Post::Say, path, method, words }
            }
            ("ask", [path, method, words @ ..]) => {
                Self::Post { how: Post::Ask, path, method, words }
            }
            ("recv", []) => Self::Receive(Duration::ZERO),
            ("recv", [seconds]) => Self::Receive(talk::seconds(seconds)?),
            ("reply", words) => Self::Answer(words),
            (name, _) => Self::Type(
                TypeVerb::new(name, operands)?.with_context(|| format!("usage: {syntax}"))?,
            ),
        })
    }

    /// Whether it may have to wait for other peers.
    pub(crate) fn blocks(&self) -> bool {
        self.waits()
            || matches!(self, Self::Own(_) | Self::Post { .. } | Self::Receive(_) | Self::Answer(_))
    }

    /// Whether it changes the world, of those that can be done at another site.
    pub(crate) fn writes(&self) -> bool {
        matches!(
            self,
            Self::Make { .. }
                | Self::Set { .. }
                | Self::Unset { .. }
                | Self::Remove(_)
                | Self::Occlude(_)
                | Self::Type(TypeVerb::Remove { .. })
        )
    }

    /// Whether it ends only once every group in view has been caught up on.
    pub(crate) fn waits(&self) -> bool {
        matches!(self, Self::Sync { .. } | Self::Group { .. } | Self::Join(_) | Self::Aura(_))
    }
}

/// Whether an operand of this name is a path.
pub(crate) fn is_path(operand: &str) -> bool {
    ["PATH", "FRAME", "GRID", "TARGET"].iter().any(|name| operand.contains(name))
}

/// Groups are named by the same rule as types.
fn group(name: &str) -> Result<&str> {
    check_type(name).map(|()| name).context("bad group name")
}

fn number(text: &str) -> Result<f64> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.with_context(|| format!("{text:?} is not a finite number"))
}

fn point([x, y, z]: [&String; 3]) -> Result<DVec3> {
    Ok(DVec3::new(number(x)?, number(y)?, number(z)?))
}
