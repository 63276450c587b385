//! A store whose pages are damaged.

#![no_main]

libfuzzer_sys::fuzz_target!(|damage: dive_fuzz::Damage| damage.run());
