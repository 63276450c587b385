//! libdive as a contender, called from Rust.

fn main() -> anyhow::Result<()> {
    trials::serve::<bench_libdive::Libdive<dive_core::Peer>>()
}
