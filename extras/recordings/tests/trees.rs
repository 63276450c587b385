//! Recording a tree and playing it again, on a host that is alone on a relay.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use dive_recordings::{Convention, Error, Format, Player, Recorder, Recording};
use dive_std::{
    Config, DVec3, Editor, EntityId, Host, Options, Pose, Quat, Relay, Ticket, Tolerance, Vec3,
};

fn alone(test: impl FnOnce(&mut Host, &Path)) {
    let (relay, folder) = (Relay::start(0.0, 0).unwrap(), tempfile::tempdir().unwrap());
    let mut config = Config::new(Ticket::open("test").unwrap());
    config.patience = Duration::from_millis(10).into();
    let mut host = Host::join_with(config, Options::relay(relay.address())).unwrap();
    test(&mut host, folder.path());
    host.abandon();
}

fn capture(recorder: &mut Recorder, host: &mut Host) {
    recorder.poll(host, Duration::ZERO).unwrap();
}

/// What is under an entity, whatever the order and the ids.
fn shape(host: &Host, top: EntityId) -> Vec<String> {
    let all = host.world().entity(top).into_iter().flat_map(|top| top.subtree().skip(1));
    let mut lines = Vec::from_iter(all.map(|entity| {
        let path = entity.lineage().take_while(|above| above.id() != top).map(|above| above.name());
        format!("{:?} {:?} {}", Vec::from_iter(path), entity.transform(), entity.is_occluded())
    }));
    lines.sort();
    lines
}

/// Makes, moves, renames, poses or destroys something, in the subtree or outside it.
fn meddle(editor: &mut Editor<'_>, top: EntityId, mut draw: impl FnMut(usize) -> usize) {
    const NAMES: [&str; 8] = ["a", "b", " a", "=1+1", "-x", "50%41", "\"é\";,|'", "# 7"];
    let ids = Vec::from_iter(editor.world().root().subtree().skip(1).map(|entity| entity.id()));
    let (id, other, name) = (ids[draw(ids.len())], ids[draw(ids.len())], NAMES[draw(8)]);
    let pose = Pose::new(
        DVec3::new(0.1, 2.0, 3.0) * (1 + draw(99)) as f64,
        Quat::from_xyzw(0.1, 0.2, 0.3, 0.9),
    );
    let is_fixed = [Some(top), editor.world().find("/outside").map(|e| e.id())].contains(&Some(id));
    // Some of these are refused, as cycles.
    let _ = match draw(12) {
        0..4 => editor.create(id, name).map(drop),
        4..7 if !is_fixed => editor.move_to(id, other, name),
        7 if !is_fixed => editor.destroy(id),
        8 => editor.set_scale(id, Vec3::new(1.0, 2.0, -0.3)),
        9 => editor.occlude(id),
        _ => editor.set_pose(id, pose),
    };
}

#[test]
fn a_changing_tree_plays_back_as_it_was_after_every_capture() {
    for (mut seed, name, convention) in
        [(1_usize, "a.csv", "gltf"), (2, "b.tsv", "unity,wxyz"), (3, "c", "ros")]
    {
        alone(|host, folder| {
            let (file, convention) = (folder.join(name), convention.parse().unwrap());
            let mut recorder = Recorder::create(&file, "/top", convention, false).unwrap();
            capture(&mut recorder, host);
            let [top, ..] =
                ["/top", "/top/a", "/outside"].map(|p| host.edit().ensure_path(p).unwrap());
            for round in 0..60 {
                capture(&mut recorder, host);
                // It is read while it is being written, as it would be after a crash.
                let recording = Recording::open(&file).unwrap().convert(&convention).unwrap();
                let mut player = Player::new(recording, host, "/copy").unwrap();
                player.speed = f64::INFINITY;
                while player.advance(host).unwrap().is_some() {}
                let copy = host.world().find("/copy").unwrap().id();
                assert_eq!(shape(host, copy), shape(host, top), "{name}, round {round}");
                host.edit().destroy(copy).unwrap();
                host.edit().move_to(top, EntityId::ROOT, &format!("top{round}")).unwrap();
                for _ in 0..round % 7 {
                    meddle(&mut host.edit(), top, |below| {
                        seed = seed.wrapping_mul(1_103_515_245).wrapping_add(12_345) % (1 << 31);
                        (seed >> 8) % below
                    });
                }
            }
            assert!(recorder.finish().unwrap() > 40);
            assert!(fs::read_to_string(&file).unwrap().contains("gone"));
        });
    }
}

