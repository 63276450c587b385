//! What strangers send. Left alone, each field is what the peer expects; the input bends it.

use std::collections::BTreeMap;

use arbitrary::Arbitrary;
use dive_core::wire::*;
use dive_core::{GroupId, Incarnation, Instant, Peer, WorldTime};
use serde::Serialize;

use crate::heard::{Heard, Talk};
use crate::parcel::{Delivery, Part, write_parts};
use crate::post::Posting;
use crate::records::{Listener, Records};
use crate::tracking::{Asked, Enlistment, Granting};
use crate::words::{Group, Id, Number, Seldom, Stranger};

/// What a body may take, with room to spare for its fixed part.
pub(crate) const ROOM: usize = MAX_DATAGRAM - Header::MAX_LEN - 40;

/// Where a message has an `age`, it answers one of the peer's recent datagrams.
#[derive(Arbitrary, Debug)]
pub(crate) enum Message<'a> {
    Update(Records<'a>),
    Beacon {
        next: Number,
    },
    Request {
        origin: Option<Stranger>,
        missing: Vec<Span>,
    },
    Repair {
        thinned: bool,
        age: u8,
        covers: Span,
        time: Option<Number>,
        records: Records<'a>,
    },
    Digest {
        cutoff: Number,
        fingerprint: Number,
        doublings: u8,
        crowd: u8,
    },
    Query {
        number: Number,
        cookie: Number,
        cutoff: Number,
        mutual: bool,
        parts: Vec<Part>,
    },
    Reply {
        age: u8,
        parts: Vec<Part>,
        records: Records<'a>,
        delivery: Delivery,
    },
    /// An update that announces a parcel, and then its fragments.
    Parcel {
        number: Number,
        records: Records<'a>,
        delivery: Delivery,
    },
    Want {
        age: u8,
        missing: Vec<Span>,
    },
    Flush {
        number: Number,
        first: Option<Number>,
        next: Number,
        stored: bool,
    },
    Confirm {
        origin: Option<Stranger>,
        number: Number,
    },
    Ping {
        sent: Number,
        /// The peer, someone else, or nobody.
        asked: Option<Option<Stranger>>,
    },
    Pong {
        age: u8,
        origin: Seldom<Stranger>,
        sent: Number,
        bytes: Number,
        held: Number,
    },
    Lease {
        since: Number,
        next: Number,
        count: Number,
    },
    Refresh {
        owner: Option<Option<Stranger>>,
    },
    Seek,
    Hello(Stance),
    Tick(Stance),
    Probe,
    Answer {
        age: u8,
        time: Number,
        stance: Stance,
        crowd: u8,
    },
    Report(Records<'a>),
    Hail,
    Enlist(Enlistment),
    Grant(Granting<'a>),
    Grab(bool, Vec<(Id, u8, Number)>),
    Post(Posting),
    /// The peer's own words, back from someone else, perhaps with one byte changed.
    Echo {
        age: u8,
        damage: Option<(u8, u8)>,
    },
}

#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Span(Number, Number);

impl Span {
    pub(crate) fn near(self, start: u64, len: u32) -> Extent {
        Extent { start: self.0.near(start), len: self.1.near(len.into()) as u32 }
    }
}

#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Stance {
    epoch: Number,
    follower: bool,
    leaving: bool,
}

impl Stance {
    fn standing(self, heard: &Heard) -> Standing {
        let epoch = Epoch(self.epoch.near(heard.epoch.0.max(1)));
        Standing { epoch, keeper: !self.follower, serving: !self.leaving }
    }
}

pub(crate) type Body = (Class, Vec<u8>);

pub(crate) fn body(class: Class, fields: &impl Serialize) -> Body {
    let mut bytes = Vec::new();
    bytes.put(fields);
    (class, bytes)
}

/// A message, and how its headers stray from the right ones.
#[derive(Arbitrary, Debug)]
pub(crate) struct Letter<'a> {
    from: Stranger,
    group: Group,
    sequence: Number,
    time: Number,
    message: Message<'a>,
}

impl Letter<'_> {
    pub(crate) fn probe(from: Stranger) -> Self {
        let (sequence, time) = (Number::EXPECTED, Number::EXPECTED);
        Self { from, group: Group::WORLD, sequence, time, message: Message::Probe }
    }

    pub(crate) fn post(from: Stranger, group: Group, posting: Posting) -> Self {
        Self { group, message: Message::Post(posting), ..Self::probe(from) }
    }

    pub(crate) fn answer(group: Group) -> Self {
        let stance = Stance { epoch: Number::EXPECTED, follower: true, leaving: false };
        let message = Message::Answer { age: 0, time: Number::EXPECTED, stance, crowd: 0 };
        Self { group, message, ..Self::probe(Stranger::FIRST) }
    }
}

