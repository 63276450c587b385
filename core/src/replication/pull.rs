//! Fetching whatever one other peer holds and this one lacks, by narrowing ranges that differ.
//!
//! A late joiner is the extreme case, in which everything differs.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::Replica;
use super::apply::apply;
use super::donor::{CHUNK, LEAF, lacks_much};
use crate::transport::{Envelope, Source, Transport};
use crate::wire::{
    Buffer, Class, Cookie, Fragment, MAX_PARCEL, Malformed, Origin, ParcelId, Query, Reader,
    Section, Summary, Want,
};
use crate::world::{EVERYTHING, Survey, World};
use crate::{Address, DropReason, Duration, GroupId, Incarnation, Instant, WorldTime};

/// How many queries may be unanswered at once.
const WINDOW: usize = 8;
/// As many as are sure to fit the smallest datagram.
pub(super) const SECTIONS_PER_QUERY: usize = 8;
/// Honest narrowing goes depth first and never nears this.
const MAX_PENDING: usize = 4_096;
const FEW_PENDING: usize = 32;
const DONOR_SILENCE: Duration = Duration::from_secs(2);

/// A peer that has answered a probe.
#[derive(Clone, Copy, Debug)]
pub(super) struct Donor {
    pub(super) peer: Incarnation,
    pub(super) address: Address,
    pub(super) cookie: Cookie,
    pub(super) round_trip: Duration,
    /// Whether it knows that it lacks some of the group.
    pub(super) is_partial: bool,
}

/// What a pull is for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Errand {
    pub(super) cutoff: WorldTime,
    /// Whether the donor should pull in turn if the replicas differ.
    pub(super) mutual: bool,
    /// The donor's flush that the pull will answer.
    pub(super) flush: Option<u64>,
    /// The donor's fingerprint at the cut-off, if it has told it.
    pub(super) fingerprint: Option<u64>,
}

impl Errand {
    /// A pull of everything up to `cutoff`, for no other purpose.
    pub(super) fn up_to(cutoff: WorldTime) -> Self {
        Self { cutoff, mutual: false, flush: None, fingerprint: None }
    }

    /// Whether the replica has come to agree with the donor's by other means.
    pub(super) fn is_moot(&self, world: &mut World, group: GroupId) -> bool {
        let mut survey = Survey::new(world, group, self.cutoff);
        self.fingerprint.is_some_and(|theirs| survey.digest() == theirs)
    }
}

struct Asked {
    number: u64,
    sections: Vec<Section>,
    due: Instant,
    tries: u8,
}

pub(super) struct Pull {
    group: GroupId,
    pub(super) donor: Donor,
    pub(super) errand: Errand,
    /// Whether it has changed the replica.
    pub(super) brought_news: bool,
    /// How many donors in a row have been lost without a reply.
    pub(super) fruitless: u8,
    /// The donor's sections that differ from ours and have not been asked about, by their start.
    pending: BTreeMap<u128, Section>,
    asked: Vec<Asked>,
    heard: Instant,
}

impl Pull {
    pub(super) fn new(now: Instant, group: GroupId, donor: Donor, errand: Errand) -> Self {
        let (range, summary) = (EVERYTHING, Summary::default());
        Self {
            group,
            donor,
            errand,
            brought_news: false,
            fruitless: 0,
            pending: [(0, Section { range, summary })].into(),
            asked: Vec::new(),
            heard: now,
        }
    }

    /// Carries on from another donor, keeping all that has arrived.
    pub(super) fn resume(&mut self, now: Instant, donor: Donor) {
        let unanswered = self.asked.drain(..).flat_map(|asked| asked.sections);
        self.pending.extend(unanswered.map(|section| (section.range.start, section)));
        (self.donor, self.heard, self.fruitless) = (donor, now, self.fruitless + 1);
    }

    pub(super) fn is_done(&self) -> bool {
        self.pending.is_empty() && self.asked.is_empty()
    }

    pub(super) fn has_lost_donor(&self, now: Instant) -> bool {
        now >= self.give_up_at()
    }

    /// Whether a fragment belongs to a reply that is awaited. If so the donor is alive.
    fn claims(&mut self, now: Instant, source: &Source, number: u64) -> bool {
        let from_donor = (source.peer, source.address) == (self.donor.peer, self.donor.address);
        let awaited = from_donor && self.asked.iter().any(|asked| asked.number == number);
        if awaited {
            self.heard = now;
        }
        awaited
    }

