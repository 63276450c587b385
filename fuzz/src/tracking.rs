//! What trackers and sponsors say to each other, as the input bends it.

use arbitrary::Arbitrary;
use dive_core::wire::*;
use dive_core::{Incarnation, WorldTime};

use crate::message::{Body, body};
use crate::words::{Bytes, Name, Number, Seldom};

/// A path of one to four steps.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Path(Name, [Seldom<Name>; 2], Option<Name>);

impl Path {
    pub(crate) fn text(self) -> String {
        let steps = [Some(self.0), self.1[0].0, self.1[1].0, self.2].into_iter().flatten();
        steps.map(|name| format!("/{}", name.text())).collect()
    }
}

#[derive(Arbitrary, Debug)]
pub(crate) struct Enlistment {
    cookie: Number,
    sent: Number,
    entity: u8,
    path: Path,
    /// Each is a property unless it has another kind, and may be followed.
    keys: Vec<(Seldom<u8>, Option<Name>, bool)>,
}

impl Enlistment {
    pub(crate) fn body(&self, cookie: u64) -> Body {
        let (cookie, sent) = (Cookie(self.cookie.near(cookie)), self.sent.near(0) as u32);
        let enlist = Enlist { cookie, sent, entity: self.entity, path: &self.path.text() };
        let (class, mut bytes) = body(Class::Enlist, &enlist);
        for &(kind, name, followed) in &self.keys {
            let kind = kind.0.map_or(RegisterKind::PROPERTY, |kind| RegisterKind(kind % 8));
            let name = &name.map_or_else(String::new, Name::text);
            bytes.put(&Enlisted { key: Key { kind, name }, followed });
        }
        (class, bytes)
    }
}

/// The enlistment that a grant should answer.
#[derive(Clone, Copy, Default)]
pub(crate) struct Asked {
    pub(crate) sent: u32,
    pub(crate) entity: u8,
    pub(crate) keys: usize,
}

#[derive(Arbitrary, Debug)]
pub(crate) struct Granting<'a> {
    tracker: Number,
    sent: Option<Number>,
    entity: Number,
    /// Whether it is refused or pending, if it is not placed.
    unplaced: Seldom<bool>,
    id: [Number; 2],
    group: Number,
    posed: Number,
    count: Number,
    /// The keys take these by turns.
    keys: [(Number, Told<'a>); 2],
}

#[derive(Arbitrary, Debug)]
enum Told<'a> {
    Nothing,
    /// Among these are a truth value and a small number.
    Short(u8, Option<u8>),
    Raw(Bytes<'a>),
}

impl Granting<'_> {
    pub(crate) fn body(&self, tracker: Incarnation, asked: Asked, time: WorldTime) -> Body {
        let placing = match self.unplaced.0 {
            Some(true) => Placing::Refused,
            Some(false) => Placing::Pending,
            None => Placing::At {
                creator: self.id[0].near(1 << 63),
                counter: self.id[1].near(asked.entity.into()) as u32,
                group: self.group.near(0),
                posed: self.posed.near_time(time),
            },
        };
        let grant = Grant {
            tracker: Incarnation(self.tracker.near(tracker.0)),
            sent: self.sent.map(|sent| sent.near(asked.sent.into()) as u32),
            entity: self.entity.near(asked.entity.into()) as u8,
            placing,
        };
        let (class, mut bytes) = body(Class::Grant, &grant);
        let count = self.count.near(asked.keys as u64) as usize % 32;
        for (stamp, told) in self.keys.iter().cycle().take(count) {
            let value: Option<Vec<u8>> = match *told {
                Told::Nothing => None,
                Told::Short(tag, rest) => Some([tag % 16].into_iter().chain(rest).collect()),
                Told::Raw(raw) => Some(raw.0.into()),
            };
            bytes.put(&Granted { time: stamp.near_time(time), value: value.as_deref() });
        }
        (class, bytes)
    }
}