#[test]
fn poses_that_arrive_between_two_polls_are_all_recorded() {
    let (relay, folder) = (Relay::start(0.0, 0).unwrap(), tempfile::tempdir().unwrap());
    let config = Config::new(Ticket::open("test").unwrap());
    let [mut writer, mut reader] =
        [(); 2].map(|()| Host::start(config.clone(), Options::relay(relay.address())).unwrap());
    let (file, ball) =
        (folder.path().join("ball.tum"), writer.edit().ensure_path("/ball").unwrap());
    let mut recorder = Recorder::create(&file, "/ball", Convention::default(), false).unwrap();
    let (began, step) = (Instant::now(), Duration::from_millis(2));
    let mut run = |writer: &mut Host, x: f64| {
        while reader.world().entity(ball).is_none_or(|ball| ball.position().x != x) {
            assert!(began.elapsed() < Duration::from_secs(60), "{x} never arrived");
            writer.poll(step).unwrap();
            recorder.poll(&mut reader, step).unwrap();
        }
    };
    // The second is an update, as those after it are, and no part of catching up.
    for x in [-1.0, 0.0] {
        writer.edit().set_position(ball, DVec3::X * x).unwrap();
        run(&mut writer, x);
    }
    for x in 1..=10 {
        writer.edit().set_position(ball, DVec3::X * f64::from(x)).unwrap();
        writer.run_until(step * 10, |_| false).unwrap();
    }
    run(&mut writer, 10.0);
    let recording = Recording::open(&file).unwrap();
    let samples = recording.frames().flat_map(|frame| frame.samples());
    let all = Vec::from_iter(samples.map(|sample| sample.position.unwrap().x as i32));
    assert!(all.ends_with(&Vec::from_iter(0..=10)), "{all:?}");
    [writer, reader].into_iter().for_each(Host::abandon);
}

#[test]
fn a_follower_is_recorded_where_its_leader_puts_it() {
    alone(|host, folder| {
        let file = folder.join("hat.tum");
        let [hat, head] = ["/hat", "/head"].map(|path| host.edit().ensure_path(path).unwrap());
        host.edit().link(hat, "position", head).unwrap();
        let mut recorder = Recorder::create(&file, "/hat", Convention::default(), false).unwrap();
        for x in [1.0, 2.0] {
            host.edit().set_position(head, DVec3::X * x).unwrap();
            capture(&mut recorder, host);
        }
        recorder.finish().unwrap();
        let recording = Recording::open(&file).unwrap();
        let samples = recording.frames().flat_map(|frame| frame.samples());
        assert!(samples.map(|sample| sample.position.unwrap().x).eq([1.0, 2.0]));
    });
}

#[test]
fn playing_destroys_only_what_it_made() {
    let text = "time,entity,parent,name,x,y,z,state\n0,1,0,old,1,0,0,\n0,2,0,new,1,0,0,\n\
                1,1,0,old,1,0,0,gone\n1,2,0,new,1,0,0,GONE\n1,0,0,.,0,0,0,gone\n";
    alone(|host, _| {
        let old = host.edit().ensure_path("/stage/old").unwrap();
        let recording = Recording::parse(text.as_bytes(), Format::Csv).unwrap();
        let mut player = Player::new(recording, host, "/stage").unwrap();
        player.speed = f64::INFINITY;
        while player.advance(host).unwrap().is_some() {}
        let left = host.world().find("/stage").unwrap().children();
        assert!(left.map(|entity| (entity.id(), entity.is_occluded())).eq([(old, true)]));
    });
}

