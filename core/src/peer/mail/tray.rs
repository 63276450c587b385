//! Where a message goes once it is next in its lane: to the application, a tracker, or later.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

use super::courier::{Courier, Ward};
use super::docket::{History, Trace};
use super::{Desk, Message, Received};
use crate::wire::{Letter, Reason, Salt, Signed, Stage, TRACKER_MESSAGE};
use crate::world::Grasp;
use crate::{Duration, EntityId, Identity, Incarnation, MessageId, WorldTime};

/// How long a tracker has to take a message whose time has come.
const TRACKER_PATIENCE: Duration = Duration::from_secs(10);

/// A message that has yet to be accepted.
pub(super) struct Waiting {
    pub(super) letter: Vec<u8>,
    pub(super) expires: WorldTime,
    pub(super) not_before: WorldTime,
    /// Whether its dependency must have come here first.
    pub(super) waits: bool,
    /// The tracker that it has been offered to, and for which turn.
    pub(super) offered: Option<(Ward, u32)>,
    /// Its signature until that has been checked, and then who sent it.
    pub(super) signed: Option<Box<Signed>>,
    pub(super) identity: Option<Identity>,
}

impl Waiting {
    pub(super) fn new(
        letter: Vec<u8>,
        expires: WorldTime,
        not_before: WorldTime,
        waits: bool,
    ) -> Self {
        Self { letter, expires, not_before, waits, offered: None, signed: None, identity: None }
    }
}

/// What became of an offer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Accepted,
    Refused(Reason),
    /// Offer it again when anything else has happened, and at the latest then.
    Wait(WorldTime),
}

struct Accepted {
    id: MessageId,
    said: bool,
    /// The nonce of this peer's message that it is a reply to.
    answers: Option<u64>,
    ward: Option<Ward>,
    waiting: Waiting,
}

pub(super) struct Tray {
    pub(super) history: History,
    pub(super) courier: Courier,
    pub(super) listening: bool,
    /// The nonce of the last message that was accepted from each sender.
    pub(super) latest: BTreeMap<Incarnation, u64>,
    ready: VecDeque<Accepted>,
    /// By time, and then in the order of acceptance.
    timed: BTreeMap<(WorldTime, u64), Accepted>,
    /// Those whose time has come, and that a tracker has yet to take.
    overdue: Vec<Accepted>,
    /// How many messages have been accepted, and how many have become ready.
    accepted: u64,
    pub(super) readied: u64,
    /// What all that is on its way in takes, what of that waits for its time, and the most.
    pub(super) bytes: usize,
    timed_bytes: usize,
    pub(super) share: usize,
}

impl Tray {
    pub(super) fn new(share: usize) -> Self {
        Self {
            history: History::new(share / 2),
            courier: Courier::new(),
            listening: false,
            latest: BTreeMap::new(),
            ready: VecDeque::new(),
            timed: BTreeMap::new(),
            overdue: Vec::new(),
            accepted: 0,
            readied: 0,
            bytes: 0,
            timed_bytes: 0,
            share,
        }
    }

    /// What keeping a message of this length takes.
    pub(super) fn cost(len: usize) -> usize {
        len + 320
    }

    /// What is out of order gets half of the room, so that it cannot keep out what it waits for.
    pub(super) fn has_room(&self, desk: &Desk<'_>, cost: usize, is_next: bool) -> bool {
        let limit = if is_next { self.share } else { self.share / 2 };
        self.bytes + cost <= limit && desk.world.has_room_for(cost + cost / 8)
    }

    /// Like [`offer`](Self::offer), for a message of this peer's own.
    pub(super) fn offer_own(&mut self, desk: &mut Desk<'_>, waiting: &mut Waiting) -> Step {
        match self.has_room(desk, Self::cost(waiting.letter.len()), true) {
            true => self.offer(desk, (desk.net.me, false), waiting),
            false => Step::Wait(waiting.expires),
        }
    }

