//! Records: the one form in which state travels, live, in repairs and in catching up.
//!
//! Records of one kind form a *run*, which has a length so that a reader can skip kinds that it
//! does not know. Inside a run, records with consecutive ids and one stamp form a *span* with a
//! one-byte head. Each span is coded against the one before, so a batch of poses costs the poses
//! and almost nothing else.

use serde::{Deserialize, Serialize};

use super::{Key, Malformed, Position, Rotation};
use crate::name::check_child;
use crate::{EntityId, Incarnation, Stamp, WorldTime};

/// The kinds of run.
pub(super) mod run {
    use crate::wire::{PositionFormat, RotationFormat};

    /// Not a run: the rest of the bytes mean nothing.
    pub(crate) const PADDING: u8 = 0;
    pub(crate) const HOMES: u8 = 1;
    pub(crate) const KEYED: u8 = 2;
    pub(crate) const DEATHS: u8 = 3;
    pub(crate) const PARCEL: u8 = 4;
    pub(crate) const DEFLATED: u8 = 5;
    /// With the position's format in bits 3 to 6 and the rotation's in bits 0 to 2.
    pub(crate) const POSES: u8 = 0x80;

    #[inline(always)]
    pub(crate) const fn of_poses(p: Option<PositionFormat>, r: Option<RotationFormat>) -> u8 {
        POSES | if let Some(p) = p { p.0 << 3 } else { 0 } | if let Some(r) = r { r.0 } else { 0 }
    }
}

/// The bits of a span's head. Each flag says that a field follows, in this order.
pub(super) mod head {
    pub(crate) const CREATOR: u8 = 0x80;
    pub(crate) const COUNTER: u8 = 0x40;
    pub(crate) const TIME: u8 = 0x20;
    pub(crate) const WRITER: u8 = 0x10;
    /// How many records follow the first.
    pub(crate) const MORE: u8 = 0x0f;
}

/// One thing that a run says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Record<'a> {
    /// A register was written.
    Write(Write<'a>),
    /// Entities were destroyed.
    Death {
        /// The first id.
        first: EntityId,
        /// How many ids follow it, all of the same creator.
        more: u32,
        /// When, or zero if that was long ago. It decides only which digests leave the deaths out.
        time: WorldTime,
    },
    /// Records too large for a datagram are on their way as a parcel.
    Parcel {
        /// The parcel's number among those of its sender.
        number: u64,
        /// Its size in bytes.
        len: u32,
    },
    /// More runs, in zlib's format.
    Deflated(&'a [u8]),
}

/// A stamped value for a register of an entity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Write<'a> {
    /// The entity.
    pub id: EntityId,
    /// The order of the write.
    pub stamp: Stamp,
    /// The register and its value.
    pub change: Change<'a>,
}

/// A register and its value.
#[derive(Clone, Copy, Debug, PartialEq)]
// With a tag of its own, the compiler sees that a tracker writes no home.
#[cfg_attr(not(feature = "alloc"), repr(u8))]
pub enum Change<'a> {
    /// The position, the rotation, or both under one stamp.
    Pose(Option<Position>, Option<Rotation>),
    /// The place in the tree.
    Home(Home<'a>),
    /// Any other register. An empty value means that it was removed.
    Keyed(Key<'a>, &'a [u8]),
}

/// An entity's place in the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Home<'a> {
    /// The entity above.
    pub parent: EntityId,
    /// Siblings are sorted by this, then by id.
    pub order: i64,
    /// Its name among them.
    pub name: &'a str,
}

impl Home<'_> {
    /// Checks that `id` can have this home.
    #[inline]
    pub(super) fn check(self, id: EntityId) -> Result<(), Malformed> {
        let Self { parent, name, .. } = self;
        if id.is_built_in() || parent == id || parent.is_built_in() && parent != EntityId::ROOT {
            return Err(Malformed::Id);
        }
        if parent.is_ephemeral() && parent.creator() != id.creator() {
            return Err(Malformed::Id);
        }
        check_child(parent, name).map_err(|_| Malformed::Name)
    }
}

/// What the first span is coded against: who sent the records, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The peer whose ids and stamps are the likeliest.
    pub sender: Incarnation,
    /// The time that stamps are near.
    pub time: WorldTime,
}

impl Origin {
    /// The origin of the records in a parcel, which outlives any one datagram's time.
    pub fn of_parcel(sender: Incarnation) -> Self {
        let time = WorldTime::ZERO;
        Self { sender, time }
    }
}

/// What the reader and the writer both expect next.
#[derive(Clone, Copy)]
pub(super) struct Context {
    pub(super) id: EntityId,
    pub(super) stamp: Stamp,
    pub(super) parent: EntityId,
    pub(super) order: i64,
}

impl Context {
    pub(super) fn new(origin: Origin) -> Self {
        Self {
            id: EntityId::first_fresh(origin.sender),
            stamp: Stamp::by(origin.sender, origin.time),
            parent: EntityId::ROOT,
            order: origin.time.as_micros().cast_signed(),
        }
    }

    /// The counter expected of an id by `creator`.
    pub(super) fn counter_of(&self, creator: u64) -> u32 {
        if creator == self.id.creator() { self.id.counter() } else { 0 }
    }

    #[inline]
    pub(super) fn step(&mut self) {
        self.id = EntityId::new(self.id.creator(), self.id.counter().wrapping_add(1));
    }
}

/// A home as it travels, coded against the home before it.
#[derive(Serialize, Deserialize)]
pub(super) struct CodedHome<'a> {
    pub(super) parent: CodedParent,
    pub(super) order_step: i64,
    pub(super) name: &'a str,
}

#[derive(Serialize, Deserialize)]
pub(super) enum CodedParent {
    /// The same creator as the last parent, and this much added to its counter.
    Near(i32),
    /// The entity's own creator, and this counter.
    Kin(u32),
    Far(#[serde(with = "super::le64")] u64, u32),
}
