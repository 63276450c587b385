//! The values that need no heap.

use super::TrackerError;
use crate::Error;
use crate::wire::{Buffer, Item, MAX_SCALAR, Reader};

/// A value as it travels. Empty means none.
pub(super) type Coded = heapless::Vec<u8, MAX_SCALAR, u8>;

/// The value of a tracker's property.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar<'a> {
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A finite number.
    Float(f64),
    /// UTF-8 text of up to 22 bytes.
    Text(&'a str),
    /// Up to 22 bytes.
    Bytes(&'a [u8]),
}

impl<'a> Scalar<'a> {
    /// Inlined, so that firmware links only the kinds that it uses.
    #[inline(always)]
    pub(super) fn encode(self) -> Result<Coded, TrackerError> {
        let (item, len) = match self {
            Self::Bool(value) => (Item::Bool(value), 0),
            Self::Int(value) => (Item::Int(value), 0),
            Self::Float(value) if !value.is_finite() => return Err(Error::NotFinite.into()),
            Self::Float(value) => (Item::Float(value), 0),
            Self::Text(text) => (Item::Text(text), text.len()),
            Self::Bytes(bytes) => (Item::Bytes(bytes), bytes.len()),
        };
        if len + 2 > MAX_SCALAR {
            return Err(TrackerError::NotScalar);
        }
        let mut coded = Coded::new();
        coded.put(&item);
        Ok(coded)
    }

    pub(super) fn decode(coded: &'a [u8]) -> Result<Self, TrackerError> {
        match Reader(coded).take() {
            Ok(Item::Bool(value)) => Ok(Self::Bool(value)),
            Ok(Item::Int(value)) => Ok(Self::Int(value)),
            Ok(Item::Float(value)) if value.is_finite() => Ok(Self::Float(value)),
            Ok(Item::Text(text)) => Ok(Self::Text(text)),
            Ok(Item::Bytes(bytes)) => Ok(Self::Bytes(bytes)),
            _ => Err(TrackerError::NotScalar),
        }
    }
}
