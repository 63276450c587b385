//! Reading a datagram of an open world, and writing again each part that reads.

use std::fmt::Debug;

use dive_core::wire::*;
use dive_core::{DropReason, WorldTime};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Says whether a datagram is well formed, and panics if any of it reads back differently.
pub fn round_trip(datagram: &[u8], now: WorldTime) -> Result<(), DropReason> {
    let header = Header::read(datagram)?;
    let (clear, body) = datagram.split_at(header.size());
    assert_eq!(header.to_bytes(), clear);
    assert_eq!(Header::world_of(datagram), Some(header.world));

    let reader = &mut Reader(body);
    // The input chooses where the writer runs out of room.
    let limit = header.world.0 as usize % 2048;
    let (sender, time) = (header.sender, header.time_near(now));
    Ok(match header.class {
        Class::Update | Class::Report => records(body, Origin { sender, time }, limit),
        Class::Beacon => control::<Beacon>(reader).map(drop),
        Class::Request => control::<Request>(reader).map(drop),
        Class::Repair => match control(reader)? {
            Repair { origin: sender, remains: Remains::Winners { time, .. } } => {
                records(reader.0, Origin { sender, time }, limit)
            }
            Repair { .. } => Ok(()),
        },
        Class::Digest => control::<Digest>(reader).map(drop),
        Class::Query => control::<Query>(reader).and_then(|_| sections(reader)),
        Class::Fragment => match control(reader)? {
            Fragment { parcel: ParcelId::Letter(_), len, offset: 0 }
                if len as usize == reader.0.len() =>
            {
                Letter::check(reader.0).map(drop)
            }
            Fragment { parcel, len, offset: 0 } if len as usize == reader.0.len() => {
                if let ParcelId::Reply(_) = parcel {
                    sections(reader)?;
                }
                records(reader.0, Origin::of_parcel(sender), limit)
            }
            _ => Ok(()),
        },
        Class::Want => control::<Want>(reader).map(drop),
        Class::Flush => control::<Flush>(reader).map(drop),
        Class::Confirm => control::<Confirm>(reader).map(drop),
        Class::Ping => control::<Ping>(reader).map(drop),
        Class::Pong => control::<Pong>(reader).map(drop),
        Class::Lease => control::<Lease>(reader).map(drop),
        Class::Refresh => control::<Refresh>(reader).map(drop),
        Class::Seek | Class::Retired => Ok(()),
        Class::Hello | Class::Tick => control::<Standing>(reader).map(drop),
        Class::Probe | Class::Hail => control::<Probe>(reader).map(drop),
        Class::Answer => control::<Answer>(reader).map(drop),
        Class::Enlist => keyed::<Enlist<'_>, Enlisted<'_>>(body, &mut Vec::new()),
        Class::Grant => keyed::<Grant, Granted<'_>>(body, &mut Vec::new()),
        Class::Grab => keyed::<GripKind, Grip>(body, &mut Vec::new()),
        Class::Mail => keyed::<Mail, Piece<'_>>(body, &mut Vec::new()),
        Class::Notice => control::<Notice>(reader).map(drop),
        Class::Delivery => control::<Collect>(&mut reader.clone()).map(drop).or_else(|_| {
            control::<Handover>(reader).and_then(|_| Letter::check(reader.0)).map(drop)
        }),
        Class::Audio | Class::Video => {
            control::<Slice>(reader).and_then(|_| Caption::read(reader.0).map(drop))
        }
        class => panic!("the fuzzer has not been taught {class:?}"),
    }?)
}

fn control<T>(reader: &mut Reader<'_>) -> Result<T, Malformed>
where
    T: Serialize + DeserializeOwned + Debug,
{
    let body: T = reader.take()?;
    let mut bytes = Vec::new();
    bytes.put(&body);
    let mut again = Reader(&bytes);
    assert_eq!(format!("{:?}", again.take::<T>()), format!("Ok({body:?})"));
    assert!(again.is_empty());
    Ok(body)
}

/// A head, and then keys to the end. Both borrow, so they are written to the caller's `bytes`.
fn keyed<'a, H, K>(body: &'a [u8], bytes: &'a mut Vec<u8>) -> Result<(), Malformed>
where
    H: Serialize + Deserialize<'a> + Debug,
    K: Serialize + Deserialize<'a> + Debug,
{
    let read = |body: &'a [u8]| {
        let mut reader = Reader(body);
        let head: H = reader.take()?;
        let keys = std::iter::from_fn(|| (!reader.is_empty()).then(|| reader.take::<K>()));
        Ok::<_, Malformed>((head, keys.collect::<Result<Vec<_>, _>>()?))
    };
    let first = read(body)?;
    bytes.put(&first.0);
    first.1.iter().for_each(|key| bytes.put(key));
    assert_eq!(format!("{:?}", read(bytes)), format!("Ok({first:?})"));
    Ok(())
}

fn sections(reader: &mut Reader<'_>) -> Result<(), Malformed> {
    let (mut read, mut bytes, mut again) = (Vec::new(), Vec::new(), Vec::new());
    let verdict = Section::read_all(reader, |section| read.push(section));
    Section::write_all(&read, &mut bytes);
    assert_eq!(Section::read_all(&mut Reader(&bytes), |section| again.push(section)), Ok(()));
    assert_eq!(again, read);
    verdict
}

fn records(body: &[u8], origin: Origin, limit: usize) -> Result<(), Malformed> {
    let mut read = Vec::new();
    let verdict = read_records(body, origin, |record| read.push(record));
    assert_eq!(rewrite(&read, origin, MAX_PARCEL), read.len());
    rewrite(&read, origin, limit);
    for record in read {
        if let Record::Write(Write { change: Change::Pose(position, rotation), .. }) = record {
            assert!(position.is_none_or(|position| position.metres().is_finite()));
            let usable = |q: dive_core::Quat| q.is_finite() && q.to_array() != [0.0; 4];
            assert!(rotation.is_none_or(|rotation| usable(rotation.quaternion())));
        }
    }
    verdict
}

/// Checks that the records which fit in `limit` read back, and returns how many did.
fn rewrite(records: &[Record<'_>], origin: Origin, limit: usize) -> usize {
    let mut bytes = Vec::new();
    let mut writer = RecordWriter::new(&mut bytes, limit, origin);
    let kept: Vec<_> = records.iter().copied().filter(|r| writer.record(r).is_ok()).collect();
    drop(writer);
    assert!(bytes.len() <= limit);
    let mut again = Vec::new();
    assert_eq!(read_records(&bytes, origin, |record| again.push(record)), Ok(()));
    assert_eq!(again, kept);
    kept.len()
}
