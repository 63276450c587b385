//! Counting traffic by class, group and sender, from clear headers alone.
//!
//! A [`Peer`](crate::Peer::set_metering) and a [`Proxy`](crate::proxy::Proxy::set_metering) count
//! alike. Headers can be forged, so every table has a limit, and all take a few megabytes at most.

mod stream;
#[cfg(test)]
mod tests;

use alloc::collections::BTreeMap;
use alloc::collections::btree_map::Entry;
use alloc::vec::Vec;
use core::mem;

use self::stream::Stream;
pub use crate::wire::{Class, WorldTag};
use crate::wire::{Header, Ssrc};
use crate::{Address, Counters, DropReason, Duration, GroupId, Incarnation, Instant, Traffic};

const MAX_GROUPS: usize = 4_096;
const MAX_SENDERS: usize = 4_096;
const MAX_STREAMS: usize = 16_384;
/// A sender is listed for this long after its last datagram.
const FORGET_AFTER: Duration = Duration::from_secs(10);
/// A header does not say which probe it answers, so one that follows another sooner is not timed.
const LONE_PROBE: Duration = Duration::from_millis(500);

/// Some datagrams, and how many of the updates that should have been among them were.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flow {
    /// All that came, of any class.
    pub traffic: Traffic,
    /// How many updates were sent, going by their numbers.
    pub expected: u64,
    /// How many came, repairs aside. Those that were overtaken may belong to the reading before.
    pub arrived: u64,
}

impl Flow {
    /// How many updates did not come.
    pub fn lost(&self) -> u64 {
        self.expected.saturating_sub(self.arrived)
    }

    /// The share of updates that did not come, if any were sent.
    pub fn loss(&self) -> Option<f64> {
        (self.expected > 0).then(|| self.lost() as f64 / self.expected as f64)
    }

    fn add(&mut self, len: usize, (expected, arrived): (u64, u64)) {
        self.traffic.count(len);
        self.expected += expected;
        self.arrived += arrived;
    }
}

/// What one peer or tracker has sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sender {
    /// Its world.
    pub world: WorldTag,
    /// Who it is.
    pub peer: Incarnation,
    /// Where its latest datagram came from, which may be a proxy.
    pub address: Address,
    /// Its datagrams.
    pub flow: Flow,
    /// The latest time taken from here to it and back.
    pub round_trip: Option<Duration>,
}

/// The traffic of one interval.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reading {
    /// How long the interval was.
    pub span: Duration,
    /// Everything sent. A frame counts as one datagram.
    pub sent: Traffic,
    /// Everything received, dropped or not. A frame counts as one datagram.
    pub received: Traffic,
    /// How many were dropped, for each reason that any were.
    pub dropped: Vec<(DropReason, u64)>,
    /// The datagrams of members, which the next three fields divide up.
    pub members: Flow,
    /// By class. `None` is for those of a later release, which only a proxy passes.
    pub classes: BTreeMap<Option<Class>, Traffic>,
    /// By group, for 4,096 of them at most.
    pub groups: BTreeMap<(WorldTag, GroupId), Flow>,
    /// By sender, for 4,096 at most, including those that were heard in the last ten seconds.
    pub senders: Vec<Sender>,
    /// What the groups or the senders leave out for lack of room.
    pub unlisted: Traffic,
}

struct Row {
    sender: Sender,
    heard: Instant,
    /// Its latest probe: when it passed, for whom, and whether it can be timed.
    probe: Option<(Instant, Option<Ssrc>, bool)>,
}

pub(crate) struct Meter {
    reading: Reading,
    /// When the reading began, and the machine's totals then.
    began: (Instant, Counters),
    /// A header gives only part of its recipient, so that part leads.
    rows: BTreeMap<(WorldTag, Ssrc, Incarnation), Row>,
    streams: BTreeMap<(WorldTag, Incarnation, GroupId), Stream>,
}

impl Meter {
    pub(crate) fn new(now: Instant, totals: &Counters) -> Self {
        let (reading, began) = (Reading::default(), (now, totals.clone()));
        Self { reading, began, rows: BTreeMap::new(), streams: BTreeMap::new() }
    }

    /// Counts a datagram that a peer has accepted.
    #[inline(never)]
    pub(crate) fn count(&mut self, now: Instant, from: (&Header, Address), len: usize) {
        self.tally(now, from, Some(from.0.class), len);
    }

