//! One script's life: starting its process, giving it work at its pace, and stopping it.

use std::time::{Duration, Instant};

use dive_core::{Delivery, Value};
use dive_std::Host;

use crate::actor::{Actor, Commons, Key, Refusal};
use crate::commands::{self, Call};
use crate::interpreter::{Interpreter, Said};
use crate::values::{MAX_TEXT, Word};
use crate::{NoticeKind, Part, rights};

/// The property in which a shared script's last error shows.
const ERROR_KEY: &str = "script_error";

const MOST_COMMANDS: usize = 5_000;
const HANDLER_COST: Duration = Duration::from_millis(1);
/// A script gets one part in this many of a processor, in the long run.
const PROCESSOR_SHARE: u32 = 4;
const LAUNCH_COST: Duration = Duration::from_millis(20);
/// A script that is edited without end starts no more often than this.
const RESTART_AFTER: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_secs(5);

enum Stage {
    /// Its process is to start then.
    Waiting(Instant),
    Running(Run),
    Stopped,
}

struct Run {
    tcl: Interpreter,
    /// Whether the process has come as far as taking a script.
    is_ready: bool,
    /// The answer to its command, which is kept from it until it is back within its pace.
    answer: Option<Result<Word, String>>,
    /// How many commands the running handler has given.
    commands: usize,
}

pub(crate) struct Script {
    pub(crate) actor: Actor,
    /// Its text, or why it cannot be run.
    source: Result<String, &'static str>,
    stage: Stage,
    launched: Option<Instant>,
    last_trouble: String,
}

impl Script {
    pub(crate) fn new(key: Key, property: Value) -> Self {
        let (actor, stage) = (Actor::new(key), Stage::Waiting(Instant::now()));
        Self { actor, source: source(property), stage, launched: None, last_trouble: String::new() }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        matches!(self.stage, Stage::Stopped)
    }

    /// Starts again, unless it is running that very text.
    pub(crate) fn edit(&mut self, host: &mut Host, commons: &mut Commons, property: Value) {
        let mut new = Self::new(self.actor.key, property);
        if new.source != self.source || self.is_stopped() {
            self.end(host, commons);
            new.launched = self.launched;
            new.stage = self.launched.map_or(new.stage, |at| Stage::Waiting(at + RESTART_AFTER));
            *self = new;
        }
    }

    pub(crate) fn end(&mut self, host: &mut Host, commons: &mut Commons) {
        commons.groups.leave_all(host, self.actor.key);
        commons.has_new_handlers = true;
        (self.stage, self.actor) = (Stage::Stopped, Actor::new(self.actor.key));
    }

    /// Carries out one command at most. Returns how soon to step again, unless its process or an
    /// event calls for that first.
    pub(crate) fn step(&mut self, host: &mut Host, commons: &mut Commons) -> Duration {
        self.report_losses(host, commons);
        let stepped = match self.stage {
            Stage::Waiting(until) => self.launch(host, commons, until),
            Stage::Running(_) => self.hear(host, commons).map(|()| self.speak()),
            Stage::Stopped => Ok(Duration::MAX),
        };
        stepped.unwrap_or_else(|cause| {
            if let Stage::Running(Run { is_ready: false, .. }) = self.stage {
                return self.retry(host, commons, &cause);
            }
            commons.tell(host.world(), self.actor.key, NoticeKind::Stopped, &cause);
            self.show_error(host, Some(&format!("stopped: {cause}")));
            self.end(host, commons);
            Duration::ZERO
        })
    }

    fn launch(
        &mut self,
        host: &mut Host,
        commons: &mut Commons,
        until: Instant,
    ) -> Result<Duration, String> {
        let now = Instant::now();
        let wait = until.saturating_duration_since(now).max(commons.launches.wait(now));
        if !wait.is_zero() {
            return Ok(wait);
        }
        commons.launches.spend(now, LAUNCH_COST);
        self.launched = Some(now);
        self.source.as_ref().map_err(|&fault| fault)?;
        let waker = host.waker();
        match Interpreter::start(&commons.tclsh, &commands::names(), move || waker.wake()) {
            Ok(tcl) => {
                self.stage =
                    Stage::Running(Run { tcl, is_ready: false, answer: None, commands: 0 });
                Ok(Duration::MAX)
            }
            Err(cause) => Ok(self.retry(host, commons, &cause)),
        }
    }

