//! Bytes and sealing: the format that `docs/protocol.md` specifies.
//!
//! Applications need none of this. It is public only for libdive's own crates. Nothing here
//! allocates, and whatever a reader returns has been validated.

mod bone;
mod bytes;
mod control;
mod grab;
mod guarded;
mod header;
#[cfg(not(feature = "alloc"))]
mod lean_gcm;
#[cfg(feature = "alloc")]
mod link;
mod mail;
#[cfg(feature = "alloc")]
mod media;
mod pose;
mod proof;
mod record;
mod record_reader;
mod record_writer;
mod register;
mod seal;
#[cfg(feature = "guarding")]
mod statement;
mod tracking;
mod value;

pub use bone::*;
pub(crate) use bytes::le64;
pub use bytes::{Buffer, Malformed, Reader};
pub use control::*;
pub use grab::{Grip, GripKind, Stage};
pub use guarded::{Salt, Signature, Warrant};
pub use header::{Class, Header, Ssrc, WorldTag};
#[cfg(feature = "alloc")]
pub(crate) use link::LinkValue;
pub use mail::*;
#[cfg(feature = "alloc")]
pub use media::{Caption, MAX_PAYLOAD, Medium, RtpHeader, Slice};
pub use pose::{Position, PositionFormat, Rotation, RotationFormat};
pub(crate) use proof::is_proved;
pub use proof::prove;
pub use record::{Change, Home, Origin, Record, Write};
pub use record_reader::read_records;
pub use record_writer::{Full, RecordWriter};
pub(crate) use register::{Carries, Claim, Moving};
pub use register::{Key, RegisterKind};
pub(crate) use seal::{Cipher, Keyring, SEALING};
#[cfg(feature = "alloc")]
pub(crate) use seal::{Gcm, TAG_LEN, world_id};
#[cfg(feature = "guarding")]
pub use statement::{Statement, guarded_id};
pub use tracking::*;
#[cfg(feature = "alloc")]
pub(crate) use value::skip_value;
pub(crate) use value::{Item, check_value};

/// The size that no datagram exceeds by default, so that none is fragmented on any IPv6 path.
pub const MAX_DATAGRAM: usize = 1200;

/// Bytes that senders leave unused, for the recipient and for a proxy to wrap the datagram in.
pub const ENVELOPE_ROOM: usize = 16;

/// The most bytes in an encoded value: 64 MiB of content and its length.
pub const MAX_VALUE: usize = (64 << 20) + 8;

/// How deeply lists and maps may nest.
pub const MAX_DEPTH: usize = 32;

/// The most bytes in a parcel: the largest value, and room for what travels with it.
pub const MAX_PARCEL: usize = MAX_VALUE + (2 << 20);

/// The most bytes that a compressed run may expand to.
pub const MAX_INFLATED: usize = 256 << 10;
