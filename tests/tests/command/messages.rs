//! Grabs and messages from the shell.

use super::*;

impl Running {
    fn next_message(&self) -> Json {
        std::iter::repeat_with(|| self.next_json()).find(|line| line["event"] == "message").unwrap()
    }
}

#[test]
fn a_grab_refuses_others_and_ends_with_its_holder() {
    let user = User::new(0);
    let _peer = user.start("peer lobby");
    let mut holder = user.start("shell lobby --json");
    for line in ["mk /ball", "own /ball", "set /ball colour red", "sync"] {
        assert_eq!(holder.does(line), Json::Null);
    }
    assert_eq!(holder.does("holder /ball"), "me");
    for words in ["set lobby /ball colour blue", "own lobby /ball", "rm lobby /ball"] {
        let ended = user.pipe(words, "");
        assert!(
            ended.code == Some(1) && ended.errors.contains("another peer holds"),
            "{}",
            ended.errors
        );
    }
    holder.does("release /ball");
    holder.does("sync");
    user.run("set lobby /ball colour blue");

    holder.does("own /ball");
    let watch = user.start("watch lobby --json");
    holder.signal(Signal::KILL);
    while watch.next_json()["holder"] != "nobody" {}
    user.run("rm lobby /ball");
}

#[test]
fn messages_reach_an_owner_or_the_listeners_and_are_answered() {
    let user = User::new(10);
    let mut owner = user.start("shell lobby --json");
    for line in ["mk /ball", "mk /room", "own /ball"] {
        owner.does(line);
    }
    let watch = user.start("watch lobby --json");
    user.run("send lobby /ball kick force=3 way=up force=[1.5] @type=order @from=/room");
    let kick = owner.does("recv 30");
    assert_eq!(kick["params"], json!([["force", 3], ["way", "up"], ["force", [1.5]]]));
    assert_eq!(
        ["path", "method", "type", "from"].map(|key| &kick[key]),
        ["/ball", "kick", "order", "/room"]
    );

    for (words, method) in
        [("say lobby /ball cheer", "cheer"), ("send lobby /room say text=hello", "say")]
    {
        user.run(words);
        assert_eq!(watch.next_message()["method"], method);
        assert_eq!(owner.does("recv 30")["said"], true);
    }

    let asker = Running::new(&mut user.command(&user.desk, "ask lobby /ball weigh @timeout=30"));
    let question = owner.does("recv 30");
    owner.type_in("reply kg=0.4\n");
    let reply: Json = asker.end().output()[0].parse().unwrap();
    assert_eq!((&reply["answers"], &reply["params"]), (&question["nonce"], &json!([["kg", 0.4]])));

    let lines: String = (0..300).map(|n| format!("send /room count n={n}\n")).collect();
    user.pipe("shell lobby", &lines).output();
    assert!((0..300).all(|n| watch.next_message()["params"] == json!([["n", n]])));
}

#[test]
fn a_watcher_can_own_its_path_and_a_message_to_nobody_fails() {
    let user = User::new(0);
    let _peer = user.start("peer lobby");
    user.run("mk lobby /lamp");
    let ended = user.pipe("send lobby /lamp on @timeout=1", "");
    assert!(ended.code == Some(1) && ended.errors.contains("nobody owns it"), "{}", ended.errors);

    let watch = user.start("watch lobby /lamp --own --json");
    while watch.next_json()["holder"] != "me" {}
    user.run("send lobby /lamp on @in=0.5");
    let message = watch.next_message();
    assert!(message["path"] == "/lamp" && message["said"] == false && message["time"].is_f64());
}
