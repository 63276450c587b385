//! Builds the programs in `c/` against the library, as C89 and as C++, and runs them.
//! With `VALGRIND=1` they run under Valgrind.
#![cfg(all(unix, feature = "peer"))]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const STRICT: [&str; 4] = ["-pedantic-errors", "-Wall", "-Wextra", "-Werror"];

/// Where the library is. Cargo builds none for tests, since Rust cannot link it.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(SCRATCH).parent().expect("scratch is inside the target directory");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--package", "libdive", "--target-dir"]).arg(target);
    if !cfg!(feature = "std") {
        cargo.args(["--no-default-features", "--features", "peer"]);
    }
    succeed(&mut cargo);
    target.join("debug")
});

fn succeed(command: &mut Command) {
    let output = command.current_dir(CRATE).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {}\n{complaint}", output.status);
}

/// C gets the static library and C++ the shared one, so that both are tried.
fn build_and_run(name: &str, arguments: &[&str]) {
    let folder = LIBRARY.display();
    let (archive, search) = (format!("{folder}/libdive.a"), format!("-L{folder}"));
    let rpath = format!("-Wl,-rpath,{folder}");
    for (compiler, language, libraries) in [
        ("cc", ["-xc", "-std=c89"], &[&archive, "-pthread", "-ldl", "-lm"][..]),
        ("c++", ["-xc++", "-std=c++98"], &[&search, &rpath, "-ldive"]),
    ] {
        let program = format!("{SCRATCH}/{name}-{compiler}");
        let mut compile = Command::new(compiler);
        compile.args(STRICT).args(language).arg(format!("tests/c/{name}.c"));
        succeed(compile.args(["-g", "-I../include", "-o", &program, "-xnone"]).args(libraries));

        let mut run = Command::new(&program);
        if env::var_os("VALGRIND").is_some() {
            run = Command::new("valgrind");
            run.args(["--error-exitcode=1", "--leak-check=full", &program]);
        }
        succeed(run.args(arguments).env("XDG_CONFIG_HOME", format!("{SCRATCH}/c-config")));
    }
}

#[test]
fn two_peers_agree_through_memory() {
    build_and_run("two_peers", &[]);
}

#[test]
fn groups_presence_and_motion_work_through_memory() {
    build_and_run("groups", &[]);
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    build_and_run("bad_input", &[]);
}

#[test]
#[cfg(feature = "std")]
fn hosts_meet_through_a_relay() {
    let relay = dive_std::Relay::start(0.1, 1).expect("loopback works");
    build_and_run("host", &[&relay.address().port().to_string()]);
}

#[test]
fn every_function_that_can_fail_is_given_bad_input() {
    let read = |file| fs::read_to_string(Path::new(CRATE).join(file)).expect("the file exists");
    let (header, tests) =
        (read("../include/dive.h"), read("tests/c/bad_input.c") + &read("tests/c/host.c"));
    let refusals: Vec<_> = tests
        .lines()
        .filter(|line| ["REFUSE", "EXPECT", "BECAUSE"].iter().any(|word| line.contains(word)))
        .collect();
    let functions: Vec<_> = header
        .lines()
        .filter_map(|line| line.strip_prefix("dive_result ")?.split_inclusive('(').next())
        .collect();
    assert!(functions.contains(&"dive_set_pose("), "the header was not understood");
    for function in functions {
        assert!(refusals.iter().any(|line| line.contains(function)), "{function}) is not tried");
    }
}
