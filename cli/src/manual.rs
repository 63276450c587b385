//! `dive completions` and `dive manual`, both made from the command's own arguments.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Command};
use clap_complete::Shell;

use crate::output;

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
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(command, &self.folder))
            .with_context(|| format!("cannot write to {}", self.folder.display()))
    }
}
