//! Messages, which are not state.
//!
//! A sender numbers them in *lanes*: one for each peer that it sends to, and one for each group
//! that it speaks in. A recipient takes a lane's messages in order, and its receipts say which it
//! has accepted and which it lacks.

mod agenda;
mod courier;
mod docket;
mod inbox;
mod message;
mod outbox;
mod owners;
mod precedence;
mod receiving;
mod sending;
mod signers;
mod tray;

use alloc::vec::Vec;

pub use message::{Delivery, Message, Received};

use self::inbox::Inbox;
use self::outbox::Outbox;
use super::sponsor::Sponsor;
use crate::transport::{Envelope, Source, Transport};
use crate::wire::{Class, Crowd, Fragment, Header, Notice, ParcelId, Reader, Statement, Want};
use crate::{DropReason, Error, GroupId, Instant, World, WorldTime};

/// What handling messages needs of the rest of a peer.
pub(super) struct Desk<'a> {
    pub(super) world: &'a World,
    pub(super) net: &'a mut Transport,
    pub(super) sponsor: &'a Sponsor,
}

/// How a peer's messages stand. Send and take them through a [`Messenger`].
pub struct Mailroom {
    outbox: Outbox,
    inbox: Inbox,
    /// As of the last change, since a peer asks for these with every datagram.
    due: (Instant, WorldTime),
    memory: usize,
}

impl Mailroom {
    /// What has become of the message that this peer sent with this nonce.
    pub fn delivery(&self, nonce: u64) -> Delivery {
        self.outbox.docket.status(nonce)
    }

    /// Whether [`Messenger::next_message`] has one to give.
    pub fn has_messages(&self) -> bool {
        self.inbox.tray.find(None).is_some()
    }

    /// Whether [`Messenger::take_reply`] has one to give.
    pub fn has_reply(&self, nonce: u64) -> bool {
        self.inbox.tray.find(Some(nonce)).is_some()
    }

    /// A number that grows whenever a message is delivered here, or one sent from here has an
    /// outcome.
    pub fn revision(&self) -> u64 {
        self.inbox.tray.readied + self.outbox.docket.settled
    }
}

impl Mailroom {
    /// Each direction may take `share` bytes.
    pub(super) fn new(share: usize) -> Self {
        let due = (Instant::NEVER, WorldTime::NEVER);
        Self { outbox: Outbox::new(share), inbox: Inbox::new(share), due, memory: 0 }
    }

    /// Whether a datagram is for [`receive`](Self::receive).
    #[inline]
    pub(super) fn takes(class: Class, body: &[u8]) -> bool {
        match class {
            Class::Mail | Class::Notice | Class::Delivery => true,
            Class::Fragment => matches!(Reader(body).take(), Ok(ParcelId::Letter(_))),
            Class::Want => {
                matches!(Reader(body).take(), Ok(Want { parcel: ParcelId::Letter(_), .. }))
            }
            _ => false,
        }
    }

    pub(super) fn receive(
        &mut self,
        mut desk: Desk<'_>,
        heard: (&Header, &Source, Crowd),
        body: &[u8],
    ) -> Result<(), DropReason> {
        let handled = self.dispatch(&mut desk, heard, body);
        self.follow(&mut desk);
        handled
    }

    fn dispatch(
        &mut self,
        desk: &mut Desk<'_>,
        (header, source, crowd): (&Header, &Source, Crowd),
        body: &[u8],
    ) -> Result<(), DropReason> {
        let (Self { outbox, inbox, .. }, mut reader) = (self, Reader(body));
        let from = (source, header.group);
        let back = Envelope::to_peer(Class::Notice, GroupId::WORLD, source.contact());
        match header.class {
            Class::Mail => inbox.on_mail(desk, (source, header.group, crowd), body)?,
            Class::Delivery => {
                inbox.tray.courier.on_collect(desk, (source, header.sequence), reader.take()?)?;
            }
            Class::Fragment => {
                if let fragment @ Fragment { parcel: ParcelId::Letter(nonce), .. } =
                    reader.take()?
                {
                    inbox.on_fragment(desk, from, (&fragment, reader.0), nonce)?;
                }
            }
            Class::Want => {
                if let want @ Want { parcel: ParcelId::Letter(nonce), .. } = reader.take()?
                    && want.origin == desk.net.me
                {
                    outbox.on_want(desk.net, from, nonce);
                    desk.net.outgoing.on_want(desk.net.now, source.peer, &want);
                }
            }
            _ => match reader.take()? {
                Notice::Receipt(receipt) if receipt.origin == desk.net.me => {
                    outbox.on_receipt(desk.net, from, &receipt);
                }
                Notice::Receipt(receipt) => inbox.on_receipt(desk.net, header.group, &receipt),
                Notice::Inquiry(id) | Notice::Owner(id) if id.is_guarded() => {}
                Notice::Inquiry(id)
                    if inbox.tray.owns(desk, id) || inbox.tray.courier.vouches_for(desk, id) =>
                {
                    desk.net.post.send(back, &Notice::Owner(id));
                }
                Notice::Challenge(id, number) if id.is_guarded() && inbox.tray.owns(desk, id) => {
                    let (notary, asked) = (&desk.world.notary, (source.peer, number));
                    let statement = Statement::of_keeper(&notary.world, (id, desk.net.me), asked);
                    if let Some(key) = &notary.key {
                        desk.net.post.send(back, &Notice::Keeper(id, statement.sign(key)));
                    }
                }
                Notice::Inquiry(_) | Notice::Challenge(..) => {}
                Notice::Keeper(id, signature) => {
                    outbox.owners.on_keeper(desk, (id, signature), source.contact())?
                }
                Notice::Owner(id) => outbox.owners.on_owner(desk.net.now, id, source.contact()),
            },
        }
        Ok(())
    }

