//! The groups that a peer is in for its scripts' sake.

use std::collections::{BTreeMap, BTreeSet};

use dive_core::GroupId;
use dive_std::Host;

use crate::actor::{Key, Refusal};

const MOST_A_SCRIPT: usize = 16;

/// What the peer's user chose by name is not among them, so no script can undo that.
#[derive(Default)]
pub(crate) struct Groups(BTreeMap<GroupId, BTreeSet<Key>>);

impl Groups {
    pub(crate) fn join(
        &mut self,
        host: &mut Host,
        key: Key,
        group: GroupId,
    ) -> Result<(), Refusal> {
        match host.world().group_choice(group).filter(|_| !self.0.contains_key(&group)) {
            Some(true) => return Ok(()),
            Some(false) => return Err("this peer has chosen to stay out of that group".into()),
            None => {}
        }
        if self.joined_by(key).filter(|&other| other != group).count() == MOST_A_SCRIPT {
            return Err(Refusal::Stop(format!("it joined more than {MOST_A_SCRIPT} groups")));
        }
        self.0.entry(group).or_default().insert(key);
        host.join_group(group);
        Ok(())
    }

    pub(crate) fn leave(&mut self, host: &mut Host, key: Key, group: GroupId) {
        if self.0.get_mut(&group).is_some_and(|keys| keys.remove(&key) && keys.is_empty()) {
            self.0.remove(&group);
            host.reset_group(group);
        }
    }

    pub(crate) fn leave_all(&mut self, host: &mut Host, key: Key) {
        let groups: Vec<_> = self.joined_by(key).collect();
        groups.into_iter().for_each(|group| self.leave(host, key, group));
    }

    fn joined_by(&self, key: Key) -> impl Iterator<Item = GroupId> {
        self.0.iter().filter(move |(_, keys)| keys.contains(&key)).map(|(&group, _)| group)
    }
}
