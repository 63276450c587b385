//! What each command does.

use super::*;

#[test]
fn values_of_every_kind_cross_both_ways_and_text_is_never_evaluated() {
    let mut stage = Stage::new();
    let awkward = "[dive_set . run 1] $x \\ {{ \" \0\r\n\u{1a} é 😀 }; exit";
    let map = Value::Map([(awkward.into(), list([1, 2])), ("b".into(), true.into())].into());
    let values = [
        (awkward.into(), ""),
        (i64::MIN.into(), ""),
        (1e-7.into(), ""),
        (2.0.into(), ""),
        (false.into(), ""),
        (list([0.5, -1.0]), ""),
        ("12".into(), "text"),
        (vec![0_u8, 10, 255].into(), "bytes"),
        (list([awkward, "", "a b"]), "list"),
        (map, "dict"),
    ];
    let mut script = String::from("dive_set . me [dive_self] ref\n");
    script += "dive_register message * { dive_set . heard [dive_event params] dict }\n";
    for (n, (value, kind)) in values.iter().enumerate() {
        stage.set("/copier", &format!("in{n}"), value.clone());
        script += &format!("dive_set . out{n} [dive_get . in{n}] {kind}\r\n");
    }
    let copier = stage.run("/copier", &script);
    for (n, (value, _)) in values.into_iter().enumerate() {
        stage.expect(&format!("/copier/out{n}"), value);
    }
    stage.expect("/copier/me", Value::reference(copier));
    stage.user.messenger().send(&Message::new(copier, "[exit]").with("[exit]", awkward)).unwrap();
    stage.expect("/copier/heard", Value::Map([("[exit]".into(), awkward.into())].into()));
    assert_eq!(stage.get("/copier/run"), None);
}

#[test]
fn a_script_builds_reads_and_destroys() {
    let mut stage = Stage::new();
    let script = r#"
        set box [dive_ensure / box a3dl:object3D.box]
        set lid [dive_create $box lid]
        set spare [dive_create . spare]
        dive_set $box position {1 0 0}
        dive_set $box scale {2 2 2}
        dive_move $lid 0 1 0
        dive_reparent spare /box/lid
        puts [list [dive_path $spare] [dive_types /box] [dive_locate $lid] [dive_find nothing]]
        puts [expr {[dive_ensure / box] eq $box && [dive_children $box] eq $lid && [dive_time] > 0}]
        dive_set $box note gone
        puts [list [dive_unset $box note] [dive_get $box note none] [dive_destroy $lid]]
        dive_cancel [dive_after 0 {puts cancelled}]
        dive_after 20 {puts [clock format 0]}
        dive_after 10 {puts [string is entier [clock seconds]]; return}
    "#;
    stage.run("/builder", script);
    stage.expect_told(
        "/builder",
        NoticeKind::Trouble,
        "unknown or ambiguous subcommand \"format\"",
    );
    let read = "/box/lid/spare a3dl:object3D.box {1.0 2.0 0.0} {}";
    assert_eq!(stage.told("/builder", NoticeKind::Printed), [read, "1", "1 none 1", "begun", "1"]);
    stage.until(|stage| stage.get("/builder/script_error").is_some());
    assert_eq!(stage.user.world().find("/box").unwrap().children().len(), 0);
}

#[test]
fn scripts_of_one_peer_watch_ask_and_hear_each_other() {
    let mut stage = Stage::new();
    let local = "dive_register message rang {puts heard}; puts listening";
    let bell = stage.set("/bell", "local_script", local);
    stage.expect_told("/bell", NoticeKind::Printed, "listening");
    stage.run("/bell", "dive_register message ring {dive_say . rang; dive_reply loud true}");
    let script = "
        dive_register change /bell position {dive_send /bell ring}
        dive_register change /bell colour {dive_set . saw [dive_get [dive_event id] [dive_event key]]}
        dive_register reply ring {dive_set . loud [dict get [dive_event params] loud]}
    ";
    stage.run("/ringer", script);
    stage.user.edit().set_rotation(bell, Quat::from_rotation_y(1.0)).unwrap();
    stage.set("/bell", "colour", "gold");
    stage.expect("/ringer/saw", "gold");
    assert_eq!(stage.get("/ringer/loud"), None);
    stage.user.edit().set_position(bell, DVec3::Y).unwrap();
    stage.expect("/ringer/loud", true);
    stage.expect_told("/bell", NoticeKind::Printed, "heard");
}

#[test]
fn a_mistake_in_a_handler_is_shown_and_the_script_goes_on() {
    let mut stage = Stage::new();
    let mistakes = [
        ("dive_get . nothing", "dive_get: /tester has no \"nothing\""),
        ("dive_set {} k v", "an empty word names no entity"),
        ("dive_move . 1 2", "should be \"dive_move ID X Y Z ?local?\""),
        ("dive_move . 1 2 NaN", "expected a number but got \"NaN\""),
        ("dive_set . position {1 2}", "expected 3 numbers"),
        ("dive_set . k {a b c} dict", "not of the kind dict"),
        ("dive_set . k \\{ list", "unmatched open brace"),
        ("dive_turn . 0 0 0 90", "the axis has no length"),
        ("dive_every 0 {}", "the shortest period"),
        ("dive_after 1e300 {}", "to a year"),
        ("dive_register click {}", "the events are select,"),
        ("dive_create . a/b", "cannot hold '/'"),
        ("dive_set [dive_create . child] script {}", "may not write a script"),
        ("dive_send / hello", "nobody owns the entity"),
        ("dive_send / hello", "a message has just failed"),
        ("proc deep {} deep; deep", "too many nested evaluations"),
    ];
    let script = "dive_register message try {eval [dict get [dive_event params] text]}";
    let tester = stage.run("/tester", script);
    for (mistake, cause) in mistakes {
        stage.user.messenger().send(&Message::new(tester, "try").with("text", mistake)).unwrap();
        stage.expect_told("/tester", NoticeKind::Trouble, cause);
    }
    stage.until(|stage| stage.get("/tester/script_error").is_some());
    stage.run("/tester", "");
    stage.until(|stage| stage.get("/tester/script_error").is_none());
}
