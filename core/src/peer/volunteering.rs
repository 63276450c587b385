//! Duties: one willing peer acts for an entity, and another takes over when it goes.

use alloc::vec::Vec;

use super::Editor;
use crate::replication::{Grabber, Groups};
use crate::transport::Transport;
use crate::wire::GripKind::Duty;
use crate::world::{Duties, Grabs};
use crate::{Duration, EntityId, Error, Instant, World};

/// How often a volunteer looks for duties that nobody has.
const LOOK_EVERY: Duration = Duration::from_millis(100);

impl Editor<'_> {
    /// Offers to act for an entity, as by running its script. One volunteer gets the
    /// [duty](crate::Entity::duty), and another has it within 2 s of that one falling silent. The
    /// offer lasts until [`resign`](Self::resign), or until the entity goes out of view.
    pub fn volunteer(&mut self, id: EntityId) -> Result<(), Error> {
        self.world.entity(id).ok_or(Error::NoSuchEntity)?;
        if !self.world.duties.wanted.contains(&id) && !self.world.has_room_for(Duties::COST) {
            return Err(Error::OverBudget);
        }
        self.world.duties.wanted.insert(id);
        Ok(())
    }

    /// Withdraws that offer, and leaves the duty to the others. Returns whether there was an offer.
    pub fn resign(&mut self, id: EntityId) -> bool {
        self.world.let_go(Duty, id);
        self.world.duties.wanted.remove(&id)
    }

    /// Makes this peer ask for no more duties while it has `limit` of them. The default and the
    /// most is 1,024.
    pub fn set_duty_limit(&mut self, limit: usize) {
        self.world.duties.limit = limit.min(Grabs::MOST);
    }

    pub(super) fn resign_all(&mut self) {
        let own: Vec<_> = self.world.duties.grasps.all_own().collect();
        own.into_iter().for_each(|id| _ = self.resign(id));
        self.world.duties.wanted.clear();
    }
}

/// Asks for each duty that the application has volunteered for, whenever nobody has it.
pub(super) struct Volunteer {
    pub(super) grabber: Grabber,
    look_at: Instant,
}

impl Volunteer {
    pub(super) fn new() -> Self {
        Self { grabber: Grabber::new(Duty), look_at: Instant::ZERO }
    }

    #[inline]
    pub(super) fn deadline(&self, world: &World) -> Instant {
        let look_at = if world.duties.wanted.is_empty() { Instant::NEVER } else { self.look_at };
        look_at.min(self.grabber.deadline(world))
    }

    pub(super) fn tick(&mut self, world: &mut World, groups: &Groups, net: &mut Transport) {
        if self.look_at <= net.now && !world.duties.wanted.is_empty() {
            self.look_at = net.now + LOOK_EVERY;
            world.forget_lapsed_of(Duty, net.now);
            if net.timekeeper.has_epoch() {
                ask_for_vacant(world, groups, net);
            }
        }
        self.grabber.tick(world, net);
    }
}

fn ask_for_vacant(world: &mut World, groups: &Groups, net: &Transport) {
    let Duties { grasps, wanted, limit } = &world.duties;
    let vacant = wanted.iter().filter(|&&id| grasps.live(id).is_none());
    let placed = vacant.filter_map(|&id| Some((id, world.entity(id)?.group())));
    // A peer that is still catching up would act on stale state.
    let is_settled = |group| groups.get(group).is_some_and(|member| member.status().is_settled());
    let room = limit.saturating_sub(grasps.count_own());
    let chosen: Vec<_> = placed.filter(|&(_, group)| is_settled(group)).take(room).collect();
    for (id, group) in chosen {
        if world.has_room_for(Grabs::COST) {
            world.announce(Duty, id, world.duties.grasps.request(net.world_time(), group));
        }
    }
}
