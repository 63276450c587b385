//! The steps of a trial, which are the same for every library.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, to_value};
use trials::network::{Lap, Library, Setup, Step, Workload};
use trials::{Scene, Update};

use crate::rally::Rally;
use crate::{Link, Record, TURN};

/// Frames are made beforehand and played in a loop, so that making them is not timed.
const FRAMES: usize = 7;
/// How long connecting may take, and the last frame to arrive.
const PATIENCE: Duration = Duration::from_secs(15);

pub struct Node {
    link: Box<dyn Link>,
    is_writer: bool,
    repairs: bool,
    rally: Option<Rally>,
    frames: Vec<Vec<Record>>,
    /// Unlike any other frame, and the scene that it leaves.
    last_frame: Vec<Record>,
    scene: Scene,
    activity: Activity,
    /// When the lap began, and how many updates had been applied.
    lap: (Instant, u64),
}

/// What a node does between steps.
#[derive(Clone, Copy)]
enum Activity {
    Serving,
    Writing {
        frame: usize,
    },
    /// The only way for a link with no repair to deliver its last frame.
    Repeating,
}

impl Node {
    pub fn new(setup: &Setup, link: Box<dyn Link>, mut scene: Scene, rally: Option<Rally>) -> Self {
        let mut frames = Vec::new();
        if let Workload::Stream(order) = setup.workload {
            let record = |Update { entity, pose }| Record { entity: entity as u32, pose };
            let frame = |_| scene.next_frame(order).into_iter().map(record).collect();
            frames.extend((0..=FRAMES).map(frame));
        }
        Self {
            link,
            is_writer: setup.host == 0,
            repairs: !matches!(setup.library, Library::Shim { repairs: false, .. }),
            rally,
            last_frame: frames.pop().unwrap_or_default(),
            frames,
            scene,
            activity: Activity::Serving,
            lap: (Instant::now(), 0),
        }
    }

    /// Returns only on failure.
    pub fn run(mut self, steps: &Receiver<Step>) -> Result<()> {
        println!("{}", Value::Null);
        loop {
            match steps.try_recv() {
                Ok(step) => println!("{}", self.take(step)?),
                Err(_) => self.act()?,
            }
        }
    }

    fn act(&mut self) -> Result<()> {
        match self.activity {
            Activity::Serving => self.link.serve(),
            Activity::Writing { frame } => {
                self.activity = Activity::Writing { frame: (frame + 1) % FRAMES };
                self.link.send(&self.frames[frame])
            }
            Activity::Repeating => {
                self.link.send(&self.last_frame)?;
                self.link.serve()
            }
        }
    }

    fn take(&mut self, step: Step) -> Result<Value> {
        match (step, &self.rally) {
            (Step::Connect, _) => self.serve_until(|node| {
                ensure!(node.link.is_connected(), "the hosts did not find each other");
                Ok(())
            })?,
            (Step::Start, _) if !self.is_writer => {}
            (Step::Start, Some(rally)) => self.link.send(&[rally.start()])?,
            (Step::Start, None) => self.activity = Activity::Writing { frame: 0 },
            (Step::Lap, _) => return Ok(to_value(self.lap())?),
            (Step::Finish, Some(rally)) => {
                let rally = rally.clone();
                rally.stop();
                self.serve_until(|_| rally.check())?;
            }
            (Step::Finish, None) if self.is_writer => {
                self.link.send(&self.last_frame)?;
                self.activity = if self.repairs { Activity::Serving } else { Activity::Repeating };
            }
            (Step::Finish, None) => self.serve_until(|node| node.link.check(&node.scene))?,
        }
        Ok(Value::Null)
    }

    fn lap(&mut self) -> Lap {
        let now = (Instant::now(), self.link.applied());
        let (began, applied) = std::mem::replace(&mut self.lap, now);
        Lap {
            seconds: (now.0 - began).as_secs_f64(),
            applied: now.1 - applied,
            round_trips: self.rally.as_ref().map(Rally::take_round_trips).unwrap_or_default(),
            remarks: self.link.remarks(),
        }
    }

    /// Fails as `done` does, if that goes on for too long.
    fn serve_until(&mut self, mut done: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let began = Instant::now();
        while let Err(error) = done(self) {
            if began.elapsed() > PATIENCE {
                return Err(error).with_context(|| format!("gave up after {PATIENCE:?}"));
            }
            // A check takes long enough to starve a library that has no thread.
            let checked = Instant::now();
            while checked.elapsed() < TURN {
                self.link.serve()?;
            }
        }
        Ok(())
    }
}
