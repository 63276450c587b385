//! The peer: a machine that holds a replica of a world.

mod config;
mod editor;

use alloc::vec::Vec;

pub use config::{Config, ConfigError};
pub use editor::Editor;

use self::editor::Author;
use crate::replication::{Membership, Replica, repair};
use crate::transport::{
    Dice, Envelope, Link, Monotonic, Pacer, Reach, Source, Synced, Timekeeper, Transport, probe,
};
use crate::wire::{Answer, Class, Header, MAX_DATAGRAM, Probe, Reader, Standing};
use crate::{
    Address, Counters, Destination, DropReason, Duration, Event, FlushStatus, GroupId, Incarnation,
    Instant, Seed, Status, Ticket, World, WorldTime,
};

/// How often records that have outlived their use are dropped. It is also the longest deadline.
const TIDY_EVERY: Duration = Duration::from_secs(1);
/// An entity waits for its parent between one and two times this, which outlasts the backstop.
const ORPHAN_ROUND: Duration = Duration::from_secs(5);

/// How long a peer holds back a hello that others may be better placed to give.
const RELUCTANCE: Duration = Duration::from_millis(300);

/// A datagram that the caller should send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transmit {
    /// Where to.
    pub to: Destination,
    /// How many bytes of the buffer it takes.
    pub len: usize,
}

/// A member of a world, with no I/O and no clock of its own. The [crate's page](crate) shows the
/// loop that drives it.
pub struct Peer {
    ticket: Ticket,
    memory_budget: usize,
    clock: Monotonic,
    timekeeper: Timekeeper,
    link: Link,
    net: Transport,
    pacer: Pacer,
    replica: Replica,
    membership: Membership,
    author: Author,
    /// When to answer a seek, unless another peer does first.
    offer_at: Instant,
    tidy_at: Instant,
    orphans_at: Instant,
    /// Which of repairs, updates and fragments goes first next time.
    turn: usize,
    body: Vec<u8>,
}

impl Peer {
    /// Starts a peer, which looks for others as soon as it is asked to [transmit](Self::transmit).
    pub fn new(config: Config, seed: Seed, now: Instant) -> Result<Self, ConfigError> {
        config.check()?;
        let (me, budget) = (seed.incarnation, config.memory_budget);
        let link = Link::new(&config.ticket, &seed, config.max_datagram, budget / 8);
        let dice = Dice::new(u128::from(link.secret("dice")) << 64 | u128::from(me.0));
        let world = World::new(link.secret("tables"), 0);
        let mut peer = Self {
            ticket: config.ticket,
            memory_budget: budget,
            clock: Monotonic::new(now),
            timekeeper: Timekeeper::new(config.visitor),
            link,
            net: Transport::new(me, dice, budget),
            pacer: Pacer::new(config.max_rate),
            replica: Replica::new(world, !config.visitor),
            membership: Membership::new(Instant::ZERO, GroupId::WORLD, config.patience),
            author: Author::new(me),
            offer_at: Instant::NEVER,
            tidy_at: Instant::ZERO,
            orphans_at: Instant::ZERO,
            turn: 0,
            body: Vec::with_capacity(2 * MAX_DATAGRAM),
        };
        peer.share_budget();
        Ok(peer)
    }

    /// Takes in a datagram, which is decrypted in place. One that is of no use is dropped and
    /// [counted](Self::counters).
    pub fn receive(&mut self, now: Instant, from: Address, datagram: &mut [u8]) {
        self.resume(now);
        self.replica.counters.received.count(datagram.len());
        if let Err(reason) = self.accept(from, datagram) {
            self.replica.counters.count_drop(reason);
        }
    }

    /// Runs the timers, and writes the next datagram to send. Call it until it returns `None`
    /// after receiving, after writing, and at the [deadline](Self::deadline).
    pub fn transmit(&mut self, now: Instant, buffer: &mut [u8; MAX_DATAGRAM]) -> Option<Transmit> {
        self.resume(now);
        // One timer can make another due, as when a finished pull lets the next begin.
        for _ in 0..4 {
            if self.net.post.is_empty() && self.next_timer() <= self.net.now {
                self.run_timers();
            }
        }
        let posted = self.net.post.take();
        let (envelope, number) = match &posted {
            Some((envelope, _)) => (*envelope, None),
            None => self.next_paced()?,
        };
        let body = posted.as_ref().map_or(&self.body, |(_, body)| body);
        let clock = (self.timekeeper.epoch(), self.timekeeper.time(self.net.now));
        let len = self.link.seal((envelope, number), clock, body, buffer);
        // Anyone can replay a handshake, and must not be able to use up the rate that way.
        if !envelope.class.is_handshake() {
            self.pacer.charge(self.net.now, len);
        }
        let counters = &mut self.replica.counters;
        counters.sent.count(len);
        counters.requests_sent += u64::from(envelope.class == Class::Request);
        counters.repairs_sent += u64::from(envelope.class == Class::Repair);
        Some(Transmit { to: envelope.to, len })
    }

