//! What some seeds of the random scenario draw besides edits, groups, stores and messages.

mod backbone;
mod duties;
mod rekeying;
mod stage;
mod streams;
mod trackers;

use dive_core::{Config, Entity};

use super::{Host, Random, Sim};

pub(super) trait Feature {
    /// Has a say in the settings of the next peer, which will be `host`.
    fn prepare(&mut self, _sim: &mut Sim, _host: Host, _config: &mut Config) {}

    /// Perhaps does something, at `host` if it takes a peer.
    fn step(&mut self, sim: &mut Sim, host: Host) -> Result<(), String>;

    /// Undoes whatever keeps peers apart.
    fn heal(&mut self, _sim: &mut Sim) {}

    /// Checks what must hold once the peers agree. `witness` sees every group.
    fn judge(&mut self, _sim: &mut Sim, _witness: Host) -> Result<(), String> {
        Ok(())
    }
}

/// Each is in about one seed of five, whatever the others.
pub(super) fn draw(seed: u64, sim: &mut Sim) -> Vec<Box<dyn Feature>> {
    let mut random = Random::new(!seed);
    let mut is_drawn = || random.chance(0.2);
    let backbone = is_drawn().then(|| backbone::Backbone::start(sim));
    let proxy = backbone.as_ref().map(backbone::Backbone::first);
    let all: [Option<Box<dyn Feature>>; 6] = [
        backbone.map(|it| Box::new(it) as _),
        is_drawn().then(|| Box::new(rekeying::Rekeying) as _),
        is_drawn().then(|| Box::new(trackers::Trackers::start(sim, proxy)) as _),
        is_drawn().then(|| Box::new(duties::Duties::default()) as _),
        is_drawn().then(|| Box::new(streams::Streams::default()) as _),
        is_drawn().then(|| Box::new(stage::Stage::default()) as _),
    ];
    all.into_iter().flatten().collect()
}

/// Whether a feature made it. The random edits and their model leave those alone.
pub(super) fn is_staged(entity: Entity<'_>) -> bool {
    entity.name().starts_with("stage")
}
