use dive_core::{Draft, Error, Loaded, NameError, Precision, Vec3};

use super::*;

/// `/room` with two balls and a lamp that refers to the second, and `/hall`, which has a group.
fn scene() -> Vec<Draft> {
    let places = [(0, ""), (0, "room"), (1, "lamp"), (1, "ball"), (1, "ball"), (0, "hall")];
    let mut drafts = Vec::from(places.map(|(parent, name)| Draft::new(parent, name)));
    drafts.push(Draft::new(5, "statue"));
    drafts[0].properties.insert("title".into(), "home".into());
    drafts[2].properties.insert("watts".into(), 40.into());
    drafts[2].properties.insert("aim".into(), Value::reference(Draft::placeholder(4)));
    drafts[2].types.push("light".into());
    drafts[3].transform.pose = Pose::new(DVec3::splat(0.123_456_789), Quat::from_rotation_y(1.0));
    drafts[4].transform.scale = Vec3::splat(2.0);
    drafts[4].id = Some(Draft::placeholder(4));
    drafts[5].group = Some(("hall".into(), None));
    drafts[6].properties.insert("mesh".into(), vec![7_u8; 200_000].into());
    drafts
}

fn counts(loaded: Loaded) -> [usize; 3] {
    [loaded.added, loaded.skipped, loaded.stale]
}

fn load(sim: &mut Sim, host: Host) -> Loaded {
    sim.edit(host).load("/", &scene()).unwrap()
}

fn id(sim: &Sim, host: Host, path: &str) -> EntityId {
    sim.world(host).find(path).unwrap().id()
}

fn names(sim: &Sim, host: Host) -> Vec<&str> {
    sim.world(host).root().subtree().skip(1).map(|entity| entity.name()).collect()
}

/// The world as a file would hold it.
fn save(sim: &Sim, host: Host) -> Vec<Draft> {
    let entities: Vec<_> = sim.world(host).root().subtree().collect();
    let index = |id| entities.iter().position(|entity| entity.id() == id).unwrap();
    let drafts = entities.iter().map(|entity| {
        let parent = entity.parent().map_or(0, |parent| index(parent.id()));
        let mut draft = Draft::new(parent, entity.name());
        draft.id = Some(entity.id());
        draft.properties = entity.properties().map(|(key, value)| (key.into(), value)).collect();
        draft
    });
    drafts.collect()
}

#[test]
fn peers_that_load_at_once_or_halfway_make_one_scene() {
    for seed in 0..20 {
        let mut sim = Sim::with_peers(seed, 3);
        sim.network.loss = 0.3;
        sim.edit(1).set_precision(Precision::TRACKER);
        assert_eq!(counts(load(&mut sim, 0)), [6, 0, 0]);
        sim.run_for(ms(seed % 4));
        load(&mut sim, 1);
        converge(&mut sim);
        assert_eq!(names(&sim, 2), ["room", "lamp", "ball", "ball", "hall", "statue"]);
        let find = |path| sim.world(2).find(path).unwrap();
        let second = find("/room").children().last().unwrap();
        assert_eq!(find("/room/lamp").property("aim"), Some(Value::reference(second.id())));
        assert_eq!(find("/room/ball").transform(), scene()[3].transform);
        assert_eq!(second.scale(), Vec3::splat(2.0));
        assert_eq!(find("/hall/statue").group(), GroupId::named("hall"));
        assert_eq!(find("/hall/statue").property("mesh"), Some(vec![7_u8; 200_000].into()));
        assert_eq!(get(&sim, 2, "title"), Some("home".into()));
    }
}

