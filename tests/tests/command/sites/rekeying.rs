//! Shutting a member out by changing the key.

use super::*;

#[test]
fn a_running_site_shuts_members_out_and_keeps_its_world_its_store_and_its_other_clients() {
    let hub = Hub::new();
    let (owner, url) = (&hub.owner, &hub.url);
    let site = hub.serve("--store kept");
    let _proxy = owner.start(&format!("proxy --listen {}:4000 --no-multicast", hub.host));
    let (alice, bob, guest) = (hub.guest("pki/alice.pem"), hub.guest("pki/bob.pem"), hub.invited());
    let mut stays = alice.start(&format!("shell {url} --json"));
    stays.does("mk /ball");
    stays.does("avatar /alice");
    let goes = [bob.start(&format!("shell {url}")), guest.start("shell @ticket")];
    // Bob keeps the key, in a ticket that names no site.
    let ticket = bob.run(&format!("invite {url}")).concat();
    bob.save("old", ticket.split("&site=").next().unwrap());
    let mut told = bob.start("shell @old --json");
    told.await_answer("ls", json!(["ball", "alice"]));
    owner.start("peer lobby --store asleep").signal(Signal::TERM).output();

    for (words, why) in [
        ("rekey loby --tickets-only", "has been shared"),
        ("rekey @old --tickets-only", "by its name"),
        ("rekey lobby --shut-out pki/bobb.crt", "cannot read"),
        ("rekey lobby --shut-out pki/authority.crt", "not a client's"),
        ("rekey lobby --shut-out pki/site.crt", "not a client's"),
    ] {
        owner.pipe(words, "").assert_failed(why);
    }
    assert_eq!(owner.pipe("rekey lobby", "").code, Some(2));
    assert!(owner.run("invite lobby")[0].starts_with(&ticket[..40]));
    owner.run("rekey lobby --shut-out pki/bob.crt");
    told.wait().assert_failed("this ticket is void");
    let stale = owner.start(&format!("peer {} --store stale", ticket.split('?').next().unwrap()));
    let mut lingers = bob.start("shell @old --json");
    lingers.does("mk /forged");
    lingers.await_answer("sync stored", Json::Null);
    stays.does("mk /secret");
    stays.does("sync stored");

    let [by_certificate, by_ticket] = goes.map(Running::wait);
    by_certificate.assert_failed("has been shut out");
    by_ticket.assert_failed("does not hold the world's present key");
    // A renewed certificate has the same subject.
    hub.remove(["pki/bob.crt", "pki/bob.pem"]);
    owner.run("certify pki --client bob");
    bob.run(&format!("trust {url} --force {}", hub.file("pki/bob.pem")));
    bob.pipe(&format!("invite {url}"), "").assert_failed("has been shut out");
    guest.pipe("ls @ticket", "").assert_failed("present key");
    let invited = hub.invited();
    for port in [4231, 4000] {
        let via = format!("--via {}:{port}", hub.host);
        bob.pipe(&format!("ls @old {via}"), "").assert_failed("it does not have the token");
    }
    let _behind = owner.start(&format!("peer lobby --via {}:4000", hub.host));
    assert_eq!(owner.run(&format!("who lobby --via {}:4000", hub.host)), [""; 0]);
    assert_eq!(invited.run("who @ticket"), ["/alice"]);
    assert!(lingers.ask("ls /secret")["error"].is_string());
    assert!(stays.ask("ls /forged")["error"].is_string());

    drop((site, stays, lingers));
    stale.signal(Signal::TERM).output();
    owner.pipe("peer lobby --store stale", "").assert_failed("went on under the old key");
    bob.pipe(&format!("peer @old --store {}", hub.file("kept")), "").assert_failed("another key");
    let peer = owner.start("peer lobby --store asleep");
    assert_eq!(owner.run("ls lobby"), ["ball"]);
    drop(peer);
    let _site = hub.serve("--store kept");
    assert_eq!(alice.run(&format!("ls {url}")), ["ball", "secret"]);

    owner.pipe("adopt lobby --store kept", "").assert_failed("another peer is using it");
    owner.pipe("adopt attic --store stale", "").assert_failed("another world");
    owner.pipe("adopt lobby --store nowhere", "").assert_failed("No such file");
    owner.run("adopt lobby --store stale");
    owner.start("peer lobby --store stale");
}

