//! A change of the world's key, which each peer learns of in its own time.

use dive_core::{Ticket, WorldKey};

use super::Feature;
use crate::sim::{Host, Sim};

pub(super) struct Rekeying;

fn follow(sim: &mut Sim, host: Host) {
    let ticket = sim.config.ticket.clone();
    if sim.peer(host).ticket().key() != ticket.key() {
        assert!(sim.call(host).0.change_key(&ticket));
    }
}

impl Feature for Rekeying {
    fn step(&mut self, sim: &mut Sim, host: Host) -> Result<(), String> {
        if sim.random.chance(0.005) {
            let newer = Ticket::sealed("sim", WorldKey::from_bytes(sim.random.bytes()));
            sim.config.ticket.take_secrets(&newer.expect("a plain name"));
        }
        follow(sim, host);
        Ok(())
    }

    fn heal(&mut self, sim: &mut Sim) {
        sim.hosts().into_iter().for_each(|host| follow(sim, host));
    }
}
