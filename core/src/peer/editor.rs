//! Writing to the world.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use glam::{DVec3, Quat, Vec3};

use crate::name::{check_child, check_property, check_type};
use crate::replication::Outbox;
use crate::wire::{Change, Home, Key, Position, RegisterKind, Rotation, Write};
use crate::world::{Entity, OverBudget, Slot, Tie, World};
use crate::{Duration, EntityId, Error, Incarnation, Pose, Precision, Stamp, Value, WorldTime};

/// The most bytes that one transaction may write.
const MAX_TRANSACTION: usize = 1 << 20;
const INSTANT: Duration = Duration::from_micros(1);

impl From<OverBudget> for Error {
    fn from(_: OverBudget) -> Self {
        Self::OverBudget
    }
}

/// What a peer remembers between writes.
pub(super) struct Author {
    me: Incarnation,
    next_id: EntityId,
    /// The time of the last plain write. Others can share it, which makes their stamps free.
    last_time: WorldTime,
    last_order: i64,
    /// The last ensured id, from which the search for a later generation can start.
    last_ensured: EntityId,
    /// Entities given an order before world time was known. The others' must move with it.
    pub(super) ordered_early: Option<BTreeSet<EntityId>>,
    precision: Precision,
    transaction: Option<Transaction>,
    scratch: Vec<u8>,
}

struct Transaction {
    stamp: Stamp,
    bytes: usize,
    depth: usize,
}

impl Author {
    pub(super) fn new(me: Incarnation) -> Self {
        Self {
            me,
            next_id: EntityId::first_fresh(me),
            last_time: WorldTime::ZERO,
            last_order: 0,
            last_ensured: EntityId::ROOT,
            ordered_early: Some(BTreeSet::new()),
            precision: Precision::EXACT,
            transaction: None,
            scratch: Vec::new(),
        }
    }

    pub(super) fn end_transaction(&mut self) {
        self.transaction = None;
    }
}

/// Writes to a peer's world. Each shows locally at once, and leaves with the peer's next datagrams.
pub struct Editor<'a> {
    pub(super) world: &'a mut World,
    pub(super) outbox: &'a mut Outbox,
    pub(super) author: &'a mut Author,
    pub(super) time: WorldTime,
}

