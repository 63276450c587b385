//! Scripts in real Tcl, on a peer whose user is at another, through a relay on 127.0.0.1.
#![cfg(target_os = "linux")]

mod commands;
mod limits;

use std::time::{Duration, Instant};

use dive_scripts::{Notice, NoticeKind, Scripts, Settings};
use dive_std::*;
use dive_tests::manual::example_script;

const PATIENCE: Duration = Duration::from_secs(60);

struct Stage {
    scripts: Scripts,
    runner: Host,
    user: Host,
    notices: Vec<Notice>,
    _relay: Relay,
}

impl Stage {
    fn new() -> Self {
        Self::with(Settings::default(), true)
    }

    fn with(settings: Settings, all_groups: bool) -> Self {
        let relay = Relay::start(0.0, 1).unwrap();
        let start = |all_groups| {
            let mut config =
                Config::new(Ticket::sealed("lobby", WorldKey::from_bytes([7; 16])).unwrap());
            config.all_groups = all_groups;
            Host::start(config, Options::relay(relay.address())).unwrap()
        };
        let (scripts, runner, user) =
            (Scripts::new(settings).unwrap(), start(all_groups), start(true));
        let mut stage = Self { scripts, runner, user, notices: Vec::new(), _relay: relay };
        stage.user.messenger().set_listening(true);
        stage.until(|stage| stage.runner.status().is_settled() && stage.user.status().is_settled());
        stage
    }

    #[track_caller]
    fn until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        let began = Instant::now();
        while !done(self) {
            let last = &self.notices[self.notices.len().saturating_sub(20)..];
            assert!(began.elapsed() < PATIENCE, "it never came about: {last:#?}");
            while let Some(event) = self.runner.next_event() {
                self.scripts.on_event(&event);
            }
            while let Some(received) = self.runner.messenger().next_message() {
                self.scripts.on_message(received);
            }
            let wait = self.scripts.turn(&mut self.runner);
            self.notices.extend(std::iter::from_fn(|| self.scripts.next_notice()));
            self.runner.poll(wait.min(Duration::from_millis(5))).unwrap();
            self.user.poll(Duration::ZERO).unwrap();
        }
    }

    fn set(&mut self, path: &str, key: &str, value: impl Into<Value>) -> EntityId {
        let id = self.user.edit().ensure_path(path).unwrap();
        self.user.edit().set_property(id, key, &value.into()).unwrap();
        id
    }

    /// Gives an entity a script, and waits until its top level has run.
    #[track_caller]
    fn run(&mut self, path: &str, script: &str) -> EntityId {
        self.notices.retain(|notice| notice.path != path);
        let id = self.set(path, "script", format!("{script}\nputs begun"));
        self.until(|stage| {
            assert_eq!(stage.told(path, NoticeKind::Stopped), [""; 0]);
            stage.told(path, NoticeKind::Printed).contains(&"begun")
        });
        id
    }

    /// As the user sees it.
    fn get(&self, path: &str) -> Option<Value> {
        self.user.world().value_at(path)
    }

    #[track_caller]
    fn expect(&mut self, path: &str, value: impl Into<Value>) {
        let value = Some(value.into());
        self.until(|stage| stage.get(path) == value);
    }

    #[track_caller]
    fn expect_change(&mut self, path: &str) {
        for _ in 0..3 {
            let before = self.get(path);
            self.until(|stage| stage.get(path) != before);
        }
    }

    fn told(&self, path: &str, kind: NoticeKind) -> Vec<&str> {
        let told = self.notices.iter().filter(|notice| notice.path == path && notice.kind == kind);
        told.map(|notice| notice.text.as_str()).collect()
    }

    #[track_caller]
    fn expect_told(&mut self, path: &str, kind: NoticeKind, words: &str) {
        self.until(|stage| stage.told(path, kind).iter().any(|text| text.contains(words)));
    }

    fn next_message(&mut self) -> Received {
        self.until(|stage| stage.user.peer().mailroom().has_messages());
        self.user.messenger().next_message().unwrap()
    }

    fn avatar(&mut self, nickname: &str, x: f64) -> EntityId {
        let mut editor = self.user.edit();
        let id = editor.create_ephemeral(EntityId::ROOT, "ada").unwrap();
        editor.set_position(id, DVec3::X * x).unwrap();
        editor.set_property(id, "nickname", &nickname.into()).unwrap();
        editor.add_type(id, "misc:avatar").unwrap();
        id
    }
}

fn list<const N: usize>(items: [impl Into<Value>; N]) -> Value {
    Value::List(items.map(Into::into).into())
}

#[test]
fn the_door_opens_at_a_click_on_its_handle_and_shuts_at_a_message() {
    let mut stage = Stage::new();
    let handle = stage.user.edit().ensure_path("/door/handle").unwrap();
    let door = stage.run("/door", example_script("door.tcl"));
    let angle = |stage: &mut Stage| {
        stage.user.world().entity(door).unwrap().rotation().to_scaled_axis().y.to_degrees().round()
    };
    stage.user.messenger().say(&Message::new(handle, "select")).unwrap();
    stage.expect("/door/open", true);
    stage.until(|stage| angle(stage) == 90.0);
    stage.user.messenger().send(&Message::new(door, "select")).unwrap();
    stage.expect("/door/open", false);
    stage.until(|stage| angle(stage) == 0.0);
}

