//! The job that libdive is for: `dive play` feeds a sealed world on one machine, and a C program on
//! another follows it over multicast that loses a fifth of its datagrams.
//!
//! `DIVE_DATA` names the folder that holds `motion/`.
#![cfg(target_os = "linux")]

mod programs;

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use dive_recordings::Recording;
use dive_std::{DVec3, Host, Options, Pose, Quat, Ticket};
use dive_tests::lab::{Lab, Machine};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use self::programs::{PROGRAMS, succeed};

const LOSS_PERCENT: u8 = 20;
const LIVE_PERCENT: f64 = 70.0;
const PATIENCE: Duration = Duration::from_secs(20);

fn motion(name: &str) -> PathBuf {
    let data = env::var_os("DIVE_DATA").expect("set DIVE_DATA to the folder that holds motion/");
    let path = Path::new(&data).join("motion").join(name);
    path.canonicalize().unwrap_or_else(|error| panic!("DIVE_DATA: {}: {error}", path.display()))
}

/// A machine, and its user's own folder and key.
struct User {
    machine: Machine,
    home: TempDir,
    /// The machine's cable goes when the segment does.
    _lab: Arc<Lab>,
}

impl User {
    /// Two users on a lossy segment. The first has invited the second, whose `ticket` file it is.
    fn host_and_guest() -> [Self; 2] {
        let lab = Arc::new(Lab::with_loss(LOSS_PERCENT));
        let users = [(); 2].map(|()| Self {
            machine: lab.machine(),
            home: TempDir::new().unwrap(),
            _lab: lab.clone(),
        });
        let ticket = succeed(&mut users[0].command("dive", &["invite", "lobby"]));
        fs::write(users[1].home.path().join("ticket"), ticket).unwrap();
        assert!(users[1].ticket().key().is_some(), "the world is not sealed");
        users
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let (mut command, home) = (self.machine.command(PROGRAMS.join(program)), self.home.path());
        command.args(arguments).current_dir(home).env("XDG_CONFIG_HOME", home);
        command
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.home.path().join(file)).unwrap()
    }

    fn ticket(&self) -> Ticket {
        self.read("ticket").parse().unwrap()
    }

    /// Starts a program that runs until it is stopped.
    fn start(&self, program: &str, arguments: &[&str]) -> Running<'_> {
        let [out, err] = ["out", "err"].map(|f| File::create(self.home.path().join(f)).unwrap());
        let child = self.command(program, arguments).stdout(out).stderr(err).spawn().unwrap();
        Running { user: self, child }
    }

    fn follow(&self, path: &str) -> Running<'_> {
        let follower = self.start("follow", &["@ticket", path]);
        follower.await_line("err", "ready");
        follower
    }
}

struct Running<'a> {
    user: &'a User,
    child: Child,
}

impl Running<'_> {
    fn await_line(&self, file: &str, start: &str) {
        let printed = || self.user.read(file).lines().any(|line| line.starts_with(start));
        assert!(eventually(printed), "never printed {start:?}: {}", self.user.read("err"));
    }

    /// Demands a clean end on SIGTERM, and returns what was printed.
    fn stop(mut self) -> String {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        assert!(eventually(|| self.child.try_wait().unwrap().is_some()), "it ignored SIGTERM");
        assert!(self.child.wait().unwrap().success(), "{}", self.user.read("err"));
        self.user.read("out")
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        thread::sleep(Duration::from_millis(20));
    }
    true
}

/// A pose, compared exactly.
type Exact = [u64; 7];

fn exact(Pose { position: p, rotation: q }: Pose) -> Exact {
    // Adding zero makes the two zeros one.
    [p.x, p.y, p.z, q.x.into(), q.y.into(), q.z.into(), q.w.into()].map(|n| (n + 0.0).to_bits())
}

/// Reads `x y z qx qy qz qw`.
fn parse_pose(words: &[&str]) -> Exact {
    let position = DVec3::from_array([0, 1, 2].map(|i| words[i].parse().unwrap()));
    exact(Pose::new(position, Quat::from_array([3, 4, 5, 6].map(|i| words[i].parse().unwrap()))))
}

