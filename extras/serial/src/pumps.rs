//! The two threads: one brings bytes up the line, and one sends frames down it.

use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use dive_core::MAX_DATAGRAM;
use dive_core::serial::{Bridge, MAX_FRAME, Route};
use dive_std::Outlet;

use crate::{Error, Line, Notice};

/// How long a thread waits before it looks again at the device, the outlet, and whether to stop.
const GLANCE: Duration = Duration::from_millis(50);
/// A device that has just appeared may not have its permissions yet, so only this many failures in
/// a row are worth a notice.
const REOPEN_FAILURES: u32 = 20;

pub(crate) struct Shared {
    pub(crate) state: Mutex<State>,
    /// When the core's clock read zero.
    pub(crate) origin: Instant,
}

/// Nobody waits for the line, or for a datagram, while holding this.
pub(crate) struct State {
    pub(crate) bridge: Bridge,
    /// `None` while the device is away.
    pub(crate) line: Option<Arc<Line>>,
    /// `None` while the network interface is away.
    pub(crate) outlet: Option<Arc<Outlet>>,
    pub(crate) running: bool,
}

impl Shared {
    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn now(&self) -> dive_core::Instant {
        dive_core::Instant::ZERO + self.origin.elapsed().into()
    }
}

/// Reads the line, and opens it again whenever it goes.
pub(crate) fn pump_up(shared: &Shared, mut line: Arc<Line>, notices: &SyncSender<Notice>) {
    // An application that reads no notices loses nothing else.
    let tell = |notice| drop(notices.try_send(notice));
    let (device, baud) = (line.device.clone(), line.baud.get());
    let (mut buffer, mut told, mut lost) = ([0; 4096], None, false);
    while shared.lock().running {
        match line.read(&mut buffer) {
            Ok(bytes) => {
                let (mut state, now) = (shared.lock(), shared.now());
                state.forward(now, bytes);
                if let Some(condition) = state.bridge.condition(now).filter(|&c| Some(c) != told) {
                    (told, lost) = (Some(condition), false);
                    tell(Notice::Condition { device: device.clone(), baud, condition });
                }
            }
            Err(cause) => {
                if !std::mem::replace(&mut lost, true) {
                    tell(Notice::Lost { device: device.clone(), cause });
                }
                // While the old one is open, the system gives the device another name.
                (shared.lock().line, told) = (None, None);
                drop(line);
                let Some(reopened) = reopen(shared, || Line::open(&device, baud), tell) else {
                    return;
                };
                line = reopened;
            }
        }
    }
}

/// Gives `None` if the bridge stops first.
fn reopen(
    shared: &Shared,
    open: impl Fn() -> Result<Line, Error>,
    tell: impl Fn(Notice),
) -> Option<Arc<Line>> {
    let mut failures = 0u32;
    while shared.lock().running {
        thread::sleep(GLANCE);
        match open() {
            Ok(line) => {
                let mut state = shared.lock();
                state.bridge.reopen(shared.now());
                return Some(state.line.insert(Arc::new(line)).clone());
            }
            Err(Error::Missing(_)) => failures = 0,
            Err(error) => {
                failures = failures.saturating_add(1);
                if failures == REOPEN_FAILURES {
                    tell(Notice::CannotReopen(error));
                }
            }
        }
    }
    None
}

/// Hands the peer's replies to the bridge, and its frames to the line.
pub(crate) fn pump_down(shared: &Shared) {
    let (mut datagram, mut frame) = ([0; MAX_DATAGRAM], [0; MAX_FRAME]);
    while shared.lock().running {
        let (mut state, now) = (shared.lock(), shared.now());
        let (frame, line) = (state.bridge.transmit(now, &mut frame), state.line.clone());
        let wait = state.bridge.deadline().map_or(GLANCE, |at| GLANCE.min((at - now).into()));
        let outlet = state.outlet.clone();
        drop(state);

        let is_stuck = frame.zip(line).is_some_and(|(frame, line)| line.write(frame).is_err());
        let Some(outlet) = outlet else {
            thread::sleep(GLANCE);
            continue;
        };
        // Replies pile up during a write that fails, and only in the bridge do they coalesce.
        let listen_until = is_stuck.then(|| Instant::now() + GLANCE);
        while let Some(reply) = outlet.receive(&mut datagram, wait) {
            // One that is refused was for a clock that the trackers are about to leave.
            let _ = shared.lock().bridge.receive_reply(shared.now(), reply);
            if listen_until.is_none_or(|end| end <= Instant::now()) {
                break;
            }
        }
    }
}

impl State {
    fn forward(&mut self, now: dive_core::Instant, bytes: &[u8]) {
        for &byte in bytes {
            // A datagram that cannot be sent is lost, as on any network.
            let _ = match (self.bridge.receive_byte(now, byte), &self.outlet) {
                (Some((Route::Sponsor, datagram)), Some(outlet)) => outlet.send_to_host(datagram),
                (Some((Route::Channel(channel), datagram)), Some(outlet)) => {
                    outlet.send_to_channel(channel, datagram)
                }
                _ => Ok(()),
            };
        }
    }
}
