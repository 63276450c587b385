use dive_core::{Error, FlushStatus, Frame};

use super::*;

fn with_avatar(seed: u64) -> (Sim, EntityId) {
    let mut sim = Sim::with_peers(seed, 3);
    let avatar = sim.edit(1).create_ephemeral(EntityId::ROOT, "avatar").unwrap();
    sim.edit(1).create(avatar, "hat").unwrap();
    sim.run_for(ms(10));
    events(&mut sim, 2);
    (sim, avatar)
}

fn present(sim: &Sim, host: Host) -> Vec<EntityId> {
    sim.world(host).present().map(|entity| entity.id()).collect()
}

#[test]
fn an_ephemeral_entity_goes_when_its_owner_leaves() {
    let (mut sim, avatar) = with_avatar(1);
    assert_eq!(present(&sim, 2), [avatar]);
    assert_eq!(sim.flush(1, secs(1), true), FlushStatus::Confirmed);
    sim.crash(1);
    sim.run_for(ms(1));
    assert_eq!(events(&mut sim, 2).last(), Some(&Event::Removed(avatar)));
    assert!(sim.world(2).is_empty());
}

#[test]
fn an_ephemeral_entity_is_hidden_while_its_owner_is_silent() {
    let (mut sim, avatar) = with_avatar(2);
    sim.run_for(secs(30));
    assert_eq!(events(&mut sim, 2), []);
    sim.network.partition(&[1], &[0, 2]);
    sim.edit(1).set_position(avatar, DVec3::ONE).unwrap();
    sim.run_for(secs(6));
    assert_eq!(events(&mut sim, 2).last(), Some(&Event::Hidden(avatar)));
    sim.network.heal();
    sim.run_for(secs(2));
    assert_eq!(paths(&sim, 2), ["/avatar", "/avatar/hat"]);
    assert_eq!(sim.world(2).entity(avatar).unwrap().position(), DVec3::ONE);
}

#[test]
fn a_joiner_gets_ephemeral_entities_from_their_owner_and_nobody_else() {
    let (mut sim, avatar) = with_avatar(3);
    sim.run_for(secs(20));
    let joiner = sim.start();
    sim.settle(joiner);
    assert_eq!(present(&sim, joiner), [avatar]);
    // The owner has just answered a joiner, and so makes the next one wait.
    let second = sim.start();
    sim.settle(second);
    assert_eq!(present(&sim, second), [avatar]);
    sim.crash(1);
    let late = sim.start();
    sim.settle(late);
    assert_eq!((present(&sim, 0), present(&sim, late)), (vec![avatar], vec![]));
}

#[test]
fn a_missed_death_leaves_no_ghost() {
    let (mut sim, avatar) = with_avatar(4);
    sim.network.filter =
        Box::new(|packet| !matches!(packet.header.class, Class::Update | Class::Repair));
    let hat = sim.world(1).entity(avatar).unwrap().child("hat").unwrap().id();
    sim.edit(1).destroy(hat).unwrap();
    sim.run_for(secs(15));
    sim.network.filter = Box::new(|_| true);
    sim.run_for(secs(3));
    assert_eq!(paths(&sim, 2), ["/avatar"]);
}

#[test]
fn only_the_owner_writes_and_nothing_lasting_goes_under_it() {
    let (mut sim, avatar) = with_avatar(5);
    assert_eq!(sim.edit(2).set_position(avatar, DVec3::ONE), Err(Error::NotOwner));
    assert_eq!(sim.edit(2).destroy(avatar), Err(Error::NotOwner));
    assert_eq!(sim.edit(2).create(avatar, "flea"), Err(Error::NotOwner));
    let ball = sim.edit(1).ensure_path("/ball").unwrap();
    assert_eq!(sim.edit(1).move_to(ball, avatar, "ball"), Err(Error::EphemeralParent));
}

