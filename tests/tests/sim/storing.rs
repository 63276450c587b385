use dive_core::FlushStatus::{Confirmed, Pending, Unanswered};
use dive_core::wire::{
    Change, Key, Origin, Record, RecordWriter, RegisterKind, Write, read_records,
};
use dive_core::{Duration, Incarnation, Instant, RestoreError, Restorer, Seed, Stamp, Status};
use dive_tests::sim::{Clock, Disk, Snapshot};

use super::*;

fn blank() -> Disk {
    Disk { latency: ms(5), ..Disk::default() }
}

fn launch(sim: &mut Sim, disk: Disk) -> Host {
    sim.start_store(sim.config.clone(), Clock::default(), disk)
}

fn store(sim: &mut Sim, disk: Disk) -> Host {
    let host = launch(sim, disk);
    sim.settle(host);
    host
}

fn store_of(sim: &mut Sim, disk: Disk, group: &str) -> Host {
    let mut config = sim.config.clone();
    config.all_groups = false;
    let host = sim.start_store(config, Clock::default(), disk);
    sim.call(host).0.join_group(GroupId::named(group));
    sim.settle(host);
    host
}

fn member(sim: &mut Sim) -> Host {
    let host = sim.start();
    sim.settle(host);
    host
}

/// Lets a store finish writing, and stops it.
fn shelve(sim: &mut Sim, host: Host) -> Disk {
    assert_eq!(sim.flush_to_store(host, secs(60)), Confirmed);
    sim.unplug(host)
}

/// What a disk holds, as a peer in a simulation of its own finds it.
fn reopen(disk: &Disk) -> Sim {
    let mut sim = Sim::new(0);
    store(&mut sim, disk.clone());
    sim
}

fn furnish(sim: &mut Sim, host: Host, room: &str) -> EntityId {
    let mut editor = sim.edit(host);
    let id = editor.ensure(EntityId::ROOT, room).unwrap();
    editor.set_group(id, room, None).unwrap();
    editor.create(id, "chair").unwrap()
}

#[test]
fn what_a_store_confirms_survives_the_crash_of_everybody() {
    let (mut sim, mut disk) = (Sim::new(1), Disk { latency: ms(40), ..blank() });
    for n in 0..30 {
        let (keeper, bystander) = (store(&mut sim, disk), member(&mut sim));
        let writer = member(&mut sim);
        assert_eq!(get(&sim, writer, "n"), (n > 0).then(|| (n - 1).into()));
        sim.network.loss = 0.3;
        set(&mut sim, writer, "n", n);
        assert_eq!(sim.flush(writer, secs(10), false), Confirmed);
        assert_eq!(sim.flush_to_store(writer, secs(10)), Confirmed);
        disk = sim.unplug(keeper);
        [writer, bystander].into_iter().for_each(|host| sim.crash(host));
        sim.network.heal();
    }
}

#[test]
fn only_a_disk_that_has_finished_counts() {
    let mut sim = Sim::with_peers(2, 2);
    assert_eq!(sim.flush_to_store(0, secs(1)), Unanswered, "with nothing written");
    set(&mut sim, 0, "n", 1);
    assert_eq!(sim.flush(0, secs(1), false), Confirmed);
    assert_eq!(sim.flush_to_store(0, secs(1)), Unanswered);

    let slow = store(&mut sim, Disk { latency: secs(3), ..blank() });
    assert_eq!(sim.flush_to_store(0, secs(1)), Unanswered);
    assert_eq!(sim.flush_to_store(0, secs(10)), Confirmed);
    assert_eq!(sim.flush_to_store(1, secs(10)), Confirmed);
    assert_eq!(get(&reopen(sim.disk(slow).unwrap()), 0, "n"), Some(1.into()));

    set(&mut sim, 0, "n", 2);
    set(&mut sim, slow, "own", 2);
    for host in [0, slow] {
        let (peer, now) = sim.call(host);
        peer.begin_flush_to_store(now, secs(10));
    }
    sim.run_for(secs(1));
    assert_eq!([0, slow].map(|host| sim.peer(host).flush_status()), [Pending; 2]);
    sim.call(slow).0.drop_store();
    sim.run_for(secs(10));
    assert_eq!([0, slow].map(|host| sim.peer(host).flush_status()), [Unanswered; 2]);
}

