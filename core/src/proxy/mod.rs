//! The proxy: a machine that carries worlds where multicast does not go, and holds no key.
//!
//! It has *ports*, to clients and to linked proxies, and an *island*: the peers that its own
//! multicast reaches. Each says which topics it wants, and gets only those.

mod admission;
mod audience;
mod callees;
mod config;
mod ports;
mod post;
mod queue;
mod routes;
mod seen;
mod switch;
mod tree;
mod window;

use alloc::vec::Vec;

pub use admission::{Admission, TokenError};
pub use config::ProxyConfig;
use siphasher::sip::SipHasher24;

use self::callees::Callees;
use self::ports::{Link, Port, PortId};
use self::post::Lane;
use self::routes::Way;
use self::switch::Switch;
use self::tree::{LINK_CALLS, Tree};
use crate::bone::Dial;
use crate::meter::{Meter, Reading};
use crate::monotonic::Monotonic;
pub use crate::wire::Role;
use crate::wire::{Cookie, Frame, Greeting, MAX_DATAGRAM, Refusal, Signal, is_proved, unbundle};
use crate::{
    Address, Channel, ConfigError, Counters, DropReason, Duration, Incarnation, Instant,
    ProxyStatus, Seed, Token,
};

/// A port that has not greeted for this long is closed, or if it is a link, left out of the tree.
const PORT_LIFE: Duration = Duration::from_secs(5);
const LINK_SILENCE: Duration = Duration::from_secs(1);
const BEACON_EVERY: Duration = Duration::from_millis(200);
const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// One of a proxy's two sockets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The one at the address that clients and links are given.
    Wide,
    /// The one that sends multicast, with those that hear it.
    Island,
}

/// An address, and the socket that reaches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Remote {
    /// The socket.
    pub side: Side,
    /// The address.
    pub address: Address,
}

/// Where something from a proxy should go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// To one address.
    To(Remote),
    /// To a channel of the island.
    Channel(Channel),
}

/// A client, an islander or a linked proxy, from [`Proxy::callers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Caller {
    /// Where it is.
    pub remote: Remote,
    /// What it was admitted as.
    pub role: Role,
    /// False for a link that stands by, because the tree has another path.
    pub is_open: bool,
    /// How many groups it wants.
    pub groups: usize,
}

/// A node of the DIVEBONE, with no I/O and no clock of its own. It has the loop of a
/// [`Peer`](crate::Peer), with two sockets.
pub struct Proxy {
    config: ProxyConfig,
    me: Incarnation,
    secret: SipHasher24,
    clock: Monotonic,
    now: Instant,
    switch: Switch,
    tree: Tree,
    callees: Callees,
    counters: Counters,
    /// Whether a link may have wishes to be sent.
    wishes_changed: bool,
    tick_at: Instant,
    beacon_at: Instant,
    sweep_at: Instant,
    /// Whether the island goes before the ports next time.
    island_first: bool,
}

impl Proxy {
    /// Starts a proxy.
    pub fn new(config: ProxyConfig, seed: Seed, now: Instant) -> Result<Self, ConfigError> {
        config.check()?;
        let secret = SipHasher24::new_with_key(&seed.secret);
        let mut proxy = Self {
            me: seed.incarnation,
            secret,
            clock: Monotonic::new(now),
            now: Instant::ZERO,
            switch: Switch::new(secret.hash(b"tables")),
            tree: Tree::new(seed.incarnation),
            callees: Callees::default(),
            counters: Counters::default(),
            wishes_changed: false,
            tick_at: Instant::ZERO,
            beacon_at: if config.multicast { Instant::ZERO } else { Instant::NEVER },
            sweep_at: Instant::ZERO,
            island_first: false,
            config,
        };
        proxy.set_links(&proxy.config.links.clone())?;
        if proxy.config.multicast {
            proxy.switch.audience.use_channel(Channel::PROXIES, true);
        }
        Ok(proxy)
    }

    /// Takes in whatever has arrived. What is of no use is dropped and [counted](Self::counters).
    /// The proxy's own multicast must not be given back to it.
    pub fn receive(&mut self, now: Instant, from: Remote, bytes: &mut [u8]) {
        self.now = self.clock.advance(now);
        self.counters.received.count(bytes.len());
        let handled = match from.side {
            _ if Frame::is_one(bytes) => self.on_frame(from, bytes),
            Side::Island => self.switch.forward(self.now, Way::Island(from.address), bytes),
            Side::Wide => Err(DropReason::Foreign),
        };
        if let Err(reason) = handled {
            self.counters.count_drop(reason);
        }
    }

