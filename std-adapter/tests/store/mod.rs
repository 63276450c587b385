//! Hosts with stores.

use std::fs;
use std::path::Path;

use dive_std::{EntityId, GroupId, IdentityKey, StoreError};
use tempfile::TempDir;

use super::*;

const FILES: [&str; 2] = ["manifest", "world.redb"];
/// Where the database has its flags, of which the lowest says which commit is the later.
const FLAGS: usize = 9;

fn open_as(ticket: Ticket, relay: &Relay, path: &Path) -> Result<Host, StoreError> {
    let mut config = Config::new(ticket);
    config.patience = Duration::from_millis(50).into();
    match Host::start_with_store(config, Options::relay(relay.address()), path) {
        Err(Error::Store { cause, .. }) => Err(cause),
        other => Ok(other.unwrap()),
    }
}

fn open(relay: &Relay, path: &Path) -> Result<Host, StoreError> {
    open_as(sealed(1), relay, path)
}

fn read(path: &Path) -> [Option<Vec<u8>>; 2] {
    FILES.map(|name| fs::read(path.join(name)).ok())
}

/// Takes the bytes of a store, as they are at this moment.
fn copy(from: &Path) -> TempDir {
    let to = TempDir::new().unwrap();
    FILES.iter().for_each(|name| _ = fs::copy(from.join(name), to.path().join(name)).unwrap());
    to
}

/// A closed store with a few hundred entities, and what it holds.
fn furnished(relay: &Relay) -> (TempDir, Vec<(String, DVec3)>) {
    let directory = TempDir::new().unwrap();
    let mut host = open(relay, directory.path()).unwrap();
    populate(&mut host, "/room", 700);
    let expected = contents(&host);
    assert_eq!(host.leave_within(Duration::ZERO).unwrap(), FlushStatus::Confirmed);
    (directory, expected)
}

#[test]
fn what_is_confirmed_is_on_disk_and_reaches_a_later_world() {
    let (relay, directory) = (Relay::start(0.2, 1).unwrap(), TempDir::new().unwrap());
    let mut writer = join(&relay);
    populate(&mut writer, "/room", 30_000);
    let value = Value::Bytes(vec![7; 3 << 20]);
    writer.edit().set_property(EntityId::ROOT, "mesh", &value).unwrap();
    let expected = contents(&writer);
    writer.edit().create_ephemeral(EntityId::ROOT, "avatar").unwrap();
    assert!(matches!(writer.flush_to_store(Duration::from_millis(100)), Err(Error::NotStored)));

    let store = Resident::new(open(&relay, directory.path()).unwrap());
    writer.flush_to_store(LONG * 2).unwrap();
    // It is stopped before it can be asked to write anything more.
    store.stop().abandon();
    writer.abandon();

    let mut store = open(&relay, directory.path()).unwrap();
    store.catch_up(LONG).unwrap();
    let store = Resident::new(store);
    let late = join(&relay);
    assert!(contents(&late) == expected && late.world().root().property("mesh") == Some(value));
    store.stop().abandon();
}

