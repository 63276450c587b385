//! When each part of a peer next has something to do, and giving each its turn then.

use super::{Peer, reckoning};
use crate::transport::Envelope;
use crate::wire::Class;
use crate::world::Router;
use crate::{Duration, GroupId, Instant, WorldTime};

/// How often records that have outlived their use are dropped. It is also the longest deadline.
const TIDY_EVERY: Duration = Duration::from_secs(1);
/// A missing parent or a wrong group is waited out for one to two times this, which outlasts the
/// backstop.
const AUDIT_EVERY: Duration = Duration::from_secs(5);

impl Peer {
    pub(super) fn next_timer(&self) -> Instant {
        let rest_at = self.net.now + (self.author.rest_at - self.net.world_time());
        let own = self.tidy_at.min(rest_at).min(self.sight.deadline(&self.replica.world));
        let trackers = self.hails.deadline().min(self.sponsor.deadline(&self.replica.world));
        let own =
            own.min(self.grabber.deadline(&self.replica.world)).min(self.mail.deadline(&self.net));
        let own = own.min(self.volunteer.deadline(&self.replica.world));
        own.min(trackers).min(self.groups.deadline()).min(self.net.deadline())
    }

    pub(super) fn run_due_timers(&mut self) {
        // One timer can make another due, as when a finished pull lets the next begin.
        for _ in 0..8 {
            if !self.net.post.is_empty() || self.next_timer() > self.net.now {
                return;
            }
            self.run_timers();
        }
    }

    fn run_timers(&mut self) {
        let (now, time) = (self.net.now, self.net.world_time());
        self.groups.tick(&mut self.replica, &mut self.net);
        if self.groups.world().status().is_settled() && !self.net.timekeeper.has_epoch() {
            self.clocks().found();
        }
        let world = self.groups.world();
        for (group, sender) in
            self.net.tick(world.standing(&self.replica, &self.net), world.crowd())
        {
            self.groups.with((&mut self.replica, &mut self.net), group, |member, _, _| {
                member.on_parcel_lost(sender)
            });
        }
        if self.author.rest_at <= time {
            reckoning::rest_all(&mut self.editor(), time);
        }
        if self.sight.deadline(&self.replica.world) <= now {
            self.sight.look(&mut self.replica.world, now, time);
        }
        if self.hails.deadline() <= now {
            self.answer_hails();
        }
        self.sponsor.tick(&self.replica.world, &mut self.net);
        self.grabber.tick(&mut self.replica.world, &mut self.net);
        self.volunteer.tick(&mut self.replica.world, &self.groups, &mut self.net);
        let (mail, desk) = self.desk();
        mail.tick(desk);
        if self.tidy_at <= now {
            self.tidy(now, time);
        }
        self.follow_replica();
        if !self.joined && self.is_settled() {
            self.joined = true;
            self.clocks().stop_listening();
            // Parents that catching up did not bring are missing for everyone.
            self.replica.world.stop_awaiting_parents();
            self.replica.world.stop_awaiting_parents();
        }
    }

    fn tidy(&mut self, now: Instant, time: WorldTime) {
        let (mail, desk) = self.desk();
        mail.tidy(desk);
        let world = &mut self.replica.world;
        self.tidy_at = now + TIDY_EVERY;
        self.net.forget_old();
        self.sponsor.forget_silent(now);
        self.media.forget_old(now);
        world.forget_old(time);
        world.forget_lapsed(now);
        world.departures.forget_old(now);
        self.groups.forget_silent(world, now);
        self.groups.forget_ended(world, now);
        self.author.reckoners.retain(|&id, _| world.row_of(id).is_some());
        Router(world).renew_holds(time);
        if self.audit_at <= now && !self.groups.world().is_fetching() {
            self.audit_at = now + AUDIT_EVERY;
            Router(world).audit(time);
            if self.groups.is_settled() {
                world.stop_awaiting_parents();
            }
        }
    }

    /// The hello tells other peers that they need not answer.
    fn answer_hails(&mut self) {
        let (member, replica, net) = (self.groups.world(), &self.replica, &mut self.net);
        let hello = member.standing(replica, net);
        net.post.send(Envelope::to_group(Class::Hello, GroupId::WORLD), &hello);
        let hails = self.hails.take(net.now);
        hails.for_each(|(tracker, nonce)| member.answer(replica, net, &tracker, (nonce, 0)));
    }
}
