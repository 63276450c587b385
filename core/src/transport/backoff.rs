//! Random waits that let one peer speak for all who would say the same.

use libm::{expf, logf};

use crate::Duration;
use crate::wire::Crowd;

const LONG_DISTANCE: Duration = Duration::from_millis(3);

impl Crowd {
    /// No estimate is taken to be above 100,000, so a wrong one cannot stall repair.
    const MAX_LOG: f32 = 11.5;

    pub(crate) fn from_log(log: f32) -> Self {
        Self((log.clamp(0.0, Self::MAX_LOG) * 16.0 + 0.5) as u8)
    }

    pub(crate) fn of(members: usize) -> Self {
        Self::from_log(logf(members as f32))
    }

    pub(crate) fn log(self) -> f32 {
        (f32::from(self.0) / 16.0).min(Self::MAX_LOG)
    }

    /// How long it takes if every member has a turn of this length.
    pub(crate) fn turns(self, each: Duration) -> Duration {
        each.scaled(expf(self.log()))
    }
}

/// How far a datagram has to go, and how many peers may be about to send the same one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reach {
    /// One way.
    pub(crate) distance: Duration,
    pub(crate) crowd: Crowd,
}

impl Reach {
    /// For answers to a newcomer, whose distance is not known. The floor covers the time that
    /// peers take to wake.
    pub(crate) fn of_waking(typical: Duration, crowd: Crowd) -> Self {
        Self { distance: typical.max(Duration::from_micros(500)), crowd }
    }
}

/// The machine's source of chance.
pub(crate) struct Dice(oorandom::Rand64);

impl Dice {
    pub(crate) fn new(seed: u128) -> Self {
        Self(oorandom::Rand64::new(seed))
    }

    pub(crate) fn number(&mut self) -> u64 {
        self.0.rand_u64()
    }

    /// At least 0 and below 1.
    pub(crate) fn fraction(&mut self) -> f32 {
        (self.number() >> 40) as f32 / (1 << 24) as f32
    }

    pub(crate) fn up_to(&mut self, limit: Duration) -> Duration {
        limit.scaled(self.fraction())
    }

    /// The truncated exponential wait of RFC 5401, section 3.2.2.
    ///
    /// Nearly everyone waits until near the end of the window and a few fire early, so the first
    /// is heard before the rest fire. Uniform waits hardly suppress among equidistant peers. The
    /// window grows with the logarithm of the crowd, which holds the expected number of speakers
    /// near 1.4 at any size. Over long distances waiting costs more than a duplicate does, so the
    /// window is shorter, for about 2.5.
    pub(crate) fn backoff(&mut self, reach: Reach) -> Duration {
        let rivals = logf((expf(reach.crowd.log()) - 1.0).max(1.0));
        let distances = if reach.distance < LONG_DISTANCE { 5.0 } else { 2.1 };
        let (window, lambda) = (reach.distance.scaled(distances * rivals), rivals + 1.0);
        window.scaled(logf(1.0 + self.fraction() * (expf(lambda) - 1.0)) / lambda)
    }
}
