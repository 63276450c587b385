//! Frames that reach a machine from within its process, as those of a stream's client do.

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, mem};

use dive_core::{Address, MAX_DATAGRAM};

use super::address::to_core;
use crate::Waker;

/// The byte of a core address that tells a conduit from a socket, which no sender can forge.
const IS_CONDUIT: usize = 22;
/// Frames taken from one conduit in a turn, so that a flood starves no other.
const SHARE: usize = 256;

/// One end of a way for frames between two threads. Like UDP, it loses what it has no room for,
/// and never blocks. Dropping either end closes it.
pub struct Conduit {
    inward: Arc<Mutex<Lane>>,
    outward: Arc<Mutex<Lane>>,
}

struct Lane {
    frames: VecDeque<Vec<u8>>,
    room: usize,
    bell: Option<Box<dyn Fn() + Send>>,
    is_closed: bool,
}

impl Conduit {
    /// Two ends, each of which holds up to `room` frames.
    pub(super) fn pair(room: usize) -> (Self, Self) {
        let lane = || Lane { frames: VecDeque::new(), room, bell: None, is_closed: false };
        let [there, back] = [lane(), lane()].map(|lane| Arc::new(Mutex::new(lane)));
        (
            Self { inward: back.clone(), outward: there.clone() },
            Self { inward: there, outward: back },
        )
    }

    /// Passes a frame to the other end. False if it is lost: there is no room, the other end has
    /// gone, or it is longer than a datagram.
    pub fn send(&self, frame: &[u8]) -> bool {
        let mut lane = lock(&self.outward);
        if lane.is_closed || lane.frames.len() >= lane.room || frame.len() > MAX_DATAGRAM {
            return false;
        }
        lane.frames.push_back(frame.into());
        if lane.frames.len() == 1 {
            lane.bell.iter().for_each(|ring| ring());
        }
        true
    }

    /// The oldest frame that the other end has sent.
    pub fn receive(&self) -> Option<Vec<u8>> {
        lock(&self.inward).frames.pop_front()
    }

    /// Whether the other end has gone.
    pub fn is_closed(&self) -> bool {
        lock(&self.inward).is_closed
    }

    /// Has `bell` called now, whenever a frame comes while none is waiting, and on closing. It runs
    /// on the sender's thread, so it must be quick, and must not use this conduit.
    pub fn on_arrival(&self, bell: impl Fn() + Send + 'static) {
        lock(&self.inward).bell.insert(Box::new(bell))();
    }
}

impl Drop for Conduit {
    fn drop(&mut self) {
        let mut inward = lock(&self.inward);
        (inward.is_closed, inward.bell) = (true, None);
        drop(inward);
        let mut outward = lock(&self.outward);
        outward.is_closed = true;
        outward.bell.iter().for_each(|ring| ring());
    }
}

impl fmt::Debug for Conduit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conduit").field("is_closed", &self.is_closed()).finish_non_exhaustive()
    }
}

/// Lets any thread attach clients to a [`ProxyHost`](crate::ProxyHost) without a UDP socket.
#[derive(Clone, Debug)]
pub struct Entrance {
    attached: Arc<Mutex<Vec<(Address, Conduit)>>>,
    /// The conduits that have news. Their bells hold this, and so it must not hold them.
    rung: Arc<Mutex<Vec<Address>>>,
    waker: Waker,
}

impl Entrance {
    /// The frames that wait in each direction before any is lost.
    pub const ROOM: usize = 512;

    /// Attaches a client that is at `from`, and replaces any other conduit from there. What is sent
    /// into the result is taken as a UDP payload would be, so the client still needs its token.
    pub fn attach(&self, from: SocketAddr) -> Conduit {
        let (near, far) = Conduit::pair(Self::ROOM);
        self.take_in(from, near);
        far
    }

    /// Gives the machine one end, and returns the address that it knows the other by.
    pub(crate) fn take_in(&self, from: SocketAddr, conduit: Conduit) -> Address {
        let mut address = to_core(from);
        address.0[IS_CONDUIT] = 1;
        let (rung, waker) = (self.rung.clone(), self.waker.clone());
        conduit.on_arrival(move || {
            lock(&rung).push(address);
            waker.ring();
        });
        lock(&self.attached).push((address, conduit));
        self.waker.ring();
        address
    }
}

/// A machine's ends of its conduits.
pub(super) struct Conduits {
    pub(super) entrance: Entrance,
    open: HashMap<Address, Conduit>,
}

impl Conduits {
    pub(super) fn new(waker: Waker) -> Self {
        let entrance = Entrance { attached: Arc::default(), rung: Arc::default(), waker };
        Self { entrance, open: HashMap::new() }
    }

    /// Says whether `to` is a conduit's address, and if so passes the frame on.
    pub(super) fn carry(&self, to: Address, frame: &[u8]) -> bool {
        is_conduit(to).then(|| self.open.get(&to).map(|conduit| conduit.send(frame))).is_some()
    }

    /// Gives `deliver` a bounded share of what waits in each.
    pub(super) fn receive(&mut self, mut deliver: impl FnMut(Address, &mut [u8])) {
        let mut rung = mem::take(&mut *lock(&self.entrance.rung));
        let attached = mem::take(&mut *lock(&self.entrance.attached));
        rung.extend(attached.iter().map(|&(address, _)| address));
        self.open.extend(attached);
        rung.sort_unstable_by_key(|address| address.0);
        rung.dedup();
        for from in rung {
            let Some(conduit) = self.open.get(&from) else { continue };
            let is_closed = conduit.is_closed();
            let frames = std::iter::from_fn(|| conduit.receive()).take(SHARE);
            if frames.map(|mut frame| deliver(from, &mut frame)).count() == SHARE {
                lock(&self.entrance.rung).push(from);
                self.entrance.waker.ring();
            } else if is_closed {
                self.open.remove(&from);
            }
        }
    }
}

pub(crate) fn is_conduit(address: Address) -> bool {
    address.0[IS_CONDUIT] != 0
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reactor::Reactor;

    #[test]
    fn a_flood_loses_its_own_frames_and_delays_nobody_for_more_than_a_share() {
        let mut conduits = Conduits::new(Reactor::new().unwrap().waker());
        let [flood, quiet] =
            [1, 2].map(|port| conduits.entrance.attach(([10, 0, 0, 1], port).into()));
        assert_eq!((0..2 * Entrance::ROOM).filter(|_| flood.send(b"f")).count(), Entrance::ROOM);
        assert!(quiet.send(b"q") && !quiet.send(&[0; MAX_DATAGRAM + 1]));
        let mut turn = || {
            let mut heard = Vec::new();
            conduits.receive(|from, frame| heard.push((from, frame[0])));
            heard
        };
        let first = turn();
        assert_eq!((first.len(), first[SHARE].1), (SHARE + 1, b'q'));
        drop(flood);
        assert_eq!([turn().len(), turn().len()], [Entrance::ROOM - SHARE, 0]);
        assert_eq!(conduits.open.len(), 1);

        assert!(!conduits.carry(to_core(([10, 0, 0, 1], 2).into()), b"by UDP"));
        assert!(conduits.carry(first[SHARE].0, b"back"));
        assert_eq!([quiet.receive(), quiet.receive()], [Some(b"back".into()), None]);
        drop(conduits);
        assert!(quiet.is_closed());
    }
}
