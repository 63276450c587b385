//! The server on 127.0.0.1, with a native peer in a page's place and a relay in multicast's.

use std::io::{self, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};
use std::{fs, thread};

use dive_core::wire::unbundle;
use dive_core::{Address, MAX_DATAGRAM, Seed};
use dive_std::{Config, Host, Options, Peer, Relay, Ticket, WorldKey};
use dive_view::{Error, Files, Viewer, with_token};
use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};

const PATIENCE: Duration = Duration::from_secs(60);

struct Lab {
    viewer: Viewer,
    host: Host,
    relay: Relay,
}

fn ticket() -> Ticket {
    Ticket::sealed("lobby", WorldKey::from_bytes(*b"sixteen randoms!")).unwrap()
}

impl Lab {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("index.html"), "the page").unwrap();
        fs::write(folder.path().join("version"), env!("CARGO_PKG_VERSION")).unwrap();
        fs::write(folder.path().join("notes.txt"), "private").unwrap();
        let mut viewer =
            Viewer::listen("127.0.0.1:0", Files::read(folder.path()).unwrap()).unwrap();
        let relay = Relay::start(0.0, 1).unwrap();
        let options = Options::relay(relay.address());
        let host = Host::join(with_token(ticket()).unwrap(), options.clone()).unwrap();
        viewer.open(&host, &options).unwrap();
        Self { viewer, host, relay }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.viewer.local_address()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// Sends a request, in which `@` stands for the page's path.
    fn request(&self, line: &str, rest: &str) -> TcpStream {
        let (url, host) = (self.viewer.url(), self.viewer.local_address());
        let line = line.replace('@', url.strip_prefix(&format!("http://{host}")).unwrap());
        let mut stream = self.connect();
        let request = format!("{line} HTTP/1.1\r\nHost: {host}\r\nOrigin: http://{host}\r\n{rest}");
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    fn ask(&self, line: &str, rest: &str) -> String {
        io::read_to_string(self.request(line, rest)).unwrap()
    }

    fn socket(&self) -> Option<WebSocket<TcpStream>> {
        let url = self.viewer.url().replace("http", "ws") + "worlds/0";
        let mut request = url.into_client_request().unwrap();
        let origin = format!("http://{}", self.viewer.local_address());
        request.headers_mut().insert("origin", origin.parse().unwrap());
        Some(tungstenite::client(request, self.connect()).ok()?.0)
    }
}

#[test]
fn a_page_shares_a_world_with_an_island_whose_ticket_has_no_token() {
    let mut lab = Lab::new();
    let mut other =
        Host::start(Config::new(ticket()), Options::relay(lab.relay.address())).unwrap();
    other.edit().ensure_path("/from-island").unwrap();

    let (mut socket, proxy, began) = (lab.socket().unwrap(), Address([1; 24]), Instant::now());
    let now = || dive_core::Instant::ZERO + began.elapsed().into();
    let mut config = Config::new(socket.read().unwrap().to_text().unwrap().parse().unwrap());
    (config.proxies, config.multicast) = (vec![proxy], false);
    let mut page = Peer::new(config, Seed::from_device(b"page", 1).unwrap(), now()).unwrap();
    page.edit(now()).ensure_path("/from-page").unwrap();

    while page.world().find("/from-island").and(other.world().find("/from-page")).is_none() {
        assert!(began.elapsed() < PATIENCE);
        let mut frame = [0; MAX_DATAGRAM];
        while let Some(transmit) = page.transmit(now(), &mut frame) {
            let len = (transmit.len as u16).to_be_bytes();
            socket.send(Message::binary([&len, &frame[..transmit.len]].concat())).unwrap();
        }
        let mut batch = Vec::from(socket.read().unwrap().into_data());
        let mut rest = &mut batch[..];
        while let Some(frame) = unbundle(&mut rest) {
            page.receive(now(), proxy, frame.unwrap());
        }
        other.poll(Duration::ZERO).unwrap();
        lab.host.poll(Duration::ZERO).unwrap();
        lab.viewer.attend(&mut lab.host).unwrap();
    }
    other.abandon();
    lab.host.abandon();
}

#[test]
fn it_serves_only_the_viewer_and_only_with_the_secret() {
    let lab = Lab::new();
    let page = lab.ask("GET @", "\r\n");
    assert!(page.ends_with("the page") && page.contains("Policy: default-src 'none'"), "{page}");
    for (line, rest, status) in [
        ("GET /", "\r\n", 403),
        ("GET /index.html", "\r\n", 403),
        ("GET @notes.txt", "\r\n", 404),
        ("GET @../index.html", "\r\n", 404),
        ("GET @worlds/1", "\r\n", 404),
        ("GET @worlds/0", "\r\n", 400),
        ("POST @worlds/0", "Content-Length: 2\r\n\r\n{}", 400),
        ("POST @worlds/0", "Content-Length: 18446744073709551615\r\n\r\n", 413),
    ] {
        let response = lab.ask(line, rest);
        assert!(response.starts_with(&format!("HTTP/1.1 {status}")), "{line}: {response}");
    }
    lab.host.abandon();
}

#[test]
fn pages_and_their_messages_are_limited() {
    let lab = Lab::new();
    let mut sockets = Vec::from_iter((0..100).map_while(|_| lab.socket()));
    assert_eq!(sockets.len(), 64);
    // The server may hang up before all of it has been sent.
    let _ = sockets[0].send(Message::binary(vec![0; 1 << 20]));
    let began = Instant::now();
    while lab.socket().is_none() {
        assert!(began.elapsed() < Duration::from_secs(20), "the sender has kept its place");
        thread::sleep(Duration::from_millis(10));
    }
    lab.host.abandon();
}

#[test]
fn a_viewer_that_is_missing_or_of_another_version_names_the_command_that_installs_it() {
    let folder = tempfile::tempdir().unwrap();
    let missing = Files::read(folder.path()).err().unwrap();
    fs::write(folder.path().join("version"), "0.0.9\n").unwrap();
    let old = Files::read(folder.path()).err().unwrap();
    assert!(matches!(missing, Error::NotInstalled(_)) && old.to_string().contains("\"0.0.9\""));
    for text in [missing.to_string(), old.to_string()] {
        assert!(text.contains("&& node ") && text.contains("build.js"), "{text}");
    }
}

#[test]
fn a_crossing_is_given_up_when_asked() {
    let mut lab = Lab::new();
    let body =
        r#"{"world": "attic", "via": [], "open": true, "allowOpen": true, "allowEmpty": true}"#;
    let rest = format!("Content-Length: {}\r\n\r\n{body}", body.len());
    let stream = lab.request("POST @worlds/0", &rest);
    let (began, mut was_asked) = (Instant::now(), false);
    while !was_asked {
        assert!(began.elapsed() < PATIENCE);
        lab.host.poll(Duration::from_millis(10)).unwrap();
        let goes_on = || {
            was_asked = true;
            false
        };
        lab.viewer.attend_while(&mut lab.host, goes_on).unwrap();
    }
    let response = io::read_to_string(stream).unwrap();
    assert!(response.contains(r#"{"error":"#), "{response}");
    lab.host.abandon();
}
