//! Groups, auras and presence.

use super::*;

#[test]
fn groups_are_joined_and_left() {
    let user = User::new(5);
    let _peer = user.start("peer lobby");
    user.run("mk lobby /hall/ball");
    user.run("group lobby /hall inside -1 0 -1 1 3 1");
    user.run("mk lobby /hall/door");
    assert_eq!(user.run("ls lobby /hall"), ["ball", "door"]);
    assert_eq!(user.run("tree lobby --groups none"), ["hall  (stub of group inside)"]);
    user.pipe("mk lobby --groups none /hall/x", "").assert_failed("has not joined");
    user.pipe("rm lobby --groups none /hall", "").assert_failed("has not joined");

    let mut some = user.start("shell lobby --json --groups none");
    assert_eq!(ask(&mut some, "dump")[0]["stub"], true);
    ask(&mut some, "join inside");
    assert_eq!(ask(&mut some, "ls /hall"), json!(["ball", "door"]));

    let mut all = user.start("shell lobby --json");
    assert_eq!(ask(&mut all, "dump"), ask(&mut some, "dump"));
    ask(&mut all, "leave inside");
    assert_eq!(ask(&mut all, "ls /hall"), json!([]));
    user.run("ungroup lobby /hall");
    await_answer(&mut all, "ls /hall", &json!(["ball", "door"]));
}

#[test]
fn a_group_can_be_left_as_soon_as_it_is_made() {
    let user = User::new(0);
    let _peer = user.start("peer lobby");
    let script = "mk /hall/ball\ngroup /hall inside\nmk /hall/door\nleave inside\nls /hall\n";
    assert_eq!(user.pipe("shell lobby", script).output(), [""; 0]);
    assert_eq!(user.run("ls lobby /hall"), ["ball", "door"]);
}

#[test]
fn watch_tells_hidden_from_removed() {
    let user = User::new(0);
    let _peer = user.start("peer lobby");
    user.pipe("shell lobby", "mk /hall/ball\nmk /door\n").output();
    let watch = user.start("watch lobby --json --groups none");
    let next = || {
        let line = watch.next_json();
        format!("{} {}", line["event"].as_str().unwrap(), line["path"].as_str().unwrap())
    };
    assert!([next(), next(), next()].iter().all(|line| line.starts_with("added")));
    user.run("group lobby /hall inside");
    let mut lines = [next(), next()];
    lines.sort();
    assert_eq!(lines, ["changed /hall", "hidden /hall/ball"]);
    user.run("rm lobby /door");
    assert_eq!(next(), "removed /door");
}

#[test]
fn an_aura_sees_the_cells_that_are_near() {
    let user = User::new(0);
    let _peer = user.start("peer lobby");
    let script = "mk /land\nmk /near\nmk /far\n\
                  place /near /land 10 5 0 5\nplace /far /land 10 -995 0 5\n";
    user.pipe("shell lobby", script).output();
    let mut shell = user.start("shell lobby --json --groups none");
    let mut sees = |aura: &str| {
        ask(&mut shell, aura);
        let tree = ask(&mut shell, "tree").to_string();
        ["/near", "/far"].map(|name| tree.contains(name))
    };
    assert_eq!(sees("aura 0 0 0 20"), [true, false]);
    assert_eq!(sees("aura -1000 0 0 20"), [false, true]);
    assert_eq!(sees("aura off"), [false, false]);
}

#[test]
fn avatars_go_with_their_peers() {
    let user = User::new(0);
    let mut observer = user.start("shell lobby --json");
    let [ann, bob] = ["ann", "bob"].map(|name| {
        let mut shell = user.start("shell lobby --json");
        ask(&mut shell, &format!("avatar /people/{name}"));
        ask(&mut shell, "sync");
        shell
    });
    let mut who = user.run("who lobby");
    who.sort();
    assert_eq!(who, ["/people/ann", "/people/bob"]);
    user.pipe("rm lobby /people/ann", "").assert_failed("only by the peer that made it");
    ann.end().output();
    await_answer(&mut observer, "who", &json!(["/people/bob"]));
    bob.signal(Signal::KILL);
    await_answer(&mut observer, "who", &json!([]));
}
