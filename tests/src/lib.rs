//! The simulator, the namespace lab, an emulated board, and tests that cross crates.

#[cfg(target_os = "linux")]
pub mod board;
#[cfg(target_os = "linux")]
pub mod lab;
pub mod manual;
pub mod sim;

use std::path::{Path, PathBuf};
use std::process::Command;

/// Builds the `dive` command beside a test's `CARGO_TARGET_TMPDIR`, and says where it is.
pub fn build(scratch: &str) -> PathBuf {
    let target = Path::new(scratch).parent().expect("it is inside the target folder");
    let mut cargo = Command::new(env!("CARGO"));
    // A test has these of its own package, and ring is built anew whenever they change.
    for (name, _) in std::env::vars_os() {
        let starts_with = |start: &str| name.as_encoded_bytes().starts_with(start.as_bytes());
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].into_iter().any(starts_with) {
            cargo.env_remove(name);
        }
    }
    // Naming all of these reuses what `cargo test` has built.
    cargo.args(["build", "--quiet", "--workspace", "--lib", "--bins", "--examples"]);
    assert!(cargo.arg("--target-dir").arg(target).status().is_ok_and(|status| status.success()));
    target.join("debug/dive")
}
