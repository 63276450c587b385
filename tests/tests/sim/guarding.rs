//! Guarded entities among honest peers.

mod attacks;
mod forger;
mod messages;

use dive_core::{Error, IdentityKey, Ticket, Tolerance, TrackerStatus, Vec3, WorldKey};
use dive_tests::sim::{Clock, Disk, Snapshot, key_of};

use super::*;

const ALICE: u8 = 1;
const BOB: u8 = 2;

/// Peer 0 is Alice's, and the other Bob's.
fn alice_and_bob(seed: u64) -> Sim {
    let mut sim = Sim::with_peers(seed, 2);
    sim.call(0).0.set_identity(key_of(ALICE));
    sim.call(1).0.set_identity(key_of(BOB));
    sim
}

fn join(sim: &mut Sim, key: Option<IdentityKey>) -> Host {
    let host = sim.start();
    key.into_iter().for_each(|key| sim.call(host).0.set_identity(key));
    sim.settle(host);
    host
}

fn open_store(sim: &mut Sim, disk: Disk) -> Host {
    let host = sim.start_store(sim.config.clone(), Clock::default(), disk);
    sim.settle(host);
    host
}

fn shelve(sim: &mut Sim, store: Host) -> Disk {
    assert_eq!(sim.flush_to_store(store, secs(60)), dive_core::FlushStatus::Confirmed);
    sim.unplug(store)
}

/// Digests that differed would keep peers pulling.
fn assert_at_rest(sim: &mut Sim) {
    sim.run_for(secs(10));
    let queries = sim.sent(Class::Query);
    sim.run_for(secs(10));
    assert!(sim.agree() && sim.sent(Class::Query) == queries);
}

#[test]
fn the_owner_writes_every_register_and_others_are_refused() {
    let mut sim = alice_and_bob(1);
    sim.network.loss = 0.3;
    let (pose, manual) = (random_pose(&mut sim), Value::from(vec![7u8; 100_000]));
    let mut editor = sim.edit(0);
    let room = editor.create(EntityId::ROOT, "room").unwrap();
    let door = editor.create_guarded(EntityId::ROOT, "gate").unwrap();
    editor.move_to(door, room, "door").unwrap();
    editor.set_pose(door, pose).unwrap();
    editor.set_position(door, DVec3::X).unwrap();
    editor.set_scale(door, Vec3::splat(2.0)).unwrap();
    editor.add_type(door, "door").unwrap();
    editor.link(door, "to", room).unwrap();
    editor.set_property(door, "manual", &manual).unwrap();
    editor.set_property(door, "ajar", &true.into()).unwrap();
    editor.remove_property(door, "ajar").unwrap();
    converge(&mut sim);
    let seen = sim.world(1).find("/room/door").unwrap();
    assert_eq!((seen.pose(), seen.scale().x), (Pose::new(DVec3::X, pose.rotation), 2.0));
    assert_eq!(Vec::from_iter(seen.properties()), [("manual", manual)]);
    assert!(seen.has_type("door") && seen.find("to").unwrap().id() == room);
    assert_eq!(seen.guardian(), Some(key_of(ALICE).identity()));
    assert_eq!(seen.parent().unwrap().guardian(), None);

    let anonymous = join(&mut sim, None);
    assert_eq!(sim.edit(anonymous).create_guarded(room, "mine"), Err(Error::NoIdentity));
    for host in [1, anonymous] {
        let mut editor = sim.edit(host);
        let refusals = [
            editor.set_pose(door, Pose::IDENTITY),
            editor.set_poses([(door, Pose::IDENTITY)].into_iter()),
            editor.set_property(door, "ajar", &true.into()),
            editor.remove_type(door, "door").map(drop),
            editor.link(door, "back", room).map(drop),
            editor.move_to(door, EntityId::ROOT, "door"),
            editor.set_group(door, "beyond", None),
            editor.own(door),
            editor.destroy(door),
            editor.destroy(room),
        ];
        assert_eq!(refusals, [Err(Error::Guarded); 10]);
    }
    let again = join(&mut sim, Some(key_of(ALICE)));
    sim.edit(again).destroy(room).unwrap();
    sim.network.heal();
    assert_at_rest(&mut sim);
    assert!(sim.world(1).is_destroyed(door) && sim.world(1).is_empty());
}

