//! What the caller has yet to be told to listen to, or to stop listening to.

use alloc::collections::BTreeMap;

use crate::GroupId;

/// A change in the groups whose datagrams a peer needs. Several groups can share a
/// [channel](crate::Ticket::channel), so count them before leaving one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subscription {
    /// Start listening to this group.
    Join(GroupId),
    /// Stop listening to it.
    Leave(GroupId),
}

#[derive(Default)]
pub(super) struct Subscriptions(BTreeMap<GroupId, Subscription>);

impl Subscriptions {
    /// A change that undoes one which the caller has not heard of cancels it.
    pub(super) fn note(&mut self, group: GroupId, joined: bool) {
        if self.0.remove(&group).is_none() {
            let change = if joined { Subscription::Join } else { Subscription::Leave };
            self.0.insert(group, change(group));
        }
    }

    pub(super) fn next(&mut self) -> Option<Subscription> {
        Some(self.0.pop_first()?.1)
    }
}
