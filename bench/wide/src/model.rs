//! The steps that every interface can take, and the world that they should lead to.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter::successors;
use std::ops::Deref;
use std::rc::Rc;

use trials::Pose;

/// Entities are numbered in the order of their making.
pub const ROOT: usize = 0;

/// A string that neither Rust nor C has to convert.
#[derive(Clone)]
pub struct Text(Rc<str>);

impl Text {
    pub fn new(text: String) -> Self {
        Self((text + "\0").into())
    }

    pub fn as_c(&self) -> *const c_char {
        self.0.as_ptr().cast()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0[..self.0.len() - 1]
    }
}

#[derive(Clone, Hash)]
pub enum Value {
    Int(i64),
    Bytes(Rc<[u8]>),
}

/// One step. The first number is the entity that it concerns.
pub enum Op {
    Create(usize, Home),
    Move(usize, Home),
    /// The entity has no children.
    Destroy(usize),
    Pose(usize, Pose),
    Turn(usize, [f32; 4]),
    Set(usize, Text, Value),
    /// Gives the first entity a link to the second.
    Link(usize, usize),
    /// Says a message on the entity, which the receiver takes.
    Say(usize),
    /// Looks the entity up by this path.
    Find(usize, Text),
    /// Reads every entity's path and pose, in the tree's order.
    Dump,
    Begin,
    Commit,
}

#[derive(Clone)]
pub struct Home {
    pub parent: usize,
    pub name: Text,
}

struct Node {
    home: Home,
    pose: Pose,
    properties: BTreeMap<String, Value>,
    is_alive: bool,
}

pub struct Model(Vec<Node>);

impl Node {
    fn new(home: Home) -> Self {
        let pose = Pose { position: [0.0; 3], rotation: [0.0, 0.0, 0.0, 1.0] };
        Self { home, pose, properties: BTreeMap::new(), is_alive: true }
    }
}

impl Model {
    pub fn new() -> Self {
        Self(vec![Node::new(Home { parent: ROOT, name: Text::new(String::new()) })])
    }

    pub fn apply(&mut self, op: &Op) {
        match op {
            Op::Create(_, home) => self.0.push(Node::new(home.clone())),
            Op::Move(entity, home) => self.0[*entity].home = home.clone(),
            Op::Destroy(entity) => self.0[*entity].is_alive = false,
            Op::Pose(entity, pose) => self.0[*entity].pose = *pose,
            Op::Turn(entity, rotation) => self.0[*entity].pose.rotation = *rotation,
            Op::Set(entity, key, value) => {
                self.0[*entity].properties.insert(key.to_string(), value.clone());
            }
            Op::Link(..) | Op::Say(_) | Op::Find(..) | Op::Dump | Op::Begin | Op::Commit => {}
        }
    }

    /// The number that the next entity gets.
    pub fn next_entity(&self) -> usize {
        self.0.len()
    }

    pub fn entities(&self) -> impl Iterator<Item = usize> {
        (1..self.0.len()).filter(|&entity| self.0[entity].is_alive)
    }

    pub fn home(&self, entity: usize) -> &Home {
        &self.0[entity].home
    }

    pub fn path(&self, entity: usize) -> String {
        self.path_to(self.home(entity))
    }

    pub fn path_to(&self, home: &Home) -> String {
        let homes =
            successors(Some(home), |home| (home.parent != ROOT).then(|| self.home(home.parent)));
        let steps: Vec<_> = homes.flat_map(|home| [&*home.name, "/"]).collect();
        steps.into_iter().rev().collect()
    }

    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for entity in self.entities() {
            let Node { pose, properties, .. } = &self.0[entity];
            tally.add(&self.path(entity), *pose, properties);
        }
        tally
    }
}

/// How many entities a world has, and a sum of their hashes.
#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    entities: usize,
    sum: u64,
}

impl Tally {
    pub fn add(&mut self, path: &str, pose: Pose, properties: &BTreeMap<String, Value>) {
        let mut hasher = DefaultHasher::new();
        let pose = (pose.position.map(f32::to_bits), pose.rotation.map(f32::to_bits));
        (path, pose, properties).hash(&mut hasher);
        self.entities += 1;
        self.sum = self.sum.wrapping_add(hasher.finish());
    }
}
