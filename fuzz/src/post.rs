//! Messages: those that the peer's application sends and takes, and those that strangers send it.

use arbitrary::Arbitrary;
use dive_core::wire::*;
use dive_core::{Duration, GroupId, Incarnation, Instant, Message, MessageId, Peer, WorldTime};

use crate::heard::{Heard, Talk};
use crate::message::{Body, ROOM, Span, body};
use crate::parcel::Delivery;
use crate::words::{Count, Group, Id, Name, Number, Seldom, Size, Stranger};

/// A message of a stranger's, or without one, of the peer's.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Reference(Option<Stranger>, u8);

impl Reference {
    fn of(self, peer: &Peer) -> MessageId {
        let sender = self.0.map_or(peer.incarnation(), Stranger::incarnation);
        MessageId { sender, nonce: (self.1 % 8).into() }
    }
}

#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Draft {
    to: Id,
    method: Name,
    size: Size,
    answers: Seldom<Reference>,
    dependency: Seldom<Reference>,
    time: Seldom<Number>,
    timeout: Number,
}

#[derive(Arbitrary, Debug)]
pub(crate) enum Errand {
    Send(Draft, Count),
    Say(Draft, Count),
    Listen(bool),
    /// Takes messages, and answers each.
    Read(Count),
}

impl Errand {
    pub(crate) fn apply(&self, peer: &mut Peer, now: Instant) {
        match *self {
            Self::Send(draft, count) | Self::Say(draft, count) => {
                let mut message = Message::new(draft.to.of(peer), &draft.method.text())
                    .with("k", draft.size.value());
                (message.answers, message.dependency) = draft.references(peer);
                message.time =
                    draft.time.0.map(|time| time.near_time(peer.world_time().unwrap_or_default()));
                message.timeout = Duration::from_micros(draft.timeout.near(1_000_000));
                let (mut messenger, is_said) = (peer.messenger(now), matches!(self, Self::Say(..)));
                // Refusing a message is no fault.
                (0..count.get()).all(|_| {
                    if is_said { messenger.say(&message) } else { messenger.send(&message) }.is_ok()
                });
            }
            Self::Listen(listening) => peer.messenger(now).set_listening(listening),
            Self::Read(count) => {
                for _ in 0..count.get() {
                    let has_one = peer.mailroom().has_messages();
                    let mut messenger = peer.messenger(now);
                    let received = messenger.next_message();
                    assert_eq!(
                        received.is_some(),
                        has_one,
                        "a message that was accepted does not read"
                    );
                    received.inspect(|received| _ = messenger.send(&received.reply()));
                    messenger.next_delivery();
                }
            }
        }
    }
}

impl Draft {
    fn references(self, peer: &Peer) -> (Option<MessageId>, Option<MessageId>) {
        (self.answers.0.map(|id| id.of(peer)), self.dependency.0.map(|id| id.of(peer)))
    }

    fn encode(self, peer: &Peer, nonce: u64, time: Option<WorldTime>) -> Vec<u8> {
        let ((answers, dependency), to, method) =
            (self.references(peer), self.to.of(peer), &*self.method.text());
        let (mut out, mut value) = (Vec::new(), Vec::new());
        out.put(&Letter {
            nonce,
            kind: "message",
            to,
            from: to,
            method,
            answers,
            dependency,
            time,
        });
        value.put(&(4u8, vec![0u8; self.size.bytes()]));
        out.put(&Param { key: "k", value: &value });
        out
    }
}

/// What a stranger sends about messages.
#[derive(Arbitrary, Debug)]
pub(crate) enum Posting {
    Mail {
        said: bool,
        first: u8,
        bounds: [Number; 3],
        draft: Option<Draft>,
        count: Count,
        follows: Seldom<(Option<Group>, u8)>,
        delivery: Delivery,
    },
    Receipt {
        age: u8,
        origin: Seldom<Stranger>,
        done: Number,
        refused: Seldom<Span>,
        missing: Vec<Span>,
    },
    Inquiry(Id),
    Owner(Id),
    Collect {
        turn: u8,
        last: Option<Reference>,
        busy: bool,
    },
}

