//! Writing links.

use alloc::vec::Vec;

use compact_str::ToCompactString;

use super::Editor;
use crate::name::check_link_name;
use crate::wire::{Key, LinkValue, RegisterKind};
use crate::world::Entity;
use crate::{EntityId, Error, Link, LinkId, Target};

impl Editor<'_> {
    /// Adds a link after an entity's others. Its name may be empty, or the same as another's. Its
    /// target is an [`EntityId`], which need not be in view, or a [`Url`](crate::Url).
    pub fn link<'t>(
        &mut self,
        id: EntityId,
        name: &str,
        target: impl Into<Target<'t>>,
    ) -> Result<LinkId, Error> {
        self.insert_link(id, usize::MAX, name, target)
    }

    /// Adds a link with `index` others before it, or last if there are not so many.
    pub fn insert_link<'t>(
        &mut self,
        id: EntityId,
        index: usize,
        name: &str,
        target: impl Into<Target<'t>>,
    ) -> Result<LinkId, Error> {
        let (target, link) = (self.checked(name, target.into())?, self.author.next_link());
        let rank = self.source(id)?.rank_at(index, link);
        let value = encode(LinkValue { rank: &rank, name, target });
        self.write_link(id, link, &value).map(|()| link)
    }

    /// Leaves an entity with one link of this name, to `target`: the first that it has, or a new one.
    pub fn set_link<'t>(
        &mut self,
        id: EntityId,
        name: &str,
        target: impl Into<Target<'t>>,
    ) -> Result<LinkId, Error> {
        let named: Vec<_> = self.source(id)?.links_named(name).map(Link::id).collect();
        let Some((&first, others)) = named.split_first() else {
            return self.link(id, name, target);
        };
        self.relink(id, first, name, target)?;
        others.iter().try_for_each(|&other| self.write_link(id, other, &[])).map(|()| first)
    }

    /// Gives a link another name or target. It keeps its id and its place.
    pub fn relink<'t>(
        &mut self,
        id: EntityId,
        link: LinkId,
        name: &str,
        target: impl Into<Target<'t>>,
    ) -> Result<(), Error> {
        let target = self.checked(name, target.into())?;
        let old = self.source(id)?.link(link).ok_or(Error::NoSuchLink)?.value;
        let value = encode(LinkValue { rank: old.rank, name, target });
        self.write_link(id, link, &value)
    }

    /// Moves a link so that `index` others are before it, or to the end if there are not so many.
    pub fn move_link(&mut self, id: EntityId, link: LinkId, index: usize) -> Result<(), Error> {
        let source = self.source(id)?;
        let old = source.link(link).ok_or(Error::NoSuchLink)?.value;
        let value = encode(LinkValue { rank: &source.rank_at(index, link), ..old });
        self.write_link(id, link, &value)
    }

    /// Removes a link, and returns whether the entity had it. Its target stays.
    pub fn unlink(&mut self, id: EntityId, link: LinkId) -> Result<bool, Error> {
        self.remove_keyed(id, Key { kind: RegisterKind::LINK, name: &link.to_compact_string() })
    }

    fn source(&mut self, id: EntityId) -> Result<Entity<'_>, Error> {
        self.writable(id).map(|slot| Entity::new(self.world, slot))
    }

    fn checked<'t>(&self, name: &str, target: Target<'t>) -> Result<Target<'t>, Error> {
        check_link_name(name)?;
        match target {
            Target::Entity(EntityId::LOST_AND_FOUND) => Err(Error::BuiltIn),
            Target::Entity(id) if self.world.is_destroyed(id) => Err(Error::NoSuchEntity),
            _ => Ok(target),
        }
    }

    fn write_link(&mut self, id: EntityId, link: LinkId, value: &[u8]) -> Result<(), Error> {
        self.write_keyed(
            id,
            Key { kind: RegisterKind::LINK, name: &link.to_compact_string() },
            value,
        )
    }
}

fn encode(link: LinkValue<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    link.write(&mut bytes);
    bytes
}
