//! Today's tracker works with today's peer, and says just what the released one said when it is told
//! what that one was. So today's peer works with released firmware.
//!
//! To change what a tracker says, or when, first make this test run the released tracker's code.
//!
//! A line has the millisecond, `>` if the tracker sent the datagram or `<` if it got it, and the bytes.

use dive_core::proxy::{Admission, Proxy, ProxyConfig, Remote, Route, Side};
use dive_core::{
    Config, DVec3, Destination, Instant, MAX_DATAGRAM, Mailbox, MasterToken, Message, Peer, Pose,
    Precision, Quat, Scalar, Seed, TRACKER_DATAGRAM, Ticket, Uplink, Value, WorldKey,
};
use dive_tests::sim::{Host, SimTracker, address, ms};

use super::frozen;

const MASTER: MasterToken = MasterToken::from_bytes([3; 16]);
const PATH: &str = "/trackers/head";
const PEER: Host = 0;
const PROXY: Host = 1;
const BOARD: Host = 2;
/// The board starts once the others are up.
const LIFE: std::ops::Range<u32> = 3_000..5_000;

fn seed(name: &str) -> Seed {
    Seed::from_device(name.as_bytes(), 1).unwrap()
}

/// Runs the firmware. `network` takes what it sent in a millisecond, and gives what it gets next.
fn firmware(
    (ticket, via_proxy): (&Ticket, bool),
    mut network: impl FnMut(u32, Vec<Vec<u8>>) -> Vec<Vec<u8>>,
) -> Vec<String> {
    let (mut tracker, mut mailbox) = (SimTracker::new(), Mailbox::new());
    tracker.join(ticket, seed("board"), 1_000).unwrap();
    let mut uplink = via_proxy.then(|| Uplink::new(&tracker, ticket.token()).unwrap());
    let head = tracker.entity(PATH).unwrap();
    tracker.add_type(head, "sensor").unwrap();
    let [battery, led] =
        [tracker.property(head, "battery"), tracker.follow(head, "led")].map(Result::unwrap);

    let (mut transcript, mut methods) = (Vec::new(), Vec::new());
    for now in LIFE {
        let turned = Quat::from_xyzw(0.0, 0.6, 0.0, 0.8);
        match now - LIFE.start {
            100 => tracker.set_pose(now, head, Pose::new(DVec3::new(0.1, 1.5, -2.0), turned)),
            200 => tracker.set(now, battery, Scalar::Float(0.75)),
            600 => tracker.occlude(now, head),
            700 => {
                tracker.set_precision(Precision::TRACKER);
                tracker.set_position(now, head, DVec3::new(1.0, 2.0, 3.0))
            }
            _ => Ok(()),
        }
        .unwrap();
        let mut buffer = [0; TRACKER_DATAGRAM];
        let sent = Vec::from_iter(std::iter::from_fn(|| {
            let len = match &mut uplink {
                Some(uplink) => mailbox.transmit_via(uplink, &mut tracker, now, &mut buffer)?,
                None => mailbox.transmit(&mut tracker, now, &mut buffer)?.len,
            };
            Some(buffer[..len].to_vec())
        }));
        transcript.extend(sent.iter().map(|bytes| format!("{now} > {}", hex::encode(bytes))));
        for mut bytes in network(now, sent) {
            transcript.push(format!("{now} < {}", hex::encode(&bytes)));
            match &mut uplink {
                Some(uplink) => mailbox.receive_via(uplink, &mut tracker, now, &mut bytes),
                None => mailbox.receive(&mut tracker, now, address(PEER), &mut bytes),
            }
        }
        methods.extend(mailbox.take().map(|message| message.method.to_owned()));
    }
    assert_eq!(
        (tracker.get(led), &methods[..]),
        (Ok(Some(Scalar::Text("on"))), &["buzz".into()][..])
    );
    transcript
}

