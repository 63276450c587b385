//! One host of a trial on the network. The harness starts it in a namespace, and gives it steps.

mod libdive;
mod node;
mod rally;
mod shim;

use std::io::stdin;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use trials::network::{Library, Setup, Step, Workload};
use trials::{MOVING_ENTITIES, Pose, Scene};

use libdive::Libdive;
use node::Node;
use rally::Rally;
use shim::Shim;

/// The longest that a node waits for the network before it looks for a step.
const TURN: Duration = Duration::from_millis(10);

/// One update, laid out as in `link.h`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Record {
    entity: u32,
    pose: Pose,
}

/// A library at one host. It answers for that host's side of a [`Rally`], if it was given one.
trait Link {
    /// Whether what is sent from now on will be heard.
    fn is_connected(&mut self) -> bool;

    /// Writes a frame, and returns when the library is ready for another.
    fn send(&mut self, frame: &[Record]) -> Result<()>;

    /// Receives for up to a [`TURN`].
    fn serve(&mut self) -> Result<()>;

    /// How many updates from other hosts have been applied here.
    fn applied(&self) -> u64;

    /// Fails unless this host holds `scene`.
    fn check(&self, scene: &Scene) -> Result<()>;

    fn remarks(&self) -> String {
        String::new()
    }
}

fn main() -> Result<()> {
    let setup = std::env::args().nth(1).context("no setup was given")?;
    let setup: Setup = serde_json::from_str(&setup).context("unknown setup")?;
    let (scene, rally) = match setup.workload {
        Workload::Stream(_) => (Scene::tree(MOVING_ENTITIES), None),
        Workload::Rally => {
            keep_to_core(setup.host as usize)?;
            (Scene::tree(2), Some(Rally::new(setup.host)))
        }
    };
    let steps = steps();
    let link: Box<dyn Link> = match setup.library {
        Library::Libdive { max_rate } => {
            Box::new(Libdive::open(&setup, max_rate, &scene, rally.clone())?)
        }
        Library::Shim { .. } => Box::new(Shim::open(&setup, &scene, rally.clone())?),
    };
    Node::new(&setup, link, scene, rally).run(&steps)
}

/// Left to the scheduler, two hosts share a core in some runs, which hides the cost of waking.
fn keep_to_core(host: usize) -> Result<()> {
    let allowed = sched_getaffinity(None)?;
    let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    let mut chosen = CpuSet::new();
    chosen.set(cores[host % cores.len()]);
    Ok(sched_setaffinity(None, &chosen)?)
}

/// The steps on standard input. The process ends with them, even while a library blocks.
fn steps() -> Receiver<Step> {
    let (sender, steps) = mpsc::channel();
    thread::spawn(move || {
        let given = serde_json::Deserializer::from_reader(stdin()).into_iter();
        let _ = given.map_while(Result::ok).try_for_each(|step| sender.send(step));
        process::exit(0);
    });
    steps
}
