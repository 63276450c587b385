//! What this peer has written and not yet sent.
//!
//! It is a set of registers and not a queue of datagrams: values are read from the replica at the
//! moment of sending. So overload costs intermediate values, and never memory or freshness.

use alloc::collections::{BTreeSet, VecDeque};
use alloc::vec::Vec;
use core::ops::{Bound, Range};

use super::batch::Batch;
use crate::transport::Transport;
use crate::wire::{
    Change, Claim, Full, Key, MAX_PARCEL, Origin, Record, RecordWriter, RegisterKind,
};
use crate::world::{Parts, Place, Slot, World};
use crate::{Duration, EntityId, GroupId, WorldTime};

pub(super) type Writer<'a> = RecordWriter<'a, Vec<u8>>;

// A row's marks are its unsent `Parts`, and which of these lists it is on.
const IN_STRUCTURE: u8 = 0x10;
const IN_MOTION: u8 = 0x20;
pub(super) const IN_BATCH: u8 = 0x40;

/// The most that a keyed register's record adds to its name and value.
const KEYED_OVERHEAD: usize = 40;
/// Small values that do not fit a datagram share a parcel, up to about this size.
const SHARED_PARCEL: usize = 256 << 10;

/// The kinds of unsent writes, most urgent first.
#[derive(Clone, Copy)]
enum Lane {
    Structure,
    Batch,
    Keyed,
    Large,
    Motion,
}

const LANES: [Lane; 5] = [Lane::Structure, Lane::Batch, Lane::Keyed, Lane::Large, Lane::Motion];

/// An unsent write whose entity has since changed group.
pub(super) enum Stray {
    Row { slot: Slot, atomic: bool },
    Keyed { place: Place, atomic: bool },
}

impl Stray {
    pub(super) fn slot(&self) -> Slot {
        match self {
            Self::Row { slot, .. } => *slot,
            Self::Keyed { place, .. } => place.slot,
        }
    }
}

/// Rows to send in the table's order, which makes ids cheap and gives every entity its turn.
#[derive(Default)]
struct Sweep {
    /// Last first.
    current: Vec<Slot>,
    next: Vec<Slot>,
}

#[derive(Default)]
pub(crate) struct Outbox {
    group: GroupId,
    /// How many writes there have been to entities that are not ephemeral.
    pub(super) lasting_writes: u64,
    /// Whether the loss of the next update should be found at once.
    pub(crate) urgent: bool,
    strays: Vec<Stray>,
    /// Rows with an unsent home, in the order of writing, so that parents go before children.
    structure: VecDeque<Slot>,
    batch: Batch,
    keyed: BTreeSet<Place>,
    /// Where the last update left off in `keyed`.
    keyed_cursor: Option<Place>,
    /// Keyed registers too large for a datagram.
    large: BTreeSet<Place>,
    motion: Sweep,
    /// The latest parcels of the batch and of large values. The next waits until each is sent, and
    /// its writes coalesce meanwhile.
    parcels: [u64; 2],
    /// How many updates in a row have left something behind.
    backlog: usize,
    /// For each kind of parcel, a time before the writes that wait for one, and before those in
    /// the latest one.
    since: [[Option<WorldTime>; 2]; 2],
    owed: Owed,
}

/// What must still be sent before every write made by the last [`Outbox::draw_line`] has been.
/// A write can move to a later lane, so the lanes are waited for in turn.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Owed {
    /// Ends of sweeps of motion and of keyed registers.
    Sweeps(u8, u8),
    Homes(usize),
    /// Batches and large values.
    Parcels(u8, usize),
    #[default]
    Nothing,
}

impl Outbox {
    pub(super) fn new(group: GroupId) -> Self {
        Self { group, ..Self::default() }
    }

    /// Notes a write to a row.
    #[inline(always)]
    pub(crate) fn mark(
        &mut self,
        world: &mut World,
        slot: Slot,
        change: &Change<'_>,
        atomic: bool,
    ) {
        self.count(world, slot, atomic);
        let parts = match *change {
            Change::Pose(Some(_), Some(_)) => Parts::POSE,
            Change::Pose(Some(_), None) => Parts::POSITION,
            Change::Pose(None, _) => Parts::ROTATION,
            Change::Home(_) => Parts::HOME,
            Change::Keyed(key, _) => return self.mark_keyed(Place::new(slot, key), atomic),
        };
        self.mark_parts(world, slot, parts, atomic);
    }

    /// Notes that every register of a row is to be sent, together.
    pub(super) fn mark_whole(&mut self, world: &mut World, slot: Slot) {
        self.count(world, slot, true);
        self.mark_parts(world, slot, Parts::all(), true);
        world.places(slot).for_each(|place| self.mark_keyed(place.clone(), true));
    }

