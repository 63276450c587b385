//! Whose turn it is to send. Repairs, updates, mail, media and fragments take turns under one rate,
//! so that poses keep flowing beside a large value or a flood of messages.

use alloc::vec::Vec;

use super::mail::Mailroom;
use super::media::Media;
use crate::replication::{Groups, Replica, repair};
use crate::transport::{Envelope, Transport};
use crate::wire::{Class, MAX_DATAGRAM};

/// Paced datagrams get at least one turn in this many, since with thousands of groups the post may
/// never be empty for long.
const POST_RUN: u8 = 4;
const SOURCES: usize = 5;

pub(super) struct Turns {
    /// The source that went last.
    turn: usize,
    /// How many datagrams in a row have come from the post.
    post_run: u8,
    body: Vec<u8>,
}

impl Turns {
    pub(super) fn new() -> Self {
        Self { turn: 0, post_run: 0, body: Vec::with_capacity(2 * MAX_DATAGRAM) }
    }

    /// The next paced datagram's envelope, its number if it is an update, and its body. `None`
    /// leaves the turn to the post.
    pub(super) fn next(
        &mut self,
        net: &mut Transport,
        (replica, groups): (&mut Replica, &mut Groups),
        (mail, media): (&mut Mailroom, &mut Media),
    ) -> Option<(Envelope, Option<u64>, &[u8])> {
        self.post_run = if net.post.is_empty() { 0 } else { (self.post_run + 1) % POST_RUN };
        if self.post_run != 0 {
            return None;
        }
        if !net.pacer.allows(net.now) || !net.timekeeper.has_epoch() {
            net.set_backlogged(has_backlog(net, (replica, groups), (mail, media)));
            return None;
        }
        let (body, mut number) = (&mut self.body, None);
        for _ in 0..SOURCES {
            body.clear();
            self.turn = (self.turn + 1) % SOURCES;
            let envelope = match self.turn {
                0 => repair::next_repair(&replica.world, net, body),
                _ if replica.newcomers.is_some() => None,
                1 => groups.next_update(replica, net, body).map(|(group, update)| {
                    number = Some(update);
                    Envelope::to_group(Class::Update, group)
                }),
                2 => mail.next_mail(net, body),
                3 => media.next_slice(net, body),
                _ => next_fragment(net, (replica, groups), body),
            };
            if let Some(envelope) = envelope {
                return Some((envelope, number, body));
            }
        }
        net.set_backlogged(false);
        None
    }
}

/// Whether anything but a repair is waiting for its turn.
#[inline]
pub(super) fn has_backlog(
    net: &Transport,
    (replica, groups): (&Replica, &Groups),
    (mail, media): (&Mailroom, &Media),
) -> bool {
    net.timekeeper.has_epoch()
        && replica.newcomers.is_none()
        && (net.outgoing.is_busy()
            || mail.has_unsent()
            || media.has_unsent()
            || groups.has_update(net))
}

fn next_fragment(
    net: &mut Transport,
    (replica, groups): (&mut Replica, &mut Groups),
    body: &mut Vec<u8>,
) -> Option<Envelope> {
    let envelope = net.outgoing.next_fragment(net.now, |group| net.link.room(group), body)?;
    groups.with((replica, net), envelope.group, |member, _, net| member.on_progress(net.now));
    Some(envelope)
}
