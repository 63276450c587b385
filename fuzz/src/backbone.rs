//! A proxy with a link, a client and an islander, whose frames the fuzzer adds to and distorts.

use arbitrary::Arbitrary;
use dive_core::proxy::{Admission, Proxy, ProxyConfig, Remote, Route, Side};
use dive_core::wire::*;
use dive_core::{
    Address, Config, Duration, GroupId, Incarnation, Instant, MasterToken, Peer, Seed, Ticket,
};

use crate::script::until_the_end;
use crate::words::{Bytes, Number};

const MASTER: MasterToken = MasterToken::from_bytes([3; 16]);
/// Who is at each address. The last two have no token.
const SIDES: [Side; 5] = [Side::Wide, Side::Wide, Side::Island, Side::Wide, Side::Island];
const LINK: usize = 0;
const FIRST_STRANGER: usize = 3;
const SUBJECT: Address = Address([0xff; 24]);

/// All that reaches a proxy.
#[derive(Arbitrary, Debug)]
pub struct Backbone<'a> {
    #[arbitrary(with = until_the_end)]
    steps: Vec<Step<'a>>,
}

#[derive(Arbitrary, Debug)]
enum Step<'a> {
    Wait(u8),
    Skip(u16),
    Join(bool, u8),
    /// The islander writes so many halves of a KiB, which fill windows.
    Write(u8),
    /// Whether the client hears the proxy, and so echoes its marks.
    Deafen(bool),
    /// From whom, and whether with a proof, which only a member can make.
    Send(u8, Content<'a>, bool),
}

