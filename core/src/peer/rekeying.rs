//! A peer whose world's key is changed while it runs.

use super::Peer;
use crate::{Duration, Instant, Ticket};

impl Peer {
    /// Goes on under the key of `ticket`, and under its token if it has one. The replica, ephemeral
    /// entities, grabs and messages stay, and what is lost while peers differ is repaired.
    ///
    /// It does nothing, and says so, unless both tickets are sealed and name the same world. The
    /// replica brings along whatever holders of the old key wrote: see [`silence`](Self::silence).
    pub fn change_key(&mut self, ticket: &Ticket) -> bool {
        let fits = self.ticket.take_secrets(ticket);
        if fits {
            self.net.link.change_key(&self.ticket);
            self.proxies.set_token(self.ticket.token());
        }
        fits
    }

    /// How long ago it last opened a datagram of another member, if it ever has.
    pub fn silence(&self, now: Instant) -> Option<Duration> {
        self.net.link.last_opened.map(|opened| self.clock.elapsed_at(now) - opened)
    }
}