#[test]
fn a_store_that_was_long_away_revives_nothing_and_reverts_nothing() {
    let mut sim = Sim::with_peers(3, 1);
    let keeper = store(&mut sim, blank());
    let chairs = ["hall", "attic", "cellar"].map(|room| furnish(&mut sim, 0, room));
    ["changed", "removed"].into_iter().for_each(|key| set(&mut sim, 0, key, 1));
    assert_eq!(sim.flush_to_store(0, secs(5)), Confirmed);
    let disk = sim.unplug(keeper);

    set(&mut sim, 0, "changed", 2);
    let mut editor = sim.edit(0);
    editor.remove_property(EntityId::ROOT, "removed").unwrap();
    editor.destroy(chairs[0]).unwrap();
    editor.move_to(chairs[1], EntityId::ROOT, "stool").unwrap();
    editor.destroy(editor.world().find("/cellar").unwrap().id()).unwrap();
    sim.run_for(secs(3_600));
    let heir = member(&mut sim);
    sim.run_for(secs(5));
    sim.crash(0);
    let (expected, time) = (Snapshot::of(sim.world(heir)), sim.peer(heir).world_time().unwrap());

    let keeper = store(&mut sim, disk);
    assert_eq!(Snapshot::of(sim.world(keeper)), expected);
    sim.run_for(secs(20));
    assert_eq!(Snapshot::of(sim.world(heir)), expected);
    assert!(sim.peer(heir).world_time().unwrap() - time < secs(25), "the clock was disturbed");
    assert_eq!(Snapshot::of(reopen(&shelve(&mut sim, keeper)).world(0)), expected);
}

#[test]
fn stores_that_take_turns_agree_on_the_last_write() {
    let mut sim = Sim::new(4);
    let (early, late) = (store(&mut sim, blank()), store(&mut sim, blank()));
    set(&mut sim, early, "n", 1);
    let early = shelve(&mut sim, early);
    sim.run_for(secs(600));
    set(&mut sim, late, "n", 2);
    let late = shelve(&mut sim, late);

    // It writes before it knows that it is the first.
    let early = launch(&mut sim, early);
    set(&mut sim, early, "n", 3);
    sim.settle(early);
    let late = store(&mut sim, late);
    converge(&mut sim);
    assert_eq!(get(&sim, late, "n"), Some(3.into()));
}

#[test]
fn a_stored_clock_goes_on_whoever_starts_first() {
    let year = secs(365 * 86_400);
    for (age, head_start) in [(secs(0), None), (secs(0), Some(secs(20))), (year, Some(secs(20)))] {
        let mut sim = Sim::new(5);
        let mut disk = blank();
        // A header's time wraps after nine years, and reads as the past after half of that.
        for _ in 0..6 {
            let keeper = store(&mut sim, disk);
            sim.run_for(secs(100));
            set(&mut sim, keeper, "n", 1);
            disk = shelve(&mut sim, keeper);
            sim.run_for(age);
        }
        disk.committed_at = None;
        let other = sim.start();
        if let Some(head_start) = head_start {
            sim.run_for(head_start);
            set(&mut sim, other, "new", 1);
        }
        let keeper = store(&mut sim, disk);
        assert_eq!(get(&sim, keeper, "new").is_some(), head_start.is_some());
        sim.run_for(secs(2));
        assert_eq!(get(&sim, other, "n"), Some(1.into()));

        set(&mut sim, other, "n", 2);
        sim.edit(other).set_position(EntityId::ROOT, DVec3::X).unwrap();
        sim.run_for(ms(10));
        assert_eq!(get(&sim, keeper, "n"), Some(2.into()));
        let posed = sim.world(keeper).root().pose_time().unwrap();
        assert!(posed.as_micros() > (secs(600) + age * 5).as_micros());
        assert!(posed <= sim.peer(keeper).world_time().unwrap() + ms(1), "a pose is in the future");
    }
}

