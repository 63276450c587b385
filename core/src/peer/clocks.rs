//! What follows for a replica when its peer first gets world time, or changes to another clock.

use super::author::Author;
use crate::replication::{Groups, Newcomers, Replica};
use crate::transport::{Synced, Transport};
use crate::{Duration, WorldTime};

pub(super) struct Clocks<'a> {
    pub(super) net: &'a mut Transport,
    pub(super) replica: &'a mut Replica,
    pub(super) groups: &'a mut Groups,
    pub(super) author: &'a mut Author,
    /// Stamps up to this may be on disk, and so stay as they are.
    pub(super) stored_until: WorldTime,
}

impl Clocks<'_> {
    /// Acts on what the timekeeper has made of an answer.
    pub(super) fn follow(&mut self, synced: Synced) {
        match synced {
            Synced::First(lead) => self.on_first_clock(lead),
            Synced::Young(lead) => {
                (self.replica.newcomers, self.author.ordered_early) =
                    (Some(Newcomers::new(lead)), None);
                self.on_new_clock(false);
            }
            // The answerer comes over at the first tick, and can be pulled from then.
            Synced::Behind => self.found(),
            Synced::Merged => {
                self.stop_listening();
                self.on_new_clock(true);
            }
            Synced::Same | Synced::Apart => {}
        }
    }

    /// Ends the time in which a peer with a store only listens to [`Newcomers`].
    pub(super) fn stop_listening(&mut self) {
        if self.replica.newcomers.take().is_some() {
            self.net.timekeeper.overtake(self.net.now, &mut self.net.dice);
            self.on_new_clock(false);
        }
    }

    /// Starts a clock of its own.
    pub(super) fn found(&mut self) {
        let lead = self.net.found();
        self.on_first_clock(lead);
    }

    /// Moves the writes so far by the `lead` of world time over the provisional time.
    fn on_first_clock(&mut self, lead: Duration) {
        let (ordered, world) = (self.author.ordered_early.take(), &mut self.replica.world);
        if lead > Duration::ZERO {
            let keeps_order = |id| ordered.as_ref().is_some_and(|ids| ids.contains(&id));
            world.postdate((self.stored_until, lead), keeps_order);
            self.author.follow_postdating(world);
            if self.replica.saver.has_begun() {
                world.ledger.iter_mut().for_each(|ledger| ledger.mark_all());
            }
        }
        self.on_new_clock(false);
    }

    fn on_new_clock(&mut self, merged: bool) {
        self.replica.world.epoch_tag = self.net.timekeeper.epoch().tag();
        self.author.rest_at_once();
        self.groups.on_new_clock(self.replica, self.net, merged);
    }
}
