//! Making a guarded entity, saying whose one is, and keeping a signature from being led astray.

use anyhow::{Context, Result, bail, ensure};
use dive_core::{Editor, Entity, check_name, check_type};
use dive_std::Host;

use super::cursor::split_last;
use super::{AnimationVerb, Cursor, LinkVerb, TypeVerb, Verb};

/// Ensures the ancestors, and under them an entity that this peer's identity guards.
pub(super) fn guard(
    cursor: &Cursor,
    editor: &mut Editor<'_>,
    path: &str,
    types: &[String],
) -> Result<()> {
    types.iter().try_for_each(|name| check_type(name)).context("bad type")?;
    let id = match cursor.find(editor.world(), path) {
        Ok(taken) => {
            ensure!(taken.guardian().is_some(), "it exists, and only a new entity can be guarded");
            ensure!(editor.world().may_write(taken.id()), "{} guards it", guardian(taken));
            taken.id()
        }
        Err(_) => {
            let (parent, name) = split_last(path);
            check_name(name)?;
            let parent = cursor.make(editor, parent, &[])?;
            editor.create_guarded(parent, name)?
        }
    };
    Ok(types.iter().try_for_each(|name| editor.add_type(id, name))?)
}

pub(super) fn guardian(entity: Entity<'_>) -> String {
    entity.guardian().map_or("nobody".into(), |guardian| guardian.to_string())
}

/// Refuses a verb that would sign for a guarded entity which another's link has chosen.
pub(super) fn check_signed(verb: &Verb<'_>, cursor: &Cursor, host: &Host) -> Result<()> {
    if host.peer().identity().is_none() {
        return Ok(());
    }
    let written = |path| check_written(cursor, host, path);
    match *verb {
        Verb::Post { path, .. } => check_links(cursor, host, path, true),
        Verb::Link(_, LinkVerb::List | LinkVerb::Parents)
        | Verb::Animation(_, AnimationVerb::Playhead) => Ok(()),
        Verb::Remove(path) if cursor.last_link(host.world(), path).is_some() => {
            written(split_last(path).0)
        }
        Verb::Move { from, to } | Verb::Place { path: from, grid: to, .. } => {
            written(from).and(written(to))
        }
        Verb::Make { path, .. }
        | Verb::Set { path, .. }
        | Verb::Unset { path, .. }
        | Verb::Group { path, .. }
        | Verb::Guard { path, .. }
        | Verb::Type(TypeVerb::Remove { path, .. })
        | Verb::Link(path, _)
        | Verb::Animation(path, _)
        | Verb::Remove(path)
        | Verb::Enter(path)
        | Verb::Ungroup(path)
        | Verb::Occlude(path) => written(path),
        _ => Ok(()),
    }
}

/// The same for a path that is to be written at or under.
pub(crate) fn check_written(cursor: &Cursor, host: &Host, path: &str) -> Result<()> {
    check_links(cursor, host, path, false)
}

fn check_links(cursor: &Cursor, host: &Host, path: &str, is_message: bool) -> Result<()> {
    let start = if path.starts_with('/') { "/" } else { "." };
    let Ok(mut entity) = cursor.find(host.world(), start) else { return Ok(()) };
    let mut links = Vec::new();
    for step in path.split('/').filter(|step| !step.is_empty()) {
        let Some(next) = entity.find(step) else { break };
        if entity.child(step).is_none() && entity.find_link(step).is_some() {
            links.push((step, entity.guardian()));
        }
        entity = next;
    }
    let (me, guardian) = (host.peer().identity(), entity.guardian());
    let is_signed = guardian.is_some() && (guardian == me || is_message);
    match links.iter().find(|&&(_, writer)| writer != guardian && writer != me) {
        Some((step, _)) if is_signed => bail!(
            "{path} leads to the guarded entity {} by the link {step:?}, which others can point \
             anywhere; if you mean that entity, give its own path",
            entity.path()
        ),
        _ => Ok(()),
    }
}
