//! Answering requests with whatever the lost updates still win.

use alloc::vec::Vec;
use core::ops::Range;

use crate::transport::{Entry, Envelope, Journal, Reach, Source, Transport};
use crate::wire::{
    Buffer, Class, Crowd, Extents, Full, Origin, Record, RecordWriter, Remains, Repair, Request,
    read_records,
};
use crate::world::World;
use crate::{Duration, GroupId, Incarnation, Instant};

/// Bounds the work of one repair when everything in it has been overwritten.
const MAX_MERGED: usize = 64;
/// How long an origin may take to read a request, as while it writes a frame or waits for a core.
const ORIGIN_BUSY: Duration = Duration::from_millis(5);

/// Plans a repair. The origin waits one distance, which lets a holder much nearer to the asker go
/// first. Other holders wait until the origin's repair would have reached them, then back off.
pub(super) fn on_request(
    net: &mut Transport,
    (group, next_number): (GroupId, u64),
    (source, crowd): (&Source, Crowd),
    request: &Request,
) {
    let (stream, distance) = ((group, request.origin), source.distance);
    if request.origin != net.me {
        let origin_first = distance.scaled(2.5).max(ORIGIN_BUSY);
        let due = net.now + origin_first + net.dice.backoff(Reach { distance, crowd });
        return net.heard.on_request((net.now, distance), stream, &request.missing, due);
    }
    let alone_with_asker = crowd <= Crowd::of(2);
    let due = if alone_with_asker { net.now } else { net.now + distance };
    net.sent.on_request((net.now, distance), stream, &request.missing, due);

    let oldest = net.sent.oldest(group).unwrap_or(next_number);
    if let Some(first) = request.missing.first().filter(|first| first.start < oldest) {
        let remains = Remains::Forgotten((first.start..oldest).into());
        net.post
            .send(Envelope::to_group(Class::Repair, group), &Repair { origin: net.me, remains });
    }
}

/// Drops plans to repair what another peer just has.
pub(super) fn on_repair(net: &mut Transport, stream: (GroupId, Incarnation), numbers: &Range<u64>) {
    let journal = if stream.1 == net.me { &mut net.sent } else { &mut net.heard };
    journal.on_repair(stream, numbers, net.now);
}

pub(crate) fn deadline(net: &Transport) -> Instant {
    net.sent.deadline().min(net.heard.deadline())
}

/// Writes the body of the next repair that is due.
pub(crate) fn next_repair(
    world: &World,
    net: &mut Transport,
    body: &mut Vec<u8>,
) -> Option<Envelope> {
    while deadline(net) <= net.now {
        body.clear();
        if let Some(envelope) = repair_first_due(world, net, body) {
            return Some(envelope);
        }
    }
    None
}

fn repair_first_due(world: &World, net: &mut Transport, body: &mut Vec<u8>) -> Option<Envelope> {
    let room = |group| net.link.room(group);
    let journal = if net.sent.deadline() <= net.now { &mut net.sent } else { &mut net.heard };
    let (mut original, mut records) = (Vec::new(), Vec::new());
    let Entry { group, origin, mut numbers, mut thinned } =
        journal.peek_due(net.now, &mut original)?;
    let limit = room(group) - Repair::MAX_LEN;
    journal.pop_due(net.now);

    let mut writer = RecordWriter::new(&mut records, limit, origin);
    let filtered = write_winners(world, (&original, origin), &mut writer, &mut thinned);
    match filtered {
        Ok(Stands::InDoubt) => return None,
        Ok(Stands::WithOthers) if writer.is_empty() => {
            let remains = gather_beaten(world, journal, (group, origin.sender), numbers, net.now);
            body.put(&Repair { origin: origin.sender, remains });
            return Some(Envelope::to_group(Class::Repair, group));
        }
        Ok(Stands::WithOthers) => {
            let from = (group, origin, numbers.end);
            numbers.end =
                merge_following(world, journal, from, net.now, (&mut writer, &mut thinned));
        }
        _ => {}
    }
    drop(writer);
    // Leaving records out can, rarely, make the rest longer. The original is a repair too.
    let records = if filtered.is_ok() { &records } else { &original };
    let remains = Remains::Winners { covers: numbers.into(), time: origin.time, thinned };
    body.put(&Repair { origin: origin.sender, remains });
    body.extend_from_slice(records);
    (body.len() <= room(group)).then(|| Envelope::to_group(Class::Repair, group))
}

