//! The replica's rows, divided by the group that they travel on.

use alloc::collections::{BTreeMap, BTreeSet};

use super::index::Index;
use super::table::{Flags, Slot, Table};
use crate::{Bounds, EntityId, GroupId, WorldTime};

/// Which groups the application wants to see, and why.
#[derive(Default)]
pub(crate) struct Interest {
    /// Every group that is heard of, but for those left by name.
    pub(crate) all: bool,
    /// Joined by name.
    joined: BTreeSet<GroupId>,
    /// Left by name.
    left: BTreeSet<GroupId>,
    /// Within the aura.
    pub(crate) near: BTreeSet<GroupId>,
    /// Needed for this peer's own entities, and until when.
    pub(crate) held: BTreeMap<GroupId, WorldTime>,
}

impl Interest {
    pub(super) fn wants(&self, group: GroupId) -> bool {
        let by_default = (self.all || self.near.contains(&group)) && !self.left.contains(&group);
        let chosen = by_default || self.joined.contains(&group);
        chosen || group == GroupId::WORLD || self.held.contains_key(&group)
    }

    /// Whether an entity that is missing may simply be out of view.
    pub(crate) fn is_partial(&self) -> bool {
        !self.all || !self.left.is_empty()
    }

    pub(super) fn choice(&self, group: GroupId) -> Option<bool> {
        self.joined.contains(&group).then_some(true).or(self.left.contains(&group).then_some(false))
    }

    /// Joins or leaves a group by name, or undoes that.
    pub(crate) fn choose(&mut self, group: GroupId, wanted: Option<bool>) {
        self.joined.remove(&group);
        self.left.remove(&group);
        if let Some(wanted) = wanted.filter(|_| group != GroupId::WORLD) {
            if wanted { &mut self.joined } else { &mut self.left }.insert(group);
        }
    }
}

/// What the replica holds of one group.
pub(crate) struct Shard {
    /// The lasting entities, and the markers of those that have moved away.
    pub(super) index: Index,
    pub(super) ephemerals: BTreeSet<(EntityId, Slot)>,
    lasting: usize,
    /// If not, it is held only until a member has taken it over.
    pub(crate) in_view: bool,
    /// Whether catching up on it has ended.
    pub(crate) fetched: bool,
    /// Whether this peer made the group, so that there is nothing to catch up on.
    pub(crate) founded: bool,
    /// Whether some of it came from this peer's store, and so may be news to the members.
    pub(crate) loaded: bool,
    /// Counts the changes that did not come from the group itself, and so may be news to it.
    pub(crate) arrivals: u64,
}

impl Shard {
    /// Whether there is anything that a digest would cover.
    pub(crate) fn has_lasting_state(&self) -> bool {
        self.lasting > 0
    }

    /// The ephemeral entities of one creator.
    pub(crate) fn ephemerals_of(&self, creator: u64) -> impl Iterator<Item = Slot> {
        let ids = (EntityId::new(creator, 0), Slot::ROOT)
            ..=(EntityId::new(creator, u32::MAX), Slot::LAST);
        self.ephemerals.range(ids).map(|&(_, slot)| slot)
    }

    /// The creators of its ephemeral entities, in order.
    pub(crate) fn owners(&self) -> impl Iterator<Item = u64> {
        let from =
            |creator| self.ephemerals.range((EntityId::new(creator, 0), Slot::ROOT)..).next();
        core::iter::successors(from(0), move |(id, _)| from(id.creator() + 1))
            .map(|(id, _)| id.creator())
    }
}

/// The group that an entity's children travel on.
#[derive(Clone, Copy)]
pub(crate) struct Carrier {
    pub(crate) group: GroupId,
    pub(crate) bounds: Option<Bounds>,
}

#[derive(Default)]
pub(crate) struct Shards {
    shards: BTreeMap<GroupId, Shard>,
    /// For an entity that has left a group, a row there that holds only the claim that took it.
    pub(super) markers: BTreeMap<(EntityId, GroupId), Slot>,
    pub(crate) carriers: BTreeMap<Slot, Carrier>,
    /// Grows whenever `carriers` changes.
    pub(crate) carrier_revision: u64,
    /// The carriers that an aura is watching, and their ancestors. It also grows when one moves.
    pub(crate) watched: BTreeSet<Slot>,
    pub(crate) interest: Interest,
    /// Groups that have appeared, or gone into or out of view, since the peer last looked.
    pub(crate) changed: BTreeSet<GroupId>,
}

impl Shards {
    /// What a group costs, with the peer's membership of it.
    pub(super) const GROUP_COST: usize = 4_096;

    pub(crate) fn get(&self, group: GroupId) -> Option<&Shard> {
        self.shards.get(&group)
    }

    pub(crate) fn groups(&self) -> impl Iterator<Item = GroupId> {
        self.shards.keys().copied()
    }

    /// The group's shard, made if there is none.
    pub(crate) fn open(&mut self, group: GroupId) -> &mut Shard {
        self.shards.entry(group).or_insert_with(|| {
            self.changed.insert(group);
            Shard {
                index: Index::new(),
                ephemerals: BTreeSet::new(),
                lasting: 0,
                in_view: self.interest.wants(group),
                fetched: false,
                founded: false,
                loaded: false,
                arrivals: 0,
            }
        })
    }

    /// The groups that are empty, that nothing carries, and that were not asked for.
    pub(crate) fn ended(&self) -> BTreeSet<GroupId> {
        let Interest { joined, held, .. } = &self.interest;
        let empty = |shard: &Shard| shard.lasting == 0 && shard.ephemerals.is_empty();
        let mut ended: BTreeSet<_> =
            self.shards.iter().filter(|(_, shard)| empty(shard)).map(|(&group, _)| group).collect();
        let carried = self.carriers.values().map(|carrier| &carrier.group);
        for group in carried.chain(joined).chain(held.keys()) {
            ended.remove(group);
        }
        ended
    }

    pub(super) fn close(&mut self, group: GroupId) {
        self.shards.remove(&group);
    }

    /// Whether the world has any group but its own.
    #[inline]
    pub(crate) fn is_divided(&self) -> bool {
        self.shards.len() > 1 || !self.carriers.is_empty() || !self.markers.is_empty()
    }

    /// Puts a row in a group, and returns whether that is in view.
    pub(super) fn file(&mut self, table: &mut Table, slot: Slot, group: GroupId) -> bool {
        table.set_group(slot, group);
        table[slot].flags.insert(Flags::FILED);
        let shard = self.open(group);
        if table[slot].id.is_ephemeral() {
            shard.ephemerals.insert((table[slot].id, slot));
        } else {
            shard.index.insert(table, slot);
            shard.lasting += 1;
        }
        shard.in_view
    }

    pub(super) fn unfile(&mut self, table: &mut Table, slot: Slot) {
        if !table[slot].is(Flags::FILED) {
            return;
        }
        table[slot].flags.remove(Flags::FILED);
        let shard = self.open(table.group_of(slot));
        if !shard.ephemerals.remove(&(table[slot].id, slot)) {
            shard.index.remove(table, slot);
            shard.lasting -= 1;
        }
    }

    pub(super) fn memory(&self) -> usize {
        self.shards.len() * Self::GROUP_COST + self.carriers.len() * 3 * size_of::<Carrier>()
    }
}
