//! Any bytes at each of the small readers, from tickets to a site's messages.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: dive_fuzz::Edited| dive_fuzz::read_text(&input));
