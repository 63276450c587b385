//! `dive rekey` and `dive adopt`: shutting members out by changing a world's key.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};
use dive_std::{Subject, Ticket, UserKey, adopt_store};

use crate::arguments::WorldName;
use crate::output::note;

/// Beside the user key: the names of the worlds that were shared from here. Any name is a world, so
/// without it a slip of the finger, or the wrong account, would seem to succeed.
const SHARED: &str = "shared-worlds";

#[derive(Args)]
#[command(group(ArgGroup::new("who").required(true)))]
pub(crate) struct Rekey {
    /// The name of one of your own worlds
    world: String,
    /// Never again admit the subject of this certificate, a NAME.crt; may be repeated
    #[arg(long, value_name = "FILE", group = "who")]
    shut_out: Vec<PathBuf>,
    /// Void only the tickets: every client with a certificate gets the new key
    #[arg(long, group = "who")]
    tickets_only: bool,
    /// Go on though neither `dive invite` nor `dive site` has shared a world of this name from here
    #[arg(long)]
    force: bool,
}

impl Rekey {
    pub(crate) fn run(self) -> Result<()> {
        let ticket = Ticket::open(&self.world).ok();
        let ticket = ticket.context("only its owner changes a world's key, and by its name")?;
        let (name, directory) = (ticket.name(), UserKey::directory()?);
        ensure!(
            self.force || is_shared(name),
            "no world {name:?} has been shared with the user key in {directory:?}, so nothing was \
             changed; check the name and the account, or add --force"
        );
        let clients = self.shut_out.iter().map(|file| Subject::of_client(file));
        let (subjects, names): (Vec<_>, Vec<_>) = clients.collect::<Result<_, _>>()?;
        UserKey::change_world_key(&directory, name, &subjects)?;
        names.iter().for_each(|client| note(format_args!("dive: {client:?} is shut out")));
        note(format_args!(
            "dive: {name:?} has a new key, and every earlier ticket and token for it is void; \
             `dive invite` and `dive token` give the new ones"
        ));
        Ok(())
    }
}

/// Remembers that one of the user's own worlds has been opened to others.
pub(crate) fn note_shared(ticket: &Ticket) {
    let is_new = ticket.is_by_name() && ticket.key().is_some() && !is_shared(ticket.name());
    if let (true, Ok(directory)) = (is_new, UserKey::directory()) {
        let file = File::options().create(true).append(true).open(directory.join(SHARED));
        // At worst, changing its key will take --force.
        let _ = file.and_then(|mut file| file.write_all(format!("{}\n", ticket.name()).as_bytes()));
    }
}

fn is_shared(name: &str) -> bool {
    let text = UserKey::directory().ok().and_then(|at| fs::read_to_string(at.join(SHARED)).ok());
    text.is_some_and(|text| text.lines().any(|line| line == name))
}

#[derive(Args)]
#[command(
    after_help = "All that the store holds will enter the world. If it ran under the old key \
    after that was changed, this includes what a member that was shut out wrote meanwhile. To be \
    rid of that, move the store aside: a new one fills from any peer that has the world."
)]
#[command(mut_arg("open", |open| open.hide(true)))]
pub(crate) struct Adopt {
    #[command(flatten)]
    world: WorldName,
    /// The store's directory
    #[arg(long, value_name = "DIR")]
    store: PathBuf,
}

impl Adopt {
    pub(crate) fn run(self) -> Result<()> {
        Ok(adopt_store(&self.store, &self.world.ticket()?)?)
    }
}
