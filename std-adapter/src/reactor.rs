//! Waiting on several sockets at once, with a way to be interrupted.

use std::io;
use std::net::UdpSocket;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use polling::{Event, Events, PollMode, Poller};

#[derive(Debug)]
struct Shared {
    poller: Poller,
    woken: AtomicBool,
}

impl Shared {
    fn ring(&self) {
        // This fails only if a notification is already waiting to be read.
        let _ = self.poller.notify();
    }
}

/// Interrupts a [`Host`](crate::Host) that is waiting, from any thread.
#[derive(Clone, Debug)]
pub struct Waker(Arc<Shared>);

impl Waker {
    /// Makes the current or the next [`poll`](crate::Host::poll) return, and the host's
    /// descriptor readable.
    pub fn wake(&self) {
        self.0.woken.store(true, Ordering::Release);
        self.0.ring();
    }
}

/// A set of sockets to wait on. It is level-triggered, so a reader may stop at any point.
pub(crate) struct Reactor {
    shared: Arc<Shared>,
    events: Events,
}

impl Reactor {
    pub(crate) fn new() -> io::Result<Self> {
        let shared = Shared { poller: Poller::new()?, woken: AtomicBool::new(false) };
        Ok(Self { shared: Arc::new(shared), events: Events::new() })
    }

    /// Adds `socket` to the set for as long as the result lives.
    pub(crate) fn watch(&self, socket: UdpSocket, key: usize) -> io::Result<Watched> {
        socket.set_nonblocking(true)?;
        let interest = Event::readable(key);
        // SAFETY: `Watched` owns the socket, and takes it out of the poller before closing it.
        unsafe { self.poller().add_with_mode(&socket, interest, PollMode::Level) }?;
        Ok(Watched { socket, interest, shared: self.shared.clone() })
    }

    /// Returns when a socket is ready, on a wake-up, or after `timeout`.
    pub(crate) fn wait(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        self.events.clear();
        self.shared.poller.wait(&mut self.events, timeout).map(drop)
    }

    /// The keys of the sockets that the last wait found readable.
    pub(crate) fn readable(&self) -> impl Iterator<Item = usize> {
        self.events.iter().filter(|e| e.readable).map(|e| e.key)
    }

    pub(crate) fn waker(&self) -> Waker {
        Waker(self.shared.clone())
    }

    /// Ends the next wait at once, and makes the descriptor readable until then.
    pub(crate) fn ring(&self) {
        self.shared.ring();
    }

    pub(crate) fn is_woken(&self) -> bool {
        self.shared.woken.load(Ordering::Acquire)
    }

    /// Whether a waker was used since this was last asked.
    pub(crate) fn take_wake(&self) -> bool {
        self.shared.woken.swap(false, Ordering::Acquire)
    }

    pub(crate) fn poller(&self) -> &Poller {
        &self.shared.poller
    }
}

/// A non-blocking socket that a [`Reactor`] waits on.
pub(crate) struct Watched {
    socket: UdpSocket,
    interest: Event,
    shared: Arc<Shared>,
}

impl Watched {
    /// Sets whether room in the send buffer also ends a wait.
    pub(crate) fn wake_when_writable(&mut self, wanted: bool) -> io::Result<()> {
        if self.interest.writable == wanted {
            return Ok(());
        }
        self.interest.writable = wanted;
        let poller = &self.shared.poller;
        poller.modify_with_mode(&self.socket, self.interest, PollMode::Level)
    }
}

impl Deref for Watched {
    type Target = UdpSocket;

    fn deref(&self) -> &UdpSocket {
        &self.socket
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        // If this fails, the poller did not hold the socket.
        let _ = self.shared.poller.delete(&self.socket);
    }
}
