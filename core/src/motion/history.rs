//! A reader's record of where something has lately been.

use alloc::collections::VecDeque;

use super::quadratic::seconds;
use super::{Motion, Transform};
use crate::{Duration, Stamp, WorldTime};

/// Enough for a second of the fastest trackers.
const MAX_RECORDS: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct History {
    span: Duration,
    /// Oldest first, and no two at one time.
    records: VecDeque<Record>,
    /// The stamp of the pose that was recorded last, and the time that it was given.
    last: (Stamp, WorldTime),
    /// Samples from before this were in another frame.
    since: WorldTime,
}

#[derive(Clone, Debug)]
struct Record {
    time: WorldTime,
    sample: Transform,
    motion: Option<Motion>,
}

impl History {
    /// A history that reaches `span` back from its latest record, if [`MAX_RECORDS`] suffice.
    pub(crate) fn new(span: Duration) -> Self {
        let last = (Stamp::UNWRITTEN, WorldTime::NEVER);
        Self { span, records: VecDeque::new(), last, since: WorldTime::ZERO }
    }

    /// Drops the samples from before `time`, and any such that come later.
    pub(crate) fn start_at(&mut self, time: WorldTime) {
        self.since = time;
        self.records.retain(|record| record.time >= time);
    }

    /// Notes the time of the pose with this stamp. That comes with its motion, which is merged
    /// after it, so the pose may already have a record at the wrong time.
    pub(crate) fn date(&mut self, stamp: Stamp, time: WorldTime) {
        let (last, then) = core::mem::replace(&mut self.last, (stamp, time));
        if last == stamp && then != time {
            self.records.retain(|record| record.time != then);
        }
    }

    /// Adds a sample, in any order. It replaces one with the same time.
    pub(crate) fn record(&mut self, time: WorldTime, sample: Transform, motion: Option<Motion>) {
        if time < self.since {
            return;
        }
        let record = Record { time, sample, motion };
        match self.records.binary_search_by_key(&time, |record| record.time) {
            Ok(index) => self.records[index] = record,
            Err(index) => self.records.insert(index, record),
        }
        // The last record before the span stays, since the span's first moments depend on it.
        let start = self.records.back().map_or(time, |latest| latest.time) - self.span;
        while self.records.get(1).is_some_and(|second| second.time <= start) {
            self.records.pop_front();
        }
        // Trimming on reaching the limit keeps the next insertion from doubling the allocation.
        if self.records.len() == MAX_RECORDS {
            self.records.pop_front();
        }
    }

    /// The transform at `time` and whether it is predicted. `None` from the latest record on.
    pub(crate) fn at(&self, time: WorldTime) -> Option<(Transform, bool)> {
        let next = self.records.partition_point(|record| record.time <= time);
        let later = self.records.get(next)?;
        let earlier = &self.records[next.saturating_sub(1)];
        let elapsed = time - earlier.time;
        Some(match earlier.motion {
            _ if elapsed == Duration::ZERO => (earlier.sample, false),
            // The writer's tolerance held for this curve, and not for a line to the next sample.
            Some(motion) => (motion.extrapolate(earlier.sample, elapsed), true),
            None => {
                let fraction = seconds(elapsed) / seconds(later.time - earlier.time);
                (earlier.sample.lerp(later.sample, fraction), false)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;

    fn millis(millis: u64) -> WorldTime {
        WorldTime::ZERO + Duration::from_millis(millis)
    }

    fn along(x: f64) -> Transform {
        let mut transform = Transform::IDENTITY;
        transform.pose.position.x = x;
        transform
    }

    #[test]
    fn it_extrapolates_where_the_writer_did_and_interpolates_elsewhere() {
        let mut history = History::new(Duration::from_secs(10));
        assert_eq!(history.at(millis(0)), None);
        let backwards = Motion([[Vec3::NEG_X, Vec3::ZERO], [Vec3::ZERO; 2], [Vec3::ZERO; 2]]);
        history.record(millis(3000), along(9.0), None);
        history.record(millis(1000), along(7.0), None);
        history.record(millis(2000), along(5.0), Some(backwards));
        history.record(millis(1000), along(1.0), None);
        for (time, x, predicted) in
            [(0, 1.0, false), (1250, 2.0, false), (2000, 5.0, false), (2500, 4.5, true)]
        {
            assert_eq!(history.at(millis(time)), Some((along(x), predicted)));
        }
        assert_eq!(history.at(millis(3000)), None);
    }

    #[test]
    fn it_covers_its_span_and_no_more() {
        let mut history = History::new(Duration::from_millis(1500));
        (0..10).for_each(|n| history.record(millis(n * 1000), along(n as f64), None));
        assert_eq!(history.at(millis(7500)), Some((along(7.5), false)));
        assert_eq!(history.at(millis(0)), Some((along(7.0), false)));
    }

    #[test]
    fn a_flood_keeps_only_the_newest() {
        let mut history = History::new(Duration::from_secs(3600));
        (0..5000).for_each(|n| history.record(millis(n), along(n as f64), None));
        assert!(history.records.capacity() <= MAX_RECORDS);
        assert_eq!(history.at(millis(4998)), Some((along(4998.0), false)));
    }
}
