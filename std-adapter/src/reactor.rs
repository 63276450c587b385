//! Waiting on several sockets at once, with a way to be interrupted.

use std::io::{self, ErrorKind};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use mio::net::UdpSocket;
use mio::{Events, Interest, Poll, Registry, Token};

use crate::alarm::Alarm;

/// The token of whatever only ends a wait. Every other is a socket's key.
const BELL: Token = Token(usize::MAX);
const MAX_EVENTS: usize = 1_024;
/// The deadline of a host that waits only for its sockets.
pub(crate) const IDLE: Duration = Duration::from_secs(1);

/// Why [`Host::poll`](crate::Host::poll) returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Polled {
    /// There are new events, packets, messages or outcomes of messages; the status, the flush status
    /// or the interface has changed; or catching up has [ended](crate::Peer::is_settled) in the
    /// groups that were being joined.
    Changed,
    /// A [`Waker`] was used. There may be changes as well.
    Woken,
    /// The timeout passed.
    TimedOut,
}

#[derive(Debug)]
struct Shared {
    bell: mio::Waker,
    woken: AtomicBool,
}

impl Shared {
    fn ring(&self) {
        // A bell that is already ringing is no error, and it is never closed.
        let _ = self.bell.wake();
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
        self.ring();
    }

    /// Ends the host's wait, without the application being told that it was woken.
    pub(crate) fn ring(&self) {
        self.0.ring();
    }
}

/// A set of sockets to wait on. A reader may stop at any point, and is reminded of the rest.
pub(crate) struct Reactor {
    poll: Poll,
    events: Events,
    shared: Arc<Shared>,
    alarm: Alarm,
    /// The keys of the sockets that have not been read dry. The system tells of each only once.
    unread: Vec<usize>,
}

impl Reactor {
    pub(crate) fn new() -> io::Result<Self> {
        let poll = Poll::new()?;
        let bell = mio::Waker::new(poll.registry(), BELL)?;
        Ok(Self {
            events: Events::with_capacity(MAX_EVENTS),
            shared: Arc::new(Shared { bell, woken: AtomicBool::new(false) }),
            alarm: Alarm::new(poll.registry(), BELL)?,
            unread: Vec::new(),
            poll,
        })
    }

    /// Adds `socket` to the set for as long as the result lives.
    pub(crate) fn watch(&self, socket: std::net::UdpSocket, key: usize) -> io::Result<Watched> {
        socket.set_nonblocking(true)?;
        let (mut socket, token) = (UdpSocket::from_std(socket), Token(key));
        self.registry().register(&mut socket, token, Interest::READABLE)?;
        Ok(Watched { socket, token, interest: Interest::READABLE })
    }

    /// Returns when a socket is ready, on a wake-up or a signal, or at `deadline`. It may also
    /// return for no reason.
    pub(crate) fn wait(&mut self, now: Instant, deadline: Option<Instant>) -> io::Result<()> {
        let timeout = match deadline {
            Some(deadline) if deadline <= now => Some(Duration::ZERO),
            Some(deadline) => self.alarm.timeout_for(now, deadline)?,
            None => None,
        };
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        let sockets = self.events.iter().filter(|event| event.token() != BELL);
        self.unread.extend(sockets.map(|event| event.token().0));
        self.unread.sort_unstable();
        self.unread.dedup();
        Ok(())
    }

    /// Gives `read` the key of each socket that may be readable. It says whether more may be left,
    /// and if so, the next wait ends at once.
    pub(crate) fn read_each(&mut self, mut read: impl FnMut(&Self, usize) -> bool) {
        let mut unread = std::mem::take(&mut self.unread);
        unread.retain(|&key| read(self, key));
        if !unread.is_empty() {
            self.ring();
        }
        self.unread = unread;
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

    pub(crate) fn registry(&self) -> &Registry {
        self.poll.registry()
    }
}

/// A non-blocking socket that a [`Reactor`] waits on.
pub(crate) struct Watched {
    socket: UdpSocket,
    token: Token,
    interest: Interest,
}

impl Watched {
    pub(crate) fn key(&self) -> usize {
        self.token.0
    }

    /// Sets whether room in the send buffer also ends a wait.
    pub(crate) fn wake_when_writable(&mut self, reactor: &Reactor, wanted: bool) -> io::Result<()> {
        if self.interest.is_writable() == wanted {
            return Ok(());
        }
        self.interest =
            if wanted { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
        reactor.registry().reregister(&mut self.socket, self.token, self.interest)
    }
}

impl Deref for Watched {
    type Target = UdpSocket;

    fn deref(&self) -> &UdpSocket {
        &self.socket
    }
}

/// Whether a socket that gave this error may have more to read. Any error but one is word that
/// some earlier datagram was lost.
pub(crate) fn may_have_more(error: io::Error) -> bool {
    error.kind() != ErrorKind::WouldBlock
}
