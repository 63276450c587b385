//! Messages and what carries them, in postcard's format.

use serde::{Deserialize, Serialize};

use super::bytes::{as_bytes, id};
use super::{Cookie, Extent, Extents, Malformed, Reader, Signature, check_value};
use crate::name::check_label;
use crate::{EntityId, Identity, Incarnation, MessageId, WorldTime};

/// The most bytes in an encoded message.
pub const MAX_MESSAGE: usize = 16 << 20;

/// The start of a message as its sender wrote it. A [`Param`] follows for each parameter.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Letter<'a> {
    /// Its number among its sender's messages.
    pub nonce: u64,
    /// Its type.
    pub kind: &'a str,
    /// The entity that it is for.
    #[serde(with = "id")]
    pub to: EntityId,
    /// The entity that it is from.
    #[serde(with = "id")]
    pub from: EntityId,
    /// What it asks for.
    pub method: &'a str,
    /// The message that it is a reply to.
    pub answers: Option<MessageId>,
    /// The message that it comes after.
    pub dependency: Option<MessageId>,
    /// When to deliver it.
    pub time: Option<WorldTime>,
}

/// A parameter of a message.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Param<'a> {
    /// A label, which others may share.
    pub key: &'a str,
    /// Exactly one encoded value.
    #[serde(serialize_with = "as_bytes")]
    pub value: &'a [u8],
}

impl<'a> Letter<'a> {
    /// Reads the start of a message that has passed [`check`](Self::check), and gives the rest.
    pub fn read(bytes: &'a [u8]) -> Result<(Self, impl Iterator<Item = Param<'a>>), Malformed> {
        let mut reader = Reader(bytes);
        Ok((reader.take()?, core::iter::from_fn(move || reader.take().ok())))
    }

    /// Checks that `bytes` are exactly one message.
    pub fn check(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let label = |text| check_label(text).map_err(|_| Malformed::Name);
        let mut reader = Reader(bytes);
        let letter: Self = reader.take()?;
        label(letter.kind).and(label(letter.method))?;
        while !reader.is_empty() {
            let Param { key, value } = reader.take()?;
            label(key).and(check_value(value))?;
        }
        Ok(letter)
    }
}

/// One of a sender's numbered series of messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lane {
    /// Those to one peer.
    Peer(Incarnation),
    /// Those said in the group of this number.
    Group(u64),
}

/// The start of [`Class::Mail`](super::Class::Mail). [`Piece`]s follow, to the end.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Mail {
    /// Whose lane it is, unless it is the group's.
    pub to: Option<Incarnation>,
    /// To be echoed, which proves the recipient's address.
    pub cookie: Cookie,
    /// The sender no longer has the pieces below this.
    pub floor: u64,
    /// It knows what became of those below this.
    pub settled: u64,
    /// It has sent those below this.
    pub next: u64,
    /// The number of the first piece here.
    pub first: u64,
}

impl Mail {
    /// The most that this takes.
    pub const MAX_LEN: usize = 9 + 8 + 4 * 7;
}

/// A place in a lane.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Piece<'a> {
    /// One whose message has timed out.
    Void,
    /// A message.
    Whole(Cover, #[serde(serialize_with = "as_bytes")] &'a [u8]),
    /// A message that comes in a parcel, with its nonce and its length.
    Parcel(Cover, u64, u32),
}

/// What a message must wait for, and for how long.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cover {
    /// It is not accepted after this.
    pub expires: WorldTime,
    /// It is not delivered before this: its own time, or its dependency's.
    pub not_before: WorldTime,
    /// Whether the recipient must have had its dependency. If not, the sender has seen to that.
    pub waits: bool,
    /// What its sender has put in other lanes, and a recipient of those must take first.
    pub follows: heapless::Vec<Forerunner, { Forerunner::MOST }>,
    /// Who sent it, if the sender has an identity. A tracker is handed the letter without.
    pub signed: Option<Signed>,
}

/// A sender's word for a message, its lane and its times.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Signed {
    /// Whose word.
    pub identity: Identity,
    /// Its proof.
    pub signature: Signature,
}

/// Earlier messages in another lane.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Forerunner {
    /// Which lane.
    pub lane: Lane,
    /// They are those below this number.
    pub next: u64,
    /// When the last of them expires.
    pub expires: WorldTime,
}

impl Forerunner {
    /// As many as are sure to fit the smallest datagram.
    pub const MOST: usize = 16;
}

/// The body of [`Class::Notice`](super::Class::Notice).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "it lives on the stack, and there may be no heap")]
pub enum Notice {
    /// How a lane stands at a recipient.
    Receipt(Receipt),
    /// A call for an entity's owner.
    Inquiry(#[serde(with = "id")] EntityId),
    /// The sender takes that entity's messages.
    Owner(#[serde(with = "id")] EntityId),
    /// A call for a guarded entity's guardian, with a number for it to sign.
    Challenge(#[serde(with = "id")] EntityId, u64),
    /// The sender has the owner's key, and takes that entity's messages.
    Keeper(#[serde(with = "id")] EntityId, Signature),
}

/// How a lane stands at a recipient.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    /// Whose lane.
    pub origin: Incarnation,
    /// From its latest mail, or `None` if the lane is the group's.
    pub cookie: Option<Cookie>,
    /// When that mail was sent. Pieces sent later may still be on their way.
    pub latest: WorldTime,
    /// Every message from the lane's `settled` up to this has been accepted, unless refused.
    pub done: u64,
    /// Those that were not, in order.
    pub refused: heapless::Vec<(Extent, Reason), 8>,
    /// The pieces to send again.
    pub missing: Extents,
}

/// Why a message was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    /// It expired, or there is no telling whether a tracker took it.
    Lapsed,
    /// The recipient does not own its entity.
    NotOwner,
    /// The recipient could never hold it.
    TooLarge,
}

/// The body of [`Class::Delivery`](super::Class::Delivery) from a tracker.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Collect {
    /// From the answer to a hail.
    pub cookie: Cookie,
    /// How many messages the tracker has taken.
    pub turn: u32,
    /// The last of them.
    pub last: Option<MessageId>,
    /// Whether it has room for another.
    pub ready: bool,
}

/// The start of [`Class::Delivery`](super::Class::Delivery) from a sponsor. A message follows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Handover {
    /// Whom it is for.
    pub tracker: Incarnation,
    /// The tracker takes it only if it has taken exactly this many.
    pub turn: u32,
    /// The entity's number at the tracker.
    pub entity: u8,
    /// Who sent the message.
    pub sender: Incarnation,
}

/// The most bytes in an encoded message to a tracker.
pub const TRACKER_MESSAGE: usize = super::TRACKER_BODY - (8 + 5 + 1 + 8);
