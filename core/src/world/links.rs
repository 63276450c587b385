//! Reading links.

use alloc::borrow::Cow;
use alloc::format;
use core::fmt;
use core::iter::successors;

use compact_str::ToCompactString;

use super::graph::Graph;
use super::rank::{Digits, Rank};
use super::table::Flags;
use super::{Entity, World};
use crate::name::split_namesake;
use crate::wire::{LinkValue, RegisterKind};
use crate::{Aspect, EntityId, LinkId, Pose, Target, Transform};

/// A view of one link in a [`World`].
#[derive(Clone, Copy)]
pub struct Link<'a> {
    source: Entity<'a>,
    id: LinkId,
    pub(crate) value: LinkValue<'a>,
}

/// Whether a link can be followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkState {
    /// Its target is in view.
    Live,
    /// Its target is in a group that is not joined, has yet to arrive, or was ephemeral and has gone.
    Unseen,
    /// Its target was destroyed.
    Destroyed,
    /// Its target is at another site.
    Remote,
}

impl<'a> Link<'a> {
    /// Its identity among the links of its source.
    pub fn id(self) -> LinkId {
        self.id
    }

    /// The entity that has it.
    pub fn source(self) -> Entity<'a> {
        self.source
    }

    /// Its name, which may be empty, and which others may share.
    pub fn name(self) -> &'a str {
        self.value.name
    }

    /// What it points at.
    pub fn target(self) -> Target<'a> {
        self.value.target
    }

    /// Its target, if that is in view.
    pub fn entity(self) -> Option<Entity<'a>> {
        match self.target() {
            Target::Entity(id) => self.source.world().link_end(id),
            Target::Url(_) => None,
        }
    }

    /// Whether it can be followed, or why not.
    pub fn state(self) -> LinkState {
        match self.target() {
            Target::Url(_) => LinkState::Remote,
            _ if self.entity().is_some() => LinkState::Live,
            Target::Entity(id) if self.source.world().is_destroyed(id) => LinkState::Destroyed,
            Target::Entity(_) => LinkState::Unseen,
        }
    }

    /// How a path says it: by its name, or as `name~id` where that is empty or means a child or an
    /// earlier link. The id is the target's, or the link's own where the target is a URL, or would
    /// again mean a child or another link.
    pub fn step(self) -> Cow<'a, str> {
        let (source, name) = (self.source, self.name());
        let is_first = source.graph().named(source.slot(), name).next() == Some(self.id);
        if is_first && !name.is_empty() && source.child(name).is_none() {
            return name.into();
        }
        let by_target = match self.target() {
            Target::Entity(id)
                if source.graph().joining(source.id(), name, id) == Some(self.id) =>
            {
                Some(format!("{name}~{id}")).filter(|step| source.child(step).is_none())
            }
            _ => None,
        };
        by_target.unwrap_or_else(|| format!("{name}~{:024x}", self.id.0)).into()
    }
}

