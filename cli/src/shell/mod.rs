//! `dive shell`: verbs, typed or piped.
//!
//! Input is read on a thread of its own, so the peer keeps running while it waits.

mod complete;
mod editor;
mod journey;
mod pipe;
mod words;

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TryRecvError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use dive_core::Value;
use dive_scenes::Limits;
use serde::Serialize;

use crate::arguments::{Assurance, ViewArgs};
use crate::output::{self, Safe, json_line, note};
use crate::session::Session;
use crate::signals;
use crate::verbs::{Cursor, Reply, Syntax, VALUE, VERBS, Verb};
use complete::{Completions, complete};
use journey::{FOLLOW, Journey};
use words::Words;

/// How long lines may keep the peer from its sockets.
const TURN: Duration = Duration::from_millis(2);
/// The status of a process that SIGPIPE ended.
const CLOSED_PIPE: u8 = 141;

/// What the input thread asks of the shell. It ends the input by hanging up.
enum Request {
    /// Run these whole lines.
    Run(Vec<u8>),
    /// Give a prompt, once everything before has been printed.
    Prompt(Sender<String>),
    Complete(String, Sender<Option<Completions>>),
    /// Input could not be read.
    Fail(anyhow::Error),
}

/// The input thread's end of the line to the shell.
#[derive(Clone)]
struct Requests {
    sender: SyncSender<Request>,
}

impl Requests {
    /// `None` means that the shell has ended.
    fn send(&self, request: Request) -> Option<()> {
        self.sender.send(request).ok().inspect(|()| _ = signals::wake())
    }

    fn ask<T>(&self, request: impl FnOnce(Sender<T>) -> Request) -> Option<T> {
        let (sender, answer) = mpsc::channel();
        self.send(request(sender))?;
        answer.recv().ok()
    }
}

pub(crate) fn run(
    view: &ViewArgs,
    assurance: Assurance,
    limits: Limits,
    json: bool,
) -> Result<ExitCode> {
    let Some(mut session) = Session::stay(&view.world, view.groups)? else {
        return Ok(ExitCode::SUCCESS);
    };
    session.assurance = assurance;
    crate::identity::assume_any(&mut session.host);
    session.host.messenger().set_listening(true);
    let mut cursor = Cursor::default();
    if let Some(path) = view.world.path() {
        cursor.run(Verb::Enter(&path), &mut session.host)?;
    }
    let is_typed = io::stdin().is_terminal();
    let _terminal = is_typed.then(editor::SavedTerminal::new);
    let (sender, receiver) = mpsc::sync_channel(1);
    let requests = Requests { sender };
    std::thread::Builder::new().name("input".into()).spawn(move || {
        let read = if is_typed { editor::read(&requests) } else { pipe::read(&requests) };
        if let Err(error) = read {
            requests.send(Request::Fail(error.context("cannot read the input")));
        }
        drop(requests);
        signals::wake();
    })?;

    let printer = Printer { out: output::stdout(), json, is_typed, line: 0, has_failed: false };
    let mut shell = Shell { session, cursor, journey: Journey::default(), limits, printer };
    let served = shell.serve(&receiver).and_then(|()| Ok(shell.printer.out.flush()?));
    shell.session.leave().and(shell.journey.end())?;
    match served {
        // Some of the input may not have run, so this is quiet but no success.
        Err(error) if output::is_closed_pipe(&error) => Ok(CLOSED_PIPE.into()),
        Ok(()) if shell.printer.has_failed && !is_typed => Ok(ExitCode::FAILURE),
        served => served.map(|()| ExitCode::SUCCESS),
    }
}

struct Shell {
    session: Session,
    cursor: Cursor,
    journey: Journey,
    limits: Limits,
    printer: Printer,
}

impl Shell {
    fn serve(&mut self, requests: &Receiver<Request>) -> Result<()> {
        loop {
            let (wait, goes_on) = match requests.try_recv() {
                Ok(request) => (Duration::ZERO, self.answer(request)?),
                Err(error) => (Duration::MAX, error == TryRecvError::Empty),
            };
            self.printer.out.flush()?;
            if !goes_on || !self.session.poll(wait)? {
                return Ok(());
            }
        }
    }

    /// Returns whether the shell goes on.
    fn answer(&mut self, request: Request) -> Result<bool> {
        let world = self.session.host.world();
        let here = self.cursor.entity(world);
        match request {
            Request::Run(lines) => return self.run_lines(&lines),
            Request::Prompt(answer) => {
                let name = self.session.host.peer().ticket().name();
                let path = here.map_or("(gone)".into(), |here| here.path());
                let _ = answer.send(Safe(format_args!("{name}:{path}> ")).to_string());
            }
            Request::Complete(line, answer) => {
                let _ = answer.send(complete(&line, world, here.unwrap_or(world.root())));
            }
            Request::Fail(error) => return Err(error),
        }
        Ok(true)
    }