#[test]
fn a_world_that_began_without_its_stores_keeps_its_writes() {
    // Its clock may be behind the stored one, or past it.
    for (seed, age) in (0..40).zip([secs(3), secs(2_000)].into_iter().cycle()) {
        let mut sim = Sim::new(seed);
        let (stale, keeper) = (store(&mut sim, blank()), store(&mut sim, blank()));
        set(&mut sim, stale, "untouched", 1);
        let stale = shelve(&mut sim, stale);
        set(&mut sim, keeper, "untouched", 2);
        sim.run_for(secs(600));
        let write = |sim: &mut Sim, host, n: i64| {
            set(sim, host, "n", n);
            let mut editor = sim.edit(host);
            let hall = editor.ensure_path("/hall").unwrap();
            editor.set_group(hall, "hall", None).unwrap();
            let lamp = editor.ensure(hall, "lamp").unwrap();
            editor.set_position(lamp, DVec3::splat(n as f64)).unwrap();
        };
        write(&mut sim, keeper, 1);
        let disk = shelve(&mut sim, keeper);
        sim.run_for(secs(5));

        let writers = [member(&mut sim), member(&mut sim)];
        for (n, host) in (2..).zip(writers) {
            write(&mut sim, host, n);
            sim.run_for(secs(2));
        }
        sim.run_for(age);
        sim.network.loss = [0.0, 0.2][seed as usize / 2 % 2];
        let keeper = launch(&mut sim, disk);
        // What another store brings must not pass for new, whenever that comes.
        let is_race = seed % 8 < 4;
        sim.run_for(if is_race { ms(0) } else { secs(10) });
        launch(&mut sim, stale);
        sim.run_for(secs(20));
        converge(&mut sim);
        assert_eq!(get(&sim, keeper, "untouched"), Some(2.into()), "seed {seed}");
        let lamp = sim.world(keeper).find("/hall/lamp").unwrap().position().x;
        assert!(is_race || (get(&sim, keeper, "n"), lamp) == (Some(3.into()), 3.0), "seed {seed}");
    }
}

#[test]
fn a_joiner_waits_for_stores_that_are_starting() {
    let mut sim = Sim::new(6);
    let keeper = store(&mut sim, blank());
    grow(&mut sim, keeper, 2_000);
    let disk = shelve(&mut sim, keeper);
    for stores in [1, 2] {
        let joiner = sim.start();
        sim.run_for(ms(900));
        (0..stores).for_each(|_| _ = launch(&mut sim, disk.clone()));
        let start = sim.now();
        sim.settle(joiner);
        assert_eq!((sim.peer(joiner).status(), sim.world(joiner).len()), (Status::CaughtUp, 2_000));
        assert!(sim.now() - start < secs(2));
        sim.hosts().into_iter().for_each(|host| sim.crash(host));
    }
}

#[test]
fn each_group_may_have_a_store_of_its_own() {
    let mut sim = Sim::with_peers(7, 1);
    let hall = store_of(&mut sim, blank(), "hall");
    let [chair, _] = ["hall", "attic"].map(|room| furnish(&mut sim, 0, room));
    assert_eq!(sim.flush_to_store(0, secs(2)), Unanswered, "the attic has no store");
    let attic = store_of(&mut sim, blank(), "attic");
    assert_eq!(sim.flush_to_store(0, secs(2)), Confirmed);
    let room = sim.world(0).find("/attic").unwrap().id();
    sim.edit(0).move_to(chair, room, "stool").unwrap();
    assert_eq!(sim.flush_to_store(0, secs(2)), Confirmed);
    sim.run_for(secs(5));
    let expected = paths(&sim, 0);
    let [hall, attic] = [hall, attic].map(|host| sim.unplug(host));
    sim.crash(0);
    assert_eq!(paths(&reopen(&hall), 0), ["/hall", "/attic"]);

    store_of(&mut sim, hall, "hall");
    store_of(&mut sim, attic, "attic");
    let joiner = member(&mut sim);
    assert_eq!(paths(&sim, joiner), expected);
}

#[test]
fn a_group_leaves_a_disk_only_for_another_disk() {
    let mut sim = Sim::with_peers(8, 1);
    let keeper = store(&mut sim, blank());
    furnish(&mut sim, 0, "hall");
    assert_eq!(sim.flush_to_store(0, secs(2)), Confirmed);
    let disk = sim.unplug(keeper);
    let keeper = store_of(&mut sim, disk, "attic");
    let holds_chair = |sim: &Sim| paths(&reopen(sim.disk(keeper).unwrap()), 0).len() == 2;
    sim.run_for(secs(5));
    assert_eq!(sim.flush(keeper, secs(2), false), Confirmed);
    sim.run_for(secs(100));
    assert!(holds_chair(&sim));
    store_of(&mut sim, blank(), "hall");
    sim.run_for(secs(5));
    assert!(!holds_chair(&sim));
}

#[test]
fn a_flush_to_a_store_covers_groups_that_have_been_left() {
    let mut sim = Sim::with_peers(9, 2);
    let hall = GroupId::named("hall");
    store_of(&mut sim, blank(), "attic");
    furnish(&mut sim, 0, "hall");
    sim.call(0).0.leave_group(hall);
    sim.run_for(secs(20));
    assert!(!sim.listens(0, hall));
    assert_eq!(sim.flush_to_store(0, secs(2)), Unanswered);
    sim.run_for(secs(20));
    let keeper = store_of(&mut sim, blank(), "hall");
    assert_eq!(sim.flush_to_store(0, secs(2)), Confirmed);
    assert_eq!(paths(&reopen(sim.disk(keeper).unwrap()), 0), ["/hall", "/hall/chair"]);
    sim.run_for(secs(20));
    assert!(!sim.listens(0, hall));
}

