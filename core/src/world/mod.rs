//! The replica and its merge rules. It knows nothing of datagrams.
//!
//! Every register is last-writer-wins and the set of dead ids only grows, so merging is
//! commutative, associative and idempotent: the network has only to deliver each winner once.

mod animations;
mod budget;
mod departures;
mod directory;
mod duties;
mod entity;
mod events;
mod family;
mod grabs;
mod graph;
mod graveyard;
mod hindsight;
mod index;
mod keyed;
mod ledger;
mod links;
mod location;
mod merger;
mod page;
mod paths;
mod placements;
mod places;
mod playing;
mod print;
mod rank;
mod reaper;
mod registers;
mod ripples;
mod router;
mod shards;
mod shortcuts;
mod survey;
mod table;
#[cfg(test)]
mod tests;
mod tree;
mod warden;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;

pub(crate) use budget::OverBudget;
pub(crate) use duties::Duties;
pub use entity::Entity;
pub use events::{Event, PropertyKey};
pub use grabs::Grab;
pub(crate) use grabs::{Grabs, Grasp};
pub(crate) use keyed::Place;
pub(crate) use ledger::Ledger;
pub use links::{Link, LinkState};
pub use location::{Frame, Location};
pub(crate) use merger::{Merger, Tie};
pub(crate) use page::page_origin;
pub use paths::PathError;
pub(crate) use rank::Rank;
pub(crate) use reaper::{Reaper, deaths};
pub(crate) use registers::Parts;
pub(crate) use router::{Router, Transfer};
pub(crate) use survey::{EVERYTHING, Survey};
pub(crate) use table::Slot;
pub(crate) use warden::{Deed, Notary, Warden};

use self::animations::Animations;
use self::departures::Departures;
use self::events::Events;
use self::graveyard::Graveyard;
use self::hindsight::Hindsight;
use self::keyed::Keyed;
use self::print::date_of_home;
use self::registers::{fixed_writes, home_of, keyed_write};
use self::ripples::Ripples;
use self::router::Routing;
use self::shards::Shards;
use self::table::{Flags, Table};
use self::tree::Tree;
use crate::motion::History;
use crate::wire::Key;
use crate::{Duration, EntityId, GroupId, Incarnation, Stamp, WorldTime};

/// This peer's replica of the world. Write to it through [`Peer::edit`](crate::Peer::edit).
pub struct World {
    table: Table,
    keyed: Keyed,
    animations: Animations,
    graveyard: Graveyard,
    hindsight: Hindsight,
    tree: Tree,
    pub(crate) shards: Shards,
    routing: Routing,
    pub(crate) departures: Departures,
    events: Events,
    /// Set if the replica is stored.
    pub(crate) ledger: Option<Box<Ledger>>,
    pub(crate) grabs: Grabs,
    pub(crate) duties: Duties,
    pub(crate) notary: Notary,
    pub(crate) histories: BTreeMap<Slot, History>,
    /// The creator of this peer's ephemeral entities.
    pub(crate) my_ephemerals: u64,
    /// Of the clock that this peer follows.
    pub(crate) epoch_tag: u16,
    latest: WorldTime,
    revision: u64,
    /// Grows whenever a property changes.
    pub(crate) property_revision: u64,
    /// Grows with each event that is taken, but for plain poses.
    pub(crate) events_told: u64,
    memory_limit: usize,
}

impl World {
    /// The top of the tree.
    pub fn root(&self) -> Entity<'_> {
        Entity::new(self, Slot::ROOT)
    }

    /// The entity with this id, if it is in the tree.
    #[inline]
    pub fn entity(&self, id: EntityId) -> Option<Entity<'_>> {
        let slot = self.table.find(id)?;
        self.shows(slot).then(|| Entity::new(self, slot))
    }

    /// The entity at a path from the root: see [`Entity::find`].
    pub fn find(&self, path: &str) -> Option<Entity<'_>> {
        self.root().find(path)
    }

    /// Every entity but the root, in no particular order.
    pub fn entities(&self) -> impl Iterator<Item = Entity<'_>> {
        let slots = self.table.slots().skip(1);
        slots.filter(|&slot| self.shows(slot)).map(|slot| Entity::new(self, slot))
    }

    /// How many entities there are, not counting the root and `/lost+found`.
    pub fn len(&self) -> usize {
        self.tree.visible()
    }

    /// Whether there is nothing under the root.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether this peer knows that the entity was destroyed.
    pub fn is_destroyed(&self, id: EntityId) -> bool {
        self.graveyard.contains(id)
    }

    /// Whether the application sees the entities of a group.
    pub fn is_joined(&self, group: GroupId) -> bool {
        self.shards.interest.wants(group)
    }

    /// Whether the application has [joined](crate::Peer::join_group) a group by name, or left it.
    #[doc(hidden)]
    pub fn group_choice(&self, group: GroupId) -> Option<bool> {
        self.shards.interest.choice(group)
    }

    /// Who is here: the ephemeral entities in view that are not under another, by owner.
    pub fn present(&self) -> impl Iterator<Item = Entity<'_>> {
        let shards = self.shards.groups().filter_map(|group| self.shards.get(group));
        let mut tops: alloc::vec::Vec<_> = shards.flat_map(|shard| &shard.ephemerals).collect();
        tops.retain(|&&(_, slot)| {
            self.shows(slot) && !self.table[self.table[slot].parent].id.is_ephemeral()
        });
        tops.sort_unstable();
        tops.into_iter().map(|&(_, slot)| Entity::new(self, slot))
    }

    /// Whether this peer may write to an entity, as it may to all but others' ephemeral and guarded ones, and
    /// those that others have [grabbed](crate::Editor::own).
    #[inline]
    pub fn may_write(&self, id: EntityId) -> bool {
        !self.is_foreign(id) && !self.grabs.bars(id) && !self.is_guarded_against(id)
    }

    /// A number that grows whenever the replica changes.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    #[inline]
    fn shows(&self, slot: Slot) -> bool {
        self.table[slot].is(Flags::VISIBLE) || slot == Slot::LOST_AND_FOUND && self.tree.has_lost()
    }
}

