//! The words of a line, quoted as in a POSIX shell.

use anyhow::{Context, Result};

/// Takes words from the front of a line, so that `set` can have the rest as it was typed.
pub(crate) struct Words<'a> {
    rest: &'a str,
}

impl<'a> Words<'a> {
    pub(crate) fn new(line: &'a str) -> Self {
        Self { rest: line }
    }

    /// What has not been taken, without the blanks before it.
    pub(crate) fn rest(&self) -> &'a str {
        self.rest.trim_start_matches(is_blank)
    }

    /// The next word with its quotes still on, and the quote that it leaves open, if any.
    pub(crate) fn next_raw(&mut self) -> (&'a str, Option<char>) {
        let text = self.rest();
        let (mut quote, mut is_escaped) = (None, false);
        let end = text.find(|c| {
            match (c, quote) {
                _ if is_escaped => is_escaped = false,
                ('\\', None | Some('"')) => is_escaped = true,
                ('"' | '\'', None) => quote = Some(c),
                _ if quote == Some(c) => quote = None,
                _ => return quote.is_none() && is_blank(c),
            }
            false
        });
        let (word, rest) = text.split_at(end.unwrap_or(text.len()));
        self.rest = rest;
        (word, quote)
    }
}

impl Iterator for Words<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        let rest = Some(self.rest()).filter(|rest| !rest.is_empty() && !rest.starts_with('#'))?;
        // Most words have no quoting, and taking those a character at a time is slow.
        let end = rest.bytes().position(|byte| matches!(byte, b' ' | b'\t' | b'\\' | b'"' | b'\''));
        let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
        if after.starts_with(|c| !is_blank(c)) {
            return Some(unquote(self.next_raw().0));
        }
        self.rest = after;
        Some(Ok(word.into()))
    }
}

pub(crate) fn unquote(word: &str) -> Result<String> {
    let words = shlex::split(word).with_context(|| format!("the quoting in {word} never ends"))?;
    Ok(words.into_iter().next().unwrap_or_default())
}

fn is_blank(c: char) -> bool {
    c == ' ' || c == '\t'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_escapes_and_comments() {
        let words = Words::new(r#" a 'b c'  "d \" e"f\ g '' h#i # note"#);
        let words: Vec<_> = words.map(Result::unwrap).collect();
        assert_eq!(words, ["a", "b c", "d \" ef g", "", "h#i"]);
    }

    #[test]
    fn the_rest_is_as_typed() {
        let mut words = Words::new("'a b'  it's  #1");
        assert_eq!(words.next().unwrap().unwrap(), "a b");
        assert_eq!(words.rest(), "it's  #1");
        assert!(words.next().unwrap().is_err());
    }
}