#[test]
fn loading_again_undoes_nothing_wherever_it_happens() {
    let mut sim = Sim::with_peers(1, 2);
    sim.network.partition(&[0], &[1]);
    load(&mut sim, 0);
    let [room, lamp, ball, hall, statue] =
        ["/room", "/room/lamp", "/room/ball", "/hall", "/hall/statue"].map(|at| id(&sim, 0, at));
    let mut editor = sim.edit(0);
    editor.set_property(lamp, "watts", &1.into()).unwrap();
    editor.remove_property(lamp, "aim").unwrap();
    editor.remove_type(lamp, "light").unwrap();
    editor.destroy(ball).unwrap();
    editor.move_to(statue, room, "bust").unwrap();
    editor.clear_group(hall).unwrap();
    let (edited, revision) = (save(&sim, 0), sim.world(0).revision());
    assert_eq!(counts(load(&mut sim, 0)), [0, 2, 0]);
    assert_eq!(sim.world(0).revision(), revision);

    // One loads later without having heard of the edits, and one before it has joined.
    sim.run_for(secs(5));
    load(&mut sim, 1);
    sim.network.heal();
    let joiner = sim.start();
    load(&mut sim, joiner);
    converge(&mut sim);
    for host in 0..3 {
        assert_eq!(save(&sim, host), edited);
        assert!(!sim.world(host).entity(lamp).unwrap().has_type("light"));
        assert_eq!(sim.world(host).entity(hall).unwrap().carried_group(), None);
    }
}

#[test]
fn a_destroyed_place_stays_gone_until_it_is_made_anew() {
    let mut sim = Sim::with_peers(1, 1);
    assert_eq!(sim.edit(0).load("/a/b", &scene()).unwrap().added, 8);
    let a = id(&sim, 0, "/a");
    sim.run_for(secs(2));
    sim.edit(0).destroy(a).unwrap();
    assert_eq!(sim.edit(0).load("/a/b", &scene()).map(counts), Ok([0, 8, 0]));
    sim.edit(0).ensure_path("/a").unwrap();
    assert_eq!(sim.edit(0).load("/a/b", &scene()).unwrap().added, 7);
}

#[test]
fn a_load_shares_what_was_ensured_and_adds_only_what_is_new() {
    let mut sim = Sim::with_peers(1, 2);
    let lamp = sim.edit(0).ensure_path("/room/lamp").unwrap();
    sim.edit(0).ensure_path("/hall/bench").unwrap();
    assert_eq!(load(&mut sim, 0).added, 3);
    let mut changed = scene();
    changed[2].properties.extend([("watts".into(), 99.into()), ("on".into(), true.into())]);
    assert_eq!(sim.edit(0).load("/", &changed).unwrap().stale, 1);
    sim.run_for(secs(20));
    converge(&mut sim);
    let lamp = sim.world(1).entity(lamp).unwrap();
    assert_eq!([lamp.property("watts"), lamp.property("on")], [Some(40.into()), Some(true.into())]);
    assert_eq!(sim.world(1).find("/hall/bench").unwrap().group(), GroupId::named("hall"));
}

#[test]
fn a_saved_world_is_itself_at_home_and_a_copy_elsewhere() {
    let mut sim = Sim::with_peers(1, 1);
    load(&mut sim, 0);
    let [room, lamp, ball] = ["/room", "/room/lamp", "/room/ball"].map(|path| id(&sim, 0, path));
    let mut editor = sim.edit(0);
    let fresh = editor.create(room, "ball").unwrap();
    editor.set_order(fresh, i64::MIN).unwrap();
    editor.set_order(ball, 5).unwrap();
    editor.set_property(ball, "twin", &Value::reference(fresh)).unwrap();
    editor.move_to(lamp, EntityId::ROOT, "torch").unwrap();
    let saved = save(&sim, 0);
    assert_eq!(sim.edit(0).load("/", &saved).map(counts), Ok([0; 3]));
    assert_eq!(save(&sim, 0), saved);
    sim.edit(0).destroy(fresh).unwrap();
    assert_eq!(sim.edit(0).load("/", &saved).map(counts), Ok([0, 1, 0]));
    assert_eq!(sim.edit(0).load("/copy", &saved).unwrap().added, saved.len());

    let mut other = Sim::with_peers(2, 1);
    other.edit(0).load("/", &saved).unwrap();
    let revision = other.world(0).revision();
    other.edit(0).load("/", &saved).unwrap();
    assert_eq!(other.world(0).revision(), revision);
    let balls: Vec<_> = other.world(0).find("/room").unwrap().children().collect();
    let aim = other.world(0).find("/torch").unwrap().property("aim");
    assert_eq!(aim, Some(Value::reference(balls[1].id())));
    assert_eq!(balls[2].property("twin"), Some(Value::reference(balls[0].id())));
}

