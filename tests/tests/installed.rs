//! libdive as a C programmer gets it: installed into a prefix, with the examples copied out of the
//! checkout and built in every way. They run under Valgrind, as a user with no key yet.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use dive_std::{DVec3, EntityId, Host, Options, Ticket, UserKey, Value};
use dive_tests::lab::{Lab, Machine};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const STRICT: &str = "-g -pedantic-errors -Wall -Wextra -Werror";
/// Valgrind is slow to read the library's debugging information.
const PATIENCE: Duration = Duration::from_secs(60);

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn make(goal: &str, settings: &[String]) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    succeed(dive_tests::make(env!("CARGO_TARGET_TMPDIR")).arg(goal).args(settings));
}

fn files_under(folder: &Path) -> BTreeSet<String> {
    let listing =
        succeed(Command::new("find").arg(folder).args(["!", "-type", "d", "-printf", "%P\n"]));
    listing.lines().map(String::from).collect()
}

/// A folder outside the checkout, with a copy of the examples and a prefix.
struct Outside {
    folder: TempDir,
    prefix: PathBuf,
}

impl Outside {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let prefix = folder.path().join("prefix");
        make("install", &[format!("PREFIX={}", text(&prefix))]);
        let examples = Path::new(CHECKOUT).join("examples/c/.");
        succeed(Command::new("cp").arg("-R").arg(examples).arg(folder.path()));
        Self { folder, prefix }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        // Cargo points this at the checkout's own libraries.
        command.current_dir(&self.folder).env_remove("LD_LIBRARY_PATH");
        command.env("PKG_CONFIG_PATH", self.prefix.join("lib/pkgconfig"));
        command
    }

    fn examples(&self) -> Vec<String> {
        let names = fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().file_name());
        names.filter_map(|name| Some(name.to_str()?.strip_suffix(".c")?.into())).collect()
    }

    fn make(&self, out: &str, cpp: bool, is_static: bool) {
        let (compiler, language) = if cpp { ("c++", "-std=c++98") } else { ("cc", "-std=c89") };
        let mut make = self.command("make");
        make.env("OUT", out).env("STATIC", u8::from(is_static).to_string());
        succeed(make.arg(format!("CC={compiler}")).env("CFLAGS", format!("{language} {STRICT}")));
    }

    fn cmake(&self, out: &str, cpp: bool, is_static: bool) {
        let (language, standard) = if cpp { ("CXX", "c++98") } else { ("C", "c89") };
        succeed(self.command("cmake").args([
            format!("-B{out}"),
            format!("-DCMAKE_PREFIX_PATH={}", text(&self.prefix)),
            format!("-DLANGUAGE={language}"),
            format!("-DCMAKE_{language}_FLAGS=-std={standard} {STRICT}"),
            format!("-DSTATIC={is_static}"),
        ]));
        succeed(self.command("cmake").args(["--build", out]));
    }

    /// Builds every example in one way, and runs each.
    fn try_all(&self, build: fn(&Self, &str, bool, bool), cpp: bool, is_static: bool) {
        let out = format!("out-{cpp}-{is_static}");
        build(self, &out, cpp, is_static);
        let examples = self.examples();
        assert!(examples.len() >= 5, "found only {examples:?}");
        std::thread::scope(|scope| {
            for name in &examples {
                let program = self.folder.path().join(&out).join(name);
                let needs = succeed(Command::new("readelf").arg("-d").arg(&program));
                assert_eq!(needs.contains("[libdive.so.0]"), !is_static, "{program:?}: {needs}");
                scope.spawn(move || try_example(name, &program));
            }
        });
    }
}

/// An example under Valgrind, on a machine of its own, in an empty home.
struct Running {
    child: Child,
    home: TempDir,
}

impl Running {
    fn start(machine: &Machine, program: &Path, arguments: &[&str], ticket: &Ticket) -> Self {
        let home = TempDir::new().unwrap();
        fs::write(home.path().join("ticket"), ticket.to_string()).unwrap();
        let output = File::create(home.path().join("output")).unwrap();
        let mut valgrind = machine.command("valgrind");
        valgrind.args(["--error-exitcode=99", "--leak-check=full", "--read-inline-info=no"]);
        valgrind.arg(program).args(arguments).env_remove("LD_LIBRARY_PATH");
        valgrind.current_dir(&home).env("XDG_CONFIG_HOME", home.path()).stdin(Stdio::piped());
        let child = valgrind.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        Self { child, home }
    }