#[test]
fn a_small_change_writes_little_and_endless_change_takes_no_more_room() {
    let mut sim = Sim::new(10);
    let keeper = store(&mut sim, blank());
    let ids = grow(&mut sim, keeper, 60_000);
    sim.edit(keeper).set_property(ids[7], "mesh", &vec![7u8; 500_000].into()).unwrap();
    (0..5_000).for_each(|n| set(&mut sim, keeper, &format!("key {n}"), n));
    let disk = shelve(&mut sim, keeper);
    let size = |disk: &Disk| disk.pages.values().map(Vec::len).sum::<usize>();
    assert!(size(&disk) > 3 << 20 && disk.largest_batch < 2 << 20, "{}", disk.largest_batch);

    let keeper = store(&mut sim, disk.clone());
    assert_eq!(sim.disk(keeper).unwrap().written, disk.written, "loading is no change");
    for n in 0..100 {
        let before = sim.disk(keeper).unwrap().written;
        set(&mut sim, keeper, "key 2500", n);
        let mut editor = sim.edit(keeper);
        editor.set_position(ids[7], DVec3::splat(n.into())).unwrap();
        editor.set_property(ids[7], "name", &n.into()).unwrap();
        let (passing, avatar) = (editor.create(ids[0], "a"), editor.create_ephemeral(ids[0], "b"));
        editor.destroy(passing.unwrap()).and(editor.destroy(avatar.unwrap())).unwrap();
        assert_eq!(sim.flush_to_store(keeper, secs(1)), Confirmed);
        assert!(sim.disk(keeper).unwrap().written - before < 64 << 10);
    }
    assert!(size(sim.disk(keeper).unwrap()) < size(&disk) + 200);
}

#[test]
fn every_commit_is_the_world_at_one_moment() {
    let mut sim = Sim::new(11);
    let keeper = store(&mut sim, Disk { latency: ms(30), ..blank() });
    let rooms = ["hall", "attic"].map(|room| {
        let chair = furnish(&mut sim, keeper, room);
        sim.world(keeper).entity(chair).unwrap().parent().unwrap().id()
    });
    // Too much for one batch, and all of it moves between two batches.
    let crates: Vec<_> =
        (0..40).map(|_| sim.edit(keeper).create(rooms[0], "crate").unwrap()).collect();
    let mut commits = Vec::new();
    for n in 0..60u8 {
        sim.edit(keeper).transaction(|editor| {
            crates.iter().for_each(|&id| editor.set_position(id, DVec3::splat(n.into())).unwrap())
        });
        for (i, &id) in crates.iter().enumerate() {
            sim.edit(keeper).move_to(id, rooms[(i + usize::from(n)) % 2], "crate").unwrap();
            if n == 0 {
                sim.edit(keeper).set_property(id, "load", &vec![n; 70_000].into()).unwrap();
            }
        }
        let (peer, now) = sim.call(keeper);
        peer.begin_flush_to_store(now, secs(10));
        sim.run_for(ms(20));
        let disk = sim.disk(keeper).unwrap();
        if disk.committed_at.is_some() && commits.last() != Some(&disk.committed_at) {
            commits.push(disk.committed_at);
            let again = reopen(disk);
            let stored = crates.iter().map(|&id| again.world(0).entity(id).unwrap());
            let first = stored.clone().next().unwrap().position();
            assert!(stored.clone().all(|it| it.position() == first && it.keys().count() == 1));
        }
    }
    assert!(commits.len() > 4, "saves never end: {commits:?}");
}

