//! Other programs' poses: recordings, and the datagrams of OSC, VMC and opentrack.

use std::sync::LazyLock;

use dive_bridges::{Dialect, Inlet, Outlet, Refusal, Source};
use dive_recordings::{Convention, Format, Player, Recording};
use dive_std::{Host, Options, Relay, WorldTime};

use crate::loner::{assert_finite, config};
use crate::sample::{Edited, accepted, within};

const TUM: &[u8] = b"# a walk\n0.00 1.0 0.5 1.6 0 0 0 1\n0.01 1.1 0.5 1.6 0 0.6 0 0.8\n";
const CSV: &[u8] = b"sep=;\n\"Time (ms)\";Pos X;pos_y;z [mm];qw;qx;qy;qz;note\r\n\
    10;0,5;1;2;1;0;0;0;\"a;b\"\r\n20;1,5e1;1;2;0;1;0;0;\r\n";
const STAMPED: &[u8] = b"%time,field.header.stamp,x,y,z\n\
    1403636579763555584,1403636579763555584,1,2,3\n1403636579813555456,1403636579813555456,1,2,4\n";
const TREE: &[u8] = b"time,entity,parent,name,x,y,z,qx,qy,qz,qw,sx,sy,sz,state
0,1,0,left%20hand,0,1,0,0,0,0,1,1,1,1,valid
0,2,1,cup,1,0,0,0,0,0,1,1,2,1,occluded
0,3,2,lid,1,0,0,0,0,0,1,1,2,1,valid
1,2,0,mug,1,8,0,0,0,0,1,1,1,1,valid
2,1,0,left%20hand,0,1,0,0,0,0,1,1,1,1,gone
";
const BVH: &[u8] = b"HIERARCHY\nROOT Hips\n{\nOFFSET 1 2 3
CHANNELS 4 Zposition Xposition Zrotation Xrotation\nJOINT Left Arm\n{\nOFFSET 0.5 0 0
CHANNELS 1 Yrotation\nEnd Site\n{\nOFFSET 0 7 0\n}\n}\n}
MOTION\nFrames: 2\nFrame Time: 0.25\n30 10 0 0 0\n31.5 11 0 90 45\n";

const CONVENTION: &str = "unreal,wxyz";

#[derive(Clone, Copy)]
enum Kind {
    File(Format),
    Osc,
    Opentrack,
}

/// Whatever is accepted must leave every entity at a finite pose.
pub fn read_motion(input: &Edited) {
    static BUNDLES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| [plain_bundle(), vmc_bundle()]);
    let head = [1.0, 2.0, 3.0, 40.0, 50.0, 60.0].map(f64::to_le_bytes);
    let (kind, bytes) = input.of(&[
        (Kind::File(Format::Tum), TUM),
        (Kind::File(Format::Csv), CSV),
        (Kind::File(Format::Csv), STAMPED),
        (Kind::File(Format::Csv), TREE),
        (Kind::File(Format::Bvh), BVH),
        (Kind::Osc, &BUNDLES[0]),
        (Kind::Osc, &BUNDLES[1]),
        (Kind::Opentrack, head.as_flattened()),
    ]);
    let convention: Convention = CONVENTION.parse().expect("a name and an order");
    let is_accepted = match kind {
        Kind::File(format) => play(&bytes, format, &convention).is_some(),
        Kind::Osc => bridge(&bytes, Source::Osc(convention)).is_empty(),
        Kind::Opentrack => bridge(&bytes, Source::Opentrack).is_empty(),
    };
    assert!(is_accepted || !input.is_sound());
}

/// It is never polled, so it sends nothing.
fn host() -> Host {
    static RELAY: LazyLock<Relay> = LazyLock::new(|| Relay::start(0.0, 0).expect("loopback"));
    Host::start(config(), Options::relay(RELAY.address())).expect("a socket")
}

