use dive_core::{Error, NameError, Precision, Vec3};

use super::*;

/// Two peers that share `paths`, and can then no longer hear each other.
fn apart(paths: &[&str]) -> (Sim, Vec<EntityId>) {
    let mut sim = Sim::with_peers(1, 2);
    let ids = paths.iter().map(|path| sim.edit(0).ensure_path(path).unwrap()).collect();
    sim.run_for(ms(10));
    sim.network.partition(&[0], &[1]);
    (sim, ids)
}

fn meet(sim: &mut Sim) -> Vec<String> {
    sim.run_for(ms(10));
    sim.network.heal();
    converge(sim);
    sim.world(0).root().subtree().skip(1).map(|entity| entity.path()).collect()
}

#[test]
fn concurrent_moves_make_no_cycle_and_lose_nothing() {
    let (mut sim, ids) = apart(&["/a", "/b"]);
    sim.edit(0).move_to(ids[0], ids[1], "a").unwrap();
    sim.run_for(ms(5));
    sim.edit(1).move_to(ids[1], ids[0], "b").unwrap();
    assert_eq!(meet(&mut sim), ["/lost+found", "/lost+found/b", "/lost+found/b/a"]);
    sim.edit(0).move_to(ids[1], EntityId::ROOT, "b").unwrap();
    assert_eq!(meet(&mut sim), ["/b", "/b/a"]);
}

#[test]
fn destroying_kills_only_what_the_writer_saw() {
    let (mut sim, ids) = apart(&["/room", "/room/old"]);
    sim.edit(0).destroy(ids[0]).unwrap();
    sim.edit(1).create(ids[0], "new").unwrap();
    sim.edit(1).set_position(ids[1], DVec3::ONE).unwrap();
    assert_eq!(meet(&mut sim), ["/lost+found", "/lost+found/new"]);
}

#[test]
fn ensure_makes_a_new_generation_after_a_death_or_a_move() {
    let (mut sim, ids) = apart(&["/a"]);
    let mut editor = sim.edit(0);
    editor.destroy(ids[0]).unwrap();
    let second = editor.ensure_path("/a").unwrap();
    editor.move_to(second, EntityId::ROOT, "b").unwrap();
    let third = editor.ensure_path("/a").unwrap();
    assert_eq!([ids[0], second, third].map(EntityId::counter), [0, 1, 2]);
    assert_eq!(meet(&mut sim), ["/b", "/a"]);
}

#[test]
fn an_ensure_loses_to_any_edit() {
    let (mut sim, _) = apart(&[]);
    let id = sim.edit(0).ensure_path("/a").unwrap();
    sim.edit(0).move_to(id, EntityId::ROOT, "renamed").unwrap();
    sim.run_for(secs(1));
    assert_eq!(sim.edit(1).ensure_path("/a"), Ok(id));
    assert_eq!(meet(&mut sim), ["/renamed"]);
}

#[test]
fn namesakes_have_paths_that_lead_back_to_them() {
    let (mut sim, _) = apart(&[]);
    let first = sim.edit(0).create(EntityId::ROOT, "ball").unwrap();
    sim.run_for(ms(1));
    let second = sim.edit(1).create(EntityId::ROOT, "ball").unwrap();
    let paths = meet(&mut sim);
    assert_eq!(paths, ["/ball".into(), format!("/ball~{second}")]);
    assert_eq!([0, 1].map(|i| sim.world(1).find(&paths[i]).unwrap().id()), [first, second]);
}

#[test]
fn concurrent_transactions_do_not_interleave_and_other_keys_are_kept() {
    let (mut sim, _) = apart(&[]);
    for (host, keys) in [(0, ["x", "y", "left"]), (1, ["y", "x", "right"])] {
        sim.edit(host).transaction(|editor| {
            for (n, key) in (0..).zip(keys) {
                editor.set_property(EntityId::ROOT, key, &Value::Int(n)).unwrap();
            }
        });
    }
    meet(&mut sim);
    assert_ne!(get(&sim, 0, "x"), get(&sim, 0, "y"));
    assert_eq!(sim.world(0).root().keys().collect::<Vec<_>>(), ["left", "right", "x", "y"]);
}

