//! The machine that asks.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use super::entry::NameHash;
use super::frame::{Desk, Frame, Message, Passes, Scope};
use super::{Entry, NameRefusal};
use crate::monotonic::Monotonic;
use crate::proxy::{Remote, Route, Side};
use crate::wire::{Cookie, MAX_DATAGRAM, Malformed, Reader};
use crate::{Address, Channel, Counters, DropReason, Duration, Instant, MasterToken, Seed, Token};

const RETRY: Duration = Duration::from_millis(100);
/// A server that leaves a question unanswered for this long is silent.
const PATIENCE: Duration = Duration::from_secs(3);
/// How long the island's servers have to make themselves known, once one has.
const GATHER: Duration = Duration::from_millis(600);
/// How often an announcer looks for new servers, and calls on silent ones.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
const RENEW: Duration = Duration::from_secs(4);
const MAX_HEARD: usize = 8;
/// More than three servers can hold.
const MAX_LISTED: usize = 1 << 16;

/// What a client is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Errand {
    /// Find the world of this name, which is not sent.
    Find(String),
    /// The same, for a peer that will call what is found. Anybody on the island can pose as a
    /// server, so one that was not named counts only if it holds the world's token.
    Locate(Entry, Token),
    /// List the worlds. Servers that hold the master token add their sealed ones.
    List(Option<MasterToken>),
    /// Keep a world known, by its token, until [`NameClient::withdraw`].
    Announce(Entry, Token),
}

/// Whom a client asks.
#[derive(Clone, Debug, Default)]
pub struct NameServers {
    /// Servers on the wide side, each with all its addresses.
    pub named: Vec<Vec<Address>>,
    /// Whether to ask any that answer on the island as well.
    pub multicast: bool,
}

/// How an errand stands. Only an announcement goes on after its first outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NameStatus {
    /// There is no outcome yet.
    Asking,
    /// A server has answered, if only that it knows no such world.
    Answered,
    /// No server answers.
    Silent,
    /// A list broke off, or had no end.
    Incomplete,
    /// No server takes the announcement or has the token, and one says why.
    Refused(NameRefusal),
}

/// The dealings with one server.
struct Call {
    /// Its addresses, if it was named. One that was heard has just the session's.
    named: Vec<Address>,
    /// The address that has proved itself, and the pass that it gave.
    session: Option<(Remote, Cookie)>,
    status: NameStatus,
    ask_at: Instant,
    /// When it is silent, unless it answers first.
    silent_at: Instant,
    /// How far its list has come, and whether it must be asked as a stranger would.
    after: Option<NameHash>,
    is_foreign: bool,
}

impl Call {
    fn new(named: Vec<Address>, now: Instant) -> Self {
        let (status, silent_at) = (NameStatus::Asking, now + PATIENCE);
        Self {
            named,
            session: None,
            status,
            ask_at: now,
            silent_at,
            after: None,
            is_foreign: false,
        }
    }

    fn is_at(&self, remote: Remote) -> bool {
        self.session.is_some_and(|(at, _)| at == remote)
            || remote.side == Side::Wide && self.named.contains(&remote.address)
    }

    fn ask_again(&mut self, at: Instant) {
        (self.ask_at, self.silent_at) = (at, at + PATIENCE);
    }
}

/// A client of name servers, with no I/O and no clock of its own. It need hear no multicast.
pub struct NameClient {
    errand: Errand,
    calls: Vec<Call>,
    found: BTreeMap<String, Entry>,
    status: NameStatus,
    /// Whether it is announcing, and has not withdrawn.
    stays: bool,
    multicast: bool,
    hello_at: Instant,
    desk: Desk,
    clock: Monotonic,
    now: Instant,
}

impl NameClient {
    /// Begins an errand.
    pub fn new(errand: Errand, servers: NameServers, seed: Seed, now: Instant) -> Self {
        Self {
            stays: matches!(errand, Errand::Announce(..)),
            errand,
            calls: servers.named.into_iter().map(|at| Call::new(at, Instant::ZERO)).collect(),
            found: BTreeMap::new(),
            status: NameStatus::Asking,
            multicast: servers.multicast,
            hello_at: if servers.multicast { Instant::ZERO } else { Instant::NEVER },
            desk: Desk::new(&seed),
            clock: Monotonic::new(now),
            now: Instant::ZERO,
        }
    }

    /// Takes in whatever has arrived. What is of no use is dropped and [counted](Self::counters).
    pub fn receive(&mut self, now: Instant, from: Remote, bytes: &[u8]) {
        self.now = self.clock.advance(now);
        self.desk.counters.received.count(bytes.len());
        if let Err(reason) = self.on_frame(from, bytes) {
            self.desk.counters.count_drop(reason);
        }
        self.judge();
    }

