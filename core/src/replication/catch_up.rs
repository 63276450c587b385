//! Deciding whom to pull from: the nearest peer when joining, and later whoever seems to differ.

use alloc::collections::BTreeMap;

use super::Replica;
use super::pull::{Donor, Errand, Pull};
use crate::transport::{Envelope, Source, Transport, probe};
use crate::wire::{Class, Crowd, Fragment};
use crate::world::World;
use crate::{Address, DropReason, Duration, GroupId, Incarnation, Instant, WorldTime};

const SEEK_EVERY: Duration = Duration::from_millis(50);
/// Hellos make a joiner wait longer, but anyone can replay one, so not beyond this.
const LONGEST_SEARCH: Duration = Duration::from_secs(6);
const MAX_SUSPECTS: usize = 32;
/// For each datagram from a suspect, whose address may be forged.
const MAX_PROBES: u8 = 3;
/// How many donors in a row may bring nothing before joining gives up.
const MAX_FRUITLESS: u8 = 5;
/// How long a peer that is over its budget leaves the others alone. It doubles up to 16 times this.
const REST: Duration = Duration::from_secs(30);

/// How long the rest of a world has to come back. After that, what is left is the world, as it is
/// for a peer that starts alone, and joiners are no longer told that it is partial.
const PARTIAL_FOR: Duration = Duration::from_secs(30);

/// How much of the world a peer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It is looking for other peers.
    Joining,
    /// It is fetching the world from one of them.
    CatchingUp,
    /// It has fetched the whole world, and follows its changes.
    CaughtUp,
    /// Nobody answered, so it started the world.
    First,
    /// Everyone who had the whole world left before this peer, or its donor, had fetched it.
    Incomplete,
    /// The world does not fit the memory budget, so some of it is missing.
    OverBudget,
}

impl Status {
    /// Whether joining has come to an end, good or bad.
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Joining | Self::CatchingUp)
    }
}

/// What a tick brought to an end.
pub(super) enum Outcome {
    /// Nobody answered.
    Alone,
    Pulled(Pull),
}

struct Search {
    seek_at: Instant,
    interval: Duration,
    give_up_at: Instant,
    latest: Instant,
}

struct Suspect {
    address: Address,
    distance: Duration,
    errand: Errand,
    due: Instant,
    probes: u8,
}

pub(super) struct CatchUp {
    group: GroupId,
    /// Whether this peer has been apart from the others, and may hold what they lack.
    again: bool,
    status: Status,
    patience: Duration,
    search: Option<Search>,
    /// Waits during a search, if its donor was lost.
    pull: Option<Pull>,
    suspects: BTreeMap<Incarnation, Suspect>,
    rest_until: Instant,
    rest: Duration,
    settled_at: Instant,
}

impl CatchUp {
    pub(super) fn new(group: GroupId, patience: Duration) -> Self {
        Self {
            group,
            again: false,
            status: Status::First,
            patience,
            search: None,
            pull: None,
            suspects: BTreeMap::new(),
            rest_until: Instant::ZERO,
            rest: REST,
            settled_at: Instant::ZERO,
        }
    }

    pub(super) fn status(&self) -> Status {
        self.status
    }

    pub(super) fn is_partial(&self, now: Instant) -> bool {
        self.status == Status::Incomplete && now < self.settled_at + PARTIAL_FOR
    }

    /// Starts looking for a donor. With `again`, this peer may hold what the others lack.
    pub(super) fn begin(&mut self, start: Instant, again: bool) {
        self.stop();
        (self.status, self.search) = (Status::Joining, Some(Search::new(start, self.patience)));
        self.again = again;
    }

    pub(super) fn stop(&mut self) {
        *self = Self::new(self.group, self.patience);
    }

    /// Returns whether a peer that says it is serving is worth a probe.
    pub(super) fn on_offer(&mut self, now: Instant) -> bool {
        self.prolong(now, 3);
        self.search.is_some()
    }

    /// Lets a search go on for so many times the patience from now.
    pub(super) fn prolong(&mut self, now: Instant, times: u64) {
        if let Some(search) = &mut self.search {
            let wanted = now + self.patience * times;
            search.give_up_at = search.give_up_at.max(search.latest.min(wanted));
        }
    }

    pub(super) fn on_answer(&mut self, now: Instant, donor: Donor, serving: bool) {
        if self.search.is_some() && serving {
            let errand = Errand { mutual: self.again, ..Errand::up_to(WorldTime::LIMIT) };
            self.pull
                .get_or_insert_with(|| Pull::new(now, self.group, donor, errand))
                .resume(now, donor);
            (self.search, self.status) = (None, Status::CatchingUp);
        } else if self.is_idle()
            && let Some(suspect) = self.suspects.remove(&donor.peer)
        {
            self.pull = Some(Pull::new(now, self.group, donor, suspect.errand));
        }
    }

    /// Plans a pull from `source`. Peers take turns, in case the whole crowd suspects it at once.
    pub(super) fn suspect(
        &mut self,
        net: &mut Transport,
        source: &Source,
        errand: Errand,
        crowd: Crowd,
    ) {
        let pulling = |pull: &Pull| {
            pull.donor.peer == source.peer
                && (errand.flush.is_none() || errand.flush == pull.errand.flush)
        };
        let full = self.suspects.len() == MAX_SUSPECTS;
        if full || net.now < self.rest_until || self.pull.as_ref().is_some_and(pulling) {
            return;
        }
        let suspect = self.suspects.entry(source.peer).or_insert_with(|| Suspect {
            address: source.address,
            distance: source.distance,
            errand,
            due: net.now + net.dice.up_to(crowd.turns(Duration::from_millis(2))),
            probes: 0,
        });
        (suspect.address, suspect.probes) = (source.address, 0);
        if errand.flush.is_some() || suspect.errand.flush.is_none() {
            suspect.errand = errand;
        }
    }

