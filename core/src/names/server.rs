//! The machine that answers.

use alloc::vec::Vec;

use super::directory::Directory;
use super::entry::NameHash;
use super::frame::{Desk, Frame, Message, PAGE_ROOM, Passes, Scope};
use super::{Entry, NameRefusal};
use crate::monotonic::Monotonic;
use crate::proxy::{Admission, Remote, Route};
use crate::wire::{MAX_DATAGRAM, Malformed, Reader, Role};
use crate::{Counters, DropReason, Duration, Instant, Seed};

const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// A name server, with no I/O and no clock of its own. On an island it listens to
/// [`Channel::NAMES`](crate::Channel::NAMES). It only ever answers, and keeps nothing for those who
/// ask.
pub struct NameServer {
    admission: Admission,
    directory: Directory,
    desk: Desk,
    clock: Monotonic,
    sweep_at: Instant,
}

impl NameServer {
    /// Starts a server that holds `entries` for good. It takes announcements of the other worlds
    /// whose tokens `admission` has, and never from just anyone. Sealed worlds that are not public
    /// are listed only to holders of one of its master tokens.
    pub fn new(entries: Vec<Entry>, admission: Admission, seed: Seed, now: Instant) -> Self {
        let mut directory = Directory::default();
        entries.into_iter().for_each(|entry| directory.configure(entry));
        let (desk, clock) = (Desk::new(&seed), Monotonic::new(now));
        Self { admission, directory, desk, clock, sweep_at: Instant::ZERO }
    }

    /// Takes in whatever has arrived. What is of no use is dropped and [counted](Self::counters).
    pub fn receive(&mut self, now: Instant, from: Remote, bytes: &[u8]) {
        let now = self.advance(now);
        self.desk.counters.received.count(bytes.len());
        if let Err(reason) = self.on_frame(now, from, bytes) {
            self.desk.counters.count_drop(reason);
        }
    }

    /// Writes the next thing to send, and returns its route and length. Call it until it returns
    /// `None` after receiving, and at the [deadline](Self::deadline).
    pub fn transmit(
        &mut self,
        now: Instant,
        out: &mut [u8; MAX_DATAGRAM],
    ) -> Option<(Route, usize)> {
        self.advance(now);
        self.desk.transmit(out)
    }

    /// When to call [`transmit`](Self::transmit) next. It may have passed, and is never more than
    /// a second away.
    pub fn deadline(&self) -> Instant {
        self.clock.reading_at(if self.desk.is_idle() { self.sweep_at } else { Instant::ZERO })
    }

    /// Every world that it knows, in no useful order.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.directory.entries()
    }

    /// What it has sent, received and dropped.
    pub fn counters(&self) -> &Counters {
        &self.desk.counters
    }

    fn advance(&mut self, reading: Instant) -> Instant {
        let now = self.clock.advance(reading);
        if self.sweep_at <= now {
            self.sweep_at = now + SWEEP_EVERY;
            self.directory.sweep(now);
        }
        now
    }

    fn on_frame(&mut self, now: Instant, from: Remote, bytes: &[u8]) -> Result<(), DropReason> {
        let (frame, to) = (Frame::read(bytes)?, Route::To(from));
        let back = (to, Passes { server: self.desk.cookie(to), ..frame.passes });
        match frame.peek() {
            // Answering these could set two servers on each other for ever.
            Some(Message::Challenge | Message::Refusal(_)) => return Err(DropReason::Unwanted),
            Some(Message::Hello) => {
                self.desk.send(back, None, (Message::Challenge, &[]));
                return Ok(());
            }
            _ if frame.passes.server != back.1.server => {
                self.desk.send(back, None, (Message::Challenge, &[]));
                return Err(DropReason::Unverified);
            }
            _ => {}
        }
        let role = match frame.scope() {
            Some(Scope::World(tag)) => Role::Client(tag),
            _ => Role::Link,
        };
        let Some((body, token)) = frame.open(self.admission.tokens(role)) else {
            self.desk.send(back, None, (Message::Refusal(NameRefusal::Token), &[]));
            return Err(DropReason::NotAdmitted);
        };
        let (mut reader, mut entries) = (Reader(&body), Vec::new());
        let answer = match (reader.take()?, frame.scope()) {
            (Message::Find(hash), None | Some(Scope::World(_))) => {
                if let Some(entry) = self.directory.get(hash) {
                    entry.write("", &mut entries);
                }
                Message::Found
            }
            (Message::List(after), None | Some(Scope::Master)) => {
                Message::Page { after, is_last: self.page(after, token.is_some(), &mut entries) }
            }
            (Message::Announce { stays }, Some(Scope::World(tag))) => {
                let entry = Entry::read(&mut reader, None)?;
                (entry.tag() == tag).then_some(()).ok_or(DropReason::NotAdmitted)?;
                let mut taken = Ok(());
                match stays {
                    true => taken = self.directory.renew(now, from, entry),
                    false => self.directory.withdraw(from, tag),
                }
                taken.map_or_else(Message::Refusal, |()| Message::Noted { stays })
            }
            _ => return Err(Malformed::Encoding.into()),
        };
        self.desk.send(back, frame.scope().zip(token), (answer, &entries));
        Ok(())
    }

    /// Writes as many entries as fit, and says whether they are the last.
    fn page(&self, mut after: Option<NameHash>, all: bool, out: &mut Vec<u8>) -> bool {
        while let Some(entry) = self.directory.next(after, all) {
            let before = out.len();
            entry.write(entry.name(), out);
            if out.len() > PAGE_ROOM {
                out.truncate(before);
                return false;
            }
            after = Some(entry.hash());
        }
        true
    }
}
