//! A link as a register: its id is the register's name, and the rest is the value.

use super::{Buffer, MAX_VALUE, Malformed, Reader};
use crate::name::check_link_name;
use crate::{EntityId, LinkId, Target, Url};

/// A value of [`RegisterKind::LINK`](super::RegisterKind::LINK).
#[derive(Clone, Copy)]
pub(crate) struct LinkValue<'a> {
    /// Big-endian numbers, which with the link's id after them sort it among the others.
    pub(crate) rank: &'a [[u8; 8]],
    pub(crate) name: &'a str,
    pub(crate) target: Target<'a>,
}

impl<'a> LinkValue<'a> {
    pub(crate) fn read(value: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader(value);
        let (rank, name, is_url): (&[u8], &str, bool) = reader.take()?;
        check_link_name(name).map_err(|_| Malformed::Name)?;
        let target = match is_url {
            true => Url::read(reader.take()?).map_err(|_| Malformed::Name)?.into(),
            false => EntityId::new(reader.big_endian(8)?, reader.big_endian(4)? as u32).into(),
        };
        match rank.as_chunks() {
            (rank, []) if reader.is_empty() => Ok(Self { rank, name, target }),
            _ => Err(Malformed::Encoding),
        }
    }

    pub(crate) fn write(self, out: &mut impl Buffer) {
        out.put(&(self.rank.as_flattened(), self.name));
        match self.target {
            Target::Url(url) => out.put(&(true, url.as_str())),
            Target::Entity(id) => {
                out.put(&(false, id.creator().to_be_bytes(), id.counter().to_be_bytes()));
            }
        }
    }
}

/// Only lower case will do, or one link could be two registers.
pub(super) fn check_link(key: &str, value: &[u8]) -> Result<(), Malformed> {
    if key.parse::<LinkId>().is_err() || key.bytes().any(|digit| digit.is_ascii_uppercase()) {
        return Err(Malformed::Name);
    }
    match value.len() {
        0 => Ok(()),
        1..=MAX_VALUE => LinkValue::read(value).map(drop),
        _ => Err(Malformed::Limit),
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    const KEY: &str = "00000000000000ab";

    #[test]
    fn a_link_has_these_bytes() {
        let target = EntityId::new(0x0102_0304_0506_0708, 9).into();
        let mut bytes = Vec::new();
        LinkValue { rank: &[[0x80, 0, 0, 0, 0, 0, 0, 0]], name: "up", target }.write(&mut bytes);
        assert_eq!(
            bytes,
            b"\x08\x80\0\0\0\0\0\0\0\x02up\0\x01\x02\x03\x04\x05\x06\x07\x08\0\0\0\x09"
        );
        assert_eq!(LinkValue::read(&bytes).unwrap().target, target);
    }

    #[test]
    fn a_malformed_link_is_refused() {
        assert_eq!(check_link(KEY, b"\0\0\x01\x09vop://h/w"), Ok(()));
        assert_eq!(check_link(KEY, b""), Ok(()));
        for (key, value) in [
            ("00000000000000AB", &b""[..]),
            ("ab", b""),
            (KEY, b"\x01\0\0\x01\x09vop://h/w"),
            (KEY, b"\0\x01/\x01\x09vop://h/w"),
            (KEY, b"\0\0\x01\x09ftp://h/w"),
            (KEY, b"\0\0\x01\x09vop://h/w!"),
            (KEY, b"\0\0\x02\x09vop://h/w"),
            (KEY, b"\0\0\0short"),
        ] {
            assert!(check_link(key, value).is_err(), "{key} {value:?}");
        }
    }
}
