//! Values
//!
//! A value is at most 64 MiB, and its lists and maps nest at most 32 deep. The library only reads
//! a value that you build, and keeps no pointer into it. This is the list [7, "up"]:
//!
//!   dive_value list, items[2];
//!   items[0].kind = DIVE_INT;  items[0].data.integer = 7;
//!   items[1].kind = DIVE_TEXT; items[1].data.text = "up"; items[1].len = 2;
//!   list.kind = DIVE_LIST;     list.data.items = items;   list.len = 2;

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::Value;
use dive_core::wire::{MAX_DEPTH, MAX_VALUE};

use crate::boundary::{Buffer, array, utf8};
use crate::failure::Outcome;
use crate::result::*;

/// Kind: `data.boolean`.
pub const DIVE_BOOL: u32 = 1;
/// Kind: `data.integer`.
pub const DIVE_INT: u32 = 2;
/// Kind: `data.number`, which is finite.
pub const DIVE_FLOAT: u32 = 3;
/// Kind: `len` bytes of UTF-8 at `data.text`. The library adds a NUL, and you need not.
pub const DIVE_TEXT: u32 = 4;
/// Kind: `len` bytes at `data.bytes`.
pub const DIVE_BYTES: u32 = 5;
/// Kind: `len` values at `data.items`.
pub const DIVE_LIST: u32 = 6;
/// Kind: `len` pairs at `data.items`, each a text for its key and then a value. They are read back
/// sorted by key.
pub const DIVE_MAP: u32 = 7;

/// The value of a property, or a part of one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_value {
    /// Which member of `data` counts.
    pub kind: u32,
    /// The length of a text, bytes, a list or a map.
    pub len: u32,
    /// The content.
    pub data: dive_data,
}

/// The content of a value.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each kind documents its member")]
pub union dive_data {
    pub boolean: dive_bool,
    pub integer: i64,
    pub number: f64,
    pub text: *const c_char,
    pub bytes: *const u8,
    pub items: *const dive_value,
}

impl dive_value {
    /// Copies a value that the caller built.
    pub(crate) unsafe fn to_value(self) -> Outcome<Value> {
        // The caller's pointers may share parts or form a loop, so measure before copying.
        self.measure(0, &mut { MAX_VALUE })?;
        self.copy()
    }

    /// A value, and the memory that it points into.
    pub(crate) fn lay_out(value: &Value) -> (Self, Vec<MaybeUninit<Self>>) {
        let mut cells = alloc::vec![MaybeUninit::uninit(); cells_below(value)];
        (Cells(&mut cells).place(value), cells)
    }

    unsafe fn items<'a>(self) -> Outcome<&'a [Self]> {
        let per_entry = if self.kind == DIVE_MAP { 2 } else { 1 };
        array(self.data.items, (self.len as usize).saturating_mul(per_entry))
    }

    /// Takes from `room` the least that the value could need on the wire.
    pub(crate) unsafe fn measure(self, depth: usize, room: &mut usize) -> Outcome {
        let content = match self.kind {
            DIVE_TEXT | DIVE_BYTES => self.len as usize,
            DIVE_LIST | DIVE_MAP if self.len as usize > *room => usize::MAX,
            DIVE_FLOAT => size_of::<f64>(),
            _ => 1,
        };
        *room = room.checked_sub(content.saturating_add(1)).ok_or(DIVE_ERROR_VALUE_TOO_LARGE)?;
        match self.kind {
            DIVE_LIST | DIVE_MAP if depth == MAX_DEPTH => Err(DIVE_ERROR_TOO_DEEP.into()),
            DIVE_LIST | DIVE_MAP => {
                self.items()?.iter().try_for_each(|item| item.measure(depth + 1, room))
            }
            _ => Ok(()),
        }
    }

