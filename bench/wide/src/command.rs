//! The steps, piped into `dive shell` and received by `dive watch`, in a network namespace.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sched::{CloneFlags, unshare};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::time::{clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;
use serde::Deserialize;
use trials::Pose;

use crate::Stage;
use crate::model::{Model, Op, Tally, Value};

const DIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/release/dive");
/// A receiver that prints nothing for this long is stuck.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Shells {
    writers: Vec<Dive>,
    receiver: Dive,
    /// How many lines each piece of the receiver's output has, and how many there were so far.
    lines: Receiver<usize>,
    events: usize,
    /// For the paths.
    model: Model,
}

/// A process, which ends when this is dropped.
struct Dive(Child);

impl Dive {
    fn start(verb: &str) -> Result<Self> {
        let mut command = Command::new(DIVE);
        command.args([verb, &bench_libdive::ticket()?.to_string(), "--interface", "lo"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(Self(command.spawn().context(DIVE)?))
    }

    /// Waits until it has joined, and passes on whatever it says later.
    fn join(verb: &str) -> Result<Self> {
        let mut dive = Self::start(verb)?;
        let mut notes = BufReader::new(dive.0.stderr.take().context("no pipe")?);
        let mut first = String::new();
        notes.read_line(&mut first)?;
        ensure!(first.starts_with("ready"), "dive {verb}: {first}");
        thread::spawn(move || io::copy(&mut notes, &mut io::stderr()));
        Ok(dive)
    }

    fn give(&mut self, lines: &[u8]) -> Result<()> {
        Ok(self.0.stdin.as_mut().context("no pipe")?.write_all(lines)?)
    }

    fn output(&mut self) -> Result<impl BufRead + use<'_>> {
        Ok(BufReader::with_capacity(1 << 16, self.0.stdout.as_mut().context("no pipe")?))
    }

    /// Ends its input, and fails unless it then succeeds.
    fn finish(mut self) -> Result<()> {
        let (status, mut notes) = (self.0.wait()?, String::new());
        self.0.stderr.as_mut().map(|pipe| pipe.read_to_string(&mut notes)).transpose()?;
        ensure!(status.success(), "dive ended with {status}: {notes}");
        Ok(())
    }
}

impl Drop for Dive {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

impl Shells {
    /// The shell has no transactions, and sets a position and a rotation apart.
    fn spell(&mut self, step: &Op, out: &mut Vec<u8>) -> Result<()> {
        let model = &self.model;
        match step {
            Op::Create(_, home) => writeln!(out, "mk {}", model.path_to(home))?,
            Op::Move(e, home) => writeln!(out, "mv {} {}", model.path(*e), model.path_to(home))?,
            Op::Destroy(e) => writeln!(out, "rm {}", model.path(*e))?,
            Op::Pose(e, pose) => {
                let (path, Pose { position, rotation }) = (model.path(*e), pose.widen());
                writeln!(
                    out,
                    "set {path} position {position:?}\nset {path} rotation {rotation:?}"
                )?;
            }
            Op::Turn(e, turn) => writeln!(out, "set {} rotation {turn:?}", model.path(*e))?,
            Op::Set(e, key, Value::Int(number)) => {
                writeln!(out, "set {} {} {number}", model.path(*e), &**key)?;
            }
            Op::Set(e, key, Value::Bytes(bytes)) => {
                let (path, text) = (model.path(*e), BASE64_STANDARD.encode(bytes));
                writeln!(out, r#"set {path} {} {{"$bytes":"{text}"}}"#, &**key)?;
            }
            Op::Link(e, to) => writeln!(out, "ln {} next {}", model.path(*e), model.path(*to))?,
            Op::Say(e) => writeln!(out, "say {} poke", model.path(*e))?,
            Op::Find(_, path) => writeln!(out, "cd {}", &**path)?,
            Op::Dump => {
                let mut dump = Dive::start("dump")?;
                io::copy(&mut dump.output()?, &mut io::sink())?;
                dump.finish()?;
            }
            Op::Begin | Op::Commit => {}
        }
        self.model.apply(step);
        Ok(())
    }
}

impl Stage for Shells {
    const TAKES_PATHS: bool = true;

    fn open(writers: usize) -> Result<Self> {
        unshare(CloneFlags::CLONE_NEWNET).context("a network namespace needs root")?;
        let up = Command::new("ip").args(["link", "set", "lo", "up"]).status().context("ip")?;
        ensure!(up.success(), "cannot bring up loopback");
        let mut receiver = Dive::join("watch")?;
        let mut output = receiver.0.stdout.take().context("no pipe")?;
        let (counts, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut piece = vec![0; 1 << 16];
            while let Ok(len @ 1..) = output.read(&mut piece) {
                let _ = counts.send(piece[..len].iter().filter(|&&byte| byte == b'\n').count());
            }
        });
        let writers = (0..writers).map(|_| Dive::join("shell")).collect::<Result<_>>()?;
        Ok(Self { writers, receiver, lines, events: 0, model: Model::new() })
    }

    fn play(&mut self, steps: &[Vec<Op>], events: usize) -> Result<()> {
        for (writer, steps) in steps.iter().enumerate() {
            let mut lines = Vec::new();
            steps.iter().try_for_each(|step| self.spell(step, &mut lines))?;
            self.writers[writer].give(&lines)?;
        }
        while self.events < events {
            let stuck = || format!("the receiver printed {} events of {events}", self.events);
            self.events += self.lines.recv_timeout(PATIENCE).with_context(stuck)?;
        }
        Ok(())
    }

    fn cpu_time(&mut self) -> Result<Duration> {
        // A shell answers only after the lines before.
        for writer in &mut self.writers {
            writer.give(b"get / scale\n")?;
            writer.output()?.skip_until(b'\n')?;
        }
        let ended = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        let micros = (ended.user_time() + ended.system_time()).num_microseconds();
        let mut total = Duration::from_micros(micros.try_into()?);
        for dive in self.writers.iter().chain([&self.receiver]) {
            let clock = clock_getcpuclockid(Pid::from_raw(dive.0.id().try_into()?))?;
            total += Duration::from(clock_gettime(clock)?);
        }
        Ok(total)
    }

    fn close(self) -> Result<Tally> {
        // Once the writers have left, a dump can come only from the receiver.
        self.writers.into_iter().try_for_each(Dive::finish)?;
        let (mut dump, mut tally) = (Dive::start("dump")?, Tally::default());
        for line in dump.output()?.lines() {
            let Dumped { path, position, rotation, props } = serde_json::from_str(&line?)?;
            let properties = props.into_iter().map(|(key, json)| Ok((key, value(&json)?)));
            tally.add(&path, Pose { position, rotation }, &properties.collect::<Result<_>>()?);
        }
        dump.finish().map(|()| tally)
    }
}

#[derive(Deserialize)]
struct Dumped {
    path: String,
    position: [f32; 3],
    rotation: [f32; 4],
    props: BTreeMap<String, serde_json::Value>,
}

fn value(json: &serde_json::Value) -> Result<Value> {
    match json["$bytes"].as_str() {
        Some(text) => Ok(Value::Bytes(BASE64_STANDARD.decode(text)?.into())),
        None => json.as_i64().map(Value::Int).context("no step wrote such a value"),
    }
}
