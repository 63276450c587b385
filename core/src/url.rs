//! Names for what is at another site.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::iter::from_fn;
use core::net::Ipv6Addr;

use crate::Ticket;
use crate::id::parse_hex;

/// `vop://HOST[:PORT]/WORLD[/PATH]`: an entity or a value in a world at some site.
///
/// It borrows the text, and prints as that was written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Url<'a> {
    text: &'a str,
    host: &'a str,
    port: Option<u16>,
    world: &'a str,
    path: &'a str,
}

/// Why a text is not a [`Url`]. It never quotes the text, which may hold a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UrlError {
    /// It does not start with `vop://`.
    #[error("a URL is vop://HOST[:PORT]/WORLD[/PATH]")]
    Scheme,
    /// It is longer than [`Url::MAX_LEN`].
    #[error("a URL cannot be longer than {} bytes", Url::MAX_LEN)]
    TooLong,
    /// The host is missing or malformed, or has a user or a password before it.
    #[error("a URL's host is a name, an IPv4 address or an IPv6 address in brackets, with no user")]
    Host,
    /// The port is not a number from 1 to 65,535.
    #[error("a URL's port is a number from 1 to 65535")]
    Port,
    /// The world's name is missing or not allowed.
    #[error("a URL names a world after its host, as vop://HOST/WORLD, and holds no ticket")]
    World,
    /// A character or an escape is not allowed.
    #[error("a URL writes ?, # and % as %3F, %23 and %25, and holds no control character or %2F")]
    Character,
    /// It holds a key or a token.
    #[error("a URL cannot hold a world's key or a token")]
    Secret,
}

impl<'a> Url<'a> {
    /// How every one starts, in any case.
    pub const SCHEME: &'static str = "vop://";

    /// A site's port, for both TCP and UDP, where none is given.
    pub const PORT: u16 = 4_231;

    /// The most bytes in one.
    pub const MAX_LEN: usize = 2_048;

    /// Reads a URL. It looks up no name and contacts nobody.
    pub fn parse(text: &'a str) -> Result<Self, UrlError> {
        let url = Self::read(text)?;
        if Ticket::is_secret_in(&decode(text)?) {
            return Err(UrlError::Secret);
        }
        Ticket::open(&decode(url.world)?).map(|_| url).map_err(|_| UrlError::World)
    }

    /// The site's name or address, without brackets.
    pub fn host(self) -> &'a str {
        self.host
    }

    /// The site's port, if it is given.
    pub fn port(self) -> Option<u16> {
        self.port
    }

    /// The world's name, with escapes undone.
    pub fn world(self) -> String {
        decode_lossily(self.world)
    }

    /// The path from that world's root, with escapes undone.
    pub fn path(self) -> String {
        decode_lossily(if self.path.is_empty() { "/" } else { self.path })
    }

    /// The whole of it, as written.
    pub fn as_str(self) -> &'a str {
        self.text
    }

    /// The syntax alone, which is what the wire demands. It does not allocate.
    pub(crate) fn read(text: &'a str) -> Result<Self, UrlError> {
        let (_, rest) = text
            .split_at_checked(Self::SCHEME.len())
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(Self::SCHEME))
            .ok_or(UrlError::Scheme)?;
        if text.len() > Self::MAX_LEN {
            return Err(UrlError::TooLong);
        }
        let (authority, rest) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = split_authority(authority)?;
        if rest.contains(|c: char| c.is_control() || matches!(c, '?' | '#'))
            || unescape(rest).any(|byte| byte.is_none())
        {
            return Err(UrlError::Character);
        }
        let (world, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if world.is_empty() {
            Err(UrlError::World)
        } else {
            Ok(Self { text, host, port, world, path })
        }
    }
}