impl Editor<'_> {
    /// The world, with every write so far.
    pub fn world(&self) -> &World {
        self.world
    }

    /// Makes a new entity, after its siblings. They may share its name.
    pub fn create(&mut self, parent: EntityId, name: &str) -> Result<EntityId, Error> {
        self.check_home(parent, name)?;
        // Only a member with modified code could have buried ids that are not yet made.
        let id = self.world.first_unused(self.author.next_id);
        self.spawn(id, self.stamp(), parent, name)?;
        self.author.next_id = id.next();
        Ok(id)
    }

    /// Returns the child of this name, and makes it if there is none. Peers that do so at once, or
    /// a device that reboots, get the same entity.
    pub fn ensure(&mut self, parent: EntityId, name: &str) -> Result<EntityId, Error> {
        let slot = self.check_home(parent, name)?;
        if let Some(child) = Entity::new(self.world, slot).child(name) {
            return Ok(child.id());
        }
        let (first, last) = (EntityId::first_ensured(parent, name), self.author.last_ensured);
        let id =
            self.world.first_unused(if first.creator() == last.creator() { last } else { first });
        self.author.last_ensured = id;
        self.spawn(id, Stamp::INITIAL, parent, name).map(|()| id)
    }

    /// [Ensures](Self::ensure) every step of a path from the root, like `mkdir -p`. A bad name
    /// anywhere in it is refused before anything is made.
    pub fn ensure_path(&mut self, path: &str) -> Result<EntityId, Error> {
        let mut steps = path.split('/').filter(|step| !matches!(*step, "" | ".")).peekable();
        let mut entity = self.world.root();
        while let Some(next) = steps.peek().and_then(|step| entity.find(step)) {
            entity = next;
            steps.next();
        }
        steps.clone().try_for_each(crate::check_name)?;
        steps.try_fold(entity.id(), |parent, name| self.ensure(parent, name))
    }

    /// Moves or renames an entity, with everything under it. Under a new parent it comes last.
    pub fn move_to(&mut self, id: EntityId, parent: EntityId, name: &str) -> Result<(), Error> {
        let slot = self.movable(id)?;
        let above = self.check_home(parent, name)?;
        let entity = Entity::new(self.world, slot);
        if Entity::new(self.world, above).lineage().any(|ancestor| ancestor.id() == id) {
            return Err(Error::Cycle);
        }
        let order =
            if entity.written_parent() == parent { entity.order() } else { self.next_order() };
        self.write(slot, Change::Home(Home { parent, order, name }))
    }

    /// Sets the number that sorts an entity among its siblings. A new entity's is the world time
    /// in microseconds.
    pub fn set_order(&mut self, id: EntityId, order: i64) -> Result<(), Error> {
        let slot = self.movable(id)?;
        let entity = Entity::new(self.world, slot);
        let (parent, name) =
            (entity.written_parent(), compact_str::CompactString::new(entity.name()));
        self.write(slot, Change::Home(Home { parent, order, name: &name }))?;
        self.author.ordered_early.iter_mut().for_each(|ids| ids.extend([id]));
        Ok(())
    }

    /// Destroys an entity and everything that this peer sees under it, for ever.
    pub fn destroy(&mut self, id: EntityId) -> Result<(), Error> {
        let slot = self.movable(id)?;
        let time = self.stamp().time();
        self.world.destroy(slot, time).into_iter().for_each(|ids| self.outbox.mark_dead(ids, time));
        Ok(())
    }

    /// Sets how much this peer's poses are rounded from now on. The default is not at all.
    pub fn set_precision(&mut self, precision: Precision) {
        self.author.precision = precision;
    }

    /// Sets the position and the rotation.
    #[inline]
    pub fn set_pose(&mut self, id: EntityId, pose: Pose) -> Result<(), Error> {
        let position = Position::new(pose.position, self.author.precision)?;
        let rotation = Rotation::new(pose.rotation, self.author.precision)?;
        let slot = self.writable(id)?;
        self.write(slot, Change::Pose(Some(position), Some(rotation)))
    }

    /// Sets the position alone.
    pub fn set_position(&mut self, id: EntityId, position: DVec3) -> Result<(), Error> {
        let position = Position::new(position, self.author.precision)?;
        let slot = self.writable(id)?;
        self.write(slot, Change::Pose(Some(position), None))
    }

    /// Sets the rotation alone.
    pub fn set_rotation(&mut self, id: EntityId, rotation: Quat) -> Result<(), Error> {
        let rotation = Rotation::new(rotation, self.author.precision)?;
        let slot = self.writable(id)?;
        self.write(slot, Change::Pose(None, Some(rotation)))
    }

    /// Sets the scale.
    pub fn set_scale(&mut self, id: EntityId, scale: Vec3) -> Result<(), Error> {
        if !scale.is_finite() {
            return Err(Error::NotFinite);
        }
        let bytes = scale.to_array().map(f32::to_le_bytes);
        self.write_keyed(id, RegisterKind::SCALE, "", bytes.as_flattened())
    }

    /// Adds a type.
    pub fn add_type(&mut self, id: EntityId, name: &str) -> Result<(), Error> {
        check_type(name)?;
        self.write_keyed(id, RegisterKind::TYPE, name, &[1])
    }

    /// Removes a type, and returns whether the entity had it.
    pub fn remove_type(&mut self, id: EntityId, name: &str) -> Result<bool, Error> {
        self.remove_keyed(id, RegisterKind::TYPE, name)
    }

    /// Sets a property.
    pub fn set_property(&mut self, id: EntityId, key: &str, value: &Value) -> Result<(), Error> {
        check_property(key)?;
        let mut bytes = core::mem::take(&mut self.author.scratch);
        bytes.clear();
        value.encode(&mut bytes)?;
        let written = self.write_keyed(id, RegisterKind::PROPERTY, key, &bytes);
        if bytes.capacity() <= 4_096 {
            self.author.scratch = bytes;
        }
        written
    }

    /// Removes a property, and returns whether the entity had it.
    pub fn remove_property(&mut self, id: EntityId, key: &str) -> Result<bool, Error> {
        self.remove_keyed(id, RegisterKind::PROPERTY, key)
    }

    /// Makes the writes in `body` as one transaction, of up to 1 MiB: they share a stamp and
    /// arrive together. There is no rollback, so writes made before an error stand.
    pub fn transaction<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.begin();
        let result = body(self);
        self.commit();
        result
    }

    /// Opens a [transaction](Self::transaction), or joins the one that is open. It ends at the
    /// matching [`commit`](Self::commit), or when the peer next receives or transmits.
    pub fn begin(&mut self) {
        let stamp = Stamp::by(self.author.me, self.after(self.world.latest()));
        let fresh = Transaction { stamp, bytes: 0, depth: 0 };
        self.author.transaction.get_or_insert(fresh).depth += 1;
    }

    /// Ends what [`begin`](Self::begin) opened. Returns false if nothing was open.
    pub fn commit(&mut self) -> bool {
        let open = &mut self.author.transaction;
        let was_open = open.is_some();
        open.take_if(|transaction| {
            transaction.depth -= 1;
            transaction.depth == 0
        });
        was_open
    }

    #[inline]
    fn writable(&mut self, id: EntityId) -> Result<Slot, Error> {
        if id == EntityId::LOST_AND_FOUND {
            return Err(Error::BuiltIn);
        }
        self.world.slot(id).ok_or(Error::NoSuchEntity)
    }

    fn movable(&mut self, id: EntityId) -> Result<Slot, Error> {
        if id == EntityId::ROOT { Err(Error::BuiltIn) } else { self.writable(id) }
    }

    fn check_home(&mut self, parent: EntityId, name: &str) -> Result<Slot, Error> {
        check_child(parent, name)?;
        self.writable(parent)
    }

    fn next_order(&mut self) -> i64 {
        let now = self.time.as_micros().cast_signed();
        self.author.last_order = now.max(self.author.last_order + 1);
        self.author.last_order
    }

    #[inline]
    fn after(&self, time: WorldTime) -> WorldTime {
        self.time.max(time + INSTANT).min(WorldTime::LIMIT)
    }

    /// A stamp later than any that this peer has seen from another.
    #[inline]
    fn stamp(&self) -> Stamp {
        let (latest, author) = (self.world.latest(), &self.author);
        match &author.transaction {
            Some(transaction) => transaction.stamp,
            None if latest == author.last_time => Stamp::by(author.me, self.time.max(latest)),
            None => Stamp::by(author.me, self.after(latest)),
        }
    }

    fn spawn(
        &mut self,
        id: EntityId,
        stamp: Stamp,
        parent: EntityId,
        name: &str,
    ) -> Result<(), Error> {
        let order = self.next_order();
        let change = Change::Home(Home { parent, order, name });
        let atomic = self.admit(&change)?;
        let slot = self.world.merge(&Write { id, stamp, change })?;
        self.outbox.mark(self.world, slot.ok_or(Error::NoSuchEntity)?, &change, atomic);
        if !atomic && stamp != Stamp::INITIAL {
            self.author.last_time = stamp.time();
        }
        Ok(())
    }

    fn write_keyed(
        &mut self,
        id: EntityId,
        kind: RegisterKind,
        name: &str,
        value: &[u8],
    ) -> Result<(), Error> {
        let slot = self.writable(id)?;
        self.write(slot, Change::Keyed(Key { kind, name }, value))
    }

    fn remove_keyed(
        &mut self,
        id: EntityId,
        kind: RegisterKind,
        name: &str,
    ) -> Result<bool, Error> {
        let slot = self.writable(id)?;
        if Entity::new(self.world, slot).register(kind, name).is_none() {
            return Ok(false);
        }
        self.write_keyed(id, kind, name, &[]).map(|()| true)
    }

    #[inline(always)]
    fn write(&mut self, slot: Slot, change: Change<'_>) -> Result<(), Error> {
        let atomic = self.admit(&change)?;
        let mut stamp = self.stamp();
        if !atomic {
            let under = self.world.stamp_under(slot, &change);
            if under >= stamp {
                stamp = Stamp::by(self.author.me, self.after(under.time()));
            }
            self.author.last_time = stamp.time();
        }
        let tie = if atomic { Tie::Overwrite } else { Tie::ByValue };
        self.world.merge_at(slot, stamp, change, tie)?;
        self.outbox.mark(self.world, slot, &change, atomic);
        Ok(())
    }

    /// Counts a write against the open transaction, and returns whether there is one.
    #[inline(always)]
    fn admit(&mut self, change: &Change<'_>) -> Result<bool, Error> {
        let Some(transaction) = &mut self.author.transaction else {
            return Ok(false);
        };
        let bytes = transaction.bytes
            + match change {
                Change::Pose(..) => 32,
                Change::Home(home) => 16 + home.name.len(),
                Change::Keyed(key, value) => 8 + key.name.len() + value.len(),
            };
        if bytes > MAX_TRANSACTION {
            return Err(Error::TransactionTooLarge);
        }
        transaction.bytes = bytes;
        Ok(true)
    }
}
