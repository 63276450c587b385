//! Property values on the wire: a flat sequence of items, so that checking one needs no heap.

use serde::{Deserialize, Serialize};

use super::{MAX_DEPTH, MAX_VALUE, Malformed, Reader};

/// A scalar, or the length of the list or map that follows. A map's values each follow a string.
#[derive(Serialize, Deserialize)]
pub(crate) enum Item<'a> {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'a str),
    Bytes(#[serde(serialize_with = "super::bytes::as_bytes")] &'a [u8]),
    List(usize),
    Map(usize),
}

impl Item<'_> {
    /// At least the bytes that the item takes.
    pub(crate) fn content_len(&self) -> usize {
        match self {
            Self::Text(text) => text.len() + 8,
            Self::Bytes(bytes) => bytes.len() + 8,
            _ => 11,
        }
    }
}

/// Checks that `bytes` are exactly one value.
pub(crate) fn check_value(bytes: &[u8]) -> Result<(), Malformed> {
    let mut reader = Reader(bytes);
    if bytes.len() > MAX_VALUE {
        return Err(Malformed::Limit);
    }
    skip(&mut reader, 0)?;
    reader.is_empty().then_some(()).ok_or(Malformed::Encoding)
}

/// Steps over one value.
#[cfg(feature = "alloc")]
pub(crate) fn skip_value(reader: &mut Reader<'_>) -> Result<(), Malformed> {
    skip(reader, 0)
}

fn skip(reader: &mut Reader<'_>, depth: usize) -> Result<(), Malformed> {
    match reader.take()? {
        Item::Float(number) if !number.is_finite() => Err(Malformed::Number),
        Item::List(_) | Item::Map(_) if depth == MAX_DEPTH => Err(Malformed::Limit),
        Item::List(len) => (0..len).try_for_each(|_| skip(reader, depth + 1)),
        Item::Map(len) => (0..len).try_for_each(|_| {
            reader.take::<&str>()?;
            skip(reader, depth + 1)
        }),
        _ => Ok(()),
    }
}