#[test]
fn a_client_that_missed_the_change_comes_back_only_if_it_heard_nobody_meanwhile() {
    let hub = Hub::new();
    let site = hub.serve("--store kept");
    let [alice, bob] = ["alice", "bob"].map(|name| hub.guest(&format!("pki/{name}.pem")));
    let mut alone = alice.start(&format!("shell {0} --json --via {1}:4231", hub.url, hub.host));
    let [mut beside, mut goes] =
        [&alice, &bob].map(|user| user.start(&format!("shell {} --json", hub.url)));
    site.signal(Signal::TERM).output();
    hub.owner.run("rekey lobby --shut-out pki/bob.crt");
    alone.does("mk /honest");
    goes.does("mk /forged");
    beside.await_answer("ls", json!(["forged"]));

    let _site = hub.serve("--store kept");
    beside.wait().assert_failed("was changed while this peer was out of touch");
    goes.wait().assert_failed("has been shut out");
    eventually("it is back", || alice.run(&format!("ls {}", hub.url)) == ["honest"]);
    assert_eq!(alone.does("ls"), json!(["honest"]));
}

#[test]
fn a_machine_that_is_told_of_the_change_late_brings_nothing_over_from_the_old_world() {
    let hub = Hub::new();
    let (owner, laptop, bob) = (&hub.owner, hub.stranger(), hub.stranger());
    let copy = |name: &str| {
        laptop.save("draft", &fs::read_to_string(hub.file(name)).unwrap());
        fs::rename(laptop.home.path().join("draft"), laptop.home.path().join(name)).unwrap();
    };
    bob.save("old", &owner.run("invite lobby")[0]);
    fs::create_dir(laptop.home.path().join("dive")).unwrap();
    copy("dive/user.key");
    let _peer = owner.start("peer lobby");
    let stored = laptop.start("peer lobby --store kept");
    owner.run("rekey lobby --tickets-only");
    bob.run("mk @old /forged --stored");
    stored.signal(Signal::TERM).output();

    // One hears Bob, and the other has only what it saved.
    let hearing = laptop.start("peer lobby");
    bob.run("mk @old /more");
    let deaf = laptop.start("peer lobby --store kept --via 127.0.0.1:9");
    copy("dive/changed-keys");
    [hearing, deaf].into_iter().for_each(|peer| peer.wait().assert_failed("out of touch"));
    assert_eq!(owner.run("ls lobby"), [""; 0]);
}

#[test]
fn a_site_with_the_certificate_and_not_the_key_is_given_no_replica() {
    let hub = Hub::new();
    let alice = hub.guest("pki/alice.pem");
    alice.save("ticket", &hub.owner.run(&format!("invite lobby --site {}", hub.host))[0]);
    let mut alone = alice.start("shell @ticket --json");
    alone.does("mk /secret");

    // Another user key makes another world, of the same name and at the same place.
    fs::remove_file(hub.file("dive/user.key")).unwrap();
    let _site = hub.serve("--no-multicast");
    alone.wait().assert_failed("present key");
    alice.pipe("mk @ticket /secret", "").assert_failed("present key");
    assert_eq!(alice.run(&format!("ls {}", hub.url)), [""; 0]);
}

#[test]
fn a_site_follows_the_tokens_of_its_users_other_worlds() {
    let hub = Hub::new();
    let (owner, bob) = (&hub.owner, hub.stranger());
    let (_site, via) = (hub.serve("--no-multicast"), format!("--via {}:4231", hub.host));
    let _peer = owner.start(&format!("peer attic {via}"));
    bob.save("old", &owner.run("invite attic")[0]);
    bob.run(&format!("mk @old /box {via}"));
    owner.run("rekey attic --tickets-only");
    bob.pipe(&format!("ls @old {via}"), "").assert_failed("it does not have the token");
    eventually("it is back", || owner.pipe(&format!("ls attic {via}"), "").lines == ["box"]);
}
