//! Peers in one thread and in virtual time, which pass their datagrams in memory.

use std::collections::BTreeMap;
use std::hint::black_box;

use anyhow::{Result, bail};
use bench_libdive::{Api, ticket};
use dive_core::{Address, Destination, Duration, Instant, MAX_DATAGRAM};
use nix::time::{ClockId, clock_gettime};
use trials::Pose;

use crate::Stage;
use crate::model::{Op, Tally, Value};

/// The shortest frame. Timers run for all of it.
const FRAME: Duration = Duration::from_micros(15_625);
/// Long enough to start a world, or to join an empty one.
const MEETING: Duration = Duration::from_secs(3);
/// The most datagrams that a peer sends before the next has its turn.
const BATCH: usize = 64;
/// Peers that need more turns than this for one frame are stuck.
const MOST_TURNS: usize = 1_000_000;

/// The calls that the steps need, besides those of the main trials.
pub trait Calls: Api {
    fn root() -> Self::Id;

    /// Takes steps other than dumps. `ids` has the entities so far, and gets the new ones.
    fn run(&mut self, steps: &[Op], ids: &mut Vec<Self::Id>, now: Instant) -> Result<()>;

    /// Listens, and takes what has been said. Returns how many messages that was.
    fn take_messages(&mut self, now: Instant) -> usize;

    fn dump(&self, visit: impl FnMut(Self::Id, &str, Pose));

    fn properties(&self, id: Self::Id) -> BTreeMap<String, Value>;
}

pub struct Link<P: Calls> {
    now: Instant,
    /// The receiver, and then the writers. An address is a peer's index.
    peers: Vec<P>,
    ids: Vec<P::Id>,
    events: usize,
}

impl<P: Calls> Link<P> {
    /// Runs for `span`, or for longer if the receiver has yet to announce `events`.
    fn run(&mut self, span: Duration, events: usize) -> Result<()> {
        let end = self.now + span;
        for _ in 0..MOST_TURNS {
            (0..self.peers.len()).for_each(|sender| self.send(sender));
            self.events += self.peers[0].take_events().all + self.peers[0].take_messages(self.now);
            let next = self.peers.iter().map(P::deadline).fold(Instant::NEVER, Instant::min);
            if self.events >= events && next > end.max(self.now) {
                self.now = end.max(self.now);
                return Ok(());
            }
            self.now = next.max(self.now);
        }
        bail!("the receiver announced {} events of {events}", self.events)
    }

    fn send(&mut self, sender: usize) {
        let (mut sealed, mut copy) = ([0; MAX_DATAGRAM], [0; MAX_DATAGRAM]);
        for _ in 0..BATCH {
            let Some(sent) = self.peers[sender].transmit(self.now, &mut sealed) else { return };
            let hearers = match sent.to {
                Destination::Group(_) => 0..self.peers.len(),
                Destination::Peer(Address([index, ..])) => index.into()..usize::from(index) + 1,
            };
            for hearer in hearers.filter(|&hearer| hearer != sender) {
                let datagram = &mut copy[..sent.len];
                datagram.copy_from_slice(&sealed[..sent.len]);
                self.peers[hearer].receive(self.now, Address([sender as u8; 24]), datagram);
            }
        }
    }
}

impl<P: Calls> Stage for Link<P> {
    const TAKES_PATHS: bool = false;

    fn open(writers: usize) -> Result<Self> {
        let mut link = Self { now: Instant::ZERO, peers: vec![], ids: vec![P::root()], events: 0 };
        for numbers in [0..=0, 1..=u8::try_from(writers)?] {
            for number in numbers {
                link.peers.push(P::start(ticket()?, &[u8::MAX, number], link.now)?);
            }
            link.run(MEETING, 0)?;
        }
        Ok(link)
    }

    fn play(&mut self, steps: &[Vec<Op>], events: usize) -> Result<()> {
        for (writer, steps) in (1..).zip(steps) {
            match steps[..] {
                [Op::Dump] => self.peers[0].dump(|id, path, pose| _ = black_box((id, path, pose))),
                _ => self.peers[writer].run(steps, &mut self.ids, self.now)?,
            }
        }
        self.run(FRAME, events)
    }

    fn cpu_time(&mut self) -> Result<std::time::Duration> {
        Ok(clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID)?.into())
    }

    fn close(self) -> Result<Tally> {
        let (receiver, mut tally) = (&self.peers[0], Tally::default());
        receiver.dump(|id, path, pose| tally.add(path, pose, &receiver.properties(id)));
        Ok(tally)
    }
}
