//! libdive as a contender, called through the C ABI.

trials::contender!(bench_libdive::Libdive<bench_libdive_c::Peer>);
