//! `dive peer --store`, and waiting for it.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use dive_std::{Config, Host, Options, Relay, UserKey, Value};
use dive_tests::sim::Random;

use super::*;

/// Opens a copy of a store, so that only the disk is judged and the command has to recover it.
fn reopen(user: &User, relay: &Relay, name: &str) -> (Host, TempDir) {
    let copy = TempDir::new().unwrap();
    for file in user.home.path().join(name).read_dir().unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    let key = UserKey::load_from(&user.home.path().join("dive")).unwrap();
    let (config, options) =
        (Config::new(key.ticket("lobby").unwrap()), Options::relay(relay.address()));
    (Host::start_with_store(config, options, copy.path()).unwrap(), copy)
}

#[test]
fn two_hundred_kills_lose_nothing_that_was_confirmed() {
    /// How many of the latest entities the script keeps.
    const KEPT: i64 = 40;
    let (user, relay) = (User::new(0), Relay::start(0.0, 0).unwrap());
    let mut shell = user.start_on(&user.desk, "shell lobby --json");
    let (confirmed, last) = (AtomicI64::new(0), AtomicI64::new(i64::MAX));
    let note = |n: i64| format!("{n}.").repeat([1, 100, 3_000][n as usize % 3]) + "end";
    let mut write = || {
        for line in ["mk /a", "mk /b", "group /a a", "group /b b"] {
            ask(&mut shell, line);
        }
        for n in (1..100_000).take_while(|&n| n <= last.load(SeqCst)) {
            ask(&mut shell, &format!("mk /a/e{n}"));
            ask(&mut shell, &format!("set /a/e{n} note {}", note(n)));
            ask(&mut shell, &format!("mv /a/e{n} /b/e{n}"));
            if n > KEPT {
                ask(&mut shell, &format!("rm /b/e{}", n - KEPT));
            }
            ask(&mut shell, "sync stored");
            confirmed.store(n, SeqCst);
        }
    };
    let kill = || {
        let mut random = Random::new(1);
        for round in 0..200 {
            let before = confirmed.load(SeqCst);
            let store = Running::new(&mut user.command(&user.server, "peer lobby --store kept"));
            // One in four is killed as it starts, and the rest once they are at work.
            let start = Instant::now();
            while round % 4 != 3 && confirmed.load(SeqCst) == before {
                assert!(
                    start.elapsed() < PATIENCE,
                    "{:?}",
                    Vec::from_iter(store.errors.try_iter())
                );
                thread::sleep(Duration::from_millis(1));
            }
            thread::sleep(Duration::from_micros(random.below(25_000) as u64));
            let ended = store.signal(Signal::KILL);
            assert_eq!(ended.code, None, "round {round}: {}", ended.errors);

            let sure = confirmed.load(SeqCst);
            let (host, _copy) = reopen(&user, &relay, "kept");
            // The next step may have been stored too, and has destroyed the oldest.
            for n in (sure - KEPT + 3).max(1)..=sure {
                let held = host.world().find(&format!("/b/e{n}")).and_then(|e| e.property("note"));
                assert!(held == Some(Value::Text(note(n))), "round {round} lost {n} of {sure}");
            }
            let gone = host.world().find(&format!("/b/e{}", sure - KEPT));
            assert!(gone.is_none(), "round {round} revived {gone:?}");
            host.abandon();
        }
    };
    thread::scope(|scope| {
        let writer = scope.spawn(&mut write);
        let outcome = scope.spawn(kill).join();
        last.store(0, SeqCst);
        let _store = user.start("peer lobby --store kept");
        writer.join().and(outcome).unwrap();
    });
    assert!(confirmed.into_inner() >= 150);
}

#[test]
fn a_world_outlives_its_peers_and_an_old_store_changes_nothing() {
    let user = User::new(5);
    let old = user.start("peer lobby --store old");
    user.pipe("shell lobby --stored", "mk /lamp\nmk /vase\nset /lamp on false\n").output();
    user.pipe("peer lobby --store old", "").assert_failed("another peer is using it");
    let new = user.start("peer lobby --store new");
    old.signal(Signal::TERM).output();
    user.pipe("peer attic --store old", "").assert_failed("keeps another world, \"lobby\"");
    user.run("rm lobby /vase");
    user.run("set lobby /lamp on true --stored");
    let expected = user.run("dump lobby");
    new.signal(Signal::KILL);

    let _stores = ["old", "new"].map(|name| user.start(&format!("peer lobby --store {name}")));
    let mut shell = user.start_on(&user.desk, "shell lobby --json");
    await_answer(
        &mut shell,
        "dump",
        &Json::from_iter(expected.iter().map(|e| e.parse::<Json>().unwrap())),
    );
    user.run("sync lobby stored");
}

#[test]
fn each_group_has_a_store_or_the_writer_is_told() {
    let (user, relay) = (User::new(0), Relay::start(0.0, 0).unwrap());
    let _peer = user.start("peer lobby");
    let stores =
        ["a", "b"].map(|name| user.start(&format!("peer lobby --store {name} --group {name}")));
    let script =
        |name| format!("mk /{name}\ngroup /{name} {name}\nmk /{name}/chair\nsync stored\n");
    user.pipe("shell lobby", &(script("a") + &script("b"))).output();
    user.pipe("shell lobby", &script("c")).assert_failed("no store confirmed");
    for (store, name) in stores.into_iter().zip(["a", "b"]) {
        store.signal(Signal::KILL);
        let (host, _copy) = reopen(&user, &relay, name);
        let chairs = host.world().entities().filter(|entity| entity.name() == "chair");
        assert_eq!(Vec::from_iter(chairs.map(|chair| chair.path())), [format!("/{name}/chair")]);
        host.abandon();
    }
}

#[test]
fn a_full_disk_stops_the_store_and_keeps_what_it_had() {
    let user = User::new(0);
    // The small disk is seen only by this script, and goes with it.
    let script = r#"mkdir disk && mount -t tmpfs -o size=1m tmpfs disk || exit
        "$0" peer lobby --store disk/kept
        echo "ended with $?" >&2
        mount -o remount,size=20m disk && exec "$0" peer lobby --store disk/kept"#;
    let mut command = user.server.command("unshare");
    command.args(["--mount", "sh", "-c", script]).arg(&*DIVE).current_dir(&user.home);
    command.env("XDG_CONFIG_HOME", user.home.path());
    let store = Running::new(command.stdout(Stdio::piped()).stderr(Stdio::piped()));
    let next = || store.errors.recv_timeout(PATIENCE).unwrap();
    assert!(next().starts_with("ready"));
    user.run("mk lobby /small --stored");

    let mut shell = user.start_on(&user.desk, "shell lobby --json");
    ask(&mut shell, &format!("set /small large {}", "x".repeat(2 << 20)));
    let complaint = next();
    assert!(
        complaint.contains("disk/kept") && complaint.contains("the disk is full"),
        "{complaint}"
    );
    drop(shell);
    assert_eq!(next(), "ended with 1");
    while !next().starts_with("ready") {}
    assert_eq!(user.run("ls lobby"), ["small"]);
}

#[test]
fn a_verb_finds_a_peer_that_was_started_with_it() {
    let user = User::new(0);
    let _peer = Running::new(&mut user.command(&user.server, "peer lobby --store lobby.store"));
    user.run("mk lobby /ball");
    assert_eq!(user.run("ls lobby"), ["ball"]);
}
