//! A peer's life, as the fuzzer writes it.

use arbitrary::{Arbitrary, Unstructured};
use dive_core::wire::Header;
use dive_core::{Config, Duration, EntityId, Error, Instant, Ticket, Value};

use crate::edit::Edit;
use crate::message::{Letter, Strangers};
use crate::post::Errand;
use crate::subject::Subject;
use crate::view::View;
use crate::words::{Bytes, Count, Group, Id, Number, Seldom, Stranger};

/// A script ends after this many datagrams and deadlines, so that slow ones do not crowd out the
/// rest and a time-out means a fault in the peer.
const EFFORT: usize = 3_000;

/// The settings of a peer, and all that then happens to it.
#[derive(Arbitrary, Debug)]
pub struct Script<'a> {
    visitor: bool,
    all_groups: bool,
    slow: bool,
    small_datagrams: bool,
    /// Whether the peer has had time to start the world before the first turn.
    founder: bool,
    /// How many entities it makes before then.
    furniture: Seldom<u8>,
    /// Whether most of them are in a light-weight group.
    divided: bool,
    #[arbitrary(with = until_the_end)]
    turns: Vec<Turn<'a>>,
}

/// A `Vec` would toss a coin before each turn, and so stop after two.
pub(crate) fn until_the_end<'a, T: Arbitrary<'a>>(
    input: &mut Unstructured<'a>,
) -> arbitrary::Result<Vec<T>> {
    std::iter::from_fn(|| (!input.is_empty()).then(|| input.arbitrary())).collect()
}

#[derive(Debug)]
struct Turn<'a> {
    step: Step<'a>,
    /// Whether the next step comes before the peer may transmit.
    hurried: bool,
}

/// Letters, edits, views and errands come in many kinds, so they get more than an equal share.
impl<'a> Arbitrary<'a> for Turn<'a> {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let choice: u8 = input.arbitrary()?;
        let step = match choice {
            0..112 => Step::Send(input.arbitrary()?),
            112..160 => Step::Edit(input.arbitrary()?, input.arbitrary()?),
            160..172 => Step::View(input.arbitrary()?),
            172..184 => Step::Errand(input.arbitrary()?),
            184..200 => {
                Step::Send(Letter::post(input.arbitrary()?, input.arbitrary()?, input.arbitrary()?))
            }
            _ => input.arbitrary()?,
        };
        Ok(Self { step, hurried: choice.is_multiple_of(4) })
    }
}

#[derive(Arbitrary, Debug)]
enum Step<'a> {
    Send(Letter<'a>),
    /// From one sender many times, or once each from a crowd.
    Flood {
        letter: Letter<'a>,
        count: Count,
        crowd: bool,
    },
    /// Any bytes, after as many as `kept` of the peer's own latest header.
    Raw {
        from: Stranger,
        kept: u8,
        bytes: Bytes<'a>,
    },
    /// Any body of any class, under a header that is otherwise right.
    RawBody {
        from: Stranger,
        group: Group,
        class: u8,
        sequence: u16,
        bytes: Bytes<'a>,
    },
    /// An honest answer to the next probe, which is how every pull begins.
    Oblige(Group),
    View(View),
    Errand(Errand),
    Edit(Id, Edit),
    Transaction([(Id, Edit); 4]),
    Flush {
        leave: bool,
        millis: Number,
    },
    ReadEvents(u8),
    /// Time passes, and each deadline is met.
    Wait {
        doublings: u8,
    },
    /// The caller's clock is set, forwards or back.
    Jump(Number),
    /// The last few turns over again, so that whatever they leave behind piles up.
    Again {
        turns: u8,
        times: u8,
    },
}

impl Script<'_> {
    /// Plays the script, and panics if the peer breaks a promise.
    pub fn run(&self) {
        let mut config = Config::new(Ticket::open("fuzz").expect("a plain name"));
        (config.memory_budget, config.visitor) = (1 << 20, self.visitor);
        config.all_groups = self.all_groups;
        if self.slow {
            config.max_rate = 10_000;
        }
        if self.small_datagrams {
            config.max_datagram = 640;
        }
        let patience = config.patience;
        let mut stage =
            Stage { subject: Subject::new(config), strangers: Strangers::default(), effort: 0 };
        stage
            .furnish(self.furniture.0.map_or(3, u32::from), self.divided)
            .expect("a few entities fit");
        stage.wait(patience * self.founder.into());
        // Strangers need cookies to ask for state.
        Stranger::all().for_each(|from| stage.send(&Letter::probe(from), 0));
        stage.transmit();
        for (n, turn) in self.turns.iter().enumerate() {
            if let Step::Again { turns, times } = turn.step {
                let recent = &self.turns[n.saturating_sub(usize::from(turns % 4) + 1)..n];
                (0..times % 16).flat_map(|_| recent).for_each(|turn| stage.take(turn));
            }
            stage.take(turn);
        }
        // Whatever the last step set going gets to run.
        stage.wait(Duration::from_millis(50));
        stage.subject.finish();
    }
}

