//! A tracker, a bridge and its peer, in simulated time.

use alloc::{collections::VecDeque, vec::Vec};

use super::*;
use crate::wire::{Class, Header};
use crate::*;

const OUTLET: Address = Address([1; 24]);
const PATHS: [&str; 3] = ["/a", "/b", "/c"];

/// What the line does to a byte.
type Fault = fn(u8) -> Option<u8>;

fn sealed(name: &str, key: u8) -> Ticket {
    Ticket::sealed(name, WorldKey::from_bytes([key; 16])).unwrap()
}

/// A step is the time of one byte on the line.
struct Rig {
    now: Instant,
    step: Duration,
    peer: Peer,
    bridge: Bridge,
    tracker: Tracker<'static, 3, 3>,
    mailbox: Option<Mailbox>,
    decoder: Decoder,
    up: VecDeque<u8>,
    down: VecDeque<u8>,
    /// Upwards and downwards.
    faults: [Fault; 2],
    routed: Vec<(Route, Vec<u8>)>,
    said_by_peer: Vec<Vec<u8>>,
}

impl Rig {
    fn new(world: &Ticket, trackers: &Ticket, baud: u32) -> Self {
        let (now, seed) = (Instant::ZERO, |id: &[u8]| Seed::from_device(id, 1).unwrap());
        let peer = Peer::new(Config::new(world.clone()), seed(b"host"), now).unwrap();
        let mut tracker = Tracker::new();
        tracker.join(trackers, seed(b"board"), 1_000_000).unwrap();
        for path in PATHS {
            let entity = tracker.entity(path).unwrap();
            tracker.follow(entity, "led").unwrap();
        }
        Self {
            now,
            step: Duration::from_micros(10_000_000 / u64::from(baud)),
            bridge: Bridge::new(world, peer.incarnation(), baud.try_into().unwrap(), now),
            peer,
            tracker,
            mailbox: None,
            decoder: Decoder::new(),
            up: VecDeque::new(),
            down: VecDeque::new(),
            faults: [Some; 2],
            routed: Vec::new(),
            said_by_peer: Vec::new(),
        }
    }

    fn working(world: &Ticket, baud: u32) -> Self {
        let mut rig = Self::new(world, world, baud);
        assert_eq!(rig.settle(), Some(Condition::Working));
        assert_eq!(rig.tracker.status(), TrackerStatus::Live);
        rig
    }

    fn settle(&mut self) -> Option<Condition> {
        self.run(Duration::from_secs(5), |_| {});
        self.bridge.condition(self.now)
    }

    /// The tracker writes the time as each entity's position, far more often than the line allows.
    fn run(&mut self, span: Duration, mut each_step: impl FnMut(&mut Self)) {
        for _ in 0..span.as_micros() / self.step.as_micros() {
            self.now += self.step;
            each_step(self);
            self.run_board();
            self.run_host();
        }
    }

    fn run_board(&mut self) {
        let (ticks, mut datagram) = (self.now.as_micros() as u32, [0; TRACKER_DATAGRAM]);
        for entity in (0..3).map(EntityHandle) {
            self.tracker.set_position(ticks, entity, DVec3::X * f64::from(ticks)).unwrap();
        }
        let byte = self.down.pop_front().and_then(self.faults[1]);
        if let Some(datagram) = byte.and_then(|byte| self.decoder.push(byte)) {
            match &mut self.mailbox {
                Some(mailbox) => {
                    mailbox.receive(&mut self.tracker, ticks, Address::default(), datagram)
                }
                None => self.tracker.receive(ticks, Address::default(), datagram),
            }
        }
        if self.up.is_empty()
            && let Some(Transmit { len, .. }) = match &mut self.mailbox {
                Some(mailbox) => mailbox.transmit(&mut self.tracker, ticks, &mut datagram),
                None => self.tracker.transmit(ticks, &mut datagram),
            }
        {
            self.up.extend(encode(&datagram[..len], &mut [0; MAX_FRAME]).unwrap());
        }
    }

    fn run_host(&mut self) {
        let (now, mut buffer) = (self.now, [0; MAX_DATAGRAM]);
        let byte = self.up.pop_front().and_then(self.faults[0]);
        if let Some((route, datagram)) = byte.and_then(|byte| self.bridge.receive_byte(now, byte)) {
            self.peer.receive(now, OUTLET, &mut datagram.to_vec());
            self.routed.push((route, datagram.to_vec()));
        }
        while let Some(Transmit { to, len }) = self.peer.transmit(now, &mut buffer) {
            self.said_by_peer.push(buffer[..len].to_vec());
            if to == Destination::Peer(OUTLET) {
                self.bridge.receive_reply(now, &buffer[..len]).unwrap();
            }
        }
        self.down.extend(self.bridge.transmit(now, &mut [0; MAX_FRAME]).unwrap_or_default());
    }

    fn admits(&mut self, datagram: &[u8]) -> bool {
        let frame = encode(datagram, &mut [0; MAX_FRAME]).unwrap().to_vec();
        frame.into_iter().any(|byte| self.bridge.receive_byte(self.now, byte).is_some())
    }
}

fn class(datagram: &[u8]) -> Class {
    Header::read(datagram).unwrap().class
}

