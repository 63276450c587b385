//! Giving a world its initial state.
//!
//! Ids come from places, and every register has the initial stamp. So peers that load the same
//! drafts write the very same registers, and any edit or death beats them, whenever it arrives.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use super::{Draft, Editor};
use crate::name::check_child;
use crate::wire::{Change, Home, Key, RegisterKind, Write};
use crate::world::{Entity, Merger, Slot, Tie, World};
use crate::{EntityId, Error, GroupId, Stamp};

/// The order of a first child. It holds no time, which would differ between peers.
const FIRST_ORDER: i64 = i32::MIN as i64;

/// What a [load](Editor::load) did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loaded {
    /// How many entities it made.
    pub added: usize,
    /// How many it left out, since they or an ancestor had been destroyed or moved.
    pub skipped: usize,
    /// How many values it left as an earlier load had made them, although the drafts differ.
    /// Values that have been edited do not count, and nor do a guarded entity's, which no load writes.
    pub stale: usize,
}

/// What is to become of one entity.
struct Step<'a> {
    id: EntityId,
    /// Its home and the group that that travels on, unless it has one already.
    birth: Option<(Home<'a>, GroupId)>,
    /// The group of its children, or `None` if it is left out.
    under: Option<GroupId>,
    children: i64,
    draft: Option<&'a Draft>,
}

/// Every step, parents first. Making it changes nothing.
struct Plan<'a> {
    steps: Vec<Step<'a>>,
    /// The groups that the drafts name, which the peer is to join.
    groups: BTreeSet<GroupId>,
}

impl Editor<'_> {
    /// Makes `drafts` the initial state of what is at `path`, which starts at the root. It writes
    /// only what was never written and leaves out what was destroyed or moved, so loading again
    /// undoes nothing. Peers that load the same drafts, at once or not, get the same entities.
    ///
    /// Steps of the path that are missing are loaded too. The peer joins the groups that the drafts
    /// name. It is refused if it would write to an entity that another peer has grabbed. An error
    /// changes nothing, and a load is no part of any transaction.
    pub fn load(&mut self, path: &str, drafts: &[Draft]) -> Result<Loaded, Error> {
        let plan = Plan::new(self.world, path, drafts)?;
        let ids = plan.steps.iter().filter_map(|step| Some((step.draft?.id?, step.id)));
        let ids: BTreeMap<_, _> = ids.collect();
        let translate = |id| ids.get(&id).copied().unwrap_or(id);
        plan.check(self.world)?;

        plan.groups.iter().for_each(|&group| self.join_own_group(group, self.is_new_group(group)));
        let mut loaded = Loaded::default();
        for &Step { id, birth, under, draft, .. } in &plan.steps {
            if under.is_none() {
                loaded.skipped += 1;
                continue;
            }
            if let Some((home, group)) = birth {
                let write = Write { id, stamp: Stamp::INITIAL, change: Change::Home(home) };
                Merger(self.world).merge(&write, group)?;
                let slot = self.world.row_of(id).ok_or(Error::NoSuchEntity)?;
                self.groups.outbox(group).mark(self.world, slot, &write.change, false);
                loaded.added += 1;
            }
            if let Some((draft, slot)) =
                draft.zip(self.world.row_of(id).filter(|_| !id.is_guarded()))
            {
                draft.changes(&translate, &mut |change| {
                    loaded.stale += usize::from(was_loaded_otherwise(self.world, slot, &change));
                    self.initialise(slot, change)
                })?;
            }
        }
        Ok(loaded)
    }

    fn initialise(&mut self, slot: Slot, change: Change<'_>) -> Result<(), Error> {
        if !self.world.stamp_under(slot, &change).is_written() {
            Merger(self.world).merge_at(slot, Stamp::INITIAL, change, Tie::ByValue)?;
            self.groups.outbox(self.world.group_of(slot)).mark(self.world, slot, &change, false);
        }
        Ok(())
    }
}

impl<'a> Plan<'a> {
    fn new(world: &World, path: &'a str, drafts: &'a [Draft]) -> Result<Self, Error> {
        let mut names = path.split('/').filter(|name| !matches!(*name, "" | ".")).peekable();
        let anchor = world.root().descend(&mut names)?;
        let (id, under) = (anchor.id(), Some(world.group_under(anchor.slot())));
        if id == EntityId::LOST_AND_FOUND {
            return Err(Error::BuiltIn);
        } else if id.is_ephemeral() {
            return Err(Error::EphemeralParent);
        }
        let steps = Vec::from([Step { id, birth: None, under, children: 0, draft: None }]);
        let mut plan = Self { steps, groups: BTreeSet::new() };
        for name in names {
            plan.add(world, (plan.steps.len() - 1, name, 0), None, None)?;
        }
        let top = plan.steps.len() - 1;
        if drafts.first().is_some_and(|first| first.group.is_some()) {
            return Err(Error::BuiltIn);
        }
        if let Some(first) = drafts.first().filter(|_| plan.steps[top].id.is_guarded()) {
            first.changes(&|id| id, &mut |_| Err(Error::Guarded))?;
        }
        plan.steps[top].draft = drafts.first();
        // Anywhere else, what was saved from this world is wanted as a copy.
        let is_restoring = plan.steps[top].id == EntityId::ROOT;
        for (draft, occurrence) in drafts.iter().zip(occurrences(drafts)?).skip(1) {
            let former = draft.id.filter(|_| is_restoring);
            plan.add(world, (top + draft.parent, &draft.name, occurrence), former, Some(draft))?;
        }
        Ok(plan)
    }

