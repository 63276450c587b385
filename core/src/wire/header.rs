//! The clear part of a datagram: an RTP header (RFC 3550, section 5.1) and what follows it.

use postcard::fixint::le;
use serde::{Deserialize, Serialize};

use super::{Buffer, Reader};
use crate::{DropReason, GroupId, Incarnation, WorldTime};

/// RTP version 2, with no padding, extension or contributing sources.
const RTP_V2: u8 = 0x80;
/// RTP's marker bit, which here says that a group follows.
const IN_GROUP: u8 = 0x80;
/// In the first byte. RTP then takes the world tag for a contributing source, which does no harm.
const ADDRESSED: u8 = 1;
/// Classes are RTP's dynamic payload types.
const FIRST_PAYLOAD_TYPE: u8 = 96;
const VERSION: u8 = 1;
/// The bytes that every version starts with, which end with its number.
const COMMON_LEN: usize = 17;
const LOW_48: u64 = (1 << 48) - 1;

/// A hash of the world's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorldTag(#[serde(with = "le")] pub u32);

/// The low 32 bits of an incarnation, by which RTP knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ssrc(#[serde(with = "le")] pub u32);

impl From<Incarnation> for Ssrc {
    fn from(incarnation: Incarnation) -> Self {
        Self(incarnation.0 as u32)
    }
}

