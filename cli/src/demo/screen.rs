//! The demo's picture: each peer's own replica, side by side.

use std::io;

use console::{Color, Term, measure_text_width, style};
use dive_core::World;

use super::actor::{Actor, COMET, NAMES};

const COLOURS: [Color; NAMES.len()] =
    [Color::Red, Color::Green, Color::Blue, Color::Yellow, Color::Magenta, Color::Cyan];
const MAX_WIDTH: usize = 30;
/// Lines of the picture that are not inside a panel, and one for the cursor.
const MARGIN: usize = 5;

pub(super) struct Screen {
    terminal: Term,
    lines_drawn: usize,
}

impl Screen {
    /// `None` unless standard error is a terminal that can draw.
    pub(super) fn new() -> Option<Self> {
        let terminal = Term::buffered_stderr();
        (terminal.is_term() && !console::is_dumb()).then_some(Self { terminal, lines_drawn: 0 })
    }

    /// Draws over the last picture. There are `seats` panels, and some may not have joined.
    pub(super) fn draw(&mut self, actors: &[Actor], seats: usize, status: &str) -> io::Result<()> {
        let (rows, columns) = self.terminal.size();
        let (rows, columns) = (usize::from(rows), usize::from(columns));
        let width = (columns / seats).saturating_sub(3).clamp(1, MAX_WIDTH);
        let height = (width / 2).min(rows.saturating_sub(MARGIN)).max(1);

        let mut lines = vec![String::new(); height + 2];
        for (seat, (name, colour)) in NAMES.iter().zip(COLOURS).take(seats).enumerate() {
            let world = actors.get(seat).map(|actor| actor.host.world());
            let title = style(format!(" {name} sees ")).fg(colour).for_stderr().to_string();
            let foot =
                world.map_or(" joins late ".into(), |world| format!(" {} entities ", world.len()));
            lines[0] += &format!("╭{}╮ ", rule(&title, width));
            for (line, row) in lines[1..].iter_mut().zip(plot(world, width, height)) {
                *line += &format!("│{}│ ", row.concat());
            }
            lines[height + 1] += &format!("╰{}╯ ", rule(&foot, width));
        }
        lines.push(status.to_owned());

        self.terminal.move_cursor_up(self.lines_drawn)?;
        for line in &lines {
            self.terminal.clear_line()?;
            self.terminal.write_line(&console::truncate_str(line, columns, ""))?;
        }
        self.lines_drawn = lines.len();
        self.terminal.flush()
    }
}

fn rule(label: &str, width: usize) -> String {
    let label = console::truncate_str(label, width, "");
    format!("{label}{}", "─".repeat(width - measure_text_width(&label)))
}

/// The cells of one panel, row by row.
fn plot(world: Option<&World>, width: usize, height: usize) -> Vec<Vec<String>> {
    let mut cells = vec![vec![" ".to_owned(); width]; height];
    let mut entities = Vec::from_iter(world.into_iter().flat_map(World::entities));
    entities.sort_by_key(|entity| (entity.has_type(COMET), entity.id()));
    for entity in entities {
        let Some(owner) = NAMES.iter().position(|name| entity.name().starts_with(name)) else {
            continue;
        };
        let cell = |metres: f64, cells: usize| {
            (((metres + 1.0) / 2.0 * cells as f64) as usize).min(cells - 1)
        };
        let position = entity.position();
        let mark = style(if entity.has_type(COMET) { "●" } else { "·" }).fg(COLOURS[owner]);
        cells[cell(-position.y, height)][cell(position.x, width)] = mark.for_stderr().to_string();
    }
    cells
}
