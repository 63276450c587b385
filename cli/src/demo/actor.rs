//! What each peer of the demo does to the world.

use std::collections::VecDeque;
use std::f64::consts::TAU;

use dive_core::{DVec3, EntityId, Error, Pose, Quat, Value};
use dive_std::Host;

/// The peers' names, which are also their colours.
pub(super) const NAMES: [&str; 6] = ["red", "green", "blue", "yellow", "magenta", "cyan"];
pub(super) const COMET: &str = "comet";

/// Frames between sparks, and how many sparks stay.
const SPARK_EVERY: u32 = 4;
const TAIL: usize = 12;

/// A peer that flies a comet. Its tail is entities that are made, moved to a parent that all
/// share, and destroyed; and all write one key, to show that they settle on one winner.
pub(super) struct Actor {
    pub(super) name: &'static str,
    pub(super) host: Host,
    index: usize,
    tail: VecDeque<EntityId>,
}

impl Actor {
    pub(super) fn new(index: usize, host: Host) -> Self {
        Self { name: NAMES[index], host, index, tail: VecDeque::new() }
    }

    pub(super) fn act(&mut self, frame: u32, seconds: f64) -> Result<(), Error> {
        let pose = self.pose_at(seconds);
        let mut editor = self.host.edit();
        let sky = editor.ensure_path("/sky")?;
        let comet = editor.ensure(sky, self.name)?;
        if self.tail.is_empty() {
            editor.add_type(comet, COMET)?;
        }
        editor.set_pose(comet, pose)?;
        if !frame.is_multiple_of(SPARK_EVERY) {
            return Ok(());
        }

        editor.set_property(sky, "last-writer", &Value::from(self.name))?;
        let sparks = editor.ensure(sky, "sparks")?;
        if let Some(&newest) = self.tail.back() {
            editor.move_to(newest, sparks, &format!("{}-{frame}", self.name))?;
        }
        let spark = editor.create(sky, &format!("{}-new", self.name))?;
        editor.set_position(spark, pose.position)?;
        self.tail.push_back(spark);
        if self.tail.len() > TAIL {
            self.tail.pop_front().map_or(Ok(()), |oldest| editor.destroy(oldest))?;
        }
        Ok(())
    }

    /// A Lissajous figure within a metre of the origin, different for each peer.
    fn pose_at(&self, seconds: f64) -> Pose {
        let index = self.index as f64;
        let angle = seconds * (1.0 + index / 7.0) + index * TAU / 5.0;
        let position = DVec3::new(angle.cos(), (angle * (1.0 + index % 3.0 / 2.0)).sin(), 0.0);
        Pose::new(position, Quat::from_rotation_z(angle as f32))
    }
}
