//! What the top of a table says about the rest: separator, columns, and where rows begin.

use super::cells::{Separator, Splitter};
use super::columns::{Columns, quantity};
use crate::number::looks_numeric;
use crate::{Error, Fault, Format, Line};

/// Titles and comments are searched for a header only this far, in lines that are not blank.
const MAX_PREAMBLE: usize = 1000;
/// The narrowest row is a time and a position.
const MIN_COLUMNS: usize = 4;

pub(super) struct Layout {
    pub(super) separator: Separator,
    pub(super) columns: Columns,
    /// The line that fixed the number of columns.
    pub(super) model_line: usize,
    /// Lines before this one are titles, comments and the header.
    pub(super) first_line: usize,
}

impl Layout {
    pub(super) fn find<'a>(
        lines: impl Iterator<Item = Line<'a>> + Clone,
        format: Format,
    ) -> Result<Self, Error> {
        let mut splitters = Splitters(Separator::ALL.map(|s| (s, Splitter::new(s))));
        let mut commented = None;
        // A title may mention x, y and z too, so a faulty header counts only if none is sound.
        let mut refusal = None;
        for line in lines.clone().take(MAX_PREAMBLE) {
            if let Some(comment) = line.comment() {
                let names = comment.split_once(": ").map_or(comment, |(_label, names)| names);
                commented = splitters.header(names, line.number).or(commented);
            } else if let Some(header) = splitters.header(line.text, line.number) {
                match header.layout(header.separator) {
                    Ok(layout) => return Ok(layout),
                    Err(error) => refusal = Some(error),
                }
            } else if splitters.row(line.text).numbers >= MIN_COLUMNS {
                break;
            }
        }
        if let Some(error) = refusal {
            return Err(error);
        }

        let mut rows = lines.filter(|line| line.comment().is_none());
        let first = rows.next().ok_or(Error::Empty)?;
        let row = splitters.row(first.text);
        if let Some(header) = commented.filter(|header| header.describes(&row)) {
            let mut layout = header.layout(row.separator)?;
            layout.first_line = first.number;
            return Ok(layout);
        }
        // CSV has no customary order, and a quaternion read in the wrong one still looks valid.
        if format == Format::Csv {
            return Err(Fault::NoHeader.at(first.number));
        }
        let columns = Columns::tum(row.cells).ok_or_else(|| {
            let (found, text) = (row.cells, first.text.into());
            Fault::NotTum { found, text }.at(first.number)
        })?;
        Ok(Self {
            separator: row.separator,
            columns,
            model_line: first.number,
            first_line: first.number,
        })
    }
}

/// A line read as the names of columns.
struct Header {
    line: usize,
    separator: Separator,
    names: Vec<String>,
    known: usize,
}

impl Header {
    fn layout(&self, separator: Separator) -> Result<Layout, Error> {
        Ok(Layout {
            separator,
            columns: Columns::named(&self.names).map_err(|fault| fault.at(self.line))?,
            model_line: self.line,
            first_line: self.line + 1,
        })
    }

    /// Tells a header in a comment from prose that happens to name some columns.
    fn describes(&self, row: &Row) -> bool {
        self.known >= MIN_COLUMNS && [self.known, row.cells].contains(&self.names.len())
    }
}

/// A line read as data.
struct Row {
    separator: Separator,
    cells: usize,
    numbers: usize,
}

/// Tries every separator on a line, and keeps the first that makes the most sense of it.
struct Splitters([(Separator, Splitter); Separator::ALL.len()]);

impl Splitters {
    fn header(&mut self, text: &str, line: usize) -> Option<Header> {
        let readings = self.0.iter_mut().map(|(separator, splitter)| {
            let cells = splitter.split(text);
            let mut names = Vec::<String>::new();
            for cell in cells.iter().take(cells.filled_len()) {
                match names.last_mut() {
                    // Blanks also part a name from its unit, as in `time [ms]`.
                    Some(name) if *separator == Separator::Blanks && is_unit(cell) => *name += cell,
                    _ => names.push(cell.to_owned()),
                }
            }
            Header {
                line,
                separator: *separator,
                known: names.iter().filter_map(|name| quantity(name)).count(),
                names,
            }
        });
        let best = readings.rev().max_by_key(|header| header.known)?;
        (best.known >= 2).then_some(best)
    }

    fn row(&mut self, text: &str) -> Row {
        let readings = self.0.iter_mut().map(|(separator, splitter)| {
            let cells = splitter.split(text);
            let numbers = cells.iter().filter(|cell| looks_numeric(cell)).count();
            Row { separator: *separator, cells: cells.filled_len(), numbers }
        });
        // Cut at its decimal commas, `0,5 1,5` has numbers at both ends but none between.
        let score = |row: &Row| {
            let is_clean = row.numbers == row.cells;
            (is_clean, row.numbers, row.separator == Separator::Blanks)
        };
        let best = readings.rev().max_by_key(score);
        best.expect("there are separators")
    }
}

fn is_unit(word: &str) -> bool {
    word.starts_with(['[', '(']) && word.ends_with([']', ')'])
}
