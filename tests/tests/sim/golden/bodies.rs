//! One of each body that the recorded sessions may lack, with every field a different number. A
//! line has its name and its bytes.

use dive_core::wire::*;
use dive_core::{EntityId, GroupId, Identity, Incarnation, Instant, MessageId, WorldTime};

use super::frozen;

const PEER: Incarnation = Incarnation(0x0102_0304_0506_0708);
const COOKIE: Cookie = Cookie(0x1112_1314_1516_1718);
const ID: EntityId = EntityId::new(0x6122_2324_2526_2728, 300);
const TIME: WorldTime = WorldTime::from_micros(2_000_000);
const EXTENT: Extent = Extent { start: 400, len: 5 };
const SIGNATURE: Signature = Signature([[6; 32], [7; 32]]);

macro_rules! lines {
    ($($name:literal: $body:expr,)*) => {
        vec![$({
            let mut bytes = Vec::new();
            bytes.put(&$body);
            format!("{} {}", $name, hex::encode(bytes))
        }),*]
    };
}

fn repairing() -> Vec<String> {
    let missing = || Extents::from_iter([EXTENT]);
    let repair = |remains| Repair { origin: PEER, remains };
    let want = |parcel| Want { origin: PEER, parcel, missing: missing() };
    let sent = Instant::from_micros(1_000);
    lines! {
        "request": Request { origin: PEER, missing: missing() },
        "winners": repair(Remains::Winners { covers: EXTENT, time: TIME, thinned: true }),
        "beaten": repair(Remains::Beaten(missing())),
        "forgotten": repair(Remains::Forgotten(EXTENT)),
        "wants": [ParcelId::Announced(1), ParcelId::Reply(2), ParcelId::Letter(3)].map(want),
        "flush": Flush { number: 1, first: Some(2), next: 3, stored: true },
        "confirm": Confirm { origin: PEER, number: 1 },
        "ping": Ping { sent, bytes: 2, asked: Some(PEER) },
        "pong": Pong { origin: PEER, sent, bytes: 2, held: 3 },
        "lease": Lease { since: 1, next: 2, count: 3 },
        "refresh": Refresh { owner: Some(PEER) },
        "partial": Answer::PARTIAL,
        "grips": (GripKind::Duty, [Stage::Released, Stage::Asking, Stage::Held]),
    }
}

fn mailing() -> Vec<String> {
    let follow = |lane| Forerunner { lane, next: 2, expires: TIME };
    let cover = Cover {
        expires: TIME,
        not_before: WorldTime::from_micros(1),
        waits: true,
        follows: [Lane::Peer(PEER), Lane::Group(3)].into_iter().map(follow).collect(),
        signed: Some(Signed { identity: Identity::from_bytes([5; 32]), signature: SIGNATURE }),
    };
    let reasons = [Reason::Lapsed, Reason::NotOwner, Reason::TooLarge];
    let receipt = Receipt {
        origin: PEER,
        cookie: Some(COOKIE),
        latest: TIME,
        done: 1,
        refused: reasons.into_iter().map(|reason| (EXTENT, reason)).collect(),
        missing: Extents::from_iter([EXTENT]),
    };
    let last = Some(MessageId { sender: PEER, nonce: 2 });
    lines! {
        "mail": Mail { to: Some(PEER), cookie: COOKIE, floor: 1, settled: 2, next: 4, first: 3 },
        "pieces": (Piece::Void, Piece::Parcel(cover, 8, 9)),
        "receipt": Notice::Receipt(receipt),
        "owners": (Notice::Inquiry(ID), Notice::Owner(ID)),
        "keepers": (Notice::Challenge(ID, 1), Notice::Keeper(ID, SIGNATURE)),
        "collect": Collect { cookie: COOKIE, turn: 1, last, ready: true },
    }
}

fn proxying() -> Vec<String> {
    let world = WorldTag(0x3132_3334);
    let place = Place { id: PEER, root: Incarnation(1), beat: 2, hops: 3, is_child: true };
    let mut greeting = Greeting::new(Role::Link, COOKIE, 1_200);
    (greeting.held, greeting.place) = (4, Some(place));
    greeting.heard.extend([Ssrc(5)]);
    let topic = Topic::new(world, GroupId::named("room"));
    let page = Page { start: Topic(0), end: Topic::END, wanted: [topic].into_iter().collect() };
    lines! {
        "roles": [Role::Client(world), Role::Islander(world), Role::Link, Role::IslandLink],
        "greetings": (Signal::Call(greeting.clone()), Signal::Reply(greeting)),
        "refusals": [Refusal::Token, Refusal::Full].map(Signal::Refusal),
        "wishes": Signal::Wishes(page),
        "island": Signal::Beacon(PEER, [6; 8]),
        "mark": Mark { is_echo: true, sent: 1, at: 2 },
    }
}

fn classes() -> String {
    use Class::*;
    let classes =
        [Request, Want, Flush, Confirm, Ping, Pong, Lease, Refresh, Retired, Seek, Notice, Video];
    format!("classes {}", hex::encode(classes.map(|class| class as u8)))
}

#[test]
fn bodies_are_written_as_they_were_released() {
    let today = [repairing(), mailing(), proxying(), vec![classes()]].concat();
    assert_eq!(today, frozen("bodies.txt", &today));
}