struct Stage {
    subject: Subject,
    strangers: Strangers,
    effort: usize,
}

impl Stage {
    fn furnish(&mut self, count: u32, divided: bool) -> Result<(), Error> {
        let mut editor = self.subject.peer.edit(self.subject.now);
        let mut parent = EntityId::ROOT;
        for n in 0..count {
            let id = editor.create(parent, "a")?;
            editor.set_property(id, "a", &Value::Bytes(vec![0; n as usize * 4]))?;
            if divided && n == 0 {
                editor.set_group(id, "a", None)?;
            }
            parent = if n % 16 == 0 { id } else { parent };
        }
        Ok(())
    }

    fn take(&mut self, turn: &Turn<'_>) {
        if self.effort < EFFORT {
            self.play(&turn.step);
            if !turn.hurried {
                self.transmit();
            }
            self.subject.check();
        }
    }

    fn play(&mut self, step: &Step<'_>) {
        let Subject { peer, now, .. } = &mut self.subject;
        let latest = self.strangers.heard.header.expect("a peer starts by seeking others");
        match *step {
            Step::Send(ref letter) => self.send(letter, 0),
            Step::Flood { ref letter, count, crowd } => {
                (0..count.get()).for_each(|n| self.send(letter, u64::from(n) * u64::from(crowd)));
            }
            Step::Raw { from, kept, bytes } => {
                let header = latest.to_bytes().into_iter().take(usize::from(kept % 32));
                self.subject.receive(from.address(), header.chain(bytes.0.to_vec()).collect());
            }
            Step::RawBody { from, group, class, sequence, bytes } => {
                let (sender, sequence) = (from.incarnation(), sequence.into());
                let mut header =
                    Header { group: group.of(peer), sender, sequence, ..latest }.to_bytes();
                // RTP's marker, which says that a group follows, and its dynamic payload types.
                header[1] = header[1] & 0x80 | (96 + class % 32);
                self.subject.receive(from.address(), [&header, bytes.0].concat());
            }
            // Refusing an edit is no fault.
            Step::Edit(id, ref edit) => _ = edit.apply(id, peer, *now),
            Step::Transaction(ref edits) => {
                peer.edit(*now).begin();
                edits.iter().for_each(|(id, edit)| _ = edit.apply(*id, peer, *now));
                peer.edit(*now).commit();
            }
            Step::View(view) => _ = view.apply(peer),
            Step::Errand(ref errand) => errand.apply(peer, *now),
            Step::Oblige(group) => {
                self.wait(Duration::from_millis(10));
                self.send(&Letter::answer(group), 0);
            }
            Step::Flush { leave, millis } => {
                let timeout = Duration::from_millis(millis.near(500));
                if leave {
                    peer.begin_leave(*now, timeout)
                } else {
                    peer.begin_flush(*now, timeout)
                }
            }
            Step::Again { .. } => {}
            Step::ReadEvents(most) => self.subject.read_events(most.into()),
            Step::Wait { doublings } => self.wait(Duration::from_micros(500 << (doublings % 19))),
            Step::Jump(to) => {
                // At the very end of time no deadline could be in the future.
                let micros = to.near(now.as_micros()) % (1 << 63);
                self.subject.set_clock(Instant::from_micros(micros));
            }
        }
    }

    fn send(&mut self, letter: &Letter<'_>, place_in_crowd: u64) {
        if self.effort < EFFORT
            && let Some((from, datagrams)) =
                self.strangers.post(letter, place_in_crowd, &self.subject.peer)
        {
            self.effort += datagrams.len().max(1);
            datagrams.into_iter().for_each(|bytes| self.subject.receive(from.address(), bytes));
        }
    }

    fn transmit(&mut self) {
        self.effort += 1;
        self.subject.transmit(&mut self.strangers.heard);
    }

    fn wait(&mut self, duration: Duration) {
        let until = self.subject.now + duration;
        self.transmit();
        while self.subject.now < until && self.effort < EFFORT {
            self.subject.now = self.subject.peer.deadline().min(until);
            self.transmit();
        }
    }
}
