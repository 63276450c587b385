//! Who acts for which entity, and for which this peer is willing to. It is soft state, as grabs
//! are.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use super::{Entity, Grab, Grabs, Grasp, World};
use crate::wire::{GripKind, Stage};
use crate::{EntityId, Incarnation, Instant};

pub(crate) struct Duties {
    pub(crate) grasps: Grabs,
    /// What the application has volunteered for.
    pub(crate) wanted: BTreeSet<EntityId>,
    /// It asks for no more while it has this many.
    pub(crate) limit: usize,
}

impl Duties {
    /// At least what volunteering for one takes.
    pub(crate) const COST: usize = 32;

    pub(super) fn new(me: Incarnation) -> Self {
        Self { grasps: Grabs::new(me), wanted: BTreeSet::new(), limit: Grabs::MOST }
    }

    pub(super) fn memory(&self) -> usize {
        self.grasps.memory() + self.wanted.len() * Self::COST
    }
}

impl Entity<'_> {
    /// Who has its duty, of those that [volunteered](crate::Editor::volunteer). Act for it only
    /// while that is [`Grab::Mine`]. A duty bars nobody's writes, and its changes make no event.
    pub fn duty(self) -> Grab {
        self.world().duties.grasps.status(self.id())
    }
}

impl World {
    /// The entities whose [duty](Entity::duty) this peer has won.
    pub fn duties(&self) -> impl Iterator<Item = Entity<'_>> {
        let own = self.duties.grasps.all_own().filter_map(|id| self.entity(id));
        own.filter(|entity| entity.duty() == Grab::Mine)
    }

    #[inline]
    pub(crate) fn grasps(&self, kind: GripKind) -> &Grabs {
        match kind {
            GripKind::Grab => &self.grabs,
            GripKind::Duty => &self.duties.grasps,
        }
    }

    pub(crate) fn grasps_mut(&mut self, kind: GripKind) -> &mut Grabs {
        match kind {
            GripKind::Grab => &mut self.grabs,
            GripKind::Duty => &mut self.duties.grasps,
        }
    }

    pub(crate) fn set_grasp(&mut self, kind: GripKind, id: EntityId, grasp: Option<Grasp>) {
        let has_changed = self.grasps_mut(kind).set(id, grasp);
        if has_changed && (self.entity(id).is_some() || self.events.may_return(id)) {
            self.grabs.changed.extend((kind == GripKind::Grab).then_some(id));
            self.revision += 1;
        }
    }

    pub(crate) fn forget_lapsed_of(&mut self, kind: GripKind, now: Instant) {
        let lapsed: Vec<_> = self.grasps(kind).lapsed(now).collect();
        lapsed.into_iter().for_each(|id| self.set_grasp(kind, id, None));
    }

    /// Ends the grabs and duties of peers that have fallen silent, and offers for what has gone.
    pub(crate) fn forget_lapsed(&mut self, now: Instant) {
        self.forget_lapsed_of(GripKind::Grab, now);
        self.forget_lapsed_of(GripKind::Duty, now);
        let mut wanted = core::mem::take(&mut self.duties.wanted);
        wanted.retain(|&id| self.entity(id).is_some());
        self.duties.wanted = wanted;
        self.grabs.sift_again();
        self.grabs
            .changed
            .retain(|&id| self.table.find(id).is_some() || self.events.may_return(id));
    }

    /// Changes this peer's own grasp, and has the others told.
    pub(crate) fn announce(&mut self, kind: GripKind, id: EntityId, grasp: Grasp) {
        self.set_grasp(kind, id, Some(grasp));
        self.grasps_mut(kind).unannounced.insert(id);
    }

    /// Ends this peer's own grasp, and returns whether it had one.
    pub(crate) fn let_go(&mut self, kind: GripKind, id: EntityId) -> bool {
        let own = self.grasps(kind).own(id).filter(|own| own.stage != Stage::Released);
        own.map(|own| self.announce(kind, id, Grasp { stage: Stage::Released, ..own })).is_some()
    }

    /// The grab or else the duty that an entity's messages follow. An ephemeral one's go to its
    /// maker, and a guarded one's to its guardian.
    pub(crate) fn owning_grasp(&self, id: EntityId) -> Option<&Grasp> {
        let is_anybodys = !id.is_ephemeral() && !id.is_guarded();
        self.grabs.live(id).or_else(|| self.duties.grasps.live(id).filter(|_| is_anybodys))
    }
}