fn split_authority(authority: &str) -> Result<(&str, Option<u16>), UrlError> {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !port.contains([']', '@']) => (host, Some(port)),
        _ => (authority, None),
    };
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    let host = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) if address.parse::<Ipv6Addr>().is_ok() => address,
        None if (1..256).contains(&host.len()) && host.bytes().all(is_plain) => host,
        _ => return Err(UrlError::Host),
    };
    let number = |digits: &str| {
        let port = digits.parse().ok().filter(|&port| port > 0 && !digits.starts_with('+'));
        port.ok_or(UrlError::Port)
    };
    Ok((host, port.map(number).transpose()?))
}

/// Each byte, or `None` for an escape that is malformed or that no name could hold.
fn unescape(text: &str) -> impl Iterator<Item = Option<u8>> {
    let mut at = 0;
    from_fn(move || {
        let byte = *text.as_bytes().get(at)?;
        at += if byte == b'%' { 3 } else { 1 };
        if byte != b'%' {
            return Some(Some(byte));
        }
        let escaped = text.get(at - 2..at).and_then(parse_hex).map(|[byte]| byte);
        Some(escaped.filter(|byte| !byte.is_ascii_control() && *byte != b'/'))
    })
}

fn decode(text: &str) -> Result<String, UrlError> {
    String::from_utf8(unescape(text).flatten().collect()).map_err(|_| UrlError::Character)
}

/// Another implementation may have written escapes that are not UTF-8.
fn decode_lossily(text: &str) -> String {
    String::from_utf8_lossy(&Vec::from_iter(unescape(text).flatten())).into_owned()
}

impl fmt::Display for Url<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text)
    }
}

impl fmt::Debug for Url<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Url({:?})", self.text)
    }
}

#[cfg(test)]
mod tests {
    use alloc::format;

    use super::*;

    #[test]
    fn a_url_comes_apart() {
        for (text, host, port, world, path) in [
            ("vop://a.example/w/ball/position", "a.example", None, "w", "/ball/position"),
            ("VOP://10.0.0.1:4231/w", "10.0.0.1", Some(4231), "w", "/"),
            ("vop://[::1]/w/", "::1", None, "w", "/"),
            (
                "vop://[fe80::2]:9/my%20world/a b/%C3%A9%3f",
                "fe80::2",
                Some(9),
                "my world",
                "/a b/é?",
            ),
        ] {
            let url = Url::parse(text).unwrap();
            assert_eq!((url.host(), url.port(), url.as_str()), (host, port, text));
            assert_eq!([url.world(), url.path()], [world, path]);
        }
    }

    #[test]
    fn a_bad_url_says_which_part_is_wrong() {
        let key = "0123456789abcdef".repeat(2);
        for (text, error) in [
            ("http://h/w", UrlError::Scheme),
            ("vop:/é", UrlError::Scheme),
            ("vop:///w", UrlError::Host),
            ("vop://me:secret@h/w", UrlError::Host),
            ("vop://me@h:1/w", UrlError::Host),
            ("vop://::1/w", UrlError::Host),
            ("vop://[h]/w", UrlError::Host),
            ("vop://h:/w", UrlError::Port),
            ("vop://h:0/w", UrlError::Port),
            ("vop://h:+1/w", UrlError::Port),
            ("vop://h:65536/w", UrlError::Port),
            ("vop://h", UrlError::World),
            ("vop://h//ball", UrlError::World),
            ("vop://h/dive:open@w", UrlError::World),
            ("vop://h/w?token=1", UrlError::Character),
            ("vop://h/w/\x1b[m", UrlError::Character),
            ("vop://h/w/%1b", UrlError::Character),
            ("vop://h/w/a%2Fb", UrlError::Character),
            ("vop://h/w/100%", UrlError::Character),
            ("vop://h/w/%aé", UrlError::Character),
            ("vop://h/w/%ff", UrlError::Character),
            (&format!("vop://h/dive:{key}@w"), UrlError::Secret),
            (&format!("vop://h/w/dive%3A{key}@w"), UrlError::Secret),
            (&format!("vop://h/w/{}", "a".repeat(Url::MAX_LEN)), UrlError::TooLong),
        ] {
            assert_eq!(Url::parse(text), Err(error), "{text}");
        }
    }
}
