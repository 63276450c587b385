//! The workloads, each written once, as steps that are made before anything is timed.

use std::path::Path;

use anyhow::Result;
use dive_recordings::Recording;
use fastrand::Rng;
use trials::Pose;
use trials::wide::Shape;

use crate::model::{Home, Model, Op, ROOT, Text, Value};

/// How many steps a workload takes, unless its size says.
const STEPS: usize = 100_000;
/// The most steps in a frame, unless every entity moves.
const FRAME: usize = 10_000;
/// The messages in a frame, which all fit the sender's backlog.
const MESSAGES: usize = 500;
const FAN_OUT: usize = 10;
/// How many entities the chains have between them.
const LINKS: usize = 10_000;

/// What the writers do before the receiver must have heard it.
pub struct Frame {
    pub steps: Vec<Vec<Op>>,
    pub events: usize,
}

/// What a workload's cost is divided by.
pub enum Unit {
    /// Where the paths of the items grow with the size, `path_bytes` is their length.
    Items {
        count: usize,
        path_bytes: Option<usize>,
    },
    Bytes(usize),
}

pub struct Workload {
    /// It has none if it only sets up the next.
    pub name: Option<&'static str>,
    pub frames: Vec<Frame>,
    pub unit: Unit,
}

pub struct Script {
    pub writers: usize,
    pub workloads: Vec<Workload>,
    /// The world after every step.
    pub model: Model,
    rng: Rng,
    is_deep: bool,
    /// What has been done towards the next workload.
    frames: Vec<Frame>,
    steps: Vec<Op>,
    items: usize,
    path_bytes: usize,
}

impl Script {
    pub fn new(shape: &Shape, size: usize) -> Result<Self> {
        let mut script = Self {
            writers: if let Shape::Senders = shape { size } else { 1 },
            workloads: Vec::new(),
            model: Model::new(),
            rng: Rng::with_seed(1),
            is_deep: matches!(shape, Shape::Chains),
            frames: Vec::new(),
            steps: Vec::new(),
            items: 0,
            path_bytes: 0,
        };
        match shape {
            Shape::Few => script.few(size),
            Shape::Tree => script.tree(size),
            Shape::Senders => script.senders(size),
            Shape::Skeletons(file) => script.skeletons(file, size)?,
            Shape::Chains => script.chains(size),
            Shape::Fan => script.fan(size),
            Shape::Value => script.value(size),
        }
        Ok(script)
    }

    fn few(&mut self, size: usize) {
        let mut entities = self.grow(size, |_| ROOT);
        self.end(None);
        self.move_all(&mut entities, 2_000, true);
        self.end(Some("poses"));
    }

    fn tree(&mut self, size: usize) {
        let mut entities = self.grow(size, |index| index / FAN_OUT);
        self.end(Some("create"));
        for (name, shuffled) in [("poses in order", false), ("poses shuffled", true)] {
            self.move_all(&mut entities, STEPS.div_ceil(size), shuffled);
            self.end(Some(name));
        }
        self.look_up(&entities, STEPS);
        self.dump();

        let key = Text::new("colour".into());
        self.sample(&mut entities, |script, entity| {
            let value = Value::Int(script.rng.i64(..));
            script.step(Op::Set(entity, key.clone(), value));
        });
        self.end(Some("property writes"));

        // A parent with a lower number closes no cycle.
        entities.retain(|&entity| entity > 2 * FAN_OUT);
        self.sample(&mut entities, |script, entity| {
            let (old, choices) = (script.model.home(entity).parent, entity.div_ceil(FAN_OUT));
            let parent = (old + script.rng.usize(1..choices)) % choices;
            script.reparent(entity, parent);
        });
        self.end(Some("reparent"));

        let mut newest = Vec::new();
        for _ in 0..STEPS / FRAME {
            self.destroy(newest);
            let parents: Vec<_> = (0..FRAME / 2).map(|_| self.rng.usize(..size)).collect();
            newest = self.grow(parents.len(), |index| parents[index]);
        }
        self.end(Some("create and destroy"));
    }