#[test]
fn what_was_moved_before_it_was_saved_is_not_revived_or_copied() {
    let furnished = |seed| {
        let mut sim = Sim::with_peers(seed, 1);
        let ids = ["/a", "/b", "/c"].map(|path| sim.edit(0).ensure_path(path).unwrap());
        (sim, ids)
    };
    let (mut sim, [a, b, c]) = furnished(1);
    for (id, name) in [(a, "x"), (b, "y"), (c, "z")] {
        sim.edit(0).ensure(id, "part").unwrap();
        sim.edit(0).move_to(id, EntityId::ROOT, name).unwrap();
    }
    let saved = save(&sim, 0);
    sim.edit(0).destroy(a).unwrap();
    sim.edit(0).move_to(b, EntityId::ROOT, "elsewhere").unwrap();
    sim.edit(0).move_to(c, EntityId::ROOT, "c").unwrap();
    assert_eq!(sim.edit(0).load("/", &saved).map(counts), Ok([0, 6, 0]));

    // Where they never moved they are others, and stay so whatever becomes of them.
    let (mut other, [a, ..]) = furnished(2);
    assert_eq!(other.edit(0).load("/", &saved).unwrap().added, 6);
    other.edit(0).destroy(a).unwrap();
    assert_eq!(other.edit(0).load("/", &saved).map(counts), Ok([0; 3]));
}

#[test]
fn a_peer_joins_the_groups_that_it_loads_but_cannot_load_into_a_stub() {
    let mut sim = Sim::with_peers(1, 1);
    let (loader, outsider) = (start_in(&mut sim, &[]), start_in(&mut sim, &[]));
    load(&mut sim, loader);
    assert_eq!(sim.flush(loader, secs(10), false), dive_core::FlushStatus::Confirmed);
    assert_eq!(names(&sim, 0), names(&sim, loader));
    assert_eq!(sim.edit(outsider).load("/hall", &scene()), Err(Error::NotJoined));
}

#[test]
fn a_refused_load_changes_nothing() {
    let mut sim = Sim::new(1);
    sim.config.memory_budget = 4 << 20;
    let host = sim.start();
    sim.settle(host);
    sim.edit(host).create_ephemeral(EntityId::ROOT, "me").unwrap();
    let revision = sim.world(host).revision();
    type Spoil = fn(&mut Draft);
    let cases: [(Spoil, Error); 6] = [
        (|last| last.name = "a/b".into(), NameError::Slash.into()),
        (|last| last.parent = 6, Error::NoSuchEntity),
        (|last| last.transform.pose.rotation *= 0.0, Error::ZeroQuaternion),
        (|last| last.transform.scale.x = f32::NAN, Error::NotFinite),
        (|last| last.types.push(String::new()), NameError::Empty.into()),
        (
            |last| drop(last.properties.insert("z".into(), vec![0_u8; 3 << 20].into())),
            Error::OverBudget,
        ),
    ];
    for (spoil, error) in cases {
        let mut drafts = scene();
        spoil(&mut drafts[6]);
        assert_eq!(sim.edit(host).load("/new", &drafts), Err(error));
    }
    assert_eq!(sim.edit(host).load("/me", &scene()), Err(Error::EphemeralParent));
    assert_eq!(sim.world(host).revision(), revision);

    // Whatever is accepted as the budget runs out is accepted whole.
    let refused = (0..100).find(|round| {
        let before = sim.world(host).revision();
        let result = sim.edit(host).load(&format!("/{round}"), &scene());
        assert_eq!(result.is_err(), sim.world(host).revision() == before);
        result.is_err()
    });
    assert!(refused > Some(3), "{refused:?}");
}