#[test]
fn a_click_that_is_sent_goes_to_one_script_though_its_runner_has_the_parents_too() {
    let mut stage = Stage::new();
    let script = "dive_register select {puts clicked}; dive_register message end {puts ended}";
    let [door, handle] = ["/door", "/door/handle"].map(|path| stage.run(path, script));
    stage.user.messenger().send(&Message::new(handle, "select")).unwrap();
    stage.expect_told("/door/handle", NoticeKind::Printed, "clicked");
    stage.user.messenger().send(&Message::new(door, "end")).unwrap();
    stage.expect_told("/door", NoticeKind::Printed, "ended");
    assert_eq!(stage.told("/door", NoticeKind::Printed), ["begun", "ended"]);
}

#[test]
fn the_robot_can_be_picked_up_and_its_script_edited() {
    let mut stage = Stage::new();
    let robot = stage.run("/robot", example_script("robot.tcl"));
    stage.run("/clock", example_script("counter.tcl"));
    stage.expect_change("/robot/position");

    stage.user.edit().own(robot).unwrap();
    stage.until(|stage| stage.runner.world().entity(robot).unwrap().grab() != Grab::Free);
    stage.expect_change("/clock/count");
    stage.user.edit().set_position(robot, DVec3::Z * -50.0).unwrap();
    stage.expect_change("/clock/count");
    assert_eq!(stage.get("/robot/position"), Some(list([0.0, 0.0, -50.0])));
    stage.user.edit().release(robot);
    stage.until(|stage| stage.user.world().entity(robot).unwrap().position().length() < 49.9);
    assert_eq!(stage.get("/robot/script_error"), None);

    stage.run("/robot", "dive_set . position {1 2 3}");
    stage.expect_change("/clock/count");
    assert_eq!(stage.get("/robot/position"), Some(list([1.0, 2.0, 3.0])));
    stage.user.edit().remove_property(robot, "script").unwrap();
    stage.until(|stage| stage.user.world().entity(robot).unwrap().duty() == Grab::Free);
}

#[test]
fn the_greeter_greets_an_avatar_and_answers_a_question() {
    let mut stage = Stage::new();
    let ada = stage.avatar("[exit] $x", 10.0);
    let greeter = stage.run("/greeter", example_script("greeter.tcl"));
    stage.user.edit().set_position(ada, DVec3::X).unwrap();
    let Message { from, params, .. } = stage.next_message().message;
    assert_eq!((from, params), (greeter, vec![("text".into(), "Welcome, [exit] $x!".into())]));
    let nonce = stage.user.messenger().send(&Message::new(greeter, "guests")).unwrap();
    let reply = stage.next_message().message;
    assert_eq!((reply.answers.unwrap().nonce, reply.param("count")), (nonce, Some(&1.into())));
}

#[test]
fn the_cellar_is_held_while_somebody_is_near_or_until_its_script_goes() {
    let mut stage = Stage::with(Settings::default(), false);
    let cellar = stage.set("/cellar", "local_script", example_script("cellar.tcl"));
    stage.user.edit().set_group(cellar, "cellar", None).unwrap();
    stage.user.edit().create(cellar, "cask").unwrap();
    let ada = stage.avatar("Ada", 1.0);
    let sees_cask = |stage: &mut Stage| stage.runner.world().find("/cellar/cask").is_some();
    for (x, is_near) in [(1.0, true), (9.0, false), (1.0, true)] {
        stage.user.edit().set_position(ada, DVec3::X * x).unwrap();
        stage.until(|stage| sees_cask(stage) == is_near);
    }
    stage.user.edit().remove_property(cellar, "local_script").unwrap();
    stage.until(|stage| !sees_cask(stage));
}

#[test]
fn the_gate_rises_and_falls_by_an_animation_that_a_script_can_stop() {
    let mut stage = Stage::new();
    let mut editor = stage.user.edit();
    let (gate, rise) =
        (editor.ensure_path("/gate").unwrap(), editor.ensure_path("/gate/rise").unwrap());
    let (times, values) = (&[0.0, 0.2], &[0.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
    let (key, interpolation) = (Animated::Position, Interpolation::Linear);
    editor
        .define_animation(rise, [Keyframes { target: gate, key, times, values, interpolation }])
        .unwrap();
    stage.run("/gate", example_script("gate.tcl"));
    let ada = stage.avatar("Ada", 9.0);
    for (x, height) in [(1.0, 1.0), (9.0, 0.0)] {
        stage.user.edit().set_position(ada, DVec3::X * x).unwrap();
        stage.until(|stage| {
            let time = stage.user.world_time().unwrap();
            let location = stage.user.world().entity(gate).unwrap().locate(time, Frame::World);
            location.unwrap().transform.pose.position.y == height
        });
    }
    stage.run("/gate", "dive_start rise loop repeat; dive_after 50 {dive_stop rise}");
    stage.until(|stage| {
        let time = stage.user.world_time().unwrap();
        let head = stage.user.world().entity(rise).unwrap().playhead(time).unwrap();
        (head.playback.looping, head.progress) == (Looping::Repeat, Progress::Ended)
    });
}
