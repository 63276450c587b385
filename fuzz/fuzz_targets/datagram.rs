//! Any bytes as a datagram: reading never panics, and whatever reads survives being written again.

#![no_main]

libfuzzer_sys::fuzz_target!(|datagram: &[u8]| {
    // Most inputs are malformed, and saying so is the right answer.
    let _ = dive_fuzz::round_trip(datagram, dive_core::WorldTime::from_micros(1 << 47));
});
