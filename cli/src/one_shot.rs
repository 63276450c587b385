//! `dive VERB WORLD …`: one verb, by a visitor.

use std::io::Write;

use anyhow::Result;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, Subcommand};
use dive_scenes::Limits;

use crate::arguments::{Assurance, ViewArgs};
use crate::output;
use crate::scenes::LimitArgs;
use crate::session::Session;
use crate::verbs::{Cursor, Syntax, VALUE, VERBS, Verb};

/// The words of a value after its first.
const MORE: &str = "MORE";
/// The verb that takes limits.
const LOAD: &str = "load";

pub(crate) struct OneShot {
    syntax: &'static Syntax,
    view: ViewArgs,
    assurance: Assurance,
    limits: Limits,
    operands: Vec<String>,
}

impl OneShot {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        let verb = Verb::with_limits(self.syntax, &self.operands, self.limits)?;
        let mut session = Session::visit(&self.view.world, self.view.groups)?;
        session.assurance = self.assurance;
        crate::identity::assume_any(&mut session.host);
        if let Verb::Own(_) = verb {
            output::note("dive: a grab ends with its peer; use dive shell to keep one");
        }
        let reply =
            session.run_anywhere((self.syntax, &self.operands), verb, &mut Cursor::default())?;
        let mut out = output::stdout();
        // Only a read has anything to print before the flush that may yet fail.
        if reply.is_done() {
            session.leave()?;
            out.write_all(if json { b"null\n" } else { b"" })?;
        } else if json {
            reply.print_json(&mut out)?;
        } else {
            reply.print_text(&mut out)?;
        }
        Ok(out.flush()?)
    }
}

fn arguments(operand: &'static str) -> Vec<Arg> {
    let name = operand.trim_matches(['[', ']', '.']);
    let argument = Arg::new(operand).value_name(name).required(name == operand);
    match operand {
        // A value may be `-1e-3`. Options are still options, before and after it.
        VALUE => vec![
            argument.allow_hyphen_values(true),
            Arg::new(MORE).num_args(0..).allow_negative_numbers(true).hide(true),
        ],
        _ if operand.contains("...") => vec![argument.num_args(0..).allow_negative_numbers(true)],
        _ => vec![argument.allow_negative_numbers(true)],
    }
}

impl Subcommand for OneShot {
    fn augment_subcommands(command: Command) -> Command {
        command.subcommands(VERBS.iter().map(|syntax| {
            let operands = syntax.operands.iter().flat_map(|operand| arguments(operand));
            let command = ViewArgs::augment_args(Command::new(syntax.name));
            let command =
                if syntax.name == LOAD { LimitArgs::augment_args(command) } else { command };
            Assurance::augment_args(command).about(syntax.about).args(operands)
        }))
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        Syntax::of(name).is_ok()
    }
}

impl FromArgMatches for OneShot {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let unknown = || clap::Error::new(clap::error::ErrorKind::InvalidSubcommand);
        let (name, matches) = matches.subcommand().ok_or_else(unknown)?;
        let syntax = Syntax::of(name).map_err(|_| unknown())?;
        let words = |id| matches.get_many::<String>(id).into_iter().flatten().cloned();
        let operands = syntax.operands.iter().flat_map(|&operand| match operand {
            VALUE => vec![Vec::from_iter(words(VALUE).chain(words(MORE))).join(" ")],
            _ => words(operand).collect(),
        });
        let operands = operands.collect();
        let assurance = Assurance::from_arg_matches(matches)?;
        let limits = (name == LOAD).then(|| LimitArgs::from_arg_matches(matches)).transpose()?;
        let limits = limits.map(|given| given.limits()).unwrap_or_default();
        Ok(Self { syntax, view: ViewArgs::from_arg_matches(matches)?, assurance, limits, operands })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use crate::{Arguments, Command};

    #[test]
    fn options_go_anywhere_and_values_may_be_negative() {
        for (line, operands) in [
            ("dive set w --json /a k -1e-3", ["/a", "k", "-1e-3"]),
            ("dive set w /a k -5 --json", ["/a", "k", "-5"]),
            ("dive --json set w /a k two words --open", ["/a", "k", "two words"]),
            ("dive group w /a g -1.5 --json --groups none", ["/a", "g", "-1.5"]),
            ("dive aura w -1 -2 --json -3", ["-1", "-2", "-3"]),
            ("dive mk --interface lo w /a one --json two", ["/a", "one", "two"]),
        ] {
            let Arguments { command: Command::Verb(verb), json: true } =
                Arguments::try_parse_from(line.split(' ')).unwrap()
            else {
                panic!("misread {line}");
            };
            assert_eq!(verb.operands, operands);
        }
    }
}