    fn output(&self) -> String {
        fs::read_to_string(self.home.path().join("output")).unwrap()
    }

    /// Keeps a host going until something holds.
    fn until(&mut self, host: &mut Host, what: &str, holds: impl Fn(&mut Self, &Host) -> bool) {
        let start = Instant::now();
        while !holds(self, host) {
            assert!(start.elapsed() < PATIENCE, "never saw {what}:\n{}", self.output());
            host.poll(Duration::from_millis(20)).unwrap();
        }
    }

    fn prints(&mut self, host: &mut Host, line: &str) {
        self.until(host, line, |me, _| me.output().lines().any(|printed| printed == line));
    }

    fn ends_clean(mut self, host: &mut Host) {
        self.until(host, "its end", |me, _| me.child.try_wait().unwrap().is_some());
        let (status, output) = (self.child.wait().unwrap(), self.output());
        assert!(status.success() && output.contains("ERROR SUMMARY: 0 errors"), "{output}");
    }

    fn stops_clean(self, host: &mut Host) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.ends_clean(host);
    }

    /// The ticket of "lobby", once the example has made its user key.
    fn own_ticket(&self) -> Ticket {
        let (folder, start) = (self.home.path().join("dive"), Instant::now());
        while !folder.join("user.key").exists() {
            assert!(start.elapsed() < PATIENCE, "it made no key:\n{}", self.output());
            std::thread::sleep(Duration::from_millis(5));
        }
        UserKey::load_from(&folder).unwrap().ticket("lobby").unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn place_lamp(host: &mut Host) -> EntityId {
    let lamp = host.edit().ensure_path("/room/lamp").unwrap();
    host.edit().set_position(lamp, DVec3::new(4.0, 5.0, 6.0)).unwrap();
    lamp
}

fn height_of(host: &Host, path: &str) -> Option<f64> {
    host.world().find(path).map(|entity| entity.position().y)
}

/// Runs an example against a host on another machine, and checks that it does its job.
fn try_example(name: &str, program: &Path) {
    let lab = Lab::new();
    let (theirs, ours) = (lab.machine(), lab.machine());
    let ticket: Ticket = "dive:000102030405060708090a0b0c0d0e0f@lobby".parse().unwrap();
    let start = |arguments| Running::start(&theirs, program, arguments, &ticket);
    let join = |ticket| Host::join(ticket, Options::default()).unwrap();
    ours.run(|| match name {
        "hello" => {
            let mut hello = start(&[]);
            let host = &mut join(hello.own_ticket());
            hello.until(host, "the ball", |_, host| height_of(host, "/room/ball") == Some(1.0));
            hello.ends_clean(host);
        }
        "follow" => {
            let mut follow = start(&["lobby", "/room"]);
            let host = &mut join(follow.own_ticket());
            place_lamp(host);
            follow.prints(host, "4 5 6 0 0 0 1 /room/lamp");
            follow.stops_clean(host);
        }
        "monitor" => {
            let mut monitor = start(&["lobby"]);
            let host = &mut join(monitor.own_ticket());
            let lamp = place_lamp(host);
            monitor.prints(host, "added /room/lamp");
            host.edit().set_position(lamp, DVec3::ONE).unwrap();
            monitor.prints(host, "lamp is at 1 1 1");
            host.edit().set_property(lamp, "ping", &Value::Int(7)).unwrap();
            monitor.until(host, "a pong", |_, host| {
                host.world().entity(lamp).unwrap().property("pong") == Some(Value::Int(7))
            });
            host.edit().destroy(lamp).unwrap();
            monitor.until(host, "it go", |me, _| me.output().contains("\nlamp went after "));
            monitor.stops_clean(host);
        }
        "sans_io" => {
            let mut walker = start(&["ticket"]);
            let host = &mut join(ticket.clone());
            place_lamp(host);
            walker.prints(host, "4 5 6 lamp");
            walker.until(host, "the walker", |_, host| height_of(host, "/walker") == Some(1.5));
            walker.stops_clean(host);
        }
        "tracker_feed" => {
            let mut feed = start(&["ticket", "/room/head"]);
            let host = &mut join(ticket.clone());
            let mut input = feed.child.stdin.take().unwrap();
            writeln!(input, "0 1 0 0 0 0 1\n0 1.75 0 0 0 0 1").unwrap();
            feed.until(host, "the head", |_, host| height_of(host, "/room/head") == Some(1.75));
            let head = host.world().find("/room/head").unwrap().id();
            host.edit().set_property(head, "led", &Value::Bool(true)).unwrap();
            feed.prints(host, "led on");
            drop(input);
            feed.ends_clean(host);
        }
        _ => panic!("say here how to run the example {name}"),
    });
}

#[test]
fn the_examples_build_by_make_and_run_clean() {
    let outside = Outside::new();
    for (cpp, is_static) in [(false, false), (false, true), (true, false), (true, true)] {
        outside.try_all(Outside::make, cpp, is_static);
    }
}

#[test]
fn the_tracker_feed_says_when_it_has_no_route() {
    let outside = Outside::new();
    outside.make("out", false, false);
    fs::write(outside.folder.path().join("ticket"), "dive:open@lobby").unwrap();
    let mut feed = outside.command("unshare");
    let output = feed.args(["--net", "out/tracker_feed", "ticket", "/head"]).output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert_eq!(complaint, "tracker_feed: cannot send: Network is unreachable\n");
    assert!(!output.status.success());
}

#[test]
fn the_examples_build_by_cmake_from_a_moved_prefix_and_run_clean() {
    let mut outside = Outside::new();
    let moved = outside.folder.path().join("moved");
    fs::rename(&outside.prefix, &moved).unwrap();
    outside.prefix = moved;
    let flags = succeed(outside.command("pkg-config").args(["--define-prefix", "--libs", "dive"]));
    assert_eq!(flags.trim(), format!("-L{}/lib -ldive", text(&outside.prefix)));
    for (cpp, is_static) in [(false, false), (false, true), (true, false), (true, true)] {
        outside.try_all(Outside::cmake, cpp, is_static);
    }
}

#[test]
fn a_wholly_static_program_knows_its_interface() {
    let outside = Outside::new();
    let flags = ["--static", "--cflags", "--libs", "dive"];
    let flags = succeed(outside.command("pkg-config").args(flags));
    let source = format!("{CHECKOUT}/ffi/tests/c/system/interface.c");
    succeed(outside.command("cc").args(["-static", &source]).args(flags.split_whitespace()));
    let lab = Lab::new();
    succeed(&mut lab.machine().command(outside.folder.path().join("a.out")));
}

#[test]
fn a_package_has_its_files_and_exports_exactly_the_header() {
    let stage = TempDir::new().unwrap();
    let settings = [&format!("DESTDIR={}", text(stage.path())), "PREFIX=/usr", "LIBDIR=lib/a-b"];
    let (settings, version) = (settings.map(String::from), env!("CARGO_PKG_VERSION"));
    make("install", &settings);
    let libraries = [
        "cmake/dive/dive-config-version.cmake",
        "cmake/dive/dive-config.cmake",
        "libdive.a",
        "libdive.so",
        "libdive.so.0",
        &format!("libdive.so.{version}"),
        "pkgconfig/dive.pc",
        "wireshark/plugins/dive.lua",
    ];
    let wanted = libraries.iter().map(|file| format!("usr/lib/a-b/{file}"));
    assert_eq!(files_under(stage.path()), wanted.chain(["usr/include/dive.h".into()]).collect());

    let lib = stage.path().join("usr/lib/a-b");
    let mut pkg_config = Command::new("pkg-config");
    pkg_config.env("PKG_CONFIG_PATH", lib.join("pkgconfig")).arg(format!("dive = {version}"));
    assert_eq!(succeed(pkg_config.arg("--variable=libdir")), "/usr/lib/a-b\n");

    // The firmware defines the functions that the header calls `extern`.
    let header = fs::read_to_string(stage.path().join("usr/include/dive.h")).unwrap();
    let prototypes = header.lines().filter(|line| line.starts_with(char::is_alphabetic));
    let prototypes = prototypes.filter(|l| !l.starts_with("extern") && !l.starts_with("typedef"));
    let declared: BTreeSet<_> =
        prototypes.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next()).collect();
    for (library, table) in [("libdive.so", "--dynamic"), ("libdive.a", "--extern-only")] {
        let mut nm = Command::new("nm");
        let symbols = succeed(nm.args([table, "--defined-only", "-j"]).arg(lib.join(library)));
        assert_eq!(symbols.lines().collect::<BTreeSet<_>>(), declared, "{library}");
    }

    make("uninstall", &settings);
    assert_eq!(files_under(stage.path()), BTreeSet::new());
}
