//! The simulator, the namespace lab, an emulated board, and tests that cross crates.

#[cfg(target_os = "linux")]
pub mod board;
mod building;
#[cfg(target_os = "linux")]
pub mod lab;
pub mod manual;
pub mod sim;

use std::path::PathBuf;
use std::process::Command;

use building::{EVERYTHING, builder, target_of};

/// Builds the `dive` command beside a test's `CARGO_TARGET_TMPDIR`, and says where it is.
pub fn build(scratch: &str) -> PathBuf {
    let status =
        builder(env!("CARGO"), scratch).args(["build", "--quiet"]).args(EVERYTHING).status();
    assert!(status.is_ok_and(|status| status.success()));
    target_of(scratch).join("debug/dive")
}

/// The checkout's Makefile, on the library that the tests have built. With `DIVE_PROFILE=release`
/// it builds what users get, which takes longer.
pub fn make(scratch: &str) -> Command {
    let mut make = builder("make", scratch);
    make.args(["-C", concat!(env!("CARGO_MANIFEST_DIR"), "/..")]);
    match std::env::var_os("DIVE_PROFILE") {
        Some(profile) => make.env("PROFILE", profile),
        None => make.env("PROFILE", "dev").env("CARGOFLAGS", EVERYTHING.join(" ")),
    };
    make
}
