//! Real signatures, letters and streams, altered on their way.

#![no_main]

libfuzzer_sys::fuzz_target!(|forgery: dive_fuzz::Forgery| forgery.run());