    /// Runs the timers, writes the next thing to send, and returns its route and length. Call it
    /// until it returns `None` after receiving, and at the [deadline](Self::deadline). Whatever
    /// was received since the last call may share a frame.
    pub fn transmit(
        &mut self,
        now: Instant,
        out: &mut [u8; MAX_DATAGRAM],
    ) -> Option<(Route, usize)> {
        self.now = self.clock.advance(now);
        if self.next_timer() <= self.now {
            self.run_timers();
        }
        if core::mem::take(&mut self.wishes_changed) {
            self.send_wishes();
        }
        let Switch { ports, post, .. } = &mut self.switch;
        self.island_first = !self.island_first;
        let (route, len) = (post.take(Lane::Admitted, out))
            .or_else(|| post.take(Lane::Strangers, out))
            .or_else(|| self.island_first.then(|| post.take(Lane::Island, out)).flatten())
            .or_else(|| ports.next_bundle(self.now, out))
            .or_else(|| post.take(Lane::Island, out))?;
        self.counters.sent.count(len);
        Some((route, len))
    }

    /// The next channel to listen to on the island, or with `false`, to stop listening to.
    pub fn next_subscription(&mut self) -> Option<(Channel, bool)> {
        self.switch.audience.next_change()
    }

    /// When to call [`transmit`](Self::transmit) next, if nothing arrives before then. It may have
    /// passed, and is never more than a second away.
    pub fn deadline(&self) -> Instant {
        let is_busy = self.wishes_changed || !self.switch.post.is_empty();
        let sending = if is_busy { Instant::ZERO } else { self.switch.ports.deadline() };
        self.clock.reading_at(self.next_timer().min(sending))
    }

    /// Everyone that it has admitted.
    pub fn callers(&self) -> impl Iterator<Item = Caller> {
        self.switch.ports.iter().map(|(_, port)| Caller {
            remote: port.remote,
            role: port.role,
            is_open: port.is_open,
            groups: port.wishes.len(),
        })
    }

    /// How it stands with one of its configured [links](ProxyConfig::links).
    pub fn link_status(&self, address: Address) -> Option<ProxyStatus> {
        Some(self.callees.get(Remote { side: Side::Wide, address })?.status(self.now))
    }

    /// Replaces [`ProxyConfig::links`], as when a proxy's name has come to mean another address.
    pub fn set_links(&mut self, links: &[Address]) -> Result<(), ConfigError> {
        if !links.is_empty() && self.config.admission.link_token().is_none() {
            return Err(ConfigError::LinkToken);
        }
        let mut callees = core::mem::take(&mut self.callees);
        callees.set_links(links, |remote| self.dial(remote));
        self.callees = callees;
        Ok(())
    }

    /// Replaces [`ProxyConfig::admission`], and at once drops each caller that this would not admit.
    pub fn set_admission(&mut self, admission: Admission) {
        let ports = self.switch.ports.iter();
        let void = ports.filter(|(_, port)| !admission.still_admits(port.role, port.token));
        self.switch.remove(self.now, &void.map(|(id, _)| id).collect::<Vec<_>>());
        for callee in self.callees.alive(self.now) {
            callee.dial.set_token(admission.link_token());
        }
        self.config.admission = admission;
    }

    /// What it has sent, received and dropped. A frame counts as one datagram.
    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// Starts or stops counting the datagrams that it admits, by class, group and sender.
    pub fn set_metering(&mut self, now: Instant, on: bool) {
        let now = self.clock.elapsed_at(now);
        self.switch.meter = on.then(|| Meter::new(now, &self.counters).into());
    }

    /// What has been [counted](Self::set_metering) since the last reading.
    pub fn read_meter(&mut self, now: Instant) -> Option<Reading> {
        Some(self.switch.meter.as_mut()?.read(self.clock.elapsed_at(now), &self.counters))
    }

    /// The pass for frames from `remote`, which shows that it can receive there.
    fn cookie(&self, remote: Remote) -> Cookie {
        Cookie(self.secret.hash(&remote.address.0).wrapping_add(remote.side as u64))
    }

    fn dial(&self, remote: Remote) -> Dial {
        let role = if remote.side == Side::Wide { Role::Link } else { Role::IslandLink };
        Dial::new(role, self.config.admission.link_token(), self.cookie(remote))
    }

