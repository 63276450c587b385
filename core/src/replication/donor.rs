//! Replying to queries. A donor keeps no record of a pull, so the asker can change donors freely.

use alloc::vec::Vec;
use core::ops::Range;

use miniz_oxide::deflate::compress_to_vec_zlib;

use crate::wire::{MAX_INFLATED, MAX_PARCEL, Origin, Record, RecordWriter, Section};
use crate::world::Survey;

/// About how much one reply carries.
pub(super) const CHUNK: u64 = 64 << 10;
/// A section this light costs less to send than to narrow further.
const LEAF: u64 = 512;
const FAN_OUT: u64 = 16;
/// Less than this does not compress.
const WORTH_COMPRESSING: usize = 128;

/// What to say about the sections of a query.
#[derive(Default)]
pub(super) struct Reply {
    /// Whether the replicas differ in any of them.
    pub(super) differs: bool,
    /// About how many bytes `contents` holds.
    pub(super) weight: u64,
    /// Ranges for the asker to compare in its turn.
    narrowed: Vec<Section>,
    /// Ranges to send whole.
    contents: Vec<Range<u128>>,
}

impl Reply {
    pub(super) fn consider(&mut self, survey: &mut Survey<'_>, theirs: Section) {
        let summary = survey.summarise(&theirs.range);
        let differs = summary.fingerprint != theirs.summary.fingerprint;
        self.differs |= differs;
        if !differs || summary.weight == 0 {
            return;
        }
        let ours = Section { range: theirs.range, summary };
        // An asker that lacks a third or more gains little by narrowing, and a joiner nothing.
        let lacks_much = theirs.summary.weight <= summary.weight / 3 * 2;
        let limit = if lacks_much { CHUNK } else { LEAF };
        if summary.weight > limit {
            let parts = (summary.weight + summary.weight / 4).div_ceil(limit);
            let parts = survey.split(&ours, parts.min(FAN_OUT));
            if parts.len() > 1 {
                return self.narrowed.extend(parts);
            }
        }
        if self.weight >= CHUNK {
            return self.narrowed.push(ours);
        }
        self.weight += summary.weight;
        self.contents.push(ours.range);
    }

    pub(super) fn write(&self, survey: &mut Survey<'_>, origin: Origin) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.weight as usize + 64);
        Section::write_all(&self.narrowed, &mut bytes);
        let mut writer = RecordWriter::new(&mut bytes, MAX_PARCEL, origin);
        let mut write = |poses: bool, writer: &mut RecordWriter<'_, Vec<u8>>| {
            let mut fits = Ok(());
            for range in &self.contents {
                survey.records(range, poses, |record| {
                    fits = fits.and_then(|()| writer.record(record))
                });
            }
            fits
        };
        let mut rest = Vec::new();
        let compressible = write(false, &mut RecordWriter::new(&mut rest, MAX_INFLATED, origin));
        let fits = write(true, &mut writer).and_then(|()| {
            if compressible.is_ok() && rest.len() >= WORTH_COMPRESSING {
                writer.record(&Record::Deflated(&compress_to_vec_zlib(&rest, 1)))
            } else {
                write(false, &mut writer)
            }
        });
        debug_assert!(fits.is_ok(), "a parcel holds a chunk and the largest value");
        drop(writer);
        bytes
    }
}
