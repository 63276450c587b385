//! `dive export`: writes a world, or a part of it, to a scene file.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use dive_scenes::Format;

use crate::arguments::ViewArgs;
use crate::output::note;
use crate::session::Session;

#[derive(Args)]
pub(crate) struct Export {
    #[command(flatten)]
    view: ViewArgs,
    /// A .glb or .gltf file, or else a world file such as world.toml
    file: PathBuf,
    /// Write only what is under this entity, as seen from there
    #[arg(long, value_name = "PATH", default_value = "/")]
    from: String,
}

impl Export {
    pub(crate) fn run(&self) -> Result<()> {
        Format::of(&self.file)?;
        let session = Session::visit(&self.view.world, self.view.groups)?;
        let (world, from) = (session.host.world(), &self.from);
        let top = world.find(from).with_context(|| format!("no such entity: {from}"))?;
        for warning in dive_scenes::export(world, top.id(), &self.file)? {
            note(format_args!("dive: warning: {warning}"));
        }
        Ok(())
    }
}
