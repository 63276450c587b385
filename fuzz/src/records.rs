//! The records that strangers send: well formed, raw, or both.

use arbitrary::Arbitrary;
use dive_core::wire::*;
use dive_core::{DVec3, EntityId, LinkId, Peer, Precision, Quat, Stamp, WorldTime};
use miniz_oxide::deflate::compress_to_vec_zlib;

use crate::words::{
    Bytes, Count, Group, Id, LinkName, Metres, Name, Number, Rounding, Seldom, Size,
};

/// Whom records are made to suit.
#[derive(Clone, Copy)]
pub(crate) struct Listener<'a> {
    pub(crate) peer: &'a Peer,
    pub(crate) epoch_tag: u16,
}

#[derive(Arbitrary, Debug)]
pub(crate) struct Records<'a> {
    first: Batch<'a>,
    more: Vec<Batch<'a>>,
    deflated: Seldom<Vec<Batch<'a>>>,
    raw: Seldom<Bytes<'a>>,
}

/// One thing said of `count` ids, each `stride` after the last.
#[derive(Arbitrary, Debug)]
struct Batch<'a> {
    first: Id,
    count: Count,
    stride: Seldom<u8>,
    time: Number,
    writer: bool,
    said: Said<'a>,
}

#[derive(Arbitrary, Debug)]
enum Said<'a> {
    /// In a chain, each id is the parent of the next.
    Home {
        parent: Id,
        chain: bool,
        order: Number,
        name: Name,
    },
    Pose {
        position: Option<f32>,
        rotation: Option<i8>,
        rounding: Rounding,
    },
    Property(Name, Option<Size>),
    /// A link's id, and unless it is removed the digits of its rank, its name and its target.
    Link(u8, Option<(Number, Seldom<Number>, LinkName, Id)>),
    RemoteLink(u8, Bytes<'a>),
    Group(Group),
    Carries(Option<Name>, Option<(Metres, Metres)>),
    /// With a position under the same stamp, without which motion is ignored.
    Motion {
        epoch: Number,
        /// A bit for each derivative that is not zero.
        derivatives: u8,
        amount: Metres,
    },
    Occluded(bool),
    Keyed {
        kind: u8,
        name: Name,
        value: Bytes<'a>,
    },
    Death {
        more: Number,
    },
    Parcel {
        number: Number,
        len: Size,
    },
}

impl Records<'_> {
    /// Appends as many as fit in `limit` bytes, and then the raw bytes.
    pub(crate) fn write(&self, to: Listener<'_>, origin: Origin, limit: usize, out: &mut Vec<u8>) {
        let mut writer = RecordWriter::new(out, limit, origin);
        let mut plain = std::iter::once(&self.first).chain(&self.more);
        let _ = plain.try_for_each(|batch| batch.write(to, &mut writer));
        if let Some(batches) = &self.deflated.0 {
            let mut inner = Vec::new();
            let mut inner_writer = RecordWriter::new(&mut inner, MAX_INFLATED, origin);
            let _ = batches.iter().try_for_each(|batch| batch.write(to, &mut inner_writer));
            drop(inner_writer);
            let _ = writer.record(&Record::Deflated(&compress_to_vec_zlib(&inner, 1)));
        }
        drop(writer);
        out.extend(self.raw.0.iter().flat_map(|raw| raw.0));
    }
}

