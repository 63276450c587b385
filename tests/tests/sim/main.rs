//! The protocol's promises, tested in the simulator.

mod animation;
mod catching_up;
mod congestion;
mod convergence;
mod diagnosis;
mod duties;
mod figures;
mod flushing;
mod golden;
mod grabs;
mod groups;
mod guarding;
mod large_values;
mod links;
mod listening;
mod loading;
mod mailboxes;
mod merging;
mod message_format;
mod message_order;
mod messages;
mod motion;
mod names;
mod presence;
mod proxies;
mod repair;
mod security;
mod storing;
mod streams;
mod time;
mod topologies;
mod tracking;
mod types;

use std::cell::RefCell;
use std::rc::Rc;

use dive_core::wire::Class;
use dive_core::{DVec3, EntityId, Event, GroupId, Pose, Quat, Value};
use dive_tests::sim::{Host, Sim, ms, secs};

/// Makes `count` entities with random poses and twelve-letter names, in a tree of fan-out ten.
fn grow(sim: &mut Sim, host: Host, count: usize) -> Vec<EntityId> {
    let mut ids: Vec<EntityId> = Vec::new();
    for i in 0..count {
        let parent = if i < 10 { EntityId::ROOT } else { ids[i / 10 - 1] };
        let pose = random_pose(sim);
        let mut editor = sim.edit(host);
        ids.push(editor.create(parent, &format!("entity{i:06}")).unwrap());
        editor.set_pose(ids[i], pose).unwrap();
    }
    ids
}

fn random_pose(sim: &mut Sim) -> Pose {
    let mut draw = || sim.random.fraction() as f32 * 2.0 - 1.0;
    let position = DVec3::from_array([(); 3].map(|()| f64::from(draw() * 100.0)));
    Pose::new(position, Quat::from_array([(); 4].map(|()| draw())).normalize())
}

fn set(sim: &mut Sim, host: Host, key: &str, value: impl Into<Value>) {
    sim.edit(host).set_property(EntityId::ROOT, key, &value.into()).unwrap();
}

fn get(sim: &Sim, host: Host, key: &str) -> Option<Value> {
    sim.world(host).root().property(key)
}

fn converge(sim: &mut Sim) {
    assert!(sim.run_until((ms(500), secs(30)), |sim| sim.agree()).is_some(), "the peers differ");
}

/// Records who sent what to whom from now on.
type Tape = Rc<RefCell<Vec<(Host, Host, Class, Vec<u8>)>>>;

fn record(sim: &mut Sim) -> Tape {
    let tape = Tape::default();
    let recorder = Rc::clone(&tape);
    sim.network.filter = Box::new(move |packet| {
        recorder.borrow_mut().push((
            packet.from,
            packet.to,
            packet.header.class,
            packet.bytes.into(),
        ));
        true
    });
    tape
}

/// Starts a peer that joins only these groups, and waits until it has them.
fn start_in(sim: &mut Sim, groups: &[&str]) -> Host {
    let mut config = sim.config.clone();
    config.all_groups = false;
    let host = sim.start_with(config, Default::default());
    groups.iter().for_each(|name| sim.call(host).0.join_group(GroupId::named(name)));
    sim.settle(host);
    host
}

fn events(sim: &mut Sim, host: Host) -> Vec<Event> {
    std::iter::from_fn(|| sim.next_event(host)).collect()
}

fn paths(sim: &Sim, host: Host) -> Vec<String> {
    sim.world(host).root().subtree().skip(1).map(|entity| entity.path()).collect()
}
