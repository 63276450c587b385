//! The commands that a peer carries out for a script.

mod playing;
mod reading;
mod talking;
mod waiting;
mod writing;

use std::time::{Duration, Instant};

use dive_core::{Entity, EntityId};
use dive_std::Host;

use crate::Part;
use crate::actor::{Actor, Commons, Refusal};
use crate::values::{MAX_TEXT, Word};

const COMMAND_COST: Duration = Duration::from_millis(1);
const BYTE_COST: Duration = Duration::from_micros(4);
/// A script gets one part in this many of the peer's own time.
pub(crate) const PEER_SHARE: u32 = 10;
const MAX_RESULT: usize = 4 * MAX_TEXT;

type Outcome<T = Word> = Result<T, Refusal>;

struct Command {
    /// Its name and its words, from which their number is read.
    usage: &'static str,
    /// Whether only a shared script may give it.
    is_shared: bool,
    run: fn(&mut Call<'_>, &[String]) -> Outcome,
}

const fn local(usage: &'static str, run: fn(&mut Call<'_>, &[String]) -> Outcome) -> Command {
    Command { usage, is_shared: false, run }
}

const fn shared(usage: &'static str, run: fn(&mut Call<'_>, &[String]) -> Outcome) -> Command {
    Command { usage, is_shared: true, run }
}

const COMMANDS: &[Command] = &[
    local("dive_self", reading::own_id),
    local("dive_find PATH", reading::find),
    local("dive_path ID", reading::path),
    local("dive_children ID", reading::children),
    local("dive_types ID", reading::types),
    local("dive_get ID KEY ?DEFAULT?", reading::get),
    local("dive_locate ID ?FRAME?", reading::locate),
    local("dive_time", reading::time),
    shared("dive_set ID KEY VALUE ?KIND?", writing::set),
    shared("dive_unset ID KEY", writing::unset),
    shared("dive_move ID X Y Z ?local?", writing::shift),
    shared("dive_turn ID X Y Z DEGREES", writing::turn),
    shared("dive_create PARENT NAME ?TYPE...?", writing::create),
    shared("dive_ensure PARENT NAME ?TYPE...?", writing::ensure),
    shared("dive_reparent ID PARENT", writing::reparent),
    shared("dive_destroy ID", writing::destroy),
    shared("dive_start ID ?KEY VALUE...?", playing::start),
    shared("dive_stop ID", playing::stop),
    shared("dive_send ID METHOD ?KEY VALUE...?", talking::send),
    shared("dive_say ID METHOD ?KEY VALUE...?", talking::say),
    shared("dive_reply ?KEY VALUE...?", talking::reply),
    local("dive_join GROUP", talking::join),
    local("dive_leave GROUP", talking::leave),
    local("puts ?-nonewline? ?CHANNEL? TEXT", talking::puts),
    local("dive_every MILLISECONDS SCRIPT", waiting::every),
    local("dive_after MILLISECONDS SCRIPT", waiting::after),
    local("dive_register EVENT ?WORD...? SCRIPT", waiting::register),
    local("dive_cancel TOKEN", waiting::cancel),
    local("dive_event ?KEY?", waiting::event),
];

impl Command {
    fn name(&self) -> &'static str {
        self.usage.split(' ').next().unwrap_or_default()
    }

    fn takes(&self, args: &[String]) -> bool {
        let words = self.usage.split(' ').skip(1);
        let least = words.clone().filter(|word| !word.contains('?')).count();
        // The items of a list or a dict follow its kind.
        let has_items = self.name() == "dive_set"
            && args.get(3).is_some_and(|kind| kind == "list" || kind == "dict");
        args.len() >= least
            && (args.len() <= words.count() || self.usage.contains("...") || has_items)
    }
}

pub(crate) fn names() -> Vec<&'static str> {
    COMMANDS.iter().map(Command::name).collect()
}

/// One script's command, and all that it can touch.
pub(crate) struct Call<'a> {
    pub(crate) host: &'a mut Host,
    pub(crate) commons: &'a mut Commons,
    pub(crate) actor: &'a mut Actor,
}

impl Call<'_> {
    /// Carries out a command, and charges the script for it.
    pub(crate) fn run(mut self, words: &[String]) -> Outcome {
        let began = Instant::now();
        let outcome = self.dispatch(words).and_then(|result| match result.size() {
            ..=MAX_RESULT => Ok(result),
            _ => Err("the result is larger than 256 KiB".into()),
        });
        let given: usize = words.iter().map(|word| word.len() + 1).sum();
        let bytes = (given + outcome.as_ref().map_or(0, Word::size)) as u32;
        self.actor
            .pace
            .spend(began, COMMAND_COST + BYTE_COST * bytes + began.elapsed() * PEER_SHARE);
        outcome
    }

    fn dispatch(&mut self, words: &[String]) -> Outcome {
        let (name, args) = words.split_first().ok_or("a command has a name")?;
        let command = COMMANDS.iter().find(|command| command.name() == name);
        let command = command.ok_or("there is no such command")?;
        if command.is_shared && self.actor.key.1 == Part::Local {
            return Err(
                format!("a local script has only local effects, so it may not use {name}").into()
            );
        } else if !command.takes(args) {
            return Err(format!("wrong # args: should be \"{}\"", command.usage).into());
        }
        (command.run)(self, args).map_err(|refusal| match refusal {
            Refusal::Error(message) => format!("{name}: {message:.900}").into(),
            stop => stop,
        })
    }

    fn me(&self) -> EntityId {
        self.actor.key.0
    }

    /// The entity with this id, or at this path from the script's own.
    fn entity(&self, word: &str) -> Outcome<Entity<'_>> {
        let world = self.host.world();
        let with_id = |id| world.entity(id).ok_or(dive_core::Error::NoSuchEntity);
        match word.parse() {
            Ok(id) => Ok(with_id(id)?),
            // It is what `dive_find` gives for nothing, and must not mean the script's own.
            Err(_) if word.is_empty() => Err("an empty word names no entity".into()),
            Err(_) => {
                Ok(with_id(self.me())?.resolve(word).map_err(|why| format!("{word}: {why}"))?)
            }
        }
    }
}

fn number(word: &str) -> Outcome<f64> {
    let number = word.trim().parse().ok().filter(|number: &f64| number.is_finite());
    Ok(number.ok_or_else(|| format!("expected a number but got {word:?}"))?)
}

fn numbers<const N: usize, W: AsRef<str>>(words: impl IntoIterator<Item = W>) -> Outcome<[f64; N]> {
    let all: Vec<_> =
        words.into_iter().map(|word| number(word.as_ref())).collect::<Outcome<_>>()?;
    Ok(all.try_into().map_err(|_| format!("expected {N} numbers"))?)
}

fn truth(value: bool) -> Word {
    Word::of(u8::from(value))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_has_every_command() {
        let manual = include_str!("../../manual.md");
        for command in super::COMMANDS {
            assert!(manual.contains(&format!("`{}`", command.usage)), "{}", command.usage);
        }
    }
}