macro_rules! classes {
    ($($(#[$doc:meta])* $name:ident = $number:literal,)*) => {
        /// What a datagram carries.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Class { $($(#[$doc])* $name = $number,)* }

        impl Class {
            fn from_number(number: u8) -> Option<Self> {
                // A table takes less of a tracker's flash than a `match`.
                static CLASSES: [Option<Class>; 32] = {
                    let mut classes = [None; _];
                    $(classes[$number] = Some(Class::$name);)*
                    classes
                };
                *CLASSES.get(usize::from(number))?
            }
        }
    };
}

classes! {
    /// Records, numbered per sender and group so that a loss shows.
    Update = 0,
    /// How many updates the sender has sent.
    Beacon = 1,
    /// A call for lost updates.
    Request = 2,
    /// What lost updates still win.
    Repair = 3,
    /// A fingerprint of the sender's replica.
    Digest = 4,
    /// A call for whatever differs in some ranges of the replica.
    Query = 5,
    /// Part of a parcel.
    Fragment = 6,
    /// A call for the missing parts of a parcel.
    Want = 7,
    /// A call for someone to say that it holds the sender's writes.
    Flush = 8,
    /// The answer to a flush.
    Confirm = 9,
    /// A call for the quickest member to say how long the sender's datagrams are taking.
    Ping = 10,
    /// The answer to a ping.
    Pong = 11,
    /// Says that the sender's ephemeral entities are still there.
    Lease = 12,
    /// A call for ephemeral entities to be sent again.
    Refresh = 13,
    /// A tracker's records. It repeats them itself, so nobody asks for one that was lost.
    Report = 14,
    /// Says that the key which seals it has been replaced.
    Retired = 15,
    /// A call for someone to say hello.
    Seek = 16,
    /// A sign of life.
    Hello = 17,
    /// A call for the time.
    Probe = 18,
    /// The answer to a probe.
    Answer = 19,
    /// The timekeeper's hello, twice a second.
    Tick = 20,
    /// A tracker's call for a sponsor, which answers as if to a probe.
    Hail = 21,
    /// A tracker's path and keys for one entity.
    Enlist = 22,
    /// That entity's id and group, and how its registers stand.
    Grant = 23,
    /// The entities or duties that the sender asks for, holds or has let go of.
    Grab = 24,
    /// Messages, numbered in a lane. With none, it is a call for a receipt.
    Mail = 25,
    /// A receipt for mail, a call for an entity's owner, or the answer to that.
    Notice = 26,
    /// A tracker's call for its next message, or that message.
    Delivery = 27,
    /// Part of an RTP packet of sound. Its group is [one for media](super::Medium::beside).
    Audio = 28,
    /// The same for pictures.
    Video = 29,
}

impl Class {
    /// Whether the class may be used between peers that do not yet share a clock.
    pub fn is_handshake(self) -> bool {
        (Self::Seek..=Self::Hail).contains(&self)
    }
}

/// The authenticated but unencrypted start of a datagram: all that a proxy needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// What the datagram carries.
    pub class: Class,
    /// The world that it belongs to.
    pub world: WorldTag,
    /// A hint of the world's key, or zero if it is open.
    pub key_id: u8,
    /// The group that it concerns.
    pub group: GroupId,
    /// Who sent it.
    pub sender: Incarnation,
    /// Whom it is for, unless that is the whole group. A proxy stands for many at one address.
    pub recipient: Option<Ssrc>,
    /// 48 bits. Updates are numbered per group; all other classes share one count.
    pub sequence: u64,
    /// The low 16 bits of the sender's epoch, or zero if it has none yet.
    pub epoch_tag: u16,
    /// World time at sending. Only the low 48 bits travel: see [`Header::time_near`].
    pub time: WorldTime,
}

impl Header {
    /// The size of a header with a group and a recipient.
    pub const MAX_LEN: usize = 39;

    /// The size of a header for everyone in this group.
    pub fn len_in(group: GroupId) -> usize {
        if group == GroupId::WORLD { 30 } else { 35 }
    }

    /// Where the body starts.
    pub fn size(&self) -> usize {
        Self::len_in(self.group) + self.recipient.map_or(0, |_| 4)
    }

    /// Reads the header at the start of a datagram.
    pub fn read(datagram: &[u8]) -> Result<Self, DropReason> {
        Self::read_or(datagram, None)
    }

    /// Like [`read`](Self::read), but a class from a later release reads as `unknown`, if given.
    pub fn read_or(datagram: &[u8], unknown: Option<Class>) -> Result<Self, DropReason> {
        let mut reader = Reader(datagram);
        let mut field = |len| reader.big_endian(len).unwrap_or(0);
        let (first, second) = (field(1) as u8, field(1) as u8);
        let (sequence_low, time_low, sender_low) = (field(2), field(4), field(4));
        let (world, version) = (WorldTag(field(4) as u32), field(1) as u8);
        let class = (second & !IN_GROUP).checked_sub(FIRST_PAYLOAD_TYPE);
        let common = (first & !ADDRESSED, class, version, datagram.len());
        let (RTP_V2, Some(class), 1.., COMMON_LEN..) = common else {
            return Err(DropReason::Foreign);
        };
        if version > VERSION {
            return Err(DropReason::NewerVersion);
        }
        let in_group = second & IN_GROUP != 0;
        let header = Self {
            class: Class::from_number(class).or(unknown).ok_or(DropReason::UnknownClass)?,
            world,
            key_id: field(1) as u8,
            sender: Incarnation(field(4) << 32 | sender_low),
            sequence: field(4) << 16 | sequence_low,
            time: WorldTime::from_micros(field(2) << 32 | time_low),
            epoch_tag: field(2) as u16,
            group: GroupId::from_number(if in_group { field(5) } else { 0 }),
            recipient: (first & ADDRESSED != 0).then(|| Ssrc(field(4) as u32)),
        };
        let is_whole = datagram.len() >= header.size();
        let is_sound = is_whole && in_group == (header.group != GroupId::WORLD);
        is_sound.then_some(header).ok_or(DropReason::Foreign)
    }

    /// The world tag of any datagram, which stands in the same place in every version. It tells a
    /// newer peer of this world from another application's RTP.
    pub fn world_of(datagram: &[u8]) -> Option<WorldTag> {
        let tag = datagram.get(12..)?.first_chunk()?;
        Some(WorldTag(u32::from_be_bytes(*tag)))
    }

    /// The header's bytes.
    pub fn to_bytes(&self) -> heapless::Vec<u8, { Self::MAX_LEN }> {
        let in_group = self.group != GroupId::WORLD;
        let payload_type = FIRST_PAYLOAD_TYPE + self.class as u8;
        let time = self.time.as_micros();
        let mut out = heapless::Vec::new();
        let first = RTP_V2 | self.recipient.map_or(0, |_| ADDRESSED);
        out.append(&[first, payload_type | if in_group { IN_GROUP } else { 0 }]);
        out.put_big_endian(self.sequence, 2);
        out.put_big_endian(time, 4);
        out.put_big_endian(self.sender.0, 4);
        out.put_big_endian(self.world.0.into(), 4);
        out.append(&[VERSION, self.key_id]);
        out.put_big_endian(self.sender.0 >> 32, 4);
        out.put_big_endian(self.sequence >> 16, 4);
        out.put_big_endian(time >> 32, 2);
        out.put_big_endian(self.epoch_tag.into(), 2);
        if in_group {
            out.put_big_endian(self.group.to_number(), 5);
        }
        if let Some(Ssrc(recipient)) = self.recipient {
            out.put_big_endian(recipient.into(), 4);
        }
        out
    }

    /// The whole time of sending: the one nearest to `now` that ends in the header's 48 bits.
    pub fn time_near(&self, now: WorldTime) -> WorldTime {
        let ahead = self.time.as_micros().wrapping_sub(now.as_micros()) & LOW_48;
        let signed = (ahead << 16).cast_signed() >> 16;
        WorldTime::from_micros(now.as_micros().saturating_add_signed(signed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(group: GroupId) -> Header {
        Header {
            class: Class::Repair,
            world: WorldTag(0xa1a2_a3a4),
            key_id: 7,
            group,
            sender: Incarnation(0x1112_1314_1516_1718),
            recipient: None,
            sequence: 0x2122_2324_2526,
            epoch_tag: 0x4142,
            time: WorldTime::from_micros(0x3132_3334_3536),
        }
    }

    #[test]
    fn the_first_twelve_bytes_are_rtp() {
        let bytes = header(GroupId::WORLD).to_bytes();
        let rtp = [0x80, 99, 0x25, 0x26, 0x33, 0x34, 0x35, 0x36, 0x15, 0x16, 0x17, 0x18];
        assert_eq!(bytes[..12], rtp);
        assert_eq!(Header::world_of(&bytes), Some(WorldTag(0xa1a2_a3a4)));
    }

    #[test]
    fn headers_round_trip_and_no_prefix_reads() {
        for group in [GroupId::WORLD, GroupId::from_number(0x51_5253_5455)] {
            for recipient in [None, Some(Ssrc(0x6162_6364))] {
                let header = Header { recipient, ..header(group) };
                let bytes = header.to_bytes();
                assert_eq!(bytes.len(), header.size());
                assert_eq!(Header::read(&bytes), Ok(header));
                assert!((0..bytes.len()).all(|len| Header::read(&bytes[..len]).is_err()));
            }
        }
    }

    #[test]
    fn time_unwraps_in_both_directions() {
        let at = |micros| Header {
            time: WorldTime::from_micros(micros & LOW_48),
            ..header(GroupId::WORLD)
        };
        for (sent, now) in [((1 << 48) + 5, (1 << 48) - 5), ((1 << 48) - 5, 1 << 48)] {
            let time = at(sent).time_near(WorldTime::from_micros(now));
            assert_eq!(time.as_micros(), sent);
        }
    }
}