/// Everyone whom the script plays.
#[derive(Default)]
pub(crate) struct Strangers {
    pub(crate) heard: Heard,
    /// Each one's next number, for its updates in each group and for the rest.
    sequences: BTreeMap<(Stranger, Option<GroupId>), u64>,
}

impl Strangers {
    /// The datagrams of a letter and their sender, unless it answers something never said.
    pub(crate) fn post(
        &mut self,
        letter: &Letter<'_>,
        place_in_crowd: u64,
        peer: &Peer,
    ) -> Option<(Stranger, Vec<Vec<u8>>)> {
        let latest = self.heard.header?;
        let time = letter.time.near_time(peer.world_time().unwrap_or(latest.time));
        let (group, silence) = (letter.group.of(peer), Talk::default());
        let talk = self.heard.groups.get(&group).unwrap_or(&silence);
        let asked = match letter.message {
            Message::Reply { age, .. } => talk.queries.pick(age)?.0,
            Message::Answer { age, .. } => talk.probes.pick(age)?.0,
            _ => letter.from,
        };
        let from = asked.in_crowd(place_in_crowd);
        let bodies = self.bodies(&letter.message, from, (group, talk), time, peer)?;
        let datagrams = bodies.into_iter().map(|(class, body)| {
            let stream = (class == Class::Update).then_some(group);
            let next = self.sequences.entry((from, stream)).or_default();
            let sequence = letter.sequence.near(*next) % (1 << 48);
            *next = (*next).max(sequence + 1);
            let sender = from.incarnation();
            let header = Header { class, group, sender, sequence, time, ..latest };
            [&header.to_bytes()[..], &body].concat()
        });
        Some((from, datagrams.collect()))
    }