    fn on_frame(&mut self, from: Remote, bytes: &mut [u8]) -> Result<(), DropReason> {
        let (pass, frame) = Frame::read(bytes)?;
        let port = self.switch.ports.find(from);
        let known = port.map(|id| &self.switch.ports[id]);
        let cookie = known.map_or_else(|| self.cookie(from), |port| port.cookie);
        let role = known.map(|port| port.role).filter(|role| role.proves_all());
        let is_verified = match (&frame, role) {
            (&Frame::Signal(Signal::Beacon(id, _)), _) => return self.on_beacon(from, id),
            // It echoes the pass that was sent.
            (Frame::Signal(Signal::Challenge(_)), _) => true,
            (Frame::Bundle(_) | Frame::Signal(Signal::Wishes(_)), Some(role)) => {
                self.config.admission.tokens(role).any(|token| is_proved(bytes, cookie, token))
            }
            _ => pass == cookie,
        };
        if !is_verified {
            self.switch.post.tell_stranger(from, pass, &Signal::Challenge(cookie));
            // Every first call is challenged.
            let is_call = matches!(frame, Frame::Signal(Signal::Call(_)));
            return is_call.then_some(()).ok_or(DropReason::Unverified);
        }
        let port = port.ok_or(DropReason::NotAdmitted);
        match frame {
            Frame::Bundle(start) => self.on_bundle(port?, &mut bytes[start..]),
            Frame::Signal(Signal::Wishes(page)) => {
                self.wishes_changed = true;
                self.switch.audience.on_page(&mut self.switch.ports, port?, &page)
            }
            Frame::Signal(Signal::Call(call)) => self.on_call(from, (pass, bytes), &call),
            Frame::Signal(answer) => self.on_answer(from, (pass, bytes), &answer),
        }
    }

    fn on_bundle(&mut self, id: PortId, mut bundle: &mut [u8]) -> Result<(), DropReason> {
        let port = &mut self.switch.ports[id];
        if port.link.is_none() {
            port.meter.allows(self.now).then_some(()).ok_or(DropReason::OverQuota)?;
            port.meter.charge(self.now, bundle.len(), self.config.client_rate);
        }
        while let Some(datagram) = unbundle(&mut bundle) {
            if let Err(reason) = self.switch.take_in(self.now, id, datagram?) {
                self.counters.count_drop(reason);
            }
        }
        Ok(())
    }

    fn on_call(
        &mut self,
        from: Remote,
        frame: (Cookie, &[u8]),
        call: &Greeting,
    ) -> Result<(), DropReason> {
        let token =
            self.config.admission.check(call, frame).filter(|_| call.role.side() == from.side);
        match token.ok_or(Refusal::Token).and_then(|token| self.admit(from, token, call)) {
            Ok(port) => {
                self.reply(port);
                Ok(())
            }
            Err(refusal) => {
                self.switch.post.tell_stranger(from, call.back, &Signal::Refusal(refusal));
                Err(DropReason::NotAdmitted)
            }
        }
    }

    fn on_answer(
        &mut self,
        from: Remote,
        frame: (Cookie, &[u8]),
        answer: &Signal,
    ) -> Result<(), DropReason> {
        let dial = self.callees.get_mut(from).ok_or(DropReason::NotAdmitted)?;
        dial.on_answer(self.now, frame, answer)?;
        if let Signal::Reply(reply) = answer {
            let token = self.config.admission.link_token();
            self.admit(from, token, reply).map_err(|_| DropReason::NotAdmitted)?;
        }
        Ok(())
    }

    /// Opens or renews the port of a greeting that has shown its token.
    fn admit(
        &mut self,
        from: Remote,
        token: Option<Token>,
        greeting: &Greeting,
    ) -> Result<PortId, Refusal> {
        let is_link = greeting.role.is_link();
        let place = greeting.place.filter(|place| is_link && place.id != self.me);
        if is_link && place.is_none() {
            return Err(Refusal::Token);
        }
        // Another pass back means another run of the caller, of which nothing is known.
        let known = self.switch.ports.find(from).map(|id| (id, &self.switch.ports[id]));
        let id = match known {
            Some((id, port)) if (port.role, port.pass) == (greeting.role, greeting.back) => id,
            None if self.switch.ports.len() >= self.config.max_clients => {
                return Err(Refusal::Full);
            }
            _ => {
                if let Some((stale, _)) = known {
                    self.switch.remove(self.now, &[stale]);
                }
                let link = place.map(|place| Link { place, wishes: Default::default() });
                let port =
                    Port::new((from, self.cookie(from)), greeting, link, self.config.client_rate);
                let id = self.switch.ports.insert(port);
                self.switch.audience.on_link(&mut self.switch.ports, id);
                id
            }
        };
        let port = &mut self.switch.ports[id];
        (port.token, port.greeted) = (token, self.now);
        port.largest = usize::from(greeting.largest).min(MAX_DATAGRAM);
        port.heard = greeting.heard.to_vec();
        port.heard.sort_unstable();
        if let (Some(link), Some(place)) = (&mut port.link, place) {
            link.place = place;
            link.wishes.on_held(self.now, greeting.held);
            self.tree.hear(self.now, &place);
            self.review_tree();
        }
        Ok(id)
    }

