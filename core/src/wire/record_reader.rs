//! Reading records.

use super::guarded::check_guarded;
use super::record::{CodedHome, CodedParent, Context, head, run};
use super::{
    Change, Home, Key, MAX_PARCEL, Malformed, Origin, Position, PositionFormat, Reader, Record,
    Rotation, RotationFormat, Write,
};
use crate::{EntityId, Precision, Stamp, WorldTime};

const EXACT_POSES: u8 = run::of_poses(Some(PositionFormat::F32), Some(RotationFormat::F32));
const TRACKER_POSES: u8 = run::of_poses(Precision::TRACKER.grid, Precision::TRACKER.packing);

/// Hands each record in `bytes` to `visit`, and stops at the first that is malformed. Runs of
/// unknown kinds are skipped.
#[inline]
pub fn read_records<'a>(
    bytes: &'a [u8],
    origin: Origin,
    mut visit: impl FnMut(Record<'a>),
) -> Result<(), Malformed> {
    let mut runs = Reader(bytes);
    let context = &mut Context::new(origin);
    while runs.0.first().is_some_and(|&kind| kind != run::PADDING) {
        let (kind, body): (u8, &[u8]) = runs.take()?;
        match kind {
            run::HOMES => read_spans(body, context, |reader, context| {
                let home = read_home(reader, context)?;
                write(context, Change::Home(home)).map(&mut visit)
            })?,
            run::KEYED => read_spans(body, context, |reader, context| {
                let (key, value): (Key<'_>, _) = reader.take()?;
                match context.id.is_guarded() {
                    true => check_guarded((context.id, context.stamp), key, value)?,
                    false => key.check(value)?,
                }
                write(context, Change::Keyed(key, value)).map(&mut visit)
            })?,
            run::DEATHS => read_spans(body, context, |reader, context| {
                let (first, more) = (context.id, reader.take()?);
                if !first.is_plain() || first.counter().checked_add(more).is_none() {
                    return Err(Malformed::Id);
                }
                visit(Record::Death {
                    first,
                    more,
                    time: context.stamp.time().min(WorldTime::LIMIT),
                });
                Ok(())
            })?,
            run::PARCEL => match Reader(body).take()? {
                (_, len) if len == 0 || len as usize > MAX_PARCEL => return Err(Malformed::Limit),
                (number, len) => visit(Record::Parcel { number, len }),
            },
            run::DEFLATED => visit(Record::Deflated(body)),
            // Spelt out, so that the commonest formats each get a loop with no choices in it.
            EXACT_POSES => read_poses(body, context, EXACT_POSES, &mut visit)?,
            TRACKER_POSES => read_poses(body, context, TRACKER_POSES, &mut visit)?,
            run::POSES.. => read_poses(body, context, kind, &mut visit)?,
            _ => {}
        }
    }
    Ok(())
}

#[inline(always)]
fn read_poses<'a>(
    body: &'a [u8],
    context: &mut Context,
    kind: u8,
    visit: &mut impl FnMut(Record<'a>),
) -> Result<(), Malformed> {
    let Some((position, rotation)) = pose_formats(kind) else {
        return Ok(());
    };
    read_spans(
        body,
        context,
        #[inline(always)]
        |reader, context| {
            let position = match position {
                Some(format) => Some(Position::read(reader, format)?),
                None => None,
            };
            let rotation = match rotation {
                Some(format) => Some(Rotation::read(reader, format)?),
                None => None,
            };
            visit(write(context, Change::Pose(position, rotation))?);
            Ok(())
        },
    )
}

/// The formats in a run of poses, if they are known and there is at least one.
#[inline(always)]
pub(super) fn pose_formats(kind: u8) -> Option<(Option<PositionFormat>, Option<RotationFormat>)> {
    let (position, rotation) = (kind >> 3 & 0xf, kind & 0x7);
    let formats = (PositionFormat::from_number(position), RotationFormat::from_number(rotation));
    let known = formats.0.is_some() == (position != 0) && formats.1.is_some() == (rotation != 0);
    (known && kind != run::POSES).then_some(formats)
}

#[inline(always)]
fn read_spans<'a>(
    body: &'a [u8],
    context: &mut Context,
    mut record: impl FnMut(&mut Reader<'a>, &mut Context) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    let mut reader = Reader(body);
    while !reader.is_empty() {
        for _ in 0..=read_head(&mut reader, context)? {
            record(&mut reader, context)?;
            context.step();
        }
    }
    Ok(())
}

/// Moves the context to a span's first record, and returns how many more there are.
#[inline]
fn read_head(reader: &mut Reader<'_>, context: &mut Context) -> Result<u8, Malformed> {
    let [flags] = reader.array()?;
    let mut creator = context.id.creator();
    if flags & head::CREATOR != 0 {
        creator = u64::from_le_bytes(reader.array()?);
    }
    let mut counter = context.counter_of(creator);
    if flags & head::COUNTER != 0 {
        counter = counter.wrapping_add_signed(reader.take()?);
    }
    let mut time = context.stamp.time().as_micros();
    if flags & head::TIME != 0 {
        time = time.wrapping_add_signed(reader.take()?);
    }
    let mut writer = context.stamp.writer();
    if flags & head::WRITER != 0 {
        writer = u32::from_le_bytes(reader.array()?);
    }
    context.id = EntityId::new(creator, counter);
    context.stamp = Stamp::new(WorldTime::from_micros(time), writer);
    Ok(flags & head::MORE)
}

#[inline(always)]
fn write<'a>(context: &Context, change: Change<'a>) -> Result<Record<'a>, Malformed> {
    let Context { id, stamp, .. } = *context;
    if !stamp.is_written() || stamp.time() > WorldTime::LIMIT {
        return Err(Malformed::Time);
    }
    let has_warrant = || id.is_guarded() && matches!(change, Change::Keyed(..));
    if !id.is_plain() && id != EntityId::ROOT && !has_warrant() {
        return Err(Malformed::Id);
    }
    Ok(Record::Write(Write { id, stamp, change }))
}

