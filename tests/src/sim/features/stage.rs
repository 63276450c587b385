//! Loaded scenes, animations and dead reckoning. All must place everything alike in the end, and
//! each walker where its last sample was.

use std::collections::BTreeMap;

use dive_core::{
    Animated, DVec3, Draft, Editor, EntityId, Error, Frame, Interpolation, Keyframes, Looping,
    Playback, Tolerance,
};

use super::{Feature, is_staged};
use crate::sim::scribe::allowed;
use crate::sim::{Host, Sim};

#[derive(Default)]
pub(super) struct Stage {
    walkers: BTreeMap<Host, (EntityId, DVec3)>,
}

fn animate(editor: &mut Editor<'_>, looping: Looping) -> Result<(), Error> {
    let target = editor.ensure_path("/stage/stage ball")?;
    let id = editor.ensure_path("/stage/stage slide")?;
    let (times, values) = (&[0.0, 7.0], &[0.0, 0.0, 0.0, 7.0, 0.0, 0.0]);
    let (key, interpolation) = (Animated::Position, Interpolation::Linear);
    let slide = Keyframes { target, key, times, values, interpolation };
    editor.define_animation(id, [slide]).expect("sound keyframes");
    editor.start_playback(id, Playback { looping, speed: 1.0, from: None, length: None }, None)
}

impl Stage {
    fn walk(&mut self, sim: &mut Sim, host: Host) {
        let position =
            DVec3::new(sim.now().as_micros() as f64 / 1e6, sim.random.fraction() / 20.0, 0.0);
        let mut editor = sim.edit(host);
        let id = self.walkers.get(&host).map(|walker| walker.0).or_else(|| {
            let id = allowed(editor.create(EntityId::ROOT, "stage walker"))?;
            editor.set_tolerance(id, Tolerance::new(0.03, 1.0)).expect("just made");
            Some(id)
        });
        if let Some(id) = id {
            editor.set_position(id, position).expect("nobody else touches it");
            self.walkers.insert(host, (id, position));
        }
    }
}

impl Feature for Stage {
    fn step(&mut self, sim: &mut Sim, host: Host) -> Result<(), String> {
        let looping = sim.random.pick(&[Looping::Once, Looping::Repeat]);
        let slide = sim.world(host).find("/stage/stage slide").map(|entity| entity.id());
        match (sim.random.below(100), slide) {
            (0..2, _) => _ = allowed(animate(&mut sim.edit(host), looping)),
            (2..4, Some(slide)) => _ = allowed(sim.edit(host).stop_playback(slide, None)),
            (4, _) => {
                let names = [(0, ""), (0, "stage table"), (1, "stage cup"), (1, "stage cup")];
                let drafts = names.map(|(parent, name)| Draft::new(parent, name));
                allowed(sim.edit(host).load("/stage", &drafts));
            }
            (5..40, _) if host.is_multiple_of(3) => self.walk(sim, host),
            _ => {}
        }
        Ok(())
    }

    fn judge(&mut self, sim: &mut Sim, witness: Host) -> Result<(), String> {
        let (hosts, time) = (sim.hosts(), sim.peer(witness).world_time().unwrap_or_default());
        let place =
            |host, id| Some(sim.world(host).entity(id)?.locate(time, Frame::World)?.transform);
        for entity in sim.world(witness).entities().filter(|&entity| is_staged(entity)) {
            let expected = place(witness, entity.id());
            if let Some(host) = hosts.iter().find(|&&host| place(host, entity.id()) != expected) {
                return Err(format!("peers {witness} and {host} locate {entity:?} apart"));
            }
        }
        for (host, &(id, last)) in self.walkers.iter().filter(|(host, _)| hosts.contains(host)) {
            let position = place(witness, id).map(|transform| transform.pose.position);
            // A peer may round to 0.1 mm.
            if position.is_none_or(|position| position.distance(last) > 1e-4) {
                return Err(format!(
                    "the walker of peer {host} is at {position:?}, and not {last}"
                ));
            }
        }
        let cups =
            sim.world(witness).entities().filter(|entity| entity.name() == "stage cup").count();
        (cups <= 2).then_some(()).ok_or(format!("loading one scene made {cups} cups"))
    }
}
