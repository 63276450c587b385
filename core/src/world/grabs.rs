//! Who holds what. It is soft state: in no register, digest or store.

use alloc::collections::{BTreeMap, BTreeSet};
use core::cmp::Reverse;

use crate::endpoint::Contact;
use crate::wire::Stage;
use crate::{Address, EntityId, GroupId, Incarnation, Instant, WorldTime};

/// Who has [grabbed](crate::Editor::own) an entity, as far as this peer knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grab {
    /// Nobody.
    Free,
    /// This peer has asked for it and may write, but could still lose to one that asked first.
    Asking,
    /// This peer holds it.
    Mine,
    /// Another peer holds it or has asked for it, so this one cannot write to it.
    Theirs(Incarnation),
}

/// The best grab that is known of one entity. A released one stays for a while, to outlast the
/// datagrams that it overtook.
#[derive(Clone, Copy)]
pub(crate) struct Grasp {
    pub(crate) holder: Contact,
    pub(crate) stage: Stage,
    pub(crate) since: WorldTime,
    pub(crate) group: GroupId,
    /// The number of the datagram that told of it.
    pub(crate) sequence: u64,
    pub(crate) lapses: Instant,
}

impl Grasp {
    /// The first to ask wins. But two hold only if one could not hear the other, whose grab had
    /// lapsed for it, so then the later does.
    fn rank(&self) -> impl Ord + use<> {
        let since = self.since.as_micros();
        let time = if self.stage == Stage::Held { since } else { !since };
        (self.stage, time, Reverse(self.holder.0))
    }

    fn is_live(&self) -> bool {
        self.stage != Stage::Released
    }
}

pub(crate) struct Grabs {
    me: Incarnation,
    /// A bit is clear if no other peer holds an id that maps to it, which spares writes a search.
    sieve: [u64; 32],
    grasps: BTreeMap<EntityId, Grasp>,
    /// How many are live in each group.
    counts: BTreeMap<GroupId, usize>,
    /// How many of those are this peer's.
    mine: usize,
    /// What the application has yet to be told of.
    pub(super) changed: BTreeSet<EntityId>,
    /// What the application has grabbed or released, and the others have yet to be told of.
    pub(crate) unannounced: BTreeSet<EntityId>,
}

impl Grabs {
    /// The most that one peer may hold, which bounds what renewing them costs everyone.
    pub(crate) const MOST: usize = 1_024;
    /// At least what one takes, here and where it is announced from.
    pub(crate) const COST: usize = 320;

    pub(super) fn new(me: Incarnation) -> Self {
        let (grasps, counts, changed, unannounced) = Default::default();
        Self { me, sieve: [0; _], grasps, counts, mine: 0, changed, unannounced }
    }

    /// Whether another peer has the entity.
    #[inline(always)]
    pub(crate) fn bars(&self, id: EntityId) -> bool {
        let (word, bit) = place_in_sieve(id);
        self.sieve[word] & bit != 0 && matches!(self.status(id), Grab::Theirs(_))
    }

    #[inline(never)]
    pub(crate) fn status(&self, id: EntityId) -> Grab {
        match self.live(id) {
            None => Grab::Free,
            Some(grasp) if grasp.holder.0 != self.me => Grab::Theirs(grasp.holder.0),
            Some(grasp) if grasp.stage == Stage::Held => Grab::Mine,
            Some(_) => Grab::Asking,
        }
    }

    pub(crate) fn live(&self, id: EntityId) -> Option<&Grasp> {
        self.grasps.get(&id).filter(|grasp| grasp.is_live())
    }

    /// This peer's own, even if it is released.
    pub(crate) fn own(&self, id: EntityId) -> Option<Grasp> {
        self.grasps.get(&id).copied().filter(|grasp| grasp.holder.0 == self.me)
    }

    pub(crate) fn all_own(&self) -> impl Iterator<Item = EntityId> {
        self.grasps.iter().filter(|(_, grasp)| grasp.holder.0 == self.me).map(|(&id, _)| id)
    }

    pub(crate) fn knows(&self, id: EntityId) -> bool {
        self.grasps.contains_key(&id)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.mine >= Self::MOST
    }

    pub(crate) fn count_own(&self) -> usize {
        self.mine
    }

    pub(crate) fn count_in(&self, group: GroupId) -> usize {
        self.counts.get(&group).copied().unwrap_or(0)
    }

    /// A grab that this peer is about to ask for.
    pub(crate) fn request(&self, since: WorldTime, group: GroupId) -> Grasp {
        let (holder, stage) = ((self.me, Address::default()), Stage::Asking);
        Grasp { holder, stage, since, group, sequence: 0, lapses: Instant::NEVER }
    }

    /// Whether `heard` is newer word from the same peer, or a better grab than the one known.
    pub(crate) fn yields_to(&self, id: EntityId, heard: &Grasp) -> bool {
        self.grasps.get(&id).is_none_or(|known| match known.holder.0 == heard.holder.0 {
            true => heard.sequence > known.sequence,
            false => heard.is_live() && heard.rank() > known.rank(),
        })
    }

    /// Returns whether that changed the entity's [status](Self::status).
    pub(super) fn set(&mut self, id: EntityId, grasp: Option<Grasp>) -> bool {
        let before = self.status(id);
        let old = match grasp {
            Some(grasp) => self.grasps.insert(id, grasp),
            None => self.grasps.remove(&id),
        };
        for (grasp, step) in [(grasp, 1), (old, -1)] {
            let Some(grasp) = grasp.filter(Grasp::is_live) else { continue };
            let count = self.count_in(grasp.group).saturating_add_signed(step);
            match count {
                0 => self.counts.remove(&grasp.group),
                _ => self.counts.insert(grasp.group, count),
            };
            if grasp.holder.0 == self.me {
                self.mine = self.mine.saturating_add_signed(step);
            }
        }
        self.sift(id);
        self.status(id) != before
    }

    pub(crate) fn lapsed(&self, now: Instant) -> impl Iterator<Item = EntityId> {
        self.grasps.iter().filter(move |(_, grasp)| grasp.lapses <= now).map(|(&id, _)| id)
    }

    /// Clears the bits that are no longer needed.
    pub(super) fn sift_again(&mut self) {
        self.sieve = [0; _];
        let ids: alloc::vec::Vec<_> = self.grasps.keys().copied().collect();
        ids.into_iter().for_each(|id| self.sift(id));
    }

    pub(super) fn memory(&self) -> usize {
        self.grasps.len() * Self::COST + self.changed.len() * 2 * size_of::<EntityId>()
    }

    fn sift(&mut self, id: EntityId) {
        if let Grab::Theirs(_) = self.status(id) {
            let (word, bit) = place_in_sieve(id);
            self.sieve[word] |= bit;
        }
    }
}

/// Creators are random and counters consecutive, so their low bits need no mixing.
#[inline(always)]
fn place_in_sieve(id: EntityId) -> (usize, u64) {
    let hash = id.creator() as u32 ^ id.counter();
    ((hash / 64 % 32) as usize, 1 << (hash % 64))
}
