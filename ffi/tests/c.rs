//! Builds the programs in `c/` against the library, as C89 and as C++, and runs them.
//! With `VALGRIND=1` they run under Valgrind.
#![cfg(all(unix, feature = "peer"))]

#[path = "../../tests/src/building.rs"]
mod building;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::{env, fs};

use building::{EVERYTHING, builder, target_of};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const STRICT: [&str; 4] = ["-pedantic-errors", "-Wall", "-Wextra", "-Werror"];

/// Where the library is. Cargo builds none for tests, since Rust cannot link it.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let selection = match cfg!(feature = "std") {
        true => &EVERYTHING[..],
        false => &["--package", "libdive", "--no-default-features", "--features", "peer"],
    };
    succeed(builder(env!("CARGO"), SCRATCH).arg("build").args(selection));
    target_of(SCRATCH).join("debug")
});

fn succeed(command: &mut Command) -> String {
    let output = command.current_dir(CRATE).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {}\n{complaint}", output.status);
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// What a program printed. Each runs once, however many tests ask.
fn run(name: &str) -> String {
    static PRINTED: LazyLock<Mutex<HashMap<String, Arc<OnceLock<String>>>>> =
        LazyLock::new(Mutex::default);
    let printed = PRINTED.lock().unwrap().entry(name.into()).or_default().clone();
    printed.get_or_init(|| build_and_run(name)).clone()
}

/// One program of each level gets the static library, which takes seconds to link.
fn build_and_run(name: &str) -> String {
    let folder = LIBRARY.display();
    let (archive, search) = (format!("{folder}/libdive.a"), format!("-L{folder}"));
    let rpath = format!("-Wl,-rpath,{folder}");
    let mut printed = String::new();
    let fixed = [&*archive, "-pthread", "-ldl", "-lm"];
    let shared = [&*search, &rpath, "-ldive", "-pthread", "-lm"];
    let is_static = ["two_peers", "host", "tracker"].contains(&name);
    for (compiler, language, libraries) in [
        ("cc", ["-xc", "-std=c89"], if is_static { &fixed[..] } else { &shared }),
        ("c++", ["-xc++", "-std=c++98"], &shared),
    ] {
        let program = format!("{SCRATCH}/{name}-{compiler}");
        let mut compile = Command::new(compiler);
        compile.args(STRICT).args(language).arg(format!("tests/c/{name}.c"));
        compile.args((!cfg!(feature = "std")).then_some("-DDIVE_NO_HOST"));
        succeed(compile.args(["-g", "-I../include", "-o", &program, "-xnone"]).args(libraries));

        let mut run = Command::new(&program);
        if env::var_os("VALGRIND").is_some() {
            run = Command::new("valgrind");
            run.args(["--error-exitcode=1", "--leak-check=full", &program]);
        }
        // Every run is a first use, with no user key.
        let config = format!("{program}-config");
        let _ = fs::remove_dir_all(&config);
        printed = succeed(run.env("XDG_CONFIG_HOME", config));
    }
    printed
}

#[test]
fn two_peers_agree_through_memory() {
    run("two_peers");
}

#[test]
fn groups_presence_and_motion_work_through_memory() {
    run("groups");
}

#[test]
fn links_are_listed_and_followed() {
    run("links");
}

#[test]
fn types_are_inherited_defined_and_checked() {
    run("types");
}

#[test]
fn grabs_and_messages_work_through_memory() {
    run("messages");
}

#[test]
fn animations_are_defined_started_and_stopped() {
    run("animations");
}

#[test]
fn streams_cross_through_memory() {
    run("streams");
}

#[test]
fn only_its_owner_changes_a_guarded_entity() {
    run("guarding");
}

#[test]
fn transforms_compose() {
    run("geometry");
}

#[test]
fn listeners_are_told_and_may_act() {
    run("listeners");
}

#[test]
fn a_tracker_feeds_a_peer_through_frames() {
    run("tracker");
}

#[test]
fn proxies_carry_worlds_at_both_levels() {
    run("proxies");
}

#[test]
#[cfg(feature = "std")]
fn a_name_server_is_asked_and_announced_to() {
    run("names");
}

#[test]
fn a_tracker_feeds_a_peer_through_a_proxy() {
    run("uplink");
}

#[test]
#[cfg(feature = "std")]
fn a_gateway_is_followed() {
    run("gateways");
}

#[test]
#[cfg(feature = "sites")]
fn a_site_that_is_down_is_named() {
    run("sites");
}

#[test]
#[cfg(feature = "std")]
fn a_recording_is_made_and_played() {
    run("recordings");
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    run("bad_input");
}

#[test]
#[cfg(feature = "std")]
fn hosts_meet_through_a_relay() {
    run("host");
}

#[test]
#[cfg(feature = "std")]
fn a_store_keeps_a_world_and_names_what_is_wrong() {
    run("store");
}

#[test]
#[cfg(feature = "scenes")]
fn scenes_load_and_export() {
    run("scenes");
}

/// Holds the refusals that the programs really got against the header's prototypes.
#[cfg(feature = "std")]
mod coverage {
    use std::collections::HashSet;
    use std::path::Path;

    use super::*;

    /// What in a function's parameters calls for each refusal.
    const DEMANDS: [(&str, &str); 8] = [
        ("*", "NULL"),
        ("const char *", "UTF8"),
        ("capacity", "SHORT_BUFFER"),
        ("dive_id ", "NO_SUCH_ENTITY"),
        ("const dive_grid *", "NO_SUCH_ENTITY"),
        ("dive_entity_handle entity", "NO_SUCH_HANDLE"),
        ("dive_property_handle property", "NO_SUCH_HANDLE"),
        ("_size", "STRUCT_SIZE"),
    ];

    /// Where such input is no error, or is tried elsewhere.
    const ALLOWED: [(&str, &str); 9] = [
        // These answer for any id.
        ("dive_exists", "NO_SUCH_ENTITY"),
        ("dive_is_destroyed", "NO_SUCH_ENTITY"),
        ("dive_may_write", "NO_SUCH_ENTITY"),
        ("dive_release", "NO_SUCH_ENTITY"),
        ("dive_resign", "NO_SUCH_ENTITY"),
        ("dive_id_format", "NO_SUCH_ENTITY"),
        // It gives as many as fit.
        ("dive_next_events", "SHORT_BUFFER"),
        // These need a network, so the system tests run `c/system/interface.c`.
        ("dive_get_interface", "SHORT_BUFFER"),
        ("dive_get_interface_address", "SHORT_BUFFER"),
    ];

    /// Each function's result type, name and parameters.
    fn prototypes(header: &str) -> Vec<(&str, &str, &str)> {
        let starts = header.match_indices("*/\n").map(|(at, end)| &header[at + end.len()..]);
        let statements = starts.filter_map(|rest| rest.split([';', '{', '#', '/']).next());
        let functions =
            statements.filter(|s| !s.starts_with("typedef") && !s.starts_with("extern"));
        let parts = functions.filter_map(|function| {
            let (head, parameters) = function.split_once('(')?;
            let (result, name) = head.rsplit_once([' ', '*'])?;
            Some((result, name, parameters))
        });
        parts.collect()
    }

    #[test]
    fn every_function_refuses_every_kind_of_bad_input_that_it_can_be_given() {
        let read = |file: &Path| fs::read_to_string(Path::new(CRATE).join(file)).unwrap();
        let (header, mut sources, mut printed) =
            (read("../include/dive.h".as_ref()), String::new(), String::new());
        for file in fs::read_dir(Path::new(CRATE).join("tests/c")).unwrap() {
            let path = file.unwrap().path();
            if path.extension().is_some_and(|extension| extension == "c") {
                sources += &read(&path);
                printed += &run(path.file_stem().unwrap().to_str().unwrap());
            }
        }
        let refusals: HashSet<_> = printed.lines().collect();
        let number = |error: &str| {
            let (_, rest) = header.split_once(&format!("#define DIVE_ERROR_{error} ")).unwrap();
            rest.lines().next().unwrap()
        };

        let functions = prototypes(&header);
        let declared = header.lines().filter(|line| line.starts_with("dive_result ")).count();
        let fallible = functions.iter().filter(|(result, ..)| *result == "dive_result");
        assert!(declared > 100 && fallible.count() == declared, "the header was not understood");
        let mut untried = Vec::new();
        for (result, name, parameters) in functions {
            if result != "dive_result" {
                let takes_pointer = parameters.contains('*');
                let call = format!("{name}({}", if takes_pointer { "NULL" } else { "" });
                untried.extend((!sources.contains(&call)).then_some(call));
                continue;
            }
            // An id that is only an output cannot be stale.
            let inputs = parameters.replace("const dive_id *", "dive_id in *");
            let inputs = inputs.replace("dive_id *", "*");
            for (_, error) in DEMANDS.iter().filter(|(sign, _)| inputs.contains(sign)) {
                let was_refused = refusals.contains(&*format!("{name} {}", number(error)));
                if !was_refused && !ALLOWED.contains(&(name, error)) {
                    untried.push(format!("{name}: DIVE_ERROR_{error}"));
                }
            }
        }
        assert!(untried.is_empty(), "no program in tests/c tries {untried:#?}");
    }
}