    fn run_lines(&mut self, lines: &[u8]) -> Result<bool> {
        let mut polled = Instant::now();
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            self.printer.line += 1;
            let line = str::from_utf8(line).context("the line is not UTF-8");
            match line.map(|line| line.trim_start_matches('\u{feff}').trim_ascii()) {
                Ok("") => {}
                Ok(line) => {
                    if !self.run_line(line)? {
                        return Ok(false);
                    }
                }
                Err(error) => self.printer.print(Err(error))?,
            }
            if signals::should_stop() {
                return Ok(false);
            }
            if polled.elapsed() > TURN {
                self.printer.out.flush()?;
                self.session.poll(Duration::ZERO)?;
                polled = Instant::now();
            }
        }
        Ok(true)
    }

    fn run_line(&mut self, line: &str) -> Result<bool> {
        let mut words = Words::new(line);
        let name = words.next().transpose();
        let is_last = matches!(&name, Ok(Some(name)) if name == "exit" || name == "quit");
        let result = name.and_then(|name| match name.as_deref() {
            None | Some("exit" | "quit") => Ok(Reply::Done),
            Some("help") => Ok(Reply::Lines(help())),
            Some("pwd") => {
                let here = self.cursor.entity(self.session.host.world());
                let here = here.context("the current entity was destroyed or hidden")?;
                Ok(Reply::Value(Value::Text(here.path())))
            }
            Some(name @ ("follow" | "back")) => {
                self.printer.out.flush()?;
                let (words, here) =
                    (words.collect::<Result<Vec<_>>>()?, (&mut self.session, &mut self.cursor));
                match name {
                    "follow" => self.journey.follow(&words, here)?,
                    _ if words.is_empty() => self.journey.back(here)?,
                    _ => bail!("usage: back"),
                }
                signals::catch(self.session.host.waker());
                Ok(Reply::Done)
            }
            Some(name) => {
                let syntax = Syntax::of(name)?;
                let operands = operands(syntax, words)?;
                let verb = Verb::with_limits(syntax, &operands, self.limits)?;
                if verb.blocks() {
                    self.printer.out.flush()?;
                }
                self.session.run_anywhere((syntax, &operands), verb, &mut self.cursor)
            }
        });
        self.printer.print(result)?;
        Ok(!is_last)
    }
}

fn operands(syntax: &Syntax, mut words: Words<'_>) -> Result<Vec<String>> {
    let value_at = syntax.operands.iter().position(|&operand| operand == VALUE);
    let mut operands: Vec<_> =
        words.by_ref().take(value_at.unwrap_or(usize::MAX)).collect::<Result<_>>()?;
    if value_at == Some(operands.len()) && !words.rest().is_empty() {
        operands.push(words.rest().to_owned());
    }
    Ok(operands)
}

/// What the shell knows besides the verbs.
const BUILT_INS: [(&str, &str); 5] = [
    ("follow", "Enter the world that a gateway leads to; with --stay, without leaving this one"),
    ("back", "Leave this world for the one that was last stayed in"),
    ("pwd", "Print where relative paths start"),
    ("help", "Print this list"),
    ("exit", "Flush and leave, as the end of input does"),
];

fn help() -> Vec<String> {
    let verbs = VERBS.iter().map(|syntax| format!("{syntax:28}{}", syntax.about));
    let usage = |name| if name == "follow" { FOLLOW } else { name };
    verbs.chain(BUILT_INS.map(|(name, about)| format!("{:27} {about}", usage(name)))).collect()
}

/// Prints the outcome of each line.
struct Printer {
    out: BufWriter<Stdout>,
    json: bool,
    is_typed: bool,
    line: u64,
    has_failed: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome<'a> {
    Ok(Reply<'a>),
    Error(String),
}

impl Printer {
    fn print(&mut self, result: Result<Reply<'_>>) -> io::Result<()> {
        self.has_failed |= result.is_err();
        match result {
            Ok(reply) if self.json => json_line(&mut self.out, &Outcome::Ok(reply)),
            Ok(reply) => reply.print_text(&mut self.out),
            Err(error) if self.json => {
                json_line(&mut self.out, &Outcome::Error(format!("{error:#}")))
            }
            Err(error) => {
                self.out.flush()?;
                match self.is_typed {
                    true => note(error),
                    false => note(format_args!("dive: line {}: {error:#}", self.line)),
                }
                Ok(())
            }
        }
    }
}