/// What the layers above read and keep here.
impl World {
    pub(crate) fn new(me: Incarnation, hash_seed: u64, all_groups: bool) -> Self {
        let mut world = Self {
            table: Table::new(hash_seed),
            keyed: Keyed::default(),
            animations: Animations::new(hash_seed),
            graveyard: Graveyard::default(),
            hindsight: Hindsight::default(),
            tree: Tree::new(hash_seed),
            shards: Shards::default(),
            routing: Routing::default(),
            departures: Departures::default(),
            events: Events::default(),
            ledger: None,
            grabs: Grabs::new(me),
            duties: Duties::new(me),
            notary: Notary::default(),
            histories: BTreeMap::new(),
            my_ephemerals: EntityId::first_ephemeral(me).creator(),
            epoch_tag: 0,
            latest: Stamp::INITIAL.time(),
            revision: 0,
            property_revision: 0,
            events_told: 0,
            memory_limit: 0,
        };
        world.shards.interest.all = all_groups;
        world.shards.file(&mut world.table, Slot::ROOT, GroupId::WORLD);
        Router(&mut world).review(GroupId::WORLD);
        world
    }

    /// To be called before a register of `slot` changes, and before it leaves its group.
    #[inline(always)]
    fn touch(&mut self, slot: Slot) {
        if self.table[slot].is(Flags::SURVEYED) {
            survey::withdraw(self, slot);
        }
    }

    #[inline(always)]
    fn note_change(&mut self, stamp: Stamp) {
        self.revision += 1;
        self.observe(stamp.time());
    }

    /// Writes a claim or a death, which has been weighed already and of which no event tells.
    fn set_register(&mut self, slot: Slot, key: Key<'_>, stamp: Stamp, bytes: &[u8]) {
        self.touch(slot);
        self.table[slot].flags.insert(Flags::KEYED);
        self.keyed.set(Place::new(slot, key), (self.table[slot].id, stamp), bytes);
        self.note_change(stamp);
        if let Some(ledger) = &mut self.ledger {
            ledger.on_change(&self.table, slot, Some(key));
        }
    }

    /// Moves every edit later by `lead`, but for what was loaded, which goes up to `loaded`. This is
    /// for edits made before world time was known, and is safe only while the replica has exchanged
    /// nothing.
    pub(crate) fn postdate(
        &mut self,
        (loaded, lead): (WorldTime, Duration),
        keeps_order: impl Fn(EntityId) -> bool,
    ) {
        let postdate = |stamp: &mut Stamp| {
            if *stamp > Stamp::INITIAL && stamp.time() > loaded {
                *stamp = Stamp::new(stamp.time() + lead, stamp.writer());
            }
        };
        for slot in self.table.slots() {
            if self.table[slot].id.is_guarded() {
                continue;
            }
            self.touch(slot);
            let row = &mut self.table[slot];
            postdate(&mut row.position_stamp);
            postdate(&mut row.rotation_stamp);
            postdate(&mut row.home_stamp);
            let is_new = date_of_home(row.home_stamp, row.order) > loaded
                && row.order >= loaded.as_micros().cast_signed();
            if row.home_stamp.is_written() && is_new && !keeps_order(row.id) {
                row.order = row.order.saturating_add_unsigned(lead.as_micros());
                self.events.note(&mut self.table, slot, Flags::MOVED);
            }
        }
        self.keyed.restamp(postdate);
        self.tree.rank_namesakes_again(&self.table);
        self.hindsight = Hindsight::default();
        if self.latest > Stamp::INITIAL.time().max(loaded) {
            self.latest += lead;
        }
    }

    /// Whether an entity is another peer's ephemeral one.
    #[inline]
    pub(crate) fn is_foreign(&self, id: EntityId) -> bool {
        id.is_ephemeral() && id.creator() != self.my_ephemerals
    }

    /// The row of a visible entity.
    #[inline(always)]
    pub(crate) fn slot(&mut self, id: EntityId) -> Option<Slot> {
        self.table.find_in_batch(id).filter(|&slot| self.shows(slot))
    }

