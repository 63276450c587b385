//! What strangers have learnt by listening to the peer, and could never guess.

use std::collections::{BTreeMap, VecDeque};

use dive_core::wire::*;
use dive_core::{Destination, GroupId, Incarnation};

use crate::words::Stranger;

/// The latest few of something, newest first.
pub(crate) struct Recent<T>(VecDeque<T>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Recent<T> {
    fn note(&mut self, item: T) {
        self.0.truncate(7);
        self.0.push_front(item);
    }

    /// Most ages mean the newest, which is the likeliest to be of use.
    pub(crate) fn pick(&self, age: u8) -> Option<&T> {
        self.0.get(usize::from(age.saturating_sub(192)).checked_rem(self.0.len())?)
    }
}

#[derive(Default)]
pub(crate) struct Heard {
    /// The peer's latest header, which has the world's tag and the epoch's.
    pub(crate) header: Option<Header>,
    pub(crate) epoch: Epoch,
    pub(crate) cookies: BTreeMap<Stranger, Cookie>,
    pub(crate) groups: BTreeMap<GroupId, Talk>,
}

/// What the peer has said in one group.
#[derive(Default)]
pub(crate) struct Talk {
    pub(crate) next_update: u64,
    pub(crate) flush: u64,
    pub(crate) digest: Option<Digest>,
    pub(crate) pings: Recent<Ping>,
    pub(crate) probes: Recent<(Stranger, Probe)>,
    pub(crate) queries: Recent<(Stranger, Query, Vec<Section>)>,
    pub(crate) requests: Recent<(Incarnation, Extent)>,
    pub(crate) parcels: Recent<Fragment>,
    pub(crate) mails: Recent<Mail>,
    pub(crate) bodies: Recent<(Class, Vec<u8>)>,
}

impl Heard {
    pub(crate) fn note(&mut self, to: Destination, header: Header, body: &[u8]) {
        self.header = Some(header);
        let to = match to {
            Destination::Peer(address) => Stranger::at(address),
            Destination::Group(_) => Stranger::FIRST,
        };
        self.learn(to, header, Reader(body)).expect("the peer's datagrams are well formed");
    }

    fn learn(&mut self, to: Stranger, header: Header, mut body: Reader) -> Result<(), Malformed> {
        let talk = self.groups.entry(header.group).or_default();
        talk.bodies.note((header.class, body.0.into()));
        match header.class {
            Class::Update => talk.next_update = header.sequence + 1,
            Class::Request => {
                let Request { origin, missing } = body.take()?;
                missing.into_iter().for_each(|extent| talk.requests.note((origin, extent)));
            }
            Class::Digest => talk.digest = Some(body.take()?),
            Class::Query => {
                let (query, mut sections) = (body.take()?, Vec::new());
                Section::read_all(&mut body, |section| sections.push(section))?;
                talk.queries.note((to, query, sections));
            }
            Class::Fragment => talk.parcels.note(body.take()?),
            Class::Mail => talk.mails.note(body.take()?),
            Class::Flush => talk.flush = body.take::<Flush>()?.number,
            Class::Ping => talk.pings.note(body.take()?),
            Class::Hello | Class::Tick => self.epoch = body.take::<Standing>()?.epoch,
            Class::Probe => talk.probes.note((to, body.take()?)),
            Class::Answer => {
                let Answer { standing, cookie, .. } = body.take()?;
                self.epoch = standing.epoch;
                self.cookies.insert(to, cookie);
            }
            _ => {}
        }
        Ok(())
    }
}
