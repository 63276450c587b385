//! Why a write was refused.

use crate::NameError;
use crate::wire::MAX_DEPTH;

/// Why a write or a message was refused, which then changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The id is not in this peer's tree.
    #[error("no such entity: it was destroyed, or has not arrived")]
    NoSuchEntity,
    /// The root cannot be moved or destroyed, and `/lost+found` cannot be written at all.
    #[error(
        "the root cannot be moved, destroyed or given a group, and /lost+found cannot be written or linked to"
    )]
    BuiltIn,
    /// The new parent is the entity itself or one of its descendants.
    #[error("an entity cannot be moved into itself")]
    Cycle,
    /// The write needs the contents of a group that this peer does not hold.
    #[error("that needs a group that this peer has not joined, or is still fetching")]
    NotJoined,
    /// The entity is another peer's ephemeral.
    #[error("an ephemeral entity can be changed only by the peer that made it")]
    NotOwner,
    /// Another peer has grabbed the entity, or one that would be destroyed with it.
    #[error("another peer holds the entity, and has to release it first")]
    Held,
    /// The entity, or one that would be destroyed with it, is guarded, and the peer does not have
    /// its guardian's identity.
    #[cfg(feature = "alloc")]
    #[error("a guarded entity can be changed only by its guardian, who can be sent a message")]
    Guarded,
    /// The peer has not been given an identity.
    #[cfg(feature = "alloc")]
    #[error("the peer has no identity to guard an entity with")]
    NoIdentity,
    /// The peer holds as many entities as one may.
    #[error("a peer cannot hold more than 1,024 entities at once")]
    TooManyGrabs,
    /// The peer has neither met others nor started the world.
    #[error("the peer is still joining, and does not have the world's time")]
    Joining,
    /// Too many of the peer's messages are under way.
    #[error("too many messages are under way; try again when some have been delivered")]
    Backlog,
    /// A message is larger than 16 MiB.
    #[error("a message cannot be larger than 16 MiB")]
    MessageTooLarge,
    /// A [stream's format](crate::StreamFormat) is past its limits.
    #[cfg(feature = "alloc")]
    #[error(
        "a format needs a payload type of 0 to 63 or 96 to 127, a plain name, a clock rate, and parameters of up to 1,024 printable characters"
    )]
    StreamFormat,
    /// An RTP packet is larger than UDP carries.
    #[cfg(feature = "alloc")]
    #[error("a packet's payload cannot be larger than 65,515 bytes")]
    PayloadTooLarge,
    /// A lasting entity would be under an ephemeral one.
    #[error("only its owner's ephemeral entities can go under an ephemeral entity")]
    EphemeralParent,
    /// The entity has no link with that id.
    #[cfg(feature = "alloc")]
    #[error("no such link: it was removed, or has not arrived")]
    NoSuchLink,
    /// The type has a definition that every world shares.
    #[cfg(feature = "alloc")]
    #[error("that type's definition is built in; define a subtype instead")]
    BuiltInType,
    /// A draft links to a text that [`Url::parse`](crate::Url::parse) refuses.
    #[cfg(feature = "alloc")]
    #[error("a URL is vop://HOST[:PORT]/WORLD[/PATH], and holds no secret")]
    Url,
    /// A name, key or type is not allowed.
    #[error(transparent)]
    Name(#[from] NameError),
    /// A number is NaN or infinite.
    #[error("numbers must be finite")]
    NotFinite,
    /// A rotation is all zeros.
    #[error("a zero quaternion is not a rotation")]
    ZeroQuaternion,
    /// A value is larger than 64 MiB.
    #[error("a value cannot be larger than 64 MiB")]
    ValueTooLarge,
    /// Lists and maps are nested too deeply.
    #[error("lists and maps cannot be nested more than {MAX_DEPTH} deep")]
    TooDeep,
    /// The write would take its transaction past 1 MiB.
    #[error("a transaction cannot be larger than 1 MiB")]
    TransactionTooLarge,
    /// A gateway's property would hold a ticket or a token.
    #[cfg(feature = "alloc")]
    #[error("every member would see that ticket or token; a gateway holds only a world's name")]
    Secret,
    /// The write would take the peer past its memory budget.
    #[error("the peer's memory budget is used up")]
    OverBudget,
}

/// A setting is out of range.
#[cfg(feature = "alloc")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// See [`Config::memory_budget`](crate::Config::memory_budget).
    #[error("the memory budget must be at least 1 MiB")]
    MemoryBudget,
    /// See [`Config::max_rate`](crate::Config::max_rate).
    #[error("the rate must be at least 10,000 bytes a second")]
    Rate,
    /// See [`Config::max_datagram`](crate::Config::max_datagram).
    #[error("the largest datagram must be from 640 to 1,200 bytes")]
    DatagramSize,
    /// See [`Config::multicast`](crate::Config::multicast).
    #[error("a peer without multicast needs a proxy")]
    NoWay,
    /// See [`ProxyConfig::links`](crate::proxy::ProxyConfig::links).
    #[error("a proxy needs a master token to link to another")]
    LinkToken,
}