fn read_home<'a>(reader: &mut Reader<'a>, context: &mut Context) -> Result<Home<'a>, Malformed> {
    let coded: CodedHome<'a> = reader.take()?;
    let (id, last) = (context.id, context.parent);
    let parent = match coded.parent {
        CodedParent::Near(step) => {
            EntityId::new(last.creator(), last.counter().wrapping_add_signed(step))
        }
        CodedParent::Kin(counter) => EntityId::new(id.creator(), counter),
        CodedParent::Far(creator, counter) => EntityId::new(creator, counter),
    };
    (context.parent, context.order) = (parent, context.order.wrapping_add(coded.order_step));
    let home = Home { parent, order: context.order, name: coded.name };
    home.check(id).map(|()| home)
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use glam::{DVec3, Quat};

    use super::*;
    use crate::Incarnation;
    use crate::wire::{RecordWriter, RegisterKind};

    const ORIGIN: Origin = Origin { sender: Incarnation(77), time: WorldTime::from_micros(1_000) };

    fn read(bytes: &[u8]) -> Result<Vec<Record<'_>>, Malformed> {
        let mut records = Vec::new();
        read_records(bytes, ORIGIN, |record| records.push(record))?;
        Ok(records)
    }

    fn random_record(random: &mut oorandom::Rand32, counter: u32) -> Record<'static> {
        let mut draw = |n| random.rand_range(0..n);
        let id = EntityId::new(1 << 62 | u64::from(draw(9) / 8), counter + draw(9) / 8);
        let stamp =
            Stamp::new(WorldTime::from_micros(900 + u64::from(draw(9) / 8) * 300), draw(9) / 8);
        let precision = [Precision::EXACT, Precision::TRACKER][draw(9) as usize / 8];
        let position = Position::new(DVec3::splat(f64::from(draw(99)) / 4.0), precision).ok();
        let rotation = Rotation::new(Quat::from_rotation_y(draw(6) as f32), precision).ok();
        let change = match draw(40) {
            0 => return Record::Death { first: id, more: draw(500), time: stamp.time() },
            1 => return Record::Parcel { number: 9, len: 5_000 },
            2 => Change::Keyed(Key { kind: RegisterKind(200), name: "new" }, &[7; 150]),
            3 => Change::Pose(None, rotation),
            4..8 => Change::Home(Home {
                parent: [EntityId::ROOT, EntityId::new(1 << 62, 9_999)][draw(2) as usize],
                order: i64::from(draw(3)).wrapping_mul(i64::MAX),
                name: "ball",
            }),
            _ => Change::Pose(position, rotation),
        };
        Record::Write(Write { id, stamp, change })
    }

    #[test]
    fn whatever_fits_reads_back_and_nothing_passes_the_limit() {
        for seed in 0..500 {
            let mut random = oorandom::Rand32::new(seed);
            let limit = random.rand_range(0..3_000) as usize;
            let mut bytes = Vec::new();
            let mut writer = RecordWriter::new(&mut bytes, limit, ORIGIN);
            let kept: Vec<_> = (0..120)
                .map(|counter| random_record(&mut random, counter))
                .filter(|record| writer.record(record).is_ok())
                .collect();
            drop(writer);
            assert!(bytes.len() <= limit, "seed {seed}");
            assert_eq!(read(&bytes), Ok(kept), "seed {seed}");
        }
    }

    #[test]
    fn unknown_runs_are_skipped() {
        let rotation = [0x81, 17, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x3f];
        let bytes = [&[99, 2, 1, 2, 0xff, 1, 0], &rotation[..]].concat();
        assert_eq!(read(&bytes).map(|records| records.len()), Ok(1));
    }

    #[test]
    fn nan_and_zero_quaternions_are_refused() {
        let mut bytes = [0; 19];
        (bytes[0], bytes[1]) = (0x81, 17);
        assert_eq!(read(&bytes), Err(Malformed::Number));
        bytes[15..].copy_from_slice(&f32::NAN.to_le_bytes());
        assert_eq!(read(&bytes), Err(Malformed::Number));
    }
}
