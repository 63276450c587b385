//! A safe face for libopus.

use std::ptr::{self, NonNull};

use crate::{BLOCK_FRAMES, Block, RATE};

/// The shortest frame, of which all others are multiples.
pub(crate) const GRAIN: usize = 120;
/// The most bytes in a frame (RFC 6716, section 3.2.1), and one for the table of contents.
const MAX_PACKET: usize = 1_276;

/// The samples in a packet, if it says so in a way that is allowed.
pub(crate) fn samples_in(packet: &[u8]) -> Option<usize> {
    let len = i32::try_from(packet.len()).ok().filter(|&len| len > 0)?;
    // SAFETY: it reads no more than `len` bytes.
    let samples =
        unsafe { unsafe_libopus::opus_packet_get_nb_samples(packet.as_ptr(), len, RATE as i32) };
    usize::try_from(samples).ok().filter(|&samples| samples > 0)
}

/// Gives mono at 48 kHz, whatever the stream has.
pub(crate) struct OpusDecoder(NonNull<unsafe_libopus::OpusDecoder>);

// SAFETY: it owns its state, which nothing ties to a thread.
unsafe impl Send for OpusDecoder {}

impl OpusDecoder {
    pub(crate) fn new() -> Self {
        // SAFETY: the pointer for the error may be null.
        let state = unsafe { unsafe_libopus::opus_decoder_create(RATE as i32, 1, ptr::null_mut()) };
        Self(NonNull::new(state).expect("the settings are valid"))
    }

    /// Fills `out` from a packet, or with `before` from its redundant copy of the one before. An
    /// empty packet stands for a lost one. Returns whether that worked.
    pub(crate) fn decode(&mut self, packet: &[u8], before: bool, out: &mut [f32]) -> bool {
        let (Ok(len), Ok(room)) = (packet.len().try_into(), out.len().try_into()) else {
            return false;
        };
        let data = if packet.is_empty() { ptr::null() } else { packet.as_ptr() };
        // SAFETY: the state is live, and both lengths are those of the slices.
        let written = unsafe {
            unsafe_libopus::opus_decode_float(
                self.0.as_ptr(),
                data,
                len,
                out.as_mut_ptr(),
                room,
                before.into(),
            )
        };
        written == room
    }
}

impl Drop for OpusDecoder {
    fn drop(&mut self) {
        // SAFETY: it was made by `opus_decoder_create`, and is not used again.
        unsafe { unsafe_libopus::opus_decoder_destroy(self.0.as_ptr()) }
    }
}

/// Turns each block of a mix into the payload of one RTP packet.
pub struct OpusEncoder(NonNull<unsafe_libopus::OpusEncoder>);

// SAFETY: it owns its state, which nothing ties to a thread.
unsafe impl Send for OpusEncoder {}

impl OpusEncoder {
    /// A stereo encoder. The bits a second are held between 6,000 and 256,000.
    pub fn new(bitrate: u32) -> Self {
        // SAFETY: the pointer for the error may be null.
        let state = unsafe {
            unsafe_libopus::opus_encoder_create(
                RATE as i32,
                2,
                unsafe_libopus::OPUS_APPLICATION_AUDIO,
                ptr::null_mut(),
            )
        };
        let encoder = Self(NonNull::new(state).expect("the settings are valid"));
        let bitrate = bitrate.clamp(6_000, 256_000) as i32;
        // At low rates it would otherwise turn to mono, and lose where things are.
        for (request, value) in [
            (unsafe_libopus::OPUS_SET_BITRATE_REQUEST, bitrate),
            (unsafe_libopus::OPUS_SET_FORCE_CHANNELS_REQUEST, 2),
        ] {
            // SAFETY: the state is live, and each of these requests takes one `i32`.
            unsafe { unsafe_libopus::opus_encoder_ctl!(state, request, value) };
        }
        encoder
    }

    /// Encodes the next block.
    pub fn encode(&mut self, block: &Block) -> Vec<u8> {
        let (samples, mut packet) = (block.as_flattened().as_ptr(), vec![0; MAX_PACKET]);
        let (frames, room) = (BLOCK_FRAMES as i32, MAX_PACKET as i32);
        // SAFETY: the state is live, and the two buffers are that long.
        let len = unsafe {
            unsafe_libopus::opus_encode_float(
                self.0.as_ptr(),
                samples,
                frames,
                packet.as_mut_ptr(),
                room,
            )
        };
        packet.truncate(len.try_into().unwrap_or(0));
        packet
    }
}

impl Drop for OpusEncoder {
    fn drop(&mut self) {
        // SAFETY: it was made by `opus_encoder_create`, and is not used again.
        unsafe { unsafe_libopus::opus_encoder_destroy(self.0.as_ptr()) }
    }
}
