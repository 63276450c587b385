//! Compares what a receiver holds with the scene.

use std::collections::HashMap;
use std::hash::Hash;

use anyhow::{Context, Result, ensure};

use crate::{Pose, Precision, Scene, Seen};

/// A copy of a receiver's entities, by name.
pub struct Replica<Id> {
    entities: HashMap<String, Held<Id>>,
    count: usize,
}

struct Held<Id> {
    id: Id,
    parent: Option<Id>,
    pose: Pose<f64>,
}

impl<Id> Default for Replica<Id> {
    fn default() -> Self {
        Self { entities: HashMap::new(), count: 0 }
    }
}

impl<Id: Copy + Eq + Hash> Replica<Id> {
    pub fn add(&mut self, seen: Seen<'_, Id>) {
        let Seen { id, parent, pose, .. } = seen;
        self.entities.insert(seen.name.to_owned(), Held { id, parent, pose });
        self.count += 1;
    }

    /// Fails unless this has the scene's names, tree and poses, and nothing else.
    pub fn check(&self, scene: &Scene, precision: Precision) -> Result<()> {
        let (count, expected) = (self.count, scene.entities.len());
        ensure!(count == expected, "the receiver holds {count} entities of {expected}");
        for entity in &scene.entities {
            let name = &entity.name;
            let held = self.entities.get(name);
            let held = held.with_context(|| format!("the receiver lacks {name}"))?;
            // Parents come first, so this one has been found already.
            let parent = entity.parent.map(|index| &scene.entities[index].name);
            let parent = parent.map(|name| self.entities[name].id);
            ensure!(held.parent == parent, "{name} has the wrong parent");
            let (held, written) = (held.pose, entity.pose.widen());
            ensure!(agree(held, written, precision), "{name} is at {held:?}, not {written:?}");
        }
        Ok(())
    }
}

fn agree(a: Pose<f64>, b: Pose<f64>, precision: Precision) -> bool {
    match precision {
        Precision::Exact => a == b,
        Precision::Rounded => {
            (0..3).all(|axis| (a.position[axis] - b.position[axis]).abs() <= Precision::METRES)
                && degrees_between(a.rotation, b.rotation) <= Precision::DEGREES
        }
    }
}

/// By the chord between the quaternions: their dot product is too close to 1 to tell.
fn degrees_between(a: [f32; 4], b: [f32; 4]) -> f64 {
    let chord = |sign: f32| {
        let squares = (0..4).map(|i| f64::from(a[i] - sign * b[i]).powi(2));
        squares.sum::<f64>().sqrt()
    };
    (4.0 * (chord(1.0).min(chord(-1.0)) / 2.0).asin()).to_degrees()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a replica passes with `damage` done to its last entity.
    fn passes(precision: Precision, damage: impl Fn(&mut Seen<'_, usize>)) -> bool {
        let scene = Scene::tree(30);
        let mut replica = Replica::default();
        for (id, entity) in scene.entities.iter().enumerate() {
            let mut seen =
                Seen { id, parent: entity.parent, name: &entity.name, pose: entity.pose.widen() };
            if id == 29 {
                damage(&mut seen);
            }
            replica.add(seen);
        }
        replica.check(&scene, precision).is_ok()
    }

    #[test]
    fn finds_each_kind_of_damage() {
        use Precision::{Exact, Rounded};
        assert!(passes(Exact, |_| {}));
        assert!(!passes(Exact, |seen| seen.name = "another"));
        assert!(!passes(Exact, |seen| seen.parent = Some(0)));
        assert!(!passes(Exact, |seen| seen.pose.position[0] += 5e-5));
        assert!(passes(Rounded, |seen| seen.pose.position[0] += 5e-5));
        assert!(!passes(Rounded, |seen| seen.pose.position[0] += 2e-4));
        assert!(!passes(Rounded, |seen| seen.pose.rotation.swap(0, 1)));
    }

    #[test]
    fn measures_small_angles_whatever_the_sign() {
        let (sin, cos) = 0.005_f32.to_radians().sin_cos();
        let degrees = degrees_between([0.0, 0.0, 0.0, -1.0], [sin, 0.0, 0.0, cos]);
        assert!((degrees - 0.01).abs() < 1e-6, "{degrees}");
    }
}
