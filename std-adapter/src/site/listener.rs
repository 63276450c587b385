//! A site's TLS connections, all on one thread that never waits for any one of them.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind, Read};
use std::mem;
use std::net::{Shutdown, SocketAddr};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mio::net::TcpListener;
use mio::{Interest, Token};
use rustls::ServerConnection;
use socket2::{Domain, Socket, Type};

use super::message::Message;
use super::policy::Policy;
use super::stream::{Carried, Stream};
use super::{HANDSHAKE_TIME, SiteError, SiteNotice};
use crate::net::lock;
use crate::reactor::Reactor;
use crate::rekeying::LOOK_EVERY;
use crate::{Conduit, Entrance};

/// The listening socket's key in the reactor. Connections count theirs from the next.
const LISTENING: usize = 0;
/// Connections that have not been admitted. One more displaces the oldest of the busiest address.
const MAX_STRANGERS: usize = 256;
const ACCEPTS: usize = 16;
/// Closing with input unread would reset the connection, and the client might never learn why.
const LINGER: Duration = Duration::from_secs(1);

enum Stage {
    Greeting { until: Instant },
    Admitted(Conduit),
    Closing { until: Instant },
}

struct Caller {
    from: SocketAddr,
    stream: Stream,
    stage: Stage,
}

impl Caller {
    fn is_admitted(&self) -> bool {
        matches!(self.stage, Stage::Admitted(_))
    }

    fn close(&mut self, last_word: Option<Message>) {
        last_word.iter().for_each(|word| _ = self.stream.send(word));
        self.stream.tls.send_close_notify();
        self.stage = Stage::Closing { until: Instant::now() + LINGER };
    }

    /// One turn of closing. An error ends it.
    fn linger(&mut self) -> io::Result<bool> {
        if self.stream.flush()? {
            let _ = self.stream.socket.shutdown(Shutdown::Write);
        }
        match self.stream.socket.read(&mut [0; 4_096]) {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            read => read.map(|_| true),
        }
    }
}

pub(super) struct Listener {
    socket: TcpListener,
    pub(super) policy: Policy,
    entrance: Entrance,
    notices: SyncSender<SiteNotice>,
    max_clients: usize,
    /// By key, and so oldest first.
    callers: BTreeMap<usize, Caller>,
    last_key: usize,
    /// The callers that need a turn, though their sockets have no news.
    due: Arc<Mutex<Vec<usize>>>,
    tick_at: Instant,
}

