//! The simulator, the namespace lab, an emulated board, and tests that cross crates.

#[cfg(target_os = "linux")]
pub mod board;
#[cfg(target_os = "linux")]
pub mod lab;
pub mod manual;
pub mod sim;

use std::path::{Path, PathBuf};
use std::process::Command;

/// Naming all of these reuses what `cargo test` has built.
const EVERYTHING: [&str; 4] = ["--workspace", "--lib", "--bins", "--examples"];

/// A program that builds in the target folder that holds a test's `CARGO_TARGET_TMPDIR`.
fn builder(program: &str, scratch: &str) -> Command {
    let mut command = Command::new(program);
    // A test has these of its own package, and ring is built anew whenever they change.
    for (name, _) in std::env::vars_os() {
        let starts_with = |start: &str| name.as_encoded_bytes().starts_with(start.as_bytes());
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].into_iter().any(starts_with) {
            command.env_remove(name);
        }
    }
    command.env("CARGO_TARGET_DIR", target_of(scratch));
    command
}

fn target_of(scratch: &str) -> &Path {
    Path::new(scratch).parent().expect("it is inside the target folder")
}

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
