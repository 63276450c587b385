//! The manual's shell, Rust and C examples, read from its pages and run.

mod reader;

use std::collections::BTreeSet;
use std::sync::Mutex;

use dive_tests::manual::{BLOCKS, Block, CHECKOUT};

use self::reader::Reader;
use super::*;

/// Commands that build or install, and the step of `.ci/run` that builds the same, if any can.
const BUILDS: [(&str, Option<&str>); 9] = [
    ("cargo test", Some("test")),
    ("cargo install --locked --path cli", Some("command")),
    ("make install PREFIX=$HOME/.local", Some("command")),
    ("pip install ./python", Some("python")),
    ("pip wheel --no-deps ./python", Some("python")),
    ("node viewer/build.js install", Some("viewer")),
    (
        "CARGO_PROFILE_RELEASE_OPT_LEVEL=z cargo rustc --release -p libdive --crate-type staticlib \
      --target thumbv7em-none-eabihf --no-default-features --features tracker",
        Some("system"),
    ),
    ("rustup target add thumbv7em-none-eabihf", None),
    ("rustup target add wasm32-unknown-unknown", None),
];

/// Commands that need several terminals, and how many of them [`super::streams`] takes from there.
const STREAMS: [(&str, usize); 2] = [("docs/streams.md#speech", 7), ("docs/streams.md#video", 5)];

fn blocks(language: &str) -> impl Iterator<Item = &'static Block> {
    BLOCKS.iter().filter(move |block| block.language == language)
}

#[test]
fn every_page_s_commands_do_what_it_says() {
    let ci = fs::read_to_string(Path::new(CHECKOUT).join(".ci/run")).unwrap();
    for step in BUILDS.iter().filter_map(|(_, step)| *step) {
        assert!(ci.contains(&format!("step_{step}()")), "there is no step {step}");
    }
    for (place, count) in STREAMS {
        let there = blocks("sh").filter(|block| block.place == place);
        assert_eq!(there.flat_map(|block| block.text.lines()).count(), count, "{place}");
    }

    let pages = Mutex::new(BTreeSet::from_iter(blocks("sh").map(|block| &*block.page)));
    let next = || pages.lock().unwrap().pop_first();
    // They mostly wait.
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| std::iter::from_fn(next).for_each(follow));
        }
    });
}

fn follow(page: &'static str) {
    let mut reader = Reader::new(page);
    prepare(&mut reader);
    for block in BLOCKS.iter().filter(|block| block.page == page) {
        if let Some(name) = block.file_name() {
            reader.user.save(name, &block.text);
        } else if block.language == "sh" && STREAMS.iter().all(|(place, _)| block.place != *place) {
            reader.follow(&block.text);
        }
    }
    check(&mut reader);
    reader.finish();
}

/// What a page takes its reader to have.
fn prepare(reader: &mut Reader) {
    match reader.page {
        "docs/c.md" => {
            let prefix = reader.user.home.path().join(".local");
            let mut make = dive_tests::make(env!("CARGO_TARGET_TMPDIR"));
            assert!(
                make.args(["--silent", "install"])
                    .env("PREFIX", prefix)
                    .status()
                    .unwrap()
                    .success()
            );
            reader.user.save("app.c", &program("c", include_str!("examples.c.in")));
        }
        "docs/networking.md" => reader.follow(&format!("ln -s '{CHECKOUT}/wireshark' .")),
        "docs/proxies.md" => reader.move_the_guest_away(),
        "docs/scenes.md" => reader.follow(&format!(
            "dive peer yard --load '{CHECKOUT}/extras/scenes/samples/everything.gltf' &
             dive export yard chair.glb"
        )),
        // The runner's writes need a peer that outlasts it.
        "docs/scripts.md" => reader.follow("dive peer lobby &"),
        "docs/streams.md" => reader.follow("ffmpeg -f lavfi -i sine=d=0.5 bell.wav"),
        // The viewer's own tests have the real one.
        "docs/viewer.md" => {
            reader.user.save("version", env!("CARGO_PKG_VERSION"));
            reader.follow("export DIVE_VIEWER=.");
        }
        _ => {}
    }
}