#[test]
fn another_peer_world_key_or_format_is_refused_and_nothing_changes() {
    let relay = Relay::start(0.0, 2).unwrap();
    let (directory, expected) = furnished(&relay);
    let (path, key) = (directory.path(), WorldKey::from_bytes([1; 16]));
    let before = read(path);
    for (ticket, words) in [
        (Ticket::sealed("attic", key).unwrap(), "another world, \"lobby\""),
        (sealed(2), "has another key"),
        (Ticket::open("lobby").unwrap(), "is sealed"),
    ] {
        let error = open_as(ticket, &relay, path).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    assert!(read(path) == before);

    let newer = copy(path);
    fs::write(newer.path().join("manifest"), "dive store 2\nwho knows what\n").unwrap();
    assert!(matches!(open(&relay, newer.path()), Err(StoreError::NewerFormat(2))));
    assert!(read(newer.path())[1] == before[1]);

    let mut small = Config::new(sealed(1));
    small.memory_budget = 1 << 20;
    let mut host = open(&relay, path).unwrap();
    assert!(matches!(open(&relay, path), Err(StoreError::InUse)));
    assert!(contents(&host) == expected);
    populate(&mut host, "/more", 5_000);
    host.leave_within(Duration::ZERO).unwrap();
    let refused = Host::start_with_store(small, Options::relay(relay.address()), path);
    assert!(matches!(refused, Err(Error::Store { cause: StoreError::OverBudget, .. })));
    let host = open(&relay, path).unwrap();
    assert_eq!(host.world().len(), 5_702);
    host.abandon();
}

#[test]
fn a_store_with_guarded_entities_is_adopted_only_under_their_id() {
    let (relay, directory) = (Relay::start(0.0, 8).unwrap(), TempDir::new().unwrap());
    let mut host = open(&relay, directory.path()).unwrap();
    host.catch_up(LONG).unwrap();
    host.set_identity(IdentityKey::from_bytes(std::array::from_fn(|at| at as u8)).unwrap());
    let door = host.edit().create_guarded(EntityId::ROOT, "door").unwrap();
    host.leave_within(Duration::ZERO).unwrap();

    dive_std::adopt_store(directory.path(), &sealed(2)).unwrap();
    let Err(StoreError::OtherId(id)) = open_as(sealed(2), &relay, directory.path()) else {
        panic!("what was signed in one world was taken in another");
    };
    let heir = format!("{}?id={id}", sealed(2)).parse().unwrap();
    let host = open_as(heir, &relay, directory.path()).unwrap();
    assert!(host.world().entity(door).unwrap().guardian().is_some());
    host.abandon();
}

#[test]
fn damage_is_refused_unless_it_missed_the_world() {
    let relay = Relay::start(0.0, 3).unwrap();
    let (closed, _) = furnished(&relay);
    let mut host = open(&relay, closed.path()).unwrap();
    populate(&mut host, "/latest", 3);
    let expected = contents(&host);
    host.flush_to_store(LONG).unwrap();
    // What a crash would leave, once the store has been idle for a moment.
    let began = Instant::now();
    let crashed = loop {
        assert!(began.elapsed() < LONG, "the commit before the last stays out of date");
        let crashed = copy(closed.path());
        let holds_all = |which_commit: u8| {
            let (directory, mut bytes) = (copy(crashed.path()), read(crashed.path())[1].clone()?);
            bytes[FLAGS] ^= which_commit;
            fs::write(directory.path().join(FILES[1]), bytes).unwrap();
            let host = open(&relay, directory.path()).ok()?;
            let held = contents(&host);
            host.abandon();
            (held == expected).then_some(())
        };
        if holds_all(0).and(holds_all(1)).is_some() {
            break crashed;
        }
    };
    host.abandon();

    let (mut random, mut refused) = (oorandom::Rand32::new(3), 0);
    for (sound, file) in [(&closed, 0), (&closed, 1), (&crashed, 1)] {
        let bytes = read(sound.path())[file].clone().unwrap();
        let len = bytes.len();
        let mut draw = |limit: usize| random.rand_range(0..limit as u32) as usize;
        let flipped = |at: usize, bit: usize| {
            [&bytes[..at], &[bytes[at] ^ 1u8 << bit], &bytes[at + 1..]].concat()
        };
        let mut cases = vec![Vec::new(), vec![0; len], bytes[..len / 2].into()];
        cases.extend((0..8).map(|bit| flipped(FLAGS, bit)));
        for _ in 0..12 {
            let at = draw(len);
            let mut zeroed = bytes.clone();
            zeroed[at..len.min(at + 4_096)].fill(0);
            cases.extend([bytes[..at].into(), zeroed, flipped(at, draw(8))]);
            cases.push(flipped(draw(len.min(320)), draw(8)));
        }
        for (n, damaged) in cases.iter().enumerate() {
            let directory = copy(sound.path());
            fs::write(directory.path().join(FILES[file]), damaged).unwrap();
            match open(&relay, directory.path()) {
                Ok(host) => {
                    assert!(
                        contents(&host) == expected,
                        "case {n} of {} lost something",
                        FILES[file]
                    );
                    host.abandon();
                }
                Err(StoreError::Damaged(_) | StoreError::NewerFormat(_)) => {
                    // The database may have noted in its header that it was opened.
                    let after = read(directory.path())[file].clone().unwrap();
                    let header = damaged.len().min(320 * file);
                    assert!(after[header..] == damaged[header..], "case {n} was overwritten");
                    refused += 1;
                }
                Err(other) => panic!("case {n} of {}: {other}", FILES[file]),
            }
        }
    }
    assert!(refused > 90, "{refused}");
}

#[test]
fn a_missing_or_foreign_file_is_no_empty_world() {
    let relay = Relay::start(0.0, 4).unwrap();
    let [(ours, _), (theirs, _)] = [(); 2].map(|()| furnished(&relay));
    for name in FILES {
        let directory = copy(ours.path());
        fs::remove_file(directory.path().join(name)).unwrap();
        let error = open(&relay, directory.path()).unwrap_err();
        assert!(error.to_string().contains(&format!("{name} is missing")), "{error}");
        fs::copy(theirs.path().join(name), directory.path().join(name)).unwrap();
        assert!(matches!(open(&relay, directory.path()), Err(StoreError::Damaged(_))));
    }
    let error = open(&relay, &ours.path().join("manifest")).unwrap_err();
    assert!(error.to_string().contains("not a directory"), "{error}");
}

#[cfg(unix)]
#[test]
fn a_store_whose_files_were_removed_or_replaced_confirms_nothing() {
    let relay = Relay::start(0.0, 8).unwrap();
    for (name, is_replaced) in FILES.into_iter().flat_map(|name| [(name, false), (name, true)]) {
        let directory = TempDir::new().unwrap();
        let (path, backup) = (directory.path().join(name), directory.path().join("backup"));
        let mut host = open(&relay, directory.path()).unwrap();
        fs::copy(&path, &backup).unwrap();
        if is_replaced { fs::rename(backup, path) } else { fs::remove_file(path) }.unwrap();
        host.edit().ensure_path("/ball").unwrap();
        for error in [host.flush_to_store(LONG).err(), host.leave_within(Duration::ZERO).err()] {
            let Some(Error::Store { cause, .. }) = error else { panic!("{name}: {error:?}") };
            assert!(cause.to_string().contains(&format!("{name} was removed")), "{cause}");
        }
    }
}

#[test]
fn a_crash_while_the_store_was_being_made_is_made_good() {
    let (relay, directory) = (Relay::start(0.0, 5).unwrap(), TempDir::new().unwrap());
    let path = |name| directory.path().join(name);
    fs::write(path("world.redb.new"), "half").and(fs::write(path("manifest.new"), "dive")).unwrap();
    open(&relay, directory.path()).unwrap().abandon();
    fs::rename(path("world.redb"), path("world.redb.new")).unwrap();
    open(&relay, directory.path()).unwrap().abandon();
    assert_eq!(directory.path().read_dir().unwrap().count(), 3);
}

#[cfg(unix)]
#[test]
fn files_are_private_and_hold_no_key() {
    use std::os::unix::fs::PermissionsExt;

    let (relay, directory) = (Relay::start(0.0, 6).unwrap(), TempDir::new().unwrap());
    let (path, key) = (directory.path().join("new/store"), *b"a telltale key!!");
    let ticket = Ticket::sealed("lobby", WorldKey::from_bytes(key)).unwrap();
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    for _ in 0..2 {
        open_as(ticket.clone(), &relay, &path).unwrap().abandon();
        assert_eq!(mode(&path), 0o700);
        for file in path.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
            assert!(!text.contains("telltale") && !text.contains(&hex::encode(key)));
            assert_eq!(mode(&file), 0o600, "{file:?}");
        }
        fs::set_permissions(path.join("world.redb"), PermissionsExt::from_mode(0o644)).unwrap();
    }
}