#[test]
fn a_pose_has_an_age_and_is_invalid_from_an_occlusion_to_the_next_pose() {
    let (mut sim, avatar) = with_avatar(6);
    let look = |sim: &mut Sim| {
        sim.run_for(ms(200));
        let (peer, now) = sim.call(2);
        let seen = peer
            .world()
            .entity(avatar)
            .unwrap()
            .locate(peer.world_time_at(now).unwrap(), Frame::World)
            .unwrap();
        (seen.valid, seen.age.map(|age| (age.as_micros() + 500) / 1_000))
    };
    assert_eq!(look(&mut sim), (true, None));
    sim.edit(1).set_position(avatar, DVec3::ONE).unwrap();
    sim.edit(1).occlude(avatar).unwrap();
    assert_eq!([look(&mut sim), look(&mut sim)], [(false, Some(200)), (false, Some(400))]);
    sim.edit(1).occlude(avatar).unwrap();
    sim.edit(1).set_position(avatar, DVec3::ONE).unwrap();
    assert_eq!(look(&mut sim), (true, Some(200)));
}

#[test]
fn ordinary_loss_does_not_make_an_owner_send_everything_again() {
    let (mut sim, avatar) = with_avatar(7);
    sim.run_for(secs(2));
    let before = sim.sent(Class::Refresh);
    sim.network.loss = 0.05;
    for step in 0..600 {
        sim.edit(1).set_position(avatar, DVec3::splat(step.into())).unwrap();
        sim.run_for(ms(100));
    }
    assert_eq!(sim.sent(Class::Refresh), before);
}

#[test]
fn a_member_that_has_just_left_does_not_repair_an_avatar_away() {
    let mut sim = Sim::with_peers(9, 3);
    let room = sim.edit(0).ensure_path("/room").unwrap();
    sim.edit(0).set_group(room, "room", None).unwrap();
    let avatar = sim.edit(0).create_ephemeral(room, "me").unwrap();
    sim.run_for(secs(5));
    sim.call(2).0.leave_group(GroupId::named("room"));
    // The watcher misses the last step, and the owner misses its first request.
    let mut to_lose = vec![(1, Class::Update), (0, Class::Request)];
    sim.network.filter = Box::new(move |packet| {
        let lost = to_lose.iter().position(|&lost| lost == (packet.to, packet.header.class));
        lost.map(|at| to_lose.remove(at)).is_none()
    });
    sim.edit(0).set_position(avatar, DVec3::X).unwrap();
    sim.run_for(ms(100));
    assert_eq!(sim.world(1).entity(avatar).unwrap().position(), DVec3::X);
}

#[test]
fn an_avatar_that_comes_back_into_view_is_whole_although_its_leaving_was_heard_late() {
    let mut sim = Sim::with_peers(10, 2);
    let [near, far] = ["near", "far"].map(|name| {
        let room = sim.edit(0).ensure(EntityId::ROOT, name).unwrap();
        sim.edit(0).set_group(room, name, None).unwrap();
        room
    });
    let avatar = sim.edit(0).create_ephemeral(near, "me").unwrap();
    sim.call(1).0.leave_group(GroupId::named("far"));
    sim.run_for(secs(5));
    let held = Rc::new(RefCell::new(Vec::new()));
    let holder = held.clone();
    sim.network.filter = Box::new(move |packet| {
        if packet.header.class == Class::Update {
            holder.borrow_mut().push(packet.bytes.to_vec());
        }
        false
    });
    for room in [far, near] {
        sim.edit(0).move_to(avatar, room, "me").unwrap();
        sim.run_for(ms(5));
    }
    sim.edit(0).set_property(avatar, "mood", &"glad".into()).unwrap();
    sim.run_for(ms(5));
    let [leaving, returning, mood] = held.take().try_into().unwrap();
    sim.network.filter = Box::new(|_| true);
    [mood, leaving, returning].iter().for_each(|update| sim.inject(0, 1, update));
    sim.run_for(secs(3));
    assert_eq!(sim.world(1).entity(avatar).unwrap().property("mood"), Some("glad".into()));
}

/// Two peers in two rooms, and an avatar of the first peer's in the far one.
fn with_rooms(seed: u64) -> (Sim, EntityId, [EntityId; 2]) {
    let mut sim = Sim::with_peers(seed, 2);
    let rooms = ["near", "far"].map(|name| {
        let room = sim.edit(0).ensure(EntityId::ROOT, name).unwrap();
        sim.edit(0).set_group(room, name, None).unwrap();
        room
    });
    let avatar = sim.edit(0).create_ephemeral(rooms[1], "me").unwrap();
    sim.run_for(secs(5));
    (sim, avatar, rooms)
}

