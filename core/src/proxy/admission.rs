//! Whom a proxy admits.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;
use core::str::FromStr;

use crate::id::parse_hex;
use crate::wire::{Cookie, Greeting, Role, WorldTag};
use crate::{MasterToken, Ticket, TicketError, Token};

const PREFIX: &str = "dive-token:";
const ONLY: &str = "?only";

/// The tokens that a proxy accepts. With none, it admits nobody.
///
/// The text form, which is a token file's, has one a line: `dive-token:HEX` for a master token,
/// and `dive-token:HEX@NAME` for one world. With `?only` after the name, no master token admits that
/// world. Blank lines and those that start with `#` are skipped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Admission {
    masters: Vec<MasterToken>,
    worlds: BTreeMap<WorldTag, Vec<Token>>,
    /// The worlds whose token no longer derives from a master token, since their key was changed.
    apart: BTreeSet<WorldTag>,
    anyone: bool,
}

/// Why a token file could not be read. It never quotes the line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    /// A line is not shaped like a token.
    #[error("line {0} does not look like dive-token:HEX or dive-token:HEX@NAME, with 32 digits")]
    Shape(usize),
    /// A line holds a world's key, which a proxy must not need.
    #[error("line {0} is a ticket, which holds its world's key; give the world's token instead")]
    Ticket(usize),
    /// A line names a world that cannot exist.
    #[error("line {0}: {1}")]
    Name(usize, TicketError),
    /// There are only blank lines and comments.
    #[error("there is no token in it")]
    Empty,
}

impl Admission {
    /// Admits every world whose token derives from `master`, and links from proxies that hold it.
    /// The first that is added is the one that this proxy shows to others.
    pub fn add_master(&mut self, master: MasterToken) {
        self.masters.push(master);
    }

    /// Admits clients of any world, with a token or without. That makes an open relay.
    pub fn admit_anyone(&mut self) {
        self.anyone = true;
    }

    /// The line of a token file that admits a ticket's world, if the ticket has a token.
    pub fn line_for(ticket: &Ticket) -> Option<String> {
        let digits = u128::from_be_bytes(ticket.token()?.0);
        Some(alloc::format!("{PREFIX}{digits:032x}@{}", ticket.name()))
    }

    /// The same, but it also withdraws the token that master tokens give that world.
    #[doc(hidden)]
    pub fn only_line_for(ticket: &Ticket) -> Option<String> {
        Some(Self::line_for(ticket)? + ONLY)
    }

    /// The line of a token file that holds a master token.
    pub fn master_line(master: MasterToken) -> String {
        alloc::format!("{PREFIX}{:032x}", u128::from_be_bytes(master.0))
    }

    pub(super) fn link_token(&self) -> Option<Token> {
        self.tokens(Role::Link).next()
    }

    /// Every token that admits to a role.
    pub(crate) fn tokens(&self, role: Role) -> impl Iterator<Item = Token> {
        let (listed, masters) = match role {
            Role::Client(world) | Role::Islander(world) => {
                (self.worlds.get(&world), (!self.apart.contains(&world)).then_some(&self.masters))
            }
            Role::Link | Role::IslandLink => (None, Some(&self.masters)),
        };
        let derived = masters.into_iter().flatten().map(move |&master| role.token(master));
        listed.into_iter().flatten().copied().chain(derived)
    }

    /// Whether a caller that was admitted by this token, or by none, still would be.
    pub(super) fn still_admits(&self, role: Role, token: Option<Token>) -> bool {
        self.anyone && matches!(role, Role::Client(_))
            || self.tokens(role).any(|t| Some(t) == token)
    }

    /// Whether to admit a caller, and if so the token that its frame has shown, if any.
    pub(super) fn check(&self, call: &Greeting, frame: (Cookie, &[u8])) -> Option<Option<Token>> {
        let shown = self.tokens(call.role).find(|&token| call.shows(token, frame));
        (shown.is_some() || self.anyone && matches!(call.role, Role::Client(_))).then_some(shown)
    }
}

impl FromStr for Admission {
    type Err = TokenError;

    fn from_str(text: &str) -> Result<Self, TokenError> {
        let mut admission = Self::default();
        let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
        let lines = (1..).zip(lines.map(str::trim));
        for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
            if line.starts_with(Ticket::PREFIX) {
                return Err(TokenError::Ticket(number));
            }
            let rest = line.strip_prefix(PREFIX).ok_or(TokenError::Shape(number))?;
            let (rest, is_only) =
                rest.strip_suffix(ONLY).map_or((rest, false), |rest| (rest, true));
            let (digits, name) = rest.split_once('@').map_or((rest, None), |(d, n)| (d, Some(n)));
            let bytes = parse_hex(digits).ok_or(TokenError::Shape(number))?;
            match name.map(Ticket::open).transpose().map_err(|e| TokenError::Name(number, e))? {
                Some(world) => {
                    admission.worlds.entry(world.tag()).or_default().push(Token(bytes));
                    admission.apart.extend(is_only.then(|| world.tag()));
                }
                None if is_only => return Err(TokenError::Shape(number)),
                None => admission.masters.push(MasterToken(bytes)),
            }
        }
        let is_empty = admission.masters.is_empty() && admission.worlds.is_empty();
        if is_empty { Err(TokenError::Empty) } else { Ok(admission) }
    }
}

#[cfg(test)]
mod tests {
    use alloc::format;

    use super::*;

    #[test]
    fn a_file_reads_as_it_is_saved_and_a_bad_line_is_named() {
        let master = MasterToken::from_bytes([0xab; 16]);
        let ticket = Ticket::open("big room").unwrap().with_token_of(master);
        let (all, one) = (Admission::master_line(master), Admission::line_for(&ticket).unwrap());
        let read: Admission = format!("\u{feff}# ours\r\n\r\n {all} \r\n{one}").parse().unwrap();
        assert_eq!(read.masters, [master]);
        assert_eq!(read.worlds[&ticket.tag()], [ticket.token().unwrap()]);

        let error = |text: &str| text.parse::<Admission>().unwrap_err();
        assert_eq!(error("\n# none\n"), TokenError::Empty);
        assert_eq!(error("\ndive-token:abcd"), TokenError::Shape(2));
        assert_eq!(error(&format!("{all}\n{ticket}")), TokenError::Ticket(2));
        assert_eq!(error(&format!("{all}@a/b")), TokenError::Name(1, TicketError::Punctuation));
    }
}
