//! A host's lasting connection to its site, on a thread of its own. It carries the host's calls to
//! the site's proxy, which stand by while UDP works, and brings word of a new key.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use dive_core::Ticket;

use super::call::call;
use super::message::Message;
use super::stream::{Carried, Stream};
use super::{CertificateFault, SiteError};
use crate::net::lock;
use crate::reactor::Reactor;
use crate::{Conduit, Error, Waker};

/// The wait before calling again doubles between these, and up to half of it is left out at random.
const FIRST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(250);

/// What the thread tells its host.
pub(crate) enum Word {
    /// The key must not be used any more.
    Changing,
    /// The new key. The old had been void for `retired_for` at some time after `asked`.
    Key { ticket: Box<Ticket>, retired_for: Duration, asked: Instant },
    /// There is a new key, and this host will not get it.
    End(SiteError),
}

#[derive(Default)]
struct Shared {
    words: Mutex<VecDeque<Word>>,
    trouble: Mutex<Option<SiteError>>,
    is_dropped: AtomicBool,
}

pub(crate) struct Line {
    site: String,
    shared: Arc<Shared>,
    ended: Option<SiteError>,
    thread: Option<(JoinHandle<()>, Waker)>,
}

impl Line {
    /// Calls `site`, and brings `ticket` up to date. A site that is down or full is no error, since
    /// the world does not depend on it; one that refuses, or is refused, is.
    pub(crate) fn open(
        site: String,
        ticket: &mut Ticket,
        conduit: Conduit,
        host: Waker,
    ) -> Result<Self, Error> {
        let mut reactor = Reactor::new().map_err(Error::io("make a poller"))?;
        let shared = Arc::<Shared>::default();
        let stream = match call(&site, (ticket.name(), Some(ticket)), &mut reactor) {
            Ok(admitted) => {
                admitted
                    .renew(ticket)
                    .map_err(|cause| Error::Site { site: site.clone(), cause })?;
                Some(admitted.stream)
            }
            Err(Error::Site {
                cause: cause @ (SiteError::Unreachable(_) | SiteError::Full),
                ..
            }) => {
                *lock(&shared.trouble) = Some(cause);
                None
            }
            Err(error) => return Err(error),
        };
        let (bell, waker) = (reactor.waker(), reactor.waker());
        conduit.on_arrival(move || bell.ring());
        let (ticket, is_changing) = (ticket.clone(), false);
        let keeper =
            Keeper { site: site.clone(), ticket, is_changing, conduit, reactor, host, shared };
        let shared = keeper.shared.clone();
        let thread = thread::Builder::new().name("dive site line".into());
        let thread = thread.spawn(|| keeper.run(stream)).map_err(Error::io("start a thread"))?;
        Ok(Self { site, shared, ended: None, thread: Some((thread, waker)) })
    }

    /// Once it has [ended](Self::end), that is an error every time.
    pub(crate) fn next_word(&mut self) -> Result<Option<Word>, Error> {
        match self.ended.clone() {
            Some(cause) => Err(Error::Site { site: self.site.clone(), cause }),
            None => Ok(lock(&self.shared.words).pop_front()),
        }
    }

    pub(crate) fn end(&mut self, cause: SiteError) {
        self.ended = Some(cause);
        self.shared.is_dropped.store(true, Ordering::Relaxed);
    }

    pub(crate) fn trouble(&self) -> Option<Error> {
        let cause = self.ended.clone().or_else(|| lock(&self.shared.trouble).clone())?;
        Some(Error::Site { site: self.site.clone(), cause })
    }
}

impl Drop for Line {
    /// A thread that is in the middle of a call is left to end by itself.
    fn drop(&mut self) {
        self.shared.is_dropped.store(true, Ordering::Relaxed);
        let Some((thread, waker)) = self.thread.take() else { return };
        waker.ring();
        let until = Instant::now() + TICK;
        while !thread.is_finished() && Instant::now() < until {
            thread::sleep(Duration::from_millis(1));
        }
        if thread.is_finished() {
            let _ = thread.join();
        }
    }
}

