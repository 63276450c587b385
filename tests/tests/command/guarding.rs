//! Two users and a guarded entity.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn another_user_changes_a_guarded_entity_only_by_asking_its_owner() {
    let alice = User::new(10);
    let (server, desk, home) = (alice.lab.machine(), alice.lab.machine(), TempDir::new().unwrap());
    let bob = User { server, desk, home, lab: Lab::with_loss(0) };
    bob.save("ticket", &alice.run("invite lobby")[0]);
    let _peer = bob.start("peer @ticket");
    alice.run("guard lobby /hall/door door");
    alice.run("set lobby /hall/door open false");
    let [hers, his] = [&alice, &bob].map(|user| user.run("identity").remove(0));
    let file = alice.home.path().join("dive/identity.key");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(hers != his && bob.run("guardian @ticket /hall/door") == [&*hers]);

    for words in
        ["set @ticket /hall/door open true", "mv @ticket /hall/door /mine", "rm @ticket /hall"]
    {
        bob.pipe(words, "").assert_failed("only by its guardian");
    }
    bob.pipe("guard @ticket /hall/door", "").assert_failed(&format!("{hers} guards it"));
    alice.pipe("guard lobby /hall", "").assert_failed("only a new entity");
    let _listener = bob.start("watch @ticket");
    bob.pipe("send @ticket /hall/door open", "").assert_failed("no peer of the user who guards it");

    let mut owner = alice.start("shell lobby --json");
    // The asker stays, since under loss even three receipts may all be lost.
    let mut asking = bob.start_on(&bob.desk, "shell @ticket --json");
    asking.type_in("ask /hall/door open @timeout=30\n");
    assert_eq!(owner.does("recv 30")["identity"], his);
    for line in ["set /hall/door open true", "sync", "reply done=true"] {
        assert_eq!(owner.does(line), Json::Null);
    }
    assert_eq!(asking.next_json()["ok"]["identity"], hers);
    owner.end().output();
    let door: Json = bob.run("dump @ticket")[1].parse().unwrap();
    assert_eq!((&door["guardian"], &door["props"]), (&json!(hers), &json!({"open": true})));
    alice.run("rm lobby /hall");
    assert!(bob.run("dump @ticket").is_empty());
}
