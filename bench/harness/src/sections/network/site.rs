//! Machines in the namespace lab, and the nodes that run on them.

use std::io::{BufRead, BufReader, Write};
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use dive_tests::lab::{Lab, Machine};
use serde::de::DeserializeOwned;
use trials::network::{Lap, Library, Setup, Step, Workload};

/// Longer than a node waits for anything, so that it is the one to say what went wrong.
const PATIENCE: Duration = Duration::from_secs(30);

/// Machines on one bridge, with no link to the real network.
pub struct Site {
    machines: Vec<Machine>,
    /// The address of the first.
    first: Ipv4Addr,
    lossy: bool,
    _lab: Lab,
}

impl Site {
    pub fn check_root() -> Result<()> {
        let made = std::process::Command::new("unshare").args(["--net", "true"]).status();
        ensure!(made.context("cannot run unshare")?.success(), "the network rows need root");
        Ok(())
    }

    pub fn new(hosts: usize, loss_percent: Option<u8>) -> Self {
        let lab = Lab::with_loss(loss_percent.unwrap_or(0));
        let machines = lab.crowd(hosts);
        // The lab drops only UDP.
        for (machine, percent) in machines.iter().filter_map(|m| Some((m, loss_percent?))) {
            let rules = format!(
                "add table inet bench; \
                 add chain inet bench loss {{ type filter hook prerouting priority 0; }}; \
                 add rule inet bench loss iifname != lo meta l4proto tcp \
                 numgen random mod 100 < {percent} drop"
            );
            machine.tool("nft", &rules);
        }
        let addresses = machines[0].ip("-brief -4 address show eth0");
        let first = addresses.split([' ', '/']).find_map(|word| word.parse().ok());
        let first = first.expect("a machine has an address");
        Self { machines, first, lossy: loss_percent.is_some(), _lab: lab }
    }

    /// Runs a trial in new processes, and returns what each host saw while it was `timed`.
    pub fn run(
        &self,
        program: &Path,
        library: &Library,
        workload: Workload,
        timed: Duration,
    ) -> Result<Vec<Lap>> {
        let (hosts, first, lossy) = (self.machines.len() as u32, self.first, self.lossy);
        let start = |(machine, host)| {
            let setup = Setup { library: library.clone(), workload, host, hosts, first, lossy };
            Node::start(machine, program, &setup)
        };
        let mut nodes = self.machines.iter().zip(0..).map(start).collect::<Result<Vec<_>>>()?;
        all::<()>(&mut nodes, Step::Connect)?;
        all::<()>(&mut nodes, Step::Start)?;
        // A writer may block in its library, and must not delay the receivers' laps.
        let (writer, receivers) = nodes.split_at_mut(1);
        let mut lap = |length| {
            thread::sleep(length);
            writer[0].tell(Step::Lap)?;
            all::<Lap>(receivers, Step::Lap)
        };
        lap(timed / 2)?;
        let mut laps = lap(timed)?;
        writer[0].answer::<Lap>()?;
        laps.insert(0, writer[0].answer()?);
        all::<()>(&mut nodes, Step::Finish)?;
        Ok(laps)
    }
}

/// Has the nodes take a step at the same time.
fn all<T: DeserializeOwned>(nodes: &mut [Node], step: Step) -> Result<Vec<T>> {
    nodes.iter_mut().try_for_each(|node| node.tell(step))?;
    nodes.iter().map(|node| node.answer().with_context(|| format!("at {step:?}"))).collect()
}

/// A running node. Dropping it ends the process.
struct Node {
    host: u32,
    process: Child,
    steps: ChildStdin,
    answers: Receiver<String>,
}

impl Node {
    /// Returns when others can connect to it.
    fn start(machine: &Machine, program: &Path, setup: &Setup) -> Result<Self> {
        let mut command = machine.command(program);
        command.arg(serde_json::to_string(setup)?).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().context("cannot start a node")?;
        let (steps, output) =
            process.stdin.take().zip(process.stdout.take()).context("no pipes")?;
        let (sender, answers) = mpsc::channel();
        let mut lines = BufReader::new(output).lines().map_while(Result::ok);
        thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        let node = Self { host: setup.host, process, steps, answers };
        node.answer().map(|()| node)
    }

    fn tell(&mut self, step: Step) -> Result<()> {
        let line = serde_json::to_string(&step)? + "\n";
        self.steps.write_all(line.as_bytes()).with_context(|| format!("host {} ended", self.host))
    }

    fn answer<T: DeserializeOwned>(&self) -> Result<T> {
        match self.answers.recv_timeout(PATIENCE) {
            Ok(line) => Ok(serde_json::from_str(&line)?),
            Err(RecvTimeoutError::Timeout) => bail!("host {} is stuck", self.host),
            Err(RecvTimeoutError::Disconnected) => bail!("host {} ended", self.host),
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // Either fails only if the process has ended.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