/// A later format gets a fixture of its own, and this one stays.
#[test]
fn the_first_format_opens() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/store/format-1");
    let (relay, directory) = (Relay::start(0.0, 7).unwrap(), copy(&fixture));
    let mut host = open(&relay, directory.path()).unwrap();
    host.catch_up(LONG).unwrap();
    let world = host.world();
    let paths: Vec<_> = world.root().subtree().map(|entity| entity.path()).collect();
    assert_eq!(paths, ["/", "/room", "/room/ball", "/room/lamp", "/stool", "/door"]);
    let door = world.find("/door").unwrap();
    assert_eq!((door.position(), door.guardian().is_some()), (DVec3::Z, true));
    assert_eq!(world.find("/door/light").unwrap().path(), "/room/lamp");
    let Some(Value::Text(buried)) = door.property("buried") else { panic!("a signed value") };
    assert!(world.is_destroyed(buried.parse().unwrap()));
    let ball = world.find("/room/ball").unwrap();
    assert_eq!((ball.position(), ball.scale().x), (DVec3::new(0.1, 1.5, -2.0), 2.0));
    assert_eq!(
        (ball.group(), ball.rotation().to_array()),
        (GroupId::named("room"), [0., 1., 0., 0.])
    );
    assert_eq!(Vec::from_iter(ball.types()), ["sphere"]);
    assert_eq!(Vec::from_iter(ball.keys()), ["colour", "note"]);
    assert_eq!(ball.property("colour"), Some("red".into()));
    assert_eq!(ball.property("note"), Some("x".repeat(9_000).into()));
    assert_eq!(world.find("/stool").unwrap().group(), GroupId::WORLD);
    assert!(host.peer().world_time() > ball.pose_time());

    // The first of this name was destroyed.
    let again = host.edit().ensure_path("/gone").unwrap();
    assert!(again.counter() == 1 && host.world().is_destroyed(EntityId::new(again.creator(), 0)));
    host.abandon();
}
