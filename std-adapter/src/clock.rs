//! The system's monotonic clock, as the core counts time.

use std::time::{Duration, Instant};

pub(crate) struct Clock {
    origin: Instant,
    /// The time that the current run of writes shares.
    writing_at: Option<dive_core::Instant>,
}

impl Clock {
    pub(crate) fn new() -> Self {
        Self { origin: Instant::now(), writing_at: None }
    }

    /// The time now. It ends a run of writes.
    pub(crate) fn read(&mut self) -> dive_core::Instant {
        self.end_writes();
        dive_core::Instant::ZERO + self.origin.elapsed().into()
    }

    /// The time of the first write in this run: reading the clock costs more than a write does.
    #[inline]
    pub(crate) fn read_for_write(&mut self) -> dive_core::Instant {
        let now = self.writing_at.unwrap_or_else(|| self.read());
        *self.writing_at.insert(now)
    }

    pub(crate) fn end_writes(&mut self) {
        self.writing_at = None;
    }

    /// When the core's clock will read `instant`.
    pub(crate) fn when(&self, instant: dive_core::Instant) -> Instant {
        self.origin + Duration::from_micros(instant.as_micros())
    }
}
