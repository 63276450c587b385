//! `dive demo`: several peers in one process, on real sockets, through a relay that loses
//! datagrams. Nothing leaves 127.0.0.1, and no file is written but the one for `--pcap`.

mod actor;
mod garden;
mod screen;

use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use dive_std::{Config, Host, Options, Relay, Ticket, WorldKey};
use dive_view::{Files, Viewer, with_token};
use serde::Serialize;

use crate::output::{self, note};
use crate::signals;
use crate::troubles::CaptureWatch;
use crate::verbs::Reply;
use crate::view;
use actor::{Actor, NAMES};
use screen::Screen;

const FRAME: Duration = Duration::from_millis(33);
const LENGTH: Duration = Duration::from_secs(10);
/// How long the peers get to agree once they stop writing. The loss goes on meanwhile.
const SETTLE: Duration = Duration::from_secs(15);

#[derive(Args)]
pub(crate) struct Demo {
    /// Make a world to look at, serve the browser viewer for it, and print its URL
    #[arg(long)]
    view: bool,
    /// How long the world moves [default: 10; with --view, until Ctrl-C]
    #[arg(long, value_name = "N", value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// How many peers there are
    #[arg(long, value_name = "N", default_value_t = 4)]
    #[arg(value_parser = value_parser!(u8).range(2..=NAMES.len() as i64))]
    peers: u8,
    /// The share of datagrams that is lost
    #[arg(long, value_name = "PERCENT", default_value_t = 20)]
    #[arg(value_parser = value_parser!(u8).range(..=100))]
    loss: u8,
    /// Write the first peer's datagrams to this file, for Wireshark
    #[arg(long, value_name = "FILE")]
    pcap: Option<PathBuf>,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Duration::try_from_secs_f64(text.parse()?).ok().context("expected zero or more seconds")
}

impl Demo {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        let listen = || Viewer::listen("127.0.0.1:0", Files::installed()?);
        let viewer = self.view.then(listen).transpose()?;
        let mut stage = Stage::new(self.peers.into(), self.loss, viewer)?;
        stage.admit(self.pcap.clone())?;
        signals::catch(stage.actors[0].host.waker());
        let (address, Self { peers, loss, .. }) = (stage.relay.address(), &self);
        note(format_args!(
            "ready at {address}: {peers} peers in a sealed world, with {loss}% loss"
        ));
        stage.open_garden(json)?;
        stage.perform(self.seconds.unwrap_or(if self.view { Duration::MAX } else { LENGTH }))?;
        let outcome = stage.settle()?;
        CaptureWatch::default().report(stage.actors[0].host.capture_error());
        // Nobody stays, so there is nobody to hand over to.
        stage.actors.into_iter().for_each(|actor| actor.host.abandon());

        let mut out = output::stdout();
        match json {
            true => output::json_line(&mut out, &outcome)?,
            false => outcome.print(&mut out)?,
        }
        out.flush()?;
        ensure!(outcome.agree, "the peers still differ after {} s", SETTLE.as_secs());
        Ok(())
    }
}

struct Stage {
    ticket: Ticket,
    relay: Relay,
    seats: usize,
    actors: Vec<Actor>,
    screen: Option<Screen>,
    viewer: Option<Viewer>,
}

impl Stage {
    fn new(seats: usize, loss_percent: u8, viewer: Option<Viewer>) -> Result<Self> {
        let mut key = [0; 16];
        getrandom::fill(&mut key).map_err(anyhow::Error::msg)?;
        let seed = getrandom::u64().map_err(anyhow::Error::msg)?;
        Ok(Self {
            ticket: with_token(Ticket::sealed("demo", WorldKey::from_bytes(key))?)?,
            relay: Relay::start(f32::from(loss_percent) / 100.0, seed)?,
            seats,
            actors: Vec::new(),
            screen: Screen::new().filter(|_| viewer.is_none()),
            viewer,
        })
    }

    fn admit(&mut self, pcap: Option<PathBuf>) -> Result<()> {
        let mut config = Config::new(self.ticket.clone());
        if self.actors.is_empty() {
            // The first has nobody to wait for.
            config.patience = FRAME.into();
        }
        let mut options = Options::relay(self.relay.address());
        options.pcap = pcap;
        let host = Host::start(config, options)?;
        let mut actor = Actor::new(self.actors.len(), host);
        if self.viewer.is_some() {
            actor.enter_garden()?;
        }
        self.actors.push(actor);
        Ok(())
    }

