use dive_core::EntityId;
use serde_json::{Value as Json, json};

use crate::testing::Script;

fn dumped_paths(script: &mut Script) -> Vec<String> {
    let dump = script.run("dump").unwrap();
    let entities = dump.lines().map(|line| serde_json::from_str::<Json>(line).unwrap());
    entities.map(|entity| entity["path"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn paths_are_relative_to_an_entity_wherever_it_goes() {
    let mut script = Script::new();
    let listed = script.run("mk /a/z; cd a; mk ./b/c; mv /a /d; mv b ../e/; mk y; ls; ls ../e");
    assert_eq!(listed.unwrap(), "[\"z\",\"y\"]\n[\"c\"]");
    assert!(script.run("rm /d; ls").is_err());
    assert_eq!(script.run("ls /").unwrap(), r#"["e"]"#);
}

#[test]
fn the_transform_has_keys_and_prints_in_its_shortest_form() {
    let mut script = Script::new();
    script.run("mk a; set a position [0.1,-2,1e-9]; set a rotation [0.1,0,0,0.9]").unwrap();
    assert_eq!(script.run("get a position").unwrap(), "[0.1,-2.0,1e-9]");
    assert_eq!(script.run("get a rotation").unwrap(), "[0.1,0.0,0.0,0.9]");
    let dump = script.run("set a scale [0.3,1,1]; dump").unwrap();
    assert!(dump.contains(r#""rotation":[0.1,0.0,0.0,0.9],"scale":[0.3,1.0,1.0]"#), "{dump}");
    assert_eq!(script.run("unset a scale; get a scale").unwrap(), "[1.0,1.0,1.0]");
}

#[test]
fn set_writes_what_get_reads_under_either_name() {
    let mut script = Script::new();
    script.run("mk a; set a orientation [0,1,0,0]; set a scaling [2,2,2]").unwrap();
    let read = script.run("get a rotation; get a scale; unset a scaling; get a scale").unwrap();
    assert_eq!(read, "[0.0,1.0,0.0,0.0]\n[2.0,2.0,2.0]\n[1.0,1.0,1.0]");
    let id = script.host.world().find("/a").unwrap().id();
    script.host.edit().set_property(id, "orientation", &"portrait".into()).unwrap();
    assert_eq!(script.run("set a orientation wide; get a orientation").unwrap(), r#""wide""#);
}

#[test]
fn a_dump_brings_back_what_the_root_holds() {
    let mut script = Script::new();
    let dump = script.run("avatar /a; mk /b/c; set / title hall; ln / start /b/c; dump").unwrap();
    assert_eq!(dumped_paths(&mut script), ["/a", "/b", "/b/c"]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, dump).unwrap();
    let verbs = format!("load {}; get / title; cd /start; ls ..", file.path().display());
    assert_eq!(Script::new().run(&verbs).unwrap(), "\"hall\"\n[\"c\"]");

    std::fs::write(&file, Script::new().run("set / title bare; dump").unwrap()).unwrap();
    let verbs = format!("load {}; get / title", file.path().display());
    assert_eq!(Script::new().run(&verbs).unwrap(), "\"bare\"");
}

#[test]
fn a_link_that_others_can_write_does_not_choose_what_is_signed() {
    let (mut script, home) = (Script::new(), tempfile::tempdir().unwrap());
    script.host.catch_up(std::time::Duration::from_secs(60)).unwrap();
    script.host.set_identity(dive_std::load_identity_from(home.path()).unwrap());
    script.run("guard /vault; guard /keys; ln /keys mine /vault").unwrap();
    let before = script.run("mk /hall; ln /hall door /vault; ln /hall box /hall; dump").unwrap();
    for verb in ["set door open true", "rm door/.", "send door open", "cd door", "guard door/x"] {
        let error = script.run(&format!("cd /hall; {verb}")).unwrap_err().to_string();
        assert!(error.contains("guarded entity /vault by the link \"door\""), "{verb}: {error}");
    }
    assert_eq!(script.run("dump").unwrap(), before);
    let allowed = "set /keys/mine open true; set box k 1; get door/open; rm door; get /vault open";
    assert_eq!(script.run(allowed).unwrap(), "true\ntrue");
}

#[test]
fn a_verb_that_fails_names_the_cause_and_changes_nothing() {
    let mut script = Script::new();
    let before = script.run("mk /a/b; mk /c; dump").unwrap();
    for (verb, cause) in [
        ("mk /x/y/../z", "mean something else"),
        ("mk /x/y\x07", "control character"),
        ("mk /x good ''", "bad type"),
        ("mk /lost+found/x", "mean something else"),
        ("mv /a /c", "already exists"),
        ("mv /a /x/y", "no such entity: /x/"),
        ("mv /a /a/b/d", "into itself"),
        ("mv / /x", "root"),
        ("rm /", "root"),
        ("rm ''", "the path is empty"),
        ("rm /a /c", "usage: rm PATH"),
        ("set /x k 1", "no such entity: /x"),
        ("set /a position [1,2]", "expected 3 finite numbers"),
        ("set /a rotation [0,0,0,0]", "zero quaternion"),
        ("set /a scale [1e60,1,1]", "finite"),
        ("get /a k", "no key"),
        ("unset /a k", "no key"),
        ("release /a", "does not hold /a"),
        ("send /x m", "no such entity: /x"),
        ("send /a m k", "not KEY=VALUE"),
        ("say /a m =1", "has no key"),
        ("say /a m @to=/c", "there is no field @to"),
        ("ask /a m @after=7", "PEER:NUMBER"),
        ("recv -1", "not a number of seconds"),
        ("reply k=1", "nothing to reply to"),
        ("group / g", "root"),
        ("group /a ''", "bad group name"),
        ("group /a g 1 2 3", "six numbers"),
        ("group /a g 0 0 0 1 1 inf", "not a finite number"),
        ("ungroup /a", "carries no group"),
        ("join ''", "bad group name"),
        ("aura 0 0 0", "usage: aura X Y Z RADIUS"),
        ("aura 0 0 0 -1", "negative"),
        ("avatar /a", "already exists"),
        ("avatar /x/..", "mean something else"),
        ("place /a /a/b 10 0 0 0", "into itself"),
        ("place /a /c 0 0 0 0", "above zero"),
        ("place /a '' 10 0 0 0", "the path is empty"),
        ("occlude /x", "no such entity: /x"),
        ("where /a /x", "no such entity: /x"),
    ] {
        let error = format!("{:#}", script.run(verb).unwrap_err());
        assert!(error.contains(cause), "{verb}: {error}");
        assert_eq!(script.run("dump").unwrap(), before, "{verb}");
    }
}

fn json(script: &mut Script, verbs: &str) -> Json {
    script.run(verbs).unwrap().lines().next().unwrap().parse().unwrap()
}

#[test]
fn a_dump_shows_the_group_that_an_entity_carries() {
    let mut script = Script::new();
    let carried = |a: Json| json!([a["group"], a["bounds"], a["stub"]]);
    let grouped = json(&mut script, "mk /a/b; group /a g 1 -2 3 -1 2 0; dump");
    assert_eq!(carried(grouped), json!(["g", [-1.0, -2.0, 0.0, 1.0, 2.0, 3.0], false]));
    assert_eq!(carried(json(&mut script, "ungroup /a; dump")), json!([null, null, false]));
}

#[test]
fn avatars_are_ephemeral_and_their_ancestors_are_not() {
    let mut script = Script::new();
    let who = script.run("avatar /room/me; avatar /room/me; mk /room/me/hand; who");
    assert_eq!(who.unwrap(), r#"["/room/me"]"#);
    let dump = script.run("dump").unwrap();
    let ephemeral = dump.lines().map(|line| line.contains(r#""ephemeral":true"#));
    assert_eq!(Vec::from_iter(ephemeral), [false, true, true]);
}

#[test]
fn where_answers_in_any_frame_and_says_what_is_valid() {
    let mut script = Script::new();
    assert_eq!(json(&mut script, "mk /a/b; mk /c; where /a/b")["age"], Json::Null);
    script.run("set a position [1,0,0]; set a/b position [0,2,0]; set c position [0,0,3]").unwrap();
    assert_eq!(json(&mut script, "where /a/b")["position"], json!([1.0, 2.0, 0.0]));
    assert_eq!(json(&mut script, "where /a/b /a")["position"], json!([0.0, 2.0, 0.0]));
    assert_eq!(json(&mut script, "where /a/b /c")["position"], json!([1.0, 2.0, -3.0]));
    assert_eq!(json(&mut script, "occlude /a; where /a/b")["valid"], false);
    let found = json(&mut script, "set a position [1,0,0]; where /a/b");
    assert_eq!((&found["valid"], &found["predicted"]), (&json!(true), &json!(false)));
    assert!(found["age"].is_f64());
}

#[test]
fn place_hands_an_entity_from_cell_to_cell() {
    let mut script = Script::new();
    script.run("mk /land; mk /ball; cd /ball; place . /land 10 5 1 5").unwrap();
    assert_eq!(script.run("ls /land/0,0/0,0").unwrap(), r#"["ball"]"#);
    script.run("place . /land 10 -15 1 5").unwrap();
    assert_eq!(script.run("ls /land/0,0/0,0; ls /land/-1,0/-2,0").unwrap(), "[]\n[\"ball\"]");
    assert_eq!(script.run("get . position").unwrap(), "[-15.0,1.0,5.0]");
}

#[test]
fn a_dump_is_sorted_bytewise() {
    let mut script = Script::new();
    script.run("mk /a0; mk /a/c; mk '/a b/x'; mk /B; mk /a.d").unwrap();
    let paths = dumped_paths(&mut script);
    assert_eq!(paths, ["/B", "/a", "/a b", "/a b/x", "/a.d", "/a/c", "/a0"]);
}

#[test]
fn namesakes_print_and_answer_with_their_ids() {
    let mut script = Script::new();
    let [_, second] = [(); 2].map(|()| script.host.edit().create(EntityId::ROOT, "a").unwrap());
    let step = format!("a~{second}");
    assert_eq!(script.run("ls").unwrap(), format!(r#"["a","{step}"]"#));
    script.run(&format!("mk {step}/b")).unwrap();
    assert_eq!(dumped_paths(&mut script), ["/a".into(), format!("/{step}"), format!("/{step}/b")]);
    assert_eq!(script.run("rm a; tree").unwrap(), r#"["/a","/a/b"]"#);
}

#[test]
fn depth_does_not_use_the_stack() {
    let mut script = Script::new();
    script.run(&format!("mk {}", "/a".repeat(100_000))).unwrap();
    let mut deepest = 0;
    let walked = super::walk::walk(script.host.world(), super::walk::Order::Path, |visit| {
        deepest = visit.path.len();
        Ok::<_, ()>(())
    });
    assert_eq!((walked, deepest), (Ok(()), 200_000));
    assert_eq!(script.run("mv /a /b; rm /b; tree").unwrap(), "[]");
}