    fn add(
        &mut self,
        world: &World,
        (above, name, occurrence): (usize, &'a str, u32),
        former: Option<EntityId>,
        draft: Option<&'a Draft>,
    ) -> Result<(), Error> {
        let Step { id: parent, under: group, children, .. } = self.steps[above];
        self.steps[above].children += 1;
        check_child(parent, name)?;
        let in_place = |id| {
            let slot = world.row_of(id).filter(|&slot| world.has_home(slot));
            let entity = slot.filter(|_| !world.is_destroyed(id)).map(|at| Entity::new(world, at));
            entity.filter(|entity| entity.written_parent() == parent && entity.name() == name)
        };
        let is_unused = |id| group.is_some_and(|group| world.first_unused(id, group) == id);
        let home = Home { parent, order: FIRST_ORDER + children, name };
        let is_unmoved = |id| {
            let slot = world.row_of(id).filter(|_| !world.is_destroyed(id));
            slot.is_some_and(|slot| world.stamp_under(slot, &Change::Home(home)) == Stamp::INITIAL)
        };
        // A fresh id is in no other world, so to know of it is to know this very entity. Any world
        // may have an ensured one, which counts only if it too has left the place that it is for,
        // and the draft has not been loaded here as a copy.
        let derived = EntityId::loaded(parent, name, occurrence);
        let is_same = |&id: &EntityId| {
            let is_unique = id.is_fresh() || id.is_guarded();
            in_place(id).is_some()
                || !is_unused(id) && (is_unique || is_unused(derived) && !is_unmoved(id))
        };
        let id = former.filter(|id| !id.is_ephemeral()).filter(is_same).unwrap_or(derived);

        let mut step = Step { id, birth: None, under: None, children: 0, draft };
        if let Some(group) = group.filter(|_| is_unused(id) || in_place(id).is_some()) {
            if !world.is_joined(group) && !self.groups.contains(&group) {
                return Err(Error::NotJoined);
            }
            step.birth = is_unused(id).then_some((home, group));
            let own = in_place(id).map_or(group, Entity::group);
            step.under = Some(self.group_under(world, &step).unwrap_or(own));
        }
        self.steps.push(step);
        Ok(())
    }

    /// The group that a step's entity will carry: the world's word on that, or else the draft's.
    fn group_under(&mut self, world: &World, step: &Step<'_>) -> Option<GroupId> {
        let drafted = step.draft.and_then(|draft| Some(GroupId::named(&draft.group.as_ref()?.0)));
        let entity = world.row_of(step.id).map(|slot| Entity::new(world, slot));
        let carries = Key::sole(RegisterKind::CARRIES);
        let carried = match entity.filter(|entity| entity.stamped(carries).0.is_written()) {
            Some(entity) => entity.carried_group().map(GroupId::named),
            None => drafted,
        };
        self.groups.extend(drafted.filter(|_| carried == drafted));
        carried
    }

    /// Finds whatever would stop the writing halfway.
    fn check(&self, world: &World) -> Result<(), Error> {
        let (mut total, mut largest) = (self.groups.len() * Merger::GROUP_COST, 0);
        for step in &self.steps {
            let slot = world.row_of(step.id);
            let mut count = |change: Change<'_>| {
                let is_written = |slot| world.stamp_under(slot, &change).is_written();
                if step.under.is_some() && !slot.is_some_and(is_written) {
                    if world.grabs.bars(step.id) {
                        return Err(Error::Held);
                    }
                    total += Merger::most_for(&change);
                    largest = largest.max(Merger::most_for(&change));
                }
                Ok(())
            };
            step.birth.iter().try_for_each(|&(home, _)| count(Change::Home(home)))?;
            step.draft.iter().try_for_each(|draft| draft.changes(&|id| id, &mut count))?;
        }
        world.has_room_for_all(total, largest).then_some(()).ok_or(Error::OverBudget)
    }
}

fn was_loaded_otherwise(world: &World, slot: Slot, change: &Change<'_>) -> bool {
    world.stamp_under(slot, change) == Stamp::INITIAL && !world.has_value_of(slot, change)
}

/// Which of its namesakes each draft is. One whose id was derived for its place stays the one that
/// it was, however siblings were reordered since; the others take what is left, in turn.
fn occurrences(drafts: &[Draft]) -> Result<Vec<u32>, Error> {
    let mut taken = BTreeSet::new();
    let mut kept = Vec::with_capacity(drafts.len());
    for (index, draft) in drafts.iter().enumerate() {
        let parent = drafts[..index.max(1)].get(draft.parent).ok_or(Error::NoSuchEntity)?;
        let former = draft.id.zip(parent.id).and_then(|(id, at)| id.occurrence(at, &draft.name));
        kept.push(former.filter(|&former| taken.insert((draft.parent, &draft.name, former))));
    }
    let mut next = BTreeMap::new();
    let assign = |(draft, kept): (_, Option<u32>)| {
        let &Draft { parent, ref name, .. } = draft;
        kept.unwrap_or_else(|| {
            let next = next.entry((parent, name)).or_insert(0);
            while taken.contains(&(parent, name, *next)) {
                *next += 1;
            }
            core::mem::replace(next, *next + 1)
        })
    };
    Ok(drafts.iter().zip(kept).map(assign).collect())
}