fn cheer(sim: &mut Sim, avatar: EntityId) {
    sim.edit(0).set_property(avatar, "mood", &"glad".into()).unwrap();
    sim.run_for(ms(5));
}

fn is_seen_glad(sim: &Sim, avatar: EntityId) -> bool {
    sim.world(1).entity(avatar).unwrap().property("mood") == Some("glad".into())
}

#[test]
fn an_avatar_that_moved_while_its_owner_was_silent_comes_back_whole() {
    for silence in [6, 24] {
        let (mut sim, avatar, [_, far]) = with_rooms(11);
        cheer(&mut sim, avatar);
        sim.run_for(secs(2));
        sim.network.partition(&[0], &[1]);
        sim.run_for(secs(silence));
        sim.edit(0).move_to(avatar, far, "myself").unwrap();
        sim.run_for(ms(5));
        sim.network.heal();
        sim.run_for(secs(10));
        assert!(is_seen_glad(&sim, avatar), "after {silence} s");
    }
}

#[test]
fn an_avatar_is_whole_in_a_group_that_is_joined_again_although_a_refresh_was_lost() {
    let (mut sim, avatar, [_, far]) = with_rooms(12);
    cheer(&mut sim, avatar);
    sim.network.filter = Box::new(|packet| packet.header.class != Class::Refresh);
    sim.call(1).0.leave_group(GroupId::named("far"));
    sim.run_for(ms(5));
    sim.call(1).0.join_group(GroupId::named("far"));
    sim.edit(0).move_to(avatar, far, "myself").unwrap();
    sim.run_for(ms(100));
    sim.network.filter = Box::new(|_| true);
    sim.run_for(secs(10));
    assert!(is_seen_glad(&sim, avatar));
}

#[test]
fn an_avatar_is_whole_although_it_was_forgotten_in_its_old_group_before_its_move_was_heard() {
    // It is forgotten on leaving that group, or else on the owner's last lease there.
    let whole = [true, false].map(|leaves| {
        let (mut sim, avatar, [near, _]) = with_rooms(13);
        sim.network.filter = Box::new(|_| false);
        sim.edit(0).move_to(avatar, near, "me").unwrap();
        sim.run_for(ms(5));
        sim.network.filter = Box::new(|packet| packet.header.class != Class::Request);
        cheer(&mut sim, avatar);
        if leaves {
            sim.call(1).0.leave_group(GroupId::named("far"));
        }
        sim.run_until((ms(1), secs(1)), |sim| sim.world(1).entity(avatar).is_none()).unwrap();
        sim.network.filter = Box::new(|_| true);
        sim.run_for(secs(10));
        is_seen_glad(&sim, avatar)
    });
    assert_eq!(whole, [true; 2]);
}

#[test]
fn an_avatar_is_not_sent_by_a_member_in_place_of_unsent_writes_that_died() {
    let mut sim = Sim::with_peers(14, 2);
    let held = Rc::new(RefCell::new(Vec::new()));
    let holder = held.clone();
    sim.network.filter = Box::new(move |packet| {
        if packet.header.class == Class::Update {
            holder.borrow_mut().push(packet.bytes.to_vec());
        }
        packet.from == 1
    });
    let avatar = sim.edit(0).create_ephemeral(EntityId::ROOT, "me").unwrap();
    cheer(&mut sim, avatar);
    sim.edit(0).destroy(avatar).unwrap();
    sim.run_for(ms(5));
    // The avatar arrives before the moth's writes are sent, and takes its row.
    sim.inject(0, 1, &held.take()[0]);
    let moth = sim.edit(1).create(EntityId::ROOT, "moth").unwrap();
    sim.edit(1).set_property(moth, "mood", &"sad".into()).unwrap();
    sim.edit(1).destroy(moth).unwrap();
    events(&mut sim, 1);
    let applied = sim.peer(0).counters().writes_applied;
    sim.run_for(ms(5));
    assert!(is_seen_glad(&sim, avatar) && sim.world(0).entity(avatar).is_none());
    assert_eq!(sim.peer(0).counters().writes_applied, applied + 1, "only the moth's death");
}
