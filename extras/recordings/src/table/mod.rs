//! Trajectories and trees as tables: TUM text and CSV, which differ only in whether a header is needed.

mod cells;
mod columns;
mod layout;
mod tree;

use std::time::Duration;

use glam::{DVec3, Quat};

use crate::convention::METRE;
use crate::number::Numbers;
use crate::{Error, Fault, Format, Line, MAX_LINE, Recording, Sample, Track};
use cells::{Cells, Splitter};
use columns::{Columns, QUANTITIES};
use layout::Layout;
use tree::Tree;

/// Unix time reaches this in the year 5138; in milliseconds it passed it in 1973.
const MAX_SECONDS: f64 = 1e11;

pub(crate) fn read(text: &str, format: Format) -> Result<Recording, Error> {
    let lines = Line::all(text);
    if let Some(line) = lines.clone().find(|line| line.text.len() > MAX_LINE) {
        return Err(Fault::LongLine.at(line.number));
    }
    let layout = Layout::find(lines.clone(), format)?;
    let mut splitter = Splitter::new(layout.separator);
    let first_line = layout.first_line;
    let mut rows = Rows::new(layout);
    for line in lines.filter(|line| line.number >= first_line && line.comment().is_none()) {
        rows.push(splitter.split(line.text), line.number)?;
    }
    rows.finish()
}

/// The rows read so far.
struct Rows {
    layout: Layout,
    numbers: Numbers,
    /// The first and the latest time, in the file's unit.
    span: Option<(f64, f64)>,
    tree: Tree,
    recording: Recording,
}

impl Rows {
    fn new(layout: Layout) -> Self {
        let track = Track {
            moves: layout.columns.position.is_some(),
            turns: layout.columns.rotation.is_some(),
            ..Track::default()
        };
        let Columns { rotation, is_named, ref tree, .. } = layout.columns;
        let mut recording = Recording::new(Vec::from_iter(tree.is_none().then_some(track)));
        recording.header_has_w_first = rotation.filter(|_| is_named).map(|[x, .., w]| w < x);
        recording.header_unit = layout.columns.unit;
        recording.has_unnamed_quaternions = !is_named;
        Self { layout, numbers: Numbers::default(), span: None, tree: Tree::new(), recording }
    }

    fn push(&mut self, cells: Cells<'_>, line: usize) -> Result<(), Error> {
        let columns = &self.layout.columns;
        let filled = cells.filled_len();
        // Spreadsheets save a blank row as separators, and pad the others with them.
        if filled == 0 {
            return Ok(());
        }
        if !(filled..=cells.len()).contains(&columns.count) {
            let fault = Fault::ColumnCount {
                expected: columns.count,
                model: self.layout.model_line,
                found: filled,
            };
            return Err(fault.at(line));
        }

        let [time_name, x, y, z, qx, qy, qz, qw] = QUANTITIES;
        let mut read = |column, what| self.numbers.read(cells.get(column), what, line);
        let time = read(columns.time, time_name)?;
        let mut sample = Sample { position: None, rotation: None };
        if let Some([a, b, c]) = columns.position {
            let (metres, units) = columns.unit.unwrap_or(METRE);
            let position = DVec3::new(read(a, x)?, read(b, y)?, read(c, z)?);
            sample.position = Some(position / units * metres);
        }
        if let Some([a, b, c, d]) = columns.rotation {
            let parts = [read(a, qx)?, read(b, qy)?, read(c, qz)?, read(d, qw)?];
            sample.rotation = Some(quaternion(parts).map_err(|fault| fault.at(line))?);
        }
        let elapsed = self.advance_to(time).map_err(|fault| fault.at(line))?;
        let recording = &mut self.recording;
        if let Some(columns) = &self.layout.columns.tree {
            if recording.times.last() != Some(&elapsed) {
                recording.times.push(elapsed);
                recording.change_starts.push(recording.changes.len());
            }
            let change = self.tree.read((columns, cells), sample, (&mut self.numbers, line))?;
            recording.changes.push(change);
        } else {
            recording.positions.extend(sample.position);
            recording.rotations.extend(sample.rotation);
            recording.times.push(elapsed);
        }
        Ok(())
    }

    /// Returns the time since the first row.
    fn advance_to(&mut self, time: f64) -> Result<Duration, Fault> {
        let scale = self.layout.columns.ticks_per_second;
        let (first, from) = self.span.unwrap_or((time, time));
        if time < from {
            return Err(Fault::TimeRunsBackwards { from, to: time });
        }
        if time.abs() / scale > MAX_SECONDS {
            return Err(Fault::HugeTime(time));
        }
        self.span = Some((first, time));
        Ok(Duration::from_secs_f64((time - first).abs() / scale))
    }

    fn finish(mut self) -> Result<Recording, Error> {
        self.numbers.finish()?;
        self.span.ok_or(Error::Empty)?;
        self.recording.ignored_columns = self.layout.columns.ignored;
        Ok(self.recording)
    }
}

fn quaternion(parts: [f64; 4]) -> Result<Quat, Fault> {
    let rotation = Quat::from_array(parts.map(|part| part as f32));
    // Whoever uses it will divide by its length.
    match rotation.length_squared() {
        square if square.is_normal() => Ok(rotation),
        square if square < 1.0 => Err(Fault::ZeroQuaternion),
        _ => Err(Fault::HugeQuaternion),
    }
}