/// Adds to `first` the next due entries of its stream, for as long as nothing in them wins. In a
/// flood of poses, that answers a whole request.
fn gather_beaten(
    world: &World,
    journal: &mut Journal,
    stream: (GroupId, Incarnation),
    first: Range<u64>,
    now: Instant,
) -> Remains {
    let (mut extents, mut last, mut original) = (Extents::new(), first, Vec::new());
    for _ in 0..MAX_MERGED {
        let Some(next) = journal.peek_due(now, &mut original) else {
            break;
        };
        let mut beaten = (next.group, next.origin.sender) == stream;
        let read = read_records(&original, next.origin, |record| {
            beaten = beaten
                && matches!(record, Record::Write(write) if world.still_wins(&write) == Some(false));
        });
        if !beaten || read.is_err() || extents.len() + 1 == extents.capacity() {
            break;
        }
        journal.pop_due(now);
        if next.numbers.start == last.end {
            last.end = next.numbers.end;
        } else {
            extents.extend([core::mem::replace(&mut last, next.numbers).into()]);
        }
    }
    extents.extend([last.into()]);
    Remains::Beaten(extents)
}

/// Adds the due entries that continue from `end` for as long as they fit, and returns the new end.
fn merge_following(
    world: &World,
    journal: &mut Journal,
    (group, origin, mut end): (GroupId, Origin, u64),
    now: Instant,
    (writer, thinned): (&mut RecordWriter<'_, Vec<u8>>, &mut bool),
) -> u64 {
    let mut original = Vec::new();
    for _ in 0..MAX_MERGED {
        let Some(next) = journal.peek_due(now, &mut original) else {
            break;
        };
        let continues =
            (next.group, next.origin.sender, next.numbers.start) == (group, origin.sender, end);
        let add = |writer: &mut RecordWriter<'_, _>| match write_winners(
            world,
            (&original, next.origin),
            writer,
            thinned,
        ) {
            Ok(Stands::WithOthers) => Ok(()),
            _ => Err(Full),
        };
        if !continues || writer.all_or_none(add).is_err() {
            break;
        }
        journal.pop_due(now);
        *thinned |= next.thinned;
        end = next.numbers.end;
    }
    end
}

/// How an update may be repaired.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stands {
    WithOthers,
    /// It announces a parcel, of which nobody should hear twice.
    Alone,
    /// Not by this peer, which cannot tell what still wins. No digest would make up for an
    /// ephemeral entity's write that was wrongly left out.
    InDoubt,
}

fn write_winners(
    world: &World,
    (records, origin): (&[u8], Origin),
    writer: &mut RecordWriter<'_, Vec<u8>>,
    thinned: &mut bool,
) -> Result<Stands, Full> {
    let mut result = Ok(Stands::WithOthers);
    let read = read_records(records, origin, |record| {
        result = result.and_then(|stands| match record {
            Record::Write(write) => match world.still_wins(&write) {
                Some(true) => writer.record(&record).map(|()| stands),
                Some(false) => {
                    *thinned = true;
                    Ok(stands)
                }
                None => Ok(Stands::InDoubt),
            },
            Record::Parcel { .. } => writer.record(&record).map(|()| stands.max(Stands::Alone)),
            // Its contents are coded against this origin, so only the original will do.
            Record::Deflated(_) => Err(Full),
            _ => writer.record(&record).map(|()| stands),
        });
    });
    read.map_err(|_| Full).and(result)
}
