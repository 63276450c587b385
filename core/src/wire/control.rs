//! The bodies of every class but updates, in postcard's format.
//!
//! Readers ignore bytes after the fields that they know, except where a body ends in content.

use core::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Malformed, le64};
use crate::{Incarnation, Instant, WorldTime};

/// One founding of a world's clock. Zero stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Epoch(#[serde(with = "le64")] pub u64);

impl Epoch {
    /// The part that every header shows.
    pub fn tag(self) -> u16 {
        self.0 as u16
    }
}

/// Proof that a peer can receive at the address that it sends from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cookie(#[serde(with = "le64")] pub u64);

/// An estimate of a group's size: its natural logarithm, in sixteenths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Crowd(pub u8);

/// A range of sequence numbers or of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// The first.
    pub start: u64,
    /// How many.
    pub len: u32,
}

impl Extent {
    /// The extent as a range.
    pub fn range(self) -> Range<u64> {
        self.start..self.start.saturating_add(self.len.into())
    }
}

impl From<Range<u64>> for Extent {
    fn from(range: Range<u64>) -> Self {
        let len = (range.end - range.start).try_into().unwrap_or(u32::MAX);
        let start = range.start;
        Self { start, len }
    }
}

/// As many extents as are sure to fit the smallest datagram.
pub type Extents = heapless::Vec<Extent, 32>;

/// The body of [`Class::Beacon`](super::Class::Beacon).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Beacon {
    /// The number that the sender's next update will have.
    pub next: u64,
}

/// The body of [`Class::Request`](super::Class::Request).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Whose updates were lost.
    pub origin: Incarnation,
    /// Which.
    pub missing: Extents,
}

/// The start of [`Class::Repair`](super::Class::Repair).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repair {
    /// Whose updates this stands for.
    pub origin: Incarnation,
    /// Which, and what is left of them.
    pub remains: Remains,
}

/// What is left of some lost updates.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "it lives on the stack, and there may be no heap")]
pub enum Remains {
    /// The records that follow.
    Winners {
        /// The updates.
        covers: Extent,
        /// The time that the records are coded against.
        time: WorldTime,
        /// Whether beaten writes were left out. What beat them may not have arrived yet, so such
        /// a repair is no ground for confirming a flush.
        thinned: bool,
    },
    /// Nothing: every write in these has been beaten.
    Beaten(Extents),
    /// Even the origin has forgotten these, so nobody need ask again.
    Forgotten(Extent),
}

impl Repair {
    /// The most that this takes for one update, which is what updates leave unused.
    pub const MAX_LEN: usize = 8 + 7 + 1 + 10 + 1;
}

/// The body of [`Class::Digest`](super::Class::Digest).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Digest {
    /// Registers stamped later than this are left out, since they may still be on their way.
    pub cutoff: WorldTime,
    /// The fingerprint of everything else.
    #[serde(with = "le64")]
    pub fingerprint: u64,
    /// How many times the next interval is doubled.
    pub doublings: u8,
    /// The sender's estimate of the group's size.
    pub crowd: Crowd,
}

/// What a replica holds in some range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The wrapping sum of the hashes of its registers and deaths.
    #[serde(with = "le64")]
    pub fingerprint: u64,
    /// About how many bytes it would take to send.
    pub weight: u64,
}

impl core::ops::AddAssign for Summary {
    fn add_assign(&mut self, other: Self) {
        self.fingerprint = self.fingerprint.wrapping_add(other.fingerprint);
        self.weight += other.weight;
    }
}

/// A summarised range of the 128-bit space in which replicas lay out their state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// Where it is.
    pub range: Range<u128>,
    /// What is there.
    pub summary: Summary,
}

/// A section as it travels: after a gap from the one before, in numbers that end in many zeros.
#[derive(Serialize, Deserialize)]
struct CodedSection {
    gap: (u8, u128),
    len: (u8, u128),
    summary: Summary,
}

impl Section {
    /// The most that one section takes.
    pub const MAX_LEN: usize = 20 + 20 + 8 + 10;

    /// Appends a list of sections, which must be in order and not overlap.
    pub fn write_all(sections: &[Self], out: &mut impl super::Buffer) {
        let shifted = |n: u128| (n.trailing_zeros() as u8 % 128, n >> (n.trailing_zeros() % 128));
        out.put(&sections.len());
        let mut end = 0;
        for Self { range, summary } in sections {
            out.put(&CodedSection {
                gap: shifted(range.start - end),
                len: shifted(range.end - range.start),
                summary: *summary,
            });
            end = range.end;
        }
    }

