//! A world that pages can enter, and the way from them to it.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use dive_std::{
    Admission, Following, Gateway, Host, Options, ProxyConfig, ProxyHost, ProxyStatus, Ticket,
    Waker,
};

use crate::Error;
use crate::worker::Worker;

/// How long the world behind a gateway may take to arrive.
const CROSSING_TIME: Duration = Duration::from_secs(60);
const MAX_WAITING: usize = 4;
/// How long a host rests after its sockets have failed.
pub(crate) const RETRY: Duration = Duration::from_millis(100);

type Errand = (Gateway, Following, Sender<Result<Host, dive_std::Error>>);

/// What the pages' threads see of a world.
pub(crate) struct Berth {
    pub(crate) ticket: Ticket,
    proxy: Mutex<Option<SocketAddr>>,
    is_closed: AtomicBool,
    errands: SyncSender<Errand>,
    waker: Waker,
}

impl Berth {
    /// Where the pages' datagrams go. To a page, a change looks like its proxy restarting.
    pub(crate) fn proxy(&self) -> Option<SocketAddr> {
        *self.proxy.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the world's key has changed. Pages are peers of their own, and would stay in the old
    /// world with whoever is shut out.
    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    /// Has the world's host follow a gateway, and waits for the second host.
    pub(crate) fn follow(&self, gateway: Gateway, following: Following) -> Result<Host, Error> {
        let (reply, outcome) = mpsc::channel();
        self.errands.try_send((gateway, following, reply)).or(Err(Error::Busy))?;
        self.waker.wake();
        Ok(outcome.recv().or(Err(Error::Busy))??)
    }
}

/// Looks after a berth, on the thread that polls its host.
pub(crate) struct Keeper {
    berth: Arc<Berth>,
    errands: Receiver<Errand>,
    options: Options,
    /// A proxy for the host's island, once one has been needed.
    island: Option<(SocketAddr, Worker)>,
}

impl Keeper {
    pub(crate) fn new(host: &Host, options: &Options) -> Result<Self, Error> {
        let (sender, errands) = mpsc::sync_channel(MAX_WAITING);
        let berth = Arc::new(Berth {
            ticket: host.peer().ticket().clone(),
            proxy: Mutex::new(None),
            is_closed: AtomicBool::new(false),
            errands: sender,
            waker: host.waker(),
        });
        let mut options = options.clone();
        options.pcap = None;
        let mut keeper = Self { berth, errands, options, island: None };
        keeper.follow_proxy(host)?;
        Ok(keeper)
    }

    pub(crate) fn berth(&self) -> Arc<Berth> {
        self.berth.clone()
    }

    pub(crate) fn attend(
        &mut self,
        host: &mut Host,
        mut goes_on: impl FnMut() -> bool,
    ) -> Result<(), Error> {
        if host.peer().ticket().key() != self.berth.ticket.key() {
            self.berth.is_closed.store(true, Ordering::Release);
            self.island = None;
            self.errands.try_iter().for_each(drop);
            return Err(Error::KeyChanged);
        }
        if let Ok((gateway, following, reply)) = self.errands.try_recv() {
            let began = Instant::now();
            let goes_on = || began.elapsed() < CROSSING_TIME && goes_on();
            let _ = reply.send(host.follow_while(&gateway, &following, goes_on));
        }
        self.follow_proxy(host)
    }

    fn follow_proxy(&mut self, host: &Host) -> Result<(), Error> {
        let is_admitted = host.proxies().any(|(_, status)| status == ProxyStatus::Admitted);
        let has_island = host.interface().is_some() || self.options.relay.is_some();
        let proxy = match &self.island {
            _ if is_admitted => host.proxy_address(),
            Some((address, _)) => Some(*address),
            None if has_island => Some(self.island.insert(self.start_proxy()?).0),
            None => None,
        };
        *self.berth.proxy.lock().unwrap_or_else(PoisonError::into_inner) = proxy;
        Ok(())
    }

    fn start_proxy(&self) -> Result<(SocketAddr, Worker), Error> {
        let line = Admission::line_for(&self.berth.ticket);
        let admission = line.and_then(|line| line.parse().ok()).ok_or(Error::NoToken)?;
        let mut proxy =
            ProxyHost::start("127.0.0.1:0", ProxyConfig::new(admission), self.options.clone())?;
        let (address, waker) = (proxy.local_address(), proxy.waker());
        let worker = Worker::start(
            "dive-view-proxy",
            move || waker.wake(),
            move |stop| {
                while !stop.is_asked() {
                    // The host beside it meets the same trouble, and its caller reports that.
                    if proxy.poll(Duration::MAX).is_err() {
                        thread::sleep(RETRY);
                    }
                }
            },
        )?;
        Ok((address, worker))
    }
}
