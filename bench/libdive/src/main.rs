//! libdive as a contender, called from Rust.

trials::contender!(bench_libdive::Libdive<dive_core::Peer>);
