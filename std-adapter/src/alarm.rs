//! Ending a wait on time.

#[cfg(target_os = "linux")]
pub(crate) use linux::Alarm;
#[cfg(not(target_os = "linux"))]
pub(crate) use other::Alarm;

/// A wait's own timeout counts whole milliseconds here, and cancelling it delays every wake-up.
#[cfg(target_os = "linux")]
mod linux {
    use std::io;
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::time::{Duration, Instant};

    use mio::unix::SourceFd;
    use mio::{Interest, Registry, Token};
    use rustix::time::{
        Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
        timerfd_settime,
    };

    pub(crate) struct Alarm {
        timer: OwnedFd,
        rings_at: Instant,
    }

    impl Alarm {
        pub(crate) fn new(registry: &Registry, token: Token) -> io::Result<Self> {
            let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
            registry.register(&mut SourceFd(&timer.as_raw_fd()), token, Interest::READABLE)?;
            Ok(Self { timer, rings_at: Instant::now() })
        }

        /// The timeout with which a wait ends by `deadline`, which is after `now`.
        pub(crate) fn timeout_for(
            &mut self,
            now: Instant,
            deadline: Instant,
        ) -> io::Result<Option<Duration>> {
            let wait = deadline - now;
            // Deadlines mostly recede, and one that has not gone far is cheaper to leave as it is.
            if deadline < self.rings_at || self.rings_at <= now + wait / 2 {
                let it_value = Timespec::try_from(wait).map_err(io::Error::other)?;
                let once = Itimerspec { it_value, it_interval: Timespec::default() };
                timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
                self.rings_at = deadline;
            }
            Ok(None)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod other {
    use std::io;
    use std::time::{Duration, Instant};

    use mio::{Registry, Token};

    pub(crate) struct Alarm;

    impl Alarm {
        pub(crate) fn new(_: &Registry, _: Token) -> io::Result<Self> {
            Ok(Self)
        }

        /// The timeout with which a wait ends by `deadline`, which is after `now`.
        pub(crate) fn timeout_for(
            &mut self,
            now: Instant,
            deadline: Instant,
        ) -> io::Result<Option<Duration>> {
            Ok(Some(deadline - now))
        }
    }
}
