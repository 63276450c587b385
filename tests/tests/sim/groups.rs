use dive_core::{Aura, Bounds, DropReason, Duration, Error, FlushStatus, Grid};
use dive_tests::sim::crowd::Crowd;

use super::*;

fn build(sim: &mut Sim, host: Host, paths: &[&str], groups: &[(&str, &str)]) {
    let mut editor = sim.edit(host);
    for path in paths {
        editor.ensure_path(path).unwrap();
    }
    for (path, name) in groups {
        let id = editor.ensure_path(path).unwrap();
        editor.set_group(id, name, None).unwrap();
    }
    sim.run_for(secs(2));
}

fn id(sim: &Sim, host: Host, path: &str) -> EntityId {
    sim.world(host).find(path).unwrap().id()
}

/// Two rooms, with a table in the first, at a peer that holds everything.
fn two_rooms(seed: u64) -> Sim {
    let mut sim = Sim::with_peers(seed, 1);
    build(&mut sim, 0, &["/east/table/cup", "/west"], &[("/east", "east"), ("/west", "west")]);
    sim
}

/// Figures 5 and 6 of the DIVE paper: G4 is on two branches, and a peer joins G2 alone.
#[test]
fn a_peer_replicates_the_branches_whose_groups_it_has_joined() {
    let mut sim = Sim::with_peers(1, 1);
    let tree = ["/plain/leaf", "/a/leaf", "/a/b/leaf", "/a/c/leaf", "/d/leaf"];
    build(&mut sim, 0, &tree, &[("/a", "G2"), ("/a/b", "G3"), ("/a/c", "G4"), ("/d", "G4")]);
    let peer = start_in(&mut sim, &["G2"]);
    assert_eq!(paths(&sim, peer), ["/plain", "/plain/leaf", "/a", "/a/leaf", "/a/b", "/a/c", "/d"]);
    let stubs: Vec<_> =
        sim.world(peer).root().subtree().filter(|e| e.is_stub()).map(|e| e.path()).collect();
    assert_eq!(stubs, ["/a/b", "/a/c", "/d"]);

    let tape = record(&mut sim);
    for (path, heard) in tree.into_iter().zip([true, true, false, false, false]) {
        let leaf = id(&sim, 0, path);
        sim.edit(0).set_position(leaf, DVec3::ONE).unwrap();
        sim.run_for(ms(1));
        assert_eq!(tape.take().iter().any(|packet| packet.2 == Class::Update), heard, "{path}");
    }
    sim.call(peer).0.join_group(GroupId::named("G4"));
    sim.run_for(ms(50));
    assert!(
        ["/a/c/leaf", "/d/leaf"]
            .iter()
            .all(|path| sim.world(peer).find(path).unwrap().position() == DVec3::ONE)
    );
}

#[test]
fn leaving_hides_and_frees_and_destroying_removes() {
    let mut sim = two_rooms(2);
    let peer = start_in(&mut sim, &["east"]);
    let (table, cup) = (id(&sim, 0, "/east/table"), id(&sim, 0, "/east/table/cup"));
    sim.edit(0).set_property(cup, "model", &vec![1u8; 1 << 20].into()).unwrap();
    sim.run_for(secs(1));
    events(&mut sim, peer);
    sim.call(peer).0.leave_group(GroupId::named("east"));
    assert_eq!(events(&mut sim, peer), [Event::Hidden(cup), Event::Hidden(table)]);
    sim.run_for(secs(5));
    assert!(sim.peer(peer).memory() < 100_000 && !sim.listens(peer, GroupId::named("east")));

    let east = id(&sim, peer, "/east");
    assert_eq!(sim.edit(peer).destroy(east), Err(Error::NotJoined));
    assert_eq!(sim.edit(peer).create(east, "chair"), Err(Error::NotJoined));
    sim.edit(0).destroy(east).unwrap();
    sim.run_for(secs(1));
    assert_eq!(events(&mut sim, peer), [Event::Removed(east)]);
    assert!(sim.world(peer).is_destroyed(cup));
}

