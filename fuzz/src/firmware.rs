//! A tracker's life, as the fuzzer writes it. Its world is open, so every datagram is authentic.

use arbitrary::Arbitrary;
use dive_core::wire::*;
use dive_core::{
    Destination, Duration, EntityHandle, EntityId, GroupId, Incarnation, Mailbox, Pose,
    PropertyHandle, Quat, Scalar, Seed, Ticket, Tracker, Transmit, WorldTime,
};

use crate::message::{Body, body};
use crate::round_trip;
use crate::script::until_the_end;
use crate::tracking::{Asked, Granting};
use crate::words::{Bytes, Metres, Number, Rounding, Seldom, Stranger};

const ENTITIES: usize = 6;
const PROPERTIES: usize = 12;
/// Far more than it takes to send every register, and each of its repeats, on its own.
const ENDLESS: usize = 200;
const RATES: [u32; 8] = [1_000, 1_000_000, 32_768, 168_000_000, 100, 1_000_000_000, 99, 0];

/// All that a device's program does, and all that reaches it.
#[derive(Arbitrary, Debug)]
pub struct Firmware<'a> {
    ticks: Number,
    rate: u8,
    /// Whether it has joined, and has a sponsor and two entities, before the first step.
    prepared: bool,
    /// Each step, and whether the next comes before the tracker may transmit.
    #[arbitrary(with = until_the_end)]
    steps: Vec<(Step<'a>, Seldom<()>)>,
}