    /// If there is a viewer, has the first peer make the garden and let pages in.
    fn open_garden(&mut self, json: bool) -> Result<()> {
        let (Some(viewer), host) = (&mut self.viewer, &mut self.actors[0].host) else {
            return Ok(());
        };
        garden::plant(&mut host.edit())?;
        viewer.open(host, &Options::relay(self.relay.address()))?;
        view::announce(viewer, json)
    }

    /// Moves the world. The last peer joins late, and has to catch up.
    fn perform(&mut self, length: Duration) -> Result<()> {
        let start = Instant::now();
        let mut next_note = Duration::from_secs(1);
        for frame in 0.. {
            let elapsed = start.elapsed();
            let is_over = elapsed >= length || signals::should_stop();
            while self.actors.len()
                < self.seats - usize::from(!is_over && elapsed < length.min(LENGTH) / 3)
            {
                self.admit(None)?;
            }
            for actor in &mut self.actors {
                actor.act(frame, elapsed.as_secs_f64())?;
            }
            if is_over {
                break;
            }
            let status = self.status(&format!("{:.0} s", elapsed.as_secs_f64()));
            if self.screen.is_none() && self.viewer.is_none() && elapsed >= next_note {
                next_note += Duration::from_secs(1);
                note(&status);
            }
            self.show(&status)?;
            if let Some(viewer) = &mut self.viewer {
                viewer.attend_while(&mut self.actors[0].host, || !signals::should_stop())?;
            }
            self.run_until(start + FRAME * (frame + 1))?;
        }
        Ok(())
    }

    /// Runs until the replicas are the same, or time is up.
    fn settle(&mut self) -> Result<Outcome> {
        let start = Instant::now();
        loop {
            self.run_until(Instant::now() + FRAME)?;
            self.show(&self.status("stopped"))?;
            let dumps = self.actors.iter().map(dump).collect::<Result<Vec<_>>>()?;
            let agree = dumps.iter().all(|dump| *dump == dumps[0]);
            if agree || start.elapsed() > SETTLE {
                let peers = self.actors.iter().zip(&dumps).map(PeerOutcome::new).collect();
                let (delivered, lost) = (self.relay.forwarded(), self.relay.dropped());
                let seconds = start.elapsed().as_secs_f64();
                return Ok(Outcome { agree, seconds, delivered, lost, peers });
            }
        }
    }

    /// Gives every peer turns, at least one, until `deadline`.
    fn run_until(&mut self, deadline: Instant) -> Result<()> {
        loop {
            for actor in &mut self.actors {
                actor.host.poll(Duration::ZERO)?;
            }
            if Instant::now() >= deadline {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn status(&self, when: &str) -> String {
        let (delivered, lost) = (self.relay.forwarded(), self.relay.dropped());
        let repairs: u64 = self.actors.iter().map(|actor| actor.host.counters().repairs_sent).sum();
        format!("{when}: {delivered} datagrams delivered, {lost} lost, {repairs} repairs")
    }

    fn show(&mut self, status: &str) -> Result<()> {
        let draw = |screen: &mut Screen| screen.draw(&self.actors, self.seats, status);
        Ok(self.screen.as_mut().map_or(Ok(()), draw)?)
    }
}

/// What `dive dump` would print at this peer.
fn dump(actor: &Actor) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    Reply::Dump(actor.host.world()).print_json(&mut text)?;
    Ok(text)
}

#[derive(Serialize)]
struct Outcome {
    agree: bool,
    /// From the last write until the comparison.
    seconds: f64,
    delivered: u64,
    lost: u64,
    peers: Vec<PeerOutcome>,
}

#[derive(Serialize)]
struct PeerOutcome {
    name: &'static str,
    entities: usize,
    /// A hash of the dump, for the eye. The dumps themselves are what is compared.
    state: String,
}

impl PeerOutcome {
    fn new((actor, dump): (&Actor, &Vec<u8>)) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(dump);
        let state = format!("{:016x}", hasher.finish());
        Self { name: actor.name, entities: actor.host.world().len(), state }
    }
}

impl Outcome {
    fn print(&self, out: &mut impl Write) -> std::io::Result<()> {
        writeln!(out, "peer     entities  state")?;
        for PeerOutcome { name, entities, state } in &self.peers {
            writeln!(out, "{name:8} {entities:8}  {state}")?;
        }
        let (peers, Self { seconds, lost, .. }) = (self.peers.len(), self);
        let all = self.delivered + lost;
        if self.agree {
            write!(out, "All {peers} peers agree, {seconds:.2} s after the last write. ")?;
        }
        writeln!(out, "{lost} of {all} datagrams were lost.")
    }
}
