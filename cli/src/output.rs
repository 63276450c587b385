//! Printing. Names and values come from other peers, so none may reach a terminal as a command.

use std::fmt::{self, Display, Write as _};
use std::io::{self, BufWriter, Stdout, Write};

use serde::Serialize;

/// Characters that steer a terminal, or reorder the text around them.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether `text` is all printable ASCII, as most is. Not stopping early lets this be vectorised.
fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'))
}

/// Writes `text` with its unsafe characters spelt as JSON spells them.
fn escape(text: &str, out: &mut impl fmt::Write) -> fmt::Result {
    if is_plain(text) {
        return out.write_str(text);
    }
    let mut start = 0;
    for (at, found) in text.match_indices(is_unsafe) {
        out.write_str(&text[start..at])?;
        start = at + found.len();
        match found {
            "\n" => out.write_str("\\n")?,
            "\t" => out.write_str("\\t")?,
            _ => found.encode_utf16().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?,
        }
    }
    out.write_str(&text[start..])
}

/// Displays anything as one line of harmless text.
pub(crate) struct Safe<T>(pub(crate) T);

impl<T: Display> Display for Safe<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        struct Escaping<'a, 'b>(&'a mut fmt::Formatter<'b>);
        impl fmt::Write for Escaping<'_, '_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                escape(text, self.0)
            }
        }
        write!(Escaping(f), "{:#}", self.0)
    }
}

/// Compact JSON that also escapes the unsafe characters which JSON itself lets through.
struct SafeJson;

impl serde_json::ser::Formatter for SafeJson {
    fn write_string_fragment<W>(&mut self, out: &mut W, text: &str) -> io::Result<()>
    where
        W: ?Sized + Write,
    {
        if is_plain(text) { out.write_all(text.as_bytes()) } else { write!(out, "{}", Safe(text)) }
    }
}

/// Writes `value` as JSON, with no line ending.
pub(crate) fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut serializer = serde_json::Serializer::with_formatter(out, SafeJson);
    Ok(value.serialize(&mut serializer)?)
}

/// Writes `value` as one line of JSON.
pub(crate) fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    write_json(out, value)?;
    writeln!(out)
}

/// Standard output, to be flushed before every wait.
pub(crate) fn stdout() -> BufWriter<Stdout> {
    BufWriter::with_capacity(1 << 16, io::stdout())
}

/// Writes a line on standard error. A peer outlives whoever was reading that.
pub(crate) fn note(message: impl Display) {
    let line = format!("{}\n", Safe(message));
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Whether `error` only means that the reader has seen enough, as `head` does.
pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let error = error.downcast_ref::<io::Error>();
    error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "é\x1b[2J\n\x7f\u{9b}\u{202e}.";

    #[test]
    fn text_cannot_steer_a_terminal() {
        let shown = Safe(HOSTILE).to_string();
        assert_eq!(shown, r"é\u001b[2J\n\u007f\u009b\u202e.");
    }

    #[test]
    fn json_is_harmless_and_exact() {
        let mut out = Vec::new();
        write_json(&mut out, &HOSTILE).unwrap();
        let json = String::from_utf8(out).unwrap();
        assert!(!json.contains(is_unsafe));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), HOSTILE);
    }
}
