//! Input from a person: line editing, history and completion.

use anyhow::Result;
use dive_std::UserKey;
use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{Behavior, CompletionType, Config, Context, Editor, Helper};

use super::{Request, Requests};

const HISTORY_LINES: usize = 1000;

pub(super) fn read(requests: &Requests) -> Result<()> {
    let config = Config::builder()
        .behavior(Behavior::PreferTerm)
        .completion_type(CompletionType::List)
        .auto_add_history(true)
        .history_ignore_space(true)
        .max_history_size(HISTORY_LINES)?;
    let mut editor = Editor::<Requests, FileHistory>::with_config(config.build())?;
    editor.set_helper(Some(requests.clone()));

    // History is a convenience: the shell works without it, and there is none at first.
    let directory = UserKey::directory().ok().filter(|path| std::fs::create_dir_all(path).is_ok());
    let history = directory.map(|directory| directory.join("history"));
    let _ = history.as_ref().map(|path| editor.load_history(path));

    while let Some(prompt) = requests.ask(Request::Prompt) {
        match editor.readline(&prompt) {
            Ok(line) => {
                let _ = history.as_ref().map(|path| editor.append_history(path));
                requests.send(Request::Run(line.into_bytes()));
            }
            // Ctrl-C drops the line being typed, as in other shells.
            Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

impl Completer for Requests {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let completions = self.ask(|answer| Request::Complete(line[..at].to_owned(), answer));
        Ok(completions.flatten().unwrap_or_default())
    }
}

impl Hinter for Requests {
    type Hint = String;
}

impl Highlighter for Requests {}
impl Validator for Requests {}
impl Helper for Requests {}

/// Puts the terminal back as it was. A signal ends the shell while the editor still has it raw.
pub(super) struct SavedTerminal {
    #[cfg(unix)]
    modes: Option<rustix::termios::Termios>,
}

impl SavedTerminal {
    pub(super) fn new() -> Self {
        Self {
            #[cfg(unix)]
            modes: rustix::termios::tcgetattr(std::io::stdin()).ok(),
        }
    }
}

#[cfg(unix)]
impl Drop for SavedTerminal {
    fn drop(&mut self) {
        use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
        const END_BRACKETED_PASTE: &[u8] = b"\x1b[?2004l\n";

        let terminal = std::io::stdin();
        if let (Some(saved), Ok(now)) = (&self.modes, tcgetattr(&terminal))
            && saved.local_modes != now.local_modes
        {
            let _ = tcsetattr(&terminal, OptionalActions::Now, saved);
            let _ = rustix::io::write(&terminal, END_BRACKETED_PASTE);
        }
    }
}
