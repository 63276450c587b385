//! The peer: a machine that holds a replica of a world.
//!
//! It only wires its parts together: `intake` hands them datagrams, `timers` the time, and `turns`
//! takes what they have to send. Each feature's calls stand beside that feature's state.

mod animating;
mod aura;
mod author;
mod census;
mod clocks;
mod config;
mod diagnosis;
mod draft;
mod editor;
mod flushing;
mod grid;
mod grouping;
mod guarding;
mod intake;
mod linking;
mod loading;
mod mail;
mod media;
mod proxies;
mod reckoning;
mod rekeying;
mod sponsor;
mod store;
mod subscriptions;
mod timers;
mod turns;
mod volunteering;

pub use aura::Aura;
pub use census::{Blockage, Neighbour};
pub use config::Config;
pub use draft::{Draft, DraftLink, DraftTarget};
pub use editor::Editor;
pub use grid::Grid;
pub use loading::Loaded;
pub use mail::{Delivery, Mailroom, Message, Messenger, Received};
pub use media::{StreamCounters, StreamFormat, StreamPacket, Streams};
pub use store::{RestoreError, Restorer};
pub use subscriptions::Subscription;

use self::aura::Sight;
use self::author::Author;
use self::clocks::Clocks;
use self::diagnosis::Diagnosis;
use self::mail::Desk;
use self::media::Media;
use self::proxies::Proxies;
use self::rekeying::Retirement;
use self::sponsor::{Hails, Sponsor};
use self::subscriptions::Subscriptions;
use self::turns::{Turns, has_backlog};
use self::volunteering::Volunteer;
use crate::monotonic::Monotonic;
use crate::motion::History;
use crate::replication::{Grabber, Groups, Replica, repair};
use crate::transport::Transport;
use crate::wire::{Class, Frame, GripKind, MAX_DATAGRAM};
use crate::world::Merger;
use crate::{
    Address, ConfigError, Counters, Duration, EntityId, Error, Event, GroupId, Incarnation,
    Instant, ProxyStatus, Seed, Status, Ticket, Transmit, World, WorldTime,
};

/// A member of a world, with no I/O and no clock of its own. The [crate's page](crate) shows the
/// loop that drives it.
pub struct Peer {
    ticket: Ticket,
    memory_budget: usize,
    all_groups: bool,
    clock: Monotonic,
    net: Transport,
    replica: Replica,
    groups: Groups,
    proxies: Proxies,
    subscriptions: Subscriptions,
    author: Author,
    sight: Sight,
    hails: Hails,
    sponsor: Sponsor,
    diagnosis: Diagnosis,
    grabber: Grabber,
    volunteer: Volunteer,
    mail: Mailroom,
    media: Media,
    retirement: Retirement,
    /// How long a peer that is leaving stays for its last words.
    lingers_until: Instant,
    /// Whether every group has been caught up on, at some time.
    joined: bool,
    /// The latest stamp that came from its store, or went there.
    stored_until: WorldTime,
    tidy_at: Instant,
    audit_at: Instant,
    turns: Turns,
}

impl Peer {
    /// Starts a peer, which looks for others as soon as it is asked to [transmit](Self::transmit).
    pub fn new(config: Config, seed: Seed, now: Instant) -> Result<Self, ConfigError> {
        let mut peer = Self::build(config, seed, now)?;
        peer.resume(now);
        Ok(peer)
    }

    fn build(config: Config, seed: Seed, now: Instant) -> Result<Self, ConfigError> {
        config.check()?;
        let net = Transport::new(&config.ticket, &seed, config.limits(), config.visitor);
        let mut world = World::new(net.me, net.link.secret("tables"), config.all_groups);
        world.notary.world = config.ticket.full_name().into();
        let proxies = Proxies::new(&config, ["pass 0", "pass 1"].map(|p| net.link.secret(p)));
        let mut subscriptions = Subscriptions::default();
        if proxies.needs_beacons() {
            subscriptions.note(GroupId::PROXIES, true);
        }
        Ok(Self {
            subscriptions,
            proxies,
            ticket: config.ticket,
            memory_budget: config.memory_budget,
            all_groups: config.all_groups,
            clock: Monotonic::new(now),
            author: Author::new(net.me),
            net,
            replica: Replica::new(world, !config.visitor),
            groups: Groups::new(config.patience),
            sight: Sight::default(),
            hails: Hails::new(),
            sponsor: Sponsor::new(config.memory_budget / 16),
            diagnosis: Diagnosis::default(),
            grabber: Grabber::new(GripKind::Grab),
            volunteer: Volunteer::new(),
            mail: Mailroom::new(config.memory_budget / 16),
            media: Media::new(config.memory_budget),
            retirement: Retirement::default(),
            lingers_until: Instant::ZERO,
            joined: false,
            stored_until: WorldTime::ZERO,
            tidy_at: Instant::ZERO,
            audit_at: Instant::ZERO,
            turns: Turns::new(),
        })
    }