#[test]
fn the_last_pose_of_a_transaction_stands_and_motion_is_signed_too() {
    let mut sim = alice_and_bob(2);
    let pose = random_pose(&mut sim);
    let mut editor = sim.edit(0);
    let [a, b, c] =
        ["a", "b", "c"].map(|name| editor.create_guarded(EntityId::ROOT, name).unwrap());
    editor.begin();
    editor.set_position(a, DVec3::MAX).and(editor.set_pose(a, pose)).unwrap();
    editor.set_pose(b, pose).and(editor.set_position(b, DVec3::MIN)).unwrap();
    editor.commit();
    editor.set_tolerance(c, Some(Tolerance::new(0.01, 1.0).unwrap())).unwrap();
    for step in 0..50 {
        sim.edit(0).set_position(c, DVec3::X * f64::from(step) / 10.0).unwrap();
        sim.run_for(ms(20));
    }
    let (world, time) = (sim.world(1), forger::now(&sim));
    assert!(world.entity(c).unwrap().locate(time, dive_core::Frame::World).unwrap().predicted);
    assert_eq!(world.entity(a).unwrap().pose(), pose);
    assert_eq!(world.entity(b).unwrap().pose(), Pose::new(DVec3::MIN, pose.rotation));
    assert_at_rest(&mut sim);
}

#[test]
fn signatures_follow_an_entity_between_groups_while_its_owner_is_away() {
    let mut sim = alice_and_bob(3);
    let mut editor = sim.edit(0);
    let [east, west] = ["east", "west"].map(|name| {
        let id = editor.create(EntityId::ROOT, name).unwrap();
        editor.set_group(id, name, None).map(|()| id).unwrap()
    });
    let cart = editor.create(east, "cart").unwrap();
    let chest = editor.create_guarded(cart, "chest").unwrap();
    editor.set_property(chest, "coins", &3.into()).unwrap();
    let eastern = start_in(&mut sim, &["east"]);
    assert_eq!(paths(&sim, eastern), ["/east", "/east/cart", "/east/cart/chest", "/west"]);
    sim.edit(0).move_to(cart, west, "cart").unwrap();
    sim.run_for(secs(1));
    sim.crash(0);
    let western = start_in(&mut sim, &["west"]);
    assert_eq!(paths(&sim, eastern), ["/east", "/west"]);
    assert_eq!(sim.world(western).entity(chest).unwrap().property("coins"), Some(3.into()));

    // Only its guardian can say that it has come along.
    sim.edit(1).move_to(cart, east, "cart").unwrap();
    sim.run_for(secs(15));
    assert_eq!(sim.world(1).entity(chest).unwrap().group(), GroupId::named("west"));
    join(&mut sim, Some(key_of(ALICE)));
    sim.run_for(secs(15));
    assert_eq!(sim.world(eastern).entity(chest).unwrap().path(), "/east/cart/chest");
    assert_eq!(paths(&sim, western), ["/east", "/west"]);
}

#[test]
fn a_store_keeps_signatures_and_deaths_which_hold_under_a_new_key_and_in_no_other_world() {
    let mut sim = alice_and_bob(4);
    let store = open_store(&mut sim, Disk::default());
    let mut editor = sim.edit(0);
    let [kept, gone] =
        ["kept", "gone"].map(|it| editor.create_guarded(EntityId::ROOT, it).unwrap());
    editor.set_position(kept, DVec3::Y).unwrap();
    sim.run_for(secs(1));
    let older = sim.disk(store).unwrap().clone();
    sim.edit(0).destroy(gone).unwrap();
    sim.run_for(secs(1));
    let (expected, disk) = (Snapshot::of(sim.world(0)), shelve(&mut sim, store));

    let mut sim = Sim::new(5);
    sim.run_for(secs(60));
    let namesake = Ticket::sealed("sim", WorldKey::from_bytes([8; 16])).unwrap();
    sim.config.ticket = namesake.clone().with_id_of(&sim.config.ticket);
    let stale = open_store(&mut sim, older);
    assert!(sim.world(stale).entity(gone).is_some());
    open_store(&mut sim, disk.clone());
    let owner = join(&mut sim, Some(key_of(ALICE)));
    assert_at_rest(&mut sim);
    assert_eq!(Snapshot::of(sim.world(stale)), expected);
    sim.edit(owner).set_position(kept, DVec3::Z).unwrap();
    sim.run_for(ms(10));
    assert_eq!(sim.world(stale).entity(kept).unwrap().position(), DVec3::Z);

    let renamed = Ticket::sealed("other", WorldKey::from_bytes([7; 16])).unwrap();
    for ticket in [namesake, renamed, Ticket::open("sim").unwrap()] {
        let seed = dive_core::Seed::from_device(b"id", 0).unwrap();
        let restorer = dive_core::Restorer::new(dive_core::Config::new(ticket), seed).unwrap();
        let loaded = disk.pages.iter().try_fold(restorer, |it, (key, page)| it.restore(key, page));
        assert_eq!(loaded.err(), Some(dive_core::RestoreError::Forged));
    }
}

