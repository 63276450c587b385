//! A world's values have kinds, and Tcl's are all text.

use dive_core::{EntityId, Value};

/// The most in a script, in what it gives a command, and in a message to it.
pub(crate) const MAX_TEXT: usize = 64 << 10;

/// What a command gives a script. Tcl makes the lists, so nothing here has to be quoted.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Word {
    Text(String),
    List(Vec<Word>),
}

impl Word {
    pub(crate) const NONE: Self = Self::Text(String::new());

    pub(crate) fn of(shown: impl ToString) -> Self {
        Self::Text(shown.to_string())
    }

    pub(crate) fn dict<'a>(pairs: impl Iterator<Item = (&'a String, &'a Value)>) -> Self {
        pairs.flat_map(|(key, value)| [Self::of(key), value.into()]).collect()
    }

    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len() + 1,
            Self::List(items) => items.iter().map(Self::size).sum::<usize>() + 2,
        }
    }
}

impl From<&str> for Word {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Word {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl FromIterator<Word> for Word {
    fn from_iter<I: IntoIterator<Item = Word>>(items: I) -> Self {
        Self::List(items.into_iter().collect())
    }
}

impl From<&Value> for Word {
    fn from(value: &Value) -> Self {
        match value {
            Value::Bool(value) => Self::of(value),
            Value::Int(value) => Self::of(value),
            Value::Float(value) => format!("{value:?}").into(),
            Value::Text(text) => Self::of(text),
            Value::Bytes(bytes) => Self::Text(bytes.iter().map(|&byte| char::from(byte)).collect()),
            Value::List(items) => items.iter().map(Self::from).collect(),
            Value::Map(entries) => Self::dict(entries.iter()),
        }
    }
}

/// About how many bytes a value takes, encoded.
pub(crate) fn size(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len() + 2,
        Value::Bytes(bytes) => bytes.len() + 2,
        Value::List(items) => items.iter().map(size).sum::<usize>() + 2,
        Value::Map(map) => {
            map.iter().map(|(key, value)| key.len() + size(value)).sum::<usize>() + 2
        }
        _ => 9,
    }
}

/// What a script most likely means by `text`, as the new value of a key that holds `old`.
pub(crate) fn guess(key: &str, text: &str, old: Option<&Value>) -> Value {
    let kept = match old {
        Some(Value::Text(_)) => Some(text.into()),
        Some(Value::Bytes(_)) => bytes(text),
        Some(Value::Bool(_)) if matches!(text, "0" | "1") => Some((text == "1").into()),
        _ => (key == "text").then(|| text.into()),
    };
    let numbers = || text.split(' ').map(number).collect::<Option<_>>().map(Value::List);
    kept.or_else(|| text.parse().ok().map(Value::Bool))
        .or_else(|| number(text))
        .or_else(numbers)
        .unwrap_or_else(|| text.into())
}

/// A value of the kind that a script has named. That of a list or a dict comes as `items`.
pub(crate) fn of_kind(kind: &str, text: &str, items: &[String]) -> Result<Value, String> {
    let value = match kind {
        "text" => Some(text.into()),
        "bytes" => bytes(text),
        "ref" => text.parse().ok().map(Value::reference),
        "list" => Some(Value::List(items.iter().map(|item| guess("", item, None)).collect())),
        "dict" => pairs(items).map(|pairs| Value::Map(pairs.into_iter().collect())),
        _ => {
            return Err(format!("the kinds are text, bytes, ref, list and dict, and not {kind:?}"));
        }
    };
    value.ok_or_else(|| format!("the value is not of the kind {kind}"))
}

/// `None` if a key lacks its value.
pub(crate) fn pairs(words: &[String]) -> Option<Vec<(String, Value)>> {
    let (pairs, []) = words.as_chunks() else { return None };
    Some(pairs.iter().map(|[key, text]| (key.clone(), guess(key, text, None))).collect())
}

fn bytes(text: &str) -> Option<Value> {
    text.chars().map(|c| u8::try_from(c).ok()).collect::<Option<_>>().map(Value::Bytes)
}

/// Only as numbers are printed, so that `007`, `+44` and an id with one `e` in it stay text.
fn number(text: &str) -> Option<Value> {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let is_plain = matches!(digits, [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.', ..]);
    if !is_plain || text.ends_with('.') || text.parse::<EntityId>().is_ok() {
        None
    } else if digits.iter().all(u8::is_ascii_digit) {
        text.parse().ok().map(Value::Int)
    } else {
        text.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_truths_are_guessed_and_the_rest_is_text() {
        let list = Value::List(vec![0.into(), 1.5.into()]);
        for (text, value) in
            [("-7", (-7).into()), ("1e-7", 1e-7.into()), ("true", true.into()), ("0 1.5", list)]
        {
            assert_eq!(guess("k", text, None), value);
        }
        let id = "4e0000000000000000000012";
        for text in ["", "007", "+44", "1.", "NaN", "1e999", "1 up", "99999999999999999999", id] {
            assert_eq!(guess("k", text, None), text.into());
        }
    }

    #[test]
    fn a_key_keeps_its_kind() {
        assert_eq!(guess("label", "12", Some(&"".into())), "12".into());
        assert_eq!(guess("text", "12", None), "12".into());
        assert_eq!(guess("open", "1", Some(&false.into())), true.into());
        assert_eq!(guess("data", "ÿ", Some(&vec![0_u8].into())), vec![255_u8].into());
    }
}
