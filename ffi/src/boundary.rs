//! The caller's pointers, checked as far as they can be. This is where the header's conventions
//! for strings, buffers and growable structs are kept.

use core::ffi::{CStr, c_char, c_void};
use core::mem::MaybeUninit;
use core::{ptr, slice};

use crate::failure::Outcome;
use crate::result::*;

/// A pointer that must not be NULL.
#[inline]
pub(crate) fn required<T>(pointer: Option<T>) -> Outcome<T> {
    pointer.ok_or_else(|| DIVE_ERROR_NULL.into())
}

/// Writes what `make` gives to an output, which is checked first so that a failure has no effect.
#[inline]
pub(crate) fn give<T>(
    out: Option<&mut MaybeUninit<T>>,
    make: impl FnOnce() -> Outcome<T>,
) -> Outcome {
    required(out)?.write(make()?);
    Ok(())
}

/// Writes to an output that the caller need not ask for.
#[inline]
pub(crate) fn offer<T>(out: Option<&mut MaybeUninit<T>>, value: T) {
    if let Some(out) = out {
        out.write(value);
    }
}

pub(crate) fn utf8(bytes: &[u8]) -> Outcome<&str> {
    str::from_utf8(bytes).map_err(|_| DIVE_ERROR_UTF8.into())
}

pub(crate) unsafe fn string<'a>(start: *const c_char) -> Outcome<&'a str> {
    required(start.as_ref())?;
    utf8(CStr::from_ptr(start).to_bytes())
}

#[cfg(feature = "peer")]
pub(crate) unsafe fn optional_string<'a>(start: *const c_char) -> Outcome<Option<&'a str>> {
    (!start.is_null()).then(|| string(start)).transpose()
}

#[inline]
pub(crate) unsafe fn array<'a, T>(start: *const T, len: usize) -> Outcome<&'a [T]> {
    Ok(if is_empty(start, len)? { &[] } else { slice::from_raw_parts(start, len) })
}

#[inline]
pub(crate) unsafe fn array_mut<'a, T>(start: *mut T, len: usize) -> Outcome<&'a mut [T]> {
    Ok(if is_empty(start, len)? { &mut [] } else { slice::from_raw_parts_mut(start, len) })
}

/// Refuses what cannot be an array, such as one whose length was -1.
#[inline]
fn is_empty<T>(start: *const T, len: usize) -> Outcome<bool> {
    if start.is_null() && len > 0 {
        Err(DIVE_ERROR_NULL.into())
    } else if len > isize::MAX as usize / size_of::<T>() {
        Err(DIVE_ERROR_RANGE.into())
    } else {
        Ok(len == 0)
    }
}

/// The bytes that hold a `T` wherever they start.
pub(crate) const fn room_for<T>() -> usize {
    size_of::<T>() + align_of::<T>() - 1
}

/// The place for a `T` in the caller's storage. The room demanded does not depend on the address,
/// so a program that works once works always.
pub(crate) unsafe fn place<'a, T>(
    storage: *mut c_void,
    capacity: usize,
) -> Outcome<&'a mut MaybeUninit<T>> {
    let bytes = array_mut(storage.cast::<MaybeUninit<u8>>(), capacity)?;
    let start = bytes.get_mut(..room_for::<T>()).ok_or(DIVE_ERROR_SHORT_BUFFER)?.as_mut_ptr();
    Ok(&mut *start.add(start.addr().wrapping_neg() % align_of::<T>()).cast())
}

/// Where an answer of varying length goes.
pub(crate) struct Buffer<'a, T> {
    /// `None` if the caller only asks for the length.
    room: Option<&'a mut [MaybeUninit<T>]>,
    len: Option<&'a mut MaybeUninit<usize>>,
}

