//! The peer: a machine that holds a replica of a world.

mod animating;
mod aura;
mod author;
mod census;
mod config;
mod draft;
mod editor;
mod grid;
mod guarding;
mod linking;
mod loading;
mod mail;
mod media;
mod proxies;
mod reckoning;
mod rekeying;
mod sponsor;
mod store;
mod volunteering;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

pub use aura::Aura;
pub use census::{Blockage, Neighbour};
pub use config::{Config, ConfigError};
pub use draft::{Draft, DraftLink, DraftTarget};
pub use editor::Editor;
pub use grid::Grid;
pub use loading::Loaded;
pub use mail::{Delivery, Mailroom, Message, Messenger, Received};
pub use media::{StreamCounters, StreamFormat, StreamPacket, Streams};
pub use store::{RestoreError, Restorer};

use self::aura::Sight;
use self::author::Author;
use self::census::Census;
use self::mail::Desk;
use self::media::Media;
use self::proxies::Proxies;
use self::rekeying::Retirement;
use self::sponsor::{Hails, Sponsor};
use self::volunteering::Volunteer;
use crate::meter::{Meter, Reading};
use crate::motion::History;
use crate::replication::{Grabber, Groups, Newcomers, Replica, repair};
use crate::transport::{Envelope, Monotonic, Source, Synced, Transport};
use crate::wire::{
    Answer, Class, Frame, GripKind, Header, MAX_DATAGRAM, Mark, Probe, Reader, TRACKER_DATAGRAM,
    unbundle,
};
use crate::world::{Merger, Router};
use crate::{
    Address, Counters, DropReason, Duration, EntityId, Error, Event, FlushStatus, GroupId,
    Incarnation, Instant, Medium, ProxyStatus, Seed, Status, Ticket, Transmit, World, WorldTime,
};

/// How often records that have outlived their use are dropped. It is also the longest deadline.
const TIDY_EVERY: Duration = Duration::from_secs(1);
/// A missing parent or a wrong group is waited out for one to two times this, which outlasts the
/// backstop.
const AUDIT_EVERY: Duration = Duration::from_secs(5);

/// Paced datagrams get at least one turn in this many.
const POST_RUN: u8 = 4;

