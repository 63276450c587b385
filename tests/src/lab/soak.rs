//! Peers that stay for long, among shells that come, write, and leave or are killed.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{Lab, Machine};
use crate::sim::Random;

const LOSS_PERCENT: u8 = 10;
const SHELLS: usize = 4;
const TICK: Duration = Duration::from_millis(50);
/// What counts as flat, between the second quarter of the run and the last.
const MEMORY_GROWTH: f64 = 1.1;
const VIA: &str = "--via 127.0.0.1:4000";

/// A process that does not outlive the soak.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Process {
    /// Its own resident kilobytes, and its open descriptors.
    fn footprint(&self) -> [f64; 2] {
        let folder = PathBuf::from(format!("/proc/{}", self.0.id()));
        let status = fs::read_to_string(folder.join("status")).unwrap();
        let resident = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
        let resident = resident.expect("a process that should stay has ended");
        let descriptors = fs::read_dir(folder.join("fd")).unwrap().count();
        [resident.trim_end_matches("kB").trim().parse().unwrap(), descriptors as f64]
    }
}

/// A verb on a bounded set of names, so that the world's live state is bounded too.
fn verb(random: &mut Random) -> String {
    let room = random.below(8);
    let [a, b] = [(); 2].map(|()| format!("/room{room}/thing{}", random.below(25)));
    let number = random.below(1000);
    match random.below(12) {
        0 | 1 => format!("mk {a} kind{}", number % 4),
        2 => format!("rm {a}"),
        3 => format!("set {a} key{} {}", number % 4, "x".repeat(number * 4)),
        4 => format!("unlink {a} next\nln {a} next {b}"),
        5 => format!("own {a}\nsend {a} poke n={number}\nrecv\nrelease {b}"),
        6 => format!("say {a} hello n={number}"),
        7 => format!("group /room{room} room{room}"),
        8 => format!("avatar /room{room}/visitor{}", number % 4),
        _ => format!("set {a} position [{number}, 0, 1]"),
    }
}

/// Prints what each process that stayed held, and gives whether all were flat and agree.
pub fn run(dive: &Path, length: Duration) -> bool {
    let home = std::env::temp_dir().join(format!("dive-soak-{}", std::process::id()));
    fs::create_dir(&home).unwrap();
    let lab = Lab::with_loss(LOSS_PERCENT);
    let machines = [(); 3].map(|()| lab.machine());
    let command = |machine: &Machine, words: &str| -> Command {
        let mut command = machine.command(dive);
        command.args(words.split_whitespace()).current_dir(&home).env("XDG_CONFIG_HOME", &home);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    let start = |at: usize, words: &str| Process(command(&machines[at], words).spawn().unwrap());
    let [watch, herald] = ["watch", "shell"].map(|verb| format!("{verb} soak {VIA}"));
    let mut staying = [
        (0, "peer soak --store store"),
        (1, "peer soak"),
        (2, "proxy --listen 127.0.0.1:4000"),
        (2, watch.as_str()),
        (2, herald.as_str()),
    ]
    .map(|(at, words)| (words, start(at, words), Vec::new()));

    let (mut random, begun) = (Random::new(1), Instant::now());
    let (mut shells, mut leaving) = (Vec::<Process>::new(), Vec::new());
    let (mut killed, mut left, mut verbs) = (0, 0, 0);
    while begun.elapsed() < length {
        sleep(TICK);
        if shells.len() < SHELLS {
            let at = random.below(3);
            shells.push(start(at, &format!("shell soak {}", if at == 2 { VIA } else { "" })));
        }
        for shell in &mut shells {
            verbs += 1;
            writeln!(shell.0.stdin.as_ref().unwrap(), "{}", verb(&mut random)).unwrap();
        }
        // This fills a listener's history of messages early, so that later growth is a leak.
        // A shell listens too, and keeps what it has not read.
        let [.., (_, herald, _)] = &staying;
        writeln!(herald.0.stdin.as_ref().unwrap(), "say / tick\nsay / tock\nrecv").unwrap();
        if random.chance(0.04) {
            let mut shell = shells.swap_remove(random.below(shells.len()));
            if random.chance(0.5) {
                killed += 1;
            } else {
                left += 1;
                drop(shell.0.stdin.take());
                leaving.push(shell);
            }
        }
        leaving.retain_mut(|shell| shell.0.try_wait().unwrap().is_none());
        staying.iter_mut().for_each(|(_, process, samples)| samples.push(process.footprint()));
    }
    drop((shells, leaving));

    println!("{verbs} verbs; {killed} shells killed and {left} left; {LOSS_PERCENT}% loss");
    let mut is_flat = true;
    for (words, _, samples) in &staying {
        let most = |quarter: &[[f64; 2]]| {
            [0, 1].map(|at| quarter.iter().map(|sample| sample[at]).fold(0.0, f64::max))
        };
        let quarters = Vec::from_iter(samples.chunks_exact(samples.len() / 4).take(4).map(most));
        println!("dive {words}: the most kB and descriptors in each quarter: {quarters:?}");
        is_flat &= quarters[3][0] <= quarters[1][0] * MEMORY_GROWTH;
        // A descriptor that is open only for a moment is not caught in every quarter.
        is_flat &= quarters[3][1] <= quarters[0][1].max(quarters[1][1]);
    }
    let dump = |at: usize, via: &str| {
        command(&machines[at], &format!("dump soak {via}")).stdout(Stdio::piped()).output().unwrap()
    };
    let agree = (0..10).any(|_| {
        sleep(Duration::from_secs(5));
        let [a, b, c] = [dump(0, ""), dump(1, ""), dump(2, VIA)].map(|output| output.stdout);
        !a.is_empty() && a == b && b == c
    });
    println!("flat: {is_flat}; visitors on all machines see one world: {agree}");
    drop(staying);
    fs::remove_dir_all(home).unwrap();
    is_flat && agree
}
