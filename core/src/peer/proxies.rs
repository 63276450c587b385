//! A peer's proxies: those that it was given, and those that it hears on its island.
//!
//! It calls them all and uses one, or of its island's, one from each tree of links. The others stand
//! by, so that one can take over at once.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

use siphasher::sip::SipHasher24;

use super::Config;
use crate::bone::{CLIENT_CALLS, Dial, QUIET, Topics, Wishes};
use crate::wire::{Cookie, MAX_DATAGRAM, Mark, Role, Signal, Ssrc, Topic, WorldTag, bundle};
use crate::{
    Address, Destination, DropReason, Duration, GroupId, Incarnation, Instant, ProxyStatus, Token,
    Transmit,
};

/// How many proxies of the island are called at once.
const MAX_HEARD: usize = 8;
/// A proxy of the island is forgotten when its beacons have stopped for this long.
const BEACON_LIFE: Duration = Duration::from_secs(2);
/// A peer that was last heard by multicast this long ago is asked of the proxy again.
const DIRECT_LIFE: Duration = Duration::from_millis(700);
/// Linked proxies name different roots while their tree changes, but not for this long.
const TREE_SETTLES: Duration = Duration::from_secs(1);
const MAX_DIRECT: usize = 48;
const MAX_COPIES: usize = 256;

type FrameBuffer = heapless::Vec<u8, MAX_DATAGRAM>;

struct Callee {
    address: Address,
    dial: Dial,
    /// For a proxy of the island: its id, and when it is forgotten.
    beacon: Option<(Incarnation, Instant)>,
    /// The root of its tree, which only a proxy of the island tells.
    root: Option<Incarnation>,
    /// Whether it is asked for the peer's groups. If not, its wishes are empty.
    is_asked: bool,
    wishes: Wishes,
}

impl Callee {
    /// The lowest is best, and all the island's peers agree on it. Those that were given come first.
    fn rank(&self, now: Instant) -> Option<(bool, Incarnation)> {
        let is_quiet = |lapses| now + BEACON_LIFE > lapses + QUIET && self.dial.is_quiet(now);
        self.beacon.map(|(id, lapses)| (is_quiet(lapses), id))
    }
}

pub(super) struct Proxies {
    world: WorldTag,
    token: Option<Token>,
    secret: SipHasher24,
    multicast: bool,
    largest: usize,
    all: Vec<Callee>,
    /// The address of the one in use.
    chosen: Option<Address>,
    /// When a proxy last named a new root.
    rerooted: Instant,
    joined: Topics,
    /// Whether the peer has left the world.
    has_left: bool,
    /// The peers that are heard by multicast, and until when.
    direct: BTreeMap<Ssrc, Instant>,
    /// Frames that wait: echoes, and copies of what has gone by multicast or come from a tracker.
    copies: VecDeque<(Address, Vec<u8>)>,
}

impl Proxies {
    pub(super) fn new(config: &Config, secret: [u64; 2]) -> Self {
        let mut proxies = Self {
            world: config.ticket.tag(),
            token: config.ticket.token(),
            secret: SipHasher24::new_with_keys(secret[0], secret[1]),
            multicast: config.multicast,
            largest: config.max_datagram,
            all: Vec::new(),
            chosen: None,
            rerooted: Instant::ZERO,
            joined: Topics::default(),
            has_left: false,
            direct: BTreeMap::new(),
            copies: VecDeque::new(),
        };
        proxies.follow(GroupId::WORLD, true);
        proxies.give(&config.proxies);
        proxies
    }

    /// Replaces the proxies that were given. Those that stay are not disturbed.
    pub(super) fn give(&mut self, proxies: &[Address]) {
        self.all.retain(|callee| callee.beacon.is_some() || proxies.contains(&callee.address));
        proxies.iter().for_each(|&address| self.add(address, None));
        self.all.sort_by_key(|callee| proxies.iter().position(|&given| given == callee.address));
        self.chosen.take_if(|chosen| self.all.iter().all(|callee| callee.address != *chosen));
    }

    pub(super) fn set_token(&mut self, token: Option<Token>) {
        self.token = token;
        self.all.iter_mut().for_each(|callee| callee.dial.set_token(token));
    }

    /// Whether the peer should listen for the beacons of its island's proxies.
    pub(super) fn needs_beacons(&self) -> bool {
        self.multicast && self.token.is_some()
    }