    /// Notes that a row's home and claim are to be sent, together.
    pub(super) fn mark_placing(&mut self, world: &mut World, slot: Slot) {
        self.count(world, slot, true);
        self.mark_parts(world, slot, Parts::HOME, true);
        self.mark_keyed(Place::new(slot, Key::sole(RegisterKind::GROUP)), true);
    }

    pub(super) fn mark_departure(&mut self, id: EntityId, claim: Claim) {
        self.lasting_writes += u64::from(!id.is_ephemeral());
        self.join_batch(claim.stamp.time());
        self.batch.departures.insert(id, claim);
    }

    pub(super) fn take_strays(&mut self) -> Vec<Stray> {
        core::mem::take(&mut self.strays)
    }

    pub(super) fn adopt(&mut self, world: &mut World, stray: Stray) {
        let (Stray::Row { atomic, .. } | Stray::Keyed { atomic, .. }) = stray;
        let (slot, parts) = (stray.slot(), Parts::from_bits_truncate(*world.marks(stray.slot())));
        // The entity may have died, or had its writes sent with its move.
        if world.id_of(slot).is_built_in() && slot != Slot::ROOT
            || parts.is_empty() && matches!(stray, Stray::Row { .. })
        {
            *world.marks(slot) &= !Parts::all().bits();
            return;
        }
        self.count(world, slot, atomic);
        match stray {
            Stray::Row { .. } => self.mark_parts(world, slot, parts, atomic),
            Stray::Keyed { place, .. } => self.mark_keyed(place, atomic),
        }
    }

    #[inline(always)]
    fn count(&mut self, world: &World, slot: Slot, atomic: bool) {
        self.lasting_writes += u64::from(!world.id_of(slot).is_ephemeral());
        self.urgent = true;
        if atomic {
            self.join_batch(world.latest());
        }
    }

    #[inline(always)]
    fn mark_parts(&mut self, world: &mut World, slot: Slot, parts: Parts, atomic: bool) {
        let list = match parts {
            _ if atomic => IN_BATCH,
            _ if parts.contains(Parts::HOME) => IN_STRUCTURE,
            _ => IN_MOTION,
        };
        let marks = world.marks(slot);
        // A pose rides with an unsent home, and everything rides with the batch.
        let covered =
            *marks & (list | IN_BATCH) != 0 || list == IN_MOTION && *marks & IN_STRUCTURE != 0;
        *marks |= parts.bits();
        if !covered {
            *marks |= list;
            match list {
                IN_MOTION => self.motion.next.push(slot),
                IN_STRUCTURE => self.structure.push_back(slot),
                _ => self.batch.slots.push(slot),
            }
        }
    }

    fn mark_keyed(&mut self, place: Place, atomic: bool) {
        if atomic {
            self.keyed.remove(&place);
            if self.large.remove(&place) && self.large.is_empty() {
                self.since[1][0] = None;
            }
            self.batch.keyed.insert(place);
        } else {
            self.keyed.insert(place);
        }
    }

    pub(crate) fn mark_dead(&mut self, ids: Range<u128>, time: WorldTime) {
        self.lasting_writes += u64::from(!EntityId::from_number(ids.start).is_ephemeral());
        self.join_batch(time);
        self.batch.deaths.insert(ids, time);
    }

    fn join_batch(&mut self, time: WorldTime) {
        (self.batch.behind, self.urgent) = (self.structure.len(), true);
        self.since[0][0].get_or_insert(time - Duration::from_micros(1));
    }

    /// The latest stamp that is older than everything that is leaving in a parcel. A pull must not
    /// fetch such writes piecemeal.
    pub(crate) fn horizon(&self, net: &Transport) -> WorldTime {
        let in_flight =
            |i: usize| self.since[i][1].filter(|_| net.outgoing.is_in_first_pass(self.parcels[i]));
        let times = [self.since[0][0], self.since[1][0], in_flight(0), in_flight(1)];
        times.into_iter().flatten().fold(WorldTime::NEVER, WorldTime::min)
    }

    /// Starts waiting for the writes so far to be sent, however many follow them.
    pub(crate) fn draw_line(&mut self) {
        self.owed = Owed::Sweeps(2, 2);
        self.settle_owed();
    }

    pub(crate) fn has_reached_line(&self) -> bool {
        self.owed == Owed::Nothing
    }

