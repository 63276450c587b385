//! The part of a ticket that follows the name: the world's id, and its proxies and site.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use super::query::fields;
use super::{Ticket, TicketError};
use crate::id::parse_hex;
use crate::wire::world_id;
use crate::{MasterToken, Token};

const MAX_PROXIES: usize = 8;

#[derive(Clone, Debug, Default, Eq)]
pub(super) struct Passage {
    /// Unless it follows from the key, as it does until that is changed.
    id: Option<u128>,
    token: Option<Token>,
    proxies: Vec<String>,
    /// It is also the first of the proxies.
    site: Option<String>,
    is_by_name: bool,
}

/// How a ticket was come by is no part of it.
impl PartialEq for Passage {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.token, &self.proxies, &self.site)
            == (other.id, other.token, &other.proxies, &other.site)
    }
}

impl Ticket {
    /// What guarded entities and messages are signed for: `NAME#ID`, or an open world's name alone.
    /// The id tells apart worlds of one name. It follows from a world's first key, and is no secret.
    pub fn full_name(&self) -> String {
        self.id().map_or_else(|| self.name().into(), |id| format!("{}#{id:032x}", self.name))
    }

    /// The same ticket, for the world of `earlier` after a change of its key. Without this it is for
    /// a new world, in which that one's guarded entities count as forged.
    pub fn with_id_of(mut self, earlier: &Self) -> Self {
        self.set_id(earlier.id());
        self
    }

    fn id(&self) -> Option<u128> {
        self.key.map(|key| self.passage.id.unwrap_or_else(|| world_id(key)))
    }

    pub(super) fn with_passage_in(mut self, text: &str) -> Result<Self, TicketError> {
        self.passage = Passage::in_ticket(text)?;
        self.set_id(id_in(text)?);
        Ok(self)
    }

    fn set_id(&mut self, id: Option<u128>) {
        self.passage.id = id.filter(|&id| self.key.is_some_and(|key| world_id(key) != id));
    }

    /// The same ticket, with the token by which proxies that hold `master` admit its world.
    pub fn with_token_of(mut self, master: MasterToken) -> Self {
        self.passage.token = Some(master.for_world(self.tag()));
        self
    }

    /// The same ticket, naming one more proxy as `HOST:PORT`.
    pub fn with_proxy(mut self, proxy: &str) -> Result<Self, TicketError> {
        self.passage.add_proxy(proxy).map(|()| self)
    }

    /// The same ticket, naming its site as `HOST:PORT`. That becomes its first proxy too.
    pub fn with_site(mut self, site: &str) -> Result<Self, TicketError> {
        self.passage.set_site(site).map(|()| self)
    }

    /// The site that a host keeps a TLS connection to, as `HOST:PORT`.
    pub fn site(&self) -> Option<&str> {
        self.passage.site.as_deref()
    }

    /// The same ticket, marked as standing for whatever key the user's world of this name has. The
    /// text form has no such mark.
    #[doc(hidden)]
    pub fn by_name(mut self) -> Self {
        self.passage.is_by_name = true;
        self
    }

    /// Whether it is [marked](Self::by_name), so that its holder should follow changes of the key.
    #[doc(hidden)]
    pub fn is_by_name(&self) -> bool {
        self.passage.is_by_name
    }

    /// Takes the key of `newer`, and its token if it has one, and keeps its own id. It does nothing,
    /// and says so, unless both are sealed and name the same world.
    #[doc(hidden)]
    pub fn take_secrets(&mut self, newer: &Self) -> bool {
        let fits = self.name == newer.name && self.key.is_some() && newer.key.is_some();
        if fits {
            let id = self.id();
            (self.key, self.passage.token) = (newer.key, newer.token().or(self.token()));
            self.set_id(id);
        }
        fits
    }

    /// What proxies admit this world by.
    pub fn token(&self) -> Option<Token> {
        self.passage.token
    }

    /// The proxies that it names, each as `HOST:PORT`. The core looks up no names, so it is for
    /// the caller to put them in [`Config::proxies`](crate::Config::proxies).
    pub fn proxies(&self) -> impl Iterator<Item = &str> {
        self.passage.proxies.iter().map(String::as_str)
    }
}

fn id_in(text: &str) -> Result<Option<u128>, TicketError> {
    let digits = fields(text).flatten().filter(|(name, _)| *name == "id").last();
    digits.map(|(_, id)| parse_hex(id).map(u128::from_be_bytes).ok_or(TicketError::Id)).transpose()
}

