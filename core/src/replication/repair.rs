//! Answering requests with whatever the lost updates still win.

use alloc::vec::Vec;

use crate::transport::{Entry, Envelope, Journal, Reach, Source, Transport};
use crate::wire::{
    Buffer, Class, Crowd, Full, Origin, Record, RecordWriter, Repair, Request, read_records,
};
use crate::world::World;
use crate::{GroupId, Instant};

/// Bounds the work of one repair when everything in it has been overwritten.
const MAX_MERGED: usize = 64;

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
        let due = net.now + distance.scaled(2.5) + net.dice.backoff(Reach { distance, crowd });
        return net.heard.on_request((net.now, distance), stream, &request.missing, due);
    }
    let alone_with_asker = crowd <= Crowd::of(2);
    let due = if alone_with_asker { net.now } else { net.now + distance };
    net.sent.on_request((net.now, distance), stream, &request.missing, due);

    let oldest = net.sent.oldest(group).unwrap_or(next_number);
    if let Some(first) = request.missing.first().filter(|first| first.start < oldest) {
        let (origin, covers) = (net.me, (first.start..oldest).into());
        let forgotten = Repair { origin, covers, time: None, thinned: true };
        net.post.send(Envelope::to_group(Class::Repair, group), &forgotten);
    }
}

/// Drops plans to repair what another peer just has.
pub(super) fn on_repair(net: &mut Transport, group: GroupId, repair: &Repair) {
    let journal = if repair.origin == net.me { &mut net.sent } else { &mut net.heard };
    journal.on_repair((group, repair.origin), &repair.covers.range(), net.now);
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
    let (covers, time) = (numbers.into(), Some(origin.time));
    body.put(&Repair { origin: origin.sender, covers, time, thinned });
    body.extend_from_slice(records);
    (body.len() <= room(group)).then(|| Envelope::to_group(Class::Repair, group))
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
