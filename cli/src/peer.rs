//! `dive peer`: stays in a world and serves it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use dive_core::{GroupId, NameError, check_type};
use dive_scenes::Scene;
use dive_std::Error::Unconfirmed;
use dive_std::{Host, Ticket};

use crate::arguments::{Groups, WorldArgs};
use crate::names::{AnnounceArgs, Herald};
use crate::output::note;
use crate::scenes::{Loads, load};
use crate::scripts::ScriptArgs;
use crate::session::{Session, catch_up};

#[derive(Args)]
pub(crate) struct Peer {
    #[command(flatten)]
    pub(crate) world: WorldArgs,
    #[command(flatten)]
    loads: Loads,
    #[command(flatten)]
    announce: AnnounceArgs,
    #[command(flatten)]
    scripts: ScriptArgs,
    /// Keep the world in this directory, and start from what is there
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Serve only this light-weight group, besides the world's own; may be repeated
    #[arg(long, value_name = "NAME", value_parser = parse_group, conflicts_with = "groups")]
    group: Vec<GroupId>,
    /// The light-weight groups to serve, if none is named
    #[arg(long, value_enum, default_value_t = Groups::All)]
    groups: Groups,
}

impl Peer {
    pub(crate) fn run(&self) -> Result<()> {
        self.serve(None)
    }

    /// Runs as a site's peer, or by itself.
    pub(crate) fn serve(&self, mut site: Option<Served>) -> Result<()> {
        let scenes = self.loads.open()?;
        let has_files = !scenes.is_empty();
        let mut runner = self.scripts.start()?;
        let mut herald = self.announce.start(&self.world)?;
        let groups = if self.group.is_empty() { self.groups } else { Groups::None };
        let parts = (self.store.as_deref(), site.as_ref().map(|served| &served.site));
        let mut host = self.world.start_with(groups, false, parts)?;
        self.group.iter().for_each(|&group| host.join_group(group));
        load_all(scenes, &mut host)?;
        let ending = site.as_ref().map(Served::describe).unwrap_or_default();
        let Some(mut session) = Session::stay_after(host, |_| Ok(ending))? else {
            return Ok(());
        };
        let mut wait = Duration::ZERO;
        while session.poll(wait)? {
            wait = runner.as_mut().map_or(Duration::MAX, |runner| runner.turn(&mut session.host));
            herald.iter_mut().for_each(Herald::report);
            site.iter_mut().try_for_each(|served| served.report(&session.host))?;
        }
        drop(runner);
        match session.leave() {
            // Its writes are what it loaded, and the files still have that.
            Err(error) if has_files && matches!(error.downcast_ref(), Some(Unconfirmed(_))) => {
                note("dive: nobody took over the world, so any edits to it may end here");
                Ok(())
            }
            left => left,
        }
    }
}

/// A running site, and the ticket that it was started with.
pub(crate) struct Served {
    pub(crate) site: dive_std::Site,
    pub(crate) ticket: Ticket,
}

impl Served {
    /// The end of the `ready` line.
    fn describe(&self) -> String {
        let ways =
            if self.site.takes_certificates() { "certificate or ticket" } else { "ticket only" };
        format!("; site at {}, admitting by {ways}", self.site.local_address())
    }

    /// Mentions who has come. It fails if the site can no longer serve the world of `host`.
    fn report(&mut self, host: &Host) -> Result<()> {
        while let Some(notice) = self.site.next_notice()? {
            note(format_args!("dive: {notice}"));
        }
        ensure!(
            self.ticket.is_by_name() || host.peer().ticket().key() == self.ticket.key(),
            "the world's key has changed; start this site again"
        );
        Ok(())
    }
}

/// Catches up first, so that nothing is sent that the world has, or has done away with.
fn load_all(scenes: Vec<(Scene, &str)>, host: &mut Host) -> Result<()> {
    if scenes.is_empty() || catch_up(host)?.is_none() {
        return Ok(());
    }
    scenes.into_iter().try_for_each(|(scene, path)| load(&scene, host, path))
}

fn parse_group(name: &str) -> Result<GroupId, NameError> {
    check_type(name).map(|()| GroupId::named(name))
}