    /// Takes in a datagram, which is decrypted in place. One that is of no use is dropped and
    /// [counted](Self::counters).
    pub fn receive(&mut self, now: Instant, from: Address, datagram: &mut [u8]) {
        self.resume(now);
        self.replica.counters.received.count(datagram.len());
        let handled = match Frame::is_one(datagram) {
            true => self.on_frame(from, datagram),
            false => self.accept((from, false), datagram),
        };
        if let Err(reason) = handled {
            self.replica.counters.count_drop(reason);
        }
        self.follow_replica();
    }

    /// Runs the timers, and writes the next datagram to send. Call it until it returns `None`
    /// after receiving, after writing, and at the [deadline](Self::deadline).
    pub fn transmit(&mut self, now: Instant, buffer: &mut [u8; MAX_DATAGRAM]) -> Option<Transmit> {
        self.resume(now);
        let transmit = loop {
            if self.proxies.is_idle() {
                break self.next_datagram(buffer)?;
            }
            self.follow_groups();
            if let Some(frame) = self.proxies.transmit(self.net.now, buffer) {
                break frame;
            }
            let Some(sealed) = self.next_datagram(buffer) else {
                // A timer may have joined or left a group.
                self.follow_groups();
                self.proxies.set_left(self.groups.has_left());
                break self.proxies.transmit(self.net.now, buffer)?;
            };
            if let Some(routed) = self.proxies.route(sealed, buffer) {
                break routed;
            }
        };
        self.replica.counters.sent.count(transmit.len);
        Some(transmit)
    }

    fn next_datagram(&mut self, buffer: &mut [u8; MAX_DATAGRAM]) -> Option<Transmit> {
        if let Some(notice) = self.retirement.transmit(self.net.now, buffer) {
            return Some(notice);
        }
        self.run_due_timers();
        let Self { turns, net, replica, groups, mail, media, .. } = self;
        let (envelope, len) = match turns.next(net, (replica, groups), (mail, media)) {
            Some((envelope, number, body)) => {
                (envelope, net.seal_paced((envelope, number), body, buffer))
            }
            None => {
                // An update that came to nothing may have been all that a flush was waiting for.
                self.run_due_timers();
                self.net.seal_posted(buffer)?
            }
        };
        let counters = &mut self.replica.counters;
        counters.requests_sent += u64::from(envelope.class == Class::Request);
        counters.repairs_sent += u64::from(envelope.class == Class::Repair);
        Some(Transmit { to: envelope.to, len })
    }

    /// The next change in what to listen to, besides the world's own group. Act on these before
    /// sending each datagram.
    pub fn next_subscription(&mut self) -> Option<Subscription> {
        self.follow_groups();
        self.subscriptions.next()
    }

    /// When to call [`transmit`](Self::transmit) next, if nothing arrives and nothing is written
    /// before then. It may have passed, and is never more than a second away.
    pub fn deadline(&self) -> Instant {
        let net = &self.net;
        let is_backlogged =
            has_backlog(net, (&self.replica, &self.groups), (&self.mail, &self.media));
        let paced = if is_backlogged { net.now } else { repair::deadline(net) };
        let posted = if net.post.is_empty() && self.replica.world.shards.changed.is_empty() {
            Instant::NEVER
        } else {
            net.now
        };
        let sending = posted.min(paced.max(net.pacer.deadline(net.now)));
        let sending = sending.min(self.retirement.deadline());
        self.clock.reading_at(self.next_timer().min(sending).min(self.proxies.deadline()))
    }

    /// The replica.
    pub fn world(&self) -> &World {
        &self.replica.world
    }

