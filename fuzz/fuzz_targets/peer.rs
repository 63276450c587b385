//! A whole peer in an open world, where anyone may send it anything.

#![no_main]

libfuzzer_sys::fuzz_target!(|script: dive_fuzz::Script<'_>| script.run());
