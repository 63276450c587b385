//! Volunteers. Each entity that has any must end with one holder, whom all who see it name.

use std::collections::BTreeSet;

use dive_core::{Entity, EntityId};

use super::Feature;
use crate::sim::gossip::sole_holder;
use crate::sim::scribe::entity;
use crate::sim::{Host, Sim};

#[derive(Default)]
pub(super) struct Duties {
    offers: BTreeSet<(EntityId, Host)>,
    /// Those made once nothing more went out of view, which would have ended them.
    standing: BTreeSet<EntityId>,
}

impl Feature for Duties {
    fn step(&mut self, sim: &mut Sim, host: Host) -> Result<(), String> {
        let choice = sim.random.below(100);
        if choice < 10 {
            let id = entity(sim, host);
            if choice < 3 {
                sim.edit(host).resign(id);
                self.offers.remove(&(id, host));
            } else if self.offers.len() < 12 {
                sim.edit(host).volunteer(id).expect("just picked");
                self.offers.insert((id, host));
            }
        }
        Ok(())
    }

    fn judge(&mut self, sim: &mut Sim, witness: Host) -> Result<(), String> {
        let ids = Vec::from_iter(sim.world(witness).root().subtree().map(Entity::id));
        if self.standing.is_empty() {
            self.standing.extend(ids.iter().take(3));
            self.standing.iter().for_each(|&id| sim.edit(witness).volunteer(id).expect("it shows"));
        }
        for id in ids {
            let holder = sole_holder(sim, id, |entity| entity.duty())?;
            let is_wanted = self.standing.contains(&id);
            let is_willing =
                |host| self.offers.contains(&(id, host)) || is_wanted && host == witness;
            if holder.map_or(is_wanted, |host| !is_willing(host)) {
                return Err(format!("the duty of {id} is with {holder:?}"));
            }
        }
        Ok(())
    }
}
