//! Two honest peers of an open world, whose datagrams the fuzzer alters, repeats and holds back.
//!
//! Signatures are out of a fuzzer's reach, so this starts from real ones. It also reaches the
//! streams, which a stranger's script does not.

use arbitrary::Arbitrary;
use dive_core::{
    Address, Config, DVec3, Duration, EntityId, Instant, MAX_DATAGRAM, Medium, Message, Peer,
    RtpHeader, StreamFormat, Value,
};

use crate::loner::{config, key, seed};
use crate::round_trip;
use crate::sample::Splice;
use crate::script::until_the_end;

const BUDGET: usize = 1 << 20;
const OWNER: usize = 0;
const WITNESS: usize = 1;
const KEY: &str = "k";

/// What an owner does, and what becomes of it on the way.
#[derive(Arbitrary, Debug)]
pub struct Forgery {
    #[arbitrary(with = until_the_end)]
    steps: Vec<Step>,
}

#[derive(Arbitrary, Debug)]
enum Step {
    /// What the owner does, and whether its datagrams are held back.
    Act(Act, bool),
    /// Delivers one of the owner's datagrams, counted from the latest, with these changes. If it is
    /// `fresh`, it has a number that the witness has not seen.
    Forge {
        back: u8,
        fresh: bool,
        splices: Vec<Splice>,
    },
    Wait(u8),
}

#[derive(Arbitrary, Debug)]
enum Act {
    Write,
    Remove,
    Place,
    Create,
    Destroy,
    Send { to_all: bool, large: bool },
    Stream { is_video: bool, len: u16 },
}

struct Stage {
    now: Instant,
    peers: [Peer; 2],
    guarded: EntityId,
    /// An entity of the witness's.
    inbox: EntityId,
    taped: Vec<Vec<u8>>,
    forged: u64,
    /// Every number that the owner has written is below this.
    written: i64,
    messages: Vec<Message>,
    is_destroyed: bool,
}

impl Forgery {
    /// Panics if the witness takes as the owner's what the owner never signed.
    pub fn run(&self) {
        let mut stage = Stage::new();
        for step in self.steps.iter().take(32) {
            match *step {
                Step::Act(ref act, is_held) => {
                    // An altered world may refuse it.
                    _ = stage.act(act);
                    stage.pass(5, is_held);
                }
                Step::Forge { back, fresh, ref splices } => stage.forge(back, fresh, splices),
                Step::Wait(rounds) => (0..rounds % 4).for_each(|_| stage.pass(100, false)),
            }
            stage.check();
        }
    }
}

/// What the owner writes as its `n`th number. A changed bit is no other.
fn mark(n: i64) -> i64 {
    n * 1_000_003
}

impl Stage {
    fn new() -> Self {
        let peers = [1, 2].map(|boot| {
            let mut config: Config = config();
            (config.memory_budget, config.patience) = (BUDGET, Duration::from_millis(100 * boot));
            Peer::new(config, seed(boot), Instant::ZERO).expect("the settings are in range")
        });
        let mut stage = Self {
            now: Instant::ZERO,
            peers,
            guarded: EntityId::ROOT,
            inbox: EntityId::ROOT,
            taped: Vec::new(),
            forged: 1 << 12,
            written: 0,
            messages: Vec::new(),
            is_destroyed: false,
        };
        stage.peers[OWNER].set_identity(key());
        (0..8).for_each(|_| stage.pass(50, false));
        let (now, [owner, witness]) = (stage.now, &mut stage.peers);
        stage.guarded = owner.edit(now).create_guarded(EntityId::ROOT, "g").expect("it has joined");
        stage.inbox = witness.edit(now).create_ephemeral(EntityId::ROOT, "w").expect("a name");
        witness.messenger(now).set_listening(true);
        Medium::ALL.into_iter().for_each(|medium| witness.streams(now).listen(medium, true));
        (0..2).for_each(|_| stage.pass(50, false));
        assert!(stage.peers[WITNESS].world().entity(stage.guarded).is_some());
        stage
    }

