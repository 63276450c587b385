//! The `dive` command as scripts use it, on machines joined by real multicast.
#![cfg(target_os = "linux")]

mod doctor;
mod gateways;
mod groups;
mod guarding;
mod limits;
mod links;
mod manual;
mod messages;
mod names;
mod proxies;
mod reckoning;
mod recording;
mod scenes;
mod scripts;
mod serial;
mod sites;
mod soundscape;
mod store;
mod streams;
mod traffic;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use dive_tests::lab::{Lab, Machine};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);

static DIVE: LazyLock<PathBuf> = LazyLock::new(|| dive_tests::build(env!("CARGO_TARGET_TMPDIR")));

/// One user, with a key and a folder, on two machines: one for commands that stay and one for
/// those that come and go.
struct User {
    server: Machine,
    desk: Machine,
    home: TempDir,
    lab: Lab,
}

impl User {
    fn new(loss_percent: u8) -> Self {
        let lab = Lab::with_loss(loss_percent);
        Self { server: lab.machine(), desk: lab.machine(), home: TempDir::new().unwrap(), lab }
    }

    fn command(&self, machine: &Machine, words: &str) -> Command {
        let mut command = machine.command(&*DIVE);
        command.args(words.split(' ')).current_dir(&self.home);
        command.env("XDG_CONFIG_HOME", self.home.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Starts a command on the server, and waits until it is ready.
    fn start(&self, words: &str) -> Running {
        self.start_on(&self.server, words)
    }

    fn start_on(&self, machine: &Machine, words: &str) -> Running {
        let running = Running::new(&mut self.command(machine, words));
        while !running.errors.recv_timeout(PATIENCE).unwrap().starts_with("ready") {}
        running
    }

    fn pipe(&self, words: &str, input: &str) -> Ended {
        let mut running = Running::new(&mut self.command(&self.desk, words));
        running.type_in(input);
        running.end()
    }

    #[track_caller]
    fn run(&self, words: &str) -> Vec<String> {
        self.pipe(words, "").output()
    }

    fn save(&self, name: &str, text: &str) {
        fs::write(self.home.path().join(name), text).unwrap();
    }
}

struct Running {
    child: Child,
    lines: Receiver<String>,
    errors: Receiver<String>,
}

impl Running {
    fn new(command: &mut Command) -> Self {
        fn lines(stream: impl Read + Send + 'static) -> Receiver<String> {
            let (sender, receiver) = mpsc::channel();
            let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
            thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
            receiver
        }
        let mut child = command.spawn().unwrap();
        let errors = lines(child.stderr.take().unwrap());
        Self { lines: lines(child.stdout.take().unwrap()), errors, child }
    }

    fn type_in(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn next_json(&self) -> Json {
        self.lines.recv_timeout(PATIENCE).unwrap().parse().unwrap()
    }

    fn signal(self, signal: Signal) -> Ended {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.wait()
    }

    fn end(mut self) -> Ended {
        drop(self.child.stdin.take());
        self.wait()
    }

    fn wait(mut self) -> Ended {
        let start = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(start.elapsed() < PATIENCE, "the command never ended");
            thread::sleep(Duration::from_millis(5));
        }
        let code = self.child.wait().unwrap().code();
        let errors = Vec::from_iter(&self.errors).join("\n");
        Ended { code, lines: self.lines.iter().collect(), errors }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

struct Ended {
    code: Option<i32>,
    lines: Vec<String>,
    errors: String,
}

impl Ended {
    #[track_caller]
    fn output(self) -> Vec<String> {
        assert_eq!(self.code, Some(0), "{}", self.errors);
        self.lines
    }

    #[track_caller]
    fn assert_failed(&self, cause: &str) {
        assert_eq!(self.code, Some(1), "{}", self.errors);
        assert!(self.errors.contains(cause), "{}", self.errors);
    }
}

#[test]
fn one_shot_verbs_under_loss() {
    let user = User::new(20);
    let peer = user.start("peer lobby");
    for write in [
        "mk lobby /room/ball sphere",
        "set lobby /room/ball position [0,1.5,0]",
        "set lobby /room/ball charge -1e-3",
        "set lobby /room/ball note two words",
        "mv lobby /room /hall",
        "mk lobby /hall/door",
        "mk lobby /hall/a",
        "rm lobby /hall/door",
        "unset lobby /hall/ball charge",
        "sync lobby",
    ] {
        assert!(user.run(write).is_empty());
    }
    assert_eq!(user.run("get lobby /hall/ball note"), ["two words"]);
    assert_eq!(user.run("ls lobby --json /hall"), [r#"["ball","a"]"#]);
    let ball: Json = user.run("dump lobby")[2].parse().unwrap();
    assert_eq!((&ball["path"], &ball["types"]), (&json!("/hall/ball"), &json!(["sphere"])));
    assert_eq!(ball["position"], json!([0.0, 1.5, 0.0]));
    assert_eq!(ball["props"], json!({"note": "two words"}));
    assert!(peer.signal(Signal::TERM).output().is_empty());
}

#[test]
fn failures_name_the_cause_and_change_nothing() {
    let user = User::new(0);
    user.pipe("mk lobby /a", "").assert_failed("the world is empty");
    let _peer = user.start("peer lobby");

    let mut stranger = user.command(&user.desk, "mk lobby /a");
    stranger.env("XDG_CONFIG_HOME", user.home.path().join("stranger"));
    Running::new(&mut stranger).end().assert_failed("wrong key");
    user.pipe("mk lobby --open /a", "").assert_failed("has this world sealed");
    user.pipe("mk lobby --interface eth9 /a", "").assert_failed("cannot find interface \"eth9\"");
    user.save("bad.txt", "0 0 0 0 0 0 0 1\n# note\n1 0 nan 0 0 0 0 1\n");
    user.pipe("play lobby bad.txt --at /a", "").assert_failed("bad.txt: line 3: y is \"nan\"");
    assert!(user.run("dump lobby").is_empty());
}

#[test]
fn a_ticket_lets_another_user_in_over_ipv6() {
    let user = User::new(0);
    let _peer = user.start("peer lobby --ipv6");
    user.save("ticket", &user.run("invite lobby")[0]);
    let mut guest = user.command(&user.desk, "mk @ticket --ipv6 /guest");
    guest.env("XDG_CONFIG_HOME", user.home.path().join("guest"));
    Running::new(&mut guest).end().output();
    assert_eq!(user.run("ls lobby --ipv6"), ["guest"]);
}

#[test]
fn a_json_shell_answers_each_line_and_serves_meanwhile() {
    let user = User::new(0);
    let mut shell = user.start("shell lobby --json");
    for (line, answer) in [
        ("mk '/my room'", json!({"ok": null})),
        ("sync", json!({"ok": null})),
        ("\n  \nset '/my room' colour #f00 it's\r", json!({"ok": null})),
        ("get /my\\ room colour", json!({"ok": "#f00 it's"})),
        ("ls /nowhere", json!({"error": "no such entity: /nowhere"})),
        ("ls", json!({"ok": ["my room"]})),
    ] {
        shell.type_in(&format!("{line}\n"));
        assert_eq!(shell.next_json(), answer);
    }
    assert_eq!(user.run("ls lobby"), ["my room"]);
    let _peer = user.start("peer lobby");
    let ended = shell.end();
    assert_eq!((ended.code, ended.lines.len(), &*ended.errors), (Some(1), 0, ""));
}

#[test]
fn writes_that_reach_nobody_are_a_failure() {
    let user = User::new(0);
    assert!(user.pipe("shell lobby", "ls\nsync\n").output().is_empty());
    user.pipe("shell lobby", "mk /a\n").assert_failed("the world is empty");
    user.save("one.txt", "0 1 2 3\n");
    user.pipe("play lobby one.txt --at /a", "").assert_failed("the world is empty");
}

#[test]
fn a_hundred_thousand_piped_lines_and_a_closed_pipe() {
    let user = User::new(5);
    let _peer = user.start("peer lobby");
    let script: String = (0..100_000).map(|n| format!("mk /e{n}\n")).collect();
    assert_eq!(user.pipe("shell lobby --json", &script).output().len(), 100_000);
    assert_eq!(user.run("dump lobby").len(), 100_000);

    for words in ["dump lobby", "watch lobby"] {
        let mut child = user.command(&user.desk, words).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !errors.contains("dive:"), "{errors}");
    }
}

#[test]
fn watch_tells_what_is_there_and_then_each_change() {
    let user = User::new(0);
    let _peer = user.start("peer lobby");
    user.run("mk lobby /room/ball");
    let watch = user.start("watch lobby --json /room");
    let expect = |event: &str, path: &str| {
        let line = watch.next_json();
        assert_eq!((&line["event"], &line["path"]), (&json!(event), &json!(path)));
        line
    };
    expect("added", "/room");
    expect("added", "/room/ball");
    user.run("mk lobby /elsewhere");
    user.run("set lobby /room/ball k \x1b[2J");
    assert_eq!(expect("changed", "/room/ball")["value"], "\x1b[2J");
    assert_eq!(user.run("get lobby /room/ball k"), [r"\u001b[2J"]);
    user.run("mv lobby /room/ball /room/orb");
    assert_eq!(expect("moved", "/room/orb")["from"], "/room/ball");
    user.run("rm lobby /room");
    expect("removed", "/room/orb");
    expect("removed", "/room");
    assert!(watch.signal(Signal::INT).output().is_empty());
}

#[test]
fn an_orphan_shows_under_lost_and_found() {
    let user = User::new(0);
    let mut shell = user.start("shell lobby --json");
    user.run("mk lobby /room");
    let mut other = Running::new(&mut user.command(&user.desk, "shell lobby"));
    other.errors.recv_timeout(PATIENCE).unwrap();

    let cut = |percent| [&user.server, &user.desk].map(|machine| machine.set_loss(percent));
    cut(100);
    shell.type_in("rm /room\n");
    shell.next_json();
    other.type_in("mk /room/ball\nls /room\n");
    other.lines.recv_timeout(PATIENCE).unwrap();
    cut(0);
    other.end().output();
    assert_eq!(user.run("tree lobby --json"), [r#"["/lost+found","/lost+found/ball"]"#]);
    user.run("mv lobby /lost+found/ball /ball");
    assert_eq!(user.run("ls lobby"), ["ball"]);
}

#[test]
fn play_keeps_time_and_stops_at_a_signal() {
    let user = User::new(0);
    let _peer = user.start("peer lobby");
    let rows: String = (0..=4000).map(|n| format!("{n},{n},0.123456,0\n")).collect();
    user.save("walk.CSV", &format!("time_ms,x,y,z\n{rows}"));

    let play = user.start("play lobby walk.CSV --at /a --speed 2 --precision 0.0001");
    let start = Instant::now();
    play.end().output();
    let seconds = start.elapsed().as_secs_f64();
    assert!((1.7..3.0).contains(&seconds), "two seconds took {seconds}");
    assert_eq!(user.run("get lobby /a position"), ["[4000.0,0.1235,0.0]"]);

    let play = user.start("play lobby walk.CSV --at /b --speed 1e-9 --json");
    assert_eq!(play.signal(Signal::INT).output(), [r#"{"entities":1,"frames":1}"#]);
    assert_eq!(user.run("get lobby /b position"), ["[0.0,0.123456,0.0]"]);
}

#[test]
fn a_skeleton_is_one_entity_a_joint() {
    let user = User::new(20);
    let _peer = user.start("peer lobby");
    user.save(
        "arm.bvh",
        "HIERARCHY\nROOT hips { OFFSET 0 9 0 CHANNELS 1 Xposition\n\
         JOINT arm { OFFSET 1 2 3 CHANNELS 1 Zrotation End Site { OFFSET 0 1 0 } } }\n\
         MOTION\nFrames: 2\nFrame Time: 60\n0 0\n5 90\n",
    );
    // A tolerance this wide holds the second frame back until the end.
    for options in ["--speed max", "--speed max --tolerance 10,120"] {
        user.run(&format!("play lobby arm.bvh --at /dancer {options}"));
        assert_eq!(user.run("tree lobby"), ["dancer", "  hips", "    arm"]);
        assert_eq!(user.run("get lobby /dancer/hips position"), ["[5.0,9.0,0.0]"]);
        assert_eq!(user.run("get lobby /dancer/hips/arm position"), ["[1.0,2.0,3.0]"]);
        assert_eq!(
            user.run("get lobby /dancer/hips/arm rotation"),
            ["[0.0,0.0,0.70710677,0.70710677]"]
        );
        user.run("rm lobby /dancer");
    }
}

/// Types a line into a JSON shell, and returns the result.
#[track_caller]
fn ask(shell: &mut Running, line: &str) -> Json {
    shell.type_in(&format!("{line}\n"));
    let answer = shell.next_json();
    answer.get("ok").unwrap_or_else(|| panic!("{line}: {answer}")).clone()
}

/// Asks until the answer is `expected`.
#[track_caller]
fn await_answer(shell: &mut Running, line: &str, expected: &Json) {
    let start = Instant::now();
    while ask(shell, line) != *expected {
        assert!(start.elapsed() < PATIENCE, "{line} never gave {expected}");
        thread::sleep(Duration::from_millis(50));
    }
}
