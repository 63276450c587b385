//! Asking for, renewing and releasing this peer's grabs or its duties, and hearing of the others'.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use crate::transport::{Envelope, Source, Transport};
use crate::wire::{Buffer, Class, Grip, GripKind, Header, Reader, Stage};
use crate::world::{Grabs, Grasp, World};
use crate::{DropReason, Duration, EntityId, GroupId, Instant};

impl GripKind {
    fn renew_every(self) -> Duration {
        Duration::from_millis(if self == Self::Grab { 500 } else { 250 })
    }

    /// It lapses when its holder has been silent for this long. A duty can afford to be hasty: a
    /// holder that is still there answers the next to ask, and nothing has changed hands.
    fn silence(self) -> Duration {
        Duration::from_millis(if self == Self::Grab { 3_500 } else { 1_500 })
    }
}

/// How often a peer asks before it holds, and how often it then says that it holds or has let go.
const ASKS: u8 = 8;
const REPEATS: u8 = 4;
/// Those are this far apart, or as far as the other peers are if that is more.
const SPACING: Duration = Duration::from_millis(12);
/// However many rivals and joiners there are, a holder answers them no more often than this.
const ANSWER_SPACING: Duration = Duration::from_millis(10);
/// The post has room for no more at once.
const GROUPS_AT_ONCE: usize = 64;

/// When to speak of one entity.
struct Turn {
    /// How many more times at short intervals.
    left: u8,
    due: Instant,
    spoke: Instant,
}

pub(crate) struct Grabber {
    kind: GripKind,
    turns: BTreeMap<EntityId, Turn>,
    due: Instant,
}

impl Grabber {
    pub(crate) fn new(kind: GripKind) -> Self {
        Self { kind, turns: BTreeMap::new(), due: Instant::NEVER }
    }

    pub(crate) fn on_grab(
        &mut self,
        world: &mut World,
        now: Instant,
        (header, source): (&Header, &Source),
        body: &[u8],
    ) -> Result<(), DropReason> {
        let (mut reader, Header { group, sequence, .. }) = (Reader(body), *header);
        let kind: GripKind = reader.take()?;
        while !reader.is_empty() {
            let Grip { id, stage, since } = reader.take()?;
            let (holder, lapses) = (source.contact(), now + kind.silence());
            let heard = Grasp { holder, stage, since, group, sequence, lapses };
            if (id.is_ephemeral() || id.is_guarded()) && kind == GripKind::Grab {
                return Err(DropReason::Malformed);
            } else if !world.grasps(kind).knows(id) && !world.has_room_for(Grabs::COST) {
                return Err(DropReason::Busy);
            } else if world.grasps(kind).yields_to(id, &heard) {
                world.set_grasp(kind, id, Some(heard));
            } else if stage != Stage::Released {
                self.answer(world, id);
            }
        }
        Ok(())
    }

    /// A peer that has just joined asks for a refresh, and waits to hear of every grab.
    pub(crate) fn on_refresh(&mut self, world: &World, group: GroupId) {
        let is_here = |&id: &EntityId| world.grabs.own(id).is_some_and(|own| own.group == group);
        let ids: Vec<_> = self.turns.keys().copied().filter(is_here).collect();
        ids.into_iter().for_each(|id| self.answer(world, id));
    }

    /// An asker is not hurried, since it counts the times that it has asked.
    fn answer(&mut self, world: &World, id: EntityId) {
        if let Some(turn) = self.turns.get_mut(&id)
            && world.grasps(self.kind).own(id).is_some_and(|own| own.stage == Stage::Held)
        {
            turn.due = turn.due.min(turn.spoke + ANSWER_SPACING);
            self.due = self.due.min(turn.due);
        }
    }

    pub(crate) fn tick(&mut self, world: &mut World, net: &mut Transport) {
        let (now, kind) = (net.now, self.kind);
        if self.deadline(world) > now {
            return;
        }
        for id in core::mem::take(&mut world.grasps_mut(kind).unannounced) {
            let is_asking = world.grasps(kind).live(id).is_some();
            let left = if is_asking { ASKS } else { REPEATS };
            self.turns.insert(id, Turn { left, due: now, spoke: now });
        }
        let mut grips: BTreeMap<GroupId, Vec<Grip>> = BTreeMap::new();
        self.turns.retain(|&id, turn| {
            let Some(own) = world.grasps(kind).own(id) else {
                return false;
            };
            if turn.due > now || grips.len() == GROUPS_AT_ONCE {
                return true;
            }
            let own = turn.take((kind, own), world.entity(id).map(|entity| entity.group()), net);
            world.set_grasp(kind, id, own);
            if let Some(Grasp { stage, since, group, .. }) = own {
                grips.entry(group).or_default().push(Grip { id, stage, since });
            }
            own.is_some()
        });
        self.due = self.turns.values().map(|turn| turn.due).fold(Instant::NEVER, Instant::min);
        for (group, grips) in grips {
            for some in grips.chunks((net.link.room(group) - 1) / Grip::MAX_LEN) {
                let envelope = Envelope::to_group(Class::Grab, group);
                net.post.send_with(envelope, |out| {
                    out.put(&kind);
                    some.iter().for_each(|grip| out.put(grip));
                });
            }
        }
    }

    #[inline]
    pub(crate) fn deadline(&self, world: &World) -> Instant {
        if world.grasps(self.kind).unannounced.is_empty() { self.due } else { Instant::ZERO }
    }

    /// Whether there is anything left to say, which after releasing everything soon ends.
    pub(crate) fn is_busy(&self, world: &World) -> bool {
        self.deadline(world) != Instant::NEVER
    }
}

impl Turn {
    /// Moves a grab on, given its entity's group if that is in view. `None` ends it.
    fn take(
        &mut self,
        (kind, mut own): (GripKind, Grasp),
        group: Option<GroupId>,
        net: &Transport,
    ) -> Option<Grasp> {
        match (own.stage, group) {
            (Stage::Released, _) if self.left == 0 => return None,
            (Stage::Released, _) => {}
            (_, None) => (own.stage, self.left) = (Stage::Released, REPEATS),
            // This peer was not run, so the others may have given the entity to somebody else.
            _ if net.now - self.spoke > kind.silence() => {
                (own.stage, own.since, self.left) = (Stage::Asking, net.world_time(), ASKS);
            }
            (Stage::Asking, _) if self.left == 0 => (own.stage, self.left) = (Stage::Held, REPEATS),
            (_, Some(group)) => own.group = group,
        }
        (self.left, self.spoke) = (self.left.saturating_sub(1), net.now);
        self.due = if self.left == 0 && own.stage == Stage::Held {
            // On a common beat, so that all of a group's share datagrams.
            let period = kind.renew_every().as_micros();
            Instant::from_micros((net.now.as_micros() / period + 1) * period)
        } else {
            net.now + net.link.typical_distance().clamp(SPACING, kind.renew_every())
        };
        Some(own)
    }
}