/// A change in the groups whose datagrams a peer needs. Several groups can share a
/// [channel](Ticket::channel), so count them before leaving one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subscription {
    /// Start listening to this group.
    Join(GroupId),
    /// Stop listening to it.
    Leave(GroupId),
}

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
    /// What the caller has yet to be told to join or leave.
    subscriptions: BTreeMap<GroupId, bool>,
    author: Author,
    sight: Sight,
    hails: Hails,
    sponsor: Sponsor,
    meter: Option<Box<Meter>>,
    /// `None` until the roll is first called.
    census: Option<Box<Census>>,
    grabber: Grabber,
    volunteer: Volunteer,
    mail: Mailroom,
    media: Media,
    retirement: Retirement,
    /// How long a peer that is leaving stays for its last words.
    lingers_until: Instant,
    /// Whether every group has been caught up on, at some time.
    joined: bool,
    /// The latest stamp that came from its store.
    loaded_until: WorldTime,
    tidy_at: Instant,
    audit_at: Instant,
    /// Which of repairs, updates, fragments, mail and media goes first next time.
    turn: usize,
    /// How many datagrams in a row have come from the post.
    post_run: u8,
    body: Vec<u8>,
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
        Ok(Self {
            subscriptions: proxies
                .needs_beacons()
                .then_some((GroupId::PROXIES, true))
                .into_iter()
                .collect(),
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
            meter: None,
            census: None,
            grabber: Grabber::new(GripKind::Grab),
            volunteer: Volunteer::new(),
            mail: Mailroom::new(config.memory_budget / 16),
            media: Media::new(config.memory_budget),
            retirement: Retirement::default(),
            lingers_until: Instant::ZERO,
            joined: false,
            loaded_until: WorldTime::ZERO,
            tidy_at: Instant::ZERO,
            audit_at: Instant::ZERO,
            turn: 0,
            post_run: 0,
            body: Vec::with_capacity(2 * MAX_DATAGRAM),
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
        // With thousands of groups the post may never be empty for long.
        self.post_run = if self.net.post.is_empty() { 0 } else { (self.post_run + 1) % POST_RUN };
        let paced = if self.post_run == 0 { self.next_paced() } else { None };
        let (envelope, len) = match paced {
            Some((envelope, number)) => {
                (envelope, self.net.seal_paced((envelope, number), &self.body, buffer))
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
        let (group, join) = self.subscriptions.pop_first()?;
        Some(if join { Subscription::Join(group) } else { Subscription::Leave(group) })
    }

    /// When to call [`transmit`](Self::transmit) next, if nothing arrives and nothing is written
    /// before then. It may have passed, and is never more than a second away.
    pub fn deadline(&self) -> Instant {
        let net = &self.net;
        let paced = if self.has_backlog() { net.now } else { repair::deadline(net) };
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

    /// Brings a light-weight group into view, whatever the aura says.
    pub fn join_group(&mut self, group: GroupId) {
        self.choose(group, Some(true));
    }

    /// Takes a light-weight group out of view, whatever the aura and
    /// [`all_groups`](Config::all_groups) say, once it has no ephemeral entities there.
    /// What it holds of the group is kept until another member has it.
    pub fn leave_group(&mut self, group: GroupId) {
        self.choose(group, Some(false));
    }

    /// Undoes [`join_group`](Self::join_group) or [`leave_group`](Self::leave_group).
    pub fn reset_group(&mut self, group: GroupId) {
        self.choose(group, None);
    }

    /// Says where the peer is and how far it sees. While it has an aura, it joins the groups whose
    /// bounds that meets, and not [all](Config::all_groups).
    pub fn set_aura(&mut self, aura: Option<Aura>) {
        self.sight.set(aura);
        let (world, all) = (&mut self.replica.world, self.all_groups && aura.is_none());
        if core::mem::replace(&mut world.shards.interest.all, all) != all {
            self.sight.look(world, self.net.now, self.net.world_time());
            let carried = world.shards.carriers.values().map(|carrier| carrier.group);
            let known: Vec<_> = world.shards.groups().chain(carried).collect();
            known.into_iter().for_each(|group| Router(world).review(group));
        }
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

    /// How much of a group the peer holds, if that is in view.
    pub fn group_status(&self, group: GroupId) -> Option<Status> {
        let shards = &self.replica.world.shards;
        shards.get(group).filter(|shard| shard.in_view)?;
        let member = self.groups.get(group).filter(|_| !shards.changed.contains(&group));
        Some(member.map_or(Status::Joining, |member| member.status()))
    }

    /// Whether catching up has ended in every group that is in view.
    pub fn is_settled(&self) -> bool {
        let world = &self.replica.world;
        self.groups.is_settled() && world.shards.changed.is_empty() && !self.sight.is_stale(world)
    }

    /// Asks for peers that are staying to confirm that they hold every write so far, in each group.
    /// `timeout` counts the wait for an answer, and not the time that the writes take to send.
    pub fn flush(&mut self, now: Instant, timeout: Duration) {
        self.prepare_flush(now);
        self.groups.flush(&mut self.replica, &mut self.net, timeout, false);
    }

    fn prepare_flush(&mut self, now: Instant) {
        self.resume(now);
        reckoning::rest_all(&mut self.editor(), WorldTime::LIMIT);
        self.replica.saver.end_own_flush();
    }

    /// Like [`flush`](Self::flush), for the last time: others stop relying on this peer, its
    /// ephemeral entities and grabs go, and it hands over what it holds for others. Drop it once
    /// that is no longer pending, which waits up to `timeout` for its messages too.
    pub fn leave(&mut self, now: Instant, timeout: Duration) {
        self.replica.staying = false;
        let shards = &self.replica.world.shards;
        let all = shards.groups().filter_map(|group| shards.get(group));
        let mine =
            all.flat_map(|shard| shard.ephemerals_of(self.replica.world.my_ephemerals)).collect();
        let held: Vec<_> = self.replica.world.grabs.all_own().collect();
        let mut editor = self.edit(now);
        editor.kill(mine);
        held.into_iter().for_each(|id| _ = editor.release(id));
        editor.resign_all();
        self.lingers_until = self.net.now + timeout;
        self.flush(now, timeout);
        self.groups.on_leaving();
        self.mail.on_leaving(&mut self.net);
    }

    /// How the latest [flush](Self::flush) stands.
    pub fn flush_status(&self) -> FlushStatus {
        let (world, grabbers) = (&self.replica.world, [&self.grabber, &self.volunteer.grabber]);
        let is_busy = || grabbers.iter().any(|one| one.is_busy(world)) || self.mail.is_busy();
        if self.net.now < self.lingers_until && (is_busy() || self.media.has_unsent()) {
            return FlushStatus::Pending;
        }
        self.replica.saver.own_flush(self.net.now).unwrap_or_else(|| self.groups.flush_status())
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

    /// Starts or stops counting what the peer accepts, by class, group and sender.
    pub fn set_metering(&mut self, now: Instant, on: bool) {
        self.meter = on.then(|| Meter::new(self.clock.elapsed_at(now), self.counters()).into());
    }

    /// What has been [counted](Self::set_metering) since the last reading. Its round trips come
    /// from [roll calls](Self::call_roll).
    pub fn read_meter(&mut self, now: Instant) -> Option<Reading> {
        Some(self.meter.as_mut()?.read(self.clock.elapsed_at(now), &self.replica.counters))
    }

    /// Asks every peer of the world to answer, which finds the [neighbours](Self::neighbours) and
    /// the round trip to each. It is skipped if that would draw over 1,000 answers a second.
    pub fn call_roll(&mut self, now: Instant) {
        self.resume(now);
        self.census.get_or_insert_default().call_roll(&mut self.net);
    }

    /// Tests the paths to 16 of the neighbours: unicast, multicast each way, and the largest
    /// datagram. A verdict takes about ten rounds of this and of roll calls, 200 ms apart.
    pub fn probe_paths(&mut self, now: Instant) {
        self.resume(now);
        self.census.get_or_insert_default().probe_paths(&mut self.net);
    }

    /// The peers that have been heard lately, if the roll has been called, in order of incarnation.
    pub fn neighbours(&self) -> impl Iterator<Item = Neighbour> {
        self.census.iter().flat_map(|census| census.neighbours(self.net.link.max_datagram()))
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

    fn desk(&mut self) -> (&mut Mailroom, Desk<'_>) {
        let Self { mail, replica, net, sponsor, .. } = self;
        (mail, Desk { world: &replica.world, net, sponsor })
    }

    fn choose(&mut self, group: GroupId, wanted: Option<bool>) {
        self.replica.world.shards.interest.choose(group, wanted);
        let (world, time) = (&mut self.replica.world, self.net.world_time());
        if let (Some(false), Some(until)) = (wanted, world.shards.interest.held.get_mut(&group)) {
            *until = WorldTime::ZERO;
            Router(world).renew_holds(time);
        }
        Router(world).review(group);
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
            if self.subscriptions.remove(&group).is_none() {
                self.subscriptions.insert(group, joined);
            }
        }
    }

    fn on_frame(&mut self, from: Address, bytes: &mut [u8]) -> Result<(), DropReason> {
        let mut bundle = match Frame::read(bytes).map_err(|_| DropReason::Foreign)? {
            (pass, Frame::Bundle(start)) => {
                self.proxies.admit(from, pass).map(|()| &mut bytes[start..])?
            }
            (pass, Frame::Signal(signal)) => {
                if self.proxies.on_signal(self.net.now, from, (pass, bytes), signal)? {
                    self.groups.on_new_way(&mut self.replica, &mut self.net);
                }
                return Ok(());
            }
        };
        while let Some(datagram) = unbundle(&mut bundle) {
            let datagram = datagram?;
            if let Some(mark) = Mark::read(datagram) {
                self.proxies.on_mark(from, mark);
            } else if let Err(reason) = self.accept((from, true), datagram) {
                self.replica.counters.count_drop(reason);
            }
            self.follow_replica();
        }
        Ok(())
    }

    fn accept(
        &mut self,
        (from, bundled): (Address, bool),
        datagram: &mut [u8],
    ) -> Result<(), DropReason> {
        let header = self.net.link.endpoint.screen(datagram)?;
        if let Some(medium) = Medium::of(header.class) {
            return self.accept_media(medium, (&header, from), datagram);
        }
        self.groups.get(header.group).ok_or(DropReason::NotJoined)?;
        let len = datagram.len();
        // A tracker beside its sponsor reaches the sponsor's proxy only through that.
        let is_ward = header.class == Class::Report && self.sponsor.has(header.sender);
        let sealed = (is_ward && !bundled && self.proxies.is_remote())
            .then(|| heapless::Vec::<u8, TRACKER_DATAGRAM>::from_slice(datagram).ok());
        let (source, body) = self.net.open((&header, from), datagram)?;
        if let Some(sealed) = sealed.flatten().filter(|_| source.fresh) {
            self.proxies.pass_on(&sealed);
        }
        if let Some(meter) = &mut self.meter {
            meter.count(self.net.now, (&header, from), len);
        }
        if self.census.is_some() && self.take_census((&header, &source), body)? {
            return Ok(());
        }
        if !bundled && header.recipient.is_none() && source.fresh {
            self.proxies.on_multicast(self.net.now, source.peer);
        }
        match (header.class, header.group) {
            (Class::Answer, _) => return self.on_answer(&header, &source, Reader(body)),
            (Class::Retired, GroupId::WORLD) => self.retirement.on_notice(&self.ticket),
            (Class::Hail | Class::Enlist, GroupId::WORLD) => {
                return self.on_tracker(header.class, &source, body);
            }
            (Class::Hello, GroupId::WORLD) if source.fresh => drop(self.hails.take(self.net.now)),
            (Class::Grab, _) => {
                let grabber = match Reader(body).take()? {
                    GripKind::Grab => &mut self.grabber,
                    GripKind::Duty => &mut self.volunteer.grabber,
                };
                grabber.on_grab(&mut self.replica.world, self.net.now, (&header, &source), body)?;
            }
            (Class::Refresh, group) => self.grabber.on_refresh(&self.replica.world, group),
            (class, group) if Mailroom::takes(class, body) => {
                let crowd = self.groups.get(group).map(|member| member.crowd()).unwrap_or_default();
                let (mail, desk) = self.desk();
                return mail.receive(desk, (&header, &source, crowd), body);
            }
            _ => {}
        }
        let handled = self.groups.with(
            (&mut self.replica, &mut self.net),
            header.group,
            |member, replica, net| member.receive(replica, net, (&header, &source), body),
        );
        handled.unwrap_or(Err(DropReason::NotJoined))
    }

    /// Returns whether the datagram was for the census alone.
    #[cold]
    fn take_census(
        &mut self,
        (header, source): (&Header, &Source),
        body: &[u8],
    ) -> Result<bool, DropReason> {
        let (Some(census), GroupId::WORLD) = (&mut self.census, header.group) else {
            return Ok(false);
        };
        let (net, heard) = (&mut self.net, (source, !self.proxies.is_bypass(source.address)));
        match header.class {
            Class::Hello | Class::Tick => {
                // It may then draw a probe for the time and another for the state, and no third.
                let is_spent = net.timekeeper.has_epoch() && self.groups.world().is_fetching();
                census.on_hello(net, heard, header.class, !is_spent);
                Ok(false)
            }
            Class::Answer => {
                let is_ours = census.on_answer(net, heard, Reader(body).take::<Answer>()?.nonce);
                if let (Some(meter), Some(took)) = (&mut self.meter, census.round_trip(source.peer))
                {
                    meter.set_round_trip((header.world, source.peer), took);
                }
                Ok(is_ours)
            }
            _ => Ok(false),
        }
    }

    fn on_answer(
        &mut self,
        header: &Header,
        source: &Source,
        mut body: Reader<'_>,
    ) -> Result<(), DropReason> {
        let (answer, is_partial) = (&body.take()?, body.0.first() == Some(&Answer::PARTIAL));
        let (synced, round_trip) = self.net.on_answer(header, source, answer)?;
        match synced {
            Synced::First(lead) => self.on_first_clock(lead),
            Synced::Young(lead) => {
                (self.replica.newcomers, self.author.ordered_early) =
                    (Some(Newcomers::new(lead)), None);
                self.on_new_clock(false);
            }
            // The answerer comes over at the first tick, and can be pulled from then.
            Synced::Behind => self.found(),
            Synced::Merged => {
                self.stop_listening();
                self.on_new_clock(true);
            }
            Synced::Same => {}
            Synced::Apart => return Ok(()),
        }
        self.groups.with((&mut self.replica, &mut self.net), header.group, |member, _, net| {
            member.on_answer(net.now, source, (answer, is_partial), round_trip);
        });
        Ok(())
    }

    fn on_tracker(&mut self, class: Class, source: &Source, body: &[u8]) -> Result<(), DropReason> {
        let member = self.groups.world();
        // Silence sends the tracker to another peer.
        if !member.is_serving(&self.replica) || !self.net.timekeeper.has_epoch() {
            return Ok(());
        }
        if class == Class::Enlist {
            let Self { replica, groups, author, net, .. } = self;
            let (world, time) = (&mut replica.world, net.world_time());
            let mut editor = Editor { world, groups, author, time };
            return self.sponsor.on_enlist(&mut editor, net, source, body);
        }
        let Probe { nonce } = Reader(body).take()?;
        let reluctant = self.replica.world.shards.interest.is_partial();
        if self.sponsor.has_room() {
            self.hails.on_hail(&mut self.net, (source, member.crowd()), nonce, reluctant);
        }
        Ok(())
    }

    /// The hello tells other peers that they need not answer.
    fn answer_hails(&mut self) {
        let (member, replica, net) = (self.groups.world(), &self.replica, &mut self.net);
        let hello = member.standing(replica, net);
        net.post.send(Envelope::to_group(Class::Hello, GroupId::WORLD), &hello);
        let hails = self.hails.take(net.now);
        hails.for_each(|(tracker, nonce)| member.answer(replica, net, &tracker, (nonce, 0)));
    }

    /// Ends the time in which a peer with a store only listens to [`Newcomers`].
    fn stop_listening(&mut self) {
        if self.replica.newcomers.take().is_some() {
            self.net.timekeeper.overtake(self.net.now, &mut self.net.dice);
            self.on_new_clock(false);
        }
    }

    fn found(&mut self) {
        let lead = self.net.found();
        self.on_first_clock(lead);
    }

    /// Moves the writes so far by the `lead` of world time over the provisional time.
    fn on_first_clock(&mut self, lead: Duration) {
        let (ordered, world) = (self.author.ordered_early.take(), &mut self.replica.world);
        if lead > Duration::ZERO {
            let keeps_order = |id| ordered.as_ref().is_some_and(|ids| ids.contains(&id));
            world.postdate((self.loaded_until, lead), keeps_order);
            if self.replica.saver.has_begun() {
                world.ledger.iter_mut().for_each(|ledger| ledger.mark_all());
            }
        }
        self.on_new_clock(false);
    }

    fn on_new_clock(&mut self, merged: bool) {
        self.replica.world.epoch_tag = self.net.timekeeper.epoch().tag();
        self.groups.on_new_clock(&mut self.replica, &mut self.net, merged);
    }

    fn next_timer(&self) -> Instant {
        let rest_at = self.net.now + (self.author.rest_at - self.net.world_time());
        let own = self.tidy_at.min(rest_at).min(self.sight.deadline(&self.replica.world));
        let trackers = self.hails.deadline().min(self.sponsor.deadline(&self.replica.world));
        let own =
            own.min(self.grabber.deadline(&self.replica.world)).min(self.mail.deadline(&self.net));
        let own = own.min(self.volunteer.deadline(&self.replica.world));
        own.min(trackers).min(self.groups.deadline()).min(self.net.deadline())
    }

    fn run_due_timers(&mut self) {
        // One timer can make another due, as when a finished pull lets the next begin.
        for _ in 0..8 {
            if !self.net.post.is_empty() || self.next_timer() > self.net.now {
                return;
            }
            self.run_timers();
        }
    }

    fn run_timers(&mut self) {
        let (now, time) = (self.net.now, self.net.world_time());
        self.groups.tick(&mut self.replica, &mut self.net);
        if self.groups.world().status().is_settled() && !self.net.timekeeper.has_epoch() {
            self.found();
        }
        let world = self.groups.world();
        for (group, sender) in
            self.net.tick(world.standing(&self.replica, &self.net), world.crowd())
        {
            self.groups.with((&mut self.replica, &mut self.net), group, |member, _, _| {
                member.on_parcel_lost(sender)
            });
        }
        if self.author.rest_at <= time {
            reckoning::rest_all(&mut self.editor(), time);
        }
        if self.sight.deadline(&self.replica.world) <= now {
            self.sight.look(&mut self.replica.world, now, time);
        }
        if self.hails.deadline() <= now {
            self.answer_hails();
        }
        self.sponsor.tick(&self.replica.world, &mut self.net);
        self.grabber.tick(&mut self.replica.world, &mut self.net);
        self.volunteer.tick(&mut self.replica.world, &self.groups, &mut self.net);
        let (mail, desk) = self.desk();
        mail.tick(desk);
        if self.tidy_at <= now {
            self.tidy(now, time);
        }
        self.follow_replica();
        if !self.joined && self.is_settled() {
            self.joined = true;
            self.stop_listening();
            // Parents that catching up did not bring are missing for everyone.
            self.replica.world.stop_awaiting_parents();
            self.replica.world.stop_awaiting_parents();
        }
    }

    fn tidy(&mut self, now: Instant, time: WorldTime) {
        let (mail, desk) = self.desk();
        mail.tidy(desk);
        let world = &mut self.replica.world;
        self.tidy_at = now + TIDY_EVERY;
        self.net.forget_old();
        self.sponsor.forget_silent(now);
        self.media.forget_old(now);
        world.forget_old(time);
        world.forget_lapsed(now);
        self.groups.forget_silent(world, now);
        self.groups.forget_ended(world, now);
        self.author.reckoners.retain(|&id, _| world.row_of(id).is_some());
        Router(world).renew_holds(time);
        if self.audit_at <= now && !self.groups.world().is_fetching() {
            self.audit_at = now + AUDIT_EVERY;
            Router(world).audit(time);
            if self.groups.is_settled() {
                world.stop_awaiting_parents();
            }
        }
    }

    fn has_backlog(&self) -> bool {
        self.net.timekeeper.has_epoch()
            && self.replica.newcomers.is_none()
            && (self.net.outgoing.is_busy()
                || self.mail.has_unsent()
                || self.media.has_unsent()
                || self.groups.has_update(&self.net))
    }

    /// Writes the next repair, update, mail, media or fragment to `body`. They take turns, so that poses
    /// keep flowing beside a large value or a flood of messages.
    fn next_paced(&mut self) -> Option<(Envelope, Option<u64>)> {
        if !self.net.pacer.allows(self.net.now) || !self.net.timekeeper.has_epoch() {
            self.net.set_backlogged(self.has_backlog());
            return None;
        }
        let Self { net, replica, groups, mail, media, body, .. } = self;
        for _ in 0..5 {
            body.clear();
            self.turn = (self.turn + 1) % 5;
            let next = match self.turn {
                0 => {
                    repair::next_repair(&replica.world, net, body).map(|envelope| (envelope, None))
                }
                _ if replica.newcomers.is_some() => None,
                1 => groups.next_update(replica, net, body).map(|(group, number)| {
                    (Envelope::to_group(Class::Update, group), Some(number))
                }),
                2 => mail.next_mail(net, body).map(|envelope| (envelope, None)),
                3 => media.next_slice(net, body).map(|envelope| (envelope, None)),
                _ => net.outgoing.next_fragment(net.now, |group| net.link.room(group), body).map(
                    |envelope| {
                        groups.with((replica, net), envelope.group, |member, _, net| {
                            member.on_progress(net.now)
                        });
                        (envelope, None)
                    },
                ),
            };
            if next.is_some() {
                return next;
            }
        }
        net.set_backlogged(false);
        None
    }
}