impl<'a> Entity<'a> {
    /// Its links, in the order that every peer sees.
    pub fn links(self) -> impl DoubleEndedIterator<Item = Link<'a>> {
        self.graph().list(self.slot()).filter_map(move |rank| self.link(rank.link()))
    }

    /// Its links of one name, in order.
    pub fn links_named(self, name: &str) -> impl Iterator<Item = Link<'a>> + use<'a> {
        self.graph().named(self.slot(), name).filter_map(move |id| self.link(id))
    }

    /// The link with this id.
    pub fn link(self, id: LinkId) -> Option<Link<'a>> {
        let bytes = self.register(RegisterKind::LINK, &id.to_compact_string())?;
        Some(Link { source: self, id, value: LinkValue::read(bytes).ok()? })
    }

    /// The first link with this name, or the link that a [step](Link::step) means.
    pub fn find_link(self, step: &str) -> Option<Link<'a>> {
        let Some((name, id)) = split_namesake(step) else {
            return self.links_named(step).next();
        };
        let own_id = || id.to_number().try_into().ok().map(LinkId);
        let link = self.link(self.graph().joining(self.id(), name, id).or_else(own_id)?);
        link.filter(|link| link.name() == name)
    }

    /// The links to it from entities in view, by the ids of those.
    pub fn incoming(self) -> impl Iterator<Item = Link<'a>> {
        let links = self.graph().inbound(self.id());
        links.filter_map(move |(source, link)| self.world().link_end(source)?.link(link))
    }

    /// Its [parent](Self::parent), and then each other entity in view that links to it, once, by id.
    pub fn parents(self) -> impl Iterator<Item = Self> {
        let parent = self.parent();
        let others =
            self.graph().sources(self.id()).filter(move |&id| Some(id) != parent.map(Self::id));
        parent.into_iter().chain(others.filter_map(move |id| self.world().link_end(id)))
    }

    /// The entity whose written value this one shows. That is the last in view along the first link
    /// of that name, that one's, and so on. In a cycle, or past [`Aspect::MAX_CHAIN`] links, it is
    /// the entity itself.
    pub fn leader(self, aspect: Aspect) -> Self {
        let last = self.chain(aspect).enumerate().last();
        last.filter(|&(hops, _)| hops <= Aspect::MAX_CHAIN).map_or(self, |(_, last)| last)
    }

    /// Its pose and scale, each part as its [leader](Self::leader) has it written.
    pub fn linked_transform(self) -> Transform {
        self.leaders().map_or_else(|| self.transform(), |all| blend(all.map(Self::transform)))
    }

    /// Whether the pose of [`linked_transform`](Self::linked_transform) can be trusted, as it can
    /// unless its position or its rotation comes from an entity that is occluded.
    pub fn is_pose_valid(self) -> bool {
        let [position, orientation, _] = self.leaders().unwrap_or([self; 3]);
        !position.is_occluded() && !orientation.is_occluded()
    }

    /// The leader of each aspect, or `None` if it has no such link.
    #[inline]
    pub(super) fn leaders(self) -> Option<[Self; 3]> {
        self.graph().leaders(self.slot()).map(|_| Aspect::ALL.map(|aspect| self.leader(aspect)))
    }

    /// The entity, and all that [`Self::leader`] looks at.
    pub(crate) fn chain(self, aspect: Aspect) -> impl Iterator<Item = Self> {
        let next = move |from: &Self| {
            self.world().link_end(self.graph().leaders(from.slot())?[aspect as usize]?)
        };
        successors(Some(self), next).take(Aspect::MAX_CHAIN + 2)
    }

    /// The rank that puts a link at `index` among the others, or last if there are not so many.
    pub(crate) fn rank_at(self, index: usize, link: LinkId) -> Digits {
        let mut others = self.graph().list(self.slot()).filter(|rank| rank.link() != link);
        let count = self.graph().length(self.slot()) - usize::from(self.link(link).is_some());
        let (before, after) = (index.min(count), count.saturating_sub(index));
        if before <= after {
            let low = before.checked_sub(1).and_then(|at| others.nth(at));
            return Rank::between(low, others.next());
        }
        let high = after.checked_sub(1).and_then(|at| others.nth_back(at));
        Rank::between(others.next_back(), high)
    }

    #[inline]
    fn graph(self) -> &'a Graph {
        &self.world().table.links.graph
    }
}

impl World {
    /// Like [`Self::entity`], but never `/lost+found`, which comes and goes unannounced.
    fn link_end(&self, id: EntityId) -> Option<Entity<'_>> {
        let slot = self.table.find(id).filter(|&slot| self.table[slot].is(Flags::VISIBLE))?;
        Some(Entity::new(self, slot))
    }
}

/// Takes each aspect from its own transform.
pub(super) fn blend([position, orientation, scaling]: [Transform; 3]) -> Transform {
    let pose = Pose::new(position.pose.position, orientation.pose.rotation);
    Transform { pose, scale: scaling.scale }
}

impl fmt::Debug for Link<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Link({:?}, {})", self.name(), self.target())
    }
}