#[derive(Arbitrary, Debug)]
enum Step<'a> {
    Join {
        rate: u8,
    },
    Call {
        entity: u8,
        property: u8,
        at: Number,
        call: Call<'a>,
    },
    /// One pose for every entity.
    Sample(Metres),
    Answer {
        stray: Stray,
        nonce: Number,
        time: Number,
        epoch: Number,
    },
    Grant(Stray, Granting<'a>),
    /// A message for a turn and an entity, with any bytes after its one parameter.
    Handover(Stray, Number, u8, Word, Seldom<Bytes<'a>>),
    Take,
    /// Any body, under a header that is right for an answer or for a grant.
    RawBody(Stray, bool, Bytes<'a>),
    Raw(Bytes<'a>),
    /// Time passes, and each wait is kept.
    Wait {
        times: u8,
    },
    /// The counter is set, forwards or back.
    Jump(Number),
}

#[derive(Arbitrary, Debug)]
enum Call<'a> {
    Entity(Word),
    Property(Word),
    Follow(Word),
    Type(Word),
    Pose(Metres, [i8; 4]),
    Position(Metres),
    Rotation([f32; 4]),
    Occlude,
    Bool(bool),
    Int(Number),
    Float(Metres),
    Text(Word),
    Bytes(Bytes<'a>),
    Precision(Rounding),
    Linger(Number),
}

/// A path, a key or a type, which outlives the tracker. Some are too long, or not allowed.
#[derive(Arbitrary, Clone, Copy, Debug)]
struct Word(u8);

impl Word {
    fn text(self) -> &'static str {
        const SHORT: [&str; 12] =
            ["a", "b", "c", "d", "e", "f", "/a/b", "/g", "", "..", "é", "a//"];
        static LONG: [u8; 256] = [b'n'; 256];
        let long = |len| str::from_utf8(&LONG[..len]).expect("letters");
        match usize::from(self.0) {
            byte @ 0..192 => SHORT[byte % SHORT.len()],
            byte @ 192..216 => long(byte - 176),
            byte => long(byte - 45),
        }
    }
}

/// How a header differs from the one that the tracker expects.
#[derive(Arbitrary, Clone, Copy, Debug)]
struct Stray(Seldom<(Stranger, Number, Number, Number)>);

impl Firmware<'_> {
    /// Plays the script, and panics if the tracker breaks a promise.
    pub fn run(&self) {
        let mut board = Board { ticks: self.ticks.near(0) as u32, ..Board::default() };
        if self.prepared {
            let (stray, exact) = (Stray(Seldom(None)), Number::EXPECTED);
            board.play(&Step::Join { rate: self.rate % 6 });
            for path in ["/a", "/b"] {
                let entity = board.tracker.entity(path).expect("a short path");
                board.tracker.follow(entity, "a").expect("a short key");
            }
            board.transmit();
            board.play(&Step::Answer { stray, nonce: exact, time: exact, epoch: exact });
            board.transmit();
        }
        for (step, hurried) in &self.steps {
            board.play(step);
            if hurried.0.is_none() {
                board.transmit();
            }
            board.read();
        }
        board.play(&Step::Wait { times: 8 });
    }
}

#[derive(Default)]
struct Board {
    tracker: Tracker<'static, ENTITIES, PROPERTIES>,
    mailbox: Mailbox,
    /// The turn that the mailbox last asked for.
    turn: u32,
    ticks: u32,
    rate: u32,
    boots: u64,
    /// What sponsors have learnt by listening.
    latest: Option<Header>,
    nonce: u64,
    asked: Asked,
    sequence: u64,
}

impl Board {
    fn play(&mut self, step: &Step<'_>) {
        let time = self.tracker.world_time().unwrap_or(WorldTime::from_micros(1 << 30));
        match *step {
            Step::Join { rate } => {
                self.boots += 1;
                let seed = Seed::from_device(b"fuzz", self.boots).expect("a device id");
                let (ticket, rate) = (Ticket::open("fuzz"), RATES[usize::from(rate) % RATES.len()]);
                if self.tracker.join(&ticket.expect("a plain name"), seed, rate).is_ok() {
                    self.rate = rate;
                }
            }
            Step::Call { entity, property, at, ref call } => {
                let entity = EntityHandle(entity % (ENTITIES as u8 + 1));
                let property = PropertyHandle(property % (PROPERTIES as u8 + 1));
                self.call((entity, property), at.near(self.ticks.into()) as u32, call);
            }
            Step::Sample(metres) => (0..ENTITIES as u8).map(EntityHandle).for_each(|entity| {
                let pose = Pose::new(metres.point(), Quat::IDENTITY);
                _ = self.tracker.set_pose(self.ticks, entity, pose);
            }),
            Step::Answer { stray, nonce, time: whole, epoch } => {
                let answer = Answer {
                    nonce: nonce.near(self.nonce),
                    time: whole.near_time(time),
                    standing: Standing { epoch: Epoch(epoch.near(1)), keeper: true, serving: true },
                    cookie: Cookie(0),
                    crowd: Crowd(0),
                    owners: 0,
                };
                self.deliver(stray, time, body(Class::Answer, &answer));
            }
            Step::Grant(stray, ref granting) => {
                let tracker = self.latest.map_or(Incarnation(0), |header| header.sender);
                self.deliver(stray, time, granting.body(tracker, self.asked, time));
            }
            Step::Handover(stray, turn, entity, word, rest) => {
                let tracker = self.latest.map_or(Incarnation(0), |header| header.sender);
                let (turn, entity) = (turn.near(self.turn.into()) as u32, entity % 4);
                let (class, mut out) =
                    body(Class::Delivery, &Handover { tracker, turn, entity, sender: tracker });
                let (kind, method, to, (answers, dependency, due)) =
                    ("a", word.text(), EntityId::ROOT, (None, None, None));
                out.put(&Letter {
                    nonce: 1,
                    kind,
                    to,
                    from: to,
                    method,
                    answers,
                    dependency,
                    time: due,
                });
                out.put(&Param { key: "k", value: &[0, 1] });
                out.extend(rest.0.map_or(&[][..], |bytes| bytes.0));
                self.deliver(stray, time, (class, out));
            }
            Step::Take => assert!(self.mailbox.take().is_none_or(|got| got.params().count() > 0)),
            Step::RawBody(stray, is_grant, bytes) => {
                let class = if is_grant { Class::Grant } else { Class::Answer };
                self.deliver(stray, time, (class, bytes.0.into()));
            }
            Step::Raw(bytes) => {
                self.tracker.receive(self.ticks, Stranger::FIRST.address(), &mut bytes.0.to_vec());
            }
            Step::Wait { times } => (0..=times % 32).for_each(|_| {
                self.transmit();
                self.ticks = self.ticks.wrapping_add(self.mailbox.wait(&self.tracker));
            }),
            Step::Jump(to) => self.ticks = to.near(self.ticks.into()) as u32,
        }
    }

    /// Refusing a call is no fault.
    fn call(&mut self, (entity, key): (EntityHandle, PropertyHandle), now: u32, call: &Call<'_>) {
        let tracker = &mut self.tracker;
        match *call {
            Call::Entity(path) => _ = tracker.entity(path.text()),
            Call::Property(name) => _ = tracker.property(entity, name.text()),
            Call::Follow(name) => _ = tracker.follow(entity, name.text()),
            Call::Type(name) => _ = tracker.add_type(entity, name.text()),
            Call::Pose(metres, turn) => {
                let pose = Pose::new(metres.point(), Quat::from_array(turn.map(f32::from)));
                _ = tracker.set_pose(now, entity, pose);
            }
            Call::Position(metres) => _ = tracker.set_position(now, entity, metres.point()),
            Call::Rotation(turn) => _ = tracker.set_rotation(now, entity, Quat::from_array(turn)),
            Call::Occlude => _ = tracker.occlude(now, entity),
            Call::Bool(value) => _ = tracker.set(now, key, Scalar::Bool(value)),
            Call::Int(value) => _ = tracker.set(now, key, Scalar::Int(value.near(0) as i64)),
            Call::Float(value) => _ = tracker.set(now, key, Scalar::Float(value.get())),
            Call::Text(value) => _ = tracker.set(now, key, Scalar::Text(value.text())),
            Call::Bytes(value) => _ = tracker.set(now, key, Scalar::Bytes(value.0)),
            Call::Precision(rounding) => tracker.set_precision(rounding.precision()),
            Call::Linger(micros) => tracker.set_linger(Duration::from_micros(micros.near(2_000))),
        }
    }

    fn deliver(&mut self, Stray(stray): Stray, time: WorldTime, (class, body): Body) {
        let Some(latest) = self.latest else { return };
        let exact = Number::EXPECTED;
        let (from, sequence, sent, epoch) =
            stray.0.unwrap_or((Stranger::FIRST, exact, exact, exact));
        self.sequence += 1;
        let header = Header {
            class,
            group: GroupId::WORLD,
            sender: from.incarnation(),
            sequence: sequence.near(self.sequence),
            time: sent.near_time(time),
            epoch_tag: epoch.near(latest.epoch_tag.into()) as u16,
            ..latest
        };
        let mut datagram = [&header.to_bytes()[..], &body].concat();
        self.mailbox.receive(&mut self.tracker, self.ticks, from.address(), &mut datagram);
    }

    /// Takes everything that the tracker has to send now.
    fn transmit(&mut self) {
        let mut buffer = [0; TRACKER_DATAGRAM];
        for _ in 0..ENDLESS {
            let Some(Transmit { to, len }) =
                self.mailbox.transmit(&mut self.tracker, self.ticks, &mut buffer)
            else {
                let (wait, rate) = (self.mailbox.wait(&self.tracker), self.rate);
                assert!(wait > 0, "nothing to send, and no time to wait");
                assert!(wait <= rate + rate / 1_000 + 1, "a wait of {wait} ticks at {rate} Hz");
                return;
            };
            assert!(len <= TRACKER_DATAGRAM - ENVELOPE_ROOM, "a datagram of {len} bytes");
            self.listen(to, &buffer[..len]).expect("the tracker's calls are well formed");
        }
        panic!("the tracker never stops transmitting");
    }

    fn listen(&mut self, to: Destination, datagram: &[u8]) -> Result<(), Malformed> {
        let header = Header::read(datagram).expect("the tracker's headers read");
        let last = self.latest.replace(header).filter(|last| last.sender == header.sender);
        assert!(last.is_none_or(|last| last.sequence < header.sequence), "a nonce is repeated");
        assert_eq!(
            to == Destination::Group(header.group),
            !matches!(header.class, Class::Enlist | Class::Delivery)
        );
        let mut body = Reader(&datagram[header.size()..]);
        match header.class {
            Class::Hail => self.nonce = body.take::<Probe>()?.nonce,
            Class::Enlist => {
                let Enlist { sent, entity, .. } = body.take()?;
                self.asked = Asked { sent, entity, keys: 0 };
                while !body.is_empty() {
                    self.asked.keys += body.take::<Enlisted<'_>>().map(|_| 1)?;
                }
            }
            Class::Delivery => self.turn = body.take::<Collect>()?.turn,
            // One that repeats a sponsor's impossible id or time is rightly refused.
            Class::Report => {
                _ = round_trip(datagram, self.tracker.world_time().unwrap_or(header.time))
            }
            class => panic!("a tracker sent {class:?}"),
        }
        Ok(())
    }

    fn read(&mut self) {
        let changes = std::iter::from_fn(|| self.tracker.next_change());
        assert!(changes.take(ENDLESS).count() <= PROPERTIES, "the changes never end");
        (0..=PROPERTIES as u8).for_each(|handle| _ = self.tracker.get(PropertyHandle(handle)));
        self.tracker.status();
    }
}
