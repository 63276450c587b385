//! `dive peer --scripts`: who runs what, and what the user is told.

use dive_tests::manual::example_script;

use super::*;

impl Running {
    fn set_script(&mut self, path: &str, key: &str, script: &str) {
        self.does(&format!("mk {path}"));
        self.does(&format!("set {path} {key} {}", json!(script)));
    }

    fn wait_for_note(&self, words: &str) -> String {
        let mut notes = std::iter::repeat_with(|| self.errors.recv_timeout(PATIENCE).unwrap());
        notes.find(|note| note.contains(words)).unwrap()
    }

    fn children(&self) -> Vec<PathBuf> {
        let listed = fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.child.id()));
        listed.unwrap().split_whitespace().map(|pid| format!("/proc/{pid}/stat").into()).collect()
    }
}

fn eventually<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "it never came about");
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_robot_outlives_its_author_and_each_runner_that_is_killed() {
    let user = User::new(5);
    let mut peers = Vec::from([(); 3].map(|()| user.start("peer lobby --scripts")));
    let mut author = user.start_on(&user.desk, "shell lobby --json");
    author.set_script("/robot", "script", example_script("robot.tcl"));
    author.end().output();

    let mut watcher = user.start_on(&user.desk, "shell lobby --json");
    let has_begun = |peer: &Running| peer.errors.try_iter().any(|n| n == "script /robot runs here");
    let mut runner = eventually(|| peers.iter().position(has_begun));
    let mut pauses = Vec::new();
    for _ in 0..2 {
        let killed = Instant::now();
        peers.remove(runner).signal(Signal::KILL);
        runner = eventually(|| peers.iter().position(has_begun));
        let stood = watcher.does("get /robot position");
        eventually(|| (watcher.does("get /robot position") != stood).then_some(()));
        pauses.push(killed.elapsed());
    }
    println!("the robot went on after {pauses:?}");
    // The protocol's timers set this, and a busy machine may add to one of them.
    assert!(pauses.iter().any(|&pause| pause < Duration::from_secs(3)), "{pauses:?}");
}

#[test]
fn with_three_willing_peers_a_counter_counts_once_a_tick_and_a_local_script_runs_at_each() {
    let user = User::new(5);
    let peers = [(); 3].map(|()| user.start("peer lobby --scripts"));
    let mut shell = user.start_on(&user.desk, "shell lobby --json");
    let began = Instant::now();
    let script = example_script("counter.tcl").replace("\n}", "\nputs [dive_get . count]\n}");
    shell.does("mk /counter");
    shell.does("set /counter count 0");
    shell.set_script("/counter", "script", &script);
    let count =
        eventually(|| shell.does("get /counter count").as_u64().filter(|&count| count >= 20));
    assert!(u128::from(count) <= began.elapsed().as_millis() / 100);

    shell.set_script("/counter", "local_script", "puts here");
    let mut ticks = Vec::new();
    for peer in &peers {
        let notes = std::iter::repeat_with(|| peer.errors.recv_timeout(PATIENCE).unwrap());
        let notes = notes.take_while(|note| note != "local_script /counter says: here");
        ticks.extend(
            notes.filter_map(|n| n.strip_prefix("script /counter says: ")?.parse::<u64>().ok()),
        );
    }
    ticks.sort();
    assert!(ticks.len() >= 19 && ticks.iter().copied().eq(1..=ticks.len() as u64), "{ticks:?}");
}

#[test]
fn only_a_willing_peer_runs_scripts_and_their_output_stays_text() {
    let user = User::new(0);
    let unwilling = user.start("peer lobby");
    let mut shell = user.start_on(&user.desk, "shell lobby --json");
    let script = format!("{}puts \"\\x1b\\[2J\\nready\"", example_script("door.tcl"));
    shell.set_script("/door", "script", &script);
    let willing = user.start("peer lobby --scripts");
    assert_eq!(willing.wait_for_note("says"), r"script /door says: \u001b[2J\nready");
    user.run("send lobby /door select");
    eventually(|| (user.pipe("get lobby /door open", "").lines == ["true"]).then_some(()));
    assert!(unwilling.children().is_empty());

    shell.set_script("/door", "script", "error \\x07");
    assert_eq!(willing.wait_for_note("stopped"), r"script /door was stopped: \u0007");
    willing.signal(Signal::TERM).output();
}

#[test]
fn processes_end_with_a_peer_that_is_killed() {
    let user = User::new(0);
    let peer = user.start("peer lobby --scripts");
    let mut shell = user.start_on(&user.desk, "shell lobby --json");
    for (path, script) in [("/idle", "puts begun"), ("/busy", "puts begun; while 1 {}")] {
        shell.set_script(path, "script", script);
        peer.wait_for_note("begun");
    }
    let children = peer.children();
    peer.signal(Signal::KILL);
    assert_eq!(children.len(), 2);
    let has_ended = |stat| !fs::read_to_string(stat).is_ok_and(|stat| !stat.contains(") Z "));
    eventually(|| children.iter().all(has_ended).then_some(()));
}

#[test]
fn a_peer_says_when_tcl_is_missing() {
    let user = User::new(0);
    let mut command = user.command(&user.desk, "peer lobby --scripts");
    Running::new(command.env("PATH", user.home.path())).end().assert_failed("install tcl8.6");
    user.pipe("peer lobby --scripts --tclsh /nowhere", "").assert_failed("/nowhere will not do");
}
