//! A sponsor's part in its trackers' messages: it hands them over one at a time.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::Desk;
use super::agenda::Agenda;
use super::tray::{Step, Waiting};
use crate::transport::{Envelope, Source, Transport};
use crate::wire::{Buffer, Class, Collect, Handover, Reason};
use crate::{
    Address, DropReason, Duration, EntityId, GroupId, Incarnation, Instant, MessageId, WorldTime,
};

const REPEAT_EVERY: Duration = Duration::from_millis(60);
/// A tracker that has been silent for this long may have another sponsor.
const DOUBT_AFTER: Duration = Duration::from_millis(700);
const FORGET_AFTER: Duration = Duration::from_secs(2);

/// A tracker, and the number that it knows an entity by.
pub(super) type Ward = (Incarnation, u8);

struct Mailbox {
    address: Address,
    heard: Instant,
    /// The number of the datagram that brought `collect`.
    sequence: u64,
    collect: Collect,
    /// The body that is being repeated, and until when.
    offer: Option<(Vec<u8>, WorldTime)>,
}

pub(super) struct Courier {
    mailboxes: BTreeMap<Incarnation, Mailbox>,
    agenda: Agenda<Incarnation>,
}

impl Courier {
    pub(super) fn new() -> Self {
        Self { mailboxes: BTreeMap::new(), agenda: Agenda::new() }
    }

    pub(super) fn on_collect(
        &mut self,
        desk: &Desk<'_>,
        (source, sequence): (&Source, u64),
        collect: Collect,
    ) -> Result<(), DropReason> {
        if collect.cookie != desk.net.link.cookie(source) {
            return Err(DropReason::Unverified);
        } else if !desk.sponsor.has(source.peer) {
            return Ok(());
        }
        let mut new = Mailbox {
            address: source.address,
            heard: desk.net.now,
            sequence,
            collect,
            offer: None,
        };
        match self.mailboxes.get_mut(&source.peer) {
            Some(old) if old.sequence > sequence => return Ok(()),
            Some(old) if old.collect.turn == collect.turn => new.offer = old.offer.take(),
            _ => {}
        }
        self.mailboxes.insert(source.peer, new);
        Ok(())
    }

    /// The tracker that takes an entity's messages, unless somebody has grabbed that or has its duty.
    pub(super) fn ward(&self, desk: &Desk<'_>, id: EntityId) -> Option<Ward> {
        let wards = self.mailboxes.iter().filter_map(|(&tracker, mailbox)| {
            Some((mailbox.heard, (tracker, desk.sponsor.number_of(tracker, id)?)))
        });
        // After a reboot there are two.
        wards.max().map(|(_, ward)| ward).filter(|_| desk.world.owning_grasp(id).is_none())
    }

    /// Whether to tell others that an entity's messages go this way.
    pub(super) fn vouches_for(&self, desk: &Desk<'_>, id: EntityId) -> bool {
        let mailbox = self.ward(desk, id).and_then(|(tracker, _)| self.mailboxes.get(&tracker));
        mailbox.is_some_and(|mailbox| desk.net.now - mailbox.heard < DOUBT_AFTER)
    }

    /// A message is offered for one turn only, so that no change of sponsor can repeat it.
    pub(super) fn offer(
        &mut self,
        net: &Transport,
        (id, ward): (MessageId, Ward),
        waiting: &mut Waiting,
    ) -> Step {
        let ((tracker, entity), time) = (ward, net.world_time());
        let mailbox = self.mailboxes.get_mut(&tracker);
        if let (Some(mailbox), Some((_, turn))) = (&mailbox, waiting.offered)
            && mailbox.collect.turn != turn
        {
            let was_taken = mailbox.collect.last == Some(id);
            return if was_taken { Step::Accepted } else { Step::Refused(Reason::Lapsed) };
        }
        let Some(mailbox) = mailbox.filter(|_| time < waiting.expires) else {
            return Step::Refused(Reason::Lapsed);
        };
        mailbox.offer.take_if(|&mut (_, expires)| expires <= time);
        if mailbox.collect.ready && mailbox.offer.is_none() {
            let (mut body, turn) = (Vec::new(), mailbox.collect.turn);
            body.put(&Handover { tracker, turn, entity, sender: id.sender });
            body.extend_from_slice(&waiting.letter);
            (mailbox.offer, waiting.offered) = (Some((body, waiting.expires)), Some((ward, turn)));
            self.agenda.set(tracker, net.now);
        }
        Step::Wait(waiting.expires)
    }

    pub(super) fn tick(&mut self, net: &mut Transport) {
        for tracker in self.agenda.due(net.now) {
            self.agenda.set(tracker, Instant::NEVER);
            if let Some(Mailbox { address, offer: Some((body, expires)), .. }) =
                self.mailboxes.get(&tracker)
                && net.world_time() < *expires
            {
                let envelope =
                    Envelope::to_peer(Class::Delivery, GroupId::WORLD, (tracker, *address));
                net.post.send_with(envelope, |out| out.extend_from_slice(body));
                self.agenda.set(tracker, net.now + REPEAT_EVERY);
            }
        }
    }

    /// What a mailbox takes is within what its tracker's entities are charged.
    pub(super) fn forget_silent(&mut self, now: Instant) {
        self.mailboxes.retain(|_, mailbox| now - mailbox.heard < FORGET_AFTER);
    }

    pub(super) fn deadline(&self) -> Instant {
        self.agenda.deadline()
    }
}
