//! Serial lines
//!
//! A tracker that has only a UART frames every datagram, whatever its destination, and gives each
//! byte that arrives to a decoder. At the other end of the line is `dive bridge serial`.

use core::ffi::c_void;
use core::mem::{MaybeUninit, offset_of};

use dive_core::serial::{Decoder, MAX_FRAME, encode};

use crate::boundary::{Growable, array, array_mut, give, place, required, room_for};
use crate::failure::{Failure, guard};
use crate::result::*;

/// No frame is larger.
pub const DIVE_MAX_FRAME: usize = 280;
/// Enough storage for a decoder.
pub const DIVE_DECODER_SIZE: usize = 320;

const _: () = assert!(DIVE_MAX_FRAME == MAX_FRAME && room_for::<Decoder>() <= DIVE_DECODER_SIZE);

/// Finds the datagrams in a stream of bytes. Whatever came before, it finds the next whole frame.
pub struct dive_decoder(Decoder);

/// What a decoder has found between delimiters, modulo 2^32. Growable.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_frame_counters {
    /// Frames that gave a datagram.
    pub intact: u32,
    /// Runs that were cut short or failed their checksum: damage, noise, or text.
    pub damaged: u32,
    /// Runs that were too long to be a frame.
    pub overlong: u32,
}

// SAFETY: its members are integers.
unsafe impl Growable for dive_frame_counters {
    const FIRST_SIZE: usize = offset_of!(Self, overlong) + size_of::<u32>();
}

/// Writes the frame of a datagram of 1 to `DIVE_TRACKER_DATAGRAM` bytes, and the frame's length.
/// The capacity must be at least `DIVE_MAX_FRAME`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_frame_encode(
    datagram: *const u8,
    datagram_len: usize,
    frame: *mut u8,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    guard(|| {
        let room = array_mut(frame, capacity)?.first_chunk_mut().ok_or(DIVE_ERROR_SHORT_BUFFER)?;
        give(len, || match encode(array(datagram, datagram_len)?, room) {
            Ok(frame) => Ok(frame.len()),
            Err(error) => Err(Failure::because(DIVE_ERROR_RANGE, error)),
        })
    })
}

/// Makes a decoder. `storage` may have any alignment, and is the decoder's for as long as you use
/// that. There is nothing to free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_decoder_init(
    storage: *mut c_void,
    capacity: usize,
    decoder: Option<&mut MaybeUninit<*mut dive_decoder>>,
) -> dive_result {
    guard(|| give(decoder, || Ok(place(storage, capacity)?.write(dive_decoder(Decoder::new())))))
}

/// Takes the next byte. If that completes a datagram, `datagram` and `len` are set to it, and
/// otherwise to NULL and zero. It lies in the decoder, and is yours to change until the next call.
#[unsafe(no_mangle)]
pub extern "C" fn dive_decoder_push(
    decoder: Option<&mut dive_decoder>,
    byte: u8,
    datagram: Option<&mut MaybeUninit<*mut u8>>,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    guard(|| {
        let (datagram, len) = (required(datagram)?, required(len)?);
        let found = required(decoder)?.0.push(byte);
        len.write(found.as_ref().map_or(0, |found| found.len()));
        datagram.write(found.map_or(core::ptr::null_mut(), <[u8]>::as_mut_ptr));
        Ok(())
    })
}

/// What the decoder has found and dropped so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_decoder_get_counters(
    decoder: Option<&dive_decoder>,
    counters: *mut dive_frame_counters,
    counters_size: usize,
) -> dive_result {
    guard(|| {
        let found = required(decoder)?.0.counters();
        let (intact, damaged, overlong) = (found.intact, found.damaged, found.overlong);
        dive_frame_counters { intact, damaged, overlong }.store(counters, counters_size)
    })
}