    /// A process that does not start is the machine's fault, and not the script's.
    fn retry(&mut self, host: &mut Host, commons: &mut Commons, cause: &str) -> Duration {
        self.report(host, commons, &format!("Tcl did not start, and is tried again: {cause}"));
        self.stage = Stage::Waiting(Instant::now() + RETRY_AFTER);
        RETRY_AFTER
    }

    fn hear(&mut self, host: &mut Host, commons: &mut Commons) -> Result<(), String> {
        let (Stage::Running(run), actor) = (&mut self.stage, &mut self.actor) else {
            return Ok(());
        };
        match run.tcl.hear()? {
            None => {}
            Some(Said::Ready) => {
                run.is_ready = true;
                run.tcl.run(self.source.as_deref().unwrap_or_default());
                commons.tell(host.world(), actor.key, NoticeKind::Started, "");
                self.show_error(host, None);
            }
            Some(Said::Call(_)) if run.commands == MOST_COMMANDS => {
                return Err("it gave more than 5,000 commands without a pause".into());
            }
            Some(Said::Call(words)) => {
                run.commands += 1;
                run.answer = Some(match (Call { host, commons, actor }).run(&words) {
                    Ok(result) => Ok(result),
                    Err(Refusal::Error(message)) => Err(message),
                    Err(Refusal::Stop(cause)) => return Err(cause),
                });
            }
            Some(Said::Done(time, error)) => {
                (run.commands, actor.has_begun) = (0, true);
                actor.pace.spend(Instant::now(), HANDLER_COST + time * PROCESSOR_SHARE);
                match (error, actor.cause.take()) {
                    (None, _) => {}
                    (Some(error), None) => return Err(error),
                    // Otherwise anybody could end a script, with a message that it did not expect.
                    (Some(error), Some(_)) => self.report(host, commons, &error),
                }
            }
        }
        Ok(())
    }

    fn speak(&mut self) -> Duration {
        let (Stage::Running(run), actor) = (&mut self.stage, &mut self.actor) else {
            return Duration::MAX;
        };
        let now = Instant::now();
        if run.tcl.is_busy() {
            return Duration::MAX;
        } else if !actor.pace.wait(now).is_zero() {
            return actor.pace.wait(now);
        } else if let Some(answer) = run.answer.take() {
            run.tcl.answer(answer);
        } else if let Some((script, cause)) = actor.handlers.next(actor.key.0, now) {
            actor.cause = Some(cause);
            run.tcl.run(&script);
        } else if let Some(due) = actor.handlers.next_timer() {
            return due.saturating_duration_since(now);
        }
        Duration::MAX
    }

    fn report_losses(&mut self, host: &mut Host, commons: &mut Commons) {
        if let Some(loss) = self.actor.handlers.loss.take() {
            self.report(host, commons, loss);
        }
        let mut failure = None;
        self.actor.sent.retain(|&nonce| {
            let delivery = host.peer().mailroom().delivery(nonce);
            if !matches!(delivery, Delivery::Pending | Delivery::Delivered | Delivery::Unknown) {
                failure = Some(delivery);
            }
            delivery == Delivery::Pending
        });
        if let Some(failure) = failure {
            self.actor.missed_at = Some(Instant::now());
            self.report(host, commons, &format!("a message failed: {failure}"));
        }
    }

    /// A timer that fails in the same way at every tick is reported once.
    fn report(&mut self, host: &mut Host, commons: &mut Commons, trouble: &str) {
        if self.last_trouble != trouble
            && self.actor.tell((commons, host.world()), NoticeKind::Trouble, trouble)
        {
            self.last_trouble = trouble.into();
            self.show_error(host, Some(trouble));
        }
    }

    /// The script's author is seldom at its runner's terminal.
    fn show_error(&self, host: &mut Host, error: Option<&str>) {
        let (id, part) = self.actor.key;
        let may_write = host.world().entity(id).is_some_and(|e| rights::may_write(e) == Ok(true));
        if may_write && part == Part::Shared {
            let _ = match error {
                Some(error) => host.edit().set_property(id, ERROR_KEY, &error.into()),
                None => host.edit().remove_property(id, ERROR_KEY).map(drop),
            };
        }
    }
}

fn source(property: Value) -> Result<String, &'static str> {
    match property {
        Value::Text(text) if text.len() > MAX_TEXT => Err("it is longer than 64 KiB"),
        // As `source` reads a file that was saved on Windows.
        Value::Text(text) => Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n")),
        _ => Err("it is not text"),
    }
}
