//! Keeping keys and tokens out of what every member can read.

use super::Ticket;
use crate::{Error, Value};

/// Keeps tickets out of a gateway's properties. The entity may get its type only later.
pub(crate) fn refuse_secret(key: &str, value: &Value) -> Result<(), Error> {
    let is_secret =
        |value: &Value| matches!(value, Value::Text(text) if Ticket::is_secret_in(text));
    let holds_one = matches!(key, "world" | "via" | "at")
        && (is_secret(value) || matches!(value, Value::List(items) if items.iter().any(is_secret)));
    if holds_one { Err(Error::Secret) } else { Ok(()) }
}

impl Ticket {
    /// Whether `text` holds a key or a token anywhere, as a ticket or a token file writes it.
    pub(crate) fn is_secret_in(text: &str) -> bool {
        let mut afters = [Self::PREFIX, "dive-token:", "token="].into_iter().flat_map(|sign| {
            text.match_indices(sign).map(|(at, sign)| &text.as_bytes()[at + sign.len()..])
        });
        afters.any(|after| after.get(..32).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit)))
    }
}