fn play(bytes: &[u8], format: Format, convention: &Convention) -> Option<()> {
    let recording = accepted(within(200, bytes.len(), || Recording::parse(bytes, format)))?;
    check(&recording);
    accepted(recording.clone().convert(convention)).inspect(check);
    let (mut host, frames) = (host(), recording.frames().len());
    if let Some(mut player) = accepted(Player::new(recording, &mut host, "/at")) {
        player.speed = f64::INFINITY;
        for _ in 0..frames {
            if accepted(player.advance(&mut host)).flatten().is_none() {
                break;
            }
        }
    }
    assert_finite(host.world(), WorldTime::ZERO);
    host.abandon();
    Some(())
}

/// What `Recording` promises.
fn check(recording: &Recording) {
    assert!(recording.frames().len() > 0 && recording.frames().map(|it| it.time).is_sorted());
    assert!(recording.tracks().iter().zip(0..).all(|(track, index)| track.parent < Some(index)));
    for frame in recording.frames() {
        for (sample, track) in frame.samples().zip(recording.tracks()) {
            let has = (sample.position.is_some(), sample.rotation.is_some());
            assert_eq!(has, (track.moves, track.turns));
        }
        for sample in frame.samples().chain(frame.changes().iter().map(|change| change.sample)) {
            assert!(sample.position.is_none_or(|position| position.is_finite()), "{sample:?}");
            let is_usable = |q: dive_std::Quat| q.is_finite() && q.to_array() != [0.0; 4];
            assert!(sample.rotation.is_none_or(is_usable), "{sample:?}");
        }
    }
}

/// What an outlet makes of the result must be OSC again.
fn bridge(datagram: &[u8], source: Source) -> Vec<Refusal> {
    let mut host = host();
    let mut inlet = Inlet::new(source, "/at");
    let refusals = within(1_000, datagram.len(), || inlet.receive(datagram, &mut host));
    assert_finite(host.world(), WorldTime::ZERO);
    assert!(host.world().root().children().all(|child| child.name() == "at"));
    for dialect in [Dialect::Plain(Convention::default()), Dialect::Vmc] {
        let mut back = Inlet::new(Source::Osc(Convention::default()), "/back");
        for datagram in
            Outlet::new(&mut host, "/at", dialect).next_frame(&mut host).into_iter().flatten()
        {
            let refusals = back.receive(&datagram, &mut host);
            assert!(!refusals.iter().any(|it| matches!(it, Refusal::NotOsc(_))), "{refusals:?}");
        }
    }
    host.abandon();
    refusals
}

fn padded(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0; 4][text.len() % 4..]].concat()
}

fn message(address: &str, tags: &str, arguments: &[&[u8]]) -> Vec<u8> {
    [padded(address), padded(tags), arguments.concat()].concat()
}

fn bundle(parts: &[Vec<u8>]) -> Vec<u8> {
    let sized =
        parts.iter().flat_map(|part| [&(part.len() as u32).to_be_bytes(), &part[..]].concat());
    b"#bundle\0\0\0\0\0\0\0\0\x01".iter().copied().chain(sized).collect()
}

fn pose() -> Vec<u8> {
    [1.0, 2.0, 3.0, 0.0, 0.6, 0.0, 0.8].map(f32::to_be_bytes).concat()
}

fn plain_bundle() -> Vec<u8> {
    let (one, pose) = (1_f64.to_be_bytes(), pose());
    let mixed: [&[u8]; 6] =
        [b"\0\0\0\x07", b"ab\0\0", b"\0\0\0\x01x\0\0\0", &one, &one, &pose[..8]];
    bundle(&[
        message("/a/b%20c/pose", ",fffffff", &[&pose]),
        message("/a/position", ",ddh", &[&one, &one, &one]),
        bundle(&[message("/a/scale", ",fff", &[&pose[..12]]), message("/a/ring", ",", &[])]),
        message("/a/key", ",i[sb[T]]dtrm", &mixed),
    ])
}

fn vmc_bundle() -> Vec<u8> {
    let placed = |address, name| message(address, ",sfffffff", &[&padded(name), &pose()]);
    bundle(&[
        placed("/VMC/Ext/Root/Pos", "root"),
        placed("/VMC/Ext/Bone/Pos", "LeftRingDistal"),
        placed("/VMC/Ext/Tra/Pos/Local", "human://WAIST"),
        message("/VMC/Ext/Blend/Val", ",sf", &[&padded("Joy"), &pose()[..4]]),
    ])
}
