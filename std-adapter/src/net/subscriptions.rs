//! The multicast addresses that a peer's light-weight groups need, whatever becomes of its sockets.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::IpAddr;

use super::listeners::Listeners;
use crate::reactor::Reactor;

#[derive(Default)]
pub(super) struct Subscriptions {
    /// How many groups need each address.
    groups: BTreeMap<IpAddr, u32>,
    /// The addresses that are needed and that no socket has joined.
    unjoined: BTreeSet<IpAddr>,
}

impl Subscriptions {
    /// Counts one more group on `address`.
    pub(super) fn add(&mut self, address: IpAddr) {
        let groups = self.groups.entry(address).or_default();
        *groups += 1;
        if *groups == 1 {
            self.unjoined.insert(address);
        }
    }

    /// Counts one group fewer on `address`, and says whether that was the last.
    pub(super) fn remove(&mut self, address: IpAddr) -> bool {
        let Some(groups) = self.groups.get_mut(&address) else { return false };
        *groups -= 1;
        let last = *groups == 0;
        if last {
            self.groups.remove(&address);
            self.unjoined.remove(&address);
        }
        last
    }

    /// Notes that the sockets have been closed.
    pub(super) fn lapse(&mut self) {
        self.unjoined = self.groups.keys().copied().collect();
    }

    /// Joins whatever is not joined, as far as the first refusal.
    pub(super) fn join(&mut self, reactor: &Reactor, listeners: &mut Listeners) -> io::Result<()> {
        while let Some(&address) = self.unjoined.first() {
            listeners.join(reactor, address)?;
            self.unjoined.pop_first();
        }
        Ok(())
    }

    pub(super) fn unjoined(&self) -> usize {
        self.unjoined.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_needed_until_its_last_group_is_left() {
        let (mut subscriptions, address) = (Subscriptions::default(), [239, 255, 64, 1].into());
        subscriptions.add(address);
        subscriptions.add(address);
        assert!(!subscriptions.remove(address));
        assert_eq!(subscriptions.unjoined(), 1);
        assert!(subscriptions.remove(address));
        subscriptions.lapse();
        assert_eq!(subscriptions.unjoined(), 0);
    }
}
