//! The stores of the random scenario: those that are down, and what they have promised.

use std::collections::BTreeMap;

use dive_core::{EntityId, FlushStatus};

use super::model::Model;
use super::{Clock, Disk, Host, Sim, Snapshot, ms, secs};

#[derive(Default)]
pub(super) struct Vault {
    /// Whether this seed draws stores at all.
    pub(super) is_used: bool,
    /// Whether a store may leave groups out. It then passes on what moves there to any member, so
    /// what it confirmed can be lost with that one.
    pub(super) has_partial: bool,
    /// The disks of stores that have gone, and whether each was partial.
    pub(super) shelf: Vec<(Disk, bool)>,
    /// Flushes to a store that are under way, and how many edits had been made by then.
    flushes: BTreeMap<Host, usize>,
}

impl Vault {
    /// A disk for a new peer, or none: one that has been away, or a blank one.
    pub(super) fn draw(&mut self, sim: &mut Sim, partial: bool) -> Option<(Disk, bool)> {
        if !self.is_used {
            return None;
        }
        if !self.shelf.is_empty() && sim.random.chance(0.7) {
            let (mut disk, partial) = self.shelf.swap_remove(sim.random.below(self.shelf.len()));
            disk.committed_at.take_if(|_| sim.random.chance(0.3));
            return Some((disk, partial));
        }
        let latency = ms(sim.random.pick(&[0, 5, 300]));
        let blank = (Disk { latency, ..Disk::default() }, partial && self.has_partial);
        sim.random.chance(0.4).then_some(blank)
    }

    pub(super) fn begin_flush(&mut self, sim: &mut Sim, host: Host, model: &Model) {
        let (peer, now) = sim.call(host);
        peer.begin_flush_to_store(now, secs(2));
        self.flushes.insert(host, model.edits);
    }

    pub(super) fn forget_flush(&mut self, host: Host) {
        self.flushes.remove(&host);
    }

    /// Tells the model which writes are now sure to last.
    pub(super) fn see_flushes_end(&mut self, sim: &Sim, model: &mut Model) {
        self.flushes.retain(|&host, &mut edits| {
            let status = sim.peer(host).flush_status();
            if status == FlushStatus::Confirmed && !self.has_partial && !model.is_partial(host) {
                model.stored.insert(host, edits);
            }
            status == FlushStatus::Pending
        });
    }
}

/// Takes a store's wall clock away if it might meet a world that began since it saved. It would
/// stamp some of that world's writes again, which to the model is a write that nobody made.
pub(super) fn without_favour(sim: &Sim, mut disk: Disk) -> Disk {
    disk.committed_at.take_if(|then| {
        let absence = (sim.now() - *then).as_micros();
        let is_young = |host| sim.peer(host).world_time().is_none_or(|it| it.as_micros() < absence);
        sim.hosts().into_iter().any(is_young)
    });
    disk
}

/// Stops everybody, and demands that each of these stores alone brings back all that lasts.
pub(super) fn check_disks(sim: &mut Sim, stores: &[Host]) -> Result<(), String> {
    let lasting = |sim: &Sim, host| {
        let mut all = Snapshot::of(sim.world(host));
        all.0.retain(|(id, _)| !id.is_ephemeral() && *id != EntityId::LOST_AND_FOUND);
        all
    };
    sim.run_for(secs(2));
    let kept = |&host| Some((host, sim.disk(host)?.clone(), lasting(sim, host)));
    let disks: Vec<_> = stores.iter().filter_map(kept).collect();
    (0..sim.nodes.len()).for_each(|host| sim.crash(host));
    for (host, disk, before) in disks {
        let again = sim.start_store(sim.config.clone(), Clock::default(), disk);
        sim.settle(again);
        if sim.world(again).entities().any(|entity| entity.id().is_ephemeral()) {
            return Err(format!("the store of peer {host} kept an ephemeral entity"));
        }
        if let Some(difference) = before.difference(&lasting(sim, again)) {
            return Err(format!("peer {host} and its store differ: {difference}"));
        }
        sim.crash(again);
    }
    Ok(())
}
