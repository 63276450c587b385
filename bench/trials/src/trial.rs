//! The trials. Each fails unless the receiver ends with the right state.

use std::hint::black_box;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};

use crate::check::Replica;
use crate::{Meter, Order, Pair, Precision, Scene, heap};

/// How many entities move in a stream.
pub const MOVING_ENTITIES: usize = 10_000;
const LARGE_WORLD: usize = 100_000;
/// Enough for buffers to reach their size and for pacing to settle.
const WARM_UP_FRAMES: usize = 50;
const MEASURED_FRAMES: usize = 200;

/// One measurement, made in a process of its own.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Trial {
    /// 10,000 entities move in every frame. Gives a [`Meter`].
    Stream(Order, Precision),
    /// One ensured entity moves in every frame. Gives a [`Meter`].
    LonePose(Precision),
    /// A receiver joins 100,000 entities and reads them all. Gives a [`Meter`].
    CatchUp(Precision),
    /// A receiver joins 100,000 entities, which then all move for some frames.
    /// Gives a [`Memory`].
    Memory,
}

/// A receiver's bytes an entity, at three ages.
#[derive(Debug, Serialize, Deserialize)]
pub struct Memory {
    pub joined: f64,
    /// After a million updates.
    pub early: f64,
    /// After ten million.
    pub late: f64,
}

impl Trial {
    pub(crate) fn run<P: Pair>(self) -> Result<Value> {
        Ok(match self {
            Self::Stream(order, precision) => {
                to_value(stream::<P>(Scene::tree(MOVING_ENTITIES), order, precision)?)
            }
            Self::LonePose(precision) => {
                let mut scene = Scene::tree(1);
                scene.ensured = true;
                to_value(stream::<P>(scene, Order::Ordered, precision)?)
            }
            Self::CatchUp(precision) => to_value(catch_up::<P>(precision)?),
            Self::Memory => {
                let after = memory::<P>;
                to_value(Memory { joined: after(0)?, early: after(10)?, late: after(100)? })
            }
        }?)
    }
}

fn stream<P: Pair>(scene: Scene, order: Order, precision: Precision) -> Result<Meter> {
    let (mut run, _) = Run::<P>::join(scene, precision)?;
    run.play(WARM_UP_FRAMES, order)?;
    let meter = run.play(MEASURED_FRAMES, order)?;
    run.finish()?;
    Ok(meter)
}

fn catch_up<P: Pair>(precision: Precision) -> Result<Meter> {
    let (mut run, mut meter) = Run::<P>::join(Scene::tree(LARGE_WORLD), precision)?;
    meter.receiver.charge(|| {
        run.pair.read(|seen| {
            black_box((seen.name.bytes().last(), seen));
        });
    });
    run.finish()?;
    Ok(meter)
}

fn memory<P: Pair>(frames: usize) -> Result<f64> {
    let (mut run, _) = Run::<P>::join(Scene::tree(LARGE_WORLD), Precision::Exact)?;
    run.play(frames, Order::Ordered)?;
    let receiver = run.finish()?.into_receiver();
    Ok(heap::weigh(receiver) as f64 / LARGE_WORLD as f64)
}

/// A pair, and the scene that it should be holding.
struct Run<P> {
    pair: P,
    scene: Scene,
    precision: Precision,
}

impl<P: Pair> Run<P> {
    fn join(scene: Scene, precision: Precision) -> Result<(Self, Meter)> {
        let mut meter = Meter::default();
        let mut pair = P::new(&scene, precision)?;
        pair.join(&mut meter)?;
        let run = Self { pair, scene, precision };
        Ok((run, meter))
    }

    fn play(&mut self, frames: usize, order: Order) -> Result<Meter> {
        let mut meter = Meter::default();
        for frame in 0..frames {
            let updates = self.scene.next_frame(order);
            let applied = self.pair.play(&updates, &mut meter)?;
            let written = updates.len();
            ensure!(
                applied == written,
                "the receiver announced {applied} of {written} updates in frame {frame}"
            );
            meter.updates += applied;
        }
        Ok(meter)
    }

    fn finish(mut self) -> Result<P> {
        let mut replica = Replica::default();
        self.pair.read(|seen| replica.add(seen));
        replica.check(&self.scene, self.precision)?;
        Ok(self.pair)
    }
}