    /// Whether every datagram goes as it is.
    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.all.is_empty() && self.multicast && self.copies.is_empty()
    }

    /// Notes that the peer has joined or left a group.
    pub(super) fn follow(&mut self, group: GroupId, joined: bool) {
        let topic = Topic::new(self.world, group);
        self.joined.set(topic, joined);
        self.all.iter_mut().filter(|g| g.is_asked).for_each(|g| g.wishes.set(topic, joined));
    }

    /// A proxy would go on sending the world to a client that has left, until that timed out.
    pub(super) fn set_left(&mut self, has_left: bool) {
        self.has_left = has_left;
    }

    pub(super) fn status(&self, now: Instant, address: Address) -> Option<ProxyStatus> {
        let callee = self.all.iter().find(|callee| callee.address == address)?;
        Some(callee.dial.status(now))
    }

    pub(super) fn chosen(&self) -> Option<Address> {
        self.chosen
    }

    /// Whether this is a proxy that need not multicast for the peer, which was given one to call.
    pub(super) fn is_bypass(&self, from: Address) -> bool {
        let any = |test: &dyn Fn(&Callee) -> bool| self.all.iter().any(test);
        any(&|callee| callee.address == from) && any(&|callee| callee.beacon.is_none())
    }

    /// Whether a bundle with this pass may be opened.
    pub(super) fn admit(&self, from: Address, pass: Cookie) -> Result<(), DropReason> {
        let sent = |callee: &Callee| callee.address == from && callee.dial.admits(pass);
        self.all.iter().any(sent).then_some(()).ok_or(DropReason::Unverified)
    }

    /// Notes an authentic datagram for a group that came in no bundle.
    #[inline]
    pub(super) fn on_multicast(&mut self, now: Instant, sender: Incarnation) {
        let sender = sender.into();
        if self.chosen.is_some()
            && (self.direct.len() < MAX_DIRECT || self.direct.contains_key(&sender))
        {
            self.direct.insert(sender, now + DIRECT_LIFE);
        }
    }

    /// Sends a mark back to the proxy that put it in a bundle.
    pub(super) fn on_mark(&mut self, from: Address, mark: Mark) {
        self.post(Some(from), |frame, pass| mark.echo().bundle(frame, pass));
    }

    /// Returns whether that was a step towards being admitted.
    pub(super) fn on_signal(
        &mut self,
        now: Instant,
        from: Address,
        (pass, frame): (Cookie, &[u8]),
        signal: Signal,
    ) -> Result<bool, DropReason> {
        if let Signal::Beacon(id, _) = signal {
            return self.on_beacon(now, from, id).map(|()| false);
        }
        let before = self.chosen;
        let callee = self.all.iter_mut().find(|callee| callee.address == from);
        let callee = callee.ok_or(DropReason::Unverified)?;
        callee.dial.on_answer(now, (pass, frame), &signal)?;
        if let Signal::Reply(reply) = &signal {
            let root = reply.place.map(|place| place.root);
            if core::mem::replace(&mut callee.root, root) != root {
                self.rerooted = now;
            }
            callee.wishes.on_held(now, reply.held);
        }
        self.choose(now);
        Ok(self.chosen != before || self.chosen.is_none() && matches!(signal, Signal::Challenge(_)))
    }

    /// The next frame that is not a datagram's only copy.
    pub(super) fn transmit(&mut self, now: Instant, out: &mut [u8]) -> Option<Transmit> {
        if let Some((to, frame)) = self.copies.pop_front() {
            return Some(emit(to, &frame, out));
        }
        self.all.retain(|callee| callee.beacon.is_none_or(|(_, lapses)| now < lapses));
        self.choose(now);
        let mut frame = FrameBuffer::new();
        let (callee, signal) = self.all.iter_mut().find_map(|callee| {
            // A beacon's address may be forged, so until it answers, each earns just one call.
            let unproved = callee.beacon.is_some() && !callee.dial.is_answered();
            let every = if unproved { BEACON_LIFE } else { CLIENT_CALLS };
            let signal = if let Some(mut call) = callee.dial.call(now, every, self.largest) {
                self.direct.retain(|_, lapses| now < *lapses);
                if callee.beacon.is_none() {
                    call.heard.extend(self.direct.keys().copied());
                }
                Signal::Call(call)
            } else {
                Signal::Wishes(callee.wishes.next_page()?)
            };
            Some((callee, signal))
        })?;
        callee.dial.write(&signal, &mut frame);
        Some(emit(callee.address, &frame, out))
    }

    /// Wraps the datagram in `buffer` if it goes through a proxy. `None` if it has no way to go.
    #[inline]
    pub(super) fn route(&mut self, sealed: Transmit, buffer: &mut [u8]) -> Option<Transmit> {
        let through = match sealed.to {
            Destination::Peer(address) => Some(address),
            Destination::Group(_) => self.chosen,
        };
        let Some((proxy, pass)) = self.given(through) else {
            let is_unicast = matches!(sealed.to, Destination::Peer(_));
            return (self.multicast || is_unicast).then_some(sealed);
        };
        if self.multicast && matches!(sealed.to, Destination::Group(_)) {
            self.pass_on(&buffer[..sealed.len]);
            return Some(sealed);
        }
        let mut frame = FrameBuffer::new();
        bundle(&mut frame, pass, &buffer[..sealed.len]);
        Some(emit(proxy, &frame, buffer))
    }

    /// Whether the proxy in use hears only what this peer sends it.
    #[inline]
    pub(super) fn is_remote(&self) -> bool {
        self.given(self.chosen).is_some()
    }

    /// Sends such a proxy a copy of a datagram.
    pub(super) fn pass_on(&mut self, datagram: &[u8]) {
        self.post(self.chosen, |frame, pass| bundle(frame, pass, datagram));
    }

    pub(super) fn deadline(&self) -> Instant {
        if !self.copies.is_empty() || self.all.iter().any(|callee| callee.wishes.has_unsent()) {
            return Instant::ZERO;
        }
        self.all.iter().map(|callee| callee.dial.deadline()).fold(Instant::NEVER, Instant::min)
    }

    fn post(&mut self, to: Option<Address>, write: impl FnOnce(&mut Vec<u8>, Cookie)) {
        let has_room = self.copies.len() < MAX_COPIES;
        if let Some((proxy, pass)) = self.given(to).filter(|_| has_room) {
            let mut frame = Vec::new();
            write(&mut frame, pass);
            self.copies.push_back((proxy, frame));
        }
    }

    /// The address and pass of a proxy, if it was given.
    fn given(&self, address: Option<Address>) -> Option<(Address, Cookie)> {
        let mut given = self.all.iter().filter(|callee| callee.beacon.is_none());
        given.find(|g| Some(g.address) == address).map(|g| (g.address, g.dial.pass()))
    }

    fn add(&mut self, address: Address, beacon: Option<(Incarnation, Instant)>) {
        let role = if beacon.is_some() { Role::Islander } else { Role::Client }(self.world);
        let dial = Dial::new(role, self.token, Cookie(self.secret.hash(&address.0)));
        if self.all.iter().all(|callee| callee.address != address) {
            let wishes = Wishes::default();
            self.all.push(Callee { address, dial, beacon, root: None, is_asked: false, wishes });
        }
    }

    fn on_beacon(
        &mut self,
        now: Instant,
        from: Address,
        id: Incarnation,
    ) -> Result<(), DropReason> {
        self.needs_beacons().then_some(()).ok_or(DropReason::NotJoined)?;
        let beacon = Some((id, now + BEACON_LIFE));
        let heard = self.all.iter().filter(|callee| callee.beacon.is_some()).count();
        match self.all.iter_mut().find(|callee| callee.address == from) {
            Some(callee) if callee.beacon.is_some() => {
                callee.beacon = beacon;
                if !callee.dial.is_answered() {
                    callee.dial.hurry();
                }
            }
            Some(_) => {}
            None if heard < MAX_HEARD => self.add(from, beacon),
            None => return Err(DropReason::Busy),
        }
        Ok(())
    }

    /// The first that was given, or else the island's lowest: its other peers choose the same one,
    /// so only that one carries the world there. A silent proxy is kept while there is no other.
    fn choose(&mut self, now: Instant) {
        let kept = self.all.iter().find(|callee| Some(callee.address) == self.chosen);
        self.chosen = self.best(now, |_| true).or(kept.map(|callee| callee.address));
        for at in 0..self.all.len() {
            let is_asked = self.should_ask(now, &self.all[at]);
            let callee = &mut self.all[at];
            if core::mem::replace(&mut callee.is_asked, is_asked) != is_asked {
                let topics = if is_asked { self.joined.clone() } else { Topics::default() };
                callee.wishes.replace(now, topics);
            }
        }
    }

    fn best(&self, now: Instant, among: impl Fn(&Callee) -> bool) -> Option<Address> {
        let admitted = self.all.iter().filter(|g| g.dial.status(now) == ProxyStatus::Admitted);
        admitted.filter(|g| among(g)).min_by_key(|g| g.rank(now)).map(|g| g.address)
    }

    fn should_ask(&self, now: Instant, callee: &Callee) -> bool {
        let is_chosen = self.chosen == Some(callee.address);
        match callee.beacon {
            None => is_chosen && !self.has_left,
            // Proxies that cannot link hear each other's clients only through the island. And one
            // that is not asked would not hear the last words of a peer that leaves.
            Some(_) => {
                let is_kin = |other: &Callee| other.root == callee.root;
                let may_add = callee.is_asked || now - self.rerooted > TREE_SETTLES;
                let leads_its_tree = || self.best(now, is_kin) == Some(callee.address);
                is_chosen || may_add && !self.is_remote() && leads_its_tree()
            }
        }
    }
}

fn emit(to: Address, frame: &[u8], out: &mut [u8]) -> Transmit {
    out[..frame.len()].copy_from_slice(frame);
    Transmit { to: Destination::Peer(to), len: frame.len() }
}
