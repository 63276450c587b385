//! SIGINT and SIGTERM ask the command to leave its world and end.

use std::io;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

use dive_std::Waker;

/// How long a wait may keep a signal waiting.
pub(crate) const SIGNAL_DELAY: std::time::Duration = std::time::Duration::from_millis(50);

static ASKED_AT: OnceLock<Instant> = OnceLock::new();
static WAKER: Mutex<Option<Waker>> = Mutex::new(None);

/// Whether a signal has come.
pub(crate) fn should_stop() -> bool {
    ASKED_AT.get().is_some()
}

/// From now on, a signal sets [`should_stop`] and uses `waker`. Until now there was nothing to
/// leave, so it ended the process at once.
pub(crate) fn catch(waker: Waker) {
    *WAKER.lock().unwrap_or_else(PoisonError::into_inner) = Some(waker);
}

/// Uses the waker that was last caught, and says whether there is one.
pub(crate) fn wake() -> bool {
    WAKER.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map(Waker::wake).is_some()
}

#[cfg(unix)]
pub(crate) fn listen() -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    // Supervisors often signal a process and then its group. Only a later signal is impatience.
    const ECHO: std::time::Duration = std::time::Duration::from_secs(1);

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        for signal in signals.forever() {
            let asked_at = ASKED_AT.get_or_init(Instant::now);
            if asked_at.elapsed() >= ECHO || !wake() {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
    })?;
    Ok(())
}

#[cfg(not(unix))]
pub(crate) fn listen() -> io::Result<()> {
    Ok(())
}