#[test]
fn only_an_animation_that_its_owner_guards_moves_it() {
    use dive_core::{Animated, Interpolation, Keyframes, Looping, Playback};
    let mut sim = alice_and_bob(9);
    let door = sim.edit(0).create_guarded(EntityId::ROOT, "door").unwrap();
    for (host, is_guarded, x) in [(1, false, 0.0), (1, true, 0.0), (0, false, 0.0), (0, true, 5.0)]
    {
        sim.run_for(ms(10));
        let mut editor = sim.edit(host);
        let animation = match is_guarded {
            true => editor.create_guarded(EntityId::ROOT, "slide").unwrap(),
            false => editor.create(EntityId::ROOT, "slide").unwrap(),
        };
        let (times, values) = (&[0.0, 0.1], &[0.0, 0.0, 0.0, 5.0, 0.0, 0.0]);
        let (key, interpolation) = (Animated::Position, Interpolation::Linear);
        let slide = Keyframes { target: door, key, times, values, interpolation };
        editor.define_animation(animation, [slide]).unwrap();
        let once = Playback { looping: Looping::Once, speed: 1.0, from: None, length: None };
        editor.start_playback(animation, once, None).unwrap();
        sim.run_for(secs(1));
        let door = sim.world(1).entity(door).unwrap();
        let shown = door.locate(forger::now(&sim), dive_core::Frame::World).unwrap();
        assert_eq!(shown.transform.pose.position.x, x);
    }
}

#[test]
fn nothing_is_signed_before_there_is_a_clock_or_under_an_avatar() {
    let mut sim = Sim::new(6);
    let host = sim.start();
    sim.call(host).0.set_identity(key_of(ALICE));
    assert_eq!(sim.edit(host).create_guarded(EntityId::ROOT, "early"), Err(Error::Joining));
    sim.settle(host);
    let avatar = sim.edit(host).create_ephemeral(EntityId::ROOT, "me").unwrap();
    assert_eq!(sim.edit(host).create_guarded(avatar, "hat"), Err(Error::EphemeralParent));
}

#[test]
fn neither_a_tracker_nor_a_load_writes_to_a_guarded_entity() {
    let mut sim = alice_and_bob(7);
    let door = sim.edit(0).create_guarded(EntityId::ROOT, "door").unwrap();
    sim.run_for(ms(10));
    let board = sim.start_tracker(Clock::default());
    sim.tracker(board).0.entity("/door").unwrap();
    sim.run_for(ms(200));
    assert_eq!(sim.tracker(board).0.status(), TrackerStatus::Refused);

    let mut drafts = [dive_core::Draft::new(0, ""), dive_core::Draft::new(0, "door")];
    (drafts[1].id, drafts[1].types) = (Some(door), vec!["loaded".into()]);
    assert_eq!(sim.edit(1).load("/", &drafts).map(|loaded| loaded.added), Ok(0));
    assert_eq!(sim.edit(1).load("/door", &drafts[1..]), Err(Error::Guarded));
    assert_eq!(sim.world(1).entity(door).unwrap().types().count(), 0);
}

#[test]
fn more_signatures_than_one_parcel_may_have_checked_all_arrive() {
    let mut sim = alice_and_bob(8);
    let mut editor = sim.edit(0);
    for _ in 0..5_100 {
        editor.transaction(|editor| editor.create_guarded(EntityId::ROOT, "coin")).unwrap();
    }
    converge(&mut sim);
    assert!(sim.peer(1).counters().dropped(dive_core::DropReason::Busy) > 0);
    assert_eq!(sim.world(1).len(), 5_100);
}