    fn senders(&mut self, size: usize) {
        let mut entities = self.grow(size, |_| ROOT);
        self.end(None);
        self.move_all(&mut entities, 40, false);
        // Every peer but its writer applies each update.
        self.items *= size;
        self.end(Some("a pose, at each peer"));
    }

    fn skeletons(&mut self, file: &Path, size: usize) -> Result<()> {
        let recording = Recording::open(file).map_err(anyhow::Error::msg)?;
        let tracks = recording.tracks();
        let joints = |script: &mut Self| {
            let first = script.model.next_entity();
            script.grow(tracks.len(), |index| tracks[index].parent.map_or(ROOT, |up| first + up))
        };
        let skeletons: Vec<_> = (0..size).map(|_| joints(self)).collect();
        self.end(None);
        for frame in recording.frames() {
            for joints in &skeletons {
                self.step(Op::Begin);
                for (&joint, sample) in joints.iter().zip(frame.samples()) {
                    let position = sample.position.map(|at| at.as_vec3().to_array());
                    match (position, sample.rotation.map(|turn| turn.to_array())) {
                        (Some(position), Some(rotation)) => {
                            self.step(Op::Pose(joint, Pose { position, rotation }));
                        }
                        (_, Some(rotation)) => self.step(Op::Turn(joint, rotation)),
                        (_, None) => {}
                    }
                }
                self.step(Op::Commit);
            }
            self.end_frame();
        }
        self.end(Some("a joint"));
        Ok(())
    }

    fn chains(&mut self, depth: usize) {
        let mut links = self.grow(LINKS, |index| if index % depth == 0 { ROOT } else { index });
        self.end(Some("create"));
        self.move_all(&mut links, 1, true);
        self.end(Some("poses"));
        self.look_up(&links, LINKS);
        self.dump();

        // Two chains exchange what hangs from one level, so both keep their depth.
        let chains = LINKS / depth;
        let mut levels: Vec<_> = (2..=depth).collect();
        self.rng.shuffle(&mut levels);
        for frame in levels.chunks(depth / 10) {
            for (&level, pair) in frame.iter().flat_map(|l| (0..chains / 2).map(move |p| (l, p))) {
                let [a, b] = [0, 1].map(|side| (2 * pair + side) * depth + level);
                let [above_a, above_b] = [a, b].map(|link| self.model.home(link).parent);
                self.reparent(a, above_b);
                self.reparent(b, above_a);
            }
            self.end_frame();
        }
        self.end(Some("reparent a tail"));

        let leaves = self.grow(LINKS, |index| index + 1);
        self.end(None);
        for leaf in leaves {
            let parent = (self.model.home(leaf).parent + self.rng.usize(..LINKS - 1)) % LINKS + 1;
            self.reparent(leaf, parent);
        }
        self.end(Some("reparent a leaf"));
    }

    fn fan(&mut self, size: usize) {
        let parents = self.grow(2, |_| ROOT);
        self.end(None);
        let mut children = self.grow(size, |_| parents[0]);
        self.end(Some("create"));
        self.look_up(&children, STEPS);
        self.dump();
        self.rng.shuffle(&mut children);
        children.iter().for_each(|&child| self.reparent(child, parents[1]));
        self.end(Some("reparent"));
        self.destroy(children.split_off(size / 2));
        self.end(Some("destroy"));
        for frame in children.chunks(MESSAGES) {
            frame.iter().for_each(|&child| self.step(Op::Say(child)));
            self.end_frame();
        }
        self.end(Some("a message"));
        children.windows(2).for_each(|pair| self.step(Op::Link(pair[0], pair[1])));
        self.end(Some("a link"));
        for key in 0..size {
            let value = Value::Int(self.rng.i64(..));
            self.step(Op::Set(parents[0], Text::new(format!("key{key:07}")), value));
        }
        self.end(Some("as many properties of one entity"));
    }

    fn value(&mut self, size: usize) {
        let entity = self.grow(1, |_| ROOT)[0];
        self.end(None);
        let mut bytes = vec![0; size];
        self.rng.fill(&mut bytes);
        self.step(Op::Set(entity, Text::new("file".into()), Value::Bytes(bytes.into())));
        self.end_in_bytes("one value", size);
    }

