//! The programs that system tests run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Builds the command, the library and the C examples as a user would, and says where they are.
pub(crate) static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let built = target.join("debug");
    dive_tests::build(env!("CARGO_TARGET_TMPDIR"));
    let prefix = target.join("tmp/prefix");
    succeed(dive_tests::make(env!("CARGO_TARGET_TMPDIR")).arg("install").env("PREFIX", &prefix));
    let mut examples = Command::new("make");
    examples.args(["-B", "-C", "../examples/c"]).env("OUT", &built);
    succeed(examples.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")));
    built
});

pub(crate) fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
