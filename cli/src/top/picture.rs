//! Laying the history out as lines that fit a terminal.

use console::{Alignment, Color, pad_str, style, truncate_str};

use super::history::{History, Series};
use crate::output::Safe;
use crate::traffic::Time;

const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The width of the four columns of figures.
const FIGURES: usize = 37;
const MAX_LABEL: usize = 44;

pub(super) fn draw(title: &str, history: &History, (height, width): (usize, usize)) -> Vec<String> {
    let (received, sent) = (history.received.latest(), history.sent);
    let mut lines = vec![
        style(format!("dive top: {}", Safe(title))).bold().to_string(),
        format!(
            "in {}/s {}B/s   out {}/s {}B/s   loss {}   peers {}   q quits",
            scaled(received.rate).trim_end(),
            scaled(received.bytes),
            scaled(sent.rate).trim_end(),
            scaled(sent.bytes),
            percent(history.received.loss()),
            history.latest.senders.len(),
        ),
    ];
    let (rows, room) = ((height / 6).min(8), width.saturating_sub(11));
    for (row, bars) in graph(&history.received, rows, room).into_iter().enumerate() {
        let top = format!("{}B/s", scaled(peak(&history.received, room)));
        let top = if row == 0 { &top } else { "" };
        lines.push(format!("{top:>9} │{}", style(bars).cyan()));
    }

    let dropped = history.latest.dropped.iter().map(|(why, n)| format!("{} {n}", why.name()));
    let dropped = Vec::from_iter(dropped).join(", ");
    let tables = [
        ("CLASS", Color::Green, history.classes.rows()),
        ("GROUP", Color::Yellow, history.groups.rows()),
        ("PEER", Color::Magenta, history.peers.rows()),
    ];
    let labels = tables.iter().flat_map(|(.., rows)| rows).map(|row| row.label.chars().count());
    let label =
        labels.fold(12, usize::max).min(MAX_LABEL).min(width.saturating_sub(FIGURES).max(8));
    let room = width.saturating_sub(label + FIGURES + 2);
    let shares =
        share(height.saturating_sub(lines.len() + 4), tables.each_ref().map(|t| t.2.len()));
    for ((heading, colour, rows), shown) in tables.into_iter().zip(shares) {
        let name = match rows.len() - shown {
            0 => heading.into(),
            hidden => format!("{heading} (+{hidden})"),
        };
        let last = [
            if heading == "CLASS" { "" } else { "loss" },
            if heading == "PEER" { "round trip" } else { "" },
        ];
        let head = columns((&name, label), ["a second", "bytes", last[0], last[1]]);
        lines.push(style(format!("{head:width$}")).reverse().to_string());
        lines.extend(rows[..shown].iter().map(|row| {
            let (now, bars) = (row.latest(), graph(row, 1, room).concat());
            let loss = if heading == "CLASS" { String::new() } else { percent(row.loss()) };
            let round_trip = row.round_trip.map(|took| Time(took).to_string()).unwrap_or_default();
            let (rate, bytes) = (scaled(now.rate), scaled(now.bytes) + "B/s");
            let figures =
                columns((&row.label, label), [rate.trim_end(), &bytes, &loss, &round_trip]);
            format!("{figures}  {}", style(bars).fg(colour))
        }));
    }
    if !dropped.is_empty() {
        lines.push(style(format!("dropped: {dropped}")).dim().to_string());
    }
    lines.iter().take(height).map(|line| truncate_str(line, width, "").into()).collect()
}

fn columns((label, width): (&str, usize), [rate, bytes, loss, round_trip]: [&str; 4]) -> String {
    let label = Safe(label).to_string();
    let label = truncate_str(&label, width, "…");
    let label = pad_str(&label, width, Alignment::Left, None);
    format!("{label}{rate:>9}{bytes:>10}{loss:>7}{round_trip:>11}")
}

/// Deals out `lines` one at a time, to each table that has a use for more.
fn share(mut lines: usize, wanted: [usize; 3]) -> [usize; 3] {
    let mut given = [0; 3];
    while lines > 0 && given != wanted {
        for (given, wanted) in given.iter_mut().zip(wanted).rev() {
            let takes = usize::from(lines > 0 && *given < wanted);
            (*given, lines) = (*given + takes, lines - takes);
        }
    }
    given
}

fn peak(series: &Series, width: usize) -> f32 {
    series.points.iter().take(width).map(|point| point.bytes).fold(0.0, f32::max)
}

/// Bytes a second as bars, top row first, with the newest on the right and the peak at the top.
fn graph(series: &Series, rows: usize, width: usize) -> Vec<String> {
    let step = peak(series, width).max(f32::MIN_POSITIVE) / (8 * rows) as f32;
    let eighths = |age| series.points.get(age).map_or(0, |at| (at.bytes / step).ceil() as usize);
    let cell = |row: usize, age| BARS[eighths(age).saturating_sub(8 * row).min(8)];
    (0..rows).rev().map(|row| (0..width).rev().map(|age| cell(row, age)).collect()).collect()
}

/// Three digits at most, a space and a prefix.
fn scaled(mut value: f32) -> String {
    let mut prefixes = ["", "k", "M", "G", "T"].as_slice();
    while value >= 999.5 && prefixes.len() > 1 {
        (value, prefixes) = (value / 1e3, &prefixes[1..]);
    }
    let decimals =
        usize::from(value > 0.0 && value < 99.95 && (value < 0.95 || !prefixes[0].is_empty()));
    format!("{value:.decimals$} {}", prefixes[0])
}

fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.1}%", share * 100.0))
}

#[cfg(test)]
mod tests {
    use console::{measure_text_width, strip_ansi_codes};
    use dive_core::meter::{Flow, Reading, WorldTag};
    use dive_core::{Duration, GroupId};

    use super::*;

    fn history() -> History {
        let name = |n| format!("\x1b[2J\n{}", "界".repeat(n as usize));
        let names = (2..40).map(|n| (GroupId::from_number(n), name(n))).collect();
        let mut history = History::default();
        for bytes in [0, 500, 2_000, 4_000] {
            let (mut reading, mut flow) = (Reading::default(), Flow::default());
            (flow.traffic.bytes, flow.expected, flow.arrived) = (bytes, 10, 9);
            (reading.span, reading.members, reading.received) =
                (Duration::from_secs(1), flow, flow.traffic);
            reading.groups =
                (0..40).map(|n| ((WorldTag(1), GroupId::from_number(n)), flow)).collect();
            history.add(reading, &names);
        }
        history
    }

    #[test]
    fn a_row_has_its_figures_and_its_graph() {
        let lines = draw("", &history(), (24, 100));
        let row =
            lines.iter().map(|line| strip_ansi_codes(line)).find(|l| l.starts_with("(world)"));
        let words: Vec<_> = row.as_ref().unwrap().split_whitespace().collect();
        assert_eq!(words, ["(world)", "0", "4.0", "kB/s", "10.0%", "▁▄█"]);
    }

    #[test]
    fn it_fits_any_terminal_and_names_stay_text() {
        let history = history();
        for size in [0, 1, 7, 24, 200].into_iter().flat_map(|h| [0, 1, 38, 81, 300].map(|w| (h, w)))
        {
            let lines = draw("\x1b[2J", &history, size);
            assert!(lines.len() <= size.0);
            assert!(lines.iter().all(|line| measure_text_width(line) <= size.1), "{size:?}");
            assert!(!lines.concat().contains("\x1b[2J") && !lines.concat().contains('\n'));
        }
    }
}
