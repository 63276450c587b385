//! The handshake that gives a fresh time, a round trip and a cookie, all at once.

use alloc::collections::VecDeque;

use super::{Envelope, Transport};
use crate::wire::{Class, Probe};
use crate::{Address, Duration, GroupId, Instant};

/// The probes that await an answer.
#[derive(Default)]
pub(crate) struct Probes(VecDeque<(u64, Instant)>);

impl Probes {
    const OUTSTANDING: usize = 64;
    /// Hellos prompt probes, and anyone can replay a hello, so a burst of four is the most.
    const BURST: (usize, Duration) = (4, Duration::from_millis(20));

    /// The round trip, if `nonce` was sent and has not been answered before.
    pub(crate) fn answered(&mut self, now: Instant, nonce: u64) -> Option<Duration> {
        let at = self.0.iter().position(|&(sent, _)| sent == nonce)?;
        self.0.remove(at).map(|(_, sent_at)| now - sent_at)
    }
}

/// Probes the peer at `address`, unless too many probes have just gone unanswered.
pub(crate) fn probe(net: &mut Transport, group: GroupId, address: Address) {
    let (waiting, (burst, within)) = (&mut net.probes.0, Probes::BURST);
    let oldest_of_burst = waiting.iter().rev().nth(burst - 1);
    if oldest_of_burst.is_some_and(|&(_, sent_at)| net.now - sent_at < within) {
        return;
    }
    if waiting.len() == Probes::OUTSTANDING {
        waiting.pop_front();
    }
    let nonce = net.dice.number();
    waiting.push_back((nonce, net.now));
    net.post.send(Envelope::to_peer(Class::Probe, group, address), &Probe { nonce });
}
