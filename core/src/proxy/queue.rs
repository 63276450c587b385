//! The datagrams that wait for one port, packed into bundles as they come.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use super::window::Window;
use crate::transport::Pacer;
use crate::wire::{BUNDLE_OVERHEAD, Cookie, MAX_DATAGRAM, bundle};
use crate::{DropReason, Duration, Instant};

/// Past this many bundles the oldest is lost, since later ones have mostly replaced what it holds.
const CAPACITY: usize = 256;
/// A client that was killed would otherwise hold a full queue until it timed out.
const CAPACITY_IF_DEAF: usize = 8;

pub(super) struct Queue {
    bundles: VecDeque<Vec<u8>>,
    pub(super) window: Window,
    pacer: Pacer,
    /// In bytes a second.
    rate: u64,
    /// How long after one bundle the next may wait to fill.
    linger: Duration,
    lingers_until: Instant,
}

impl Queue {
    pub(super) fn new(rate: u64, linger: Duration) -> Self {
        let (bundles, pacer) = Default::default();
        Self { bundles, window: Window::new(), pacer, rate, linger, lingers_until: Instant::ZERO }
    }

    /// Adds a datagram to a bundle of at most `largest` bytes. An error means that it, or some
    /// that came before it, are lost.
    pub(super) fn push(
        &mut self,
        (pass, largest): (Cookie, usize),
        datagram: &[u8],
        spares: &mut Vec<Vec<u8>>,
    ) -> Result<(), DropReason> {
        match self.bundles.back_mut() {
            Some(last) if last.len() + 2 + datagram.len() <= largest => {
                bundle(last, pass, datagram)
            }
            _ if BUNDLE_OVERHEAD + datagram.len() > largest => return Err(DropReason::TooLarge),
            _ => {
                let mut next = spare(spares);
                bundle(&mut next, pass, datagram);
                self.bundles.push_back(next);
            }
        }
        let capacity = if self.window.is_deaf() { CAPACITY_IF_DEAF } else { CAPACITY };
        if self.bundles.len() > capacity {
            self.bundles.drain(..self.bundles.len() - capacity);
            return Err(DropReason::OverQuota);
        }
        Ok(())
    }

    /// When the next bundle may leave.
    pub(super) fn deadline(&self, now: Instant) -> Option<Instant> {
        let filled = if self.bundles.len() > 1 { now } else { self.lingers_until };
        let allowed = || self.pacer.deadline(now).max(self.window.deadline());
        (!self.bundles.is_empty()).then(|| filled.max(allowed()))
    }

    /// The next bundle, which holds only a mark if the window needs one first.
    pub(super) fn pop(
        &mut self,
        now: Instant,
        pass: Cookie,
        spares: &mut Vec<Vec<u8>>,
    ) -> Option<Vec<u8>> {
        if let Some(mark) = self.window.mark(now) {
            let mut bundle = spare(spares);
            mark.bundle(&mut bundle, pass);
            return Some(bundle);
        }
        let bundle = self.bundles.pop_front()?;
        self.window.on_sent(bundle.len());
        self.pacer.charge(now, bundle.len(), self.rate);
        self.lingers_until = now + self.linger;
        Some(bundle)
    }
}

fn spare(spares: &mut Vec<Vec<u8>>) -> Vec<u8> {
    spares.pop().unwrap_or_else(|| Vec::with_capacity(MAX_DATAGRAM))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn little_is_kept_for_a_port_that_echoes_nothing() {
        let (mut queue, pass, spares) =
            (Queue::new(1 << 30, Duration::ZERO), Cookie(1), &mut Vec::new());
        let mut kept = Vec::new();
        for now in (0..400).map(|step| Instant::ZERO + Duration::from_millis(10 * step)) {
            _ = queue.push((pass, MAX_DATAGRAM), &[0; 1_000], spares);
            while queue.deadline(now).is_some_and(|due| due <= now) {
                queue.pop(now, pass, spares);
            }
            kept.push(queue.bundles.len());
        }
        assert!(kept[200] > 100, "a pause of a second loses nothing");
        assert_eq!(kept[399], CAPACITY_IF_DEAF);
    }
}