    /// Takes in part of a reply. An error other than a dropped fragment ends the pull.
    pub(super) fn on_fragment(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        source: &Source,
        (fragment, bytes): (Fragment, &[u8]),
    ) -> Result<(), DropReason> {
        let Fragment { parcel: id @ ParcelId::Reply(number), len, .. } = fragment else {
            return Err(DropReason::Unwanted);
        };
        if !self.claims(net.now, source, number) {
            net.incoming.abandon(source.peer, id);
            return Err(DropReason::Unwanted);
        }
        if len == 0 || len as usize > MAX_PARCEL {
            return Err(DropReason::Malformed);
        }
        if !net.incoming.expects(source.peer, id) {
            replica.expect(net, (source, self.group), (id, len), None)?;
        }
        let Some(parcel) =
            net.incoming.on_fragment(net.now, (source, self.group), &fragment, bytes)?
        else {
            return Ok(());
        };
        // A reply of one fragment costs the donor less to keep for a while than to be told of.
        if parcel.len() > bytes.len() {
            let done = Want { origin: source.peer, parcel: id, missing: Default::default() };
            net.post.send(Envelope::to_peer(Class::Want, self.group, source.contact()), &done);
        }
        let mut reader = Reader(&parcel);
        self.on_reply(&mut replica.world, number, &mut reader)?;
        let applied = apply(replica, self.group, reader.0, Origin::of_parcel(source.peer));
        self.brought_news |= applied.news > 0;
        applied.fault.map_or(Ok(()), Err)
    }

    /// Takes the sections from the start of a reply. Its records follow in `reader`.
    fn on_reply(
        &mut self,
        world: &mut World,
        number: u64,
        reader: &mut Reader<'_>,
    ) -> Result<(), Malformed> {
        let at = self.asked.iter().position(|asked| asked.number == number);
        let asked = self.asked.swap_remove(at.ok_or(Malformed::Limit)?);
        self.fruitless = 0;
        let mut survey = Survey::new(world, self.group, self.errand.cutoff);
        let mut stray = false;
        Section::read_all(reader, |mut theirs| {
            let within = |ours: &Section| {
                ours.range.start <= theirs.range.start && theirs.range.end <= ours.range.end
            };
            if self.pending.len() == MAX_PENDING || !asked.sections.iter().any(within) {
                stray = true;
                return;
            }
            let ours = survey.summarise(&theirs.range);
            if ours.fingerprint != theirs.summary.fingerprint {
                // What will only be narrowed takes little of a reply, so several can share one.
                if self.pending.len() < FEW_PENDING && !lacks_much(ours, theirs.summary) {
                    theirs.summary.weight = theirs.summary.weight.min(LEAF);
                }
                self.pending.insert(theirs.range.start, theirs);
            }
        })?;
        if stray { Err(Malformed::Limit) } else { Ok(()) }
    }

    /// Sends new queries, and repeats those of which nothing has been heard.
    pub(super) fn tick(&mut self, world: &mut World, net: &mut Transport) {
        while self.asked.len() < WINDOW && !self.pending.is_empty() {
            let sections = self.next_sections();
            let (number, due) = (net.dice.number() >> 32, net.now);
            self.asked.push(Asked { number, sections, due, tries: 0 });
        }
        let Donor { peer, address, cookie, round_trip, .. } = self.donor;
        let Errand { cutoff, mutual, .. } = self.errand;
        let mut survey = Survey::new(world, self.group, cutoff);
        for asked in self.asked.iter_mut().filter(|asked| asked.due <= net.now) {
            asked.due = net.now + round_trip * 2 + Duration::from_millis(10 << asked.tries.min(3));
            asked.tries = asked.tries.saturating_add(1);
            if net.incoming.expects(peer, ParcelId::Reply(asked.number)) {
                continue;
            }
            let ours = asked.sections.iter().map(|Section { range, .. }| Section {
                range: range.clone(),
                summary: survey.summarise(range),
            });
            let ours: Vec<_> = ours.collect();
            let (number, mutual) = (asked.number, mutual && ours[0].range == EVERYTHING);
            net.post.send_with(
                Envelope::to_peer(Class::Query, self.group, (peer, address)),
                |out| {
                    out.put(&Query { number, cookie, cutoff, mutual });
                    Section::write_all(&ours, out);
                },
            );
        }
    }

    pub(super) fn deadline(&self) -> Instant {
        if self.is_done() || self.asked.len() < WINDOW && !self.pending.is_empty() {
            return Instant::ZERO;
        }
        self.asked.iter().map(|asked| asked.due).fold(self.give_up_at(), Instant::min)
    }

    fn give_up_at(&self) -> Instant {
        self.heard + DONOR_SILENCE + self.donor.round_trip * 10
    }

    /// The first pending sections, as many as one reply can carry.
    fn next_sections(&mut self) -> Vec<Section> {
        let (mut sections, mut weight) = (Vec::<Section>::new(), 0u64);
        while sections.len() < SECTIONS_PER_QUERY
            && let Some(next) = self.pending.first_entry()
        {
            weight = weight.saturating_add(next.get().summary.weight.min(CHUNK / 2));
            if weight > CHUNK {
                break;
            }
            sections.push(next.remove());
        }
        sections
    }
}