/// A peer, and the proxy that it calls if the board does.
struct Lab {
    peer: Peer,
    proxy: Option<Proxy>,
}

impl Lab {
    fn new(ticket: &Ticket, via_proxy: bool) -> Self {
        let (mut config, mut admission) = (Config::new(ticket.clone()), Admission::default());
        (config.proxies, config.multicast) = (vec![address(PROXY); via_proxy.into()], !via_proxy);
        admission.add_master(MASTER);
        let proxy = Proxy::new(ProxyConfig::new(admission), seed("proxy"), Instant::ZERO).unwrap();
        let peer = Peer::new(config, seed("peer"), Instant::ZERO).unwrap();
        let mut lab = Self { peer, proxy: via_proxy.then_some(proxy) };
        (0..LIFE.start).for_each(|now| _ = lab.turn(now, Vec::new()));
        lab
    }

    fn turn(&mut self, millis: u32, from_board: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let (Self { peer, proxy }, now) = (self, Instant::ZERO + ms(millis.into()));
        if millis == LIFE.start + 1_000 {
            let head = peer.world().find(PATH).unwrap().id();
            peer.edit(now).set_property(head, "led", &"on".into()).unwrap();
            peer.messenger(now).send(&Message::new(head, "buzz").with("ms", 20)).unwrap();
        }
        let (mut buffer, mut to_board) = ([0; MAX_DATAGRAM], Vec::new());
        let remote = |host| Remote { side: Side::Wide, address: address(host) };
        for mut bytes in from_board {
            match proxy {
                Some(proxy) => proxy.receive(now, remote(BOARD), &mut bytes),
                None => peer.receive(now, address(BOARD), &mut bytes),
            }
        }
        while let Some(sent) = peer.transmit(now, &mut buffer) {
            match proxy {
                Some(proxy) if sent.to == Destination::Peer(address(PROXY)) => {
                    proxy.receive(now, remote(PEER), &mut buffer[..sent.len])
                }
                _ => to_board.push(buffer[..sent.len].to_vec()),
            }
        }
        while let Some((route, len)) = proxy.as_mut().and_then(|it| it.transmit(now, &mut buffer)) {
            match route {
                Route::To(to) if to == remote(BOARD) => to_board.push(buffer[..len].to_vec()),
                Route::To(_) => peer.receive(now, address(PROXY), &mut buffer[..len]),
                Route::Channel(_) => {}
            }
        }
        to_board
    }
}

#[test]
fn released_firmware_works_with_this_peer() {
    let sealed = Ticket::sealed("lobby", WorldKey::from_bytes([7; 16])).unwrap();
    for (name, ticket, via_proxy) in [
        ("tracker-open.txt", Ticket::open("lobby").unwrap(), false),
        ("tracker-sealed.txt", sealed.clone(), false),
        ("tracker-by-proxy.txt", sealed.with_token_of(MASTER), true),
    ] {
        let mut lab = Lab::new(&ticket, via_proxy);
        let today = firmware((&ticket, via_proxy), |now, sent| lab.turn(now, sent));
        let head = lab.peer.world().find(PATH).unwrap();
        assert!(head.position().distance(DVec3::new(1.0, 2.0, 3.0)) < 1e-4, "{name}");
        assert_eq!(head.rotation().to_array(), [0.0, 0.6, 0.0, 0.8], "{name}");
        assert!(head.has_type("sensor") && head.property("battery") == Some(Value::Float(0.75)));

        let released = frozen(name, &today);
        let replayed = firmware((&ticket, via_proxy), |now, _| {
            let prefix = format!("{now} < ");
            let told = released.iter().filter_map(|line| line.strip_prefix(&prefix));
            told.map(|digits| hex::decode(digits).unwrap()).collect()
        });
        let difference = replayed.iter().zip(&released).find(|(ours, theirs)| ours != theirs);
        assert_eq!((difference, replayed.len()), (None, released.len()), "{name}");
    }
}