#[test]
fn a_predicted_entity_is_sampled_between_its_writes() {
    alone(|host, folder| {
        let (file, ball) = (folder.join("ball.tum"), host.edit().ensure_path("/ball").unwrap());
        let mut recorder = Recorder::create(&file, "/ball", Convention::default(), false).unwrap();
        host.edit().set_tolerance(ball, Tolerance::new(0.01, 1.0)).unwrap();
        let (began, mut unwritten) = (Instant::now(), 0);
        while unwritten < 10 {
            assert!(began.elapsed() < Duration::from_secs(60), "nothing was sampled");
            let x = host.world_time().unwrap().as_micros() as f64 / 1e6;
            host.edit().set_position(ball, DVec3::X * x).unwrap();
            let wait = recorder.capture(host).unwrap();
            let recording = Recording::open(&file).unwrap();
            let last = recording.frames().next_back().unwrap().samples().next().unwrap();
            let written = host.world().entity(ball).unwrap().position().x;
            let is_sampled = last.position.unwrap().x > written + 0.02;
            unwritten += usize::from(is_sampled && wait <= Duration::from_millis(10));
            host.poll(Duration::from_millis(10)).unwrap();
        }
    });
}

#[test]
fn no_file_is_lost_or_left_empty() {
    alone(|host, folder| {
        let file = folder.join("take.csv");
        let create = |force| Recorder::create(&file, "/ball", Convention::default(), force);
        assert!(matches!(create(false).unwrap().finish(), Err(Error::NothingRecorded)));
        assert!(!file.exists());

        let precious = "precious\n".repeat(99);
        fs::write(&file, &precious).unwrap();
        assert!(matches!(create(false), Err(Error::Exists)));
        let mut recorder = create(true).unwrap();
        capture(&mut recorder, host);
        assert_eq!(fs::read_to_string(&file).unwrap(), precious);
        host.edit().ensure_path("/ball/spot").unwrap();
        capture(&mut recorder, host);
        assert_eq!(recorder.finish().unwrap(), 1);
        assert_eq!(Recording::open(&file).unwrap().frames().len(), 1);
    });
}

#[test]
fn a_table_reads_as_it_is_saved_and_one_that_is_no_tree_is_refused() {
    let read = |text: &str| Recording::parse(text.as_bytes(), Format::Csv);
    let clean = read("time,entity,parent,name,x,y,z,state\n0.5,7,0,a%20b,1.5,2,3,valid\n").unwrap();
    let saved = "\u{feff}# take 1\r\n\r\nNAME;Z;Y;X;Parent;Entity;Time;State\r\n\"a b\";3;2;1,5;0;7;0,5;\r\n";
    assert_eq!(read(saved).unwrap(), clean);
    let error = read("time,entity,parent,x,y,z,state\n0,1,0,0,0,0,").unwrap_err();
    assert!(error.to_string().contains("no column for name"), "{error}");
    for (rows, message) in [
        ("0,1,2,a,0,0,0,", "line 2: there is no entity 2"),
        ("0,1,0,a,0,0,0,gone", "line 2: there is no entity 1"),
        ("0,1.5,0,a,0,0,0,", "line 2: expected an entity's number"),
        ("0,1,0,a,0,0,0,lost", "line 2: expected valid, occluded or gone"),
        ("0,1,0,a%2Fb,0,0,0,", "line 2: the name"),
        (
            "0,1,0,a,0,0,0,\n0,2,1,b,0,0,0,\n0,1,2,a,0,0,0,",
            "line 4: entity 1 would be under itself",
        ),
        ("0,1,0,a,0,0,0,\n0,2,1,b,0,0,0,\n0,1,0,a,0,0,0,gone", "line 4: entity 1 goes before"),
    ] {
        let error = read(&format!("time,entity,parent,name,x,y,z,state\n{rows}")).unwrap_err();
        assert!(error.to_string().starts_with(message), "{error}");
    }
}