    /// Takes the message out of `waiting` if it is accepted and has to be kept.
    pub(super) fn offer(
        &mut self,
        desk: &mut Desk<'_>,
        (sender, said): (Incarnation, bool),
        waiting: &mut Waiting,
    ) -> Step {
        self.release(desk);
        let (time, me) = (desk.net.world_time(), desk.net.me);
        let Ok((Letter { nonce, to, answers, dependency, .. }, _)) = Letter::read(&waiting.letter)
        else {
            return Step::Refused(Reason::Lapsed);
        };
        let (id, cost) = (MessageId { sender, nonce }, Self::cost(waiting.letter.len()));
        if let Some((ward, _)) = waiting.offered {
            return self.hand_over(desk, (id, ward), waiting);
        } else if waiting.expires <= time || self.latest.get(&sender) >= Some(&nonce) {
            // A later message has overtaken it if this peer was not yet listening to its lane.
            return Step::Refused(Reason::Lapsed);
        }
        match dependency.map(|dependency| self.history.get(dependency)) {
            Some(Some(trace)) => waiting.not_before = waiting.not_before.max(trace.time),
            Some(None) if waiting.waits => return Step::Wait(waiting.expires),
            _ => {}
        }
        let answers =
            answers.filter(|question| question.sender == me).map(|question| question.nonce);
        let ward = match said || answers.is_some() || self.owns(desk, to) {
            true => None,
            false => match self.courier.ward(desk, to) {
                None => return Step::Refused(Reason::NotOwner),
                Some(_) if waiting.letter.len() > TRACKER_MESSAGE => {
                    return Step::Refused(Reason::TooLarge);
                }
                ward => ward,
            },
        };
        let is_timed = waiting.not_before > time;
        if let Some(ward) = ward.filter(|_| !is_timed) {
            return self.hand_over(desk, (id, ward), waiting);
        } else if is_timed && self.timed_bytes + cost > self.share / 2 {
            return Step::Wait(waiting.expires);
        }
        self.note(id, said, waiting);
        self.bytes += cost;
        let letter = core::mem::take(&mut waiting.letter);
        let accepted = Accepted {
            id,
            said,
            answers,
            ward,
            waiting: Waiting { letter, signed: None, ..*waiting },
        };
        if is_timed {
            self.timed_bytes += cost;
            self.timed.insert((waiting.not_before, self.accepted), accepted);
        } else {
            self.make_ready(accepted);
        }
        Step::Accepted
    }

    /// Moves on the messages whose time has come.
    pub(super) fn release(&mut self, desk: &mut Desk<'_>) {
        let time = desk.net.world_time();
        while let Some(entry) = self.timed.first_entry().filter(|entry| entry.key().0 <= time) {
            let mut accepted = entry.remove();
            self.timed_bytes -= Self::cost(accepted.waiting.letter.len());
            accepted.waiting.expires = time + TRACKER_PATIENCE;
            if accepted.ward.is_some() {
                self.overdue.push(accepted)
            } else {
                self.make_ready(accepted)
            }
        }
        self.overdue.retain_mut(|Accepted { id, ward, waiting, .. }| {
            let step = ward.map(|ward| self.courier.offer(desk.net, (*id, ward), waiting));
            let stays = matches!(step, Some(Step::Wait(_)));
            self.bytes -= if stays { 0 } else { Self::cost(waiting.letter.len()) };
            stays
        });
    }

    /// When the next message that waits for its time is due.
    pub(super) fn next_time(&self) -> Option<WorldTime> {
        self.timed.first_key_value().map(|(&(time, _), _)| time)
    }

    /// The place of the first that is ready, or of the first reply to the message `question`.
    pub(super) fn find(&self, question: Option<u64>) -> Option<usize> {
        self.ready.iter().position(|accepted| question.is_none() || accepted.answers == question)
    }

    pub(super) fn take(&mut self, question: Option<u64>) -> Option<Received> {
        let Accepted { id, said, waiting, .. } = self.ready.remove(self.find(question)?)?;
        self.bytes -= Self::cost(waiting.letter.len());
        if self.ready.len() < self.ready.capacity() / 4 {
            self.ready.shrink_to_fit();
        }
        let message = Message::decode(&waiting.letter).ok()?;
        Some(Received { id, said, identity: waiting.identity, message })
    }

    /// Whether the application takes an entity's messages.
    pub(super) fn owns(&self, desk: &Desk<'_>, id: EntityId) -> bool {
        let world = desk.world;
        if id.is_guarded() {
            // A user's other programs may never read a message, and must not swallow them.
            let is_made_here = |salt: Salt| salt[4..] == desk.net.me.0.to_le_bytes();
            return world.own_salt(id).is_some_and(|salt| self.listening || is_made_here(salt));
        }
        let is_made_here = id.is_ephemeral() && !world.is_foreign(id) && world.row_of(id).is_some();
        let is_held_here =
            |grasp: &Grasp| grasp.stage == Stage::Held && grasp.holder.0 == desk.net.me;
        is_made_here || world.owning_grasp(id).is_some_and(is_held_here)
    }

    fn hand_over(
        &mut self,
        desk: &mut Desk<'_>,
        to: (MessageId, Ward),
        waiting: &mut Waiting,
    ) -> Step {
        let step = self.courier.offer(desk.net, to, waiting);
        if step == Step::Accepted {
            self.note(to.0, false, waiting);
        }
        step
    }

    fn note(&mut self, id: MessageId, said: bool, waiting: &Waiting) {
        self.history.note(id, Trace { said, time: waiting.not_before });
        self.latest
            .entry(id.sender)
            .and_modify(|last| *last = id.nonce.max(*last))
            .or_insert(id.nonce);
        self.accepted += 1;
    }

    fn make_ready(&mut self, accepted: Accepted) {
        self.ready.push_back(accepted);
        self.readied += 1;
    }
}