    /// `peer` agrees with this replica after all.
    pub(super) fn on_agreement(&mut self, now: Instant, peer: Incarnation) {
        self.acquit(peer, None);
        if self.status == Status::OverBudget {
            self.recover(now);
        }
    }

    /// Drops the plan to pull from `peer`, if it was for this flush or for none.
    pub(super) fn acquit(&mut self, peer: Incarnation, flush: Option<u64>) {
        if self.suspects.get(&peer).is_some_and(|suspect| suspect.errand.flush == flush) {
            self.suspects.remove(&peer);
        }
    }

    /// Fetching what cannot be kept would only slow the others down.
    pub(super) fn on_over_budget(&mut self, now: Instant) {
        (self.search, self.pull) = (None, None);
        self.suspects.clear();
        self.status = Status::OverBudget;
        if now >= self.rest_until {
            self.rest_until = now + self.rest;
            self.rest = (self.rest * 2).min(REST * 16);
        }
    }

    pub(super) fn on_fragment(
        &mut self,
        replica: &mut Replica,
        net: &mut Transport,
        source: &Source,
        fragment: (Fragment, &[u8]),
    ) -> Result<(), DropReason> {
        let Some(pull) = self.pull.as_mut().filter(|_| self.search.is_none()) else {
            net.incoming.abandon(source.peer, fragment.0.parcel);
            return Err(DropReason::Unwanted);
        };
        let handled = pull.on_fragment(replica, net, source, fragment);
        if handled == Err(DropReason::Malformed) {
            self.pull = None;
            self.search = (!self.status.is_settled()).then(|| Search::new(net.now, self.patience));
        }
        handled
    }

    pub(super) fn is_idle(&self) -> bool {
        self.search.is_none() && self.pull.is_none()
    }

    pub(super) fn tick(&mut self, world: &mut World, net: &mut Transport) -> Option<Outcome> {
        let group = self.group;
        if let Some(search) = &mut self.search {
            // Time in which the caller did not call is not time spent listening.
            let absence = net.now - (search.seek_at.min(search.give_up_at) + SEEK_EVERY * 2);
            (search.give_up_at, search.latest) =
                (search.give_up_at + absence, search.latest + absence);
            // A peer that serves many groups may be working through this one's other seeks.
            if group != GroupId::WORLD {
                search.give_up_at =
                    search.give_up_at.max(search.latest.min(net.last_offer + self.patience));
            }
            let fruitless = self.pull.as_ref().is_some_and(|pull| pull.fruitless >= MAX_FRUITLESS);
            if net.now >= search.give_up_at || fruitless {
                let first = self.status == Status::Joining;
                self.status = if first { Status::First } else { Status::Incomplete };
                (self.search, self.pull, self.settled_at) = (None, None, net.now);
                return Some(Outcome::Alone);
            }
            if net.now >= search.seek_at {
                net.post.send(Envelope::to_group(Class::Seek, group), &());
                search.seek_at = net.now + search.interval;
                // Light-weight groups are joined often, and are often empty.
                if group != GroupId::WORLD {
                    search.interval = search.interval.scaled(1.5).min(SEEK_EVERY * 8);
                }
            }
        } else if let Some(pull) = self.pull.take_if(|pull| pull.is_done()) {
            if !self.status.is_settled() {
                self.status =
                    if pull.donor.is_partial { Status::Incomplete } else { Status::CaughtUp };
                self.settled_at = net.now;
            }
            // The donor had more, so it is the peer that this one missed.
            if self.status != Status::Incomplete || pull.brought_news && !pull.donor.is_partial {
                self.recover(net.now);
            }
            return Some(Outcome::Pulled(pull));
        } else if let Some(pull) = &mut self.pull {
            if !pull.has_lost_donor(net.now) {
                pull.tick(world, net);
            } else if self.status.is_settled() {
                self.pull = None;
            } else {
                self.search = Some(Search::new(net.now, self.patience * 3));
            }
        } else {
            self.probe_suspects(world, net, group);
        }
        None
    }

    pub(super) fn deadline(&self) -> Instant {
        match (&self.search, &self.pull) {
            (Some(search), _) => search.seek_at.min(search.give_up_at),
            (None, Some(pull)) => pull.deadline(),
            (None, None) => {
                self.suspects.values().map(|s| s.due).fold(Instant::NEVER, Instant::min)
            }
        }
    }

    fn probe_suspects(&mut self, world: &mut World, net: &mut Transport, group: GroupId) {
        self.suspects.retain(|&peer, suspect| {
            if suspect.due <= net.now
                && suspect.probes < MAX_PROBES
                && !suspect.errand.is_moot(world, group)
            {
                probe(net, group, (peer, suspect.address));
                suspect.probes += 1;
                suspect.due = net.now + suspect.distance * 3 + Duration::from_millis(20);
            }
            suspect.due > net.now
        });
    }

    /// A replica that was known to lack something has been found to lack nothing.
    fn recover(&mut self, now: Instant) {
        if matches!(self.status, Status::Incomplete | Status::OverBudget) && now >= self.rest_until
        {
            (self.status, self.rest) = (Status::CaughtUp, REST);
        }
    }
}

impl Search {
    fn new(now: Instant, patience: Duration) -> Self {
        Self {
            seek_at: now,
            interval: SEEK_EVERY,
            give_up_at: now + patience,
            latest: now + patience + LONGEST_SEARCH,
        }
    }
}