/// The effects that a page does not print.
fn check(reader: &mut Reader) {
    match reader.page {
        "docs/c.md" => {
            reader.follow("dive peer lobby &");
            let app = reader.start("./app");
            reader.eventually("dive ls lobby /room  # prints: shadow");
            reader.follow(
                "dive get lobby /room/ball position  # prints: [0.0,1.5,0.0]
                 dive set lobby /room/ball position [1,2,3]",
            );
            reader.eventually("dive get lobby /room/shadow position  # prints: [1.0,0.0,3.0]");
            reader.follow("dive rm lobby /room/ball");
            app.wait().output();
        }
        "docs/command.md" => reader.follow(
            "dive get lobby '/room/tall shelf/lamp' label  # prints: the rest of the line
             ls .local/share/man/man1  # prints: dive.1
             source <(dive completions bash) && complete -p dive  # prints: dive",
        ),
        "docs/motion.md" => {
            reader.eventually("dive where lobby /door  # prints: \"rotation\":[0.0,0.0,0.0,1.0]");
        }
        "docs/networking.md" => reader.follow("dive ls lobby  # prints: guest"),
        "docs/proxies.md" => reader.follow(
            "dive ls lobby  # prints: guest
             dive worlds cellar  # prints: cellar
             dive trust hub.example pki/authority.crt
             dive ls @hall.ticket /room  # prints: ball
             # On another machine, Bob's:
             XDG_CONFIG_HOME=$PWD/bob dive trust hub.example pki/bob.pem
             XDG_CONFIG_HOME=$PWD/bob dive ls vop://hub.example/hall  # fails: shut out",
        ),
        "docs/recordings.md" => {
            let socket =
                reader.user.server.run(|| std::net::UdpSocket::bind("127.0.0.1:9000")).unwrap();
            socket.set_read_timeout(Some(PATIENCE)).unwrap();
            let mut datagram = [0; 1_500];
            let len = socket.recv(&mut datagram).unwrap();
            assert!(String::from_utf8_lossy(&datagram[..len]).contains("/pose"));
            socket.send_to(b"/n\0\0,i\0\0\0\0\0\x07", "127.0.0.1:39539").unwrap();
            reader.eventually("dive get lobby /dancer n  # prints: 7");
            let head = [0.0, 100.0, 0.0, 0.0, 0.0, 0.0].map(f64::to_le_bytes);
            socket.send_to(head.as_flattened(), "127.0.0.1:4242").unwrap();
            reader.eventually("dive get lobby /me/head position  # prints: ,1.0,");
        }
        "docs/scenes.md" => reader.follow(
            "dive load yard lobby.glb
             dive ls yard /lobby/room  # prints: table",
        ),
        "docs/store.md" => {
            reader.kill();
            reader.follow(
                "dive peer lobby --store lobby.store &
                 dive ls lobby /room  # prints: ball",
            );
        }
        "docs/streams.md" => {
            let heard = fs::read(reader.user.home.path().join("heard.wav")).unwrap();
            let frames = heard[heard.len() - 96_000..].as_chunks::<4>().0;
            let level = |frame: &[u8; 4], at: usize| i16::from_le_bytes([frame[at], frame[at + 1]]);
            let [left, right] = [0, 2].map(|at| frames.iter().map(|f| level(f, at)).max().unwrap());
            assert!(left > 1_000 && left / 4 > right, "the bell is at the left: {left}, {right}");
        }
        "docs/tracker.md" => reader.follow("dive mk @lab.ticket /trackers"),
        _ => {}
    }
}

/// One program of all the blocks in a language. Each takes the place of a line that names it.
fn program(language: &str, frame: &str) -> String {
    blocks(language).fold(frame.into(), |program, block| {
        let mark = format!("// example: {}\n", block.place);
        assert!(program.contains(&mark), "the {language} program has no {mark}");
        program.replacen(&mark, &block.text, 1)
    })
}

#[test]
fn the_rust_examples_do_what_their_pages_say() {
    let mut reader = Reader::new("the Rust examples");
    reader.user.save("examples.rs", &program("rust", include_str!("examples.rs.in")));
    let built = DIVE.parent().unwrap().display();
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "-Dwarnings", &format!("-Ldependency={built}/deps")]);
    rustc.args(
        ["dive_core", "dive_std"].map(|name| format!("--extern={name}={built}/lib{name}.rlib")),
    );
    rustc
        .arg(reader.user.home.path().join("examples.rs"))
        .arg("--out-dir")
        .arg(reader.user.home.path());
    assert!(rustc.status().unwrap().success());

    reader.follow(
        "dive peer lobby &
         ./examples readme
         dive get lobby /room/ball position  # prints: [0.0,1.5,0.0]
         dive rm lobby /room
         exec ./examples host > printed
         cat printed  # prints: goals of
         cat printed  # prints: the wand is at 1.0
         dive get lobby /room/ball colour  # prints: red
         dive get lobby /room/ball goals  # prints: 1
         dive get lobby /trackers/wand position  # prints: [1.0,0.0,0.0]
         dive mk lobby /trackers/head
         dive set lobby /trackers/head led true
         ./examples tracker $(dive invite lobby)
         dive get lobby /trackers/head position  # prints: [1.0,2.0,3.0]",
    );
    reader.finish();
}