impl Listener {
    /// The host `[::]` takes in IPv4 as well.
    pub(super) fn bind(address: SocketAddr, reactor: &Reactor) -> io::Result<TcpListener> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        // It lets a site restart at once. On Windows it would let another take the port.
        socket.set_reuse_address(cfg!(unix))?;
        socket.bind(&address.into())?;
        socket.listen(1_024)?;
        socket.set_nonblocking(true)?;
        let mut socket = TcpListener::from_std(socket.into());
        reactor.registry().register(&mut socket, Token(LISTENING), Interest::READABLE)?;
        Ok(socket)
    }

    pub(super) fn new(
        (socket, max_clients): (TcpListener, usize),
        policy: Policy,
        (entrance, notices): (Entrance, SyncSender<SiteNotice>),
    ) -> Self {
        let (callers, due, tick_at) = (BTreeMap::new(), Arc::default(), Instant::now());
        Self { socket, policy, entrance, notices, max_clients, callers, last_key: 0, due, tick_at }
    }

    /// Waits, briefly, and gives a turn to whoever needs one.
    pub(super) fn turn(&mut self, reactor: &mut Reactor) -> io::Result<()> {
        let now = Instant::now();
        if self.tick_at <= now {
            self.tick(now);
        }
        let is_busy = !lock(&self.due).is_empty();
        reactor.wait(now, Some(if is_busy { now } else { self.tick_at }))?;
        let mut keys = mem::take(&mut *lock(&self.due));
        reactor.read_each(|_, key| {
            keys.push(key);
            false
        });
        keys.sort_unstable();
        keys.dedup();
        keys.retain(
            |&key| if key == LISTENING { self.accept(reactor) } else { self.serve(key, reactor) },
        );
        lock(&self.due).extend(keys);
        Ok(())
    }

    /// Has every client stop using the old key, and call again.
    pub(super) fn on_new_key(&mut self) {
        for (&key, caller) in self.callers.iter_mut().filter(|(_, caller)| caller.is_admitted()) {
            caller.close(Some(Message::Changing));
            lock(&self.due).push(key);
        }
        self.notify(SiteNotice::KeyChanged);
    }

    fn tick(&mut self, now: Instant) {
        self.tick_at = now + LOOK_EVERY;
        self.callers.retain(|_, caller| match caller.stage {
            Stage::Greeting { until } | Stage::Closing { until } => now < until,
            Stage::Admitted(_) => true,
        });
        let quiet = self.callers.iter().filter(|(_, c)| c.is_admitted() && c.stream.is_due());
        // Accepting may have failed for want of descriptors.
        lock(&self.due).extend(quiet.map(|(&key, _)| key).chain([LISTENING]));
    }

    /// Says whether more may be waiting.
    fn accept(&mut self, reactor: &Reactor) -> bool {
        (0..ACCEPTS).all(|_| {
            let Ok((socket, mut from)) = self.socket.accept() else { return false };
            from.set_ip(from.ip().to_canonical());
            self.make_room();
            // The last key is the reactor's own.
            self.last_key = self.last_key % (usize::MAX - 1) + 1;
            if let Ok(tls) = ServerConnection::new(self.policy.credentials.config.clone())
                && let Ok(stream) = Stream::new(socket, tls.into(), (reactor, self.last_key))
            {
                let stage = Stage::Greeting { until: Instant::now() + HANDSHAKE_TIME };
                self.callers.insert(self.last_key, Caller { from, stream, stage });
            }
            true
        })
    }

    fn make_room(&mut self) {
        let strangers = || self.callers.iter().filter(|(_, caller)| !caller.is_admitted());
        if strangers().count() >= MAX_STRANGERS {
            let mut counts = HashMap::<_, usize>::new();
            strangers().for_each(|(_, caller)| *counts.entry(caller.from.ip()).or_default() += 1);
            let oldest = strangers().rev().max_by_key(|(_, caller)| counts[&caller.from.ip()]);
            oldest.map(|(&key, _)| key).iter().for_each(|key| _ = self.callers.remove(key));
        }
    }

    /// Says whether the caller has more to do.
    fn serve(&mut self, key: usize, reactor: &Reactor) -> bool {
        let Some(mut caller) = self.callers.remove(&key) else { return false };
        let served = match &caller.stage {
            Stage::Greeting { .. } => self.greet((key, &mut caller), reactor),
            Stage::Admitted(conduit) => match caller.stream.carry(conduit) {
                Ok(Carried::Frames { more }) => Ok(more),
                _ => return false,
            },
            Stage::Closing { .. } => match caller.linger() {
                Ok(more) => Ok(more),
                Err(_) => return false,
            },
        };
        let more = served.unwrap_or_else(|cause| {
            caller.close(None);
            // Whoever scans ports is not worth a word.
            if !matches!(cause, SiteError::Unreachable(_) | SiteError::Protocol(_)) {
                self.notify(SiteNotice::Refused { from: caller.from, cause });
            }
            true
        });
        self.callers.insert(key, caller);
        more
    }

    fn greet(
        &self,
        (key, Caller { from, stream, stage }): (usize, &mut Caller),
        reactor: &Reactor,
    ) -> Result<bool, SiteError> {
        let more = stream.fill()?;
        stream.flush()?;
        let judged = match stream.next()? {
            None => return Ok(more),
            Some(Message::Hello { proof, world }) => self.policy.judge(stream, (&world, proof)),
            Some(_) => return Err(SiteError::protocol("it did not say hello")),
        };
        let clients = self.callers.values().filter(|caller| caller.is_admitted()).count();
        let (welcome, name) = judged
            .and_then(|welcome| {
                (clients < self.max_clients).then_some(welcome).ok_or(SiteError::Full)
            })
            .inspect_err(|why| _ = stream.send(&Message::Refusal(why.clone())))?;
        stream.send(&welcome)?;
        let (conduit, due, waker) =
            (self.entrance.attach(*from), self.due.clone(), reactor.waker());
        conduit.on_arrival(move || {
            lock(&due).push(key);
            waker.ring();
        });
        *stage = Stage::Admitted(conduit);
        self.notify(SiteNotice::Admitted { from: *from, name });
        Ok(true)
    }

    /// One that nobody has room for is lost.
    fn notify(&self, notice: SiteNotice) {
        let _ = self.notices.try_send(notice);
    }
}