#[test]
fn everyone_reads_what_the_writer_holds() {
    let (mut sim, ids) = apart(&["/exact", "/rounded"]);
    let pose = Pose::new(
        DVec3::new(0.1, 6_378_137.123_456, -0.0),
        Quat::from_xyzw(0.6132, 0.5962, -0.3311, -0.3986),
    );
    let map =
        [("a".to_string(), Value::List(vec![true.into(), 1.5.into(), vec![0u8, 255].into()]))];
    let value = Value::Map(map.into());
    let mut editor = sim.edit(0);
    editor.set_pose(ids[0], pose).unwrap();
    editor.set_property(ids[0], "v", &value).unwrap();
    editor.set_precision(Precision::TRACKER);
    editor.set_pose(ids[1], pose).unwrap();
    meet(&mut sim);
    let read = |i: usize| sim.world(1).entity(ids[i]).unwrap();
    assert_eq!((read(0).pose(), read(0).property("v")), (pose, Some(value)));
    assert_eq!(read(1).position(), DVec3::new(0.1, 6_378_137.123_5, 0.0));
}

#[test]
fn bad_writes_name_their_fault_and_change_nothing() {
    let (mut sim, ids) = apart(&["/a", "/a/b"]);
    let revision = sim.world(0).revision();
    let mut editor = sim.edit(0);
    assert_eq!(editor.set_position(ids[0], DVec3::NAN), Err(Error::NotFinite));
    assert_eq!(editor.set_scale(ids[0], Vec3::INFINITY), Err(Error::NotFinite));
    let zero = Pose::new(DVec3::ONE, Quat::from_array([0.0; 4]));
    assert_eq!(editor.set_pose(ids[0], zero), Err(Error::ZeroQuaternion));
    assert_eq!(editor.move_to(ids[0], ids[1], "a"), Err(Error::Cycle));
    assert_eq!(editor.destroy(EntityId::ROOT), Err(Error::BuiltIn));
    assert_eq!(editor.destroy(EntityId::new(1 << 62, 5)), Err(Error::NoSuchEntity));
    assert_eq!(editor.create(ids[0], "x/y"), Err(NameError::Slash.into()));
    assert_eq!(editor.ensure_path("/new/\u{1b}[2J"), Err(NameError::Control.into()));
    assert_eq!(editor.ensure_path("/lost+found/x"), Err(NameError::ReservedInPath.into()));
    assert_eq!(sim.world(0).revision(), revision);
}

#[test]
fn a_reader_that_falls_behind_gets_each_change_once() {
    let mut sim = Sim::with_peers(1, 2);
    let ball = sim.edit(0).ensure_path("/ball").unwrap();
    sim.run_for(ms(1));
    assert_eq!(sim.next_event(1), Some(Event::Added(ball)));
    for n in 0..100 {
        sim.edit(0).set_position(ball, DVec3::splat(n.into())).unwrap();
        let spark = sim.edit(0).create(ball, "spark").unwrap();
        sim.run_for(ms(1));
        sim.edit(0).destroy(spark).unwrap();
        sim.run_for(ms(1));
    }
    assert_eq!([(); 2].map(|()| sim.next_event(1)), [Some(Event::Posed(ball)), None]);
}

#[test]
fn a_very_deep_chain_arrives_and_can_be_destroyed() {
    let mut sim = Sim::with_peers(1, 1);
    let deepest = sim.edit(0).ensure_path(&"/link".repeat(50_000)).unwrap();
    sim.run_for(secs(2));
    let joiner = sim.start();
    sim.settle(joiner);
    assert_eq!(sim.world(joiner).entity(deepest).unwrap().lineage().count(), 50_001);
    assert_eq!(std::iter::from_fn(|| sim.next_event(joiner)).count(), 50_000);
    let top = sim.world(0).find("link").unwrap().id();
    sim.edit(0).destroy(top).unwrap();
    sim.run_for(ms(500));
    assert!(sim.world(joiner).is_empty());
}

#[test]
fn a_refused_pose_does_not_hold_back_the_rest_of_its_batch() {
    let mut sim = Sim::with_peers(20, 2);
    let mut ids = grow(&mut sim, 0, 100);
    sim.edit(0).destroy(ids[50]).unwrap();
    ids.swap(3, 90);
    ids.insert(70, EntityId::LOST_AND_FOUND);
    ids.push(EntityId::ROOT);
    let at = |n: usize| DVec3::splat(if n == 80 { f64::NAN } else { n as f64 + 1_000.0 });
    let poses = ids.iter().enumerate().map(|(n, &id)| (id, Pose::new(at(n), Quat::IDENTITY)));
    assert_eq!(sim.edit(0).set_poses(poses), Err(dive_core::Error::NoSuchEntity));
    converge(&mut sim);
    for (n, &id) in ids.iter().enumerate() {
        let moved = sim.world(1).entity(id).is_some_and(|entity| entity.position() == at(n));
        assert_eq!(moved, ![50, 70, 80].contains(&n), "{n}");
    }
}
