//! Putting parcels together, and asking their senders for just the parts that are missing.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use rangemap::RangeSet;

use super::post::Post;
use super::{Envelope, Source};
use crate::wire::{Class, Extents, Fragment, ParcelId, Want};
use crate::{Address, DropReason, Duration, GroupId, Incarnation, Instant, WorldTime};

const MAX_PARCELS: usize = 1_024;
/// Only the last fragment may be shorter. This bounds the record of what is missing.
const SHORTEST_FRAGMENT: usize = 512;
/// How long to ask in vain before giving up, besides a dozen round trips.
const PATIENCE: Duration = Duration::from_secs(3);
/// How many wants one round may take.
const MAX_WANTS: usize = 128;

struct Assembly {
    group: GroupId,
    bytes: Vec<u8>,
    missing: RangeSet<u64>,
    address: Address,
    round_trip: Duration,
    /// When the last useful fragment came, and the usual time between them.
    progress: (Instant, Duration),
    rounds: u8,
    due: Instant,
    announcement: Option<Announcement>,
}

/// What is known of a parcel from the update that announced it.
#[derive(Clone, Copy)]
pub(crate) struct Announcement {
    pub(crate) update: u64,
    /// Stamps up to here are taken to be older than what the parcel holds.
    pub(crate) horizon: WorldTime,
}

#[derive(Default)]
pub(crate) struct Incoming {
    parcels: BTreeMap<(Incarnation, ParcelId), Assembly>,
    bytes: usize,
}

impl Incoming {
    /// What a parcel of `len` bytes costs while it is put together.
    pub(crate) fn cost(len: u32) -> usize {
        len as usize + len as usize / 8 + 512
    }

    /// Makes room for a parcel. Returns false if too many are under way.
    pub(crate) fn expect(
        &mut self,
        now: Instant,
        (source, group): (&Source, GroupId),
        (parcel, len): (ParcelId, u32),
        announcement: Option<Announcement>,
    ) -> bool {
        if self.parcels.len() == MAX_PARCELS {
            return false;
        }
        self.parcels.entry((source.peer, parcel)).or_insert_with(|| {
            self.bytes += Self::cost(len);
            let mut assembly = Assembly {
                group,
                bytes: alloc::vec![0; len as usize],
                missing: RangeSet::from_iter(core::iter::once(0..len.into())),
                address: source.address,
                round_trip: source.distance * 2,
                progress: (now, Duration::ZERO),
                rounds: 0,
                due: now,
                announcement,
            };
            assembly.wait(now);
            assembly
        });
        true
    }

    pub(crate) fn expects(&self, sender: Incarnation, parcel: ParcelId) -> bool {
        self.parcels.contains_key(&(sender, parcel))
    }

    pub(crate) fn abandon(&mut self, sender: Incarnation, parcel: ParcelId) {
        self.remove((sender, parcel));
    }

    /// Whether a parcel that `sender` announced in a group's updates below `next` is still under way.
    pub(crate) fn awaits(&self, (group, sender): (GroupId, Incarnation), next: u64) -> bool {
        let announced = (sender, ParcelId::Announced(0))..(sender, ParcelId::Reply(0));
        let mut assemblies = self.parcels.range(announced).map(|(_, assembly)| assembly);
        assemblies
            .any(|a| a.group == group && a.announcement.is_some_and(|told| told.update < next))
    }

    /// The latest stamp that is sure to be older than every announced parcel still under way.
    pub(crate) fn horizon(&self, group: GroupId) -> WorldTime {
        let horizons = self
            .parcels
            .values()
            .filter(|assembly| assembly.group == group)
            .filter_map(|assembly| Some(assembly.announcement?.horizon));
        horizons.min().unwrap_or(WorldTime::NEVER)
    }

    /// Takes in a fragment of an expected parcel, and returns the parcel if that completes it.
    pub(crate) fn on_fragment(
        &mut self,
        now: Instant,
        (source, group): (&Source, GroupId),
        fragment: &Fragment,
        bytes: &[u8],
    ) -> Result<Option<Vec<u8>>, DropReason> {
        let key = (source.peer, fragment.parcel);
        let Some(assembly) = self.parcels.get_mut(&key).filter(|assembly| assembly.group == group)
        else {
            return Err(DropReason::Unwanted);
        };
        let len = assembly.bytes.len() as u64;
        let range = u64::from(fragment.offset)..u64::from(fragment.offset) + bytes.len() as u64;
        if range.is_empty() || range.end > len || range.end < len && bytes.len() < SHORTEST_FRAGMENT
        {
            return Err(DropReason::Malformed);
        }
        if !assembly.missing.overlaps(&range) {
            return Err(DropReason::Unwanted);
        }
        assembly.bytes[range.start as usize..range.end as usize].copy_from_slice(bytes);
        assembly.missing.remove(range);
        let (last, usual) = assembly.progress;
        let pause =
            if assembly.rounds == 0 { now - last } else { usual * 2 + Duration::from_micros(100) };
        assembly.progress = (now, (usual * 3 + pause) / 4);
        assembly.rounds = 0;
        assembly.wait(now);
        Ok(assembly.missing.is_empty().then(|| self.remove(key)).flatten())
    }

    /// Asks again wherever fragments have stopped coming. Returns the senders of announced parcels
    /// that are given up.
    pub(crate) fn tick(&mut self, now: Instant, post: &mut Post) -> Vec<(GroupId, Incarnation)> {
        let mut hopeless = Vec::new();
        for (&key, assembly) in self.parcels.iter_mut().filter(|(_, a)| a.due <= now) {
            if now - assembly.progress.0 > PATIENCE + assembly.round_trip * 12 {
                hopeless.push((key, assembly.group));
                continue;
            }
            let envelope = match key.1 {
                // The announcement may have come in a repair, from another address, and
                // a message's sender has not proved its address.
                ParcelId::Announced(_) | ParcelId::Letter(_) => {
                    Envelope::to_group(Class::Want, assembly.group)
                }
                ParcelId::Reply(_) => {
                    Envelope::to_peer(Class::Want, assembly.group, (key.0, assembly.address))
                }
            };
            let mut gaps = assembly.missing.iter().map(|gap| gap.clone().into());
            for _ in 0..MAX_WANTS {
                let missing: Extents = gaps.by_ref().take(Extents::new().capacity()).collect();
                if missing.is_empty() {
                    break;
                }
                post.send(envelope, &Want { origin: key.0, parcel: key.1, missing });
            }
            assembly.rounds = assembly.rounds.saturating_add(1);
            assembly.wait(now);
        }
        hopeless.retain(|&(key, _)| {
            self.remove(key).is_some() && matches!(key.1, ParcelId::Announced(_))
        });
        hopeless.into_iter().map(|((sender, _), group)| (group, sender)).collect()
    }

    pub(crate) fn deadline(&self) -> Instant {
        let dues = self.parcels.values().map(|assembly| assembly.due);
        dues.min().unwrap_or(Instant::NEVER)
    }

    pub(crate) fn memory(&self) -> usize {
        self.bytes
    }

    fn remove(&mut self, key: (Incarnation, ParcelId)) -> Option<Vec<u8>> {
        let bytes = self.parcels.remove(&key)?.bytes;
        self.bytes -= Self::cost(bytes.len() as u32);
        Some(bytes)
    }
}

impl Assembly {
    fn wait(&mut self, now: Instant) {
        let slack = Duration::from_millis(3 << (self.rounds / 2).min(5));
        let pause = (self.progress.1 * 4).min(Duration::from_millis(250));
        self.due = now + self.round_trip.scaled(1.5) + slack.max(pause);
    }
}
