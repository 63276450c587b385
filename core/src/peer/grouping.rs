//! Choosing which light-weight groups a peer has in view.

use alloc::vec::Vec;

use super::{Aura, Peer};
use crate::world::Router;
use crate::{GroupId, Status, WorldTime};

impl Peer {
    /// Brings a light-weight group into view, whatever the aura says.
    pub fn join_group(&mut self, group: GroupId) {
        self.choose(group, Some(true));
    }

    /// Takes a light-weight group out of view, whatever the aura and
    /// [`all_groups`](crate::Config::all_groups) say, once it has no ephemeral entities there.
    /// What it holds of the group is kept until another member has it.
    pub fn leave_group(&mut self, group: GroupId) {
        self.choose(group, Some(false));
    }

    /// Undoes [`join_group`](Self::join_group) or [`leave_group`](Self::leave_group).
    pub fn reset_group(&mut self, group: GroupId) {
        self.choose(group, None);
    }

    /// Says where the peer is and how far it sees. While it has an aura, it joins the groups whose
    /// bounds that meets, and not [all](crate::Config::all_groups).
    pub fn set_aura(&mut self, aura: Option<Aura>) {
        self.sight.set(aura);
        let (world, all) = (&mut self.replica.world, self.all_groups && aura.is_none());
        if core::mem::replace(&mut world.shards.interest.all, all) != all {
            self.sight.look(world, self.net.now, self.net.world_time());
            let carried = world.shards.carriers.values().map(|carrier| carrier.group);
            let known: Vec<_> = world.shards.groups().chain(carried).collect();
            known.into_iter().for_each(|group| Router(world).review(group));
        }
    }

    /// How much of a group the peer holds, if that is in view.
    pub fn group_status(&self, group: GroupId) -> Option<Status> {
        let shards = &self.replica.world.shards;
        shards.get(group).filter(|shard| shard.in_view)?;
        let member = self.groups.get(group).filter(|_| !shards.changed.contains(&group));
        Some(member.map_or(Status::Joining, |member| member.status()))
    }

    fn choose(&mut self, group: GroupId, wanted: Option<bool>) {
        self.replica.world.shards.interest.choose(group, wanted);
        let (world, time) = (&mut self.replica.world, self.net.world_time());
        if let (Some(false), Some(until)) = (wanted, world.shards.interest.held.get_mut(&group)) {
            *until = WorldTime::ZERO;
            Router(world).renew_holds(time);
        }
        Router(world).review(group);
    }
}
