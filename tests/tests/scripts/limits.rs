//! What a script cannot do, and what happens when it tries.

use super::*;

/// Runs all of them at once beside a counter, which has to outlast them.
fn assert_stopped(cases: &[(&str, &str)]) -> Stage {
    let mut stage = Stage::new();
    stage.run("/clock", example_script("counter.tcl"));
    for (n, (script, _)) in cases.iter().enumerate() {
        stage.set(&format!("/bad{n}"), "script", *script);
    }
    for (n, (script, cause)) in cases.iter().enumerate() {
        let path = format!("/bad{n}");
        stage.until(|stage| !stage.told(&path, NoticeKind::Stopped).is_empty());
        let told = stage.told(&path, NoticeKind::Stopped)[0].to_owned();
        assert!(told.contains(cause), "{script}: {told}");
        stage.expect(&format!("{path}/script_error"), format!("stopped: {told}"));
    }
    stage.expect_change("/clock/count");
    stage
}

#[test]
fn a_script_that_loops_is_slowed_and_then_stopped() {
    let began = Instant::now();
    assert_stopped(&[
        ("while 1 {catch {while 1 {}}}", "without a pause"),
        // One command, in which Tcl would check no limit of its own.
        (
            "dive_after 0 {string match [string repeat *a 20]b [string repeat a 99]}",
            "without a pause",
        ),
        ("while 1 {catch {dive_move . 1 0 0}}", "more than 5,000 commands"),
        ("while 1 {dive_set . k[incr n] [string repeat x 60000]}", "more than 2 MiB"),
    ]);
    // The last has 250 kB a second.
    assert!(began.elapsed() > Duration::from_secs(6));
}

#[test]
fn a_script_that_takes_too_much_is_stopped() {
    let stage = assert_stopped(&[
        ("set s x; while 1 {append s $s}", "more than 32 MiB"),
        ("while 1 {lappend all [string repeat x 9999][incr n]}", "more than 32 MiB"),
        ("dive_every 10 {string repeat x 999999999}", "more than 32 MiB"),
        ("while 1 {dive_create . e}", "more than 1,000 entities"),
        ("while 1 {dive_after 9999999 {}}", "more than 100 timers"),
        ("while 1 {dive_join g[incr n]}", "more than 16 groups"),
        ("dive_set . k [string repeat x 99999]", "more than 64 KiB"),
        (&"#".repeat(70_000), "longer than 64 KiB"),
        ("if {", "missing close-brace"),
    ]);
    assert_eq!(stage.runner.world().find("/bad3").unwrap().children().len(), 1_000);
    assert_eq!(stage.runner.world().group_choice(GroupId::named("g1")), None);
}

#[test]
fn a_script_that_reaches_outside_is_stopped_even_if_it_catches() {
    let folder = tempfile::TempDir::new().unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (file, port) = (folder.path().join("made"), listener.local_addr().unwrap().port());
    let reaches = [
        format!("exec touch {}", file.display()),
        format!("open {} w", file.display()),
        format!("file mkdir {}", file.display()),
        format!("::tcl::file::mkdir {}", file.display()),
        format!("source {}", file.display()),
        format!("glob {}/*", folder.path().display()),
        format!("socket 127.0.0.1 {port}"),
        "::tcl::clock::getenv PATH".into(),
        "::tcl::chan::pipe".into(),
        "interp create".into(),
        "vwait forever".into(),
        "after 99999".into(),
        "exit".into(),
    ];
    let scripts = reaches.map(|reach| {
        (format!("catch {{{reach}}}"), format!("may not use {}", reach.split(' ').next().unwrap()))
    });
    assert_stopped(&scripts.each_ref().map(|(script, cause)| (&script[..], &cause[..])));
    listener.set_nonblocking(true).unwrap();
    assert!(!file.exists() && listener.accept().is_err());
}

#[test]
fn a_property_that_was_unset_makes_room() {
    let script = "while {[incr n] < 37} {dive_set . k$n [string repeat x 60000]; dive_unset . k$n}";
    Stage::new().run("/queue", script);
}

#[test]
fn a_handler_may_return_any_code() {
    let mut stage = Stage::new();
    let script = "
        foreach code {break continue 7} {dive_after 0 [list return -code $code]}
        dive_after 10 {dive_set . alive 1}
    ";
    stage.run("/odd", script);
    stage.expect("/odd/alive", 1);
    stage.expect_told("/odd", NoticeKind::Trouble, "bad code: 7");
}

#[test]
fn a_flood_of_output_is_cut_short() {
    let mut stage = Stage::new();
    let script =
        "for {set n 0} {$n < 300} {incr n} {puts [string repeat é 1500]}; dive_set . done 1";
    let began = Instant::now();
    stage.set("/talker", "script", script);
    stage.expect("/talker/done", 1);
    let lines = stage.told("/talker", NoticeKind::Printed);
    assert!(lines.len() <= 102 + 20 * (began.elapsed().as_secs() as usize + 1));
    assert_eq!(lines[0], "é".repeat(1_000));
}

