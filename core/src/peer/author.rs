//! What a peer remembers between writes, and the stamps that it gives them.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use glam::Vec3;
use xxhash_rust::xxh3::xxh3_64;

use crate::motion::Estimator;
use crate::wire::{Change, Salt};
use crate::{
    Duration, Entity, EntityId, Error, Incarnation, LinkId, Precision, Stamp, Tolerance, Transform,
    World, WorldTime,
};

/// The most bytes that one transaction may write.
const MAX_TRANSACTION: usize = 1 << 20;

pub(super) struct Author {
    me: Incarnation,
    /// The next fresh id and the next ephemeral one.
    pub(super) next_ids: [EntityId; 2],
    /// The last ensured id, from which the search for a later generation can start.
    pub(super) last_ensured: EntityId,
    /// Entities given an order before world time was known. The others' must move with it.
    pub(super) ordered_early: Option<BTreeSet<EntityId>>,
    pub(super) precision: Precision,
    pub(super) reckoners: BTreeMap<EntityId, Box<Reckoner>>,
    /// No reckoned entity comes to rest before this.
    pub(super) rest_at: WorldTime,
    pub(super) scratch: Vec<u8>,
    /// The time of the last plain write. Others can share it, which makes their stamps free.
    last_time: WorldTime,
    last_order: i64,
    links_made: u64,
    guarded_made: u32,
    transaction: Option<Transaction>,
}

struct Transaction {
    stamp: Stamp,
    bytes: usize,
    depth: usize,
}

/// An entity whose poses are sent only when readers' prediction would stray.
pub(super) struct Reckoner {
    pub(super) tolerance: Tolerance,
    pub(super) estimator: Estimator,
    /// When its last sample is to be sent as the final one, if no other has come.
    pub(super) rest_at: WorldTime,
    /// A motion from another epoch does not show, but would if that epoch came back.
    pub(super) has_sent_motion: bool,
    /// The stamp on its pose at that sample. If that changes, another peer has taken over.
    written: Stamp,
    /// Its scale at that sample, which another peer may change without taking over.
    scale: Vec3,
}

impl Reckoner {
    pub(super) fn new(tolerance: Tolerance) -> Self {
        Self {
            tolerance,
            estimator: Estimator::default(),
            rest_at: WorldTime::NEVER,
            has_sent_motion: false,
            written: Stamp::UNWRITTEN,
            scale: Vec3::ONE,
        }
    }

    pub(super) fn note_written(&mut self, entity: Entity<'_>) {
        (self.written, self.scale) = (entity.pose_stamp(), entity.scale());
    }

    /// `None` if the entity is at rest, or another peer has taken over.
    pub(super) fn last_sample(&self, entity: Entity<'_>) -> Option<Transform> {
        let (_, sample) = self.estimator.latest()?;
        let scale = if entity.scale() == self.scale { sample.scale } else { entity.scale() };
        let is_moving = self.rest_at != WorldTime::NEVER && self.written == entity.pose_stamp();
        is_moving.then_some(Transform { scale, ..sample })
    }
}

impl Author {
    pub(super) fn new(me: Incarnation) -> Self {
        Self {
            me,
            next_ids: [EntityId::first_fresh(me), EntityId::first_ephemeral(me)],
            last_ensured: EntityId::ROOT,
            ordered_early: Some(BTreeSet::new()),
            precision: Precision::EXACT,
            reckoners: BTreeMap::new(),
            rest_at: WorldTime::NEVER,
            scratch: Vec::new(),
            last_time: WorldTime::ZERO,
            last_order: 0,
            links_made: 0,
            guarded_made: 0,
            transaction: None,
        }
    }

    /// Keeps the new stamps of its own poses from passing for another peer's.
    pub(super) fn follow_postdating(&mut self, world: &World) {
        for (&id, reckoner) in &mut self.reckoners {
            if let Some(slot) = world.row_of(id) {
                reckoner.written = Entity::new(world, slot).pose_stamp();
            }
        }
    }

    /// Makes every unsent sample due, since the times to rest at were those of another clock.
    pub(super) fn rest_at_once(&mut self) {
        for reckoner in self.reckoners.values_mut().filter(|it| it.rest_at != WorldTime::NEVER) {
            (reckoner.rest_at, self.rest_at) = (WorldTime::ZERO, WorldTime::ZERO);
        }
    }

    pub(super) fn begin(&mut self, now: WorldTime, latest: WorldTime) {
        let fresh = Transaction { stamp: self.after(now, latest), bytes: 0, depth: 0 };
        self.transaction.get_or_insert(fresh).depth += 1;
    }

    pub(super) fn commit(&mut self) -> bool {
        let was_open = self.transaction.is_some();
        self.transaction.take_if(|transaction| {
            transaction.depth -= 1;
            transaction.depth == 0
        });
        was_open
    }

    pub(super) fn end_transaction(&mut self) {
        self.transaction = None;
    }

    /// Counts a write against the open transaction, and returns whether there is one.
    #[inline(always)]
    pub(super) fn admit(&mut self, change: &Change<'_>) -> Result<bool, Error> {
        let Some(transaction) = &mut self.transaction else {
            return Ok(false);
        };
        let size = match change {
            Change::Pose(..) => 32,
            Change::Home(home) => 16 + home.name.len(),
            Change::Keyed(key, value) => 8 + key.name.len() + value.len(),
        };
        if transaction.bytes + size > MAX_TRANSACTION {
            return Err(Error::TransactionTooLarge);
        }
        transaction.bytes += size;
        Ok(true)
    }

    /// A stamp later than any that this peer has seen from another, which go up to `latest`, and
    /// than the one `under` the write.
    #[inline(always)]
    pub(super) fn stamp(&mut self, now: WorldTime, latest: WorldTime, under: Stamp) -> Stamp {
        let stamp = match &self.transaction {
            Some(transaction) => return transaction.stamp,
            None if latest == self.last_time => Stamp::by(self.me, now.max(latest)),
            None => self.after(now, latest),
        };
        let stamp = if under < stamp { stamp } else { self.after(now, under.time()) };
        self.last_time = stamp.time();
        stamp
    }

    pub(super) fn next_link(&mut self) -> LinkId {
        self.links_made += 1;
        LinkId(xxh3_64([self.me.0, self.links_made].map(u64::to_le_bytes).as_flattened()))
    }

    pub(super) fn next_salt(&mut self) -> Salt {
        self.guarded_made = self.guarded_made.wrapping_add(1);
        EntityId::new(self.me.0, self.guarded_made).to_bytes()
    }

    pub(super) fn next_order(&mut self, now: WorldTime) -> i64 {
        self.last_order = now.as_micros().cast_signed().max(self.last_order + 1);
        self.last_order
    }

    #[inline]
    pub(super) fn after(&self, now: WorldTime, time: WorldTime) -> Stamp {
        Stamp::by(self.me, now.max(time + Duration::from_micros(1)).min(WorldTime::LIMIT))
    }
}
