//! Rates and round trips on real sockets, between network namespaces.

mod entrant;
mod site;

use std::num::NonZeroU16;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use trials::Order;
use trials::network::{Lap, Workload};

use self::entrant::{Entrant, Programs};
use self::site::Site;
use crate::plan::{Plan, interleave};
use crate::row::{HALF, Row, TWICE};
use crate::sample::Sample;

const ROUNDS: usize = 5;
const LOSS_PERCENT: u8 = 5;
/// An alternative that breaks down under load is not judged by that. libdive has one attempt.
const ATTEMPTS: usize = 3;

#[derive(Args)]
#[command(next_help_heading = "Network")]
pub struct Options {
    /// The rows to measure [default: all]
    #[arg(long = "row", value_name = "ROW,...", value_delimiter = ',')]
    cases: Vec<Case>,
    /// How long each round is timed, after half as long to warm up
    #[arg(long, value_name = "SECONDS", default_value = "0.7", value_parser = parse_seconds)]
    seconds: Duration,
    /// Write each frame in the order of creation, and not shuffled
    #[arg(long)]
    ordered: bool,
    /// Give libdive this `max_rate` in place of its default, and say so in each row
    #[arg(long, value_name = "MB/S")]
    max_rate: Option<NonZeroU16>,
    /// NORM's fixed rate; a window of acknowledgements keeps it to what the path carries
    #[arg(long, value_name = "MBIT/S", default_value = "4000")]
    norm_rate: NonZeroU16,
    /// Print each round's figure, and libdive's counters at each host
    #[arg(long)]
    verbose: bool,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse()?;
    ensure!((0.01..=600.0).contains(&seconds), "expected from 0.01 to 600");
    Ok(Duration::from_secs_f64(seconds))
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
    #[value(name = "1to1")]
    ToOne,
    #[value(name = "1to4")]
    ToFour,
    #[value(name = "1to1-loss")]
    ToOneLossy,
    #[value(name = "1to4-loss")]
    ToFourLossy,
    RoundTrip,
    #[value(name = "round-trip-loss")]
    RoundTripLossy,
}

impl Case {
    fn hosts(self) -> usize {
        if matches!(self, Self::ToFour | Self::ToFourLossy) { 5 } else { 2 }
    }

    fn is_lossy(self) -> bool {
        matches!(self, Self::ToOneLossy | Self::ToFourLossy | Self::RoundTripLossy)
    }

    fn is_rally(self) -> bool {
        matches!(self, Self::RoundTrip | Self::RoundTripLossy)
    }

    fn title(self, options: &Options) -> String {
        let order = if options.ordered { "ordered" } else { "shuffled" };
        let mut title = match self {
            Self::RoundTrip => "round trip, median".to_owned(),
            Self::RoundTripLossy => "round trip, 99th percentile".to_owned(),
            _ => format!("updates/s, 1 → {}, {order}", self.hosts() - 1),
        };
        if self.is_lossy() {
            title += &format!(", {LOSS_PERCENT}% loss");
        }
        if let Some(rate) = options.max_rate {
            title += &format!(", max_rate {rate} MB/s");
        }
        title
    }

    /// The figure of one round, from the lap of each host.
    fn figure(self, laps: &[Lap]) -> Result<f64> {
        let percentile = |percent: usize| {
            let trips = &laps[0].round_trips;
            let trip = trips.get(trips.len() * percent / 100).context("no pose came back")?;
            anyhow::Ok(f64::from(*trip))
        };
        let rates = laps[1..].iter().map(|lap| lap.applied as f64 / lap.seconds / 1e6);
        match self {
            Self::RoundTrip => percentile(50),
            Self::RoundTripLossy => Ok(percentile(99)? / 1e3),
            _ => rates.reduce(f64::min).context("there is no receiver"),
        }
    }
}

pub fn rows(plan: &Plan, options: &Options) -> Result<Vec<Row>> {
    Site::check_root()?;
    let mut entrants = Entrant::ALL.to_vec();
    entrants.retain(|entrant| plan.includes(entrant.library()));
    let programs = Programs::build(&entrants)?;
    let mut rows = Vec::new();
    for &case in Case::value_variants() {
        if options.cases.is_empty() || options.cases.contains(&case) {
            eprintln!("measuring {}", case.title(options));
            let site = Site::new(case.hosts(), case.is_lossy().then_some(LOSS_PERCENT));
            let heat = Heat { case, options, site, programs: &programs };
            let entrants: Vec<_> = entrants.iter().copied().filter(|e| e.enters(case)).collect();
            let run = |entrant, _| heat.persist(entrant).map(Some);
            rows.extend(heat.rows(&interleave(&entrants, plan.rounds_or(ROUNDS), run)?));
        }
    }
    Ok(rows)
}

/// One case, and where it is run.
struct Heat<'a> {
    case: Case,
    options: &'a Options,
    site: Site,
    programs: &'a Programs,
}

impl Heat<'_> {
    fn persist(&self, entrant: Entrant) -> Result<f64> {
        let run = || self.run(entrant).with_context(|| format!("{} failed", entrant.name()));
        for _ in 1..ATTEMPTS {
            match run() {
                Err(error) if entrant != Entrant::Libdive => eprintln!("{error:#}; trying again"),
                result => return result,
            }
        }
        run()
    }

    fn run(&self, entrant: Entrant) -> Result<f64> {
        let Self { case, options, site, programs } = self;
        let workload = match options.ordered {
            _ if case.is_rally() => Workload::Rally,
            true => Workload::Stream(Order::Ordered),
            false => Workload::Stream(Order::Shuffled),
        };
        let library = programs.library(entrant, options);
        let laps = site.run(&programs.node, &library, workload, options.seconds)?;
        let figure = case.figure(&laps)?;
        if options.verbose {
            let trips = laps[0].round_trips.len();
            let trips = if case.is_rally() { format!(" of {trips}") } else { String::new() };
            eprintln!("  {}: {figure:.3}{trips}", entrant.name());
            for (host, lap) in laps.iter().enumerate().filter(|(_, lap)| !lap.remarks.is_empty()) {
                eprintln!("    host {host}: {}", lap.remarks);
            }
        }
        Ok(figure)
    }

    /// libdive's results come first.
    fn rows(&self, results: &[(Entrant, Vec<f64>)]) -> Vec<Row> {
        let sample = |rounds: &[f64]| Sample::of(rounds, |&figure| figure);
        let named = |is_floor| {
            let chosen = results[1..].iter().filter(move |(e, _)| e.is_floor() == is_floor);
            chosen.map(|(entrant, rounds)| (entrant.name(), sample(rounds)))
        };
        let title = self.case.title(self.options);
        let row = |suffix: &str, unit| {
            let row = Row::new(format!("{title}{suffix}"), unit, sample(&results[0].1));
            row.among(named(false)).floors(named(true))
        };
        match self.case {
            Case::RoundTrip => {
                let excess =
                    row(", above plain UDP", "µs").above_floor().map(|row| row.target(HALF));
                [row("", "µs")].into_iter().chain(excess).collect()
            }
            Case::RoundTripLossy => vec![row("", "ms").target(HALF)],
            _ => vec![row("", "M/s").target(TWICE)],
        }
    }
}
