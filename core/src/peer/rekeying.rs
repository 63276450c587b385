//! A peer whose world's key is changed while it runs.

use alloc::boxed::Box;

use super::Peer;
use crate::transport::Envelope;
use crate::wire::{Class, Header, TAG_LEN};
use crate::{Destination, Duration, GroupId, Instant, Ticket, Transmit};

const NOTICES: u8 = 20;
const NOTICE_EVERY: Duration = Duration::from_millis(100);

/// Telling those who have only the old key that it is void, and being told so.
#[derive(Default)]
pub(super) struct Retirement {
    notice: Option<Notice>,
    is_told: bool,
}

/// It is sealed once, so that the old key need not be kept.
struct Notice {
    datagram: Box<[u8]>,
    due: Instant,
    left: u8,
}

impl Retirement {
    pub(super) fn on_notice(&mut self, ticket: &Ticket) {
        // An open world has no key, and anybody could say this there.
        self.is_told = ticket.key().is_some();
    }

    #[inline]
    pub(super) fn transmit(&mut self, now: Instant, out: &mut [u8]) -> Option<Transmit> {
        let notice = self.notice.as_mut().filter(|notice| notice.due <= now)?;
        let len = notice.datagram.len();
        out[..len].copy_from_slice(&notice.datagram);
        (notice.due, notice.left) = (now + NOTICE_EVERY, notice.left - 1);
        self.notice.take_if(|notice| notice.left == 0);
        Some(Transmit { to: Destination::Group(GroupId::WORLD), len })
    }

    #[inline]
    pub(super) fn deadline(&self) -> Instant {
        self.notice.as_ref().map_or(Instant::NEVER, |notice| notice.due)
    }
}

impl Peer {
    /// Tells the peers that are left with the present key, over the next two seconds, that it is
    /// void. The key's owner calls this just before [`change_key`](Self::change_key).
    pub fn retire_key(&mut self, now: Instant) {
        self.resume(now);
        if self.ticket.key().is_some() && self.net.timekeeper.has_epoch() {
            let mut out = [0; Header::MAX_LEN + TAG_LEN];
            let envelope = Envelope::to_group(Class::Retired, GroupId::WORLD);
            let len = self.net.seal((envelope, None), &[], &mut out);
            let notice = Notice { datagram: out[..len].into(), due: self.net.now, left: NOTICES };
            self.retirement.notice = Some(notice);
        }
    }

    /// Whether a member has said that this peer's key is [void](Self::retire_key). Unless the new
    /// one is on its way, stop: what is written now reaches only those who were left behind.
    pub fn is_key_retired(&self) -> bool {
        self.retirement.is_told
    }

    /// Goes on under the key of `ticket`, and under its token if it has one. The replica, ephemeral
    /// entities, grabs and messages stay, and what is lost while peers differ is repaired.
    ///
    /// It does nothing, and says so, unless both tickets are sealed and name the same world. The
    /// replica brings along whatever holders of the old key wrote: see [`silence`](Self::silence).
    pub fn change_key(&mut self, ticket: &Ticket) -> bool {
        let fits = self.ticket.take_secrets(ticket);
        if fits {
            self.retirement.is_told = false;
            self.net.link.change_key(&self.ticket);
            self.proxies.set_token(self.ticket.token());
        }
        fits
    }

    /// How long ago it last opened a datagram of another member, if it ever has.
    #[doc(hidden)]
    pub fn silence(&self, now: Instant) -> Option<Duration> {
        self.net.link.last_opened.map(|opened| self.clock.elapsed_at(now) - opened)
    }
}
