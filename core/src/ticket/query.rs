//! The fields after a ticket's name, read in place, so that firmware with no heap can have them.

use super::{Ticket, TicketError};
use crate::Token;
use crate::id::parse_hex;
use crate::name::split_at_ascii;

impl Ticket {
    /// The proxies that a ticket's text names, each as `HOST:PORT`.
    pub fn proxies_in(text: &str) -> impl Iterator<Item = &str> {
        fields(text).flatten().filter(|(name, _)| *name == "via").map(|(_, proxy)| proxy)
    }
}

impl Token {
    /// The token in a ticket's text, if it has one.
    pub fn in_ticket(text: &str) -> Result<Option<Self>, TicketError> {
        // Fields of other names are for later releases.
        fields(text).try_fold(None, |token, field| match field? {
            ("token", digits) => Ok(Some(Self(parse_hex(digits).ok_or(TicketError::Token)?))),
            _ => Ok(token),
        })
    }
}

pub(super) fn fields(text: &str) -> impl Iterator<Item = Result<(&str, &str), TicketError>> {
    let mut rest = split_at_ascii(text.trim_ascii(), b'?').map_or("", |(_, query)| query);
    core::iter::from_fn(move || {
        (!rest.is_empty()).then(|| {
            let field;
            (field, rest) = split_at_ascii(rest, b'&').unwrap_or((rest, ""));
            split_at_ascii(field, b'=').ok_or(TicketError::Shape)
        })
    })
}
