//! Any bytes as a scene file of any format.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: dive_fuzz::Edited| dive_fuzz::read_scene(&input));
