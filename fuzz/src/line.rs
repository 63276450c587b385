//! A serial line, as the fuzzer writes it: frames, damage and noise, into a decoder and a bridge.

use arbitrary::Arbitrary;
use dive_core::serial::{Bridge, Decoder, MAX_FRAME, Route, encode};
use dive_core::wire::*;
use dive_core::{Duration, Incarnation, Instant, Ticket, Tracker, WorldTime};

use crate::message::body;
use crate::script::until_the_end;
use crate::words::{Bytes, Size};

const SPONSOR: Incarnation = Incarnation(1);
const EPOCH: Epoch = Epoch(1);

/// All that reaches a bridge.
#[derive(Arbitrary, Debug)]
pub struct Line<'a> {
    #[arbitrary(with = until_the_end)]
    pieces: Vec<Piece<'a>>,
}

#[derive(Arbitrary, Debug)]
enum Piece<'a> {
    Noise(Bytes<'a>),
    Run(u8, Size),
    Frame(Content<'a>),
    /// A frame with one byte changed, or cut short there.
    Damaged(Content<'a>, u16, Option<u8>),
    /// From the sponsor's side.
    Reply(Content<'a>),
    Wait(u16),
}

/// Perhaps a header of some class, then any bytes, then a run of one.
#[derive(Arbitrary, Debug)]
struct Content<'a>(Option<u8>, Bytes<'a>, u8, u8);

impl Content<'_> {
    fn bytes(&self, like: Header) -> Vec<u8> {
        use Class::*;
        let class = self
            .0
            .map(|n| [Report, Hail, Enlist, Answer, Grant, Delivery, Update][usize::from(n % 7)]);
        let header = class.map(|class| Header { class, ..like }.to_bytes()).unwrap_or_default();
        [&header, self.1.0, &vec![self.2; self.3.into()]].concat()
    }
}

impl Line<'_> {
    /// Plays the line, and panics if a whole frame is missed or anything else gets through.
    pub fn run(&self) {
        let (ticket, mut now) = (Ticket::open("fuzz").expect("a plain name"), Instant::ZERO);
        let up = header(&ticket);
        let down = Header { sender: SPONSOR, ..up };
        let mut bridge = Bridge::new(&ticket, SPONSOR, 115_200.try_into().expect("not zero"), now);
        bridge.receive_reply(now, &answer(down)).expect("an honest answer");
        let (mut decoder, mut buffer) = (Decoder::new(), [0; MAX_FRAME]);

        for piece in &self.pieces {
            let (mut stream, mut whole) = (Vec::new(), None);
            match *piece {
                Piece::Noise(bytes) => stream.extend(bytes.0),
                Piece::Run(byte, size) => stream.resize(size.bytes().min(2_000), byte),
                Piece::Frame(ref content) => {
                    let datagram = content.bytes(up);
                    whole = Some(datagram.clone())
                        .filter(|d| (1..=TRACKER_DATAGRAM).contains(&d.len()));
                    stream.extend(encode(&datagram, &mut buffer).unwrap_or_default());
                }
                Piece::Damaged(ref content, at, byte) => {
                    stream.extend(encode(&content.bytes(up), &mut buffer).unwrap_or(&[0]));
                    let at = usize::from(at) % stream.len();
                    match byte {
                        Some(byte) => stream[at] = byte,
                        None => stream.truncate(at),
                    }
                }
                Piece::Reply(ref content) => _ = bridge.receive_reply(now, &content.bytes(down)),
                Piece::Wait(millis) => now += Duration::from_millis(millis.into()),
            }
            let mut found = None;
            for byte in stream {
                found = decoder.push(byte).map(|datagram| datagram.to_vec());
                if let Some((route, datagram)) = bridge.receive_byte(now, byte) {
                    assert_eq!(found.as_deref(), Some(datagram));
                    let class = Header::read(datagram).expect("a header").class;
                    let is_call = matches!(class, Class::Hail | Class::Enlist | Class::Delivery);
                    assert!(if route == Route::Sponsor { is_call } else { class == Class::Report });
                }
            }
            assert!(whole.is_none() || found == whole, "a whole frame was missed");
            bridge.transmit(now, &mut buffer);
            assert!(bridge.deadline().is_none_or(|at| at > now), "the bridge would spin");
            bridge.condition(now);
        }
    }
}

/// A tracker's header, on the sponsor's clock.
fn header(ticket: &Ticket) -> Header {
    let (mut tracker, mut hail) = (Tracker::<1, 0>::new(), [0; TRACKER_DATAGRAM]);
    let seed = dive_core::Seed::from_device(b"fuzz", 1).expect("a device id");
    tracker.join(ticket, seed, 1_000).and(tracker.entity("a")).expect("plain settings");
    tracker.transmit(0, &mut hail).expect("a tracker starts by hailing");
    Header { epoch_tag: EPOCH.tag(), ..Header::read(&hail).expect("a hail") }
}

fn answer(like: Header) -> Vec<u8> {
    let standing = Standing { epoch: EPOCH, keeper: true, serving: true };
    let (time, cookie, crowd) = (WorldTime::ZERO, Cookie(0), Crowd(0));
    let (class, bytes) =
        body(Class::Answer, &Answer { nonce: 0, time, standing, cookie, crowd, owners: 0 });
    [&Header { class, ..like }.to_bytes()[..], &bytes].concat()
}
