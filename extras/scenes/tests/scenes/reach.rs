//! What a scene can and cannot get at.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use super::*;

fn with_image(uri: &str) -> String {
    json!({"asset": {"version": "2.0"}, "images": [{"uri": uri}]}).to_string()
}

fn image(scene: &Scene) -> Value {
    Place::of(scene).get("/s/assets/images/image0", "data")
}

/// Answers each request, for as long as the tests run, and returns the server's origin.
fn serve(answer: impl Fn(&str, &mut TcpStream) -> std::io::Result<()> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().take(100).flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let _ = answer(head[0].split(' ').nth(1).unwrap(), &mut stream);
        }
    });
    origin
}

fn reply(stream: &mut TcpStream, status: &str, body: &str) -> std::io::Result<()> {
    let len = body.len();
    write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len}\r\n\r\n{body}")
}

#[test]
#[cfg(unix)]
fn a_file_reaches_only_its_own_folder() {
    use std::os::unix::fs::symlink;

    let files =
        [("secret", &b"s"[..]), ("in/t/a b%.png", b"a"), ("in/.key", b"k"), ("in2/secret", b"s")];
    let folder = folder(&files);
    let at = |name: &str| folder.path().join(name);
    for (target, link) in
        [("../secret", "in/link"), ("..", "in/up"), ("t", "in/same"), (".key", "in/key")]
    {
        symlink(target, at(link)).unwrap();
    }
    let open_as = |name, text: String| fs::write(at(name), text).map(|()| open(at(name))).unwrap();
    for uri in ["t/a%20b%25.png", "./t/a b%.png", "x/../t\\a b%.png", "same/A B%.PNG"] {
        assert_eq!(
            image(&open_as("in/s.gltf", with_image(uri)).unwrap()),
            b"a"[..].into(),
            "{uri}"
        );
    }
    assert_eq!(
        image(&open(format!("file://{}", at("in/s.gltf").display())).unwrap()),
        b"a"[..].into()
    );

    let secret = at("secret").display().to_string();
    let (url, escaped) = (format!("file://{secret}"), secret.replace('/', "%2F"));
    let plain = [
        "../secret",
        "..\\secret",
        "t/../../secret",
        "../in2/secret",
        "link",
        "LINK",
        "up/secret",
        ".key",
        "key",
        &secret,
        &url,
    ];
    for name in plain.into_iter().chain(["%2e%2e%2fsecret", &escaped]) {
        assert_refused(open_as("in/s.gltf", with_image(name)), ErrorKind::Outside, "cannot");
    }
    for name in plain {
        for key in ["load", "k.file"] {
            let outcome = open_as("in/s.toml", format!("['/a']\n{key} = '{name}'"));
            assert_refused(outcome, ErrorKind::Outside, "line 2");
        }
        let model = open_as("in/s.obj", format!("mtllib {name}\nv 0 0 0")).unwrap();
        assert!(model.warnings()[0].contains("cannot"), "{:?}", model.warnings());
        assert!(!Place::of(&model).at("/s").keys().any(|key| key.starts_with("file:")));
    }
    let warnings = open_as("in/s.gltf", with_image("t")).unwrap().warnings().concat();
    assert!(warnings.contains("not a regular file"), "{warnings}");
}

#[test]
fn a_file_cannot_bring_a_key_beside_it_into_the_world() {
    let digits = "0123456789abcdef".repeat(2);
    let ticket = format!("# ours\r\n{}\r\n", dive_core::Ticket::open("attic").unwrap());
    let token = format!("dive-token:{digits}");
    let files = [
        ("attic.ticket", ticket.as_bytes()),
        ("tokens", token.as_bytes()),
        ("pki/alice.pem", b"-----BEGIN PRIVATE KEY-----\n"),
        ("attic.store/world.redb", b"redb"),
        ("Library/dive/user.key", digits.as_bytes()),
    ];
    let folder = folder(&files);
    for (name, _) in files {
        let scene = folder.path().join("s.gltf");
        fs::write(&scene, with_image(name)).unwrap();
        assert_refused(open(scene), ErrorKind::Outside, "holds a key");
    }
}

#[test]
fn a_url_reaches_only_its_own_server() {
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    other.set_nonblocking(true).unwrap();
    let elsewhere = format!("//{}/a.png", other.local_addr().unwrap());
    let local = folder(&[("a.png", b"local")]);
    let path = local.path().join("a.png").display().to_string();
    let uris = [
        "../t/a b.png?v=1".into(),
        path.clone(),
        format!("file://{path}"),
        format!("http:{elsewhere}"),
        elsewhere.clone(),
        elsewhere.replace('/', "\\"),
        "/away".into(),
    ];
    let origin = serve(move |path, stream| match path {
        "/old/s.gltf" => reply(stream, "302 Found\r\nLocation: ../0/s.gltf", ""),
        "/away" => reply(stream, &format!("302 Found\r\nLocation: http:{elsewhere}"), ""),
        "/loop" => reply(stream, "302 Found\r\nLocation: /loop", ""),
        "/t/a%20b.png?v=1" => reply(stream, "200 OK", "served"),
        _ => match path.strip_suffix("/s.gltf").and_then(|at| at[1..].parse::<usize>().ok()) {
            Some(at) => reply(stream, "200 OK", &with_image(&uris[at])),
            None => reply(stream, "404 Not Found", ""),
        },
    });
    let get = |path: &str| open(format!("{origin}{path}"));
    assert_eq!(image(&get("/old/s.gltf").unwrap()), b"served"[..].into());
    assert!(get("/1/s.gltf").unwrap().warnings()[0].contains("404"));
    for at in 2..7 {
        assert_refused(get(&format!("/{at}/s.gltf")), ErrorKind::Outside, "own server");
    }
    assert_refused(get("/away"), ErrorKind::Outside, "redirected");
    assert_refused(get("/loop"), ErrorKind::File, "too many");
    assert!(other.accept().is_err(), "the other server was called");

    let error = open(origin.replace("//", "//me:hush@") + "/none?token=hush").unwrap_err();
    assert_eq!(error.to_string(), format!("{origin}/none: the server says 404 Not Found"));
}

#[test]
fn a_download_has_limits_and_must_be_whole() {
    let origin = serve(|path, stream| {
        let (len, piece, pause) = match path {
            "/claims" => ("Content-Length: 99999999999\r\n", 0, 0),
            "/cut" => return write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n['/a']"),
            "/floods" => ("", 1 << 16, 0),
            _ => ("", 1, 20),
        };
        write!(stream, "HTTP/1.1 200 OK\r\n{len}\r\n")?;
        (0..3_000).try_for_each(|_| {
            thread::sleep(Duration::from_millis(pause));
            stream.write_all(&vec![b' '; piece])
        })
    });
    let get = |path: &str, time| Scene::open(format!("{origin}{path}"), Limits::new(1 << 20, time));
    assert_refused(get("/claims", Duration::MAX), ErrorKind::TooLarge, "limit of 1 MiB");
    assert_refused(get("/floods", Duration::MAX), ErrorKind::TooLarge, "limit of 1 MiB");
    assert_refused(get("/cut", Duration::MAX), ErrorKind::File, "/cut");
    assert_refused(
        get("/drips", Duration::from_millis(300)),
        ErrorKind::TimedOut,
        "limit of 300ms",
    );
}