    /// Hands each section of a list to `visit`.
    pub fn read_all(
        reader: &mut super::Reader<'_>,
        mut visit: impl FnMut(Self),
    ) -> Result<(), Malformed> {
        let after = |start: u128, (shift, n): (u8, u128)| {
            let step = n.checked_shl(shift.into());
            step.and_then(|step| start.checked_add(step)).ok_or(Malformed::Limit)
        };
        let mut end = 0;
        for _ in 0..reader.take::<u16>()? {
            let CodedSection { gap, len, summary } = reader.take()?;
            let start = after(end, gap)?;
            end = after(start, len)?;
            if start == end {
                return Err(Malformed::Limit);
            }
            let range = start..end;
            visit(Self { range, summary });
        }
        Ok(())
    }
}

/// The start of [`Class::Query`](super::Class::Query). The asker's sections follow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    /// Names the parcel that the reply comes in.
    pub number: u64,
    /// From the donor's answer to a probe.
    pub cookie: Cookie,
    /// Registers stamped later than this are left out.
    pub cutoff: WorldTime,
    /// Whether the donor should pull in turn if it finds a difference.
    pub mutual: bool,
}

/// Which parcel, of those between two peers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ParcelId {
    /// The one that its sender announced under this number in an update.
    Announced(u64),
    /// The reply to the query of this number.
    Reply(u64),
    /// The one that holds its sender's message of this nonce.
    Letter(u64),
}

/// The start of [`Class::Fragment`](super::Class::Fragment). The bytes follow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fragment {
    /// Which parcel.
    pub parcel: ParcelId,
    /// The whole parcel's size.
    pub len: u32,
    /// Where in it the bytes belong.
    pub offset: u32,
}

/// The body of [`Class::Want`](super::Class::Want).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Want {
    /// Who is sending the parcel.
    pub origin: Incarnation,
    /// Which parcel.
    pub parcel: ParcelId,
    /// The bytes to send again. None at all says that a reply has arrived whole.
    pub missing: Extents,
}

/// The body of [`Class::Flush`](super::Class::Flush).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flush {
    /// Tells this flush from the sender's earlier ones.
    pub number: u64,
    /// The first update not yet confirmed, or `None` if the whole replica must be held.
    pub first: Option<u64>,
    /// The number that the sender's next update will have.
    pub next: u64,
    /// Whether only a store may confirm it, once it has the writes on disk.
    pub stored: bool,
}

/// The body of [`Class::Confirm`](super::Class::Confirm).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confirm {
    /// Who flushed.
    pub origin: Incarnation,
    /// Which flush.
    pub number: u64,
}

/// The body of [`Class::Ping`](super::Class::Ping).
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ping {
    /// The sender's own clock, to be echoed.
    pub sent: Instant,
    /// How many bytes it had sent, to be echoed.
    pub bytes: u64,
    /// The member that should answer at once. The others answer only if it does not.
    pub asked: Option<Incarnation>,
}

/// The body of [`Class::Pong`](super::Class::Pong).
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pong {
    /// Who pinged.
    pub origin: Incarnation,
    /// From the ping.
    pub sent: Instant,
    /// From the ping.
    pub bytes: u64,
    /// How many microseconds the answer waited.
    pub held: u32,
}

/// The body of [`Class::Lease`](super::Class::Lease).
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lease {
    /// The sender's updates from this number on say all that there is about its entities.
    pub since: u64,
    /// The number that its next update will have.
    pub next: u64,
    /// How many ephemeral entities it has in the group.
    pub count: u32,
}

/// The body of [`Class::Refresh`](super::Class::Refresh).
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Refresh {
    /// Whose, or `None` for everyone's.
    pub owner: Option<Incarnation>,
}

/// What a peer is to the others, and the body of hellos and ticks.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Standing {
    /// The clock that it follows.
    pub epoch: Epoch,
    /// Whether it keeps that clock.
    pub keeper: bool,
    /// Whether it holds the whole group and is staying, so that others can catch up from it.
    pub serving: bool,
}

/// The body of [`Class::Probe`](super::Class::Probe).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    /// To be echoed, which a recording cannot do.
    #[serde(with = "le64")]
    pub nonce: u64,
}

impl Probe {
    /// As the byte after the nonce, it asks for a hello to the group as well as the answer.
    pub const ALOUD: u8 = 1;
}

/// The body of [`Class::Answer`](super::Class::Answer).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    /// The probe's nonce.
    #[serde(with = "le64")]
    pub nonce: u64,
    /// The whole of world time at sending.
    pub time: WorldTime,
    /// For the prober's queries.
    pub cookie: Cookie,
    /// What the sender is to the others.
    pub standing: Standing,
    /// The sender's estimate of the group's size.
    pub crowd: Crowd,
    /// How many peers' ephemeral entities it sees in the group, plus how many grabs.
    pub owners: u32,
}

impl Answer {
    /// As the byte after the last field, it says that the sender knows its replica to lack something.
    pub const PARTIAL: u8 = 1;
}
