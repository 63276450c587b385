//! What a machine needs to enter a world, and where on the network that world is.

#[cfg(feature = "alloc")]
mod passage;
mod query;
#[cfg(feature = "alloc")]
mod secrecy;

use core::fmt;
use core::net::{Ipv4Addr, Ipv6Addr};
use core::str::FromStr;

use crate::checksum::crc64;

#[cfg(feature = "alloc")]
use self::passage::Passage;
#[cfg(feature = "alloc")]
pub(crate) use self::secrecy::refuse_secret;
use crate::id::parse_hex;
use crate::name::{MAX_NAME, NameError, check_label, split_at_ascii};
use crate::{GroupId, wire::WorldTag};

/// The secret that a sealed world's members share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct WorldKey(pub(crate) [u8; 16]);

impl WorldKey {
    /// A key made of these bytes, which must be random or derived from a random secret.
    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }
}

impl fmt::Debug for WorldKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("WorldKey(..)")
    }
}

/// A world's name and, unless the world is open, its key.
///
/// The text form is `dive:KEY@NAME`, where `KEY` is 32 hexadecimal digits or `open`. For proxies,
/// `?token=HEX` and any number of `&via=HOST:PORT` may follow, and `&site=HOST:PORT`. Once the key has
/// been changed there is `id=HEX` too. It shows the key and the token; the `Debug` form does not.
///
/// Without the `alloc` feature, what follows the name is skipped: see
/// [`Token::in_ticket`](crate::Token::in_ticket).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ticket {
    name: heapless::String<MAX_NAME, u8>,
    key: Option<WorldKey>,
    #[cfg(feature = "alloc")]
    passage: Passage,
}

/// Why a ticket could not be made or read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TicketError {
    /// The text is not shaped like a ticket.
    #[error("a ticket looks like dive:KEY@NAME")]
    Shape,
    /// The key is cut short or damaged.
    #[error("a ticket's key is 32 hexadecimal digits, or the word 'open'")]
    Key,
    /// The world's name is not allowed.
    #[error("bad world name: {0}")]
    Name(NameError),
    /// The world's name holds a character that tickets and URLs use.
    #[error("a world's name cannot hold any of : / @ ? # or begin or end with a space")]
    Punctuation,
    /// The token is cut short or damaged.
    #[error("a ticket's token is 32 hexadecimal digits")]
    Token,
    /// The id is cut short or damaged.
    #[error("a ticket's id is 32 hexadecimal digits")]
    Id,
    /// A proxy is not a host and a port, or there are too many.
    #[error("a ticket names up to 8 proxies, each as HOST:PORT")]
    Proxy,
}

// Deriving this would make the cause a source too, and print it twice.
impl From<NameError> for TicketError {
    fn from(cause: NameError) -> Self {
        Self::Name(cause)
    }
}

impl Ticket {
    /// What every ticket's text starts with.
    pub const PREFIX: &str = "dive:";

    /// The ticket of a world that only holders of `key` can read or write.
    pub fn sealed(name: &str, key: WorldKey) -> Result<Self, TicketError> {
        Self::new(name, Some(key))
    }

    /// The ticket of a world that anyone on the network can read and write.
    pub fn open(name: &str) -> Result<Self, TicketError> {
        Self::new(name, None)
    }

    fn new(name: &str, key: Option<WorldKey>) -> Result<Self, TicketError> {
        check_label(name)?;
        let is_punctuation = |byte| matches!(byte, b':' | b'/' | b'@' | b'?' | b'#');
        if name.bytes().any(is_punctuation) || matches!(name.as_bytes(), [b' ', ..] | [.., b' ']) {
            return Err(TicketError::Punctuation);
        }
        let name = name.try_into().map_err(|_| NameError::TooLong)?;
        Ok(Self {
            name,
            key,
            #[cfg(feature = "alloc")]
            passage: Passage::default(),
        })
    }

    /// The world's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The world's key, or `None` if it is open.
    pub fn key(&self) -> Option<WorldKey> {
        self.key
    }

    /// Where the members of `group` listen. It follows from the world's name and not from its key,
    /// so that a peer with the wrong key hears the others and can say so.
    pub fn channel(&self, group: GroupId) -> Channel {
        if group == GroupId::PROXIES { Channel::PROXIES } else { Channel::of(self.tag(), group) }
    }

    pub(crate) fn tag(&self) -> WorldTag {
        WorldTag(crc64(self.name.as_bytes()) as u32)
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, name) = (Self::PREFIX, self.name());
        match self.key {
            Some(key) => write!(f, "{prefix}{:032x}@{name}", u128::from_be_bytes(key.0))?,
            None => write!(f, "{prefix}open@{name}")?,
        }
        #[cfg(feature = "alloc")]
        write!(f, "{}", self.passage)?;
        Ok(())
    }
}