    fn reply(&mut self, id: PortId) {
        let port = &self.switch.ports[id];
        let reply = Greeting::new(port.role, port.cookie, MAX_DATAGRAM);
        let reply = complete(reply, Some((id, port)), &self.tree, self.now);
        self.switch.post.tell(port, &Signal::Reply(reply));
    }

    /// Proxies that share an island link up, since only one of them carries each world there.
    fn on_beacon(&mut self, from: Remote, id: Incarnation) -> Result<(), DropReason> {
        match from.side {
            Side::Wide => Err(DropReason::Foreign),
            _ if id >= self.me || self.config.admission.link_token().is_none() => Ok(()),
            _ => self.callees.on_beacon(self.now, from, self.dial(from)),
        }
    }

    fn review_tree(&mut self) {
        let Switch { ports, audience, .. } = &mut self.switch;
        let (links, now) = (ports.links(), self.now);
        let place_of = |port: &Port| {
            port.link.as_ref().filter(|_| now - port.greeted < LINK_SILENCE).map(|link| link.place)
        };
        let moved =
            self.tree.choose(now, links.iter().filter_map(|&id| Some((id, place_of(&ports[id])?))));
        let mut closed = false;
        for &id in &links {
            let is_open =
                self.tree.is_parent(id) || place_of(&ports[id]).is_some_and(|p| p.is_child);
            closed |= ports[id].is_open && !is_open;
            audience.set_open(ports, id, is_open);
        }
        if closed {
            self.switch.forget_routes(now);
        }
        for id in links.into_iter().filter(|_| moved) {
            match self.callees.get_mut(self.switch.ports[id].remote) {
                Some(dial) => dial.hurry(),
                None => self.reply(id),
            }
        }
        self.wishes_changed = true;
    }

    fn send_wishes(&mut self) {
        let Switch { ports, post, .. } = &mut self.switch;
        for id in ports.links() {
            while let Some(page) = ports[id].link.as_mut().and_then(|l| l.wishes.next_page()) {
                post.tell(&ports[id], &Signal::Wishes(page));
            }
        }
    }

    fn next_timer(&self) -> Instant {
        self.callees.deadline().min(self.tick_at).min(self.beacon_at)
    }

    fn run_timers(&mut self) {
        let now = self.now;
        if self.sweep_at <= now {
            self.sweep_at = now + SWEEP_EVERY;
            let silent =
                self.switch.ports.iter().filter(|(_, port)| now - port.greeted > PORT_LIFE);
            self.switch.remove(now, &silent.map(|(id, _)| id).collect::<Vec<_>>());
        }
        if self.tick_at <= now {
            self.tick_at = now + LINK_CALLS;
            self.review_tree();
        }
        if self.beacon_at <= now {
            self.beacon_at = now + BEACON_EVERY;
            let (to, beacon) = (Route::Channel(Channel::PROXIES), Signal::Beacon(self.me, [0; _]));
            self.switch.post.signal(Lane::Admitted, to, |frame| beacon.write(Cookie(0), frame));
        }
        let Switch { ports, post, .. } = &mut self.switch;
        for callee in self.callees.alive(now) {
            let every = callee.interval(LINK_CALLS);
            if let Some(call) = callee.dial.call(now, every, MAX_DATAGRAM) {
                let port = ports.find(callee.remote).map(|id| (id, &ports[id]));
                let call = Signal::Call(complete(call, port, &self.tree, now));
                let to = Route::To(callee.remote);
                post.signal(Lane::Admitted, to, |frame| callee.dial.write(&call, frame));
            }
        }
    }
}

/// Adds to a greeting what the proxy holds of its receiver's wishes, and but for a client, its place.
fn complete(
    greeting: Greeting,
    port: Option<(PortId, &Port)>,
    tree: &Tree,
    now: Instant,
) -> Greeting {
    let (id, port) = port.unzip();
    Greeting {
        held: port.map_or(0, |port| port.wishes.fingerprint()),
        place: (!matches!(greeting.role, Role::Client(_))).then(|| tree.place(now, id)),
        ..greeting
    }
}
