//! Splitting one line of a table into cells.

/// What stands between cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Separator {
    /// One byte, with CSV's quoting.
    Byte(u8),
    /// Any run of spaces and tabs.
    Blanks,
}

impl Separator {
    /// Commas come late, because they may be decimal marks between any of the others.
    pub(super) const ALL: [Self; 5] =
        [Self::Byte(b';'), Self::Byte(b'\t'), Self::Byte(b'|'), Self::Byte(b','), Self::Blanks];
}

/// Splits lines, reusing its buffers.
///
/// A row is always one line. If a quoted cell could run on, one stray quote would swallow the
/// rest of the file without a word.
pub(super) struct Splitter {
    csv: Option<csv_core::Reader>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Splitter {
    pub(super) fn new(separator: Separator) -> Self {
        let csv = match separator {
            Separator::Byte(byte) => Some(csv_core::ReaderBuilder::new().delimiter(byte).build()),
            Separator::Blanks => None,
        };
        Self { csv, bytes: Vec::new(), ends: Vec::new() }
    }

    pub(super) fn split(&mut self, line: &str) -> Cells<'_> {
        self.bytes.clear();
        self.ends.clear();
        if let Some(csv) = &mut self.csv {
            self.bytes.resize(line.len() + 1, 0);
            self.ends.resize(line.len() + 1, 0);
            csv.reset();
            let (_, _, written, ended) =
                csv.read_record(line.as_bytes(), &mut self.bytes, &mut self.ends);
            // Empty input tells the reader that the last cell is over.
            let (.., last) = csv.read_record(&[], &mut [0], &mut self.ends[ended..]);
            self.bytes.truncate(written);
            self.ends.truncate(ended + last);
        } else {
            for word in line.split_whitespace() {
                self.bytes.extend_from_slice(word.as_bytes());
                self.ends.push(self.bytes.len());
            }
        }
        Cells {
            text: str::from_utf8(&self.bytes).expect("only ASCII bytes were taken out"),
            ends: &self.ends,
        }
    }
}

/// The cells of one line, without the blanks and quotes around them.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    text: &'a str,
    ends: &'a [usize],
}

impl<'a> Cells<'a> {
    pub(super) fn len(self) -> usize {
        self.ends.len()
    }

    /// How many cells there are, not counting empty ones at the end.
    pub(super) fn filled_len(self) -> usize {
        let last = (0..self.len()).rfind(|&i| !self.get(i).is_empty());
        last.map_or(0, |last| last + 1)
    }

    pub(super) fn get(self, index: usize) -> &'a str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.text[start..self.ends[index]]
            .trim_matches(|c: char| c.is_whitespace() || c == '"' || c == '\'')
    }

    pub(super) fn iter(self) -> impl Iterator<Item = &'a str> {
        (0..self.len()).map(move |index| self.get(index))
    }
}