    /// Counts a datagram that a proxy passes on, and times the probes and answers among them.
    #[inline(never)]
    pub(crate) fn count_passing(&mut self, now: Instant, from: (&Header, Address), bytes: &[u8]) {
        let (header, class) = (from.0, Header::read(bytes).ok().map(|header| header.class));
        self.tally(now, from, class, bytes.len());
        match (class, header.recipient) {
            (Some(Class::Probe), recipient) => {
                if let Some(row) = self.row((header.world, header.sender)) {
                    let is_lone = row.probe.is_none_or(|(at, ..)| now - at >= LONE_PROBE);
                    row.probe = Some((now, recipient, is_lone));
                }
            }
            (Some(Class::Answer), Some(asker)) => {
                let any = |peer| (header.world, asker, Incarnation(peer));
                let probe = self.rows.range(any(0)..=any(u64::MAX)).next().and_then(|r| r.1.probe);
                if let Some((at, asked, true)) = probe
                    && asked.is_none_or(|asked| asked == header.sender.into())
                    && now - at < FORGET_AFTER
                {
                    self.set_round_trip((header.world, header.sender), now - at);
                }
            }
            _ => {}
        }
    }

    pub(crate) fn set_round_trip(&mut self, to: (WorldTag, Incarnation), took: Duration) {
        if let Some(row) = self.row(to) {
            row.sender.round_trip = Some(took);
        }
    }

    /// Ends the interval, and begins the next.
    pub(crate) fn read(&mut self, now: Instant, totals: &Counters) -> Reading {
        let (began, before) = mem::replace(&mut self.began, (now, totals.clone()));
        self.streams.retain(|_, stream| stream.is_alive(now));
        self.rows.retain(|_, row| row.heard >= began || now - row.heard < FORGET_AFTER);
        let senders = self.rows.values_mut().map(|Row { sender, .. }| {
            let flow = mem::take(&mut sender.flow);
            Sender { flow, ..*sender }
        });
        let since = |now: Traffic, then: Traffic| Traffic {
            datagrams: now.datagrams - then.datagrams,
            bytes: now.bytes - then.bytes,
        };
        let dropped = DropReason::ALL.iter().map(|&r| (r, totals.dropped(r) - before.dropped(r)));
        Reading {
            span: now - began,
            sent: since(totals.sent, before.sent),
            received: since(totals.received, before.received),
            dropped: dropped.filter(|&(_, count)| count > 0).collect(),
            senders: senders.collect(),
            ..mem::take(&mut self.reading)
        }
    }

    fn row(&mut self, (world, peer): (WorldTag, Incarnation)) -> Option<&mut Row> {
        self.rows.get_mut(&(world, peer.into(), peer))
    }

    fn tally(
        &mut self,
        now: Instant,
        (header, address): (&Header, Address),
        class: Option<Class>,
        len: usize,
    ) {
        let &Header { world, group, sender: peer, .. } = header;
        self.reading.classes.entry(class).or_default().count(len);
        // Other classes share their numbers with datagrams that go elsewhere.
        let stream = (class == Some(Class::Update))
            .then(|| within(&mut self.streams, MAX_STREAMS, (world, peer, group), Stream::default));
        let updates = stream.flatten().map_or((0, 0), |stream| stream.count(now, header.sequence));
        self.reading.members.add(len, updates);

        let by_group = within(&mut self.reading.groups, MAX_GROUPS, (world, group), Flow::default);
        let by_group = by_group.map(|flow| flow.add(len, updates));
        let by_sender = within(&mut self.rows, MAX_SENDERS, (world, peer.into(), peer), || {
            let sender = Sender { world, peer, address, flow: Flow::default(), round_trip: None };
            Row { sender, heard: now, probe: None }
        });
        let by_sender = by_sender.map(|row| {
            (row.heard, row.sender.address) = (now, address);
            row.sender.flow.add(len, updates);
        });
        if by_group.and(by_sender).is_none() {
            self.reading.unlisted.count(len);
        }
    }
}

/// The entry for `key`, which is made only if the table has fewer than `limit`.
pub(crate) fn within<K: Ord, V>(
    table: &mut BTreeMap<K, V>,
    limit: usize,
    key: K,
    make: impl FnOnce() -> V,
) -> Option<&mut V> {
    let has_room = table.len() < limit;
    match table.entry(key) {
        Entry::Occupied(entry) => Some(entry.into_mut()),
        Entry::Vacant(entry) => has_room.then(|| entry.insert(make())),
    }
}