impl Passage {
    fn in_ticket(text: &str) -> Result<Self, TicketError> {
        let mut passage = Self { token: Token::in_ticket(text)?, ..Self::default() };
        Ticket::proxies_in(text).try_for_each(|proxy| passage.add_proxy(proxy))?;
        let mut sites = fields(text).flatten().filter(|(name, _)| *name == "site");
        sites.try_for_each(|(_, site)| passage.set_site(site)).map(|()| passage)
    }

    fn set_site(&mut self, site: &str) -> Result<(), TicketError> {
        self.add_proxy(site)?;
        self.proxies.sort_by_key(|proxy| proxy != site);
        self.site = Some(site.into());
        Ok(())
    }

    fn add_proxy(&mut self, proxy: &str) -> Result<(), TicketError> {
        let (host, port) = proxy.rsplit_once(':').ok_or(TicketError::Proxy)?;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:[]%".contains(&byte);
        let is_sound = (1..256).contains(&host.len())
            && host.bytes().all(is_plain)
            && port.len() <= 5
            && port.parse::<u16>().is_ok_and(|port| port > 0);
        let is_new = self.proxies.iter().all(|known| known != proxy);
        if !is_sound || is_new && self.proxies.len() == MAX_PROXIES {
            return Err(TicketError::Proxy);
        }
        if is_new {
            self.proxies.push(proxy.into());
        }
        Ok(())
    }
}

impl fmt::Display for Passage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = '?';
        let mut next = || core::mem::replace(&mut separator, '&');
        self.id.iter().try_for_each(|id| write!(f, "{}id={id:032x}", next()))?;
        if let Some(token) = self.token {
            write!(f, "{}token={:032x}", next(), u128::from_be_bytes(token.0))?;
        }
        self.proxies.iter().try_for_each(|proxy| write!(f, "{}via={proxy}", next()))?;
        self.site.iter().try_for_each(|site| write!(f, "{}site={site}", next()))
    }
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;

    use super::*;
    use crate::WorldKey;

    #[test]
    fn the_full_name_tells_worlds_apart_and_outlasts_a_change_of_key() {
        let [first, other] = [1, 2].map(|n| Ticket::sealed("lobby", WorldKey([n; 16])).unwrap());
        // From OpenSSL: AES-128 of "dive1wid" and eight zeros.
        assert_eq!(first.full_name(), "lobby#777ab93243dcbf8f2a6e783c938d5488");
        assert_ne!(first.full_name(), other.full_name());
        assert_eq!(Ticket::open("lobby").unwrap().with_id_of(&first).full_name(), "lobby");
        assert_eq!(first.clone().with_id_of(&first).to_string(), first.to_string());

        let mut changed = first.clone();
        assert!(changed.take_secrets(&other));
        assert_eq!(changed, other.with_id_of(&first));
        assert_eq!(changed.to_string().parse::<Ticket>().unwrap().full_name(), first.full_name());
        assert_eq!(format!("{first}?id=12").parse::<Ticket>(), Err(TicketError::Id));
    }

    #[test]
    fn a_token_and_proxies_survive_the_text() {
        let plain = Ticket::open("lobby").unwrap();
        let ticket = plain.clone().with_token_of(MasterToken::from_bytes([1; 16]));
        let ticket = ticket.with_proxy("[::1]:9").unwrap().with_proxy("a.example:80").unwrap();
        assert!(ticket.to_string().ends_with("&via=[::1]:9&via=a.example:80"));
        let sited = ticket.clone().with_site("a.example:80").unwrap().by_name();
        assert!(sited.to_string().ends_with("&via=a.example:80&via=[::1]:9&site=a.example:80"));
        let read: Ticket = sited.to_string().parse().unwrap();
        assert_eq!((&read, read.site(), read.is_by_name()), (&sited, Some("a.example:80"), false));
        assert_eq!(format!("{ticket}&later=1\r\n").parse(), Ok(ticket));
        for bad in ["host", "host:0", ":1", "a b:1", "a&via=b:1", "\x1b[m:1"] {
            assert_eq!(plain.clone().with_proxy(bad), Err(TicketError::Proxy), "{bad}");
        }
        assert_eq!("dive:open@a?token=12".parse::<Ticket>(), Err(TicketError::Token));
    }
}
