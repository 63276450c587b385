//! Today's peer joins a released one, and follows all that it does. The world is open, so that the
//! recorded answers can be given today's nonces.
//!
//! A line has a datagram's class, and its bytes.

use dive_core::wire::{Buffer, Digest, Fragment, Header, ParcelId, Query, Reader};
use dive_core::{
    Bounds, Config, Grab, Instant, MAX_DATAGRAM, Medium, Message, Peer, Precision, RtpHeader, Seed,
    Status, StreamFormat, Ticket, Url, Vec3,
};
use dive_tests::sim::{address, key_of};

use super::frozen;
use crate::*;

const POSE: Pose = Pose::new(DVec3::new(0.1, 1.5, -2.0), Quat::from_xyzw(0.0, 0.6, 0.0, 0.8));
const URL: &str = "vop://far.example/lobby/door";
const RTP: RtpHeader = RtpHeader { marker: true, sequence: 7, timestamp: 960, ssrc: 9 };

fn config() -> Config {
    Config::new(Ticket::open("lobby").unwrap())
}

fn joiner(now: Instant) -> Peer {
    let mut peer = Peer::new(config(), Seed::from_device(b"joiner", 1).unwrap(), now).unwrap();
    peer.messenger(now).set_listening(true);
    peer.streams(now).listen(Medium::Audio, true);
    peer
}

fn every_value() -> Value {
    let scalars = [
        true.into(),
        Value::Int(-3),
        Value::Float(0.25),
        "é".repeat(700).into(),
        Value::Bytes(vec![0, 255]),
    ];
    Value::Map([("list".into(), Value::List(scalars.into()))].into())
}

/// Writes a register of every kind under `/name`.
fn furnish(peer: &mut Peer, now: Instant, name: &str) -> Result<(), dive_core::Error> {
    let mut editor = peer.edit(now);
    let room = editor.ensure(EntityId::ROOT, name)?;
    editor.set_group(room, "room", Some(Bounds::new(DVec3::ZERO, DVec3::ONE)))?;
    let [ball, hand, gone] =
        ["ball", "hand", "gone"].map(|name| editor.create(room, name).unwrap());
    editor.set_pose(ball, POSE)?;
    editor.set_scale(ball, Vec3::splat(2.0))?;
    editor.add_type(ball, "toy")?;
    editor.set_property(ball, "all", &every_value())?;
    editor.link(ball, "held by", hand)?;
    editor.link(ball, "far", Url::parse(URL).unwrap())?;
    editor.destroy(gone)?;
    let [door, tomb] = ["door", "tomb"].map(|name| editor.create_guarded(room, name).unwrap());
    editor.set_pose(door, POSE)?;
    editor.destroy(tomb)?;
    editor.set_precision(Precision::TRACKER);
    editor.set_pose(hand, POSE)?;
    editor.set_precision(Precision::EXACT);
    Ok(())
}

fn assert_furnished(peer: &Peer, name: &str) {
    let room = peer.world().root().child(name).unwrap();
    let [ball, hand, door] = Vec::from_iter(room.children()).try_into().unwrap();
    assert_eq!([ball, hand, door].map(|it| it.name()), ["ball", "hand", "door"]);
    assert_eq!(
        (ball.pose(), ball.scale(), ball.group()),
        (POSE, Vec3::splat(2.0), GroupId::named("room"))
    );
    assert!(ball.has_type("toy") && ball.property("all") == Some(every_value()));
    let links = Vec::from_iter(ball.links().map(|link| (link.name(), link.target().to_string())));
    assert_eq!(links, [("held by", hand.id().to_string()), ("far", URL.into())]);
    assert!(hand.position().distance(POSE.position) < 1e-4);
    assert!(hand.rotation().abs_diff_eq(POSE.rotation, 1e-3));
    assert_eq!((door.pose(), door.guardian()), (POSE, Some(key_of(1).identity())));
}

fn sent_by(peer: &mut Peer, now: Instant) -> Vec<Vec<u8>> {
    let mut buffer = [0; MAX_DATAGRAM];
    std::iter::from_fn(|| peer.transmit(now, &mut buffer).map(|it| buffer[..it.len].to_vec()))
        .collect()
}

fn parts(datagram: &[u8]) -> (Header, Reader<'_>) {
    let header = Header::read(datagram).unwrap();
    (header, Reader(&datagram[header.size()..]))
}

