//! `dive top`: a world's traffic as it happens.

mod history;
mod picture;
mod terminal;

use std::io;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use dive_core::meter::Reading;
use dive_std::{Cause, GroupId, Host, Medium, Status};

use crate::arguments::ViewArgs;
use crate::output::note;
use crate::signals;
use crate::traffic::{self, GroupNames, Metronome, parse_interval};
use crate::troubles::{CaptureWatch, Standings};
use history::History;
use terminal::Terminal;

/// How long a key or a change of size may wait.
const KEY_DELAY: Duration = Duration::from_millis(100);
/// Every peer answers a roll call, so a short interval does not make them more frequent.
const ROLL_EVERY: Duration = Duration::from_secs(1);

#[derive(Args)]
pub(crate) struct Top {
    #[command(flatten)]
    view: ViewArgs,
    /// The seconds that each column of a graph, or each line of JSON, covers
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = parse_interval)]
    interval: Duration,
    /// Stop after this many intervals
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
}

impl Top {
    pub(crate) fn run(self, json: bool) -> Result<()> {
        // As a visitor it is asked for nothing, and does not wait for a world that may never come.
        let mut host = self.view.world.start(self.view.groups, true)?;
        host.set_metering(true);
        host.call_roll();
        note(format_args!("ready in {}", place(&host)));
        let terminal = if json { None } else { Terminal::take()? };
        let mut capture = CaptureWatch::default();
        let outcome = self.watch(&mut host, terminal, &mut capture);
        capture.report(host.capture_error());
        host.abandon();
        outcome
    }

    fn watch(
        &self,
        host: &mut Host,
        mut terminal: Option<Terminal>,
        capture: &mut CaptureWatch,
    ) -> Result<()> {
        let mut readings = Metronome::new(self.interval);
        let mut rolls = Metronome::new(ROLL_EVERY);
        let (mut history, mut names) = (History::default(), GroupNames::new());
        let (mut proxies, mut left) = (Standings::new(), self.count.unwrap_or(u64::MAX));
        while left > 0 && !signals::should_stop() {
            // Before the wait, so that the probe leaves at once and only the network is timed.
            if rolls.take_beat() {
                host.call_roll();
            }
            host.run_until(readings.wait().min(KEY_DELAY), |_| signals::should_stop())?;
            let reading = readings.take_beat().then(|| host.read_meter()).flatten();
            if let Some(reading) = &reading {
                left -= 1;
                name_groups(&mut names, reading, host);
            }
            match (&mut terminal, reading) {
                (Some(terminal), reading) => {
                    let has_news = reading.map(|reading| history.add(reading, &names)).is_some();
                    if terminal.wants_to_quit() {
                        break;
                    } else if has_news || terminal.is_resized() {
                        let title = format!("{}; {}", place(host), standing(host));
                        terminal.show(|size| picture::draw(&title, &history, size))?;
                    }
                }
                (None, Some(reading)) => {
                    traffic::write_line(&mut io::stdout(), &reading, &names)?;
                    proxies.report(host.proxies());
                    capture.report(host.capture_error());
                }
                (None, None) => {}
            }
        }
        Ok(())
    }
}

fn place(host: &Host) -> String {
    let name = host.peer().ticket().name();
    let named = host.proxies().next().map(|(proxy, _)| proxy.to_owned());
    match (host.interface(), host.proxy_address().map(|at| at.to_string()).or(named)) {
        (Some(interface), _) => format!("world {name:?} on {}", interface.name),
        (None, Some(proxy)) => format!("world {name:?} via {proxy}"),
        (None, None) => format!("world {name:?} on no interface"),
    }
}

fn standing(host: &Host) -> String {
    match (host.status(), host.diagnose().cause) {
        (_, Cause::InterfaceDown) => "the interface is down".into(),
        (_, cause @ (Cause::ProxySilent | Cause::ProxyRefused(_))) => cause.name().into(),
        (Status::First, Cause::EmptyWorld) => "nobody answered".into(),
        (Status::First, cause) => format!("nobody answered ({})", cause.name()),
        (Status::Joining, _) => "joining".into(),
        (Status::CatchingUp, _) => "catching up".into(),
        (Status::OverBudget, _) => "over its memory budget".into(),
        _ => format!("entities: {}", host.world().len()),
    }
}

/// Looks through the world only when a group turns up whose name is not known.
fn name_groups(names: &mut GroupNames, reading: &Reading, host: &Host) {
    let is_new =
        |&(_, group): &(_, GroupId)| group != GroupId::WORLD && !names.contains_key(&group);
    if reading.groups.keys().any(is_new) {
        let carried = host.world().entities().filter_map(|entity| entity.carried_group());
        *names = carried.map(|name| (GroupId::named(name), name.to_owned())).collect();
        let groups = names.clone().into_iter().chain([(GroupId::WORLD, "(world)".into())]);
        for (group, name) in groups {
            names.insert(Medium::Audio.beside(group), format!("{name} audio"));
            names.insert(Medium::Video.beside(group), format!("{name} video"));
        }
    }
}