    /// Starts writing. Writes are stamped with the world time at `now`.
    #[inline]
    pub fn edit(&mut self, now: Instant) -> Editor<'_> {
        self.net.advance(self.clock.advance(now));
        self.editor()
    }

    /// Starts sending or taking messages. Their time-outs count from `now`.
    pub fn messenger(&mut self, now: Instant) -> Messenger<'_> {
        self.net.advance(self.clock.advance(now));
        let (room, desk) = self.desk();
        Messenger { room, desk }
    }

    /// How the peer's messages stand.
    pub fn mailroom(&self) -> &Mailroom {
        &self.mail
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

    /// Keeps an entity's poses for `span`, so that [`locate`](crate::Entity::locate) can
    /// interpolate. Zero stops it, and so does the entity going out of view.
    pub fn keep_history(&mut self, id: EntityId, span: Duration) -> Result<(), Error> {
        let world = &mut self.replica.world;
        let slot = world.slot(id).ok_or(Error::NoSuchEntity)?;
        world.histories.remove(&slot);
        if span > Duration::ZERO {
            world.histories.insert(slot, History::new(span));
            Merger(world).remember(slot);
        }
        Ok(())
    }

    /// How much of the world the peer holds. Groups that it joins later have a
    /// [status of their own](Self::group_status).
    pub fn status(&self) -> Status {
        match self.groups.world().status() {
            _ if self.groups.is_starved() => Status::OverBudget,
            status if status.is_settled() && !self.joined => Status::CatchingUp,
            status => status,
        }
    }

    /// Whether catching up has ended in every group that is in view.
    pub fn is_settled(&self) -> bool {
        let world = &self.replica.world;
        self.groups.is_settled() && world.shards.changed.is_empty() && !self.sight.is_stale(world)
    }

    /// What the world's clock read at the latest call that gave the time, once the peer has met
    /// others or started the world.
    pub fn world_time(&self) -> Option<WorldTime> {
        self.net.timekeeper.has_epoch().then(|| self.net.world_time())
    }

    /// What the world's clock reads at `now`.
    pub fn world_time_at(&self, now: Instant) -> Option<WorldTime> {
        let timekeeper = &self.net.timekeeper;
        timekeeper.has_epoch().then(|| timekeeper.time(self.clock.elapsed_at(now)))
    }

    /// Whether any write has yet to be sent. A writer that can choose its pace may wait for this
    /// to end, since a write that is replaced before it leaves is never seen.
    pub fn has_unsent(&self) -> bool {
        self.groups.has_unsent() || self.net.outgoing.is_announcing()
    }

    /// The rate that congestion control allows at present, in bytes a second.
    pub fn rate(&self) -> u64 {
        self.net.governor.rate()
    }

    /// What the peer has sent, received and dropped.
    pub fn counters(&self) -> &Counters {
        &self.replica.counters
    }

    /// The ticket that the peer entered with.
    pub fn ticket(&self) -> &Ticket {
        &self.ticket
    }

    /// The proxy in use: one of those [given](Config::proxies), or else one of the island's.
    pub fn proxy(&self) -> Option<Address> {
        self.proxies.chosen()
    }

    /// Replaces [`Config::proxies`], as when a proxy's name has come to mean another address.
    pub fn set_proxies(&mut self, proxies: &[Address]) {
        self.proxies.give(proxies);
    }

    /// How the peer stands with a proxy, if it is calling that.
    pub fn proxy_status(&self, proxy: Address) -> Option<ProxyStatus> {
        self.proxies.status(self.net.now, proxy)
    }

    /// The peer's identity, for this run.
    pub fn incarnation(&self) -> Incarnation {
        self.net.me
    }

    /// About how many bytes count against the [memory budget](Config::memory_budget).
    pub fn memory(&self) -> usize {
        self.replica.world.memory() + self.memory_besides_replica()
    }

    fn memory_besides_replica(&self) -> usize {
        self.net.memory()
            + self.sponsor.memory()
            + self.mail.memory()
            + self.media.memory()
            + self.replica.world.ledger_memory()
    }

    #[inline]
    fn editor(&mut self) -> Editor<'_> {
        let time = self.net.world_time();
        Editor {
            world: &mut self.replica.world,
            groups: &mut self.groups,
            author: &mut self.author,
            time,
        }
    }

    fn clocks(&mut self) -> Clocks<'_> {
        let Self { net, replica, groups, author, stored_until, .. } = self;
        Clocks { net, replica, groups, author, stored_until: *stored_until }
    }

    fn desk(&mut self) -> (&mut Mailroom, Desk<'_>) {
        let Self { mail, replica, net, sponsor, .. } = self;
        (mail, Desk { world: &replica.world, net, sponsor })
    }

    /// Begins a call that is not a write.
    fn resume(&mut self, now: Instant) {
        self.net.advance(self.clock.advance(now));
        self.author.end_transaction();
        self.replica.settled.sample(self.net.now, &self.replica.world);
        self.follow_replica();
        self.limit_memory();
    }

    /// The replica may have what the transport does not, less a reserve for passing needs. It
    /// keeps room itself for the copy that sending its largest value takes.
    #[inline]
    fn limit_memory(&mut self) {
        let copy = self.net.outgoing.memory().min(self.replica.world.largest_value());
        let reserve = (self.memory_budget / 2).min(1 << 20);
        let others = self.memory_besides_replica() - copy + reserve;
        self.replica.world.set_memory_limit(self.memory_budget.saturating_sub(others));
    }

    fn follow_replica(&mut self) {
        if !self.replica.world.shards.changed.is_empty() {
            reckoning::rest_unseen(&mut self.editor());
        }
        self.groups.follow_replica(&mut self.replica, &mut self.net);
        self.follow_groups();
    }

    #[inline]
    fn follow_groups(&mut self) {
        let channels = self.media.retune(&self.replica.world, &self.groups.take_stirred());
        for (group, joined) in self.groups.take_changes().into_iter().chain(channels) {
            self.proxies.follow(group, joined);
            self.subscriptions.note(group, joined);
        }
    }
}
