//! Building the checkout from within a test. The C library's tests include this file too.

use std::path::Path;
use std::process::Command;

/// Naming all of these reuses what `cargo test` has built.
pub(crate) const EVERYTHING: [&str; 4] = ["--workspace", "--lib", "--bins", "--examples"];

/// A program that builds in the target folder that holds a test's `CARGO_TARGET_TMPDIR`.
pub(crate) fn builder(program: &str, scratch: &str) -> Command {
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

pub(crate) fn target_of(scratch: &str) -> &Path {
    Path::new(scratch).parent().expect("it is inside the target folder")
}
