//! How loud a source is in each ear.

use std::f64::consts::FRAC_PI_4;

use dive_core::{Entity, Frame, Transform, Value, Vec3, WorldTime};

use crate::{BLOCK_FRAMES, Block, Mono};

/// How far to one side a source can be panned. The other ear always hears some of it.
const WIDTH: f64 = 0.8;
/// Nearer than this many metres a source moves to the middle, so that passing through it is smooth.
const HEAD: f64 = 0.25;
const LOUDEST: f64 = 10.0;

/// The left gain and the right.
pub(crate) type Gains = [f32; 2];

pub(crate) const SILENT: Gains = [0.0; 2];

/// Where the listener is.
pub(crate) struct Ears {
    frame: Transform,
    time: WorldTime,
}

impl Ears {
    pub(crate) fn of(listener: Entity<'_>, time: WorldTime) -> Option<Self> {
        // Distances are the world's, however the listener is scaled.
        let frame =
            Transform { scale: Vec3::ONE, ..listener.locate(time, Frame::World)?.transform };
        Some(Self { frame, time })
    }

    pub(crate) fn gains(&self, source: Entity<'_>) -> Option<Gains> {
        let at = self
            .frame
            .point_to_local(source.locate(self.time, Frame::World)?.transform.pose.position);
        let distance = Some(at.length()).filter(|distance| distance.is_finite())?;
        let volume = number(source, "volume")
            .filter(|volume| (0.0..=LOUDEST).contains(volume))
            .unwrap_or(1.0);
        let reference =
            number(source, "reference_distance").filter(|&metres| metres > 0.0).unwrap_or(1.0);
        let gain = volume * (reference / distance.max(reference));
        let (right, left) = ((1.0 + WIDTH * at.x / distance.max(HEAD)) * FRAC_PI_4).sin_cos();
        Some([left, right].map(|share| (gain * share) as f32))
    }
}

fn number(entity: Entity<'_>, key: &str) -> Option<f64> {
    match entity.property(key)? {
        Value::Int(number) => Some(number as f64),
        Value::Float(number) => Some(number),
        _ => None,
    }
}

/// A source's gains, which glide over each block so that no move clicks.
#[derive(Default)]
pub(crate) struct Fader(Option<Gains>);

impl Fader {
    pub(crate) fn add(&mut self, source: &Mono, to: Gains, mix: &mut Block) {
        let from = self.0.replace(to).unwrap_or(to);
        for (index, (frame, sample)) in mix.iter_mut().zip(source).enumerate() {
            let share = index as f32 / BLOCK_FRAMES as f32;
            for ear in 0..2 {
                frame[ear] += sample * (from[ear] + (to[ear] - from[ear]) * share);
            }
        }
    }
}