impl<'a, T> Buffer<'a, T> {
    pub(crate) unsafe fn new(
        start: *mut T,
        capacity: usize,
        len: Option<&'a mut MaybeUninit<usize>>,
    ) -> Outcome<Self> {
        let room = Some(array_mut(start.cast(), capacity)?).filter(|_| !start.is_null());
        required((room.is_some() || len.is_some()).then_some(Self { room, len }))
    }

    /// Reports `len`, and lets `write` fill `needed` elements if they are wanted.
    pub(crate) fn fill(
        self,
        len: usize,
        needed: usize,
        write: impl FnOnce(&mut [MaybeUninit<T>]),
    ) -> Outcome {
        if let Some(room) = self.room {
            write(room.get_mut(..needed).ok_or(DIVE_ERROR_SHORT_BUFFER)?);
        }
        offer(self.len, len);
        Ok(())
    }

    pub(crate) fn put(self, items: impl ExactSizeIterator<Item = T>) -> Outcome {
        self.fill(items.len(), items.len(), |room| copy(items, room))
    }
}

impl Buffer<'_, c_char> {
    pub(crate) fn put_string(self, text: &str) -> Outcome {
        let terminated = text.bytes().chain([0]).map(|byte| byte as c_char);
        self.fill(text.len(), text.len() + 1, |room| copy(terminated, room))
    }

    /// Each name with its NUL, and then an empty string, which no name is.
    #[cfg(feature = "peer")]
    pub(crate) fn put_names<'n>(self, names: impl Iterator<Item = &'n str>) -> Outcome {
        self.put_string(&names.flat_map(|name| [name, "\0"]).collect::<alloc::string::String>())
    }
}

fn copy<T>(items: impl Iterator<Item = T>, room: &mut [MaybeUninit<T>]) {
    for (place, item) in room.iter_mut().zip(items) {
        place.write(item);
    }
}

/// A struct to which later versions may add members, so that the caller's can be shorter or longer.
/// It must not end in padding, where a later member would lie within an earlier version's size.
///
/// # Safety
///
/// Any bytes must be a valid value.
pub(crate) unsafe trait Growable: Copy {
    /// Where the members of its first version end.
    const FIRST_SIZE: usize;

    fn check_size(size: usize) -> Outcome {
        (size >= Self::FIRST_SIZE).then_some(()).ok_or_else(|| DIVE_ERROR_STRUCT_SIZE.into())
    }

    /// Reads the caller's struct. Members that it lacks are zero, and with NULL all are.
    unsafe fn load(from: *const Self, size: usize) -> Outcome<Self> {
        let mut ours = MaybeUninit::<Self>::zeroed();
        if !from.is_null() {
            Self::check_size(size)?;
            let theirs = array(from.cast::<u8>(), size)?;
            let (known, unknown) = theirs.split_at(size.min(size_of::<Self>()));
            if unknown.iter().any(|&byte| byte != 0) {
                return Err(DIVE_ERROR_STRUCT_SIZE.into());
            }
            ptr::copy_nonoverlapping(known.as_ptr(), ours.as_mut_ptr().cast(), known.len());
        }
        Ok(ours.assume_init())
    }

    /// Writes the caller's struct. Members that this version lacks become zero.
    unsafe fn store(self, to: *mut Self, size: usize) -> Outcome {
        Self::check_size(size)?;
        self.store_in(array_mut(to.cast(), size)?);
        Ok(())
    }

    #[inline]
    fn store_in(self, theirs: &mut [MaybeUninit<u8>]) {
        // SAFETY: any value can be seen as bytes.
        let ours = unsafe { slice::from_raw_parts((&raw const self).cast(), size_of::<Self>()) };
        if theirs.len() == ours.len() {
            // The usual case, whose constant length makes it a few moves.
            return theirs.copy_from_slice(ours);
        }
        let (known, unknown) = theirs.split_at_mut(theirs.len().min(ours.len()));
        known.copy_from_slice(&ours[..known.len()]);
        unknown.fill(MaybeUninit::zeroed());
    }
}
