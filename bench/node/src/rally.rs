//! One pose after another, there and back.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use anyhow::{Result, ensure};
use trials::{Order, Pose, Scene};

use crate::Record;

/// Different poses to send in turn.
const POSES: usize = 1000;

/// One host's side. Each host writes the entity of its own number.
///
/// A library may answer from its own thread, which spares it from waking another.
#[derive(Clone)]
pub struct Rally(Arc<Mutex<State>>);

struct State {
    host: u32,
    poses: Vec<Pose>,
    /// How many poses host 0 has sent.
    count: usize,
    /// When the pose that has yet to return was sent.
    sent: Option<Instant>,
    stopping: bool,
    /// Poses that came back changed, twice or out of turn.
    wrong: usize,
    round_trips: Vec<f32>,
}

impl Rally {
    pub fn new(host: u32) -> Self {
        let poses = Scene::tree(POSES).next_frame(Order::Ordered).iter().map(|u| u.pose).collect();
        Self(Arc::new(Mutex::new(State {
            host,
            poses,
            count: 0,
            sent: None,
            stopping: false,
            wrong: 0,
            round_trips: Vec::with_capacity(1 << 20),
        })))
    }

    /// The first update, for host 0 to send at once.
    pub fn start(&self) -> Record {
        self.state().next()
    }

    /// What to send at once on hearing `pose` from the other host.
    pub fn answer(&self, pose: Pose) -> Option<Record> {
        let mut state = self.state();
        if state.host != 0 {
            return Some(Record { entity: state.host, pose });
        }
        match state.sent.take() {
            Some(sent) if pose == state.pose() => {
                state.round_trips.push(sent.elapsed().as_secs_f32() * 1e6);
            }
            _ => state.wrong += 1,
        }
        (!state.stopping).then(|| state.next())
    }

    /// Those since the last call, in microseconds, shortest first.
    pub fn take_round_trips(&self) -> Vec<f32> {
        let mut round_trips: Vec<_> = self.state().round_trips.drain(..).collect();
        round_trips.sort_by(f32::total_cmp);
        round_trips
    }

    pub fn stop(&self) {
        self.state().stopping = true;
    }

    /// Fails unless every pose has come back as it was sent.
    pub fn check(&self) -> Result<()> {
        let State { sent, wrong, count, .. } = *self.state();
        ensure!(wrong == 0, "{wrong} of {count} poses came back wrong");
        ensure!(sent.is_none(), "pose {count} did not come back");
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("another thread panicked")
    }
}

impl State {
    fn pose(&self) -> Pose {
        self.poses[self.count % POSES]
    }

    fn next(&mut self) -> Record {
        self.count += 1;
        self.sent = Some(Instant::now());
        Record { entity: self.host, pose: self.pose() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_only_when_every_pose_has_come_back() {
        let (first, second) = (Rally::new(0), Rally::new(1));
        let echo = |record: Record| second.answer(record.pose).unwrap().pose;
        let next = first.answer(echo(first.start())).unwrap();
        first.stop();
        assert!(first.check().is_err());
        assert_eq!(first.answer(echo(next)), None);
        assert!(first.check().is_ok());
        assert_eq!(first.take_round_trips().len(), 2);

        first.answer(echo(next));
        assert!(first.check().is_err());
    }
}
