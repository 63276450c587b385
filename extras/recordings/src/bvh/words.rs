//! The words of a BVH file's header, which may be spread over lines in any way.

use crate::{Error, Fault, Line};

pub(super) struct Words<'a, L> {
    lines: L,
    /// What is left of the line being read.
    line: Line<'a>,
}

impl<'a, L: Iterator<Item = Line<'a>>> Words<'a, L> {
    pub(super) fn new(lines: L) -> Self {
        let line = Line { number: 1, text: "" };
        Self { lines, line }
    }

    /// The number of the line that the latest word was on.
    pub(super) fn line(&self) -> usize {
        self.line.number
    }

    /// The next word. Braces and colons are words, even with no blank beside them.
    pub(super) fn next(&mut self, expected: &'static str) -> Result<&'a str, Error> {
        while self.line.text.trim_start().is_empty() {
            let truncated = Fault::Truncated(expected).at(self.line());
            self.line = self.lines.next().ok_or(truncated)?;
        }
        let text = self.line.text.trim_start();
        let end = text.find(|c: char| c.is_whitespace() || "{}:".contains(c));
        let (word, rest) = text.split_at(end.map_or(text.len(), |end| end.max(1)));
        self.line.text = rest;
        Ok(word)
    }

    /// The next word, as `parse` reads it.
    pub(super) fn parse<T>(
        &mut self,
        expected: &'static str,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T, Error> {
        let word = self.next(expected)?;
        parse(word).ok_or_else(|| self.unexpected(expected, word))
    }

    /// Passes over these keywords, in any case.
    pub(super) fn expect(&mut self, keywords: &[&'static str]) -> Result<(), Error> {
        keywords.iter().try_for_each(|keyword| {
            self.parse(keyword, |word| word.eq_ignore_ascii_case(keyword).then_some(()))
        })
    }

    /// The rest of the line, up to any opening brace: names may hold blanks and colons.
    pub(super) fn name(&mut self) -> &'a str {
        let text = self.line.text;
        let (name, rest) = text.split_at(text.find('{').unwrap_or(text.len()));
        self.line.text = rest;
        name.trim()
    }

    pub(super) fn unexpected(&self, expected: &'static str, found: &str) -> Error {
        let found = found.into();
        Fault::Unexpected { expected, found }.at(self.line())
    }

    /// The lines after this one, which must be used up.
    pub(super) fn into_lines(self) -> Result<L, Error> {
        match self.line.text.trim() {
            "" => Ok(self.lines),
            rest => Err(self.unexpected("the end of the line", rest)),
        }
    }
}
