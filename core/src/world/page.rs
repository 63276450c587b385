//! The pages in which a replica is stored: each is a range of one group, in the wire's records.

use alloc::vec::Vec;
use core::ops::Range;

use compact_str::CompactString;

use super::keyed::{Place, Register};
use super::table::{Flags, Slot};
use super::{Parts, World, deaths, fixed_writes, keyed_write};
use crate::wire::{Buffer, Key, Malformed, Origin, Reader, RecordWriter, RegisterKind};
use crate::{EntityId, GroupId, Incarnation};

/// About how much a page holds when it is cut. It may grow to twice that before it is cut again.
const PAGE: usize = 8 << 10;
/// Where the entities begin, after the dead ids.
const LIVE: u128 = 1 << 96;

/// A place in the order of storage: by group, then the dead ids, then each entity with its keyed
/// registers after it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Spot {
    pub(super) group: GroupId,
    line: u128,
    key: Option<(RegisterKind, CompactString)>,
}

impl Spot {
    pub(super) fn first(group: GroupId) -> Self {
        Self { group, line: 0, key: None }
    }

    pub(super) fn past(group: GroupId) -> Self {
        Self { group, line: 2 * LIVE, key: None }
    }

    pub(super) fn of_dead(id: u128) -> Self {
        Self { group: GroupId::WORLD, line: id, key: None }
    }

    /// Of a keyed register, or with no key of the home and the pose.
    pub(super) fn of(group: GroupId, id: EntityId, key: Option<Key<'_>>) -> Self {
        let key = key.map(|key| (key.kind, key.name.into()));
        Self { group, line: LIVE | id.to_number(), key }
    }

    pub(super) fn of_entity(group: GroupId, id: EntityId) -> Range<Self> {
        let start = Self::of(group, id, None);
        start.clone()..Self { line: start.line + 1, ..start }
    }

    /// The very next spot after a keyed register's.
    pub(super) fn after_key(&self) -> Self {
        let mut next = self.clone();
        next.key.iter_mut().for_each(|(_, name)| name.push('\0'));
        next
    }

    /// The key of the page that starts here. Keys sort as spots do.
    pub(super) fn to_key(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(18);
        bytes.put_big_endian(self.group.to_number(), 5);
        bytes.extend_from_slice(&self.line.to_be_bytes()[3..]);
        if let Some((kind, name)) = &self.key {
            bytes.push(kind.0);
            bytes.extend_from_slice(name.as_bytes());
        }
        bytes
    }

    pub(super) fn from_key(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut reader = Reader(bytes);
        let group = GroupId::from_number(reader.big_endian(5)?);
        let line = u128::from(reader.big_endian(5)?) << 64 | u128::from(reader.big_endian(8)?);
        let key = match reader.0 {
            _ if line >= 2 * LIVE => return Err(Malformed::Limit),
            [] => None,
            _ if line < LIVE => return Err(Malformed::Limit),
            [kind, name @ ..] => {
                let name = str::from_utf8(name).map_err(|_| Malformed::Name)?;
                Some((RegisterKind(*kind), name.into()))
            }
        };
        Ok(Self { group, line, key })
    }

    fn place(&self, slot: Slot, id: EntityId) -> Option<Place> {
        let (kind, name) = self.key.as_ref().filter(|_| self.line == LIVE | id.to_number())?;
        Some(Place::new(slot, Key { kind: *kind, name }))
    }
}

/// What the records of a page are coded against.
pub(crate) fn page_origin() -> Origin {
    Origin::of_parcel(Incarnation(0))
}

/// The least that a page is cut into.
enum Entry<'a> {
    Dead(Range<u128>),
    Row(Slot),
    Keyed(&'a Place, &'a Register),
}

impl Entry<'_> {
    fn weight(&self, world: &World) -> usize {
        match self {
            Self::Dead(_) => 12,
            Self::Row(slot) => 48 + world.table[*slot].name.len(),
            Self::Keyed(place, register) => 12 + place.name.len() + register.bytes.len(),
        }
    }

    fn spot(&self, world: &World, group: GroupId) -> Spot {
        match self {
            Self::Dead(ids) => Spot::of_dead(ids.start),
            Self::Row(slot) => Spot::of(group, world.id_of(*slot), None),
            Self::Keyed(place, _) => Spot::of(group, world.id_of(place.slot), Some(place.key())),
        }
    }
}

