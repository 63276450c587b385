//! Reading and appending bytes, with postcard for everything that is not fixed in size.

use core::mem::replace;

use serde::{Deserialize, Serialize};

use crate::DropReason;

/// What was wrong with some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Malformed {
    /// They end early, or a field does not decode.
    #[error("a field is cut short or badly encoded")]
    Encoding,
    /// An id is reserved, or cannot be used this way.
    #[error("an entity id is reserved")]
    Id,
    /// A stamp or a time is out of range.
    #[error("a time is out of range")]
    Time,
    /// A name, key or type is not allowed.
    #[error("a name is not allowed")]
    Name,
    /// A number is not finite, or a rotation is not one.
    #[error("a number is not finite, or a rotation is not one")]
    Number,
    /// A length, range or depth is past its limit.
    #[error("a length, range or depth is past its limit")]
    Limit,
}

impl From<Malformed> for DropReason {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

/// A cursor over received bytes.
#[derive(Clone, Debug)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// Takes a value in postcard's format.
    #[inline]
    pub fn take<T: Deserialize<'a>>(&mut self) -> Result<T, Malformed> {
        let (value, rest) = postcard::take_from_bytes(self.0).map_err(|_| Malformed::Encoding)?;
        self.0 = rest;
        Ok(value)
    }

    /// Takes the next `N` bytes.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (array, rest) = self.0.split_first_chunk().ok_or(Malformed::Encoding)?;
        self.0 = rest;
        Ok(*array)
    }

    /// Takes a big-endian number of `len` bytes, at most eight.
    #[inline]
    pub fn big_endian(&mut self, len: usize) -> Result<u64, Malformed> {
        let bytes = self.0.split_off(..len).ok_or(Malformed::Encoding)?;
        Ok(bytes.iter().fold(0, |n, &byte| n << 8 | u64::from(byte)))
    }

    /// Whether everything has been taken.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Bytes that can be appended to: a `Vec` in a peer, something of fixed capacity without a heap.
///
/// Writers overshoot their limit by at most one record's fixed part and then take it back, so a
/// fixed buffer needs that much slack.
pub trait Buffer: core::ops::DerefMut<Target = [u8]> + Sized {
    /// Appends bytes.
    fn append(&mut self, bytes: &[u8]);

    /// Drops the bytes past `len`.
    fn cut(&mut self, len: usize);

    /// Puts `bytes` in at `at`, and moves up what was there.
    fn insert(&mut self, at: usize, bytes: &[u8]);

    /// Appends a value in postcard's format.
    #[inline]
    fn put<T: Serialize>(&mut self, value: &T) {
        let appended = postcard::serialize_with_flavor(value, Appender(self));
        debug_assert!(appended.is_ok(), "appending cannot fail");
    }

    /// Appends the low `len` bytes of a number, big-endian.
    #[inline]
    fn put_big_endian(&mut self, number: u64, len: usize) {
        self.append(&number.to_be_bytes()[8 - len..]);
    }
}

#[cfg(feature = "alloc")]
impl Buffer for alloc::vec::Vec<u8> {
    #[inline]
    fn append(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    fn cut(&mut self, len: usize) {
        self.truncate(len);
    }

    fn insert(&mut self, at: usize, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.splice(at..at, bytes.iter().copied());
        }
    }
}

impl<const N: usize, L: heapless::LenType> Buffer for heapless::Vec<u8, N, L> {
    #[inline]
    fn append(&mut self, bytes: &[u8]) {
        let appended = self.extend_from_slice(bytes);
        debug_assert!(appended.is_ok(), "the buffer is sized for its contents");
    }

    fn cut(&mut self, len: usize) {
        self.truncate(len);
    }

    /// A byte at a time, since `memmove` takes 1.5 kB of a microcontroller's flash.
    fn insert(&mut self, at: usize, bytes: &[u8]) {
        for &byte in bytes.iter().rev() {
            let last = self.iter_mut().skip(at).fold(byte, |held, next| replace(next, held));
            self.append(&[last]);
        }
    }
}

struct Appender<'a, B>(&'a mut B);

impl<B: Buffer> postcard::ser_flavors::Flavor for Appender<'_, B> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0.append(bytes);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// `postcard::fixint::le`, but read in a loop. Unrolled, that takes 250 bytes of a tracker's flash.
pub(crate) mod le64 {
    use core::fmt;

    pub(crate) use postcard::fixint::le::serialize;
    use serde::de::{Deserializer, Error, SeqAccess, Visitor};

    struct Bytes;

    impl<'de> Visitor<'de> for Bytes {
        type Value = u64;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("eight bytes")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<u64, A::Error> {
            let mut bytes = [0; 8];
            for byte in &mut bytes {
                *byte = seq.next_element()?.ok_or_else(|| A::Error::custom(""))?;
            }
            Ok(u64::from_le_bytes(bytes))
        }
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
        from.deserialize_tuple(8, Bytes)
    }
}

/// An entity's id, as its creator in eight bytes and its counter.
pub(crate) mod id {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::EntityId;

    #[derive(Serialize, Deserialize)]
    struct Parts(#[serde(with = "super::le64")] u64, u32);

    pub(crate) fn serialize<S: Serializer>(id: &EntityId, to: S) -> Result<S::Ok, S::Error> {
        Parts(id.creator(), id.counter()).serialize(to)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<EntityId, D::Error> {
        Parts::deserialize(from).map(|Parts(creator, counter)| EntityId::new(creator, counter))
    }
}

/// Serde would otherwise hand a byte slice over one byte at a time.
pub(super) fn as_bytes<S: serde::Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_bytes(bytes)
}