    /// Runs the timers, writes the next thing to send, and returns its route and length. Call it
    /// until it returns `None` after receiving, and at the [deadline](Self::deadline).
    pub fn transmit(
        &mut self,
        now: Instant,
        out: &mut [u8; MAX_DATAGRAM],
    ) -> Option<(Route, usize)> {
        self.now = self.clock.advance(now);
        self.give_up_on_the_silent();
        self.judge();
        if !self.is_over() {
            if self.hello_at <= self.now {
                let is_early = self.now < Instant::ZERO + PATIENCE;
                self.hello_at = self.now + if is_early { RETRY } else { LOOK_AGAIN };
                self.hello(Route::Channel(Channel::NAMES));
            }
            (0..self.calls.len()).for_each(|index| self.ask(index));
        }
        self.desk.transmit(out)
    }

    /// When to call [`transmit`](Self::transmit) next. It may have passed, and is never more than
    /// a second away.
    pub fn deadline(&self) -> Instant {
        let timers = self.calls.iter().map(|call| call.ask_at).chain([self.hello_at]);
        let next = timers.filter(|_| !self.is_over()).fold(self.now + LOOK_AGAIN, Instant::min);
        self.clock.reading_at(if self.desk.is_idle() { next } else { Instant::ZERO })
    }

    /// How the errand stands.
    pub fn status(&self) -> NameStatus {
        self.status
    }

