//! The recent readings, as one series for each class, group and peer.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use dive_core::meter::{Class, Flow, Reading};
use dive_core::{GroupId, Incarnation, Traffic};
use dive_std::socket_address;

use crate::traffic::{GroupNames, class_name, group_number};

/// How many readings a graph can show.
const COLUMNS: usize = 256;
/// Loss and the order of rows go by this many, since one is too few to be steady.
const RECENT: usize = 10;
/// A table keeps only its busiest rows, which are more than a screen has.
const ROWS: usize = 512;

#[derive(Clone, Copy, Default)]
pub(super) struct Point {
    /// Datagrams and bytes a second.
    pub(super) rate: f32,
    pub(super) bytes: f32,
    expected: u64,
    arrived: u64,
}

impl Point {
    fn of(traffic: Traffic, seconds: f32) -> Self {
        let [rate, bytes] = [traffic.datagrams, traffic.bytes].map(|sum| sum as f32 / seconds);
        Self { rate, bytes, ..Self::default() }
    }

    fn of_flow(flow: Flow, seconds: f32) -> Self {
        Self { expected: flow.expected, arrived: flow.arrived, ..Self::of(flow.traffic, seconds) }
    }
}

#[derive(Default)]
pub(super) struct Series {
    pub(super) label: String,
    /// Newest first.
    pub(super) points: VecDeque<Point>,
    pub(super) round_trip: Option<Duration>,
    /// How many readings in a row have not listed it.
    absences: usize,
}

impl Series {
    pub(super) fn latest(&self) -> Point {
        self.points.front().copied().unwrap_or_default()
    }

    pub(super) fn loss(&self) -> Option<f64> {
        let mut sum = Flow::default();
        for point in self.points.iter().take(RECENT) {
            sum.expected += point.expected;
            sum.arrived += point.arrived;
        }
        sum.loss()
    }

    fn weight(&self) -> u64 {
        self.points.iter().take(RECENT).map(|point| point.bytes as u64).sum()
    }

    fn push(&mut self, point: Point) {
        self.points.truncate(COLUMNS - 1);
        self.points.push_front(point);
    }
}

pub(super) struct Table<K>(BTreeMap<K, Series>);

impl<K> Default for Table<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Table<K> {
    /// Busiest first.
    pub(super) fn rows(&self) -> Vec<&Series> {
        let mut rows = Vec::from_iter(self.0.values());
        rows.sort_by_cached_key(|row| std::cmp::Reverse(row.weight()));
        rows
    }

    /// A row that is not listed stays for `patience` readings.
    fn add(
        &mut self,
        rows: impl Iterator<Item = (K, String, Point, Option<Duration>)>,
        patience: usize,
    ) {
        for row in self.0.values_mut() {
            row.push(Point::default());
            row.absences += 1;
        }
        for (key, label, point, round_trip) in rows {
            let row = self.0.entry(key).or_default();
            row.points.pop_front();
            row.push(point);
            (row.label, row.round_trip, row.absences) = (label, round_trip, 0);
        }
        self.0.retain(|_, row| row.absences <= patience);
        if self.0.len() > ROWS {
            let mut all = Vec::from_iter(std::mem::take(&mut self.0));
            all.sort_by_cached_key(|(_, row)| std::cmp::Reverse(row.weight()));
            self.0 = all.into_iter().take(ROWS).collect();
        }
    }
}

#[derive(Default)]
pub(super) struct History {
    pub(super) latest: Reading,
    pub(super) received: Series,
    pub(super) sent: Point,
    pub(super) classes: Table<Option<Class>>,
    pub(super) groups: Table<GroupId>,
    pub(super) peers: Table<Incarnation>,
}

impl History {
    pub(super) fn add(&mut self, reading: Reading, names: &GroupNames) {
        let seconds = Duration::from(reading.span).as_secs_f32().max(1e-3);
        let mut all = reading.members;
        all.traffic = reading.received;
        self.received.push(Point::of_flow(all, seconds));
        self.sent = Point::of(reading.sent, seconds);

        let classes = reading.classes.iter();
        let classes = classes.map(|(&c, &sum)| (c, class_name(c), Point::of(sum, seconds), None));
        self.classes.add(classes, 3 * RECENT);
        let groups = reading.groups.iter().map(|(&(_, group), &flow)| {
            let label = match names.get(&group) {
                _ if group == GroupId::WORLD => "(world)".into(),
                name => name.cloned().unwrap_or_else(|| group_number(group)),
            };
            (group, label, Point::of_flow(flow, seconds), None)
        });
        self.groups.add(groups, 3 * RECENT);
        let peers = reading.senders.iter().map(|sender| {
            let label = format!("{:08x} {}", sender.peer.0 >> 32, socket_address(sender.address));
            let point = Point::of_flow(sender.flow, seconds);
            (sender.peer, label, point, sender.round_trip.map(Duration::from))
        });
        self.peers.add(peers, 0);
        self.latest = reading;
    }
}
