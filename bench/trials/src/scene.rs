//! The workloads: seeded scenes, and frames in which every entity moves.

use std::f32::consts::TAU;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

/// No coordinate is further than this from zero, in metres.
const REACH: f32 = 100.0;
const FAN_OUT: usize = 10;
const SEED: u64 = 1;

/// A position in metres, and a unit quaternion as x, y, z, w.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[repr(C)]
pub struct Pose<Metres = f32> {
    pub position: [Metres; 3],
    pub rotation: [f32; 4],
}

// SAFETY: it is seven `f32` with no padding.
unsafe impl bytemuck::Zeroable for Pose {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Pose {}

impl Pose {
    /// Uniform in position and (by Shoemake's method) in rotation, so nothing compresses by luck.
    pub fn random(rng: &mut Rng) -> Self {
        let position = [(); 3].map(|()| ((rng.f64() * 2.0 - 1.0) * f64::from(REACH)) as f32);
        let share = rng.f32();
        let mut on_circle = |radius: f32| {
            let (sin, cos) = (rng.f32() * TAU).sin_cos();
            [radius * sin, radius * cos]
        };
        let ([x, y], [z, w]) = (on_circle(share.sqrt()), on_circle((1.0 - share).sqrt()));
        Self { position, rotation: [x, y, z, w] }
    }

    /// The same pose with a 64-bit position.
    pub fn widen(self) -> Pose<f64> {
        Pose { position: self.position.map(f64::from), rotation: self.rotation }
    }
}

/// How closely the receiver's poses must follow the writer's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Precision {
    Exact,
    /// To [`Self::METRES`] and [`Self::DEGREES`].
    Rounded,
}

impl Precision {
    pub const METRES: f64 = 0.0001;
    pub const DEGREES: f64 = 0.01;
}

/// The order in which a frame's updates are written.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Order {
    /// The order in which the entities were made.
    Ordered,
    /// A new random order every frame.
    Shuffled,
}

/// An entity of a scene. Its parent is an index, lower than its own.
pub struct Entity {
    pub parent: Option<usize>,
    pub name: String,
    pub pose: Pose,
}

/// A new pose for the entity at an index.
pub struct Update {
    pub entity: usize,
    pub pose: Pose,
}

/// What the receiver should end up with.
pub struct Scene {
    pub entities: Vec<Entity>,
    /// Whether the writer finds its entities by name, as a device does, rather than creating them.
    pub ensured: bool,
    rng: Rng,
}

impl Scene {
    /// A tree, breadth first, with 12-character names and random poses.
    pub fn tree(size: usize) -> Self {
        let mut rng = Rng::with_seed(SEED);
        let entity = |index: usize| Entity {
            parent: index.checked_sub(1).map(|earlier| earlier / FAN_OUT),
            name: format!("entity{index:06}"),
            pose: Pose::random(&mut rng),
        };
        Self { entities: (0..size).map(entity).collect(), ensured: false, rng }
    }

    /// Moves every entity, and returns the updates that say so.
    pub fn next_frame(&mut self, order: Order) -> Vec<Update> {
        let mut updates = Vec::with_capacity(self.entities.len());
        for (entity, Entity { pose, .. }) in self.entities.iter_mut().enumerate() {
            *pose = Pose::random(&mut self.rng);
            updates.push(Update { entity, pose: *pose });
        }
        if let Order::Shuffled = order {
            self.rng.shuffle(&mut updates);
        }
        updates
    }
}
