//! The relay, seen from plain sockets.

use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use dive_std::Relay;

/// A socket that the relay knows, since it has spoken.
fn client(relay: &Relay) -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let patience = Some(Duration::from_secs(10));
    socket.set_read_timeout(patience).unwrap();
    socket.send_to(b"hello", relay.address()).unwrap();
    socket
}

fn expect(socket: &UdpSocket, expected: &[u8]) -> SocketAddr {
    let mut buffer = [0; 16];
    let (len, from) = socket.recv_from(&mut buffer).unwrap();
    assert_eq!(&buffer[..len], expected);
    from
}

fn await_deliveries(relay: &Relay, count: u64) {
    let start = Instant::now();
    while relay.forwarded() + relay.dropped() < count {
        assert!(start.elapsed() < Duration::from_secs(10));
        std::thread::yield_now();
    }
}

#[test]
fn the_main_port_reaches_the_others_and_an_alias_reaches_one() {
    let relay = Relay::start(0.0, 1).unwrap();
    let [a, b, c] = [(); 3].map(|()| client(&relay));
    let b_alias = expect(&a, b"hello");
    let c_alias = expect(&a, b"hello");
    assert_eq!(expect(&b, b"hello"), c_alias);

    b.send_to(b"to c", c_alias).unwrap();
    assert_eq!(expect(&c, b"to c"), b_alias);
    // Had the private datagram leaked, or a greeting come back, it would be read first.
    c.send_to(b"to all", relay.address()).unwrap();
    expect(&a, b"to all");
    expect(&b, b"to all");
}

#[test]
fn the_seed_decides_what_is_lost() {
    let losses = |seed| {
        let relay = Relay::start(0.3, seed).unwrap();
        let (_listener, sender) = (client(&relay), client(&relay));
        let running_total = (2..=1000).map(|count| {
            sender.send_to(b"", relay.address()).unwrap();
            await_deliveries(&relay, count);
            relay.dropped()
        });
        running_total.collect::<Vec<_>>()
    };
    let first = losses(7);
    assert!((250..350).contains(first.last().unwrap()));
    assert_eq!(first, losses(7));
    assert_ne!(first, losses(8));
}

#[test]
fn loss_must_be_a_probability() {
    for loss in [-0.1, 20.0, f32::NAN] {
        let message = Relay::start(loss, 1).unwrap_err().to_string();
        assert!(message.starts_with("loss must be between 0 and 1"));
    }
}