    unsafe fn copy(self) -> Outcome<Value> {
        let bytes = || array(self.data.bytes, self.len as usize);
        Ok(match self.kind {
            DIVE_BOOL => Value::Bool(self.data.boolean != 0),
            DIVE_INT => self.data.integer.into(),
            DIVE_FLOAT => self.data.number.into(),
            DIVE_TEXT => utf8(bytes()?)?.into(),
            DIVE_BYTES => bytes()?.into(),
            DIVE_LIST => {
                Value::List(self.items()?.iter().map(|item| item.copy()).collect::<Outcome<_>>()?)
            }
            DIVE_MAP => {
                let mut map = BTreeMap::new();
                for [key, value] in self.items()?.as_chunks().0 {
                    match key.copy()? {
                        Value::Text(key) if !map.contains_key(&key) => {
                            map.insert(key, value.copy()?)
                        }
                        _ => return Err(DIVE_ERROR_MALFORMED_VALUE.into()),
                    };
                }
                map.into()
            }
            _ => return Err(DIVE_ERROR_MALFORMED_VALUE.into()),
        })
    }
}

impl Buffer<'_, dive_value> {
    /// Lays a value out with its top first, and all that it points to after.
    pub(crate) fn put_value(self, value: &Value) -> Outcome {
        let len = 1 + cells_below(value);
        self.fill(len, len, |room| {
            let (top, rest) = room.split_at_mut(1);
            top[0].write(Cells(rest).place(value));
        })
    }
}

/// How many elements of the buffer a value needs beside its own.
fn cells_below(value: &Value) -> usize {
    match value {
        Value::Bool(_) | Value::Int(_) | Value::Float(_) => 0,
        Value::Text(text) => cells_for(text.as_bytes()),
        Value::Bytes(bytes) => cells_for(bytes),
        Value::List(items) => items.iter().map(|item| 1 + cells_below(item)).sum(),
        Value::Map(map) => {
            map.iter().map(|(key, value)| 2 + cells_for(key.as_bytes()) + cells_below(value)).sum()
        }
    }
}

/// Enough for the bytes and a NUL.
fn cells_for(bytes: &[u8]) -> usize {
    (bytes.len() + 1).div_ceil(size_of::<dive_value>())
}

/// The part of the caller's buffer that is still free.
struct Cells<'a>(&'a mut [MaybeUninit<dive_value>]);

impl<'a> Cells<'a> {
    fn take(&mut self, count: usize) -> &'a mut [MaybeUninit<dive_value>] {
        self.0.split_off_mut(..count).expect("the value was measured")
    }

    fn place(&mut self, value: &Value) -> dive_value {
        let (kind, len, data) = match value {
            Value::Bool(value) => (DIVE_BOOL, 0, dive_data { boolean: (*value).into() }),
            Value::Int(integer) => (DIVE_INT, 0, dive_data { integer: *integer }),
            Value::Float(number) => (DIVE_FLOAT, 0, dive_data { number: *number }),
            Value::Text(text) => return self.place_bytes(DIVE_TEXT, text.as_bytes()),
            Value::Bytes(bytes) => return self.place_bytes(DIVE_BYTES, bytes),
            Value::List(items) => {
                let cells = self.take(items.len());
                for (cell, item) in cells.iter_mut().zip(items) {
                    cell.write(self.place(item));
                }
                (DIVE_LIST, items.len(), dive_data { items: cells.as_ptr().cast() })
            }
            Value::Map(map) => {
                let cells = self.take(2 * map.len());
                for (pair, (key, value)) in cells.chunks_exact_mut(2).zip(map) {
                    pair[0].write(self.place_bytes(DIVE_TEXT, key.as_bytes()));
                    pair[1].write(self.place(value));
                }
                (DIVE_MAP, map.len(), dive_data { items: cells.as_ptr().cast() })
            }
        };
        dive_value { kind, len: len as u32, data }
    }

    fn place_bytes(&mut self, kind: u32, bytes: &[u8]) -> dive_value {
        let start = self.take(cells_for(bytes)).as_mut_ptr().cast::<u8>();
        // SAFETY: the cells just taken hold one byte more than `bytes`.
        unsafe {
            start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            start.add(bytes.len()).write(0);
        }
        dive_value { kind, len: bytes.len() as u32, data: dive_data { bytes: start } }
    }
}