impl Batch<'_> {
    fn write(&self, to: Listener<'_>, writer: &mut RecordWriter<'_, Vec<u8>>) -> Result<(), Full> {
        let peer = to.peer;
        let now = peer.world_time().unwrap_or(WorldTime::from_micros(1));
        let stamp = Stamp::new(self.time.near_time(now), u32::MAX * u32::from(self.writer));
        let first = self.first.of(peer);
        let (name, value) = self.said.name_and_value(to);
        let keyed = |kind| Change::Keyed(Key { kind, name: &name }, &value);
        let mut previous = None;
        (0..self.count.get()).try_for_each(|n| {
            let counter =
                first.counter().wrapping_add(n * (u32::from(self.stride.0.unwrap_or(0)) + 1));
            let id = EntityId::new(first.creator(), counter);
            let write = |change| Record::Write(Write { id, stamp, change });
            let record = match self.said {
                Said::Home { parent, chain, order, .. } => {
                    let parent = previous.replace(id).filter(|_| chain).unwrap_or(parent.of(peer));
                    let order = order.near(0).cast_signed();
                    write(Change::Home(Home { parent, order, name: &name }))
                }
                Said::Pose { position, rotation, rounding } => {
                    let precision = rounding.precision();
                    let position = position.map(|x| DVec3::splat(x.into()));
                    let rotation = rotation.map(|angle| Quat::from_rotation_y(angle.into()));
                    write(Change::Pose(
                        position.and_then(|position| Position::new(position, precision).ok()),
                        rotation.and_then(|rotation| Rotation::new(rotation, precision).ok()),
                    ))
                }
                Said::Property(..) => write(keyed(RegisterKind::PROPERTY)),
                Said::Link(..) | Said::RemoteLink(..) => write(keyed(RegisterKind::LINK)),
                Said::Group(_) => write(keyed(RegisterKind::GROUP)),
                Said::Carries(..) => write(keyed(RegisterKind::CARRIES)),
                Said::Motion { amount, .. } => {
                    if let Ok(position) = Position::new(amount.point(), Precision::EXACT) {
                        writer.record(&write(Change::Pose(Some(position), None)))?;
                    }
                    write(keyed(RegisterKind::MOTION))
                }
                Said::Occluded(_) => write(keyed(RegisterKind::OCCLUDED)),
                Said::Keyed { kind, .. } => write(keyed(RegisterKind(kind % 10))),
                Said::Death { more } => {
                    Record::Death { first: id, more: more.near(0) as u32, time: stamp.time() }
                }
                Said::Parcel { number, len } => {
                    Record::Parcel { number: number.near(n.into()), len: len.bytes() as u32 }
                }
            };
            writer.record(&record)
        })
    }
}

impl Said<'_> {
    fn name_and_value(&self, Listener { peer, epoch_tag }: Listener<'_>) -> (String, Vec<u8>) {
        /// The tag of bytes among the kinds of value.
        const BYTES: u8 = 4;
        let sole = |value| (String::new(), value);
        let link_key = |link: u8| LinkId([0, 1, 2, u64::MAX][usize::from(link % 4)]).to_string();
        match *self {
            Self::Home { name, .. } | Self::Property(name, None) => (name.text(), Vec::new()),
            Self::Property(name, Some(size)) => {
                let mut value = Vec::new();
                value.put(&(BYTES, size.bytes()));
                value.resize(value.len() + size.bytes(), 7);
                (name.text(), value)
            }
            Self::Link(link, content) => {
                let mut value = Vec::new();
                if let Some((first, second, name, target)) = content {
                    let digits = [first].into_iter().chain(second.0);
                    let rank: Vec<_> =
                        digits.flat_map(|digit| digit.near(1 << 63).to_be_bytes()).collect();
                    let target = target.of(peer);
                    value.put(&(&rank[..], &*name.text(), false));
                    value.put(&(target.creator().to_be_bytes(), target.counter().to_be_bytes()));
                }
                (link_key(link), value)
            }
            Self::RemoteLink(link, rest) => {
                let mut value = Vec::new();
                value.put(&("", "a", true, &[b"vop://", rest.0].concat()[..]));
                (link_key(link), value)
            }
            Self::Group(group) => sole(group.of(peer).to_number().to_be_bytes()[3..].into()),
            Self::Carries(Some(name), corners) => {
                let bounds = corners.map(|(a, b)| a.up_to(b));
                let mut value = Vec::new();
                value.put(&(name.text(), bounds.map(|b| [b.min.to_array(), b.max.to_array()])));
                sole(value)
            }
            Self::Motion { epoch, derivatives, amount } => {
                let (tag, flags) = (epoch.near(epoch_tag.into()) as u16, derivatives % 64);
                let mut value = Vec::new();
                value.put(&(tag.to_le_bytes(), u32::from(derivatives) << 12, flags));
                (0..flags.count_ones()).for_each(|_| value.put(&[amount.get() as f32; 3]));
                sole(value)
            }
            Self::Occluded(true) => sole(vec![1]),
            Self::Keyed { name, value, .. } => (name.text(), value.0.into()),
            _ => Default::default(),
        }
    }
}