#[test]
fn only_reports_go_past_the_sponsor_and_each_to_its_group() {
    let world = sealed("lab", 1);
    let mut rig = Rig::working(&world, 115_200);
    let room = rig.peer.edit(rig.now).ensure_path("/room").unwrap();
    rig.peer.edit(rig.now).set_group(room, "room", None).unwrap();
    rig.tracker = Tracker::new();
    rig.tracker.join(&world, Seed::from_device(b"board", 2).unwrap(), 1_000_000).unwrap();
    ["/room/a", "/b", "/c"].into_iter().for_each(|path| _ = rig.tracker.entity(path).unwrap());
    rig.settle();

    let mut seen: Vec<_> = rig.routed.iter().map(|(route, sent)| (class(sent), *route)).collect();
    let to = |group| Route::Channel(world.channel(group));
    for expected in [
        (Class::Hail, Route::Sponsor),
        (Class::Enlist, Route::Sponsor),
        (Class::Report, to(GroupId::WORLD)),
        (Class::Report, to(GroupId::named("room"))),
    ] {
        assert!(seen.contains(&expected), "{expected:?}");
        seen.retain(|other| *other != expected);
    }
    assert_eq!(seen, []);
}

#[test]
fn messages_go_down_a_busy_line() {
    let mut rig = Rig::working(&sealed("lab", 1), 115_200);
    rig.mailbox = Some(Mailbox::new());
    rig.run(Duration::from_millis(100), |_| {});
    let to = rig.peer.world().find("/b").unwrap().id();
    let nonces =
        [(); 10].map(|()| rig.peer.messenger(rig.now).send(&Message::new(to, "buzz")).unwrap());
    let mut taken = Vec::new();
    rig.run(Duration::from_secs(2), |rig| {
        taken.extend(rig.mailbox.as_mut().unwrap().take().map(|got| (got.entity, got.id.nonce)));
    });
    assert_eq!(taken, nonces.map(|nonce| (EntityHandle(1), nonce)));
    assert_eq!(nonces.map(|nonce| rig.peer.mailroom().delivery(nonce)), [Delivery::Delivered; 10]);
}

#[test]
fn nothing_else_crosses_though_its_checksum_is_right() {
    for world in [sealed("lab", 1), Ticket::open("lab").unwrap()] {
        let mut rig = Rig::working(&world, 115_200);
        let sent = rig.routed.iter().map(|(_, sent)| sent);
        let report = sent.rev().find(|sent| class(sent) == Class::Report).unwrap().clone();
        assert!(rig.admits(&report));
        assert!(!rig.admits(&report[..report.len() - 1]) && !rig.admits(b"M-SEARCH * HTTP/1.1"));
        for other in [Class::Update, Class::Query, Class::Tick, Class::Answer, Class::Grant] {
            let header = Header { class: other, ..Header::read(&report).unwrap() }.to_bytes();
            let forged = [&header, &report[header.len()..]].concat();
            assert!(!rig.admits(&forged));
            assert_eq!(rig.bridge.receive_reply(rig.now, &forged), Err(DropReason::Unwanted));
        }
        assert_eq!(rig.bridge.counters().refused, 7);
        for said in core::mem::take(&mut rig.said_by_peer) {
            let is_reply = matches!(class(&said), Class::Answer | Class::Grant);
            assert_eq!(rig.bridge.receive_reply(rig.now, &said).is_ok(), is_reply);
        }
    }
}

#[test]
fn both_directions_stay_fresh_with_more_on_offer_than_fits() {
    for (baud, limit) in [(115_200, 100_000), (19_200, 1_000_000)] {
        let mut rig = Rig::working(&sealed("lab", 1), baud);
        let (start, mut oldest) = (rig.now, [0; 2]);
        rig.run(Duration::from_secs(10), |rig| {
            let micros = rig.now.as_micros() as i64;
            for (handle, path) in (0..).map(PropertyHandle).zip(PATHS) {
                let entity = rig.peer.world().find(path).unwrap();
                let (id, posed) = (entity.id(), entity.position().x as i64);
                rig.peer.edit(rig.now).set_property(id, "led", &Value::Int(micros)).unwrap();
                let lit = match rig.tracker.get(handle).unwrap() {
                    Some(Scalar::Int(lit)) => lit,
                    _ => start.as_micros() as i64,
                };
                oldest = [oldest[0].max(micros - posed), oldest[1].max(micros - lit)];
            }
            assert!(rig.down.len() <= MAX_FRAME);
            assert_eq!(rig.tracker.status(), TrackerStatus::Live);
        });
        assert!(oldest.iter().all(|&age| age < limit), "{baud} baud: {oldest:?} microseconds");
        assert!(rig.bridge.counters().displaced > 1_000);
    }
}

#[test]
fn a_wrong_ticket_is_named_and_gets_nothing_through() {
    let (world, open) = (sealed("lab", 1), Ticket::open("lab").unwrap());
    for (world, trackers, reason) in [
        (&world, &sealed("lab", 2), DropReason::WrongKey),
        (&world, &sealed("lobby", 1), DropReason::OtherWorld),
        (&world, &open, DropReason::Unsealed),
        (&open, &world, DropReason::Sealed),
    ] {
        let mut rig = Rig::new(world, trackers, 115_200);
        assert_eq!(rig.settle(), Some(Condition::Refused(reason)));
        assert_eq!(rig.routed, []);
    }
}

#[test]
fn each_fault_of_the_line_is_told_from_the_others_and_passes() {
    let mut rig = Rig::working(&sealed("lab", 1), 115_200);
    let cases: [([Fault; 2], _); 3] = [
        ([|_| None, Some], Condition::Silent),
        ([|byte| Some(byte << 1), Some], Condition::Garbled),
        ([Some, |_| None], Condition::OneWay),
    ];
    for (faults, condition) in cases {
        rig.faults = faults;
        assert_eq!(rig.settle(), Some(condition));
        rig.faults = [Some; 2];
        assert_eq!(rig.settle(), Some(Condition::Working));
    }
    rig.bridge.reopen(rig.now);
    assert_eq!(rig.bridge.condition(rig.now), None);
}
