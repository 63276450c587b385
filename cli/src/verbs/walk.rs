//! Visiting the tree with paths in hand. Nothing recurses, and only one path is held at a time.

use std::borrow::Cow;
use std::collections::HashSet;

use dive_core::{Entity, World};
use foldhash::fast::RandomState;

/// The children of `parent` in order, each with its step in a path: `name`, or `name~id` if an
/// earlier one has the same name.
fn steps(parent: Entity<'_>) -> Vec<(Cow<'_, str>, Entity<'_>)> {
    let children = parent.children();
    let mut taken = HashSet::with_capacity_and_hasher(children.len(), RandomState::default());
    let step = |child: Entity<'_>| format!("{}~{}", child.name(), child.id());
    let children = children.map(|child| match taken.insert(child.name()) {
        true => (child.name().into(), child),
        false => (step(child).into(), child),
    });
    children.collect()
}

/// The [steps] of an entity's children and then of its links, each with where it leads, if that is
/// in view.
pub(crate) fn listing(
    entity: Entity<'_>,
) -> impl Iterator<Item = (Cow<'_, str>, Option<Entity<'_>>)> {
    let children = steps(entity).into_iter().map(|(step, child)| (step, Some(child)));
    children.chain(entity.links().map(|link| (link.step(), link.entity())))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// Each entity, then its children in their own order.
    Tree,
    /// Bytewise by path. `/a b` falls between `/a` and `/a/c`, so this is not a tree order.
    Path,
}

/// An entity met on a walk.
pub(crate) struct Visit<'a> {
    pub(crate) entity: Entity<'a>,
    pub(crate) path: &'a str,
    pub(crate) step: &'a str,
    /// Zero for a child of the root.
    pub(crate) depth: usize,
}

/// Something still to do: visit an entity or, if `step` ends in a slash, its children.
struct Task<'a> {
    step: Cow<'a, str>,
    entity: Entity<'a>,
    parent_len: usize,
    depth: usize,
}

/// Visits everything but the root.
pub(crate) fn walk<E>(
    world: &World,
    order: Order,
    mut visit: impl FnMut(Visit<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let mut path = String::new();
    let mut tasks = vec![Task { step: "/".into(), entity: world.root(), parent_len: 0, depth: 0 }];
    while let Some(Task { step, entity, parent_len, depth }) = tasks.pop() {
        path.truncate(parent_len);
        path.push_str(&step);
        if !step.ends_with('/') {
            visit(Visit { entity, path: &path, step: &step, depth })?;
            continue;
        }
        let (first, parent_len) = (tasks.len(), path.len());
        for (step, entity) in steps(entity).into_iter().rev() {
            let task = |step, depth| Task { step, entity, parent_len, depth };
            if entity.children().len() > 0 {
                tasks.push(task(format!("{step}/").into(), depth + 1));
            }
            tasks.push(task(step, depth));
        }
        if order == Order::Path {
            tasks[first..].sort_unstable_by(|a, b| b.step.cmp(&a.step));
        }
    }
    Ok(())
}
