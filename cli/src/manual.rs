//! `dive completions` and `dive manual`, both made from the command's own arguments.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, Command};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::output;

/// The end of the first page.
const CLOSING: &str = r".SH EXAMPLES
.nf
dive peer lobby &
dive mk lobby /room/ball
dive set lobby /room/ball position \(aq[0, 1.5, 0]\(aq
dive watch lobby
.fi
.SH ENVIRONMENT
.TP
.B XDG_CONFIG_HOME
Its folder dive, by default \(ti/.config/dive on Linux, holds the user key.
Whoever can read that can enter all of the user\(aqs worlds.
.TP
.B DIVE_VIEWER
The folder of a build of the viewer, by default \(ti/.local/share/dive/viewer on Linux.
";

#[derive(Args)]
pub(crate) struct Completions {
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self, mut command: Command) -> Result<()> {
        // The generator panics if it cannot write, as when a pipe is closed.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "dive", &mut script);
        let mut out = output::stdout();
        Ok(out.write_all(&script).and_then(|()| out.flush())?)
    }
}

#[derive(Args)]
pub(crate) struct Manual {
    /// Where they go, such as ~/.local/share/man/man1
    folder: PathBuf,
}

impl Manual {
    pub(crate) fn run(self, command: Command) -> Result<()> {
        let mut command = command.disable_help_subcommand(true);
        command.build();
        let write = || {
            fs::create_dir_all(&self.folder)?;
            let first = write_pages(&command, &self.folder)?;
            OpenOptions::new().append(true).open(first)?.write_all(CLOSING.as_bytes())
        };
        write().with_context(|| format!("cannot write to {}", self.folder.display()))
    }
}

/// Writes the pages of a command and of those under it, and gives the path of its own.
fn write_pages(command: &Command, folder: &Path) -> io::Result<PathBuf> {
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        write_pages(inner, folder)?;
    }
    let source = concat!("dive ", env!("CARGO_PKG_VERSION"));
    Man::new(command.clone()).source(source).generate_to(folder)
}
