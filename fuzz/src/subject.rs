//! The peer under test, and what must hold of it whatever it is sent.

use std::collections::BTreeSet;

use dive_core::wire::{Class, ENVELOPE_ROOM, Header, TRACKER_DATAGRAM};
use dive_core::{
    Address, Config, Duration, Entity, GroupId, Instant, MAX_DATAGRAM, Peer, Seed, Subscription,
    Transmit,
};
use dive_tests::sim::Mirror;

use crate::heard::Heard;
use crate::round_trip;

/// Far more than pacing lets out at one instant.
const ENDLESS: usize = 20_000;
const SECOND: Duration = Duration::from_secs(1);

pub(crate) struct Subject {
    pub(crate) peer: Peer,
    pub(crate) now: Instant,
    /// The latest time that the clock has been set back from.
    set_back_from: Instant,
    config: Config,
    mirror: Mirror,
    subscribed: BTreeSet<GroupId>,
    /// The revision of the world that was last seen to be a tree.
    checked: u64,
}

impl Subject {
    pub(crate) fn new(config: Config) -> Self {
        let (seed, now) = (Seed::from_device(b"fuzz", 1).expect("a device id"), Instant::ZERO);
        let peer = Peer::new(config.clone(), seed, now).expect("the settings are in range");
        Self {
            mirror: Mirror::new(peer.world()),
            subscribed: BTreeSet::new(),
            peer,
            now,
            set_back_from: now,
            config,
            checked: 0,
        }
    }

    pub(crate) fn set_clock(&mut self, now: Instant) {
        self.set_back_from = self.set_back_from.max(self.now);
        self.now = now;
    }

    pub(crate) fn receive(&mut self, from: Address, mut datagram: Vec<u8>) {
        self.peer.receive(self.now, from, &mut datagram);
        self.check_memory();
    }

    /// Takes everything that the peer has to send now.
    pub(crate) fn transmit(&mut self, heard: &mut Heard) {
        let mut buffer = [0; MAX_DATAGRAM];
        for _ in 0..ENDLESS {
            let transmit = self.peer.transmit(self.now, &mut buffer);
            self.check_memory();
            self.follow_subscriptions();
            let Some(Transmit { to, len }) = transmit else {
                let wait = self.peer.deadline() - self.now;
                assert!(wait > Duration::ZERO, "nothing to send, and the deadline has passed");
                // The peer takes a reading up to a second old for stale, and keeps the newer one.
                let lag = (self.set_back_from - self.now).min(SECOND);
                assert!(wait <= SECOND + lag, "the deadline is {wait:?} away");
                return;
            };
            assert!(len <= self.config.max_datagram, "a datagram of {len} bytes");
            let datagram = &buffer[..len];
            let header = Header::read(datagram).expect("the peer's headers read");
            let fits_a_tracker = len <= TRACKER_DATAGRAM - ENVELOPE_ROOM;
            let is_for_one = matches!(header.class, Class::Grant | Class::Delivery);
            assert!(!is_for_one || fits_a_tracker, "{len} bytes for a tracker");
            let time = self.peer.world_time().unwrap_or(header.time);
            assert_eq!(round_trip(datagram, time), Ok(()), "others would refuse {header:?}");
            heard.note(to, header, &datagram[header.size()..]);
        }
        panic!("the peer never stops transmitting");
    }

    pub(crate) fn read_events(&mut self, most: usize) {
        for _ in 0..most {
            let Some(event) = self.peer.next_event() else { return };
            self.mirror.follow(self.peer.world(), &event).expect("events keep a reader's tree");
        }
    }

    /// What holds between any two calls.
    pub(crate) fn check(&mut self) {
        self.check_memory();
        let world = self.peer.world();
        if std::mem::replace(&mut self.checked, world.revision()) != world.revision() {
            let count = world.entities().count() + 1;
            let reached = world.root().subtree().take(count + 1).count();
            assert_eq!(reached, count, "the entities are not one tree");
        }
    }

    /// Reads every register, which is too slow to do at each step.
    pub(crate) fn finish(mut self) {
        self.read_events(usize::MAX);
        assert!(self.mirror.matches(self.peer.world()), "the events do not add up to the world");
        let world = self.peer.world();
        for entity in world.entities().take(16) {
            assert_eq!(world.find(&entity.path()).map(Entity::id), Some(entity.id()));
            for link in entity.links().take(16) {
                let end = entity.find(&link.step()).map(Entity::id);
                assert_eq!(end, link.entity().map(Entity::id), "{link:?} is not at its step");
            }
        }
    }

    fn follow_subscriptions(&mut self) {
        while let Some(change) = self.peer.next_subscription() {
            let changed = match change {
                Subscription::Join(group) => self.subscribed.insert(group),
                Subscription::Leave(group) => self.subscribed.remove(&group),
            };
            assert!(changed, "{change:?} would upset a caller's count");
        }
    }

    fn check_memory(&self) {
        let (memory, budget) = (self.peer.memory(), self.config.memory_budget);
        assert!(memory <= budget, "{memory} bytes in a budget of {budget}");
    }
}
