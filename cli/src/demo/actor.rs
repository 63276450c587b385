//! What each peer of the demo does to the world.

use std::collections::VecDeque;
use std::f64::consts::TAU;

use dive_core::{DVec3, Editor, EntityId, Error, Pose, Quat, Value};
use dive_std::Host;

use super::garden::Life;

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
    life: Option<Life>,
}

impl Actor {
    pub(super) fn new(index: usize, host: Host) -> Self {
        Self { name: NAMES[index], host, index, tail: VecDeque::new(), life: None }
    }

    /// Has it take part in the garden too, where its comet can be seen.
    pub(super) fn enter_garden(&mut self) -> Result<(), Error> {
        self.life = Some(Life::begin(&mut self.host.edit(), self.index)?);
        Ok(())
    }

    pub(super) fn act(&mut self, frame: u32, seconds: f64) -> Result<(), Error> {
        let outcome = self.fly(frame, seconds);
        let Some(life) = &self.life else { return outcome };
        // Visitors may grab and destroy things, and the demo goes on without those.
        life.go_on(&mut self.host.edit(), seconds);
        Ok(())
    }

    fn fly(&mut self, frame: u32, seconds: f64) -> Result<(), Error> {
        let pose = self.pose_at(seconds);
        let mut editor = self.host.edit();
        let light_up = |editor: &mut Editor<'_>, id, radius| match &self.life {
            Some(life) => life.glowing_ball(radius).give_to(editor, id),
            None => Ok(()),
        };
        let sky = editor.ensure_path("/sky")?;
        let comet = editor.ensure(sky, self.name)?;
        if self.tail.is_empty() {
            editor.add_type(comet, COMET)?;
            light_up(&mut editor, comet, 0.09)?;
        }
        editor.set_pose(comet, pose)?;
        if !frame.is_multiple_of(SPARK_EVERY) {
            return Ok(());
        }

        editor.set_property(sky, "last-writer", &Value::from(self.name))?;
        let sparks = editor.ensure(sky, "sparks")?;
        let spark = editor.transaction(|editor| {
            let spark = editor.create(sky, &format!("{}-new", self.name))?;
            editor.set_position(spark, pose.position)?;
            light_up(editor, spark, 0.03).map(|()| spark)
        })?;
        let newest = self.tail.back().copied();
        self.tail.push_back(spark);
        if self.tail.len() > TAIL {
            self.tail.pop_front().map_or(Ok(()), |oldest| editor.destroy(oldest))?;
        }
        newest.map_or(Ok(()), |id| editor.move_to(id, sparks, &format!("{}-{frame}", self.name)))
    }

    /// A Lissajous figure within a metre of the origin, different for each peer.
    fn pose_at(&self, seconds: f64) -> Pose {
        let index = self.index as f64;
        let angle = seconds * (1.0 + index / 7.0) + index * TAU / 5.0;
        let position = DVec3::new(angle.cos(), (angle * (1.0 + index % 3.0 / 2.0)).sin(), 0.0);
        Pose::new(position, Quat::from_rotation_z(angle as f32))
    }
}
