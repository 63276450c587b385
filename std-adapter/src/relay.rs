//! A stand-in for a lossy multicast link that needs only 127.0.0.1.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use oorandom::Rand32;

use crate::Error;
use crate::net::loopback;
use crate::reactor::{Reactor, Waker, Watched, may_have_more};

/// Beyond this, a newcomer takes the place of the client that has been silent for longest.
const MAX_CLIENTS: usize = 128;

/// Datagrams read from one socket before the others get their turn.
const TURN: usize = 64;

/// The reactor's key for the main port. An alias has its client's index as key.
const MAIN: usize = MAX_CLIENTS;

/// Carries datagrams between peers on 127.0.0.1 and loses some on purpose, for demonstrations
/// and tests. It runs on its own thread until dropped.
///
/// Each client gets an alias port. What it sends to the relay's main port reaches every other
/// client from its alias, and what is sent to its alias reaches it alone. So peers see a group
/// and distinct neighbours, as they do on a real link.
#[derive(Debug)]
pub struct Relay {
    address: SocketAddr,
    gauges: Arc<Gauges>,
    stop: Waker,
    thread: Option<JoinHandle<()>>,
}

#[derive(Debug, Default)]
struct Gauges {
    /// The bits of an `f32`.
    loss: AtomicU32,
    forwarded: AtomicU64,
    dropped: AtomicU64,
}

impl Relay {
    /// Starts a relay that drops each delivery with probability `loss`, as drawn from `seed`.
    pub fn start(loss: f32, seed: u64) -> Result<Self, Error> {
        let gauges = Arc::<Gauges>::default();
        gauges.set_loss(loss)?;
        let start = || {
            let reactor = Reactor::new()?;
            let switch = Switch::new(&reactor, gauges.clone(), seed)?;
            let builder = thread::Builder::new().name("dive-relay".into());
            Ok(Self {
                address: switch.main.local_addr()?,
                gauges,
                stop: reactor.waker(),
                thread: Some(builder.spawn(|| switch.run(reactor))?),
            })
        };
        start().map_err(Error::io("start a relay on 127.0.0.1"))
    }

    /// The main port, for [`Options::relay`](crate::Options::relay).
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Changes the probability of loss: 0 heals the link and 1 cuts it.
    pub fn set_loss(&self, loss: f32) -> Result<(), Error> {
        self.gauges.set_loss(loss)
    }

    /// Deliveries made so far. A datagram for the group counts once for each receiver.
    pub fn forwarded(&self) -> u64 {
        self.gauges.forwarded.load(Relaxed)
    }

    /// Deliveries dropped so far.
    pub fn dropped(&self) -> u64 {
        self.gauges.dropped.load(Relaxed)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.stop.wake();
        if let Some(thread) = self.thread.take() {
            // A panic there has already been printed.
            let _ = thread.join();
        }
    }
}

impl Gauges {
    fn set_loss(&self, loss: f32) -> Result<(), Error> {
        if !(0.0..=1.0).contains(&loss) {
            return Err(Error::Loss(loss));
        }
        self.loss.store(loss.to_bits(), Relaxed);
        Ok(())
    }
}

struct Client {
    address: SocketAddr,
    alias: Watched,
    heard: Instant,
}

/// The relay's thread.
struct Switch {
    main: Watched,
    clients: Vec<Client>,
    dice: Rand32,
    gauges: Arc<Gauges>,
}

impl Switch {
    fn new(reactor: &Reactor, gauges: Arc<Gauges>, seed: u64) -> io::Result<Self> {
        Ok(Self {
            main: reactor.watch(loopback()?.into(), MAIN)?,
            clients: Vec::new(),
            dice: Rand32::new(seed),
            gauges,
        })
    }

    fn run(mut self, mut reactor: Reactor) {
        let mut buffer = vec![0; usize::from(u16::MAX)];
        while !reactor.take_wake() && reactor.wait(Instant::now(), None).is_ok() {
            reactor.read_each(|reactor, key| {
                let turn = (0..TURN).try_for_each(|_| self.forward(reactor, key, &mut buffer));
                turn.map_or_else(may_have_more, |()| true)
            });
        }
    }

    /// Reads one datagram from the port with this key, and passes it on.
    fn forward(&mut self, reactor: &Reactor, key: usize, buffer: &mut [u8]) -> io::Result<()> {
        let port = self.clients.get(key).map_or(&self.main, |c| &c.alias);
        let (len, from) = port.recv_from(buffer)?;
        let sender = self.admit(reactor, from)?;
        let loss = f32::from_bits(self.gauges.loss.load(Relaxed));
        let alias = &self.clients[sender].alias;
        for (index, receiver) in self.clients.iter().enumerate() {
            if index == sender || (key != MAIN && key != index) {
                continue;
            }
            let sent = self.dice.rand_float() >= loss
                && alias.send_to(&buffer[..len], receiver.address).is_ok();
            let gauges = &self.gauges;
            if sent { &gauges.forwarded } else { &gauges.dropped }.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    /// The index of the client at `address`, which gets an alias if it is new.
    fn admit(&mut self, reactor: &Reactor, address: SocketAddr) -> io::Result<usize> {
        let heard = Instant::now();
        if let Some(index) = self.clients.iter().position(|c| c.address == address) {
            self.clients[index].heard = heard;
            return Ok(index);
        }
        let index = match self.clients.len() {
            MAX_CLIENTS => (0..MAX_CLIENTS).min_by_key(|&index| self.clients[index].heard),
            _ => None,
        }
        .unwrap_or(self.clients.len());
        let client = Client { address, alias: reactor.watch(loopback()?.into(), index)?, heard };
        match self.clients.get_mut(index) {
            Some(place) => *place = client,
            None => self.clients.push(client),
        }
        Ok(index)
    }
}
