//! Numbers with a decimal point or a decimal comma.

use crate::{Error, Fault};

/// Reads the numbers of one file, which must agree on their decimal mark.
///
/// Alone, `1,234` could be about one or about a thousand. It is read as the first, and
/// [`finish`](Self::finish) refuses the file unless some other number settled the matter.
#[derive(Default)]
pub(crate) struct Numbers {
    mark: Mark,
    respelled: String,
}

#[derive(Default)]
enum Mark {
    #[default]
    Unseen,
    Point,
    Comma,
    DoubtfulComma(Error),
}

impl Numbers {
    /// The finite number that `text` spells. `what` and `line` are for the error.
    pub(crate) fn read(
        &mut self,
        text: &str,
        what: &'static str,
        line: usize,
    ) -> Result<f64, Error> {
        let has_comma = text.contains(',');
        let parsed = if has_comma || !text.is_ascii() {
            self.respelled.clear();
            self.respelled.extend(text.chars().map(|c| match c {
                ',' => '.',
                '\u{2212}' => '-',
                c => c,
            }));
            self.respelled.parse::<f64>()
        } else {
            text.parse()
        };
        let value = match parsed {
            Ok(value) if value.is_finite() => value,
            _ if text.is_empty() => return Err(Fault::Missing { what }.at(line)),
            Ok(_) => {
                let text = text.into();
                return Err(Fault::NotFinite { what, text }.at(line));
            }
            Err(_) => {
                let text = text.into();
                return Err(Fault::NotANumber { what, text }.at(line));
            }
        };
        if has_comma || text.contains('.') {
            self.note_mark(text, has_comma, line)?;
        }
        Ok(value)
    }

    fn note_mark(&mut self, text: &str, is_comma: bool, line: usize) -> Result<(), Error> {
        match (&self.mark, is_comma) {
            (Mark::Unseen | Mark::Point, false) => self.mark = Mark::Point,
            (Mark::Point, true) | (_, false) => {
                return Err(Fault::MixedDecimalMarks(text.into()).at(line));
            }
            _ if !could_be_thousands(text) => self.mark = Mark::Comma,
            (Mark::Unseen, true) => {
                self.mark = Mark::DoubtfulComma(Fault::AmbiguousComma(text.into()).at(line));
            }
            _ => {}
        }
        Ok(())
    }

    /// Fails if the file never showed what its commas mean.
    pub(crate) fn finish(self) -> Result<(), Error> {
        match self.mark {
            Mark::DoubtfulComma(error) => Err(error),
            _ => Ok(()),
        }
    }
}

fn could_be_thousands(text: &str) -> bool {
    let digits = text.trim_start_matches(['-', '+']);
    digits.split_once(',').is_some_and(|(before, after)| {
        (1..=3).contains(&before.len()) && !before.starts_with('0') && after.len() == 3
    })
}

/// Whether `text` is written as a number, valid or not. That tells data from a heading.
pub(crate) fn looks_numeric(text: &str) -> bool {
    text.replace(',', ".").parse::<f64>().is_ok()
}
