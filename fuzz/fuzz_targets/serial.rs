//! Any bytes on a serial line, among frames that must all be found.

#![no_main]

libfuzzer_sys::fuzz_target!(|line: dive_fuzz::Line<'_>| line.run());