    fn settle_owed(&mut self) {
        if let Owed::Sweeps(motion, keyed) = self.owed
            && (motion == 0 || self.motion.is_empty())
            && (keyed == 0 || self.keyed.is_empty())
        {
            self.owed = Owed::Homes(self.structure.len());
        }
        if self.owed == Owed::Homes(0) {
            self.owed = Owed::Parcels((!self.batch.is_empty()).into(), self.large.len());
        }
        if matches!(self.owed, Owed::Parcels(0, large) if large == 0 || self.large.is_empty()) {
            self.owed = Owed::Nothing;
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.has_unsent_structure()
            && self.keyed.is_empty()
            && self.large.is_empty()
            && self.motion.is_empty()
    }

    pub(super) fn has_unsent_structure(&self) -> bool {
        !self.structure.is_empty() || !self.batch.is_empty()
    }

    /// Whether there is anything to put in an update now.
    pub(crate) fn is_ready(&self, net: &Transport) -> bool {
        LANES.iter().any(|&lane| self.has(lane, net))
    }

    fn has(&self, lane: Lane, net: &Transport) -> bool {
        let free = |which: usize| !net.outgoing.is_in_first_pass(self.parcels[which]);
        match lane {
            Lane::Structure => !self.structure.is_empty(),
            Lane::Batch => {
                !self.batch.is_empty()
                    && self.batch.behind == 0
                    && (!self.batch.oversize || free(0))
            }
            Lane::Keyed => !self.keyed.is_empty(),
            Lane::Large => !self.large.is_empty() && free(1),
            Lane::Motion => !self.motion.is_empty(),
        }
    }

    /// Writes as much as fits an update.
    pub(crate) fn fill(&mut self, world: &mut World, net: &mut Transport, writer: &mut Writer<'_>) {
        let group = self.group;
        // Under a backlog every fourth update starts with another lane, so that none starves.
        let first = if self.backlog % 4 == 3 { self.backlog / 4 % 4 + 1 } else { 0 };
        let filled =
            (first..first + LANES.len()).try_for_each(|turn| match LANES[turn % LANES.len()] {
                lane if !self.has(lane, net) => Ok(()),
                Lane::Structure => self.fill_structure(world, writer),
                Lane::Batch => self.fill_batch(world, net, group, writer),
                Lane::Keyed => self.fill_keyed(world, writer),
                Lane::Large => self.fill_large(world, net, group, writer),
                Lane::Motion => self.fill_motion(world, writer),
            });
        self.backlog = if filled.is_ok() { 0 } else { self.backlog.wrapping_add(1) };
        self.settle_owed();
    }

    fn fill_structure(&mut self, world: &mut World, writer: &mut Writer<'_>) -> Result<(), Full> {
        while let Some(&slot) = self.structure.front() {
            // A newcomer should appear with its pose and types, so leave room for those.
            if writer.room() < 128 {
                return Err(Full);
            }
            if *world.marks(slot) & IN_BATCH == 0 {
                self.send_parts(world, slot, writer)?;
                while let Some(place) = self.keyed.range(Place::all(slot)).next().cloned() {
                    self.send_keyed(world, place, writer)?;
                }
            }
            *world.marks(slot) &= !IN_STRUCTURE;
            self.structure.pop_front();
            self.batch.behind = self.batch.behind.saturating_sub(1);
            if let Owed::Homes(left @ 1..) = &mut self.owed {
                *left -= 1;
            }
        }
        Ok(())
    }

    fn fill_motion(&mut self, world: &mut World, writer: &mut Writer<'_>) -> Result<(), Full> {
        while let Some(slot) = self.motion.peek() {
            if *world.marks(slot) & (IN_BATCH | IN_STRUCTURE) == 0 {
                self.send_parts(world, slot, writer)?;
            }
            *world.marks(slot) &= !IN_MOTION;
            self.motion.current.pop();
            if let (Owed::Sweeps(left @ 1.., _), []) = (&mut self.owed, &self.motion.current[..]) {
                *left -= 1;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn send_parts(
        &mut self,
        world: &mut World,
        slot: Slot,
        writer: &mut Writer<'_>,
    ) -> Result<(), Full> {
        if world.group_of(slot) != self.group {
            self.strays.push(Stray::Row { slot, atomic: false });
            return Ok(());
        }
        write_parts(world, slot, writer)?;
        *world.marks(slot) &= !Parts::all().bits();
        Ok(())
    }

    fn fill_keyed(&mut self, world: &World, writer: &mut Writer<'_>) -> Result<(), Full> {
        loop {
            let after = self.keyed_cursor.as_ref().map_or(Bound::Unbounded, Bound::Excluded);
            let next = self.keyed.range((after, Bound::Unbounded)).next();
            if let (Owed::Sweeps(_, left @ 1..), None) = (&mut self.owed, next) {
                *left -= 1;
                self.keyed_cursor = None;
            }
            let Some(place) = next.or(self.keyed.first()).cloned() else {
                return Ok(());
            };
            self.send_keyed(world, place.clone(), writer)?;
            self.keyed_cursor = Some(place);
        }
    }

    fn send_keyed(
        &mut self,
        world: &World,
        place: Place,
        writer: &mut Writer<'_>,
    ) -> Result<(), Full> {
        let mut large = false;
        if world.group_of(place.slot) != self.group {
            self.strays.push(Stray::Keyed { place: place.clone(), atomic: false });
        } else if let Some(write) = world.keyed_write(&place)
            && let Change::Keyed(key, value) = write.change
        {
            large = KEYED_OVERHEAD + key.name.len() + value.len() > writer.limit();
            if large {
                let before = write.stamp.time() - Duration::from_micros(1);
                self.since[1][0] = Some(self.since[1][0].map_or(before, |time| time.min(before)));
            } else {
                writer.write(&write)?;
            }
        }
        self.keyed.remove(&place);
        self.large.extend(large.then_some(place));
        Ok(())
    }

    fn fill_large(
        &mut self,
        world: &World,
        net: &mut Transport,
        group: GroupId,
        writer: &mut Writer<'_>,
    ) -> Result<(), Full> {
        let strays = self.large.extract_if(.., |place| world.group_of(place.slot) != group);
        self.strays.extend(strays.map(|place| Stray::Keyed { place, atomic: false }));
        self.parcels[1] = send_parcel(net, group, writer, |parcel| {
            while parcel.len() < SHARED_PARCEL
                && let Some(place) = self.large.first()
                && world.keyed_write(place).is_none_or(|write| parcel.write(&write).is_ok())
            {
                self.large.pop_first();
                if let Owed::Parcels(_, left @ 1..) = &mut self.owed {
                    *left -= 1;
                }
            }
        })?;
        let waiting = self.since[1][0];
        self.since[1] = [waiting.filter(|_| !self.large.is_empty()), waiting];
        Ok(())
    }

    fn fill_batch(
        &mut self,
        world: &mut World,
        net: &mut Transport,
        group: GroupId,
        writer: &mut Writer<'_>,
    ) -> Result<(), Full> {
        let batch = &mut self.batch;
        if world.shards.is_divided() || group != GroupId::WORLD {
            batch.evict(world, group, &mut self.strays);
        }
        let mut written = 0;
        if batch.oversize {
            self.parcels[0] = send_parcel(net, group, writer, |parcel| {
                // Whatever passes even a parcel's limit goes in the next.
                let _ = batch.write(world, parcel, &mut written);
            })?;
            self.since[0][1] = self.since[0][0];
        } else if writer.all_or_none(|writer| batch.write(world, writer, &mut written)).is_err() {
            batch.oversize = writer.is_empty();
            return Err(Full);
        }
        batch.remove_first(world, written);
        if batch.is_empty() {
            self.since[0][0] = None;
            if let Owed::Parcels(left, _) = &mut self.owed {
                *left = 0;
            }
        }
        Ok(())
    }
}

impl Sweep {
    fn is_empty(&self) -> bool {
        self.current.is_empty() && self.next.is_empty()
    }

    #[inline]
    fn peek(&mut self) -> Option<Slot> {
        if self.current.is_empty() {
            core::mem::swap(&mut self.current, &mut self.next);
            Slot::sort_descending(&mut self.current);
        }
        self.current.last().copied()
    }
}

#[inline(always)]
pub(super) fn write_parts(
    world: &mut World,
    slot: Slot,
    writer: &mut Writer<'_>,
) -> Result<(), Full> {
    let parts = Parts::from_bits_truncate(*world.marks(slot));
    let mut fits = true;
    world.writes(
        slot,
        parts,
        #[inline(always)]
        |write| fits = fits && writer.write(&write).is_ok(),
    );
    if fits { Ok(()) } else { Err(Full) }
}

/// Fills a parcel, starts it on its way and announces it. Returns its number, or zero if it was
/// left empty because its entities have died.
fn send_parcel(
    net: &mut Transport,
    group: GroupId,
    writer: &mut Writer<'_>,
    fill: impl FnOnce(&mut Writer<'_>),
) -> Result<u64, Full> {
    if writer.room() < 32 {
        return Err(Full);
    }
    let mut bytes = Vec::new();
    fill(&mut RecordWriter::new(&mut bytes, MAX_PARCEL, Origin::of_parcel(net.me)));
    let len = bytes.len() as u32;
    if len == 0 {
        return Ok(0);
    }
    let number = net.outgoing.announce(net.now, group, bytes);
    writer.record(&Record::Parcel { number, len }).map(|()| number)
}