#[test]
fn a_moved_subtree_appears_whole_leaves_no_ghost_and_keeps_concurrent_writes() {
    let mut sim = two_rooms(3);
    let (east, west) = (start_in(&mut sim, &["east"]), start_in(&mut sim, &["west"]));
    let (table, cup, room) =
        (id(&sim, 0, "/east/table"), id(&sim, 0, "/east/table/cup"), id(&sim, 0, "/west"));
    sim.network.blocked.extend([(east, 0), (east, west)]);
    sim.edit(east).set_property(cup, "full", &true.into()).unwrap();
    sim.edit(east).create(table, "plate").unwrap();
    sim.run_for(ms(5));
    sim.edit(0).move_to(table, room, "table").unwrap();
    sim.run_until((ms(1), ms(5)), |sim| sim.world(west).entity(table).is_some()).unwrap();
    assert!(sim.world(west).entity(cup).is_some());

    // The late writer is all that is left of the old group, and nobody is in both.
    sim.run_until((ms(10), secs(10)), |sim| sim.world(east).entity(table).is_none()).unwrap();
    sim.crash(0);
    sim.network.heal();
    sim.run_for(secs(10));
    assert_eq!(paths(&sim, east), ["/east", "/west"]);
    assert_eq!(
        paths(&sim, west),
        ["/east", "/west", "/west/table", "/west/table/cup", "/west/table/plate"]
    );
    assert_eq!(sim.world(west).entity(cup).unwrap().property("full"), Some(true.into()));
    assert!(!sim.listens(east, GroupId::named("west")));
}

#[test]
fn leaving_a_group_does_not_discard_the_only_copy() {
    let mut sim = two_rooms(4);
    sim.call(0).0.leave_group(GroupId::named("east"));
    sim.run_for(secs(100));
    assert_eq!(paths(&sim, 0), ["/east", "/west"]);
    let peer = start_in(&mut sim, &["east"]);
    assert!(sim.world(peer).find("/east/table/cup").is_some());
    sim.run_for(secs(2));
    assert!(!sim.listens(0, GroupId::named("east")));
}

#[test]
fn a_write_that_moves_into_a_group_during_its_hand_over_is_handed_over_too() {
    let mut sim = two_rooms(14);
    build(&mut sim, 0, &["/west/chair"], &[]);
    let (mover, heir) = (0, start_in(&mut sim, &["west"]));
    let (leaver, author) = (start_in(&mut sim, &["east", "west"]), start_in(&mut sim, &["east"]));
    let (cup, west) = (id(&sim, 0, "/east/table/cup"), id(&sim, 0, "/west"));
    // Only the leaver hears the write. It hears of the move from the new group alone.
    sim.network.filter = Box::new(move |packet| match packet.header.class {
        Class::Confirm | Class::Digest => false,
        _ if packet.from == author => packet.to == leaver,
        _ => packet.from != mover || packet.header.group != GroupId::named("east"),
    });
    sim.edit(author).set_property(cup, "full", &true.into()).unwrap();
    sim.run_for(ms(1));
    sim.crash(author);
    sim.call(leaver).0.leave_group(GroupId::named("west"));
    sim.run_for(ms(500));
    sim.edit(mover).move_to(cup, west, "cup").unwrap();
    sim.run_for(ms(1));
    sim.crash(mover);
    sim.network.filter = Box::new(|_| true);
    sim.run_for(secs(10));
    assert_eq!(sim.world(heir).entity(cup).unwrap().property("full"), Some(true.into()));
}

#[test]
fn a_leaver_hands_over_a_confirmed_write_that_changes_group_before_its_flush_or_during_it() {
    for head_start in [ms(10), Duration::ZERO] {
        let mut sim = two_rooms(15);
        let leaver = start_in(&mut sim, &["east", "west"]);
        let author = start_in(&mut sim, &["east"]);
        let (cup, west) = (id(&sim, 0, "/east/table/cup"), id(&sim, 0, "/west"));
        sim.network.partition(&[author], &[0]);
        sim.edit(author).set_property(cup, "full", &true.into()).unwrap();
        assert_eq!(sim.flush(author, secs(1), true), FlushStatus::Confirmed);
        sim.crash(author);
        sim.edit(0).move_to(cup, west, "cup").unwrap();
        sim.run_for(head_start);
        assert_eq!(sim.flush(leaver, secs(1), true), FlushStatus::Confirmed);
        sim.crash(leaver);
        let full = sim.world(0).entity(cup).unwrap().property("full");
        assert_eq!(full, Some(true.into()), "{head_start:?}");
    }
}

#[test]
fn an_orphan_in_a_group_with_no_carrier_reaches_later_peers() {
    let mut sim = two_rooms(1);
    let heir = sim.start();
    sim.settle(heir);
    sim.run_for(secs(2));
    let (east, table) = (id(&sim, 0, "/east"), id(&sim, 0, "/east/table"));
    sim.network.loss = 1.0;
    let plate = sim.edit(0).create(table, "plate").unwrap();
    sim.run_for(Duration::ZERO);
    sim.network.loss = 0.0;
    let crumb = sim.edit(0).create(plate, "crumb").unwrap();
    sim.run_for(Duration::ZERO);
    sim.crash(0);
    sim.edit(heir).clear_group(east).unwrap();
    sim.run_for(secs(120));
    let late = sim.start();
    sim.run_for(secs(30));
    assert_eq!([heir, late].map(|host| id(&sim, host, "/lost+found/crumb")), [crumb; 2]);
}