/// The first page of a range.
pub(super) struct Cut {
    /// A byte that says whether it is lone, and then runs. It is empty if the page holds nothing.
    pub(super) bytes: Vec<u8>,
    /// Whether it is one large value, which is not written again for its neighbours' sake.
    pub(super) lone: bool,
    /// Where the rest of the range begins, if there may be more in it.
    pub(super) rest: Option<Spot>,
}

impl Cut {
    pub(super) fn of(world: &World, range: &Range<Spot>) -> Self {
        let group = range.start.group;
        let (mut taken, mut weight, mut share) = (Vec::new(), 0, 0);
        let (mut lone, mut rest) = (false, None);
        for entry in entries(world, range) {
            let own = entry.weight(world);
            if own > PAGE {
                let spot = entry.spot(world, group);
                lone = spot == range.start;
                rest = Some(if lone { spot.after_key() } else { spot });
                if lone {
                    weight = own;
                    taken.push(entry);
                }
                break;
            }
            taken.push(entry);
            weight += own;
            share += usize::from(weight <= PAGE);
            if weight > 2 * PAGE {
                rest = Some(taken[share].spot(world, group));
                taken.truncate(share);
                break;
            }
        }
        let mut bytes = Vec::new();
        if !taken.is_empty() {
            bytes.reserve(weight + 64);
            bytes.push(lone.into());
            write(world, &taken, &mut bytes);
        }
        Self { bytes, lone, rest: rest.filter(|rest| *rest < range.end) }
    }
}

/// The lasting state in a range, in order.
fn entries<'a>(world: &'a World, range: &'a Range<Spot>) -> impl Iterator<Item = Entry<'a>> {
    let (World { table, keyed, shards, graveyard, .. }, Range { start, end }) = (world, range);
    let dead = (start.group == GroupId::WORLD && start.line < LIVE)
        .then(|| graveyard.runs_in(start.line..end.line.min(LIVE)).map(Entry::Dead));
    let past = end.line + u128::from(end.key.is_some());
    let ids = start.line.saturating_sub(LIVE)..past.saturating_sub(LIVE);
    let slots = shards.get(start.group).map(|shard| shard.index.slots(table, ids));
    let live = slots.into_iter().flatten().flat_map(move |slot| {
        let row = &table[slot];
        let from = start.place(slot, row.id);
        let fixed = from.is_none().then_some(Entry::Row(slot));
        let registers = row.is(Flags::KEYED).then(|| {
            let all = Place::all(slot);
            keyed.range(from.unwrap_or(all.start)..end.place(slot, row.id).unwrap_or(all.end))
        });
        let registers = registers.into_iter().flatten();
        fixed.into_iter().chain(registers.map(|(place, register)| Entry::Keyed(place, register)))
    });
    dead.into_iter().flatten().chain(live)
}

/// Writes one kind of record after another, which makes long runs.
fn write(World { table, .. }: &World, entries: &[Entry<'_>], bytes: &mut Vec<u8>) {
    let mut writer = RecordWriter::new(bytes, usize::MAX / 2, page_origin());
    let mut fits = Ok(());
    for parts in [Parts::HOME, Parts::POSE, Parts::empty()] {
        for entry in entries {
            match entry {
                Entry::Dead(ids) if parts == Parts::HOME => {
                    let mut records = deaths(ids.clone(), crate::WorldTime::ZERO);
                    fits = fits.and(records.try_for_each(|death| writer.record(&death)));
                }
                Entry::Row(slot) => {
                    fixed_writes(table, *slot, parts, |write| fits = fits.and(writer.write(&write)))
                }
                Entry::Keyed(place, register) if parts.is_empty() => {
                    fits = fits.and(writer.write(&keyed_write(table, place, register)));
                }
                _ => {}
            }
        }
    }
    debug_assert!(fits.is_ok(), "a page has no limit");
}
