//! Peers on two islands and off both, joined by a ring of proxies that restart.

use dive_core::proxy::{Admission, ProxyConfig};
use dive_core::{Config, MasterToken};

use super::Feature;
use crate::sim::{Host, Sim, address};

const MASTER: MasterToken = MasterToken::from_bytes([3; 16]);

/// Proxy `n` is on island `n`. No peer is on the last one's.
pub(super) struct Backbone([Host; 3]);

impl Backbone {
    pub(super) fn start(sim: &mut Sim) -> Self {
        sim.config.ticket = sim.config.ticket.clone().with_token_of(MASTER);
        let ring = Self([0, 1, 2].map(|_| sim.start_proxy(ProxyConfig::new(Admission::default()))));
        (0..3).for_each(|n| ring.restart(sim, n));
        ring
    }

    pub(super) fn first(&self) -> Host {
        self.0[0]
    }

    fn restart(&self, sim: &mut Sim, n: usize) {
        let mut admission = Admission::default();
        admission.add_master(MASTER);
        let mut config = ProxyConfig::new(admission);
        config.links = vec![address(self.0[(n + 1) % 3])];
        sim.restart_proxy(self.0[n], config);
        sim.network.islands.insert(self.0[n], n);
    }
}

impl Feature for Backbone {
    fn prepare(&mut self, sim: &mut Sim, host: Host, config: &mut Config) {
        let mut island = sim.random.below(3);
        if island == 2 {
            let first = sim.random.below(3);
            config.proxies = [first, first + 1].map(|n| address(self.0[n % 3])).into();
            (config.multicast, island) = (false, 1_000 + host);
        }
        sim.network.islands.insert(host, island);
    }

    fn step(&mut self, sim: &mut Sim, _: Host) -> Result<(), String> {
        if sim.random.chance(0.005) {
            let n = sim.random.below(3);
            self.restart(sim, n);
        }
        Ok(())
    }
}
