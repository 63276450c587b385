//! Grabbing an entity, and saying who has.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use dive_core::{Entity, EntityId, Grab, Peer};
use dive_std::Host;

use crate::signals::{self, SIGNAL_DELAY};

/// Asks for an entity, and waits to learn whether this peer has won.
pub(crate) fn own(host: &mut Host, id: EntityId) -> Result<()> {
    host.edit().own(id)?;
    let grab = |peer: &Peer| peer.world().entity(id).map(Entity::grab);
    wait(host, Duration::MAX, |peer| grab(peer) != Some(Grab::Asking))?;
    match grab(host.peer()) {
        Some(Grab::Mine) => Ok(()),
        Some(Grab::Free) if id.is_ephemeral() || id.is_guarded() => Ok(()),
        Some(_) => bail!("another peer asked for it first"),
        None => bail!("it was destroyed or hidden meanwhile"),
    }
}

/// Runs the peer until `done`, and returns false if `timeout` passes first. A signal is an error.
pub(super) fn wait(
    host: &mut Host,
    timeout: Duration,
    done: impl Fn(&Peer) -> bool,
) -> Result<bool> {
    let start = std::time::Instant::now();
    while !host.run_until(timeout.saturating_sub(start.elapsed()).min(SIGNAL_DELAY), &done)? {
        ensure!(!signals::should_stop(), "interrupted");
        if start.elapsed() >= timeout {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(crate) fn holder(entity: Entity<'_>) -> String {
    match entity.grab() {
        Grab::Free => "nobody".into(),
        Grab::Asking | Grab::Mine => "me".into(),
        Grab::Theirs(peer) => peer.to_string(),
    }
}