    /// Readies the rows of entities that are about to be written: see [`Table::fetch`].
    #[inline]
    pub(crate) fn fetch(&mut self, ids: impl Iterator<Item = EntityId>, slots: &mut [Slot]) {
        self.table.fetch(ids, slots);
    }

    /// Whether `slot` is the row of `id`, and that is a visible entity which this peer may write.
    #[inline]
    pub(crate) fn is_writable_at(&self, id: EntityId, slot: Slot) -> bool {
        self.table[slot].id == id && self.table[slot].is(Flags::VISIBLE) && self.may_write(id)
    }

    /// The row of an entity, visible or not.
    pub(crate) fn row_of(&self, id: EntityId) -> Option<Slot> {
        self.table.find(id)
    }

    #[inline]
    pub(crate) fn id_of(&self, slot: Slot) -> EntityId {
        self.table[slot].id
    }

    #[inline(always)]
    pub(crate) fn group_of(&self, slot: Slot) -> GroupId {
        self.table.group_of(slot)
    }

    /// The group that a row's children belong to.
    pub(crate) fn group_under(&self, slot: Slot) -> GroupId {
        self.shards.carriers.get(&slot).map_or(self.table.group_of(slot), |carrier| carrier.group)
    }

    /// Whether a group is in view, and has been caught up on.
    pub(crate) fn has_fetched(&self, group: GroupId) -> bool {
        let fetched = self.shards.get(group).is_some_and(|shard| shard.in_view && shard.fetched);
        fetched && !self.shards.changed.contains(&group)
    }

    pub(crate) fn has_home(&self, slot: Slot) -> bool {
        self.table[slot].has_home()
    }

    /// Whether `parent` is `slot`, or shows under it.
    pub(crate) fn would_close_cycle(&mut self, slot: Slot, parent: Slot) -> bool {
        self.tree.would_close_cycle(&self.table, slot, parent)
    }

    /// The carrier of each group, if it is visible.
    pub(crate) fn visible_carriers(&self) -> impl Iterator<Item = (Entity<'_>, shards::Carrier)> {
        let carriers = self.shards.carriers.iter().filter(|&(&slot, _)| self.shows(slot));
        carriers.map(|(&slot, &carrier)| (Entity::new(self, slot), carrier))
    }

    #[inline]
    pub(crate) fn marks(&mut self, slot: Slot) -> &mut u8 {
        &mut self.table[slot].marks
    }

    /// The first id from `id` on that is not known to be dead, to have a home, or to have left `group`.
    pub(crate) fn first_unused(&self, mut id: EntityId, group: GroupId) -> EntityId {
        loop {
            id = self.graveyard.first_alive_from(id);
            let has_left = self.shards.markers.contains_key(&(id, group));
            let elsewhere = |slot| {
                self.has_home(slot)
                    || self.table[slot].is(Flags::FILED) && self.group_of(slot) != group
            };
            if !has_left && !self.table.find(id).is_some_and(elsewhere) {
                return id;
            }
            id = id.next();
        }
    }

    /// The latest stamp seen.
    #[inline]
    pub(crate) fn latest(&self) -> WorldTime {
        self.latest
    }

    #[inline]
    pub(crate) fn observe(&mut self, time: WorldTime) {
        if time > self.latest {
            // Leaping to the very limit would leave no room to write above it.
            let far =
                (self.latest + Duration::from_secs(3_600)).max(WorldTime::from_micros(1 << 61));
            self.latest = time.min(far).min(WorldTime::LIMIT);
        }
    }

    #[inline]
    pub(crate) fn next_event(&mut self) -> Option<Event> {
        self.events.next_pose(&mut self.table).or_else(|| self.next_other_event())
    }

    #[inline]
    fn next_other_event(&mut self) -> Option<Event> {
        if self.table.links.has_news() {
            Ripples(self).spread();
        }
        let event = self.events.next(&mut self.table, &self.keyed, self.tree.has_lost());
        let event = event.or_else(|| self.next_grab_event());
        self.events_told += u64::from(event.is_some());
        event
    }

    /// Grabs come last, when the reader knows of every entity that is in view.
    #[inline(never)]
    fn next_grab_event(&mut self) -> Option<Event> {
        loop {
            let id = self.grabs.changed.pop_first()?;
            if self.entity(id).is_some() {
                return Some(Event::Grabbed(id));
            }
        }
    }

    /// A number that grows whenever a carrier, or the frame of a watched one, may have changed.
    pub(crate) fn carrier_revision(&self) -> u64 {
        self.shards.carrier_revision + self.table.links.revision
    }

    pub(crate) fn has_events(&self) -> bool {
        !self.events.is_empty() || self.table.links.has_news() || !self.grabs.changed.is_empty()
    }

    /// Shows under `/lost+found` whatever has awaited its parent since the call before this one.
    pub(crate) fn stop_awaiting_parents(&mut self) {
        let before = self.len();
        self.tree.stop_waiting(&mut self.table, &mut self.events);
        self.revision += u64::from(self.len() != before);
    }

    pub(crate) fn forget_old(&mut self, now: WorldTime) {
        self.hindsight.forget_old(now);
    }
}
