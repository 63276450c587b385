//! The two levels at which a peer is driven, behind the calls that they share.

use dive_core::{
    Duration, Editor, Event, EventSource, Instant, Messenger, Peer, Streams, World, WorldTime,
};

/// Who drives the peer.
#[allow(clippy::large_enum_variant, reason = "the handle is boxed already")]
pub(crate) enum Level {
    Machine(Machine),
    #[cfg(feature = "std")]
    Host(dive_std::Host),
}

/// A sans-IO peer, and the latest time that its caller gave.
pub(crate) struct Machine {
    pub(crate) peer: Peer,
    pub(crate) now: Instant,
}

/// Calls a method that a peer and a host both have.
macro_rules! at_either_level {
    ($level:expr, $($call:tt)*) => {
        match $level {
            $crate::level::Level::Machine(machine) => machine.peer.$($call)*,
            #[cfg(feature = "std")]
            $crate::level::Level::Host(host) => host.$($call)*,
        }
    };
}
pub(crate) use at_either_level;

impl Level {
    #[inline]
    pub(crate) fn peer(&self) -> &Peer {
        match self {
            Self::Machine(machine) => &machine.peer,
            #[cfg(feature = "std")]
            Self::Host(host) => host.peer(),
        }
    }

    #[inline]
    pub(crate) fn edit(&mut self) -> Editor<'_> {
        match self {
            Self::Machine(machine) => machine.peer.edit(machine.now),
            #[cfg(feature = "std")]
            Self::Host(host) => host.edit(),
        }
    }

    pub(crate) fn messenger(&mut self) -> Messenger<'_> {
        match self {
            Self::Machine(machine) => machine.peer.messenger(machine.now),
            #[cfg(feature = "std")]
            Self::Host(host) => host.messenger(),
        }
    }

    pub(crate) fn streams(&mut self) -> Streams<'_> {
        match self {
            Self::Machine(machine) => machine.peer.streams(machine.now),
            #[cfg(feature = "std")]
            Self::Host(host) => host.streams(),
        }
    }

    pub(crate) fn world_time(&mut self) -> Option<WorldTime> {
        match self {
            Self::Machine(machine) => machine.peer.world_time_at(machine.now),
            #[cfg(feature = "std")]
            Self::Host(host) => host.world_time(),
        }
    }

    pub(crate) fn begin_flush(&mut self, timeout: Duration) {
        match self {
            Self::Machine(machine) => machine.peer.begin_flush(machine.now, timeout),
            #[cfg(feature = "std")]
            Self::Host(host) => host.begin_flush(timeout.into()),
        }
    }

    pub(crate) fn abandon(self) {
        match self {
            Self::Machine(machine) => drop(machine),
            #[cfg(feature = "std")]
            Self::Host(host) => host.abandon(),
        }
    }
}

impl EventSource for Level {
    fn world(&self) -> &World {
        self.peer().world()
    }

    #[inline(always)]
    fn next_event(&mut self) -> Option<Event> {
        at_either_level!(self, next_event())
    }
}