    fn act(&mut self, act: &Act) -> Result<(), dive_core::Error> {
        let (owner, now, id, number) =
            (&mut self.peers[OWNER], self.now, self.guarded, mark(self.written));
        self.written += 1;
        match *act {
            Act::Write => owner.edit(now).set_property(id, KEY, &number.into()),
            Act::Remove => owner.edit(now).remove_property(id, KEY).map(drop),
            Act::Place => owner.edit(now).set_position(id, DVec3::X * number as f64),
            Act::Create => owner.edit(now).create_guarded(EntityId::ROOT, "g").map(drop),
            Act::Destroy => {
                self.is_destroyed = true;
                owner.edit(now).destroy(id)
            }
            Act::Send { to_all, large } => {
                let padding = vec![7_u8; if large { 1_500 } else { 1 }];
                let message = Message::new(self.inbox, "m").with(KEY, number).with("p", padding);
                self.messages.push(message.clone());
                let mut messenger = owner.messenger(now);
                if to_all { messenger.say(&message) } else { messenger.send(&message) }.map(drop)
            }
            Act::Stream { is_video, len } => {
                let format = match is_video {
                    true => StreamFormat::video("VP8"),
                    false => StreamFormat::audio("PCMU", 8_000, 1),
                };
                let header = RtpHeader { marker: true, sequence: len, timestamp: 0, ssrc: 1 };
                owner.streams(now).send(id, &format, header, &vec![7; usize::from(len % 4_096)])
            }
        }
    }

    fn forge(&mut self, back: u8, fresh: bool, splices: &[Splice]) {
        let mut datagram =
            self.taped[self.taped.len() - 1 - usize::from(back) % self.taped.len()].clone();
        if fresh {
            let header = dive_core::wire::Header::read(&datagram).expect("the owner wrote it");
            self.forged += 1;
            let new = dive_core::wire::Header { sequence: self.forged, ..header };
            datagram.splice(..header.size(), new.to_bytes());
        }
        splices.iter().for_each(|splice| splice.apply(&mut datagram));
        datagram.truncate(MAX_DATAGRAM);
        _ = round_trip(&datagram, self.peers[WITNESS].world_time().unwrap_or_default());
        self.peers[WITNESS].receive(self.now, Address([OWNER as u8; 24]), &mut datagram);
    }

    fn pass(&mut self, millis: u64, is_held: bool) {
        self.now += Duration::from_millis(millis);
        let (mut buffer, mut count) = ([0; MAX_DATAGRAM], 0);
        for from in [OWNER, WITNESS, OWNER, WITNESS] {
            while let Some(sent) = self.peers[from].transmit(self.now, &mut buffer) {
                count += 1;
                assert!(count < 20_000, "a peer never stops transmitting");
                let datagram = &mut buffer[..sent.len];
                self.taped.extend((from == OWNER).then(|| datagram.to_vec()));
                if !(is_held && from == OWNER) {
                    self.peers[1 - from].receive(self.now, Address([from as u8; 24]), datagram);
                }
            }
        }
    }

    fn check(&mut self) {
        let [owner, witness] = &mut self.peers;
        assert!(witness.memory() <= BUDGET);
        let is_written = |number: i64| (0..self.written).any(|n| mark(n) == number);
        for entity in witness.world().entities().filter(|entity| entity.id().is_guarded()) {
            assert_eq!((entity.name(), entity.types().count()), ("g", 0));
            let DVec3 { x, y, z } = entity.position();
            assert!((x == 0.0 || is_written(x as i64)) && [y, z] == [0.0; 2], "{x} {y} {z}");
            for (key, value) in entity.properties() {
                assert!(key == KEY && matches!(value, Value::Int(number) if is_written(number)));
            }
        }
        let is_there = witness.world().entity(self.guarded).is_some();
        assert!(is_there || self.is_destroyed, "a guarded entity has gone");
        while let Some(received) = witness.messenger(self.now).next_message() {
            if received.identity.is_some() {
                assert_eq!(received.identity, owner.identity());
                let sent = self.messages.iter().position(|sent| *sent == received.message);
                self.messages.remove(sent.expect("a signed message was not sent, or came twice"));
            }
        }
        while let Some(packet) = witness.streams(self.now).next_packet() {
            assert!(packet.format.is_valid(), "{:?}", packet.format);
        }
    }
}