    /// Makes `count` entities in a frame, each under the parent for its index.
    fn grow(&mut self, count: usize, parent: impl Fn(usize) -> usize) -> Vec<usize> {
        let first = self.model.next_entity();
        for (index, entity) in (first..first + count).enumerate() {
            let name = Text::new(format!("e{entity:07}"));
            self.step(Op::Create(entity, Home { parent: parent(index), name }));
        }
        self.end_frame();
        (first..first + count).collect()
    }

    fn move_all(&mut self, entities: &mut [usize], frames: usize, shuffled: bool) {
        for _ in 0..frames {
            if shuffled {
                self.rng.shuffle(entities);
            }
            for &entity in &*entities {
                let pose = Pose::random(&mut self.rng);
                self.step(Op::Pose(entity, pose));
            }
            self.end_frame();
        }
    }

    /// Takes [`STEPS`] steps on entities at random, and none twice in a frame.
    fn sample(&mut self, entities: &mut [usize], mut step: impl FnMut(&mut Self, usize)) {
        for _ in 0..STEPS / FRAME {
            self.rng.shuffle(entities);
            entities.iter().take(FRAME).for_each(|&entity| step(self, entity));
            self.end_frame();
        }
    }

    fn reparent(&mut self, entity: usize, parent: usize) {
        let name = self.model.home(entity).name.clone();
        self.step(Op::Move(entity, Home { parent, name }));
    }

    fn destroy(&mut self, mut entities: Vec<usize>) {
        self.rng.shuffle(&mut entities);
        entities.into_iter().for_each(|entity| self.step(Op::Destroy(entity)));
    }

    fn look_up(&mut self, entities: &[usize], count: usize) {
        for _ in 0..count {
            let entity = entities[self.rng.usize(..entities.len())];
            self.step(Op::Find(entity, Text::new(self.model.path(entity))));
        }
        self.end_in_paths("path look-up");
    }

    fn dump(&mut self) {
        self.step(Op::Dump);
        let entities: Vec<_> = self.model.entities().collect();
        entities.into_iter().for_each(|entity| self.count(entity));
        self.end_in_paths("dump");
    }

    fn step(&mut self, op: Op) {
        self.model.apply(&op);
        match op {
            Op::Dump | Op::Begin | Op::Commit => {}
            Op::Create(entity, _)
            | Op::Move(entity, _)
            | Op::Destroy(entity)
            | Op::Pose(entity, _)
            | Op::Turn(entity, _)
            | Op::Set(entity, ..)
            | Op::Link(entity, _)
            | Op::Say(entity)
            | Op::Find(entity, _) => self.count(entity),
        }
        self.steps.push(op);
    }

    fn count(&mut self, entity: usize) {
        self.items += 1;
        if self.is_deep {
            self.path_bytes += self.model.path(entity).len();
        }
    }

    /// No frame writes anything twice, so each write is an event. Several writers take one each.
    fn end_frame(&mut self) {
        let steps = std::mem::take(&mut self.steps);
        let is_silent = |op: &&Op| matches!(op, Op::Find(..) | Op::Dump | Op::Begin | Op::Commit);
        let events = steps.len() - steps.iter().filter(is_silent).count();
        let steps = match self.writers {
            _ if steps.is_empty() => return,
            1 => vec![steps],
            _ => steps.into_iter().map(|op| vec![op]).collect(),
        };
        self.frames.push(Frame { steps, events });
    }

    fn end(&mut self, name: Option<&'static str>) {
        let path_bytes = self.is_deep.then_some(self.path_bytes);
        self.end_with(name, Unit::Items { count: self.items, path_bytes });
    }

    /// For a workload that takes or gives paths through every interface.
    fn end_in_paths(&mut self, name: &'static str) {
        if self.is_deep { self.end_in_bytes(name, self.path_bytes) } else { self.end(Some(name)) }
    }

    fn end_in_bytes(&mut self, name: &'static str, bytes: usize) {
        self.end_with(Some(name), Unit::Bytes(bytes));
    }

    fn end_with(&mut self, name: Option<&'static str>, unit: Unit) {
        self.end_frame();
        (self.items, self.path_bytes) = (0, 0);
        self.workloads.push(Workload { name, frames: std::mem::take(&mut self.frames), unit });
    }
}
