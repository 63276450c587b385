//! The names of things: entities, groups, running peers and places on the network.

use core::fmt;
use core::str::FromStr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;
use xxhash_rust::xxh64::xxh64;

/// An entity's identity, the same at every peer and never used twice: a creator and a counter.
///
/// Its text form is 24 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(C, packed(4))]
pub struct EntityId {
    creator: u64,
    counter: u32,
}

/// The top two bits of a creator tell how its ids were made. Three is for guarded ids, which bind
/// an owner's public key. Zero is for ephemeral ids, which set the next bit, and the built-in ones.
const KIND_SHIFT: u32 = 62;
const FRESH: u64 = 1 << KIND_SHIFT;
const ENSURED: u64 = 2 << KIND_SHIFT;
const GUARDED: u64 = 3 << KIND_SHIFT;
const EPHEMERAL: u64 = FRESH >> 1;
const BELOW_KIND: u64 = FRESH - 1;
const NAMESAKE: u32 = 1 << 31;

impl EntityId {
    /// The top of every world's tree, `/`.
    pub const ROOT: Self = Self::new(0, 0);
    /// `/lost+found`, which shows entities that have lost their place. It is never written.
    pub const LOST_AND_FOUND: Self = Self::new(0, 1);

    /// Puts an id together from its parts.
    pub const fn new(creator: u64, counter: u32) -> Self {
        Self { creator, counter }
    }

    /// The peer that made the entity, or the hash of the name that it was ensured under.
    pub const fn creator(self) -> u64 {
        self.creator
    }

    /// The entity's number among those of its creator.
    pub const fn counter(self) -> u32 {
        self.counter
    }

    pub(crate) const fn first_fresh(peer: Incarnation) -> Self {
        Self::new(FRESH | peer.0 & BELOW_KIND, 0)
    }

    pub(crate) const fn first_ephemeral(peer: Incarnation) -> Self {
        Self::new(EPHEMERAL | peer.0 & (EPHEMERAL - 1), 0)
    }

    /// Whether the entity lasts only as long as the peer that made it. Such entities have the same
    /// [creator](Self::creator) exactly if they have the same owner.
    pub const fn is_ephemeral(self) -> bool {
        self.creator >= EPHEMERAL && self.creator < FRESH
    }

    /// Whether only the entity's guardian can change it, as its signatures prove.
    #[inline(always)]
    pub const fn is_guarded(self) -> bool {
        self.creator >= GUARDED
    }

    /// The guarded id with the other bits of this one.
    pub(crate) const fn into_guarded(self) -> Self {
        Self::new(GUARDED | self.creator, self.counter)
    }

    /// Whether it is neither built in nor guarded, in one comparison.
    #[inline(always)]
    pub(crate) const fn is_plain(self) -> bool {
        self.creator.wrapping_sub(EPHEMERAL) < GUARDED - EPHEMERAL
    }

    /// The first generation of the id that every peer derives for `name` under `parent`.
    pub(crate) fn first_ensured(parent: Self, name: &str) -> Self {
        let seed = xxh3_64_with_seed(&parent.to_bytes(), 0);
        Self::new(ENSURED | xxh3_64_with_seed(name.as_bytes(), seed) & BELOW_KIND, 0)
    }

    /// The id that loading derives for one of the children called `name`. The first is the one
    /// that `ensure` would make, and the others lie beyond any of its generations.
    pub(crate) fn loaded(parent: Self, name: &str, occurrence: u32) -> Self {
        let counter = if occurrence == 0 { 0 } else { NAMESAKE | occurrence };
        Self::new(Self::first_ensured(parent, name).creator, counter)
    }

    /// The reverse of [`Self::loaded`].
    pub(crate) fn occurrence(self, parent: Self, name: &str) -> Option<u32> {
        Some(self.counter & !NAMESAKE).filter(|&which| Self::loaded(parent, name, which) == self)
    }

    pub(crate) const fn is_fresh(self) -> bool {
        self.creator >= FRESH && self.creator < ENSURED
    }

    pub(crate) const fn is_built_in(self) -> bool {
        self.creator < EPHEMERAL
    }

    /// Ids as 96-bit numbers, so that neighbours form ranges.
    pub(crate) const fn to_number(self) -> u128 {
        (self.creator as u128) << 32 | self.counter as u128
    }

    pub(crate) const fn from_number(number: u128) -> Self {
        Self::new((number >> 32) as u64, number as u32)
    }

    pub(crate) const fn next(self) -> Self {
        Self::from_number(self.to_number() + 1)
    }

    pub(crate) fn to_bytes(self) -> [u8; 12] {
        let [bytes @ .., _, _, _, _] = self.to_number().to_le_bytes();
        bytes
    }
}

impl fmt::Display for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:024x}", self.to_number())
    }
}

impl fmt::Debug for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The text was not an [`EntityId`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an entity id is 24 hexadecimal digits")]
pub struct ParseIdError;

impl FromStr for EntityId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let [creator @ .., a, b, c, d] = parse_hex::<12>(text).ok_or(ParseIdError)?;
        Ok(Self::new(u64::from_be_bytes(creator), u32::from_be_bytes([a, b, c, d])))
    }
}

/// Reads exactly `N` bytes, as two hexadecimal digits each.
pub(crate) fn parse_hex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    is_hex_of(text, &mut bytes).then_some(bytes)
}

fn is_hex_of(text: &str, bytes: &mut [u8]) -> bool {
    text.len() == 2 * bytes.len()
        && text.bytes().enumerate().all(|(at, digit)| {
            let found = char::from(digit).to_digit(16).zip(bytes.get_mut(at / 2));
            found.map(|(digit, byte)| *byte = *byte << 4 | digit as u8).is_some()
        })
}

/// One run of one peer. It is new at every start, which is what keeps nonces unique.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Incarnation(#[serde(with = "crate::wire::le64")] pub u64);

impl fmt::Display for Incarnation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Debug for Incarnation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A message's identity, the same at every peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MessageId {
    /// The peer that sent it.
    pub sender: Incarnation,
    /// Its number among that peer's messages, from 1.
    pub nonce: u64,
}

/// A group of peers that hear the same datagrams: 40 bits, of which zero is the whole world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct GroupId(u64);

impl GroupId {
    /// The top group, which every peer of a world hears.
    pub const WORLD: Self = Self(0);

    /// Where proxies make themselves known, in every world. A peer whose ticket has a token
    /// listens there, but sends nothing.
    pub const PROXIES: Self = Self(1);

    /// The light-weight group of this name.
    pub fn named(name: &str) -> Self {
        Self::from_number(xxh64(name.as_bytes(), 0)).max(Self(2))
    }

    /// The group with this number, of which the low 40 bits count.
    pub const fn from_number(number: u64) -> Self {
        Self(number & ((1 << 40) - 1))
    }

    /// The group's number.
    pub const fn to_number(self) -> u64 {
        self.0
    }
}

/// Where a datagram came from, in whatever form suits the caller's network.
///
/// The core only compares addresses and hands them back. There is room for an IPv6 address with
/// its port and scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address(pub [u8; 24]);

/// Where a datagram should go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// To every member of a group: see [`Ticket::channel`](crate::Ticket::channel).
    Group(GroupId),
    /// To one peer, at an address that a datagram came from.
    Peer(Address),
}