impl Posting {
    pub(crate) fn bodies(
        &self,
        peer: &Peer,
        (heard, talk): (&Heard, &Talk),
        (cookie, time): (Cookie, WorldTime),
    ) -> Option<Vec<Body>> {
        let me = peer.incarnation();
        Some(vec![match *self {
            Self::Mail {
                said,
                first,
                bounds: [floor, settled, next],
                draft,
                count,
                follows,
                delivery,
            } => {
                let (first, count) = (u64::from(first % 32), u64::from(count.get()));
                let (floor, settled, next) =
                    (floor.near(0), settled.near(0), next.near(first + count));
                let mut bodies = vec![body(
                    Class::Mail,
                    &Mail { to: (!said).then_some(me), cookie, floor, settled, next, first },
                )];
                for nonce in first..first + count {
                    let piece =
                        piece(peer, (draft, follows.0), (nonce, time), delivery, &mut bodies);
                    if bodies[0].1.len() + piece.len() > ROOM || bodies.len() > 64 {
                        break;
                    }
                    bodies[0].1.extend(piece);
                }
                return Some(bodies);
            }
            Self::Receipt { age, origin, done, refused, ref missing } => {
                // Mail to one peer is always in the world's group.
                let mail =
                    talk.mails.pick(age).or(heard.groups.get(&GroupId::WORLD)?.mails.pick(age))?;
                let refused = refused.0.map(|span| (span.near(mail.settled, 1), Reason::NotOwner));
                let receipt = Receipt {
                    origin: origin.0.map_or(me, Stranger::incarnation),
                    cookie: mail.to.map(|_: Incarnation| mail.cookie),
                    latest: time,
                    done: done.near(if missing.is_empty() { mail.next } else { mail.settled }),
                    refused: refused.into_iter().collect(),
                    missing: missing.iter().take(8).map(|span| span.near(mail.first, 1)).collect(),
                };
                body(Class::Notice, &Notice::Receipt(receipt))
            }
            Self::Inquiry(id) => body(Class::Notice, &Notice::Inquiry(id.of(peer))),
            Self::Owner(id) => body(Class::Notice, &Notice::Owner(id.of(peer))),
            Self::Collect { turn, last, busy } => {
                let (turn, last) = ((turn % 4).into(), last.map(|id| id.of(peer)));
                body(Class::Delivery, &Collect { cookie, turn, last, ready: !busy })
            }
        }])
    }
}

/// Encodes a piece, and adds the fragments of one that is too large to `bodies`.
fn piece(
    peer: &Peer,
    (draft, follows): (Option<Draft>, Option<(Option<Group>, u8)>),
    (nonce, time): (u64, WorldTime),
    delivery: Delivery,
    bodies: &mut Vec<Body>,
) -> Vec<u8> {
    let Some(draft) = draft else {
        return body(Class::Mail, &Piece::Void).1;
    };
    let (due, expires) = (
        draft.time.0.map(|due| due.near_time(time)),
        time + Duration::from_micros(draft.timeout.near(1_000_000)),
    );
    let follows = follows.map(|(group, next)| {
        let lane =
            group.map_or(Lane::Peer(peer.incarnation()), |g| Lane::Group(g.of(peer).to_number()));
        Forerunner { lane, next: (next % 32).into(), expires }
    });
    let cover = Cover {
        expires,
        not_before: due.unwrap_or_default(),
        waits: true,
        follows: follows.into_iter().collect(),
        signed: None,
    };
    let mut letter = draft.encode(peer, nonce, due);
    if letter.len() < ROOM / 2 {
        return body(Class::Mail, &Piece::Whole(cover, &letter)).1;
    }
    let len = delivery.pad(&mut letter);
    bodies.extend(delivery.fragments(ParcelId::Letter(nonce), len, &letter));
    body(Class::Mail, &Piece::Parcel(cover, nonce, len)).1
}
