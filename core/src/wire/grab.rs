//! The body of [`Class::Grab`](super::Class::Grab): a [`GripKind`], and then a [`Grip`] for each
//! entity, to the end.

use serde::{Deserialize, Serialize};

use crate::{EntityId, WorldTime};

/// What a datagram's grips are on. An entity has one of each, and they are won in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GripKind {
    /// The sole right to write to it.
    Grab,
    /// The job of acting for it.
    Duty,
}

/// How far a grab has come. Of two peers' grabs, the one at the later stage wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    /// The sender has let go.
    Released,
    /// It is waiting to hear of a better grab.
    Asking,
    /// It has heard of none.
    Held,
}

/// How the sender stands with one entity.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Grip {
    /// The entity.
    #[serde(with = "super::bytes::id")]
    pub id: EntityId,
    /// How far the grab has come.
    pub stage: Stage,
    /// When the sender asked for it.
    pub since: WorldTime,
}

impl Grip {
    /// The most that this takes.
    pub const MAX_LEN: usize = 8 + 5 + 1 + 10;
}