    /// What has been found or listed, by name. Of two servers' entries, the first to come counts.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.found.values()
    }

    /// Takes an announcement back, which has an outcome of its own. Otherwise it lapses.
    pub fn withdraw(&mut self) {
        if core::mem::take(&mut self.stays) {
            self.calls.retain(|call| call.session.is_some());
            for call in &mut self.calls {
                call.status = NameStatus::Asking;
                call.ask_again(self.now);
            }
            (self.multicast, self.hello_at) = (false, Instant::NEVER);
            self.status = NameStatus::Asking;
            self.judge();
        }
    }

    /// What it has sent, received and dropped.
    pub fn counters(&self) -> &Counters {
        &self.desk.counters
    }

    fn is_over(&self) -> bool {
        !self.stays && self.status != NameStatus::Asking
    }

    fn judge(&mut self) {
        use NameStatus::*;
        if self.is_over() {
            return;
        }
        let find =
            |wanted: fn(&NameStatus) -> bool| self.calls.iter().map(|c| c.status).find(wanted);
        let answered = find(|&status| status == Answered);
        let is_content = match self.errand {
            Errand::Find(_) | Errand::Locate(..) => !self.found.is_empty(),
            _ => self.stays && answered.is_some(),
        };
        let window = if self.calls.iter().any(|c| c.session.is_some()) { GATHER } else { PATIENCE };
        let is_gathering = self.multicast && self.now < Instant::ZERO + window;
        self.status = (is_content.then_some(Answered))
            .or(is_gathering.then_some(Asking))
            .or(find(|&status| status == Asking))
            .or(find(|&status| status == Incomplete))
            .or(answered)
            .or(find(|status| matches!(status, Refused(_))))
            .unwrap_or(Silent);
    }

    fn give_up_on_the_silent(&mut self) {
        for call in self.calls.iter_mut().filter(|call| call.silent_at <= self.now) {
            let has_begun = call.after.is_some();
            call.status = if has_begun { NameStatus::Incomplete } else { NameStatus::Silent };
            (call.session, call.silent_at) = (None, Instant::NEVER);
            call.ask_at = if self.stays { self.now } else { Instant::NEVER };
        }
        self.calls.retain(|call| call.status != NameStatus::Silent || !call.named.is_empty());
    }

    fn hello(&mut self, to: Route) {
        let passes = Passes { server: Cookie(0), client: self.desk.cookie(to) };
        self.desk.send((to, passes), None, (Message::Hello, &[]));
    }

    fn ask(&mut self, index: usize) {
        let call = &mut self.calls[index];
        if self.now < call.ask_at {
            return;
        }
        call.ask_at = self.now + if call.silent_at == Instant::NEVER { LOOK_AGAIN } else { RETRY };
        let Some((remote, server)) = call.session else {
            for address in call.named.clone() {
                self.hello(Route::To(Remote { side: Side::Wide, address }));
            }
            return;
        };
        let mut entries = Vec::new();
        let question = match &self.errand {
            Errand::Find(name) => Message::Find(NameHash::of(name)),
            Errand::Locate(world, _) => Message::Find(world.hash()),
            Errand::List(_) => Message::List(call.after),
            Errand::Announce(entry, _) => {
                entry.write(entry.name(), &mut entries);
                Message::Announce { stays: self.stays }
            }
        };
        let (to, seal) = (Route::To(remote), self.seal(index));
        let passes = Passes { server, client: self.desk.cookie(to) };
        self.desk.send((to, passes), seal, (question, &entries));
    }

    fn seal(&self, index: usize) -> Option<(Scope, Token)> {
        match &self.errand {
            Errand::List(Some(master)) if !self.calls[index].is_foreign => {
                Some((Scope::Master, master.for_links()))
            }
            Errand::Locate(world, token) if self.calls[index].named.is_empty() => {
                Some((Scope::World(world.tag()), *token))
            }
            Errand::Announce(entry, token) => Some((Scope::World(entry.tag()), *token)),
            _ => None,
        }
    }

    fn on_frame(&mut self, from: Remote, bytes: &[u8]) -> Result<(), DropReason> {
        let frame = Frame::read(bytes)?;
        if self.is_over() || frame.peek() == Some(Message::Hello) {
            return Err(DropReason::Unwanted);
        }
        let index = self.calls.iter().position(|call| call.is_at(from));
        let is_verified = frame.passes.client == self.desk.cookie(Route::To(from));
        if frame.peek() == Some(Message::Challenge) {
            return self.on_challenge((from, index), frame.passes, is_verified);
        }
        let index = index.filter(|_| is_verified).ok_or(DropReason::Unverified)?;
        if !self.stays && self.calls[index].status != NameStatus::Asking {
            return Err(DropReason::Duplicate);
        }
        let token = self.seal(index).map(|(_, token)| token);
        let (body, opener) = frame.open(token.into_iter()).ok_or(DropReason::Unauthentic)?;
        let mut reader = Reader(&body);
        match reader.take()? {
            // This is the one answer that a server without the token can give.
            answer if opener == token || answer == Message::Refusal(NameRefusal::Token) => {
                self.on_answer(index, answer, reader)
            }
            _ => Err(DropReason::Unauthentic),
        }
    }

    fn on_challenge(
        &mut self,
        (from, index): (Remote, Option<usize>),
        passes: Passes,
        is_verified: bool,
    ) -> Result<(), DropReason> {
        let session = Some((from, passes.server));
        if index.is_some_and(|index| self.calls[index].session == session) {
            return Err(DropReason::Duplicate);
        }
        let is_heard = self.multicast && from.side == Side::Island;
        if !is_verified {
            // Anyone can echo what was multicast, from any address. So that earns only a hello.
            let is_echo = passes.client == self.desk.cookie(Route::Channel(Channel::NAMES));
            let greeted = (is_heard && is_echo).then(|| self.hello(Route::To(from)));
            return greeted.ok_or(DropReason::Unverified);
        }
        if index.is_none() {
            let heard = self.calls.iter().filter(|call| call.named.is_empty()).count();
            (is_heard && heard < MAX_HEARD).then_some(()).ok_or(DropReason::Busy)?;
            self.calls.push(Call::new(Vec::new(), self.now));
        }
        let last = self.calls.len() - 1;
        let call = &mut self.calls[index.unwrap_or(last)];
        let is_elsewhere = call.session.is_some_and(|(at, _)| at != from);
        if is_elsewhere || !self.stays && call.status != NameStatus::Asking {
            return Err(DropReason::Duplicate);
        }
        // Challenges are not progress, or a server could keep a client waiting with them.
        call.silent_at = call.silent_at.min(self.now + PATIENCE);
        (call.session, call.ask_at) = (session, self.now);
        Ok(())
    }

    fn on_answer(
        &mut self,
        index: usize,
        answer: Message,
        entries: Reader<'_>,
    ) -> Result<(), DropReason> {
        let call = &mut self.calls[index];
        call.status = match (&self.errand, answer) {
            (Errand::Find(name), Message::Found) => note_found(&mut self.found, name, entries)?,
            (Errand::Locate(world, _), Message::Found) => {
                note_found(&mut self.found, world.name(), entries)?
            }
            (Errand::List(Some(_)), Message::Refusal(NameRefusal::Token)) if !call.is_foreign => {
                call.is_foreign = true;
                NameStatus::Asking
            }
            (Errand::List(_), Message::Page { after, is_last }) if after == call.after => {
                let page = read_page(entries, after)?;
                call.after = page.last().map(Entry::hash).or(after);
                for entry in page {
                    self.found.entry(entry.name().into()).or_insert(entry);
                }
                match is_last {
                    true => NameStatus::Answered,
                    false if call.after != after && self.found.len() < MAX_LISTED => {
                        NameStatus::Asking
                    }
                    false => NameStatus::Incomplete,
                }
            }
            (Errand::Announce(..), Message::Noted { stays }) if stays == self.stays => {
                NameStatus::Answered
            }
            (Errand::Announce(..) | Errand::Locate(..), Message::Refusal(why)) => {
                NameStatus::Refused(why)
            }
            _ => return Err(DropReason::Duplicate),
        };
        call.ask_again(match call.status {
            NameStatus::Asking => self.now,
            _ if self.stays => self.now + RENEW,
            _ => Instant::NEVER,
        });
        Ok(())
    }
}

fn note_found(
    found: &mut BTreeMap<String, Entry>,
    name: &str,
    mut entries: Reader<'_>,
) -> Result<NameStatus, Malformed> {
    if !entries.is_empty() {
        found.insert(name.into(), Entry::read(&mut entries, Some(name))?);
    }
    Ok(NameStatus::Answered)
}

/// Its entries must rise, so that every page is progress.
fn read_page(mut reader: Reader<'_>, after: Option<NameHash>) -> Result<Vec<Entry>, Malformed> {
    let mut page = Vec::new();
    while !reader.is_empty() {
        let entry = Entry::read(&mut reader, None)?;
        if Some(entry.hash()) <= page.last().map(Entry::hash).or(after) {
            return Err(Malformed::Limit);
        }
        page.push(entry);
    }
    Ok(page)
}
