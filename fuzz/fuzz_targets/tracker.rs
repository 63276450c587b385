//! A tracker in an open world, with any program around it and any sponsor.

#![no_main]

libfuzzer_sys::fuzz_target!(|firmware: dive_fuzz::Firmware<'_>| firmware.run());