#[test]
fn a_flush_covers_a_move_into_a_group_that_the_writer_has_not_joined() {
    let mut sim = two_rooms(5);
    let writer = start_in(&mut sim, &[]);
    sim.network.loss = 0.3;
    let (ball, west) = (sim.edit(writer).ensure_path("/ball/spot").unwrap(), id(&sim, 0, "/west"));
    sim.edit(writer).move_to(ball, west, "spot").unwrap();
    assert!(sim.world(writer).entity(ball).is_none());
    assert_eq!(sim.flush(writer, secs(5), true), FlushStatus::Confirmed);
    assert!(sim.world(0).find("/west/spot").is_some());
}

#[test]
fn traffic_for_a_group_that_is_not_joined_is_dropped_unopened() {
    let mut sim = two_rooms(6);
    let (member, outsider) = (start_in(&mut sim, &["east"]), start_in(&mut sim, &[]));
    let (tape, cup) = (record(&mut sim), id(&sim, member, "/east/table/cup"));
    sim.edit(member).set_position(cup, DVec3::ONE).unwrap();
    sim.run_for(ms(0));
    let mut update = tape.take().remove(0).3;
    *update.last_mut().unwrap() ^= 1;
    sim.inject(member, outsider, &update);
    sim.run_for(ms(0));
    let dropped = [DropReason::NotJoined, DropReason::Unauthentic]
        .map(|why| sim.peer(outsider).counters().dropped(why));
    assert_eq!(dropped, [1, 0]);
}

#[test]
fn ten_thousand_groups_work_over_thousands_of_addresses() {
    let mut sim = Sim::with_peers(7, 1);
    for n in 0..10_000 {
        let mut editor = sim.edit(0);
        let room = editor.create(EntityId::ROOT, &n.to_string()).unwrap();
        editor.set_group(room, &n.to_string(), None).unwrap();
        editor.create(room, "thing").unwrap();
    }
    sim.run_for(secs(5));
    let joiner = sim.start();
    sim.settle(joiner);
    assert_eq!(sim.world(joiner).len(), 20_000);
    let channel = |group| sim.config.ticket.channel(group);
    let channels: std::collections::BTreeSet<_> =
        sim.world(joiner).entities().map(|e| channel(e.group())).collect();
    assert!(channels.len() > 4_096);
    assert!(
        (0..10_000).all(|n| channel(GroupId::named(&n.to_string())) != channel(GroupId::WORLD))
    );
}

#[test]
fn an_aura_joins_what_it_meets_and_leaves_only_further_out() {
    let mut sim = two_rooms(8);
    let east = id(&sim, 0, "/east");
    sim.edit(0).set_group(east, "east", Some(Bounds::new(DVec3::ZERO, DVec3::ONE))).unwrap();
    sim.edit(0).set_position(east, DVec3::X * 100.0).unwrap();
    let peer = start_in(&mut sim, &[]);
    let sees_from = |sim: &mut Sim, x: f64| {
        sim.call(peer).0.set_aura(Aura::new(DVec3::X * x, 10.0).ok());
        sim.run_for(ms(100));
        sim.world(peer).find("/east/table").is_some()
    };
    let seen = [80.0, 88.0, 91.0, 88.0, 86.0, 88.0, 111.0].map(|x| sees_from(&mut sim, x));
    assert_eq!(seen, [false, false, true, true, false, false, true]);
    sim.edit(0).set_position(east, DVec3::ZERO).unwrap();
    assert!(!sees_from(&mut sim, 111.0));
}

#[test]
fn a_grid_hands_entities_from_cell_to_cell_without_a_flicker() {
    for (ephemeral, trodden) in [(false, false), (true, false), (false, true), (true, true)] {
        let mut sim = Sim::with_peers(9, 1);
        let grid = Grid::new(sim.edit(0).ensure_path("/ground").unwrap(), 10.0).unwrap();
        for x in (0..10).filter(|_| trodden) {
            grid.cell(&mut sim.edit(0), DVec3::new(f64::from(x) * 10.0, 0.0, 5.0)).unwrap();
        }
        let [mover, near, far] = [(); 3].map(|()| start_in(&mut sim, &[]));
        sim.call(near).0.set_aura(Aura::new(DVec3::X * 50.0, 60.0).ok());
        sim.call(far).0.set_aura(Aura::new(DVec3::new(5.0, 0.0, 5.0), 1.0).ok());
        let cell = grid.cell(&mut sim.edit(mover), DVec3::ONE).unwrap();
        let mut editor = sim.edit(mover);
        let id =
            if ephemeral { editor.create_ephemeral(cell, "it") } else { editor.create(cell, "it") }
                .unwrap();
        let hat = editor.create(id, "hat").unwrap();
        sim.run_for(secs(2));
        [near, far].into_iter().for_each(|host| drop(events(&mut sim, host)));
        sim.network.jitter = ms(2);
        for step in 1..=900 {
            let pose = Pose::new(DVec3::new(f64::from(step) / 10.0, 0.0, 5.0), Quat::IDENTITY);
            grid.place(&mut sim.edit(mover), id, pose).unwrap();
            for _ in 0..10 {
                sim.run_for(ms(1));
                let mut told = events(&mut sim, near);
                told.retain(|event| [id, hat].contains(&event.id()));
                assert!(
                    told.iter().all(|event| matches!(event, Event::Posed(_) | Event::Moved(_))),
                    "{told:?}"
                );
            }
            assert_eq!(sim.world(near).entity(id).map(|it| it.pose()), Some(pose), "step {step}");
        }
        assert_eq!(sim.world(near).entity(id).unwrap().path(), "/ground/1,0/8,0/it");
        assert!(
            events(&mut sim, far).contains(&Event::Hidden(id))
                && sim.world(far).entity(id).is_none()
        );
    }
}