    pub(super) fn tick(&mut self, mut desk: Desk<'_>) {
        if self.deadline(desk.net) <= desk.net.now {
            self.outbox.tick(&mut desk);
            self.follow(&mut desk);
            self.inbox.tick(&mut desk);
            self.take_stock();
        }
    }

    pub(super) fn tidy(&mut self, mut desk: Desk<'_>) {
        self.outbox.tidy(desk.net);
        self.inbox.tidy(&mut desk);
        self.follow(&mut desk);
    }

    #[inline]
    pub(super) fn has_unsent(&self) -> bool {
        self.outbox.has_unsent()
    }

    #[inline]
    pub(super) fn next_mail(
        &mut self,
        net: &mut Transport,
        body: &mut Vec<u8>,
    ) -> Option<Envelope> {
        let envelope = self.outbox.next_mail(net, body)?;
        self.take_stock();
        Some(envelope)
    }

    #[inline]
    pub(super) fn deadline(&self, net: &Transport) -> Instant {
        self.due.0.min(net.instant_of(self.due.1))
    }

    pub(super) fn on_leaving(&mut self, net: &mut Transport) {
        self.inbox.on_leaving(net);
        self.take_stock();
    }

    pub(super) fn is_busy(&self) -> bool {
        self.outbox.is_busy() || self.inbox.is_busy()
    }

    #[inline]
    pub(super) fn memory(&self) -> usize {
        self.memory
    }

    /// Moves on whatever was waiting for what has just happened.
    fn follow(&mut self, desk: &mut Desk<'_>) {
        self.inbox.retry(desk);
        self.outbox.route(desk, &mut self.inbox);
        self.take_stock();
    }

    fn take_stock(&mut self) {
        self.due = (self.outbox.deadline().min(self.inbox.deadline()), self.inbox.next_time());
        self.memory = self.outbox.memory() + self.inbox.memory();
    }
}

/// Sends and takes a peer's messages.
pub struct Messenger<'a> {
    pub(super) room: &'a mut Mailroom,
    pub(super) desk: Desk<'a>,
}

impl Messenger<'_> {
    /// Sends a message to the owner of its entity, or a reply to the peer that asked, and returns
    /// its nonce. The owner is the holder of the entity's [grab](crate::Editor::own), the maker of
    /// an ephemeral one, the peer with its [duty](crate::Entity::duty), or a tracker with a
    /// [`Mailbox`](crate::Mailbox). For a guarded entity it is a peer with its guardian's identity
    /// that has made it or is [listening](Self::set_listening).
    ///
    /// After [`Error::Backlog`], try again when earlier messages have their outcomes.
    pub fn send(&mut self, message: &Message) -> Result<u64, Error> {
        self.post(message, false)
    }

    /// Like [`send`](Self::send), but to every other peer in the entity's group that is
    /// [listening](Self::set_listening).
    pub fn say(&mut self, message: &Message) -> Result<u64, Error> {
        self.post(message, true)
    }

    /// Says whether this peer takes what others [say](Self::say), and what they send to the guarded
    /// entities that it owns but did not make. At first it does not, so that a
    /// peer that never reads its messages neither keeps nor confirms them.
    pub fn set_listening(&mut self, listening: bool) {
        self.room.inbox.tray.listening = listening;
    }

    /// The next message that has been delivered here. Unread ones take room, and when that is full
    /// their senders have to wait.
    pub fn next_message(&mut self) -> Option<Received> {
        self.take(None)
    }

    /// The next reply to the message that this peer sent with this nonce, ahead of other messages.
    pub fn take_reply(&mut self, nonce: u64) -> Option<Received> {
        self.take(Some(nonce))
    }

    /// The nonce and the outcome of a message that is no longer pending, once for each. Reading
    /// them is optional.
    pub fn next_delivery(&mut self) -> Option<(u64, Delivery)> {
        self.room.outbox.docket.next_untold()
    }

    fn post(&mut self, message: &Message, said: bool) -> Result<u64, Error> {
        let nonce = self.room.outbox.push(&self.desk, message, said)?;
        self.room.outbox.route(&mut self.desk, &mut self.room.inbox);
        self.room.take_stock();
        Ok(nonce)
    }

    fn take(&mut self, question: Option<u64>) -> Option<Received> {
        self.room.inbox.tray.take(question).inspect(|_| self.room.take_stock())
    }
}
