//! Time, in whole microseconds. Arithmetic saturates, since some operands come from the network.

use core::ops::{Add, AddAssign, Div, Mul, Sub};

/// A length of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(u64);

impl Duration {
    /// No time at all.
    pub const ZERO: Self = Self(0);

    /// A duration of `micros` microseconds.
    pub const fn from_micros(micros: u64) -> Self {
        Self(micros)
    }

    /// A duration of `millis` milliseconds.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis.saturating_mul(1_000))
    }

    /// A duration of `secs` seconds.
    pub const fn from_secs(secs: u64) -> Self {
        Self(secs.saturating_mul(1_000_000))
    }

    /// The duration in microseconds.
    pub const fn as_micros(self) -> u64 {
        self.0
    }

    pub(crate) fn scaled(self, factor: f32) -> Self {
        Self((self.0 as f32 * factor) as u64)
    }
}

impl From<core::time::Duration> for Duration {
    fn from(duration: core::time::Duration) -> Self {
        Self(duration.as_micros().try_into().unwrap_or(u64::MAX))
    }
}

impl From<Duration> for core::time::Duration {
    fn from(duration: Duration) -> Self {
        Self::from_micros(duration.0)
    }
}

impl Add for Duration {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Duration {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Duration {
    type Output = Self;
    fn mul(self, factor: u64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl Div<u64> for Duration {
    type Output = Self;
    fn div(self, divisor: u64) -> Self {
        Self(self.0 / divisor)
    }
}

// Saturating in 64 bits is long-winded on a microcontroller, so there it is not inlined.
macro_rules! point_in_time {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(u64);

        impl $name {
            /// The clock's origin.
            pub const ZERO: Self = Self(0);
            /// Later than anything that will happen.
            pub const NEVER: Self = Self(u64::MAX);

            /// The moment `micros` microseconds after the clock's origin.
            pub const fn from_micros(micros: u64) -> Self {
                Self(micros)
            }

            /// Microseconds since the clock's origin.
            pub const fn as_micros(self) -> u64 {
                self.0
            }
        }

        impl Add<Duration> for $name {
            type Output = Self;
            #[cfg_attr(not(feature = "alloc"), inline(never))]
            fn add(self, duration: Duration) -> Self {
                Self(self.0.saturating_add(duration.0))
            }
        }

        impl AddAssign<Duration> for $name {
            fn add_assign(&mut self, duration: Duration) {
                *self = *self + duration;
            }
        }

        impl Sub<Duration> for $name {
            type Output = Self;
            #[cfg_attr(not(feature = "alloc"), inline(never))]
            fn sub(self, duration: Duration) -> Self {
                Self(self.0.saturating_sub(duration.0))
            }
        }

        /// The time since `earlier`, or zero if that is in fact later.
        impl Sub for $name {
            type Output = Duration;
            #[cfg_attr(not(feature = "alloc"), inline(never))]
            fn sub(self, earlier: Self) -> Duration {
                Duration(self.0.saturating_sub(earlier.0))
            }
        }
    };
}

point_in_time! {
    /// A reading of the caller's monotonic clock, whose origin does not matter.
    Instant
}

point_in_time! {
    /// A reading of the clock that a world's peers share. It starts when the world is founded
    /// and owes nothing to any wall clock.
    WorldTime
}

impl WorldTime {
    /// Later times are refused from the wire, which leaves room to count on from any other.
    pub(crate) const LIMIT: Self = Self(1 << 62);
}
