//! Finding the numbers of an array within a property's bytes.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::iter::from_fn;

use super::{as_number, fields, number, reference, text};
use crate::EntityId;
use crate::wire::{Item, Reader};

/// The numbers of a plain list differ in size, so the place of one in this many is kept.
const STRIDE: usize = 32;

/// Where the numbers are. A place counts the bytes from there to the end of the property.
enum Layout {
    Packed(usize),
    Listed(Box<[u32]>),
}

/// At least one number, and all of them finite.
pub(crate) struct Array {
    layout: Layout,
    pub(super) len: usize,
    /// The numbers in an element, unless it is a flat list.
    pub(super) width: Option<usize>,
    /// Whether none is less than the one before.
    pub(super) is_sorted: bool,
}

/// An array, or the entity that holds it.
pub(crate) enum Source {
    Own(Array),
    Shared(EntityId),
}

impl Source {
    pub(super) fn read(reader: Reader<'_>) -> Option<Self> {
        reference(reader.clone()).map(Self::Shared).or_else(|| Array::read(reader).map(Self::Own))
    }
}

impl Array {
    /// The most memory that the places in a property of this size take.
    pub(crate) fn most_for(bytes: usize) -> usize {
        bytes / (2 * STRIDE) * size_of::<u32>()
    }

    pub(crate) fn read(reader: Reader<'_>) -> Option<Self> {
        let bytes = reader.0;
        let mut array = Self::read_listed(reader.clone()).or_else(|| Self::read_packed(reader))?;
        let is_sound = array.len > 0 && array.numbers(bytes, 0).all(f64::is_finite);
        array.is_sorted = array.numbers(bytes, 0).is_sorted();
        is_sound.then_some(array)
    }

    /// The numbers from one on. `bytes` end as those that it was read from do.
    pub(super) fn numbers(&self, bytes: &[u8], first: usize) -> impl Iterator<Item = f64> {
        let (place, skipped) = match &self.layout {
            Layout::Packed(place) => (place.saturating_sub(4 * first), 0),
            Layout::Listed(places) => {
                (places.get(first / STRIDE).map_or(0, |&place| place as usize), first % STRIDE)
            }
        };
        let mut reader = Reader(&bytes[bytes.len().saturating_sub(place)..]);
        let next = move || match self.layout {
            Layout::Packed(_) => Some(f32::from_le_bytes(reader.array().ok()?).into()),
            Layout::Listed(_) => match reader.take().ok()? {
                Item::List(_) => as_number(&reader.take().ok()?),
                item => as_number(&item),
            },
        };
        from_fn(next).skip(skipped).take(self.len.saturating_sub(first))
    }

    pub(super) fn get(&self, bytes: &[u8], index: usize) -> f64 {
        self.numbers(bytes, index).next().unwrap_or_default()
    }

    fn read_packed(reader: Reader<'_>) -> Option<Self> {
        let [kind, width, data] = fields(reader, ["type", "width", "data"])?;
        let (width, mut data) = (number(width?)? as usize, data?);
        let Item::Bytes(bytes) = data.take().ok()? else { return None };
        let is_whole = (1..=16).contains(&width) && bytes.len().is_multiple_of(4 * width);
        (text(kind?)? == "f32" && is_whole).then(|| Self {
            layout: Layout::Packed(data.0.len() + bytes.len()),
            len: bytes.len() / 4,
            width: Some(width),
            is_sorted: false,
        })
    }

    fn read_listed(mut reader: Reader<'_>) -> Option<Self> {
        let Item::List(rows) = reader.take().ok()? else { return None };
        let width = match reader.clone().take().ok()? {
            Item::List(width) => Some(width),
            _ => None,
        };
        let (mut places, mut len) = (Vec::new(), 0_usize);
        for _ in 0..rows {
            if width.is_some() {
                matches!(reader.take(), Ok(Item::List(own)) if Some(own) == width).then_some(())?;
            }
            for _ in 0..width.unwrap_or(1) {
                places.extend(len.is_multiple_of(STRIDE).then_some(reader.0.len() as u32));
                as_number(&reader.take().ok()?)?;
                len += 1;
            }
        }
        Some(Self { layout: Layout::Listed(places.into()), len, width, is_sorted: false })
    }
}
