//! A stand-in for a sensor, with a queue of samples as real ones have. It is carried along the X
//! axis at a metre a second, nodding, while its battery runs down.

use dive_core::{Quat, Vec3};

use crate::board;

const SAMPLES_PER_SECOND: u32 = 1_000;
const PERIOD: u32 = board::TICKS_PER_SECOND / SAMPLES_PER_SECOND;

pub struct Sample {
    /// When it was taken.
    pub ticks: u32,
    pub position: Vec3,
    pub rotation: Quat,
    /// The charge in percent, once a minute.
    pub battery: Option<u32>,
}

pub struct Sensor {
    ticks: u32,
    /// Samples so far. It starts again every 100 minutes.
    count: u32,
}

impl Sensor {
    pub fn new() -> Self {
        Self { ticks: board::ticks(), count: 0 }
    }

    pub fn next_sample(&mut self) -> Option<Sample> {
        const A_MINUTE: u32 = 60 * SAMPLES_PER_SECOND;
        let waiting = board::ticks().wrapping_sub(self.ticks) / PERIOD;
        // The queue holds a tenth of a second, and loses what is older.
        let taken = waiting.checked_sub(1)?.saturating_sub(SAMPLES_PER_SECOND / 10) + 1;
        self.ticks = self.ticks.wrapping_add(taken * PERIOD);
        let count = self.count;
        self.count = (count + taken) % (100 * A_MINUTE);

        let position = Vec3::new(count as f32 / SAMPLES_PER_SECOND as f32, 1.7, 0.0);
        let nod = (count % 2_000).abs_diff(1_000) as f32 / 4_000.0;
        Some(Sample {
            ticks: self.ticks,
            position,
            rotation: Quat::from_xyzw(nod, 0.0, 0.0, 1.0),
            battery: count.is_multiple_of(A_MINUTE).then_some(100 - count / A_MINUTE),
        })
    }
}