/// What a peer sends from the time that another joins it.
fn todays_session() -> Vec<String> {
    let mut host =
        Peer::new(config(), Seed::from_device(b"host", 1).unwrap(), Instant::ZERO).unwrap();
    host.set_identity(key_of(1));
    let (mut guest, mut session) = (None, Vec::new());
    for millis in 0..12_000 {
        let now = Instant::ZERO + ms(millis);
        match millis {
            2_000 => furnish(&mut host, now, "before").unwrap(),
            3_000 => guest = Some(joiner(now)),
            5_000 => furnish(&mut host, now, "after").unwrap(),
            11_000 => {
                let avatar = host.edit(now).create_ephemeral(EntityId::ROOT, "avatar").unwrap();
                let ball = host.world().find("/after/ball").unwrap().id();
                host.edit(now).own(ball).unwrap();
                host.messenger(now).say(&Message::new(avatar, "hello").with("n", 1)).unwrap();
                let format = StreamFormat::audio("opus", 48_000, 2);
                host.streams(now).send(avatar, &format, RTP, b"sound").unwrap();
            }
            _ => {}
        }
        for mut bytes in sent_by(&mut host, now) {
            if let Some(guest) = &mut guest {
                session.push(format!("{:?} {}", parts(&bytes).0.class, hex::encode(&bytes)));
                guest.receive(now, address(0), &mut bytes);
            }
        }
        for mut bytes in guest.iter_mut().flat_map(|guest| sent_by(guest, now)) {
            host.receive(now, address(1), &mut bytes);
        }
    }
    session
}

/// The recorded datagram, fitted to `question` if it is of a kind that answers that.
fn as_answer(recorded: &[u8], question: &[u8]) -> Option<Vec<u8>> {
    let ((mut header, mut body), (asked, mut fields)) = (parts(recorded), parts(question));
    header.recipient = header.recipient.map(|_| asked.sender.into());
    let mut answer = header.to_bytes().to_vec();
    match (asked.class, header.class) {
        _ if asked.group != header.group => return None,
        (Class::Seek, Class::Hello) => {}
        (Class::Probe, Class::Answer) => {
            answer.extend(&fields.0[..8]);
            body.0 = &body.0[8..];
        }
        (Class::Query, Class::Fragment) if header.recipient.is_some() => {
            let parcel = ParcelId::Reply(fields.take::<Query>().unwrap().number);
            answer.put(&Fragment { parcel, ..body.take().unwrap() });
        }
        _ => return None,
    }
    Some([&answer, body.0].concat())
}

fn last_fingerprints(datagrams: &[Vec<u8>]) -> [u64; 2] {
    [GroupId::WORLD, GroupId::named("room")].map(|group| {
        let is_digest =
            |(header, _): &(Header, _)| (header.class, header.group) == (Class::Digest, group);
        let (_, mut body) = datagrams.iter().map(|bytes| parts(bytes)).rfind(is_digest).unwrap();
        body.take::<Digest>().unwrap().fingerprint
    })
}

fn join_and_follow(session: &[String]) {
    let bytes_in = |line: &String| hex::decode(line.split_once(' ').unwrap().1).unwrap();
    let session = Vec::from_iter(session.iter().map(bytes_in));
    let is_answer = |header: Header| header.recipient.is_some() || header.class == Class::Hello;
    let (mut answers, mut news): (Vec<_>, Vec<_>) =
        session.iter().cloned().partition(|it| is_answer(parts(it).0));
    let (mut peer, mut own, mut now) = (joiner(Instant::ZERO), Vec::new(), Instant::ZERO);
    while !news.is_empty() {
        now += ms(1);
        assert!(now < Instant::ZERO + secs(20), "it never took the recorded clock");
        for question in sent_by(&mut peer, now) {
            let first = answers
                .iter()
                .enumerate()
                .find_map(|(at, it)| Some((at, as_answer(it, &question)?)));
            if let Some((at, mut answer)) = first {
                answers.remove(at);
                peer.receive(now, address(0), &mut answer);
            }
        }
        let time = peer.world_time();
        for mut bytes in news.extract_if(.., |bytes| Some(parts(bytes).0.time) <= time) {
            peer.receive(now, address(0), &mut bytes);
        }
    }
    assert_eq!(peer.status(), Status::CaughtUp);
    ["before", "after"].into_iter().for_each(|name| assert_furnished(&peer, name));
    let avatar = peer.world().find("/avatar").unwrap().id();
    assert!(matches!(peer.world().find("/after/ball").unwrap().grab(), Grab::Theirs(_)));
    let said = peer.messenger(now).next_message().unwrap();
    assert_eq!((&*said.message.method, said.identity), ("hello", Some(key_of(1).identity())));
    let packet = peer.streams(now).next_packet().unwrap();
    assert_eq!((packet.entity, packet.header, &packet.payload[..]), (avatar, RTP, &b"sound"[..]));

    // Peers that hashed one state differently would pull from each other for ever.
    (0..3_000).for_each(|step| own.extend(sent_by(&mut peer, now + ms(20 * step))));
    assert_eq!(last_fingerprints(&own), last_fingerprints(&session));
}

#[test]
fn this_peer_joins_and_follows_a_released_one() {
    let today = todays_session();
    join_and_follow(&today);
    join_and_follow(&frozen("peer.txt", &today));
}
