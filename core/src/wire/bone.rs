//! Frames: what a proxy exchanges with its clients and with other proxies.
//!
//! Each starts with its kind and a *pass*: the cookie that its receiver has given the sender's
//! address. So nobody off the path can forge one, and a proxy needs no record to check it. Some
//! also have a [proof](super::prove).

use serde::{Deserialize, Serialize};

use super::{Buffer, Cookie, Malformed, Reader, Ssrc, WorldTag, is_proved, le64};
use crate::{GroupId, Incarnation, Token};

// RTP's version field reads 1 in these, and 2 in a datagram.
pub(super) const SIGNAL: u8 = 0x44;
const BUNDLE: u8 = 0x45;
const MARK: u8 = 0x47;

/// What a bundle adds to its first datagram.
pub const BUNDLE_OVERHEAD: usize = 1 + 8 + 2;

/// A frame that has been read.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "it lives on the stack, and there may be no heap")]
pub enum Frame {
    /// Datagrams, from this offset on: see [`unbundle`].
    Bundle(usize),
    /// Anything else.
    Signal(Signal),
}

impl Frame {
    /// Whether these bytes are a frame, and not a datagram.
    #[inline]
    pub fn is_one(bytes: &[u8]) -> bool {
        matches!(bytes.first(), Some(&(SIGNAL | BUNDLE)))
    }

    /// Reads a frame and its pass.
    pub fn read(bytes: &[u8]) -> Result<(Cookie, Self), Malformed> {
        let mut reader = Reader(bytes);
        let (kind, pass): (u8, Cookie) = reader.take()?;
        match kind {
            BUNDLE => Ok((pass, Self::Bundle(bytes.len() - reader.0.len()))),
            SIGNAL => Ok((pass, Self::Signal(reader.take()?))),
            _ => Err(Malformed::Encoding),
        }
    }
}

/// Adds a datagram to a bundle, or starts one if `out` is empty.
pub fn bundle(out: &mut impl Buffer, pass: Cookie, datagram: &[u8]) {
    if out.is_empty() {
        out.put(&(BUNDLE, pass));
    }
    out.put_big_endian(datagram.len() as u64, 2);
    out.append(datagram);
}

/// Takes the next datagram from what is left of a bundle.
pub fn unbundle<'a>(rest: &mut &'a mut [u8]) -> Option<Result<&'a mut [u8], Malformed>> {
    let all = core::mem::take(rest);
    (!all.is_empty()).then(|| {
        let (&mut len, after) = all.split_first_chunk_mut().ok_or(Malformed::Encoding)?;
        let parts = after.split_at_mut_checked(u16::from_be_bytes(len).into());
        let datagram;
        (datagram, *rest) = parts.ok_or(Malformed::Encoding)?;
        Ok(datagram)
    })
}

/// Stands in a bundle in place of a datagram. Its echo tells a proxy that all which it had sent
/// that way has arrived or been lost.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Mark {
    /// Whether it is on its way back.
    pub is_echo: bool,
    /// The bytes that the proxy had sent that way.
    pub sent: u64,
    /// Its clock then, in microseconds.
    pub at: u64,
}

impl Mark {
    /// Reads what [`unbundle`] has given, if that is a mark.
    #[inline]
    pub fn read(bytes: &[u8]) -> Option<Self> {
        Reader(bytes.strip_prefix(&[MARK])?).take().ok()
    }

    /// What to send back.
    pub fn echo(self) -> Self {
        Self { is_echo: true, ..self }
    }

    /// Adds it to a [`bundle`].
    pub fn bundle(self, out: &mut impl Buffer, pass: Cookie) {
        let mut bytes = heapless::Vec::<u8, 24>::new();
        bytes.put(&(MARK, self));
        bundle(out, pass, &bytes);
    }
}