impl FromStr for Ticket {
    type Err = TicketError;

    fn from_str(text: &str) -> Result<Self, TicketError> {
        let rest = text.trim_ascii().strip_prefix(Self::PREFIX);
        let (key, rest) =
            rest.and_then(|rest| split_at_ascii(rest, b'@')).ok_or(TicketError::Shape)?;
        let name = split_at_ascii(rest, b'?').map_or(rest, |(name, _)| name);
        let key = match key {
            "open" => None,
            _ => Some(WorldKey(parse_hex(key).ok_or(TicketError::Key)?)),
        };
        let ticket = Self::new(name, key)?;
        #[cfg(feature = "alloc")]
        let ticket = ticket.with_passage_in(text)?;
        Ok(ticket)
    }
}

/// A multicast address, in both families.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Channel(u32);

impl Channel {
    /// The UDP port of every channel.
    pub const PORT: u16 = 23_398;

    /// Where proxies make themselves known.
    pub const PROXIES: Self = Self(Ipv4Addr::new(239, 255, 64, 0).to_bits());

    /// Where name servers listen.
    pub const NAMES: Self = Self(Ipv4Addr::new(239, 255, 64, 1).to_bits());

    /// The channel of a world's group, both of which every datagram's header shows.
    pub fn of(world: WorldTag, group: GroupId) -> Self {
        // Worlds and groups never share an address, so a busy group cannot flood a whole world.
        // Groups have many, since whoever joins one also receives any other that shares it.
        let (first, count) = match group {
            GroupId::WORLD => (Ipv4Addr::new(239, 255, 0, 0), 1 << 14),
            _ => (Ipv4Addr::new(239, 253, 0, 0), 1 << 17),
        };
        // Both are hashes already.
        Self(first.to_bits() + (world.0 ^ group.to_number() as u32) % count)
    }

    /// The address in the local scope of RFC 2365: 239.255.0.0/18 for a world, and for a group
    /// 239.253.0.0/16 or 239.254.0.0/16, into which that scope grows.
    pub const fn ipv4(self) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.0)
    }

    /// The transient address with this scope of RFC 4291: 2 is the link, 5 the site.
    pub const fn ipv6(self, scope: u8) -> Ipv6Addr {
        let (prefix, high) = (0xff10 | scope as u16 & 0xf, (self.0 >> 16) as u16);
        Ipv6Addr::new(prefix, 0, 0, 0, 0, 0xd17e, high, self.0 as u16)
    }
}

#[cfg(test)]
mod tests {
    use alloc::{collections::BTreeSet, format, string::ToString};

    use super::*;

    #[test]
    fn text_round_trips_and_debug_hides_the_key() {
        let ticket = Ticket::sealed("big room", WorldKey([0xab; 16])).unwrap();
        assert_eq!(format!("{ticket}\r\n").parse(), Ok(ticket.clone()));
        assert!(!format!("{ticket:?}").contains("171"));
        let open = Ticket::open("lobby").unwrap();
        assert_eq!(open.to_string(), "dive:open@lobby");
        assert_eq!("dive:open@lobby".parse(), Ok(open));
    }

    #[test]
    fn damaged_tickets_name_the_fault() {
        assert_eq!("lobby".parse::<Ticket>(), Err(TicketError::Shape));
        assert_eq!("dive:abcd@lobby".parse::<Ticket>(), Err(TicketError::Key));
        assert_eq!("dive:open@".parse::<Ticket>(), Err(NameError::Empty.into()));
        assert_eq!(Ticket::open("a/b"), Err(TicketError::Punctuation));
    }

    #[test]
    fn few_of_five_thousand_groups_share_an_address() {
        let ticket = Ticket::open("lobby").unwrap();
        let groups = (0..5_000).map(|n| GroupId::named(&n.to_string()));
        let channels: BTreeSet<_> = groups.map(|group| ticket.channel(group).ipv4()).collect();
        assert!(channels.len() > 4_880);
        assert!(channels.iter().all(|address| matches!(address.octets(), [239, 253 | 254, ..])));
    }

    #[test]
    fn the_channel_ignores_the_key() {
        let sealed = Ticket::sealed("lobby", WorldKey([1; 16])).unwrap();
        let open = Ticket::open("lobby").unwrap();
        assert_eq!(sealed.channel(GroupId::WORLD), open.channel(GroupId::WORLD));
        assert_eq!(sealed.tag(), open.tag());
    }
}
