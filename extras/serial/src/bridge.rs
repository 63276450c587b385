//! Starting and stopping the threads, and keeping them beside their host.

use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Instant;
use std::{fmt, io};

use dive_core::serial::{Bridge, BridgeCounters};
use dive_std::{Host, Options, Outlet};

use crate::pumps::{Shared, State, pump_down, pump_up};
use crate::{Line, Notice};

const UNREAD_NOTICES: usize = 16;

/// Carries the trackers on one [`Line`] into a [`Host`]'s world, until it is dropped.
///
/// The host is their sponsor, so it must not be a visitor, and must keep being polled.
pub struct SerialBridge {
    shared: Arc<Shared>,
    options: Options,
    notices: Receiver<Notice>,
    threads: Vec<JoinHandle<()>>,
}

impl SerialBridge {
    /// Starts a bridge beside `host`, which was started with `options`.
    pub fn start(line: Line, host: &Host, options: Options) -> io::Result<Self> {
        let (peer, line) = (host.peer(), Arc::new(line));
        line.discard_input();
        let state = State {
            bridge: Bridge::new(
                peer.ticket(),
                peer.incarnation(),
                line.baud,
                dive_core::Instant::ZERO,
            ),
            line: Some(line.clone()),
            outlet: Some(Arc::new(Outlet::open(host, &options)?)),
            running: true,
        };
        let shared = Arc::new(Shared { state: Mutex::new(state), origin: Instant::now() });
        let (sender, notices) = mpsc::sync_channel(UNREAD_NOTICES);
        let mut bridge = Self { shared, options, notices, threads: Vec::new() };
        bridge.spawn("dive-serial-up", move |shared| pump_up(shared, line, &sender))?;
        bridge.spawn("dive-serial-down", pump_down)?;
        Ok(bridge)
    }

    /// Moves with `host` to another interface or address. Call it after each poll.
    pub fn follow(&self, host: &Host) {
        let outlet = &mut self.shared.lock().outlet;
        if !outlet.as_ref().is_some_and(|outlet| outlet.is_beside(host)) {
            // The host tells of an interface that is away, and the next call tries again.
            *outlet = Outlet::open(host, &self.options).ok().map(Arc::new);
        }
    }

    /// The next change on the line that the application has not been told of.
    pub fn next_notice(&self) -> Option<Notice> {
        self.notices.try_recv().ok()
    }

    /// What has crossed the bridge, and what has not.
    pub fn counters(&self) -> BridgeCounters {
        self.shared.lock().bridge.counters()
    }

    fn spawn(&mut self, name: &str, pump: impl FnOnce(&Shared) + Send + 'static) -> io::Result<()> {
        let shared = self.shared.clone();
        self.threads.push(thread::Builder::new().name(name.into()).spawn(move || pump(&shared))?);
        Ok(())
    }
}

impl Drop for SerialBridge {
    fn drop(&mut self) {
        self.shared.lock().running = false;
        // A panic there has already been printed.
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl fmt::Debug for SerialBridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SerialBridge").field("counters", &self.counters()).finish_non_exhaustive()
    }
}