#[test]
fn pages_of_every_size_come_back_whole() {
    let mut sim = Sim::new(12);
    let (mut disk, mut ids) = (blank(), Vec::new());
    for round in 0..25 {
        let keeper = store(&mut sim, disk);
        ids.push(furnish(&mut sim, keeper, ["hall", "attic"][round % 2]));
        for step in 0..600 {
            ids.retain(|&id| sim.world(keeper).entity(id).is_some());
            ids.extend(ids.is_empty().then(|| furnish(&mut sim, keeper, "hall")));
            let random = &mut sim.random;
            let (id, other, choice) = (random.pick(&ids), random.pick(&ids), random.below(20));
            let (key, size) =
                (format!("k{}", random.below(6)), random.pick(&[1, 1, 1, 900, 9_000]));
            let (name, pose) = (format!("e{round}-{step}"), random_pose(&mut sim));
            let mut editor = sim.edit(keeper);
            let room = editor.world().entity(other).unwrap().parent().unwrap().id();
            match choice {
                0..3 => ids.push(editor.create(room, &name).unwrap()),
                3..6 => ids.push(editor.ensure(room, &name).unwrap()),
                6..9 => editor.destroy(id).unwrap(),
                9..11 => editor.move_to(id, room, &name).unwrap(),
                11..13 => editor.set_pose(id, pose).unwrap(),
                13 => _ = editor.remove_property(id, &key).unwrap(),
                14..19 => editor.set_property(id, &key, &vec![step as u8; size].into()).unwrap(),
                _ => assert_eq!(sim.flush_to_store(keeper, secs(1)), Confirmed),
            }
        }
        let expected = Snapshot::of(sim.world(keeper));
        disk = shelve(&mut sim, keeper);
        assert_eq!(expected.difference(&Snapshot::of(reopen(&disk).world(0))), None, "{round}");
    }
    assert!(disk.pages.len() > 100);
}

#[test]
fn registers_of_unknown_kinds_pass_from_store_to_store() {
    let origin = Origin::of_parcel(Incarnation(0));
    let change = Change::Keyed(Key { kind: RegisterKind(200), name: "signature" }, b"opaque");
    let write = Write { id: EntityId::ROOT, stamp: Stamp::INITIAL, change };
    let mut page = vec![0];
    RecordWriter::new(&mut page, 100, origin).write(&write).unwrap();

    let mut sim = Sim::new(13);
    store(&mut sim, Disk { pages: [(vec![0; 18], page)].into(), ..blank() });
    let second = store(&mut sim, blank());
    let (disk, mut records) = (shelve(&mut sim, second), Vec::new());
    read_records(&disk.pages[&vec![0; 18]][1..], origin, |record| records.push(record)).unwrap();
    assert_eq!(records, [Record::Write(write)]);
}

#[test]
fn a_world_that_does_not_fit_or_does_not_parse_is_refused() {
    let mut sim = Sim::new(14);
    let keeper = store(&mut sim, blank());
    grow(&mut sim, keeper, 5_000);
    let disk = shelve(&mut sim, keeper);
    let restorer = |memory_budget| {
        let mut config = sim.config.clone();
        config.memory_budget = memory_budget;
        Restorer::new(config, Seed::from_device(b"store", 1).unwrap()).unwrap()
    };
    let load =
        |budget| disk.pages.iter().try_fold(restorer(budget), |it, (k, page)| it.restore(k, page));
    assert_eq!(load(1 << 20).err(), Some(RestoreError::OverBudget));
    assert_eq!(load(1 << 30).unwrap().start(Instant::ZERO, Duration::ZERO).world().len(), 5_000);

    let (key, page) = disk.pages.last_key_value().unwrap();
    for (key, page) in
        [(&key[1..], &page[..]), (key, &page[..page.len() - 1]), (key, &[]), (&[], &[])]
    {
        assert_eq!(restorer(1 << 30).restore(key, page).err(), Some(RestoreError::Malformed));
    }
}

#[test]
fn a_write_that_is_stored_before_world_time_is_known_has_one_stamp() {
    for is_cut_off in [false, true] {
        let mut sim = Sim::with_peers(31, 1);
        sim.run_for(secs(600));
        set(&mut sim, 0, "word", "oldest");
        let early = launch(&mut sim, blank());
        sim.network.loss = if is_cut_off { 1.0 } else { 0.0 };
        set(&mut sim, early, "word", "first");
        assert_eq!(sim.flush_to_store(early, ms(200)), Confirmed);
        let disk = sim.disk(early).unwrap().clone();
        sim.network.heal();
        converge(&mut sim);
        // With a peer to tell it the time, the flush waits for that.
        assert_eq!(get(&sim, 0, "word"), Some(if is_cut_off { "oldest" } else { "first" }.into()));
        sim.crash(early);

        sim.network.loss = 1.0;
        let again = store(&mut sim, Disk { committed_at: None, ..disk });
        set(&mut sim, again, "word", "second");
        sim.network.heal();
        converge(&mut sim);
        assert_ne!(get(&sim, 0, "word"), Some("first".into()));
    }
}
