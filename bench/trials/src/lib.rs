//! The workloads, and the trials that every contender goes through.
//!
//! A [`contender`] is a small program that implements [`Pair`] for one library.
//! Workloads, accounting and checks are here, so they are the same for all.

mod check;
mod document;
mod heap;
mod meter;
pub mod network;
pub mod proxy;
mod scene;
pub mod store;
mod trial;
pub mod viewer;
pub mod wide;

use std::hash::Hash;

use anyhow::{Context, Result};

pub use check::Replica;
pub use document::{Document, Documents};
pub use heap::Counting;
pub use meter::{Meter, Work};
pub use scene::{Entity, Order, Pose, Precision, Scene, Update};
pub use trial::{MOVING_ENTITIES, Memory, Trial};

/// A writer and a receiver of one library, which pass their messages in memory.
pub trait Pair: Sized {
    /// What the receiver calls an entity.
    type Id: Copy + Eq + Hash;

    /// Makes a writer that holds `scene`, and a receiver that has not heard from it.
    fn new(scene: &Scene, precision: Precision) -> Result<Self>;

    /// Connects the receiver, and runs both until it holds the scene.
    fn join(&mut self, meter: &mut Meter) -> Result<()>;

    /// Writes `updates` and delivers them. Returns how many the receiver announced as events.
    fn play(&mut self, updates: &[Update], meter: &mut Meter) -> Result<usize>;

    /// Visits every entity at the receiver.
    fn read(&mut self, visit: impl FnMut(Seen<'_, Self::Id>));

    /// Drops everything but the receiver.
    fn into_receiver(self) -> impl Sized;
}

/// An entity as the receiver holds it.
pub struct Seen<'a, Id> {
    pub id: Id,
    pub parent: Option<Id>,
    pub name: &'a str,
    pub pose: Pose<f64>,
}

/// Makes this program the contender for a [`Pair`]. The allocator is set here and not by this
/// library, since the harness links another.
#[macro_export]
macro_rules! contender {
    ($pair:ty) => {
        #[global_allocator]
        static ALLOCATOR: $crate::Counting = $crate::Counting;

        fn main() -> anyhow::Result<()> {
            $crate::serve::<$pair>()
        }
    };
}

/// Runs the [`Trial`] given as JSON in the first argument, and prints its result as JSON.
pub fn serve<P: Pair>() -> Result<()> {
    let request = std::env::args().nth(1).context("no trial was given")?;
    let trial: Trial = serde_json::from_str(&request).context("unknown trial")?;
    println!("{}", trial.run::<P>()?);
    Ok(())
}
