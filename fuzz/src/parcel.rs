//! The sections that queries and replies carry, and the fragments that parcels travel in.

use std::ops::Range;

use arbitrary::Arbitrary;
use dive_core::wire::*;

use crate::message::{Body, ROOM, body};
use crate::words::{Number, Seldom, Size};

/// A section, which takes a share of what the ones before it have left.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Part {
    gap: Seldom<(u8, u8)>,
    /// `None` takes it all.
    len: Option<(u8, u8)>,
    fingerprint: Number,
    weight: Number,
}

pub(crate) fn write_parts(parts: &[Part], mut left: Range<u128>, out: &mut Vec<u8>) {
    let share = |of: &Range<u128>, (halvings, less): (u8, u8)| {
        // Halves reach the kinds of state, and slivers single entities.
        let halvings = if halvings < 128 { halvings % 4 } else { halvings - 128 };
        ((of.end - of.start) >> halvings).saturating_sub(u128::from(less) << 30)
    };
    let sections = parts.iter().take(20).filter_map(|part| {
        left.start += part.gap.0.map_or(0, |gap| share(&left, gap));
        let range = left.start..left.start + share(&left, part.len.unwrap_or_default());
        left.start = range.end;
        let summary =
            Summary { fingerprint: part.fingerprint.near(0), weight: part.weight.near(0) };
        (!range.is_empty()).then_some(Section { range, summary })
    });
    Section::write_all(&sections.collect::<Vec<_>>(), out);
}

/// How a parcel's fragments travel. Sending a message again can fill the holes.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Delivery {
    padding: Size,
    len: Number,
    offset: Number,
    /// A bit for each of every eight fragments.
    lost: Seldom<u8>,
    backwards: bool,
}

impl Delivery {
    /// Pads a parcel with a run of an unknown kind, and returns the length to claim.
    pub(crate) fn pad(self, bytes: &mut Vec<u8>) -> u32 {
        bytes.put(&(99u8, self.padding.bytes()));
        bytes.resize(bytes.len() + self.padding.bytes(), 0);
        self.len.near(bytes.len() as u64) as u32
    }

    pub(crate) fn fragments(self, parcel: ParcelId, len: u32, bytes: &[u8]) -> Vec<Body> {
        let lost = self.lost.0.unwrap_or(0);
        let kept = bytes.chunks(ROOM).enumerate().filter(|(n, _)| lost >> (n % 8) & 1 == 0);
        let fragments = kept.map(|(n, chunk)| {
            let offset = self.offset.near((n * ROOM) as u64) as u32;
            let (class, mut bytes) = body(Class::Fragment, &Fragment { parcel, len, offset });
            bytes.extend_from_slice(chunk);
            (class, bytes)
        });
        let mut fragments: Vec<_> = fragments.collect();
        if self.backwards {
            fragments.reverse();
        }
        fragments
    }
}