/// Plays `file` at `/take` in real time, and checks what the follower saw against `frames`, each of
/// which has a pose for every one of `paths`. A frame is seen when all of them show it at once.
fn play_and_follow(file: &Path, paths: &[String], frames: &[Vec<Exact>]) {
    let [player, guest] = User::host_and_guest();
    let follower = guest.follow("/take");
    let start = Instant::now();
    succeed(player.command("dive", &["play", "lobby"]).arg(file).args(["--at", "/take"]));
    let took = start.elapsed();
    let output = follower.stop();

    let tracks: HashMap<&str, usize> = paths.iter().map(String::as_str).zip(0..).collect();
    let mut unseen: HashSet<&[Exact]> = frames.iter().map(Vec::as_slice).collect();
    let (mut shown, mut seen) = (vec![Exact::default(); paths.len()], 0);
    for line in output.lines() {
        let words: Vec<_> = line.splitn(8, ' ').collect();
        if let Some(&track) = tracks.get(words[7]) {
            shown[track] = parse_pose(&words);
            seen += u32::from(unseen.remove(&shown[..]));
        }
    }

    let (percent, lost) = (100.0 * f64::from(seen) / frames.len() as f64, guest.machine.lost());
    println!(
        "{}: saw {seen} of {} frames live ({percent:.1}%) in {took:.1?}; {lost} datagrams lost",
        file.file_name().unwrap().display(),
        frames.len(),
    );
    assert!(lost > frames.len() as u64 / 10, "the network lost too little");
    assert!(took >= Recording::open(file).unwrap().duration(), "it was not played in real time");
    assert_eq!(Some(&shown), frames.last(), "the follower did not end on the last frame");
    assert!(percent >= LIVE_PERCENT, "too few frames were seen live");
}

#[test]
fn a_c_program_follows_a_camera() {
    let file = motion("freiburg1_xyz-groundtruth.txt");
    let text = fs::read_to_string(&file).unwrap();
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    let frames = lines.map(|line| vec![parse_pose(&line.split(' ').skip(1).collect::<Vec<_>>())]);
    play_and_follow(&file, &["/take".into()], &frames.collect::<Vec<_>>());
}

#[test]
fn a_c_program_follows_every_joint_of_a_dancer() {
    let file = motion("131_01.bvh");
    let recording = Recording::open(&file).unwrap();
    let mut paths = Vec::<String>::new();
    for joint in recording.tracks() {
        let parent = joint.parent.map_or("/take", |parent| &paths[parent]);
        paths.push(format!("{parent}/{}", joint.name.as_ref().unwrap()));
    }
    let frames = recording.frames().map(|frame| {
        let poses = frame.samples().zip(recording.tracks()).map(|(sample, joint)| {
            Pose::new(sample.position.unwrap_or(joint.offset), sample.rotation.unwrap_or_default())
        });
        poses.map(exact).collect()
    });
    play_and_follow(&file, &paths, &frames.collect::<Vec<_>>());
}

#[test]
fn hello_moves_its_ball() {
    let [owner, guest] = User::host_and_guest();
    let follower = guest.follow("/room/ball");
    succeed(&mut owner.command("hello", &[]));
    assert_eq!(follower.stop().lines().last(), Some("0 1 0 0 0 0 1 /room/ball"));
}

#[test]
fn the_sans_io_example_exchanges_poses_with_a_host() {
    let [owner, guest] = User::host_and_guest();
    let walker = guest.start("sans_io", &["ticket"]);
    owner.machine.run(|| {
        let mut host = Host::join(guest.ticket(), Options::default()).unwrap();
        // The example sees the lamp only if it follows its subscriptions.
        let room = host.edit().ensure_path("/room").unwrap();
        host.edit().set_group(room, "room", None).unwrap();
        let lamp = host.edit().ensure(room, "lamp").unwrap();
        host.edit().set_position(lamp, DVec3::new(4.0, 5.0, 6.0)).unwrap();
        let walked = host.run_until(PATIENCE, |peer| {
            let position = peer.world().find("/walker").map(|walker| walker.position());
            position.is_some_and(|position| position.x >= 2.0 && position.y == 1.5)
        });
        assert!(walked.unwrap(), "the host never saw the walker walk");
        host.flush(PATIENCE).unwrap();

        // The example ends cleanly only if this host confirms its last step.
        thread::scope(|scope| {
            let stopping = scope.spawn(|| {
                walker.await_line("out", "4 5 6 lamp");
                walker.stop()
            });
            while !stopping.is_finished() {
                host.poll(Duration::from_millis(20)).unwrap();
            }
        });
        host.abandon();
    });
}