#[test]
fn scripts_past_the_limit_wait_and_one_that_is_stopped_makes_room() {
    let mut settings = Settings::default();
    settings.max_scripts = 1;
    let mut stage = Stage::with(settings, true);
    let script = format!("{}dive_register message end exit", example_script("counter.tcl"));
    let first = stage.run("/first", &script);
    stage.expect_told("/first", NoticeKind::Trouble, "any others wait");
    stage.set("/second", "script", "dive_set . ran 1");
    (0..3).for_each(|_| stage.expect_change("/first/count"));
    assert_eq!(stage.get("/second/ran"), None);
    stage.user.messenger().send(&Message::new(first, "end")).unwrap();
    stage.expect("/second/ran", 1);
}

#[test]
fn a_script_has_none_of_its_runners_rights_and_a_local_one_changes_nothing() {
    let mut stage = Stage::with(Settings::default(), false);
    let mut editor = stage.runner.edit();
    let (hall, ball) = (editor.ensure_path("/hall").unwrap(), editor.ensure_path("/ball").unwrap());
    editor.create_ephemeral(hall, "me").unwrap();
    editor.own(ball).unwrap();
    stage.runner.join_group(GroupId::named("kept"));
    stage.runner.leave_group(GroupId::named("shunned"));
    let script = "
        foreach try {
            {dive_set /hall/me k v} {dive_create /hall/me hat} {dive_destroy /hall} {dive_join shunned}
        } {puts [catch $try]}
        puts [list [dive_move /ball 1 0 0] [dive_destroy /ball]]
        dive_join kept; dive_leave kept
    ";
    stage.run("/meddler", script);
    assert_eq!(stage.told("/meddler", NoticeKind::Printed), ["1", "1", "1", "1", "0 0", "begun"]);
    assert!(stage.runner.world().is_joined(GroupId::named("kept")));
    assert_eq!(stage.runner.world().entity(ball).unwrap().position(), DVec3::ZERO);

    for (path, script) in [("/a", "dive_set . k v"), ("/b", "dive_say . hello")] {
        stage.set(path, "local_script", script);
        stage.expect_told(path, NoticeKind::Stopped, "only local effects");
        assert_eq!(stage.runner.world().find(path).unwrap().keys().count(), 1);
    }
}

#[test]
fn a_script_cannot_use_its_runners_identity() {
    let mut stage = Stage::new();
    let key = IdentityKey::from_bytes(std::array::from_fn(|at| (at * 37) as u8)).unwrap();
    let identity = key.identity();
    stage.runner.set_identity(key);
    let mut editor = stage.runner.edit();
    let bank = editor.ensure_path("/bank").unwrap();
    let safe = editor.create_guarded(bank, "safe").unwrap();
    editor.set_property(safe, "gold", &9.into()).unwrap();
    editor.set_property(safe, "script", &"dive_set . gold 0".into()).unwrap();
    stage.expect_told("/bank/safe", NoticeKind::Stopped, "cannot change a guarded entity");

    let ada = stage.avatar("Ada", 0.0);
    stage.until(|stage| stage.runner.world().entity(ada).is_some());
    let script = "
        set safe /bank/safe
        foreach try {
            {dive_set $safe gold 0} {dive_unset $safe gold} {dive_move $safe 1 0 0} {dive_stop $safe}
            {dive_reparent $safe .} {dive_destroy $safe} {dive_destroy /bank}
        } {puts [catch $try why][string match *guarded* $why]}
        dive_say $safe open
        dive_send /ada open
        dive_register message ask dive_reply
    ";
    let thief = stage.run("/thief", script);
    assert_eq!(stage.told("/thief", NoticeKind::Printed)[..7], ["11"; 7]);
    let entity = stage.runner.world().find("/bank/safe").unwrap();
    assert_eq!(Vec::from_iter(entity.keys()), ["gold", "script"]);
    assert_eq!((entity.property("gold"), entity.position()), (Some(9.into()), DVec3::ZERO));

    stage.user.messenger().send(&Message::new(thief, "ask")).unwrap();
    assert_eq!([(); 3].map(|()| stage.next_message().identity), [None; 3]);
    stage.runner.messenger().say(&Message::new(safe, "open")).unwrap();
    assert_eq!(stage.next_message().identity, Some(identity));

    // The runner's own application must not take one for its user's either.
    stage.set("/thief", "script", "dive_send /bank/safe open");
    stage.until(|stage| stage.runner.peer().mailroom().has_messages());
    assert_eq!(stage.runner.messenger().next_message().unwrap().identity, None);
}

#[test]
fn nor_can_the_sender_of_osc() {
    use dive_bridges::{Inlet, Refusal, Source};

    let mut stage = Stage::new();
    stage.runner.set_identity(IdentityKey::from_bytes(std::array::from_fn(|n| n as u8)).unwrap());
    let hall = stage.runner.edit().ensure_path("/hall").unwrap();
    let door = stage.runner.edit().create_guarded(hall, "door").unwrap();
    stage.until(|stage| stage.user.world().entity(door).is_some());

    let mut inlet = Inlet::new(Source::Osc(Default::default()), "/hall");
    let refusals = inlet.receive(b"/door/open\0\0,i\0\0\0\0\0\x01", &mut stage.runner);
    assert!(matches!(refusals[..], [Refusal::World { cause: dive_core::Error::Guarded, .. }]));
    assert_eq!(stage.runner.world().entity(door).unwrap().keys().count(), 0);
    assert_eq!(inlet.receive(b"/door/open\0\0,\0\0\0", &mut stage.runner), []);
    assert_eq!(stage.next_message().identity, None);
}
