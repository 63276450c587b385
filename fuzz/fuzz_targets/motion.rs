//! Any bytes as a recording, or as a datagram of OSC, VMC or opentrack.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: dive_fuzz::Edited| dive_fuzz::read_motion(&input));
