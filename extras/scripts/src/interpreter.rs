//! A Tcl process, which takes turns with the peer to write a line.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::confinement::{self, MEMORY_MIB};
use crate::line;
use crate::values::{MAX_TEXT, Word};

const SANDBOX: &str = include_str!("sandbox.tcl");
const VERSION: &str = "8.6";
/// Hexadecimal takes two bytes for one, and a command's other words need a little room.
const MAX_LINE: usize = 2 * MAX_TEXT + 4_096;
/// For a process that gets too little of the processor to reach its limit, or is suspended.
const PATIENCE: Duration = Duration::from_secs(30);

/// Why a peer cannot run scripts.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no Tcl on the `PATH`.
    #[error(
        "scripts need Tcl 8.6, and neither tclsh8.6 nor tclsh is on the PATH; on Debian, install tcl8.6"
    )]
    NoTcl,
    /// The program did not start, is not Tcl 8.6, or could not be confined.
    #[error("scripts need Tcl 8.6, and {program} will not do: {cause}")]
    Unusable {
        /// What was tried.
        program: PathBuf,
        /// What went wrong.
        cause: String,
    },
}

/// Finds Tcl unless it is given, and tries it.
pub(crate) fn find_tcl(given: Option<&Path>) -> Result<PathBuf, Error> {
    let folders: Vec<_> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
    let named = |name| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    let program = match given {
        Some(path) => named(path).filter(|_| !path.is_file()).unwrap_or_else(|| path.into()),
        None => {
            ["tclsh8.6", "tclsh"].map(Path::new).into_iter().find_map(named).ok_or(Error::NoTcl)?
        }
    };
    let tried = Interpreter::start(&program, &[], || ()).and_then(|mut tcl| {
        let line = tcl.lines.recv_timeout(PATIENCE).map_err(|_| "it does not answer")?;
        tcl.understand(&line)
    });
    match tried {
        Ok(_) => Ok(program),
        Err(cause) => Err(Error::Unusable { program, cause }),
    }
}

/// What a process says when its turn comes.
pub(crate) enum Said {
    /// It is confined, and waits for something to run.
    Ready,
    /// A command's name and words, to which it needs an answer.
    Call(Vec<String>),
    /// It has run what it was given, in this much processor time, perhaps to an error.
    Done(Duration, Option<String>),
}

/// Its errors are why the process has ended, or has to. Dropping it ends the process.
pub(crate) struct Interpreter {
    child: Child,
    orders: Sender<String>,
    lines: Receiver<Vec<u8>>,
    /// When it was last spoken to, if it has yet to answer.
    asked: Option<Instant>,
    time_used: Duration,
}

impl Interpreter {
    /// A thread does the writing and reading, so that no process can hold up the peer. It calls
    /// `wake` when there is something to [`hear`](Self::hear).
    pub(crate) fn start(
        program: &Path,
        commands: &[&str],
        wake: impl Fn() + Send + 'static,
    ) -> Result<Self, String> {
        let tcl = Self::spawn(program, wake).map_err(|error| error.to_string())?;
        let _ = tcl.orders.send(format!("{SANDBOX}\nserve {{{}}}\n", commands.join(" ")));
        Ok(tcl)
    }

    fn spawn(program: &Path, wake: impl Fn() + Send + 'static) -> io::Result<Self> {
        let ((input, mut to_child), (from_child, output)) = (io::pipe()?, io::pipe()?);
        let ((orders, to_write), (read, lines)) = (mpsc::channel::<String>(), mpsc::channel());
        thread::Builder::new().name("script".into()).spawn(move || {
            let mut from_child = BufReader::new(from_child);
            for order in to_write {
                // A failure of either shows as a line with no end.
                let mut line = Vec::new();
                let _ = to_child.write_all(order.as_bytes());
                let _ = (&mut from_child).take(MAX_LINE as u64).read_until(b'\n', &mut line);
                let _ = read.send(line);
                wake();
            }
        })?;
        let mut command = Command::new(program);
        confinement::prepare(&mut command)?;
        // With no HOME it reads no .tclshrc. When Tcl panics, its last words come as a line.
        command.env_clear().stdin(input).stderr(output.try_clone()?).stdout(Stdio::from(output));
        let (child, asked) = (command.spawn()?, Some(Instant::now()));
        Ok(Self { child, orders, lines, asked, time_used: Duration::ZERO })
    }

    /// Whether the process has the turn.
    pub(crate) fn is_busy(&self) -> bool {
        self.asked.is_some()
    }

    pub(crate) fn run(&mut self, script: &str) {
        self.tell("run", &script.into());
    }

    pub(crate) fn answer(&mut self, answer: Result<Word, String>) {
        match answer {
            Ok(result) => self.tell("ok", &result),
            Err(message) => self.tell("error", &message.into()),
        }
    }

    pub(crate) fn hear(&mut self) -> Result<Option<Said>, String> {
        match self.lines.try_recv() {
            Ok(line) => self.understand(&line).map(Some),
            Err(_) if self.asked.is_some_and(|at| at.elapsed() > PATIENCE) => {
                Err("it ran for 30 s without a pause".into())
            }
            Err(_) => Ok(None),
        }
    }

    fn tell(&mut self, verb: &str, word: &Word) {
        self.asked = Some(Instant::now());
        let _ = self.orders.send(line::write(verb, word));
    }

    fn understand(&mut self, line: &[u8]) -> Result<Said, String> {
        self.asked = None;
        let Some(line) = line.strip_suffix(b"\n").map(String::from_utf8_lossy) else {
            return Err(match self.end() {
                _ if line.len() == MAX_LINE => "it gave a command more than 64 KiB".into(),
                Ok(status) if confinement::ran_out_of_time(status) => {
                    "it computed for more than a second without a pause".into()
                }
                Ok(status) => format!("its process ended with {status}"),
                Err(error) => error.to_string(),
            });
        };
        let full = || format!("it needed more than {MEMORY_MIB} MiB of memory");
        let unconfined = |error| format!("its process cannot be limited: {error}");
        let (verb, words) = line::read(&line).unzip();
        match (verb, words.as_deref()) {
            (Some("ready"), Some([version])) if version == VERSION => {
                confinement::confine(&self.child).map_err(unconfined)?;
                self.renew_time().map(|_| Said::Ready).map_err(unconfined)
            }
            (Some("ready"), Some([version])) => Err(format!("it is Tcl {version}")),
            (Some("call"), Some([_, ..])) => Ok(Said::Call(words.unwrap_or_default())),
            (Some("done" | "failed"), Some(error)) => {
                Ok(Said::Done(self.renew_time().map_err(unconfined)?, error.first().cloned()))
            }
            (Some("forbidden"), Some([name])) if name == "after" => {
                Err("scripts may not use after; there is dive_after".into())
            }
            (Some("forbidden"), Some([name])) => Err(format!("scripts may not use {name}")),
            (Some("full"), Some(_)) => Err(full()),
            _ if line.contains("alloc") || line.contains("memory") => Err(full()),
            _ => Err(format!("its process said: {line:.200}")),
        }
    }

    /// Returns the processor time since the last renewal.
    fn renew_time(&mut self) -> io::Result<Duration> {
        let used = confinement::renew_time(&self.child)?;
        Ok(used.saturating_sub(std::mem::replace(&mut self.time_used, used)))
    }

    fn end(&mut self) -> io::Result<std::process::ExitStatus> {
        self.child.kill().and_then(|()| self.child.wait())
    }
}

impl Drop for Interpreter {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