/// A frame that carries no datagram.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "it lives on the stack, and there may be no heap")]
pub enum Signal {
    /// Asks to be admitted, or to stay.
    Call(Greeting),
    /// Admits the caller.
    Reply(Greeting),
    /// Gives the pass to use in place of the one that this frame echoes.
    Challenge(Cookie),
    /// Does not admit the caller.
    Refusal(Refusal),
    /// Says which topics the sender wants.
    Wishes(Page),
    /// Makes a proxy known on its island. It has no pass. The zeros make it more than a third of
    /// the size of the call that it draws.
    Beacon(Incarnation, [u8; 8]),
}

impl Signal {
    /// Writes the whole frame.
    pub fn write(&self, pass: Cookie, out: &mut impl Buffer) {
        out.put(&(SIGNAL, pass, self));
    }
}

/// What each side says of itself, several times a second.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Greeting {
    /// Shows that the sender holds the token for its role: see [`prove`](super::prove).
    pub proof: Cookie,
    /// The pass for frames to the sender.
    pub back: Cookie,
    /// What the caller asks to be.
    pub role: Role,
    /// The largest frame that the sender takes.
    pub largest: u16,
    /// The fingerprint of the receiver's wishes, as the sender has them.
    #[serde(with = "le64")]
    pub held: u64,
    /// The peers that a client hears by multicast, and so does not need from the proxy.
    pub heard: heapless::Vec<Ssrc, 48>,
    /// Where a proxy stands in the tree. It tells links and islanders.
    pub place: Option<Place>,
}

impl Greeting {
    /// One that holds no wishes, and has no place and as yet no proof.
    pub fn new(role: Role, back: Cookie, largest: usize) -> Self {
        let (proof, largest, heard) = (Cookie(0), largest as u16, heapless::Vec::new());
        Self { proof, back, role, largest, held: 0, heard, place: None }
    }

    /// Whether its frame, which came with `pass`, shows `token`. With two equal passes it may be
    /// the receiver's own first call, sent back to it.
    pub(crate) fn shows(&self, token: Token, (pass, frame): (Cookie, &[u8])) -> bool {
        self.back != pass && is_proved(frame, pass, token)
    }
}

/// What a caller is to a proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Role {
    /// A member of a world, whose datagrams travel in bundles.
    Client(WorldTag),
    /// A member on the proxy's island, whose datagrams travel by multicast.
    Islander(WorldTag),
    /// Another proxy.
    Link,
    /// Another proxy on the same island.
    IslandLink,
}

/// Why a proxy does not admit a caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The proof fits none of its tokens.
    #[error("it does not have the token")]
    Token,
    /// It has as many callers as it may.
    #[error("it is full")]
    Full,
}

/// A proxy's place in the spanning tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The proxy.
    pub id: Incarnation,
    /// The lowest that it can reach.
    pub root: Incarnation,
    /// The root's clock in milliseconds, as last passed down.
    pub beat: u64,
    /// How many links lie between them.
    pub hops: u8,
    /// Whether this link is the first of those.
    pub is_child: bool,
}

/// A group of a world, as one number below 2^72.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Topic(pub u128);

impl Topic {
    /// Past the last.
    pub const END: Self = Self(1 << 72);

    /// The topic of a world's group.
    pub fn new(world: WorldTag, group: GroupId) -> Self {
        Self(u128::from(world.0) << 40 | u128::from(group.to_number()))
    }

    /// Its world.
    pub fn world(self) -> WorldTag {
        WorldTag((self.0 >> 40) as u32)
    }

    /// Its group.
    pub fn group(self) -> GroupId {
        GroupId::from_number(self.0 as u64)
    }

    /// Every topic of a world.
    pub fn all_of(world: WorldTag) -> core::ops::Range<Self> {
        let first = Self::new(world, GroupId::WORLD);
        first..Self(first.0 + (1 << 40))
    }
}

/// All the topics that the sender wants from `start..end`. Pages can be lost or repeated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Page {
    /// The first that it speaks of.
    pub start: Topic,
    /// The first that it does not.
    pub end: Topic,
    /// As many as are sure to fit the smallest datagram.
    pub wanted: heapless::Vec<Topic, 48>,
}
