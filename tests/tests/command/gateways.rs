//! Following gateways in the shell.

use dive_std::{Following, Gateway, MasterToken, Ticket, WorldKey};
use dive_tests::lab::eventually;

use super::*;

impl Running {
    pub(super) fn ask(&mut self, line: &str) -> Json {
        self.type_in(&format!("{line}\n"));
        self.next_json()
    }

    #[track_caller]
    pub(super) fn does(&mut self, line: &str) -> Json {
        let answer = self.ask(line);
        answer.get("ok").unwrap_or_else(|| panic!("{line}: {answer}")).clone()
    }

    #[track_caller]
    fn refuses(&mut self, line: &str, cause: &str) {
        let answer = self.ask(line);
        assert!(answer["error"].as_str().is_some_and(|error| error.contains(cause)), "{answer}");
    }

    fn door(&mut self, path: &str, world: &str) {
        self.does(&format!("mk {path} a3dl:gateway"));
        self.does(&format!("set {path} world {world}"));
    }
}

#[test]
fn a_shell_stays_or_leaves_and_a_failure_leaves_it_where_it_was() {
    let user = User::new(0);
    let _attic = user.start("peer attic");
    user.run("mk attic /hatch/ladder");
    let mut shell = user.start_on(&user.desk, "shell lobby --json");
    shell.door("/door", "attic");
    shell.does("set /door at /hatch");
    shell.refuses("follow /door", "leaving would lose");
    let _lobby = user.start("peer lobby");
    shell.does("avatar /me");

    shell.door("/wall", "nowhere");
    shell.does("cd /wall");
    shell.refuses("follow .", "nobody answered");
    shell.does("set . open true");
    shell.refuses("follow . --empty", "open world");
    shell.refuses("follow /me", "not a gateway");
    shell.refuses(&format!("set . world {}", user.run("invite attic")[0]), "ticket");
    assert_eq!((shell.does("pwd"), shell.does("get . world")), (json!("/wall"), json!("nowhere")));

    shell.does("follow /door --stay");
    assert_eq!(shell.does("ls"), json!(["ladder"]));
    user.run("mk lobby /meanwhile");
    assert_eq!(user.run("who lobby"), ["/me"]);
    shell.does("back");
    assert_eq!(shell.does("pwd"), "/wall");
    assert_eq!(shell.does("ls /meanwhile"), json!([]));
    shell.refuses("back", "no world was stayed in");

    shell.does("follow /door");
    shell.does("mk rung");
    eventually("it has left", || user.run("who lobby").is_empty());
    shell.end();
    assert_eq!(user.run("ls attic /hatch"), ["ladder", "rung"]);
}

#[test]
fn a_shell_that_waits_for_stores_does_so_in_every_world() {
    let user = User::new(0);
    let _peers = ["peer lobby --store kept", "peer attic"].map(|words| user.start(words));
    let door = |world| format!("mk /door a3dl:gateway\nset /door world {world}\nfollow /door\n");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let lines = door("attic") + "mk /trunk\n";
            user.pipe("shell lobby --stored", &lines).assert_failed("store");
        });
        user.pipe("shell attic --stored", &door("lobby")).assert_failed("leaving would lose");
    });
}

#[test]
fn another_user_s_world_takes_a_ticket_and_is_reached_by_the_gateway_s_proxy() {
    let (user, friend) = (User::new(0), User::new(0));
    let hub = format!("{}:4000", friend.lab.connect(&user.desk, "wan0"));
    let _proxy = friend.start_on(&user.desk, &format!("proxy --listen {hub} --interface wan0"));
    let _den = friend.start("peer den");
    friend.run("mk den /door a3dl:gateway");
    friend.run("set den /door world lobby");
    let ticket = friend.run("invite den").remove(0);
    user.save("den.ticket", &ticket);

    // This key is nobody's own, so only the shell's memory of it leads back.
    user.save("lobby.ticket", &format!("dive:{}@lobby", "5".repeat(32)));
    let _lobby = user.start("peer @lobby.ticket");
    let mut shell = user.start_on(&user.desk, "shell @lobby.ticket --json --interface eth0");
    shell.door("/out", "den");
    shell.does(&format!("set /out via [\"{hub}\"]"));
    shell.refuses("follow /out", "refuses: it does not have the token");
    shell.refuses("follow /out @lobby.ticket", "for another world");
    shell.does("follow /out @den.ticket");
    shell.does("follow /door");
    assert_eq!(shell.does("ls"), json!(["out"]));

    user.save("dive/tickets", &format!("\u{feff}# friends\r\ndive:open@den\r\n{ticket}\r\n"));
    let words = "shell @lobby.ticket --interface eth0";
    assert_eq!(user.pipe(words, "follow /out\nls\n").output(), ["door"]);
}

#[test]
fn the_first_world_s_token_goes_to_none_of_the_gateway_s_proxies() {
    let first = Ticket::sealed("lobby", WorldKey::from_bytes([1; 16])).unwrap();
    let first = first.with_token_of(MasterToken::from_bytes([2; 16])).with_proxy("ours:1").unwrap();
    let to = |world| Gateway::new(world).unwrap().with_proxy("theirs:1").unwrap();
    assert_eq!(Following::default().ticket_for(&to("lobby"), &first).unwrap(), first);

    for (supplied, used) in [("", "?via=theirs:1"), ("?via=mine:1", "?via=mine:1")] {
        let mut following = Following::default();
        following.ticket = Some(format!("dive:open@yard{supplied}").parse().unwrap());
        let second = following.ticket_for(&to("yard"), &first);
        assert_eq!(second.unwrap().to_string(), format!("dive:open@yard{used}"));
    }

    let seed = dive_core::Seed::from_device(b"id", 1).unwrap();
    let now = dive_core::Instant::ZERO;
    let mut peer = dive_core::Peer::new(dive_core::Config::new(first.clone()), seed, now).unwrap();
    let (mut editor, mut full) = (peer.edit(now), to("yard"));
    (full.is_open, full.at) = (true, Some("/gate".into()));
    let door = editor.ensure_path("/door").unwrap();
    for gateway in [full.clone(), Gateway::new("attic").unwrap()] {
        editor.set_gateway(door, &gateway).unwrap();
        full.at = Some(first.to_string());
        assert_eq!(editor.set_gateway(door, &full), Err(dive_core::Error::Secret));
        assert_eq!(Gateway::of(editor.world().entity(door).unwrap()), Ok(gateway));
    }
}