struct Keeper {
    site: String,
    ticket: Ticket,
    /// Whether the host has been told to stop using the ticket.
    is_changing: bool,
    conduit: Conduit,
    reactor: Reactor,
    host: Waker,
    shared: Arc<Shared>,
}

impl Keeper {
    fn run(mut self, mut stream: Option<Stream>) {
        let mut rest = FIRST_REST;
        while self.goes_on() {
            if let Some(stream) = stream.take() {
                let began = Instant::now();
                *lock(&self.shared.trouble) = self.carry(stream).err();
                rest = if began.elapsed() > LONGEST_REST { FIRST_REST } else { rest };
            }
            let spread = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
            self.wait(rest.mul_f64(1.0 - spread / 2.0));
            rest = LONGEST_REST.min(rest * 2);
            if !self.goes_on() {
                return;
            }
            match self.call_again() {
                Ok(admitted) => (stream, *lock(&self.shared.trouble)) = (Some(admitted), None),
                Err(cause) if self.is_final(&cause) => return self.tell(Word::End(cause)),
                Err(cause) => *lock(&self.shared.trouble) = Some(cause),
            }
        }
    }

    /// Until the connection is lost, the key changes or the host goes.
    fn carry(&mut self, mut stream: Stream) -> Result<(), SiteError> {
        while self.goes_on() {
            let wait = match stream.carry(&self.conduit)? {
                Carried::Frames { more } => {
                    if more {
                        Duration::ZERO
                    } else {
                        TICK
                    }
                }
                Carried::Other(Message::Changing) => {
                    self.is_changing = true;
                    self.tell(Word::Changing);
                    break;
                }
                Carried::Other(_) => return Err(SiteError::protocol("it spoke out of turn")),
            };
            let now = Instant::now();
            self.reactor.wait(now, Some(now + wait))?;
        }
        Ok(())
    }

    fn call_again(&mut self) -> Result<Stream, SiteError> {
        let shown = (self.ticket.name(), Some(&self.ticket));
        let admitted = match call(&self.site, shown, &mut self.reactor) {
            Err(Error::Site { cause, .. }) => return Err(cause),
            Err(other) => return Err(SiteError::Unreachable(other.to_string())),
            Ok(admitted) => admitted,
        };
        let void_for = admitted.renew(&mut self.ticket)?;
        if std::mem::take(&mut self.is_changing) || void_for.is_some() {
            let (retired_for, asked) = (void_for.unwrap_or_default(), admitted.asked);
            self.tell(Word::Key { ticket: self.ticket.clone().into(), retired_for, asked });
        }
        Ok(admitted.stream)
    }

    /// Whether the key is known to have changed, and the site will not give the new one.
    fn is_final(&self, cause: &SiteError) -> bool {
        match cause {
            SiteError::WrongTicket | SiteError::ClientCertificate(CertificateFault::ShutOut) => {
                true
            }
            SiteError::Unreachable(_) | SiteError::Full => false,
            _ => self.is_changing,
        }
    }

    /// What the host sends meanwhile is lost, as it would be over UDP.
    fn wait(&mut self, time: Duration) {
        let until = Instant::now() + time;
        while self.goes_on() && Instant::now() < until {
            while self.conduit.receive().is_some() {}
            if self.reactor.wait(Instant::now(), Some(until)).is_err() {
                thread::sleep(time);
            }
        }
    }

    fn tell(&self, word: Word) {
        let mut words = lock(&self.shared.words);
        // A host that is not polled needs no more than the last of a run of changes.
        if words.len() >= 2 && matches!(words.back(), Some(Word::Key { .. })) {
            words.truncate(1);
        }
        words.push_back(word);
        self.host.ring();
    }

    fn goes_on(&self) -> bool {
        !self.shared.is_dropped.load(Ordering::Relaxed)
    }
}
