//! `dive bridge osc` and `dive bridge opentrack`.

use std::collections::HashSet;
use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::{ArgGroup, Args, value_parser};
use dive_bridges::{Dialect, Inlet, Outlet, Source};
use dive_recordings::Convention;
use dive_std::Feed;

use crate::arguments::{Groups, WorldArgs};
use crate::output::{Safe, note};
use crate::session::Session;
use crate::troubles::CHECK_EVERY;

/// Senders repeat themselves every frame, so only so many different troubles are told.
const MAX_NOTICES: usize = 20;

#[derive(Args)]
#[command(group(ArgGroup::new("direction").required(true).args(["listen", "to"])))]
pub(crate) struct Osc {
    #[command(flatten)]
    world: WorldArgs,
    /// Take OSC at this address; whoever can reach it can write under PATH
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Send OSC to this address
    #[arg(long, value_name = "HOST:PORT")]
    to: Option<String>,
    /// The entity that addresses start from
    #[arg(long, value_name = "PATH")]
    at: String,
    /// Send VMC's addresses, and not each entity's path
    #[arg(long, conflicts_with_all = ["listen", "convention"])]
    vmc: bool,
    /// The most frames to send in a second
    #[arg(long, value_name = "HZ", default_value_t = 60, conflicts_with = "listen")]
    #[arg(value_parser = value_parser!(u32).range(1..=1000))]
    rate: u32,
    /// The axes, unit and quaternion order of plain poses, as for `dive play`
    /// [default: as in the world]
    #[arg(long, value_name = "WORDS")]
    convention: Option<Convention>,
}

#[derive(Args)]
pub(crate) struct Opentrack {
    #[command(flatten)]
    world: WorldArgs,
    /// Where opentrack sends; whoever can reach it can move PATH
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:4242")]
    listen: String,
    /// The entity that follows the head
    #[arg(long, value_name = "PATH")]
    at: String,
}

impl Osc {
    pub(crate) fn run(self) -> Result<()> {
        let convention = self.convention.unwrap_or_default();
        match (&self.listen, &self.to) {
            (Some(listen), _) => bring_in(&self.world, Source::Osc(convention), listen, &self.at),
            (_, to) => {
                let dialect = if self.vmc { Dialect::Vmc } else { Dialect::Plain(convention) };
                self.send_out(to.as_deref().context("give --listen or --to")?, dialect)
            }
        }
    }

    fn send_out(&self, to: &str, dialect: Dialect) -> Result<()> {
        let (socket, to) = Feed::aim(to).with_context(|| format!("cannot send to {to}"))?;
        let mut host = self.world.start(Groups::All, false)?;
        let mut outlet = Outlet::new(&mut host, &self.at, dialect);
        let ending = |_: &mut _| Ok(format!("; sending to {to}"));
        let Some(mut session) = Session::stay_after(host, ending)? else {
            return Ok(());
        };
        if session.host.world().find(&self.at).is_none() {
            note(format_args!("dive: waiting for {} to exist", self.at));
        }
        let (mut notices, mut due) = (Notices::default(), Instant::now());
        while session.poll(due.saturating_duration_since(Instant::now()))? {
            if due <= Instant::now() {
                due = Instant::now().max(due + Duration::from_secs(1) / self.rate);
                for datagram in outlet.next_frame(&mut session.host) {
                    // The next refresh makes good what is lost.
                    match datagram.map(|datagram| socket.send_to(&datagram, to)) {
                        Ok(Ok(_)) => {}
                        Ok(Err(cause)) => {
                            notices.tell(format_args!("cannot send to {to}: {cause}"))
                        }
                        Err(refusal) => notices.tell(format_args!("left out: {refusal}")),
                    }
                }
            }
        }
        session.leave()
    }
}

impl Opentrack {
    pub(crate) fn run(self) -> Result<()> {
        bring_in(&self.world, Source::Opentrack, &self.listen, &self.at)
    }
}

fn bring_in(world: &WorldArgs, source: Source, listen: &str, at: &str) -> Result<()> {
    let host = world.start(Groups::All, false)?;
    let feed = Feed::open(listen, host.waker());
    let feed = feed.with_context(|| format!("cannot listen at {listen}"))?;
    let session = Session::stay_after(host, |host| {
        host.edit().ensure_path(at).with_context(|| format!("cannot make {at}"))?;
        Ok(format!("; listening at {}", feed.address()))
    })?;
    let Some(mut session) = session else { return Ok(()) };
    let (mut inlet, mut notices) = (Inlet::new(source, at), Notices::default());
    while session.poll(CHECK_EVERY)? {
        for (_, datagram) in feed.arrivals() {
            for refusal in inlet.receive(&datagram, &mut session.host) {
                notices.tell(format_args!("left out: {refusal}"));
            }
        }
    }
    session.leave()
}

#[derive(Default)]
struct Notices(HashSet<String>);

impl Notices {
    fn tell(&mut self, trouble: impl Display) {
        if self.0.len() < MAX_NOTICES && self.0.insert(trouble.to_string()) {
            note(format_args!("dive: {:.300}", Safe(trouble).to_string()));
        }
    }
}