    /// When to call [`transmit`](Self::transmit) next, if nothing arrives and nothing is written
    /// before then. It may have passed, and is never more than a second away.
    pub fn deadline(&self) -> Instant {
        let net = &self.net;
        let waiting = net.outgoing.is_busy() || self.membership.outbox.is_ready(net);
        let paced = match waiting && self.timekeeper.has_epoch() {
            true => net.now,
            false => repair::deadline(net),
        };
        let posted = if net.post.is_empty() { Instant::NEVER } else { net.now };
        let paced = paced.max(self.pacer.deadline(net.now));
        self.clock.reading_at(self.next_timer().min(posted).min(paced))
    }

    /// The replica.
    pub fn world(&self) -> &World {
        &self.replica.world
    }

    /// Starts writing. Writes are stamped with the world time at `now`.
    #[inline]
    pub fn edit(&mut self, now: Instant) -> Editor<'_> {
        self.advance(now);
        Editor {
            world: &mut self.replica.world,
            outbox: &mut self.membership.outbox,
            author: &mut self.author,
            time: self.timekeeper.time(self.net.now),
        }
    }

    /// The next change that the application has not been told of. Reading events is optional.
    #[inline]
    pub fn next_event(&mut self) -> Option<Event> {
        self.replica.world.next_event()
    }

    /// Whether [`next_event`](Self::next_event) may have anything to tell.
    pub fn has_events(&self) -> bool {
        self.replica.world.has_events()
    }

    /// How much of the world the peer holds.
    pub fn status(&self) -> Status {
        self.membership.status()
    }

    /// Asks for a peer that is staying to confirm that it holds every write so far. `timeout`
    /// counts the wait for an answer, and not the time that the writes take to send.
    pub fn flush(&mut self, now: Instant, timeout: Duration) {
        self.resume(now);
        self.membership.flush(&self.replica, &self.net, timeout);
    }

    /// Like [`flush`](Self::flush), for the last time: others stop relying on this peer, and it
    /// also hands over what it has confirmed for them. Drop it once that is no longer pending.
    pub fn leave(&mut self, now: Instant, timeout: Duration) {
        self.replica.staying = false;
        self.flush(now, timeout);
    }

    /// How the latest [flush](Self::flush) stands.
    pub fn flush_status(&self) -> FlushStatus {
        self.membership.flush_status()
    }

    /// What the world's clock read at the latest call that gave the time, once the peer has met
    /// others or started the world.
    pub fn world_time(&self) -> Option<WorldTime> {
        self.timekeeper.has_epoch().then(|| self.timekeeper.time(self.net.now))
    }

    /// What the peer has sent, received and dropped.
    pub fn counters(&self) -> &Counters {
        &self.replica.counters
    }

    /// The ticket that the peer entered with.
    pub fn ticket(&self) -> &Ticket {
        &self.ticket
    }

    /// The peer's identity, for this run.
    pub fn incarnation(&self) -> Incarnation {
        self.net.me
    }

    /// About how many bytes count against the [memory budget](Config::memory_budget).
    pub fn memory(&self) -> usize {
        self.replica.world.memory() + self.net.memory() + self.link.memory()
    }

    #[inline]
    fn advance(&mut self, now: Instant) {
        let now = self.clock.advance(now);
        self.timekeeper.on_pause(now, now - self.net.now);
        self.net.now = now;
    }

    /// Begins a call that is not a write.
    fn resume(&mut self, now: Instant) {
        self.advance(now);
        self.author.end_transaction();
        self.replica.settled.sample(self.net.now, &self.replica.world);
        self.share_budget();
    }

    /// The replica may have what the transport does not, less a reserve for passing needs.
    fn share_budget(&mut self) {
        let reserve = (self.memory_budget / 2).min(1 << 20);
        // The replica itself keeps room for one copy of its largest value.
        let copy = self.net.outgoing.memory().min(self.replica.world.largest_value());
        let others = self.net.memory() - copy + self.link.memory() + reserve;
        self.replica.world.set_memory_limit(self.memory_budget.saturating_sub(others));
    }

    fn accept(&mut self, from: Address, datagram: &mut [u8]) -> Result<(), DropReason> {
        let header = self.link.screen(datagram)?;
        if header.group != GroupId::WORLD {
            return Err(DropReason::NotJoined);
        }
        let clock = (self.net.now, self.timekeeper.epoch(), self.timekeeper.time(self.net.now));
        let (source, body) = self.link.open(clock, (&header, from), datagram)?;
        if header.class.is_handshake() {
            return self.on_handshake(&header, &source, Reader(body));
        }
        let net = (&mut self.net, &self.link);
        self.membership.receive(&mut self.replica, net, (&header, &source), body)
    }

    fn on_handshake(
        &mut self,
        header: &Header,
        source: &Source,
        mut body: Reader<'_>,
    ) -> Result<(), DropReason> {
        let (standing, crowd) = (self.standing(), self.membership.crowd());
        let net = &mut self.net;
        match header.class {
            Class::Seek if standing.serving => {
                // The floor covers the time that peers take to wake.
                let distance = self.link.typical_distance().max(Duration::from_micros(500));
                let mut due = net.now + net.dice.backoff(Reach { distance, crowd });
                if self.membership.status() == Status::Incomplete {
                    due += RELUCTANCE;
                }
                self.offer_at = self.offer_at.min(due);
            }
            Class::Hello => {
                let hello: Standing = body.take()?;
                if hello.serving && source.fresh && !hello.keeper {
                    self.offer_at = Instant::NEVER;
                }
                // A peer on another clock may be out of the timekeeper's earshot.
                if hello.epoch != standing.epoch && standing.serving {
                    let due = net.now + RELUCTANCE + net.dice.up_to(RELUCTANCE);
                    self.offer_at = self.offer_at.min(due);
                }
                let for_state = hello.serving && self.membership.on_offer(net.now);
                if self.timekeeper.on_hello(net, source, hello, crowd) || for_state {
                    probe(net, header.group, source.address);
                }
            }
            Class::Probe => {
                let Probe { nonce } = body.take()?;
                let (time, cookie) = (self.timekeeper.time(net.now), self.link.cookie(source));
                let answer = Answer { nonce, time, standing, cookie, crowd };
                net.post
                    .send(Envelope::to_peer(Class::Answer, header.group, source.address), &answer);
            }
            Class::Answer => {
                let answer: Answer = body.take()?;
                let round_trip =
                    net.probes.answered(net.now, answer.nonce).ok_or(DropReason::Duplicate)?;
                let sent = header.time_near(answer.time);
                match self.timekeeper.on_answer(net, source, (&answer, sent, round_trip)) {
                    Synced::First(lead) => {
                        let ordered = self.author.ordered_early.take().unwrap_or_default();
                        self.replica.world.postdate(lead, |id| ordered.contains(&id));
                    }
                    Synced::Merged => self.membership.start_over(net.now),
                    Synced::Same => {}
                    Synced::Apart => return Ok(()),
                }
                self.membership.on_answer(net.now, source, &answer, round_trip);
            }
            _ => {}
        }
        Ok(())
    }

    fn standing(&self) -> Standing {
        self.timekeeper.standing(self.membership.is_serving(&self.replica))
    }

    fn next_timer(&self) -> Instant {
        let own = self.offer_at.min(self.tidy_at).min(self.timekeeper.deadline());
        own.min(self.membership.deadline()).min(self.net.incoming.deadline())
    }

    fn run_timers(&mut self) {
        let (now, net) = (self.net.now, &mut self.net);
        for (_, sender) in net.incoming.tick(now, &mut net.post) {
            self.membership.on_parcel_lost(sender);
        }
        if self.membership.tick(&mut self.replica, net, self.link.typical_distance()) {
            if !self.timekeeper.has_epoch() {
                self.timekeeper.found(net);
                self.author.ordered_early = None;
            }
            // Parents that catching up did not bring are missing for everyone.
            self.replica.world.stop_awaiting_parents();
            self.replica.world.stop_awaiting_parents();
        }
        if self.timekeeper.tick(net, self.membership.crowd()) || self.offer_at <= now {
            self.offer_at = Instant::NEVER;
            let hello = self.standing();
            self.net.post.send(Envelope::to_group(Class::Hello, GroupId::WORLD), &hello);
        }
        if self.tidy_at <= now {
            self.tidy(now);
        }
    }

    fn tidy(&mut self, now: Instant) {
        self.tidy_at = now + TIDY_EVERY;
        self.link.forget_silent(now);
        self.membership.forget_silent(now);
        self.net.sent.forget_old(now);
        self.net.heard.forget_old(now);
        self.net.outgoing.forget_old(now);
        if self.orphans_at <= now && !self.membership.is_fetching() {
            self.orphans_at = now + ORPHAN_ROUND;
            self.replica.world.stop_awaiting_parents();
        }
    }

    /// Writes the next repair, update or fragment to `body`. They take turns, so that poses keep
    /// flowing beside a large value.
    fn next_paced(&mut self) -> Option<(Envelope, Option<u64>)> {
        let Self { net, link, body, .. } = self;
        if !self.pacer.allows(net.now) || !self.timekeeper.has_epoch() {
            self.pacer
                .set_backlogged(net.outgoing.is_busy() || self.membership.outbox.is_ready(net));
            return None;
        }
        let (world, room) = (&mut self.replica.world, |group| link.room(group));
        for _ in 0..3 {
            body.clear();
            self.turn = (self.turn + 1) % 3;
            let next = match self.turn {
                0 => repair::next_repair(world, net, (room, link.typical_distance()), body)
                    .map(|e| (e, None)),
                1 => {
                    let time = self.timekeeper.time(net.now);
                    let number = self.membership.next_update(world, (net, link), time, body);
                    number.map(|_| (Envelope::to_group(Class::Update, GroupId::WORLD), number))
                }
                _ => net.outgoing.next_fragment(net.now, room, body).map(|e| (e, None)),
            };
            if let Some((envelope, _)) = next {
                if envelope.class == Class::Fragment {
                    self.membership.on_progress(net.now);
                }
                return next;
            }
        }
        self.pacer.set_backlogged(false);
        None
    }
}
