//! Following paths: through children and links, by id, and on to a value.

use core::iter::Peekable;

use super::{Entity, LinkState, World};
use crate::{Aspect, EntityId, Error, Target, Url, Value};

/// Why a path leads to no entity of this replica. Most hold the step that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PathError<'a> {
    /// No child or link has that name.
    #[error("there is no child or link {0:?}")]
    Missing(&'a str),
    /// The step is a link to an entity that is not in view, or the id of one.
    #[error("{0:?} leads to an entity that is not in view")]
    Unseen(&'a str),
    /// The step is a link to an entity that was destroyed, or the id of one.
    #[error("{0:?} leads to an entity that was destroyed")]
    Destroyed(&'a str),
    /// The step is a link to another site.
    #[error("it goes on at another site, {url}, which is not contacted for this")]
    Remote {
        /// Where the link points.
        url: Url<'a>,
        /// The steps after the link, to be followed from there.
        rest: &'a str,
    },
}

impl<'a> Entity<'a> {
    /// Follows a path from here, or from the root if it starts with `/`. A step is `.`, `..`, a
    /// [child](Self::child), or else a [link](Self::find_link). After a link, `..` is the target's
    /// own parent. From the root, `~ID` is any entity, and so is `ID` unless that is a name there.
    pub fn find(self, path: &str) -> Option<Self> {
        self.resolve(path).ok()
    }

    /// Like [`find`](Self::find), but tells why a path leads nowhere.
    pub fn resolve<'p>(self, path: &'p str) -> Result<Self, PathError<'p>>
    where
        'a: 'p,
    {
        let start = if path.starts_with('/') { self.world().root() } else { self };
        let mut taken = 0;
        path.split('/').try_fold(start, |entity, step| {
            taken += step.len() + 1;
            match step {
                "" | "." => Ok(entity),
                ".." => Ok(entity.parent().unwrap_or(entity)),
                _ => match entity.child(step) {
                    Some(child) => Ok(child),
                    None => entity.leave_tree(step, path.get(taken..).unwrap_or_default()),
                },
            }
        })
    }

    /// The value that a path names. Its last step is the key of a property, or else a part of the
    /// [linked transform](Self::linked_transform) as a list of floats: `position`, `rotation` or
    /// `orientation`, `scale` or `scaling`.
    pub fn value_at(self, path: &str) -> Option<Value> {
        let (path, key) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let entity = self.find(path)?;
        let floats = |numbers: &[f64]| Value::List(numbers.iter().map(|&n| n.into()).collect());
        entity.property(key).or_else(|| {
            let aspect = Aspect::of_key(key)?;
            let leader = entity.leader(aspect);
            Some(match aspect {
                Aspect::Position => floats(&leader.position().to_array()),
                Aspect::Orientation => floats(&leader.rotation().as_dquat().to_array()),
                Aspect::Scaling => floats(&leader.scale().as_dvec3().to_array()),
            })
        })
    }

    /// Takes steps for as long as they exist, and leaves those that could be made. A link that
    /// leads nowhere is an error, since a new child would hide it.
    pub(crate) fn descend<'s>(
        mut self,
        steps: &mut Peekable<impl Iterator<Item = &'s str>>,
    ) -> Result<Self, Error> {
        while let Some(step) = steps.peek() {
            self = match self.resolve(step) {
                Err(PathError::Missing(_)) => break,
                found => found.map_err(|_| Error::NoSuchEntity)?,
            };
            steps.next();
        }
        Ok(self)
    }

    /// Takes a step that is no child's name.
    fn leave_tree<'p>(self, step: &'p str, rest: &'p str) -> Result<Self, PathError<'p>>
    where
        'a: 'p,
    {
        if let Some(link) = self.find_link(step) {
            return link.entity().ok_or_else(|| match (link.target(), link.state()) {
                (Target::Url(url), _) => PathError::Remote { url, rest },
                (_, LinkState::Destroyed) => PathError::Destroyed(step),
                _ => PathError::Unseen(step),
            });
        }
        let (world, digits) = (self.world(), step.strip_prefix('~'));
        let id = digits.unwrap_or(step).parse().ok().filter(|_| self.id() == EntityId::ROOT);
        let id = id.ok_or(PathError::Missing(step))?;
        world.entity(id).ok_or(match digits {
            _ if world.is_destroyed(id) => PathError::Destroyed(step),
            Some(_) => PathError::Unseen(step),
            // It may as well be a name that nothing has yet.
            None => PathError::Missing(step),
        })
    }
}

impl World {
    /// The value at a path from the root: see [`Entity::value_at`].
    pub fn value_at(&self, path: &str) -> Option<Value> {
        self.root().value_at(path)
    }
}
