//! Writing to the world.

use alloc::vec::Vec;

use compact_str::CompactString;
use glam::{DVec3, Quat, Vec3};

use super::author::{Author, Reckoner};
use super::reckoning;
use crate::name::{check_child, check_label, check_property, check_type};
use crate::replication::Groups;
use crate::wire::{Carries, Change, GripKind, Home, Key, Position, RegisterKind, Rotation, Write};
use crate::world::{Entity, Grabs, Merger, OverBudget, Reaper, Router, Slot, Tie, World};
use crate::{
    Bounds, EntityId, Error, GroupId, Pose, Precision, Stamp, Tolerance, Value, WorldTime,
};

const CARRIES: Key<'_> = Key::sole(RegisterKind::CARRIES);

impl From<OverBudget> for Error {
    fn from(_: OverBudget) -> Self {
        Self::OverBudget
    }
}

/// Writes to a peer's world. Each shows locally at once, and leaves with the peer's next datagrams.
pub struct Editor<'a> {
    pub(super) world: &'a mut World,
    pub(super) groups: &'a mut Groups,
    pub(super) author: &'a mut Author,
    pub(super) time: WorldTime,
}

impl Editor<'_> {
    /// The world, with every write so far.
    pub fn world(&self) -> &World {
        self.world
    }

    /// Makes a new entity, after its siblings. They may share its name. Under an ephemeral entity
    /// it is ephemeral too.
    pub fn create(&mut self, parent: EntityId, name: &str) -> Result<EntityId, Error> {
        self.create_fresh(parent, name, parent.is_ephemeral())
    }

    /// Makes an entity that only this peer can change, that goes when the peer leaves, and that is
    /// hidden while the peer is silent: an avatar. The groups that it is in stay in view.
    pub fn create_ephemeral(&mut self, parent: EntityId, name: &str) -> Result<EntityId, Error> {
        self.create_fresh(parent, name, true)
    }

    /// Returns the child of this name, and makes it if there is none. Peers that do so at once, or
    /// a device that reboots, get the same entity.
    pub fn ensure(&mut self, parent: EntityId, name: &str) -> Result<EntityId, Error> {
        let slot = self.world.slot(parent).ok_or(Error::NoSuchEntity)?;
        check_child(parent, name)?;
        if let Some(child) = Entity::new(self.world, slot).child(name) {
            return Ok(child.id());
        }
        if parent.is_ephemeral() {
            return self.create(parent, name);
        }
        let group = self.group_for_child(parent, name)?;
        let (first, last) = (EntityId::first_ensured(parent, name), self.author.last_ensured);
        let id = self
            .world
            .first_unused(if first.creator() == last.creator() { last } else { first }, group);
        self.author.last_ensured = id;
        self.spawn((id, Stamp::INITIAL), group, parent, name).map(|()| id)
    }

    /// [Ensures](Self::ensure) every step of a path from the root, like `mkdir -p`. A bad name
    /// anywhere in it is refused before anything is made, and so is a link that leads nowhere.
    pub fn ensure_path(&mut self, path: &str) -> Result<EntityId, Error> {
        self.ensure_path_from(EntityId::ROOT, path)
    }

    /// Like [`ensure_path`](Self::ensure_path), but a path without a leading `/` starts at `from`.
    pub fn ensure_path_from(&mut self, from: EntityId, path: &str) -> Result<EntityId, Error> {
        let from = if path.starts_with('/') { EntityId::ROOT } else { from };
        let mut steps = path.split('/').filter(|step| !matches!(*step, "" | ".")).peekable();
        let entity = self.world.entity(from).ok_or(Error::NoSuchEntity)?.descend(&mut steps)?;
        steps.clone().try_for_each(crate::check_name)?;
        steps.try_fold(entity.id(), |parent, name| self.ensure(parent, name))
    }

    /// Moves or renames an entity, with everything under it. Under a new parent it comes last.
    /// Under a stub it goes out of view, and is held until that group has it.
    pub fn move_to(&mut self, id: EntityId, parent: EntityId, name: &str) -> Result<(), Error> {
        let slot = self.movable(id)?;
        check_child(parent, name)?;
        let above = self.usable(parent)?;
        if parent.is_ephemeral() && !id.is_ephemeral() {
            return Err(Error::EphemeralParent);
        }
        if self.world.would_close_cycle(slot, above) {
            return Err(Error::Cycle);
        }
        let entity = Entity::new(self.world, slot);
        let order = if entity.written_parent() == parent {
            entity.order()
        } else {
            self.author.next_order(self.time)
        };
        self.write_home(slot, Home { parent, order, name })
    }

    /// Sets the number that sorts an entity among its siblings. A new entity's is the world time
    /// in microseconds.
    pub fn set_order(&mut self, id: EntityId, order: i64) -> Result<(), Error> {
        let slot = self.movable(id)?;
        let entity = Entity::new(self.world, slot);
        let (parent, name) = (entity.written_parent(), CompactString::new(entity.name()));
        self.write_home(slot, Home { parent, order, name: &name })?;
        self.author.ordered_early.iter_mut().for_each(|ids| ids.extend([id]));
        Ok(())
    }

    /// Destroys an entity and everything that this peer sees under it, for ever. Other peers'
    /// ephemeral entities move to `/lost+found`. A subtree that holds a stub, or an entity that
    /// another peer has grabbed or another user guards, is refused.
    pub fn destroy(&mut self, id: EntityId) -> Result<(), Error> {
        let (slot, world) = (self.movable(id)?, &*self.world);
        let subtree =
            Entity::new(world, slot).subtree().filter(|entity| !world.is_foreign(entity.id()));
        let dying: Vec<_> = subtree.map(Entity::slot).collect();
        if dying.iter().any(|&slot| world.grabs.bars(world.id_of(slot))) {
            return Err(Error::Held);
        }
        let mut guarded = dying.iter().map(|&slot| world.id_of(slot)).filter(|id| id.is_guarded());
        guarded.try_for_each(|id| self.check_guard(id).map(drop))?;
        let carried = dying.iter().filter_map(|slot| world.shards.carriers.get(slot));
        let mut shards = carried.map(|carrier| world.shards.get(carrier.group));
        if !shards.all(|shard| shard.is_some_and(|shard| shard.in_view && shard.fetched)) {
            return Err(Error::NotJoined);
        }
        self.kill(dying);
        Ok(())
    }

    /// Grabs an entity: other peers' writes to it are refused, and its messages come here. This
    /// peer may write at once, and [`Entity::grab`] tells within a few round trips whether it has
    /// won. The grab ends when the entity goes out of view, or this peer leaves or falls silent.
    pub fn own(&mut self, id: EntityId) -> Result<(), Error> {
        let slot = self.writable(id)?;
        let grabs = &self.world.grabs;
        if id.is_ephemeral() || id.is_guarded() || grabs.live(id).is_some() {
            return Ok(());
        } else if self.world.epoch_tag == 0 {
            return Err(Error::Joining);
        } else if grabs.is_full() {
            return Err(Error::TooManyGrabs);
        } else if !self.world.has_room_for(Grabs::COST) {
            return Err(Error::OverBudget);
        }
        let request = grabs.request(self.time, self.world.group_of(slot));
        self.world.announce(GripKind::Grab, id, request);
        Ok(())
    }

    /// Ends this peer's grab of an entity, and returns whether it had one.
    pub fn release(&mut self, id: EntityId) -> bool {
        self.world.let_go(GripKind::Grab, id)
    }

    /// Makes everything under an entity travel on the light-weight group of this name, which this
    /// peer joins. To peers that have not, the entity is a stub. Auras go by `bounds`.
    pub fn set_group(
        &mut self,
        id: EntityId,
        name: &str,
        bounds: Option<Bounds>,
    ) -> Result<(), Error> {
        check_label(name)?;
        if bounds.is_some_and(|bounds| !bounds.is_finite()) {
            return Err(Error::NotFinite);
        }
        let mut value = Vec::new();
        Carries { name, bounds }.write(&mut value);
        let group = GroupId::named(name);
        let is_new = self.is_new_group(group);
        self.write_carries(id, &value)?;
        self.join_own_group(group, is_new);
        Ok(())
    }

    /// Returns everything under an entity to the entity's own group.
    pub fn clear_group(&mut self, id: EntityId) -> Result<(), Error> {
        self.write_carries(id, &[])
    }

    /// Sets how much this peer's poses are rounded from now on. The default is not at all.
    pub fn set_precision(&mut self, precision: Precision) {
        self.author.precision = precision;
    }

    /// Dates the writes that follow at an earlier `time`, such as when a tracker took its sample.
    /// They still win over every write that this peer has seen.
    pub fn backdate(&mut self, time: WorldTime) {
        self.time = self.time.min(time);
    }

    /// Turns dead reckoning on or off for an entity. With it on, a new pose or scale is a sample:
    /// it is written, with an estimate of its motion, only if [`Entity::locate`] would otherwise be
    /// out by more than `tolerance`. The last sample is written once samples stop, or at a flush.
    pub fn set_tolerance(
        &mut self,
        id: EntityId,
        tolerance: Option<Tolerance>,
    ) -> Result<(), Error> {
        self.writable(id)?;
        let Some(tolerance) = tolerance else {
            reckoning::rest(self, id);
            self.author.reckoners.remove(&id);
            return Ok(());
        };
        let fresh = || Reckoner::new(tolerance).into();
        self.author.reckoners.entry(id).or_insert_with(fresh).tolerance = tolerance;
        Ok(())
    }

    /// Sets the position and the rotation.
    #[inline]
    pub fn set_pose(&mut self, id: EntityId, pose: Pose) -> Result<(), Error> {
        let slot = self.writable(id)?;
        self.write_pose(id, slot, pose)
    }

    /// Sets many poses, which in a large world is quicker than setting each. One that is refused
    /// does not hold back the others, and the error is that of the first.
    pub fn set_poses(
        &mut self,
        mut poses: impl Iterator<Item = (EntityId, Pose)> + Clone,
    ) -> Result<(), Error> {
        let (mut slots, mut refusal) = ([Slot::ROOT; 32], Ok(()));
        while poses.clone().next().is_some() {
            self.world.fetch(poses.clone().map(|(id, _)| id), &mut slots);
            for (&slot, (id, pose)) in slots.iter().zip(poses.by_ref()) {
                let usual = self.world.is_writable_at(id, slot);
                let slot = if usual { Ok(slot) } else { self.writable(id) };
                if let Err(error) = slot.and_then(|slot| self.write_pose(id, slot, pose)) {
                    refusal = refusal.and(Err(error));
                }
            }
        }
        refusal
    }

    /// Sets the position alone.
    pub fn set_position(&mut self, id: EntityId, position: DVec3) -> Result<(), Error> {
        let coded = Position::new(position, self.author.precision)?;
        let slot = self.writable(id)?;
        if self.is_reckoned(id) {
            return reckoning::observe(self, slot, |sample| sample.pose.position = position);
        }
        self.write(slot, Change::Pose(Some(coded), None))
    }

    /// Sets the rotation alone.
    pub fn set_rotation(&mut self, id: EntityId, rotation: Quat) -> Result<(), Error> {
        let coded = Rotation::new(rotation, self.author.precision)?;
        let slot = self.writable(id)?;
        if self.is_reckoned(id) {
            return reckoning::observe(self, slot, |sample| sample.pose.rotation = rotation);
        }
        self.write(slot, Change::Pose(None, Some(coded)))
    }

    /// Sets the scale.
    pub fn set_scale(&mut self, id: EntityId, scale: Vec3) -> Result<(), Error> {
        if !scale.is_finite() {
            return Err(Error::NotFinite);
        }
        let slot = self.writable(id)?;
        if self.is_reckoned(id) {
            return reckoning::observe(self, slot, |sample| sample.scale = scale);
        }
        self.write_scale(slot, scale)
    }

    /// Says that the pose cannot be trusted, as when a tracker loses sight. The next pose ends it.
    pub fn occlude(&mut self, id: EntityId) -> Result<(), Error> {
        reckoning::rest(self, id);
        self.transaction(|editor| editor.write_keyed(id, Key::sole(RegisterKind::OCCLUDED), &[1]))
    }

    /// Adds a type.
    pub fn add_type(&mut self, id: EntityId, name: &str) -> Result<(), Error> {
        check_type(name)?;
        self.write_keyed(id, Key { kind: RegisterKind::TYPE, name }, &[1])
    }

    /// Removes a type, and returns whether the entity had it.
    pub fn remove_type(&mut self, id: EntityId, name: &str) -> Result<bool, Error> {
        self.remove_keyed(id, Key { kind: RegisterKind::TYPE, name })
    }

    /// Sets a property.
    pub fn set_property(&mut self, id: EntityId, key: &str, value: &Value) -> Result<(), Error> {
        check_property(key)?;
        crate::ticket::refuse_secret(key, value)?;
        let mut bytes = core::mem::take(&mut self.author.scratch);
        bytes.clear();
        value.encode(&mut bytes)?;
        let written = self.write_keyed(id, Key { kind: RegisterKind::PROPERTY, name: key }, &bytes);
        if bytes.capacity() <= 4_096 {
            self.author.scratch = bytes;
        }
        written
    }

    /// Removes a property, and returns whether the entity had it.
    pub fn remove_property(&mut self, id: EntityId, key: &str) -> Result<bool, Error> {
        self.remove_keyed(id, Key { kind: RegisterKind::PROPERTY, name: key })
    }

    /// Makes the writes in `body` as one transaction, of up to 1 MiB: they share a stamp, and those
    /// in one group arrive together. There is no rollback, so writes made before an error stand.
    pub fn transaction<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.begin();
        let result = body(self);
        self.commit();
        result
    }

    /// Opens a [transaction](Self::transaction), or joins the one that is open. It ends at the
    /// matching [`commit`](Self::commit), or when the peer next receives or transmits.
    pub fn begin(&mut self) {
        self.author.begin(self.time, self.world.latest());
    }

    /// Ends what [`begin`](Self::begin) opened. Returns false if nothing was open.
    pub fn commit(&mut self) -> bool {
        self.author.commit()
    }

    /// Keeps the children of `id` in view for a while.
    pub(super) fn hold(&mut self, id: EntityId) -> Result<(), Error> {
        let slot = self.usable(id)?;
        Router(self.world).hold_lineage(slot, self.time);
        Ok(())
    }

    /// Ensures an entity that carries a group, which like its home loses to any edit.
    pub(super) fn ensure_carrier(
        &mut self,
        parent: EntityId,
        name: &str,
        group: &str,
        bounds: Bounds,
    ) -> Result<EntityId, Error> {
        let id = self.ensure(parent, name)?;
        let slot = self.usable(id)?;
        if !self.world.shards.carriers.contains_key(&slot) && !id.is_guarded() {
            let mut value = Vec::new();
            Carries { name: group, bounds: Some(bounds) }.write(&mut value);
            let change = Change::Keyed(CARRIES, &value);
            let atomic = self.author.admit(&change)?;
            Merger(self.world).merge_at(slot, Stamp::INITIAL, change, Tie::ByValue)?;
            let above = self.world.group_of(slot);
            self.groups.outbox(above).mark(self.world, slot, &change, atomic);
            let shards = &mut self.world.shards;
            if shards.get(above).is_some_and(|shard| shard.fetched || shard.founded) {
                shards.open(GroupId::named(group)).founded = true;
            }
        }
        Ok(id)
    }

    /// Whether nobody can be in a group yet, so that there is nothing to catch up on.
    pub(super) fn is_new_group(&self, group: GroupId) -> bool {
        let shards = &self.world.shards;
        let sees_all =
            shards.interest.all && shards.get(GroupId::WORLD).is_some_and(|shard| shard.fetched);
        sees_all && shards.get(group).is_none() && self.world.is_joined(group)
    }

    pub(super) fn join_own_group(&mut self, group: GroupId, is_new: bool) {
        self.world.shards.open(group).founded |= is_new;
        self.world.shards.interest.choose(group, Some(true));
        Router(self.world).review(group);
    }

    /// Destroys rows, given parents first.
    pub(super) fn kill(&mut self, dying: Vec<Slot>) {
        let (stamp, world) = (self.stamp(Stamp::UNWRITTEN), &*self.world);
        let guarded = dying.iter().map(|&slot| world.id_of(slot)).filter(|id| id.is_guarded());
        let guarded = guarded.filter_map(|id| Some((id, world.own_salt(id)?))).collect();
        for (group, ids) in Reaper(self.world).destroy(dying, stamp.time()) {
            self.groups.mark_dead(group, ids, stamp.time());
        }
        self.entomb(guarded, stamp);
    }

    #[inline(always)]
    fn write_pose(&mut self, id: EntityId, slot: Slot, pose: Pose) -> Result<(), Error> {
        let position = Position::new(pose.position, self.author.precision)?;
        let rotation = Rotation::new(pose.rotation, self.author.precision)?;
        if self.is_reckoned(id) {
            return reckoning::observe(self, slot, |sample| sample.pose = pose);
        }
        self.write(slot, Change::Pose(Some(position), Some(rotation)))
    }

    #[inline]
    fn is_reckoned(&self, id: EntityId) -> bool {
        !self.author.reckoners.is_empty() && self.author.reckoners.contains_key(&id)
    }

    #[inline(always)]
    pub(super) fn writable(&mut self, id: EntityId) -> Result<Slot, Error> {
        let slot = self.usable(id)?;
        if id.is_guarded() {
            self.check_guard(id)?;
        }
        if self.world.grabs.bars(id) { Err(Error::Held) } else { Ok(slot) }
    }

    /// The row of an entity that this peer may put others under, whoever has grabbed it.
    #[inline(always)]
    pub(super) fn usable(&mut self, id: EntityId) -> Result<Slot, Error> {
        if id == EntityId::LOST_AND_FOUND {
            return Err(Error::BuiltIn);
        }
        // An avatar can be carried out of its owner's view, and must still be able to get off.
        let own = |world: &World| {
            world
                .row_of(id)
                .filter(|&slot| id.creator() == world.my_ephemerals && world.has_home(slot))
        };
        let slot = self.world.slot(id).or_else(|| own(self.world)).ok_or(Error::NoSuchEntity)?;
        if self.world.is_foreign(id) { Err(Error::NotOwner) } else { Ok(slot) }
    }

    fn movable(&mut self, id: EntityId) -> Result<Slot, Error> {
        if id == EntityId::ROOT { Err(Error::BuiltIn) } else { self.writable(id) }
    }

    pub(super) fn group_for_child(
        &mut self,
        parent: EntityId,
        name: &str,
    ) -> Result<GroupId, Error> {
        check_child(parent, name)?;
        let slot = self.usable(parent)?;
        Some(self.world.group_under(slot))
            .filter(|&group| self.world.is_joined(group))
            .ok_or(Error::NotJoined)
    }

    fn create_fresh(
        &mut self,
        parent: EntityId,
        name: &str,
        ephemeral: bool,
    ) -> Result<EntityId, Error> {
        let group = self.group_for_child(parent, name)?;
        // Only a member with modified code could have buried ids that are not yet made.
        let id = self.world.first_unused(self.author.next_ids[usize::from(ephemeral)], group);
        let stamp = self.stamp(Stamp::UNWRITTEN);
        self.spawn((id, stamp), group, parent, name)?;
        self.author.next_ids[usize::from(ephemeral)] = id.next();
        if ephemeral { self.hold(id).map(|()| id) } else { Ok(id) }
    }

    fn spawn(
        &mut self,
        (id, stamp): (EntityId, Stamp),
        group: GroupId,
        parent: EntityId,
        name: &str,
    ) -> Result<(), Error> {
        let change = Change::Home(Home { parent, order: self.author.next_order(self.time), name });
        let atomic = self.author.admit(&change)?;
        Merger(self.world).merge(&Write { id, stamp, change }, group)?;
        let slot = self.world.row_of(id).ok_or(Error::NoSuchEntity)?;
        self.groups.outbox(group).mark(self.world, slot, &change, atomic);
        Ok(())
    }

    fn write_home(&mut self, slot: Slot, home: Home<'_>) -> Result<(), Error> {
        if !self.world.shards.is_divided() {
            return self.write(slot, Change::Home(home));
        }
        self.transaction(|editor| {
            editor.author.admit(&Change::Home(home))?;
            let group =
                editor.world.row_of(home.parent).map(|parent| editor.world.group_under(parent));
            let changes = group != Some(editor.world.group_of(slot));
            Router(editor.world).reserve(slot, changes)?;
            let stamp = editor.stamp(Stamp::UNWRITTEN);
            if editor.world.id_of(slot).is_ephemeral() {
                editor.hold(home.parent)?;
            }
            if editor.world.id_of(slot).is_guarded() {
                editor.write_guarded(slot, Change::Home(home))?;
            } else {
                Merger(editor.world).merge_at(slot, stamp, Change::Home(home), Tie::Overwrite)?;
            }
            Router(editor.world).route(slot, stamp, editor.time);
            editor.groups.send_transfers(editor.world);
            Ok(())
        })
    }

    fn write_carries(&mut self, id: EntityId, value: &[u8]) -> Result<(), Error> {
        let slot = self.movable(id)?;
        let group = Carries::read(value)
            .map_or(self.world.group_of(slot), |carries| GroupId::named(carries.name));
        let changes = group != self.world.group_under(slot);
        Router(self.world).reserve(slot, changes)?;
        self.transaction(|editor| {
            editor.write(slot, Change::Keyed(CARRIES, value))?;
            let stamp = editor.stamp(Stamp::UNWRITTEN);
            // Held, so that the children do not blink out of view on their way.
            Router(editor.world).hold_lineage(slot, editor.time);
            Router(editor.world).route_children(slot, stamp, editor.time);
            editor.groups.send_transfers(editor.world);
            Ok(())
        })
    }

    pub(super) fn write_scale(&mut self, slot: Slot, scale: Vec3) -> Result<(), Error> {
        let bytes = scale.to_array().map(f32::to_le_bytes);
        self.write(slot, Change::Keyed(Key::sole(RegisterKind::SCALE), bytes.as_flattened()))
    }

    pub(super) fn write_keyed(
        &mut self,
        id: EntityId,
        key: Key<'_>,
        value: &[u8],
    ) -> Result<(), Error> {
        let slot = self.writable(id)?;
        self.write(slot, Change::Keyed(key, value))
    }

    pub(super) fn remove_keyed(&mut self, id: EntityId, key: Key<'_>) -> Result<bool, Error> {
        let slot = self.writable(id)?;
        if Entity::new(self.world, slot).register(key.kind, key.name).is_none() {
            return Ok(false);
        }
        self.write(slot, Change::Keyed(key, &[])).map(|()| true)
    }

    #[inline(always)]
    pub(super) fn stamp(&mut self, under: Stamp) -> Stamp {
        self.author.stamp(self.time, self.world.latest(), under)
    }

    #[inline(always)]
    pub(super) fn write(&mut self, slot: Slot, change: Change<'_>) -> Result<(), Error> {
        if self.world.id_of(slot).is_guarded() {
            return self.write_guarded(slot, change);
        }
        let atomic = self.author.admit(&change)?;
        let stamp = self.stamp(self.world.stamp_under(slot, &change));
        Merger(self.world).merge_at(
            slot,
            stamp,
            change,
            if atomic { Tie::Overwrite } else { Tie::ByValue },
        )?;
        self.groups.outbox(self.world.group_of(slot)).mark(self.world, slot, &change, atomic);
        Ok(())
    }
}