#[derive(Arbitrary, Debug)]
enum Content<'a> {
    Raw(Bytes<'a>),
    Beacon(u64),
    /// Any signal, with the right pass.
    Signal(Bytes<'a>),
    Wishes(u8, u8, Vec<u8>),
    /// A datagram of the world: its group, sender, recipient and body, and whether it is bundled.
    Datagram(u8, u8, Option<u8>, Bytes<'a>, bool),
    /// An echo or not, near to the last mark that went to that address.
    Mark(bool, Number, Number),
    /// The last greeting from or to that address, with a byte or its place changed.
    Greeting(bool, u8, u8, Option<(u64, u64, u64, u8, bool)>),
}

/// What has passed between the proxy and one address.
#[derive(Default)]
struct Trace {
    pass: Option<Cookie>,
    /// From it, and to it.
    greetings: [Option<Signal>; 2],
    bytes: [usize; 2],
    mark: Option<Mark>,
}

struct Stage {
    now: Instant,
    world: WorldTag,
    subject: Proxy,
    link: Proxy,
    peers: [Peer; 2],
    traces: [Trace; SIDES.len()],
    is_deaf: bool,
    writes: u8,
}

fn remote(who: usize) -> Remote {
    Remote { side: SIDES[who], address: Address([who as u8; 24]) }
}

impl Backbone<'_> {
    /// Panics if the proxy does, hangs, admits a stranger or sends one too much.
    pub fn run(&self) {
        let mut stage = Stage::new();
        for step in &self.steps {
            match *step {
                Step::Wait(rounds) => (0..rounds % 8).for_each(|_| stage.pass(50)),
                Step::Skip(millis) => stage.pass(millis.into()),
                Step::Join(islander, n) => stage.peers[usize::from(islander)].join_group(group(n)),
                Step::Write(size) => stage.write(size),
                Step::Deafen(is_deaf) => stage.is_deaf = is_deaf,
                Step::Send(who, ref content, proved) => {
                    let who = usize::from(who) % SIDES.len();
                    let mut bytes = stage.forge(who, content);
                    let roles =
                        [Role::Link, Role::Client(stage.world), Role::Islander(stage.world)];
                    if let Some(&role) = roles.get(who).filter(|_| proved) {
                        prove(&mut bytes, role, Some(role.token(MASTER)));
                    }
                    stage.deliver(who, &mut bytes);
                    stage.answer();
                }
            }
        }
    }
}

fn group(n: u8) -> GroupId {
    GroupId::from_number(if n < 128 { 0 } else { u64::from(n % 4 + 2) })
}

impl Stage {
    fn new() -> Self {
        let (now, seed) = (Instant::ZERO, |id: &[u8]| Seed::from_device(id, 1).expect("an id"));
        let mut config = ProxyConfig::new(Admission::default());
        config.admission.add_master(MASTER);
        let subject = Proxy::new(config.clone(), seed(b"subject"), now).expect("defaults");
        (config.links, config.multicast) = (vec![SUBJECT], false);
        let ticket = Ticket::open("fuzz").expect("a plain name").with_token_of(MASTER);
        let peers = [&b"client"[..], b"islander"].map(|id| {
            let mut config = Config::new(ticket.clone());
            config.multicast = id != b"client";
            config.proxies.extend((!config.multicast).then_some(SUBJECT));
            Peer::new(config, seed(id), now).expect("a way")
        });
        let link = Proxy::new(config, seed(b"link"), now).expect("a master token");
        let mut stage = Self {
            now,
            world: WorldTag(0),
            subject,
            link,
            peers,
            traces: Default::default(),
            is_deaf: false,
            writes: 0,
        };
        (0..6).for_each(|_| stage.pass(50));
        assert_eq!(stage.subject.callers().count(), FIRST_STRANGER);
        for caller in stage.subject.callers() {
            if let Role::Client(world) = caller.role {
                stage.world = world;
            }
        }
        stage
    }

    fn write(&mut self, size: u8) {
        // More would make the run slow, and fill nothing else.
        if self.writes < 2 {
            self.writes += 1;
            let noise =
                (0..u32::from(size) << 7).map(|n| n.wrapping_mul(0x9e37_79b9).to_be_bytes());
            let value = Vec::from_iter(noise.flatten()).into();
            _ = self.peers[1].edit(self.now).set_property(dive_core::EntityId::ROOT, "k", &value);
        }
    }

    fn forge(&self, who: usize, content: &Content<'_>) -> Vec<u8> {
        let (trace, mut out) = (&self.traces[who], Vec::new());
        let pass = trace.pass.unwrap_or(Cookie(0));
        let topic = |n| Topic::new(self.world, group(n));
        match *content {
            Content::Raw(ref bytes) => out.extend(bytes.0),
            Content::Beacon(id) => Signal::Beacon(Incarnation(id), [0; _]).write(pass, &mut out),
            Content::Signal(ref bytes) => {
                Signal::Challenge(pass).write(pass, &mut out);
                out.splice(9.., bytes.0.iter().copied());
            }
            Content::Wishes(start, end, ref wanted) => {
                let wanted = wanted.iter().take(48).map(|&n| topic(n)).collect();
                let end = if end == 0 { Topic::END } else { topic(end) };
                Signal::Wishes(Page { start: topic(start), end, wanted }).write(pass, &mut out);
            }
            Content::Datagram(n, sender, recipient, ref body, bundled) => {
                let header = Header {
                    class: Class::Update,
                    world: self.world,
                    key_id: 0,
                    group: group(n),
                    sender: Incarnation(sender.into()),
                    recipient: recipient.map(|n| Ssrc(n.into())),
                    sequence: 0,
                    epoch_tag: 0,
                    time: dive_core::WorldTime::from_micros(0),
                };
                let datagram = [&header.to_bytes(), body.0].concat();
                if bundled { bundle(&mut out, pass, &datagram) } else { out = datagram }
            }
            Content::Mark(is_echo, sent, at) => {
                let last =
                    trace.mark.unwrap_or(Mark { is_echo, sent: 1, at: self.now.as_micros() });
                Mark { is_echo, sent: sent.near(last.sent), at: at.near(last.at) }
                    .bundle(&mut out, pass);
            }
            Content::Greeting(reflected, at, change, place) => {
                let Some(mut signal) = trace.greetings[usize::from(reflected)].clone() else {
                    return out;
                };
                if let (Signal::Call(greeting) | Signal::Reply(greeting), Some(place)) =
                    (&mut signal, place)
                {
                    let (id, root, beat, hops, is_child) = place;
                    let [id, root] = [id, root].map(Incarnation);
                    greeting.place = Some(Place { id, root, beat, hops, is_child });
                }
                signal.write(pass, &mut out);
                out.get_mut(usize::from(at)).into_iter().for_each(|byte| *byte ^= change);
            }
        }
        out
    }

    fn pass(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        let mut buffer = [0; MAX_DATAGRAM];
        while let Some((_, len)) = self.link.transmit(self.now, &mut buffer) {
            self.deliver(LINK, &mut buffer[..len]);
        }
        for n in 0..self.peers.len() {
            while let Some(sent) = self.peers[n].transmit(self.now, &mut buffer) {
                self.deliver(n + 1, &mut buffer[..sent.len]);
            }
        }
        self.answer();
    }

    fn deliver(&mut self, who: usize, bytes: &mut [u8]) {
        let trace = &mut self.traces[who];
        trace.bytes[0] += bytes.len();
        if let Ok((_, Frame::Signal(signal @ (Signal::Call(_) | Signal::Reply(_))))) =
            Frame::read(bytes)
        {
            trace.greetings[0] = Some(signal);
        }
        self.subject.receive(self.now, remote(who), bytes);
    }

    /// Carries all that the proxy has to send, and checks its promises.
    fn answer(&mut self) {
        let mut buffer = [0; MAX_DATAGRAM];
        for count in 0.. {
            assert!(count < 100_000, "it never stops transmitting");
            let Some((route, len)) = self.subject.transmit(self.now, &mut buffer) else { break };
            let bytes = &mut buffer[..len];
            let Route::To(to) = route else {
                self.peers[1].receive(self.now, SUBJECT, bytes);
                continue;
            };
            let who = usize::from(to.address.0[0]);
            let trace = &mut self.traces[who];
            match Frame::read(bytes) {
                Ok((_, Frame::Signal(Signal::Challenge(pass)))) => trace.pass = Some(pass),
                Ok((_, Frame::Signal(Signal::Call(call)))) => {
                    (trace.pass, trace.greetings[1]) = (Some(call.back), Some(Signal::Call(call)));
                }
                Ok((_, Frame::Bundle(start))) => {
                    let mut rest = &mut bytes[start..];
                    while let Some(part) = unbundle(&mut rest) {
                        trace.mark =
                            Mark::read(part.expect("the proxy's bundles read")).or(trace.mark);
                    }
                }
                _ => {}
            }
            // A bare datagram is a member's, which answers for its size itself.
            trace.bytes[1] += if Frame::is_one(bytes) { len } else { 0 };
            match who {
                LINK => self.link.receive(self.now, Remote { address: SUBJECT, ..to }, bytes),
                1 if self.is_deaf => {}
                1..FIRST_STRANGER => self.peers[who - 1].receive(self.now, SUBJECT, bytes),
                _ => assert!(trace.bytes[1] <= 3 * trace.bytes[0], "it amplifies"),
            }
        }
        while self.subject.next_subscription().is_some() {}
        let wait = self.subject.deadline() - self.now;
        assert!(wait > Duration::ZERO && wait <= Duration::from_secs(1), "it waits {wait:?}");
        let is_known = |who: u8| usize::from(who) < FIRST_STRANGER;
        assert!(self.subject.callers().all(|caller| is_known(caller.remote.address.0[0])));
    }
}
