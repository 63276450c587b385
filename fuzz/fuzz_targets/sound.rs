//! Any descriptions, packets and sound files at a mixer.

#![no_main]

libfuzzer_sys::fuzz_target!(|concert: dive_fuzz::Concert| concert.run());