#[test]
fn a_walker_costs_the_same_in_a_crowd_five_times_the_size() {
    let [small, large] = [100, 500].map(|peers| {
        let mut crowd = Crowd::gather(peers, true);
        let cost = crowd.measure(secs(5));
        crowd.converge().unwrap();
        cost
    });
    assert!(large.steady < small.steady * 1.5, "{small:?} {large:?}");
}

#[test]
fn a_group_whose_maker_leaves_at_once_is_confirmed_and_can_be_joined() {
    for pause in [0, 1, 2, 5, 50] {
        let mut sim = Sim::with_peers(10, 2);
        let mut editor = sim.edit(1);
        let hall = editor.ensure_path("/hall").unwrap();
        editor.set_group(hall, "inside", None).unwrap();
        editor.create(hall, "door").unwrap();
        sim.run_for(dive_core::Duration::from_micros(pause * 200));
        assert_eq!(sim.flush(1, secs(2), true), FlushStatus::Confirmed, "{pause}");
        sim.crash(1);
        let joiner = start_in(&mut sim, &["inside"]);
        assert_eq!(paths(&sim, joiner), ["/hall", "/hall/door"], "{pause}");
    }
}

#[test]
fn an_aura_meets_bounds_that_move_by_dead_reckoning() {
    // Each start puts the meeting at another time between two written poses.
    for start in [100.0, 110.0, 120.0] {
        let mut sim = Sim::with_peers(11, 1);
        let train = sim.edit(0).ensure_path("/train").unwrap();
        let bounds = Bounds::new(DVec3::NEG_ONE, DVec3::ONE);
        sim.edit(0).set_group(train, "train", Some(bounds)).unwrap();
        sim.edit(0).set_position(train, DVec3::X * start).unwrap();
        sim.edit(0).set_tolerance(train, dive_core::Tolerance::new(0.01, 1.0)).unwrap();
        let watcher = start_in(&mut sim, &[]);
        sim.call(watcher).0.set_aura(Some(Aura::new(DVec3::ZERO, 10.0).unwrap()));
        let mut x = start;
        while x > 8.0 {
            x -= 0.2;
            sim.edit(0).set_position(train, DVec3::X * x).unwrap();
            sim.run_for(ms(10));
            assert!(x < 20.0 || !sim.world(watcher).is_joined(GroupId::named("train")));
        }
        assert!(sim.world(watcher).is_joined(GroupId::named("train")), "{start}");
    }
}

#[test]
fn a_peer_that_joins_every_group_lets_go_of_those_that_have_ended() {
    let mut sim = Sim::with_peers(12, 2);
    build(&mut sim, 0, &["/kept"], &[("/kept", "kept")]);
    let names: Vec<_> = (0..50).map(|n| format!("room{n}")).collect();
    for name in &names {
        let mut editor = sim.edit(0);
        let room = editor.create(EntityId::ROOT, name).unwrap();
        editor.set_group(room, name, None).unwrap();
        editor.create(room, "chair").unwrap();
        sim.run_for(ms(100));
        assert!(sim.listens(1, GroupId::named(name)));
        sim.edit(0).destroy(room).unwrap();
    }
    sim.run_for(secs(65));
    assert_eq!(names.iter().filter(|name| sim.listens(1, GroupId::named(name))).count(), 0);
    assert!(sim.listens(1, GroupId::named("kept")));
    assert_eq!(sim.flush(0, secs(1), false), FlushStatus::Confirmed);

    build(&mut sim, 0, &["/again/chair"], &[("/again", "room0")]);
    assert_eq!(paths(&sim, 1), ["/kept", "/again", "/again/chair"]);
}