    fn bodies(
        &self,
        message: &Message<'_>,
        from: Stranger,
        (group, talk): (GroupId, &Talk),
        time: WorldTime,
        peer: &Peer,
    ) -> Option<Vec<Body>> {
        let (heard, sender) = (&self.heard, from.incarnation());
        let next_update = self.sequences.get(&(from, Some(group))).copied().unwrap_or(0);
        let or_peer = |who: Option<Stranger>| who.map_or(peer.incarnation(), Stranger::incarnation);
        let known_cookie = heard.cookies.get(&from).map_or(0, |cookie| cookie.0);
        let to = Listener { peer, epoch_tag: heard.header?.epoch_tag };
        let mut out = Vec::new();
        Some(vec![match *message {
            Message::Update(ref records) | Message::Report(ref records) => {
                records.write(to, Origin { sender, time }, ROOM, &mut out);
                (if let Message::Update(_) = message { Class::Update } else { Class::Report }, out)
            }
            Message::Beacon { next } => {
                body(Class::Beacon, &Beacon { next: next.near(next_update) })
            }
            Message::Request { origin, ref missing } => {
                let last = origin.map_or(talk.next_update, |_| next_update).saturating_sub(1);
                let missing = extents(missing, last, 1);
                body(Class::Request, &Request { origin: or_peer(origin), missing })
            }
            Message::Repair { age, thinned, covers, time: coded, ref records } => {
                let unasked = (peer.incarnation(), Extent { start: 0, len: 1 });
                let (origin, asked): (Incarnation, _) =
                    *talk.requests.pick(age).unwrap_or(&unasked);
                let covers = covers.near(asked.start, asked.len);
                let coded = coded.map(|coded| coded.near_time(time));
                let remains = match coded {
                    Some(time) => Remains::Winners { covers, time, thinned },
                    None if thinned => Remains::Beaten([covers, asked].into()),
                    None => Remains::Forgotten(covers),
                };
                out.put(&Repair { origin, remains });
                let origin = Origin { sender: origin, time: coded.unwrap_or(time) };
                records.write(to, origin, ROOM, &mut out);
                (Class::Repair, out)
            }
            Message::Digest { cutoff, fingerprint, doublings, crowd } => {
                let like = talk.digest.as_ref().map_or((time, 0), |d| (d.cutoff, d.fingerprint));
                let (cutoff, fingerprint) = (cutoff.near_time(like.0), fingerprint.near(like.1));
                body(Class::Digest, &Digest { cutoff, fingerprint, doublings, crowd: Crowd(crowd) })
            }
            Message::Query { number, cookie, cutoff, mutual, ref parts } => {
                let cookie = Cookie(cookie.near(known_cookie));
                let (number, cutoff) = (number.near(0), cutoff.near_time(time));
                out.put(&Query { number, cookie, cutoff, mutual });
                write_parts(parts, 0..u128::MAX, &mut out);
                (Class::Query, out)
            }
            Message::Reply { age, ref parts, ref records, delivery } => {
                let (_, query, asked) = talk.queries.pick(age)?;
                write_parts(parts, asked.first()?.range.clone(), &mut out);
                records.write(to, Origin::of_parcel(sender), MAX_INFLATED * 2, &mut out);
                let len = delivery.pad(&mut out);
                return Some(delivery.fragments(ParcelId::Reply(query.number), len, &out));
            }
            Message::Parcel { number, ref records, delivery } => {
                records.write(to, Origin::of_parcel(sender), MAX_INFLATED * 2, &mut out);
                let (number, len) = (number.near(0), delivery.pad(&mut out));
                let mut update = Vec::new();
                RecordWriter::new(&mut update, ROOM, Origin { sender, time })
                    .record(&Record::Parcel { number, len })
                    .expect("an announcement fits");
                let mut bodies = vec![(Class::Update, update)];
                bodies.extend(delivery.fragments(ParcelId::Announced(number), len, &out));
                return Some(bodies);
            }
            Message::Want { age, ref missing } => {
                let Fragment { parcel, len, .. } = *talk.parcels.pick(age)?;
                let missing = extents(missing, 0, len);
                body(Class::Want, &Want { origin: peer.incarnation(), parcel, missing })
            }
            Message::Flush { number, first, next, stored } => {
                let (first, next) = (first.map(|first| first.near(0)), next.near(next_update));
                body(Class::Flush, &Flush { number: number.near(0), first, next, stored })
            }
            Message::Confirm { origin, number } => {
                let number = number.near(origin.map_or(talk.flush, |_| 0));
                body(Class::Confirm, &Confirm { origin: or_peer(origin), number })
            }
            Message::Ping { sent, asked } => {
                let (sent, asked) = (Instant::from_micros(sent.near(0)), asked.map(or_peer));
                body(Class::Ping, &Ping { sent, bytes: 0, asked })
            }
            Message::Pong { age, origin, sent, bytes, held } => {
                let ping = talk.pings.pick(age)?;
                let sent = Instant::from_micros(sent.near(ping.sent.as_micros()));
                let (bytes, held) = (bytes.near(ping.bytes), held.near(0) as u32);
                body(Class::Pong, &Pong { origin: or_peer(origin.0), sent, bytes, held })
            }
            Message::Lease { since, next, count } => {
                let (since, next) = (since.near(0), next.near(next_update));
                body(Class::Lease, &Lease { since, next, count: count.near(1) as u32 })
            }
            Message::Refresh { owner } => {
                body(Class::Refresh, &Refresh { owner: owner.map(or_peer) })
            }
            Message::Seek => (Class::Seek, out),
            Message::Hello(stance) => body(Class::Hello, &stance.standing(heard)),
            Message::Tick(stance) => body(Class::Tick, &stance.standing(heard)),
            Message::Probe => body(Class::Probe, &Probe { nonce: 0 }),
            Message::Answer { age, time: whole, stance, crowd } => {
                let (nonce, time) = (talk.probes.pick(age)?.1.nonce, whole.near_time(time));
                let (standing, cookie, crowd) = (stance.standing(heard), Cookie(0), Crowd(crowd));
                body(
                    Class::Answer,
                    &Answer {
                        nonce,
                        time,
                        standing,
                        cookie,
                        crowd,
                        owners: u32::from(crowd.0 % 3),
                    },
                )
            }
            Message::Hail => body(Class::Hail, &Probe { nonce: 0 }),
            Message::Enlist(ref enlistment) => enlistment.body(known_cookie),
            Message::Grant(ref grant) => grant.body(peer.incarnation(), Asked::default(), time),
            Message::Post(ref posting) => {
                return posting.bodies(peer, (heard, talk), (Cookie(known_cookie), time));
            }
            Message::Grab(is_duty, ref grips) => {
                out.put(&if is_duty { GripKind::Duty } else { GripKind::Grab });
                for &(id, stage, since) in grips.iter().take((ROOM - 1) / Grip::MAX_LEN) {
                    let stage =
                        [Stage::Held, Stage::Asking, Stage::Released][usize::from(stage % 3)];
                    out.put(&Grip { id: id.of(peer), stage, since: since.near_time(time) });
                }
                (Class::Grab, out)
            }
            Message::Echo { age, damage } => {
                let (class, mut bytes) = talk.bodies.pick(age)?.clone();
                if let Some((at, flip)) = damage
                    && let Some(at) = usize::from(at).checked_rem(bytes.len())
                {
                    bytes[at] ^= flip;
                }
                (class, bytes)
            }
        }])
    }
}

fn extents(spans: &[Span], start: u64, len: u32) -> Extents {
    spans.iter().take(Extents::new().capacity()).map(|span| span.near(start, len)).collect()
}
